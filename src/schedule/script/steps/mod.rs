//! The steps. Each is one file with its data, its text and its effect, and one line in the list below.

use std::fmt;

use winnow::Parser;
use winnow::combinator::{fail, peek};

use super::cursor::Cursor;
use super::fault::{Applied, Fault, illegal};
use super::names::Names;
use super::subject::Subject;
use super::text::token::{At, Input, Parsed, has_keyword};
use crate::dispatch;
use crate::isl::Solver;
use crate::scop::Scop;
#[cfg(test)]
pub use fuse::Member;
pub use keep::Kept;
pub use pack::packable_arrays;
pub use split::Halves;
pub use tile::LARGEST_TILE;

/// Its `Display` writes what follows the verb, from the space on.
trait Transformation: Sized + fmt::Display {
    const VERB: &str;
    const TAKES_BLOCK: bool = false;
    /// Whether it is about a whole version, and so comes before the steps on loops.
    const IS_SETTING: bool = false;

    /// From after the verb.
    fn parse(input: &mut Input) -> Parsed<Self>;

    fn apply(&self, _at: Cursor, _subject: &Subject, _line: &Line) -> Applied<Cursor> {
        illegal("it must come before the steps on loops")
    }

    fn configure(&self, _: &mut Settings) {}

    /// An equivalent model for the later steps, if it changes the model.
    fn rewrite(&self, _: &Scop, _: &Names, _: &Solver) -> Applied<Option<Scop>> {
        Ok(None)
    }
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Line {
    pub at: At,
    pub step: Step,
    pub block: Vec<Line>,
}

/// What a version says apart from the order of its instances.
#[derive(Clone, Copy, Default, Debug)]
pub struct Settings {
    pub kept: Option<Kept>,
    pub deferred: Option<Defer>,
    pub vectors: Vectors,
    pub budget: Option<u64>,
    pub least_threads: Option<i64>,
    pub instructions: Option<dispatch::Instructions>,
}

impl Settings {
    pub fn set(&self) -> dispatch::Instructions {
        self.instructions.unwrap_or_default()
    }

    /// Whether a version may be skipped where a `later` one can run.
    pub fn may_give_way_to(&self, later: &Self) -> bool {
        self.least_threads.is_some() || self.set() > later.set()
    }
}

impl Line {
    pub fn new(step: impl Into<Step>) -> Self {
        Self { at: At::default(), step: step.into(), block: Vec::new() }
    }

    pub fn blame(&self, fault: Fault) -> Fault {
        fault.blaming(self.at, &self.step)
    }
}

macro_rules! steps {
    ($($file:ident::$step:ident,)*) => {
        $(pub use $file::$step;)*

        #[derive(Clone, PartialEq, Eq, Debug)]
        pub enum Step {
            $($step($step),)*
        }

        $(impl From<$step> for Step {
            fn from(step: $step) -> Self {
                Self::$step(step)
            }
        })*

        impl Step {
            pub const VERBS: &[&str] = &[$($step::VERB),*];

            pub(super) fn parse(input: &mut Input) -> Parsed<Self> {
                $(if has_keyword(input, $step::VERB)? {
                    return $step::parse(input).map(Self::$step);
                })*
                peek(fail).parse_next(input)
            }

            pub(super) fn takes_block(&self) -> bool {
                match self { $(Self::$step(_) => $step::TAKES_BLOCK,)* }
            }

            pub fn is_setting(&self) -> bool {
                match self { $(Self::$step(_) => $step::IS_SETTING,)* }
            }

            pub(super) fn apply(&self, at: Cursor, subject: &Subject, line: &Line) -> Applied<Cursor> {
                match self { $(Self::$step(step) => step.apply(at, subject, line),)* }
            }

            pub(super) fn configure(&self, settings: &mut Settings) {
                match self { $(Self::$step(step) => step.configure(settings),)* }
            }

            pub fn rewrite(&self, scop: &Scop, names: &Names, solver: &Solver) -> Applied<Option<Scop>> {
                match self { $(Self::$step(step) => step.rewrite(scop, names, solver),)* }
            }
        }

        impl fmt::Display for Step {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self { $(Self::$step(step) => write!(f, "{}{step}", $step::VERB),)* }
            }
        }
    };
}

// Declared outside the macro, where rustfmt finds them.
mod block;
mod budget;
mod contract;
mod defer;
mod distribute;
mod expand;
mod fuse;
mod inline;
mod instructions;
mod jam;
mod keep;
mod pack;
mod parallel;
mod partials;
mod permute;
mod privatize;
mod prune;
mod regular;
mod restore;
mod reverse;
mod roll;
mod skew;
mod split;
mod sweep;
mod threads;
mod tile;
mod vectorize;
mod vectors;
mod wavefront;

steps! {
    permute::Permute,
    tile::Tile,
    jam::Jam,
    vectorize::Vectorize,
    fuse::Fuse,
    skew::Skew,
    reverse::Reverse,
    restore::Restore,
    sweep::Sweep,
    distribute::Distribute,
    split::Split,
    pack::Pack,
    parallel::Parallel,
    wavefront::Wavefront,
    privatize::Privatize,
    block::Block,
    contract::Contract,
    inline::Inline,
    prune::Prune,
    roll::Roll,
    expand::Expand,
    partials::Partials,
    regular::Regular,
    vectors::Vectors,
    budget::Budget,
    threads::Threads,
    instructions::Instructions,
    defer::Defer,
    keep::Keep,
}

impl Step {
    pub(super) fn places_band(&self) -> bool {
        matches!(self, Self::Permute(_) | Self::Tile(_) | Self::Jam(_) | Self::Vectorize(_) | Self::Sweep(_))
    }
}

/// What every step's file needs.
mod prelude {
    pub(super) use std::fmt;

    pub(super) use super::super::cursor::Cursor;
    pub(super) use super::super::fault::{Applied, illegal, past_limit};
    pub(super) use super::super::names::Names;
    pub(super) use super::super::subject::{Subject, Verb};
    pub(super) use super::super::text::expression::Expr;
    pub(super) use super::super::text::token::{
        self, Input, Name, Parsed, clause, joined, list, name, number, optional,
    };
    pub(super) use super::{Line, Settings, Transformation};
}
