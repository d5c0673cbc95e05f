//! Rows of accumulators, which each iteration allocates or LLVM unrolls, and searches for the best of a row.

use super::stencils::size;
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
        let (length, size) = (self.random.pick(UNROLLED_LENGTHS), |at| size(at, 0));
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

    /// Declares a grid, and gives a search of each line that reads its best element through its position. At times the
    /// line is written afterwards, or during the search.
    pub(super) fn search_by_position(&mut self) -> Vec<Statement> {
        // The walk has to know each comparison, to follow the position.
        let (element, shape) =
            (self.random.pick(&[Scalar::I32, Scalar::I64]), self.random.pick(self.kernel.language.shapes()));
        let shape = if shape == Shape::VariableLength && self.kernel.takes_struct { Shape::Flat } else { shape };
        let grid = self.add(Array { is_checked: shape.knows_length(), ..Array::new(element, 2, shape, Role::Data) });
        let (found, places, ty) = (self.new_list(element), self.new_list(Scalar::I32), element.arithmetic());
        self.kernel.variables.push(self.random.pick(&[Scalar::I32, Scalar::I32, Scalar::I64]));
        let (position, across) = (Place::Variable(0), self.random.pick(&[0, 0, 1]));
        vec![self.over(Index::constant(0), vec![size(0, 0)], |this, line| {
            let cell = |along: Subscript| {
                let mut subscripts = vec![along, Subscript::Index(line.clone())];
                subscripts.rotate_left(across);
                Place::Element(Element { array: grid, subscripts, field: 0, ty: element })
            };
            let best = || Expression::Read(cell(Subscript::Kept(0)));
            let moved = |to: Index| Statement::Assign(position.clone(), None, Scalar::U64, Expression::Index(to));
            let first = Index::constant(this.random.between(0, 1));
            let search = this.over(first.clone(), vec![size(1, 0)], |this, at| {
                let here = cell(Subscript::Index(at.clone()));
                let operator = this.random.pick(&["<", "<=", ">", ">="]);
                let test = Condition::Data(ty, Expression::Read(here.clone()).into(), operator, best().into());
                let written =
                    this.random.chance(10).then_some(Statement::Assign(here, None, ty, Expression::Constant(3)));
                [Statement::If(test, vec![moved(at)], Vec::new())].into_iter().chain(written).collect()
            });
            let mut after = vec![Statement::Assign(found(line.clone()), None, ty, best())];
            if this.random.chance(30) {
                let start = Statement::Assign(cell(Subscript::Index(first)), None, ty, Expression::Constant(7));
                after.insert(this.random.below(2), start);
            }
            after.push(Statement::Assign(places(line.clone()), None, Scalar::U32, Expression::Read(position.clone())));
            [vec![moved(Index::default()), search], after].concat()
        })]
    }
}
