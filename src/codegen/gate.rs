//! Builds the gate, which turns small sizes away and calls a region's versions. It becomes a part of the source function.
//!
//! All tests come before all calls, and behind one branch, so that a small call saves no register for their sake. Each
//! version checks its sizes again, and so one that fails can leave it to the next.

use std::rc::Rc;

use crate::expander::Expander;
use crate::guard::Guard;
use crate::llvm::{Analyses, Block, Builder, Function, Type, Value};
use crate::scaffold::{Frame, add_sibling};
use crate::scop::Scop;

/// What a gate knows of one version.
pub(super) struct Callee {
    pub function: Function,
    /// The values of the source that it takes.
    pub arguments: Vec<Value>,
    pub scop: Scop,
    pub size_tests: Option<Guard>,
}

/// Its arguments stand for `imports`, and it returns what the versions do.
pub(super) fn build(analyses: &Analyses, callees: &[Rc<Callee>], imports: &[Value], result: Type) -> Function {
    let argument_types: Vec<Type> = imports.iter().map(|import| import.ty()).collect();
    let gate = add_sibling(analyses.function(), "gate", result.function(&argument_types));
    let arguments: Vec<_> = imports.iter().copied().zip(gate.arguments()).collect();
    let expander = Expander::inline(analyses, arguments.clone());
    let frame_at = |block, scop| {
        let frame = Frame::new(Builder::at_end(block), scop, &analyses.handles);
        frame.locate(frame.scop.region.location);
        frame
    };
    let [mut next, failed] = [c"polynest.guard", c"polynest.failed"].map(|name| gate.add_block(name));
    Builder::at_end(failed).ret(Some(result.zero()));
    // Emits tests at `start`, and returns where they have failed.
    let test = |start: Block, scop, tests: Option<&Guard>, passed: Block| {
        let (mut frame, otherwise) = (frame_at(start, scop), gate.add_block(c"polynest.guard"));
        tests.into_iter().for_each(|tests| tests.emit(&mut frame, &expander, otherwise));
        frame.builder.jump(passed);
        otherwise
    };

    if callees.len() > 1 {
        // LLVM joins these into one comparison, where they ask for more or less of the same volume.
        let is_large = gate.add_block(c"polynest.large");
        for Callee { scop, size_tests, .. } in callees.iter().map(Rc::as_ref) {
            next = test(next, scop, size_tests.as_ref().map(Guard::first_test).as_ref(), is_large);
        }
        Builder::at_end(std::mem::replace(&mut next, is_large)).jump(failed);
    }
    let calls: Vec<_> = callees.iter().map(|_| gate.add_block(c"polynest.call")).chain([failed]).collect();
    for (callee, (&call, &later)) in callees.iter().zip(calls.iter().zip(&calls[1..])) {
        next = test(next, &callee.scop, callee.size_tests.as_ref(), call);
        let builder = frame_at(call, &callee.scop).builder;
        let given = |value: &Value| arguments.iter().find(|it| it.0 == *value).expect("it takes only imports").1;
        let outcome = builder.call(callee.function, result, &callee.arguments.iter().map(given).collect::<Vec<_>>());
        // Even odds, so that LLVM never takes the original loops for cold.
        let branch = builder.continue_if(builder.field(outcome, 0), later);
        branch.set_metadata(c"prof", builder.context().branch_weights(1, 1));
        builder.ret(Some(outcome));
    }
    Builder::at_end(next).jump(failed);
    gate
}
