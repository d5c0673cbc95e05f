//! Moves accumulators back into the array cells that they end up in, and drops the copies that this leaves.

use super::choices::leave_no_case;
use crate::scop::memory::Cell;
use crate::scop::premises::Premises;
use crate::scop::{Access, Array, ArrayId, Body, LiveOut, NodeId, Op, Rejection, Statement, Storage};

/// Returns the arrays that have lost a store.
pub fn simplify(
    premises: &Premises,
    arrays: &[Array],
    live_outs: &[LiveOut],
    statements: &mut Vec<Statement>,
) -> Result<Vec<ArrayId>, Rejection> {
    let is_local = |id: ArrayId| {
        matches!(arrays[id.0].storage, Storage::Variable(_)) && live_outs.iter().all(|out| out.variable != id)
    };
    let is_read =
        |all: &[Statement], id| all.iter().flat_map(|it| it.body.loads()).any(|(_, access)| access.array == id);
    loop {
        let variables = (0..arrays.len()).map(ArrayId).filter(|&id| is_local(id));
        let unread: Vec<_> = variables.filter(|&id| !is_read(statements, id)).collect();
        if !drop_stores(statements, |body, store| body[store].access().is_some_and(|it| unread.contains(&it.array))) {
            break;
        }
    }
    for variable in (0..arrays.len()).map(ArrayId).filter(|&id| is_local(id)) {
        for users in users_by_piece(premises, statements, variable)? {
            let Some(cell) = destination(premises, arrays, statements, variable, &users)? else { continue };
            for user in users {
                let accesses = statements[user].body.nodes.iter_mut().filter_map(|node| node.access_mut());
                accesses.filter(|access| access.array == variable).for_each(|access| *access = cell.clone());
            }
        }
    }
    let idle =
        statements.iter().flat_map(|it| it.body.stores().filter(|&(store, _)| stores_what_is_there(&it.body, store)));
    let restored = idle.map(|(_, access)| access.array).collect();
    drop_stores(statements, stores_what_is_there);
    drop_repeated_fills(premises, statements)?;
    statements.iter_mut().for_each(|statement| unmask_loads(&mut statement.body));
    Ok(restored)
}

/// Says whether it dropped any.
fn drop_stores(statements: &mut Vec<Statement>, is_idle: impl Fn(&Body, NodeId) -> bool) -> bool {
    let mut dropped = false;
    for Statement { body, .. } in statements.iter_mut() {
        if body.stores().any(|(store, _)| is_idle(body, store)) {
            let effects = (0..body.nodes.len()).map(NodeId).filter(|&id| body[id].has_effect());
            *body = body.slice(effects.filter(|&id| !body[id].is_store() || !is_idle(body, id)));
            dropped = true;
        }
    }
    statements.retain(|statement| !statement.body.nodes.is_empty());
    dropped
}

fn stores_what_is_there(body: &Body, store: NodeId) -> bool {
    let (Op::Store(to), Op::Load(from)) = (&body[store].op, &body[body[store].operands[0]].op) else { return false };
    let is_elsewhere = |id: NodeId, other: &Access| {
        let is_sibling = other.subscripts == to.subscripts && body[id].ty == body[store].ty;
        let is_fixed = other.data_offset.is_none() && to.data_offset.is_none();
        other.array != to.array
            || is_sibling && is_fixed && cell(body, store, to).overlap(&cell(body, id, other)).is_none()
    };
    to.is_same_place(from) && body.stores().all(|(id, other)| id >= store || is_elsewhere(id, other))
}

fn cell(body: &Body, node: NodeId, access: &Access) -> Cell {
    Cell { access: access.clone(), bytes: body[node].bytes(), point: None }
}

/// How many loops a variable has copies for, if a statement uses it.
fn depth_in(statement: &Statement, variable: ArrayId) -> Option<usize> {
    statement.body.accesses().find(|(_, access)| access.array == variable).map(|(_, access)| access.subscripts.len())
}

/// The statements that use a variable, in groups that share no copy of it, as the partial rows of a collapsed loop do.
fn users_by_piece(
    premises: &Premises,
    statements: &[Statement],
    variable: ArrayId,
) -> Result<Vec<Vec<usize>>, Rejection> {
    let users: Vec<_> = (0..statements.len()).filter(|&at| depth_in(&statements[at], variable).is_some()).collect();
    let is_end = |it: &&Statement| {
        depth_in(it, variable) == Some(it.loops.len()) && it.body.stores().all(|(_, to)| to.array != variable)
    };
    let ends: Vec<_> = statements.iter().filter(is_end).collect();
    let mut groups = Vec::new();
    for (at, end) in ends.iter().enumerate().filter(|_| ends.len() > 1) {
        for other in &ends[..at] {
            if !premises.is_empty(&end.domain.intersect(&other.domain))? {
                return Ok(vec![users]);
            }
        }
        let mut group = Vec::new();
        for &user in &users {
            group.extend(premises.first_unmet(&statements[user].domain, &end.domain)?.is_none().then_some(user));
        }
        groups.push(group);
    }
    let has_all = users.iter().all(|user| groups.iter().filter(|group| group.contains(user)).count() == 1);
    Ok(if has_all { groups } else { vec![users] })
}

/// The cell that an accumulator's last statement stores to, if nothing else needs that cell in the meantime.
fn destination(
    premises: &Premises,
    arrays: &[Array],
    statements: &[Statement],
    variable: ArrayId,
    users: &[usize],
) -> Result<Option<Access>, Rejection> {
    let [first, .., last] = users[..] else { return Ok(None) };
    let (end, depth) = (&statements[last], depth_in(&statements[last], variable).unwrap_or(0));
    let is_carried = users.iter().any(|&at| {
        statements[at].loops.len() > depth && statements[at].body.stores().any(|(_, it)| it.array == variable)
    });
    if depth == 0
        || !is_carried
        || end.loops.len() != depth
        || statements[first].loops.len() != depth
        || end.body.stores().any(|(_, access)| access.array == variable)
    {
        return Ok(None);
    }
    for &user in users {
        if premises.first_unmet(&statements[user].domain, &end.domain)?.is_some() {
            return Ok(None);
        }
    }
    'candidates: for (store, access) in end.body.stores() {
        let is_plain = end.body[store].when.is_none() && access.data_offset.is_none();
        let is_memory = arrays[access.array.0].is_program_memory();
        if !is_plain || !is_memory || arrays[variable.0].storage != Storage::Variable(end.body[store].ty) {
            continue;
        }
        let target = cell(&end.body, store, access);
        for (at, Statement { body, domain, .. }) in statements.iter().enumerate().take(last + 1).skip(first) {
            // The first statement's loads come before the accumulator starts, and the last one's stores after it ends.
            let is_outside = |node: NodeId| if body[node].is_store() { at == last } else { at == first };
            for (node, other) in
                body.accesses().filter(|&(node, other)| other.array == access.array && !is_outside(node))
            {
                let meet = if other.data_offset.is_some() {
                    Some(Default::default())
                } else {
                    target.overlap(&cell(body, node, other))
                };
                if let Some(meet) = meet
                    && !premises.is_empty(&meet.intersect(domain).intersect(&end.domain))?
                {
                    continue 'candidates;
                }
            }
        }
        return Ok(Some(access.clone()));
    }
    Ok(None)
}

/// An accumulator that started from a constant sets its cell to what the source may just have stored there.
fn drop_repeated_fills(premises: &Premises, statements: &mut Vec<Statement>) -> Result<(), Rejection> {
    let fill = |it: &Statement| match &it.body.nodes[..] {
        [value, store] if matches!(value.op, Op::Constant(_) | Op::Param(_)) && store.when.is_none() => {
            store.access().filter(|_| store.is_store()).map(|access| (value.op.clone(), access.clone()))
        }
        _ => None,
    };
    for at in (1..statements.len()).rev() {
        let Some((value, access)) = fill(&statements[at]) else { continue };
        let beside = statements[..at].iter().rev().take_while(|it| it.loops == statements[at].loops);
        let mut writers = beside.filter(|it| it.body.stores().any(|(_, other)| other.array == access.array));
        let Some(earlier) = writers.next() else { continue };
        let is_same = fill(earlier).is_some_and(|(other, place)| other == value && place.is_same_place(&access));
        if is_same && premises.first_unmet(&statements[at].domain, &earlier.domain)?.is_none() {
            statements.remove(at);
        }
    }
    Ok(())
}

/// A load needs no condition if the statement touches its cell in any case.
fn unmask_loads(body: &mut Body) {
    let is_sure = |&(id, access): &(NodeId, &Access)| {
        let is_twin = |&(other, place): &(NodeId, &Access)| {
            place.is_same_place(access) && body[other].bytes() >= body[id].bytes() && place.align >= access.align
        };
        let conditions = || body.loads().filter(is_twin).filter_map(|(other, _)| body[other].when).collect::<Vec<_>>();
        body[id].when.is_none() || leave_no_case(body, &conditions())
    };
    let always: Vec<_> = body.accesses().filter(is_sure).map(|(id, access)| cell(body, id, access)).collect();
    for node in body.nodes.iter_mut().filter(|node| !node.is_store()) {
        let bytes = node.bytes();
        let Some(access) = node.access_mut() else { continue };
        let touching = always.iter().filter(|cell| cell.access.is_same_place(access) && cell.bytes >= bytes);
        let Some(align) = touching.map(|cell| cell.access.align).max() else { continue };
        access.align = access.align.min(align);
        node.when = None;
    }
    *body = body.without_dead_nodes();
}
