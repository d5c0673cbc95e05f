//! Pointers as a base and an offset in bytes.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::{Reader, View, can_combine, is_manageable};
use crate::llvm::{Block, Opcode, Value};
use crate::math::{ParamId, Var};
use crate::plain::POINTER_BYTES;
use crate::scop::algebra::{Algebraic, Base, Piecewise, Point, Polynomial, Proviso, Symbolic};
use crate::scop::{Hazard, Reason, Rejection, Source};

/// How many blocks before the region are searched for a load or store.
const MOST_EARLIER_BLOCKS: usize = 6;

/// Where an access goes.
#[derive(Clone, Debug)]
pub struct Address {
    pub pointer: Symbolic,
    /// Indices that come from data, each with its scale in bytes, to be added to the pointer.
    pub data: Vec<(Value, i64)>,
    /// They are added to the address of the row's pointer instead.
    pub picks_row: bool,
    /// The sizes of the array types that it was computed through, which hint at the length of rows.
    pub scales: Vec<i64>,
}

/// The pointer from which address arithmetic started.
pub fn underlying_pointer(mut pointer: Value) -> Value {
    // Only code that is never reached can compute an address from itself.
    while pointer.is_address_arithmetic() {
        pointer = pointer.operand(0);
    }
    pointer
}

impl Reader<'_> {
    pub(super) fn pointer(&mut self, value: Value) -> Option<Symbolic> {
        self.pointer_arithmetic(value).filter(is_manageable).or_else(|| {
            let base = Base::Param(self.invariant(value)?);
            Some(Piecewise::Just(Point { base, offset: Polynomial::default() }))
        })
    }

    fn pointer_arithmetic(&mut self, value: Value) -> Option<Symbolic> {
        if value.is_address_arithmetic() {
            let (constant, terms) = value.address_terms(self.analyses.function())?;
            let base = self.symbolic(value.operand(0), View::Wrapping)?;
            let start = base.advanced(&Polynomial::constant(constant.into()), &Symbolic::constant(1))?;
            return terms.into_iter().try_fold(start, |sum, (index, scale)| self.indexed(&sum, index, scale));
        }
        match value.opcode().filter(|_| self.layout.defines(value))? {
            Opcode::LLVMPHI => self.phi(value),
            Opcode::LLVMIntToPtr => self.swapped(value).or_else(|| self.pointer_behind(value.operand(0))),
            Opcode::LLVMAlloca | Opcode::LLVMCall | Opcode::LLVMInvoke => self.local_array(value),
            Opcode::LLVMSelect => self.selected(value, View::Wrapping),
            Opcode::LLVMLoad => match self.row_start_before(value) {
                Some(start) => {
                    let bytes = Symbolic::integer(self.equal_length(value, Some(start))?);
                    self.symbolic(start, View::Wrapping)?.advanced(&Polynomial::constant(1), &bytes)
                }
                None => self.swapped(value).or_else(|| self.row(value)),
            },
            _ => None,
        }
    }

    pub(super) fn indexed(&mut self, pointer: &Symbolic, index: Value, scale: i64) -> Option<Symbolic> {
        let view = if index.ty().int_bits() == Some(64) { View::Wrapping } else { View::Signed };
        let index = self.symbolic(index, view).filter(|index| can_combine(pointer, index))?;
        pointer.advanced(&Polynomial::constant(scale.into()), &index).filter(is_manageable)
    }

    /// For the load of a row's end from a table of vectors, which nothing reads through, the load of the row's start.
    fn row_start_before(&mut self, end: Value) -> Option<Value> {
        let is_limit = |user: &Value| {
            matches!(user.opcode(), Some(Opcode::LLVMICmp | Opcode::LLVMPtrToInt)) || !self.layout.defines(*user)
        };
        let entry =
            end.users().iter().all(is_limit).then(|| self.symbolic(end.operand(0), View::Wrapping)).flatten()?;
        let before = entry
            .single()
            .filter(|at| !at.is_invariant())
            .map(|at| at.with_offset(at.offset.plus(-i128::from(POINTER_BYTES))))?;
        let beside = self.layout.loads.iter().filter(|load| load.ty().is_pointer() && load.block() == end.block());
        beside
            .copied()
            .find(|load| self.symbolic(load.operand(0), View::Wrapping).is_some_and(|at| at.single() == Some(&before)))
    }

    /// A pointer that is loaded from a table. The guard walks the table, so the load may not depend on data.
    fn row(&mut self, load: Value) -> Option<Symbolic> {
        let entry = self.symbolic(load.operand(0), View::Wrapping)?;
        self.premises.solver.charge(self.layout.loads.len()).ok()?;
        let is_fixed = entry.is_invariant() && !self.is_table(underlying_pointer(load.operand(0)));
        if is_fixed || !self.is_entry_always_read(load) || !load.is_plain_access() || self.is_plainly_overwritten(load)
        {
            return None;
        }
        self.rows.push(load);
        entry.and_then(&mut |entry| {
            let row = Point { base: Base::Row(Rc::new(entry.clone())), offset: Polynomial::default() };
            (!matches!(entry.base, Base::Probe(_))).then_some(Piecewise::Just(row))
        })
    }

    /// Where the code just before the region loads or stores this value, if it writes nothing afterwards.
    pub fn place_before_region(&mut self, value: Value) -> Option<Point> {
        if self.layout.defines(value) {
            return None;
        }
        let only_source = |block: &Block| if let [from] = block.sources()[..] { Some(from) } else { None };
        let blocks = std::iter::successors(Some(self.layout.region.entry), only_source).take(MOST_EARLIER_BLOCKS);
        for instruction in blocks.flat_map(|block| block.instructions().into_iter().rev()) {
            let pointer = match instruction.opcode() {
                Some(Opcode::LLVMLoad) if instruction == value => instruction.operand(0),
                Some(Opcode::LLVMStore) if instruction.operand(0) == value => instruction.operand(1),
                _ if instruction.may_write() => return None,
                _ => continue,
            };
            // The address must be right without assumptions, since none have been staged for it.
            let Piecewise::Just(place) = self.symbolic(pointer, View::Wrapping)? else { return None };
            return instruction.is_plain_access().then_some(place);
        }
        None
    }

    /// Whether a pointer from before the region is this row. LLVM loads the first row there when it carries rows from
    /// one iteration to the next, and as an array of its own it could never be apart from its table's rows.
    pub(super) fn is_row_from_before(&mut self, pointer: Value, row: &Symbolic) -> bool {
        let Piecewise::Just(Point { base: Base::Row(entry), offset }) = row else { return false };
        offset.is_zero() && self.place_before_region(pointer).is_some_and(|place| place == **entry)
    }

    /// Rows that were read ahead of the walk may turn out to be loaded under a condition.
    pub fn check_row_loads(&mut self) -> Result<(), Rejection> {
        let unsure = self.rows.clone().into_iter().find(|&load| !self.is_entry_always_read(load));
        unsure.or_else(|| self.unsteady_row()).map_or(Ok(()), |load| Err(Reason::UnknownBase.at(load)))
    }

    /// The guard watches a table only where statements go through it, so two loads of an entry that are merely
    /// compared are equal only if no write can come between them.
    fn unsteady_row(&mut self) -> Option<Value> {
        let mut loads = self.rows.clone();
        loads.sort_by_key(|&load| self.layout.sequence(load));
        loads.dedup();
        for row in std::mem::take(&mut self.compared_rows) {
            let Base::Row(entry) = row else { continue };
            let mut sources = loads.clone();
            sources.retain(|load| {
                let its = self.symbolic(load.operand(0), View::Wrapping);
                self.carries_rows || its.is_none_or(|its| its.pieces().contains(&&*entry))
            });
            let is_changed =
                |load: &Value| self.layout.writes.iter().any(|&(write, _)| self.may_read_back(write, *load));
            if let Some(load) =
                sources.iter().copied().find(is_changed).filter(|_| self.carries_rows || sources.len() > 1)
            {
                return Some(load);
            }
        }
        None
    }

    /// Whether this load, or another of the same entry, runs whichever way branches on data go.
    fn is_entry_always_read(&mut self, load: Value) -> bool {
        let is_conditional = |block: &Block| self.flow.reach(*block).is_some_and(|reach| reach.is_conditional);
        let mut dominators = std::iter::successors(load.block(), |&at| self.flow.reach(at)?.dominator);
        let fork = dominators.find(|block| !is_conditional(block));
        let Some(fork) = fork.filter(|&fork| Some(fork) != load.block()) else { return true };
        let (layout, entry) = (self.layout, self.symbolic(load.operand(0), View::Wrapping));
        let beside = layout.loads.iter().filter(|other| {
            other.ty() == load.ty()
                && other.block().is_some_and(|at| layout.loop_around(at) == layout.loop_around(fork))
        });
        let twins = beside.filter(|other| self.symbolic(other.operand(0), View::Wrapping) == entry);
        let reading: Vec<_> = twins.filter_map(|twin| twin.block()).collect();
        // The check of a row's length may end the iteration before it comes to a later load.
        reading.iter().any(|&block| self.analyses.dominates(block, fork))
            || self.lengths.is_empty() && layout.always_passes(fork, &reading)
    }

    /// Whether the region loads pointers from this object at an index that it computes.
    fn is_table(&self, object: Value) -> bool {
        let is_indexed = |mut pointer: Value| {
            while pointer.is_address_arithmetic() {
                if pointer.operands()[1..].iter().any(|&index| self.layout.defines(index)) {
                    return underlying_pointer(pointer) == object;
                }
                pointer = pointer.operand(0);
            }
            false
        };
        self.layout.loads.iter().any(|load| load.ty().is_pointer() && is_indexed(load.operand(0)))
    }

    /// `to - from` in bytes, or the difference of two integers.
    pub(super) fn distance(&mut self, to: &Point, from: &Point) -> Option<Polynomial> {
        if matches!(to.base, Base::Row(_)) && to.base == from.base && !self.compared_rows.contains(&to.base) {
            self.compared_rows.push(to.base.clone());
        }
        let mut between = |to, from| Polynomial::of(Var::Param(self.premises.derive(Source::Distance { to, from })));
        let bases = match (&to.base, &from.base) {
            (a, b) if a == b => Polynomial::default(),
            (&Base::Param(a), &Base::Param(b)) if a > b => between(a, b),
            (&Base::Param(a), &Base::Param(b)) => -&between(b, a),
            _ => return None,
        };
        Some(&bases + &(&to.offset - &from.offset))
    }

    /// A pointer, provided that it lies in the same half of the address space as its base. Only then do offsets have
    /// the order of their addresses.
    pub(super) fn without_wrapping(&mut self, value: Value, pointer: &Symbolic) -> Option<Symbolic> {
        if self.stays_in_object(value)? {
            return Some(pointer.clone());
        }
        pointer.and_then(&mut |point| {
            let mut checked = Piecewise::Just(point.clone());
            for (above, moved) in [(true, point.offset.clone()), (false, -&point.offset)] {
                if moved.as_constant().is_none_or(|moved| moved > 0) {
                    let Base::Param(of) = point.base else { return None };
                    let room = Polynomial::of(Var::Param(self.premises.derive(Source::Room { of, above })));
                    checked = checked.provided(Proviso::non_negative(&room - &moved, Hazard::Wrap));
                }
            }
            Some(checked)
        })
    }

    /// Whether all the arithmetic between a pointer and its base promises to stay inside one object.
    fn stays_in_object(&self, pointer: Value) -> Option<bool> {
        let (mut pending, mut seen) = (vec![pointer], FxHashSet::default());
        while let Some(at) = pending.pop() {
            self.premises.solver.charge(1).ok()?;
            let is_choice = self.layout.defines(at) && (at.is(Opcode::LLVMPHI) || at.is(Opcode::LLVMSelect));
            if at.is_address_arithmetic() && !at.is_in_bounds() {
                return Some(false);
            }
            if (is_choice || at.is_address_arithmetic()) && seen.insert(at) {
                pending.extend(at.operands().into_iter().filter(|operand| operand.ty().is_pointer()));
            }
        }
        Some(true)
    }

    pub(super) fn varying_pointer_difference(&mut self, sub: Value) -> Option<Symbolic> {
        if !self.layout.defines(sub) {
            return None;
        }
        let mut side = |at: usize| self.symbolic(sub.operand(at).operand(0), View::Wrapping);
        let (to, from) = (side(0)?, side(1)?);
        let difference = to.combine(&from, |to, from| Some(Symbolic::integer(self.distance(to, from)?)));
        difference.filter(|_| !to.is_invariant() || !from.is_invariant())
    }

    /// The parameter for a pointer that the region does not change.
    pub fn fixed_pointer(&mut self, point: &Point) -> Option<ParamId> {
        let Base::Param(base) = point.base else { return None };
        let bytes = self.premises.affine(&point.offset).filter(|bytes| bytes.is_invariant())?;
        Some(if point.offset.is_zero() { base } else { self.premises.derive(Source::Offset { base, bytes }) })
    }

    pub fn address(&mut self, pointer: Value) -> Option<Address> {
        let mut steps = Vec::new();
        let mut at = pointer;
        while at.is_address_arithmetic() {
            steps.push((at, at.address_terms(self.analyses.function())?));
            at = at.operand(0);
        }
        let scales = steps.iter().flat_map(|(_, (_, terms))| terms).map(|&(_, scale)| scale).collect();
        let known = steps.iter().take_while(|(step, _)| self.symbolic(*step, View::Wrapping).is_none()).count();
        let mut address = match self.symbolic(steps.get(known).map_or(at, |(step, _)| *step), View::Wrapping) {
            Some(start) => Address { pointer: start, data: Vec::new(), picks_row: false, scales },
            None => Address { scales, ..self.picked_row(at)? },
        };
        let picks = address.data.len();
        for (_, (constant, terms)) in &steps[..known] {
            let constant = Polynomial::constant((*constant).into());
            address.pointer = address.pointer.advanced(&constant, &Symbolic::constant(1)).filter(is_manageable)?;
            terms.iter().for_each(|&(index, scale)| self.add_index(&mut address, index, scale));
        }
        (!address.picks_row || address.data.len() == picks).then_some(address)
    }
}
