//! Checks a model against a run of the original loops, for `--check-model`.
//!
//! The schedule's checker takes the model on trust, so it cannot see a fault in the model or in its guard. Here the
//! guard runs, and then the original loops do, with a call before each branch and access. If the guard has passed, the
//! program aborts unless each branch goes as the model says, each access touches the cell that the model names, and
//! no written byte has two names. Only calls and phis are added, so the function's analyses hold throughout.

mod claims;
mod shadow;
mod survey;

use rustc_hash::FxHashMap;

use crate::expander::{self, Expander};
use crate::guard::{self, Guard};
use crate::isl::Solver;
use crate::llvm::{Analyses, Builder, Function, Loop, Opcode, Type, Value};
use crate::math::{LoopId, ParamId, Var};
use crate::options::Options;
use crate::plain::Location;
use crate::program::Program;
use crate::scaffold::control::When;
use crate::scaffold::{Frame, add_sibling};
use crate::scop::Scop;
use shadow::Shadow;

/// Every value of the state has a place of this size.
const PLACE_BYTES: i64 = 16;

/// A model, and a guard that gives a value to every parameter of its trace.
pub struct Audit {
    scop: Scop,
    guard: Guard,
    counts_runs: bool,
}

/// What one run of a region keeps on the stack.
#[derive(Clone, Copy)]
enum Place {
    HasPassed,
    Shadow,
    /// The sum of the addresses that block operations and folded loops touch, less what the model says they do.
    Balance,
    Param(ParamId),
}

struct Auditor<'a> {
    analyses: &'a Analyses,
    audit: &'a Audit,
    /// The function that notes a touch in the shadow.
    touch: Function,
    state: Value,
    iterations: FxHashMap<Loop, Value>,
}

/// A function that is being built, whose first argument is the state.
struct Check<'a> {
    frame: Frame<'a>,
    state: Value,
    touch: Function,
    /// The line that a failure names.
    location: Option<Location>,
}

impl Audit {
    pub fn new(program: &Program, options: &Options) -> Result<Self, guard::Refusal> {
        let guard = guard::plan_for_trace(program, &Solver::new(options.budget))?;
        Ok(Self { scop: program.scop.clone(), guard, counts_runs: options.count_runs })
    }

    pub fn instrument(&self, analyses: &Analyses) {
        let (function, region) = (analyses.function(), self.scop.region.map(|block| analyses.handles.block(block)));
        let bytes = Place::Param(ParamId(self.scop.params.len())).offset();
        let state = Builder::before(region.entry.terminator()).local(function.context().int(8).array(bytes as u64), 16);
        let touch = shadow::define_touch(function);
        let mut auditor = Auditor { analyses, audit: self, touch, state, iterations: FxHashMap::default() };
        auditor.begin();
        auditor.check_claims();
        auditor.end();
    }
}

impl Place {
    fn offset(self) -> i64 {
        PLACE_BYTES
            * match self {
                Self::HasPassed => 0,
                Self::Shadow => 1,
                Self::Balance => 2,
                Self::Param(param) => 3 + param.0 as i64,
            }
    }
}

impl<'a> Auditor<'a> {
    /// Starts a function, and calls it before an instruction with the state and `arguments`.
    fn call_new(&self, before: Value, arguments: &[Value]) -> (Check<'a>, Vec<Value>) {
        let (parent, arguments) = (self.analyses.function(), [&[self.state], arguments].concat());
        let (void, types) = (parent.context().void(), arguments.iter().map(|it| it.ty()).collect::<Vec<_>>());
        let function = add_sibling(parent, "check", void.function(&types));
        Builder::before(before).call(function, void, &arguments);
        let frame = Frame::new(Builder::at_end(function.add_block(c"start")), &self.audit.scop, &self.analyses.handles);
        let (own, location) =
            (function.arguments(), frame.handles.location(before.location()).or(self.audit.scop.region.location));
        (Check { frame, state: own[0], touch: self.touch, location }, own[1..].to_vec())
    }

    /// Runs the guard and, if it passes, keeps the parameters and goes over the model's cells.
    fn begin(&mut self) {
        let Audit { scop, guard, counts_runs } = self.audit;
        let imports = expander::imports(self.analyses, scop, guard.params());
        let entry = self.analyses.handles.block(scop.region.entry);
        let (mut check, arguments) = self.call_new(entry.terminator(), &imports);
        let failed = check.frame.builder.function().add_block(c"failed");
        Builder::at_end(failed).ret(None);
        check.set(Place::HasPassed, check.frame.builder.boolean(false));
        let expander = Expander::outlined(
            self.analyses,
            entry,
            imports.into_iter().zip(arguments).collect(),
            &check.frame.builder,
        );
        guard.emit(&mut check.frame, &expander, failed);

        let builder = &check.frame.builder;
        if *counts_runs {
            builder.fetch_add(builder.function().weak_counter(c"polynest_runs"), builder.index(1));
        }
        guard.params().for_each(|param| check.set(Place::Param(param), check.frame.param(param)));
        check.set(Place::HasPassed, builder.boolean(true));
        check.set(Place::Shadow, Shadow::allocate(builder).0);
        check.set(Place::Balance, builder.index(0));
        check.survey(&Solver::new(u64::MAX >> 1));
        check.frame.builder.ret(None);
    }

    fn end(&mut self) {
        let exit = self.analyses.handles.block(self.audit.scop.region.exit);
        self.check(exit.instructions()[exit.phis().len()], &[], &[], &|check, _| {
            let builder = &check.frame.builder;
            let is_off = builder.differs(check.get(Place::Balance, builder.context().int(64)), builder.index(0));
            check.require(builder.not(is_off), "a block operation or a flat loop touched other bytes than the model's");
            check.shadow().release(builder);
        });
    }

    /// Runs `body` on the `observed` values before an instruction inside `loops`, if the guard has passed.
    fn check(&mut self, before: Value, loops: &[LoopId], observed: &[Value], body: &dyn Fn(&Check, &[Value])) {
        let Audit { scop, guard, .. } = self.audit;
        let starts: Vec<_> = scop.trace.starts.iter().filter(|start| loops.contains(&start.id)).collect();
        let numbers: Vec<_> =
            starts.iter().map(|start| self.iteration(self.analyses.handles.source_loop(start.of))).collect();
        let (mut check, arguments) = self.call_new(before, &[&numbers, observed].concat());
        let has_passed = check.get(Place::HasPassed, check.frame.builder.context().int(1));
        let active = When::begin(&check.frame.builder, has_passed);
        for param in guard.params() {
            let value = check.get(Place::Param(param), check.frame.builder.context().ty(scop[param].ty));
            check.frame.bind(Var::Param(param), value);
        }
        for (start, &number) in starts.iter().zip(&arguments) {
            let (frame, builder) = (&check.frame, &check.frame.builder);
            let pick = |rest, (part, first): &(_, _)| builder.select(frame.holds(part), frame.affine(first), rest);
            let counter = builder.add(start.pieces.iter().fold(builder.index(0), pick), number);
            let (mut id, mut rest) = (start.id, counter);
            for (outer, length) in start.outer.iter().rev() {
                let length = check.frame.affine(length);
                let [row, column] =
                    [Opcode::LLVMSDiv, Opcode::LLVMSRem].map(|part| check.frame.builder.binary(part, rest, length));
                check.frame.bind(Var::Iter(id), column);
                (id, rest) = (*outer, row);
            }
            check.frame.bind(Var::Iter(id), rest);
        }
        body(&check, &arguments[numbers.len()..]);
        active.end(&check.frame.builder);
        check.frame.builder.ret(None);
    }

    /// A phi that counts the iterations of a loop from zero.
    fn iteration(&mut self, of: Loop) -> Value {
        *self.iterations.entry(of).or_insert_with(|| of.count_iterations())
    }
}

impl Check<'_> {
    fn address(&self, place: Place) -> Value {
        self.frame.builder.offset(self.state, self.frame.builder.index(place.offset()))
    }

    fn get(&self, place: Place, ty: Type) -> Value {
        self.frame.builder.load(ty, self.address(place), 1)
    }

    fn set(&self, place: Place, value: Value) {
        self.frame.builder.store(value, self.address(place), 1);
    }

    fn shadow(&self) -> Shadow {
        Shadow(self.get(Place::Shadow, self.frame.builder.context().pointer()))
    }

    fn require(&self, holds: Value, fault: &str) {
        let (builder, context) = (&self.frame.builder, self.frame.builder.context());
        let function = self.frame.handles.block(self.frame.scop.region.entry).function().name();
        let message =
            format!("polynest: the model is wrong in {function}{}: {fault}\n", Location::phrase(self.location));
        let has_failed = When::begin(builder, builder.not(holds));
        let arguments = [context.int(32).int(2), builder.text(&message), builder.index(message.len() as i64)];
        builder.call_external(c"write", context.int(64), &arguments);
        builder.call_external(c"abort", context.void(), &[]);
        has_failed.end(builder);
    }
}
