//! The functions that probes call. Each module gets its own, so a profiled program needs no library but C's.
//!
//! Every call of a nest is counted. Reading the clock would slow a brief nest down, so of its calls only a share is timed,
//! and each of those stands for the ones that were not. An atomic addition would too, so a nest in a loop counts on the
//! stack, and adds that batch to the file when the loop ends or a call is timed.

use std::ffi::CString;

use super::Sizes;
use super::file::{CALLS, FAILURES, NANOSECONDS, NEW_CODE_CALLS, SIZE_BIAS, STRIPE_BYTES, STRIPES, UNFINISHED, WORD};
use super::opening::opener;
use super::sizes::UNKNOWN;
use super::words::{Clock, Words, add_function, define, is_set, is_zero, now, only_if, state, visit};
use crate::llvm::{Analyses, Builder, Function, IntPredicate, Opcode, Value};
use crate::scaffold::control::Count;
use crate::scaffold::outcome::{self, FIRST_CHECK, NEW_CODE, OTHER_SIZES};

/// The work between two timed calls, of which timing one costs half a percent.
const NANOSECONDS_PER_SAMPLE: i64 = 20_000;
const SAMPLES_PER_CHOICE: i64 = 2048;
const GREATEST_RARITY: i64 = 10;
/// A power of two.
const SAMPLES_PER_CLOCK_COST: i64 = 8;
/// Two readings of the clock that are further apart have had an interruption between them.
const SLOWEST_CLOCK: i64 = 200;
/// 2^64 over the golden ratio. Its multiples spread evenly, and fall in with no period of the program's.
const GOLDEN: i64 = 0x9e37_79b9_7f4a_7c15_u64 as i64;
/// The stacks of two threads differ above this bit.
const STACK_BITS: i64 = 16;

/// What a nest's probes have to do.
#[derive(Clone, Copy)]
pub struct Kind {
    pub is_batched: bool,
    /// Whether it has new code, which leaves an outcome.
    pub has_outcome: bool,
}

/// Each function takes a nest's state and its visit.
pub struct Runtime {
    parent: Function,
    find_stripe: Function,
    /// Adds a batch to the file.
    pub flush: Function,
    /// It takes the sizes too.
    begin_sample: Function,
    end_sample: Function,
}

type Body = fn(&Builder, Words, Words);

fn shared(parent: Function, name: &str, build: impl FnOnce(&Builder, Words, Words)) -> Function {
    let name = CString::new(format!("polynest.profile.{name}")).expect("the names have no NUL");
    define(parent, &name, 2, |builder, given| build(builder, Words(builder, given[0]), Words(builder, given[1])))
}

impl Kind {
    fn name(self, stem: &str) -> String {
        format!(
            "{stem}{}{}",
            [".one", ".batch"][usize::from(self.is_batched)],
            ["", ".new"][usize::from(self.has_outcome)]
        )
    }
}

impl Runtime {
    pub fn of(parent: Function) -> Self {
        let open = opener(parent);
        let [flush, end_sample] =
            [("flush", flush as Body), ("end", end_sample)].map(|(name, body)| shared(parent, name, body));
        Self {
            parent,
            find_stripe: shared(parent, "stripe", |builder, state, visit| find_stripe(builder, state, visit, open)),
            flush,
            begin_sample: define(parent, c"polynest.profile.begin", 3, |builder, given| {
                builder.call(flush, builder.context().void(), &given[..2]);
                note_sizes(builder, Words(builder, given[0]), Words(builder, given[2]));
                begin_sample(builder, Words(builder, given[0]), Words(builder, given[1]));
            }),
            end_sample,
        }
    }

    pub fn enter(&self, kind: Kind) -> Function {
        shared(self.parent, &kind.name("enter"), |builder, state, visit| {
            self.count(builder, state, visit, kind, || builder.context().pointer().zero());
        })
    }

    /// One nest's own, which takes the imports of its sizes too.
    pub fn enter_with_sizes(&self, kind: Kind, analyses: &Analyses, sizes: &Sizes) -> Function {
        let pointers = [self.parent.context().pointer(); 2];
        let takes: Vec<_> = pointers.into_iter().chain(sizes.imports.iter().map(|import| import.ty())).collect();
        add_function(self.parent, &kind.name("polynest.profile.sized"), &takes, |builder, given| {
            builder.function().copy_attributes(self.parent, &[], |key| key.starts_with("target-"));
            let measure = || sizes.measure(builder, analyses, &given[2..]);
            self.count(builder, Words(builder, given[0]), Words(builder, given[1]), kind, measure);
        })
    }

    fn count(&self, builder: &Builder, state: Words, visit: Words, kind: Kind, measure: impl FnOnce() -> Value) {
        let (void, one) = (builder.context().void(), builder.index(1));
        if kind.is_batched {
            rarely(builder, is_zero(builder, visit.get(visit::STRIPE)), || {
                builder.call(self.find_stripe, void, &[state.1, visit.1]);
            });
        } else {
            rarely(builder, builder.not(take_stripe(builder, state, visit)), || {
                builder.call(self.find_stripe, void, &[state.1, visit.1]);
            });
        }
        let stripe = visit.follow(visit::STRIPE);
        only_if(builder, is_set(builder, stripe.1), || {
            let earlier = if kind.is_batched {
                let batch = visit.get(visit::CALLS);
                visit.set(visit::CALLS, builder.add(batch, one));
                builder.add(stripe.get(CALLS), batch)
            } else {
                builder.fetch_add(stripe.at(CALLS), one)
            };
            visit.set(visit::WEIGHT, builder.index(visit::UNTIMED));
            if kind.has_outcome {
                visit.set(visit::OUTER_OUTCOME, outcome::get(builder));
                outcome::set(builder, builder.index(OTHER_SIZES));
            }
            let rarity = state.get(state::RARITY);
            rarely(builder, is_zero(builder, hash_bits(builder, earlier, rarity)), || {
                visit.set(visit::WEIGHT, shifted(builder, one, rarity));
                builder.call(self.begin_sample, void, &[state.1, visit.1, measure()]);
            });
        });
    }

    pub fn leave(&self, kind: Kind) -> Function {
        shared(self.parent, &kind.name("leave"), |builder, state, visit| {
            let call = |function| _ = builder.call(function, builder.context().void(), &[state.1, visit.1]);
            let weight = visit.get(visit::WEIGHT);
            only_if(builder, is_set(builder, weight), || {
                rarely(builder, builder.less(builder.index(0), weight), || call(self.end_sample));
                visit.set(visit::WEIGHT, builder.index(0));
                if !kind.has_outcome {
                    return;
                }
                let own = outcome::get(builder);
                outcome::set(builder, visit.get(visit::OUTER_OUTCOME));
                if kind.is_batched {
                    rarely(builder, builder.differs(own, visit.get(visit::OUTCOME)), || call(self.flush));
                    visit.set(visit::OUTCOME, own);
                    visit.set(visit::REPEATS, builder.add(visit.get(visit::REPEATS), builder.index(1)));
                } else {
                    add_outcome(builder, state, visit, own, builder.index(1));
                }
            });
        })
    }
}

fn rarely(builder: &Builder, condition: Value, build: impl FnOnce()) {
    let after = builder.function().add_block(c"polynest.join");
    builder.doubt(condition, after);
    build();
    builder.jump(after);
    builder.move_to(after);
}

fn shifted(builder: &Builder, value: Value, bits: Value) -> Value {
    builder.binary(Opcode::LLVMShl, value, bits)
}

/// So many of the highest bits of a number's hash.
fn hash_bits(builder: &Builder, number: Value, bits: Value) -> Value {
    let right = |value, by| builder.binary(Opcode::LLVMLShr, value, by);
    // A shift by 64 would be poison.
    right(right(builder.mul(number, builder.index(GOLDEN)), builder.index(1)), builder.sub(builder.index(63), bits))
}

/// Gives the visit its stripe if the file is mapped, and returns whether it is.
fn take_stripe(builder: &Builder, state: Words, visit: Words) -> Value {
    let is_mapped = builder.less(builder.index(state::FAILED), state.get(state::COUNTERS));
    only_if(builder, is_mapped, || {
        let stack = builder.cast(Opcode::LLVMPtrToInt, visit.1, builder.context().int(64));
        let thread = builder.binary(Opcode::LLVMLShr, stack, builder.index(STACK_BITS));
        let number = hash_bits(builder, thread, builder.index(STRIPES.ilog2().into()));
        let stripe = state.follow(state::COUNTERS).plus(builder.mul(number, builder.index(STRIPE_BYTES)));
        visit.set(visit::STRIPE, stripe.1);
    });
    is_mapped
}

fn find_stripe(builder: &Builder, state: Words, visit: Words, open: Function) {
    rarely(builder, is_zero(builder, state.get(state::COUNTERS)), || {
        builder.call(open, builder.context().void(), &[state.1]);
    });
    take_stripe(builder, state, visit);
}

fn add_outcome(builder: &Builder, state: Words, visit: Words, own: Value, calls: Value) {
    only_if(builder, builder.not(builder.differs(own, builder.index(NEW_CODE))), || {
        builder.fetch_add(visit.follow(visit::STRIPE).at(NEW_CODE_CALLS), calls);
    });
    // After a `longjmp` out of another nest, the outcome is that one's, which may have more checks.
    let place = builder.mul(builder.sub(own, builder.index(FIRST_CHECK)), builder.index(WORD));
    let end = builder.sub(state.get(state::SIZES_OFFSET), builder.index(FAILURES));
    only_if(builder, builder.compare(IntPredicate::LLVMIntULT, place, end), || {
        builder.fetch_add(state.follow(state::COUNTERS).plus(place).at(FAILURES), calls);
    });
}

fn flush(builder: &Builder, state: Words, visit: Words) {
    let [calls, repeats] = [visit::CALLS, visit::REPEATS].map(|field| {
        let count = visit.get(field);
        visit.set(field, builder.index(0));
        count
    });
    only_if(builder, is_set(builder, calls), || _ = builder.fetch_add(visit.follow(visit::STRIPE).at(CALLS), calls));
    only_if(builder, is_set(builder, repeats), || {
        add_outcome(builder, state, visit, visit.get(visit::OUTCOME), repeats);
    });
}

fn note_sizes(builder: &Builder, state: Words, sizes: Words) {
    let all_ends = state.follow(state::COUNTERS).plus(state.get(state::SIZES_OFFSET));
    let each = Count::begin(builder, builder.index(0), state.get(state::SIZE_COUNT));
    let size = sizes.plus(builder.mul(each.index, builder.index(WORD))).get(0);
    only_if(builder, builder.differs(size, builder.index(UNKNOWN)), || {
        let (ends, bias) = (all_ends.plus(builder.mul(each.index, builder.index(2 * WORD))), builder.index(SIZE_BIAS));
        for (end, biased) in [(0, builder.sub(bias, size)), (WORD, builder.add(bias, size))] {
            let is_further = builder.compare(IntPredicate::LLVMIntULT, ends.get(end), biased);
            only_if(builder, is_further, || builder.fetch_max(ends.at(end), biased));
        }
    });
    each.end(builder);
}

fn begin_sample(builder: &Builder, state: Words, visit: Words) {
    builder.fetch_add(visit.follow(visit::STRIPE).at(UNFINISHED), builder.index(1));
    let turn = builder.and(state.get(state::SAMPLES), builder.index(SAMPLES_PER_CLOCK_COST - 1));
    only_if(builder, is_zero(builder, turn), || {
        let (first, second) = (now(builder, Clock::Steady), now(builder, Clock::Steady));
        state.set(state::CLOCK_COST, builder.least(builder.sub(second, first), builder.index(SLOWEST_CLOCK)));
    });
    // One reading's own time lies within the call's, and is left out.
    visit.set(visit::START, builder.add(now(builder, Clock::Steady), state.get(state::CLOCK_COST)));
}

fn end_sample(builder: &Builder, state: Words, visit: Words) {
    let (zero, one, stripe) = (builder.index(0), builder.index(1), visit.follow(visit::STRIPE));
    let time = builder.greatest(builder.sub(now(builder, Clock::Steady), visit.get(visit::START)), zero);
    builder.fetch_add(stripe.at(NANOSECONDS), builder.mul(time, visit.get(visit::WEIGHT)));
    builder.fetch_add(stripe.at(UNFINISHED), builder.index(-1));
    let (samples, sampled) =
        (builder.add(state.get(state::SAMPLES), one), builder.add(state.get(state::SAMPLED), time));
    state.set(state::SAMPLES, samples);
    state.set(state::SAMPLED, sampled);

    // Calls that have become long are noticed at once.
    let rarity = state.get(state::RARITY);
    let (work, wanted) = (shifted(builder, sampled, rarity), NANOSECONDS_PER_SAMPLE * SAMPLES_PER_CHOICE);
    let is_too_rare = builder.less(builder.index(4 * wanted), work);
    only_if(builder, builder.or(is_too_rare, builder.at_most(builder.index(SAMPLES_PER_CHOICE), samples)), || {
        let change = builder.select(builder.less(work, builder.index(wanted)), one, zero);
        let rarity = builder.add(rarity, builder.select(is_too_rare, builder.index(-1), change));
        state.set(state::RARITY, builder.least(builder.greatest(rarity, zero), builder.index(GREATEST_RARITY)));
        state.set(state::SAMPLES, zero);
        state.set(state::SAMPLED, zero);
    });
}
