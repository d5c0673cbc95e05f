//! What LLVM's own passes make of an innermost loop that polynest leaves alone.

use std::fmt;

/// The instructions of one iteration of a loop's body. A value that fills several registers counts once for each; phis,
/// scalar addresses and casts that the target gets for free count for nothing.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
#[repr(C)]
pub struct Census {
    pub loads: u32,
    pub stores: u32,
    /// Lanes of a vector loop that are loaded or stored one by one, or by a gather or a scatter.
    pub single_lanes: u32,
    /// With the insertions and extractions of single lanes.
    pub shuffles: u32,
    /// Conditional ones, apart from the one that repeats the loop.
    pub branches: u32,
    /// Of integers by what is no constant, for each lane. A model may have none, as it splits a loop at a remainder.
    pub divisions: u32,
    /// With the step and the test of the counter.
    pub others: u32,
}

/// The main loop is the vectorizer's, if `step` is more than 1, and else the source's own.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
#[repr(C)]
pub struct Compiled {
    /// 1 for scalar code; the likely number for scalable vectors.
    pub lanes: u32,
    /// The source's iterations in one of the main loop: lanes times interleaving.
    pub step: u32,
    /// The lanes of a second vector loop for what the first leaves, or 0.
    pub epilogue: u32,
    /// With fewer iterations only the scalar loop runs; 0 without such a test.
    pub least_trips: u32,
    /// What the vectorizer adds to each run of the loop outside its bodies: checks, broadcasts and the ends of reductions.
    pub setup_instructions: u32,
    /// The copies of the main loop's body that the unroller then puts in one iteration. No other field counts them.
    pub unrolled: u32,
    /// Whether masks let the main loop run every iteration.
    pub folds_tail: bool,
    /// Whether the last iteration always goes to the scalar loop.
    pub leaves_one: bool,
    /// Whether the main loop runs only if a run-time stride is 1.
    pub needs_unit_stride: bool,
    /// Whether the SLP vectorizer packs the body of a main loop of one lane.
    pub is_packed: bool,
    /// Whether the main loop is unrolled fully, or runs just once.
    pub is_straight: bool,
    /// The body of the vectorizer's main loop; all zero if `step` is 1.
    pub vector: Census,
    /// The body of the source's loop; after the SLP vectorizer if that is the main loop.
    pub scalar: Census,
}

impl fmt::Display for Census {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { loads, stores, single_lanes, shuffles, branches, divisions, others } = self;
        write!(f, "loads {loads}, stores {stores}, single lanes {single_lanes}, shuffles {shuffles}, ")?;
        write!(f, "branches {branches}, others {others}")?;
        if *divisions > 0 { write!(f, ", divisions {divisions}") } else { Ok(()) }
    }
}

impl fmt::Display for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "lanes {}, step {}", self.lanes, self.step)?;
        let unrolled = if self.unrolled > 1 { self.unrolled } else { 0 };
        let numbers = [
            ("epilogue", self.epilogue),
            ("least trips", self.least_trips),
            ("setup", self.setup_instructions),
            ("unrolled", unrolled),
        ];
        numbers
            .iter()
            .filter(|(_, number)| *number > 0)
            .try_for_each(|(name, number)| write!(f, ", {name} {number}"))?;
        let traits = [
            ("folds its tail", self.folds_tail),
            ("leaves one", self.leaves_one),
            ("needs a unit stride", self.needs_unit_stride),
            ("packed", self.is_packed),
            ("straight", self.is_straight),
        ];
        traits.iter().filter(|(_, holds)| *holds).try_for_each(|(name, _)| write!(f, ", {name}"))?;
        if self.step > 1 {
            write!(f, "; vector: {}", self.vector)?;
        }
        write!(f, "; scalar: {}", self.scalar)
    }
}
