//! The cycles of a plan, and of the loops that LLVM would leave in its place, as functions of the run-time sizes.

mod columns;
mod original;
mod recurrence;
mod run;
mod sketch;
#[cfg(test)]
mod tests;
mod time;

use std::collections::BTreeSet;

use crate::math::Var;
use crate::plain::Compiled;
use crate::program::Item;
use crate::schedule::{Guesses, Schedule};
use crate::scop::{ArrayId, Storage};
use crate::target::{MOST_SCRATCH_BYTES, STACK_SCRATCH_BYTES, Target};
use crate::vectorize::Plan;
use crate::vectorize::cost::DENSITIES;
use original::Original;
use run::Run;
use sketch::{Piece, Sketcher};

const PAGE_BYTES: f64 = 4096.0;

/// For each share of iterations in which conditions on data hold, from all to none.
pub type Cycles = [f64; DENSITIES.len()];

pub struct Estimate {
    pieces: Vec<Piece>,
    has_data_branches: bool,
    is_original: bool,
    prefetched: BTreeSet<ArrayId>,
}

/// Where a nest runs.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub target: &'a Target,
    /// Whether it runs once, so that its code comes from memory and its scratch has no pages yet.
    pub is_cold: bool,
    /// Those that its parallel loops get.
    pub threads: u32,
}

impl Estimate {
    pub fn of_plan(schedule: &Schedule, plan: &Plan, target: &Target) -> Self {
        Self::new(Sketcher::new(&schedule.program.scop, target, Vec::new()), plan, false)
    }

    /// `plan` has the source's order and no vectors. `forecast` says what LLVM makes of each loop of the source, and
    /// `divisions` how many each does that the model has not.
    pub fn of_original(
        schedule: &Schedule,
        plan: &Plan,
        forecast: &[Option<Compiled>],
        divisions: &[usize],
        target: &Target,
    ) -> Self {
        let scop = &schedule.program.scop;
        let loops = schedule.program.items.iter().flat_map(Item::loops);
        let innermost = loops.filter(|own| own.body.iter().flat_map(Item::loops).next().is_none());
        let originals = innermost.filter_map(|own| {
            let counter = own.counter?;
            let compiled = || {
                let fails_checks = original::fails_checks(own) && !scop[counter].hints.asks_for_vectors();
                let is_by_rows = !original::has_open_step(own, scop);
                forecast[counter.0]
                    .map(|it| Compiled { needs_unit_stride: it.needs_unit_stride && is_by_rows || fails_checks, ..it })
            };
            let original = match scop[counter].transfer {
                Some(_) => Original::Transfer,
                None if scop.is_made_up(counter) => Original::Absent,
                None => Original::Loop(compiled()?),
            };
            Some((Var::Coord(own.coord), original))
        });
        let mut sketcher = Sketcher::new(scop, target, originals.collect());
        let loops = schedule.program.items.iter().flat_map(Item::loops);
        sketcher.spared = loops.filter_map(|own| Some((Var::Coord(own.coord), divisions[own.counter?.0]))).collect();
        Self::new(sketcher, plan, true)
    }

    fn new<'p>(mut sketcher: Sketcher<'p>, plan: &'p Plan, is_original: bool) -> Self {
        let mut pieces = sketcher.pieces(&plan.steps, &mut Default::default());
        let prices = &sketcher.target.prices;
        let prologue = prices.integer() * (sketcher.rows as f64 * prices.family.overheads.prologue_instructions);
        pieces.push(Piece::Straight(sketcher.numbered([prologue.into(); DENSITIES.len()])));
        Self { pieces, has_data_branches: sketcher.has_data_branches, is_original, prefetched: plan.prefetched() }
    }

    /// At each of some sizes, without the guard. Nothing where the scratch would not fit, so that the original loops run.
    pub fn cycles(
        &self,
        schedule: &Schedule,
        Setting { target, is_cold, threads }: Setting,
        sizes: &[Guesses],
    ) -> Vec<Option<Cycles>> {
        let (scop, prices) = (&schedule.program.scop, &target.prices);
        let sizes: Vec<_> = sizes.iter().map(|sizes| sizes.extended(scop)).collect();
        let (overheads, scale) =
            (&prices.family.overheads, target.scalable.map_or(1, |scalable| scalable.likely_scale));
        let at_size = |(sizes, moving): (&Guesses, f64)| {
            let buffers = scop.arrays.iter().filter(|_| !self.is_original).filter_map(|array| match array.storage {
                Storage::Scratch(bytes) => Some(sizes.value(Var::Param(bytes)).max(0) as f64),
                _ => None,
            });
            let scratch: f64 = buffers.sum();
            let moving = moving + columns::cycles(&schedule.model, &self.prefetched, sizes, target);
            let is_pooled = scratch > STACK_SCRATCH_BYTES as f64;
            let faults = if is_cold { (scratch / PAGE_BYTES + 1.0) * overheads.page_fault } else { 0.0 };
            let fetch = if is_cold { overheads.cold_instruction } else { overheads.warm_instruction };
            let at_density = |density| {
                let run = |threads| Run::new(prices, sizes, density, (scale, threads)).whole(&self.pieces);
                let (serial, instructions) = run(1);
                let computing = if threads > 1 { run(threads).0 } else { serial };
                // Threads bring their own nearest caches, and share the way to memory.
                let moving = moving / (serial / computing).clamp(1.0, overheads.traffic_gain);
                let start = if is_cold && computing != serial { overheads.runtime_start } else { 0.0 };
                let start = start + if is_cold && !self.is_original { overheads.page_fault } else { 0.0 };
                let once = instructions * fetch + start + if is_pooled { overheads.slot + faults } else { 0.0 };
                prices.overlapped(computing, moving) + once
            };
            let dense = at_density(0);
            let all =
                || std::array::from_fn(|at| if at > 0 && self.has_data_branches { at_density(at) } else { dense });
            (scratch <= MOST_SCRATCH_BYTES as f64).then(all)
        };
        sizes.iter().zip(schedule.traffic(target, &sizes)).map(at_size).collect()
    }
}
