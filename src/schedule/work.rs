//! Conditions on sizes, for whether there is enough work to repay threads.

use super::guess::{differences, spans};
use super::script::{Expr, Names};
use super::shape::Shape;
use super::tree::Tree;
use crate::math::{Affine, Bound, Constraint, LoopId, Var};
use crate::scop::{Scop, Statement, StmtId};

/// The leaf with the most instances.
pub fn hottest(tree: &Tree) -> Option<(StmtId, &Shape)> {
    let leaves = tree
        .nodes()
        .into_iter()
        .filter_map(|node| if let Tree::Leaf(own, shape) = node { Some((*own, &**shape)) } else { None });
    leaves.max_by(|a, b| a.1.count.total_cmp(&b.1.count))
}

/// The number of values that a counter takes in one run of its loop, at most, as a bound over parameters.
fn length(scop: &Scop, statement: StmtId, counter: LoopId) -> Option<Bound> {
    let (Statement { domain, loops, .. }, var) = (&scop[statement], Var::Iter(counter));
    let mut spans = spans(&scop[statement], counter);
    // In a band matrix, both ends move with the outer counter, and each run is far shorter than the whole range.
    if loops.last() == Some(&counter) {
        let widths = differences(&domain.upper_bounds(var), &domain.lower_bounds(var));
        spans.extend(widths.into_iter().filter(|width| width.is_invariant() && width.as_constant().is_none()));
    }
    let known = domain.project(&Var::is_param).intersect(&scop.context);
    for span in spans.clone() {
        if spans.iter().any(|other| *other != span && known.plainly_implies(&Constraint::at_most(other, &span))) {
            spans.retain(|other| *other != span);
        }
    }
    (!spans.is_empty()).then(|| Bound::min(spans.into_iter().map(|span| span + 1)))
}

/// The condition that the lengths of a statement's loops, each up to a cap, multiply to `least` or more; nothing if they
/// always do.
pub fn enough(scop: &Scop, names: &Names, statement: StmtId, caps: &[(LoopId, i64)], least: f64) -> Option<Expr> {
    let capped = |&(counter, cap): &(LoopId, i64)| {
        let cap = (cap < least as i64).then(|| Affine::from(cap).into());
        length(scop, statement, counter).map(|length| Bound::min([length].into_iter().chain(cap)))
    };
    let lengths: Vec<_> = caps.iter().filter(|&&(_, cap)| cap > 1).filter_map(capped).collect();
    names.write_volume(&lengths, least as i64)
}
