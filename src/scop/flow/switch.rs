//! Switches. LLVM makes them of chains of tests too, such as those for the first rows of a stencil.

use super::Edge;
use crate::llvm::{Block, Opcode, Value};
use crate::math::{Polyhedron, Term};
use crate::scop::symbolic::{Reader, View};
use crate::scop::{Form, Hazard, Reason, Rejection};

/// A switch of more cases than this is left to run.
const MOST_CASES: usize = 8;
/// So is one that would cut a statement into more parts than this.
const MOST_BORDER_PARTS: usize = 12;

impl Reader<'_> {
    /// Within a statement a switch becomes selects. One that picks among loops has to cut the domain, and one on a
    /// counter cuts off borders.
    pub(super) fn switch(&mut self, block: Block, domain: &[Polyhedron]) -> Result<Vec<Edge>, Rejection> {
        let layout = self.layout;
        let mut targets = block.successors();
        // A switch that covers every case has a default that is never taken.
        targets.retain(|to| !to.instructions()[0].is(Opcode::LLVMUnreachable));
        if !targets.iter().all(|&to| layout.is_forward(block, to)) {
            return Err(Reason::DataDependentExit.at(block.terminator()));
        }
        targets.sort_by_key(|&to| layout.position(to));
        targets.dedup();
        let picks_loops = targets.windows(2).any(|pair| {
            let [first, second] = [pair[0], pair[1]].map(|to| layout.loops_after(to));
            first.len() != second.len() || first.iter().any(|of| !second.contains(of))
        });
        let cuts = picks_loops || self.form != Form::Verbatim && self.is_counter(block.terminator().operand(0));
        let parts = cuts.then(|| self.parts_by_case(block, domain)).transpose()?.flatten();
        let Some(parts) = parts.filter(|parts| picks_loops || parts.len() <= MOST_BORDER_PARTS) else {
            self.flow.data_branches.push(block);
            return Ok(targets.into_iter().map(|to| Edge { to, domain: domain.to_vec() }).collect());
        };
        for (_, part) in parts.iter().filter(|(to, _)| !targets.contains(to)) {
            self.premises.never(part, Hazard::OtherPath)?;
        }
        let edge = |to: Block| {
            let own = parts.iter().filter(|part| part.0 == to).map(|part| part.1.clone());
            Ok(Edge { to, domain: self.premises.coalesce(own.collect())? })
        };
        targets.into_iter().map(edge).collect()
    }

    /// Whether a selector is a sum of counters and sizes.
    pub fn is_counter(&mut self, selector: Value) -> bool {
        let value = self.symbolic(selector, View::Wrapping).and_then(|value| value.single()?.offset.as_affine());
        value.is_some_and(|it| !it.is_invariant() && it.terms().iter().all(|(term, _)| matches!(term, Term::Var(_))))
    }

    /// Disjoint parts of the domain, each with the block that follows there; nothing if that depends on data.
    fn parts_by_case(
        &mut self,
        block: Block,
        domain: &[Polyhedron],
    ) -> Result<Option<Vec<(Block, Polyhedron)>>, Rejection> {
        let (selector, cases, targets) = (block.terminator().operand(0), block.case_values(), block.successors());
        let Some(bits) = selector.ty().int_bits().filter(|_| cases.len() <= MOST_CASES) else { return Ok(None) };
        let (mut parts, mut rest) = (Vec::new(), domain.to_vec());
        for (case, &to) in cases.into_iter().zip(&targets[1..]) {
            let Some(is_case) = self.equality([selector, case], bits) else { return Ok(None) };
            for piece in std::mem::take(&mut rest) {
                let Some(split) = self.split_if_affine(&is_case, &piece)? else { return Ok(None) };
                split
                    .into_iter()
                    .for_each(|(part, holds)| if holds { parts.push((to, part)) } else { rest.push(part) });
            }
        }
        parts.extend(rest.into_iter().map(|part| (targets[0], part)));
        Ok(Some(parts))
    }
}
