//! Brings the subscripts of different loops into line, so that dependences have short distances.

use super::flow::USUAL_STEPS;
use super::premises::Premises;
use super::{Access, Array, Form, Hazard, Rejection, Source, Statement, Storage};
use crate::math::{Affine, Constraint, LoopId, Polyhedron, Var};

/// The lower bounds that Fortran arrays are expected to have.
const USUAL_LOWER_BOUNDS: (i64, i64) = (0, 1);

fn in_memory<'s>(arrays: &[Array], statement: &'s Statement) -> impl Iterator<Item = (bool, &'s Access)> {
    let accesses = statement.body.accesses().map(|(id, access)| (statement.body[id].is_store(), access));
    accesses.filter(|(_, access)| !matches!(arrays[access.array.0].storage, Storage::Variable(_)))
}

/// Gives a loop over the section `a(k+1:n)` the counter that its subscripts have, and one over the window from
/// `x - r` to `x + r` a counter that starts in the same place for every `x`. In a verbatim model, a window that has
/// a stride is not known as one, and one that a border clips counts as a section.
pub fn rebase_counters(arrays: &[Array], statements: &mut [Statement], form: Form) {
    let mut loops: Vec<LoopId> = statements.iter().flat_map(|statement| statement.loops.clone()).collect();
    loops.sort();
    loops.dedup();
    for id in loops {
        let window = || Some(-window_centre(arrays, statements, id, form)?);
        let Some(start) = section_start(arrays, statements, id, form).or_else(window) else { continue };
        let (var, old) = (Var::Iter(id), Affine::from(Var::Iter(id)) - start);
        for statement in statements.iter_mut().filter(|statement| statement.loops.contains(&id)) {
            statement.domain = statement.domain.substitute(var, &old);
            let mut body = statement.body.map(&|other| (other == var).then(|| old.clone()));
            // The copies of a variable are named by the counters, whatever those are.
            for (node, before) in body.nodes.iter_mut().zip(&statement.body.nodes) {
                if before.access().is_some_and(|it| matches!(arrays[it.array.0].storage, Storage::Variable(_))) {
                    node.op = before.op.clone();
                }
            }
            statement.body = body;
        }
    }
}

/// The outer counter, times its stride, that both ends of a loop follow, if the loop only reads along its own counter.
fn window_centre(arrays: &[Array], statements: &[Statement], id: LoopId, form: Form) -> Option<Affine> {
    let var = Var::Iter(id);
    let inside = || statements.iter().filter(|statement| statement.loops.contains(&id));
    let mut accesses = inside().flat_map(|statement| in_memory(arrays, statement));
    if accesses.any(|(is_store, access)| is_store && access.subscripts.iter().any(|it| it.mentions(var))) {
        return None;
    }
    inside().find_map(|Statement { loops, domain, .. }| {
        let outer = loops.iter().take_while(|&&other| other != id).map(|&other| Affine::from(Var::Iter(other)));
        // Where the taps are counted already, the bounds that follow a strided counter are those of the image.
        let has_taps = |counter: &Affine| {
            let all = inside().flat_map(|statement| in_memory(arrays, statement)).flat_map(|(_, it)| &it.subscripts);
            all.filter(|it| it.mentions(var)).any(|it| it.any_var(&|other| counter.mentions(other)))
        };
        let strided = |counter: Affine| {
            let strides =
                if form == Form::Verbatim || has_taps(&counter) { &USUAL_STEPS[..1] } else { &USUAL_STEPS[..] };
            strides.iter().map(move |&stride| &counter * stride)
        };
        outer.flat_map(strided).find(|centre| {
            let following = |ends: Vec<Affine>| ends.into_iter().find(|end| (end - centre).is_invariant());
            let ends = following(domain.lower_bounds(var)).zip(following(domain.upper_bounds(var)));
            ends.is_some_and(|(first, last)| first != last)
        })
    })
}

/// What outer counters add to every subscript that a loop moves, if they also bound that loop.
fn section_start(arrays: &[Array], statements: &[Statement], id: LoopId, form: Form) -> Option<Affine> {
    let var = Var::Iter(id);
    let mut common: Option<Affine> = None;
    for statement in statements.iter().filter(|statement| statement.loops.contains(&id)) {
        let outer = statement.loops.split(|&other| other == id).next()?;
        let bounds = statement.domain.upper_bounds(var);
        // A window keeps its own length, though a border clips it.
        let is_written =
            |(is_store, access): (bool, &Access)| is_store && access.subscripts.iter().any(|it| it.mentions(var));
        if form != Form::Verbatim
            && bounds.iter().any(Affine::is_invariant)
            && !in_memory(arrays, statement).any(is_written)
        {
            return None;
        }
        for subscript in in_memory(arrays, statement).flat_map(|(_, access)| &access.subscripts) {
            if subscript.mentions(var) {
                let start = (subscript - var).map(&|other| other.is_param().then(Affine::default));
                let start = &start - start.constant;
                let is_bounding = |other: Var| {
                    outer.iter().any(|&id| Var::Iter(id) == other) && bounds.iter().any(|end| end.mentions(other))
                };
                if !start.vars().into_iter().all(is_bounding) || *common.get_or_insert(start.clone()) != start {
                    return None;
                }
            }
        }
    }
    common.filter(|start| !start.is_invariant())
}

/// One loop may index an array by its declared bounds, as `a(i)`, and another by position, as in `b = a`. Their
/// subscripts differ by a lower bound from the array's descriptor, which is assumed to be a usual one.
pub fn assume_usual_lower_bounds(
    premises: &mut Premises,
    arrays: &[Array],
    statements: &[Statement],
) -> Result<(), Rejection> {
    let mut bounds = Vec::new();
    for (writer, other) in statements.iter().flat_map(|writer| statements.iter().map(move |other| (writer, other))) {
        if writer.loops == other.loops || writer.loops.first() != other.loops.first() {
            continue;
        }
        for (_, written) in in_memory(arrays, writer).filter(|(is_store, _)| *is_store) {
            let same = in_memory(arrays, other).filter(|(_, access)| access.array == written.array);
            for (mine, theirs) in same.flat_map(|(_, access)| written.subscripts.iter().zip(&access.subscripts)) {
                let is_origin = |var: &Var| mine.coefficient(*var) + theirs.coefficient(*var) == -1;
                let both_move = !mine.is_invariant() && !theirs.is_invariant();
                bounds.extend((mine - theirs).vars().into_iter().filter(|var| both_move && is_origin(var)));
            }
        }
    }
    bounds.sort();
    bounds.dedup();
    for var in bounds {
        let Var::Param(param) = var else { continue };
        let is_loaded = matches!(premises[param].source, Source::Outside(_) | Source::Loaded { .. })
            && premises.object(param).is_some_and(|value| value.is(crate::llvm::Opcode::LLVMLoad));
        if is_loaded && statements.iter().all(|statement| !statement.domain.vars().contains(&var)) {
            for beyond in [Constraint::less(var, USUAL_LOWER_BOUNDS.0), Constraint::less(USUAL_LOWER_BOUNDS.1, var)] {
                premises.never(&Polyhedron::from_iter([beyond]), Hazard::OtherPath)?;
            }
        }
    }
    Ok(())
}
