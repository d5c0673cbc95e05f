//! A kernel's arrays and variables, and the elements that its statements pick.

use super::{Feature, Generator};
use crate::language::Language;
use crate::nest::*;
use crate::scalar::Scalar;

/// Only so many of a kernel's first accesses get subscripts that data pick.
const PICKED_ACCESSES: usize = 6;

impl Generator<'_> {
    pub(super) fn declare(&mut self) {
        let language = self.kernel.language;
        let (types, shapes) = (language.elements(), language.shapes());
        let usual_type = match () {
            _ if self.has(Feature::Formulas) || self.has(Feature::RareBranches) || self.has(Feature::Errno) => {
                self.random.pick(&[Scalar::F32, Scalar::F64])
            }
            _ if self.uses(Feature::Counts, 60) => Scalar::I32,
            _ => self.random.pick(types),
        };
        let usual_shape = match language {
            _ if self.has(Feature::MovedRows) => Shape::Rows,
            Language::C | Language::Cxx if self.uses(Feature::Carries, 60) => {
                self.random.pick(&[Shape::Pitched, Shape::Fixed])
            }
            Language::C | Language::Cxx if self.uses(Feature::Counts, 50) => Shape::Rows,
            Language::C | Language::Cxx if self.uses(Feature::MixedTypes, 70) || self.uses(Feature::Restores, 40) => {
                Shape::Flat
            }
            Language::Cxx if self.uses(Feature::Exits, 50) => Shape::Vectors,
            Language::Fortran if self.uses(Feature::Helpers, 60) || self.rarely(25) => Shape::Pointer,
            _ => self.random.pick(shapes),
        };
        let is_restrict = language.is_c_family() && self.random.chance(15);
        let is_checked = language == Language::Rust || self.random.chance(50);
        let is_in_place = self.uses(Feature::MixedTypes, 80) || self.uses(Feature::Restores, 70);
        let usual_rank = is_in_place.then(|| self.random.pick(&[1, 2, 2]));
        for at in 0..self.random.between(2, 4) {
            let element = match self.rarely(20) {
                true => self.random.pick(types),
                // What is written in place is mostly no wider than what it replaces.
                false if self.has(Feature::MixedTypes) && at == 0 => {
                    self.random.pick(&[Scalar::F32, Scalar::F32, Scalar::I16])
                }
                false if self.has(Feature::MixedTypes) => {
                    self.random.pick(&[Scalar::F64, Scalar::I32, Scalar::I32, Scalar::I64])
                }
                false => usual_type,
            };
            let rank = usual_rank.unwrap_or(self.random.pick(&[1, 2, 2, 2, 2, 2, 3])).min(self.depth + 1);
            let shape = match if self.rarely(20) { self.random.pick(shapes) } else { usual_shape } {
                _ if at > 0 && rank == 1 && self.rarely(20) => Shape::Local,
                Shape::VariableLength if self.kernel.takes_struct => Shape::Flat,
                Shape::Vectors if rank == 1 => Shape::Vector,
                shape => shape,
            };
            let mut array = Array::new(element, rank, shape, Role::Data);
            array.is_restrict = is_restrict && !shape.knows_length();
            array.is_checked = is_checked && shape.knows_length();
            array.checks_tables = language == Language::Rust || self.random.chance(35);
            if language.is_c_family() && shape == Shape::Flat && (self.uses(Feature::Restores, 30) || self.rarely(3)) {
                (array.element, array.role, array.fields) = (Scalar::U8, Role::Bytes, self.random.pick(&[4, 8, 8, 12]));
            } else if language.is_c_family() && self.rarely(10) {
                array.fields = self.random.between(2, 4) as usize;
            }
            let array = self.add(array);
            self.visible.push(array);
        }
        if self.has(Feature::Swaps) && !self.kernel.arrays[0].shape.knows_length() {
            self.kernel.arrays[0].is_restrict = false;
            self.kernel.arrays[1] = Array { twin: Some(0), ..self.kernel.arrays[0].clone() };
        }
        self.declare_cells();
        for _ in 0..self.random.between(1, 3) {
            let ty = if self.rarely(25) { self.random.pick(types) } else { usual_type };
            self.kernel.variables.push(ty);
        }
    }

    /// The small arrays that steer a nest.
    fn declare_cells(&mut self) {
        if self.has(Feature::Counts) || self.has(Feature::Sheltered) || self.has(Feature::Picks) {
            let element = self.random.pick(&[Scalar::I32, Scalar::I32, Scalar::I32, Scalar::I64]);
            let counts = match self.uses(Feature::Sheltered, 50) || self.uses(Feature::MovedRows, 50) {
                true => Array::new(element, 2, Shape::Rows, Role::Counts),
                false => self.list(element, Role::Counts),
            };
            self.add(counts);
        }
        if self.has(Feature::Errno) {
            let role = self.random.pick(&[Role::Status, Role::Status, Role::Errno]);
            self.add(Array::new(Scalar::I32, 1, Shape::Flat, role));
        }
    }

    /// The language's plainest array.
    pub(super) fn list(&self, element: Scalar, role: Role) -> Array {
        let shape = match self.kernel.language {
            Language::C | Language::Cxx => Shape::Flat,
            Language::Fortran => Shape::VariableLength,
            Language::Rust => Shape::Vector,
        };
        Array { is_checked: shape == Shape::Vector, ..Array::new(element, 1, shape, role) }
    }

    pub(super) fn add(&mut self, array: Array) -> usize {
        self.kernel.arrays.push(array);
        self.kernel.arrays.len() - 1
    }

    /// A helper sees only its sections.
    pub(super) fn array_with(&self, role: Role) -> Option<usize> {
        self.kernel.arrays.iter().position(|array| array.role == role).filter(|_| !self.is_in_helper)
    }

    pub(super) fn arrays_where(&self, test: impl Fn(&Array) -> bool) -> Vec<usize> {
        self.visible.iter().copied().filter(|&at| test(&self.kernel.arrays[at])).collect()
    }

    /// Stores a value where the driver sees it.
    pub(super) fn hand_out(&mut self, place: Place) -> Statement {
        let ty = self.kernel.type_of(&place);
        let array = self.add(self.list(ty, Role::Data));
        let cell = Element::count(&self.kernel, array, None);
        Statement::Assign(Place::Element(cell), None, ty.arithmetic(), Expression::Read(place))
    }

    /// Early arrays are mostly written, and late ones mostly read.
    pub(super) fn target(&mut self) -> Element {
        let usual = self.random.pick(&self.visible).min(self.random.pick(&self.visible));
        let array = if self.uses(Feature::MixedTypes, 85) { self.visible[0] } else { usual };
        self.element(array)
    }

    pub(super) fn element(&mut self, array: usize) -> Element {
        let Array { rank, fields, role, element, .. } = self.kernel.arrays[array];
        let is_alike = |other: &&Element| {
            other.subscripts.len() == rank && other.subscripts.iter().all(|each| matches!(each, Subscript::Index(_)))
        };
        let alike: Vec<_> = self.recent.iter().filter(is_alike).map(|other| other.subscripts.clone()).collect();
        let is_in_place = self.uses(Feature::MixedTypes, 70) || self.uses(Feature::Restores, 70);
        let subscripts = if !alike.is_empty() && (is_in_place || self.random.chance(15)) {
            self.random.pick(&alike)
        } else {
            let mut counters: Vec<_> = self.counters.iter().map(|counter| counter.0).collect();
            if role == Role::Section && self.random.chance(80) {
                counters.drain(..counters.len().saturating_sub(rank));
            }
            self.random.shuffle(&mut counters);
            counters.truncate(rank);
            if self.random.chance(60) {
                counters.sort();
            }
            (0..rank).map(|dim| self.subscript(array, counters.get(dim).copied(), dim + 1 == rank)).collect()
        };
        let ty = match role {
            Role::Bytes => self.random.pick(&[Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U32, Scalar::U64]),
            _ => element,
        };
        let element = Element { array, subscripts, field: self.random.below(fields), ty };
        self.recent.push(element.clone());
        self.accesses += 1;
        element
    }

    fn subscript(&mut self, array: usize, counter: Option<usize>, is_last: bool) -> Subscript {
        // These need some accesses to meet in one cell, which shifts would prevent.
        let is_aligned =
            [Feature::MixedTypes, Feature::Counts, Feature::Carries].into_iter().any(|each| self.has(each));
        let is_shifted = self.random.chance(if is_aligned { 6 } else { 25 });
        let shift = if is_shifted { self.random.pick(&[-1, -1, -1, 1, 1, 2, -2, 3, -4, 8]) } else { 0 };
        let Some(counter) = counter else { return Subscript::Index(Index::constant(shift)) };
        let mut index = Index::of(Atom::Name(counter), shift);
        if !self.derived.is_empty() && self.random.chance(25) {
            index.terms[0].0 = Atom::Name(self.derived[self.derived.len() - 1]);
        }
        if let Some(count) = self.count(if self.is_sheltered { 50 } else { 6 }) {
            index.terms.push((count, 1));
        }
        if self.accesses < PICKED_ACCESSES
            && self.visible.len() > 1
            && !self.is_in_helper
            && self.uses(Feature::Picks, 30)
        {
            return self.picked(array, counter, index);
        }
        let is_scattered = self.uses(Feature::Pragmas, 8).then_some(8);
        match is_scattered.or(self.rarely(14).then(|| self.random.below(10))) {
            Some(0 | 1) => index.terms.push((Atom::Name(self.counter()), self.random.pick(&[1, 1, -1]))),
            Some(2 | 3) => index.terms[0].1 = self.random.pick(&[2, 2, 3, 4, -1]),
            Some(4) => index.terms = vec![(self.size(), 1), (Atom::Name(counter), -1)],
            Some(5) => index.terms.push((self.size(), 1)),
            Some(6) => index.terms[0].0 = Atom::Quotient(counter, self.random.between(2, 3)),
            Some(7) => index.terms[0].0 = Atom::Remainder(counter, self.random.between(2, 4)),
            Some(8) if is_last => return self.masked(array),
            Some(_) => index.terms.clear(),
            None => {}
        }
        Subscript::Index(index)
    }

    /// A subscript from a table, from a few bits of data, or from a choice between two cells.
    fn picked(&mut self, array: usize, counter: usize, index: Index) -> Subscript {
        // This ends the subscripts of the data in turn.
        self.accesses += 1;
        match (self.random.below(5), self.array_with(Role::Counts)) {
            (0, Some(table)) => Subscript::Index(Index::of(Atom::Load(table, Some(counter)), index.constant)),
            (2, Some(table)) => {
                let entry = (Atom::Load(table, Some(self.counter())), 1);
                Subscript::Index(Index { terms: [&index.terms[..], &[entry]].concat(), ..index })
            }
            (1, _) => self.masked(array),
            _ => {
                let visible = self.visible.clone();
                self.visible.retain(|&other| other != array);
                let ty = self.data_type();
                let condition = Condition::Data(ty, self.read(ty).into(), ">", Expression::Constant(0).into());
                self.visible = visible;
                Subscript::Chosen(condition, [index.plus(self.random.pick(&[-2, -1, 1])), index])
            }
        }
    }

    fn masked(&mut self, array: usize) -> Subscript {
        // Rust does not let an array be borrowed for its own subscript.
        let mut tables = self.arrays_where(|other| !other.element.is_real());
        tables.retain(|&other| other != array);
        let data = if tables.is_empty() && !self.is_in_helper {
            let table = self.add(self.list(Scalar::I32, Role::Data));
            Element::count(&self.kernel, table, self.counters.last().map(|counter| counter.0))
        } else if tables.is_empty() {
            return Subscript::Index(Index::default());
        } else {
            let (table, visible) = (self.random.pick(&tables), self.visible.clone());
            self.visible.retain(|&other| other != array);
            let data = self.element(table);
            self.visible = visible;
            data
        };
        let mask = if self.kernel.arrays[array].rank == 1 { self.random.pick(&[15, 511]) } else { 15 };
        Subscript::Masked(Expression::read(data).into(), mask)
    }

    /// A bound or an offset that comes from memory.
    pub(super) fn count(&mut self, percent: usize) -> Option<Atom> {
        let is_there = self.is_sheltered || !self.has(Feature::Sheltered);
        let counts = self.array_with(Role::Counts).filter(|_| is_there && self.random.chance(percent))?;
        let is_ragged = !self.counters.is_empty() && self.random.chance(if self.is_sheltered { 10 } else { 35 });
        Some(Atom::Load(counts, is_ragged.then(|| self.counter())))
    }

    /// The length of a container, or of its row at a counter.
    pub(super) fn length(&mut self) -> Option<Atom> {
        let mut vectors = self.arrays_where(|array| array.shape == Shape::Vectors || array.rank == 1);
        vectors.retain(|&at| self.kernel.arrays[at].shape.knows_length() && !self.is_in_helper);
        let array = (!vectors.is_empty()).then(|| self.random.pick(&vectors))?;
        let has_rows = self.kernel.arrays[array].rank > 1 && !self.counters.is_empty();
        Some(Atom::Length(array, has_rows.then(|| self.counter())))
    }
}
