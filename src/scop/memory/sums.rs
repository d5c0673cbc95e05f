//! What the guard has to show of the indices that were taken apart although their sums might wrap.

use super::Memory;
use crate::scop::symbolic::Reader;
use crate::scop::{Assumption, Limits, Reason, Rejection, Stage, Statement};

impl Memory {
    /// Fails unless what data add can be bounded with less work than the access itself takes.
    pub fn assume_small_offsets(&self, reader: &mut Reader, statements: &[Statement]) -> Result<(), Rejection> {
        for &(instruction, bytes) in &reader.split_sums {
            let sites = self.sites.iter().filter(|site| site.instruction == instruction);
            for array in sites.flat_map(|site| &site.pieces).map(|(_, cell)| cell.access.array) {
                let is_small = |(at, statement): (usize, &Statement)| {
                    let own = statement.body.accesses().filter(|(_, access)| access.array == array);
                    own.filter_map(|(id, access)| Some((id, access.data_offset?.range))).all(
                        |(id, range)| match range {
                            Some((least, most)) => -bytes < least && most < bytes,
                            None => Limits::of_offset(&self.arrays, statements, at, id)
                                .is_some_and(|limits| limits.deepest_scan() < statement.loops.len()),
                        },
                    )
                };
                if self.restored.contains(&array) || !statements.iter().enumerate().all(is_small) {
                    return Err(Reason::UnboundedIndex(self.arrays[array.0].name.clone()).at(instruction));
                }
                reader.premises.stage(Stage::Assume(Assumption::Near { array, bytes }));
            }
        }
        Ok(())
    }
}
