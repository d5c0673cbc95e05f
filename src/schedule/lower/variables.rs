//! Contracts each expanded scalar to the copies that the schedule keeps alive at once.

use super::storage::Extent;
use super::{Job, Lowering, Obstacle};
use crate::math::{Affine, LoopId, Polyhedron, Var};
use crate::plain::Scalar;
use crate::program::{Item, Run};
use crate::schedule::lifetime::{copy_counters, divides_copies, lifetime, rolling_window};
use crate::schedule::tree::{Band, BandKind, Tree};
use crate::scop::{Access, ArrayId, Body, StmtId, Storage};

/// The subscripts to which each use of a variable adds its own last ones, each with the length at which it rolls over.
type Tail = Vec<(usize, Option<i64>)>;

impl Lowering<'_> {
    /// Rewrites the jobs' accesses to variables, and returns what must run last to hand over live-out values.
    /// A variable whose copies a split further down divides is left for each side of that split.
    pub(super) fn place_variables(&mut self, tree: &Tree, jobs: &mut [Job]) -> Result<Vec<Item>, Obstacle> {
        let mut epilogue = Vec::new();
        for variable in (0..self.scop.arrays.len()).map(ArrayId) {
            let Storage::Variable(ty) = self.scop[variable].storage else { continue };
            let uses = jobs.iter().flat_map(|job| job.body.accesses().map(|(_, access)| (job.statement, access)));
            let uses: Vec<_> = uses.filter(|(_, access)| access.array == variable).collect();
            let Some(&(_, original)) = uses.first() else { continue };
            let (original, mut users) = (original.clone(), uses.iter().map(|&(user, _)| user).collect::<Vec<_>>());
            users.dedup();
            let Some((placed, tail)) = self.place(tree, &uses, ty, &users)? else { continue };
            for access in jobs.iter_mut().flat_map(|job| &mut job.body.nodes).filter_map(|node| node.access_mut()) {
                if access.array == variable {
                    let own = std::mem::replace(access, placed.clone()).subscripts;
                    for (&(dim, window), own) in tail.iter().rev().zip(own.iter().rev()) {
                        let index = &access.subscripts[dim] + own;
                        access.subscripts[dim] = window.map_or(index.clone(), |window| index.modulo(window));
                    }
                }
            }
            if self.scop.live_outs.iter().any(|live_out| live_out.variable == variable) {
                let body = Body::copy(placed, original, ty, self.scop.region.location);
                epilogue.push(Item::Run(Run { guard: Polyhedron::default(), body, origin: users[0] }));
            }
        }
        Ok(epilogue)
    }

    /// The access that stands for a variable.
    fn place(
        &mut self,
        tree: &Tree,
        uses: &[(StmtId, &Access)],
        ty: Scalar,
        users: &[StmtId],
    ) -> Result<Option<(Access, Tail)>, Obstacle> {
        let original = uses[0].1;
        let mut counters = copy_counters(uses);
        let tail_dims = counters.len()..original.subscripts.len();
        // A value that leaves the region outlives every band, even one that holds all of its statements.
        let is_live_out = self.scop.live_outs.iter().any(|live_out| live_out.variable == original.array);
        let (inner, below) = if is_live_out { (Vec::new(), tree) } else { lifetime(tree, &counters, users) };
        if divides_copies(below, &counters, users) {
            return Ok(None);
        }
        let open: Vec<_> = self.open.iter().map(|open| open.band.clone()).collect();
        let above: Vec<_> = open.iter().chain(inner).collect();
        let counter_of = |band: &Band| band.axis.of(users[0]).counter;
        let strips: Vec<_> = above.iter().filter(|band| band.is_strip() && counter_of(band).is_some()).collect();
        counters
            .retain(|&counter| !above.iter().any(|band| band.fixes_position() && counter_of(band) == Some(counter)));

        let is_written =
            |user: &StmtId| self.scop[*user].body.stores().any(|(_, access)| access.array == original.array);
        let is_written_by_threads = below.nodes().into_iter().any(|node| {
            matches!(node, Tree::Band(band, _) if band.is_parallel)
                && users.iter().any(|user| is_written(user) && node.contains(*user))
        });
        let name = self.scop[original.array].name.clone();
        let windows: Vec<_> = tail_dims.clone().map(|dim| rolling_window(below, uses, dim)).collect();
        let mut tail = 0..0;
        let placed = if counters.is_empty() && tail_dims.is_empty() && !is_written_by_threads {
            self.register(name, ty, strips.iter().map(|strip| Var::Lane(strip.coord).into()).collect())
        } else {
            // The counter that vectors run along goes last, so that they are contiguous.
            let is_wide = |band: &&Band| matches!(band.kind, BandKind::Vector { .. } | BandKind::Innermost { .. });
            let wide: Vec<_> = below.bands().into_iter().filter(is_wide).flat_map(|band| band.axis.0.iter()).collect();
            let wideness = |counter: LoopId| {
                wide.iter().filter(|place| users.contains(&place.statement) && place.counter == Some(counter)).count()
            };
            counters.sort_by_key(|&counter| wideness(counter));
            let mut extents =
                counters.iter().map(|&counter| self.extent(counter, users, &above)).collect::<Result<Vec<_>, _>>()?;
            let first = counters.iter().filter(|&&counter| wideness(counter) == 0).count();
            tail = first..first + tail_dims.len();
            for ((at, dim), window) in tail.clone().zip(tail_dims).zip(&windows) {
                let values: Vec<_> =
                    uses.iter().map(|&(user, access)| (user, access.subscripts[dim].clone())).collect();
                let (least, length) = window.map_or_else(|| self.span(&values), |rows| Ok((0.into(), rows.into())))?;
                extents.insert(at, Extent { index: -least, length });
            }
            for strip in strips {
                let lane = Extent {
                    index: Affine::from(Var::Lane(strip.coord)) - Var::First(strip.coord),
                    length: strip.step.into(),
                };
                if strip.kind == BandKind::Jam {
                    extents.insert(0, lane);
                    tail = tail.start + 1..tail.end + 1;
                } else {
                    extents.push(lane);
                }
            }
            self.scratch(name, ty, &extents, true)
        };
        self.private.extend(above.iter().any(|band| band.is_parallel).then_some(placed.array));
        Ok(Some((placed, tail.zip(windows).collect())))
    }
}
