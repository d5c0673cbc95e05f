//! Time loops that print, save or check something now and then. The steps between two such events, a *lull*, get a loop of
//! their own, which can be tiled:
//!
//! ```text
//! for t                                  for t
//!   sweeps                                 count the steps from t on that have no event and are not the last
//!   if t % 50 == 0: print          ->      for so many steps: sweeps, t += 1
//!                                          sweeps
//!                                          if t % 50 == 0: print
//! ```
//!
//! The count comes from running the tests ahead, so any test of integers will do. It may stop too early, since the source's
//! own body takes the next step. All this is tried on a copy of the function, so one that has nothing to gain stays as it is.

use std::ffi::CStr;

use rustc_hash::FxHashSet;

use crate::llvm::{Analyses, Block, Loop, Lull, Opcode, Value};
use crate::pipeline::gains_from_time_tiles;
use crate::scaffold::control::{GENERATED_LOOP, LULL};
use crate::scop::{classify, underlying_pointer};
use crate::target;

const SIMPLIFY: &CStr =
    c"instsimplify,adce,simplifycfg,loop-mssa(licm<allowspeculation>),instsimplify,simplifycfg,loop-simplify,lcssa";
/// The passes run on the whole function, twice.
const MOST_INSTRUCTIONS: usize = 20_000;
/// The instructions that counting one step may take, and how far from its counter a test may be.
const LONGEST_SCAN: usize = 48;
const DEEPEST_TEST: usize = 6;

/// The analyses of the function once it has loops over lulls; nothing if it is as it was.
pub fn separate_lulls(analyses: &Analyses) -> Option<Analyses> {
    let (function, mut all) = (analyses.function(), lulls(analyses, None));
    if all.is_empty()
        || ["optsize", "minsize"].iter().any(|size| function.has_attribute(size))
        || target::obstacle(function).is_some()
        || function.instructions().len() > MOST_INSTRUCTIONS
    {
        return None;
    }
    let trial = analyses.try_lulls(&all, [GENERATED_LOOP, LULL], SIMPLIFY);
    let (mut pending, mut gaining) = (trial.0.inner_loops(None), Vec::new());
    while let Some(nest) = pending.pop() {
        gaining.extend(nest.hint(LULL).filter(|_| gains_from_time_tiles(&trial.0, nest)));
        pending.extend(trial.0.inner_loops(Some(nest)));
    }
    drop(trial);
    let mut numbers = 0..;
    all.retain(|_| numbers.next().is_some_and(|number| gaining.contains(&number)));
    (!all.is_empty()).then(|| analyses.with_lulls(&all, [GENERATED_LOOP, LULL], SIMPLIFY))
}

/// None lies inside another.
fn lulls(analyses: &Analyses, parent: Option<Loop>) -> Vec<Lull> {
    let nests = analyses.inner_loops(parent);
    // With full LTO the pass comes to a function twice.
    let is_done =
        |nest: Loop| [nest].into_iter().chain(analyses.inner_loops(Some(nest))).any(|it| it.hint(LULL).is_some());
    let within = |nest| lull(analyses, nest).map_or_else(|| lulls(analyses, Some(nest)), |found| vec![found]);
    nests.into_iter().filter(|&nest| !is_done(nest)).flat_map(within).collect()
}

fn lull(analyses: &Analyses, time: Loop) -> Option<Lull> {
    let is_sweep = |inner: &Loop| !analyses.inner_loops(Some(*inner)).is_empty();
    let (sweeps, latch) = (analyses.inner_loops(Some(time)).into_iter().filter(is_sweep), time.latch()?);
    let sweeps: Vec<_> = sweeps.collect();
    let is_noisy = |block: &Block| block.instructions().into_iter().any(|it| classify(analyses, it).is_err());
    let noisy = time.blocks().into_iter().filter(|block| !sweeps.is_empty() && is_noisy(block));
    let events = noisy.map(|block| event_around(analyses, time, block)).collect::<Option<Vec<_>>>()?;
    let mut quiet = vec![time.header()];
    let mut seen = FxHashSet::from_iter(events.iter().copied().chain([time.header()]));
    for at in 0.. {
        let Some(block) = quiet.get(at).filter(|_| !events.is_empty()) else { break };
        quiet.extend(block.successors().into_iter().filter(|&next| time.contains(next) && seen.insert(next)));
    }
    (quiet.contains(&latch) && sweeps.iter().any(|sweep| quiet.contains(&sweep.header()))).then_some(())?;

    let mut scan = Scan { analyses, time, quiet: &quiet, events: &events, values: Vec::new() };
    for &block in &quiet {
        let stops = |next: &Block| if block == latch { *next != time.header() } else { events.contains(next) };
        match block.successors().into_iter().filter(stops).count() {
            0 if block != latch => {}
            1 => scan.add(block.condition()?)?,
            _ => return None,
        }
    }
    let counters = scan.values.into_iter().filter(|value| is_counter(time, *value)).collect();
    Some(Lull { quiet, counters })
}

fn is_counter(time: Loop, value: Value) -> bool {
    value.is(Opcode::LLVMPHI) && value.block() == Some(time.header())
}

/// The first block of the largest part of a step that holds a block, and that only tests of counters lead to.
fn event_around(analyses: &Analyses, time: Loop, noisy: Block) -> Option<Block> {
    let latch = time.latch()?;
    let is_tested = |from: &Block| {
        analyses.loop_of(*from) == Some(time)
            && from.condition().is_some_and(|it| follows_counter(time, it, DEEPEST_TEST))
    };
    let above = std::iter::successors(Some(noisy), |&block| analyses.immediate_dominator(block));
    let optional = above.take_while(|&block| !analyses.dominates(block, latch));
    optional.filter(|block| block.sources().iter().all(is_tested)).last()
}

fn follows_counter(time: Loop, value: Value, depth: usize) -> bool {
    let is_computed = || depth > 0 && time.defines(value) && (value.is(Opcode::LLVMPHI) || is_arithmetic(value));
    let follows = |operand: Value| follows_counter(time, operand, depth - 1);
    is_counter(time, value) || is_computed() && value.operands().into_iter().take(3).any(follows)
}

/// On integers. A division by a constant must not trap, and the scan tests any other divisor.
fn is_arithmetic(value: Value) -> bool {
    use Opcode::*;
    let is_known = match value.opcode() {
        Some(LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem) => value.operand(1).as_int().is_none_or(|divisor| divisor > 0),
        Some(LLVMAdd | LLVMSub | LLVMMul | LLVMAnd | LLVMOr | LLVMXor | LLVMShl | LLVMLShr | LLVMAShr) => true,
        other => matches!(other, Some(LLVMICmp | LLVMSelect | LLVMFreeze | LLVMTrunc | LLVMZExt | LLVMSExt)),
    };
    is_known && value.operands().iter().all(|operand| operand.ty().int_bits().is_some_and(|bits| bits <= 64))
}

/// The instructions that can run ahead of the sweeps, and give what they would in each step of a lull.
struct Scan<'a> {
    analyses: &'a Analyses,
    time: Loop,
    quiet: &'a [Block],
    events: &'a [Block],
    values: Vec<Value>,
}

impl Scan<'_> {
    fn add(&mut self, value: Value) -> Option<()> {
        if !self.time.defines(value) || self.values.contains(&value) {
            return Some(());
        }
        self.values.push(value);
        (self.values.len() <= LONGEST_SCAN && self.analyses.loop_of(value.block()?) == Some(self.time)).then_some(())?;
        if value.is(Opcode::LLVMPHI) {
            let mut ways = value.incoming().into_iter().filter(|(_, from)| self.quiet.contains(from));
            return self.add(ways.next().filter(|_| ways.next().is_none())?.0);
        }
        if value.is(Opcode::LLVMLoad) {
            return self.is_steady(value).then_some(());
        }
        is_arithmetic(value).then_some(())?;
        value.operands().into_iter().try_for_each(|operand| self.add(operand))
    }

    /// Whether a load can run at the start of a step, and no step of a lull changes what it reads.
    fn is_steady(&self, load: Value) -> bool {
        let (time, address) = (self.time, load.operand(0));
        let is_sure = || {
            let stays =
                |block: &Block| Some(*block) == time.latch() || block.successors().iter().all(|&it| time.contains(it));
            // An event might end the program before the load, or only then provide its memory.
            let mut later = self.events.iter().copied().chain(time.latch());
            let runs = load.block().is_some_and(|own| later.all(|block| self.analyses.dominates(own, block)));
            runs && self.quiet.iter().all(stays)
        };
        let may_change = |write: Value| {
            let written = write.is(Opcode::LLVMStore).then(|| underlying_pointer(write.operand(1)));
            let objects = written.filter(|&it| !time.defines(it)).map(|it| [it, underlying_pointer(address)]);
            // Within one object only the types tell, and LLVM does not ask them then.
            write.may_write() && [None, objects].into_iter().all(|it| self.analyses.may_read_back(write, load, it))
        };
        !time.defines(address)
            && (address.is_constant() && load.can_speculate() || is_sure())
            && !self.quiet.iter().flat_map(|block| block.instructions()).any(may_change)
    }
}
