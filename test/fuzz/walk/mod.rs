//! Runs a kernel on one trial, to rule out undefined behaviour and to find the least memory in which it runs.
//!
//! Integers are followed exactly. A real is known only while it is exact, and a condition on an unknown value takes
//! both branches, so the walk touches at least what any build touches. `None` always means that the trial is invalid.

mod access;
pub mod layout;
mod memory;

use std::cmp::Ordering;

use crate::case::Trial;
use crate::image::Image;
use crate::language::Language;
use crate::nest::*;
use crate::operation::{Operation, is_small_and_whole};
use crate::ranges::derived;
use crate::scalar::Scalar;
use access::Binding;
use layout::Layout;
use memory::Value;

pub fn walk(kernel: &Kernel, trial: &Trial) -> Option<Image> {
    trial.sizes.iter().all(|&size| kernel.size_type.holds(size)).then_some(())?;
    let mut walk = Walk {
        kernel,
        trial,
        layout: Layout::new(kernel, trial)?,
        bindings: (0..kernel.arrays.len()).map(Binding::whole).collect(),
        names: vec![0; kernel.names],
        variables: fresh_variables(kernel),
        statements: 0,
        is_doubtful: false,
        may_have_left: false,
        has_failed_check: false,
        moves_pointers: false,
        scopes: 0,
        iteration: None,
        reordered: None,
    };
    walk.block(&kernel.body)?;
    Image::new(kernel, trial, walk.layout, walk.statements, walk.moves_pointers)
}

fn fresh_variables(kernel: &Kernel) -> Vec<Value> {
    kernel.variables.iter().zip(1..).map(|(&ty, value)| Value::Integer(value).to(ty)).collect()
}

struct Walk<'a> {
    kernel: &'a Kernel,
    trial: &'a Trial,
    layout: Layout,
    bindings: Vec<Binding>,
    names: Vec<i64>,
    variables: Vec<Value>,
    statements: i64,
    /// Whether the current statement may be skipped, under an unknown condition or after one that leaves the loop.
    is_doubtful: bool,
    may_have_left: bool,
    /// A bounds check ends the kernel at the current statement.
    has_failed_check: bool,
    moves_pointers: bool,
    /// Numbers the calls and loops that promise something about aliasing.
    scopes: u32,
    /// The iteration of a loop whose iterations are promised to be independent.
    iteration: Option<u32>,
    /// The counter of a loop whose sums may be reordered.
    reordered: Option<usize>,
}

impl Walk<'_> {
    fn index(&mut self, index: &Index) -> Option<i64> {
        let mut sum = index.constant;
        for &(atom, factor) in &index.terms {
            let value = match atom {
                Atom::Size(at) => self.trial.sizes[at],
                Atom::Name(at) => self.names[at],
                Atom::Quotient(at, divisor) => self.names[at] / divisor,
                Atom::Remainder(at, divisor) => self.names[at] % divisor,
                Atom::Load(array, name) => self.count(array, name)?,
                Atom::Length(array, name) => self.length(array, name)?,
            };
            sum += value * factor;
        }
        Some(sum)
    }

    /// An index whose value must not wrap.
    fn exact(&mut self, index: &Index) -> Option<i64> {
        self.index(index).filter(|&value| self.kernel.size_type.holds(value))
    }

    /// Whether the condition holds, if that is known.
    fn holds(&mut self, condition: &Condition) -> Option<Option<bool>> {
        let (order, operator) = match condition {
            Condition::Indices(left, operator, right) => (Some(self.exact(left)?.cmp(&self.exact(right)?)), operator),
            Condition::Data(ty, left, operator, right) => {
                let order = match (self.expression(left, *ty)?, self.expression(right, *ty)?) {
                    (Value::Integer(left), Value::Integer(right)) => {
                        Some(ty.signed().wrap(left).cmp(&ty.signed().wrap(right)))
                    }
                    (Value::Real(left), Value::Real(right)) => left.partial_cmp(&right),
                    _ => None,
                };
                (order, operator)
            }
        };
        Some(order.map(|order: Ordering| match *operator {
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            "==" => order.is_eq(),
            _ => order.is_ne(),
        }))
    }

    fn doubting<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let was_doubtful = std::mem::replace(&mut self.is_doubtful, true);
        let result = work(self);
        self.is_doubtful = was_doubtful || self.may_have_left;
        result
    }

    /// Returns how the block was left early, if it was.
    fn block(&mut self, block: &[Statement]) -> Option<Option<Exit>> {
        for statement in block {
            self.statements += 1;
            let exit = self.statement(statement)?;
            if self.has_failed_check || exit.is_some() {
                return Some(if self.has_failed_check { Some(Exit::Return) } else { exit });
            }
        }
        for statement in block {
            if let Statement::Let(name, ..) = statement {
                self.names[*name] = 0;
            }
        }
        Some(None)
    }

    fn statement(&mut self, statement: &Statement) -> Option<Option<Exit>> {
        match statement {
            Statement::For(inner) => return self.for_loop(inner),
            Statement::If(condition, then, otherwise) => match self.holds(condition)? {
                _ if self.has_failed_check => {}
                Some(holds) => return self.block(if holds { then } else { otherwise }),
                // The run that does not leave reaches further.
                None => _ = self.doubting(|walk| walk.block(then).and(walk.block(otherwise)))?,
            },
            Statement::Assign(place, operation, ty, value) => self.assign(place, *operation, *ty, value)?,
            Statement::Let(name, operation, left, right) => {
                let value = derived(*operation, self.exact(left)?, self.exact(right)?);
                self.names[*name] = value.filter(|&value| self.kernel.size_type.holds(value))?;
            }
            Statement::Leave(condition, exit) => match self.holds(condition)? {
                Some(true) if !self.is_doubtful => return Some(Some(*exit)),
                Some(false) => {}
                _ if *exit == Exit::Return => {}
                _ => (self.is_doubtful, self.may_have_left) = (true, true),
            },
            Statement::Call(helper, sections) => {
                let helper = &self.kernel.helpers[*helper];
                self.scopes += 1;
                for (&parameter, section) in helper.sections.iter().zip(sections) {
                    self.bind(parameter, section)?;
                }
                let outer = std::mem::replace(&mut self.variables, fresh_variables(self.kernel));
                self.block(&helper.body)?;
                self.variables = outer;
            }
            // No branch and no subscript depends on what such a list holds.
            Statement::Allocate(..) => {}
            Statement::Swap(array) => {
                (!self.is_doubtful).then_some(())?;
                self.bindings.swap(*array, self.kernel.arrays[*array].twin?);
                self.moves_pointers = true;
            }
            Statement::MoveRow { array, to, from, .. } => self.move_row(*array, to, from)?,
            Statement::Release { array, .. } => self.release(*array)?,
        }
        Some(None)
    }

    fn assign(&mut self, place: &Place, operation: Option<Operation>, ty: Scalar, value: &Expression) -> Option<()> {
        let mut value = self.expression(value, ty)?;
        if let Some(operation) = operation {
            value = apply(operation, ty, self.read(place)?.to(ty), value);
        }
        let value = value.to(self.kernel.type_of(place));
        if let Some(counter) = self.reordered.filter(|_| ty.is_real()) {
            let moves = |each: &Subscript| match each {
                Subscript::Index(index) => index.terms.iter().any(|term| term.0 == Atom::Name(counter)),
                Subscript::Masked(..) | Subscript::Chosen(..) | Subscript::Kept(_) => self.iteration.is_some(),
            };
            let may_be_sum = !matches!(place, Place::Element(element) if element.subscripts.iter().any(moves));
            let is_exact = matches!(value, Value::Real(value) if is_small_and_whole(value)) && !self.is_doubtful;
            (!may_be_sum || is_exact).then_some(())?;
        }
        match place {
            Place::Variable(at) => self.variables[*at] = if self.is_doubtful { Value::Unknown } else { value },
            Place::Element(element) => _ = self.element(element, Some(value))?,
        }
        Some(())
    }

    fn for_loop(&mut self, inner: &Loop) -> Option<Option<Exit>> {
        let lower = |walk: &mut Self| inner.lower.iter().try_fold(i64::MIN, |most, at| Some(most.max(walk.exact(at)?)));
        let upper =
            |walk: &mut Self| inner.upper.iter().try_fold(i64::MAX, |least, at| Some(least.min(walk.exact(at)?)));
        let (mut low, mut high) = (lower(self)?, upper(self)?);
        let ends = if inner.counts_down { &inner.lower } else { &inner.upper };
        let rereads = self.kernel.language.is_c_family() && ends.iter().any(Index::reads_memory);
        let (mut value, step) = if inner.counts_down { (high - 1, -inner.step) } else { (low, inner.step) };
        // An unsigned counter that counts down is tested before it is decremented.
        let lag = i64::from(inner.counts_down && inner.ty.is_unsigned());
        let outer = (self.is_doubtful, self.may_have_left, self.reordered);
        let pragma = inner.pragma();
        if matches!(pragma, Some(Pragma::Simd | Pragma::Vectorize)) {
            self.reordered = Some(inner.counter);
        }
        self.scopes += u32::from(pragma == Some(Pragma::Simd));
        let mut exit = None;
        for iteration in 0.. {
            let is_written_down = if lag == 1 {
                low
            } else if inner.is_inclusive {
                high - 1
            } else {
                value
            };
            (inner.ty.holds(value + lag) && inner.ty.holds(is_written_down)).then_some(())?;
            if self.has_failed_check || if inner.counts_down { value < low } else { value >= high } {
                break;
            }
            self.statements += 1;
            (self.statements <= 2 * self.trial.most_statements).then_some(())?;
            (self.names[inner.counter], self.iteration) = (value, (pragma == Some(Pragma::Simd)).then_some(iteration));
            exit = self.block(&inner.body)?;
            if let Some(Exit::Break | Exit::Return) = exit {
                break;
            }
            value += step;
            match (rereads, inner.counts_down) {
                (true, true) => low = lower(self)?,
                (true, false) => high = upper(self)?,
                (false, _) => {}
            }
        }
        (self.is_doubtful, self.may_have_left, self.reordered) = outer;
        (self.names[inner.counter], self.iteration) = (0, None);
        Some(exit.filter(|&exit| exit == Exit::Return))
    }

    fn read(&mut self, place: &Place) -> Option<Value> {
        match place {
            Place::Variable(at) => Some(self.variables[*at]),
            Place::Element(element) => self.element(element, None),
        }
    }

    fn expression(&mut self, expression: &Expression, ty: Scalar) -> Option<Value> {
        Some(match expression {
            Expression::Constant(value) => Value::Integer(*value).to(ty),
            Expression::Hundredths(value) => Value::Real(*value as f64 / 100.0).to(ty),
            Expression::Index(index) => Value::Integer(self.exact(index)?).to(ty),
            Expression::Read(place) => self.read(place)?.to(ty),
            Expression::Thread => Value::Unknown,
            Expression::Apply(operation, operands) => {
                let left = self.expression(&operands[0], ty)?;
                apply(*operation, ty, left, operands.get(1).map_or(Some(left), |right| self.expression(right, ty))?)
            }
            // Fortran's `merge` may evaluate both.
            Expression::Choose(condition, then, otherwise) => match self.holds(condition)? {
                Some(holds) if self.kernel.language != Language::Fortran => {
                    self.expression(if holds { then } else { otherwise }, ty)?
                }
                holds => {
                    let arms = self.doubting(|walk| walk.expression(then, ty).zip(walk.expression(otherwise, ty)))?;
                    holds.map_or(Value::Unknown, |holds| if holds { arms.0 } else { arms.1 })
                }
            },
        })
    }
}

fn apply(operation: Operation, ty: Scalar, left: Value, right: Value) -> Value {
    match (left, right) {
        (Value::Integer(left), Value::Integer(right)) => Value::Integer(operation.on_integers(ty, left, right)),
        (Value::Real(left), Value::Real(right)) => operation.exactly(left, right).map_or(Value::Unknown, Value::Real),
        _ => Value::Unknown,
    }
}
