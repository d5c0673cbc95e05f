//! Turns what a model assumes into a short list of run-time checks.
//!
//! A guard errs only towards the fallback: each check implies its assumption, and may fail where that holds.

mod cost;
mod emit;
mod extent;
mod facts;
mod footprint;
mod formula;
mod gate;
mod indices;
mod interval;
mod memory;
mod mentions;
mod order;
mod planner;
mod rehearsal;
mod tables;
mod text;

use std::fmt;
use std::ops::Range;
use std::rc::Rc;

pub use order::{plan, plan_for_trace, plan_for_values};

use crate::isl::Failure;
use crate::math::{ParamId, Var, index_type};
use crate::scop::{ArrayId, Hazard, Scan};
use extent::Extent;
use formula::{Condition, Number};
use interval::Interval;
use mentions::Mentions;
use rehearsal::Walk;

/// The most instructions, roughly, that one guard may take.
const MOST_INSTRUCTIONS: usize = 4000;
/// Comparing two single spans, and a loop over the rows of a table.
const COMPARISON_INSTRUCTIONS: usize = 4;
const LOOP_INSTRUCTIONS: usize = 30;
/// Finding one row of a table and checking it.
const STOP_INSTRUCTIONS: usize = 20;

index_type!(SpansId);

#[derive(Clone, Debug, Default)]
pub struct Guard {
    steps: Vec<Step>,
    spans: Vec<Spans>,
    /// The values that each 64-bit parameter can have once its step has passed.
    ranges: Vec<Interval>,
    /// What the checks establish, in terms of the source.
    notes: Vec<String>,
    is_gate: bool,
}

#[derive(Clone, PartialEq, Eq, Debug)]
enum Step {
    /// Computes or loads a parameter, after those that it needs.
    Compute(ParamId),
    /// Checks rows in the source's order. It comes before every other step that reads more than one entry of a table.
    Rehearse(Vec<Walk>),
    /// The parameter's magnitude is below `PARAM_LIMIT`.
    Limit(ParamId),
    Check(Condition, Reason),
    /// Goes through the table that a parameter is the greatest entry of, before that is computed.
    FindGreatest(ParamId, Extent),
    /// Gives a number a name.
    Name(Var, Number),
    /// Names the least and the greatest value of an expression in some loops, which run if a condition holds.
    Scan {
        scan: Rc<Scan>,
        when: Condition,
        loops: Vec<(Var, Extent)>,
        ends: [Var; 2],
    },
    /// One single span is empty, or lies in another.
    Inside(SpansId, SpansId),
    /// Computes addresses, reading the row pointers that lead to them.
    Locate(SpansId),
    /// No two of the spans share a byte.
    Distinct(SpansId),
    /// No span of one list shares a byte with a span of the other.
    Apart(SpansId, SpansId),
    /// Decides what the comparisons of these pairs have left open, with lists in the pool, if the work repays those.
    /// A pair of one table with itself stands for `Distinct`.
    Settle {
        pairs: Vec<[SpansId; 2]>,
        operations: Number,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Reason {
    Hazard(Hazard),
    /// Two subscripts of the array might name one element.
    Layout(ArrayId),
    /// A table of neighbours might not count up by one.
    Irregular(ArrayId),
    /// Data might pick an entry of the array's table that is not there.
    Picks(ArrayId),
}

/// Some bytes of each row, counted from its address.
#[derive(Clone, PartialEq, Eq, Debug)]
struct Spans {
    origin: Origin,
    /// Unless this holds, there are none.
    is_used: Condition,
    /// The extents of the subscripts that pick a row, which are `Var::Local`s. With none there is a single span.
    rows: Vec<Extent>,
    /// Which of those rows are touched. No other row's pointer may be read.
    when: Condition,
    bytes: Range<Number>,
    /// Encloses the `bytes` of every row, and depends on parameters alone.
    widest: Range<Number>,
}

impl Spans {
    fn single(origin: Origin, is_used: Condition, bytes: Range<Number>) -> Self {
        Self { origin, is_used, rows: Vec::new(), when: true.into(), widest: bytes.clone(), bytes }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Origin {
    /// An array or one buffer of a rotation, behind `depth` tables.
    Array {
        array: ArrayId,
        buffer: Option<i64>,
        depth: usize,
    },
    Pointer(ParamId),
}

/// Why a region has no guard.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Refusal {
    /// What the guard would have to rule out, which always happens.
    NeverPasses(String),
    TooLarge,
    /// The named array is accessed at places that depend on data.
    DataDependent(String),
    UnknownExtent,
    UnknownRows,
    /// The named value is needed before it is safe to read.
    ReadTooEarly(String),
    Solver(Failure),
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self::Solver(failure)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NeverPasses(need) => write!(f, "a run-time check that {need} could never pass"),
            Self::TooLarge => f.write_str("it needs too many run-time checks"),
            Self::DataDependent(array) => {
                write!(f, "{array} is accessed at places that depend on data, and may overlap another array")
            }
            Self::UnknownExtent => f.write_str("the extent of an array is too intricate to check at run time"),
            Self::UnknownRows => f.write_str("the rows that it uses of a table are too intricate to check at run time"),
            Self::ReadTooEarly(value) => write!(f, "the run-time checks need {value} before it is safe to read"),
            Self::Solver(failure) => failure.fmt(f),
        }
    }
}

impl Guard {
    /// What the checks establish, one phrase each, in their order.
    pub fn describe(&self) -> &[String] {
        &self.notes
    }

    /// Whether the guard may keep lists of rows, for which it needs the pool.
    pub fn needs_pool(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Settle { .. }))
    }

    /// The parameters that the guard gives a value, in its order.
    pub fn params(&self) -> impl Iterator<Item = ParamId> {
        self.steps.iter().filter_map(|step| match step {
            Step::Compute(param) => Some(*param),
            _ => None,
        })
    }

    /// No run that passes the guard has a greater value of this 64-bit parameter.
    pub fn greatest(&self, param: ParamId) -> i64 {
        self.ranges[param.0].high as i64
    }

    /// In instructions, roughly.
    pub fn size(&self) -> usize {
        self.steps.iter().map(|step| self.step_size(step)).sum()
    }

    fn is_table(&self, id: SpansId) -> bool {
        !self.spans[id.0].rows.is_empty()
    }

    fn walks(&self, step: &Step) -> bool {
        match step {
            Step::Rehearse(_) | Step::Settle { .. } | Step::FindGreatest(..) => true,
            Step::Locate(id) => self.is_table(*id),
            Step::Apart(first, second) => self.is_table(*first) || self.is_table(*second),
            Step::Scan { loops, .. } => !loops.is_empty(),
            Step::Compute(_) | Step::Limit(_) | Step::Check(..) | Step::Distinct(_) => false,
            Step::Name(..) | Step::Inside(..) => false,
        }
    }

    fn step_size(&self, step: &Step) -> usize {
        let arithmetic = match step {
            Step::Compute(_) | Step::Limit(_) => 1,
            Step::Rehearse(walks) => STOP_INSTRUCTIONS * walks.iter().flat_map(Walk::stops).count(),
            Step::Check(condition, _) => condition.size(),
            Step::Locate(id) => {
                let Spans { is_used, when, bytes, .. } = &self.spans[id.0];
                COMPARISON_INSTRUCTIONS + is_used.size() + when.size() + bytes.start.size() + bytes.end.size()
            }
            Step::FindGreatest(..) => COMPARISON_INSTRUCTIONS,
            Step::Name(_, number) => number.size(),
            Step::Scan { scan, when, .. } => scan.body.nodes.len() + when.size(),
            Step::Distinct(_) | Step::Apart(..) | Step::Inside(..) => COMPARISON_INSTRUCTIONS,
            Step::Settle { pairs, operations } => operations.size() + pairs.len() * LOOP_INSTRUCTIONS / 2,
        };
        arithmetic + if self.walks(step) { LOOP_INSTRUCTIONS } else { 0 }
    }
}
