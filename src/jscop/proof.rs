//! Shows that changed accesses keep the results, or else makes the guard keep their arrays apart.

use rustc_hash::FxHashSet;

use crate::isl::{Difference, Event, Failure, Solver, Store};
use crate::llvm::{Analyses, Opcode, Value};
use crate::math::Affine;
use crate::plain::{BlockRef, Intrinsic, ValueRef};
use crate::schedule::imported::total_times;
use crate::schedule::source_times;
use crate::scop::{ArrayId, Assumption, NodeId, Scop, Source, Stage, StmtId, Storage};

/// Why the results may change.
pub enum Doubt {
    Read(StmtId, NodeId),
    Contents(ArrayId),
}

/// Compares the old accesses in the source's order with the new ones at their times. The two models differ only in
/// their accesses to `arrays`.
pub fn doubt(
    analyses: &Analyses,
    (old, new): (&Scop, &Scop),
    times: &[Vec<Affine>],
    arrays: &[ArrayId],
    solver: &Solver,
) -> Result<Option<Doubt>, Failure> {
    let (sites, before) = events(old, &source_times(old), arrays);
    let (_, after) = events(new, &total_times(new, times), arrays);
    let stores = arrays.iter().filter(|&&array| old[array].is_program_memory());
    let store = |&array: &ArrayId| Store {
        array: array.0,
        rank: old[array].dims.len() + 1,
        is_temporary: object(old, array)
            .is_some_and(|object| is_temporary(analyses, analyses.handles.value(object), old.region.exit)),
    };
    Ok(solver.flow_difference(&before, &after, &stores.map(store).collect::<Vec<_>>())?.map(|difference| {
        match difference {
            Difference::Read(at) => Doubt::Read(sites[at].0, sites[at].1),
            Difference::Contents(array) => Doubt::Contents(ArrayId(array)),
        }
    }))
}

fn events(scop: &Scop, times: &[Vec<Affine>], arrays: &[ArrayId]) -> (Vec<(StmtId, NodeId)>, Vec<Event>) {
    let mut found = Vec::new();
    for id in scop.statement_ids() {
        let statement = &scop[id];
        for (node, access) in statement.body.accesses().filter(|(_, access)| arrays.contains(&access.array)) {
            let own = &statement.body[node];
            // A store under a condition on data writes either its value or what was there.
            let kinds = [(!own.is_store() || own.when.is_some()).then_some(false), own.is_store().then_some(true)];
            found.extend(kinds.into_iter().flatten().map(|is_write| {
                let step = Affine::from(2 * node.0 as i64 + i64::from(is_write));
                let event = Event {
                    counters: statement.loops.clone(),
                    instances: statement.domain.intersect(&scop.context),
                    time: [times[id.0].clone(), vec![step]].concat(),
                    array: access.array.0,
                    cell: [access.subscripts.clone(), vec![access.field.into()]].concat(),
                    is_write,
                };
                ((id, node), event)
            }));
        }
    }
    found.into_iter().unzip()
}

/// The value of the IR that an array without row pointers lies in.
fn object(scop: &Scop, array: ArrayId) -> Option<ValueRef> {
    let Storage::Memory(mut base) = scop[array].storage else { return None };
    while let Source::Offset { base: further, .. } = scop[base].source {
        base = further;
    }
    let is_direct = scop[array].dims.iter().all(|dim| dim.row_pointer_at.is_none());
    if let (Source::Outside(value), true) = (&scop[base].source, is_direct) { Some(*value) } else { None }
}

/// Whether an object is the function's own, and nothing can read it once the region has run.
fn is_temporary(analyses: &Analyses, object: Value, exit: BlockRef) -> bool {
    let exit = analyses.handles.block(exit);
    let calls = |call: Value, names: &[&str]| {
        analyses.is_library_call(call) && call.callee().is_some_and(|callee| names.contains(&callee.name().as_str()))
    };
    if !object.is(Opcode::LLVMAlloca) && !calls(object, &["malloc", "calloc", "aligned_alloc"]) {
        return false;
    }
    let (mut later, mut pending) = (FxHashSet::from_iter([exit]), vec![exit]);
    while let Some(block) = pending.pop() {
        pending.extend(block.successors().into_iter().filter(|&next| later.insert(next)));
    }
    let (mut seen, mut pointers) = (FxHashSet::from_iter([object]), vec![object]);
    while let Some(pointer) = pointers.pop() {
        for user in pointer.users() {
            let is_earlier = user.block().is_some_and(|block| !later.contains(&block));
            let is_harmless = match user.opcode() {
                Some(Opcode::LLVMGetElementPtr | Opcode::LLVMPHI | Opcode::LLVMSelect) => {
                    pointers.extend(seen.insert(user).then_some(user));
                    true
                }
                Some(Opcode::LLVMICmp) => true,
                Some(Opcode::LLVMLoad) => is_earlier,
                Some(Opcode::LLVMStore) => user.operand(0) != pointer,
                Some(Opcode::LLVMCall) if user.calls(Intrinsic::MemCpy) || user.calls(Intrinsic::MemMove) => is_earlier,
                Some(Opcode::LLVMCall) => {
                    let marks = [Intrinsic::MemSet, Intrinsic::LifetimeStart, Intrinsic::LifetimeEnd];
                    marks.iter().any(|&mark| user.calls(mark)) || calls(user, &["free"])
                }
                _ => false,
            };
            if !is_harmless {
                return false;
            }
        }
    }
    true
}

/// What must hold of `arrays`, whose accesses are taken on trust, for the dependences of the new code to be known.
pub fn separations(scop: &Scop, arrays: &[ArrayId]) -> Vec<Stage> {
    let accessed =
        scop.statements.iter().flat_map(|statement| statement.body.accesses()).map(|(_, access)| access.array);
    let mut used: Vec<_> = accessed.filter(|&array| scop[array].is_program_memory()).collect();
    used.sort();
    used.dedup();
    let mut assumptions = Vec::new();
    for &written in used.iter().filter(|&&array| scop.is_written(array)) {
        let is_changed = arrays.contains(&written);
        let others = used.iter().filter(|&&other| other != written && (is_changed || arrays.contains(&other)));
        assumptions.extend(others.map(|&other| Assumption::Apart { written, other }));
        if is_changed {
            assumptions.push(Assumption::Injective(written));
            assumptions.extend(scop.preloaded().map(|loaded| Assumption::Untouched { written, loaded }));
            assumptions
                .extend(scop.length_checks().map(|it| Assumption::Apart { written, other: it.entry.access.array }));
        }
    }
    assumptions.into_iter().map(Stage::Assume).collect()
}
