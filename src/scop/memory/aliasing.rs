//! What must hold at run time for arrays to be independent of each other and of the values loaded beforehand.

use super::{Memory, Site};
use crate::llvm::Value;
use crate::scop::symbolic::{Reader, underlying_pointer};
use crate::scop::{ArrayId, Assumption, Reason, Rejection, Source, Stage, Storage};

/// The solver's operations that one alias query stands for.
const QUERY_COST: usize = 5;

struct Usage<'a> {
    id: ArrayId,
    sites: Vec<&'a Site>,
    /// The objects that it lies in; nothing for the rows of a table, which may lie anywhere.
    objects: Option<Vec<Value>>,
    is_written: bool,
}

impl Usage<'_> {
    /// Pairs of a base and an access, as alias analysis takes them.
    fn places(&self) -> Vec<(Value, Value)> {
        let row = |site: &Site| {
            underlying_pointer(site.instruction.operand(usize::from(site.is_write && site.value.is_some())))
        };
        let bases = |site: &Site| self.objects.clone().unwrap_or_else(|| vec![row(site)]);
        self.sites.iter().flat_map(|site| bases(site).into_iter().map(|base| (base, site.instruction))).collect()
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
        match self.sites.iter().find(|site| !site.data.is_empty() && site.data_range.is_none()) {
            Some(site) => Err(Reason::UnboundedIndex(memory.arrays[self.id.0].name.clone()).at(site.instruction)),
            None => Ok(()),
        }
    }
}

fn may_meet(reader: &Reader, these: &[(Value, Value)], those: &[(Value, Value)]) -> Result<bool, Rejection> {
    // A terminator carries no type, so asking with it is about the objects alone, and settles most pairs at once.
    let untyped = reader.layout.region.entry.terminator();
    let mut apart: Vec<(Value, Value)> = Vec::new();
    for (&this, &that) in these.iter().flat_map(|this| those.iter().map(move |that| (this, that))) {
        if apart.contains(&(this.0, that.0)) {
            continue;
        }
        reader.premises.solver.charge(QUERY_COST)?;
        if !reader.analyses.may_alias((this.0, untyped), (that.0, untyped)) {
            apart.push((this.0, that.0));
        } else if reader.analyses.may_alias(this, that) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Stages the last assumptions, for the arrays that statements use.
pub fn assume_independence(
    reader: &mut Reader,
    memory: &Memory,
    is_used: impl Fn(ArrayId) -> bool,
) -> Result<(), Rejection> {
    let mut usages = Vec::new();
    for (id, array) in memory.arrays.iter().enumerate().map(|(at, array)| (ArrayId(at), array)) {
        let bases = match &array.storage {
            Storage::Memory(base) if is_used(id) => std::slice::from_ref(base),
            Storage::Pair(bases) if is_used(id) => bases,
            _ => continue,
        };
        let has_rows = array.dims.iter().any(|dim| dim.row_pointer_at.is_some());
        let objects = bases.iter().map(|&base| reader.premises.object(base).filter(|_| !has_rows)).collect();
        let touches = |site: &&Site| site.pieces.iter().any(|(_, cell)| cell.access.array == id);
        let sites: Vec<_> = memory.sites.iter().filter(touches).collect();
        usages.push(Usage { id, is_written: sites.iter().any(|site| site.is_write), sites, objects });
    }
    let mut assumptions = Vec::new();
    let hoisted = reader.hoisted.iter().map(|hoisted| (hoisted.load, hoisted.param, hoisted.own_store));
    for (load, loaded, own_store) in hoisted.chain(reader.length_loads.iter().map(|&(load, param)| (load, param, None)))
    {
        let object = match reader.premises[loaded].source {
            Source::Loaded { address, .. } => reader.premises.object(address),
            _ => None,
        };
        let place = (object.unwrap_or_else(|| underlying_pointer(load.operand(0))), load);
        for written in usages.iter().filter(|usage| usage.is_written) {
            if let Some(own) = written.sites.iter().find(|site| Some(site.instruction) == own_store) {
                if !written.is_written_only_by(own) {
                    return Err(Reason::UnknownBase.at(load));
                }
            } else if may_meet(reader, &[place], &written.places())? {
                written.require_bounds(memory)?;
                assumptions.push(Assumption::Untouched { written: written.id, loaded });
            }
        }
    }
    for written in usages.iter().filter(|usage| usage.is_written) {
        if memory.unproven_shapes.contains(&written.id) {
            // Subscripts that may be anywhere in one block of memory are already ordered against all others.
            if written.objects.as_ref().is_none_or(|objects| objects.len() > 1) {
                written.require_bounds(memory)?;
            }
            assumptions.push(Assumption::Injective(written.id));
        }
        for other in usages.iter().filter(|other| other.id > written.id || !other.is_written) {
            let has_rows = written.objects.is_none() || other.objects.is_none();
            if has_rows || may_meet(reader, &written.places(), &other.places())? {
                written.require_bounds(memory)?;
                other.require_bounds(memory)?;
                assumptions.push(Assumption::Apart { written: written.id, other: other.id });
            }
        }
    }
    assumptions.into_iter().for_each(|assumption| reader.premises.stage(Stage::Assume(assumption)));
    Ok(())
}
