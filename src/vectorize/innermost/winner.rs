//! Finds, among the lanes of a selection, the one whose choice the scalar loop would have made.
//!
//! Every lane of every part searches on its own, and notes the counter's value at the start of the vector iteration in
//! which it last chose. With the lane's place in that iteration, this gives the time of its choice.

use super::carried::Carry;
use super::lanes::{Kernel, Width};
use super::selection::{EQUAL, Key, UNORDERED};
use crate::math::Affine;
use crate::plain::Scalar;
use crate::scop::{Binary, Comparison, Node, Op};
use crate::vectorize::combiner::Combiner;
use crate::vectorize::draft::Draft;
use crate::vectorize::role::Role;
use crate::vectorize::widen::{Span, Widener};
use crate::vectorize::{Slot, ValueId, lane_count};

/// Times before and after all iterations, to which a lane's place can be added.
pub const NEVER: i64 = i64::MIN;
const AFTER_ALL: i64 = i64::MAX / 2;

/// For each lane of a part, how many iterations after the first of its vector iteration it comes.
fn places(draft: &mut Draft, width: Width, part: usize) -> ValueId {
    let (first, one) = (draft.affine(lane_count(width.lanes) * part as i64), draft.number(1));
    draft.sequence(first, one, width.lanes)
}

/// Combines vectors lane by lane.
fn across(draft: &mut Draft, combiner: Combiner, parts: &[ValueId]) -> ValueId {
    let (op, ty) = (combiner.operations().0, draft[parts[0]].ty);
    parts[1..].iter().fold(parts[0], |all, &part| draft.compute(op.clone(), &[all, part], ty))
}

fn over_all(draft: &mut Draft, combiner: Combiner, parts: &[ValueId]) -> ValueId {
    let vector = across(draft, combiner, parts);
    draft.reduce(combiner, vector)
}

/// `maxnum` may make a NaN of a number and a signalling NaN.
fn quieted(draft: &mut Draft, value: ValueId) -> ValueId {
    let is_nan = draft.compute(Op::CompareReal(UNORDERED), &[value, value], Scalar::BOOL);
    let quiet = draft.constant(draft[value].ty.real(f64::NAN));
    draft.select(is_nan, quiet, value)
}

impl Kernel<'_> {
    /// Takes every member's value from the lane with the best key, and among those from the one that the scalar loop
    /// would have kept. Lanes that never chose agree in everything.
    pub(super) fn finish_selection(&self, after: &mut Draft, leader: usize, key: Option<Key>, width: Width) {
        let (parts, lanes) = (0..width.parts as usize, width.lanes);
        let partials = |after: &mut Draft, at: usize| -> Vec<_> {
            let ty = self.cell_type(&self.flat.cells[at]);
            parts.clone().map(|part| after.read(Slot::Partial(at, part), ty, lanes)).collect()
        };
        let starts: Vec<_> =
            parts.clone().map(|part| after.read(Slot::Selected(leader, part), Scalar::INDEX, lanes)).collect();
        // Most rows of a grid have nothing better, and the next one then need not wait for all of this.
        let (latest, never) = (across(after, Combiner::SMax, &starts), after.number(NEVER));
        let has_chosen = after.compare(Comparison::Ne, latest, never);
        let has_chosen = after.compute(Op::Freeze, &[has_chosen], Scalar::BOOL);
        after.when = Some(after.reduce(Combiner::Or, has_chosen));
        let time_of = |(part, &start)| {
            let places = places(after, width, part);
            after.binary(Binary::Add, start, places)
        };
        let times: Vec<_> = starts.iter().enumerate().map(time_of).collect();
        let (last_wins, mut candidates) = (key.is_none_or(|key| key.last_wins), times.clone());
        if let Some(key) = key {
            let mut keys = partials(after, key.cell);
            keys.iter_mut().filter(|_| key.mixes_nans).for_each(|own| *own = quieted(after, *own));
            let best = over_all(after, key.best, &keys);
            let worst = after.number(if last_wins { i64::MIN } else { i64::MAX });
            for (candidate, own) in candidates.iter_mut().zip(keys) {
                let is_best = if after[own].ty.float_bits().is_some() {
                    // The best is a NaN only if all are.
                    let is_equal = after.compute(Op::CompareReal(EQUAL), &[own, best], Scalar::BOOL);
                    let is_nan = after.compute(Op::CompareReal(UNORDERED), &[best, best], Scalar::BOOL);
                    after.binary(Binary::Or, is_equal, is_nan)
                } else {
                    after.compare(Comparison::Eq, own, best)
                };
                *candidate = after.select(is_best, *candidate, worst);
            }
        }
        let time = over_all(after, if last_wins { Combiner::SMax } else { Combiner::SMin }, &candidates);
        let winners: Vec<_> = times.into_iter().map(|own| after.compare(Comparison::Eq, own, time)).collect();
        let is_winner = across(after, Combiner::Or, &winners);
        for (at, carry) in self.carries.iter().enumerate() {
            if matches!(*carry, Carry::Selection { leader: other, .. } if other == leader) {
                let values = partials(after, at);
                let others = values.iter().zip(&winners).skip(1);
                let values = others.fold(values[0], |rest, (&own, &wins)| after.select(wins, own, rest));
                let value = after.last_lane(values, Some(is_winner));
                after.write(self.flat.slot(at), value);
            }
        }
        after.when = None;
    }

    /// Ends a vector iteration. If it has met a NaN, the lanes forget all that came before the last one.
    ///
    /// `parts` are the spans of the iteration, each with its new keys.
    pub(super) fn restart_at_nan(&self, widener: &mut Widener, key: Key, parts: &[(&Span, ValueId)], width: Width) {
        let test = Node::new(Op::CompareReal(UNORDERED), vec![key.new; 2], Scalar::BOOL, None);
        let nans_of = |&(span, new): &(&Span, ValueId)| {
            let is_nan = widener.node(&test, &|_| new, span);
            let is_nan = widener.draft.compute(Op::Freeze, &[is_nan], Scalar::BOOL);
            span.mask.map_or(is_nan, |mask| widener.draft.binary(Binary::And, is_nan, mask))
        };
        let nans: Vec<_> = parts.iter().map(nans_of).collect();
        widener.draft.as_part_of(Role::Selection, |draft| {
            draft.when = Some(over_all(draft, Combiner::Or, &nans));
            let (before_all, now) = (draft.number(-1), draft.affine(Affine::from(self.counter)));
            let nan = draft.constant(draft[parts[0].1].ty.real(f64::NAN));
            let losing = draft.number(if key.last_wins { NEVER } else { AFTER_ALL });
            let places: Vec<_> = (0..parts.len()).map(|part| places(draft, width, part)).collect();
            let marked: Vec<_> =
                nans.iter().zip(&places).map(|(&nan, &at)| draft.select(nan, at, before_all)).collect();
            let last = over_all(draft, Combiner::SMax, &marked);
            for (part, (&(span, new), &place)) in parts.iter().zip(&places).enumerate() {
                let is_late = draft.compare(Comparison::Sge, place, last);
                let counts = draft.both(span.mask, Some(is_late)).unwrap_or(is_late);
                let (kept, time) = (draft.select(counts, new, nan), draft.select(counts, now, losing));
                draft.write(Slot::Partial(key.cell, part), kept);
                draft.write(Slot::Selected(key.cell, part), time);
            }
            draft.when = None;
        });
    }
}
