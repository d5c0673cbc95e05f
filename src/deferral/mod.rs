//! Eliminations with pivoting. Their row updates wait, and those of a block of pivots then run as one product:
//!
//! ```text
//! for k                                    for k
//!   search, test, swap                       the same, but each access first asks the ledger
//!   for i                                    for i
//!     for j: a[i][j] -= f * a[k][j]   ->       update the first few elements, and note `f` for the rest
//!                                            after 32 pivots: rest of each row -= noted factors * copied pivot rows
//! ```
//!
//! The nest has no model, since data choose its rows and its exits. Nothing here needs one: all but the updates runs in
//! the source's order, and the *ledger* knows by address which bytes are behind. An access to such a byte first brings
//! its row up to date. So each element gets the source's operations in the source's order, whatever the other
//! statements are. The shape of the nest only tells whether this is likely to pay.
//!
//! The new code *stops* when rows get short, when they overlap, or when too many are asked for early. It then brings all
//! up to date, and hands the next pivot to the original loops.

mod copy;
mod elimination;
mod formula;
mod gate;
mod ledger;
mod paces;
mod product;
mod routines;
mod update;

use std::ffi::CStr;

use crate::codegen::Additions;
use crate::llvm::{Analyses, Function, Loop, Value};
use crate::schedule::script::steps::Defer;
use crate::target::Target;
pub use elimination::Elimination;
use ledger::Layout;
use routines::Routines;

const TIDY: &CStr = c"sroa<modify-cfg>,early-cse";

/// What the options add to the new code.
#[derive(Clone, Copy)]
pub struct Telling {
    pub counts_runs: bool,
    pub is_profiled: bool,
}

/// The functions for one nest. Dropping them uninstalled removes them.
pub struct Deferral {
    nest: Loop,
    /// It returns where the source is to go on. See `copy::result_type`.
    function: Function,
    imports: Vec<Value>,
    /// What each phi of the header gains in an iteration, if that is a constant.
    steps: Vec<Option<i64>>,
    least_pivots: i64,
    additions: Additions,
}

/// The product of a block's updates as plain loops, which is a nest like any other.
pub struct Product {
    pub function: Function,
    last: Function,
}

impl Product {
    pub fn new(parent: Function, elimination: &Elimination, step: &Defer) -> Self {
        let last = parent.last_in_module();
        Self { function: product::build(parent, &elimination.formula, step), last }
    }

    /// Without what the whole module shares, such as its constructor.
    fn additions(&self, parent: Function) -> Additions {
        let is_own = |added: &Function| !added.is_generated() || added.name().starts_with(&parent.name());
        Additions { parent, functions: self.last.followers().into_iter().filter(is_own).collect() }
    }

    pub fn discard(self, parent: Function) {
        drop(self.additions(parent));
    }
}

impl Deferral {
    /// Leaves the source function untouched.
    pub fn new(
        analyses: &Analyses,
        target: &Target,
        elimination: &Elimination,
        (step, product): (&Defer, Product),
        telling: Telling,
    ) -> Result<Self, String> {
        let (parent, nest, before) = (analyses.function(), elimination.nest, product.function.last_in_module());
        let built = crate::panics::guarded(|| {
            let layout = Layout::new(&elimination.formula, step, target);
            let routines = Routines::new(parent, &layout, product.function, telling);
            let (function, imports) = copy::build(analyses, elimination, &layout, &routines, telling);
            function.describe_for_debuggers(parent, true, nest.location().map_or(0, |at| at.line()));
            for added in before.followers().into_iter().filter(|added| added.is_generated()) {
                added.verify().inspect_err(|fault| crate::panics::record(fault))?;
                added.run_passes(TIDY);
            }
            Ok((function, imports))
        });
        let additions = product.additions(parent);
        let (function, imports) = built.and_then(|built| built)?;
        let steps = nest.header().phis().into_iter().map(|phi| gate::step_of(analyses, nest, phi)).collect();
        Ok(Self { nest, function, imports, steps, least_pivots: step.least_pivots(), additions })
    }
}
