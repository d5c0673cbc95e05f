//! Whole stencil codes: time steps of sweeps with borders and sources, pipelines through a temporary, blocks of a grid
//! and periodic grids.

use super::Generator;
use crate::nest::*;
use crate::operation::Operation::{Add, And, Least, Remainder, Subtract};
use crate::scalar::Scalar;

/// A local temporary has at most so many rows and columns, for the sake of the stack.
const LONGEST_TEMPORARY: i64 = 40;
const TEMPORARY: usize = 2;
/// The shortest constant period at which the model cuts off a border.
const PERIOD: i64 = 32;

pub(super) fn size(at: usize, shift: i64) -> Index {
    Index::of(Atom::Size(at), shift)
}

impl Generator<'_> {
    /// Declares three grids, and gives the function's body.
    pub(super) fn stencil(&mut self) -> Vec<Statement> {
        let element = self.random.pick(&[Scalar::F32, Scalar::F64, Scalar::U32]);
        let grid = Array::new(element, 2, self.random.pick(&[Shape::Flat, Shape::Rows]), Role::Data);
        self.kernel.size_type = self.random.pick(&[Scalar::I32, Scalar::I64]);
        self.kernel.arrays = vec![grid; 3];
        match self.random.below(6) {
            0 | 1 => self.time_steps(),
            2 | 3 => self.pipeline(),
            4 => self.grid_block(),
            _ => self.torus(),
        }
    }

    pub(super) fn cell(&self, array: usize, at: [Index; 2]) -> Element {
        Element { array, subscripts: at.map(Subscript::Index).into(), field: 0, ty: self.kernel.arrays[array].element }
    }

    pub(super) fn set(&mut self, to: Element, from: Vec<Element>) -> Statement {
        let ty = to.ty.arithmetic();
        let terms = from.into_iter().map(Expression::read);
        let value = terms.reduce(|sum, term| Expression::Apply(self.random.pick(&[Add, Subtract]), vec![sum, term]));
        Statement::Assign(Place::Element(to), None, ty, value.unwrap_or(Expression::Constant(3)))
    }

    /// Stays `margin` away from the borders, and reads neighbours.
    fn sweep(&mut self, to: usize, from: &[usize], margin: i64, most: Option<i64>) -> Statement {
        let (first, most) = (Index::constant(margin), most.map(|most| Index::constant(most - margin)));
        let ends = |at| [size(at, -margin)].into_iter().chain(most.clone()).collect();
        self.over(first.clone(), ends(0), |this, row| {
            vec![this.over(first, ends(1), |this, column| {
                let mut near = |&array: &usize| {
                    let at = [&row, &column].map(|index| index.plus(this.random.between(-1, 1)));
                    this.cell(array, at)
                };
                let from = from.iter().map(&mut near).collect();
                vec![this.set(this.cell(to, [row, column]), from)]
            })]
        })
    }

    /// A copy to a border's row or column, or a source at a point.
    fn between_sweeps(&mut self, array: usize) -> Statement {
        let across = self.random.below(3);
        if across == 2 {
            let at = [0, 1].map(|at| self.random.pick(&[size(2, 0), size(at, -2), Index::constant(1)]));
            return self.set(self.cell(array, at), Vec::new());
        }
        let lines = self.random.pick(&[[0, 1].map(Index::constant), [-1, -2].map(|shift| size(across, shift))]);
        self.over(Index::constant(0), vec![size(1 - across, 0)], |this, along| {
            let [to, from] = lines
                .map(|line| this.cell(array, if across == 0 { [line, along.clone()] } else { [along.clone(), line] }));
            vec![this.set(to, vec![from])]
        })
    }

    fn time_steps(&mut self) -> Vec<Statement> {
        let rotating = self.random.below(3);
        (1..=rotating).for_each(|twin| self.kernel.arrays[twin].twin = Some(0));
        self.kernel.variables.push(self.kernel.arrays[0].element);
        let steps = self.over(Index::constant(0), vec![size(2, 0)], |this, time| {
            let mut step = vec![this.sweep(0, &[1, 1, 2], 1, None)];
            for array in 0..2 {
                step.extend(this.random.chance(50).then(|| this.between_sweeps(array)));
            }
            if this.random.chance(35) {
                step.extend(this.residual());
            }
            step.extend((rotating == 0).then(|| this.sweep(1, &[0, 0], 1, None)));
            if this.kernel.arrays[2].shape == Shape::Rows && rotating < 2 {
                step.insert(this.random.below(step.len() + 1), this.rare_call(time));
            }
            step.into_iter().chain((1..=rotating).map(Statement::Swap)).collect()
        });
        vec![steps, self.hand_out(Place::Variable(0))]
    }

    /// A call that changes what the sweeps read, in a few of the steps.
    fn rare_call(&mut self, time: Index) -> Statement {
        let [(Atom::Name(step), _)] = time.terms[..] else { unreachable!("time is a counter") };
        let (left, right) = match self.random.chance(60) {
            true => (Index::of(Atom::Remainder(step, self.random.pick(&[3, 7, 8])), 0), Index::constant(2)),
            false => (time, size(1, -3)),
        };
        let call = Statement::MoveRow { array: 2, to: Index::constant(1), from: Index::constant(0), is_opaque: true };
        Statement::If(Condition::Indices(left, "==", right), vec![call], Vec::new())
    }

    /// A sum over the grid, which most steps start anew and few use.
    fn residual(&mut self) -> Vec<Statement> {
        let (total, ty) = (Place::Variable(0), self.kernel.variables[0].arithmetic());
        let start = Statement::Assign(total.clone(), None, ty, Expression::Constant(0));
        let sum = self.over(Index::constant(1), vec![size(0, -1)], |this, row| {
            vec![this.over(Index::constant(1), vec![size(1, -1)], |this, column| {
                vec![Statement::Assign(total.clone(), Some(Add), ty, Expression::read(this.cell(0, [row, column])))]
            })]
        });
        let corner = Place::Element(self.cell(0, [1, 1].map(Index::constant)));
        let fed = self.random.chance(20).then_some(Statement::Assign(corner, None, ty, Expression::Read(total)));
        self.random.chance(80).then_some(start).into_iter().chain([sum]).chain(fed).collect()
    }

    /// At times the second sweep reads what the first has not written, or something reads the temporary afterwards.
    fn pipeline(&mut self) -> Vec<Statement> {
        self.kernel.arrays[TEMPORARY].shape = Shape::Local;
        let (margin, most) = (self.random.pick(&[1, 2, 2, 2, 3]), Some(LONGEST_TEMPORARY));
        let reads = &[TEMPORARY; 3][..self.random.pick(&[1, 3, 3])];
        let mut body = vec![self.sweep(TEMPORARY, &[1, 1], 1, most), self.sweep(0, reads, margin, most)];
        if self.random.chance(20) {
            let row = self.new_name();
            let [to, from] =
                [0, TEMPORARY].map(|array| self.cell(array, [Index::of(Atom::Name(row), 0), Index::constant(2)]));
            body.extend([Statement::Let(row, Least, size(0, 0), Index::constant(3)), self.set(to, vec![from])]);
        }
        body
    }

    /// Some rows from a given one, which may or may not keep to the grid whose borders they test for.
    fn grid_block(&mut self) -> Vec<Statement> {
        let first = size(2, -self.random.between(0, 2));
        let end = self.random.pick(&[first.plus(9), size(1, 0)]);
        vec![self.over(first, vec![end], |this, row| {
            vec![this.over(Index::constant(0), vec![size(1, 0)], |this, column| {
                let [top, bottom, bulk] = [1, -1, 0].map(|shift| {
                    let from = vec![
                        this.cell(1, [row.plus(shift), column.clone()]),
                        this.cell(2, [row.clone(), column.clone()]),
                    ];
                    vec![this.set(this.cell(0, [row.clone(), column.clone()]), from)]
                });
                let below = Statement::If(Condition::Indices(row.clone(), "==", size(0, -1)), bottom, bulk);
                vec![Statement::If(Condition::Indices(row, "==", Index::constant(0)), top, vec![below])]
            })]
        })]
    }

    /// Neighbours in a row that wrap around by a mask, a constant or two remainders.
    fn torus(&mut self) -> Vec<Statement> {
        let kind = self.random.below(3);
        let period = if kind == 0 { Index::constant(PERIOD + self.random.between(0, 1)) } else { size(1, 0) };
        vec![self.over(Index::constant(0), vec![size(0, 0)], |this, row| {
            vec![this.over(Index::constant(0), vec![period.clone()], |this, column| {
                let (mut body, mut from) = (Vec::new(), Vec::new());
                for shift in [this.random.between(-3, 0), this.random.between(1, 3)] {
                    let steps = match kind {
                        0 => vec![(Add, period.clone()), (Remainder, period.clone())],
                        1 => vec![(And, period.plus(-1))],
                        _ => [Remainder, Add, Remainder].map(|step| (step, period.clone())).into(),
                    };
                    let wrapped = steps.into_iter().fold(column.plus(shift), |index, (operation, by)| {
                        let name = this.new_name();
                        body.push(Statement::Let(name, operation, index, by));
                        Index::of(Atom::Name(name), 0)
                    });
                    from.push(this.cell(1, [row.clone(), wrapped]));
                }
                body.push(this.set(this.cell(0, [row, column]), from));
                body
            })]
        })]
    }
}
