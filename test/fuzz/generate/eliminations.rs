//! Eliminations with row swaps and exits, whose other statements reach into the rows that wait for their updates.

use super::Generator;
use super::stencils::size;
use crate::nest::*;
use crate::operation::Operation::*;
use crate::scalar::Scalar;

const MATRIX: usize = 0;
const SIDE: usize = 1;
/// No trial has more rows than this mask keeps.
const ROW_MASK: i64 = 63;

fn assign(to: Place, ty: Scalar, value: Expression) -> Statement {
    Statement::Assign(to, None, ty.arithmetic(), value)
}

impl Generator<'_> {
    /// Declares the arrays, and gives the function's body.
    pub(super) fn elimination(&mut self) -> Vec<Statement> {
        let language = self.kernel.language;
        let integer = if language.is_c_family() { Scalar::U32 } else { Scalar::F64 };
        let (element, shape) =
            (self.random.pick(&[Scalar::F32, Scalar::F64, Scalar::F64, integer]), self.random.pick(language.shapes()));
        let shape = if shape == Shape::VariableLength && self.kernel.takes_struct { Shape::Flat } else { shape };
        let is_checked = shape.knows_length() && (!language.is_c_family() || self.random.chance(30));
        self.kernel.arrays =
            vec![Array { is_checked, ..Array::new(element, 2, shape, Role::Data) }, self.list(element, Role::Data)];
        let columns = self.random.pick(&[size(0, 0), size(0, 0), size(0, 1), size(1, 0)]);
        let total = self.new_variable(element);
        let mut body = vec![assign(total.clone(), element, Expression::Constant(0))];
        body.push(self.over(Index::constant(0), vec![size(0, 0)], |this, pivot| {
            let mut step = if shape == Shape::Rows && this.random.chance(50) {
                this.pointer_swap(&pivot)
            } else {
                this.element_swap(&pivot, &columns)
            };
            let diagonal = Expression::read(this.cell(MATRIX, [pivot.clone(), pivot.clone()]));
            let limit = Expression::Constant(this.random.pick(&[0, 0, 3, 1000, -1000]));
            let test = Condition::Data(
                element.arithmetic(),
                diagonal.into(),
                this.random.pick(&["==", "==", "<"]),
                limit.into(),
            );
            step.extend(
                this.random.chance(60).then(|| Statement::Leave(test, this.random.pick(&[Exit::Return, Exit::Break]))),
            );
            step.extend(this.intrusions(&pivot, &pivot, &columns, &total));
            step.push(this.row_updates(&pivot, &columns, &total));
            step.extend(this.intrusions(&pivot, &pivot, &columns, &total));
            step
        }));
        body.push(self.hand_out(total));
        body
    }

    /// The row comes from a search that the interpreter can follow.
    fn element_swap(&mut self, pivot: &Index, columns: &Index) -> Vec<Statement> {
        let (found, ty) = (self.new_variable(Scalar::I32), self.kernel.arrays[MATRIX].element);
        let search = self.over(pivot.plus(1), vec![size(0, 0)], |this, row| {
            let mixed =
                Expression::Apply(Multiply, [&row, &pivot.plus(3)].map(|it| Expression::Index(it.clone())).into());
            let bits = Expression::Apply(And, vec![mixed, Expression::Constant(this.random.pick(&[3, 7, 15]))]);
            let is_best = Condition::Data(Scalar::I32, bits.into(), "==", Expression::Constant(2).into());
            vec![Statement::If(is_best, vec![assign(found.clone(), Scalar::I32, Expression::Index(row))], Vec::new())]
        });
        let (kept, first) = (self.new_variable(ty), self.random.pick(&[Index::constant(0), pivot.clone()]));
        let swap = self.over(first, vec![columns.clone()], |this, column| {
            let own = this.cell(MATRIX, [pivot.clone(), column]);
            let mut other = own.clone();
            other.subscripts[0] = Subscript::Masked(Expression::Read(found.clone()).into(), ROW_MASK);
            vec![
                assign(kept.clone(), ty, Expression::read(own.clone())),
                assign(Place::Element(own), ty, Expression::read(other.clone())),
                assign(Place::Element(other), ty, Expression::Read(kept.clone())),
            ]
        });
        vec![assign(found, Scalar::I32, Expression::Index(pivot.clone())), search, swap]
    }

    /// Through a spare entry of the table. At times it is left unfinished, so that two entries have one row.
    fn pointer_swap(&mut self, pivot: &Index) -> Vec<Statement> {
        let (name, spare) = (self.new_name(), size(0, 0));
        let later = Statement::Let(name, Least, pivot.plus(self.random.between(1, 5)), size(0, -1));
        let other = Index::of(Atom::Name(name), 0);
        let moves = [(spare.clone(), pivot.clone()), (pivot.clone(), other.clone()), (other, spare)];
        let moves = moves.into_iter().take(self.random.pick(&[2, 3, 3, 3, 3]));
        let moves = moves.map(|(to, from)| Statement::MoveRow { array: MATRIX, to, from, is_opaque: false });
        [later].into_iter().chain(moves).collect()
    }

    fn row_updates(&mut self, pivot: &Index, columns: &Index, total: &Place) -> Statement {
        let (ty, takes_all_rows) = (self.kernel.arrays[MATRIX].element, self.random.chance(25));
        self.over(if takes_all_rows { Index::constant(0) } else { pivot.plus(1) }, vec![size(0, 0)], |this, row| {
            let below = this.cell(MATRIX, [row.clone(), pivot.clone()]);
            let scale = if ty.is_real() { Expression::Hundredths(3) } else { Expression::Constant(3) };
            let factor = if this.random.chance(40) { Place::Element(below.clone()) } else { this.new_variable(ty) };
            let mut body =
                vec![assign(factor.clone(), ty, Expression::Apply(Multiply, vec![Expression::read(below), scale]))];
            let first =
                this.random.pick(&[pivot.plus(1), pivot.plus(1), pivot.plus(1), pivot.clone(), Index::constant(0)]);
            let mut update = this.over(first, vec![columns.clone()], |this, column| {
                let [own, other] = [&row, pivot].map(|at| this.cell(MATRIX, [at.clone(), column.clone()]));
                let term = Expression::Apply(Multiply, vec![Expression::Read(factor.clone()), Expression::read(other)]);
                vec![Statement::Assign(
                    Place::Element(own),
                    Some(this.random.pick(&[Subtract, Add])),
                    ty.arithmetic(),
                    term,
                )]
            });
            if let Statement::For(update) = &mut update {
                update.counts_down = this.random.chance(10);
                update.is_inclusive = this.random.chance(20);
            }
            body.push(update);
            let [own, other] = [&row, pivot].map(|at| Element {
                subscripts: vec![Subscript::Index(at.clone())],
                ..this.cell(SIDE, [Index::default(), Index::default()])
            });
            body.extend(this.random.chance(40).then(|| this.set(own.clone(), vec![own, other])));
            let intrusions = this.intrusions(pivot, &row, columns, total);
            let is_chosen = Condition::Indices(row.clone(), "==", pivot.plus(this.random.between(1, 4)));
            let intrusions = if this.random.chance(70) {
                vec![Statement::If(is_chosen, intrusions, Vec::new())]
            } else {
                intrusions
            };
            let at = this.random.pick(&[0, body.len()]);
            body.splice(at..at, intrusions);
            let skipped = if takes_all_rows { pivot.clone() } else { Index::constant(this.random.between(3, 12)) };
            match this.random.chance(if takes_all_rows { 90 } else { 20 }) {
                true => vec![Statement::If(Condition::Indices(row, "!=", skipped), body, Vec::new())],
                false => body,
            }
        })
    }

    /// Reads and writes anywhere in the matrix, of single elements or along a row or a column.
    fn intrusions(&mut self, pivot: &Index, row: &Index, columns: &Index, total: &Place) -> Vec<Statement> {
        let ty = self.kernel.arrays[MATRIX].element;
        let touch = |this: &mut Self, at: [Index; 2]| {
            let cell = this.cell(MATRIX, at);
            match this.random.chance(50) {
                true => Statement::Assign(total.clone(), Some(Add), ty.arithmetic(), Expression::read(cell)),
                false => Statement::Assign(Place::Element(cell), Some(Add), ty.arithmetic(), Expression::Constant(1)),
            }
        };
        let intrusion = |this: &mut Self| {
            let own_row = this.random.pick(&[pivot.clone(), row.clone(), size(0, -1), Index::constant(5)]);
            let column = this.random.pick(&[pivot.clone(), columns.plus(-1), columns.plus(-2), Index::constant(9)]);
            match this.random.below(if row == pivot { 5 } else { 3 }) {
                0..3 => touch(this, [own_row, column]),
                3 => this.over(pivot.clone(), vec![columns.clone()], |this, along| vec![touch(this, [own_row, along])]),
                _ => this.over(pivot.clone(), vec![size(0, 0)], |this, down| vec![touch(this, [down, column])]),
            }
        };
        (0..self.random.pick(&[0, 0, 1, 1, 2])).map(|_| intrusion(self)).collect()
    }
}
