//! The shape of a region, from the control-flow graph alone: its blocks in textual order and its loops' exits.

use rustc_hash::{FxHashMap, FxHashSet};

use super::collapsed::Collapsed;
use super::{Errno, Kind, classify, errno_of};
use crate::llvm::{Analyses, Block, Loop, Opcode, Value};
use crate::math::{LoopId, Var};
use crate::scop::{Reason, Region, Rejection};

const MOST_BLOCKS: usize = 600;
const MOST_INSTRUCTIONS: usize = 6000;
const DEEPEST_NEST: usize = 12;
/// An exit is cold if the function cannot return from it, which this many blocks must show.
const MOST_COLD_BLOCKS: usize = 32;
/// How far past the last loop the region may extend, to end where the paths around that loop meet.
const MOST_TRAILING_BLOCKS: usize = 3;

#[derive(Clone)]
pub struct Layout {
    pub region: Region<Block>,
    /// From the entry to the exit. A loop's blocks are consecutive, and every edge but a back edge goes forward.
    pub order: Vec<Block>,
    /// In textual order; a loop's index is its `LoopId`. A collapsed loop is there once for each digit.
    pub loops: Vec<Loop>,
    pub loads: Vec<Value>,
    /// Stores and block operations, each with its destination.
    pub writes: Vec<(Value, Value)>,
    /// The calls that may set `errno`.
    pub errno_calls: Vec<Value>,
    /// The blocks with a call or a fence that no model holds. They may do anything to memory, or never end.
    pub opaque: Vec<Block>,
    /// What the region defines and the code after it uses.
    pub live_outs: Vec<Value>,
    positions: FxHashMap<Block, usize>,
    sequences: FxHashMap<Value, usize>,
    around: FxHashMap<Block, Loop>,
    /// Each loop's counted exit, from and to. Any other is a side exit.
    exits: FxHashMap<Loop, (Block, Block)>,
    collapsed: FxHashMap<Loop, Collapsed>,
}

/// The blocks that `start` leads to without entering those that `stops`.
fn reachable(start: Block, next: impl Fn(Block) -> Vec<Block>, most: usize) -> Option<Vec<Block>> {
    let (mut found, mut seen, mut at) = (vec![start], FxHashSet::from_iter([start]), 0);
    while let Some(&block) = found.get(at) {
        found.extend(next(block).into_iter().filter(|&to| seen.insert(to)));
        at += 1;
        if found.len() > most {
            return None;
        }
    }
    Some(found)
}

/// Whether every path from here ends in a panic, an abort or an exception. What unwinding then runs may be of any size.
pub fn is_cold(block: Block) -> bool {
    let onward = |block: Block| {
        let count = if block.terminator().is(Opcode::LLVMInvoke) { 1 } else { usize::MAX };
        block.successors().into_iter().take(count).collect()
    };
    let after = reachable(block, onward, MOST_COLD_BLOCKS);
    after.is_some_and(|after| after.iter().all(|block| !block.terminator().is(Opcode::LLVMRet)))
}

fn counted_exit(analyses: &Analyses, of: Loop) -> Result<(Block, Block), Rejection> {
    let unknown = || Reason::UnknownTripCount.in_loop(of);
    let latch = of.latch().filter(|_| of.preheader().is_some()).ok_or_else(unknown)?;
    let always_run = std::iter::successors(Some(latch), |&block| analyses.immediate_dominator(block));
    let own = always_run.take_while(|&block| of.contains(block)).filter(|&block| analyses.loop_of(block) == Some(of));
    let exits = own.filter(|block| block.condition().is_some()).filter_map(|block| {
        let target = block.successors().into_iter().find(|&to| !of.contains(to))?;
        Some((block, target))
    });
    let leaves_more = |target: Block| analyses.loop_of(target) != of.parent();
    exits.min_by_key(|&(_, target)| (leaves_more(target), of.parent().is_none() && is_cold(target))).ok_or_else(unknown)
}

impl Layout {
    pub fn new(analyses: &Analyses, nests: &[Loop]) -> Result<Self, Rejection> {
        let scattered = || Reason::Scattered.in_loop(nests[0]);
        let mut exits = FxHashMap::default();
        let mut pending: Vec<_> = nests.iter().map(|&nest| (nest, 1)).collect();
        while let Some((of, depth)) = pending.pop() {
            if of.hint(c"llvm.loop.isvectorized").is_some_and(|is_marked| is_marked != 0) {
                return Err(Reason::AlreadyVectorized.in_loop(of));
            }
            if depth > DEEPEST_NEST || of.blocks().len() > MOST_BLOCKS {
                return Err(Reason::TooLarge.into());
            }
            let exit = counted_exit(analyses, of)?;
            if depth > 1 && analyses.loop_of(exit.1) != of.parent() {
                return Err(Reason::UnknownTripCount.in_loop(of));
            }
            exits.insert(of, exit);
            pending.extend(analyses.inner_loops(Some(of)).into_iter().map(|inner| (inner, depth + 1)));
        }
        nests.iter().try_for_each(|&nest| screen_spine(analyses, nest))?;
        let mut entry = nests[0].preheader().ok_or_else(scattered)?;
        while !nests.iter().all(|nest| analyses.dominates(entry, nest.header())) {
            entry = analyses.immediate_dominator(entry).ok_or_else(scattered)?;
        }
        let mut exit = exits[&nests[nests.len() - 1]].1;
        for _ in 0..MOST_TRAILING_BLOCKS {
            if let Some(layout) = Self::between(analyses, nests, entry, exit, &exits)? {
                return Ok(layout);
            }
            let [next] = exit.successors()[..] else { break };
            exit = next;
        }
        Err(scattered())
    }

    fn between(
        analyses: &Analyses,
        nests: &[Loop],
        entry: Block,
        exit: Block,
        exits: &FxHashMap<Loop, (Block, Block)>,
    ) -> Result<Option<Self>, Rejection> {
        let level = nests[0].parent();
        let nest_of = |block: Block| nests.iter().find(|nest| nest.contains(block));
        let is_joining = |block: Block| analyses.loop_of(block) == level && level.is_none_or(|of| of.header() != block);
        let earlier = |block: Block| match nest_of(block) {
            _ if block == entry => Vec::new(),
            Some(nest) => [nest.blocks(), Vec::from_iter(nest.preheader())].concat(),
            None if is_joining(block) || block == exit => block.sources(),
            None => Vec::new(),
        };
        let mut blocks = reachable(exit, earlier, MOST_BLOCKS).ok_or(Reason::TooLarge)?;
        let is_inside =
            |&block: &Block| nest_of(block).is_some() || is_joining(block) && analyses.dominates(entry, block);
        blocks.retain(|block| *block != entry && *block != exit && is_inside(block));
        let members: FxHashSet<_> = blocks.iter().copied().chain([entry]).collect();
        if !exit.sources().iter().all(|from| members.contains(from))
            || !nests.iter().all(|nest| members.contains(&nest.header()))
            || nest_of(entry).is_some()
            || analyses.loop_of(entry) != level
        {
            return Ok(None);
        }
        let is_own = |of: &Loop| exits.contains_key(of);
        let around =
            blocks.iter().filter_map(|&block| Some((block, analyses.loop_of(block).filter(is_own)?))).collect();
        let region = Region { entry, blocks, exit, location: analyses.handles.location(nests[0].location()) };
        let (order, loops, loads, writes, live_outs, positions, sequences) = Default::default();
        let (exits, errno_calls, opaque) = (exits.clone(), Vec::new(), Vec::new());
        let mut layout = Self {
            region,
            order,
            loops,
            loads,
            writes,
            errno_calls,
            opaque,
            live_outs,
            positions,
            sequences,
            around,
            exits,
            collapsed: FxHashMap::default(),
        };
        layout.sort(entry, &|block| members.contains(&block) || block == exit)?;
        layout.number(analyses)?;
        let is_whole = layout.order.last() == Some(&exit) && nests.iter().all(|nest| layout.loops.contains(nest));
        Ok((is_whole && layout.find_live_outs(analyses)).then_some(layout))
    }

    /// Appends the blocks of one loop's body, or of the region outside its loops, with inner loops in their places.
    fn sort(&mut self, start: Block, is_member: &dyn Fn(Block) -> bool) -> Result<(), Rejection> {
        let level = self.loop_around(start);
        let next = |layout: &Self, block: Block| -> Vec<Block> {
            let inner = layout.loop_headed_by(block).filter(|_| block != start);
            let mut all = inner.map_or_else(|| block.successors(), |inner| vec![layout.exit_of(inner).1]);
            all.retain(|&to| {
                let around = layout.loop_around(to);
                let is_nested = layout.loop_headed_by(to).is_some_and(|inner| inner.preheader() == Some(block));
                block != layout.region.exit && to != start && is_member(to) && (around == level || is_nested)
            });
            all
        };
        let (mut finished, mut seen) = (Vec::new(), FxHashSet::from_iter([start]));
        let mut path = vec![(start, next(self, start))];
        while let Some((block, untried)) = path.last_mut() {
            let Some(to) = untried.pop() else {
                finished.push(*block);
                path.pop();
                continue;
            };
            if seen.insert(to) {
                path.push((to, next(self, to)));
            } else if path.iter().any(|(open, _)| *open == to) {
                return Err(Reason::IrreducibleFlow.at(to.terminator()));
            }
        }
        // A block that leads nowhere else can stand last.
        finished.sort_by_key(|&block| block != self.region.exit);
        for block in finished.into_iter().rev() {
            match self.loop_headed_by(block).filter(|_| block != start) {
                Some(inner) => {
                    self.loops.push(inner);
                    self.sort(block, is_member)?;
                }
                None => self.order.push(block),
            }
        }
        Ok(())
    }

    fn number(&mut self, analyses: &Analyses) -> Result<(), Rejection> {
        self.positions = self.order.iter().enumerate().map(|(at, &block)| (block, at)).collect();
        let unreached = self.region.blocks.iter().filter(|block| !self.positions.contains_key(block));
        let blocks: Vec<_> = self.order.iter().chain(unreached).copied().collect();
        for block in blocks {
            for instruction in self.instructions(block) {
                self.sequences.insert(instruction, self.sequences.len());
                match instruction.opcode() {
                    Some(Opcode::LLVMLoad) => self.loads.push(instruction),
                    Some(Opcode::LLVMStore) => self.writes.push((instruction, instruction.operand(1))),
                    opcode if opcode == Some(Opcode::LLVMCall) || instruction.may_write() => {
                        match classify(analyses, instruction) {
                            Ok(Kind::Fill | Kind::Copy) => self.writes.push((instruction, instruction.operand(0))),
                            Ok(Kind::Call { sets_errno: true, .. })
                                if errno_of(analyses, instruction) != Errno::Untouched =>
                            {
                                self.errno_calls.push(instruction)
                            }
                            Ok(_) => {}
                            Err(_) => self.opaque.push(block),
                        }
                    }
                    _ => {}
                }
            }
        }
        if self.sequences.len() > MOST_INSTRUCTIONS { Err(Reason::TooLarge.into()) } else { Ok(()) }
    }

    /// Says whether the exit dominates every use that can follow it, so that new values can take over there.
    fn find_live_outs(&mut self, analyses: &Analyses) -> bool {
        let Region { entry, exit, .. } = self.region;
        let mut after_exit = None;
        for instruction in self.order.iter().flat_map(|&block| self.instructions(block)).collect::<Vec<_>>() {
            let users = instruction.users().into_iter().filter(|&user| !self.defines(user));
            let places = users.flat_map(|user| match user.is(Opcode::LLVMPHI) {
                true => user.incoming().into_iter().filter(|edge| edge.0 == instruction).map(|edge| edge.1).collect(),
                false => Vec::from_iter(user.block()),
            });
            let mut is_live = false;
            for place in places {
                if analyses.dominates(exit, place) {
                    is_live = true;
                } else if !self.region.blocks.contains(&place) {
                    let onward = |block: Block| if block == entry { Vec::new() } else { block.successors() };
                    let after =
                        after_exit.get_or_insert_with(|| reachable(exit, onward, usize::MAX).unwrap_or_default());
                    if after.contains(&place) {
                        return false;
                    }
                }
            }
            self.live_outs.extend(is_live.then_some(instruction));
        }
        true
    }

    /// The instructions of a block that belong to the region.
    pub fn instructions(&self, block: Block) -> Vec<Value> {
        match block {
            _ if block == self.region.entry => vec![block.terminator()],
            _ if block == self.region.exit => block.phis(),
            _ => block.instructions(),
        }
    }

    pub fn defines(&self, value: Value) -> bool {
        self.sequences.contains_key(&value)
    }

    /// An instruction's place in textual order; what is not in the region comes last.
    pub fn sequence(&self, instruction: Value) -> usize {
        self.sequences.get(&instruction).copied().unwrap_or(usize::MAX)
    }

    pub fn position(&self, block: Block) -> usize {
        self.positions.get(&block).copied().unwrap_or(usize::MAX)
    }

    pub fn id(&self, of: Loop) -> LoopId {
        LoopId(self.loops.iter().rposition(|&known| known == of).unwrap_or(self.loops.len()))
    }

    pub fn collapsed(&self, of: Loop) -> Option<&Collapsed> {
        self.collapsed.get(&of)
    }

    /// The same region with a loop for each digit of each collapsed one, if it has any.
    pub fn uncollapsed(&self) -> Option<Self> {
        let found = self.loops.iter().filter_map(|&of| Some((of, Collapsed::find(of, self.exit_of(of))?)));
        let collapsed: FxHashMap<_, _> = found.collect();
        let loops =
            self.loops.iter().flat_map(|of| vec![*of; collapsed.get(of).map_or(1, Collapsed::digit_count)]).collect();
        (!collapsed.is_empty()).then(|| Self { loops, collapsed, ..self.clone() })
    }

    pub fn counter(&self, of: Loop) -> Var {
        Var::Iter(self.id(of))
    }

    pub fn exit_of(&self, of: Loop) -> (Block, Block) {
        self.exits[&of]
    }

    /// The innermost of the region's loops around a block.
    pub fn loop_around(&self, block: Block) -> Option<Loop> {
        self.around.get(&block).copied()
    }

    pub fn loop_headed_by(&self, block: Block) -> Option<Loop> {
        self.loop_around(block).filter(|of| of.header() == block)
    }

    /// The loop whose counted exit leads to this block, and the block that it leaves from.
    pub fn loop_left_into(&self, block: Block) -> Option<(Loop, Block)> {
        self.loops
            .iter()
            .map(|&of| (of, self.exits[&of]))
            .find(|(_, exit)| exit.1 == block)
            .map(|(of, exit)| (of, exit.0))
    }

    /// The block itself or, for a header, the one that follows its loop.
    pub fn past_loop(&self, block: Block) -> Block {
        self.loop_headed_by(block).map_or(block, |of| self.exit_of(of).1)
    }

    /// Whether an edge goes on within one iteration, or into an inner loop.
    pub fn is_forward(&self, from: Block, to: Block) -> bool {
        let stays = self.loop_around(from).is_none_or(|of| of.contains(to));
        stays && self.positions.contains_key(&to) && self.position(to) > self.position(from)
    }

    /// Whether every path from a block to the end of its iteration leads through one of `blocks`.
    pub fn always_passes(&self, start: Block, blocks: &[Block]) -> bool {
        let onward = |from: Block| {
            let next = from.successors().into_iter().filter(|&to| !blocks.contains(&from) && self.is_forward(from, to));
            next.map(|to| self.past_loop(to)).collect()
        };
        let ends = self
            .loop_around(start)
            .map_or(vec![self.region.exit], |of| [self.exit_of(of).0].into_iter().chain(of.latch()).collect());
        let reached = reachable(start, onward, usize::MAX).unwrap_or_default();
        ends.iter().all(|end| blocks.contains(end) || !reached.contains(end))
    }

    /// The loops that can start after a block within one iteration of those around it.
    pub fn loops_after(&self, start: Block) -> Vec<Loop> {
        if self.loops.last().is_none_or(|last| self.position(last.header()) < self.position(start)) {
            return Vec::new();
        }
        let onward = |from: Block| {
            let inner = from.successors().into_iter().filter(|&to| self.is_forward(from, to));
            inner.flat_map(|to| [to, self.past_loop(to)]).collect()
        };
        let after = reachable(start, onward, usize::MAX).unwrap_or_default();
        after.into_iter().filter_map(|block| self.loop_headed_by(block)).collect()
    }

    /// Whether a loop, or any loop of the region, or one inside it can be left other than by its counted exit.
    pub fn has_side_exit(&self, within: Option<Loop>) -> bool {
        let blocks = self.around.iter().filter(|(block, _)| within.is_none_or(|within| within.contains(**block)));
        let mut edges = blocks.flat_map(|(&from, &of)| from.successors().into_iter().map(move |to| (of, from, to)));
        edges.any(|(of, from, to)| !of.contains(to) && self.exit_of(of) != (from, to))
    }

    /// The values other than the region's phis that flow into a phi.
    pub fn phi_sources(&self, phi: Value) -> Vec<Value> {
        let (mut found, mut seen, mut at) = (vec![phi], FxHashSet::from_iter([phi]), 0);
        let is_inner = |value: Value| value.is(Opcode::LLVMPHI) && self.defines(value);
        while let Some(&value) = found.get(at) {
            if is_inner(value) {
                found.extend(value.operands().into_iter().filter(|&operand| seen.insert(operand)));
            }
            at += 1;
        }
        found.retain(|&value| !is_inner(value));
        found
    }
}

/// Most loops of a program fail here, on an instruction that every iteration runs.
fn screen_spine(analyses: &Analyses, nest: Loop) -> Result<(), Rejection> {
    let spine = std::iter::successors(nest.latch(), |&block| analyses.immediate_dominator(block));
    let mut instructions = spine.take_while(|&block| nest.contains(block)).flat_map(Block::instructions);
    instructions.try_for_each(|instruction| classify(analyses, instruction).map(drop))
}
