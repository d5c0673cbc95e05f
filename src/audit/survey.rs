//! Goes over the cells that the statements touch, which need not be those of the source's own accesses.

use super::Check;
use super::shadow::Name;
use crate::isl::Solver;
use crate::llvm::Value;
use crate::math::{Bound, LoopId, Polyhedron, Term, Var};
use crate::plain::POINTER_BYTES;
use crate::scaffold::control::{Count, When};
use crate::scop::{Access, ArrayId, Visit};

impl Check<'_> {
    pub(super) fn survey(&mut self, solver: &Solver) {
        let scop = self.frame.scop;
        let mut sure = Vec::new();
        for statement in &scop.statements {
            for (id, access) in statement.body.accesses() {
                let node = &statement.body[id];
                let is_in_memory = scop[access.array].is_program_memory();
                if is_in_memory && node.when.is_none() && access.data_offset.is_none() {
                    let (loops, domain, access) = (statement.loops.clone(), statement.domain.clone(), access.clone());
                    sure.push((Visit { loops, sequence: 0, domain, access, bytes: node.bytes() }, node.is_store()));
                }
            }
        }
        // A byte keeps the name under which it is written, and otherwise just its last one.
        sure.sort_by_key(|&(_, is_write)| !is_write);
        for (visit, is_write) in sure {
            for domain in visit.first_touches(solver).unwrap_or_else(|_| vec![visit.domain.clone()]) {
                self.scan(&visit.loops, &domain, &|check| {
                    check.touch_cell(&visit.access, check.bytes_of(&visit), is_write, false)
                });
            }
        }
        let visits = scop.trace.accesses.iter().flat_map(|source| &source.visits);
        for visit in visits.filter(|visit| scop.trace.has_extra_loops(visit)) {
            self.scan(&visit.loops, &visit.domain, &|check| {
                let (address, bytes) = check.bytes_of(visit);
                check.add_to_balance(address, bytes, -1);
            });
        }
    }

    fn bytes_of(&self, visit: &Visit) -> (Value, Value) {
        (self.bits(self.frame.address(&visit.access)), self.frame.builder.index(visit.bytes))
    }

    /// Runs `body` at each point of a domain.
    fn scan(&mut self, loops: &[LoopId], domain: &Polyhedron, body: &dyn Fn(&Self)) {
        let Some((&id, inner)) = loops.split_first() else {
            let is_inside = When::begin(&self.frame.builder, self.frame.holds(domain));
            body(self);
            return is_inside.end(&self.frame.builder);
        };
        let (var, mut open) = (Var::Iter(id), domain.clone());
        // A quotient hides the bounds that a constraint gives the counter inside it.
        for name in (0..).map(Var::Local) {
            let mut terms = open.constraints().iter().flat_map(|constraint| constraint.expression().terms());
            let Some((quotient, _)) = terms.find(|(term, _)| matches!(term, Term::Floor(of, _) if of.mentions(var)))
            else {
                break;
            };
            open = open.name_quotient(&quotient.clone(), name);
        }
        let shadow = open.project(&|var| match var {
            Var::Iter(id) => !inner.contains(&id),
            _ => var.is_param(),
        });
        if shadow.is_plainly_empty() {
            return;
        }
        let first = self.frame.bound(&Bound::max(shadow.lower_bounds(var)));
        let end = self.frame.bound(&Bound::min(shadow.upper_bounds(var).into_iter().map(|last| last + 1)));
        let count = Count::begin(&self.frame.builder, first, end);
        self.frame.bind(var, count.index);
        self.scan(inner, domain, body);
        count.end(&self.frame.builder);
    }

    /// Notes a touch of some bytes as this cell, and the reads of the row pointers that lead to it.
    pub(super) fn touch_cell(&self, access: &Access, bytes: (Value, Value), is_write: bool, is_anywhere: bool) {
        let (frame, builder, array) = (&self.frame, &self.frame.builder, &self.frame.scop[access.array]);
        let subscripts = (!is_anywhere).then(|| access.subscripts.iter().map(|it| frame.affine(it)).collect());
        let is_alone =
            self.shadow().touch(builder, self.touch, bytes, Name { array: access.array, subscripts, is_write });
        self.require(is_alone, &format!("a cell of {} shares a written byte with another cell", array.name));

        for (at, dim) in array.dims.iter().enumerate() {
            let Some(field) = dim.row_pointer_at else { continue };
            let table = self.bits(frame.element(access.array, &access.subscripts[..at], field));
            let entry =
                builder.add(table, builder.mul(frame.affine(&dim.stride), frame.affine(&access.subscripts[at])));
            let name = Name { array: ArrayId(frame.scop.arrays.len()), subscripts: None, is_write: false };
            let is_alone = self.shadow().touch(builder, self.touch, (entry, builder.index(POINTER_BYTES)), name);
            self.require(is_alone, &format!("a row pointer of {} is written", array.name));
        }
    }
}
