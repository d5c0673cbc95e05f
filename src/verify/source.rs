//! Runs a model's statements in the source's order.

use super::effects::Effects;
use super::memory::{Memory, Place};
use super::point::{Point, Slice};
use super::value::{Function, NO_NANS, Operation, REASSOCIATE, Reals, Value, Void, bits_of, signed};
use super::{ACCESS_WORK, Fuel, Stop};
use crate::math::Var;
use crate::scop::{Body, Op, Scop, Statement};

pub struct Source<'a> {
    statements: Vec<Prepared<'a>>,
    pub reals: Reals,
}

struct Prepared<'a> {
    statement: &'a Statement,
    /// One for each loop. The last is exact, and the others hold at least the instances' counters.
    slices: Vec<Slice>,
    /// For each node, with the bytes that it would touch.
    operations: Vec<(Operation, i64)>,
    /// That of one instance.
    work: u64,
}

/// What a run of the source changes.
pub struct Run<'r, 'm> {
    pub point: Point,
    pub memory: &'r mut Memory<'m>,
    pub effects: &'r mut Effects,
    pub fuel: &'r Fuel,
    pub seed: i64,
    pub values: Vec<Value>,
}

fn operations(body: &Body, reals: Reals) -> Vec<(Operation, i64)> {
    let each = body.nodes.iter().map(|node| {
        let from_bits = node.operands.first().map_or(64, |&first| bits_of(body[first].ty));
        let function = match node.op {
            Op::Index(_) | Op::Load(_) | Op::Store(_) => Function::Resize,
            _ => Function::of(&node.op, from_bits, reals),
        };
        (Operation { function, bits: bits_of(node.ty), from_bits }, node.bytes())
    });
    each.collect()
}

impl<'a> Source<'a> {
    /// Nothing if some counter has no bounds that a scan could use.
    pub fn new(scop: &'a Scop) -> Option<Self> {
        let nodes = || scop.statements.iter().flat_map(|statement| &statement.body.nodes);
        let lacks = |flag: u32| nodes().all(|node| node.fast_math & flag == 0);
        let reals = Reals { is_ordered: lacks(REASSOCIATE), has_nans: lacks(NO_NANS) };
        let prepare = |statement: &'a Statement| {
            let (mut shadow, mut slices) = (statement.domain.clone(), Vec::new());
            for (depth, &counter) in statement.loops.iter().enumerate().rev() {
                let var = Var::Iter(counter);
                slices.insert(0, Some(Slice::new(shadow.constraints(), var)).filter(Slice::is_bounded)?);
                shadow = if depth > 0 { shadow.project(&|other| other != var) } else { shadow };
            }
            let body = &statement.body;
            let work = body.nodes.len() as u64 + ACCESS_WORK * body.accesses().count() as u64;
            Some(Prepared { statement, slices, operations: operations(body, reals), work })
        };
        Some(Self { statements: scop.statements.iter().map(prepare).collect::<Option<_>>()?, reals })
    }

    /// About the work of a run, going by the middle iteration of each loop.
    pub fn estimate(&self, point: &mut Point, fuel: &Fuel) -> Result<u64, Stop> {
        let mut total = 0_u64;
        for own in &self.statements {
            fuel.spend(ACCESS_WORK * own.slices.len() as u64)?;
            let mut work = own.work;
            for (slice, &counter) in own.slices.iter().zip(&own.statement.loops) {
                let (first, last) = slice.range(point).unwrap_or((1, 0));
                point.set(Var::Iter(counter), first.midpoint(last));
                work = work.saturating_mul(last.saturating_sub(first).saturating_add(1) as u64);
            }
            total = total.saturating_add(if own.slices.is_empty() { 0 } else { work });
        }
        Ok(total)
    }

    pub fn run(&self, run: &mut Run) -> Result<(), Stop> {
        run.statements(&self.statements.iter().collect::<Vec<_>>(), 0)
    }
}

impl Run<'_, '_> {
    /// Runs statements that share their first `depth` loops, whose counters have values.
    fn statements(&mut self, statements: &[&Prepared], depth: usize) -> Result<(), Stop> {
        for group in statements.chunk_by(|a, b| a.statement.loops.get(depth) == b.statement.loops.get(depth)) {
            let Some(&counter) = group[0].statement.loops.get(depth) else {
                for own in group {
                    if depth > 0 || self.point.meets(own.statement.domain.constraints()) {
                        self.instance(own)?;
                    }
                }
                continue;
            };
            self.fuel.spend(ACCESS_WORK * group.len() as u64)?;
            let ranges: Vec<_> =
                group.iter().filter_map(|&own| Some((own, own.slices[depth].range(&self.point)?))).collect();
            let mut active = Vec::new();
            let mut next = ranges.iter().map(|&(_, (first, _))| first).min();
            while let Some(at) = next {
                self.fuel.spend(ranges.len() as u64)?;
                self.point.set(Var::Iter(counter), at);
                active.clear();
                active.extend(ranges.iter().filter_map(|&(own, (first, last))| {
                    (first <= at && at <= last && self.point.meets(&own.slices[depth].stepped)).then_some(own)
                }));
                self.statements(&active, depth + 1)?;
                next =
                    ranges.iter().filter(|(_, (_, last))| at < *last).map(|&(_, (first, _))| first.max(at + 1)).min();
            }
        }
        Ok(())
    }

    /// A sample in which the source goes by an arbitrary value has no one meaning, and is dropped.
    fn instance(&mut self, own: &Prepared) -> Result<(), Stop> {
        self.fuel.spend(own.work)?;
        self.values.clear();
        for (node, &(operation, bytes)) in own.statement.body.nodes.iter().zip(&own.operations) {
            let needed = |id: crate::scop::NodeId| self.values[id.0].or(Err(Stop::Unsuited));
            let value = match &node.op {
                _ if node.when.map(needed).transpose()? == Some(0) => Err(Void::Idle),
                Op::Index(index) => Ok(signed(self.point.affine(index), operation.bits)),
                Op::Load(access) | Op::Store(access) => {
                    let offset = access.data_offset.map_or(Ok(0), |offset| needed(offset.node))?;
                    let (pick, offset) = if access.picks_row() { (offset, 0) } else { (0, offset) };
                    let place = self.memory.locate(access, (bytes, pick), &self.point, true)?;
                    let place = Place { address: place.address.wrapping_add(offset), ..place };
                    self.memory.touch(place, node.operands.first().map(|value| self.values[value.0]), operation.bits)?
                }
                // The model orders calls through such values, and no result depends on them.
                Op::Freeze if self.values[node.operands[0].0] == Err(Void::Idle) => Ok(0),
                _ => {
                    // The operands lie past the nodes' values for a moment.
                    let at = self.values.len();
                    node.operands.iter().for_each(|operand| self.values.push(self.values[operand.0]));
                    let value = operation.apply(&self.values[at..], self.seed);
                    self.effects.note(operation, &self.values[at..], value);
                    self.values.truncate(at);
                    value
                }
            };
            self.values.push(value);
        }
        Ok(())
    }
}
