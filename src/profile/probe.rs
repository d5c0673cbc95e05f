//! Puts a call before each nest, and one on every way out of it.

use super::file::{Description, WORD};
use super::runtime::{self, Runtime, visit};
use crate::llvm::{Analyses, Architecture, Block, Builder, Function, Opcode, System, Value};
use crate::scaffold::runtime::is_hosted;

/// With full LTO the pass comes to a function twice.
const PROFILED: &str = "polynest-profiled";

pub struct Probe {
    pub description: Description,
    /// The nest starts with this block's terminator.
    pub entry: Block,
    pub exits: Vec<Block>,
    /// An integer for each of the description's sizes, and whether it is signed.
    pub sizes: Vec<(Value, bool)>,
}

/// Whether a function can get probes, which call Linux's C library, and has none yet.
pub fn may_profile(analyses: &Analyses) -> bool {
    let function = analyses.function();
    is_hosted(analyses)
        && function.system() == System::Linux
        && matches!(function.architecture(), Architecture::X86 | Architecture::AArch64)
        && function.pointer_bytes() == WORD as u32
        && function.string_attribute(PROFILED).is_none()
}

/// Adds instructions but no blocks, so the function's loops stay known. Outer nests come first.
pub fn instrument(function: Function, probes: &[Probe]) {
    let (runtime, context) = (Runtime::of(function), function.context());
    let (void, word) = (context.void(), context.int(64));
    function.set_string_attribute(PROFILED, "");
    for Probe { description, entry, exits, sizes } in probes {
        let state = runtime::add_state(function, description);
        let builder = Builder::before(entry.terminator());
        let visit = builder.local(word.array((visit::SIZES / WORD) as u64 + sizes.len() as u64), 8);
        let field = |builder: &Builder, at| builder.offset(visit, builder.index(at));
        for (&(size, is_signed), at) in sizes.iter().zip((visit::SIZES..).step_by(WORD as usize)) {
            builder.store(builder.resize(builder.freeze(size), word, is_signed), field(&builder, at), 8);
        }
        builder.call(runtime.enter, void, &[state, visit]);
        for exit in exits {
            let is_first = |at: &Value| !at.is(Opcode::LLVMPHI) && !at.is(Opcode::LLVMLandingPad);
            let first = exit.instructions().into_iter().find(is_first).expect("a block has a terminator");
            Builder::before(first).call(runtime.leave, void, &[state, visit]);
        }
        // Other ways may lead to an exit too.
        let after_locals = function.blocks()[0].instructions().into_iter().find(|at| !at.is(Opcode::LLVMAlloca));
        let builder = Builder::before(after_locals.expect("a block has a terminator"));
        builder.store(word.zero(), field(&builder, visit::STRIPE), 8);
    }
}
