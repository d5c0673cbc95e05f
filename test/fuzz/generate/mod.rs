//! Makes random kernels. Most are tame enough to be reordered, with a few awkward features each.
//!
//! Nothing here has to avoid undefined behaviour that depends on sizes or data: `walk` drops the trials that have any.

mod accumulators;
mod arrays;
mod divisors;
mod eliminations;
mod flat;
mod idioms;
mod lines;
mod loops;
mod parts;
mod stencils;
mod values;

use crate::language::Language;
use crate::nest::*;
use crate::random::Random;
use crate::scalar::Scalar;

/// A kernel dwells on a few of these, since most faults need several uses of one at once.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Feature {
    Helpers,
    MixedTypes,
    Exits,
    Counts,
    /// Counts that are there only under a condition.
    Sheltered,
    MovedRows,
    Swaps,
    Stencils,
    Locals,
    Unrolled,
    Searches,
    /// Line solves with scratch, and large bodies over records.
    Lines,
    Restores,
    Carries,
    Pivots,
    /// Eliminations with row swaps and exits.
    Eliminations,
    Divisors,
    Errno,
    Threads,
    Formulas,
    Pragmas,
    RareBranches,
    Bands,
    Chains,
    /// Subscripts that data choose, and those from tables.
    Picks,
    /// One loop over all cells of a grid, beside sweeps by rows.
    FlatPasses,
    /// Innermost loops over iterators that are enums, and that get a twin for unit strides.
    Views,
}

impl Feature {
    pub const ALL: [Self; 27] = [
        Self::Helpers,
        Self::MixedTypes,
        Self::Exits,
        Self::Counts,
        Self::Sheltered,
        Self::MovedRows,
        Self::Swaps,
        Self::Stencils,
        Self::Locals,
        Self::Unrolled,
        Self::Searches,
        Self::Lines,
        Self::Restores,
        Self::Carries,
        Self::Pivots,
        Self::Eliminations,
        Self::Divisors,
        Self::Errno,
        Self::Threads,
        Self::Formulas,
        Self::Pragmas,
        Self::RareBranches,
        Self::Bands,
        Self::Chains,
        Self::Picks,
        Self::FlatPasses,
        Self::Views,
    ];

    pub fn exists_in(self, language: Language) -> bool {
        match self {
            Self::MixedTypes | Self::Sheltered | Self::MovedRows | Self::Swaps | Self::Errno | Self::Threads => {
                language.is_c_family()
            }
            Self::Stencils | Self::Locals | Self::Unrolled => language.is_c_family(),
            Self::Pragmas | Self::Lines => language != Language::Rust,
            Self::Views => language == Language::Rust,
            _ => true,
        }
    }
}

/// What the kernels of a batch may use.
#[derive(Clone)]
pub struct Dialect {
    pub language: Language,
    /// The likelier ones are repeated.
    pub features: Vec<Feature>,
    /// Whether integer data may overflow, which in Fortran takes a flag.
    pub wraps: bool,
    /// Without `--force`, only tame nests are transformed, and only large sizes reach the new code.
    pub is_forced: bool,
}

struct Generator<'a> {
    random: &'a mut Random,
    dialect: &'a Dialect,
    features: &'a [Feature],
    kernel: Kernel,
    /// The counters of the loops around the current place, with their types.
    counters: Vec<(usize, Scalar)>,
    /// The derived indices that may be used here.
    derived: Vec<usize>,
    /// The arrays of data that may be used here.
    visible: Vec<usize>,
    /// The elements that statements in this loop have used.
    recent: Vec<Element>,
    /// Variables that nothing reads unless they are handed out.
    results: Vec<Place>,
    accesses: usize,
    is_sheltered: bool,
    is_in_helper: bool,
    /// Scales the chance of every awkward detail, in percent.
    wildness: usize,
    depth: usize,
}

/// Build time grows with a kernel's accesses, and few faults need many.
const USUAL_ACCESSES: usize = 7;

pub fn kernel(random: &mut Random, dialect: &Dialect) -> (Kernel, Vec<Feature>) {
    let count = if dialect.features.is_empty() { 0 } else { random.pick(&[0, 1, 1, 1, 1, 2, 2, 3]) };
    let features: Vec<_> = (0..count).map(|_| random.pick(&dialect.features)).collect();
    let is_small = random.chance(80) && !features.contains(&Feature::Chains);
    loop {
        let (kernel, accesses) = attempt(random, dialect, &features);
        if accesses <= USUAL_ACCESSES || !is_small {
            return (kernel, features);
        }
    }
}

fn attempt(random: &mut Random, dialect: &Dialect, features: &[Feature]) -> (Kernel, usize) {
    let (language, count) = (dialect.language, features.len());
    let kernel = Kernel {
        language,
        size_type: random.pick(language.size_types()),
        takes_struct: language.is_c_family() && random.chance(12),
        has_views: features.contains(&Feature::Views),
        pitch: random.pick(&[8, 16, 19, 32, 64]),
        arrays: Vec::new(),
        variables: Vec::new(),
        names: 0,
        helpers: Vec::new(),
        body: Vec::new(),
    };
    let wildness = random.pick(if count == 0 { &[0, 50, 100, 100, 200] } else { &[0, 0, 20, 50, 100] });
    let wildness = if dialect.is_forced { wildness } else { wildness / 3 };
    let depth = random.pick(&[1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, if count == 0 { 4 } else { 2 }]);
    let depth = if features.contains(&Feature::Picks) && random.chance(30) { 3 } else { depth };
    let mut generator = Generator {
        random,
        dialect,
        features,
        kernel,
        counters: Vec::new(),
        derived: Vec::new(),
        visible: Vec::new(),
        recent: Vec::new(),
        results: Vec::new(),
        accesses: 0,
        is_sheltered: false,
        is_in_helper: false,
        wildness,
        depth,
    };
    let body = if features.first() == Some(&Feature::Stencils) {
        generator.stencil()
    } else if matches!(features.first(), Some(Feature::Locals | Feature::Unrolled)) {
        generator.row_of_sums()
    } else if features.first() == Some(&Feature::Lines) {
        generator.lines()
    } else if features == [Feature::Searches] && generator.random.chance(30) {
        generator.search_by_position()
    } else if features.first() == Some(&Feature::FlatPasses) {
        generator.flat_passes()
    } else if features.first() == Some(&Feature::Eliminations) {
        generator.elimination()
    } else {
        generator.declare();
        generator.function_body()
    };
    (Kernel { body, ..generator.kernel }, generator.accesses)
}

impl Generator<'_> {
    fn rarely(&mut self, percent: usize) -> bool {
        self.random.chance(percent * self.wildness / 100)
    }

    fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    fn uses(&mut self, feature: Feature, percent: usize) -> bool {
        self.has(feature) && self.random.chance(percent)
    }

    fn function_body(&mut self) -> Vec<Statement> {
        let mut nests = if self.uses(Feature::Chains, 35) { self.chain_of_bounds() } else { Vec::new() };
        for _ in 0..self.random.pick(&[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3]) {
            nests.extend(self.loops());
        }
        // The prologue comes from the nests, which put there the loads that they want done early.
        let mut body = std::mem::take(&mut self.kernel.body);
        body.extend(self.release());
        body.extend(nests);
        for variable in 0..self.kernel.variables.len() {
            if self.rarely(25) || self.uses(Feature::Chains, 80) {
                self.results.push(Place::Variable(variable));
            }
        }
        body.extend(std::mem::take(&mut self.results).into_iter().map(|result| self.hand_out(result)));
        body
    }

    fn size(&mut self) -> Atom {
        Atom::Size(self.random.below(SIZES))
    }

    fn counter(&mut self) -> usize {
        self.random.pick(&self.counters).0
    }

    fn new_name(&mut self) -> usize {
        self.kernel.names += 1;
        self.kernel.names - 1
    }
}
