//! Reduces assumptions about arrays to comparisons of spans of addresses.

use std::collections::BTreeMap;

use super::footprint::{Footprint, POINTER_BYTES, Touch, touches_of_statements};
use super::mentions::Mentions;
use super::planner::Planner;
use super::{Origin, Reason, Refusal, Spans, SpansId, Step};
use crate::math::{Affine, ParamId, Var};
use crate::scop::{ArrayId, Assumption, Source};

/// For each buffer of an array, the spans of each table and last those of its elements.
type Levels = Vec<Vec<SpansId>>;

#[derive(Default)]
pub struct Memory {
    arrays: BTreeMap<ArrayId, Levels>,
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

impl Planner<'_> {
    pub fn separate(&mut self, assumptions: &[&Assumption]) -> Result<(), Refusal> {
        let mut comparisons = Vec::new();
        for assumption in assumptions {
            comparisons.extend(match **assumption {
                Assumption::Injective(array) => self.injective(array)?,
                Assumption::Apart { written, other } => {
                    let (mine, theirs) = (self.levels(written)?, self.levels(other)?);
                    let mut steps = apart(&elements(&mine), &theirs.concat());
                    if self.scop.is_written(other) {
                        steps.extend(apart(&tables(&mine), &elements(&theirs)));
                    }
                    steps
                }
                Assumption::Untouched { written, loaded } => {
                    apart(&elements(&self.levels(written)?), &self.spans_of_load(loaded)?)
                }
                Assumption::Missed { pointer, bytes, loaded } => {
                    self.compute_all([pointer].into())?;
                    apart(&[self.span_at(pointer, bytes)], &self.spans_of_load(loaded)?)
                }
                _ => unreachable!("only assumptions about memory have spans"),
            });
        }
        let compared = |step: &Step| match *step {
            Step::Apart(first, second) => [first, second],
            Step::Distinct(only) => [only, only],
            _ => unreachable!("only comparisons are listed"),
        };
        let depth = |id: SpansId| match self.guard.spans[id.0].origin {
            Origin::Array { depth, .. } => depth,
            Origin::Pointer(_) => 0,
        };
        // A table's pointers are followed only after the checks that the region does not overwrite them.
        comparisons.sort_by_key(|step| compared(step).map(depth).into_iter().max());
        for step in comparisons {
            compared(&step).into_iter().try_for_each(|id| self.push(Step::Locate(id)))?;
            self.push(step)?;
        }
        Ok(())
    }

    fn injective(&mut self, array: ArrayId) -> Result<Vec<Step>, Refusal> {
        let footprints = self.footprints(array, &touches_of_statements(self.scop, array))?;
        for footprint in &footprints {
            self.check(&footprint.is_injective(&self.facts)?, Reason::Layout(array))?;
        }
        if footprints.len() < 2 && self.scop[array].dims.iter().all(|dim| dim.row_pointer_at.is_none()) {
            return Ok(Vec::new());
        }
        let levels = self.levels(array)?;
        let elements = elements(&levels);
        let mut steps = apart(&elements, &tables(&levels));
        for (at, &id) in elements.iter().enumerate() {
            steps.extend(apart(&[id], &elements[..at]));
            steps.extend((!self.guard.spans[id.0].rows.is_empty()).then_some(Step::Distinct(id)));
        }
        Ok(steps)
    }

    fn levels(&mut self, array: ArrayId) -> Result<Levels, Refusal> {
        if !self.memory.arrays.contains_key(&array) {
            let levels = self.add_spans(array, &touches_of_statements(self.scop, array))?;
            self.memory.arrays.insert(array, levels);
        }
        Ok(self.memory.arrays[&array].clone())
    }

    fn add_spans(&mut self, array: ArrayId, touches: &[Touch]) -> Result<Levels, Refusal> {
        let mut levels = Levels::new();
        for footprint in self.footprints(array, touches)? {
            levels.push(footprint.spans(&self.facts)?.into_iter().map(|spans| self.intern(spans)).collect());
        }
        Ok(levels)
    }

    fn intern(&mut self, spans: Spans) -> SpansId {
        let all = &mut self.guard.spans;
        SpansId(all.iter().position(|other| *other == spans).unwrap_or_else(|| {
            all.push(spans);
            all.len() - 1
        }))
    }

    fn span_at(&mut self, pointer: ParamId, bytes: i64) -> SpansId {
        let (origin, start, end) = (Origin::Pointer(pointer), 0.into(), bytes.into());
        self.intern(Spans { origin, rows: Vec::new(), when: true.into(), start, end })
    }

    fn spans_of_load(&mut self, param: ParamId) -> Result<Vec<SpansId>, Refusal> {
        self.compute_all([param].into())?;
        match &self.scop[param].source {
            Source::Loaded { address, .. } => {
                let bytes = self.scop[param].ty.bits().map_or(POINTER_BYTES, |bits| bits.div_ceil(8).into());
                Ok(vec![self.span_at(*address, bytes)])
            }
            Source::Least { array, rows, field, minus, .. } => {
                // The first locals will name the rows of tables.
                let count = self.scop[*array].dims.len();
                let renamed = |at: usize| Affine::from(Var::Local(count + at));
                let domain = rows.map(&|var| if let Var::Local(at) = var { Some(renamed(at)) } else { None });
                let other = minus.unwrap_or(*field);
                let bytes = Some(other.min(*field)..other.max(*field) + POINTER_BYTES);
                let touch = Touch { domain, subscripts: (0..count).map(renamed).collect(), bytes };
                Ok(self.add_spans(*array, &[touch])?.concat())
            }
            _ => Ok(Vec::new()),
        }
    }
}

impl<'a> Planner<'a> {
    /// The footprints of an array, once the parameters that they depend on are computed.
    fn footprints(&mut self, array: ArrayId, touches: &[Touch]) -> Result<Vec<Footprint<'a>>, Refusal> {
        let footprints = Footprint::of(self.scop, array, touches);
        if !footprints.is_empty() {
            let mut mentions = Mentions::of(|all| all.layout(self.scop, array));
            for touch in touches {
                mentions.set(&touch.domain);
                touch.subscripts.iter().for_each(|subscript| mentions.affine(subscript));
            }
            self.compute_all(mentions.all)?;
        }
        Ok(footprints)
    }
}
