//! Phis: loop counters, other inductions, swapped pointers, and values that leave a loop or meet after a branch.

use super::{Reader, View, is_manageable};
use crate::llvm::{Block, Loop, Opcode, Value};
use crate::math::Var;
use crate::scop::Form;
use crate::scop::algebra::{Algebraic, Base, Condition, Piecewise, Point, Polynomial, Symbolic, Test};
use crate::scop::flow::Route;

/// How many blocks are searched for the paths into one phi.
const MOST_PATH_STEPS: usize = 48;
/// The greatest coefficient in a value that flips between two states.
const GREATEST_TOGGLED: i128 = 1 << 16;

/// What a loop's `Var::Iter` means.
#[derive(Clone)]
pub struct Counter {
    /// The source's counter, which the variable follows or, if it counts down, negates.
    pub phi: Option<Value>,
    pub counts_down: bool,
    pub first: Symbolic,
}

impl Counter {
    /// Whether its start moves by more than one with an outer counter.
    fn leaps(&self) -> bool {
        self.first.pieces().iter().any(|point| !point.offset.filtered(|_, factor| factor.abs() > 1).is_invariant())
    }
}

/// A header phi's value on entry and from the latch.
pub fn start_and_next(phi: Value, of: Loop) -> Option<(Value, Value)> {
    Some((phi.incoming_from(of.preheader()?)?, phi.incoming_from(of.latch()?)?))
}

pub fn step_of(phi: Value, next: Value) -> Option<Value> {
    (next.is(Opcode::LLVMAdd) && next.operand(0) == phi).then(|| next.operand(1))
}

/// Whether nothing uses a counter but its own step and comparisons.
pub fn only_counts(phi: Value, of: Loop) -> bool {
    start_and_next(phi, of).is_some_and(|(_, next)| {
        let mut users = phi.users().into_iter().chain(next.users());
        users.all(|user| user == phi || user == next || user.is(Opcode::LLVMICmp))
    })
}

fn has_probe(base: &Base) -> Option<usize> {
    match base {
        Base::Probe(probe) => Some(*probe),
        Base::Row(entry) => has_probe(&entry.base),
        _ => None,
    }
}

fn has_row(pointer: &Symbolic, is_meant: impl Fn(&Point) -> bool) -> bool {
    pointer.pieces().iter().any(|point| matches!(&point.base, Base::Row(entry) if is_meant(entry)))
}

impl Reader<'_> {
    pub fn counter(&mut self, of: Loop) -> Counter {
        if let Some(known) = self.known.counters.get(&of) {
            return known.clone();
        }
        let unit_step = |phi: Value| {
            let (start, next) = start_and_next(phi, of)?;
            // An inclusive range steps by a flag, and LLVM may copy the step into both sides of a branch.
            let next = if next.is(Opcode::LLVMPHI) { next.operand(0) } else { next };
            let step = step_of(phi, next).and_then(|step| step.as_int().or(step.is(Opcode::LLVMZExt).then_some(1)));
            Some((phi, start, step.filter(|step| step.abs() == 1)?))
        };
        let mut candidates: Vec<_> = of.header().phis().into_iter().filter_map(unit_step).collect();
        // LLVM adds counters of its own, which run down to zero or serve the exit test alone.
        candidates.sort_by_key(|&(phi, _, step)| (-step, std::cmp::Reverse(phi.users().len())));
        let mut viable = candidates.into_iter().filter_map(|(phi, start, step)| {
            let first = self.symbolic(start, View::Wrapping)?;
            let first = first.map(|at| at.with_offset(self.premises.with_pinned_steps(&at.offset).scaled(step.into())));
            let is_affine = first.pieces().iter().all(|point| point.offset.degree() <= 1);
            // A count of the iterations that are left would make every subscript depend on where it starts.
            let is_countdown = step < 0 && !first.is_invariant() && only_counts(phi, of);
            (is_affine && !is_countdown).then_some(Counter { phi: Some(phi), counts_down: step < 0, first })
        });
        // A running index into a flat array would make a rectangle into a long, slanted strip.
        let counter = viable.next().map(|best| match best.leaps() {
            true => viable.find(|other| !other.leaps() && other.counts_down == best.counts_down).unwrap_or(best),
            false => best,
        });
        let counter = counter.unwrap_or(Counter { phi: None, counts_down: false, first: Symbolic::constant(0) });
        self.known.counters.entry(of).or_insert(counter).clone()
    }

    pub(super) fn phi(&mut self, phi: Value) -> Option<Symbolic> {
        let block = phi.block()?;
        if let Some(of) = self.layout.loop_headed_by(block) {
            return self.induction(phi, of);
        }
        if let Some((of, exiting)) = self.layout.loop_left_into(block) {
            let inside = self.symbolic(phi.incoming_from(exiting)?, View::Wrapping)?;
            self.read_ahead = self.read_ahead.max(Some(self.layout.position(of.header())));
            self.carries_rows |= has_row(&inside, |entry| entry.vars().contains(&self.layout.counter(of)));
            return inside.at(self.layout.counter(of), &self.last(of)?.bare());
        }
        self.merged(phi, &|reader, value| reader.symbolic(value, View::Wrapping))
    }

    /// A counter of a loop around the region that stays a constant away from another, as `k + 1` does from `k`.
    pub(super) fn in_step_with_another(&mut self, phi: Value) -> Option<Symbolic> {
        let of = self.analyses.loop_of(phi.block()?).filter(|of| Some(of.header()) == phi.block())?;
        let progression = |phi: Value| {
            let (start, next) = start_and_next(phi, of)?;
            Some((start.as_int()?, step_of(phi, next)?.as_int()?))
        };
        let (start, step) = progression(phi)?;
        let alike = of.header().phis().into_iter().filter(|other| other.ty().bits() >= phi.ty().bits());
        let alike = alike.filter_map(|other| Some((other, progression(other).filter(|its| its.1 == step)?.0)));
        let (leader, its_start) = alike.max_by_key(|(other, _)| other.ty().bits()).filter(|found| found.0 != phi)?;
        let gap = Polynomial::constant(i128::from(start) - i128::from(its_start));
        self.symbolic(leader, View::Wrapping)?.advanced(&gap, &Symbolic::constant(1))
    }

    pub(super) fn boolean_phi(&mut self, phi: Value) -> Option<Condition> {
        let block = phi.block()?;
        if self.layout.loop_headed_by(block).is_some() || self.layout.loop_left_into(block).is_some() {
            return self.lowest_bit(phi);
        }
        self.merged(phi, &Self::condition)
    }

    pub fn merged<T: Clone + PartialEq>(
        &mut self,
        phi: Value,
        read: &dyn Fn(&mut Self, Value) -> Option<Piecewise<T>>,
    ) -> Option<Piecewise<T>> {
        let from = self.analyses.immediate_dominator(phi.block()?)?;
        self.value_by_path(phi, from, read, &mut MOST_PATH_STEPS.clone())?
    }

    /// A phi's value over the paths from a block; `Some(None)` if none of them leads to it.
    fn value_by_path<T: Clone + PartialEq>(
        &mut self,
        phi: Value,
        from: Block,
        read: &dyn Fn(&mut Self, Value) -> Option<Piecewise<T>>,
        steps_left: &mut usize,
    ) -> Option<Option<Piecewise<T>>> {
        *steps_left = steps_left.checked_sub(1)?;
        let target = phi.block()?;
        let route = self.route(from);
        if matches!(route, Route::Assumed { .. }) {
            self.read_ahead = self.read_ahead.max(Some(self.layout.position(from)));
        }
        let mut along = |reader: &mut Self, to: Block| match reader.layout.past_loop(to) {
            to if to == target => read(reader, phi.incoming_from(from)?).map(Some),
            to if reader.layout.position(to) > reader.layout.position(target) => Some(None),
            to => reader.value_by_path(phi, to, read, steps_left),
        };
        match route {
            Route::End => Some(None),
            Route::Straight(to) | Route::Assumed { to, .. } => along(self, to),
            Route::Fork { flag, sides } => Some(match (along(self, sides[0])?, along(self, sides[1])?) {
                (Some(then), Some(otherwise)) if then != otherwise => {
                    Some(Piecewise::choose(self.condition(flag)?, then, otherwise))
                }
                (then, otherwise) => then.or(otherwise),
            }),
            Route::Switch => {
                let (selector, targets) = (from.terminator().operand(0), from.successors());
                let mut value = along(self, targets[0])?;
                for (case, &to) in from.case_values().into_iter().zip(&targets[1..]) {
                    value = match (along(self, to)?, value) {
                        (Some(taken), Some(rest)) if taken != rest => {
                            let is_case = self.equality([selector, case], selector.ty().int_bits()?)?;
                            // A choice by a remainder, as of a pixel's colour, would cut the domain into stripes.
                            self.is_counter(selector).then_some(())?;
                            Some(Piecewise::choose(is_case, taken, rest))
                        }
                        (taken, rest) => taken.or(rest),
                    };
                }
                Some(value)
            }
        }
    }

    fn induction(&mut self, phi: Value, of: Loop) -> Option<Symbolic> {
        if self.collapsed(of).is_some() {
            return self.collapsed_induction(phi, of);
        }
        let (start, next) = start_and_next(phi, of)?;
        let (counter, var) = (self.counter(of), self.layout.counter(of));
        let now = Symbolic::integer(Polynomial::of(var));
        if let Some(step) = step_of(phi, next).and_then(Value::as_int).filter(|_| counter.phi == Some(phi)) {
            return Some(Symbolic::integer(Polynomial::of(var).scaled(step.into())));
        }
        if let Some(swapped) = self.swapped(phi) {
            return Some(swapped);
        }
        let first = counter.first.bare();
        let elapsed = now.advanced(&Polynomial::constant(-1), &first)?;
        let initial = self.symbolic(start, View::Wrapping)?;
        let (probe, own) = (self.probes.len(), Var::Local(self.probes.len()));
        let stand_in = match phi.ty().is_pointer() {
            true => Point { base: Base::Probe(probe), offset: Polynomial::default() },
            false => Point { base: Base::Integer, offset: Polynomial::of(own) },
        };
        // A phi that a path leaves unchanged and another reloads is the invariant that it started as.
        if initial.is_invariant() && self.is_reloaded(phi, &initial) {
            return Some(initial);
        }
        let following = self.probed(phi, of, &stand_in, next)?;
        // Each iteration's array is another one, though all have one base.
        if self.allocations_in(&following).into_iter().any(|allocation| of.defines(allocation)) {
            return None;
        }
        let is_outer =
            |probe: usize| self.probes.get(probe).is_some_and(|&outer| outer != of && outer.contains(of.header()));
        let is_settled = |value: &Symbolic| {
            value.vars().into_iter().all(|var| if let Var::Local(probe) = var { is_outer(probe) } else { true })
                && value.pieces().iter().all(|point| has_probe(&point.base).is_none_or(is_outer))
        };
        if is_settled(&following) {
            // Each iteration leaves a value for the next that does not depend on the one that it got.
            let previous = following.substitute(var, &Polynomial::of(var).plus(-1))?;
            self.carries_rows |= has_row(&previous, |_| true);
            let at_first = previous.at(var, &first)?.bare();
            if at_first == initial.bare()
                || self.form != Form::Verbatim && self.is_row_from_before(start, &at_first)
                || self.assume_same_buffer(&previous, &at_first, &initial)
            {
                return initial.and_then(&mut |_| Some(previous.clone()));
            }
            let is_first =
                elapsed.and_then(&mut |count| Some(Condition::at_most(&count.offset, &Polynomial::default())))?;
            return Some(Symbolic::choose(is_first, initial, previous));
        }
        let step = following.and_then(&mut |point| {
            (point.base == stand_in.base).then(|| Symbolic::integer(&point.offset - &stand_in.offset))
        })?;
        step.single().filter(|_| !step.vars().contains(&var))?;
        if !is_settled(&step) {
            return toggled(&initial, &following, own, &elapsed).filter(is_settled);
        }
        // The direction was a guess from one side of a branch, which may be the side that is assumed away.
        if counter.phi == Some(phi) && !counter.counts_down && step.single()?.offset.as_constant() == Some(1) {
            return step.and_then(&mut |_| Some(now.clone()));
        }
        step.and_then(&mut |step| initial.advanced(&step.offset, &elapsed)).filter(is_manageable)
    }

    /// The value from the latch in terms of a stand-in for the phi. Nothing that was learnt on the way is kept.
    fn probed(&mut self, phi: Value, of: Loop, stand_in: &Point, next: Value) -> Option<Symbolic> {
        self.premises.solver.charge(self.known.values.len()).ok()?;
        let known = self.known.clone();
        self.known.values.insert((phi, View::Wrapping), Some(Piecewise::Just(stand_in.clone())));
        self.probes.push(of);
        let mut following = self.symbolic(next, View::Wrapping);
        // The value counts only if the loop goes on, and the exit test's provisos are assumed in any case.
        if let Some(pieces) = following.as_ref().filter(|following| following.single().is_none())
            && let Some(stay) = self.stay_condition(of)
        {
            let assumed = stay.provisos();
            let pieces = pieces.keeping_provisos(&|proviso| !assumed.contains(&proviso));
            let is_steady = |test: &Test| !test.vars().contains(&Var::Local(self.probes.len() - 1));
            following = stay
                .bare()
                .by_cases(&is_steady, &mut |stay, case| Some(pieces.given(&[case, &stay.conjuncts()].concat())));
        }
        self.probes.pop();
        self.known = known;
        following
    }

    /// Whether all that flows into a phi through other phis is this invariant, with at least one load of it.
    fn is_reloaded(&mut self, phi: Value, invariant: &Symbolic) -> bool {
        let sources = self.layout.phi_sources(phi);
        self.premises.solver.charge(sources.len()).is_ok()
            && sources.iter().any(|&source| self.layout.defines(source))
            && sources.iter().all(|&source| !self.layout.defines(source) || source.is(Opcode::LLVMLoad))
            && sources.into_iter().all(|source| self.symbolic(source, View::Wrapping).as_ref() == Some(invariant))
    }
}

/// An integer that is back at its start after two steps, as with `side = 1 - side`.
fn toggled(initial: &Symbolic, following: &Symbolic, own: Var, elapsed: &Symbolic) -> Option<Symbolic> {
    let Piecewise::Just(Point { base: Base::Integer, offset: step }) = following else { return None };
    // Only flips come back, and substituting anything larger into itself could overflow.
    let is_small = |value: &Polynomial| value.is_tame() && value.greatest_coefficient() <= GREATEST_TOGGLED;
    let parity = Polynomial::of(elapsed.single()?.offset.as_affine()?.modulo(2));
    initial.and_then(&mut |Point { offset: even, .. }| {
        let odd = (is_small(step) && is_small(even)).then(|| step.substitute(own, even))?.filter(is_small)?;
        let comes_back = step.substitute(own, &odd)? == *even;
        comes_back.then(|| Symbolic::integer(even + &(&(&odd - even) * &parity)))
    })
}
