//! Groups of quantized values whose size is known only at run time.
//!
//! Such sizes are 32, 64 or 128 in practice. Assuming a multiple of the least leaves the loop over a group without a
//! remainder, and the estimates with the sizes that occur.

use super::premises::Premises;
use super::{Access, Array, Source, Statement};
use crate::math::{Affine, Var};

/// The members that one step of a sum over quantized values takes.
pub const QUANTIZED_BLOCK: i64 = 32;

/// Spells the size of each such group as so many blocks. The guard fails if that leaves a remainder.
pub fn assume_whole_blocks(premises: &mut Premises, arrays: &mut [Array], statements: &mut [Statement]) {
    while let Some(size) = statements.iter().find_map(|statement| group_size(arrays, statement)) {
        let blocks = premises.derive(Source::Quotient(size.into(), QUANTIZED_BLOCK.into()));
        let members = Affine::from(Var::Param(blocks)) * QUANTIZED_BLOCK;
        premises.context = premises.context.substitute(size, &members);
        statements.iter_mut().for_each(|statement| statement.domain = statement.domain.substitute(size, &members));
        for dim in arrays.iter_mut().flat_map(|array| &mut array.dims) {
            dim.stride = dim.stride.substitute(size, &members);
        }
    }
}

/// The length of the innermost loop, if that sums narrow integers along a row, and the next loop moves on by as many.
fn group_size(arrays: &[Array], Statement { loops, domain, body, .. }: &Statement) -> Option<Var> {
    let &[_, .., group, member] = &loops[..] else { return None };
    let (group, member) = (Var::Iter(group), Var::Iter(member));
    let ([first], [last]) = (&domain.lower_bounds(member)[..], &domain.upper_bounds(member)[..]) else { return None };
    let size = (last - first + 1).as_var().filter(|size| size.is_param())?;
    let moves = |access: &Access| access.subscripts.iter().any(|subscript| subscript.mentions(member));
    let steps_by_groups = |access: &Access| {
        let mut dims = arrays[access.array.0].dims.iter().zip(&access.subscripts);
        dims.any(|(dim, subscript)| dim.stride.vars() == [size] && subscript.mentions(group))
    };
    let mut codes = body.accesses().filter(|(_, access)| moves(access)).peekable();
    let is_sum = body.stores().all(|(id, access)| !moves(access) && body[id].ty.int_bits().is_some());
    (is_sum && codes.peek().is_some() && codes.all(|(id, access)| body[id].is_narrow() && steps_by_groups(access)))
        .then_some(size)
}
