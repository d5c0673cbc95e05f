//! Splices generated code into its function, in front of the original loops, which stay as the fallback.

use super::generate::{Generated, widen_vectors};
use crate::expander::Import;
use crate::llvm::{Alternative, Block, Builder, Function, Loop, Opcode, Value};
use crate::scaffold::control::GENERATED_LOOP;
use crate::scop::Region;

/// What a function can no longer promise once it calls the allocator or the threading runtime.
///
/// Its callers keep what LLVM has inferred for them, since none can observe the difference.
const VOID_WITH_RUNTIME: [&str; 5] = ["memory", "nofree", "nosync", "nocallback", "speculatable"];

/// Installs all of a function's regions at once, after which its analyses are stale.
pub fn install(function: Function, mut regions: Vec<Generated>) {
    // This part still needs the loop info.
    for generated in &regions {
        generated.loops.iter().for_each(|fallback| fallback.add_hint(GENERATED_LOOP));
        forget_lifetimes(&generated.region);
        for (import, argument) in generated.imports.iter().zip(generated.function.arguments()) {
            match *import {
                Import::Value(value) => argument.replace_uses(value),
                Import::Iteration(outer) if !argument.users().is_empty() => {
                    argument.replace_uses(count_iterations(outer))
                }
                Import::Iteration(_) => {}
            }
        }
    }
    // One region's exit may be the next one's entry, so every entry is cut before any exit.
    let entries: Vec<_> = regions.iter().map(enter).collect();
    let alternatives: Vec<_> =
        regions.iter().zip(entries).flat_map(|(generated, fallback)| splice(generated, fallback)).collect();
    function.merge_alternatives(&alternatives);

    for generated in &mut regions {
        widen_vectors(function, generated.vector_bits);
        if generated.calls_runtime {
            VOID_WITH_RUNTIME.into_iter().for_each(|attribute| function.remove_attribute(attribute));
        }
        // Workers stay; the emptied function goes.
        generated.additions.0.retain(|&added| added == generated.function || !added.is_generated());
    }
}

impl Generated {
    /// Makes each run of the new code add one to `polynest_runs`.
    pub fn count_runs(&mut self) {
        let counter = self.function.weak_counter(c"polynest_runs");
        for end in self.returns().into_iter().filter(|&end| has_passed(end)) {
            let builder = Builder::before(end);
            builder.fetch_add(counter, builder.index(1));
        }
        self.calls_runtime = true;
    }

    fn returns(&self) -> Vec<Value> {
        self.function.blocks().into_iter().map(Block::terminator).filter(|end| end.is(Opcode::LLVMRet)).collect()
    }
}

fn has_passed(end: Value) -> bool {
    end.operand(0) != end.operand(0).ty().zero()
}

/// The new code does not repeat lifetime markers, so a variable that has one in the region must live throughout.
fn forget_lifetimes(region: &Region) {
    let is_marker = |value: &Value| value.calls("llvm.lifetime.start") || value.calls("llvm.lifetime.end");
    let markers = region.blocks.iter().flat_map(|block| block.instructions()).filter(is_marker);
    let slots: Vec<_> = markers.map(|marker| marker.operand(0)).filter(|slot| slot.is(Opcode::LLVMAlloca)).collect();
    for slot in slots {
        slot.users().into_iter().filter(is_marker).for_each(Value::erase);
    }
}

fn count_iterations(outer: Loop) -> Value {
    let (header, edges) = (outer.header(), outer.preheader().zip(outer.latch()));
    let (preheader, latch) = edges.expect("only loops in simple form are imported");
    let builder = Builder::before(header.instructions()[header.phis().len()]);
    let counter = builder.phi(builder.context().int(64), &[]);
    let next = builder.add(counter, builder.index(1));
    for (from, value) in [(preheader, builder.index(0)), (latch, next)] {
        from.successors().into_iter().filter(|&to| to == header).for_each(|_| counter.add_incoming(value, from));
    }
    counter
}

/// Leads the region's entry to the guard, and returns the block in which the original code now starts.
fn enter(generated: &Generated) -> Block {
    let entry = generated.region.entry;
    let fallback = entry.terminator().split_block_before(c"polynest.fallback");
    redirect(entry.terminator(), generated.function.blocks()[0]);
    fallback
}

fn redirect(terminator: Value, to: Block) {
    Builder::before(terminator).jump(to);
    terminator.erase();
}

fn splice(generated: &Generated, fallback: Block) -> Vec<Alternative> {
    let exit = generated.region.exit;
    let merge = exit.instructions()[exit.phis().len()].split_block_before(c"polynest.merge");
    let mut alternatives = Vec::new();
    for end in generated.returns() {
        let (block, result) = (end.block().expect("a return is in a block"), end.operand(0));
        if !has_passed(end) {
            redirect(end, fallback);
            continue;
        }
        let builder = Builder::before(end);
        let live_outs = generated.live_outs.iter().zip(1..);
        alternatives.extend(live_outs.map(|(&original, at)| Alternative {
            original,
            block,
            other: builder.field(result, at),
        }));
        redirect(end, merge);
    }
    generated.function.move_blocks_before(fallback);
    alternatives
}
