//! Rolls up a short loop that LLVM, or a person, has unrolled fully.
//!
//! Within one iteration of a loop, the stores fall into strands that share no written cell, and so may run in any order.
//! Strands that differ only in their own variables, and in constants that go up in equal steps, are the iterations of a
//! new loop. That goes as far out as it can, where each accumulator is a scalar again. If the loop around it only
//! goes from one block of its iterations to the next, the two become one.

use std::rc::Rc;

use crate::isl::{Failure, Solver};
use crate::math::{Affine, Constraint, LoopId, Polyhedron, Var};
use crate::scop::{Access, ArrayId, Body, Dim, Hints, Node, NodeId, Op, Scop, SourceLoop, Statement, Storage};

/// Fewer copies than this are the fields of a record, unless each is a sum over an inner loop.
const FEWEST_COPIES: usize = 8;
const FEWEST_SUMS: usize = 4;

/// A store, in the statement at this position.
type Store = (usize, NodeId);

struct Strand {
    /// Its share of each statement that it has one of, with that statement's position.
    parts: Vec<(usize, Statement)>,
    /// The variables that nothing else uses, in the order of their first uses.
    variables: Vec<ArrayId>,
    /// The same parts without those variables, and without `numbers`.
    shape: Vec<(Vec<LoopId>, Polyhedron, Body)>,
    /// For each node, the constants of its subscripts or its index, and then its field.
    numbers: Vec<i64>,
}

/// Nothing unless all of the deepest statements are rolled.
pub fn rolled(source: &Scop, solver: &Solver) -> Result<Option<Scop>, Failure> {
    let nodes = || source.statements.iter().flat_map(|statement| &statement.body.nodes);
    let is_plain = |node: &Node| match node.access() {
        Some(access) => access.data_offset.is_none() && source[access.array].tables() == 0,
        None => !node.has_effect(),
    };
    if nodes().filter(|node| node.is_store()).count() < FEWEST_SUMS || !nodes().all(is_plain) {
        return Ok(None);
    }
    let (mut scop, mut done) = (source.clone(), Vec::new());
    for around in (0..source.loops.len()).map(LoopId) {
        while scop.roll_inside(around, solver)? {
            done.push(around);
        }
    }
    let depth = source.depth();
    let mut deepest = source.statements.iter().filter(|statement| statement.loops.len() == depth);
    Ok(deepest.all(|statement| statement.loops.iter().any(|own| done.contains(own))).then_some(scop))
}

impl Scop {
    /// Says whether it has rolled the body of a loop.
    fn roll_inside(&mut self, around: LoopId, solver: &Solver) -> Result<bool, Failure> {
        let inside = self.inside(around);
        let stores_of = |at: usize| self.statements[at].body.stores().map(move |(id, _)| (at, id));
        let stores: Vec<_> = inside.clone().flat_map(stores_of).collect();
        if stores.len() < FEWEST_SUMS {
            return Ok(false);
        }
        solver.charge(stores.len() * stores.len())?;
        let loops = &self.statements[inside.start].loops;
        let outer = loops[..=loops.iter().take_while(|&&own| own != around).count()].to_vec();
        let strands = self.strands(&stores, &outer);
        let Some(runs) = runs(&strands) else { return Ok(false) };
        if let Some((array, bytes)) = runs.iter().find_map(|run| stepped_field(run)) {
            return Ok(self.make_fields_a_row(array, bytes) && self.roll_inside(around, solver)?);
        }
        let mut steps = runs.iter().flat_map(|run| accesses(run[0]).zip(accesses(run[1])));
        if steps.any(|(a, b)| a.subscripts != b.subscripts && !matches!(self[a.array].storage, Storage::Memory(_))) {
            return Ok(false);
        }
        let (counter, length) = (LoopId(self.loops.len()), runs[0].len() as i64);
        let mut parts: Vec<_> = runs.iter().flat_map(|run| as_loop(run, counter, outer.len())).collect();
        parts.sort_by_key(|part| part.0);
        let mut statements: Vec<_> = parts.into_iter().map(|part| part.1).collect();
        let variables: Vec<_> = runs.iter().flat_map(|run| &run[0].variables).copied().collect();
        if let Some(joined) = statements.iter().map(|own| as_one_loop(own, outer.len(), length, &variables)).collect() {
            let SourceLoop { first, typical_trips, .. } = &mut self.loops[around.0];
            *first = first.take().map(|first| first * length);
            *typical_trips = typical_trips.map(|trips| trips.saturating_mul(length as u64));
            statements = joined;
        } else {
            self.loops.push(SourceLoop {
                name: "copy".into(),
                counts_down: false,
                first: Some(0.into()),
                hints: Hints::default(),
                transfer: None,
                typical_trips: None,
                ..self[around].clone()
            });
        }
        self.statements.splice(inside, statements);
        Ok(true)
    }

    fn strands(&self, stores: &[Store], outer: &[LoopId]) -> Vec<Strand> {
        let touched = |&(at, store): &Store| {
            let body = &self.statements[at].body;
            let needed = body.nodes.iter().zip(body.needed_by([store]));
            needed.filter(|(node, is_needed)| *is_needed && node.access().is_some()).map(|(node, _)| node).collect()
        };
        let touched: Vec<Vec<&Node>> = stores.iter().map(touched).collect();
        let mut leaders: Vec<_> = (0..stores.len()).collect();
        for (one, &(at, store)) in stores.iter().enumerate() {
            let store = &self.statements[at].body[store];
            for (other, nodes) in touched.iter().enumerate() {
                let (kept, lost) = (leaders[one], leaders[other]);
                if kept != lost && nodes.iter().any(|node| may_meet(store, node, outer)) {
                    leaders.iter_mut().filter(|leader| **leader == lost).for_each(|leader| *leader = kept);
                }
            }
        }
        let inside = stores[0].0..=stores[stores.len() - 1].0;
        let mut is_shared: Vec<_> = self.arrays.iter().map(|it| !matches!(it.storage, Storage::Variable(_))).collect();
        self.live_outs.iter().for_each(|live_out| is_shared[live_out.variable.0] = true);
        let copies: Vec<Affine> = outer.iter().map(|&counter| Var::Iter(counter).into()).collect();
        for (at, statement) in self.statements.iter().enumerate() {
            for (_, access) in statement.body.accesses() {
                is_shared[access.array.0] |= !inside.contains(&at) || !access.subscripts.starts_with(&copies);
            }
        }
        let mut owners = vec![None; self.arrays.len()];
        for (nodes, &leader) in touched.iter().zip(&leaders) {
            for access in nodes.iter().filter_map(|node| node.access()) {
                is_shared[access.array.0] |= *owners[access.array.0].get_or_insert(leader) != leader;
            }
        }
        let strand = |leader: usize| {
            let own: Vec<_> = stores.iter().zip(&leaders).filter(|it| *it.1 == leader).map(|it| *it.0).collect();
            let part = |stores: &[Store]| {
                let whole = &self.statements[stores[0].0];
                let (loops, domain, body) = (whole.loops.clone(), whole.domain.clone(), in_order(&whole.body, stores));
                (stores[0].0, Statement { loops, domain, body, location: whole.location })
            };
            Strand::new(own.chunk_by(|a, b| a.0 == b.0).map(part).collect(), &is_shared)
        };
        (0..stores.len()).filter(|&at| leaders[at] == at).map(strand).collect()
    }

    /// A short row passes for a record while no loop runs along it. Says whether all its fields have this size.
    fn make_fields_a_row(&mut self, array: ArrayId, bytes: i64) -> bool {
        let visits = self.trace.accesses.iter().flat_map(|source| &source.visits).map(|it| (&it.access, it.bytes));
        let nodes = self.statements.iter().flat_map(|statement| &statement.body.nodes);
        let uses = nodes.filter_map(|node| Some((node.access()?, node.bytes()))).chain(visits);
        let is_row = matches!(self[array].storage, Storage::Memory(_))
            && self[array].element_bytes % bytes == 0
            && uses.filter(|it| it.0.array == array).all(|(access, own)| own == bytes && access.field % bytes == 0);
        if is_row {
            self.arrays[array.0].dims.push(Dim { stride: bytes.into(), row_pointer_at: None });
            self.arrays[array.0].element_bytes = bytes;
            let visits = Rc::make_mut(&mut self.trace).accesses.iter_mut().flat_map(|source| &mut source.visits);
            let nodes = self.statements.iter_mut().flat_map(|statement| &mut statement.body.nodes);
            let uses = nodes.filter_map(Node::access_mut).chain(visits.map(|visit| &mut visit.access));
            for access in uses.filter(|access| access.array == array) {
                access.subscripts.push((std::mem::take(&mut access.field) / bytes).into());
            }
        }
        is_row
    }
}

impl Strand {
    fn new(parts: Vec<(usize, Statement)>, is_shared: &[bool]) -> Self {
        let (mut variables, mut shape, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
        for (_, Statement { loops, domain, body, .. }) in &parts {
            let mut body = body.clone();
            for node in &mut body.nodes {
                (node.location, node.sequence) = (None, 0);
                numbers.extend(affines_mut(node).iter_mut().map(|affine| std::mem::take(&mut affine.constant)));
                let Some(access) = node.access_mut() else { continue };
                numbers.push(std::mem::take(&mut access.field));
                access.align = 0;
                if !is_shared[access.array.0] {
                    let at = variables.iter().take_while(|&&known| known != access.array).count();
                    variables.extend((at == variables.len()).then_some(access.array));
                    access.array = ArrayId(is_shared.len() + at);
                }
            }
            shape.push((loops.clone(), domain.clone(), body));
        }
        Self { parts, variables, shape, numbers }
    }

    /// Whether it stores to one cell throughout an innermost loop.
    fn accumulates(&self) -> bool {
        self.parts.iter().any(|(_, Statement { loops, body, .. })| {
            let moves = |subscript: &Affine| loops.last().is_none_or(|&last| subscript.mentions(Var::Iter(last)));
            body.stores().any(|(_, cell)| !cell.subscripts.iter().any(moves))
        })
    }
}

fn affines_mut(node: &mut Node) -> &mut [Affine] {
    match &mut node.op {
        Op::Index(index) => std::slice::from_mut(index),
        Op::Load(access) | Op::Store(access) => &mut access.subscripts,
        _ => &mut [],
    }
}

fn nodes(strand: &Strand) -> impl Iterator<Item = &Node> {
    strand.parts.iter().flat_map(|(_, statement)| &statement.body.nodes)
}

fn accesses(strand: &Strand) -> impl Iterator<Item = &Access> {
    nodes(strand).filter_map(Node::access)
}

/// Whether two accesses might share a byte within one iteration of some loops.
fn may_meet(first: &Node, second: &Node, outer: &[LoopId]) -> bool {
    let (Some(a), Some(b)) = (first.access(), second.access()) else { return false };
    let is_inner = |var| matches!(var, Var::Iter(counter) if !outer.contains(&counter));
    let differ =
        |(a, b): (&Affine, &Affine)| a.terms() == b.terms() && a.constant != b.constant && !a.any_var(&is_inner);
    a.array == b.array
        && a.field < b.field + second.bytes()
        && b.field < a.field + first.bytes()
        && !a.subscripts.iter().zip(&b.subscripts).any(differ)
}

/// What some stores need, in an order that depends on the shape of their expressions alone.
fn in_order(body: &Body, stores: &[Store]) -> Body {
    let (mut ordered, mut renamed) = (Body::default(), vec![None; body.nodes.len()]);
    let inputs = stores.iter().flat_map(|&(_, store)| body[store].inputs());
    let mut pending: Vec<_> = inputs.chain(stores.iter().map(|store| store.1)).collect();
    pending.reverse();
    while let Some(id) = pending.pop() {
        if let Some(input) = body[id].inputs().find(|input| renamed[input.0].is_none()) {
            pending.extend([id, input]);
        } else if renamed[id.0].is_none() {
            let mut node = body[id].clone();
            node.rename_inputs(|input| renamed[input.0].expect("its inputs are in place"));
            renamed[id.0] = Some(ordered.push(node));
        }
    }
    ordered
}

/// How many strands, from the first, go up in equal steps.
fn progression(strands: &[&Strand]) -> usize {
    let step = |pair: &[&Strand]| -> Option<Vec<_>> {
        pair[1].numbers.iter().zip(&pair[0].numbers).map(|(late, early)| late.checked_sub(*early)).collect()
    };
    let first = strands.get(..2).and_then(step).filter(|first| first.iter().any(|&by| by != 0));
    1 + strands.windows(2).take_while(|pair| first.is_some() && step(pair) == first).count()
}

/// All strands, in progressions of one length.
fn runs(strands: &[Strand]) -> Option<Vec<Vec<&Strand>>> {
    let mut families: Vec<Vec<&Strand>> = Vec::new();
    for strand in strands {
        match families.iter_mut().find(|family| family[0].shape == strand.shape) {
            Some(family) => family.push(strand),
            None => families.push(vec![strand]),
        }
    }
    families.iter_mut().for_each(|family| family.sort_by_key(|strand| &strand.numbers));
    let fewest = if strands.iter().any(Strand::accumulates) { FEWEST_SUMS } else { FEWEST_COPIES };
    let length = families.iter().map(|family| progression(family)).min().filter(|&length| length >= fewest)?;
    families
        .iter()
        .flat_map(|it| it.chunks(length))
        .map(|run| (progression(run) == length).then(|| run.to_vec()))
        .collect()
}

/// An array along whose fields a run goes, and the size of those.
fn stepped_field(run: &[&Strand]) -> Option<(ArrayId, i64)> {
    nodes(run[0]).zip(nodes(run[1])).find_map(|(first, second)| {
        let (a, b) = first.access().zip(second.access())?;
        (a.field != b.field).then(|| (a.array, first.bytes()))
    })
}

/// The parts of a run's first strand, in a loop at this depth whose iterations are its strands.
fn as_loop(run: &[&Strand], counter: LoopId, depth: usize) -> Vec<(usize, Statement)> {
    let (var, mut parts) = (Var::Iter(counter), run[0].parts.clone());
    for (number, (_, Statement { loops, domain, body, .. })) in parts.iter_mut().enumerate() {
        loops.insert(depth, counter);
        domain.extend([Constraint::at_most(0, var), Constraint::less(var, run.len() as i64)]);
        for (at, node) in body.nodes.iter_mut().enumerate() {
            let copy = |of: usize| &run[of].parts[number].1.body.nodes[at];
            for (own, next) in affines_mut(node).iter_mut().zip(copy(1).affines()) {
                *own = Affine::from(var) * (next.constant - own.constant) + &*own;
            }
            let Some(access) = node.access_mut() else { continue };
            access.align = (0..run.len()).filter_map(|of| copy(of).access()).fold(access.align, |a, b| a.min(b.align));
            if run[0].variables.contains(&access.array) {
                access.subscripts.insert(depth, var.into());
            }
        }
    }
    parts
}

/// A statement whose loop at this depth runs through a block of this length, with the loop over the blocks in its place.
fn as_one_loop(statement: &Statement, depth: usize, length: i64, variables: &[ArrayId]) -> Option<Statement> {
    let Statement { mut loops, domain, mut body, location } = statement.clone();
    let (block, copy) = (Var::Iter(loops[depth - 1]), Var::Iter(loops.remove(depth)));
    let is_inner = |var| matches!(var, Var::Iter(counter) if loops[depth..].contains(&counter));
    let scaled = |constraint: &Constraint| {
        let slack = constraint.expression();
        let rest = slack.substitute(block, &0.into()) * length;
        match slack.slope(block)? {
            0 => Some(constraint.clone()),
            _ if rest.any_var(&is_inner) => None,
            1 => Some(Constraint::at_most(-rest, block)),
            -1 => Some(Constraint::less(block, rest + length)),
            _ => None,
        }
    };
    let domain =
        domain.constraints().iter().filter(|it| !it.expression().mentions(copy)).map(scaled).collect::<Option<_>>()?;
    for node in &mut body.nodes {
        if let Some(Access { subscripts, .. }) = node.access_mut().filter(|access| variables.contains(&access.array)) {
            subscripts.remove(depth);
            continue;
        }
        for affine in affines_mut(node) {
            (affine.slope(block)? == affine.slope(copy)?.checked_mul(length)?).then_some(())?;
            *affine = affine.substitute(block, &0.into()).substitute(copy, &block.into());
        }
    }
    Some(Statement { loops, domain, body, location })
}
