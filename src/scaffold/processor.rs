//! Finds out at run time which instruction sets the processor has, and the operating system saves the registers of.
//!
//! The answer stays in one word that the whole program shares. Whoever finds it zero asks the processor and stores the
//! same value, so threads and signal handlers need no lock, and nothing has to run at start-up.

use std::ffi::CStr;

use super::control::Slot;
use crate::dispatch::Instructions;
use crate::llvm::{Builder, Function, Value};

/// Objects from different versions of polynest may meet in one program, so other levels need another symbol.
const LEVEL: &CStr = c"polynest.instructions";

/// In ECX of CPUID's leaf 1: SSE3, SSSE3, FMA, SSE4.1, SSE4.2, XGETBV and AVX; and F16C.
const BEFORE_AVX2: &[u32] = &[0, 9, 12, 19, 20, 27, 28];
const BEFORE_AVX512: &[u32] = &[29];
/// In EBX of this leaf: AVX2; and the F, DQ, CD, BW and VL of AVX-512.
const EXTENDED_LEAF: i64 = 7;
const AVX2: &[u32] = &[5];
const AVX512: &[u32] = &[16, 17, 28, 30, 31];
/// In XCR0: both halves of the YMM registers are saved; and the masks and all of the ZMM registers.
const SAVES_YMM: &[u32] = &[1, 2];
const SAVES_ZMM: &[u32] = &[5, 6, 7];

fn level_of(builder: &Builder, set: Instructions) -> Value {
    builder.context().int(32).int(set as i64 + 1)
}

/// Asks the processor.
fn detect(builder: &Builder, level: Slot) {
    let (int, done) = (builder.context().int(32), builder.function().add_block(c"polynest.detected"));
    let cpuid = |leaf| -> [Value; 3] {
        let (results, operands) = (builder.context().record(&[int; 4]), [int.int(leaf), int.zero()]);
        let all = builder.assembly("cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}", results, &operands);
        [0, 1, 2].map(|register| builder.field(all, register))
    };
    let require = |word: Value, bits: &[u32]| {
        let mask = int.int(bits.iter().fold(0i32, |mask, bit| mask | 1 << bit).into());
        builder.continue_if(builder.not(builder.differs(builder.and(word, mask), mask)), done);
    };

    level.set(builder, level_of(builder, Instructions::Base));
    let [last_leaf, ..] = cpuid(0);
    builder.continue_if(builder.at_most(int.int(EXTENDED_LEAF), last_leaf), done);
    let [.., basic] = cpuid(1);
    require(basic, BEFORE_AVX2);
    let (saved, [_, extended, _]) =
        (builder.assembly("xgetbv", "={ax},{cx},~{dx}", int, &[int.zero()]), cpuid(EXTENDED_LEAF));
    require(saved, SAVES_YMM);
    require(extended, AVX2);
    level.set(builder, level_of(builder, Instructions::Avx2));
    require(basic, BEFORE_AVX512);
    require(saved, SAVES_ZMM);
    require(extended, AVX512);
    level.set(builder, level_of(builder, Instructions::Avx512));
    builder.jump(done);
    builder.move_to(done);
}

/// What the running processor has.
#[derive(Clone, Copy)]
pub struct Level(Value);

impl Level {
    pub fn read(builder: &Builder) -> Self {
        let word = builder.shared_zeros(LEVEL, 4, 4);
        let stored = builder.load(builder.context().int(32), word, 4);
        stored.make_atomic();
        let (level, known) = (Slot::new(builder, stored), builder.function().add_block(c"polynest.known"));
        builder.doubt(builder.less(stored, level_of(builder, Instructions::Base)), known);
        detect(builder, level);
        builder.store(level.get(builder), word, 4).make_atomic();
        builder.jump(known);
        builder.move_to(known);
        Self(level.get(builder))
    }

    pub fn has(self, builder: &Builder, set: Instructions) -> Value {
        if set == Instructions::Base { builder.boolean(true) } else { builder.at_most(level_of(builder, set), self.0) }
    }
}

/// Removes the word from a function's module, unless code uses it.
pub fn forget_unused(function: Function) {
    function.forget_zeros(LEVEL);
}
