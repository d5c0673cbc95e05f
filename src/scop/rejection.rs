//! Why a loop nest has no model, in terms of the source.

use std::fmt;

use super::Hazard;
use crate::isl::Failure;
use crate::llvm::{Location, Value};

#[derive(Clone, Debug)]
pub struct Rejection {
    pub reason: Reason,
    pub location: Option<Location>,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Reason {
    AlreadyVectorized,
    StrictFloatingPoint,
    IrreducibleFlow,
    /// The loops are not joined by plain control flow with one way in and one way out.
    Scattered,
    TooLarge,
    Solver(Failure),
    VolatileOrAtomic,
    /// An instruction, by its opcode.
    Instruction(String),
    Type(String),
    CallWrites(String),
    CallReads(String),
    CallMayNotReturn(String),
    /// Math calls that could leave different values in `errno`.
    ErrnoOrder,
    UnknownTripCount,
    DataDependentExit,
    /// A loop or a block copy runs under a condition on data.
    DataDependentLoop,
    UnknownBase,
    /// An array, by its name, whose subscripts cannot be told apart.
    Subscripts(String),
    /// An array, by its name, that is accessed at an index from data and may overlap another.
    UnboundedIndex(String),
    /// A bound or a condition multiplies a counter by a run-time value.
    NotAffine,
    /// What the model would have to rule out happens whenever the nest runs.
    Inevitable(Hazard),
    NoEffect,
}

impl Reason {
    pub(super) fn at(self, instruction: Value) -> Rejection {
        Rejection { reason: self, location: instruction.location() }
    }
}

impl From<Reason> for Rejection {
    fn from(reason: Reason) -> Self {
        Self { reason, location: None }
    }
}

impl From<Failure> for Rejection {
    fn from(failure: Failure) -> Self {
        Reason::Solver(failure).into()
    }
}

impl Rejection {
    pub(super) fn or_at(self, location: Option<Location>) -> Self {
        Self { location: self.location.or(location), ..self }
    }

    /// What the user could change.
    pub fn advice(&self) -> Option<String> {
        Some(match &self.reason {
            Reason::AlreadyVectorized => "give polynest IR from before LLVM's vectorizers have run".into(),
            Reason::StrictFloatingPoint => "compile without -frounding-math, -ftrapping-math and FENV_ACCESS".into(),
            Reason::CallWrites(name) | Reason::CallReads(name) | Reason::CallMayNotReturn(name) => {
                format!("move the call out of the nest, let {name} be inlined, or declare it __attribute__((const))")
            }
            Reason::ErrnoOrder => "compile with -fno-math-errno if the program does not read errno".into(),
            Reason::UnknownTripCount => "count by a fixed step to a bound that the loop does not change".into(),
            Reason::UnboundedIndex(name) => format!("declare {name} restrict"),
            _ => return None,
        })
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.location.map(Location::line).filter(|&line| line != 0);
        let at = line.map(|line| format!(" at line {line}")).unwrap_or_default();
        match &self.reason {
            Reason::AlreadyVectorized => write!(f, "the code{at} is already vectorized"),
            Reason::StrictFloatingPoint => f.write_str("the function observes the floating-point environment"),
            Reason::IrreducibleFlow => write!(f, "a cycle{at} can be entered in more than one place"),
            Reason::Scattered => write!(f, "the control flow{at} does not have one way in and one way out"),
            Reason::TooLarge => f.write_str("the nest is too large to analyse"),
            Reason::Solver(failure) => failure.fmt(f),
            Reason::VolatileOrAtomic => write!(f, "the access{at} is volatile or atomic"),
            Reason::Instruction(name) => write!(f, "the {name} operation{at} cannot be reordered"),
            Reason::Type(name) => write!(f, "the value{at} has the type {name}, which is not a plain scalar"),
            Reason::CallWrites(name) => write!(f, "the call to {name}{at} may write memory"),
            Reason::CallReads(name) => write!(f, "the call to {name}{at} may read memory"),
            Reason::CallMayNotReturn(name) => write!(f, "the call to {name}{at} may not return, or may not be moved"),
            Reason::ErrnoOrder => write!(f, "the value of errno after the math call{at} depends on the order of calls"),
            Reason::UnknownTripCount => write!(f, "the number of iterations of the loop{at} is not known at its start"),
            Reason::DataDependentExit => write!(f, "the exit{at} depends on data"),
            Reason::DataDependentLoop => write!(f, "whether the loop{at} runs depends on data"),
            Reason::UnknownBase => write!(f, "the access{at} goes through a pointer that the nest computes from data"),
            Reason::Subscripts(name) => write!(f, "the subscripts of {name}{at} do not fit one array shape"),
            Reason::UnboundedIndex(name) => {
                write!(f, "the index into {name}{at} depends on data, and {name} may overlap another array")
            }
            Reason::NotAffine => write!(f, "the bound or condition{at} is not linear in the loop counters"),
            Reason::Inevitable(Hazard::Wrap) => write!(f, "an integer{at} wraps around"),
            Reason::Inevitable(Hazard::EarlyExit) => write!(f, "the exit{at} always ends the nest early"),
            Reason::Inevitable(_) => write!(f, "the code{at} runs only for degenerate sizes"),
            Reason::NoEffect => f.write_str("the nest computes nothing that is used"),
        }
    }
}
