//! Tables of rows whose entries data pick.

use super::Memory;
use crate::scop::{Reason, Rejection};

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
}
