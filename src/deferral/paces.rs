//! The values of a loop that move by a constant in each iteration, and the exits that such values decide.
//!
//! Scalar evolution knows these too, but only while no store of the loop may change a pointer or a length that it loads.
//! All arithmetic here wraps, as it does in the copies that new code makes.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::llvm::{Block, Builder, IntPredicate, Loop, Opcode, Value};

/// With these two limits, the distance that a value moves cannot overflow.
const FASTEST: i64 = 1 << 20;
const MOST_PASSES: i64 = 1 << 24;

pub struct Paces {
    pub of: Loop,
    paces: FxHashMap<Value, i64>,
}

/// The loop goes on while `moving` and `bound` compare like this.
#[derive(Clone, Copy)]
pub struct Exit {
    pub moving: Value,
    pub bound: Value,
    pub pace: i64,
    stays: IntPredicate,
}

/// Each block comes after those that dominate it.
pub fn blocks_in_order(of: Loop) -> Vec<Block> {
    let (mut seen, mut finished) = (FxHashSet::from_iter([of.header()]), Vec::new());
    let mut path = vec![(of.header(), of.header().successors())];
    while let Some((block, rest)) = path.last_mut() {
        match rest.pop() {
            Some(next) if of.contains(next) && seen.insert(next) => path.push((next, next.successors())),
            Some(_) => {}
            None => {
                finished.push(*block);
                path.pop();
            }
        }
    }
    finished.reverse();
    finished
}

impl Paces {
    /// With `loads_stay`, a load from a fixed address counts as fixed. Whoever relies on that has to show it.
    pub fn new(of: Loop, loads_stay: bool) -> Self {
        let mut known = Self { of, paces: FxHashMap::default() };
        for value in blocks_in_order(of).into_iter().flat_map(Block::instructions) {
            let pace = known.find(value, loads_stay).filter(|pace| (-FASTEST..=FASTEST).contains(pace));
            known.paces.extend(pace.map(|pace| (value, pace)));
        }
        known
    }

    pub fn pace(&self, value: Value) -> Option<i64> {
        if self.of.defines(value) { self.paces.get(&value).copied() } else { Some(0) }
    }

    fn find(&self, value: Value, loads_stay: bool) -> Option<i64> {
        use Opcode::*;
        let (function, of) = (self.of.header().function(), |at| self.pace(value.operand(at)));
        if value.is(LLVMPHI) {
            self.of.preheader().filter(|_| value.block() == Some(self.of.header()))?;
            let next = value.incoming_from(self.of.latch()?)?;
            return match next.opcode()? {
                LLVMAdd if next.operand(0) == value => next.operand(1).as_int(),
                LLVMGetElementPtr if next.operand(0) == value => {
                    next.address_terms(function).filter(|(_, terms)| terms.is_empty()).map(|(bytes, _)| bytes)
                }
                _ => None,
            };
        }
        value.ty().bits().filter(|&bits| bits <= 64)?;
        if value.operands().into_iter().all(|operand| self.pace(operand) == Some(0)) {
            let is_pure = !value.is(LLVMLoad) && !value.is(LLVMCall) && value.can_speculate();
            let is_exact = || value.operands().into_iter().chain([value]).all(|it| it.ty().float_bits().is_none());
            let is_intrinsic = || value.intrinsic().is_some() && value.can_speculate();
            let is_fixed = match loads_stay {
                true => is_pure || is_intrinsic() || value.is(LLVMLoad),
                false => (is_pure || is_intrinsic()) && is_exact(),
            };
            return is_fixed.then_some(0);
        }
        match value.opcode()? {
            LLVMAdd => of(0)?.checked_add(of(1)?),
            LLVMSub => of(0)?.checked_sub(of(1)?),
            LLVMMul => of(0)?.checked_mul(value.operand(1).as_int()?),
            LLVMShl => of(0)?.checked_mul(1 << value.operand(1).as_int().filter(|bits| (0..8).contains(bits))?),
            LLVMTrunc => of(0),
            // `First::stays_linear` rules out that the operand wraps.
            LLVMSExt | LLVMZExt if value.ty().int_bits() == Some(64) => of(0),
            LLVMGetElementPtr => {
                value.address_terms(function)?.1.into_iter().try_fold(of(0)?, |sum, (index, bytes)| {
                    let pace = self.pace(index).filter(|&pace| pace == 0 || index.ty().int_bits() == Some(64))?;
                    sum.checked_add(pace.checked_mul(bytes)?)
                })
            }
            _ => None,
        }
    }

    pub fn exit(&self, block: Block) -> Option<Exit> {
        use IntPredicate::*;
        let (test, ways) = (block.condition()?, block.successors());
        let stays = match (self.of.contains(ways[0]), self.of.contains(ways[1])) {
            (true, false) => test.int_predicate()?,
            (false, true) => negated(test.int_predicate()?),
            _ => return None,
        };
        let [left, right] = [0, 1].map(|at| test.operand(at));
        left.ty().bits().filter(|bits| (8..=64).contains(bits))?;
        let exit = match (self.pace(left)?, self.pace(right)?) {
            (pace, 0) => Exit { moving: left, bound: right, pace, stays },
            (0, pace) => Exit { moving: right, bound: left, pace, stays: mirrored(stays) },
            _ => return None,
        };
        let approaches = match exit.stays {
            LLVMIntEQ => false,
            LLVMIntNE => exit.pace != 0 && exit.pace.abs() <= 64,
            LLVMIntULT | LLVMIntULE | LLVMIntSLT | LLVMIntSLE => exit.pace == 1,
            LLVMIntUGT | LLVMIntUGE | LLVMIntSGT | LLVMIntSGE => exit.pace == -1,
        };
        approaches.then_some(exit)
    }
}

fn negated(predicate: IntPredicate) -> IntPredicate {
    use IntPredicate::*;
    let pairs = [
        (LLVMIntEQ, LLVMIntNE),
        (LLVMIntULT, LLVMIntUGE),
        (LLVMIntULE, LLVMIntUGT),
        (LLVMIntSLT, LLVMIntSGE),
        (LLVMIntSLE, LLVMIntSGT),
    ];
    partner(predicate, &pairs)
}

fn mirrored(predicate: IntPredicate) -> IntPredicate {
    use IntPredicate::*;
    let pairs =
        [(LLVMIntULT, LLVMIntUGT), (LLVMIntULE, LLVMIntUGE), (LLVMIntSLT, LLVMIntSGT), (LLVMIntSLE, LLVMIntSGE)];
    partner(predicate, &pairs)
}

fn partner(own: IntPredicate, pairs: &[(IntPredicate, IntPredicate)]) -> IntPredicate {
    pairs.iter().flat_map(|&(a, b)| [(a, b), (b, a)]).find(|pair| pair.0 == own).map_or(own, |pair| pair.1)
}

/// Computes, in front of a loop, what its paced values are in the first iteration.
pub struct First<'a> {
    paces: &'a Paces,
    builder: &'a Builder,
    /// What stands for a value from before the loop.
    outside: &'a dyn Fn(Value) -> Value,
    known: FxHashMap<Value, Value>,
    /// The extensions of moving values among those.
    widened: Vec<Value>,
}

impl<'a> First<'a> {
    pub fn new(paces: &'a Paces, builder: &'a Builder, outside: &'a dyn Fn(Value) -> Value) -> Self {
        Self { paces, builder, outside, known: FxHashMap::default(), widened: Vec::new() }
    }

    pub fn get(&mut self, value: Value) -> Value {
        let of = self.paces.of;
        if !of.defines(value) {
            return (self.outside)(value);
        }
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        let pace = self.paces.pace(value).expect("only a paced value has a first one");
        let first = match of.preheader().filter(|_| value.is(Opcode::LLVMPHI)) {
            Some(preheader) => (self.outside)(value.incoming_from(preheader).expect("it is the header's")),
            None => {
                let operands: Vec<_> = value.operands().into_iter().map(|operand| self.get(operand)).collect();
                self.builder.copy(value, &operands)
            }
        };
        // The loop may never have come to use a value that is poison.
        let first = self.builder.freeze(first);
        self.widened.extend((pace != 0 && (value.is(Opcode::LLVMSExt) || value.is(Opcode::LLVMZExt))).then_some(value));
        self.known.insert(value, first);
        first
    }

    fn sides(&mut self, exit: Exit) -> [Value; 2] {
        [exit.moving, exit.bound].map(|side| {
            let first = self.get(side);
            if first.ty().is_pointer() { self.builder.address(first) } else { first }
        })
    }

    /// Whether the first iteration gets past an exit.
    pub fn stays(&mut self, exit: Exit) -> Value {
        let [moving, bound] = self.sides(exit);
        self.builder.compare(exit.stays, moving, bound)
    }

    /// How many iterations get past an exit before one does not, and whether that number is right and not huge.
    pub fn passes(&mut self, exit: Exit) -> (Value, Value) {
        let (builder, (passes, is_right)) = (self.builder, self.any_passes(exit));
        (passes, builder.and(is_right, builder.below(passes, builder.index(MOST_PASSES))))
    }

    /// Whether the first iteration and so many more surely get past an exit.
    pub fn outlasts(&mut self, exit: Exit, others: Value) -> Value {
        let (passes, is_right) = self.any_passes(exit);
        self.builder.and(is_right, self.builder.below(others, passes))
    }

    fn any_passes(&mut self, exit: Exit) -> (Value, Value) {
        use IntPredicate::*;
        let (builder, [moving, bound]) = (self.builder, self.sides(exit));
        let distance = if exit.pace > 0 { builder.sub(bound, moving) } else { builder.sub(moving, bound) };
        let (distance, zero) = (builder.resize(distance, builder.context().int(64), false), builder.index(0));
        let (passes, is_right) = match exit.stays {
            LLVMIntNE => {
                let divide = |opcode| builder.binary(opcode, distance, builder.index(exit.pace.abs()));
                (divide(Opcode::LLVMUDiv), builder.equals(divide(Opcode::LLVMURem), zero))
            }
            LLVMIntULT | LLVMIntSLT | LLVMIntUGT | LLVMIntSGT => (distance, builder.boolean(true)),
            _ => {
                let beyond = builder.add(bound, bound.ty().int(exit.pace));
                (builder.add(distance, builder.index(1)), builder.not(builder.compare(exit.stays, beyond, bound)))
            }
        };
        (builder.select(self.stays(exit), passes, zero), is_right)
    }

    /// Whether all values that were asked for keep their paces for so many more iterations.
    pub fn stays_linear(&self, passes: Value) -> Value {
        let builder = self.builder;
        builder.all(self.widened.iter().map(|&wide| {
            let distance = builder.mul(passes, builder.index(self.paces.pace(wide).expect("it is paced")));
            let last = builder.add(self.known[&wide], distance);
            let narrow = builder.resize(last, wide.operand(0).ty(), false);
            builder.equals(builder.resize(narrow, wide.ty(), wide.is(Opcode::LLVMSExt)), last)
        }))
    }

    /// The lowest that a paced pointer is in the first iteration and so many more.
    pub fn lowest(&mut self, pointer: Value, passes: Value) -> Value {
        let (builder, down) = (self.builder, self.paces.pace(pointer).expect("it is paced").min(0));
        builder.offset(self.get(pointer), builder.mul(passes, builder.index(down)))
    }
}

impl Builder {
    pub(super) fn address(&self, pointer: Value) -> Value {
        self.cast(Opcode::LLVMPtrToInt, pointer, self.context().int(64))
    }

    pub(super) fn equals(&self, left: Value, right: Value) -> Value {
        self.compare(IntPredicate::LLVMIntEQ, left, right)
    }

    /// Without a sign.
    pub(super) fn below(&self, left: Value, right: Value) -> Value {
        self.compare(IntPredicate::LLVMIntULT, left, right)
    }
}
