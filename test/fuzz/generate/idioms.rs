//! Groups of statements that belong together, and that chance alone would hardly ever write.

use super::{Feature, Generator};
use crate::language::Language;
use crate::nest::*;
use crate::operation::Operation::{self, *};
use crate::scalar::Scalar;

const CHAIN_LENGTHS: &[usize] = &[2, 2, 3, 3, 4, 6, 10, 32];

fn copy(to: Place, ty: Scalar, from: Place) -> Statement {
    Statement::Assign(to, None, ty.arithmetic(), Expression::Read(from))
}

impl Generator<'_> {
    pub(super) fn new_variable(&mut self, ty: Scalar) -> Place {
        self.kernel.variables.push(ty);
        Place::Variable(self.kernel.variables.len() - 1)
    }

    /// Stores a value of the type `ty` in some array that can take it.
    fn store(&mut self, ty: Scalar, value: Expression) -> Option<Statement> {
        let targets = self.arrays_where(|array| array.element.is_real() || !ty.is_real());
        let array = (!targets.is_empty()).then(|| self.random.pick(&targets).min(self.random.pick(&targets)))?;
        let array = if self.uses(Feature::MixedTypes, 85) { targets[0] } else { array };
        let element = self.element(array);
        let ty = element.ty.arithmetic();
        Some(Statement::Assign(Place::Element(element), self.update(ty), ty, value))
    }

    /// Starts a variable, folds a loop into it, and stores it as it goes or at the end, or folds it into another.
    pub(super) fn accumulation(&mut self) -> Vec<Statement> {
        let variable = self.random.below(self.kernel.variables.len());
        let (place, ty) = (Place::Variable(variable), self.kernel.variables[variable].arithmetic());
        let start = if self.random.chance(50) { Expression::Constant(0) } else { self.expression(ty, 0) };
        let is_running = self.random.chance(if self.has(Feature::MixedTypes) { 40 } else { 12 });
        let inner = self.for_loop(|generator| {
            let mut body = if generator.random.chance(20) { generator.block() } else { Vec::new() };
            body.push(generator.fold(place.clone(), ty, None));
            if is_running {
                body.extend(generator.store(ty, Expression::Read(place.clone())));
            }
            body
        });
        let mut block = vec![Statement::Assign(place.clone(), None, ty, start), Statement::For(inner)];
        if self.counters.len() > 1 && !self.is_in_helper && self.random.chance(20) {
            let total = self.new_variable(self.kernel.variables[variable]);
            block.push(self.fold(total.clone(), ty, Some(Expression::Read(place))));
            self.results.push(total);
        } else if !is_running {
            block.extend(self.store(ty, Expression::Read(place)));
        }
        block
    }

    fn fold(&mut self, place: Place, ty: Scalar, term: Option<Expression>) -> Statement {
        let (term, old) = (term.unwrap_or_else(|| self.expression(ty, 1)), Expression::Read(place.clone()));
        match self.random.below(10) {
            0 | 1 => {
                let extremum = Expression::Apply(self.random.pick(&[Least, Greatest]), vec![term, old]);
                Statement::Assign(place, None, ty, extremum)
            }
            2 if ty.is_real() => {
                let damped = Expression::Apply(Multiply, vec![old, Expression::Hundredths(50)]);
                Statement::Assign(place, None, ty, Expression::Apply(Add, vec![damped, term]))
            }
            _ => Statement::Assign(place, Some(self.operation(ty, &[Add])), ty, term),
        }
    }

    /// Saves an element, writes elsewhere or beside it, and puts the element back.
    pub(super) fn restore(&mut self) -> Vec<Statement> {
        let cell = self.target();
        let fields = self.kernel.arrays[cell.array].fields;
        let between = match fields > 1 && self.random.chance(60) {
            true => {
                let field = self.random.below(fields);
                self.assignment_to(Place::Element(Element { field, ..cell.clone() }))
            }
            false => self.assignment(),
        };
        let (ty, saved, cell) = (cell.ty, self.new_variable(cell.ty), Place::Element(cell));
        vec![copy(saved.clone(), ty, cell.clone()), between, copy(cell, ty, saved)]
    }

    /// A loop that hands each element to its next iteration. The first gets the element before, or one like it.
    pub(super) fn carry(&mut self) -> Vec<Statement> {
        let array = self.random.pick(&self.visible);
        let ty = self.kernel.arrays[array].element;
        let (previous, current, mut cell) = (self.new_variable(ty), self.new_variable(ty), None);
        let (is_early, row) = (!self.is_in_helper && self.random.chance(50), self.size());
        let mut inner = self.for_loop(|generator| {
            let mut element = Element { ty, ..generator.element(array) };
            let (last, rows) = element.subscripts.split_last_mut().expect("an array has a dimension");
            *last = Subscript::Index(Index::of(Atom::Name(generator.counters[generator.counters.len() - 1].0), 0));
            for subscript in rows {
                let is_fixed = is_early || generator.counters.len() == 1;
                let atom = if is_fixed { row } else { Atom::Name(generator.counters[0].0) };
                *subscript = Subscript::Index(Index::of(atom, 0));
            }
            let operation = if generator.dialect.wraps || ty.is_real() { Subtract } else { Greatest };
            let both =
                Expression::Apply(operation, [&current, &previous].map(|at| Expression::Read(at.clone())).into());
            let mut body = vec![copy(current.clone(), ty, Place::Element(element.clone()))];
            body.extend(generator.store(ty, both));
            body.push(copy(previous.clone(), ty, current.clone()));
            cell = Some(element);
            body
        });
        inner.lower.truncate(1);
        if is_early && inner.lower[0].terms.iter().any(|(atom, _)| !matches!(atom, Atom::Size(_))) {
            inner.lower[0] = Index::default();
        }
        let mut first = cell.expect("the body was made");
        let mut column = inner.lower[0].plus(self.random.pick(&[-1, -1, -1, -1, 0]));
        if let [.., Subscript::Index(row), _] = &mut first.subscripts[..]
            && matches!(self.kernel.arrays[array].shape, Shape::Pitched | Shape::Fixed)
            && self.random.chance(70)
        {
            (*row, column) = (row.plus(-1), column.plus(self.kernel.pitch));
        }
        *first.subscripts.last_mut().expect("an array has a dimension") = Subscript::Index(column);
        let before = self.new_variable(ty);
        let mut block = vec![copy(before.clone(), ty, Place::Element(first.clone()))];
        if is_early {
            self.kernel.body.append(&mut block);
        }
        if self.random.chance(60) {
            block.push(Statement::For(self.update_row(first)));
        }
        block.extend([copy(previous, ty, before), Statement::For(inner)]);
        block
    }

    fn update_row(&mut self, mut cell: Element) -> Loop {
        self.for_loop(|generator| {
            let counter = Atom::Name(generator.counters[generator.counters.len() - 1].0);
            *cell.subscripts.last_mut().expect("an array has a dimension") = Subscript::Index(Index::of(counter, 0));
            vec![generator.assignment_to(Place::Element(cell))]
        })
    }

    /// Three loops that update every element from those in the row and the column of a pivot.
    pub(super) fn pivots(&mut self) -> Option<Statement> {
        let array = *self.arrays_where(|array| array.rank == 2).first()?;
        let update = |generator: &mut Self| {
            let (cell, [k, i, j]) = (generator.element(array), [0, 1, 2].map(|at| generator.counters[at].0));
            let at = |counters: [usize; 2]| {
                let subscripts = counters.map(|own| Subscript::Index(Index::of(Atom::Name(own), 0))).into();
                Place::Element(Element { subscripts, ..cell.clone() })
            };
            let ty = cell.ty.arithmetic();
            let operands = [[i, k], [k, j]].map(|counters| Expression::Read(at(counters)));
            let term = Expression::Apply(generator.operation(ty, &[Add]), operands.into());
            let mut body = vec![generator.fold(at([i, j]), ty, Some(term))];
            body.extend(generator.random.chance(20).then(|| generator.assignment()));
            body
        };
        let around = |generator: &mut Self, inner: Loop| {
            let mut body = vec![Statement::For(inner)];
            if generator.random.chance(25) {
                body.insert(generator.random.below(2), generator.assignment());
            }
            body
        };
        let rows = |generator: &mut Self| {
            let columns = generator.for_loop(update);
            around(generator, columns)
        };
        Some(Statement::For(self.for_loop(|generator| {
            let rows = generator.for_loop(rows);
            around(generator, rows)
        })))
    }

    /// Clears `errno`, calls what may set it, and records it.
    pub(super) fn watch_errno(&mut self) -> Vec<Statement> {
        let array = self.array_with(Role::Status).or(self.array_with(Role::Errno)).expect("it was declared");
        let status = Element::count(&self.kernel, array, None);
        let clear = Statement::Assign(Place::Element(status.clone()), None, Scalar::U32, Expression::Constant(0));
        let call = Expression::Apply(self.random.pick(&[Root, Root, Root, Exponential]), vec![self.read(Scalar::F64)]);
        let mut block = Vec::from_iter(self.random.chance(70).then_some(clear));
        block.extend(self.store(Scalar::F64, call));
        if self.random.chance(75) {
            block.extend(self.store(Scalar::U32, Expression::read(status)));
        }
        block
    }

    /// One statement for all iterations, and one for those on one side of a diagonal, which misses a row or two.
    pub(super) fn triangle(&mut self) -> Vec<Statement> {
        let [outer, inner] = [0, self.counters.len() - 1].map(|at| Index::of(Atom::Name(self.counters[at].0), 0));
        let condition = Condition::Indices(inner.plus(self.random.between(0, 1)), self.random.pick(&["<", ">"]), outer);
        vec![self.assignment(), Statement::If(condition, vec![self.assignment()], Vec::new())]
    }

    pub(super) fn rare_branch(&mut self) -> Statement {
        let condition = self.rare_condition();
        let costly = |generator: &mut Self| {
            let root = Expression::Apply(Root, vec![Expression::Apply(Magnitude, vec![generator.read(Scalar::F64)])]);
            let quotient = Expression::Apply(Divide, vec![generator.read(Scalar::F64), root]);
            generator.store(Scalar::F64, quotient)
        };
        Statement::If(condition, (0..self.random.between(1, 2)).filter_map(|_| costly(self)).collect(), Vec::new())
    }

    pub(super) fn has_moved_counts(&self) -> bool {
        self.array_with(Role::Counts).is_some_and(|counts| self.kernel.arrays[counts].rank > 1)
    }

    /// A statement that uses the counts, under a condition that keeps it from those times when they are not there.
    pub(super) fn sheltered(&mut self, statement: impl FnOnce(&mut Self) -> Statement) -> Statement {
        let condition = match self.random.chance(if self.has_moved_counts() { 85 } else { 5 }) {
            true => Condition::Indices(Index::of(Atom::Name(self.counters[0].0), 0), ">", Index::constant(2)),
            false => self.rare_condition(),
        };
        self.is_sheltered = true;
        let statement = statement(self);
        self.is_sheltered = false;
        Statement::If(condition, vec![statement], Vec::new())
    }

    /// Reads sheltered counts for the last time.
    pub(super) fn release(&mut self) -> Vec<Statement> {
        let counts = self.array_with(Role::Counts).filter(|&counts| self.kernel.arrays[counts].rank == 1);
        let Some(counts) = counts.filter(|_| self.uses(Feature::Sheltered, 70)) else { return Vec::new() };
        let cell = Element::count(&self.kernel, counts, None);
        let kept = self.new_variable(cell.ty);
        self.results.push(kept.clone());
        vec![
            copy(kept, cell.ty, Place::Element(cell)),
            Statement::Release { array: counts, is_indirect: self.random.chance(60) },
        ]
    }

    pub(super) fn move_row(&mut self) -> Option<Statement> {
        let (array, to, from) = match self.array_with(Role::Counts).filter(|&at| self.kernel.arrays[at].rank > 1) {
            Some(counts) => (counts, Index::constant(0), Index::constant(1)),
            None => {
                let tables = self.arrays_where(|array| array.shape == Shape::Rows && array.rank > 1);
                let array =
                    (self.uses(Feature::MovedRows, 50) && !tables.is_empty()).then(|| self.random.pick(&tables))?;
                let row = Index::of(Atom::Name(self.counter()), 0);
                let rows = [row.plus(1), row, Index::constant(0), Index::constant(1)];
                (array, self.random.pick(&rows), self.random.pick(&rows))
            }
        };
        let is_opaque = self.random.chance(if self.has(Feature::Sheltered) { 70 } else { 20 });
        let statement = Statement::MoveRow { array, to, from, is_opaque };
        if is_opaque && self.random.chance(70) {
            return Some(Statement::If(self.switch(), vec![statement], Vec::new()));
        }
        Some(if self.random.chance(40) {
            Statement::If(self.condition(), vec![statement], Vec::new())
        } else {
            statement
        })
    }

    /// One loop over a few iterations at the start of a range, and one like it at the end.
    pub(super) fn bands(&mut self, mut first: Loop) -> Vec<Statement> {
        let mut second = if self.random.chance(70) { first.clone() } else { self.for_loop(Self::block) };
        let (size, width) = (self.random.below(SIZES), self.random.between(1, 4));
        let mut start = Index::of(Atom::Size(size), -width);
        first.upper = vec![Index::constant(width)];
        if self.random.chance(50) {
            let width = Atom::Size((size + 1) % SIZES);
            (first.upper[0], start.constant) = (Index::of(width, 0), 0);
            start.terms.push((width, -1));
        }
        (second.lower, second.upper) = (vec![start], vec![Index::of(Atom::Size(size), 0)]);
        vec![Statement::For(first), Statement::For(second)]
    }

    fn derive(&mut self, operation: Operation, left: Index, right: Index) -> (usize, Statement) {
        let name = self.new_name();
        (name, Statement::Let(name, operation, left, right))
    }

    /// An index that is held inside a range.
    pub(super) fn clamp(&mut self) -> Statement {
        let counter = Index::of(Atom::Name(self.counter()), 0);
        let (name, statement) = match (self.random.chance(50), self.size()) {
            (true, size) => self.derive(Least, counter.plus(1), Index::of(size, 0)),
            (false, _) => self.derive(Greatest, counter, Index::constant(2)),
        };
        self.derived.push(name);
        statement
    }

    /// Two bounds that rounds of minima and maxima derive from each other.
    pub(super) fn chain_of_bounds(&mut self) -> Vec<Statement> {
        let (mut pair, mut block) = ([Atom::Size(0), Atom::Size(1)], Vec::new());
        for round in 0..self.random.pick(CHAIN_LENGTHS) as i64 {
            let [x, y] = pair.map(|atom| Index::of(atom, 0));
            let (low, first) = self.derive(Least, x.clone(), y.plus(round));
            let (high, second) = self.derive(Greatest, y, x.plus(-round));
            block.extend([first, second]);
            (pair, self.derived) = ([Atom::Name(low), Atom::Name(high)], vec![low, high]);
        }
        block
    }

    /// Many links that each use the one before twice: a subscript, or a sum under conditions.
    pub(super) fn chain(&mut self) -> Vec<Statement> {
        let (length, mut block) = (self.random.pick(CHAIN_LENGTHS), Vec::new());
        if self.random.chance(50) {
            let mut name = self.counter();
            for round in 0..length as i64 {
                let parts = [Atom::Quotient(name, 2 * round + 3), Atom::Remainder(name, 2 * round + 5)];
                let (next, link) = self.derive(Add, Index::of(parts[0], 0), Index::of(parts[1], 0));
                block.push(link);
                name = next;
            }
            self.derived.push(name);
            return block;
        }
        let variable = self.random.below(self.kernel.variables.len());
        let ty = self.kernel.variables[variable].arithmetic();
        for _ in 0..length {
            let (add, term) = (self.operation(ty, &[Add]), self.read(ty));
            let mut link = Statement::Assign(Place::Variable(variable), Some(add), ty, term);
            for _ in 0..self.random.between(1, 2) {
                let limit = Expression::Constant(self.random.between(0, 3)).into();
                link = Statement::If(Condition::Data(ty, self.read(ty).into(), ">", limit), vec![link], Vec::new());
            }
            block.push(link);
        }
        block
    }

    /// Moves a loop into a helper, and calls that once or twice on sections of the arrays.
    pub(super) fn calls(&mut self) -> Vec<Statement> {
        let rank = self.random.pick(&[1, 1, 2]);
        let mut parents = self.arrays_where(|array| {
            let has_stride = matches!(array.shape, Shape::Flat | Shape::Vector | Shape::Pointer)
                || array.shape == Shape::VariableLength && self.kernel.language == Language::Fortran;
            let is_contiguous = !matches!(array.shape, Shape::Strided | Shape::Assumed);
            array.fields == 1
                && array.rank >= rank
                && array.twin.is_none()
                && if rank == 1 { is_contiguous } else { has_stride }
        });
        let Some(&first) = parents.first() else { return vec![Statement::For(self.for_loop(Self::block))] };
        let element = self.kernel.arrays[first].element;
        parents.retain(|&at| self.kernel.arrays[at].element == element);
        let is_rust = self.kernel.language == Language::Rust;
        let count = self.random.pick(&[2, 2, 3]).min(if is_rust { parents.len() } else { 3 });
        let is_restrict = !self.kernel.language.is_c_family() || self.random.chance(75);
        let section = Array { rank, is_restrict, lengths: vec![1; rank], ..self.list(element, Role::Section) };
        let sections: Vec<_> = (0..count).map(|_| self.add(section.clone())).collect();

        let outside = (self.visible.clone(), std::mem::take(&mut self.derived), std::mem::take(&mut self.recent));
        let depth = self.depth;
        (self.visible, self.is_in_helper, self.depth) = (sections.clone(), true, self.counters.len() + rank);
        let body = self.loops();
        ((self.visible, self.derived, self.recent), self.is_in_helper, self.depth) = (outside, false, depth);
        self.kernel.helpers.push(Helper { is_kept_apart: false, sections, names: self.counters.clone(), body });

        let mut call = |generator: &mut Self| {
            generator.random.shuffle(&mut parents);
            let section = |at: usize| {
                let array = parents[if is_rust || generator.random.chance(80) { at % parents.len() } else { 0 }];
                let leading = generator.kernel.arrays[array].rank - rank;
                let shift = if generator.random.chance(70) { (count - 1 - at) as i64 } else { 0 };
                Section {
                    array,
                    prefix: (0..leading).map(|_| Index::of(Atom::Name(generator.counter()), shift)).collect(),
                }
            };
            let sections = (0..count).map(section).collect();
            Statement::Call(generator.kernel.helpers.len() - 1, sections)
        };
        (0..self.random.pick(&[1, 1, 2])).map(|_| call(self)).collect()
    }
}
