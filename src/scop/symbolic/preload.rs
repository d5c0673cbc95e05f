//! The one way in which the guard comes to do what an instruction of the region does, where that could trap.
//!
//! It takes a `Licence`, which only this file issues. Either the place is known to be readable, or the original loops
//! would run the instruction once the stages so far have passed. The second holds if nothing that comes before it can
//! leave the model: no exit, no call, and no store to a value that the guard has read.
//! Tables of rows are read last, in the source's order, by `guard::rehearsal`.

use rustc_hash::FxHashSet;

use super::{Reader, View, underlying_pointer};
use crate::llvm::{Block, Loop, Opcode, Value};
use crate::math::{Affine, Constraint, LoopId, ParamId, Polyhedron, Var};
use crate::scop::algebra::{Algebraic, Point, Symbolic};
use crate::scop::{Assumption, Hazard, Source, Stage};

/// How many blocks before the region are searched for an earlier load of the same address.
const MOST_EARLIER_BLOCKS: usize = 24;
const ERRNO_BYTES: i64 = 4;

#[must_use]
pub struct Licence(());

/// A value for each counter around an instruction.
pub type Instance = Vec<(Var, Affine)>;

/// Gives a condition on the parameters under which a domain inside some loops has a point, and that point if it can.
type Pick<'r> = dyn Fn(&Reader<'r>, &[LoopId], &Polyhedron) -> Option<(Polyhedron, Instance)>;

/// A load of the same place on the way to the region.
#[derive(Clone, Copy)]
pub(super) struct Twin {
    pub load: Value,
    /// Whether it had the very same address, and nothing can have released the place since.
    is_live: bool,
}

/// A store or a call that may change what the guard has read.
struct Disturbance {
    write: Value,
    /// Nothing for the length of a row.
    loaded: Option<ParamId>,
}

impl<'r> Reader<'r> {
    pub fn preload(&mut self, param: ParamId, Licence(()): Licence) {
        self.premises.stage(Stage::Load(param));
    }

    /// For a load from a fixed place.
    pub(super) fn license_place(&mut self, load: Value, place: &Point, twin: Option<Twin>) -> Option<Licence> {
        if twin.is_some_and(|twin| twin.is_live) || self.is_readable(load, place) {
            return Some(Licence(()));
        }
        self.license_instruction(load)
    }

    /// For an instruction that does the same in each of its instances.
    pub(super) fn license_instruction(&mut self, instruction: Value) -> Option<Licence> {
        let shadow = |reader: &Reader, loops: &[LoopId], domain: &Polyhedron| {
            let is_scaled = |domain: &Polyhedron, var| {
                domain.constraints().iter().any(|it| it.expression().coefficient(var).abs() > 1)
            };
            let unscaled = || {
                loops.iter().rev().try_fold(domain.clone(), |domain, &id| match is_scaled(&domain, Var::Iter(id)) {
                    true => Some(domain.substitute(Var::Iter(id), &reader.start(id)?)),
                    false => Some(domain),
                })
            };
            let project = |domain: &Polyhedron| domain.project_exactly(&|var| var.is_param());
            Some((project(domain).or_else(|| project(&unscaled()?))?, Instance::new()))
        };
        self.assume_reached(instruction, &shadow).map(|_| Licence(()))
    }

    /// For one instance of a load whose address moves.
    pub fn license_instance(&mut self, load: Value) -> Option<(Instance, Licence)> {
        let earliest = |_: &Reader, loops: &[LoopId], domain: &Polyhedron| {
            let (mut rest, mut instance) = (domain.clone(), Instance::new());
            for var in loops.iter().map(|&id| Var::Iter(id)) {
                let first = rest.project(&|other| other.is_param() || other == var).lower_bounds(var).pop()?;
                rest = rest.substitute(var, &first);
                instance.push((var, first));
            }
            Some((rest, instance))
        };
        self.assume_reached(load, &earliest).map(|instance| (instance, Licence(())))
    }

    /// For a load that the guard does wherever the domain of its block has a point.
    pub fn license_every_instance(&mut self, load: Value) -> Option<Licence> {
        let is_sure = !self.flow.reach(load.block()?)?.is_conditional && !self.rests_on_later_branch(load);
        (is_sure && self.is_calm(load)?).then(|| self.premises.stage_limits(|_| true)).map(Licence)
    }

    /// Whether nothing can go wrong on the way to any instance of an instruction.
    fn is_calm(&self, instruction: Value) -> Option<bool> {
        let has_passed = |ahead| self.flow.blocks.last().is_some_and(|&last| ahead < self.layout.position(last));
        let is_on_course = !self.can_escape(None) && self.lengths.is_empty() && self.read_ahead.is_none_or(has_passed);
        Some(is_on_course && (self.is_unconditional(instruction) || self.disturbances(&|_, _| true)?.is_empty()))
    }

    /// For a place that an earlier stage has read.
    pub fn license_again(&self, earlier: ParamId) -> Option<Licence> {
        self.premises.stages.contains(&Stage::Load(earlier)).then_some(Licence(()))
    }

    fn is_readable(&self, load: Value, place: &Point) -> bool {
        let (Some(offset), Some(object)) = (place.offset.as_constant(), self.premises.outside_base(place)) else {
            return false;
        };
        let end = offset + i128::from(load.ty().bits().unwrap_or(0).div_ceil(8));
        offset >= 0
            && end <= self.analyses.function().dereferenceable_bytes(object).into()
            && self.analyses.outlives(object, self.layout.region.entry)
    }

    pub(super) fn earlier_load(&mut self, load: Value, pointer: &Symbolic) -> Option<Twin> {
        let analyses = self.analyses;
        let object = underlying_pointer(load.operand(0));
        let earlier = std::iter::successors(Some(self.layout.region.entry), |&at| analyses.immediate_dominator(at));
        let mut is_straight = true;
        for block in earlier.take(MOST_EARLIER_BLOCKS) {
            // A value from inside an earlier nest is not computed if that nest gets new code.
            let is_lasting = analyses.loop_of(block).is_none_or(|of| of.contains(self.layout.region.entry));
            let instructions = block.instructions();
            self.premises.solver.charge(instructions.len()).ok()?;
            for instruction in instructions.into_iter().rev() {
                if instruction.callee().is_some() && instruction.intrinsic().is_none() && !instruction.can_speculate() {
                    return None;
                }
                if is_lasting && instruction.is(Opcode::LLVMLoad) && instruction.ty() == load.ty() {
                    let from = instruction.operand(0);
                    let is_near = underlying_pointer(from) == object || self.layout.defines(object);
                    let at = is_near.then(|| self.symbolic(from, View::Wrapping)).flatten();
                    if let Some(at) = at.filter(|at| at.single() == pointer.single()) {
                        let is_exact = at.provisos().iter().all(|proviso| pointer.provisos().contains(proviso));
                        return Some(Twin { load: instruction, is_live: is_straight && is_exact });
                    }
                }
                is_straight &= !analyses.may_release(instruction);
            }
            is_straight &= block.sources().len() == 1;
        }
        None
    }

    /// Stages what it takes for the original loops to come to an instruction.
    ///
    /// `pick` serves where nothing can go wrong on the way to any instance. Otherwise only the first iteration of each
    /// loop is vouched for.
    fn assume_reached(&mut self, instruction: Value, pick: &Pick<'r>) -> Option<Instance> {
        let block = self.reached_ancestor(instruction.block()?).filter(|_| !self.rests_on_later_branch(instruction))?;
        let reach = self.flow.reach(block).filter(|reach| !reach.is_conditional)?.clone();
        let is_calm = self.is_calm(instruction)?;
        let any = reach.domain.iter().filter(|_| is_calm).find_map(|domain| pick(self, &reach.loops, domain));
        let (when, instance) = match any {
            Some(found) => found,
            None => {
                let instance = self.first_iteration(&reach.loops)?;
                let at_first = |domain: &Polyhedron| domain.map(&|var| value_in(&instance, var));
                let when = reach.domain.iter().map(at_first).find(|when| !when.is_plainly_empty())?;
                self.assume_clear_start(instruction, &instance)?;
                (when, instance)
            }
        };
        let mut failures = when.constraints().iter().map(|constraint| Polyhedron::from_iter([constraint.negated()]));
        failures.try_for_each(|set| self.premises.never(&set, Hazard::OtherPath)).ok()?;
        self.premises.stage_limits(|_| true);
        Some(instance)
    }

    fn start(&self, id: LoopId) -> Option<Affine> {
        let of = self.layout.loops.get(id.0).filter(|&&of| self.layout.collapsed(of).is_none())?;
        self.known.counters.get(of)?.first.single()?.offset.as_affine()
    }

    fn first_iteration(&self, loops: &[LoopId]) -> Option<Instance> {
        let mut instance = Instance::new();
        for &id in loops {
            let first = self.start(id)?.map(&|var| value_in(&instance, var));
            instance.push((Var::Iter(id), first));
        }
        Some(instance)
    }

    /// Stages that all goes as the model says up to an instruction's first instance.
    /// The walk has staged the branches on the way, which leaves the lengths of rows and the stores.
    fn assume_clear_start(&mut self, instruction: Value, instance: &Instance) -> Option<()> {
        let (layout, horizon) = (self.layout, self.layout.sequence(instruction));
        let comes_between = |write: Value, load: Value| {
            let around = std::iter::successors(write.block().and_then(|at| layout.loop_around(at)), |of| of.parent());
            let is_repeated = around.take_while(|of| !of.defines(instruction)).any(|of| of.defines(load));
            let (write, load) = (layout.sequence(write), layout.sequence(load));
            write.max(load) < horizon && (write < load || is_repeated)
        };
        let disturbances = self.disturbances(&comes_between)?.into_iter();
        let missed = disturbances.map(|it| self.misses_at_first(it, instruction)).collect::<Option<Vec<_>>>()?;
        let earlier = self.lengths.iter().filter(|check| check.entry.sequence < horizon).map(|check| {
            let mut check = check.clone();
            let shared = instance.iter().filter(|(var, _)| check.entry.loops.iter().any(|&id| Var::Iter(id) == *var));
            check
                .entry
                .domain
                .extend(shared.flat_map(|(var, first)| Constraint::equal(*var, first)).collect::<Vec<_>>());
            Assumption::Length(check)
        });
        let assumptions: Vec<_> = missed.into_iter().chain(earlier).collect();
        assumptions.into_iter().for_each(|assumption| self.premises.stage(Stage::Assume(assumption)));
        Some(())
    }

    /// The writes that a load which the guard has done may read back, among the pairs that `matter`.
    fn disturbances(&self, matter: &dyn Fn(Value, Value) -> bool) -> Option<Vec<Disturbance>> {
        let layout = self.layout;
        let hoisted = self.hoisted.iter().map(|hoisted| (hoisted.load, Some(hoisted.param)));
        let loads: Vec<_> = hoisted.chain(self.length_loads.iter().map(|&(load, _)| (load, None))).collect();
        let mut found = Vec::new();
        for write in layout.writes.iter().map(|&(write, _)| write).chain(layout.errno_calls.iter().copied()) {
            self.premises.solver.charge(loads.len()).ok()?;
            let is_hit = |&&(load, _): &&(Value, Option<ParamId>)| match layout.errno_calls.contains(&write) {
                _ if !matter(write, load) => false,
                true => self.may_be_errno(load, load.operand(0), load.ty().bits()),
                false => self.may_read_back(write, load),
            };
            let hits: Vec<_> = loads.iter().filter(is_hit).map(|&(_, loaded)| Disturbance { write, loaded }).collect();
            if !hits.is_empty() && !write.block().is_some_and(|block| self.is_bypassed(block)) {
                found.extend(hits);
            }
        }
        Some(found)
    }

    /// Whether a load of the region may read what a store or a block operation of it has left.
    pub fn may_read_back(&self, write: Value, load: Value) -> bool {
        let objects = [write.operand(write.is(Opcode::LLVMStore).into()), load.operand(0)].map(underlying_pointer);
        // Two pointers that move may be apart in each iteration, and yet meet across iterations.
        let is_fixed = |object: &Value| !self.layout.defines(*object) || self.invariants.contains_key(object);
        self.analyses.may_read_back(write, load, objects.iter().any(is_fixed).then_some(objects))
    }

    /// Whether an access of so many bits, through a pointer that is derived from this one, may touch `errno`.
    pub fn may_be_errno(&self, access: Value, pointer: Value, bits: Option<u32>) -> bool {
        let object = underlying_pointer(pointer);
        bits.is_none_or(|bits| i64::from(bits) <= 8 * ERRNO_BYTES)
            && !object.is_whole_object()
            && self.analyses.may_be_errno(object, access)
    }

    /// The bytes of this thread's `errno`.
    pub fn errno_place(&mut self) -> (ParamId, i64) {
        (self.premises.derive(Source::Errno), ERRNO_BYTES)
    }

    /// That a write which runs at most once before an instruction's first instance leaves a loaded place alone.
    fn misses_at_first(&mut self, Disturbance { write, loaded }: Disturbance, next: Value) -> Option<Assumption> {
        let (layout, block, loaded) = (self.layout, write.block()?, loaded?);
        if layout.errno_calls.contains(&write) {
            let (pointer, bytes) = self.errno_place();
            return Some(Assumption::Missed { pointer, bytes, loaded });
        }
        if !write.is(Opcode::LLVMStore) || layout.loop_around(block).is_some_and(|of| !of.defines(next)) {
            return None;
        }
        let mut address = self.symbolic(write.operand(1), View::Wrapping)?;
        for id in self.flow.reach(block)?.loops.clone().into_iter().rev() {
            let of = Some(layout.loops[id.0]).filter(|&of| layout.collapsed(of).is_none())?;
            address = address.at(Var::Iter(id), &self.counter(of).first)?;
        }
        let pointer = self.fixed_pointer(address.single().filter(|_| address.is_invariant())?)?;
        self.premises.commit(&address, &Polyhedron::default()).ok()?;
        Some(Assumption::Missed { pointer, bytes: write.operand(0).ty().bits()?.div_ceil(8).into(), loaded })
    }

    /// Whether a loop, or the region, has a side exit or a call that the stages so far may not have ruled out.
    fn can_escape(&self, within: Option<Loop>) -> bool {
        let is_open = |&block: &Block| within.is_none_or(|of| of.contains(block)) && !self.is_bypassed(block);
        self.layout.has_side_exit(within) || self.layout.opaque.iter().any(is_open)
    }

    /// Whether an operand comes from a phi ahead of the walk, whose value holds only on assumptions still to be staged.
    fn rests_on_later_branch(&self, instruction: Value) -> bool {
        let layout = self.layout;
        let (mut pending, mut seen) = (instruction.operands(), FxHashSet::default());
        while let Some(value) = pending.pop() {
            let Some(block) = value.block().filter(|_| layout.defines(value) && seen.insert(value)) else { continue };
            if self.premises.solver.charge(1).is_err() {
                return true;
            }
            if self.flow.reach(block).is_some() || self.invariants.contains_key(&value) {
                continue;
            }
            if !value.is(Opcode::LLVMPHI) {
                pending.extend(value.operands());
            } else if let Some(of) = layout.loop_headed_by(block) {
                pending.extend(of.preheader().and_then(|preheader| value.incoming_from(preheader)));
            } else {
                return true;
            }
        }
        false
    }

    /// Whether a block lies behind a branch that the walk has assumed to go the other way.
    fn is_bypassed(&self, block: Block) -> bool {
        let dominators = std::iter::successors(Some(block), |&at| self.analyses.immediate_dominator(at));
        dominators.take_while(|&at| self.flow.reach(at).is_none() && self.layout.position(at) != usize::MAX).any(|at| {
            let [from] = at.sources()[..] else { return false };
            let edges = self.flow.edges(from);
            from.condition().is_some()
                && !edges.is_empty()
                && edges.iter().all(|edge| edge.to != at)
                && self.layout.loop_around(from).is_none_or(|of| self.layout.exit_of(of).0 != from)
        })
    }

    /// Whether an instruction runs, with the same operands, whatever the region finds in memory.
    fn is_unconditional(&self, instruction: Value) -> bool {
        let layout = self.layout;
        let is_given = |mut value: Value| {
            while layout.defines(value) && value.is_address_arithmetic() {
                if value.operands()[1..].iter().any(|&index| layout.defines(index)) {
                    return false;
                }
                value = value.operand(0);
            }
            !layout.defines(value)
        };
        let Some(block) = instruction.block() else { return false };
        let mut onward = layout.order.iter().take(layout.position(block)).flat_map(|earlier| earlier.successors());
        self.analyses.dominates(block, layout.region.exit)
            && onward.all(|next| layout.position(next) != usize::MAX)
            && layout.opaque.is_empty()
            && instruction.operands().into_iter().all(is_given)
    }

    /// The nearest block that the walk has reached, and after which this one is sure to run.
    pub fn reached_ancestor(&self, mut block: Block) -> Option<Block> {
        while self.flow.reach(block).is_none() {
            let around = self.layout.loop_around(block)?;
            let is_sure = self.analyses.dominates(block, self.layout.exit_of(around).0);
            block = around.preheader().filter(|_| is_sure && !self.can_escape(Some(around)))?;
        }
        Some(block)
    }
}

pub fn value_in(instance: &Instance, var: Var) -> Option<Affine> {
    instance.iter().find(|(counter, _)| *counter == var).map(|(_, value)| value.clone())
}
