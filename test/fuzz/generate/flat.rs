//! Time steps in which one loop passes over all cells of a grid that another sweeps by rows.

use super::Generator;
use super::stencils::size;
use crate::nest::*;
use crate::operation::Operation::{Add, Least, Multiply, Subtract};
use crate::scalar::Scalar;

/// More steps would only use up a trial's statements.
const MOST_STEPS: i64 = 3;

impl Generator<'_> {
    /// Declares two grids, and gives the function's body.
    pub(super) fn flat_passes(&mut self) -> Vec<Statement> {
        let ty = self.random.pick(&[Scalar::F32, Scalar::F64]);
        let ([old, new], mut body) = ([(); 2].map(|()| self.new_list(ty)), Vec::new());
        let width = if self.random.chance(75) { size(1, 0) } else { Index::constant(self.kernel.pitch) };
        let steps = Index::of(self.bind(&mut body, Least, size(2, 0), Index::constant(MOST_STEPS)), 0);
        let mut cells = Index::of(self.bind(&mut body, Multiply, size(0, 0), width.clone()), 0);
        match self.random.below(6) {
            // A length of its own, which for some sizes is no whole number of rows.
            0 | 1 => {
                let most = Index { terms: vec![(Atom::Size(2), 64)], constant: 0 };
                cells = Index::of(self.bind(&mut body, Least, cells, most), 0);
            }
            2 => cells = cells.plus(self.random.pick(&[-1, 1])),
            _ => {}
        }
        let time = self.upto(steps, |this, _| {
            let sweep = this.over(Index::constant(1), vec![size(0, -1)], |this, row| {
                let mut block = Vec::new();
                let starts = [0, this.random.between(-1, 1)]
                    .map(|by| this.bind(&mut block, Multiply, row.plus(by), width.clone()));
                block.push(this.within([vec![Index::constant(1)], vec![width.plus(-1)]], |this, column| {
                    let [at, near] =
                        starts.map(|start| Index { terms: vec![(start, 1), (Atom::Name(column), 1)], constant: 0 });
                    let terms = [near, at.plus(this.random.between(-1, 1))].map(|at| Expression::Read(old(at)));
                    vec![Statement::Assign(new(at), None, ty, Expression::Apply(Subtract, terms.into()))]
                }));
                block
            });
            // LLVM makes `memset` and `memcpy` of some of these.
            let first = Index::constant(this.random.pick(&[0, 0, 0, 0, 1]));
            let pass = this.over(first, vec![cells], |this, at| {
                vec![match this.random.below(4) {
                    0 => Statement::Assign(new(at), None, ty, Expression::Constant(0)),
                    kind => {
                        Statement::Assign(old(at.clone()), (kind > 1).then_some(Add), ty, Expression::Read(new(at)))
                    }
                }]
            });
            if this.random.chance(65) { vec![sweep, pass] } else { vec![pass, sweep] }
        });
        body.push(time);
        body
    }
}
