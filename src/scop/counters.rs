//! Finds the variable that the source counts a loop by, and how that follows from the model's counter.

use super::advice::language_of;
use super::names::{source_name, uncopied};
use super::symbolic::{only_counts, start_and_next, step_of};
use crate::llvm::{Analyses, Block, DebugLocation, Loop, LoopVariable, Opcode, Sighting, Value};
use crate::plain::Language;

const BY_DEPTH: [&str; 4] = ["i", "j", "k", "l"];
const DIGITS: [&str; 3] = ["column", "row", "plane"];
/// A greater difference between two counters is no part of how a loop is written.
const GREATEST_SHIFT: i64 = 1 << 16;

/// What a loop's name stands for in a subscript.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Counting {
    /// The model's counter, or its negation in a loop that counts down.
    Alike,
    /// The model's counter times a sign, plus a constant.
    Shifted(i64, i64),
    /// The variable does not count by one, so subscripts have the number of the iteration.
    Ordinal,
}

/// An integer that starts at `base + start` and grows by `step` in each iteration.
struct Progression {
    base: Option<Value>,
    start: i64,
    step: i64,
}

/// A value as another plus a constant.
fn split(value: Value) -> (Value, i64) {
    let value = uncopied(value);
    match value.is(Opcode::LLVMAdd).then(|| value.operand(1).as_int()).flatten() {
        Some(constant) => (uncopied(value.operand(0)), constant),
        None => (value, 0),
    }
}

fn progression(value: Value, offset: i64, of: Loop) -> Option<Progression> {
    let (phi, added) = split(value);
    let (start, next) = start_and_next(Some(phi).filter(|it| of.header().phis().contains(it))?, of)?;
    let (step, (base, constant)) = (step_of(phi, next)?.as_int()?, split(start));
    let start = base.as_int().unwrap_or(0).checked_add(constant)?.checked_add(added)?.checked_add(offset)?;
    let base = base.as_int().is_none().then_some(base);
    (step.abs() == 1 && start.checked_abs()? < GREATEST_SHIFT).then_some(Progression { base, start, step })
}

/// `own` is the model's counter before any negation.
fn relation(variable: &LoopVariable, own: &Progression, of: Loop) -> Option<Counting> {
    let (value, offset) = variable.value?;
    // Where the record for an iteration's start is gone, the first is that of the step.
    let is_step = |phi: Value| start_and_next(phi, of).is_some_and(|(_, next)| next == uncopied(value));
    let is_stepped = offset == 0 && of.header().phis().into_iter().any(is_step);
    let its = progression(value, offset, of)?;
    let start = its.start - if is_stepped { its.step } else { 0 };
    (its.base == own.base && (its.base.is_none() || its.step == own.step))
        .then(|| Counting::Shifted(its.step, start - its.step * own.step * own.start))
}

/// The loops right inside each other on one line, from this one inwards.
fn height(analyses: &Analyses, of: Loop) -> usize {
    let line = |of: Loop| of.location().map(|at| at.line());
    let inner = analyses.inner_loops(Some(of)).into_iter().filter(|&inner| line(inner) == line(of));
    1 + inner.map(|inner| height(analyses, inner)).max().unwrap_or(0)
}

/// Sibling loops may share a name, as they do in the source. `digit` counts the parts of a collapsed loop from the inside.
pub fn named(
    analyses: &Analyses,
    of: Loop,
    phi: Option<Value>,
    digit: Option<usize>,
    outer: &[&str],
) -> (String, Counting) {
    let is_free = |name: &String| !outer.contains(&name.as_str());
    let direct = phi.and_then(source_name).filter(is_free);
    let Some(digit) = digit else {
        let found = direct.map(|name| (name, Counting::Alike)).or_else(|| from_variables(analyses, of, phi, outer));
        return found.unwrap_or_else(|| (made_up(analyses, of, outer), Counting::Alike));
    };
    // OpenMP's `collapse` computes its copies of the source's counters, outermost first, from one of its own.
    let mut copies = of.variables().into_iter().filter(|it| it.line == 0 && it.is_integer).map(|it| it.name);
    match copies.find(is_free).filter(|_| direct.is_none()) {
        Some(name) => (name, Counting::Ordinal),
        None => {
            (format!("{}_{}", direct.unwrap_or_else(|| made_up(analyses, of, &[])), DIGITS[digit]), Counting::Alike)
        }
    }
}

fn from_variables(analyses: &Analyses, of: Loop, phi: Option<Value>, outer: &[&str]) -> Option<(String, Counting)> {
    let (line, is_fortran) = (of.location()?.line(), language_of(analyses, of) == Language::Fortran);
    let own = phi.map_or(Some(Progression { base: None, start: 0, step: 1 }), |phi| progression(phi, 0, of));
    let ranked = |variable: &LoopVariable| {
        let related = own.as_ref().and_then(|own| relation(variable, own, of));
        let is_stepped = variable.value.is_none_or(|(value, _)| of.header().phis().contains(&split(value).0));
        let rank = match variable.sighting {
            Sighting::AtExit => (is_fortran && variable.is_integer).then_some(4)?,
            _ if variable.line == line && !is_fortran => usize::from(related.is_none()),
            _ if related.is_some() => 2,
            Sighting::InHeader if variable.is_integer && variable.line < line && is_stepped => 3,
            Sighting::InClosure => 5,
            _ => return None,
        };
        // flang counts by the source's variable, unless that takes longer steps. Then it counts the iterations that are left.
        let is_source_s = is_fortran && variable.value.is_none() && phi.is_some_and(|phi| !only_counts(phi, of));
        let otherwise = if is_source_s { Counting::Alike } else { Counting::Ordinal };
        Some((rank, variable.name.clone(), related.unwrap_or(otherwise)))
    };
    let variables = of.variables();
    let free = variables.iter().filter(|variable| !outer.contains(&variable.name.as_str()));
    free.filter_map(ranked).min_by_key(|&(rank, ..)| rank).map(|(_, name, counting)| (name, counting))
}

/// The loops of a Fortran array statement are called after their dimensions, and any other after its line.
fn made_up(analyses: &Analyses, of: Loop, outer: &[&str]) -> String {
    let line =
        |location: Option<DebugLocation>| location.and_then(DebugLocation::in_users_code).map(DebugLocation::line);
    let is_statement = || {
        let mut work = of
            .blocks()
            .into_iter()
            .flat_map(Block::instructions)
            .filter(|it| it.ty().float_bits().is_some() || it.may_write());
        language_of(analyses, of) == Language::Fortran
            && analyses.function().describes_variables()
            && work.all(|it| line(it.location()).is_none_or(|own| Some(own) == line(of.location())))
    };
    let stem = match of.location() {
        Some(_) if is_statement() => format!("dim{}", height(analyses, of)),
        Some(at) => format!("line{}", at.line()),
        None => BY_DEPTH.get(outer.len()).unwrap_or(&"loop").to_string(),
    };
    let mut names = [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}_{number}")));
    names.find(|name| !outer.contains(&name.as_str())).unwrap_or(stem)
}
