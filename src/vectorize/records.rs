//! Loads and stores the fields of consecutive long records: one vector of memory at a time, and shuffles between.
//!
//! Elements are numbered in memory's order, from the first field of lane 0.

use super::draft::Draft;
use super::routing::{Contents, Holder};
use super::{Memory, Recipe, ValueId};
use crate::plain::Scalar;

/// An interleave group whose members run as `like` does, and whose first member touches `first`.
pub struct Records<'a> {
    pub like: &'a Recipe,
    pub first: &'a Memory,
    /// For each field of a record, whether it is accessed.
    pub is_member: Vec<bool>,
}

impl Records<'_> {
    fn sizes(&self) -> (u32, u32) {
        (self.is_member.len() as u32, self.like.lanes.count)
    }

    fn field(&self, field: u32) -> Contents {
        let (factor, width) = self.sizes();
        (0..width).map(|lane| Some(lane * factor + field)).collect()
    }

    fn members(&self) -> impl Iterator<Item = u32> {
        (0..self.sizes().0).filter(|&field| self.is_member[field as usize])
    }

    /// Where each vector of memory starts, and the members' elements in it. Those with the same fields are neighbours.
    fn pieces(&self) -> Vec<(u32, Contents)> {
        let (factor, width) = self.sizes();
        let piece = |start: u32| {
            let elements = (start..start + width).map(|at| self.is_member[(at % factor) as usize].then_some(at));
            (start, elements.collect::<Contents>())
        };
        let mut pieces: Vec<_> = (0..factor).map(|at| piece(at * width)).collect();
        pieces.retain(|(_, contents)| contents.iter().any(Option::is_some));
        if factor > 2 * width {
            pieces.sort_by_key(|(start, _)| start % factor);
        }
        pieces
    }

    /// The lanes of a piece that belong to a member and to a record that runs, unless those are all.
    fn mask(&self, draft: &mut Draft, contents: &Contents) -> Option<ValueId> {
        let (factor, width) = self.sizes();
        if self.like.mask.is_none() && !contents.contains(&None) {
            return None;
        }
        let [never, always] = [0, 1].map(|truth| draft.constant(Scalar::BOOL.int(truth)));
        let Some(mask) = self.like.mask else {
            let lanes: Vec<_> = contents.iter().map(|element| if element.is_some() { always } else { never }).collect();
            return Some(draft.pack(&lanes, self.like.lanes));
        };
        let sources = [mask, never].map(|source| draft.spread(source, self.like.lanes));
        let picks = contents.iter().map(|element| element.map_or(width, |at| at / factor));
        Some(draft.pick(&sources[..1 + usize::from(contents.contains(&None))], picks))
    }

    /// A vector for each field up to the last member. Those of the gaps mean nothing.
    pub fn load(&self, draft: &mut Draft) -> Vec<ValueId> {
        let (factor, width) = self.sizes();
        let last = self.members().last().unwrap_or(0);
        let extent = (width - 1) * factor + last + 1;
        let holder = |(start, mut contents): (u32, Contents)| {
            if self.like.mask.is_some() {
                let mask = self.mask(draft, &contents);
                return Holder { value: draft.piece_of_group(self.like, self.first, start, None, mask), contents };
            }
            // The gap after the last element may not exist, so the last vector starts that much earlier.
            let early = (start + width).saturating_sub(extent);
            contents.rotate_right(early as usize);
            Holder { value: draft.part_of_group(self.like, self.first, start - early, extent), contents }
        };
        let holders: Vec<_> = self.pieces().into_iter().map(holder).collect();
        let loaded = draft.route(&holders, &self.members().map(|field| self.field(field)).collect::<Vec<_>>());
        (0..=last).map(|field| loaded[self.members().filter(|&member| member < field).count()]).collect()
    }

    /// `stored` has a vector for each member.
    pub fn store(&self, draft: &mut Draft, stored: &[Option<ValueId>]) {
        let holder =
            |(field, &value): (u32, &Option<ValueId>)| Some(Holder { value: value?, contents: self.field(field) });
        let holders: Vec<_> = (0..).zip(stored).filter_map(holder).collect();
        let (starts, pieces): (Vec<_>, Vec<_>) = self.pieces().into_iter().unzip();
        let mut all: Vec<_> = starts.into_iter().zip(draft.route(&holders, &pieces)).zip(&pieces).collect();
        all.sort_by_key(|((start, _), _)| *start);
        for ((start, value), contents) in all {
            let mask = self.mask(draft, contents);
            draft.piece_of_group(self.like, self.first, start, Some(value), mask);
        }
    }
}
