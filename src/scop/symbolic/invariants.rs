//! Values that the region does not change, among them sizes and pointers that it loads from memory.

use super::{Algebraic, Point, Reader, View, underlying_pointer};
use crate::llvm::{Block, Opcode, Type, Value};
use crate::math::{ParamId, Polyhedron, Var};
use crate::scop::flow::{Kind, classify};
use crate::scop::{Assumption, Hazard, Source, Stage};

/// How many blocks before the region are searched for an earlier load of the same address.
const MOST_EARLIER_BLOCKS: usize = 24;

/// A load that the guard performs in the region's stead, on the assumption that the region leaves its memory alone.
#[derive(Clone, Copy, Debug)]
pub struct Hoisted {
    pub load: Value,
    pub param: ParamId,
    /// The parameter that stands for its value: that of an earlier load of the same place, if there is one.
    pub value: ParamId,
    /// The one store that does write there, if only the value before that is wanted.
    pub own_store: Option<Value>,
}

impl Reader<'_> {
    /// The parameter for a value of any type, if the region does not change it.
    pub fn invariant(&mut self, value: Value) -> Option<ParamId> {
        if !self.layout.defines(value) {
            return value.ty().bits().map(|_| self.premises.original(Source::Outside(value), value));
        }
        if let Some(&known) = self.invariants.get(&value) {
            return Some(known);
        }
        if self.known.varying.contains(&value) {
            return None;
        }
        let found = self.within_limits(|reader| reader.invariant_instruction(value));
        match found {
            Some(param) => drop(self.invariants.insert(value, param)),
            None => drop(self.known.varying.insert(value)),
        }
        found
    }

    /// The parameter of a load that is already known to be hoisted.
    pub fn hoisted_value(&self, load: Value) -> Option<ParamId> {
        self.invariants.get(&load).copied().filter(|_| load.is(Opcode::LLVMLoad))
    }

    fn invariant_instruction(&mut self, instruction: Value) -> Option<ParamId> {
        match classify(self.analyses, instruction).ok()? {
            Kind::Load if instruction.is(Opcode::LLVMLoad) => self.hoist(instruction, None),
            Kind::Phi => {
                let sources = self.layout.phi_sources(instruction);
                let is_plain = |source: &Value| source.is(Opcode::LLVMLoad) || !self.layout.defines(*source);
                let sources = sources.iter().all(is_plain).then_some(sources)?;
                let params = sources.into_iter().map(|source| self.invariant(source)).collect::<Option<Vec<_>>>()?;
                params.first().copied().filter(|first| params.iter().all(|param| param == first))
            }
            Kind::Address | Kind::Compute(_) if !instruction.is(Opcode::LLVMCall) || instruction.can_speculate() => {
                let operands = instruction.operands().into_iter().map(|operand| self.invariant(operand));
                let operands = operands.collect::<Option<_>>()?;
                Some(self.premises.original(Source::Computed { instruction, operands }, instruction))
            }
            _ => None,
        }
    }

    pub(super) fn hoist(&mut self, load: Value, own_store: Option<Value>) -> Option<ParamId> {
        let pointer = self.symbolic(load.operand(0), View::Wrapping).filter(Algebraic::is_invariant)?;
        let place = pointer.single().filter(|_| own_store.is_some() || !self.is_plainly_overwritten(load))?.clone();
        let address = self.fixed_pointer(&place)?;
        let is_same = |earlier: &&Hoisted| {
            earlier.load.ty() == load.ty()
                && matches!(self.premises[earlier.param].source, Source::Loaded { address: at, .. } if at == address)
        };
        let earlier = self.hoisted.iter().find(is_same).copied();
        let twin = if earlier.is_none() { self.earlier_load(load, &place) } else { None };
        let is_safe = earlier.is_some() || twin.is_some_and(|(_, is_live)| is_live) || self.is_readable(load, &place);
        if !is_safe {
            self.assume_executed(load)?;
        }
        self.premises.commit(&pointer, &Polyhedron::default()).ok()?;
        if let Some(earlier) = earlier {
            self.hoisted.push(Hoisted { load, own_store, ..earlier });
            return Some(earlier.value);
        }
        let param = self.premises.original(Source::Loaded { instruction: load, address }, load);
        self.premises.stage(Stage::Load(param));
        let twin = twin.map(|(twin, _)| twin).or_else(|| self.entry_value_beside(load));
        let value = twin.and_then(|twin| self.invariant(twin)).unwrap_or(param);
        if value != param {
            self.premises.stage(Stage::Assume(Assumption::Same(value, param)));
        }
        self.hoisted.push(Hoisted { load, param, value, own_store });
        Some(value)
    }

    /// Whether the region stores such values into the very object, so that assuming otherwise would hardly ever hold.
    pub fn is_plainly_overwritten(&self, load: Value) -> bool {
        let object = underlying_pointer(load.operand(0));
        let function = self.analyses.function();
        let field = |pointer: Value, ty: Type| {
            let start = match pointer.address_terms(function).filter(|_| pointer.is_address_arithmetic()) {
                Some((offset, indices)) if indices.is_empty() && pointer.operand(0) == object => offset,
                _ => (pointer == object).then_some(0)?,
            };
            Some(start..start + i64::from(ty.bits()?.div_ceil(8)))
        };
        let is_other_field = |write: Value, pointer: Value| {
            let fields = field(load.operand(0), load.ty()).zip(field(pointer, write.operand(0).ty()));
            write.is(Opcode::LLVMStore) && fields.is_some_and(|(a, b)| a.end <= b.start || b.end <= a.start)
        };
        self.layout.writes.iter().filter(|&&(write, pointer)| !is_other_field(write, pointer)).any(
            |&(write, pointer)| {
                let start = underlying_pointer(pointer);
                let starts = if start.is(Opcode::LLVMPHI) { self.layout.phi_sources(start) } else { Vec::new() };
                (start == object || starts.into_iter().any(|source| underlying_pointer(source) == object))
                    && (!write.is(Opcode::LLVMStore) || write.operand(0).ty() == load.ty())
                    && self.analyses.may_alias((object, load), (object, write))
            },
        )
    }

    fn is_readable(&self, load: Value, place: &Point) -> bool {
        let (Some(offset), Some(object)) = (place.offset.as_constant(), self.premises.outside_base(place)) else {
            return false;
        };
        let end = offset + i128::from(load.ty().bits().unwrap_or(0).div_ceil(8));
        offset >= 0 && end <= self.analyses.function().dereferenceable_bytes(object).into()
    }

    /// A load of the same place on the way to the region, and whether nothing can have freed the place since.
    fn earlier_load(&mut self, load: Value, place: &Point) -> Option<(Value, bool)> {
        let analyses = self.analyses;
        let object = underlying_pointer(load.operand(0));
        let earlier = std::iter::successors(Some(self.layout.region.entry), |&at| analyses.immediate_dominator(at));
        let mut is_straight = true;
        for block in earlier.take(MOST_EARLIER_BLOCKS) {
            for instruction in block.instructions().into_iter().rev() {
                if instruction.callee().is_some() && instruction.intrinsic().is_none() && !instruction.can_speculate() {
                    return None;
                }
                if instruction.is(Opcode::LLVMLoad) && instruction.ty() == load.ty() {
                    let from = instruction.operand(0);
                    let is_near = underlying_pointer(from) == object || self.layout.defines(object);
                    if is_near && self.symbolic(from, View::Wrapping).is_some_and(|at| at.single() == Some(place)) {
                        return Some((instruction, is_straight));
                    }
                }
                is_straight &= !instruction.is(Opcode::LLVMCall) || instruction.intrinsic().is_some();
            }
            is_straight &= block.sources().len() == 1;
        }
        None
    }

    /// Where LLVM reloads a value only after stores, a phi joins the load with the value from before the region.
    fn entry_value_beside(&self, load: Value) -> Option<Value> {
        let phis = load.users().into_iter().filter(|&user| user.is(Opcode::LLVMPHI) && self.layout.defines(user));
        let onward = phis.flat_map(|phi| phi.users().into_iter().chain([phi]));
        let phis = onward.filter(|&user| user.is(Opcode::LLVMPHI) && self.layout.defines(user));
        let mut sources = phis.flat_map(|phi| self.layout.phi_sources(phi));
        sources.find(|&source| !self.layout.defines(source) && source.is(Opcode::LLVMPHI))
    }

    /// Stages what it takes for the original loops to perform this load, given the stages so far.
    fn assume_executed(&mut self, load: Value) -> Option<()> {
        let block = self.reached_ancestor(load.block()?)?;
        let reach = self.flow.reach(block).filter(|reach| !reach.is_conditional)?.clone();
        let at_start = |domain: &Polyhedron, is_chosen: &dyn Fn(&Polyhedron, Var) -> bool| {
            reach.loops.iter().rev().try_fold(domain.clone(), |domain, &id| {
                if !is_chosen(&domain, Var::Iter(id)) {
                    return Some(domain);
                }
                let first = self.known.counters.get(&self.layout.loops[id.0])?.first.single()?.offset.as_affine()?;
                Some(domain.substitute(Var::Iter(id), &first))
            })
        };
        let is_scaled =
            |domain: &Polyhedron, var| domain.constraints().iter().any(|it| it.expression().coefficient(var).abs() > 1);
        // Later iterations are reached only if nothing leaves early, and that is not all staged yet.
        let eventually = reach.domain.iter().filter(|_| !self.layout.has_side_exit(None)).find_map(|domain| {
            let shadow = |domain: &Polyhedron| domain.project_exactly(&|var| var.is_param());
            shadow(domain).or_else(|| shadow(&at_start(domain, &is_scaled)?))
        });
        let in_first_iteration = || {
            reach.domain.iter().filter_map(|domain| at_start(domain, &|_, _| true)).find(|it| !it.is_plainly_empty())
        };
        // A store that comes first could change a size or pointer on which reaching this load depends.
        let located = |access: Value, pointer: Value| (underlying_pointer(pointer), access);
        let is_disturbed = |horizon: usize| {
            let mut writes = self.layout.writes.iter().filter(|&&(write, _)| {
                self.layout.sequence(write) < horizon && !write.block().is_some_and(|at| self.is_bypassed(at))
            });
            let disturbs = |&(write, pointer): &(Value, Value)| {
                // Bytes that were stored as a number point to no object.
                let is_real = write.is(Opcode::LLVMStore) && write.operand(0).ty().float_bits().is_some();
                let earlier = self.hoisted.iter().filter(|earlier| !(is_real && earlier.load.ty().is_pointer()));
                let mut earlier = earlier.map(|earlier| located(earlier.load, earlier.load.operand(0)));
                earlier.any(|earlier| self.analyses.may_alias(earlier, located(write, pointer)))
            };
            !self.is_unconditional(load) && writes.any(disturbs)
        };
        let when = eventually
            .filter(|_| !is_disturbed(usize::MAX))
            .or_else(|| in_first_iteration().filter(|_| !is_disturbed(self.layout.sequence(load))))?;
        let failures = when.constraints().iter().map(|constraint| Polyhedron::from_iter([constraint.negated()]));
        failures.into_iter().try_for_each(|set| self.premises.never(&set, Hazard::OtherPath)).ok()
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

    /// Whether a load from a fixed address runs whenever the region does, whatever its loops' bounds.
    fn is_unconditional(&self, load: Value) -> bool {
        let runs = load.block().is_some_and(|block| self.analyses.dominates(block, self.layout.region.exit));
        runs && !self.layout.defines(underlying_pointer(load.operand(0))) && !self.layout.has_side_exit(None)
    }

    /// The nearest block that the walk has reached, and after which this one is sure to run.
    pub fn reached_ancestor(&self, mut block: Block) -> Option<Block> {
        while self.flow.reach(block).is_none() {
            let around = self.layout.loop_around(block)?;
            let is_sure = self.analyses.dominates(block, self.layout.exit_of(around).0);
            block = around.preheader().filter(|_| is_sure && !self.layout.has_side_exit(Some(around)))?;
        }
        Some(block)
    }
}
