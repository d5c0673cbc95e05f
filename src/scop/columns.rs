//! Finds the arrays of which a region walks down one column, while a loop around the region goes from column to column.
//!
//! That loop is no part of the model, as when it has a call. Yet it tells that the data are new to each run.

use super::symbolic::Reader;
use super::{Array, ArrayId, Param, Source, Statement, Storage};
use crate::llvm::{Analyses, Loop, ScevKind, SourceScev};
use crate::math::{Affine, ParamId, Var};

/// Neighbouring columns are at most so many bytes apart, and rows at least.
const WIDEST_COLUMN: i64 = 64;
const SHORTEST_ROW: i64 = 256;
/// Larger expressions are not looked into.
const LARGEST_EVOLUTION: u32 = 64;
const GREATEST_RANK: usize = 3;

struct Finder<'a> {
    analyses: &'a Analyses,
    params: &'a [Param],
}

/// Those arrays, and the number of dimensions that the region and the loops around it go along.
pub fn columns(reader: &Reader, arrays: &[Array], statements: &[Statement]) -> (Vec<ArrayId>, usize) {
    let is_flat = statements.iter().all(|statement| statement.loops.len() <= 1);
    let Some(around) = reader.layout.loops[0].parent().filter(|_| is_flat) else { return (Vec::new(), 0) };
    let (finder, mut found, mut rank) =
        (Finder { analyses: reader.analyses, params: &reader.premises.params }, Vec::new(), 0);
    for (at, array) in arrays.iter().enumerate().filter(|(_, array)| array.tables() == 0) {
        let (&Storage::Memory(base), Some(row)) = (&array.storage, array.dims.first()) else { continue };
        let mut accesses = statements.iter().flat_map(|statement| statement.body.accesses());
        let is_walked = accesses.any(|(_, it)| it.array == ArrayId(at) && !it.subscripts[0].is_invariant());
        let is_long = row.stride.as_constant().is_none_or(|bytes| bytes.abs() >= SHORTEST_ROW);
        if is_walked && is_long && finder.moves_sideways(base, around, &row.stride) {
            let outer = std::iter::successors(Some(around), |own| own.parent());
            rank = rank.max(1 + outer.filter(|&own| finder.moves(base, own)).count());
            found.push(ArrayId(at));
        }
    }
    (found, rank.min(GREATEST_RANK))
}

fn params_of(affine: &Affine) -> impl Iterator<Item = ParamId> + use<> {
    affine.vars().into_iter().filter_map(|var| if let Var::Param(param) = var { Some(param) } else { None })
}

/// What each iteration of a loop adds to some part of an expression.
fn step_in(scev: SourceScev, of: Loop) -> Option<SourceScev> {
    let operands = scev.operands();
    match scev.kind() == ScevKind::Recurrence && scev.of_loop() == Some(of) {
        true => operands.get(1).copied(),
        false => operands.into_iter().find_map(|operand| step_in(operand, of)),
    }
}

impl Finder<'_> {
    /// For a value from outside the region.
    fn step(&self, param: ParamId, of: Loop) -> Option<SourceScev> {
        match self.params[param.0].source {
            Source::Outside(value) => {
                let scev = self.analyses.evolution(self.analyses.handles.value(value))?;
                step_in(Some(scev).filter(|scev| scev.size() <= LARGEST_EVOLUTION)?, of)
            }
            Source::Extended { of: narrow, .. } => self.step(narrow, of),
            _ => None,
        }
    }

    /// The parameters whose product this one is.
    fn factors(&self, param: ParamId) -> Vec<ParamId> {
        match &self.params[param.0].source {
            Source::Product(a, b) => params_of(a).chain(params_of(b)).flat_map(|own| self.factors(own)).collect(),
            _ => vec![param],
        }
    }

    fn moves(&self, pointer: ParamId, of: Loop) -> bool {
        match &self.params[pointer.0].source {
            Source::Offset { base, bytes } => {
                let mut factors = params_of(bytes).flat_map(|term| self.factors(term));
                self.moves(*base, of) || factors.any(|factor| self.step(factor, of).is_some())
            }
            _ => self.step(pointer, of).is_some(),
        }
    }

    /// Whether a loop moves a pointer up by a few bytes, or by a record whose size is a factor of the `row`.
    fn moves_sideways(&self, pointer: ParamId, of: Loop, row: &Affine) -> bool {
        let is_short = |param, scale: i64| {
            let step = self.step(param, of).and_then(|step| step.value()?.as_int());
            step.is_some_and(|step| (1..=WIDEST_COLUMN).contains(&step.saturating_mul(scale)))
        };
        let Source::Offset { base, bytes } = &self.params[pointer.0].source else { return is_short(pointer, 1) };
        let in_row: Vec<_> = params_of(row).flat_map(|own| self.factors(own)).collect();
        self.moves_sideways(*base, of, row)
            || params_of(bytes).any(|term| {
                let (scale, factors) = (bytes.coefficient(Var::Param(term)), self.factors(term));
                let fits = |&own: &ParamId| is_short(own, scale) || factors.len() == 2 && in_row.contains(&own);
                factors.len() <= in_row.len().max(1)
                    && factors.iter().all(fits)
                    && factors.iter().any(|&own| is_short(own, scale))
            })
    }
}
