//! Gives each iteration its own copy of an array that it fills before it reads it.
//!
//! The last iteration is peeled off and keeps the program's array, so that ends up as it would have.

use rustc_hash::FxHashMap;

use crate::isl::{Failure, Solver};
use crate::math::{Affine, Constraint, LoopId, Polyhedron, Var};
use crate::schedule::dependence::{as_sink, collision, earlier};
use crate::schedule::operands::moves_row;
use crate::scop::{ArrayId, Node, Scop, Statement, StmtId, Storage};

/// With fewer iterations than this, the peeled one is too much of the work.
const FEWEST_ITERATIONS: i64 = 8;

/// An array of which no iteration of the `private` loops reads what another has written.
struct Reused {
    array: ArrayId,
    private: Vec<LoopId>,
    peeled: LoopId,
    last: Affine,
}

/// The model with copies of as many wanted arrays as can have them, and those arrays.
pub fn privatized(
    scop: &Scop,
    is_wanted: &dyn Fn(ArrayId) -> bool,
    solver: &Solver,
) -> Result<Option<(Scop, Vec<ArrayId>)>, Failure> {
    let mut found: Vec<Reused> = Vec::new();
    for array in (0..scop.arrays.len()).map(ArrayId).filter(|&array| is_wanted(array)) {
        let shares_peel =
            |new: &Reused| found.first().is_none_or(|old| (old.peeled, &old.last) == (new.peeled, &new.last));
        found.extend(reused(scop, array, solver)?.filter(shares_peel));
    }
    let Some(Reused { peeled, last, .. }) = found.first() else { return Ok(None) };
    let mut scop = scop.clone();
    let originals = peel(&mut scop, *peeled, last);
    for Reused { array, private, .. } in &found {
        let ty = uses(&scop, *array).next().expect("the array is used").1.ty;
        let copies = scop.add_variable(scop[*array].name.clone(), ty);
        let nodes = scop.statements[originals.clone()].iter_mut().flat_map(|statement| &mut statement.body.nodes);
        for access in nodes.filter_map(Node::access_mut).filter(|access| access.array == *array) {
            access.subscripts.splice(0..0, private.iter().map(|&counter| Var::Iter(counter).into()));
            access.array = copies;
        }
    }
    Ok(Some((scop, found.iter().map(|reused| reused.array).collect())))
}

pub(super) fn uses(scop: &Scop, array: ArrayId) -> impl Iterator<Item = (StmtId, &Node)> + Clone {
    let nodes =
        (0..scop.statements.len()).map(StmtId).flat_map(|own| scop[own].body.nodes.iter().map(move |node| (own, node)));
    nodes.filter(move |(_, node)| node.access().is_some_and(|access| access.array == array))
}

fn reused(scop: &Scop, array: ArrayId, solver: &Solver) -> Result<Option<Reused>, Failure> {
    let (all, own) = (uses(scop, array), &scop[array]);
    let Some((writer, store)) = all.clone().find(|(_, node)| node.is_store()) else { return Ok(None) };
    let is_plain = |node: &Node| {
        let is_whole = node.ty == store.ty && node.bytes() == own.element_bytes && node.ty.fits_vectors();
        is_whole
            && node.access().is_some_and(|access| access.data_offset.is_none())
            && !(node.is_store() && node.when.is_some())
    };
    let is_flat = matches!(own.storage, Storage::Memory(_)) && own.dims.iter().all(|dim| dim.row_pointer_at.is_none());
    if !is_flat || !all.clone().all(|(_, node)| is_plain(node)) || all.clone().all(|(_, node)| node.is_store()) {
        return Ok(None);
    }
    let mut private = reusing_loops(scop, array);
    while !private.is_empty() && !is_filled_first(scop, array, &private, solver)? {
        private.pop();
    }
    let Some(peeled) = private.iter().copied().find(|&counter| is_sweep(scop, counter)) else { return Ok(None) };
    let var = Var::Iter(peeled);
    let (lowers, uppers) = scop[writer].domain.range(&var.into(), &Var::is_param);
    let is_short = |last: &Affine| {
        lowers.iter().any(|first| (last - first).as_constant().is_some_and(|span| span < FEWEST_ITERATIONS))
    };
    let Some(last) = uppers.into_iter().next().filter(|last| !is_short(last)) else { return Ok(None) };
    for (user, _) in all.filter(|(_, node)| node.is_store()) {
        let domain = &scop[user].domain;
        if !solver.is_subset(&domain.intersect(&scop.context), &domain.substitute(var, &last))? {
            return Ok(None);
        }
    }
    Ok(Some(Reused { array, private, peeled, last }))
}

/// The outermost loops around all uses of a written array, as far as they move none of them.
pub(super) fn reusing_loops(scop: &Scop, array: ArrayId) -> Vec<LoopId> {
    let Some((writer, _)) = uses(scop, array).find(|(_, node)| node.is_store()) else { return Vec::new() };
    let moves = |node: &Node, counter| node.affines().iter().any(|affine| affine.mentions(Var::Iter(counter)));
    let is_around = |&counter: &LoopId| {
        uses(scop, array).all(|(user, node)| scop[user].loops.contains(&counter) && !moves(node, counter))
    };
    scop[writer].loops.iter().copied().take_while(is_around).collect()
}

/// Whether a loop moves a store. One that only repeats a sweep is ordered by its other arrays anyway.
pub(super) fn is_sweep(scop: &Scop, counter: LoopId) -> bool {
    let mut nodes = scop.statements.iter().flat_map(|statement| &statement.body.nodes);
    nodes.any(|node| {
        node.is_store() && node.access().is_some_and(|to| scop[to.array].rank() > 0 && moves_row(to, counter))
    })
}

/// Whether every load comes after a store to its element in the same iteration of the `private` loops.
pub(super) fn is_filled_first(
    scop: &Scop,
    array: ArrayId,
    private: &[LoopId],
    solver: &Solver,
) -> Result<bool, Failure> {
    for read in uses(scop, array).filter(|(_, node)| !node.is_store()) {
        if !unfilled(scop, read, private, &scop.context, solver)?.is_empty() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The instances of an access, over `Var::Sink`, before which that iteration of the `private` loops is not sure to have
/// stored to its element.
pub(super) fn unfilled(
    scop: &Scop,
    (reader, access): (StmtId, &Node),
    private: &[LoopId],
    context: &Polyhedron,
    solver: &Solver,
) -> Result<Vec<Polyhedron>, Failure> {
    let mut unfilled = vec![scop[reader].domain.map(&as_sink).intersect(context)];
    let all =
        scop.statement_ids().flat_map(|own| scop[own].body.stores().map(move |(id, _)| (own, &scop[own].body[id])));
    for (writer, store) in
        all.filter(|&(writer, store)| store.when.is_none() && scop[writer].loops.starts_with(private))
    {
        let Some(same_element) = collision(store, access, &as_sink).filter(|_| !unfilled.is_empty()) else { continue };
        let pairs = same_element.intersect(&scop[writer].domain);
        for order in earlier(scop, writer, reader, private.len()) {
            let Some(filled) = pairs.intersect(&order).project_exactly(&|var| !matches!(var, Var::Iter(_))) else {
                continue;
            };
            let mut left = Vec::new();
            for piece in unfilled {
                // Cutting a piece along what it does not meet would only multiply it.
                match solver.is_empty(&piece.intersect(&filled))? {
                    true => left.push(piece),
                    false => left.extend(solver.subtract(&piece, &filled)?),
                }
            }
            unfilled = left;
        }
    }
    Ok(unfilled)
}

/// For each variable of which every iteration of a loop has its own copy, the subscript that picks it.
///
/// Other subscripts may mention the counter too: those of a local array, or of the line that stands for a ring.
pub(super) fn copy_dims(scop: &Scop, counter: LoopId) -> Vec<Option<usize>> {
    let copy_dim = |array: ArrayId| {
        let is_variable = matches!(scop[array].storage, Storage::Variable(_));
        let (_, first) = is_variable.then(|| uses(scop, array).next())??;
        let picks = |node: &Node, dim: usize| node.affines()[dim].as_var() == Some(Var::Iter(counter));
        (0..first.affines().len()).find(|&dim| uses(scop, array).all(|(_, node)| picks(node, dim)))
    };
    (0..scop.arrays.len()).map(ArrayId).map(copy_dim).collect()
}

/// Puts a copy of a loop after it for its iterations from `last` on, and returns the statements of the original.
pub(super) fn peel(scop: &mut Scop, peeled: LoopId, last: &Affine) -> std::ops::Range<usize> {
    let (originals, is_last) = (scop.inside(peeled), Constraint::at_most(last, Var::Iter(peeled)));
    let mut copies: Vec<Statement> = scop.statements[originals.clone()].to_vec();
    let (mut loops, mut variables, copy_dims) = (FxHashMap::default(), FxHashMap::default(), copy_dims(scop, peeled));
    for copy in &mut copies {
        for counter in copy.loops.iter_mut().skip_while(|counter| **counter != peeled) {
            *counter = *loops.entry(*counter).or_insert_with(|| scop.add_loop_like(*counter));
        }
        for access in copy.body.nodes.iter_mut().filter_map(Node::access_mut) {
            if let (&Storage::Variable(ty), Some(_)) = (&scop[access.array].storage, copy_dims[access.array.0]) {
                let name = scop[access.array].name.clone();
                access.array = *variables.entry(access.array).or_insert_with(|| scop.add_variable(name, ty));
            }
        }
        let renamed =
            |var| if let Var::Iter(own) = var { loops.get(&own).map(|&new| Var::Iter(new).into()) } else { None };
        (copy.domain, copy.body) = (copy.domain.with([is_last.clone()]).map(&renamed), copy.body.map(&renamed));
    }
    scop.statements[originals.clone()].iter_mut().for_each(|statement| statement.domain.add(is_last.negated()));
    scop.statements.splice(originals.end..originals.end, copies);
    originals
}
