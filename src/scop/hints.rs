//! What the pragmas on a loop say.

use crate::llvm::Loop;

/// What `#pragma clang loop` asks for.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub struct Hints {
    pub vectorize: Option<bool>,
    pub width: Option<u32>,
    pub scalable: Option<bool>,
    pub interleave: Option<u32>,
    pub predicate: Option<bool>,
}

impl Hints {
    pub fn of(source: Loop) -> Self {
        let switch = |name| source.hint(name).map(|value| value != 0);
        let width = source.hint(c"llvm.loop.vectorize.width").filter(|&width| width > 0);
        let scalable = switch(c"llvm.loop.vectorize.scalable.enable");
        // Clang writes `vectorize(disable)` as a fixed width of one.
        let is_disabled = width == Some(1) && scalable != Some(true);
        Self {
            vectorize: if is_disabled { Some(false) } else { switch(c"llvm.loop.vectorize.enable") },
            width,
            scalable,
            interleave: source.hint(c"llvm.loop.interleave.count").filter(|&count| count > 0),
            predicate: switch(c"llvm.loop.vectorize.predicate.enable"),
        }
    }
}
