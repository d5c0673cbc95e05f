//! Which way each branch is taken to go.
//!
//! LLVM guards and copies loops for the cases of empty ranges and unusual strides. Assuming the usual case keeps
//! those copies out of the model; in the other cases the original code runs.

use super::classify;
use crate::llvm::{Block, Function, IntPredicate, Loop, Opcode, Value};
use crate::math::Term;
use crate::scop::Hazard;
use crate::scop::algebra::{Algebraic, Condition, Piecewise, Test};
use crate::scop::symbolic::Reader;

/// A stride that is compared with one of these is being checked for contiguity.
const ELEMENT_SIZES: [i128; 3] = [4, 8, 16];
/// Parts of the names of the functions with which Rust's and C++'s vectors grow; the last is `operator new`.
const GROWTH: [&str; 4] = ["grow_one", "_M_realloc_", "push_back_slow_path", "_Znwm"];

#[derive(Clone, Copy, Debug)]
pub enum Route {
    /// The iteration or the region ends here.
    End,
    Straight(Block),
    /// The flag is assumed to have this value. After a latch, `to` is the header.
    Assumed {
        flag: Value,
        value: bool,
        to: Block,
        what: Hazard,
    },
    Fork {
        flag: Value,
        sides: [Block; 2],
    },
    Switch,
}

fn likely(condition: &Condition) -> Option<bool> {
    match condition {
        Piecewise::Provided(_, inner) => likely(inner),
        Piecewise::If(choice, then, otherwise) => likely(if likely(choice)? { then } else { otherwise }),
        Piecewise::Just(test @ (Test::Zero(value) | Test::NonZero(value))) => {
            let is_stride = value.vars().len() == 1 && ELEMENT_SIZES.contains(&(-value.constant_term() * value.sign()));
            is_stride.then_some(matches!(test, Test::Zero(_)))
        }
        Piecewise::Just(test) => test.likely_inequality().map(|(truth, _)| truth),
    }
}

fn depth(of: Loop) -> usize {
    std::iter::successors(Some(of), |of| of.parent()).count()
}

/// Whether a flag is a comparison of reals, a test for null or a boolean argument, which say nothing about sizes.
fn is_option(flag: Value) -> bool {
    match flag.opcode() {
        Some(Opcode::LLVMFreeze) => is_option(flag.operand(0)),
        Some(Opcode::LLVMICmp) => flag.operand(1).ty().is_pointer() && flag.operand(1) == flag.operand(1).ty().zero(),
        Some(opcode) => matches!(opcode, Opcode::LLVMFCmp | Opcode::LLVMTrunc),
        None => !flag.is_constant(),
    }
}

/// Whether it asks about a remainder, which is as likely to be zero as not.
fn tests_remainder(condition: &Condition) -> bool {
    let tests = condition.pieces().into_iter().filter_map(Test::polynomial);
    let mut factors = tests
        .flat_map(|value| value.terms())
        .flat_map(|(monomial, by)| monomial.factors().iter().map(move |term| (term, by)));
    factors.any(|(term, by)| matches!(term, Term::Floor(..)) && by.abs() > 1)
}

impl Reader<'_> {
    pub fn route(&mut self, block: Block) -> Route {
        let layout = self.layout;
        if block == layout.region.exit {
            return Route::End;
        }
        let (around, successors) = (layout.loop_around(block), block.successors());
        let is_back = |to: Block| around.is_some_and(|of| of.header() == to);
        let goes_on = |to: Block| layout.is_forward(block, to) || is_back(to);
        let onward = |to: Block| if is_back(to) { Route::End } else { Route::Straight(to) };
        let Some(flag) = block.condition().filter(|_| successors[0] != successors[1]) else {
            return match successors.first() {
                _ if block.terminator().is(Opcode::LLVMSwitch) => Route::Switch,
                Some(&to) if goes_on(to) => onward(to),
                _ => Route::End,
            };
        };
        let sides = [successors[0], successors[1]];
        let assumed = |value: bool, what| Route::Assumed { flag, value, to: sides[usize::from(!value)], what };
        match sides.map(goes_on) {
            [false, false] => Route::End,
            [true, true] => match self.assumed_side(block, flag, sides) {
                Some(value) => assumed(value, Hazard::OtherPath),
                None => Route::Fork { flag, sides },
            },
            [value, _] if around.is_some_and(|of| layout.exit_of(of).0 == block) => onward(sides[usize::from(!value)]),
            [value, _] => assumed(value, if around.is_some() { Hazard::EarlyExit } else { Hazard::OtherPath }),
        }
    }

    fn assumed_side(&mut self, block: Block, flag: Value, sides: [Block; 2]) -> Option<bool> {
        if let Some(&known) = self.flow.assumed_sides.get(&block) {
            return known;
        }
        if let Some(runs) =
            self.ragged_gate(block, flag).map(|(_, runs)| runs).or_else(|| self.counts_steps(flag, sides))
        {
            self.flow.assumed_sides.insert(block, Some(runs));
            return Some(runs);
        }
        let has_room = match flag.int_predicate() {
            Some(IntPredicate::LLVMIntEQ) => self.grows_container(sides[0]).then_some(false),
            Some(IntPredicate::LLVMIntNE) => self.grows_container(sides[1]).then_some(true),
            _ => None,
        };
        if has_room.is_some() {
            self.flow.assumes_capacity = true;
            return has_room;
        }
        let tends = sides.map(|side| self.tends_local(side));
        if tends[0] != tends[1] && self.condition(flag).is_some_and(|condition| condition.is_invariant()) {
            self.flow.assumed_sides.insert(block, Some(tends[0]));
            return Some(tends[0]);
        }
        let [then, otherwise] = [sides, [sides[1], sides[0]]].map(|[side, other]| self.weight(side, other));
        let side = if (then, otherwise) == (Some(0), Some(0)) {
            None
        } else {
            // Until the walk is here, a load in the condition may be known for an invariant only later.
            let condition = self.bounding_condition(flag)?;
            if !condition.is_invariant() {
                let side =
                    self.non_empty_side(&condition).filter(|&side| then == otherwise || side == (then > otherwise))?;
                // Values may be read on this answer, so the walk has to come to the same one.
                self.flow.assumed_sides.insert(block, Some(side));
                return Some(side);
            }
            // Sizes are expected to be large, but a switch such as `beta == 0` may be set either way.
            let is_minor = then.max(otherwise) < self.layout.loops.iter().map(|&of| depth(of)).max();
            match then == otherwise {
                _ if is_option(flag) && then.min(otherwise).is_some() && (then == otherwise || is_minor) => None,
                true => likely(&condition),
                false if then.min(otherwise).is_some() && tests_remainder(&condition) => None,
                false => Some(then > otherwise),
            }
        };
        self.flow.assumed_sides.insert(block, side);
        side
    }

    /// Whether this side of a branch is what `push` or `push_back` does to a vector that is full.
    fn grows_container(&self, side: Block) -> bool {
        let is_growth = |callee: Function| GROWTH.iter().any(|name| callee.name().contains(name));
        let own = self.layout.order.iter().filter(|&&block| self.analyses.dominates(side, block));
        let mut own = own.filter(|&&block| self.layout.loop_around(block) == self.layout.loop_around(side));
        side.sources().len() == 1
            && self.layout.loops_after(side).iter().all(|of| !self.analyses.dominates(side, of.header()))
            && own.any(|block| block.instructions().into_iter().filter_map(Value::callee).any(is_growth))
    }

    /// A test whether anything is left of a slice that is consumed in chunks is not affine. Something is assumed to be.
    fn non_empty_side(&self, condition: &Condition) -> Option<bool> {
        let Some(test) = condition.single() else { return self.side_with_items(condition) };
        let is_chunked = test.polynomial()?.by_varying_term().0.iter().any(|(_, step)| step.degree() > 0);
        (is_chunked && !matches!(test, Test::NonNegative(_))).then_some(matches!(test, Test::NonZero(_)))
    }

    /// The depth of the deepest loop that only this side of a branch runs; nothing, if it cannot be modelled.
    fn weight(&self, side: Block, other: Block) -> Option<usize> {
        if side.sources().len() == 1 {
            self.layout.instructions(side).into_iter().try_for_each(|at| classify(self.analyses, at).map(drop)).ok()?;
        }
        let shared = self.layout.loops_after(other);
        Some(self.layout.loops_after(side).into_iter().filter(|of| !shared.contains(of)).map(depth).max().unwrap_or(0))
    }
}
