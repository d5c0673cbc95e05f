//! Makes a block's accesses into ones that the target has: groups of strided accesses become wide ones with
//! shuffles, and the rest become gathers and scatters or go lane by lane.

use super::access::distance;
use super::draft::Draft;
use super::records::Records;
use super::role::Role;
use super::warrant::Certain;
use super::{Block, Kind, Memory, Pattern, Recipe, ValueId, cost};
use crate::machine::CACHE_LINE;
use crate::plain::{Lanes, Scalar};
use crate::scop::{Binary, Cast, Op, Scop};
use crate::target::Target;

/// The most elements from one lane to the next in an interleave group.
const LARGEST_FACTOR: i64 = 8;
/// The same for a group that has most fields of its records. Under a mask, it has no rival that goes row by row.
const LONGEST_RECORD: i64 = 16;
const LONGEST_MASKED_RECORD: i64 = 32;
/// LLVM has instructions or good shuffles for groups up to this factor, and for others it has a quadratic number.
const LARGEST_NATIVE_FACTOR: usize = 4;
/// The factors for which LLVM can always generate code with scalable vectors.
const SCALABLE_FACTORS: [i64; 2] = [2, 4];

/// Accesses with one stride whose lanes 0 are neighbours in memory.
struct Group {
    /// By position in memory, from the first member on; `None` is a gap.
    members: Vec<Option<ValueId>>,
    /// The lanes follow each other with `members.len()` elements each; otherwise each lane is a row of its own.
    is_interleaved: bool,
    /// Where the whole group runs: at its first load or its last store.
    place: ValueId,
}

struct Grouper<'a> {
    block: &'a Block,
    scop: &'a Scop,
    target: &'a Target,
}

/// Nothing if scalable vectors would have to go lane by lane.
pub fn legalize(block: &Block, scop: &Scop, target: &Target) -> Option<Block> {
    let grouper = Grouper { block, scop, target };
    let groups = grouper.groups();
    // For each member: the stored value, or the loaded one once its group has run.
    let mut values = vec![None; block.recipes.len()];
    let mut draft = Draft::default();
    draft.rewrite(block, |draft, id, recipe| {
        let Some(group) = groups.iter().find(|group| group.members.contains(&Some(id))) else {
            return grouper.single(draft, recipe);
        };
        if recipe.is_store() {
            values[id.0] = Some(recipe.operands[0]);
        }
        if id == group.place {
            let stored: Vec<_> = group.members.iter().map(|member| member.and_then(|id| values[id.0])).collect();
            let loaded = grouper.group(draft, group, &recipe, &stored);
            for (member, value) in group.members.iter().zip(loaded) {
                member.iter().for_each(|member| values[member.0] = Some(value));
            }
        }
        values[id.0].expect("a group of loads runs at its first member")
    });
    (!draft.needs_fixed_width).then(|| draft.finish())
}

impl Grouper<'_> {
    fn groups(&self) -> Vec<Group> {
        let is_candidate = |&id: &ValueId| {
            let recipe = &self.block[id];
            let is_strided =
                recipe.memory().is_some_and(|memory| matches!(memory.pattern, Pattern::Strided(_) | Pattern::Rows));
            is_strided && recipe.ty.is_packed() && recipe.offset().is_none()
        };
        let mut left: Vec<_> = self.block.ids().filter(is_candidate).collect();
        let mut groups: Vec<Group> = Vec::new();
        while let Some(&seed) = left.first() {
            let mut kin: Vec<_> = left.iter().filter_map(|&id| Some((self.position(seed, id)?, id))).collect();
            kin.sort();
            kin.dedup_by_key(|&mut (position, _)| position);
            let shapes = self.interleaved(&kin).into_iter().chain(self.transposed(&kin));
            match shapes.into_iter().find(|group| self.can_move(group, &groups)) {
                Some(group) => {
                    left.retain(|&id| !group.members.contains(&Some(id)));
                    groups.push(group);
                }
                None => left.retain(|&id| id != kin[0].1),
            }
        }
        groups
    }

    /// How many elements after `seed` an access lies, if the two are alike otherwise.
    fn position(&self, seed: ValueId, id: ValueId) -> Option<i64> {
        let (first, second) = (&self.block[seed], &self.block[id]);
        let traits = |recipe: &Recipe| (recipe.is_store(), recipe.ty, recipe.lanes, recipe.mask, recipe.when);
        let (from, to) = (first.memory()?, second.memory()?);
        if traits(first) != traits(second) || (from.access.array, &from.slopes) != (to.access.array, &to.slopes) {
            return None;
        }
        let pairs = to.access.subscripts.iter().zip(&from.access.subscripts);
        let steps: Vec<_> = pairs.map(|(to, from)| (to - from).as_constant()).collect::<Option<_>>()?;
        let bytes =
            distance(&self.scop[from.access.array], &steps)?.as_constant()? + to.access.field - from.access.field;
        (bytes % first.element_bytes() == 0).then(|| bytes / first.element_bytes())
    }

    /// The group of `length` elements that starts with the first of `kin`.
    fn window(&self, kin: &[(i64, ValueId)], length: i64, is_interleaved: bool) -> Group {
        let member = |at| kin.iter().find(|&&(position, _)| position == kin[0].0 + at).map(|&(_, id)| id);
        let members: Vec<_> = (0..length).map(member).collect();
        let present = members.iter().flatten().copied();
        let place = if self.block[kin[0].1].is_store() { present.max() } else { present.min() };
        Group { members, is_interleaved, place: place.unwrap_or(kin[0].1) }
    }

    fn interleaved(&self, kin: &[(i64, ValueId)]) -> Option<Group> {
        let first = &self.block[kin[0].1];
        let Pattern::Strided(stride) = &first.memory()?.pattern else { return None };
        let factor = stride.as_constant().filter(|bytes| bytes % first.element_bytes() == 0)? / first.element_bytes();
        let is_short = if first.lanes.scalable {
            SCALABLE_FACTORS.contains(&factor)
        } else {
            (2..=LARGEST_FACTOR).contains(&factor)
        };
        let is_masked = first.mask.is_some_and(|mask| self.block[mask].kind != Kind::LanesBelow);
        let longest = match is_masked {
            true => LONGEST_MASKED_RECORD,
            false if self.target.vector_bytes == CACHE_LINE => LONGEST_RECORD,
            false => 0,
        };
        let is_record = !first.lanes.scalable && (LARGEST_FACTOR + 1..=longest).contains(&factor);
        let group = (is_short || is_record).then(|| self.window(kin, factor, true))?;
        let gaps = group.members.iter().filter(|member| member.is_none()).count() as i64;
        (is_short || 2 * gaps <= factor && (is_masked || gaps * first.element_bytes() <= CACHE_LINE)).then_some(())?;
        let has_gaps = group.members.contains(&None);
        let needs_mask = first.mask.is_some() || has_gaps && (first.is_store() || first.lanes.scalable);
        (!needs_mask || self.can_mask(first)).then_some(group)
    }

    /// Whole rows, longest first.
    fn transposed(&self, kin: &[(i64, ValueId)]) -> Vec<Group> {
        let first = &self.block[kin[0].1];
        let has_stride = first.memory().is_some_and(|memory| memory.pattern != Pattern::Rows);
        if first.mask.is_some_and(|mask| !has_stride || self.block[mask].kind != Kind::LanesBelow)
            || first.lanes.scalable
            || !first.lanes.count.is_power_of_two()
        {
            return Vec::new();
        }
        // Joining two halves of a wide register while loading them saves a round of shuffles.
        let is_wide = i64::from(first.lanes.count) * first.element_bytes() >= 32 && first.lanes.count >= 4;
        let groups =
            (1..=first.lanes.count.ilog2() - u32::from(is_wide)).rev().map(|log| self.window(kin, 1 << log, false));
        groups.filter(|group| !group.members.contains(&None)).collect()
    }

    /// Whether each member can run at the group's place, with the members of `others` at theirs.
    fn can_move(&self, group: &Group, others: &[Group]) -> bool {
        let place_of =
            |id| others.iter().find(|other| other.members.contains(&Some(id))).map_or(id, |other| other.place);
        group.members.iter().flatten().all(|&member| {
            self.block.ids().filter(|&id| id != member).all(|id| {
                let keeps_order =
                    || !group.members.contains(&Some(id)) && (member < id) == (group.place < place_of(id));
                let writes = self.block[id].is_store() || self.block[member].is_store();
                !writes || !self.block[id].may_overlap(&self.block[member]) || keeps_order()
            })
        })
    }

    fn can_mask(&self, recipe: &Recipe) -> bool {
        let align = recipe.memory().map_or(1, |memory| memory.access.align);
        let legal = self.target.legal_accesses(recipe.ty, recipe.lanes, align);
        if recipe.is_store() { legal.masked_store } else { legal.masked_load }
    }

    /// Runs a group in the manner of its member `like`, and gives what each position loads.
    fn group(&self, draft: &mut Draft, group: &Group, like: &Recipe, stored: &[Option<ValueId>]) -> Vec<ValueId> {
        let first = group.members[0].and_then(|id| self.block[id].memory()).expect("a group starts with an access");
        match (group.is_interleaved, like.is_store()) {
            (true, is_store) if group.members.len() > LARGEST_NATIVE_FACTOR => {
                let records = Records { like, first, is_member: group.members.iter().map(Option::is_some).collect() };
                draft.as_part_of(Role::InterleaveGroup, |draft| match is_store {
                    true => {
                        records.store(draft, stored);
                        Vec::new()
                    }
                    false => records.load(draft),
                })
            }
            (true, false) => {
                draft.as_part_of(Role::InterleaveGroup, |draft| load_interleaved(draft, group, like, first))
            }
            (true, true) => draft.as_part_of(Role::InterleaveGroup, |draft| {
                let gap = draft.make(Kind::Poison, &[], like.ty, like.lanes);
                let (mut members, mut first) = (group.members.clone(), first.clone());
                let mut parts: Vec<_> = stored.iter().map(|value| value.unwrap_or(gap)).collect();
                let early = self.gaps_to_move(group, &first);
                members.rotate_right(early);
                parts.rotate_right(early);
                first.access.field -= early as i64 * like.element_bytes();
                let whole = draft.interleave(&parts);
                let mask = group_mask(draft, &Group { members, ..*group }, like);
                draft.whole_group(like, &first, draft[whole].lanes, Some(whole), mask);
                Vec::new()
            }),
            (false, _) => draft.as_part_of(Role::Transpose, |draft| transpose(draft, like, first, stored)),
        }
    }

    /// A load waits for a masked store even where it meets only lanes that are switched off. So where the next iteration
    /// reads what lies just before its own cells, as in a red-black sweep, a store has its gaps before its members.
    fn gaps_to_move(&self, group: &Group, store: &Memory) -> usize {
        let loads = self.block.recipes.iter().filter(|recipe| !recipe.is_store()).filter_map(Recipe::memory);
        let looks_back = loads.filter(|load| load.access.array == store.access.array).any(|load| {
            let pairs = load.access.subscripts.iter().zip(&store.access.subscripts);
            let steps = pairs.map(|(to, from)| (to - from).as_constant()).collect::<Option<Vec<_>>>();
            steps.is_some_and(|steps| steps.split_last().is_some_and(|(&x, row)| x < 0 && row.iter().all(|&y| y == 0)))
        });
        group.members.iter().rev().take_while(|member| looks_back && member.is_none()).count()
    }

    fn single(&self, draft: &mut Draft, recipe: Recipe) -> ValueId {
        if recipe.kind == Kind::Extract
            && recipe.role == Some(Role::Ordered)
            && recipe.ty == Scalar::INDEX
            && let Some(lane) = draft.as_constant(recipe.operands[1]).and_then(|lane| lane.as_int())
        {
            return self.recompute_lane(draft, recipe.operands[0], lane as u32);
        }
        let Some(memory) = recipe.memory().filter(|_| recipe.is_vector()) else { return draft.push(recipe) };
        if matches!(memory.pattern, Pattern::Strided(_))
            && recipe.offset().is_none()
            && !recipe.lanes.scalable
            && draft.leading_lanes(&recipe).is_some()
        {
            return draft.as_part_of(Role::Replicate, |draft| {
                let each = (0..recipe.lanes.count).rev().map(|lane| {
                    let value = recipe.is_store().then(|| draft.lane(recipe.operands[0], lane));
                    draft.row(&recipe, memory, lane, Lanes::ONE, value)
                });
                let mut elements: Vec<_> = each.collect();
                elements.reverse();
                draft.pack(&elements, recipe.lanes)
            });
        }
        let is_kept = match memory.pattern {
            Pattern::Strided(_) => cost::prefers_gather(&recipe, self.target),
            Pattern::Rows => false,
            _ => recipe.mask.is_none() || self.can_mask(&recipe),
        };
        if is_kept {
            return draft.push(recipe);
        }
        draft.as_part_of(Role::Replicate, |draft| {
            let each = draft.each_lane(recipe.lanes).map(|lane| {
                let mut replica = draft.lane_of_access(&recipe, lane);
                if let Some((offset, last)) = recipe.offset().zip(replica.operands.last_mut()) {
                    *last = self.recompute_lane(draft, offset, lane);
                }
                draft.push(replica)
            });
            let elements: Vec<_> = each.collect();
            draft.pack(&elements, recipe.lanes)
        })
    }

    /// One lane of an address, computed in scalar registers from the start where that saves moving it out of a vector.
    fn recompute_lane(&self, draft: &mut Draft, value: ValueId, lane: u32) -> ValueId {
        let recipe = draft[value].clone();
        let is_plain = recipe.is_vector() && recipe.mask.is_none() && [None, draft.when].contains(&recipe.when);
        let has_one_vector = recipe.operands.iter().skip(1).all(|&operand| draft[operand].kind == Kind::Splat);
        match &recipe.kind {
            Kind::Compute(Op::Cast(_) | Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl))
                if is_plain && has_one_vector =>
            {
                let operands =
                    recipe.operands.iter().map(|&operand| self.recompute_lane(draft, operand, lane)).collect();
                draft.push(Recipe { operands, lanes: Lanes::ONE, when: draft.when, ..recipe })
            }
            Kind::Load(memory) if is_plain && self.is_reloadable(&recipe, memory) => {
                let again = draft.lane_of_access(&recipe, lane);
                draft.push(Recipe { when: draft.when, ..again })
            }
            _ => draft.lane(value, lane),
        }
    }

    fn is_reloadable(&self, load: &Recipe, memory: &Memory) -> bool {
        let stores = self.block.recipes.iter().filter(|recipe| recipe.is_store()).filter_map(Recipe::memory);
        let is_written = stores.into_iter().any(|store| store.access.array == memory.access.array);
        !is_written && Certain::of(load).is_some() && memory.slopes.iter().any(|&slope| slope != 0)
    }
}

/// The elements of an interleave group that its members touch, unless that is all.
fn group_mask(draft: &mut Draft, group: &Group, like: &Recipe) -> Option<ValueId> {
    if like.mask.is_none() && !group.members.contains(&None) {
        return None;
    }
    let (bit, factor) = (Scalar::BOOL, group.members.len() as u32);
    if like.lanes.scalable && like.mask.is_none() {
        // LLVM turns two interleaved constant masks into a vector of `i2`, which its own back end cannot store.
        let (int, lanes) = (Scalar::Int(32), Lanes { count: like.lanes.count * factor, ..like.lanes });
        let present = group.members.iter().rev().fold(0, |bits, member| 2 * bits + i64::from(member.is_some()));
        let [present, factor] = [present, factor.into()].map(|number| draft.constant(int.int(number)));
        let steps = draft.make(Kind::Steps, &[], int, lanes);
        let position = draft.binary(Binary::URem, steps, factor);
        let shifted = draft.binary(Binary::LShr, present, position);
        return Some(draft.cast(Cast::Trunc, shifted, bit));
    }
    let each = group.members.iter().map(|member| {
        let mask = member.and(like.mask).unwrap_or_else(|| draft.constant(bit.int(member.is_some().into())));
        draft.spread(mask, like.lanes)
    });
    let masks: Vec<_> = each.collect();
    Some(draft.interleave(&masks))
}

fn load_interleaved(draft: &mut Draft, group: &Group, like: &Recipe, first: &Memory) -> Vec<ValueId> {
    let (factor, width) = (group.members.len() as u32, like.lanes.count);
    let last_gap = group.members.iter().rev().take_while(|member| member.is_none()).count() as u32;
    if like.mask.is_some() || like.lanes.scalable || last_gap == 0 {
        let mask = if like.mask.is_some() || last_gap > 0 { group_mask(draft, group, like) } else { None };
        let whole = draft.whole_group(like, first, Lanes { count: width * factor, ..like.lanes }, None, mask);
        return (0..factor).map(|member| draft.deinterleave(whole, factor, member, like.lanes)).collect();
    }
    // The gap after the last element may not exist, so the last vector starts that much earlier.
    let needed = width * factor - last_gap;
    let starts: Vec<_> = (0..needed).step_by(width as usize).map(|start| start.min(needed - width)).collect();
    let each = starts.iter().map(|&start| draft.part_of_group(like, first, start, needed));
    let parts: Vec<_> = each.collect();
    let whole = draft.concatenate(&parts);
    let last_part = (starts.len() as u32 - 1) * width;
    let place = |element: u32| if element < last_part { element } else { element + last_part - (needed - width) };
    (0..factor - last_gap)
        .map(|member| draft.pick(&[whole], (0..width).map(|lane| place(lane * factor + member))))
        .collect()
}

/// Loads or stores a row for each lane. Vector `r` of the transposed block holds the rows `r`, `r + length` and so on.
fn transpose(draft: &mut Draft, like: &Recipe, first: &Memory, stored: &[Option<ValueId>]) -> Vec<ValueId> {
    let length = stored.len() as u32;
    let elements = Lanes::fixed(length);
    let mut vectors: Vec<_> = stored.iter().flatten().copied().collect();
    if !like.is_store() {
        for start in 0..length {
            let lanes = (start..like.lanes.count).step_by(length as usize);
            let rows: Vec<_> = lanes.map(|lane| draft.row(like, first, lane, elements, None)).collect();
            vectors.push(draft.concatenate(&rows));
        }
    }
    draft.transpose(&mut vectors);
    for lane in (0..like.lanes.count).rev().filter(|_| like.is_store()) {
        let start = lane / length * length;
        let value = draft.pick(&[vectors[(lane % length) as usize]], start..start + length);
        draft.row(like, first, lane, elements, Some(value));
    }
    vectors
}
