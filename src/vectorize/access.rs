//! Widens loads and stores, and reuses the values that earlier ones in the block have left in registers.

use super::role::Role;
use super::warrant::Certain;
use super::widen::{Span, Widener};
use super::{Kind, Memory, Pattern, Recipe, Slot, ValueId};
use crate::math::Affine;
use crate::plain::{Lanes, Scalar};
use crate::scop::{Access, Array, DataOffset, Node, Storage};

/// The bytes between two accesses whose subscripts differ by `steps`, unless a pointer has to be looked up between.
pub fn distance(array: &Array, steps: &[i64]) -> Option<Affine> {
    let after_rows = array.dims.iter().rposition(|dim| dim.row_pointer_at.is_some()).map_or(0, |last| last + 1);
    let first_linear = after_rows.max(matches!(array.storage, Storage::Rotation(_)).into());
    let is_linear = steps.iter().take(first_linear).all(|&step| step == 0);
    is_linear
        .then(|| array.dims.iter().zip(steps).fold(Affine::default(), |sum, (dim, &step)| sum + &dim.stride * step))
}

impl Widener<'_> {
    /// The loaded value, or anything for a store.
    pub(super) fn access(
        &mut self,
        node: &Node,
        access: &Access,
        stored: Option<ValueId>,
        offset: Option<ValueId>,
        when: Option<ValueId>,
        span: &Span,
    ) -> ValueId {
        let at = |lane| Access {
            subscripts: access.subscripts.iter().map(|subscript| span.at(subscript, lane)).collect(),
            data_offset: offset.map(|_| DataOffset { picks_row: access.picks_row(), ..Memory::OFFSET }),
            ..access.clone()
        };
        let is_indexed = offset.is_some_and(|offset| self.draft[offset].is_vector());
        let varies = is_indexed || access.subscripts.iter().any(|subscript| span.varies(subscript));
        let lanes = if varies { span.lanes } else { Lanes::ONE };
        let stored = stored.map(|value| match varies {
            true => self.draft.spread(value, lanes),
            false if self.is_jammed && node.ty.float_bits().is_some() => {
                // LLVM's SLP vectorizer would make slow gathers of jammed scalars.
                self.draft.fence(value)
            }
            false => self.draft.last_lane(value, span.mask),
        });
        let (mask, when) = if varies { (span.mask, when) } else { (None, self.if_any_lane(when, span)) };

        let array = &self.scop[access.array];
        if let Storage::Register(_) = array.storage {
            let slot = Slot::Register(access.array, at(0).subscripts.iter().map(|lane| lane.constant).collect());
            // Nothing reads the lanes past the loop's end.
            let condition = self.draft.both(when, mask.filter(|_| !span.is_whole));
            return self.register(slot, node.ty, lanes, stored, condition, mask.filter(|_| span.is_whole));
        }

        let kind = if node.is_store() { Kind::Store } else { Kind::Load };
        let operands: Vec<_> = stored.into_iter().chain(offset).collect();
        let mut recipe = self.draft.recipe(kind(Memory::run_from(at(0))), &operands, node.ty, lanes);
        (recipe.mask, recipe.when) = (mask, when);
        if !varies {
            return self.touch(recipe);
        }
        let slopes: Option<Vec<_>> = access.subscripts.iter().map(|subscript| subscript.slope(span.variable)).collect();
        let slopes = slopes.filter(|_| !is_indexed || !access.picks_row());
        if let Some((stride, slopes)) = slopes.clone().and_then(|slopes| Some((distance(array, &slopes)?, slopes))) {
            let pattern = match stride.as_constant().filter(|_| !is_indexed && node.ty.is_packed()) {
                Some(bytes) if bytes == node.bytes() => Pattern::Consecutive,
                Some(bytes) if bytes == -node.bytes() => Pattern::Reversed,
                _ => Pattern::Strided(stride),
            };
            let when = self.row_condition(&at(0), when, span);
            return self.touch(Recipe { kind: kind(Memory { access: at(0), slopes, pattern }), when, ..recipe });
        }
        if let Some(slopes) = slopes.filter(|_| offset.is_none() && node.ty.is_packed()) {
            return self
                .touch(Recipe { kind: kind(Memory { access: at(0), slopes, pattern: Pattern::Rows }), ..recipe });
        }
        let each = self.draft.each_lane(lanes).map(|lane| {
            let replica = self.draft.as_part_of(Role::Replicate, |draft| draft.replica(&recipe, lane, mask));
            self.touch(Recipe { kind: kind(Memory::run_from(at(lane))), ..replica })
        });
        let elements: Vec<_> = each.collect();
        self.draft.pack(&elements, lanes)
    }

    fn register(
        &mut self,
        slot: Slot,
        ty: Scalar,
        lanes: Lanes,
        stored: Option<ValueId>,
        condition: Option<ValueId>,
        tail: Option<ValueId>,
    ) -> ValueId {
        let mask = tail.filter(|_| ty.float_bits().is_some());
        let read = Recipe { mask, ..self.draft.recipe(Kind::Read(slot.clone()), &[], ty, lanes) };
        let old = *self.slots.entry(slot.clone()).or_insert_with(|| self.draft.push(read));
        let Some(stored) = stored else { return old };
        let new = condition.map_or(stored, |condition| self.draft.select(condition, stored, old));
        self.slots.insert(slot.clone(), new);
        let write = self.draft.recipe(Kind::Write(slot), &[new], ty, self.draft[new].lanes);
        self.draft.push(Recipe { mask, ..write })
    }

    pub fn read(&mut self, slot: Slot, ty: Scalar, lanes: Lanes) -> ValueId {
        *self.slots.entry(slot.clone()).or_insert_with(|| self.draft.read(slot, ty, lanes))
    }

    pub fn write(&mut self, slot: Slot, value: ValueId) -> ValueId {
        self.slots.insert(slot.clone(), value);
        self.draft.write(slot, value)
    }

    /// Pushes an access, unless it is a load whose value is at hand.
    fn touch(&mut self, recipe: Recipe) -> ValueId {
        let draft = &mut self.draft;
        if recipe.is_store() {
            self.available.retain(|&earlier| !draft[earlier].may_overlap(&recipe));
        } else if let Some(&earlier) = self.available.iter().rfind(|&&earlier| draft[earlier].covers(&recipe)) {
            return if draft[earlier].is_store() { draft[earlier].operands[0] } else { earlier };
        } else if let Some(shifted) = self.trailing(&recipe) {
            return shifted;
        } else if let Some(loaded) = self.draft.gather_or_run(&recipe, self.scop) {
            return loaded;
        }
        let draft = &mut self.draft;
        // Two lanes of a scatter by data may hit one element, which then holds the value of only one.
        let holds_its_value = !recipe.is_store() || recipe.offset().is_none_or(|offset| !draft[offset].is_vector());
        let id = draft.push(recipe);
        self.available.extend(holds_its_value.then_some(id));
        id
    }

    /// A strided load in which each lane reads what the lane before it has stored, as along a wavefront.
    fn trailing(&mut self, load: &Recipe) -> Option<ValueId> {
        let is_plain = |recipe: &Recipe| Certain::of(recipe).is_some();
        load.memory().filter(|memory| matches!(memory.pattern, Pattern::Strided(_) | Pattern::Rows))?;
        (is_plain(load) && !load.lanes.scalable).then_some(())?;
        let stored_at = |lane: i64| {
            let mut earlier = self.available.iter().map(|&id| &self.draft[id]);
            let store =
                earlier.rfind(|store| store.is_store() && is_plain(store) && load.lanes_to(store) == Some(lane));
            store.map(|store| store.operands[0])
        };
        let (rest, before) = (stored_at(1)?, stored_at(1 - i64::from(load.lanes.count)));
        let before = before.unwrap_or_else(|| {
            let first = self.draft.lane_of_access(load, 0);
            let first = self.touch(first);
            self.draft.spread(first, load.lanes)
        });
        Some(
            self.draft
                .as_part_of(Role::Wavefront, |draft| draft.make(Kind::Splice, &[before, rest], load.ty, load.lanes)),
        )
    }
}

impl Recipe {
    /// Whether this access touches, in the same lanes, all that another does.
    pub(super) fn covers(&self, other: &Self) -> bool {
        let (Some(mine), Some(theirs)) = (self.memory(), other.memory()) else { return false };
        let place = |access: &Access| (access.array, access.field, access.picks_row());
        place(&mine.access) == place(&theirs.access)
            && (self.ty, self.lanes, self.offset()) == (other.ty, other.lanes, other.offset())
            && (&mine.access.subscripts, &mine.slopes) == (&theirs.access.subscripts, &theirs.slopes)
            && (self.mask.is_none() || self.mask == other.mask)
            && (self.when.is_none() || self.when == other.when)
    }
}
