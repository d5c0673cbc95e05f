//! Every access that new code moves, repeats or widens is made here, and touches only memory that the source touches.
//!
//! A recipe as the widener makes it is the source's own: its mask and its branch leave just the instances that the source
//! runs. Each function below either keeps those conditions, or demands the proof that it can do without them.

use super::draft::Draft;
use super::widen::{Span, Widener};
use super::{Kind, Memory, Pattern, Recipe, ValueId};
use crate::plain::{Intrinsic, Lanes};
use crate::scop::{Access, Binary, Op};

/// The proof that the source does an access in every lane, at addresses that no data decide, whenever its block runs.
#[derive(Clone, Copy)]
pub struct Certain<'a>(&'a Recipe);

impl<'a> Certain<'a> {
    pub fn of(access: &'a Recipe) -> Option<Self> {
        let is_plain = access.mask.is_none() && access.when.is_none() && access.offset().is_none();
        (is_plain && access.memory().is_some()).then_some(Self(access))
    }
}

impl Widener<'_> {
    /// The branch for a masked access within one row. A mask does not cover the load of the row's pointer, so some lane
    /// must be known to run, or the pointer to be loaded already.
    pub(super) fn row_condition(&mut self, access: &Access, when: Option<ValueId>, span: &Span) -> Option<ValueId> {
        let dims = &self.scop[access.array].dims;
        let Some(last) = dims.iter().rposition(|dim| dim.row_pointer_at.is_some()) else { return when };
        let has_loaded_it = |&earlier: &ValueId| {
            let earlier = &self.draft[earlier];
            let is_same_row =
                |other: &Access| other.array == access.array && other.subscripts[..=last] == access.subscripts[..=last];
            earlier.memory().is_some_and(|memory| is_same_row(&memory.access) && !memory.access.picks_row())
                && !access.picks_row()
                && earlier.when.is_none()
                && (earlier.mask.is_none() || self.draft.leading_lanes(earlier).is_some())
        };
        if self.available.iter().any(has_loaded_it) { when } else { self.if_any_lane(when, span) }
    }
}

impl Draft {
    /// Does a load earlier in its block, or before a loop that is sure to run that block.
    pub fn load_ahead(&mut self, Certain(load): Certain) -> ValueId {
        self.push(load.clone())
    }

    /// One lane of an access, which runs only if that lane would.
    pub fn lane_of_access(&mut self, access: &Recipe, lane: u32) -> Recipe {
        let memory = Memory::run_from(access.memory().expect("an access has memory").lane(lane));
        let kind = if access.is_store() { Kind::Store(memory) } else { Kind::Load(memory) };
        Recipe { kind, ..self.replica(access, lane, access.mask) }
    }

    /// How many lanes run, if the mask leaves out only the last ones. Lane 0 then always runs.
    pub fn leading_lanes(&self, access: &Recipe) -> Option<ValueId> {
        access.mask.filter(|&mask| self[mask].kind == Kind::LanesBelow).map(|mask| self[mask].operands[0])
    }

    /// All elements of an interleave group whose first member touches `first`, and whose members run as `like` does.
    ///
    /// Without a mask, the last element must be a member's. A gap before it is shorter than a page and lies between two
    /// elements of one object, so it can be read.
    pub fn whole_group(
        &mut self,
        like: &Recipe,
        first: &Memory,
        lanes: Lanes,
        value: Option<ValueId>,
        mask: Option<ValueId>,
    ) -> ValueId {
        assert!(like.mask.is_none() || mask.is_some(), "a group keeps the mask of its members");
        self.consecutive(like, first.access.clone(), lanes, value, mask)
    }

    /// Loads one vector from element `start` on, of a group whose members reach over `extent` elements.
    pub fn part_of_group(&mut self, like: &Recipe, first: &Memory, start: u32, extent: u32) -> ValueId {
        assert!(
            like.mask.is_none() && start + like.lanes.count <= extent,
            "the part lies between elements that are read"
        );
        self.piece_of_group(like, first, start, None, None)
    }

    /// Loads or stores one vector from element `start` on. Its mask leaves only what the group's members touch.
    pub fn piece_of_group(
        &mut self,
        like: &Recipe,
        first: &Memory,
        start: u32,
        value: Option<ValueId>,
        mask: Option<ValueId>,
    ) -> ValueId {
        assert!(like.mask.is_none() || mask.is_some(), "a group keeps the mask of its members");
        let field = first.access.field + i64::from(start) * like.element_bytes();
        let align = first.access.align.min(like.element_bytes() as u32);
        self.consecutive(like, Access { field, align, ..first.access.clone() }, like.lanes, value, mask)
    }

    /// Loads or stores consecutive elements from one lane's address on, each of which some access like `like` touches.
    ///
    /// A lane past the leading ones takes the last of those instead, which needs no branch. Stores must therefore go from
    /// the last lane to the first, so that the right value lands last.
    pub fn row(&mut self, like: &Recipe, memory: &Memory, lane: u32, lanes: Lanes, value: Option<ValueId>) -> ValueId {
        let (count, stride) = match (self.leading_lanes(like), &memory.pattern) {
            (Some(count), Pattern::Strided(stride)) if lane > 0 => (count, stride),
            (count, _) => {
                assert!(like.mask.is_none() || count.is_some() && lane == 0, "the lane is known to run");
                return self.consecutive(like, memory.lane(lane), lanes, value, None);
            }
        };
        let (one, number, stride) = (self.number(1), self.number(lane.into()), self.affine(stride.clone()));
        let last = self.binary(Binary::Sub, count, one);
        let clamped = self.compute(Op::Intrinsic(Intrinsic::SMin), &[number, last], self[count].ty);
        let operands: Vec<_> = value.into_iter().chain([self.binary(Binary::Mul, clamped, stride)]).collect();
        let memory = Memory::run_from(Access { data_offset: Some(Memory::OFFSET), ..memory.access.clone() });
        let kind = if value.is_some() { Kind::Store(memory) } else { Kind::Load(memory) };
        self.push(Recipe { when: like.when, ..self.recipe(kind, &operands, like.ty, lanes) })
    }

    fn consecutive(
        &mut self,
        like: &Recipe,
        start: Access,
        lanes: Lanes,
        value: Option<ValueId>,
        mask: Option<ValueId>,
    ) -> ValueId {
        let kind = if value.is_some() { Kind::Store } else { Kind::Load };
        let recipe = self.recipe(kind(Memory::run_from(start)), value.as_slice(), like.ty, lanes);
        self.push(Recipe { mask, when: like.when, ..recipe })
    }
}
