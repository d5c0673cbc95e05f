//! Leaves a residual out of all time steps but the last, if each step starts it anew and no step uses it.
//!
//! Such a sum would tie a whole sweep to the source's order.

use std::ops::Range;

use super::scratch::{copy_dims, peel, uses};
use crate::isl::{Failure, Solver};
use crate::math::{Affine, Constraint, Var};
use crate::scop::{ArrayId, Body, Node, NodeId, Scop, Storage};

pub fn pruned(source: &Scop, solver: &Solver) -> Result<Option<Scop>, Failure> {
    let Some(&time) = source.statements.iter().find_map(|own| own.loops.first()) else { return Ok(None) };
    let (mut residuals, mut end) = (Vec::new(), None);
    for array in (0..source.arrays.len()).map(ArrayId).filter(|&it| matches!(source[it].storage, Storage::Variable(_)))
    {
        let mut inside = uses(source, array).filter(|(user, _)| source[*user].loops.first() == Some(&time));
        let Some((start, store)) =
            inside.next().filter(|(user, node)| node.is_store() && source[*user].loops.len() == 1)
        else {
            continue;
        };
        let is_summed = inside.clone().any(|(user, node)| node.is_store() && source[user].loops.len() > 2);
        let is_unused = || {
            inside
                .clone()
                .all(|(user, _)| source[user].loops.len() == 1 || feeds_only_itself(&source[user].body, array))
        };
        // Of a local array, the store would start one element only.
        let is_scalar =
            uses(source, array).all(|(_, node)| node.affines().iter().all(|it| it.as_var() == Some(Var::Iter(time))));
        if !is_summed || !is_scalar || store.when.is_some() || !is_unused() {
            continue;
        }
        let (domain, var) = (&source[start].domain, Var::Iter(time));
        let [last] = &domain.upper_bounds(var)[..] else { continue };
        // The last step must start it whenever any step uses it.
        let mut is_started = end.as_ref().is_none_or(|end| end == last);
        for (user, _) in inside.chain([(start, store)]) {
            let instances = source[user].domain.intersect(&source.context);
            is_started =
                is_started && solver.is_subset(&instances, &domain.intersect(&domain.substitute(var, last)))?;
        }
        if is_started {
            residuals.push(array);
            end = Some(last.clone());
        }
    }
    let Some(last) = end else { return Ok(None) };
    for own in source.inside(time) {
        if !solver.implies(&source.statements[own].domain, &Constraint::at_most(Var::Iter(time), &last))? {
            return Ok(None);
        }
    }
    let (mut scop, mut has_dropped) = (source.clone(), false);
    let earlier = peel(&mut scop, time, &last);
    for array in residuals {
        let mut is_unused = true;
        for own in scop.statements[earlier.clone()].iter().filter(|own| !feeds_only_itself(&own.body, array)) {
            is_unused = is_unused && solver.is_empty(&own.domain.intersect(&scop.context))?;
        }
        for own in scop.statements[earlier.clone()].iter_mut().filter(|_| is_unused) {
            own.body = own.body.slice(other_effects(&own.body, array));
        }
        has_dropped |= is_unused;
    }
    without_loop(&mut scop, earlier.end..earlier.end + earlier.len(), &last);
    scop.statements.retain(|statement| !statement.body.nodes.is_empty());
    scop.drop_empty_statements(solver)?;
    Ok(has_dropped.then_some(scop))
}

/// Takes the outermost loop, of one iteration, from around some statements.
fn without_loop(scop: &mut Scop, statements: Range<usize>, only: &Affine) {
    let Some(first) = scop.statements[statements.clone()].first() else { return };
    let copy_dims = copy_dims(scop, first.loops[0]);
    for statement in &mut scop.statements[statements] {
        let var = Var::Iter(statement.loops.remove(0));
        for access in statement.body.nodes.iter_mut().filter_map(Node::access_mut) {
            if let Some(dim) = copy_dims[access.array.0] {
                access.subscripts.remove(dim);
            }
        }
        statement.domain = statement.domain.substitute(var, only);
        statement.body = statement.body.map(&|other| (other == var).then(|| only.clone()));
    }
}

/// What a statement does apart from storing to a variable.
fn other_effects(body: &Body, variable: ArrayId) -> Vec<NodeId> {
    let is_other = |id: &NodeId| body[*id].has_effect() && body[*id].access().is_none_or(|it| it.array != variable);
    (0..body.nodes.len()).map(NodeId).filter(is_other).collect()
}

fn feeds_only_itself(body: &Body, variable: ArrayId) -> bool {
    let is_needed = body.needed_by(other_effects(body, variable));
    body.loads().all(|(id, access)| access.array != variable || !is_needed[id.0])
}
