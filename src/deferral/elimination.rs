//! Tells which nests are eliminations. Only `can_be_copied` and `Update::of` bear on results; the rest is about gain.

use rustc_hash::FxHashSet;

use super::formula::Formula;
use super::paces::{Exit, Paces, blocks_in_order};
use super::update::{Update, is_note};
use crate::llvm::{Analyses, Block, LIFETIME_OPERAND, Loop, Opcode, Value};
use crate::plain::Intrinsic;
use crate::schedule::script::hash;
use crate::scop::classify;

const MOST_INSTRUCTIONS: usize = 1000;
const LARGEST_LOCAL: u64 = 256;
/// A pointer that moves no further than this in an iteration goes along a row, and not across the rows.
pub const ALONG_A_ROW: i64 = 64;
const SANITIZERS: [&str; 5] =
    ["sanitize_address", "sanitize_hwaddress", "sanitize_memory", "sanitize_memtag", "sanitize_thread"];

pub struct Elimination {
    pub(super) nest: Loop,
    /// Several if LLVM has made copies of the loop over the rows.
    pub(super) updates: Vec<Update>,
    pub(super) formula: Formula,
}

impl Elimination {
    /// The error says what the nest lacks.
    pub fn of(analyses: &Analyses, nest: Loop) -> Result<Self, &'static str> {
        const NO_UPDATE: &str = "it takes a loop over rows, around one that adds a multiple of a pivot row to each";
        let (inside, mut updates) = (|outer| analyses.inner_loops(Some(outer)), Vec::new());
        for rows in inside(nest).into_iter().filter(|&rows| !inside(rows).is_empty()) {
            let deepest = Some(inside(rows)).filter(|all| all.iter().all(|&it| inside(it).is_empty()));
            let update = deepest.iter().flatten().filter_map(|&it| Update::of(it)).find(|it| has_pivot_row(it, rows));
            let update = update.ok_or(NO_UPDATE)?;
            if !inside(rows).into_iter().all(|other| other == update.paces.of || goes_along_rows(other)) {
                return Err("a loop beside the row update reaches elements that cannot be told ahead");
            }
            updates.push(update);
        }
        let formula = updates.first().ok_or(NO_UPDATE)?.formula.clone();
        if updates.iter().any(|update| update.formula != formula) {
            return Err("its row updates differ in what they compute");
        }
        if SANITIZERS.iter().chain(&["strictfp"]).any(|name| analyses.function().has_attribute(name)) {
            return Err("a sanitizer or strict floating point needs each update at its time");
        }
        if !can_be_copied(analyses, nest) {
            return Err("it has a call, a local array, a switch or a volatile access, or is too large");
        }
        pivot_count(nest).ok_or("the number of its pivots is not known before it")?;
        Ok(Self { nest, updates, formula })
    }

    /// Whether data choose its rows or end it, so that no schedule can block it. Swaps must leave most rows alone.
    pub fn has_row_pivoting(&self, analyses: &Analyses) -> bool {
        let (nest, mut swaps) = (self.nest, false);
        let written = |it: Value| match it.is(Opcode::LLVMStore) {
            true => Some((it, it.operand(1))),
            false => transferred(it).map(|pointers| (it, pointers[0])),
        };
        for (store, place) in nest.blocks().into_iter().flat_map(Block::instructions).filter_map(written) {
            let own = store.block().and_then(|it| analyses.loop_of(it)).unwrap_or(nest);
            let is_found = |value: Value| {
                let search = value.block().and_then(|block| analyses.loop_of(block));
                search.is_some_and(|search| !search.defines(store)) && value.ty().int_bits().is_some()
            };
            if follows_from(place, nest, true, &is_found) {
                if own != nest && Paces::new(own, true).pace(place).is_none_or(|pace| pace.abs() > ALONG_A_ROW) {
                    return false;
                }
                swaps = true;
            }
        }
        let tests_pivot = |block: Block| {
            block.successors().into_iter().any(|next| !nest.contains(next))
                && block.condition().is_some_and(|test| test.real_predicate().is_some())
        };
        swaps || nest.blocks().into_iter().any(tests_pivot)
    }

    /// Whether its loop can have so many iterations.
    pub fn may_have_pivots(&self, analyses: &Analyses, count: i64) -> bool {
        let upper = pivot_count(self.nest).filter(|(_, exit)| exit.pace > 0).map(|(_, exit)| exit.bound);
        upper.and_then(|it| analyses.range(it, false, &[])).is_none_or(|(least, most)| least < 0 || most >= count)
    }

    pub fn element_bytes(&self) -> i64 {
        self.formula.bytes()
    }

    /// Stands for the fingerprint of a model. A script that defers is right for any elimination.
    pub fn fingerprint(&self) -> u32 {
        hash(&format!("elimination {}", self.formula.element))
    }
}

/// The exit that counts a nest's pivots.
pub fn pivot_count(nest: Loop) -> Option<(Paces, Exit)> {
    let paces = Paces::new(nest, false);
    let exit = nest.latch().into_iter().chain([nest.header()]).chain(nest.blocks()).find_map(|it| paces.exit(it))?;
    Some((paces, exit))
}

/// Whether the accesses of a loop have one stretch of memory each, which is known before it.
fn goes_along_rows(of: Loop) -> bool {
    let paces = Paces::new(of, false);
    let is_ahead = |it: Value| match accessed(it) {
        Some((pointer, _)) => paces.pace(pointer).is_some_and(|pace| pace.abs() <= ALONG_A_ROW),
        None => !it.may_write(),
    };
    of.latch().and_then(|latch| paces.exit(latch)).is_some()
        && of.blocks().into_iter().flat_map(Block::instructions).all(is_ahead)
}

/// One row serves the whole loop over the others, and they have one length.
fn has_pivot_row(update: &Update, rows: Loop) -> bool {
    let paces = Paces::new(rows, false);
    let is_counter = |value: Value| value.is(Opcode::LLVMPHI) && paces.pace(value).is_some_and(|pace| pace != 0);
    let moves = |value, through_loads| follows_from(value, rows, through_loads, &is_counter);
    !moves(update.pivot, true) && moves(update.end.moving, false) == moves(update.end.bound, false)
}

/// Whether a value is computed from one that passes a test, within one iteration of a loop.
fn follows_from(value: Value, within: Loop, through_loads: bool, test: &dyn Fn(Value) -> bool) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![value]);
    while let Some(next) = pending.pop() {
        if within.defines(next) && seen.insert(next) {
            if test(next) {
                return true;
            }
            let is_carried = next.is(Opcode::LLVMPHI) && next.block() == Some(within.header());
            if !is_carried && (through_loads || !next.is(Opcode::LLVMLoad)) {
                pending.extend(next.operands());
            }
        }
    }
    false
}

/// The pointer of a load or a store, and its bytes.
pub fn accessed(access: Value) -> Option<(Value, i64)> {
    let (pointer, ty) = match access.opcode()? {
        Opcode::LLVMLoad => (access.operand(0), access.ty()),
        Opcode::LLVMStore => (access.operand(1), access.operand(0).ty()),
        _ => return None,
    };
    let lanes = ty.lanes().map_or(Some(1), |lanes| (!lanes.scalable).then_some(lanes.count))?;
    pointer.ty().is_pointer().then_some((pointer, i64::from(ty.element().bits()?.div_ceil(8) * lanes)))
}

/// The pointers of a `memset`, `memcpy` or `memmove`, with the written one first. Its third operand counts their bytes.
pub fn transferred(call: Value) -> Option<Vec<Value>> {
    match call.intrinsic()? {
        Intrinsic::MemSet => Some(vec![call.operand(0)]),
        Intrinsic::MemCpy | Intrinsic::MemMove => Some(vec![call.operand(0), call.operand(1)]),
        _ => None,
    }
}

/// The local variable whose lifetime an instruction starts or ends.
pub fn marked_local(marker: Value) -> Option<Value> {
    (marker.calls(Intrinsic::LifetimeStart) || marker.calls(Intrinsic::LifetimeEnd))
        .then(|| marker.operand(LIFETIME_OPERAND))
}

/// Whether a local is small and only holds bytes within one block, as in a swap. New code then has one of its own.
fn is_fleeting(local: Value, nest: Loop) -> bool {
    let (users, bytes) = (local.users(), nest.header().function().dereferenceable_bytes(local));
    let is_enclosed = |user: &Value| {
        let all = user.block().map(Block::instructions).unwrap_or_default();
        let mut own = all.into_iter().filter(|it| users.contains(it));
        own.next().is_some_and(|it| it.calls(Intrinsic::LifetimeStart))
            && own.last().is_some_and(|it| it.calls(Intrinsic::LifetimeEnd))
    };
    let keeps_address = |&user: &Value| {
        let is_stored_to = user.is(Opcode::LLVMStore) && user.operand(0) != local;
        is_stored_to || user.is(Opcode::LLVMLoad) || transferred(user).is_some() || marked_local(user).is_some()
    };
    local.is(Opcode::LLVMAlloca)
        && local.operand(0).is_constant()
        && (1..=LARGEST_LOCAL).contains(&bytes)
        && users.iter().all(|user| nest.defines(*user) && keeps_address(user) && is_enclosed(user))
}

/// The blocks outside a nest that it leads to.
pub fn exit_blocks(nest: Loop) -> Vec<Block> {
    let mut exits = Vec::new();
    for next in blocks_in_order(nest).into_iter().flat_map(Block::successors) {
        exits.extend((!nest.contains(next) && !exits.contains(&next)).then_some(next));
    }
    exits
}

/// Whether the nest can run in another function, which sees each byte that it touches and hands back all that it computes.
fn can_be_copied(analyses: &Analyses, nest: Loop) -> bool {
    use Opcode::*;
    let is_plain = |it: Value| match it.opcode() {
        Some(LLVMLoad | LLVMStore) => it.is_plain_access() && accessed(it).is_some(),
        Some(LLVMCall) if is_note(it) => true,
        Some(LLVMCall) if marked_local(it).is_some() => marked_local(it).is_some_and(|local| is_fleeting(local, nest)),
        Some(LLVMCall) => {
            let (effects, is_bare) = (it.call_effects(), !it.ty().is_pointer());
            let takes_no_pointer = it.operands().into_iter().all(|operand| !operand.ty().is_pointer());
            let is_pure = takes_no_pointer && is_bare && (effects.errno_only || !effects.reads && !effects.writes);
            let is_seen = transferred(it).is_some_and(|all| all.iter().all(|pointer| pointer.ty().is_pointer()));
            it.callee().is_some() && classify(analyses, it).is_ok() && (is_seen || is_pure && !effects.may_not_return)
        }
        Some(LLVMSwitch | LLVMAlloca) => false,
        Some(LLVMPHI | LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector) => true,
        _ => classify(analyses, it).is_ok(),
    };
    let exits = exit_blocks(nest);
    let is_handed_back = |user: Value| {
        nest.defines(user) || user.is(LLVMPHI) && user.block().is_some_and(|block| exits.contains(&block))
    };
    let all: Vec<_> = nest.blocks().into_iter().flat_map(Block::instructions).collect();
    nest.preheader().is_some_and(|before| before.terminator().is(LLVMBr))
        && all.len() <= MOST_INSTRUCTIONS
        && exits.iter().flat_map(|exit| exit.sources()).all(|from| nest.contains(from))
        && all.iter().all(|&it| is_plain(it) && it.users().into_iter().all(is_handed_back))
}
