//! A plan: loops and branches around blocks of recipes. It is plain data, and the emitter adds no decisions to it.

use std::collections::BTreeSet;

use super::{Block, Kind, Note, Slot};
use crate::math::{Affine, Bound, Constraint, Coord, Polyhedron, Var};
use crate::plain::{Lanes, Location};
use crate::scop::{Access, ArrayId, Scop};

/// The processor's `vscale`, in affine expressions.
pub const VSCALE: Var = Var::Local(0);
/// The last position of a phase that aligns an access.
pub const BOUNDARY: Var = Var::Local(1);

#[derive(Clone, Debug)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub(super) array_names: Vec<String>,
    pub(super) notes: Vec<Note>,
    pub(super) kernels: Vec<Kernel>,
}

/// What became of one innermost loop or register tile.
#[derive(Clone, Debug)]
pub(super) struct Kernel {
    /// The jammed loops and then the vector loop; none for a scalar loop.
    pub sides: Vec<Side>,
    /// The number of loops around its body.
    pub depth: usize,
}

/// The iterations of one loop that a kernel runs at once.
#[derive(Clone, Copy, Debug)]
pub struct Side {
    pub coord: Coord,
    pub width: i64,
    /// The lanes of each register; one for jammed iterations.
    pub lanes: Lanes,
}

#[derive(Clone, Debug)]
pub enum Step {
    Block(Block),
    If { condition: Polyhedron, then: Vec<Step> },
    Sweep(Sweep),
    Parallel(Parallel),
}

/// Moves one counter from `lower` past `upper`, through each phase in turn.
#[derive(Clone, Debug)]
pub struct Sweep {
    pub counter: Var,
    pub lower: Bound,
    pub upper: Bound,
    pub phases: Vec<Phase>,
    /// The last phase runs one iteration, and the phases then start again. That way one copy of a guarded body
    /// serves the iterations before, between and after the fast ones.
    pub repeats: bool,
    pub location: Option<Location>,
}

/// A loop that is entered where `condition` holds, and runs while the counter is at most `limit`.
#[derive(Clone, Debug)]
pub struct Phase {
    pub condition: Polyhedron,
    pub limit: Bound,
    pub step: Affine,
    /// Its last iteration does nothing past `limit`, so the next phase starts right after that.
    pub is_masked: bool,
    /// It runs once, up to `BOUNDARY`, after which this access starts on a multiple of the vector's size.
    pub aligns: Option<Access>,
    /// LLVM may still vectorize and unroll it.
    pub is_left_to_llvm: bool,
    /// These two run only if the loop does. The counter has its first value in `before`, and none in `after`.
    pub before: Block,
    pub after: Block,
    pub body: Vec<Step>,
}

#[derive(Clone, Debug)]
pub struct Parallel {
    pub counter: Var,
    pub lower: Bound,
    pub upper: Bound,
    pub step: i64,
    pub private: Vec<ArrayId>,
    /// Where this fails, the calling thread runs every iteration.
    pub only_if: Constraint,
    pub body: Vec<Step>,
    pub location: Option<Location>,
}

/// The innermost loop around a block.
pub struct Around {
    pub counter: Var,
    pub written: Vec<Slot>,
    /// LLVM may vectorize it, and cannot unroll it so far that its counter becomes a constant.
    pub is_open: bool,
}

impl Sweep {
    /// Whether a phase finds no more than one step left, so that it needs no loop.
    pub fn runs_at_most_once(&self, at: usize) -> bool {
        let Phase { condition, limit, step, .. } = &self.phases[at];
        let ends_within_step = |passed: Bound| limit.is_plainly_at_most(&passed.map(&|position| position + step));
        // Where the same condition has failed just before, the counter has not moved, and so it fails again.
        let has_run = |before: &&Phase| {
            before.aligns.is_none() && (before.condition.constraints().is_empty() || before.condition == *condition)
        };
        ends_within_step(self.lower.map(&|first| first - 1))
            || self.phases[..at].last().filter(has_run).is_some_and(|before| ends_within_step(before.limit.clone()))
    }
}

impl Phase {
    pub fn new(limit: Bound, step: impl Into<Affine>, body: Vec<Step>) -> Self {
        Self {
            condition: Polyhedron::default(),
            limit,
            step: step.into(),
            is_masked: false,
            aligns: None,
            is_left_to_llvm: false,
            before: Block::default(),
            after: Block::default(),
            body,
        }
    }
}

/// The number of lanes at run time.
pub fn lane_count(lanes: Lanes) -> Affine {
    if lanes.scalable { Affine::from(VSCALE) * lanes.count.into() } else { i64::from(lanes.count).into() }
}

/// Every block below `steps`, in order.
pub fn blocks(steps: &[Step]) -> Vec<&Block> {
    let mut found = Vec::new();
    for step in steps {
        match step {
            Step::Block(block) => found.push(block),
            Step::If { then: body, .. } | Step::Parallel(Parallel { body, .. }) => found.extend(blocks(body)),
            Step::Sweep(sweep) => {
                for phase in &sweep.phases {
                    found.push(&phase.before);
                    found.extend(blocks(&phase.body));
                    found.push(&phase.after);
                }
            }
        }
    }
    found
}

impl Plan {
    /// The text of each note that passes the test, once.
    pub fn notes(&self, scop: &Scop, is_wanted: impl Fn(&Note) -> bool) -> Vec<String> {
        let mut texts = Vec::new();
        for text in self.notes.iter().filter(|note| is_wanted(note)).map(|note| note.text(scop)) {
            texts.extend((!texts.contains(&text)).then_some(text));
        }
        texts
    }

    pub fn add_note(&mut self, note: String) {
        self.notes.push(Note::Other(note));
    }

    /// The sides of the deepest vector loops and register tiles; none if all loops are scalar.
    pub fn deepest_kernels(&self) -> Vec<&[Side]> {
        let wide = || self.kernels.iter().filter(|kernel| !kernel.sides.is_empty());
        let deepest = wide().map(|kernel| kernel.depth).max();
        wide().filter(|kernel| Some(kernel.depth) == deepest).map(|kernel| &kernel.sides[..]).collect()
    }

    /// The arrays that it prefetches.
    pub fn prefetched(&self) -> BTreeSet<ArrayId> {
        let recipes = blocks(&self.steps).into_iter().flat_map(|block| &block.recipes);
        recipes
            .filter_map(|recipe| if let Kind::Prefetch(line) = &recipe.kind { Some(line.array) } else { None })
            .collect()
    }

    pub fn fetches_columns(&self, scop: &Scop) -> bool {
        self.prefetched().iter().any(|array| scop.trace.columns.contains(array))
    }

    pub fn widest_vector_bits(&self) -> u32 {
        let recipes = blocks(&self.steps).into_iter().flat_map(|block| &block.recipes);
        let fixed = recipes.filter(|recipe| recipe.is_vector() && !recipe.lanes.scalable);
        fixed.map(|recipe| recipe.ty.bits() * recipe.lanes.count).max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::ParamId;

    #[test]
    fn a_phase_needs_no_loop_only_after_one_that_is_sure_to_leave_it_one_step() {
        let size = Affine::from(Var::Param(ParamId(0)));
        let whole = |step: i64| Phase::new((size.clone() - step).into(), step, Vec::new());
        let is_once = |phases: [Phase; 2]| {
            let (lower, upper) = (Affine::from(0).into(), (size.clone() - 1).into());
            let sweep =
                Sweep { counter: Var::Local(2), lower, upper, phases: phases.into(), repeats: false, location: None };
            [0, 1].map(|at| sweep.runs_at_most_once(at))
        };
        let if_large =
            |phase| Phase { condition: [Constraint::at_most(99, size.clone())].into_iter().collect(), ..phase };
        let fixed = |limit: i64| Phase::new(Affine::from(limit).into(), 8, Vec::new());
        assert_eq!(is_once([whole(16), whole(8)]), [false, true]);
        assert_eq!(is_once([whole(17), whole(8)]), [false, false]);
        assert_eq!(is_once([if_large(whole(16)), whole(8)]), [false, false]);
        assert_eq!(is_once([if_large(whole(16)), if_large(whole(8))]), [false, true]);
        assert_eq!(is_once([fixed(7), whole(8)]), [true, false]);
        assert_eq!(is_once([fixed(8), fixed(16)]), [false, true]);
    }
}
