//! What must hold at run time for arrays to be independent of each other and of the values loaded beforehand.

use super::{Memory, Site};
use crate::llvm::Value;
use crate::scop::symbolic::{Hoisted, Reader, underlying_pointer};
use crate::scop::{Access, Array, ArrayId, Assumption, Limits, Reason, Rejection, Source, Stage, Statement, Storage};

/// The solver's operations that one alias query stands for.
const QUERY_COST: usize = 5;

struct Usage<'a> {
    id: ArrayId,
    sites: Vec<&'a Site>,
    /// The objects that it lies in; nothing for the rows of a table, which may lie anywhere.
    objects: Option<Vec<Value>>,
    is_written: bool,
    /// Whether the guard can bound every index from data without a look at memory, and whether it can at all.
    is_bounded_unread: bool,
    is_bounded: bool,
    /// What the guard reads for that, and computes with as reals.
    raising_tables: Vec<ArrayId>,
}

impl Usage<'_> {
    /// Each access with each object that it may lie in.
    fn places(&self) -> impl Iterator<Item = (Value, &Site)> {
        let row = |site: &Site| {
            let is_second = if site.value.is_some() { site.is_write } else { !site.is_write };
            underlying_pointer(site.instruction.operand(is_second.into()))
        };
        let bases = move |site: &Site| self.objects.clone().unwrap_or_else(|| vec![row(site)]);
        self.sites.iter().flat_map(move |&site| bases(site).into_iter().map(move |base| (base, site)))
    }

    fn may_meet(&self, other: &Self, reader: &Reader) -> Result<bool, Rejection> {
        let Some((mine, theirs)) = self.objects.as_ref().zip(other.objects.as_ref()) else { return Ok(true) };
        reader.premises.solver.charge(QUERY_COST)?;
        Ok(mine.iter().any(|&mine| theirs.iter().any(|&theirs| reader.analyses.may_share_object(mine, theirs))))
    }

    /// Whether a load from an object that the region does not change may read what is written here.
    fn may_feed(&self, load: Value, object: Value, reader: &Reader) -> Result<bool, Rejection> {
        reader.premises.solver.charge(QUERY_COST * self.sites.len())?;
        let mut writes = self.places().filter(|(_, site)| site.is_write);
        Ok(writes.any(|(base, site)| reader.analyses.may_read_back(site.instruction, load, Some([base, object]))))
    }

    /// Whether the guard might raise an exception on an entry of a table that the source overwrites before reading it.
    /// Arrays that take a scan are compared only after it.
    fn may_outdate(&self, table: &Self, all: &[Self], reader: &Reader) -> Result<bool, Rejection> {
        let is_late = !self.is_bounded_unread || !table.is_bounded_unread;
        if is_late && all.iter().any(|usage| usage.raising_tables.contains(&table.id)) {
            for (object, site) in table.places() {
                if self.may_feed(site.instruction, object, reader)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether all other writes are plainly elsewhere than this one.
    fn is_written_only_by(&self, own: &Site) -> bool {
        let is_elsewhere = |other: &Site| {
            let mut pairs =
                own.pieces.iter().flat_map(|mine| other.pieces.iter().map(move |theirs| (&mine.1, &theirs.1)));
            other.data.is_empty()
                && pairs.all(|(mine, theirs)| mine.overlap(theirs).is_none_or(|meet| meet.is_plainly_empty()))
        };
        self.sites.iter().all(|site| !site.is_write || site.instruction == own.instruction || is_elsewhere(site))
    }

    fn require_bounds(&self, memory: &Memory) -> Result<(), Rejection> {
        self.require(self.is_bounded, memory)
    }

    fn require(&self, is_bounded: bool, memory: &Memory) -> Result<(), Rejection> {
        match self.sites.iter().find(|site| !is_bounded && !site.data.is_empty() && site.data_range.is_none()) {
            Some(site) => Err(Reason::UnboundedIndex(memory.arrays[self.id.0].name.clone()).at(site.instruction)),
            None => Ok(()),
        }
    }
}

/// Stages the last assumptions, for the arrays that statements use.
pub fn assume_independence(
    reader: &mut Reader,
    memory: &Memory,
    statements: &[Statement],
    is_used: impl Fn(ArrayId) -> bool,
) -> Result<(), Rejection> {
    let usages = usages(reader, memory, statements, is_used);
    screen_nested_tables(reader, memory, &usages)?;
    let mut assumptions: Vec<_> = reader.lengths.iter().cloned().map(Assumption::Length).collect();
    for written in usages.iter().filter(|usage| usage.is_written) {
        assumptions.extend(spares_preloads(reader, memory, written)?);
    }
    assumptions.extend(avoids_errno(reader, memory, &usages)?);
    for written in usages.iter().filter(|usage| usage.is_written) {
        if memory.unproven_shapes.contains(&written.id) {
            // Subscripts that may be anywhere in one block of memory are already ordered against all others.
            if written.objects.as_ref().is_none_or(|objects| objects.len() > 1) {
                written.require_bounds(memory)?;
            }
            assumptions.push(Assumption::Injective(written.id));
        }
        for other in usages.iter().filter(|other| other.id > written.id || !other.is_written) {
            if written.may_meet(other, reader)? {
                written.require_bounds(memory)?;
                other.require_bounds(memory)?;
                if written.may_outdate(other, &usages, reader)? {
                    [written, other].into_iter().try_for_each(|it| it.require(it.is_bounded_unread, memory))?;
                }
                assumptions.push(Assumption::Apart { written: written.id, other: other.id });
            }
        }
    }
    assumptions.into_iter().for_each(|assumption| reader.premises.stage(Stage::Assume(assumption)));
    Ok(())
}

fn objects_of(reader: &Reader, array: &Array) -> Option<Vec<Value>> {
    let bases = match &array.storage {
        Storage::Memory(base) => std::slice::from_ref(base),
        Storage::Rotation(bases) => &bases[..],
        _ => &[],
    };
    bases.iter().map(|&base| reader.premises.object(base).filter(|_| array.tables() == 0)).collect()
}

fn usages<'m>(
    reader: &Reader,
    memory: &'m Memory,
    statements: &[Statement],
    is_used: impl Fn(ArrayId) -> bool,
) -> Vec<Usage<'m>> {
    let mut usages = Vec::new();
    for (id, array) in memory.arrays.iter().enumerate().map(|(at, array)| (ArrayId(at), array)) {
        if array.is_program_memory() && is_used(id) {
            let touches = |site: &&Site| site.pieces.iter().any(|(_, cell)| cell.access.array == id);
            let sites: Vec<_> = memory.sites.iter().filter(touches).collect();
            let is_written = sites.iter().any(|site| site.is_write);
            let limits = statements.iter().enumerate().flat_map(|(at, statement)| {
                let is_open =
                    |access: &Access| access.array == id && access.data_offset.is_some_and(|it| it.range.is_none());
                let open = statement.body.accesses().filter(move |(_, access)| is_open(access));
                open.map(move |(node, _)| Limits::of_offset(&memory.arrays, statements, at, node))
            });
            let limits: Option<Vec<_>> = limits.collect::<Option<_>>().filter(|_| !memory.restored.contains(&id));
            let is_bounded = limits.is_some();
            let raising_tables = limits.iter().flatten().flat_map(Limits::raising_tables).collect();
            let is_bounded_unread = limits.is_some_and(|limits| !limits.iter().any(Limits::reads));
            usages.push(Usage {
                id,
                is_written,
                sites,
                objects: objects_of(reader, array),
                is_bounded_unread,
                is_bounded,
                raising_tables,
            });
        }
    }
    usages
}

/// That the writes to an array change none of the sizes, pointers and lengths that the guard reads.
fn spares_preloads(reader: &Reader, memory: &Memory, written: &Usage) -> Result<Vec<Assumption>, Rejection> {
    let mut assumptions = Vec::new();
    for &Hoisted { load, param, own_store, .. } in &reader.hoisted {
        let Source::Loaded { address, .. } = reader.premises[param].source else { continue };
        let object = reader.premises.object(address).unwrap_or_else(|| underlying_pointer(load.operand(0)));
        if let Some(own) = written.sites.iter().find(|site| Some(site.instruction) == own_store) {
            if !written.is_written_only_by(own) {
                return Err(Reason::UnknownBase.at(load));
            }
        } else if written.may_feed(load, object, reader)? {
            assumptions.push(Assumption::Untouched { written: written.id, loaded: param });
        }
    }
    for &(load, table) in &reader.length_loads {
        let objects = objects_of(reader, &memory.arrays[table.0]);
        let mut may_change = objects.is_none();
        for object in objects.into_iter().flatten() {
            may_change |= written.may_feed(load, object, reader)?;
        }
        assumptions.extend(may_change.then_some(Assumption::Apart { written: written.id, other: table }));
    }
    if !assumptions.is_empty() {
        // How far a table of indices may be read rests on the sizes.
        written.require(written.is_bounded_unread, memory)?;
    }
    Ok(assumptions)
}

/// Math calls write `errno` in an order of their own, so nothing else in the region may touch it.
fn avoids_errno(reader: &mut Reader, memory: &Memory, usages: &[Usage]) -> Result<Vec<Assumption>, Rejection> {
    let is_reached = |call: &Value| call.block().is_some_and(|block| reader.flow.reach(block).is_some());
    let Some(call) = reader.layout.errno_calls.iter().copied().find(is_reached) else { return Ok(Vec::new()) };
    let (pointer, bytes) = reader.errno_place();
    let mut assumptions = Vec::new();
    for usage in usages {
        let is_suspect = |(object, site): (Value, &Site)| {
            reader.may_be_errno(site.instruction, object, site.value.and(site.ty.bits()))
        };
        if usage.places().any(is_suspect) {
            usage.require_bounds(memory).map_err(|_| Reason::ErrnoOrder.at(call))?;
            assumptions.push(Assumption::Avoided { array: usage.id, pointer, bytes });
        }
    }
    let suspects =
        reader.hoisted.iter().filter(|it| reader.may_be_errno(it.load, it.load.operand(0), it.load.ty().bits()));
    assumptions.extend(suspects.map(|hoisted| Assumption::Missed { pointer, bytes, loaded: hoisted.param }));
    Ok(assumptions)
}

/// The guard checks each written row against the outermost tables before it reads on. It cannot do so for tables that
/// are rows themselves, since it knows where those lie only once it has read them all.
fn screen_nested_tables(reader: &Reader, memory: &Memory, usages: &[Usage]) -> Result<(), Rejection> {
    let tables = |array: ArrayId| memory.arrays[array.0].tables();
    let is_nested = usages.iter().any(|usage| tables(usage.id) > 1)
        || reader.length_loads.iter().any(|&(_, table)| tables(table) > 0);
    let is_rehearsed = !reader.lengths.is_empty() || usages.iter().any(|it| it.is_written && tables(it.id) > 0);
    if !is_nested || !is_rehearsed {
        return Ok(());
    }
    let entries: Vec<_> =
        reader.rows.iter().copied().chain(reader.length_loads.iter().map(|&(load, _)| load)).collect();
    for site in usages.iter().flat_map(|usage| &usage.sites).filter(|site| site.is_write) {
        reader.premises.solver.charge(QUERY_COST * entries.len())?;
        // The store that swaps two tables is held apart from their entries as a flat array is.
        let swaps = reader.hoisted.iter().any(|hoisted| hoisted.own_store == Some(site.instruction));
        if !swaps && entries.iter().any(|&load| reader.may_read_back(site.instruction, load)) {
            return Err(Reason::NestedTables.at(site.instruction));
        }
    }
    Ok(())
}
