//! Builds a region's guard and new loops in a function of their own, leaving the source function untouched.

use std::ffi::CStr;

use rustc_hash::FxHashSet;

use super::emit::emit;
use super::scratch::{Room, Scratch};
use super::{Error, growth};
use crate::expander::{Expander, Import};
use crate::guard::Guard;
use crate::llvm::{Analyses, Builder, Function, Loop, Opcode, Type, Value};
use crate::math::Constraint;
use crate::outline;
use crate::panics::guarded;
use crate::program::{Item, LoopKind, Program};
use crate::scaffold::runtime::is_hosted;
use crate::scaffold::{Frame, add_sibling};
use crate::scop::{ArrayId, Region, Scop};
use crate::target::Target;
use crate::vectorize::Plan;

/// Variables become SSA values, and address arithmetic moves to the outermost loop that changes it.
const TIDY: &CStr = c"sroa<modify-cfg>,early-cse<memssa>,loop-mssa(licm<allowspeculation>)";
/// LLVM splits vectors that are wider than this attribute, where it prefers narrower ones.
const VECTOR_WIDTH: &str = "min-legal-vector-width";

/// The code for one region, ready to be installed. Dropping it instead removes every trace of it.
pub struct Generated {
    /// It returns whether the guard passed and then each live-out value, or else all zeros.
    pub(super) function: Function,
    pub(super) imports: Vec<Import>,
    pub(super) region: Region,
    pub(super) loops: Vec<Loop>,
    pub(super) live_outs: Vec<Value>,
    pub(super) calls_runtime: bool,
    pub(super) vector_bits: u32,
    /// In machine instructions, roughly.
    pub(super) size: usize,
    pub(super) additions: Additions,
}

impl Generated {
    /// Whether the code reads a value that does not exist once `other` has replaced its region.
    fn reads_inside(&self, other: &Self) -> bool {
        let is_lost = |value: Value| {
            value.block().is_some_and(|block| other.region.blocks.contains(&block)) && !other.live_outs.contains(&value)
        };
        // New code inside the other's original loops runs only when those do.
        let is_in_fallback = other.region.blocks.contains(&self.region.exit);
        let mut imports = self.imports.iter().zip(self.function.arguments());
        !is_in_fallback
            && imports.any(|(import, argument)| {
                matches!(*import, Import::Value(value) if is_lost(value)) && !argument.users().is_empty()
            })
    }
}

/// The functions and declarations that were added to the module for one region.
pub(super) struct Additions(pub Vec<Function>);

impl Drop for Additions {
    fn drop(&mut self) {
        let (definitions, declarations): (Vec<_>, Vec<_>) = self.0.iter().partition(|added| added.is_generated());
        Function::delete_all(&definitions);
        // Another region's code may have come to use a declaration.
        declarations.into_iter().filter(|added| added.as_value().users().is_empty()).for_each(Function::delete);
    }
}

/// The function that new code is for.
pub struct Setting<'a> {
    pub analyses: &'a Analyses,
    pub target: &'a Target,
    /// The code for its other regions so far.
    pub earlier: &'a [Generated],
    pub budget: u64,
}

pub fn generate(setting: &Setting, program: &Program, guard: &Guard, plan: &Plan) -> Result<Generated, Error> {
    let (analyses, size) = (setting.analyses, growth::size(plan, guard, setting)?);
    let (parent, scop) = (analyses.function(), &program.scop);
    check_boundary(scop)?;
    let last = parent.last_in_module();
    let imports = Import::list(analyses, scop, guard.params());
    let vector_bits = plan.widest_vector_bits();
    let built = guarded(|| build(analyses, program, guard, &imports, plan));
    let mut additions = Additions(last.followers());
    let (function, calls_runtime) = built.map_err(Error::Panic)??;

    let definitions: Vec<_> = additions.0.iter().copied().filter(|added| added.is_generated()).collect();
    for &added in definitions.iter().rev() {
        added.verify().map_err(Error::Internal)?;
        widen_vectors(added, vector_bits);
        added.run_passes(TIDY);
        added.describe_for_debuggers(parent, added != function, scop.region.location.map_or(0, |at| at.line()));
        additions.0.extend(additions.0.last().map_or(Vec::new(), |newest| newest.followers()));
        added.verify().map_err(Error::Internal)?;
    }

    let region = scop.region.clone();
    let headed = |&block| analyses.loop_of(block).filter(|inner| inner.header() == block);
    let loops = region.blocks.iter().filter_map(headed).collect();
    let live_outs = scop.live_outs.iter().map(|live_out| live_out.original).collect();
    let new = Generated { function, imports, region, loops, live_outs, calls_runtime, vector_bits, size, additions };
    let is_entangled = setting.earlier.iter().any(|other| new.reads_inside(other) || other.reads_inside(&new));
    if is_entangled { Err(Error::Entangled) } else { Ok(new) }
}

/// Returns the new function, and whether it calls the allocator or the threading runtime.
fn build(
    analyses: &Analyses,
    program: &Program,
    guard: &Guard,
    imports: &[Import],
    plan: &Plan,
) -> Result<(Function, bool), Error> {
    let (parent, scop, context) = (analyses.function(), &program.scop, analyses.function().context());
    let room = Room { has_heap: is_hosted(analyses), may_recurse: !parent.has_attribute("norecurse") };
    if guard.needs_heap() && !room.has_heap {
        return Err(Error::NoAllocator);
    }
    let live_outs = scop.live_outs.iter().map(|live_out| live_out.original.ty());
    let result = context.record(&[context.int(1)].into_iter().chain(live_outs).collect::<Vec<_>>());
    let argument_types: Vec<Type> = imports.iter().map(|import| import.ty(analyses)).collect();
    let function = add_sibling(parent, "region", result.function(&argument_types));
    let (start, failed) = (function.add_block(c"polynest.guard"), function.add_block(c"polynest.failed"));
    Builder::at_end(failed).ret(Some(result.zero()));

    let mut frame = Frame::new(Builder::at_end(start), scop);
    frame.builder.set_location(scop.region.location);
    let expander = Expander { analyses, arguments: imports.iter().copied().zip(function.arguments()).collect() };
    guard.emit(&mut frame, &expander, failed);

    let mut parallel = ParallelLoops::default();
    parallel.gather(&program.items);
    if room.has_heap && !parallel.conditions.is_empty() {
        let is_wanted = frame.builder.any(parallel.conditions.iter().map(|only_if| frame.satisfies(only_if)));
        frame.team_size = Some(outline::team_size(&frame.builder, is_wanted));
    }
    let scratch = Scratch::reserve(&mut frame, guard, &parallel.private, &room, failed)?;
    let calls_runtime = guard.needs_heap() || scratch.is_on_heap() || frame.team_size.is_some();
    frame.declare_arrays_apart();
    emit(plan, program, &mut frame);

    let builder = &frame.builder;
    builder.set_location(scop.region.location);
    scratch.release(builder);
    let values =
        [builder.boolean(true)].into_iter().chain(scop.live_outs.iter().map(|out| frame.live_outs[&out.variable]));
    builder
        .ret(Some(values.zip(0..).fold(result.poison(), |record, (value, at)| builder.with_field(record, value, at))));
    Ok((function, calls_runtime))
}

#[derive(Default)]
struct ParallelLoops {
    conditions: Vec<Constraint>,
    private: Vec<ArrayId>,
}

impl ParallelLoops {
    fn gather(&mut self, items: &[Item]) {
        for item in items {
            match item {
                Item::Loop(inner) => {
                    if let LoopKind::Parallel { private, only_if } = &inner.kind {
                        self.conditions.push(only_if.clone());
                        self.private.extend(private);
                    }
                    self.gather(&inner.body);
                }
                Item::Lanes { body, .. } => self.gather(body),
                Item::Run(_) => {}
            }
        }
    }
}

pub(super) fn widen_vectors(function: Function, bits: u32) {
    // Without the attribute, every width is legal.
    let legal = function.string_attribute(VECTOR_WIDTH).and_then(|text| text.parse::<u32>().ok());
    if legal.is_some_and(|legal| legal < bits) {
        function.set_string_attribute(VECTOR_WIDTH, &bits.to_string());
    }
}

/// Makes sure that installing cannot fail: the region can be cut out, and all that it hands on is a live-out.
fn check_boundary(scop: &Scop) -> Result<(), Error> {
    let Region { entry, blocks, exit, .. } = &scop.region;
    let is_plain_entry = matches!(entry.terminator().opcode(), Some(Opcode::LLVMBr | Opcode::LLVMSwitch));
    if !is_plain_entry || exit.instructions()[exit.phis().len()].is(Opcode::LLVMLandingPad) {
        return Err(Error::Internal("the region does not start and end at plain branches".into()));
    }
    let (mut after, mut pending) = (FxHashSet::from_iter([*exit]), vec![*exit]);
    while let Some(block) = pending.pop() {
        if block != *entry {
            pending.extend(block.successors().into_iter().filter(|&next| after.insert(next)));
        }
    }
    let escapes = |value: Value| {
        value.users().into_iter().any(|user| match user.is(Opcode::LLVMPHI) {
            true => user.incoming().iter().any(|(incoming, from)| *incoming == value && after.contains(from)),
            false => user.block().is_some_and(|block| after.contains(&block)),
        })
    };
    let is_handed_on = |value: Value| scop.live_outs.iter().any(|live_out| live_out.original == value);
    let mut values = blocks.iter().flat_map(|block| block.instructions()).chain(exit.phis());
    match values.find(|&value| !is_handed_on(value) && escapes(value)) {
        Some(lost) => Err(Error::Internal(format!("the model has no final value for {lost}"))),
        None => Ok(()),
    }
}
