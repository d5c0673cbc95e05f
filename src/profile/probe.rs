//! Puts a call before each nest, and one on every way out of it.

use super::Sizes;
use super::file::{Description, WORD};
use super::runtime::{Kind, Runtime};
use super::words::{add_state, is_of_profile, visit};
use crate::codegen::Generated;
use crate::llvm::{Analyses, Architecture, Block, Builder, Function, Opcode, System, Value};
use crate::panics;
use crate::report::Fate;
use crate::scaffold::runtime::is_hosted;

pub struct Probe {
    pub description: Description,
    /// The nest starts with this block's terminator.
    pub entry: Block,
    pub exits: Vec<Block>,
    /// The exits of a loop around the nest, if its calls may be counted in batches until then.
    pub batch_ends: Option<Vec<Block>>,
    pub sizes: Option<Sizes>,
}

/// Why a function can get no probes, which call Linux's C library.
pub fn obstacle(analyses: &Analyses) -> Option<String> {
    let function = analyses.function();
    let is_served = function.system() == System::Linux
        && matches!(function.architecture(), Architecture::X86 | Architecture::AArch64)
        && function.pointer_bytes() == WORD as u32;
    let cause = match function.triple() {
        triple if triple.is_empty() => "it needs Linux, and the IR names no target".into(),
        triple if !is_served => format!("it needs Linux on x86-64 or AArch64, and the target is {triple}"),
        _ if function.has_attribute("sanitize_realtime") => "a real-time function must make no system call".into(),
        _ if !is_hosted(analyses) => "it needs the C library, so build without -ffreestanding and -fno-builtin".into(),
        _ => return None,
    };
    Some(cause)
}

/// Whether a function can get probes, and has none yet. With full LTO the pass comes twice, and LLVM inlines in between.
pub fn may_profile(analyses: &Analyses) -> bool {
    let mut callees = analyses.function().instructions().into_iter().filter_map(Value::callee);
    obstacle(analyses).is_none() && !callees.any(is_of_profile)
}

/// Adds instructions but no blocks, so the function's loops stay known. Outer nests come first.
pub fn instrument(analyses: &Analyses, probes: &[Probe], generated: &[Generated]) {
    let (function, context) = (analyses.function(), analyses.function().context());
    let (runtime, void, word) = (Runtime::of(function), context.void(), context.int(64));
    let kind_of = |probe: &Probe| Kind {
        is_batched: probe.batch_ends.is_some(),
        has_outcome: probe.description.verdict.verdict == Fate::Transformed,
    };
    let with_sizes = |probe: &Probe| {
        let is_hidden = |&import: &Value| generated.iter().any(|code| code.hides(import, probe.entry));
        let sizes = probe.sizes.as_ref().filter(|sizes| !sizes.imports.iter().any(is_hidden))?;
        let enter = built(function, || runtime.enter_with_sizes(kind_of(probe), analyses, sizes))?;
        Some((enter, sizes.imports.clone()))
    };
    // These read the analyses, so they come before the function changes.
    let own_entries: Vec<_> = probes.iter().map(with_sizes).collect();

    for (probe, own) in probes.iter().zip(own_entries) {
        let (kind, mut description) = (kind_of(probe), probe.description.clone());
        let (enter, imports) = own.unwrap_or_else(|| {
            description.sizes.clear();
            (runtime.enter(kind), Vec::new())
        });
        let builder = Builder::before(probe.entry.terminator());
        let visit = builder.local(word.array((visit::BYTES / WORD) as u64), 8);
        let records = [add_state(function, &description), visit];
        builder.call(enter, void, &[&records[..], &imports].concat());
        // Each call goes in front of the earlier ones.
        let flushes = probe.batch_ends.iter().flatten().map(|end| (end, runtime.flush));
        for (exit, callee) in flushes.chain(probe.exits.iter().map(|exit| (exit, runtime.leave(kind)))) {
            let is_first = |at: &Value| !at.is(Opcode::LLVMPHI) && !at.is(Opcode::LLVMLandingPad);
            let first = exit.instructions().into_iter().find(is_first).expect("a block has a terminator");
            Builder::before(first).call(callee, void, &records);
        }
        // Other ways may lead to an exit too.
        let after_locals = function.blocks()[0].instructions().into_iter().find(|at| !at.is(Opcode::LLVMAlloca));
        let builder = Builder::before(after_locals.expect("a block has a terminator"));
        for field in (0..visit::START).step_by(WORD as usize) {
            builder.store(word.zero(), builder.offset(visit, builder.index(field)), 8);
        }
    }
}

/// A new function, unless building it meets a fault, which leaves nothing of it.
fn built(parent: Function, build: impl FnOnce() -> Function) -> Option<Function> {
    let last = parent.last_in_module();
    let outcome = panics::guarded(build).and_then(|function| {
        function.verify().map(|()| function).inspect_err(|fault| panics::record(&format!("internal error: {fault}")))
    });
    if outcome.is_err() {
        Function::delete_all(&Vec::from_iter(last.followers().into_iter().filter(|added| added.is_generated())));
    }
    outcome.ok()
}
