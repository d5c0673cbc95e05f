//! Puts the call of a deferral in front of its nest, which goes on wherever the call has left off.

use super::Deferral;
use super::copy::{result_type, ways};
use super::elimination::pivot_count;
use super::paces::First;
use crate::llvm::Builder;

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
        let mut fields = 1..;
        let mut field = || builder.field(outcome, fields.next().expect("there is no last number"));
        let resumed: Vec<_> = ways[0].phis().into_iter().map(|phi| (phi, field())).collect();
        for (&exit, way) in ways[1..].iter().zip(1..) {
            exit.phis().into_iter().for_each(|phi| phi.add_incoming(field(), builder.block()));
            builder.continue_if(builder.differs(builder.field(outcome, 0), builder.index(way)), exit);
        }
        builder.jump(resume);
        for (phi, value) in resumed {
            let at = phi.incoming().iter().position(|&(_, from)| from == resume).expect("it is the header's");
            let both = [(phi.operand(at), before), (value, builder.block())];
            let merging = Builder::before(resume.terminator());
            merging.set_location(None);
            phi.set_operand(at, merging.phi(phi.ty(), &both));
        }
        self.additions.functions.clear();
    }
}
