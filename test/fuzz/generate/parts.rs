//! The plain loops, indices and lists that whole idioms are put together from.

use super::Generator;
use crate::nest::*;
use crate::operation::Operation;
use crate::scalar::Scalar;

impl Generator<'_> {
    pub(super) fn over(
        &mut self,
        lower: Index,
        upper: Vec<Index>,
        body: impl FnOnce(&mut Self, Index) -> Vec<Statement>,
    ) -> Statement {
        self.within([vec![lower], upper], |this, counter| body(this, Index::of(Atom::Name(counter), 0)))
    }

    pub(super) fn upto(&mut self, end: Index, body: impl FnOnce(&mut Self, usize) -> Vec<Statement>) -> Statement {
        self.within([vec![Index::default()], vec![end]], body)
    }

    /// A loop from the greatest of some starts to before the least of some ends.
    pub(super) fn within(
        &mut self,
        [lower, upper]: [Vec<Index>; 2],
        body: impl FnOnce(&mut Self, usize) -> Vec<Statement>,
    ) -> Statement {
        let (counter, ty) = (self.new_name(), self.kernel.size_type);
        self.counters.push((counter, ty));
        let body = body(self, counter);
        self.counters.pop();
        Statement::For(Loop {
            counter,
            ty,
            lower,
            upper,
            step: 1,
            counts_down: false,
            is_inclusive: false,
            wish: None,
            body,
        })
    }

    /// Adds the definition of an index to a block.
    pub(super) fn bind(&mut self, block: &mut Vec<Statement>, operation: Operation, left: Index, right: Index) -> Atom {
        let own = self.new_name();
        block.push(Statement::Let(own, operation, left, right));
        Atom::Name(own)
    }

    /// A new list, as a function from an index to its element.
    pub(super) fn new_list(&mut self, ty: Scalar) -> impl Fn(Index) -> Place + use<> {
        let array = self.add(self.list(ty, Role::Data));
        move |index| Place::Element(Element { array, subscripts: vec![Subscript::Index(index)], field: 0, ty })
    }
}
