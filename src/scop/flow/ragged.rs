//! Innermost loops that take their length from a table, as the taps of a resampling filter do.
//!
//! The model runs such a loop up to the table's greatest entry, and its body under the condition that the counter is below
//! the loop's own. That is of use only where a loop further out goes through the same table again and again.

use super::Reach;
use crate::llvm::{Block, IntPredicate, Loop, Opcode, Value};
use crate::math::{Affine, Constraint, ParamId, Polyhedron, Var};
use crate::scop::algebra::{Algebraic, Polynomial};
use crate::scop::symbolic::{Reader, View, start_and_next, step_of};
use crate::scop::{Access, Array, Hazard, Reason, Rejection, Scop, Source, Start, Statement, Storage, Visit};

fn without_casts(value: Value, casts: &[Opcode]) -> Value {
    if casts.iter().any(|&cast| value.is(cast)) { value.operand(0) } else { value }
}

/// The load that a loop of one block counts up to from 0. Each of its forms is that if the entry is positive.
fn loaded_length(of: Loop) -> Option<Value> {
    use IntPredicate::*;
    let [block] = of.blocks()[..] else { return None };
    let test = block.condition()?;
    match (test.int_predicate()?, block.successors()[0] == block) {
        (LLVMIntEQ, false) | (LLVMIntNE | LLVMIntSLT | LLVMIntULT, true) => {}
        _ => return None,
    }
    let length = without_casts(test.operand(1), &[Opcode::LLVMZExt, Opcode::LLVMSExt]);
    let counts = |phi: Value| {
        start_and_next(phi, of).is_some_and(|(start, next)| {
            next == without_casts(test.operand(0), &[Opcode::LLVMTrunc])
                && (start.as_int(), step_of(phi, next).and_then(Value::as_int)) == (Some(0), Some(1))
        })
    };
    let is_entry = length.is(Opcode::LLVMLoad) && length.ty().int_bits().is_some_and(|bits| (8..=64).contains(&bits));
    (is_entry && !of.defines(length) && block.phis().into_iter().any(counts)).then_some(length)
}

impl Reader<'_> {
    /// The entry that is a loop's length, if the loop around it goes through the table and has another around itself.
    fn ragged_length(&mut self, of: Loop) -> Option<Value> {
        let (layout, parent) = (self.layout, of.parent()?);
        let length = loaded_length(of).filter(|_| parent.parent().is_some_and(|it| layout.loops.contains(&it)))?;
        (layout.loop_around(length.block()?) == Some(parent) && layout.collapsed(parent).is_none()).then_some(())?;
        let mut counters = self.symbolic(length.operand(0), View::Wrapping)?.vars();
        counters.retain(|var| !var.is_param());
        (!counters.is_empty() && counters.iter().all(|&var| var == layout.counter(parent))).then_some(length)
    }

    /// For the test whether such a loop runs at all: the loop, and the flag's value if it does.
    pub(super) fn ragged_gate(&mut self, block: Block, flag: Value) -> Option<(Loop, bool)> {
        use IntPredicate::*;
        let value = match (flag.int_predicate()?, flag.operand(1).as_int()?) {
            (LLVMIntSGT | LLVMIntNE, 0) => true,
            (LLVMIntSLT, 1) | (LLVMIntEQ, 0) => false,
            _ => return None,
        };
        let side = block.successors()[usize::from(!value)];
        let of = *self.layout.loops.iter().find(|of| of.preheader() == Some(side))?;
        // The lengths of vectors are taken to be equal, which needs no mask.
        (self.ragged_length(of)? == flag.operand(0) && self.bounding_condition(flag).is_none()).then_some((of, value))
    }

    /// The greatest length of a loop. The guard finds it, and fails unless all are positive.
    pub(super) fn greatest_length(&mut self, of: Loop) -> Option<ParamId> {
        if let Some(known) = self.flow.ragged.iter().find(|it| it.of == of) {
            return Some(known.greatest);
        }
        let length = self.ragged_length(of)?;
        let (block, counter) = (length.block()?, self.layout.counter(of.parent()?));
        let [domain] = self.flow.reach(block)?.domain.clone().try_into().ok()?;
        let rows = domain.project_exactly(&|var| var.is_param() || var == counter)?;
        rows.constraints().iter().all(|it| it.expression().slope(counter).is_some()).then_some(())?;
        let (entry, _) = self.entry(block, &[length], domain)?;
        (self.length_arrays[entry.access.array.0].tables() == 0).then_some(())?;
        for need in rows.constraints().iter().filter(|it| !it.expression().mentions(counter)) {
            self.premises.never(&Polyhedron::from_iter([need.negated()]), Hazard::OtherPath).ok()?;
        }
        let licence = self.license_every_instance(length)?;
        self.length_loads.push((length, entry.access.array));
        let entries = Visit { loops: Vec::from_iter(counter.counter()), domain: rows, ..entry };
        let greatest = self.premises.derive(Source::Greatest(entries));
        self.preload(greatest, licence);
        self.premises.context.extend([Constraint::at_most(1, Var::Param(greatest))]);
        self.flow.ragged.push(Ragged { of, length, greatest });
        Some(greatest)
    }

    pub(super) fn enter_ragged(&mut self, of: Loop, outside: Reach) -> Result<Reach, Rejection> {
        let first = self.counter(of).first.single().and_then(|first| first.offset.as_constant());
        let greatest = (first == Some(0)).then(|| self.greatest_length(of)).flatten();
        let last = Affine::from(Var::Param(greatest.ok_or(Reason::UnknownTripCount)?)) - 1;
        let (id, var) = (self.layout.id(of), self.layout.counter(of));
        let pieces = outside.domain.iter().map(|part| (part.clone(), 0.into())).collect();
        self.flow.starts.push(Start { of: self.analyses.handles.loop_ref(of), id, pieces, outer: Vec::new() });
        self.premises.bound_counter(var, &[&Polynomial::default(), &Polynomial::of(&last)]);
        let bounds = [Constraint::at_most(0, var), Constraint::at_most(var, last)];
        let domain = outside.domain.iter().map(|part| part.with(bounds.clone())).collect();
        let loops = [outside.loops, vec![id]].concat();
        Ok(Reach { loops, domain, is_conditional: true, dominator: of.preheader(), follows_dominator: true })
    }

    /// The loop that a block is the body of, if that takes its length from a table.
    pub fn ragged_body(&self, block: Block) -> Option<Ragged> {
        self.flow.ragged.iter().copied().find(|it| it.of.header() == block)
    }

    /// Time steps around such a loop have no iterations to run side by side, and it is better taken alone.
    pub fn check_ragged_loops(&self, arrays: &[Array], statements: &[Statement]) -> Result<(), Rejection> {
        let is_in_memory = |access: &Access| matches!(arrays[access.array.0].storage, Storage::Memory(_));
        let gains = |ragged: &Ragged| {
            let rows = ragged.of.parent().and_then(Loop::parent).map(|outer| self.layout.counter(outer));
            let inside = statements.iter().filter(|it| it.loops.contains(&self.layout.id(ragged.of)));
            let mut loads = inside.flat_map(|it| it.body.loads()).filter(|(_, access)| is_in_memory(access));
            loads.any(|(_, access)| access.subscripts.iter().any(|it| rows.is_some_and(|rows| it.mentions(rows))))
        };
        if self.flow.ragged.iter().all(gains) { Ok(()) } else { Err(Reason::DataDependentLoop.into()) }
    }
}

#[derive(Clone, Copy)]
pub struct Ragged {
    pub of: Loop,
    pub length: Value,
    greatest: ParamId,
}

impl Scop {
    /// The parameters that are the greatest entry of a table, with its entries.
    pub fn greatest_lengths(&self) -> impl Iterator<Item = (ParamId, &Visit)> {
        self.params.iter().enumerate().filter_map(|(at, param)| match &param.source {
            Source::Greatest(entries) => Some((ParamId(at), entries)),
            _ => None,
        })
    }
}
