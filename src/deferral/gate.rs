//! Puts the call of a deferral in front of its nest, which goes on wherever the call has left off.

use super::Deferral;
use super::copy::{MOST_ITERATIONS, result_type, ways};
use super::elimination::pivot_count;
use super::paces::First;
use crate::llvm::{Analyses, Builder, Loop, ScevKind, Value};

/// The constant by which LLVM knows a phi of the nest's header to move.
pub(super) fn step_of(analyses: &Analyses, nest: Loop, phi: Value) -> Option<i64> {
    phi.ty().bits().filter(|&bits| bits <= 64)?;
    let recurrence = analyses.evolution(phi).filter(|it| it.of_loop() == Some(nest))?;
    let [_, step] = recurrence.operands()[..] else { return None };
    step.value().filter(|_| step.kind() == ScevKind::Constant)?.as_int()
}

impl Deferral {
    /// The nest's loops, and the blocks and values of the source, stay valid for whatever is installed next.
    pub fn install(mut self) {
        let (nest, ways, result) = (self.nest, ways(self.nest), result_type(self.nest));
        let ((paces, exit), before) = (pivot_count(nest).expect("it has one"), nest.preheader().expect("it has one"));
        let builder = &Builder::before(before.terminator());
        builder.set_location(builder.location().or(nest.location()).or(before.function().unplaced()));
        let (passes, _) = First::new(&paces, builder, &|value| value).passes(exit);
        let is_large = builder.at_most(builder.index(self.least_pivots - 1), passes);

        let resume = before.split_off_end();
        before.terminator().erase();
        builder.move_to(before);
        // Even odds, so that LLVM never takes the original loops for cold.
        builder.continue_if(is_large, resume).set_metadata(c"prof", builder.context().branch_weights(1, 1));
        let outcome = builder.call(self.function, result, &self.imports);
        // The mask changes nothing, but tells LLVM that no counter wraps.
        let begun = builder.and(builder.field(outcome, 1), builder.index(MOST_ITERATIONS));
        let mut fields = 2..;
        let mut field = || builder.field(outcome, fields.next().expect("there is no last number"));
        let resumed: Vec<_> = ways[0].phis().into_iter().map(|phi| (phi, field())).collect();
        for (&exit, way) in ways[1..].iter().zip(1..) {
            exit.phis().into_iter().for_each(|phi| phi.add_incoming(field(), builder.block()));
            builder.continue_if(builder.differs(builder.field(outcome, 0), builder.index(way)), exit);
        }
        builder.jump(resume);

        // Counters restart from one number. With a start of its own for each, LLVM would not know that a row's loop begins
        // beyond the pivot's column, and would leave it scalar.
        let merging = Builder::before(resume.terminator());
        merging.set_location(None);
        let merged = |first: Value, later| merging.phi(first.ty(), &[(first, before), (later, builder.block())]);
        let begun = merged(builder.index(0), begun);
        let (counters, others): (Vec<_>, Vec<_>) = resumed.into_iter().zip(&self.steps).partition(|it| it.1.is_some());
        // All phis have to come first.
        for ((phi, value), step) in others.into_iter().chain(counters) {
            let at = phi.incoming().iter().position(|&(_, from)| from == resume).expect("it is the header's");
            let first = phi.operand(at);
            let start = match step.map(|step| merging.mul(begun, merging.index(step))) {
                Some(bytes) if phi.ty().is_pointer() => merging.offset(first, bytes),
                Some(gain) => merging.add(first, merging.resize(gain, phi.ty(), true)),
                None => merged(first, value),
            };
            phi.set_operand(at, start);
        }
        self.additions.functions.clear();
    }
}
