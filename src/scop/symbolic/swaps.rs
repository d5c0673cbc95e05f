//! Values that trade places in each iteration, as buffers and their lengths do in a time loop.

use super::inductions::start_and_next;
use super::{Reader, View, underlying_pointer};
use crate::llvm::{Loop, Opcode, Value};
use crate::scop::algebra::{Algebraic, Base, Condition, Piecewise, Point, Polynomial, Symbolic};
use crate::scop::{Assumption, Stage};

/// A scheme with more time levels than this indexes them.
const MOST_BUFFERS: usize = 4;

/// What carries a value from one iteration of a loop to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Carrier {
    Phi(Value),
    /// A fixed place in memory, by the one store to it.
    Store(Value),
}

impl Reader<'_> {
    /// A header phi, or a load at a fixed address, whose value comes back every few iterations.
    /// An `inttoptr` of such a phi counts too.
    pub(super) fn swapped(&mut self, value: Value) -> Option<Symbolic> {
        let (is_pointer, cast) = (value.ty().is_pointer(), value.is(Opcode::LLVMIntToPtr).then_some(value));
        let value = cast.map_or(value, |cast| cast.operand(0));
        let (of, cycle) = self.cycle(value)?;
        let first = Some(self.counter(of).first).filter(|_| self.collapsed(of).is_none())?;
        let elapsed = &Polynomial::of(self.layout.counter(of)) - &first.single()?.offset;
        let starts = cycle.into_iter().map(|(value, carrier)| self.initial(value, carrier, cast));
        let mut starts = starts.collect::<Option<Vec<_>>>()?;
        let count = starts.len();
        if !is_pointer {
            let (turn, last) = (Polynomial::of(elapsed.as_affine()?.modulo(count as i64)), starts.pop()?);
            return Some(starts.into_iter().enumerate().rfold(last, |later, (at, own)| {
                Symbolic::choose(Condition::at_most(&turn, &Polynomial::constant(at as i128)), own, later)
            }));
        }
        let all = starts.iter().try_fold(Piecewise::Just(Vec::new()), |all, start| {
            all.and_then(&mut |all| {
                start.and_then(&mut |own| Some(Piecewise::Just([&all[..], &[self.fixed_pointer(own)?]].concat())))
            })
        })?;
        Some(all.map(|buffers| {
            // Every member of the cycle names the same list, which starts with the least parameter.
            let (least, mut buffers) = ((0..count).min_by_key(|&at| buffers[at]).unwrap_or(0), buffers.clone());
            buffers.rotate_left(least);
            let turn = elapsed.plus(((count - least) % count) as i128);
            Point { base: Base::Rotation { buffers, turn }, offset: Polynomial::default() }
        }))
    }

    /// A value, and those whose places it takes in the following iterations until it is back.
    fn cycle(&mut self, value: Value) -> Option<(Loop, Vec<(Value, Carrier)>)> {
        let (of, mine, mut next) = self.carrier(value)?;
        let mut cycle = vec![(value, mine)];
        while cycle.len() <= MOST_BUFFERS {
            let (_, carrier, following) = self.carrier(next).filter(|found| found.0 == of)?;
            if carrier == mine {
                return (cycle.len() > 1).then_some((of, cycle));
            }
            cycle.push((std::mem::replace(&mut next, following), carrier));
        }
        None
    }

    /// A pointer that follows a swapped one is assumed to start as it does, where LLVM loaded it twice.
    pub(super) fn assume_same_buffer(&mut self, follows: &Symbolic, expected: &Symbolic, start: &Symbolic) -> bool {
        let buffer = |pointer: &Symbolic| match pointer.single() {
            Some(Point { base: Base::Param(base), offset }) if offset.is_zero() => Some(*base),
            _ => None,
        };
        let is_swapped = follows.single().is_some_and(|point| matches!(point.base, Base::Rotation { .. }));
        let both = buffer(expected).zip(buffer(start)).filter(|_| is_swapped);
        both.map(|(expected, start)| self.premises.stage(Stage::Assume(Assumption::Same(expected, start)))).is_some()
    }

    /// The loop, the carrier, and the value that it holds in the next iteration.
    fn carrier(&mut self, value: Value) -> Option<(Loop, Carrier, Value)> {
        let layout = self.layout;
        let block = value.block().filter(|_| layout.defines(value))?;
        if value.is(Opcode::LLVMPHI) {
            let of = layout.loop_headed_by(block)?;
            return Some((of, Carrier::Phi(value), start_and_next(value, of)?.1));
        }
        let object = value.is(Opcode::LLVMLoad).then(|| underlying_pointer(value.operand(0)))?;
        let place = self.symbolic(value.operand(0), View::Wrapping).filter(Algebraic::is_invariant)?;
        let mut stores = layout.writes.iter().filter(|&&(write, pointer)| {
            write.is(Opcode::LLVMStore)
                && underlying_pointer(pointer) == object
                && self.symbolic(pointer, View::Wrapping).as_ref() == Some(&place)
        });
        let store = stores.next().filter(|_| stores.next().is_none())?.0;
        // The loop is outermost, so that the place holds at its start what it held before the region.
        let of = layout
            .loop_around(store.block()?)
            .filter(|of| of.parent().is_none_or(|outer| !layout.loops.contains(&outer)))?;
        let is_sure = self.analyses.dominates(store.block()?, of.latch()?) && store.operand(0).ty() == value.ty();
        let is_before = of.contains(block) && layout.sequence(value) < layout.sequence(store);
        (is_sure && is_before).then(|| (of, Carrier::Store(store), store.operand(0)))
    }

    fn initial(&mut self, value: Value, carrier: Carrier, cast: Option<Value>) -> Option<Symbolic> {
        let pointer = |base| Some(Piecewise::Just(Point { base: Base::Param(base), offset: Polynomial::default() }));
        let param = match carrier {
            Carrier::Phi(phi) => match start_and_next(phi, self.layout.loop_headed_by(phi.block()?)?)?.0 {
                start if cast.is_none() => return self.symbolic(start, View::Wrapping),
                start if start.is(Opcode::LLVMPtrToInt) && start.ty().bits() == Some(64) => {
                    return self.symbolic(start.operand(0), View::Wrapping);
                }
                start => self.invariant(start)?,
            },
            Carrier::Store(store) => self.hoist(value, Some(store))?,
        };
        match (cast, value.ty().int_bits()) {
            (Some(cast), _) => pointer(self.premises.as_pointer(param, cast)),
            (None, Some(bits)) => Some(self.number(param, bits, View::Wrapping)),
            (None, None) => pointer(param),
        }
    }
}
