//! Exact answers about integer polyhedra, within a budget of operations.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_int};
use std::fmt;

use rustc_hash::FxHashMap;

use super::raw::*;
use crate::math::{Constraint, Polyhedron, System, Term, Var};

/// What a question costs: to build and look up, in elimination, and in isl where that leaves it open.
const OPERATIONS_PER_CONSTRAINT: usize = 10;
const CELLS_PER_OPERATION: usize = 25;
const ISL_CALL: usize = 400;
const OPERATIONS_PER_ISL_CELL: usize = 4;

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Failure {
    OverBudget,
    Error(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OverBudget => f.write_str("analysing it takes more operations than the budget allows"),
            Self::Error(message) => write!(f, "isl failed: {message}"),
        }
    }
}

/// One isl context, and the budget that all work on a nest draws on.
pub struct Solver {
    pub(super) context: Object,
    remaining: Cell<u64>,
    known_empty: RefCell<FxHashMap<Polyhedron, bool>>,
}

impl Drop for Solver {
    fn drop(&mut self) {
        // SAFETY: every object of the context has been freed by the method that made it.
        unsafe { isl_ctx_free(self.context) }
    }
}

impl Solver {
    pub fn new(budget: u64) -> Self {
        // SAFETY: the context is checked before its first use.
        let context = unsafe {
            let context = isl_ctx_alloc();
            assert!(!context.is_null(), "isl is out of memory");
            isl_options_set_on_error(context, ON_ERROR_CONTINUE);
            isl_ctx_set_max_operations(context, budget.max(1));
            context
        };
        Self { context, remaining: Cell::new(budget), known_empty: RefCell::default() }
    }

    /// Counts work that is done outside isl; one operation stands for about a tenth of a microsecond.
    pub fn charge(&self, operations: usize) -> Result<(), Failure> {
        let left = self.remaining.get().checked_sub(operations as u64);
        self.remaining.set(left.unwrap_or(0));
        left.map(drop).ok_or(Failure::OverBudget)
    }

    pub fn remaining(&self) -> u64 {
        self.remaining.get()
    }

    /// Does some work that may not touch so many of the operations that are left.
    pub fn keeping<T>(&self, reserve: u64, work: impl FnOnce() -> T) -> T {
        let reserve = reserve.min(self.remaining());
        self.remaining.set(self.remaining() - reserve);
        let result = work();
        self.remaining.set(self.remaining() + reserve);
        result
    }

    pub fn is_empty(&self, set: &Polyhedron) -> Result<bool, Failure> {
        if set.is_plainly_empty() || set.constraints().is_empty() {
            return Ok(set.is_plainly_empty());
        }
        self.charge(set.constraints().len() * OPERATIONS_PER_CONSTRAINT)?;
        if let Some(&known) = self.known_empty.borrow().get(set) {
            return Ok(known);
        }
        let (system, mut cells) = (System::new(set), 0);
        let eliminated = system.is_empty(&mut cells);
        self.charge(cells / CELLS_PER_OPERATION)?;
        let answer = eliminated.map_or_else(|| self.has_no_point(&system), Ok)?;
        self.known_empty.borrow_mut().insert(set.clone(), answer);
        Ok(answer)
    }

    /// isl does not tell how many operations it took, so it gets growing allowances, each paid for in advance.
    fn has_no_point(&self, system: &System) -> Result<bool, Failure> {
        let mut allowance = ISL_CALL + system.rows().len() * system.columns.len() * OPERATIONS_PER_ISL_CELL;
        loop {
            self.charge(allowance)?;
            // SAFETY: the context is live, and `raw` is null or ours to free.
            let answer = self.truth(unsafe {
                isl_ctx_reset_operations(self.context);
                isl_ctx_set_max_operations(self.context, allowance as u64);
                let raw = self.basic_set(system);
                let answer = isl_basic_set_is_empty(raw);
                isl_basic_set_free(raw);
                isl_ctx_set_max_operations(self.context, allowance as u64 + self.remaining());
                answer
            });
            if answer != Err(Failure::OverBudget) {
                return answer;
            }
            allowance *= 4;
        }
    }

    pub fn implies(&self, set: &Polyhedron, constraint: &Constraint) -> Result<bool, Failure> {
        Ok(set.plainly_implies(constraint) || self.is_empty(&set.with([constraint.negated()]))?)
    }

    pub fn is_subset(&self, set: &Polyhedron, of: &Polyhedron) -> Result<bool, Failure> {
        for constraint in of.constraints() {
            if !self.implies(set, constraint)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The constraints of `set` that neither `known` nor the others imply.
    pub fn gist(&self, set: &Polyhedron, known: &Polyhedron) -> Result<Polyhedron, Failure> {
        let mut kept: Vec<_> = set.constraints().iter().filter(|c| !known.plainly_implies(c)).cloned().collect();
        // Of two constraints that imply each other, the simpler one stays.
        kept.sort_by_key(|constraint| constraint.expression().terms().len());
        for at in (0..kept.len()).rev() {
            let candidate = kept.remove(at);
            if !self.implies(&known.with(kept.iter().cloned()), &candidate)? {
                kept.insert(at, candidate);
            }
        }
        Ok(kept.into_iter().collect())
    }

    /// The points of `set` outside `hole`, as disjoint pieces that are not empty.
    pub fn subtract(&self, set: &Polyhedron, hole: &Polyhedron) -> Result<Vec<Polyhedron>, Failure> {
        let (mut pieces, mut inside) = (Vec::new(), set.clone());
        for constraint in hole.constraints() {
            let outside = inside.with([constraint.negated()]);
            if !self.is_empty(&outside)? {
                pieces.push(outside);
                inside.add(constraint.clone());
            }
        }
        Ok(pieces)
    }

    /// A point of a set that is not empty, with numbers as small as suit an example.
    pub fn small_point(&self, mut set: Polyhedron) -> Result<Vec<(Var, i64)>, Failure> {
        for var in set.vars() {
            for size in [0, 1, 2, 3, 4, 16, 128, 4096] {
                let small = set.with([Constraint::at_most(-size, var), Constraint::at_most(var, size)]);
                if !self.is_empty(&small)? {
                    set = small;
                    break;
                }
            }
        }
        Ok(self.sample(&set)?.unwrap_or_default())
    }

    /// One point of `set`, unless it is empty.
    fn sample(&self, set: &Polyhedron) -> Result<Option<Vec<(Var, i64)>>, Failure> {
        let system = System::new(set);
        let (raw, columns) = (self.basic_set(&system), &system.columns);
        // SAFETY: sampling consumes `raw`; the point and each value are ours to free.
        unsafe {
            let point = isl_basic_set_sample_point(raw);
            let coordinate = |(at, term): (usize, &Term)| {
                let Term::Var(var) = term else { return None };
                Some((*var, integer(isl_point_get_coordinate_val(point, DIM_SET, at as c_int))))
            };
            let is_void = self.truth(isl_point_is_void(point));
            let found =
                is_void.map(|void| (!void).then(|| columns.iter().enumerate().filter_map(coordinate).collect()));
            isl_point_free(point);
            found
        }
    }

    pub(super) fn truth(&self, answer: c_int) -> Result<bool, Failure> {
        if answer < 0 { Err(self.failure()) } else { Ok(answer != 0) }
    }

    pub(super) fn failure(&self) -> Failure {
        // SAFETY: the context is live, and its message is null or a C string.
        unsafe {
            let (code, message) = (isl_ctx_last_error(self.context), isl_ctx_last_error_msg(self.context));
            let failure = if code == ERROR_QUOTA || message.is_null() {
                Failure::OverBudget
            } else {
                Failure::Error(CStr::from_ptr(message).to_string_lossy().into_owned())
            };
            isl_ctx_reset_error(self.context);
            failure
        }
    }

    /// The system as a set of isl's, which the caller frees.
    fn basic_set(&self, system: &System) -> Object {
        let (height, width) = (system.rows().len(), system.columns.len() as u32 + 1);
        // SAFETY: every position is inside the matrix, and each call consumes the objects that it is given.
        unsafe {
            let mut matrix = isl_mat_alloc(self.context, height as u32, width);
            for (y, row) in system.rows().enumerate() {
                for (x, &value) in row.iter().enumerate() {
                    let (y, x) = (y as c_int, x as c_int);
                    matrix = match c_int::try_from(value) {
                        Ok(small) => isl_mat_set_element_si(matrix, y, x, small),
                        Err(_) => isl_mat_set_element_val(matrix, y, x, isl_val_int_from_si(self.context, value)),
                    };
                }
            }
            let (space, none) =
                (isl_space_set_alloc(self.context, 0, width - 1), isl_mat_alloc(self.context, 0, width));
            isl_basic_set_from_constraint_matrices(space, none, matrix, DIM_SET, DIM_PARAM, DIM_DIV, DIM_CONSTANT)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::Affine;

    fn between(low: i64, expression: &Affine, high: i64) -> Polyhedron {
        [Constraint::at_most(low, expression), Constraint::at_most(expression, high)].into_iter().collect()
    }

    #[test]
    fn answers_are_exact_over_the_integers() {
        let (solver, x) = (Solver::new(100_000), Affine::from(Var::Local(0)));
        let multiples = between(0, &x.modulo(7), 0);
        assert_eq!(solver.is_empty(&multiples.intersect(&between(1, &x, 6))), Ok(true));
        let far = multiples.intersect(&between(1 << 40, &x, (1 << 40) + 6));
        assert_eq!(solver.sample(&far), Ok(Some(vec![(Var::Local(0), (1 << 40) + 5)])));
    }

    #[test]
    fn an_exhausted_budget_is_a_value() {
        let (x, y) = (Affine::from(Var::Local(0)), Affine::from(Var::Local(1)));
        let set = between(0, &(&x + &y).modulo(5), 1).intersect(&between(3, &(x - y), 9));
        let answers: Vec<_> = (1..2000).step_by(7).map(|budget| Solver::new(budget).is_empty(&set)).collect();
        assert!(answers.iter().all(|answer| matches!(answer, Ok(false) | Err(Failure::OverBudget))), "{answers:?}");
        assert_eq!((answers.first(), answers.last()), (Some(&Err(Failure::OverBudget)), Some(&Ok(false))));
    }
}
