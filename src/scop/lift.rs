//! The steps from loops in LLVM's IR to their model.

use rustc_hash::FxHashSet;

use super::alignment::{assume_usual_lower_bounds, rebase_counters};
use super::columns::columns;
use super::counters::{self, Counting};
use super::flow::Layout;
use super::groups::assume_whole_blocks;
use super::memory::{Memory, assume_independence};
use super::merging::merged;
use super::overruns::assume_no_overruns;
use super::points::assume_points_in_grid;
use super::premises::Premises;
use super::real_indices::round_indices_exactly;
use super::records::assume_tight_records;
use super::scalars::build_statements;
use super::spelling::Spelling;
use super::symbolic::Reader;
use super::windows::assume_windows_meet_image;
use super::{Form, Hints, Reason, Rejection, Scop, SourceLoop, Statement, Trace};
use crate::isl::Solver;
use crate::llvm::{Analyses, Block, Loop, Opcode, Value};
use crate::math::{Constraint, LoopId, Var};
use crate::plain::Compiled;

/// Models one loop, or consecutive sibling loops with the code between them. The IR is left as it is.
pub fn lift(analyses: &Analyses, nests: &[Loop], solver: &Solver) -> Result<Scop, Rejection> {
    lift_for_step(analyses, nests, solver, None)
}

/// The model in which run-time strides have this value. Without one, only those that conditions depend on are taken to be 1.
pub fn lift_for_step(
    analyses: &Analyses,
    nests: &[Loop],
    solver: &Solver,
    step: Option<i64>,
) -> Result<Scop, Rejection> {
    lift_in(Form::Condensed, analyses, nests, solver, step)
}

pub fn lift_in(
    form: Form,
    analyses: &Analyses,
    nests: &[Loop],
    solver: &Solver,
    step: Option<i64>,
) -> Result<Scop, Rejection> {
    if analyses.function().has_attribute("strictfp") {
        return Err(Reason::StrictFloatingPoint.into());
    }
    let layout = Layout::new(analyses, nests)?;
    let read = |layout: &Layout| {
        let start = || Reader::new(analyses, layout, form, Premises::new(solver, &analyses.handles, step));
        let mut reader = start();
        model(&mut reader).or_else(|rejection| {
            let mut again = (!reader.split_sums.is_empty()).then(start).ok_or(rejection)?;
            again.may_split_sums = false;
            model(&mut again)
        })
    };
    let uncollapsed = (form != Form::Verbatim).then(|| layout.uncollapsed()).flatten();
    let scop = uncollapsed.and_then(|layout| read(&layout).ok()).map_or_else(|| read(&layout), Ok);
    // Reading a value gives up quietly when the budget runs out, and whatever fails next is not the cause.
    solver.charge(1)?;
    scop
}

fn model(reader: &mut Reader) -> Result<Scop, Rejection> {
    let form = reader.form;
    reader.walk()?;
    reader.find_ring()?;

    let mut memory = Memory::new(reader)?;
    let (mut statements, live_outs) = build_statements(reader, &mut memory)?;
    if statements.iter().all(|statement| statement.loops.is_empty()) {
        return Err(Reason::NoEffect.into());
    }
    reader.check_row_loads()?;
    reader.check_ragged_loops(&memory.arrays, &statements)?;
    // Rebasing leaves the subscripts of variables alone, so a ring and the local arrays must still be in memory.
    rebase_counters(&memory.arrays, &mut statements, form);
    memory.unroll_ring(reader, &mut statements)?;
    if form == Form::Condensed {
        assume_no_overruns(&mut reader.premises, &mut statements);
        assume_windows_meet_image(&mut reader.premises, &mut statements)?;
        assume_whole_blocks(&mut reader.premises, &mut memory.arrays, &mut statements);
    }
    assume_usual_lower_bounds(&mut reader.premises, &memory.arrays, &statements)?;
    assume_points_in_grid(&mut reader.premises, &statements)?;
    if form == Form::Condensed {
        assume_tight_records(&mut reader.premises, &mut memory.arrays, &statements)?;
    }
    memory.make_locals_variables(reader, &mut statements)?;
    let used: Vec<_> = statements.iter().flat_map(|it| it.body.accesses()).map(|(_, access)| access.array).collect();
    memory.assume_picks_in_tables(reader, &statements)?;
    let is_used = |array| used.contains(&array) || memory.restored.contains(&array);
    assume_independence(reader, &memory, &statements, is_used).or_else(|rejection| {
        round_indices_exactly(&memory.arrays, &mut statements).then_some(()).ok_or(rejection)?;
        assume_independence(reader, &memory, &statements, is_used)
    })?;
    memory.assume_small_offsets(reader, &statements)?;
    let handles = &reader.analyses.handles;
    let preloaded = reader.hoisted.iter().filter(|it| it.own_store.is_none());
    let (columns, grid_rank) = columns(reader, &memory.arrays, &statements);
    let mut trace = Trace {
        columns,
        grid_rank,
        accesses: memory.source_accesses(&reader.flow, handles),
        restored: memory.restored.clone(),
        temporaries: memory.temporaries(reader),
        preloaded: preloaded.map(|it| (handles.value_ref(it.load), it.value)).collect(),
        starts: std::mem::take(&mut reader.flow.starts),
        branches: std::mem::take(&mut reader.flow.branches),
        spelling: Spelling::default(),
    };
    let (loops, countings) = source_loops(reader, &memory);
    trace.spelling = Spelling::new(reader, &mut memory, &statements, countings);
    if form == Form::Condensed {
        statements = merged(statements, &loops, &memory.arrays, &live_outs);
    }
    let bounding = bounding_vars(&statements);
    reader.learn_limits(&bounding)?;
    let premises = &mut reader.premises;
    // The guard limits the parameters that statements use. Others may have cancelled out after their limit was used.
    premises.stage_limits(|var| !bounding.contains(&var));
    let is_relevant = |fact: &&Constraint| fact.expression().vars().iter().all(|var| bounding.contains(var));
    Ok(Scop {
        region: reader.layout.region.map(|block| handles.block_ref(block)),
        context: premises.context.constraints().iter().filter(is_relevant).cloned().collect(),
        params: std::mem::take(&mut premises.params),
        stages: std::mem::take(&mut premises.stages),
        loops,
        arrays: memory.arrays,
        statements,
        live_outs,
        trace: trace.into(),
        assumes_capacity: reader.flow.assumes_capacity,
        assumes_step: !premises.pinned_steps.is_empty(),
        other_strides: premises.other_strides.iter().copied().collect(),
    })
}

impl Scop {
    /// For each `LoopId`, what LLVM will make of that loop if it stays as it is. Only the IR's innermost loops have an
    /// answer, and so no `transfer` does. Of the parts of a flat loop, the innermost has it.
    pub fn forecast(&self, analyses: &Analyses) -> Vec<Option<Compiled>> {
        let of_loop = |(at, own): (usize, &SourceLoop)| {
            let original =
                own.original.filter(|_| self.loops[at + 1..].iter().all(|it| it.original != own.original))?;
            analyses.forecast(analyses.handles.source_loop(original))
        };
        self.loops.iter().enumerate().map(of_loop).collect()
    }

    /// For each `LoopId` of a loop with loops inside, the divisions by run-time values that its own code has and the
    /// model has not, such as those that find a group or wrap a ring.
    pub fn spared_divisions(&self, analyses: &Analyses) -> Vec<usize> {
        use Opcode::{LLVMSDiv, LLVMSRem, LLVMUDiv, LLVMURem};
        let of_loop = |(at, own): (usize, &SourceLoop)| {
            let is_last = self.loops[at + 1..].iter().all(|it| it.original != own.original);
            let of = analyses.handles.source_loop(own.original.filter(|_| is_last)?);
            let latch = of.latch().filter(|_| !analyses.inner_loops(Some(of)).is_empty())?;
            let is_own = |block: &Block| analyses.loop_of(*block) == Some(of) && analyses.dominates(*block, latch);
            let all = of.blocks().into_iter().filter(is_own).flat_map(Block::instructions);
            // One instruction gives both the quotient and the remainder.
            let divisions = all.filter(|it| matches!(it.opcode(), Some(LLVMSDiv | LLVMSRem | LLVMUDiv | LLVMURem)));
            let operands: FxHashSet<_> = divisions.map(Value::operands).filter(|it| !it[1].is_constant()).collect();
            let inside = self.statements.iter().filter(|it| it.loops.last() == Some(&LoopId(at)));
            operands.len().checked_sub(inside.map(|it| it.body.run_time_divisions()).sum())
        };
        self.loops.iter().enumerate().map(|own| of_loop(own).unwrap_or(0)).collect()
    }
}

/// The variables of the statements' domains, subscripts and indices.
fn bounding_vars(statements: &[Statement]) -> Vec<Var> {
    let in_bodies =
        statements.iter().flat_map(|it| &it.body.nodes).flat_map(|node| node.affines()).flat_map(|it| it.vars());
    let mut vars: Vec<_> = statements.iter().flat_map(|it| it.domain.vars()).chain(in_bodies).collect();
    vars.sort();
    vars.dedup();
    vars
}

fn source_loops(reader: &mut Reader, memory: &Memory) -> (Vec<SourceLoop>, Vec<Counting>) {
    let (layout, handles) = (reader.layout, &reader.analyses.handles);
    let (mut loops, mut countings) = (Vec::<SourceLoop>::new(), Vec::new());
    for &of in &layout.loops {
        let reach = reader.flow.reach(of.header()).cloned();
        let counter = reach.as_ref().map(|_| reader.counter(of));
        let around = reach.map_or_else(Vec::new, |reach| reach.loops);
        let outer: Vec<_> = around.iter().filter_map(|id| loops.get(id.0)).map(|outer| outer.name.as_str()).collect();
        let digit = layout.collapsed(of).map(|_| layout.id(of).0 - loops.len());
        let phi = counter.as_ref().and_then(|it| it.phi);
        let (name, counting) = counters::named(reader.analyses, of, phi, digit, &outer);
        countings.push(counting);
        let is_whole = layout.collapsed(of).is_none() && memory.extra_loops.iter().all(|it| it.original != Some(of));
        let counter = counter.filter(|_| layout.collapsed(of).is_none());
        let first = counter.as_ref().and_then(|counter| counter.first.single()?.offset.as_affine());
        let counts_down = counter.is_some_and(|counter| counter.counts_down);
        loops.push(SourceLoop {
            name,
            counts_down,
            first,
            location: handles.location(of.location()),
            hints: Hints::of(of),
            original: Some(handles.loop_ref(of)),
            transfer: None,
            typical_trips: of.measured_trips().filter(|_| is_whole),
        });
    }
    for extra in &memory.extra_loops {
        let name = reader.premises.names.numbered("element");
        loops.push(SourceLoop {
            name,
            counts_down: extra.counts_down,
            first: None,
            location: handles.location(extra.location),
            hints: Hints::default(),
            original: extra.original.map(|of| handles.loop_ref(of)),
            transfer: extra.transfer,
            typical_trips: None,
        });
    }
    (loops, countings)
}
