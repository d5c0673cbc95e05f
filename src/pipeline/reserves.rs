//! What a function has left for more than one version of each nest. Its nests' first searches have a budget of their own.

use std::cell::Cell;

use crate::codegen::MOST_IN_A_FUNCTION;
use crate::isl::Solver;

pub struct Reserves {
    /// The operations for searches at other shapes, and for those with threads.
    pub shapes: Cell<u64>,
    pub threads: Cell<u64>,
    /// The machine instructions of the versions that have been proposed, roughly.
    proposed: Cell<usize>,
    /// Whether the module is running out of its budget.
    pub is_short: Cell<bool>,
}

impl Reserves {
    pub fn new(operations: u64) -> Self {
        Self { shapes: operations.into(), threads: operations.into(), proposed: 0.into(), is_short: false.into() }
    }

    pub fn operations(&self) -> u64 {
        self.shapes.get().saturating_add(self.threads.get())
    }

    pub fn propose(&self, instructions: usize) {
        self.proposed.set(self.proposed.get() + instructions);
    }

    /// Whether further versions of a nest would still leave most of the function's code to the first ones of later nests.
    pub fn has_room(&self) -> bool {
        self.proposed.get() < MOST_IN_A_FUNCTION / 4 && !self.is_short.get()
    }
}

/// Does some work with at most so many operations of a reserve, if that has any.
pub fn draw(reserve: &Cell<u64>, most: u64, work: impl FnOnce(&Solver)) {
    let budget = reserve.get().min(most);
    if budget > 0 {
        let solver = Solver::new(budget);
        work(&solver);
        reserve.set(reserve.get() - (budget - solver.remaining()));
    }
}
