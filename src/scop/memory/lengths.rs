//! Bounds checks against lengths that differ from row to row, as in `Vec<Vec<T>>`: the shortest row decides.

use super::arrays::{Path, shape_array};
use crate::llvm::{Block, IntPredicate, Opcode, Value};
use crate::math::{Bound, Constraint, Polyhedron, Var};
use crate::scop::flow::is_cold;
use crate::scop::symbolic::{Algebraic, Base, Condition, Point, Polynomial, Proviso, Reader, Symbolic, View};
use crate::scop::{ArrayId, Hazard, Source, Stage};

const LENGTH_BYTES: i64 = 8;
/// The sizes of a slice, a vector and a string. Plain tables of lengths belong to sparse data, whose rows differ.
const VECTOR_BYTES: [i128; 3] = [16, 24, 32];

impl Reader<'_> {
    /// A condition that is enough for a check to pass with the value `passes`.
    pub fn check_against_row_lengths(&mut self, block: Block, flag: Value, passes: bool) -> Option<Condition> {
        // The guard reads every row's length, so leaving early may not be the program's way of finding the last row.
        let failure = block.successors()[usize::from(passes)];
        is_cold(failure).then(|| self.sufficient(block, flag, passes)).flatten()
    }

    fn sufficient(&mut self, block: Block, flag: Value, passes: bool) -> Option<Condition> {
        use IntPredicate::*;
        if let Some(exact) = self.condition(flag) {
            return Some(if passes { exact } else { exact.negated() });
        }
        let is_both = flag.is(if passes { Opcode::LLVMAnd } else { Opcode::LLVMOr });
        if is_both {
            return Some(self.sufficient(block, flag.operand(0), passes)?.and(self.sufficient(
                block,
                flag.operand(1),
                passes,
            )?));
        }
        // Which operand is the index, if the predicate says, and how far below the length it must stay.
        let (index_at, margin) = match (flag.int_predicate()?, passes) {
            (LLVMIntEQ, false) | (LLVMIntNE, true) => (None, 1),
            (LLVMIntULT | LLVMIntSLT, true) | (LLVMIntUGE | LLVMIntSGE, false) => (Some(0), 1),
            (LLVMIntUGT | LLVMIntSGT, true) | (LLVMIntULE | LLVMIntSLE, false) => (Some(1), 1),
            (LLVMIntULE | LLVMIntSLE, true) | (LLVMIntUGT | LLVMIntSGT, false) => (Some(0), 0),
            (LLVMIntUGE | LLVMIntSGE, true) | (LLVMIntULT | LLVMIntSLT, false) => (Some(1), 0),
            _ => return None,
        };
        let index_at = index_at.unwrap_or_else(|| self.symbolic(flag.operand(0), View::Unsigned).is_none().into());
        let index = self.symbolic(flag.operand(index_at), View::Unsigned)?;
        self.reaches(
            block,
            flag.operand(1 - index_at),
            &index.map(|index| index.with_offset(index.offset.plus(margin))),
        )
    }

    /// A condition under which a 64-bit length is at least `least`, which is not negative.
    fn reaches(&mut self, block: Block, length: Value, least: &Symbolic) -> Option<Condition> {
        let at_most = |bound: &Symbolic| {
            least.combine(bound, |least, bound| Some(Condition::at_most(&least.offset, &bound.offset)))
        };
        if let Some(exact) = self.symbolic(length, View::Unsigned) {
            return at_most(&exact);
        }
        let scaled = |by: i64| least.map(|least| least.with_offset(least.offset.scaled(by.into())));
        let constant = || length.operand(1).as_int().filter(|constant| (1..1 << 16).contains(constant));
        let shortest = match length.opcode().filter(|_| length.ty().int_bits() == Some(64))? {
            Opcode::LLVMCall if length.calls("llvm.umin") => {
                return Some(self.reaches(block, length.operand(0), least)?.and(self.reaches(
                    block,
                    length.operand(1),
                    least,
                )?));
            }
            Opcode::LLVMAShr | Opcode::LLVMLShr => {
                return self.reaches(block, length.operand(0), &scaled(1 << constant().filter(|&shift| shift < 16)?));
            }
            Opcode::LLVMSDiv | Opcode::LLVMUDiv => return self.reaches(block, length.operand(0), &scaled(constant()?)),
            Opcode::LLVMSub if length.operands().iter().all(|side| side.is(Opcode::LLVMPtrToInt)) => {
                self.shortest(block, length.operand(0).operand(0), Some(length.operand(1).operand(0)), false)?
            }
            _ => self.shortest(block, length, None, false)?,
        };
        at_most(&Symbolic::integer(shortest.clone()).provided(Proviso::non_negative(shortest, Hazard::EarlyExit)))
    }

    /// The length of every row, on the assumption that all are equal. It is a field, or the distance between two.
    pub fn equal_length(&mut self, load: Value, minus: Option<Value>) -> Option<Polynomial> {
        let entry = self.symbolic(load.operand(0), View::Wrapping).filter(|_| self.takes_rows_as_equal)?;
        let (varying, _) = entry.single()?.offset.by_varying_term();
        let is_vector = |step: &Polynomial| step.as_constant().is_some_and(|step| VECTOR_BYTES.contains(&step.abs()));
        if load.ty().bits() != Some(64) || !matches!(&varying[..], [(_, step)] if is_vector(step)) {
            return None;
        }
        let block = self.reached_ancestor(load.block()?)?;
        let (least, negated_greatest) =
            (self.shortest(block, load, minus, false)?, self.shortest(block, load, minus, true)?);
        self.premises.require(&Polyhedron::default(), &(&least + &negated_greatest), Hazard::OtherPath).ok()?;
        Some(least)
    }

    /// The least value that a load yields, or its least difference from a load of another field beside it.
    fn shortest(&mut self, block: Block, load: Value, minus: Option<Value>, negated: bool) -> Option<Polynomial> {
        let reach = self.flow.reach(block).filter(|reach| !reach.is_conditional)?;
        let (loops, [domain]) = (reach.loops.clone(), &reach.domain.clone()[..]) else { return None };
        let is_in_scope = |var: Var| var.is_param() || loops.iter().any(|&id| Var::Iter(id) == var);
        let loads: Vec<_> = [load].into_iter().chain(minus).collect();
        let mut points: Vec<Point> = Vec::new();
        for &load in &loads {
            let is_load = load.is(Opcode::LLVMLoad) && self.layout.defines(load) && !self.is_plainly_overwritten(load);
            let pointer = is_load.then(|| self.symbolic(load.operand(0), View::Wrapping)).flatten()?;
            points.push(pointer.single().filter(|_| pointer.vars().into_iter().all(is_in_scope))?.clone());
            self.premises.commit(&pointer, domain).ok()?;
        }
        let Base::Pair { turn, .. } = &points[0].path().last()?.base else {
            return self.least(&loads, &points, domain, negated);
        };
        // Each of two swapped tables has its turn in one of the first two iterations.
        let time = turn.vars().into_iter().find(|var| !var.is_param())?;
        let Var::Iter(id) = time else { return None };
        let first = self.counter(self.layout.loops[id.0]).first.single()?.offset.clone();
        let is_steady = |bound: &Constraint| {
            let bound = bound.expression();
            bound.slope(time) == Some(0)
                || bound.slope(time).is_some() && bound.substitute(time, &0.into()).is_invariant()
        };
        let starts_first = domain.lower_bounds(time) == [first.as_affine()?];
        let is_moving = points[0].path().any(|at| at.offset.mentions(time));
        if !starts_first || is_moving || !domain.constraints().iter().all(is_steady) {
            return None;
        }
        let mut both = Vec::new();
        for when in [first.clone(), first.plus(1)] {
            let then = points.iter().map(|point| point.substitute(time, &when)).collect::<Option<Vec<_>>>()?;
            both.push(self.least(&loads, &then, &domain.substitute(time, &when.as_affine()?), negated)?.as_affine()?);
        }
        Some(Polynomial::of(Var::Param(self.premises.derive(Source::Extremum(Bound::min(both))))))
    }

    fn least(&mut self, loads: &[Value], points: &[Point], domain: &Polyhedron, negated: bool) -> Option<Polynomial> {
        let paths = points.iter().map(|point| Path::new(domain, point, LENGTH_BYTES)).collect::<Option<Vec<_>>>()?;
        let is_one_table = points.iter().all(|point| point.base == points[0].base);
        let shaped =
            shape_array(self, &paths.iter().collect::<Vec<_>>(), &[]).ok().flatten().filter(|_| is_one_table)?;
        let (subscripts, field) = &shaped.places[0];
        let minus = match shaped.places.get(1) {
            Some((same, field)) if same == subscripts => Some(*field),
            Some(_) => return None,
            None => None,
        };
        let named =
            subscripts.iter().enumerate().flat_map(|(at, subscript)| Constraint::equal(Var::Local(at), subscript));
        let rows = domain.with(named).project_exactly(&|var| !matches!(var, Var::Iter(_)))?;
        let is_same =
            |known: &crate::scop::Array| known.storage == shaped.array.storage && known.dims == shaped.array.dims;
        let known = self.length_arrays.iter().position(is_same);
        let array = ArrayId(known.unwrap_or(self.length_arrays.len()));
        self.length_arrays.extend(known.is_none().then_some(shaped.array));
        let param = self.premises.derive(Source::Least { array, rows, field: *field, minus, negated });
        self.premises.stage(Stage::Load(param));
        self.length_loads.extend(loads.iter().map(|&load| (load, param)));
        Some(Polynomial::of(Var::Param(param)))
    }
}
