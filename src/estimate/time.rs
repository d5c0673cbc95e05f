//! How long some code takes: what it asks of the core's units, and what it has to wait for.

use std::ops::{Add, AddAssign};

use crate::machine::{Prices, Work};

/// Recurrences are followed through this many loops around a block. Further out, iterations are too long to wait.
pub const LEVELS: usize = 4;

#[derive(Clone, Copy, Default, Debug)]
pub struct Time {
    pub work: Work,
    /// From its start to its last result, if nothing else ran.
    pub latency: f64,
    /// For each loop around it, innermost first, the cycles by which each iteration must follow the one before.
    pub carried: [f64; LEVELS],
    /// The same for a value that also goes through every iteration of the loops in between, as a running total does.
    pub running: [f64; LEVELS],
    /// The same for loads that wait for masked stores. Stores retire in order, so these waits add up.
    pub blocked: [f64; LEVELS],
}

impl Time {
    /// The share of the latency that the core cannot hide behind the code that follows.
    fn exposed(self, prices: &Prices) -> f64 {
        let instructions = self.work.instructions;
        self.latency * instructions / (instructions + prices.window() * prices.family.overheads.waiting_share)
    }

    pub fn cycles(self, prices: &Prices) -> f64 {
        self.work.cycles_with_chain(self.exposed(prices))
    }

    /// A loop with this as its mean iteration.
    pub fn repeated(self, trips: f64, prices: &Prices) -> Self {
        let pace = self
            .work
            .cycles_with_chain(self.exposed(prices).max(self.carried[0]).max(self.running[0]).max(self.blocked[0]));
        let outwards = |chains: [f64; LEVELS], times: f64| {
            std::array::from_fn(|level| chains.get(level + 1).map_or(0.0, |chain| chain * times))
        };
        Self {
            work: self.work * trips,
            latency: self.latency.max(pace) + pace * (trips - 1.0),
            carried: outwards(self.carried, 1.0),
            running: outwards(self.running, trips),
            blocked: outwards(self.blocked, 1.0),
        }
    }

    /// For taking the mean of samples.
    pub fn blended(self, other: Self, share: f64) -> Self {
        let mix = |own: f64, other: f64| own + (other - own) * share;
        Self {
            work: self.work * (1.0 - share) + other.work * share,
            latency: mix(self.latency, other.latency),
            carried: std::array::from_fn(|level| mix(self.carried[level], other.carried[level])),
            running: std::array::from_fn(|level| mix(self.running[level], other.running[level])),
            blocked: std::array::from_fn(|level| mix(self.blocked[level], other.blocked[level])),
        }
    }
}

impl From<Work> for Time {
    fn from(work: Work) -> Self {
        Self { work, ..Self::default() }
    }
}

/// One after the other. Their recurrences wait side by side.
impl Add for Time {
    type Output = Self;
    fn add(self, next: Self) -> Self {
        Self {
            work: self.work + next.work,
            latency: self.latency + next.latency,
            carried: std::array::from_fn(|level| self.carried[level].max(next.carried[level])),
            running: std::array::from_fn(|level| self.running[level].max(next.running[level])),
            blocked: std::array::from_fn(|level| self.blocked[level] + next.blocked[level]),
        }
    }
}

impl AddAssign for Time {
    fn add_assign(&mut self, next: Self) {
        *self = *self + next;
    }
}
