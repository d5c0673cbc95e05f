//! Turns a checked tree into loops with bounds, guards and storage.

mod carried;
mod pack;
mod promote;
mod searches;
mod storage;
mod variables;

use rustc_hash::FxHashMap;

use super::cost::Model;
use super::obstacle::Obstacle;
use super::range::Range;
use super::tree::{Band, BandKind, Tree};
use crate::isl::Solver;
use crate::math::{Affine, Constraint, Coord, Polyhedron, Term, Var};
use crate::plain::Lanes;
use crate::program::{Item, Loop, LoopKind, Program, Run};
use crate::scop::{ArrayId, Body, Hints, Scop, StmtId, Storage};

/// A statement on its way down the tree.
#[derive(Clone)]
struct Job {
    statement: StmtId,
    /// Over the source's counters and the tree's coordinates.
    body: Body,
    /// Over the source's counters and the program's coordinates.
    instances: Polyhedron,
}

/// A band that is being lowered, and the loop that it has become.
struct Open {
    band: Band,
    coord: Coord,
}

impl Open {
    /// The equality between the loop's coordinate, or lane, and the position that fixes a counter.
    fn placement(&self, statement: StmtId) -> impl Iterator<Item = Constraint> {
        let (place, own) = (
            self.band.axis.of(statement),
            if self.band.is_strip() { Var::Lane(self.coord) } else { Var::Coord(self.coord) },
        );
        (self.band.fixes_position() && place.counter.is_some())
            .then(|| Constraint::equal(own, &place.position))
            .into_iter()
            .flatten()
    }
}

struct Lowering<'a> {
    model: &'a Model<'a>,
    solver: &'a Solver,
    scop: Scop,
    /// The condition on which each parallel band uses threads.
    thread_conditions: &'a [(Coord, Constraint)],
    open: Vec<Open>,
    /// Vector strips that must start a whole number of strips from a tile's start, as their pack does.
    anchors: FxHashMap<Coord, Coord>,
    /// The arrays of which each thread needs its own copy.
    private: Vec<ArrayId>,
    loop_count: usize,
}

/// `scop` is the model's own, with any parameters that the thread conditions need.
pub fn lower(
    scop: Scop,
    tree: &Tree,
    thread_conditions: &[(Coord, Constraint)],
    model: &Model,
    solver: &Solver,
) -> Result<Program, Obstacle> {
    let job = |statement: StmtId| Job {
        statement,
        body: scop[statement].body.clone(),
        instances: scop[statement].domain.clone(),
    };
    let mut jobs: Vec<_> = scop.statement_ids().map(job).collect();
    let known = scop.context.clone();
    let (open, anchors, private) = Default::default();
    let mut lowering = Lowering { model, solver, scop, thread_conditions, open, anchors, private, loop_count: 0 };
    let epilogue = lowering.place_variables(tree, &mut jobs)?;
    let mut items = lowering.items(tree, &jobs, &known)?;
    items.extend(epilogue);
    for array in &mut lowering.scop.arrays {
        if let Storage::Variable(ty) = array.storage {
            array.storage = Storage::Register(ty);
        }
    }
    lowering.promote(&mut items, &known, &[], false)?;
    lowering.annotate(&mut items, &known)?;
    Ok(Program { scop: lowering.scop, items })
}

impl Lowering<'_> {
    /// The program's expression for one of the tree's variables.
    fn rename(&self, var: Var) -> Option<Affine> {
        let (Var::Coord(coord) | Var::First(coord) | Var::Last(coord) | Var::Lane(coord)) = var else { return None };
        let open = self.open.iter().rfind(|open| open.band.coord == coord)?;
        Some(match var {
            Var::Lane(_) => Var::Lane(open.coord).into(),
            Var::First(_) if open.band.is_strip() => Var::First(open.coord).into(),
            Var::Last(_) if open.band.is_strip() => Var::Last(open.coord).into(),
            Var::Last(_) => Affine::from(Var::Coord(open.coord)) + (open.band.step - 1),
            _ => Var::Coord(open.coord).into(),
        })
    }

    /// The jobs with statements in `tree`, each narrowed by constraints over the tree's variables.
    fn narrow<C: IntoIterator<Item = Constraint>>(
        &self,
        jobs: &[Job],
        tree: &Tree,
        constraints: impl Fn(StmtId) -> C,
    ) -> Vec<Job> {
        let narrow = |job: &Job| {
            let renamed =
                constraints(job.statement).into_iter().map(|constraint| constraint.map(&|var| self.rename(var)));
            Job { instances: job.instances.with(renamed), ..job.clone() }
        };
        jobs.iter().filter(|job| tree.contains(job.statement)).map(narrow).collect()
    }

    /// `known` is what the loops around the items guarantee.
    fn items(&mut self, tree: &Tree, jobs: &[Job], known: &Polyhedron) -> Result<Vec<Item>, Obstacle> {
        let mut items = Vec::new();
        match tree {
            Tree::Leaf(..) => {
                for job in jobs {
                    items.extend(self.run(job, known)?);
                }
            }
            Tree::Sequence(children) => {
                for child in children {
                    items.extend(self.items(child, &self.narrow(jobs, child, |_| []), known)?);
                }
            }
            Tree::Band(band, body) => items.extend(self.band(band, body, jobs, known)?),
            Tree::Lanes(strip, body) => {
                let open = self.open.iter().rfind(|open| open.band.coord == *strip);
                let open = open.ok_or(Obstacle::Malformed("lanes outside their strip"))?;
                let jobs =
                    self.narrow(jobs, body, |own| Constraint::equal(Var::Lane(*strip), open.band.axis.position(own)));
                let of = open.coord;
                items.push(Item::Lanes { of, body: self.items(body, &jobs, known)? });
            }
            Tree::Split(conditions, sides) => {
                for (side, is_first) in sides.iter().zip([true, false]) {
                    let condition = |own| {
                        let found = conditions.iter().find(|(statement, _)| *statement == own);
                        found.map(|(_, condition)| if is_first { condition.clone() } else { condition.negated() })
                    };
                    let mut jobs = self.narrow(jobs, side, condition);
                    self.place_variables(side, &mut jobs)?;
                    items.extend(self.items(side, &jobs, known)?);
                }
            }
            Tree::Pack(operands, body) => {
                let mut jobs = jobs.to_vec();
                for job in &mut jobs {
                    items.extend(self.pack(job, operands, body, known)?);
                }
                items.extend(self.items(body, &jobs, known)?);
            }
        }
        Ok(items)
    }

    fn band(&mut self, band: &Band, body: &Tree, jobs: &[Job], known: &Polyhedron) -> Result<Option<Item>, Obstacle> {
        let coord = Coord(self.loop_count);
        let placed =
            |job: &Job| job.instances.with(Constraint::equal(Var::Coord(coord), band.axis.position(job.statement)));
        let range = Range::of(&jobs.iter().map(placed).collect::<Vec<_>>(), Var::Coord(coord), known, self.solver)?;
        let Some(Range { mut lower, upper, entry, .. }) = range else { return Ok(None) };
        self.loop_count += 1;
        if let Some(start) = self.anchors.get(&band.coord).and_then(|&tile| self.rename(Var::First(tile))) {
            lower = lower.map(&|bound| (bound - &start).floor(band.step) * band.step + &start);
        }
        let places = jobs.iter().map(|job| band.axis.of(job.statement));
        let hints = places.clone().filter_map(|place| Some(self.scop[place.counter?].hints));
        let place = places.min_by_key(|place| (place.counter.is_none(), place.position.is_invariant()));
        let (counter, position) = place.map(|place| (place.counter, place.position.clone())).unwrap_or_default();
        let source = counter.map(|counter| &self.scop[counter]);
        let kind = match band.kind {
            _ if band.is_parallel => {
                let condition = self.thread_conditions.iter().find(|(own, _)| *own == band.coord);
                let condition = condition.ok_or(Obstacle::Malformed("a parallel loop without a condition"))?;
                LoopKind::Parallel { private: Vec::new(), only_if: condition.1.clone() }
            }
            BandKind::Serial | BandKind::Tile => LoopKind::Serial,
            BandKind::Innermost { .. } => {
                let hints =
                    if band.asked == Hints::default() { hints.fold(band.asked, Hints::merged) } else { band.asked };
                LoopKind::Innermost { carried: Vec::new(), hints }
            }
            BandKind::Jam => LoopKind::Strip { vector: None },
            BandKind::Vector { lanes } => LoopKind::Strip { vector: Some(Lanes::fixed(lanes as u32)) },
        };
        let location = source.and_then(|source| source.location).or(self.scop.region.location);
        let mut new =
            Loop { coord, lower, upper, step: band.step, entry, kind, body: Vec::new(), location, counter, position };
        self.open.push(Open { band: band.clone(), coord });
        let mut jobs = self.narrow(jobs, body, |own| band.holds(band.axis.position(own)));
        for job in jobs.iter_mut().filter(|_| band.step == 1 && band.kind == BandKind::Serial) {
            // A loop over tile numbers bounds the loops inside it only once its quotient is multiplied out.
            let position = band.axis.position(job.statement);
            if let ([(quotient @ Term::Floor(..), 1)], 0) = (position.terms(), position.constant) {
                job.instances = job.instances.name_quotient(quotient, Var::Coord(coord)).without_lone_quotients();
            }
        }
        new.body = self.items(body, &jobs, &known.intersect(&new.facts()))?;
        self.open.pop();
        Ok(Some(Item::Loop(new)))
    }

    fn run(&self, job: &Job, known: &Polyhedron) -> Result<Option<Item>, Obstacle> {
        let (mut instances, mut body) =
            (job.instances.clone(), job.body.without_dead_nodes().map(&|var| self.rename(var)));
        let mut placed: Polyhedron = self.open.iter().flat_map(|open| open.placement(job.statement)).collect();
        while instances.vars().iter().any(|var| matches!(var, Var::Iter(_))) {
            let counters: Vec<_> = instances.vars().into_iter().filter(|var| matches!(var, Var::Iter(_))).collect();
            let pinned = |by: &Polyhedron| counters.iter().find_map(|&counter| Some((counter, by.solve(counter)?)));
            // The domain may pin a counter as well, but the loops' own coordinates keep the subscripts regular.
            let (counter, value) = pinned(&placed)
                .or_else(|| pinned(&instances))
                .ok_or(Obstacle::Malformed("a counter that no loop fixes"))?;
            body = body.map(&|var| (var == counter).then(|| value.clone()));
            (instances, placed) = (instances.substitute(counter, &value), placed.substitute(counter, &value));
        }
        if self.solver.is_empty(&instances.intersect(known))? {
            return Ok(None);
        }
        Ok(Some(Item::Run(Run { guard: self.solver.gist(&instances, known)?, body, origin: job.statement })))
    }
}
