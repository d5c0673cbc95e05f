//! Makes variables of the temporaries between sweeps, so that lowering keeps only the rows that are in use at once.

use super::scratch::{is_filled_first, uses};
use crate::isl::{Failure, Solver};
use crate::plain::Scalar;
use crate::scop::{ArrayId, Node, Scop};

/// The model with a variable for each wanted temporary that can have one, and those temporaries. Only matrices have rows
/// to save.
pub fn contracted(
    source: &Scop,
    is_wanted: &dyn Fn(ArrayId) -> bool,
    solver: &Solver,
) -> Result<Option<(Scop, Vec<ArrayId>)>, Failure> {
    let (mut changed, mut arrays) = (None, Vec::new());
    for array in source.trace.temporaries.iter().copied().filter(|&array| source[array].rank() > 1 && is_wanted(array))
    {
        let Some(ty) = element_between_sweeps(source, array) else { continue };
        if is_filled_first(source, array, &[], solver)? {
            let scop = changed.get_or_insert_with(|| source.clone());
            let variable = scop.add_variable(source[array].name.clone(), ty);
            let nodes = scop.statements.iter_mut().flat_map(|statement| &mut statement.body.nodes);
            for access in nodes.filter_map(Node::access_mut).filter(|access| access.array == array) {
                access.array = variable;
            }
            arrays.push(array);
        }
    }
    Ok(changed.map(|scop| (scop, arrays)))
}

/// The type of its elements, if several nests use them, and each as a whole.
fn element_between_sweeps(scop: &Scop, array: ArrayId) -> Option<Scalar> {
    let mut all = uses(scop, array);
    let (first, &Node { ty, .. }) = all.clone().next()?;
    let is_whole = |node: &Node| {
        let is_sure = node.access().is_some_and(|access| access.data_offset.is_none())
            && !(node.is_store() && node.when.is_some());
        is_sure && node.ty == ty && node.bytes() == scop[array].element_bytes && ty.fits_vectors()
    };
    let is_passed_on = all.clone().any(|(user, _)| scop[user].loops.first() != scop[first].loops.first());
    (is_passed_on && all.all(|(_, node)| is_whole(node))).then_some(ty)
}
