//! Rewrites a model so that storage which it merely reuses no longer orders its iterations.

mod expansion;
mod inlining;
mod partial;
mod pivots;
mod residuals;
mod rolling;
mod scratch;
mod temporaries;

use crate::isl::{Failure, Solver};
use crate::math::{Affine, Constraint, LoopId, Var};
use crate::plain::Scalar;
use crate::scop::{Array, ArrayId, Node, Scop, Storage};
pub use expansion::{expanded, is_shared_scratch};
pub use inlining::inlined;
pub use partial::with_partial_results;
pub use pivots::{blocked, pivot_loop};
pub use residuals::pruned;
pub use rolling::rolled;
pub use scratch::privatized;
pub use temporaries::contracted;

impl Scop {
    fn add_variable(&mut self, name: String, ty: Scalar) -> ArrayId {
        let element_bytes = ty.bytes();
        self.arrays.push(Array { name, storage: Storage::Variable(ty), dims: Vec::new(), element_bytes });
        ArrayId(self.arrays.len() - 1)
    }

    fn add_loop_like(&mut self, other: LoopId) -> LoopId {
        self.loops.push(self[other].clone());
        LoopId(self.loops.len() - 1)
    }

    /// Puts a loop over chunks of `size` iterations around a loop, which then counts from zero in each, and returns it.
    fn chunk(&mut self, counter: LoopId, size: i64) -> LoopId {
        let (chunks, inside, var) = (self.add_loop_like(counter), self.inside(counter), Var::Iter(counter));
        let position = Affine::from(Var::Iter(chunks)) * size + var;
        let Some(depth) = self.statements[inside.start].loops.iter().position(|&own| own == counter) else {
            return chunks;
        };
        let has_copies = |array: ArrayId| {
            let mut accesses = self.statements.iter().flat_map(|statement| statement.body.accesses());
            matches!(self[array].storage, Storage::Variable(_))
                && accesses.all(|(_, it)| it.array != array || it.subscripts.get(depth) == Some(&var.into()))
        };
        let private: Vec<_> = (0..self.arrays.len()).map(ArrayId).map(has_copies).collect();
        for statement in &mut self.statements[inside] {
            statement.loops.insert(depth, chunks);
            let within = [Constraint::at_most(0, var), Constraint::less(var, size)];
            statement.domain = statement.domain.substitute(var, &position).with(within);
            statement.body = statement.body.map(&|other| (other == var).then(|| position.clone()));
            for access in statement.body.nodes.iter_mut().filter_map(Node::access_mut) {
                if private[access.array.0] {
                    access.subscripts.splice(depth..=depth, [Var::Iter(chunks).into(), var.into()]);
                }
            }
        }
        chunks
    }

    fn drop_empty_statements(&mut self, solver: &Solver) -> Result<(), Failure> {
        for at in (0..self.statements.len()).rev() {
            if solver.is_empty(&self.statements[at].domain.intersect(&self.context))? {
                self.statements.remove(at);
            }
        }
        Ok(())
    }

    /// The positions of the statements inside a loop.
    fn inside(&self, counter: LoopId) -> std::ops::Range<usize> {
        let is_inside = |statement: &crate::scop::Statement| statement.loops.contains(&counter);
        let first = self.statements.iter().position(is_inside).unwrap_or(0);
        first..first + self.statements[first..].iter().take_while(|statement| is_inside(statement)).count()
    }
}
