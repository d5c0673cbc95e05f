//! Bounds checks against lengths that differ from row to row, as in `Vec<Vec<T>>`.

use super::arrays::{Path, shape_array};
use super::sites::bytes_of;
use crate::llvm::{Block, IntPredicate, Opcode, Value};
use crate::math::{Constraint, ParamId, Polyhedron, Var};
use crate::plain::Intrinsic;
use crate::scop::algebra::{Algebraic, Condition, Point, Polynomial, Symbolic};
use crate::scop::flow::is_cold;
use crate::scop::symbolic::{Reader, View, value_in};
use crate::scop::{Access, Array, ArrayId, LengthCheck, Need, Source, Visit};

/// The sizes of a slice, a vector and a string. Plain tables of lengths belong to sparse data, whose rows differ.
const VECTOR_BYTES: [i128; 3] = [16, 24, 32];

impl Reader<'_> {
    /// A condition that is enough for a check to pass with the value `passes`, given the checks of rows that it adds.
    pub fn check_against_row_lengths(&mut self, block: Block, flag: Value, passes: bool) -> Option<Condition> {
        // An exit that the program returns from is its way of finding the last row, so the guard would never pass.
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
            let mut side = |at| self.within_limits(|reader| reader.sufficient(block, flag.operand(at), passes));
            return Some(side(0)?.and(side(1)?));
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
        flag.operand(0).ty().int_bits().filter(|&bits| bits == 64)?;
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
        if let Some(exact) = self.symbolic(length, View::Unsigned) {
            return least.combine(&exact, |least, exact| Some(Condition::at_most(&least.offset, &exact.offset)));
        }
        let scaled = |by: i64| least.map(|least| least.with_offset(least.offset.scaled(by.into())));
        let constant = || length.operand(1).as_int().filter(|constant| (1..1 << 16).contains(constant));
        let mut operand = |at: usize, least: &Symbolic| {
            let is_tame = least.pieces().iter().all(|point| point.offset.is_tame());
            self.within_limits(|reader| is_tame.then(|| reader.reaches(block, length.operand(at), least)).flatten())
        };
        let loads = match length.opcode().filter(|_| length.ty().int_bits() == Some(64))? {
            Opcode::LLVMCall if length.calls(Intrinsic::UMin) => {
                return Some(operand(0, least)?.and(operand(1, least)?));
            }
            Opcode::LLVMAShr | Opcode::LLVMLShr => {
                return operand(0, &scaled(1 << constant().filter(|&shift| shift < 16)?));
            }
            Opcode::LLVMSDiv | Opcode::LLVMUDiv => return operand(0, &scaled(constant()?)),
            Opcode::LLVMSub if length.operands().iter().all(|side| side.is(Opcode::LLVMPtrToInt)) => {
                length.operands().into_iter().map(|side| side.operand(0)).collect()
            }
            _ => vec![length],
        };
        for piece in self.flow.reach(block)?.domain.clone() {
            for (domain, least) in self.premises.resolve(least, &piece).ok()? {
                let (entry, minus) = self.entry(block, &loads, domain)?;
                let need = Need::AtLeast(self.premises.products(&least.offset)?);
                self.add_check(&loads, LengthCheck { entry, minus, need });
            }
        }
        Some(Condition::known(true))
    }

    /// The length of every row, on the assumption that all are equal. It is a field, or the distance between two.
    pub fn equal_length(&mut self, load: Value, minus: Option<Value>) -> Option<Polynomial> {
        let pointer = self.symbolic(load.operand(0), View::Wrapping).filter(|_| self.takes_rows_as_equal)?;
        let (varying, _) = pointer.single()?.offset.by_varying_term();
        let is_vector = |step: &Polynomial| step.as_constant().is_some_and(|step| VECTOR_BYTES.contains(&step.abs()));
        if load.ty().bits() != Some(64) || !matches!(&varying[..], [(_, step)] if is_vector(step)) {
            return None;
        }
        let (block, loads) =
            (self.reached_ancestor(load.block()?)?, [load].into_iter().chain(minus).collect::<Vec<_>>());
        let [domain] = &self.flow[block].domain[..] else { return None };
        let (mut entry, minus) = self.entry(block, &loads, domain.clone())?;
        entry.sequence = entry.sequence.min(self.layout.sequence(load));
        // A load in a loop that is still to be entered is checked before that loop, where it must be as safe.
        let is_between =
            |write: Value| (entry.sequence..self.layout.sequence(load)).contains(&self.layout.sequence(write));
        let is_checked = self.lengths.iter().any(|known| known.entry.access == entry.access);
        if !is_checked && self.layout.writes.iter().any(|&(write, _)| is_between(write)) {
            return None;
        }
        let param = self.shared_length(load, &entry, minus)?;
        self.add_check(&loads, LengthCheck { entry, minus, need: Need::Exactly(param) });
        Some(Polynomial::of(Var::Param(param)))
    }

    /// The parameter that the guard reads from one of the rows.
    fn shared_length(&mut self, load: Value, visit: &Visit, minus: Option<i64>) -> Option<ParamId> {
        let named =
            visit.access.subscripts.iter().enumerate().flat_map(|(at, row)| Constraint::equal(Var::Local(at), row));
        let rows = visit.domain.with(named).project(&|var| !matches!(var, Var::Iter(_)));
        let same_table = self.premises.params.iter().enumerate().filter_map(|(at, param)| match &param.source {
            Source::Length { rows, entry, minus: its } if *its == minus => ((entry.array, entry.field)
                == (visit.access.array, visit.access.field))
                .then(|| (ParamId(at), rows.clone(), entry.clone())),
            _ => None,
        });
        let mut same_table: Vec<_> = same_table.collect();
        if let Some((known, ..)) = same_table.iter().find(|(_, known, _)| *known == rows) {
            return Some(*known);
        }
        let (entry, licence) = match self.license_instance(load) {
            Some((instance, licence)) => {
                let subscripts = visit.access.subscripts.iter().map(|row| row.map(&|var| value_in(&instance, var)));
                (Access { subscripts: subscripts.collect(), ..visit.access.clone() }, licence)
            }
            None => same_table.pop().and_then(|(known, _, entry)| Some((entry, self.license_again(known)?)))?,
        };
        let param = self.premises.derive(Source::Length { rows, entry, minus });
        self.preload(param, licence);
        Some(param)
    }

    fn add_check(&mut self, loads: &[Value], check: LengthCheck) {
        self.length_loads.extend(loads.iter().map(|&load| (load, check.entry.access.array)));
        self.lengths.extend((!self.lengths.contains(&check)).then_some(check));
    }

    /// The entry of a table that the first of `loads` reads for the end of a block, and the field of the second.
    pub fn entry(&mut self, block: Block, loads: &[Value], domain: Polyhedron) -> Option<(Visit, Option<i64>)> {
        let bytes = bytes_of(loads[0].ty());
        let loops = self.flow.reach(block).filter(|reach| !reach.is_conditional)?.loops.clone();
        let is_in_scope = |var: Var| var.is_param() || loops.iter().any(|&id| Var::Iter(id) == var);
        let mut points: Vec<Point> = Vec::new();
        for &load in loads {
            let is_load = load.is(Opcode::LLVMLoad) && self.layout.defines(load) && !self.is_plainly_overwritten(load);
            let pointer = is_load.then(|| self.symbolic(load.operand(0), View::Wrapping)).flatten()?;
            points.push(pointer.single().filter(|_| pointer.vars().into_iter().all(is_in_scope))?.clone());
            self.premises.commit(&pointer, &domain).ok()?;
        }
        let paths = points.iter().map(|point| Path::new(&domain, point, bytes)).collect::<Option<Vec<_>>>()?;
        let is_one_table = points.iter().all(|point| point.base == points[0].base);
        let mut shaped =
            shape_array(self, &paths.iter().collect::<Vec<_>>(), &[]).ok().flatten().filter(|_| is_one_table)?;
        let (subscripts, field) = shaped.places.swap_remove(0);
        let minus = match shaped.places.pop() {
            Some((same, field)) if same == subscripts => Some(field),
            Some(_) => return None,
            None => None,
        };
        let is_same = |known: &Array| known.storage == shaped.array.storage && known.dims == shaped.array.dims;
        let known = self.length_arrays.iter().position(is_same);
        let array = ArrayId(known.unwrap_or(self.length_arrays.len()));
        self.length_arrays.extend(known.is_none().then_some(shaped.array));
        let access = Access { array, subscripts, field, data_offset: None, align: 1 };
        let sequence = self.layout.sequence(block.terminator());
        Some((Visit { loops, sequence, domain, access, bytes }, minus))
    }
}
