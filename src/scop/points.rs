//! Sources and probes: cells or lines at given places of a grid, which each time step touches between its sweeps.

use super::premises::Premises;
use super::{Hazard, Rejection, Statement};
use crate::math::{Affine, Constraint, Polyhedron, Var};

/// How far outside the swept part of its grid a point may be, as on a border.
const MARGIN: i64 = 4;

/// Assumes that they lie in the grid, so that a loop over its rows can take them along without scanning any further.
pub fn assume_points_in_grid(premises: &mut Premises, statements: &[Statement]) -> Result<(), Rejection> {
    let is_size = |var: Var| statements.iter().any(|statement| statement.domain.vars().contains(&var));
    for sweep in statements.iter().filter(|sweep| sweep.loops.len() > 2) {
        let time = Var::Iter(sweep.loops[0]);
        let is_between =
            |other: &&Statement| other.loops.len() < sweep.loops.len() && other.loops.first() == sweep.loops.first();
        for (_, swept) in sweep.body.stores().filter(|(_, to)| to.subscripts.iter().all(|it| it.slope(time) != Some(1)))
        {
            let points = statements.iter().filter(is_between).flat_map(|other| other.body.accesses());
            for (_, point) in points.filter(|(_, point)| point.array == swept.array) {
                for (place, moving) in point.subscripts.iter().zip(&swept.subscripts) {
                    let is_given = place.is_invariant() && place.vars().into_iter().any(|var| !is_size(var));
                    if is_given && is_repeated(statements, time) {
                        assume_near(premises, place, sweep.domain.range(moving, &Var::is_param))?;
                    }
                }
            }
        }
    }
    Ok(())
}

/// Whether a loop repeats the sweeps inside it over the same cells.
fn is_repeated(statements: &[Statement], time: Var) -> bool {
    statements.iter().filter(|sweep| sweep.loops.len() > 2).all(|Statement { domain, .. }| {
        let is_inner = |var: Var| var != time && !var.is_param();
        domain.constraints().iter().all(|it| !it.expression().mentions(time) || !it.expression().any_var(&is_inner))
    })
}

fn assume_near(
    premises: &mut Premises,
    place: &Affine,
    (firsts, lasts): (Vec<Affine>, Vec<Affine>),
) -> Result<(), Rejection> {
    let ([first], [last]) = (&firsts[..], &lasts[..]) else { return Ok(()) };
    if (last - first).as_constant().is_some_and(|span| span <= MARGIN) {
        return Ok(());
    }
    for outside in [Constraint::less(place + MARGIN, first), Constraint::less(last + MARGIN, place)] {
        if !premises.implies(&Polyhedron::default(), &outside)? {
            premises.never(&Polyhedron::from_iter([outside]), Hazard::OtherPath)?;
        }
    }
    Ok(())
}
