//! What the code on the way to the region says of its parameters: its branches, its assumptions and its ranges.

use crate::llvm::{Block, Value};
use crate::math::{Constraint, Polyhedron, Var};
use crate::plain::Intrinsic;
use crate::scop::algebra::{Algebraic, Test};
use crate::scop::symbolic::Reader;
use crate::scop::{Hazard, Reason, Rejection, Source};

const MOST_DOMINATORS: usize = 16;
/// A greater bound comes from a type or from the size of memory, and says nothing about a program's sizes.
const GREATEST_TELLING_BOUND: i64 = 1 << 29;

impl Reader<'_> {
    fn way_in(&self) -> Vec<Block> {
        let chain = std::iter::successors(Some(self.layout.region.entry), |&at| self.analyses.immediate_dominator(at));
        chain.take(MOST_DOMINATORS).collect()
    }

    pub(super) fn learn_entry_facts(&mut self) {
        for block in self.way_in() {
            let [from] = block.sources()[..] else { continue };
            if let Some(condition) = from.condition().and_then(|flag| self.condition(flag)) {
                let taken = if from.successors()[0] == block { condition } else { condition.negated() };
                let facts: Vec<_> = taken.conjuncts().iter().filter_map(|test| self.fact(test)).collect();
                self.premises.context.extend(facts);
            }
        }
    }

    /// Adds the ranges that LLVM knows of these parameters, and what `llvm.assume` says of several at once.
    ///
    /// This comes last, so that the shape of the model, by which scripts know it, does not depend on such hints.
    pub fn learn_limits(&mut self, sizes: &[Var]) -> Result<(), Rejection> {
        let mut facts: Vec<_> = sizes.iter().flat_map(|&size| self.limits_of(size)).collect();
        let instructions = self.way_in().into_iter().flat_map(Block::instructions);
        for assume in instructions.filter(|call| call.calls(Intrinsic::Assume)) {
            let relates = |value: Value| !value.is_constant() && !value.ty().is_pointer();
            let flag = assume.operand(0);
            if flag.int_predicate().is_some() && flag.operands().into_iter().all(relates) {
                let tests = self.condition(flag).map(|condition| condition.conjuncts()).unwrap_or_default();
                let is_of_sizes = |test: &&Test| test.vars().iter().all(|var| sizes.contains(var));
                facts.extend(tests.iter().filter(is_of_sizes).filter_map(|test| self.fact(test)));
            }
        }
        facts.retain(|fact| !self.premises.context.plainly_implies(fact));
        // The guard could never pass.
        if !facts.is_empty() && self.premises.is_empty(&Polyhedron::from_iter(facts.clone()))? {
            return Err(Reason::Inevitable(Hazard::OtherPath).into());
        }
        self.premises.context.extend(facts);
        Ok(())
    }

    fn limits_of(&self, size: Var) -> Vec<Constraint> {
        let Var::Param(param) = size else { return Vec::new() };
        let (of, is_signed) = match self.premises[param].source {
            Source::Extended { of, signed } => (of, signed),
            _ => (param, true),
        };
        let Source::Outside(value) = self.premises[of].source else { return Vec::new() };
        let value = self.analyses.handles.value(value);
        let Some((least, greatest)) = self.analyses.range(value, is_signed, &self.way_in()) else { return Vec::new() };
        let is_telling = |bound: &i64| bound.unsigned_abs() <= GREATEST_TELLING_BOUND as u64;
        let below =
            Some(least).filter(|least| *least > 0 && is_telling(least)).map(|least| Constraint::at_most(least, size));
        let above = Some(greatest).filter(is_telling).map(|greatest| Constraint::at_most(size, greatest));
        below.into_iter().chain(above).collect()
    }

    /// Only what is true without any assumption.
    fn fact(&self, test: &Test) -> Option<Constraint> {
        let Test::NonNegative(value) = test else { return None };
        let is_given = |var| match var {
            Var::Param(id) => {
                matches!(self.premises[id].source, Source::Constant(_) | Source::Outside(_) | Source::Extended { .. })
            }
            _ => false,
        };
        value.as_affine().filter(|_| value.vars().into_iter().all(is_given)).map(Constraint::non_negative)
    }
}
