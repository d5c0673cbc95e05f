//! Recognizes searches: registers that keep their values or take new ones together, as a maximum and its position do.

use super::carried::Carry;
use super::flat::{Cell, Flat};
use crate::scop::{Binary, Comparison, NodeId, Op};
use crate::vectorize::combiner::Combiner;
use crate::vectorize::real::NO_NANS;

/// The bits of an `fcmp` predicate.
pub const EQUAL: u8 = 1;
const GREATER: u8 = 2;
const LESS: u8 = 4;
pub const UNORDERED: u8 = 8;

/// The cell with which a selection compares the new value.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Key {
    pub cell: usize,
    pub new: NodeId,
    /// The reduction that finds the best key.
    pub best: Combiner,
    /// A value that equals the best replaces it.
    pub last_wins: bool,
    /// A NaN replaces the key, and the next value replaces that, as with `best > x ? best : x`.
    pub restarts_at_nan: bool,
    /// Some lanes may end with a NaN while others have a number.
    pub mixes_nans: bool,
}

/// For a cell that keeps its value or takes another: the condition, when it takes the other, and that other.
fn choice(flat: &Flat, cell: &Cell) -> Option<(NodeId, bool, NodeId)> {
    let node = &flat.body[cell.outgoing?];
    match (&node.op, &node.operands[..]) {
        (Op::Select, &[condition, new, old]) if Some(old) == cell.incoming => Some((condition, true, new)),
        (Op::Select, &[condition, old, new]) if Some(old) == cell.incoming => Some((condition, false, new)),
        _ => None,
    }
}

pub fn selection(flat: &Flat, at: usize) -> Option<Carry> {
    let (condition, replaces_if, _) = choice(flat, &flat.cells[at])?;
    let follows = |&at: &usize| {
        choice(flat, &flat.cells[at]).is_some_and(|(other, when, _)| (other, when) == (condition, replaces_if))
    };
    let members: Vec<_> = (0..flat.cells.len()).filter(follows).collect();
    let selects: Vec<_> = members.iter().filter_map(|&member| flat.cells[member].outgoing).collect();
    let (key, tests) = members.iter().find_map(|&member| key(flat, member)).unzip();
    let tests = tests.unwrap_or_default();
    // A lane's own choices mean nothing until the lanes are combined, so nothing else may see them.
    let is_private = |(&member, &select): (&usize, &NodeId)| {
        let is_key = key.is_some_and(|key| key.cell == member);
        let is_hidden = |old| {
            let is_replacement =
                choice(flat, &flat.cells[member]).is_some_and(|(_, _, new)| new == old) || old == condition;
            !is_replacement
                && flat.keepers(old) == 0
                && flat.users(old).all(|user| user == select || is_key && tests.contains(&user))
        };
        flat.cells[member].incoming.is_some_and(is_hidden)
            && flat.users(select).next().is_none()
            && flat.keepers(select) == 1
    };
    let is_contained = |&test: &NodeId| {
        let only_steers = |user| selects.contains(&user) && !flat.body[user].operands[1..].contains(&test);
        flat.keepers(test) == 0 && flat.users(test).all(|user| tests.contains(&user) || only_steers(user))
    };
    let is_alone = members.len() == 1 || key.is_none_or(|key| !key.restarts_at_nan);
    let is_sound = is_alone && tests.iter().all(is_contained) && members.iter().zip(&selects).all(is_private);
    is_sound.then_some(Carry::Selection { leader: members[0], condition, replaces_if, key })
}

/// The key, if the condition compares this cell's new value with its old one, and the nodes on the way from the old one
/// to that condition.
fn key(flat: &Flat, cell: usize) -> Option<(Key, Vec<NodeId>)> {
    let (old, (mut test, replaces_if, new)) = (flat.cells[cell].incoming?, choice(flat, &flat.cells[cell])?);
    let (reads_old, mut tests) = (|id: NodeId| flat.body.needed_by([id])[old.0], Vec::new());
    let mut skips_nans = false;
    // A further condition only takes some iterations out of the search. In Fortran's `maxval`, those with NaNs.
    while let Some([inner, other]) = flat.body.sides(test, Binary::And).find(|&[_, it]| replaces_if && !reads_old(it)) {
        skips_nans |= flat.body.asks_for_number(other, new);
        tests.push(std::mem::replace(&mut test, inner));
    }
    let is_swapped = flat.body[test].operands == [old, new];
    let (relation, combiners) =
        relation(flat, test).filter(|_| is_swapped || flat.body[test].operands == [new, old])?;
    let replaces = if replaces_if { relation } else { !relation };
    let is_greatest = match replaces & (GREATER | LESS) {
        GREATER => !is_swapped,
        LESS => is_swapped,
        _ => return None,
    };
    let mixes_nans = flat.body[old].ty.float_bits().is_some()
        && replaces & UNORDERED != 0
        && flat.body[test].fast_math & NO_NANS == 0;
    let restarts_at_nan = mixes_nans && !skips_nans;
    let (best, last_wins) = (combiners[usize::from(!is_greatest)], replaces & EQUAL != 0);
    let key = Key { cell, new, best, last_wins, restarts_at_nan, mixes_nans };
    (!restarts_at_nan || tests.is_empty()).then(|| (key, [tests, vec![test]].concat()))
}

/// The bits of a comparison as `fcmp` has them, and what finds the greatest and the least in its order.
fn relation(flat: &Flat, test: NodeId) -> Option<(u8, [Combiner; 2])> {
    use Comparison::*;
    let comparison = match flat.body[test].op {
        Op::CompareReal(predicate) => return Some((predicate, [Combiner::MaxNum, Combiner::MinNum])),
        Op::Compare(comparison) if flat.body[flat.body[test].operands[0]].ty.int_bits().is_some() => comparison,
        _ => return None,
    };
    let relation = match comparison {
        Sgt | Ugt => GREATER,
        Sge | Uge => GREATER | EQUAL,
        Slt | Ult => LESS,
        Sle | Ule => LESS | EQUAL,
        Eq | Ne => return None,
    };
    let is_signed = matches!(comparison, Sgt | Sge | Slt | Sle);
    Some((relation, if is_signed { [Combiner::SMax, Combiner::SMin] } else { [Combiner::UMax, Combiner::UMin] }))
}
