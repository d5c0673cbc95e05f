//! Reads integers, pointers and conditions as polynomials in loop counters and parameters.
//!
//! A value of `w` bits is congruent to its polynomial modulo 2^w. Where the exact number matters, it comes with a
//! proviso that the polynomial is in range. Whatever has no such form is data, and `None` here.

mod choices;
mod conditions;
mod counts;
mod indexed;
mod inductions;
mod integers;
mod invariants;
mod periods;
mod pointers;
mod preload;
mod quotients;
mod rings;
mod swaps;
mod trips;

use rustc_hash::{FxHashMap, FxHashSet};

pub use choices::Choices;
pub use inductions::{only_counts, start_and_next, step_of};
pub use integers::{View, fit};
pub use invariants::Hoisted;
pub use pointers::{Address, underlying_pointer};
pub use preload::value_in;
pub use rings::Ring;

use super::algebra::{Algebraic, Base, Condition, Piecewise, Polynomial, Symbolic};
use super::flow::{Flow, Layout};
use super::premises::Premises;
use super::{Array, ArrayId, Form, LengthCheck};
use crate::llvm::{Analyses, Loop, Value};
use crate::math::ParamId;

/// Values with more pieces and provisos than this are data.
const GREATEST_SIZE: usize = 160;
/// Bounds the recursion, and so the stack.
const DEEPEST_EXPRESSION: usize = 120;
/// The solver's operations that reading one value stands for.
const VALUE_COST: usize = 30;

pub struct Reader<'a> {
    pub analyses: &'a Analyses,
    pub layout: &'a Layout,
    pub form: Form,
    pub premises: Premises<'a>,
    /// Filled block by block; values may be read ahead of it.
    pub flow: Flow,
    pub hoisted: Vec<Hoisted>,
    /// The arrays that the region allocates, each as a base and as an instruction.
    pub locals: Vec<(ParamId, Value)>,
    /// The loads of row pointers.
    pub rows: Vec<Value>,
    /// The rows that have cancelled out of a difference of pointers.
    compared_rows: Vec<Base>,
    /// Whether a row pointer is used in another iteration than the one that loaded it.
    carries_rows: bool,
    /// The position of the last block whose assumptions a phi has been read on. They are staged once the walk is past it.
    read_ahead: Option<usize>,
    /// The tables that lengths of rows are read from, those reads, and what is assumed of them.
    pub length_arrays: Vec<Array>,
    pub length_loads: Vec<(Value, ArrayId)>,
    pub lengths: Vec<LengthCheck>,
    pub takes_rows_as_equal: bool,
    /// The collapsed loop whose exit test is being read, in terms of one counter.
    pub read_as_one: Option<Loop>,
    pub ring: Option<Ring>,
    /// Whether to take apart indices that might wrap, and the accesses of those with the most bytes that data may add.
    pub may_split_sums: bool,
    pub split_sums: Vec<(Value, i64)>,
    known: Known,
    /// While one side of a choice is read: what some selects and phis are on that side.
    supposed: FxHashMap<Value, Value>,
    invariants: FxHashMap<Value, ParamId>,
    /// The loop of each phi whose step is being worked out. `Var::Local(k)` and `Base::Probe(k)` stand for the k-th.
    probes: Vec<Loop>,
    /// The values being read, each under so many probes, and whether reading it has led back to it.
    open: FxHashMap<(Value, View, usize), bool>,
    depth: usize,
}

#[derive(Clone, Default)]
struct Known {
    values: FxHashMap<(Value, View), Option<Symbolic>>,
    conditions: FxHashMap<Value, Option<Condition>>,
    varying: FxHashSet<Value>,
    counters: FxHashMap<Loop, inductions::Counter>,
    lasts: FxHashMap<Loop, Symbolic>,
}

impl<'a> Reader<'a> {
    pub fn new(analyses: &'a Analyses, layout: &'a Layout, form: Form, premises: Premises<'a>) -> Self {
        let (flow, hoisted, rows, length_arrays, length_loads, takes_rows_as_equal, known, invariants, probes) =
            Default::default();
        Self {
            analyses,
            layout,
            form,
            premises,
            flow,
            hoisted,
            rows,
            locals: Vec::new(),
            compared_rows: Vec::new(),
            carries_rows: false,
            read_ahead: None,
            length_arrays,
            length_loads,
            lengths: Vec::new(),
            takes_rows_as_equal,
            read_as_one: None,
            ring: None,
            may_split_sums: true,
            split_sums: Vec::new(),
            known,
            supposed: FxHashMap::default(),
            invariants,
            probes,
            open: FxHashMap::default(),
            depth: 0,
        }
    }

    /// A load that could not be hoisted ahead of the walk may be once its block is reached.
    pub fn forget_failures(&mut self) {
        self.known.values.retain(|_, value| value.is_some());
        self.known.conditions.retain(|_, condition| condition.is_some());
        self.known.varying.clear();
    }

    /// Reads a collapsed loop as one with a single counter. Nothing that was read either way holds in the other.
    pub fn as_one_loop<T>(&mut self, of: Loop, read: impl FnOnce(&mut Self) -> T) -> T {
        let (known, outer) = (std::mem::take(&mut self.known), self.read_as_one.replace(of));
        let result = read(self);
        (self.known, self.read_as_one) = (known, outer);
        result
    }

    pub fn already_read(&self, value: Value) -> Option<Symbolic> {
        self.known.values.get(&(value, View::Wrapping)).cloned().flatten()
    }

    pub fn within_limits<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth >= DEEPEST_EXPRESSION || self.premises.solver.charge(VALUE_COST).is_err() {
            return None;
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }
}

/// Whether every piece of one value may be combined with every piece of another.
fn can_combine<T: Clone + PartialEq>(left: &Piecewise<T>, right: &Piecewise<T>) -> bool {
    left.pieces().len() * right.pieces().len() <= GREATEST_SIZE
}

fn is_manageable<T: Algebraic + Clone + PartialEq>(value: &Piecewise<T>) -> bool {
    let mut polynomials = Vec::new();
    value.size() <= GREATEST_SIZE && {
        value.polynomials(&mut polynomials);
        polynomials.into_iter().all(Polynomial::is_tame)
    }
}
