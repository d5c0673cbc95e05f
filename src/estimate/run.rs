//! Goes through a sketch at given sizes. Of a loop whose iterations differ, it samples a few.

use super::sketch::{Piece, Stretch, Sweep};
use super::time::Time;
use crate::machine::{Prices, Work};
use crate::math::{Polyhedron, Var};
use crate::schedule::Guesses;
use crate::vectorize::{BOUNDARY, VSCALE};

/// The most iterations that are sampled of one loop, and of all the loops around a block together.
const SAMPLES: i64 = 4;
const EFFORT: i64 = 64;
/// Stepping by this spreads the samples evenly, and alike in every run.
const GOLDEN_RATIO: f64 = 0.618_034;
/// A sweep that repeats its phases enters each range once, so more rounds than this mean a misjudged range.
const MOST_ROUNDS: usize = 8;

pub struct Run<'a> {
    prices: &'a Prices,
    sizes: &'a Guesses,
    density: usize,
    threads: f64,
    counters: Vec<(Var, i64)>,
    offset: f64,
    /// The instructions of each straight piece that has run.
    fetched: Vec<f64>,
}

impl<'a> Run<'a> {
    pub fn new(prices: &'a Prices, sizes: &'a Guesses, density: usize, (scale, threads): (u32, u32)) -> Self {
        let counters = vec![(VSCALE, scale.into()), (BOUNDARY, 0)];
        Self { prices, sizes, density, threads: threads.into(), counters, offset: 0.5, fetched: Vec::new() }
    }

    /// The cycles, and the number of distinct instructions that run.
    pub fn whole(mut self, pieces: &[Piece]) -> (f64, f64) {
        let time = self.pieces(pieces, EFFORT);
        (time.cycles(self.prices), self.fetched.iter().sum())
    }

    fn value(&self) -> impl Fn(Var) -> i64 {
        |var| match var {
            Var::Param(_) => self.sizes.value(var),
            _ => self.counters.iter().rfind(|(own, _)| *own == var).map_or(0, |&(_, value)| value),
        }
    }

    fn holds(&self, condition: &Polyhedron) -> bool {
        condition.contains(&self.value())
    }

    fn set_counter(&mut self, value: i64) {
        self.counters.last_mut().into_iter().for_each(|counter| counter.1 = value);
    }

    fn pieces(&mut self, pieces: &[Piece], effort: i64) -> Time {
        let mut time = Time::default();
        for piece in pieces {
            time += match piece {
                Piece::Straight(straight) => {
                    self.fetched.resize(self.fetched.len().max(straight.number + 1), 0.0);
                    self.fetched[straight.number] = straight.times[self.density].work.instructions;
                    straight.times[self.density]
                }
                Piece::If { condition, test, then } if self.holds(condition) => {
                    Time::from(*test) + self.pieces(then, effort)
                }
                Piece::If { test, .. } => (*test).into(),
                Piece::Sweep(sweep) => self.sweep(sweep, effort),
                Piece::Parallel { sweep, only_if } => {
                    let serial = self.sweep(sweep, effort);
                    if only_if.expression().evaluate(&self.value()) >= 0 { self.shared(sweep, serial) } else { serial }
                }
            };
        }
        time
    }

    /// A parallel loop that takes so long on one thread.
    fn shared(&self, sweep: &Sweep, serial: Time) -> Time {
        let (value, overheads) = (self.value(), &self.prices.family.overheads);
        let length = sweep.upper.evaluate(&value) as f64 - sweep.lower.evaluate(&value) as f64 + 1.0;
        let trips = (length / sweep.stretches[0].step.evaluate(&value) as f64).ceil();
        if trips.min(self.threads) < 2.0 {
            return serial;
        }
        let share = (trips / self.threads).ceil() / trips / overheads.thread_efficiency;
        // Threads are woken and joined along a tree.
        let cycles = serial.cycles(self.prices) * share + overheads.fork * self.threads.log2();
        Work::stall(cycles).counted_as(serial.work.instructions * share).into()
    }

    fn sweep(&mut self, sweep: &Sweep, effort: i64) -> Time {
        let [mut at, upper] = [&sweep.lower, &sweep.upper].map(|end| end.evaluate(&self.value()));
        let (mut time, fast) =
            (Time::default(), &sweep.stretches[..sweep.stretches.len() - usize::from(sweep.repeats)]);
        self.counters.push((sweep.counter, at));
        for _ in 0..MOST_ROUNDS {
            fast.iter().for_each(|stretch| time += self.stretch(stretch, &mut at, effort));
            let Some(guarded) = sweep.stretches.get(fast.len()).filter(|_| at <= upper) else { break };
            let step = guarded.step.evaluate(&self.value()).max(1);
            let resumes = fast.iter().filter_map(|stretch| self.next_start(stretch, at, step)).min();
            let trips = resumes.map_or(upper, |next| upper.min(next - 1)).saturating_sub(at) / step + 1;
            let again = fast.iter().map(|stretch| stretch.test).sum::<Work>();
            let each = self.iteration(guarded, (at, step, trips), effort) + guarded.entry[self.density] + again.into();
            time += each.repeated(trips as f64, self.prices);
            at = at.saturating_add(trips.saturating_mul(step));
        }
        self.counters.pop();
        time
    }

    /// Where a fast stretch takes over from guarded iterations that start at `at`.
    fn next_start(&mut self, stretch: &Stretch, at: i64, step: i64) -> Option<i64> {
        let least = stretch.starts.iter().map(|start| start.evaluate(&self.value())).max()?;
        let start = at.checked_add((least.checked_sub(at)?.checked_add(step - 1)? / step).max(1).checked_mul(step)?)?;
        self.set_counter(start);
        (start <= stretch.limit.evaluate(&self.value()) && self.holds(&stretch.condition)).then_some(start)
    }

    fn stretch(&mut self, stretch: &Stretch, at: &mut i64, effort: i64) -> Time {
        self.set_counter(*at);
        let (limit, step) = (stretch.limit.evaluate(&self.value()), stretch.step.evaluate(&self.value()).max(1));
        if *at > limit || !self.holds(&stretch.condition) {
            return stretch.test.into();
        }
        let trips = if stretch.aligns { 1 } else { (limit.saturating_sub(*at) / step).saturating_add(1) };
        let each = self.iteration(stretch, (*at, step, trips), effort);
        *at = match (stretch.aligns, stretch.is_masked) {
            (true, _) => at.saturating_add(step / 2),
            (_, true) => limit.saturating_add(1),
            _ => at.saturating_add(trips.saturating_mul(step)),
        };
        let exit = self.prices.loop_exit(trips as f64, stretch.is_ragged);
        stretch.entry[self.density] + each.repeated(trips as f64, self.prices) + (stretch.test + exit).into()
    }

    /// The mean of so many iterations.
    fn iteration(&mut self, stretch: &Stretch, (first, step, trips): (i64, i64, i64), effort: i64) -> Time {
        let samples = if stretch.is_uniform { 1 } else { trips.min(SAMPLES).min(effort).max(1) };
        if !stretch.is_uniform {
            self.offset = (self.offset + GOLDEN_RATIO).fract();
        }
        // The first loop that is sampled has only one chance, so it takes the middle of each part.
        let (offset, mut mean) = (if effort == EFFORT { 0.5 } else { self.offset }, Time::default());
        for sample in 0..samples {
            let number = (trips as f64 * (sample as f64 + offset) / samples as f64) as i64;
            self.set_counter(first.saturating_add(number.min(trips - 1).saturating_mul(step)));
            mean = mean.blended(self.pieces(&stretch.body, effort / samples), 1.0 / (sample + 1) as f64);
        }
        mean + stretch.turn
    }
}
