//! Copies an elimination into a function of its own, where each access asks the ledger first.
//!
//! The copies have no flags or metadata, so they promise nothing that the ledger's calls could make untrue.

use rustc_hash::FxHashMap;

use super::Telling;
use super::elimination::{ALONG_A_ROW, Elimination, accessed, exit_blocks, marked_local, transferred};
use super::ledger::{Field, Layout, Ledger};
use super::paces::{First, Paces, blocks_in_order};
use super::routines::Routines;
use super::update::is_note;
use crate::llvm::{Analyses, Block, Builder, Function, Loop, Opcode, Type, Value};
use crate::scaffold::control::{GENERATED_LOOP, When};
use crate::scaffold::{add_sibling, outcome, pool};

/// Iterations without an update cost checks and save nothing, as on a matrix that is triangular already.
const MOST_IDLE_ITERATIONS: i64 = 2;
/// The original loops go on after at most so many iterations, which is more than the ledger has columns. Its bits are a mask.
pub const MOST_ITERATIONS: i64 = (1 << 14) - 1;

/// The blocks at which the source may go on: the header, for the next pivot, and then each exit.
pub fn ways(nest: Loop) -> Vec<Block> {
    [nest.header()].into_iter().chain(exit_blocks(nest)).collect()
}

/// The number of the way, the iterations that have begun, and the phis of all ways.
pub fn result_type(nest: Loop) -> Type {
    let context = nest.header().function().context();
    let phis = ways(nest).into_iter().flat_map(Block::phis).map(Value::ty);
    context.record(&[context.int(64); 2].into_iter().chain(phis).collect::<Vec<_>>())
}

struct Copying<'a> {
    analyses: &'a Analyses,
    elimination: &'a Elimination,
    ledger: &'a Ledger<'a>,
    routines: &'a Routines,
    telling: Telling,
    values: FxHashMap<Value, Value>,
    blocks: FxHashMap<Block, Block>,
    /// The source's edges, each with a block that leaves along it.
    edges: Vec<(Block, Block, Block)>,
    /// The accesses whose loop has asked for all of their bytes ahead.
    reached: Vec<Value>,
}

/// The function, and the values of the source that it takes.
pub fn build(
    analyses: &Analyses,
    elimination: &Elimination,
    layout: &Layout,
    routines: &Routines,
    telling: Telling,
) -> (Function, Vec<Value>) {
    let (nest, mut imports) = (elimination.nest, Vec::new());
    let (inside, exits, before) = (blocks_in_order(nest), exit_blocks(nest), nest.preheader().expect("it has one"));
    let all = inside.iter().flat_map(|block| block.instructions()).chain(exits.iter().flat_map(|exit| exit.phis()));
    let locals: Vec<_> = all.clone().filter_map(marked_local).collect();
    for used in all.filter(|&it| !is_note(it)).flat_map(Value::operands).filter(|used| !locals.contains(used)) {
        imports.extend((used.owner().is_some() && !nest.defines(used) && !imports.contains(&used)).then_some(used));
    }
    let types: Vec<_> = imports.iter().map(|import| import.ty()).collect();
    let function = add_sibling(analyses.function(), "polynest", result_type(nest).function(&types));
    let builder = &Builder::at_end(function.add_block(c"start"));
    let mut values: FxHashMap<_, _> = imports.iter().copied().zip(function.arguments()).collect();
    for local in locals {
        values.entry(local).or_insert_with(|| builder.copy(local, &[]));
    }
    let no_room = function.add_block(c"polynest.failed");
    let start = pool::allocate_within(builder, builder.index(layout.bytes()), layout.bytes()..=layout.bytes());
    builder.expect(builder.differs(start, start.ty().zero()), no_room);
    let ledger = &Ledger { builder, layout, start };
    ledger.clear();

    let mut copying = Copying {
        analyses,
        elimination,
        ledger,
        routines,
        telling,
        values,
        blocks: inside.iter().chain(&exits).map(|&block| (block, function.add_block(c"copy"))).collect(),
        edges: Vec::new(),
        reached: Vec::new(),
    };
    copying.jump(before, nest.header());
    inside.iter().for_each(|&block| copying.block(block));
    for &exit in &exits {
        copying.begin(exit);
        copying.leave(exit);
    }
    builder.move_to(no_room);
    copying.give_back(nest.header(), builder.index(0), |phi| phi.incoming_from(before).expect("it is the header's"));
    for &(from, to, copy) in &copying.edges {
        for phi in to.phis() {
            copying.value(phi).add_incoming(copying.value(phi.incoming_from(from).expect("it is an edge")), copy);
        }
    }
    (function, imports)
}

impl Copying<'_> {
    fn value(&self, original: Value) -> Value {
        if original.owner().is_some() { self.values[&original] } else { original }
    }

    fn jump(&mut self, from: Block, to: Block) -> Value {
        self.edges.push((from, to, self.ledger.builder.block()));
        self.ledger.builder.jump(self.blocks[&to])
    }

    fn begin(&mut self, block: Block) {
        let builder = self.ledger.builder;
        builder.move_to(self.blocks[&block]);
        self.values.extend(block.phis().into_iter().map(|phi| (phi, builder.phi(phi.ty(), &[]))));
    }

    /// Ends the function. The source goes on at a block, whose phis have their copies' values.
    fn leave(&self, to: Block) {
        let (ledger, builder) = (self.ledger, self.ledger.builder);
        self.routines.stop(ledger);
        if self.telling.is_profiled {
            outcome::set(builder, builder.index(outcome::NEW_CODE));
        }
        let begun = ledger.get(Field::Begun);
        pool::release(builder, ledger.start);
        self.give_back(to, begun, |phi| phi);
    }

    fn give_back(&self, to: Block, begun: Value, value_of: impl Fn(Value) -> Value) {
        let (builder, ways) = (self.ledger.builder, ways(self.elimination.nest));
        let way = builder.index(ways.iter().position(|&way| way == to).expect("it is a way") as i64);
        let phis = ways.into_iter().flat_map(Block::phis).zip(2..).filter(|(phi, _)| phi.block() == Some(to));
        let fields = phis.map(|(phi, at)| (self.value(value_of(phi)), at)).chain([(way, 0), (begun, 1)]);
        let result = result_type(self.elimination.nest).poison();
        builder.ret(Some(fields.fold(result, |all, (value, at)| builder.with_field(all, value, at))));
    }

    /// The loop of an update runs only after a stop, when nothing is behind.
    fn is_in_update(&self, block: Block) -> bool {
        self.elimination.updates.iter().any(|update| update.paces.of.contains(block))
    }

    fn block(&mut self, block: Block) {
        let (ledger, builder) = (self.ledger, self.ledger.builder);
        self.begin(block);
        if block == self.elimination.nest.header() {
            let is_idle = builder.less(builder.index(MOST_IDLE_ITERATIONS), ledger.get(Field::Idle));
            let is_late = builder.equals(ledger.get(Field::Begun), builder.index(MOST_ITERATIONS));
            let is_over =
                builder.any([is_idle, is_late, builder.differs(ledger.get(Field::IsStopped), builder.index(0))]);
            let over = builder.function().add_block(c"over");
            When::rarely(builder, is_over).leave(builder, over);
            let next = builder.block();
            builder.move_to(over);
            self.leave(block);
            builder.move_to(next);
            ledger.add(Field::Idle, 1);
            ledger.add(Field::Begun, 1);
        }
        let all = block.instructions();
        for (at, &original) in all.iter().enumerate().take(all.len() - 1).skip(block.phis().len()) {
            builder.set_location(original.location());
            if !self.is_in_update(block) {
                self.ask(&all, at);
            }
            if !is_note(original) && marked_local(original).is_none() {
                let operands: Vec<_> = original.operands().into_iter().map(|operand| self.value(operand)).collect();
                self.values.insert(original, builder.copy(original, &operands));
            }
        }
        builder.set_location(block.terminator().location());
        self.end(block);
    }

    /// Whether types show that a load reads nothing that an update has stored.
    fn is_other_type(&self, access: Value) -> bool {
        let blocks = self.elimination.updates.iter().flat_map(|update| update.paces.of.blocks());
        let mut stores = blocks.flat_map(Block::instructions).filter(|it| it.is(Opcode::LLVMStore));
        access.is(Opcode::LLVMLoad) && !stores.any(|store| self.analyses.may_read_back(store, access, None))
    }

    /// Rows only fall behind in updates, so within a block the first access to a place asks for all.
    fn ask(&self, block: &[Value], at: usize) {
        let (ledger, builder, original) = (self.ledger, self.ledger.builder, block[at]);
        for (position, pointer) in transferred(original).into_iter().flatten().enumerate() {
            let bytes = builder.resize(self.value(original.operand(2)), builder.context().int(64), false);
            let low = builder.freeze(builder.address(self.value(pointer)));
            self.routines.reach_all(ledger, [low, builder.add(low, bytes)], position == 0);
        }
        let must_ask = |other: &&Value| {
            accessed(**other) == accessed(original) && !self.reached.contains(other) && !self.is_other_type(**other)
        };
        if let Some((pointer, size)) = accessed(original)
            && block.iter().find(must_ask) == Some(&original)
        {
            let writes = block.iter().filter(must_ask).any(|other| other.is(Opcode::LLVMStore));
            self.routines.reach(ledger, self.value(pointer), size, writes);
        }
    }

    /// Asks in front of an innermost loop for the stretches that it goes along.
    fn ask_ahead(&mut self, of: Loop) {
        let (ledger, builder, paces) = (self.ledger, self.ledger.builder, Paces::new(of, false));
        let Some(exit) = of.latch().and_then(|latch| paces.exit(latch)) else { return };
        let is_along = |access: &Value| {
            let pace = accessed(*access).and_then(|(pointer, _)| paces.pace(pointer));
            pace.is_some_and(|pace| pace.abs() <= ALONG_A_ROW) && !self.is_other_type(*access)
        };
        let accesses: Vec<_> = of.blocks().into_iter().flat_map(Block::instructions).filter(is_along).collect();
        let outside = |value| self.value(value);
        let mut first = First::new(&paces, builder, &outside);
        for &access in &accesses {
            let alike: Vec<_> = accesses.iter().filter(|&&other| accessed(other) == accessed(access)).collect();
            let Some((pointer, size)) = accessed(access).filter(|_| *alike[0] == access) else { continue };
            let ((passes, is_counted), pace) = (first.passes(exit), paces.pace(pointer).expect("it goes along"));
            let low = builder.address(first.lowest(pointer, passes));
            let high =
                builder.add(low, builder.add(builder.mul(passes, builder.index(pace.abs())), builder.index(size)));
            let is_known = builder.all([is_counted, first.stays_linear(passes), builder.below(low, high)]);
            let ends =
                [(low, 0), (high, -1)].map(|(end, extreme)| builder.select(is_known, end, builder.index(extreme)));
            self.routines.reach_all(ledger, ends, alike.iter().any(|other| other.is(Opcode::LLVMStore)));
        }
        self.reached.extend(accesses);
    }

    fn end(&mut self, block: Block) {
        let (builder, next) = (self.ledger.builder, block.successors());
        let headed = |&to: &Block| self.analyses.loop_of(to).filter(|of| of.header() == to);
        let entered = headed(&next[0]).filter(|of| of.preheader() == Some(block));
        let repeated = next.iter().filter_map(headed).find(|of| of.contains(block));
        if let Some(update) = self.elimination.updates.iter().find(|update| Some(update.paces.of) == entered) {
            let otherwise = builder.function().add_block(c"stopped");
            update.emit(self.ledger, self.routines, &|value| self.value(value), otherwise);
            self.jump(update.paces.of.latch().expect("an update has one"), update.after);
            builder.move_to(otherwise);
        } else if let Some(of) = entered.filter(|&of| self.analyses.inner_loops(Some(of)).is_empty()) {
            self.ask_ahead(of);
        }
        let branch = match block.condition() {
            Some(condition) => {
                self.edges.extend(next.iter().map(|&to| (block, to, builder.block())));
                builder.branch(self.value(condition), self.blocks[&next[0]], self.blocks[&next[1]])
            }
            None => self.jump(block, next[0]),
        };
        if repeated.is_some() {
            let generated = GENERATED_LOOP.to_string_lossy();
            let width = if self.is_in_update(block) { "llvm.loop.isvectorized" } else { "llvm.loop.interleave.count" };
            builder.hint_loop(branch, &[(&generated, Some(1)), (width, Some(1)), ("llvm.loop.unroll.disable", None)]);
        }
    }
}
