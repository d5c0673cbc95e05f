//! Divisions by the run-time size of a group, of an index that moves by whole groups.

use super::{Reader, View};
use crate::llvm::{Opcode, Value};
use crate::math::Term;
use crate::scop::Form;
use crate::scop::Hazard;
use crate::scop::algebra::{Polynomial, Proviso, Symbolic};

impl Reader<'_> {
    /// The quotient or the remainder of `(row * n + group * size + member) / size`. Rows are assumed to hold whole groups.
    pub(super) fn in_groups(&mut self, division: Value, view: View) -> Option<Symbolic> {
        let (dividend, size) = (self.form == Form::Condensed).then(|| self.operand_pair(division, view))??;
        dividend.combine(&size, |dividend, size| {
            let (dividend, size) = (&dividend.offset, &size.offset);
            let (varying, fixed) = dividend.by_varying_term();
            // Without such a counter this is more likely a rescaling, as in `x * old / new`.
            let has_groups = varying.iter().any(|(_, step)| step.exactly_over(size).is_some());
            if !size.is_invariant() || size.degree() == 0 || size.sign() < 0 || !has_groups {
                return None;
            }
            let (mut whole, mut member) = (Polynomial::default(), Polynomial::default());
            let mut margins = vec![size.plus(-1), dividend.clone()];
            for (term, step) in varying {
                if step.degree() == 0 {
                    self.runs_through_group(&term, size).then_some(())?;
                    member = &member + &(&Polynomial::of(term) * &step);
                    continue;
                }
                let groups = self.premises.exact_quotient(&step, size)?;
                // The guard finds a remainder only in a quotient that it computes, and this one may cancel out later.
                margins.push(groups.scaled(step.sign()));
                whole = &whole + &(&Polynomial::of(term) * &groups);
            }
            let skipped = if fixed.is_zero() { fixed.clone() } else { self.premises.floor_quotient(&fixed, size)? };
            let rest = &member + &(&fixed - &(&skipped * size));
            margins.extend([rest.clone(), (size - &rest).plus(-1)].into_iter().filter(|_| !member.is_zero()));
            let is_quotient = division.is(Opcode::LLVMSDiv) || division.is(Opcode::LLVMUDiv);
            let result = Symbolic::integer(if is_quotient { &whole + &skipped } else { rest });
            let provisos = margins.into_iter().map(|margin| Proviso::non_negative(margin, Hazard::OtherPath));
            Some(provisos.fold(result, Symbolic::provided))
        })
    }

    /// Whether a term is a counter whose last value is a group's last member.
    fn runs_through_group(&mut self, term: &Term, size: &Polynomial) -> bool {
        let of = self.layout.loops.iter().copied().find(|&of| *term == Term::Var(self.layout.counter(of)));
        of.and_then(|of| self.last(of)).is_some_and(|last| last.single().is_some_and(|at| at.offset == size.plus(-1)))
    }
}
