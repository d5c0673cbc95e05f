//! Loops, their bounds, and the statements in them.

use super::{Feature, Generator};
use crate::language::Language;
use crate::nest::*;
use crate::operation::Operation;
use crate::scalar::Scalar;

impl Generator<'_> {
    /// What stands in the place of one loop.
    pub(super) fn loops(&mut self) -> Vec<Statement> {
        let is_innermost = self.counters.len() + 1 == self.depth;
        if !self.is_in_helper && !self.counters.is_empty() && self.uses(Feature::Helpers, 80) {
            return self.calls();
        }
        if let Some(nest) =
            (self.counters.is_empty() && self.uses(Feature::Pivots, 80)).then(|| self.pivots()).flatten()
        {
            return vec![nest];
        }
        if self.counters.is_empty() && self.uses(Feature::Divisors, 80) {
            return vec![self.divided_nest()];
        }
        if is_innermost && !self.is_in_helper && self.uses(Feature::Searches, 85) {
            return self.search();
        }
        if is_innermost && self.uses(Feature::Carries, 85) {
            return self.carry();
        }
        let is_sum = self.random.chance(
            if [Feature::Pragmas, Feature::Formulas, Feature::MixedTypes].into_iter().any(|each| self.has(each)) {
                55
            } else {
                20
            },
        );
        if is_innermost && !self.counters.is_empty() && is_sum {
            return self.accumulation();
        }
        if !self.counters.is_empty()
            && !self.is_sheltered
            && self.uses(Feature::Sheltered, if self.has_moved_counts() { 75 } else { 10 })
        {
            return vec![self.sheltered(|generator| Statement::For(generator.for_loop(Self::block)))];
        }
        let inner = self.for_loop(Self::block);
        if self.uses(Feature::Bands, 50) {
            return self.bands(inner);
        }
        if !self.counters.is_empty() && self.rarely(5) {
            return vec![Statement::If(self.condition(), vec![Statement::For(inner)], Vec::new())];
        }
        vec![Statement::For(inner)]
    }

    fn bound(&mut self, is_upper: bool) -> Index {
        let shift = if self.random.chance(25) { self.random.between(1, 2) } else { 0 };
        if let Some(count) = self.count(if is_upper { 60 + 30 * usize::from(self.is_sheltered) } else { 4 }) {
            return Index::of(count, 0);
        }
        if let Some(length) = self.length().filter(|_| is_upper && self.random.chance(25)) {
            return Index::of(length, 0);
        }
        if is_upper && !self.derived.is_empty() && self.random.chance(70) {
            return Index::of(Atom::Name(self.random.pick(&self.derived)), 0);
        }
        if !self.counters.is_empty() && self.random.chance(12) {
            let mut bound = Index::of(Atom::Name(self.counter()), shift);
            match self.rarely(25).then(|| self.random.below(4)) {
                Some(0) => bound.terms[0].1 = 2,
                Some(1) => bound.terms[0].0 = Atom::Quotient(self.counter(), 2),
                Some(2) => bound.terms = vec![(self.size(), 1), (Atom::Name(self.counter()), -1)],
                Some(_) => bound.constant = self.random.between(-3, 9),
                None => {}
            }
            return bound;
        }
        let is_pitched = !self.arrays_where(|array| matches!(array.shape, Shape::Pitched | Shape::Fixed)).is_empty();
        match is_upper {
            true if self.uses(Feature::Formulas, if self.counters.is_empty() { 80 } else { 20 })
                || is_pitched && self.random.chance(if self.has(Feature::Carries) { 85 } else { 40 }) =>
            {
                Index::constant(self.kernel.pitch)
            }
            true if self.random.chance(8) => Index::constant(self.random.pick(&[2, 3, 4, 5, 16, 19, 33])),
            true => Index::of(self.size(), -shift),
            false if self.rarely(5) => Index::of(self.size(), -self.random.between(0, 20)),
            false => Index::constant(shift),
        }
    }

    pub(super) fn for_loop(&mut self, body: impl FnOnce(&mut Self) -> Vec<Statement>) -> Loop {
        use Scalar::*;
        let [lower, upper] = [false, true].map(|is_upper| {
            let count = if self.rarely(6) { 2 } else { 1 };
            (0..count).map(|_| self.bound(is_upper)).collect()
        });
        let spans = self.array_with(Role::Counts).filter(|_| self.counters.len() > 1 && self.uses(Feature::Picks, 70));
        let (lower, upper) = match spans.zip(self.counters.last()) {
            Some((table, row)) => (vec![Index::constant(0)], vec![Index::of(Atom::Load(table, Some(row.0)), 0)]),
            None => (lower, upper),
        };
        let size_type = self.kernel.size_type;
        let is_odd = self.kernel.language == Language::C && !size_type.is_unsigned() && self.rarely(12);
        let ty = if is_odd { self.random.pick(&[I32, I64, I64, I16, U16, U8, I8]) } else { size_type };
        let counts_down = self.rarely(15);
        let step = if self.rarely(10) && !(counts_down && ty.is_unsigned()) { self.random.between(2, 4) } else { 1 };
        let (counter, is_inclusive) = (self.new_name(), self.random.chance(12));
        let (recent, derived) = (self.recent.len(), self.derived.clone());
        self.counters.push((counter, ty));
        let body = body(self);
        let wish = self.uses(Feature::Pragmas, if self.counters.len() == self.depth { 90 } else { 25 }).then(|| {
            use Pragma::*;
            // The walk follows one promise about aliasing at a time, and a helper may make one too.
            // Flang fails on an OpenMP loop whose counter has 64 bits.
            let simd = if self.is_in_helper || self.kernel.language == Language::Fortran && ty == I64 {
                Vectorize
            } else {
                Simd
            };
            self.random.pick(&[simd, simd, simd, simd, Vectorize, Vectorize, NoVectorize, Unroll, NoUnroll])
        });
        self.counters.pop();
        self.recent.truncate(recent);
        self.derived = derived;
        Loop { counter, ty, lower, upper, step, counts_down, is_inclusive, wish, body }
    }

    pub(super) fn block(&mut self) -> Vec<Statement> {
        let mut block = Vec::new();
        if self.counters.len() >= self.depth {
            block.extend(self.rarely(6).then(|| self.clamp()));
            if self.uses(Feature::Chains, 60) {
                block.extend(self.chain());
            }
            (0..self.random.pick(&[1, 1, 1, 1, 1, 2, 2, 3])).for_each(|_| block.extend(self.statements()));
        } else {
            for _ in 0..self.random.pick(&[1, 1, 1, 1, 1, 1, 2]) {
                if self.random.chance(12) {
                    block.extend(self.statements());
                }
                block.extend(self.loops());
            }
            if self.random.chance(10) {
                block.extend(self.statements());
            }
        }
        let is_outermost = self.counters.len() == 1 && !self.is_in_helper;
        let mut extras = Vec::from_iter(is_outermost.then(|| self.move_row()).flatten());
        if self.rarely(3) || self.uses(Feature::Exits, if is_outermost { 75 } else { 20 }) {
            extras.push(self.leave());
        }
        if let Some(counts) = self.array_with(Role::Counts).filter(|_| self.uses(Feature::Counts, 6)) {
            let cell = Element::count(&self.kernel, counts, None);
            let (ty, value) = (cell.ty.arithmetic(), Index::of(self.size(), -1));
            extras.push(Statement::Assign(Place::Element(cell), None, ty, Expression::Index(value)));
        }
        for extra in extras {
            let is_first = self.random.chance(if self.has(Feature::Sheltered) { 0 } else { 40 });
            block.insert(if is_first { 0 } else { block.len() }, extra);
        }
        if is_outermost && self.depth > 1 && self.kernel.arrays[1].twin.is_some() {
            block.push(Statement::Swap(1));
        }
        block
    }

    fn leave(&mut self) -> Statement {
        let counter = Index::of(Atom::Name(self.counters[self.counters.len() - 1].0), 0);
        let condition = match self.random.chance(25) {
            true => self.rare_condition(),
            false => Condition::Indices(counter, self.random.pick(&[">=", "=="]), Index::of(self.size(), 0)),
        };
        let furthest = if self.is_in_helper { Exit::Break } else { Exit::Return };
        Statement::Leave(condition, self.random.pick(&[Exit::Continue, Exit::Break, furthest, furthest]))
    }

    /// What stands in the place of one assignment.
    pub(super) fn statements(&mut self) -> Vec<Statement> {
        if self.uses(Feature::Restores, 75) {
            return self.restore();
        }
        if self.uses(Feature::Errno, 75) && !self.is_in_helper {
            return self.watch_errno();
        }
        if !self.is_sheltered && self.uses(Feature::Sheltered, 85) {
            return vec![self.sheltered(Self::assignment)];
        }
        if self.uses(Feature::RareBranches, 75) {
            return vec![self.rare_branch()];
        }
        if self.counters.len() > 1 && self.uses(Feature::MovedRows, 60) {
            return self.triangle();
        }
        if self.rarely(15) || self.uses(Feature::Threads, 80) || self.uses(Feature::Pragmas, 15) {
            let otherwise = if self.random.chance(30) { vec![self.assignment()] } else { Vec::new() };
            return vec![Statement::If(self.condition(), vec![self.assignment()], otherwise)];
        }
        vec![self.assignment()]
    }

    pub(super) fn assignment(&mut self) -> Statement {
        let place = match self.rarely(18) {
            true => Place::Variable(self.random.below(self.kernel.variables.len())),
            false => Place::Element(self.target()),
        };
        self.assignment_to(place)
    }

    pub(super) fn assignment_to(&mut self, place: Place) -> Statement {
        use Operation::*;
        let target = self.kernel.type_of(&place);
        let ty = if target.is_real() && self.rarely(10) { Scalar::F64 } else { target.arithmetic() };
        let operation = match self.rarely(15) {
            true if target.is_real() => Some(self.random.pick(&[Subtract, Multiply])),
            true => Some(self.operation(ty, &[Subtract, Multiply, Xor, Or])),
            false => self.update(ty),
        };
        let depth = self.random.pick(&[0, 1, 1, 1, 1, 2]);
        Statement::Assign(place, operation, ty, self.expression(ty, depth))
    }

    /// An assignment adds about as often as it overwrites. Memory that changes its type has to be overwritten.
    pub(super) fn update(&mut self, ty: Scalar) -> Option<Operation> {
        let adds = self.random.chance(if self.has(Feature::MixedTypes) { 10 } else { 50 });
        adds.then(|| self.operation(ty, &[Operation::Add]))
    }
}
