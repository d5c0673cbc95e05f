//! The estimates that verdicts quote, and the sizes at which they hold.

use super::candidates::{Baseline, Field};
use super::weighing::Weighing;
use crate::math::Var;
use crate::schedule::Cause;
use crate::versions::DOUBTFUL_GAIN;

/// Such as `n = 1000, m = 3`; nothing if the nest's lengths are constant.
pub fn sizes_text(field: &Field, lengths: &[i64]) -> Option<String> {
    let sizes = field.space.at(field.scop, lengths);
    let values =
        field.space.dimensions.iter().map(|it| (&field.scop[it.param].name, sizes.value(Var::Param(it.param))));
    values.map(|(name, value)| format!("{name} = {value}")).reduce(|all, next| format!("{all}, {next}"))
}

/// Adds how near the best candidate has come. Without a baseline, no candidate differs from what LLVM gets anyway.
pub fn with_best_gain(cause: Cause, field: &Field, baseline: Option<&Baseline>) -> Cause {
    let Some((gain, lengths)) = baseline.and_then(|baseline| Weighing::new(field, baseline).best_gain()) else {
        // Where a line is to blame, that is the whole story.
        let is_told = cause.location.is_some() || field.candidates[0].schedule.note.is_some();
        let rest = if is_told { "" } else { " (the best is the loops as they are)" };
        return Cause { reason: cause.reason + rest, ..cause };
    };
    let at = sizes_text(field, &lengths).map(|sizes| format!(" for {sizes}")).unwrap_or_default();
    let verdict = match gain {
        ..1.005 => String::new(),
        ..=DOUBTFUL_GAIN => format!(", and a gain counts only above {DOUBTFUL_GAIN}x"),
        _ => ", too little to repay its code and its losses at other sizes".into(),
    };
    let reason = format!("{} (the best is estimated at {gain:.2}x{at}{verdict})", cause.reason);
    Cause { reason, gain: Some((gain * 100.0).round() / 100.0), ..cause }
}
