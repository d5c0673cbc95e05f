//! Keeps LLVM's later passes from changing what a finished plan computes or raises.

use super::lower::Range;
use super::plan::Around;
use super::{Kind, Recipe, Step, blocks, exceptions, folding};
use crate::target::Target;

pub fn protect_steps(steps: &mut [Step], around: Option<&Around>, target: &Target) {
    /// LLVM unrolls no loop of this many iterations in full, and none by a bound that is above the second number.
    const LONG_LOOP: i64 = 512;
    const LOOSE_BOUND: i64 = 8;
    let inside = |counter, body: &[Step], is_open| {
        let recipes = blocks(body).into_iter().flat_map(|block| &block.recipes);
        let slots = recipes.filter_map(|recipe| if let Kind::Write(slot) = &recipe.kind { Some(slot) } else { None });
        Around { counter, written: slots.cloned().collect(), is_open }
    };
    for step in steps {
        match step {
            Step::Block(block) if block.recipes.iter().any(Recipe::may_raise) => {
                let pinned = around.map(|around| exceptions::pin_invariants(block, around, target));
                *block = folding::hide_constants(pinned.as_ref().unwrap_or(block), around);
            }
            Step::Block(_) => {}
            Step::If { then, .. } => protect_steps(then, around, target),
            Step::Parallel(each) => {
                let around = inside(each.counter, &each.body, false);
                protect_steps(&mut each.body, Some(&around), target);
            }
            Step::Sweep(sweep) => {
                let range = Range { counter: sweep.counter, lower: sweep.lower.clone(), upper: sweep.upper.clone() };
                let is_long = range.length().is_none_or(|length| length >= LONG_LOOP)
                    && range.greatest_length().is_none_or(|length| length > LOOSE_BOUND)
                    && range.upper.parts().iter().filter_map(|end| end.as_constant()).all(|end| end >= LONG_LOOP);
                for phase in &mut sweep.phases {
                    let around = inside(sweep.counter, &phase.body, is_long && phase.is_left_to_llvm);
                    protect_steps(&mut phase.body, Some(&around), target);
                }
            }
        }
    }
}
