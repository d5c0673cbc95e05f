//! Builds a region's new code in functions of its own, leaving the source function untouched.
//!
//! The version holds the guard and the new loops, and stays a subfunction, so its frame is no part of the caller's. All
//! versions of a region share one gate, so each new one brings a gate that replaces the last.

use std::ffi::CStr;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::emit::emit;
use super::gate::{self, Callee};
use super::lifetimes::Lifetimes;
use super::scratch::Scratch;
use super::{Error, Turn, growth};
use crate::dispatch::Instructions;
use crate::expander::{self, Expander};
use crate::guard::Guard;
use crate::llvm::{Analyses, Block, Builder, Function, Loop, Opcode, Type, Value};
use crate::math::Constraint;
use crate::outline;
use crate::panics::{self, guarded};
use crate::program::{Item, LoopKind, Program};
use crate::scaffold::outcome::{self, Check, Checks};
use crate::scaffold::{Frame, add_sibling, pool, processor};
use crate::scop::Region;
use crate::target::Target;
use crate::vectorize::Plan;

/// Variables become SSA values, and address arithmetic moves to the outermost loop that changes it.
const TIDY: &CStr = c"sroa<modify-cfg>,early-cse<memssa>,loop-mssa(licm<allowspeculation>)";
/// LLVM splits vectors that are wider than this attribute, where it prefers narrower ones.
const VECTOR_WIDTH: &str = "min-legal-vector-width";
/// It splits none of this width.
const ALWAYS_LEGAL_BITS: u32 = 256;

/// The code for one region, ready to be installed. Dropping it instead removes every trace of it.
pub struct Generated {
    /// Both return whether the guard passed and then each live-out value, or else all zeros.
    pub(super) gate: Function,
    pub(super) version: Function,
    /// The versions that the gate calls, of which this is the last.
    pub(super) callees: Vec<Rc<Callee>>,
    /// What the gate calls in their place, if some need a wider instruction set.
    pub(super) dispatcher: Option<Function>,
    /// What the gate's arguments stand for.
    pub(super) imports: Vec<Value>,
    pub(super) region: Region<Block>,
    pub(super) loops: Vec<Loop>,
    pub(super) live_outs: Vec<Value>,
    pub(super) lifetimes: Lifetimes,
    /// Whether it touches memory that the source does not, such as the pool.
    pub(super) shares_state: bool,
    pub(super) has_threads: bool,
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
        let mut imports = self.imports.iter().zip(self.gate.arguments());
        !is_in_fallback && imports.any(|(&import, argument)| is_lost(import) && !argument.users().is_empty())
    }
}

/// The functions and declarations that were added to the module of `parent` for one region.
pub struct Additions {
    pub parent: Function,
    pub functions: Vec<Function>,
}

impl Drop for Additions {
    fn drop(&mut self) {
        let (definitions, declarations): (Vec<_>, Vec<_>) =
            self.functions.iter().partition(|added| added.is_generated());
        Function::delete_all(&definitions);
        // Another region's code may have come to use a declaration.
        declarations.into_iter().filter(|added| added.as_value().users().is_empty()).for_each(Function::delete);
        pool::forget_unused(self.parent);
        processor::forget_unused(self.parent);
        outline::forget_unused(self.parent);
    }
}

/// The function that new code is for.
pub struct Setting<'a> {
    pub analyses: &'a Analyses,
    pub target: &'a Target,
    /// The code for its other regions so far.
    pub earlier: &'a [Generated],
    pub budget: u64,
    /// With fewer threads at run time, the version does not run.
    pub least_threads: Option<i64>,
    /// Whether the last of `earlier` is a version of the same script.
    pub continues_script: bool,
    /// In a build with a profile, takes what the version checks.
    pub checks: Option<&'a Checks>,
    /// For a candidate of the tuner's. Those leave all of a function's room to its usual code.
    pub turn: Option<&'a Turn>,
}

/// What the functions for one region are made from.
struct Blueprint<'a> {
    setting: &'a Setting<'a>,
    program: &'a Program,
    guard: &'a Guard,
    plan: &'a Plan,
    imports: Vec<Value>,
    /// The region's version before this one.
    previous: Option<&'a Generated>,
    /// The last function of the module before ours.
    last: Function,
}

struct Gate {
    function: Function,
    imports: Vec<Value>,
    callees: Vec<Rc<Callee>>,
    dispatcher: Option<Function>,
}

struct Version {
    function: Function,
    /// The imports that it takes.
    arguments: Vec<Value>,
    uses_pool: bool,
    has_threads: bool,
}

pub fn generate(setting: &Setting, program: &Program, guard: &Guard, plan: &Plan) -> Result<Generated, Error> {
    let (analyses, size) = (setting.analyses, growth::size(plan, guard, setting)?);
    let (parent, scop) = (analyses.function(), &program.scop);
    let region = scop.region.map(|block| analyses.handles.block(block));
    let live_outs: Vec<_> = scop.live_outs.iter().map(|live_out| analyses.handles.value(live_out.original)).collect();
    check_boundary(&region, &live_outs)?;
    let lifetimes = Lifetimes::around(&region)?;
    let imports = expander::imports(analyses, scop, guard.params());
    let is_same = |other: &&Generated| other.region == region && other.live_outs == live_outs;
    let previous = setting.earlier.iter().rfind(is_same);
    let blueprint = Blueprint { setting, program, guard, plan, imports, previous, last: parent.last_in_module() };
    let built = guarded(|| blueprint.build());
    let additions = Additions { parent, functions: blueprint.last.followers() };
    let (
        Gate { function: gate, imports, callees, dispatcher },
        Version { function: version, uses_pool, has_threads, .. },
    ) = built.map_err(Error::Panic)??;

    let headed = |&block| analyses.loop_of(block).filter(|inner| inner.header() == block);
    let loops = region.blocks.iter().filter_map(headed).collect();
    let shares_state = uses_pool || has_threads || dispatcher.is_some();
    let new = Generated {
        gate,
        version,
        callees,
        dispatcher,
        imports,
        region,
        loops,
        live_outs,
        lifetimes,
        shares_state,
        has_threads,
        size: if setting.turn.is_some() { 0 } else { size },
        additions,
    };
    let is_entangled = setting.earlier.iter().any(|other| new.reads_inside(other) || other.reads_inside(&new));
    if is_entangled { Err(Error::Entangled) } else { Ok(new) }
}

impl<'a> Blueprint<'a> {
    fn build(&self) -> Result<(Gate, Version), Error> {
        let version = self.version()?;
        let gate = self.gate(&version)?;
        panics::if_asked("generate");
        let line = self.program.scop.region.location.map_or(0, |at| at.line);
        for added in self.definitions().into_iter().rev() {
            added.describe_for_debuggers(self.setting.analyses.function(), added != gate.function, line);
            added.verify().map_err(Error::Internal)?;
        }
        Ok((gate, version))
    }

    fn definitions(&self) -> Vec<Function> {
        self.last.followers().into_iter().filter(|added| added.is_generated()).collect()
    }

    /// Starts the version with its guard. Returns where that has passed, and where it has failed.
    fn begin(&self) -> (Frame<'a>, Block) {
        let (analyses, scop) = (self.setting.analyses, &self.program.scop);
        let argument_types: Vec<Type> = self.imports.iter().map(|import| import.ty()).collect();
        let extension = self.setting.target.extension.as_ref();
        let suffix = extension.map_or_else(|| "polynest".into(), |wider| format!("polynest.{}", wider.set.word()));
        let function = add_sibling(analyses.function(), &suffix, self.result().function(&argument_types));
        extension.iter().for_each(|wider| wider.apply_to(function));
        let (start, failed) = (function.add_block(c"polynest.guard"), function.add_block(c"polynest.failed"));
        Builder::at_end(failed).ret(Some(self.result().zero()));

        let mut frame = Frame::new(Builder::at_end(start), scop, &analyses.handles);
        frame.locate(scop.region.location);
        let arguments = self.imports.iter().copied().zip(function.arguments()).collect();
        let entry = analyses.handles.block(scop.region.entry);
        let expander = Expander::outlined(analyses, entry, arguments, &frame.builder);
        self.guard.emit_telling(&mut frame, &expander, failed, self.setting.checks);
        (frame, failed)
    }

    fn tell_of_check(&self, builder: &Builder, check: &str) {
        if let Some(checks) = self.setting.checks {
            outcome::set(builder, builder.index(checks.number(Check { check: check.into(), advice: None })));
        }
    }

    fn result(&self) -> Type {
        let context = self.setting.analyses.function().context();
        let live_outs =
            self.program.scop.live_outs.iter().map(|out| self.setting.analyses.handles.value(out.original).ty());
        context.record(&[context.int(1)].into_iter().chain(live_outs).collect::<Vec<_>>())
    }

    fn version(&self) -> Result<Version, Error> {
        let (target, scop) = (self.setting.target, &self.program.scop);
        if self.guard.needs_pool() && !target.has_pool {
            return Err(Error::NoPool);
        }
        let (mut frame, failed) = self.begin();
        let conditions = conditions_for_threads(&self.program.items);
        let has_threads = target.has_threads && !conditions.is_empty();
        if has_threads {
            let is_wanted = frame.builder.any(conditions.into_iter().map(|only_if| frame.satisfies(only_if)));
            frame.team_size = Some(outline::team_size(&frame.builder, is_wanted));
        }
        if let Some(least) = self.setting.least_threads {
            self.tell_of_check(&frame.builder, &format!("{least} threads are to be had"));
            let (builder, team) = (&frame.builder, frame.team_size.unwrap_or(frame.builder.index(1)));
            builder.continue_if(builder.at_most(builder.index(least), team), failed);
        }
        self.tell_of_check(&frame.builder, "the scratch memory suffices, and is free");
        let scratch = Scratch::reserve(&mut frame, self.guard, target.has_pool, failed)?;
        let uses_pool = self.guard.needs_pool() || scratch.is_pooled();
        frame.declare_arrays_apart();
        emit(self.plan, self.program, &mut frame);

        let builder = &frame.builder;
        frame.locate(scop.region.location);
        scratch.release(builder);
        if self.setting.checks.is_some() {
            outcome::set(builder, builder.index(outcome::NEW_CODE));
        }
        let live_outs = scop.live_outs.iter().map(|out| frame.live_outs[&out.variable]);
        let fields = [builder.boolean(true)].into_iter().chain(live_outs).zip(0..);
        builder.ret(Some(fields.fold(self.result().poison(), |all, (value, at)| builder.with_field(all, value, at))));

        let function = builder.function();
        for added in self.definitions() {
            fit_vectors(added, self.plan.widest_vector_bits(), target);
            tidy(added)?;
            if target.rounds_products() {
                self.setting.analyses.round_products(added);
            }
        }
        let (function, arguments) = without_unused(function, &self.imports);
        Ok(Version { function, arguments, uses_pool, has_threads })
    }

    fn gate(&self, version: &Version) -> Result<Gate, Error> {
        let (mut imports, mut callees) =
            self.previous.map(|it| (it.imports.clone(), it.callees.clone())).unwrap_or_default();
        for import in &self.imports {
            imports.extend((!imports.contains(import)).then_some(import));
        }
        let (scop, arguments) = (self.program.scop.clone(), version.arguments.clone());
        let Setting { analyses, target, least_threads, continues_script, .. } = *self.setting;
        callees.push(Rc::new(Callee {
            function: version.function,
            arguments,
            size_tests: self.guard.gate(&scop),
            scop,
            set: target.extension.as_ref().map_or(Instructions::Base, |wider| wider.set),
            script: callees.last().map_or(0, |last| last.script + usize::from(!continues_script)),
            may_give_way: least_threads.is_some() || !self.guard.is_gated_fully(),
            turn: self.setting.turn.cloned(),
        }));
        let mut dispatcher = None;
        if callees.iter().any(|callee| callee.set != Instructions::Base) {
            let function = gate::dispatcher(self.setting, &callees, &imports, self.result());
            tidy(function)?;
            dispatcher = Some(without_unused(function, &imports));
        }
        let taking = dispatcher.as_ref().map(|(function, taken)| (*function, &taken[..]));
        let function = gate::build(analyses, &callees, taking, &imports, self.result());
        let dispatcher = dispatcher.map(|(function, _)| function);
        tidy(function).map(|()| Gate { function, imports, callees, dispatcher })
    }
}

/// What replaces a function whose arguments stand for `imports`, and those of them that it takes.
fn without_unused(function: Function, imports: &[Value]) -> (Function, Vec<Value>) {
    let is_used = |(&import, argument): (&Value, Value)| (!argument.users().is_empty()).then_some(import);
    let taken = imports.iter().zip(function.arguments()).filter_map(is_used).collect();
    (function.drop_unused_arguments(), taken)
}

fn tidy(function: Function) -> Result<(), Error> {
    function.verify().map_err(Error::Internal)?;
    function.run_passes(TIDY);
    Ok(())
}

/// For each parallel loop, when it has enough work for threads.
fn conditions_for_threads(items: &[Item]) -> Vec<&Constraint> {
    let loops = items.iter().flat_map(Item::loops);
    loops
        .filter_map(|it| if let LoopKind::Parallel { only_if, .. } = &it.kind { Some(only_if) } else { None })
        .collect()
}

/// Lets a function keep vectors of `bits` in one register, unless the user has asked for narrower registers.
fn fit_vectors(function: Function, bits: u32, target: &Target) {
    // Without the attribute, every width is legal.
    let legal = function.string_attribute(VECTOR_WIDTH).and_then(|text| text.parse::<u32>().ok());
    // Each new value has LLVM set up its tables for the processor again.
    let wanted = target.most_vector_bits.or(legal.filter(|&legal| bits > legal.max(ALWAYS_LEGAL_BITS)).map(|_| bits));
    wanted.into_iter().for_each(|wanted| function.set_string_attribute(VECTOR_WIDTH, &wanted.to_string()));
}

/// Makes sure that installing cannot fail: the region can be cut out, and all that it hands on is a live-out.
fn check_boundary(region: &Region<Block>, live_outs: &[Value]) -> Result<(), Error> {
    let Region { entry, blocks, exit, .. } = region;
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
    let mut values = blocks.iter().flat_map(|block| block.instructions()).chain(exit.phis());
    match values.find(|&value| !live_outs.contains(&value) && escapes(value)) {
        Some(lost) => Err(Error::Internal(format!("the model has no final value for {lost}"))),
        None => Ok(()),
    }
}
