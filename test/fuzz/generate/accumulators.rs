//! Rows of accumulators, which each iteration allocates or LLVM unrolls, and searches for the best of a row.

use super::{Feature, Generator};
use crate::nest::*;
use crate::operation::Operation::{Add, Divide, Multiply, Subtract};
use crate::scalar::Scalar;

const ROW: usize = 2;
/// The function declares the row too, on its stack.
const LONGEST_ROW: i64 = 40;
const UNROLLED_LENGTHS: &[i64] = &[4, 5, 8, 8, 9, 16];

impl Generator<'_> {
    /// Declares two grids and a row, and gives a body that fills the row, adds to it and stores it in each iteration.
    pub(super) fn row_of_sums(&mut self) -> Vec<Statement> {
        use Allocation::*;
        let element = self.random.pick(&[Scalar::F32, Scalar::F64, Scalar::U32]);
        let grid = Array::new(element, 2, self.random.pick(&[Shape::Flat, Shape::Flat, Shape::Pitched]), Role::Data);
        self.kernel.size_type = self.random.pick(&[Scalar::I32, Scalar::I64]);
        self.kernel.arrays = vec![grid.clone(), grid, Array::new(element, 1, Shape::Local, Role::Data)];
        let (length, size) = (self.random.pick(UNROLLED_LENGTHS), |at| Index::of(Atom::Size(at), 0));
        let allocation = self.has(Feature::Locals).then(|| self.random.pick(&[Stack, Heap, Zeros]));
        let ends = match allocation {
            Some(_) => vec![size(1), Index::constant(LONGEST_ROW)],
            None => vec![Index::constant(length)],
        };
        let sum =
            |at: &Index| Element { array: ROW, subscripts: vec![Subscript::Index(at.clone())], field: 0, ty: element };
        let (zero, is_across) = (Index::constant(0), allocation.is_none() && self.random.chance(50));
        vec![self.over(zero.clone(), vec![size(0)], |this, row| {
            // The copies of an unrolled loop are the columns of one row, or a block of rows.
            let place = |copy: &Index, column: &Index| match is_across {
                true => {
                    [Index { terms: vec![(row.terms[0].0, length), copy.terms[0]], ..copy.clone() }, column.clone()]
                }
                false => [row.clone(), copy.clone()],
            };
            let mut body = Vec::from_iter(allocation.map(|how| Statement::Allocate(ROW, how, size(1))));
            let first = if allocation == Some(Zeros) { this.random.between(0, 1) } else { 0 };
            body.push(this.over(Index::constant(first), ends.clone(), |this, copy| {
                let from = this.random.chance(60).then(|| this.cell(1, place(&copy, &zero)));
                vec![this.set(sum(&copy), Vec::from_iter(from))]
            }));
            let (shift, lag) = (this.random.pick(&[0, 0, 0, 1]), i64::from(this.random.chance(15)));
            body.push(this.over(zero.clone(), vec![size(2)], |this, step| {
                vec![this.over(Index::constant(lag), ends.clone(), |this, copy| {
                    let own = if is_across { place(&copy, &step) } else { [step.clone(), copy.plus(shift)] };
                    let from = [own, [row.clone(), step]].map(|at| Expression::read(this.cell(1, at)));
                    let terms = vec![Expression::read(sum(&copy.plus(-lag))), Expression::Apply(Multiply, from.into())];
                    vec![Statement::Assign(Place::Element(sum(&copy)), None, element, Expression::Apply(Add, terms))]
                })]
            }));
            body.push(this.over(zero.clone(), ends, |this, copy| {
                let neighbour = copy.plus(this.random.pick(&[0, 0, 0, 1]));
                let old = this.random.chance(50).then(|| this.cell(0, place(&neighbour, &zero)));
                vec![this.set(this.cell(0, place(&copy, &zero)), [sum(&copy)].into_iter().chain(old).collect())]
            }));
            body
        })]
    }

    /// A loop that keeps the best of its terms, and at times its position, in variables or in memory.
    pub(super) fn search(&mut self) -> Vec<Statement> {
        let [best, position] = [(); 2].map(|()| {
            if !self.counters.is_empty() && self.random.chance(40) {
                return Place::Element(self.target());
            }
            let array = self.random.pick(&self.visible);
            let variable = self.new_variable(self.kernel.arrays[array].element);
            self.results.push(variable.clone());
            variable
        });
        let [ty, position_type] = [&best, &position].map(|place| self.kernel.type_of(place).arithmetic());
        let inner = self.for_loop(|this| {
            // Quotients of small whole numbers tie, and are NaNs, infinities and zeros of either sign.
            let operation = if ty.is_real() { Divide } else { this.operation(ty, &[Subtract]) };
            let term = Expression::Apply(operation, vec![this.read(ty), this.read(ty)]);
            let mut sides = [term.clone(), Expression::Read(best.clone())].map(Box::new);
            sides.rotate_left(this.random.below(2));
            let [left, right] = sides.clone();
            let test = Condition::Data(ty, left, this.random.pick(&["<", "<=", ">", ">="]), right);
            if this.random.chance(35) {
                let [then, otherwise] = sides;
                return vec![Statement::Assign(best.clone(), None, ty, Expression::Choose(test, then, otherwise))];
            }
            let now = Expression::Index(Index::of(Atom::Name(this.counters[this.counters.len() - 1].0), 0));
            let mut updates = vec![Statement::Assign(best.clone(), None, ty, term)];
            updates
                .extend(this.random.chance(70).then(|| Statement::Assign(position.clone(), None, position_type, now)));
            let search = Statement::If(test, updates, Vec::new());
            vec![if this.random.chance(20) {
                Statement::If(this.condition(), vec![search], Vec::new())
            } else {
                search
            }]
        });
        vec![Statement::For(inner)]
    }
}
