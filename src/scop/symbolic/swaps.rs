//! Values that trade places in each iteration, as two buffers and their lengths do in a time loop.

use super::inductions::start_and_next;
use super::{Algebraic, Base, Condition, Piecewise, Point, Polynomial, Reader, Symbolic, View, underlying_pointer};
use crate::llvm::{Loop, Opcode, Value};

/// What carries a value from one iteration of a loop to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Carrier {
    Phi(Value),
    /// A fixed place in memory, by the one store to it.
    Store(Value),
}

impl Reader<'_> {
    /// A header phi, or a load at a fixed address, whose value comes back every second iteration.
    /// An `inttoptr` of such a phi counts too, if the integers were made from pointers.
    pub(super) fn swapped(&mut self, value: Value) -> Option<Symbolic> {
        let (is_pointer, is_cast) = (value.ty().is_pointer(), value.is(Opcode::LLVMIntToPtr));
        let value = if is_cast { value.operand(0) } else { value };
        let (of, mine, next) = self.carrier(value)?;
        let (same_loop, theirs, back) = self.carrier(next)?;
        if of != same_loop || mine == theirs || self.carrier(back)?.1 != mine {
            return None;
        }
        let first = self.counter(of).first;
        let elapsed = &Polynomial::of(self.layout.counter(of)) - &first.single()?.offset;
        let (own, other) = (self.initial(value, mine, is_cast)?, self.initial(next, theirs, is_cast)?);
        if !is_pointer {
            let parity = Polynomial::of(elapsed.as_affine()?.modulo(2));
            return Some(Symbolic::choose(Condition::at_most(&parity, &Polynomial::default()), own, other));
        }
        own.combine(&other, |own, other| {
            let (own, other) = (self.fixed_pointer(own)?, self.fixed_pointer(other)?);
            let (buffers, turn) = ([own.min(other), own.max(other)], elapsed.plus((own > other).into()));
            Some(Piecewise::Just(Point { base: Base::Pair { buffers, turn }, offset: Polynomial::default() }))
        })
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

    fn initial(&mut self, value: Value, carrier: Carrier, is_cast: bool) -> Option<Symbolic> {
        match carrier {
            Carrier::Phi(phi) => match start_and_next(phi, self.layout.loop_headed_by(phi.block()?)?)?.0 {
                start if !is_cast => self.symbolic(start, View::Wrapping),
                start if start.is(Opcode::LLVMPtrToInt) && start.ty().bits() == Some(64) => {
                    self.symbolic(start.operand(0), View::Wrapping)
                }
                _ => None,
            },
            Carrier::Store(_) if is_cast => None,
            Carrier::Store(store) => {
                let param = self.hoist(value, Some(store))?;
                Some(match value.ty().int_bits() {
                    Some(bits) => self.number(param, bits, View::Wrapping),
                    None => Piecewise::Just(Point { base: Base::Param(param), offset: Polynomial::default() }),
                })
            }
        }
    }
}
