//! How long a tree keeps each copy of an expanded scalar alive.

use super::tree::{Band, BandKind, Tree};
use crate::math::{Affine, LoopId, Var};
use crate::scop::{Access, StmtId};

/// The counters that pick a variable's copy: its first subscripts, which all of its uses share.
pub fn copy_counters(uses: &[(StmtId, &Access)]) -> Vec<LoopId> {
    let shared = |(dim, subscript): (usize, &Affine)| match subscript.as_var() {
        Some(Var::Iter(counter)) if uses.iter().all(|(_, other)| other.subscripts[dim] == *subscript) => Some(counter),
        _ => None,
    };
    uses[0].1.subscripts.iter().enumerate().map_while(shared).collect()
}

/// Whether `tree` is a split that puts all uses of each copy on one side.
pub fn divides_copies(tree: &Tree, counters: &[LoopId], users: &[StmtId]) -> bool {
    let Tree::Split(conditions, _) = tree else { return false };
    let own: Vec<_> = conditions.iter().filter(|(statement, _)| users.contains(statement)).map(|own| &own.1).collect();
    let is_foreign = |var| matches!(var, Var::Iter(counter) if !counters.contains(&counter));
    !counters.is_empty()
        && own.iter().all(|condition| *condition == own[0] && !condition.expression().any_var(&is_foreign))
}

/// Whether one iteration of a band holds all uses of each copy.
pub fn holds_copies(band: &Band, counters: &[LoopId], users: &[StmtId]) -> bool {
    let place = band.axis.of(users[0]);
    let is_foreign = |var| matches!(var, Var::Iter(counter) if !counters.contains(&counter));
    let agrees =
        |user: &StmtId| band.axis.position(*user) == &place.position && band.axis.of(*user).counter == place.counter;
    !place.position.any_var(&is_foreign) && users.iter().all(agrees)
}

/// The outermost bands that hold the copies, and the subtree inside them.
pub fn lifetime<'t>(mut tree: &'t Tree, counters: &[LoopId], users: &[StmtId]) -> (Vec<&'t Band>, &'t Tree) {
    let mut above = Vec::new();
    loop {
        if let Tree::Band(band, _) = tree {
            if !holds_copies(band, counters, users) {
                return (above, tree);
            }
            above.push(band);
        }
        match tree.children().iter().filter(|child| users.iter().any(|&user| child.contains(user))).collect::<Vec<_>>()
            [..]
        {
            [only] if users.iter().all(|&user| only.contains(user)) => tree = only,
            _ => return (above, tree),
        }
    }
}

/// How many values of a variable's subscript are alive at once, if that moves in step with the loop that `tree` starts
/// with. Values so far apart are used in different iterations, and may share their place.
pub fn rolling_window(tree: &Tree, uses: &[(StmtId, &Access)], dim: usize) -> Option<i64> {
    let Tree::Band(band, _) = tree else { return None };
    let is_across_rows = matches!(band.kind, BandKind::Serial | BandKind::Tile | BandKind::Jam) && !band.is_parallel;
    let lead = |(user, access): &(StmtId, &Access)| (&access.subscripts[dim] - band.axis.position(*user)).as_constant();
    let leads = uses.iter().map(lead).collect::<Option<Vec<_>>>()?;
    let window = leads.iter().max()? - leads.iter().min()? + band.step;
    (is_across_rows && dim + 1 < uses[0].1.subscripts.len()).then_some(window)
}
