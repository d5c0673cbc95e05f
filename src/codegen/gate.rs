//! Builds the gate, which turns small sizes away and calls a region's versions. It becomes a part of the source function.
//!
//! All tests come before all calls, and behind one branch, so that a small call saves no register for their sake. Each
//! version checks its sizes again, and so one that fails can leave it to the next.
//!
//! With versions for several instruction sets, the gate keeps only that branch, and a function of its own picks one.
//! Their sizes overlap, so there a failure ends the whole script's turn, lest each set make the same checks again.

use std::rc::Rc;

use super::Setting;
use super::turn::{self, Turn};
use crate::dispatch::Instructions;
use crate::expander::Expander;
use crate::guard::Guard;
use crate::llvm::{Analyses, Block, Builder, Function, Type, Value};
use crate::scaffold::outcome::{self, Check};
use crate::scaffold::processor::Level;
use crate::scaffold::{Frame, add_sibling};
use crate::scop::Scop;
use crate::trials::ORIGINAL_TURN;

/// What a gate knows of one version.
pub(super) struct Callee {
    pub function: Function,
    /// The values of the source that it takes.
    pub arguments: Vec<Value>,
    pub scop: Scop,
    pub size_tests: Option<Guard>,
    pub set: Instructions,
    /// The same for all versions of one script.
    pub script: usize,
    /// Whether it may fail for want of threads, or for a size that the gate cannot test.
    pub may_give_way: bool,
    pub turn: Option<Turn>,
}

/// A function that is being built. Its arguments stand for imports, and it returns what the versions do.
struct Caller<'a> {
    analyses: &'a Analyses,
    function: Function,
    result: Type,
    arguments: Vec<(Value, Value)>,
    expander: Expander<'a>,
    start: Block,
    failed: Block,
    /// Whose turn it is, where some versions are the tuner's.
    turn: Option<Value>,
}

impl<'a> Caller<'a> {
    fn new(analyses: &'a Analyses, suffix: &str, imports: &[Value], result: Type) -> Self {
        let argument_types: Vec<Type> = imports.iter().map(|import| import.ty()).collect();
        let function = add_sibling(analyses.function(), suffix, result.function(&argument_types));
        let arguments: Vec<_> = imports.iter().copied().zip(function.arguments()).collect();
        let expander = Expander::inline(analyses, arguments.clone());
        let [start, failed] = [c"polynest.guard", c"polynest.failed"].map(|name| function.add_block(name));
        Builder::at_end(failed).ret(Some(result.zero()));
        Self { analyses, function, result, arguments, expander, start, failed, turn: None }
    }

    /// The tuner's candidates come first.
    fn knowing_turn(mut self, callees: &'a [Rc<Callee>]) -> Self {
        let Some(Turn { variable, .. }) = &callees[0].turn else { return self };
        let builder = self.frame_at(self.start, &callees[0].scop).builder;
        let current = turn::current(&builder, variable);
        builder.continue_if(builder.differs(current, builder.index(ORIGINAL_TURN)), self.failed);
        (self.start, self.turn) = (builder.block(), Some(current));
        self
    }

    fn await_turn(&self, builder: &Builder, callee: &Callee, later: Block) {
        if let Some((current, own)) = self.turn.zip(callee.turn.as_ref()) {
            builder.continue_if(builder.not(builder.differs(current, builder.index(own.number))), later);
        }
    }

    fn frame_at(&self, block: Block, scop: &'a Scop) -> Frame<'a> {
        let frame = Frame::new(Builder::at_end(block), scop, &self.analyses.handles);
        frame.locate(scop.region.location);
        frame
    }

    /// Emits tests at `start`, and returns where they have failed.
    fn test(&self, start: Block, scop: &'a Scop, tests: Option<&Guard>, passed: Block) -> Block {
        let (mut frame, otherwise) = (self.frame_at(start, scop), self.function.add_block(c"polynest.guard"));
        tests.into_iter().for_each(|tests| tests.emit(&mut frame, &self.expander, otherwise));
        frame.builder.jump(passed);
        otherwise
    }

    /// Returns where some version's first test has passed.
    fn turn_small_sizes_away(&self, callees: &'a [Rc<Callee>]) -> Block {
        // LLVM joins these into one comparison, where they ask for more or less of the same volume.
        let (mut next, is_large) = (self.start, self.function.add_block(c"polynest.large"));
        for Callee { scop, size_tests, .. } in callees.iter().map(Rc::as_ref) {
            next = self.test(next, scop, size_tests.as_ref().map(Guard::first_test).as_ref(), is_large);
        }
        Builder::at_end(next).jump(self.failed);
        is_large
    }

    fn call(&self, builder: &Builder, callee: Function, imports: &[Value], later: Block) {
        let given = |value: &Value| self.arguments.iter().find(|it| it.0 == *value).expect("it takes only imports").1;
        let outcome = builder.call(callee, self.result, &imports.iter().map(given).collect::<Vec<_>>());
        // Even odds, so that LLVM never takes the original loops for cold.
        let branch = builder.continue_if(builder.field(outcome, 0), later);
        branch.set_metadata(c"prof", builder.context().branch_weights(1, 1));
        builder.ret(Some(outcome));
    }

    /// One for each version, and then `failed`.
    fn blocks_for(&self, callees: &[Rc<Callee>]) -> Vec<Block> {
        callees.iter().map(|_| self.function.add_block(c"polynest.call")).chain([self.failed]).collect()
    }
}

/// `dispatcher` comes with the imports that it takes.
pub(super) fn build(
    analyses: &Analyses,
    callees: &[Rc<Callee>],
    dispatcher: Option<(Function, &[Value])>,
    imports: &[Value],
    result: Type,
) -> Function {
    let gate = Caller::new(analyses, "gate", imports, result).knowing_turn(callees);
    let mut next =
        if callees.len() > 1 || dispatcher.is_some() { gate.turn_small_sizes_away(callees) } else { gate.start };
    if let Some((dispatcher, taken)) = dispatcher {
        gate.call(&gate.frame_at(next, &callees[0].scop).builder, dispatcher, taken, gate.failed);
        return gate.function;
    }
    let calls = gate.blocks_for(callees);
    for (callee, (&call, &later)) in callees.iter().zip(calls.iter().zip(&calls[1..])) {
        next = gate.test(next, &callee.scop, callee.size_tests.as_ref(), call);
        let builder = gate.frame_at(call, &callee.scop).builder;
        gate.await_turn(&builder, callee, later);
        gate.call(&builder, callee.function, &callee.arguments, later);
    }
    Builder::at_end(next).jump(gate.failed);
    gate.function
}

/// The function that calls the first version which suits the processor and the sizes.
pub(super) fn dispatcher(setting: &Setting, callees: &[Rc<Callee>], imports: &[Value], result: Type) -> Function {
    let own = Caller::new(setting.analyses, "polynest.dispatch", imports, result).knowing_turn(callees);
    let (builder, turns) = (own.frame_at(own.start, &callees[0].scop).builder, own.blocks_for(callees));
    let (level, narrowest) = (Level::read(&builder), callees.iter().map(|it| it.set).min().unwrap_or_default());
    if let Some(checks) = setting.checks.filter(|_| narrowest != Instructions::Base) {
        let check = checks.number(Check { check: format!("the processor has {}", narrowest.name()), advice: None });
        let has_version = level.has(&builder, narrowest);
        outcome::set(&builder, builder.select(has_version, outcome::get(&builder), builder.index(check)));
    }
    builder.jump(turns[0]);
    for (at, (callee, call)) in callees.iter().zip(own.blocks_for(callees)).enumerate() {
        let builder = own.frame_at(turns[at], &callee.scop).builder;
        own.await_turn(&builder, callee, turns[at + 1]);
        builder.continue_if(level.has(&builder, callee.set), turns[at + 1]);
        Builder::at_end(own.test(builder.block(), &callee.scop, callee.size_tests.as_ref(), call)).jump(turns[at + 1]);
        let skipped = callees[at + 1..].iter().take_while(|it| !callee.may_give_way && it.script == callee.script);
        builder.move_to(call);
        own.call(&builder, callee.function, &callee.arguments, turns[at + 1 + skipped.count()]);
    }
    own.function
}
