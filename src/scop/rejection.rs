//! Why a loop nest has no model, in terms of the source.

use std::fmt;

use super::Hazard;
use crate::isl::Failure;
use crate::llvm::{Analyses, DebugLocation, Loop, Value};
use crate::plain::Location;
use crate::selection::written_name;

/// How the symbols of compilers' runtimes start, and what they are for. The first that fits counts.
const RUNTIMES: [(&str, &str); 10] = [
    ("_FortranAio", "input or output"),
    ("_FortranAAssign", "array assignment"),
    ("_FortranAAllocatable", "allocation"),
    ("_FortranAPointer", "pointer operation"),
    ("_Fortran", "intrinsic procedure"),
    ("__kmpc_", "OpenMP construct"),
    ("__cxa_guard", "initialization of a static variable"),
    ("__cxa_", "exception handling"),
    ("llvm.stack", "array of variable length"),
    ("llvm.experimental.constrained", "strict floating-point operation"),
];

#[derive(Clone, Debug)]
pub struct Rejection {
    pub reason: Reason,
    pub location: Option<DebugLocation>,
    /// The instruction at fault, if one is.
    pub(super) culprit: Option<Value>,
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
    /// A prefetch, or an access that bypasses the caches.
    CacheHint,
    /// An instruction, by its opcode.
    Instruction(String),
    Type(String),
    CallWrites(Callee),
    CallReads(Callee),
    CallMayNotReturn(Callee),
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
    /// A write might change a table of rows that lies behind another, which the guard cannot check in time.
    NestedTables,
    /// An array that the nest allocates cannot be a variable.
    LocalArray,
    /// A bound or a condition multiplies a counter by a run-time value.
    NotAffine,
    /// What the model would have to rule out happens whenever the nest runs.
    Inevitable(Hazard),
    NoEffect,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Callee {
    Own(String),
    Library(String),
    Allocator,
    /// What a compiler calls for some construct of the source.
    Runtime(&'static str),
    Pointer,
    Assembly,
}

impl Callee {
    pub(super) fn of(analyses: &Analyses, call: Value) -> Self {
        let Some(function) = call.callee() else {
            let is_assembly = call.operand(call.operand_count() - 1).is_inline_assembly();
            return if is_assembly { Self::Assembly } else { Self::Pointer };
        };
        let name = written_name(function);
        if let Some((_, construct)) = RUNTIMES.iter().find(|(start, _)| name.starts_with(start)) {
            return Self::Runtime(construct);
        }
        match name {
            name if name.contains("__rust_") && name.contains("alloc") => Self::Allocator,
            name if analyses.is_library_call(call) || call.intrinsic().is_some() => {
                Self::Library(name.trim_start_matches("llvm.").split('.').next().unwrap_or_default().into())
            }
            name if ["std::", "core::", "alloc::"].iter().any(|start| name.starts_with(start)) => Self::Library(name),
            name => Self::Own(name),
        }
    }
}

impl fmt::Display for Callee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Own(name) | Self::Library(name) => write!(f, "the call to {name}"),
            Self::Allocator => f.write_str("the call to the allocator"),
            Self::Runtime(construct) => write!(f, "the {construct}"),
            Self::Pointer => f.write_str("the call through a pointer"),
            Self::Assembly => f.write_str("the inline assembly"),
        }
    }
}

impl Reason {
    pub(super) fn at(self, instruction: Value) -> Rejection {
        Rejection { reason: self, location: instruction.location(), culprit: Some(instruction) }
    }

    pub(super) fn in_loop(self, of: Loop) -> Rejection {
        Rejection::from(self).or_at(of.location())
    }
}

impl From<Reason> for Rejection {
    fn from(reason: Reason) -> Self {
        Self { reason, location: None, culprit: None }
    }
}

impl From<Failure> for Rejection {
    fn from(failure: Failure) -> Self {
        Reason::Solver(failure).into()
    }
}

impl Rejection {
    pub(super) fn or_at(self, location: Option<DebugLocation>) -> Self {
        Self { location: self.location.or(location), ..self }
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at = Location::phrase(self.location.map(DebugLocation::plain));
        match &self.reason {
            Reason::AlreadyVectorized => write!(f, "the code{at} is already vectorized"),
            Reason::StrictFloatingPoint => f.write_str("the function observes the floating-point environment"),
            Reason::IrreducibleFlow => write!(f, "a jump enters a loop in its middle{at}"),
            Reason::Scattered => write!(f, "the control flow{at} does not have one way in and one way out"),
            Reason::TooLarge => f.write_str("the nest is too large to analyse"),
            Reason::Solver(failure) => failure.fmt(f),
            Reason::VolatileOrAtomic => write!(f, "the access{at} is volatile or atomic"),
            Reason::CacheHint => {
                write!(f, "the prefetch or non-temporal access{at} is meant for the loops as they are")
            }
            Reason::Instruction(name) => write!(f, "the {name} operation{at} cannot be reordered"),
            Reason::Type(name) => write!(f, "the value{at} has the type {name}, which is not a plain scalar"),
            Reason::CallWrites(name) => write!(f, "{name}{at} may write memory"),
            Reason::CallReads(name) => write!(f, "{name}{at} may read memory"),
            Reason::CallMayNotReturn(name) => write!(f, "{name}{at} may not return, or may not be moved"),
            Reason::ErrnoOrder => write!(f, "the value of errno after the math call{at} depends on the order of calls"),
            Reason::UnknownTripCount => write!(f, "the number of iterations of the loop{at} is not known at its start"),
            Reason::DataDependentExit => write!(f, "whether the loop ends early{at} depends on data"),
            Reason::DataDependentLoop => write!(f, "whether the loop{at} runs depends on data"),
            Reason::UnknownBase => write!(f, "the access{at} goes through a pointer that the nest computes from data"),
            Reason::Subscripts(name) => write!(f, "the subscripts of {name}{at} do not fit one array shape"),
            Reason::UnboundedIndex(name) => {
                write!(f, "the index into {name}{at} depends on data, and {name} may overlap another array")
            }
            Reason::NestedTables => write!(f, "the store{at} may change the tables that lead to rows of rows"),
            Reason::LocalArray => {
                write!(f, "the array that is allocated{at} is not simply filled and then read within one iteration")
            }
            Reason::NotAffine => write!(f, "the bound or condition{at} is not linear in the loop counters"),
            Reason::Inevitable(Hazard::Wrap) => write!(f, "an integer{at} wraps around"),
            Reason::Inevitable(Hazard::EarlyExit) => write!(f, "the exit{at} always ends the nest early"),
            Reason::Inevitable(_) => write!(f, "the code{at} runs only for degenerate sizes"),
            Reason::NoEffect => f.write_str("the nest stores nothing, except in calls or on its way out"),
        }
    }
}
