//! Tables of rows whose entries data pick.

use super::Memory;
use crate::math::{Affine, ParamId, Var};
use crate::scop::symbolic::{Reader, underlying_pointer};
use crate::scop::{ArrayId, Assumption, Reason, Rejection, Source, Stage, Statement, Storage};

impl Memory {
    /// Makes each such index count whole entries. Where no counter has shown how large those are, its scale does.
    pub(super) fn size_picked_entries(&mut self) -> Result<(), Rejection> {
        for site in self.sites.iter().filter(|site| site.picks_row) {
            for (_, cell) in &site.pieces {
                let id = cell.access.array;
                let mut cells = self.sites.iter().flat_map(|other| &other.pieces).map(|(_, other)| &other.access);
                let is_unsized = cells.all(|other| other.array != id || other.subscripts[0].as_constant() == Some(0));
                let mut picks = self.sites.iter().filter(|other| other.pieces.iter().any(|it| it.1.access.array == id));
                let table = &mut self.arrays[id.0].dims[0];
                if let (true, [(_, scale @ 1..)]) = (is_unsized, &site.data[..]) {
                    table.stride = (*scale).into();
                }
                let stride = table.stride.as_constant().filter(|&bytes| bytes > 0 && table.row_pointer_at.is_some());
                let counts_entries = |stride: i64| {
                    picks.all(|other| !other.picks_row || other.data.iter().all(|&(_, scale)| scale % stride == 0))
                };
                if !stride.is_some_and(counts_entries) {
                    return Err(Reason::UnknownBase.at(site.instruction));
                }
            }
        }
        Ok(())
    }

    /// The guard may read entries that lie among those that the loops go through, or else in an object of known size.
    pub fn assume_picks_in_tables(&self, reader: &mut Reader, statements: &[Statement]) -> Result<(), Rejection> {
        for site in self.sites.iter().filter(|site| site.picks_row) {
            for array in site.pieces.iter().map(|(_, cell)| cell.access.array) {
                let mut accesses = statements.iter().flat_map(|statement| statement.body.accesses());
                if accesses.all(|(_, access)| access.array != array || access.picks_row()) {
                    let (object, bytes) = self.object(reader, array).ok_or(Reason::UnknownBase.at(site.instruction))?;
                    reader.premises.stage(Stage::Assume(Assumption::Inside { array, object, bytes }));
                }
            }
        }
        Ok(())
    }

    /// The variable or the allocation that an array's table lies in, with its size.
    fn object(&self, reader: &mut Reader, array: ArrayId) -> Option<(ParamId, Affine)> {
        let Storage::Memory(base) = self.arrays[array.0].storage else { return None };
        let object = underlying_pointer(reader.premises.object(base)?);
        (!reader.layout.defines(object)).then_some(())?;
        let Some(factors) = reader.analyses.allocated_size(object) else {
            let bytes = i64::try_from(reader.analyses.function().dereferenceable_bytes(object)).ok()?;
            return Some((reader.invariant(object).filter(|_| bytes > 0 && object.is_whole_object())?, bytes.into()));
        };
        let mut bytes = Affine::from(1);
        for factor in factors {
            let factor = reader.invariant(factor).filter(|_| factor.ty().int_bits() == Some(64))?;
            bytes = Var::Param(reader.premises.derive(Source::Product(bytes, Var::Param(factor).into()))).into();
        }
        Some((reader.invariant(object)?, bytes))
    }
}
