//! What a whole module may spend on searches and on new code. Its last part is kept for the deepest nests, which gain most.

use crate::options::DEFAULT_BUDGET;

/// The budgets of a nest that every module starts with.
const OPENING_BUDGETS: u64 = 12;
/// What each loop of the source adds. That is about as long as LLVM takes to vectorize, unroll and compile it.
const OPERATIONS_PER_LOOP: u64 = 30_000;
/// What emitting and compiling an instruction of new code takes.
const OPERATIONS_PER_INSTRUCTION: u64 = 400;
/// The tenths of the whole that may be spent before a nest of depth 1, of depth 2 or of more is refused.
const TENTHS_BY_DEPTH: [u64; 3] = [6, 8, 10];
/// The same for further versions of any nest.
const TENTHS_FOR_FURTHER_VERSIONS: u64 = 6;

#[derive(Default)]
pub struct Ledger {
    loops: u64,
    spent: u64,
}

impl Ledger {
    pub fn add_loops(&mut self, count: usize) {
        self.loops += count as u64;
    }

    pub fn spend(&mut self, operations: u64, instructions: usize) {
        self.spent = self.spent.saturating_add(operations) + instructions as u64 * OPERATIONS_PER_INSTRUCTION;
    }

    /// `budget` is that of one nest.
    pub fn admits(&self, depth: usize, budget: u64) -> bool {
        self.is_below(TENTHS_BY_DEPTH[depth.clamp(1, TENTHS_BY_DEPTH.len()) - 1], budget)
    }

    pub fn admits_further_versions(&self, budget: u64) -> bool {
        self.is_below(TENTHS_FOR_FURTHER_VERSIONS, budget)
    }

    fn is_below(&self, tenths: u64, budget: u64) -> bool {
        let usual = OPENING_BUDGETS * DEFAULT_BUDGET + self.loops * OPERATIONS_PER_LOOP;
        let whole = u128::from(usual) * u128::from(budget.max(DEFAULT_BUDGET)) / u128::from(DEFAULT_BUDGET);
        u128::from(self.spent) * 10 < whole * u128::from(tenths)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(ledger: &Ledger, budget: u64) -> [bool; 4] {
        [1, 2, 3, 7].map(|depth| ledger.admits(depth, budget))
    }

    #[test]
    fn shallow_nests_are_refused_first_and_more_loops_or_budget_admit_them_again() {
        let mut ledger = Ledger::default();
        ledger.spend(7 * DEFAULT_BUDGET, 0);
        assert_eq!((admitted(&ledger, 1), ledger.admits_further_versions(1)), ([true; 4], true));
        ledger.spend(DEFAULT_BUDGET, 0);
        assert_eq!((admitted(&ledger, 1), ledger.admits_further_versions(1)), ([false, true, true, true], false));
        ledger.spend(0, 25_000);
        assert_eq!(admitted(&ledger, DEFAULT_BUDGET), [false, false, true, true]);
        ledger.spend(2 * DEFAULT_BUDGET, 0);
        assert_eq!(admitted(&ledger, DEFAULT_BUDGET), [false; 4]);
        assert_eq!(admitted(&ledger, u64::MAX), [true; 4]);
        ledger.add_loops(2000);
        assert_eq!(admitted(&ledger, DEFAULT_BUDGET), [true; 4]);
    }
}
