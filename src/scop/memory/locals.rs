//! Makes variables of the arrays that the region allocates, with a copy for each iteration around the allocation.

use super::Memory;
use crate::llvm::Value;
use crate::math::{Affine, Constraint, LoopId, Polyhedron, Var};
use crate::plain::Scalar;
use crate::scop::algebra::Polynomial;
use crate::scop::premises::Premises;
use crate::scop::symbolic::Reader;
use crate::scop::{
    Access, Array, ArrayId, Assumption, Hazard, Node, Op, Reason, Rejection, Source, Stage, Statement, Storage,
};

/// An access to a local array, in the statement at this position.
#[derive(Clone, Copy)]
struct Use<'s> {
    at: usize,
    statement: &'s Statement,
    node: &'s Node,
    access: &'s Access,
}

impl Memory {
    pub fn make_locals_variables(
        &mut self,
        reader: &mut Reader,
        statements: &mut [Statement],
    ) -> Result<(), Rejection> {
        if let Some(allocation) = self.address_taken(reader, statements) {
            return Err(Reason::LocalArray.at(allocation));
        }
        let mut done = Vec::new();
        for id in (0..self.arrays.len()).map(ArrayId) {
            let Storage::Memory(base) = self.arrays[id.0].storage else { continue };
            let Some(allocation) = reader.allocation_of(base) else { continue };
            // Two arrays in one allocation might share elements.
            let reach = allocation.block().and_then(|at| reader.flow.reach(at)).filter(|_| !done.contains(&allocation));
            done.push(allocation);
            let private = reach.ok_or(Reason::LocalArray.at(allocation))?.loops.clone();
            let fields = fields(&mut reader.premises, (id, &self.arrays[id.0]), &private, statements);
            let fields = fields.map_err(|rejection| match rejection.reason {
                Reason::Solver(_) => rejection,
                _ => Reason::LocalArray.at(allocation),
            })?;
            // The array itself is left without accesses.
            for (field, ty) in fields {
                let (name, copies) = (self.arrays[id.0].name.clone(), ArrayId(self.arrays.len()));
                self.arrays.push(Array {
                    name,
                    storage: Storage::Variable(ty),
                    dims: Vec::new(),
                    element_bytes: ty.bytes(),
                });
                let accesses = statements.iter_mut().flat_map(|it| &mut it.body.nodes).filter_map(Node::access_mut);
                for access in accesses.filter(|access| (access.array, access.field) == (id, field)) {
                    access.subscripts.splice(0..0, private.iter().map(|&counter| Var::Iter(counter).into()));
                    (access.array, access.field, access.align) = (copies, 0, ty.bytes() as u32);
                }
            }
            let old = &mut self.arrays[id.0];
            (old.storage, old.dims) = (Storage::Variable(Scalar::Int(8)), Vec::new());
            self.sites.retain(|site| site.pieces.iter().all(|(_, cell)| cell.access.array != id));
            self.restored.retain(|&other| other != id);
        }
        Ok(())
    }

    /// An allocation whose address the guard or a statement needs for more than reaching its elements.
    fn address_taken(&self, reader: &Reader, statements: &[Statement]) -> Option<Value> {
        let in_params = reader.premises.params.iter().flat_map(|param| match &param.source {
            Source::Computed { operands, .. } => operands.clone(),
            &Source::Distance { to, from } => vec![to, from],
            &Source::Loaded { address: of, .. } | &Source::Room { of, .. } => vec![of],
            _ => Vec::new(),
        });
        let in_stages = reader.premises.stages.iter().flat_map(|stage| match *stage {
            Stage::Assume(Assumption::Same(one, other)) => vec![one, other],
            Stage::Assume(Assumption::Missed { pointer, .. }) => vec![pointer],
            _ => Vec::new(),
        });
        let nodes = statements.iter().flat_map(|statement| &statement.body.nodes);
        let in_bodies = nodes.filter_map(|node| if let Op::Param(param) = node.op { Some(param) } else { None });
        let in_arrays = self.arrays.iter().enumerate().flat_map(|(at, array)| match &array.storage {
            Storage::Memory(base) => {
                let is_table = array.tables() > 0 || reader.length_loads.iter().any(|&(_, table)| table.0 == at);
                Vec::from_iter(is_table.then_some(*base))
            }
            Storage::Rotation(bases) => bases.clone(),
            _ => Vec::new(),
        });
        in_params.chain(in_stages).chain(in_bodies).chain(in_arrays).find_map(|param| reader.allocation_of(param))
    }
}

/// The offset and the type of each field that is used, once all that a variable needs is assumed.
fn fields(
    premises: &mut Premises,
    (id, array): (ArrayId, &Array),
    private: &[LoopId],
    statements: &[Statement],
) -> Result<Vec<(i64, Scalar)>, Rejection> {
    let mut uses = Vec::new();
    for (at, statement) in statements.iter().enumerate() {
        let own = statement.body.accesses().filter(|(_, access)| access.array == id);
        uses.extend(own.map(|(node, access)| Use { at, statement, node: &statement.body[node], access }));
    }
    let mut fields: Vec<_> = uses.iter().map(|it| (it.access.field, it.node.ty)).collect();
    fields.sort_by_key(|field| field.0);
    fields.dedup();
    let is_plain = |it: &Use| {
        it.access.data_offset.is_none() && it.node.ty.fits_vectors() && it.statement.loops.starts_with(private)
    };
    if !uses.iter().all(is_plain) || fields.windows(2).any(|pair| pair[0].0 + pair[0].1.bytes() > pair[1].0) {
        return Err(Reason::LocalArray.into());
    }
    for &one in &uses {
        assume_within_rows(premises, array, one)?;
        if !one.node.is_store() {
            assume_written_before(premises, one, &uses, private.len())?;
        }
    }
    Ok(fields)
}

/// Distinct subscripts of a variable are distinct elements, so they must be that in the source too.
fn assume_within_rows(premises: &mut Premises, array: &Array, one: Use) -> Result<(), Rejection> {
    let strides: Vec<_> = array.dims.iter().map(|dim| Polynomial::of(&dim.stride)).collect();
    let mut facts = Vec::from_iter(strides.last().map(|last| last.plus((-array.element_bytes).into())));
    for (pair, column) in strides.windows(2).zip(one.access.subscripts.iter().skip(1).map(Polynomial::of)) {
        facts.extend([&pair[0] - &(&column.plus(1) * &pair[1]), column]);
    }
    facts.iter().try_for_each(|fact| premises.require(&one.statement.domain, fact, Hazard::OtherPath))
}

/// That a load finds what an earlier store has left, in the same iteration of the first `depth` loops.
fn assume_written_before(premises: &mut Premises, load: Use, uses: &[Use], depth: usize) -> Result<(), Rejection> {
    // The store's own counters get other names.
    let renamed = |var| if let Var::Iter(id) = var { Some(Affine::from(Var::Sink(id))) } else { None };
    let mut unwritten = vec![load.statement.domain.clone()];
    let is_sure = |it: &&Use| it.node.is_store() && it.node.when.is_none() && it.access.field == load.access.field;
    for store in uses.iter().filter(is_sure) {
        let subscripts = store.access.subscripts.iter().zip(&load.access.subscripts);
        let same_element = subscripts.flat_map(|(stored, loaded)| Constraint::equal(stored.map(&renamed), loaded));
        let (mut same, mut earlier) = (store.statement.domain.map(&renamed).with(same_element), Vec::new());
        let shared = store.statement.loops.iter().zip(&load.statement.loops).take_while(|(a, b)| a == b);
        for (level, (&id, _)) in shared.enumerate() {
            earlier.extend((level >= depth).then(|| same.with([Constraint::less(Var::Sink(id), Var::Iter(id))])));
            same.extend(Constraint::equal(Var::Sink(id), Var::Iter(id)));
        }
        earlier.extend((store.at < load.at).then_some(same));
        for written in earlier.iter().filter_map(|pairs| pairs.project_exactly(&|var| !matches!(var, Var::Sink(_)))) {
            let rests = unwritten.iter().map(|piece| premises.solver.subtract(piece, &written));
            unwritten = rests.collect::<Result<Vec<Vec<Polyhedron>>, _>>()?.concat();
        }
    }
    unwritten.iter().try_for_each(|piece| premises.never(piece, Hazard::OtherPath))
}
