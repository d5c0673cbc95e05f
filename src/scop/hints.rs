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

    pub fn asks_for_vectors(self) -> bool {
        self.vectorize != Some(false) && (self.vectorize.is_some() || self.width.is_some_and(|width| width > 1))
    }

    /// The lanes that a fixed-width vector along the loop must have, if that is limited; 1 where there may be none.
    pub fn fixed_lanes(self) -> Option<u32> {
        /// LLVM ignores other widths than powers of two up to this.
        const WIDEST: u32 = 64;
        let is_excluded = self.vectorize == Some(false) || self.scalable == Some(true);
        if is_excluded { Some(1) } else { self.width.filter(|&width| width.is_power_of_two() && width <= WIDEST) }
    }

    /// The hints of a loop that stands for two, with the stricter of their limits.
    pub fn merged(self, other: Self) -> Self {
        fn least<T: Ord>(a: Option<T>, b: Option<T>) -> Option<T> {
            a.into_iter().chain(b).min()
        }
        Self {
            vectorize: least(self.vectorize, other.vectorize),
            width: least(self.width, other.width),
            scalable: least(self.scalable, other.scalable),
            interleave: least(self.interleave, other.interleave),
            predicate: least(self.predicate, other.predicate),
        }
    }
}
