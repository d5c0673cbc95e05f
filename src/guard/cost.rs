//! The cycles that a guard takes to pass, at given sizes, and whether it can.

use std::cell::Cell;

use super::extent::Extent;
use super::rehearsal::Walk;
use super::{COMPARISON_INSTRUCTIONS, Guard, STOP_INSTRUCTIONS, SpansId, Step};
use crate::machine::Prices;
use crate::math::Var;

/// What a scan spends on one operation for one entry, as a share of what the survey of a row takes.
const SCANNED_SHARE: f64 = 0.2;
/// What it spends at the end of each row, on the entries that fill no vector and on joining its lanes.
const SCANNED_ROW_INSTRUCTIONS: f64 = 120.0;

impl Guard {
    /// For rows that were allocated one by one. Only the parameters in loop bounds need true values.
    pub fn cycles(&self, value: &dyn Fn(Var) -> i64, prices: &Prices) -> f64 {
        let (overheads, instruction) = (&prices.family.overheads, prices.integer().cycles());
        let rows = |id: &SpansId| self.spans[id.0].rows.iter().map(|rows| rows.count(value)).product::<f64>();
        let of_step = |step: &Step| match step {
            Step::Rehearse(walks) => stops(walks, value) * STOP_INSTRUCTIONS as f64 * instruction,
            _ if !self.walks(step) => self.step_size(step) as f64 * instruction,
            Step::Locate(id) => overheads.loop_start + rows(id) * prices.surveyed_row(),
            Step::FindGreatest(_, rows) => overheads.vector_loop_start + rows.count(value) * prices.surveyed_row(),
            Step::Scan { scan, loops, .. } => {
                let points: f64 = loops.iter().map(|(_, extent)| extent.count(value)).product();
                let starts = points / loops.last().map_or(1.0, |(_, extent)| extent.count(value));
                starts * (overheads.vector_loop_start + SCANNED_ROW_INSTRUCTIONS * instruction)
                    + points * scan.body.nodes.len() as f64 * prices.surveyed_row() * SCANNED_SHARE
                    + points * scan.body.run_time_divisions() as f64 * prices.family.divider.integer
            }
            // Such rows ascend, and their hulls are apart.
            _ => COMPARISON_INSTRUCTIONS as f64 * instruction,
        };
        overheads.subfunction + self.steps.iter().map(of_step).sum::<f64>()
    }

    /// Whether some check fails that needs no other values than these.
    pub fn rules_out(&self, value: &dyn Fn(Var) -> Option<i64>) -> bool {
        self.steps.iter().any(|step| {
            let (Step::Check(condition, _), is_known) = (step, Cell::new(true)) else { return false };
            let holds = condition.holds(&|var| value(var).unwrap_or_else(|| i64::from(is_known.replace(false))));
            !holds && is_known.get()
        })
    }
}

impl Extent {
    /// Where an end moves with an enclosing counter, that is taken as 0.
    fn count(&self, value: &dyn Fn(Var) -> i64) -> f64 {
        let value = |var: Var| if var.is_param() { value(var) } else { 0 };
        (self.high.evaluate(&value) as f64 - self.low.evaluate(&value) as f64 + 1.0).max(1.0)
    }
}

fn stops(walks: &[Walk], value: &dyn Fn(Var) -> i64) -> f64 {
    let of_walk = |walk: &Walk| match walk {
        Walk::Loop { extent, body, .. } => extent.count(value) * stops(body, value),
        Walk::At { .. } => 1.0,
    };
    walks.iter().map(of_walk).sum()
}
