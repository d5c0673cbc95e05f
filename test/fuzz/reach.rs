//! Walks a kernel's iterations for given sizes, to find the subscripts that it uses and to rule out overflow.

use crate::nest::*;

/// Sizes for which a kernel runs more statements than this are not tried.
const MOST_WORK: i64 = 1_500_000;
/// The same for the iterations that have to be walked one by one.
const MOST_STEPS: i64 = 12_000;

/// The least and greatest subscript of each dimension, and last of the field.
pub type Ranges = Vec<(i64, i64)>;

#[derive(Clone)]
pub struct Reach {
    /// Twins have the same, since either may be the other.
    pub ranges: Vec<Option<Ranges>>,
    pub is_written: Vec<bool>,
}

/// Nothing if the sizes are too large, or make a value leave its type.
pub fn reach(kernel: &Kernel, sizes: [i64; SIZES]) -> Option<Reach> {
    let reach = Reach { ranges: vec![None; kernel.arrays.len()], is_written: vec![false; kernel.arrays.len()] };
    let mut walk = Walk { kernel, sizes, counters: Vec::new(), reach, work: 0, steps: 0 };
    sizes.iter().all(|&size| kernel.size_type.holds(size)).then_some(())?;
    walk.block(&kernel.body)?;
    for (at, twin) in kernel.arrays.iter().enumerate().filter_map(|(at, array)| Some((at, array.twin?))) {
        walk.reach.ranges[at] = walk.reach.ranges[twin].clone();
        walk.reach.is_written[at] = walk.reach.is_written[twin];
    }
    Some(walk.reach)
}

struct Walk<'a> {
    kernel: &'a Kernel,
    sizes: [i64; SIZES],
    counters: Vec<(usize, i64)>,
    reach: Reach,
    work: i64,
    steps: i64,
}

impl Walk<'_> {
    fn value(&self, index: &Index) -> i64 {
        let counter = |wanted| self.counters.iter().find(|(counter, _)| *counter == wanted).map_or(0, |bound| bound.1);
        let atom = |atom| match atom {
            Atom::Size(at) => self.sizes[at],
            Atom::Counter(at) => counter(at),
            Atom::Quotient(at, divisor) => counter(at) / divisor,
            Atom::Remainder(at, divisor) => counter(at) % divisor,
        };
        index.terms.iter().fold(index.constant, |sum, &(term, factor)| sum + atom(term) * factor)
    }

    fn checked(&self, index: &Index) -> Option<i64> {
        Some(self.value(index)).filter(|&value| self.kernel.size_type.holds(value))
    }

    fn holds(&self, Comparison(left, operator, right): &Comparison) -> Option<bool> {
        let order = self.checked(left)?.cmp(&self.checked(right)?);
        Some(match *operator {
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            "==" => order.is_eq(),
            _ => order.is_ne(),
        })
    }

    /// Whether each branch may run.
    fn branches(&mut self, condition: &Condition) -> Option<[bool; 2]> {
        match condition {
            Condition::Indices(comparison) => self.holds(comparison).map(|holds| [holds, !holds]),
            Condition::Data(_, left, _, right) => self.expression(left).and(self.expression(right)).map(|()| [true; 2]),
        }
    }

    /// Returns how the block was left early, if it was.
    fn block(&mut self, block: &[Statement]) -> Option<Option<Exit>> {
        for statement in block {
            match statement {
                Statement::For(inner) => {
                    if self.for_loop(inner)? {
                        return Some(Some(Exit::Return));
                    }
                }
                Statement::If(condition, then, otherwise) => {
                    let may_run = self.branches(condition)?;
                    for (branch, _) in [then, otherwise].into_iter().zip(may_run).filter(|(_, may_run)| *may_run) {
                        // Under a condition on data, the run that does not return reaches further.
                        if let Some(exit) = self.block(branch)?.filter(|_| may_run != [true; 2]) {
                            return Some(Some(exit));
                        }
                    }
                }
                Statement::Assign(place, _, _, value) => self.place(place, true).and(self.expression(value))?,
                Statement::Swap(_) => {}
                Statement::Leave(comparison, exit) if self.holds(comparison)? => return Some(Some(*exit)),
                Statement::Leave(..) => {}
            }
        }
        Some(None)
    }

    /// Returns whether the kernel returned.
    fn for_loop(&mut self, inner: &Loop) -> Option<bool> {
        let ends = |bounds: &[Index]| bounds.iter().map(|bound| self.checked(bound)).collect::<Option<Vec<_>>>();
        let (lower, upper) = (ends(&inner.lower)?.into_iter().max()?, ends(&inner.upper)?.into_iter().min()?);
        let count = ((upper - lower).max(0) + inner.step - 1) / inner.step;
        let (first, step) = if inner.counts_down { (upper - 1, -inner.step) } else { (lower, inner.step) };
        let written = match (inner.counts_down, inner.ty.is_unsigned()) {
            (true, true) => vec![lower, upper],
            (false, _) if inner.is_inclusive => vec![first, first + count * step, upper - 1],
            _ => vec![first, first + count * step],
        };
        self.work += count;
        (written.into_iter().all(|value| inner.ty.holds(value)) && self.work <= MOST_WORK).then_some(())?;

        let skip = if inner.body.iter().all(is_monotonic) { (count - 1).max(1) } else { 1 };
        for iteration in (0..count).step_by(skip as usize) {
            self.steps += 1;
            (self.steps <= MOST_STEPS).then_some(())?;
            self.counters.push((inner.counter, first + iteration * step));
            let exit = self.block(&inner.body)?;
            self.counters.pop();
            if let Some(Exit::Break | Exit::Return) = exit {
                return Some(exit == Some(Exit::Return));
            }
        }
        Some(false)
    }

    fn expression(&mut self, expression: &Expression) -> Option<()> {
        match expression {
            Expression::Constant(_) => Some(()),
            Expression::Index(index) => self.checked(index).map(drop),
            Expression::Read(place) => self.place(place, false),
            Expression::Apply(_, operands) => operands.iter().try_for_each(|operand| self.expression(operand)),
            Expression::Choose(condition, then, otherwise) => {
                let mut arms = [then, otherwise].into_iter().zip(self.branches(condition)?);
                arms.try_for_each(|(arm, may_run)| if may_run { self.expression(arm) } else { Some(()) })
            }
        }
    }

    fn place(&mut self, place: &Place, is_written: bool) -> Option<()> {
        let Place::Element { array, subscripts, field } = place else { return Some(()) };
        let mut here = Ranges::with_capacity(subscripts.len() + 1);
        for subscript in subscripts {
            here.push(match subscript {
                Subscript::Index(index) => (self.value(index), self.value(index)),
                Subscript::Masked(data, mask) => self.expression(data).map(|()| (0, *mask))?,
            });
        }
        here.push((*field as i64, *field as i64));
        let array = self.kernel.arrays[*array].twin.unwrap_or(*array);
        self.reach.is_written[array] |= is_written;
        let ranges = self.reach.ranges[array].get_or_insert_with(|| here.clone());
        ranges.iter_mut().zip(here).for_each(|(range, (low, high))| *range = (range.0.min(low), range.1.max(high)));
        Some(())
    }
}

/// Whether the first and the last iteration around a statement reach as far as all the others.
fn is_monotonic(statement: &Statement) -> bool {
    fn index(index: &Index) -> bool {
        index.terms.iter().all(|(atom, _)| matches!(atom, Atom::Size(_) | Atom::Counter(_)))
    }
    fn place(place: &Place) -> bool {
        let Place::Element { subscripts, .. } = place else { return true };
        subscripts.iter().all(|subscript| matches!(subscript, Subscript::Index(each) if index(each)))
    }
    fn expression(value: &Expression) -> bool {
        match value {
            Expression::Constant(_) => true,
            Expression::Index(each) => index(each),
            Expression::Read(each) => place(each),
            Expression::Apply(_, operands) => operands.iter().all(expression),
            Expression::Choose(..) => false,
        }
    }
    matches!(statement, Statement::Assign(target, _, _, value) if place(target) && expression(value))
}
