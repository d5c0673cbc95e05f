//! Estimates, by interval arithmetic, the subscripts that a kernel uses and the work that it does for given sizes.
//! The estimates only lay out memory; `walk` finds out what really happens.

use crate::nest::*;
use crate::operation::Operation;

/// Both ends are included.
pub type Range = (i64, i64);

pub struct Ranges {
    /// For each array that is used, and each dimension. Twins have the same, since either may be the other.
    pub subscripts: Vec<Option<Vec<Range>>>,
    pub statements: i64,
}

/// The size near which an array's counts, or a container's lengths, lie.
pub fn usual_count(array: usize, sizes: &[i64; SIZES]) -> i64 {
    sizes[array % SIZES].max(0)
}

pub fn ranges(kernel: &Kernel, sizes: &[i64; SIZES]) -> Ranges {
    let ranges = Ranges { subscripts: vec![None; kernel.arrays.len()], statements: 0 };
    let mut estimate = Estimate { kernel, sizes, names: vec![(0, 0); kernel.names], bindings: Vec::new(), ranges };
    estimate.block(&kernel.body, 1);
    let mut ranges = estimate.ranges;
    for (at, twin) in kernel.arrays.iter().enumerate().filter_map(|(at, array)| Some((at, array.twin?))) {
        ranges.subscripts[at] = ranges.subscripts[twin].clone();
    }
    ranges
}

pub fn widen(all: &mut Option<Vec<Range>>, here: &[Range]) {
    let all = all.get_or_insert_with(|| here.to_vec());
    all.iter_mut().zip(here).for_each(|(range, (low, high))| *range = (range.0.min(*low), range.1.max(*high)));
}

struct Estimate<'a> {
    kernel: &'a Kernel,
    sizes: &'a [i64; SIZES],
    names: Vec<Range>,
    /// A section, its array and its leading subscripts.
    bindings: Vec<(usize, usize, Vec<Range>)>,
    ranges: Ranges,
}

impl Estimate<'_> {
    fn index(&mut self, index: &Index) -> Range {
        index.terms.iter().fold((index.constant, index.constant), |sum, &(atom, factor)| {
            let (low, high) = match atom {
                Atom::Size(at) => (self.sizes[at], self.sizes[at]),
                Atom::Name(at) => self.names[at],
                Atom::Quotient(at, divisor) => (self.names[at].0 / divisor, self.names[at].1 / divisor),
                Atom::Remainder(at, divisor) => (self.names[at].0.clamp(1 - divisor, 0), divisor - 1),
                Atom::Load(array, name) => {
                    self.element(&Element::count(self.kernel, array, name));
                    (0, usual_count(array, self.sizes))
                }
                Atom::Length(array, name) => {
                    let (count, mut here) =
                        (usual_count(array, self.sizes), vec![(0, 0); self.kernel.arrays[array].rank]);
                    here[0] = name.map_or((0, 0), |name| self.names[name]);
                    here[usize::from(name.is_some())] = (0, count);
                    self.note(array, here);
                    (0, count)
                }
            };
            (sum.0 + (low * factor).min(high * factor), sum.1 + (low * factor).max(high * factor))
        })
    }

    fn block(&mut self, block: &[Statement], times: i64) {
        for statement in block {
            self.ranges.statements = self.ranges.statements.saturating_add(times);
            match statement {
                Statement::For(inner) => self.for_loop(inner, times),
                Statement::If(condition, then, otherwise) => {
                    self.condition(condition);
                    self.block(then, times);
                    self.block(otherwise, times);
                }
                Statement::Assign(place, _, _, value) => {
                    self.place(place);
                    self.expression(value);
                }
                Statement::Let(name, operation, left, right) => {
                    let (left, right) = (self.index(left), self.index(right));
                    self.names[*name] = derived_range(*operation, left, right);
                }
                Statement::Leave(condition, _) => self.condition(condition),
                Statement::Call(helper, sections) => {
                    let helper = &self.kernel.helpers[*helper];
                    for (&parameter, section) in helper.sections.iter().zip(sections) {
                        let prefix: Vec<_> = section.prefix.iter().map(|index| self.index(index)).collect();
                        self.note(section.array, prefix.clone());
                        self.bindings.push((parameter, section.array, prefix));
                    }
                    self.block(&helper.body, times);
                    self.bindings.clear();
                }
                Statement::MoveRow { array, to, from, .. } => {
                    for row in [to, from].map(|row| self.index(row)) {
                        self.note(*array, vec![row]);
                    }
                }
                Statement::Allocate(..) | Statement::Swap(_) | Statement::Release { .. } => {}
            }
        }
    }

    fn for_loop(&mut self, inner: &Loop, times: i64) {
        let low = inner.lower.iter().map(|bound| self.index(bound).0).max().expect("a loop has bounds");
        let end = inner.upper.iter().map(|bound| self.index(bound).1).min().expect("a loop has bounds");
        // An empty loop's subscripts count too, since Fortran rejects a constant one that is out of bounds.
        self.names[inner.counter] = (low, low.max(end - 1));
        self.block(&inner.body, times.saturating_mul(((end - low).max(0) + inner.step - 1) / inner.step));
        self.names[inner.counter] = (0, 0);
    }

    fn condition(&mut self, condition: &Condition) {
        match condition {
            Condition::Indices(left, _, right) => _ = (self.index(left), self.index(right)),
            Condition::Data(_, left, _, right) => [left, right].into_iter().for_each(|side| self.expression(side)),
        }
    }

    fn expression(&mut self, expression: &Expression) {
        match expression {
            Expression::Constant(_) | Expression::Hundredths(_) | Expression::Thread => {}
            Expression::Index(index) => _ = self.index(index),
            Expression::Read(place) => self.place(place),
            Expression::Apply(_, operands) => operands.iter().for_each(|operand| self.expression(operand)),
            Expression::Choose(condition, then, otherwise) => {
                self.condition(condition);
                self.expression(then);
                self.expression(otherwise);
            }
        }
    }

    fn place(&mut self, place: &Place) {
        if let Place::Element(element) = place {
            self.element(element);
        }
    }

    fn element(&mut self, element: &Element) {
        let range = |subscript: &Subscript| match subscript {
            Subscript::Index(index) => self.index(index),
            Subscript::Kept(_) => (0, 0),
            Subscript::Masked(data, mask) => {
                self.expression(data);
                (0, *mask)
            }
            Subscript::Chosen(condition, sides) => {
                self.expression(&Expression::flag(condition));
                let [first, second] = sides.each_ref().map(|side| self.index(side));
                (first.0.min(second.0), first.1.max(second.1))
            }
        };
        let here: Vec<_> = element.subscripts.iter().map(range).collect();
        if let Some((_, array, prefix)) = self.bindings.iter().find(|binding| binding.0 == element.array) {
            self.note(*array, [&prefix[..], &here].concat());
        }
        self.note(element.array, here);
    }

    /// Missing subscripts are 0.
    fn note(&mut self, array: usize, mut here: Vec<Range>) {
        here.resize(self.kernel.arrays[array].rank, (0, 0));
        widen(&mut self.ranges.subscripts[self.kernel.arrays[array].twin.unwrap_or(array)], &here);
    }
}

fn derived_range(operation: Operation, left: Range, right: Range) -> Range {
    if operation == Operation::Remainder {
        let most = (right.0.abs().max(right.1.abs()) - 1).max(0);
        return if left.0 == left.1 && right.0 == right.1 && right.0 != 0 {
            (left.0 % right.0, left.0 % right.0)
        } else {
            (left.0.clamp(-most, 0), left.1.clamp(0, most))
        };
    }
    if operation == Operation::And {
        return (if right.0 < 0 { left.0.min(0) + right.0 } else { 0 }, left.1.max(right.1).max(0));
    }
    let corners = [(left.0, right.0), (left.0, right.1), (left.1, right.0), (left.1, right.1)];
    let values = corners.map(|(left, right)| derived(operation, left, right).unwrap_or(0));
    values.into_iter().fold((i64::MAX, i64::MIN), |all, value| (all.0.min(value), all.1.max(value)))
}

/// The value of a `Statement::Let`, unless it is undefined.
pub fn derived(operation: Operation, left: i64, right: i64) -> Option<i64> {
    Some(match operation {
        Operation::Multiply => left.checked_mul(right)?,
        Operation::Divide => left.checked_div(right)?,
        Operation::Remainder => left.checked_rem(right)?,
        Operation::And => left & right,
        Operation::Least => left.min(right),
        Operation::Greatest => left.max(right),
        _ => left + right,
    })
}
