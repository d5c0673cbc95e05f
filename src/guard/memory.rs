//! Reduces assumptions about arrays to comparisons of spans of addresses.

use std::collections::BTreeMap;

use super::extent::Extent;
use super::footprint::{Footprint, Touch, source_writes, touches};
use super::mentions::Mentions;
use super::planner::Planner;
use super::rehearsal::Stop;
use super::{Origin, Reason, Refusal, Spans, SpansId, Step};
use crate::math::{Constraint, ParamId};
use crate::scop::{ArrayId, Assumption, Limits, Source, Statement, Storage, Visit};

/// For each buffer of an array, the spans of each table and last those of its elements.
type Levels = Vec<Vec<SpansId>>;

/// A planner, with the spans that it has found so far.
pub struct Memory<'a> {
    pub planner: Planner<'a>,
    arrays: BTreeMap<ArrayId, Levels>,
    /// The limits of indices that have been found, how many numbers have names, and whether tables may be read yet.
    pub(super) measured: Vec<(Limits, Extent)>,
    pub(super) names: usize,
    pub(super) may_scan: bool,
}

fn elements(levels: &Levels) -> Vec<SpansId> {
    levels.iter().filter_map(|buffer| buffer.last().copied()).collect()
}

fn tables(levels: &Levels) -> Vec<SpansId> {
    levels.iter().filter_map(|buffer| buffer.split_last()).flat_map(|(_, tables)| tables).copied().collect()
}

fn apart(these: &[SpansId], those: &[SpansId]) -> Vec<Step> {
    these.iter().flat_map(|&this| those.iter().map(move |&that| Step::Apart(this.min(that), this.max(that)))).collect()
}

fn compared(step: &Step) -> [SpansId; 2] {
    match *step {
        Step::Apart(first, second) => [first, second],
        Step::Distinct(only) => [only, only],
        _ => unreachable!("only comparisons are listed"),
    }
}

impl<'a> Memory<'a> {
    pub fn new(planner: Planner<'a>) -> Self {
        Self { planner, arrays: BTreeMap::new(), measured: Vec::new(), names: 0, may_scan: false }
    }

    /// Tables of indices are read last, when it is known that the source runs as far as the sizes say.
    pub fn separate(&mut self, assumptions: &[&Assumption]) -> Result<(), Refusal> {
        let scop = self.planner.scop;
        let is_scanned = |array| touches(scop, array).iter().flat_map(|it| &it.moved).any(|moved| moved.limits.reads());
        let is_indexed = |statement: &Statement| statement.body.accesses().any(|(_, it)| it.data_offset.is_some());
        let scanned: Vec<_> = match !assumptions.is_empty() && scop.statements.iter().any(is_indexed) {
            true => (0..scop.arrays.len()).map(ArrayId).filter(|&array| is_scanned(array)).collect(),
            false => Vec::new(),
        };
        let (late, early): (Vec<&Assumption>, Vec<_>) = assumptions.iter().partition(|assumption| match assumption {
            Assumption::Apart { written, other } => scanned.contains(written) || scanned.contains(other),
            Assumption::Injective(array) | Assumption::Avoided { array, .. } => scanned.contains(array),
            other => matches!(other, Assumption::Regular(_) | Assumption::Near { .. }),
        });
        self.separate_in_order(&early)?;
        self.may_scan = !late.is_empty();
        self.separate_in_order(&late)
    }

    fn separate_in_order(&mut self, assumptions: &[&Assumption]) -> Result<(), Refusal> {
        let (mut comparisons, mut stops) = (Vec::new(), Vec::new());
        for assumption in assumptions {
            comparisons.extend(match **assumption {
                Assumption::Length(ref check) => {
                    stops.extend(self.planner.length_stop(check)?);
                    continue;
                }
                Assumption::Regular(ref table) => {
                    self.require_regular(table)?;
                    continue;
                }
                // It is checked with the array's spans, before any entry is read.
                Assumption::Inside { .. } => continue,
                Assumption::Near { array, bytes } => {
                    self.require_near(array, bytes)?;
                    continue;
                }
                Assumption::Avoided { array, pointer, bytes } => {
                    self.planner.compute_all([pointer].into())?;
                    apart(&elements(&self.levels(array)?), &[self.span_at(pointer, bytes)])
                }
                Assumption::Injective(array) => self.injective(array)?,
                Assumption::Apart { written, other } => {
                    let (mine, theirs) = (self.levels(written)?, self.levels(other)?);
                    let mut steps = apart(&elements(&mine), &theirs.concat());
                    if self.planner.scop.is_written(other) {
                        steps.extend(apart(&tables(&mine), &elements(&theirs)));
                    }
                    steps
                }
                Assumption::Untouched { written, loaded } => {
                    apart(&elements(&self.levels(written)?), &self.spans_of_load(loaded)?)
                }
                Assumption::Missed { pointer, bytes, loaded } => {
                    self.planner.compute_all([pointer].into())?;
                    apart(&[self.span_at(pointer, bytes)], &self.spans_of_load(loaded)?)
                }
                _ => unreachable!("only assumptions about memory have spans"),
            });
        }
        // A table's pointers are followed only after the checks that the region does not overwrite them.
        comparisons.sort_by_key(|step| self.depth(step));
        let mut of_rows = comparisons.split_off(comparisons.partition_point(|step| self.depth(step) == 0));
        self.compare(comparisons)?;
        stops.extend(self.write_stops(&mut of_rows)?);
        self.planner.rehearse(stops)?;
        while let Some(depth) = of_rows.first().map(|step| self.depth(step)) {
            let deeper = of_rows.split_off(of_rows.partition_point(|step| self.depth(step) == depth));
            self.compare(std::mem::replace(&mut of_rows, deeper))?;
        }
        Ok(())
    }

    /// The most tables on the way to what a comparison is about.
    fn depth(&self, comparison: &Step) -> usize {
        let [first, second] = compared(comparison).map(|id| match self.planner.guard.spans[id.0].origin {
            Origin::Array { depth, .. } => depth,
            Origin::Pointer(_) => 0,
        });
        first.max(second)
    }

    fn compare(&mut self, comparisons: Vec<Step>) -> Result<(), Refusal> {
        let mut pairs = Vec::new();
        for step in comparisons {
            let (pair, guard) = (compared(&step), &self.planner.guard);
            pairs.extend((pair.iter().all(|&id| guard.is_table(id)) && !guard.steps.contains(&step)).then_some(pair));
            pair.into_iter().try_for_each(|id| self.planner.push(Step::Locate(id)))?;
            self.planner.push(step)?;
        }
        if pairs.is_empty() {
            return Ok(());
        }
        let operations = self.planner.allowance()?;
        self.planner.push(Step::Settle { pairs, operations })
    }

    fn injective(&mut self, array: ArrayId) -> Result<Vec<Step>, Refusal> {
        let footprints = self.footprints(array, &touches(self.planner.scop, array))?;
        for footprint in &footprints {
            self.planner.check(&footprint.is_injective(&self.planner.facts)?, Reason::Layout(array))?;
        }
        if footprints.len() < 2 && self.planner.scop[array].tables() == 0 {
            return Ok(Vec::new());
        }
        let levels = self.levels(array)?;
        let elements = elements(&levels);
        let mut steps = apart(&elements, &tables(&levels));
        for (at, &id) in elements.iter().enumerate() {
            steps.extend(apart(&[id], &elements[..at]));
            steps.extend(self.planner.guard.is_table(id).then_some(Step::Distinct(id)));
        }
        Ok(steps)
    }

    fn levels(&mut self, array: ArrayId) -> Result<Levels, Refusal> {
        if !self.arrays.contains_key(&array) {
            let levels = self.add_spans(array, &touches(self.planner.scop, array))?;
            self.arrays.insert(array, levels);
        }
        Ok(self.arrays[&array].clone())
    }

    fn add_spans(&mut self, array: ArrayId, touches: &[Touch]) -> Result<Levels, Refusal> {
        let buffers = self.spans(array, touches)?.into_iter();
        Ok(buffers.map(|levels| levels.into_iter().map(|spans| self.intern(spans)).collect()).collect())
    }

    pub(super) fn intern(&mut self, spans: Spans) -> SpansId {
        let all = &mut self.planner.guard.spans;
        SpansId(all.iter().position(|other| *other == spans).unwrap_or_else(|| {
            all.push(spans);
            all.len() - 1
        }))
    }

    fn span_at(&mut self, pointer: ParamId, bytes: i64) -> SpansId {
        self.intern(Spans::single(Origin::Pointer(pointer), true.into(), 0.into()..bytes.into()))
    }

    fn spans_of_load(&mut self, param: ParamId) -> Result<Vec<SpansId>, Refusal> {
        self.planner.compute_all([param].into())?;
        let Source::Loaded { address, .. } = self.planner.scop[param].source else { return Ok(Vec::new()) };
        Ok(vec![self.span_at(address, self.planner.scop[param].ty.bytes())])
    }

    /// Takes from the comparisons those of each array's rows with single places that the guard reads, where it reads
    /// more than row pointers. They become stops at the array's writes.
    fn write_stops(&mut self, comparisons: &mut Vec<Step>) -> Result<Vec<(Visit, Stop)>, Refusal> {
        let scop = self.planner.scop;
        let mut stops = Vec::new();
        for array in (0..scop.arrays.len()).map(ArrayId).filter(|&array| scop[array].tables() > 0) {
            let rows = self.arrays.get(&array).map(elements).unwrap_or_default();
            let origin = |id: SpansId| self.planner.guard.spans[id.0].origin;
            let is_size = |id: SpansId| match origin(id) {
                Origin::Pointer(pointer) => scop[pointer].source != Source::Errno,
                Origin::Array { array, depth, .. } => {
                    depth == 0 && scop.length_checks().any(|check| check.entry.access.array == array)
                }
            };
            let is_table = |id| matches!(origin(id), Origin::Array { array, depth: 0, .. } if scop[array].tables() > 0);
            let opposite = |step: &Step| match *step {
                Step::Apart(row, other) | Step::Apart(other, row) if rows.contains(&row) => Some(other),
                _ => None,
            };
            if scop.trace.writes(array).next().is_none() || !comparisons.iter().filter_map(opposite).any(is_size) {
                continue;
            }
            let moved = comparisons.extract_if(.., |step| opposite(step).is_some_and(|id| is_size(id) || is_table(id)));
            let mut spared: Vec<_> = moved.filter_map(|step| opposite(&step)).collect();
            spared.sort();
            spared.dedup();
            spared.iter().try_for_each(|&id| self.planner.push(Step::Locate(id)))?;

            let rotates = matches!(scop[array].storage, Storage::Rotation(_));
            let picking = scop[array].dims.iter().rposition(|dim| dim.row_pointer_at.is_some()).map_or(0, |at| at + 1);
            for (buffer, levels) in (0..).zip(self.add_spans(array, &source_writes(scop, array))?) {
                let Some(&spans) = levels.last() else { continue };
                for (_, visit) in scop.trace.writes(array) {
                    let mut visit = visit.clone();
                    self.planner.compute_all(Mentions::of(|all| all.set(&visit.domain)).all)?;
                    visit.access.subscripts.truncate(picking);
                    visit
                        .domain
                        .extend(Constraint::equal(&visit.access.subscripts[0], buffer).into_iter().filter(|_| rotates));
                    let row = visit.access.subscripts[rotates.into()..].to_vec();
                    stops.push((visit, Stop::Write { row, spans, spared: spared.clone() }));
                }
            }
        }
        Ok(stops)
    }

    /// The footprints of an array, once the parameters that they depend on are computed.
    pub(super) fn footprints(&mut self, array: ArrayId, touches: &[Touch]) -> Result<Vec<Footprint<'a>>, Refusal> {
        let footprints = Footprint::of(self.planner.scop, array, touches);
        if !footprints.is_empty() {
            let mut mentions = Mentions::of(|all| all.layout(self.planner.scop, array));
            for touch in touches {
                mentions.set(&touch.domain);
                touch.subscripts.iter().for_each(|subscript| mentions.affine(subscript));
            }
            self.planner.compute_all(mentions.all)?;
        }
        Ok(footprints)
    }
}
