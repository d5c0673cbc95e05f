//! The range of a loop that several statements share. It may be too wide: each statement keeps a guard.

use super::{Job, Lowering, Obstacle};
use crate::math::{Affine, Bound, Constraint, Coord, Polyhedron, Var};
use crate::schedule::tree::Band;

impl Lowering<'_> {
    /// The least and greatest positions; `None` if no instance gets here.
    pub(super) fn bounds(
        &self,
        band: &Band,
        coord: Coord,
        jobs: &[Job],
        known: &Polyhedron,
    ) -> Result<Option<(Bound, Bound)>, Obstacle> {
        let var = Var::Coord(coord);
        let mut shadows: Vec<Polyhedron> = Vec::new();
        for job in jobs {
            let placed = job.instances.with(Constraint::equal(var, band.axis.position(job.statement)));
            self.solver.charge(40 * placed.constraints().len())?;
            let shadow = placed.project(&|var| !matches!(var, Var::Iter(_)));
            if !shadows.contains(&shadow) && !self.solver.is_empty(&shadow.intersect(known))? {
                shadows.push(shadow);
            }
        }
        if shadows.is_empty() {
            return Ok(None);
        }
        let lower = self.side(&shadows, known, &|constraint| constraint.lower_bound(var), true)?;
        let upper = self.side(&shadows, known, &|constraint| constraint.upper_bound(var), false)?;
        Ok(Some((lower, upper)))
    }

    fn side(
        &self,
        shadows: &[Polyhedron],
        known: &Polyhedron,
        bound: &dyn Fn(&Constraint) -> Option<Affine>,
        is_lower: bool,
    ) -> Result<Bound, Obstacle> {
        let limits = |shadow: &Polyhedron| {
            shadow.constraints().iter().filter(|limit| bound(limit).is_some()).cloned().collect::<Vec<_>>()
        };
        let tightest = |limits: &Polyhedron| -> Result<Bound, Obstacle> {
            let parts: Vec<_> = self.solver.gist(limits, known)?.constraints().iter().filter_map(bound).collect();
            match parts.is_empty() {
                true => Err(Obstacle::Shapeless),
                false => Ok(if is_lower { Bound::max(parts) } else { Bound::min(parts) }),
            }
        };
        let mut common = Polyhedron::default();
        for limit in shadows.iter().flat_map(limits) {
            let mut holds = !common.plainly_implies(&limit);
            for shadow in shadows {
                holds = holds && self.solver.implies(&shadow.intersect(known), &limit)?;
            }
            common.extend(holds.then_some(limit));
        }
        if !common.constraints().is_empty() {
            return tightest(&common);
        }
        let each = shadows
            .iter()
            .map(|shadow| tightest(&limits(shadow).into_iter().collect()))
            .collect::<Result<Vec<_>, _>>()?;
        Ok(if is_lower { Bound::min(each) } else { Bound::max(each) })
    }
}
