//! What some instructions ask of a core, and the cycles that they take when a loop repeats them.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul};

/// A core never keeps its busiest units quite full while the others have work. This also breaks ties.
const CONTENDED_SHARE: f64 = 0.1;
/// Nor does a chain run quite as if it were alone.
const CHAIN_DELAY: f64 = 0.05;

/// The kinds of units that instructions wait for.
#[derive(Clone, Copy)]
pub(super) enum Unit {
    Issue,
    Integer,
    Load,
    Store,
    Vector,
    Real,
    Multiply,
    Shuffle,
    Divider,
}

const UNITS: usize = Unit::Divider as usize + 1;

#[derive(Clone, Copy, Default, Debug)]
pub struct Work {
    pub instructions: f64,
    /// The cycles for which it keeps all units of each kind busy.
    busy: [f64; UNITS],
    /// The cycles in which nothing else gets done.
    stalls: f64,
}

impl Work {
    /// For what the target cannot do.
    pub(super) const IMPOSSIBLE: Self = Self::stall(f64::INFINITY);

    pub const fn stall(cycles: f64) -> Self {
        Self { instructions: 0.0, busy: [0.0; UNITS], stalls: cycles }
    }

    pub(super) fn busy(unit: Unit, cycles: f64) -> Self {
        let mut work = Self::default();
        work.busy[unit as usize] = cycles;
        work
    }

    pub fn counted_as(self, instructions: f64) -> Self {
        Self { instructions, ..self }
    }

    /// The cycles of one iteration, where iterations overlap freely.
    pub fn cycles(self) -> f64 {
        let busiest = self.busy.into_iter().fold(0.0, f64::max);
        (1.0 - CONTENDED_SHARE) * busiest + CONTENDED_SHARE * self.busy[Unit::Issue as usize] + self.stalls
    }

    /// The same where each iteration adds `chain` cycles to a chain of dependent instructions.
    pub fn cycles_with_chain(self, chain: f64) -> f64 {
        self.cycles().max(chain) + CHAIN_DELAY * chain
    }
}

impl Add for Work {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self {
            instructions: self.instructions + other.instructions,
            busy: std::array::from_fn(|unit| self.busy[unit] + other.busy[unit]),
            stalls: self.stalls + other.stalls,
        }
    }
}

impl AddAssign for Work {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul<f64> for Work {
    type Output = Self;
    fn mul(self, times: f64) -> Self {
        let busy = self.busy.map(|cycles| cycles * times);
        // What is impossible stays so, however rarely it runs.
        let stalls = if self.stalls.is_finite() { self.stalls * times } else { self.stalls };
        Self { instructions: self.instructions * times, busy, stalls }
    }
}

impl Sum for Work {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}
