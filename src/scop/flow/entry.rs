//! What the branches on the way to the region say of its parameters.

use crate::math::{Constraint, Var};
use crate::scop::Source;
use crate::scop::symbolic::{Condition, Piecewise, Reader, Test};

const MOST_DOMINATORS: usize = 16;

impl Reader<'_> {
    pub(super) fn learn_entry_facts(&mut self) {
        let analyses = self.analyses;
        let chain = std::iter::successors(Some(self.layout.region.entry), |&at| analyses.immediate_dominator(at));
        for block in chain.take(MOST_DOMINATORS) {
            let [from] = block.sources()[..] else { continue };
            if let Some(condition) = from.condition().and_then(|flag| self.condition(flag)) {
                self.learn(&if from.successors()[0] == block { condition } else { condition.negated() });
            }
        }
    }

    /// Takes in only what is true without any assumption.
    fn learn(&mut self, condition: &Condition) {
        match condition {
            Piecewise::If(choice, rest, never) if **never == Condition::known(false) => {
                self.learn(choice);
                self.learn(rest);
            }
            Piecewise::If(choice, never, rest) if **never == Condition::known(false) => {
                self.learn(&choice.negated());
                self.learn(rest);
            }
            Piecewise::Just(Test::NonNegative(value)) => {
                let is_given = |var| matches!(var, Var::Param(id) if matches!(self.premises[id].source, Source::Outside(_) | Source::Extended { .. }));
                let fact = value.as_affine().filter(|_| value.vars().into_iter().all(is_given));
                self.premises.context.extend(fact.map(Constraint::non_negative));
            }
            _ => {}
        }
    }
}
