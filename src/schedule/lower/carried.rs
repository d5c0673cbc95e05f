//! Tells innermost loops which dependences they carry, and parallel loops which arrays each thread owns.

use super::{Lowering, Obstacle};
use crate::math::{Affine, Constraint, Coord, Polyhedron, Var};
use crate::program::{Carried, Item, LoopKind, Run};
use crate::schedule::dependence::{collision, collision_in_place, keep_offset};
use crate::scop::Storage;

impl Lowering<'_> {
    pub(super) fn annotate(&self, items: &mut [Item], known: &Polyhedron) -> Result<(), Obstacle> {
        for item in items {
            let own = match item {
                Item::Loop(own) => own,
                Item::Lanes { body, .. } => {
                    self.annotate(body, known)?;
                    continue;
                }
                Item::Run(_) => continue,
            };
            let known = known.intersect(&own.facts());
            let runs = || own.body.iter().flat_map(|item| item.runs(&known)).collect::<Vec<_>>();
            match &mut own.kind {
                LoopKind::Innermost { carried, .. } => *carried = self.carried(own.coord, &runs())?,
                LoopKind::Parallel { private, .. } => {
                    let runs = runs();
                    let is_used = |array| {
                        runs.iter().flat_map(|(run, _)| run.body.accesses()).any(|(_, access)| access.array == array)
                    };
                    private.extend(self.private.iter().filter(|&&array| is_used(array)));
                }
                LoopKind::Serial | LoopKind::Strip { .. } => {}
            }
            self.annotate(&mut own.body, &known)?;
        }
        Ok(())
    }

    fn carried(&self, coord: Coord, runs: &[(&Run, Polyhedron)]) -> Result<Vec<Carried>, Obstacle> {
        let (early, late) = (Var::Coord(coord), Var::Local(0));
        let later = |var| (var == early).then(|| Affine::from(late));
        let moves = |var| var == early;
        let is_written = |array| runs.iter().flat_map(|(run, _)| run.body.stores()).any(|(_, to)| to.array == array);
        let in_memory = |(at, run): (usize, &'_ Run)| {
            let accesses = run
                .body
                .accesses()
                .filter(|(_, access)| !matches!(self.scop[access.array].storage, Storage::Register(_)));
            accesses.map(|(node, _)| (at, node)).collect::<Vec<_>>()
        };
        let accesses: Vec<_> = runs.iter().map(|(run, _)| *run).enumerate().flat_map(in_memory).collect();
        self.solver.charge(accesses.len().pow(2))?;
        let mut carried = Vec::new();
        for &source in &accesses {
            for &sink in &accesses {
                let ((first, first_domain), (second, second_domain)) = (&runs[source.0], &runs[sink.0]);
                let (a, b) = (&first.body[source.1], &second.body[sink.1]);
                let is_steady =
                    || source.0 == sink.0 && keep_offset(&first.body, [source.1, sink.1], &moves, &is_written);
                let meeting = collision(a, b, &later)
                    .and_then(|anywhere| if is_steady() { collision_in_place(a, b, &later) } else { Some(anywhere) });
                let Some(meeting) = meeting else { continue };
                let pairs = meeting
                    .with([Constraint::less(early, late)])
                    .intersect(first_domain)
                    .intersect(&second_domain.map(&later));
                if !self.solver.is_empty(&pairs)? {
                    let least = pairs.range(&(Affine::from(late) - early), &|_| false).0;
                    carried.push(Carried {
                        source,
                        sink,
                        distance: least.iter().filter_map(Affine::as_constant).fold(1, i64::max),
                    });
                }
            }
        }
        Ok(carried)
    }
}
