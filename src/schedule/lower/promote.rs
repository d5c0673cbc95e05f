//! Keeps in registers the cells that a loop updates without moving.

use super::searches::{is_of_search, is_only_noted};
use super::{Lowering, Obstacle};
use crate::math::{Affine, Bound, Constraint, Coord, Polyhedron, Var};
use crate::plain::Scalar;
use crate::program::{Item, Loop, LoopKind, Run};
use crate::schedule::dependence::collision;
use crate::schedule::operands::is_read_anyway;
use crate::scop::{Access, Body, Cast, Comparison, Node, Op, Storage};

/// A strip around a loop, whose lanes are inside it.
#[derive(Clone, Copy)]
pub struct Strip {
    coord: Coord,
    is_vector: bool,
}

impl Lowering<'_> {
    pub(super) fn promote(
        &mut self,
        items: &mut Vec<Item>,
        known: &Polyhedron,
        strips: &[Strip],
        is_threaded: bool,
    ) -> Result<(), Obstacle> {
        for mut item in std::mem::take(items) {
            let mut stores = Vec::new();
            while let Some((cell, guard)) = self.promotable(&item, known, strips)? {
                let [load, store] = self.move_to_register(&mut item, &cell, guard, strips, is_threaded);
                items.push(load);
                stores.push(store);
            }
            match &mut item {
                Item::Loop(own) => {
                    let (known, mut strips) = (known.intersect(&own.facts()), strips.to_vec());
                    if let LoopKind::Strip { vector } = own.kind {
                        strips.push(Strip { coord: own.coord, is_vector: vector.is_some() });
                    }
                    let is_threaded = is_threaded || matches!(own.kind, LoopKind::Parallel { .. });
                    self.promote(&mut own.body, &known, &strips, is_threaded)?;
                }
                Item::Lanes { of, body } => {
                    let strips: Vec<_> = strips.iter().copied().filter(|strip| strip.coord != *of).collect();
                    self.promote(body, known, &strips, is_threaded)?;
                }
                Item::Run(_) => {}
            }
            items.push(item);
            items.extend(stores);
        }
        Ok(())
    }

    /// A store of a loop whose cell can live in a register throughout, and where the loop stores to it at all.
    fn promotable(
        &self,
        item: &Item,
        known: &Polyhedron,
        strips: &[Strip],
    ) -> Result<Option<(Node, Polyhedron)>, Obstacle> {
        let loops = item.loops();
        // Only where bounds are conjunctions do the loops' facts say exactly where a run runs.
        let is_exact = |own: &&Loop| {
            let is_flat = |bound: &Bound| {
                bound.parts().len() == 1
                    || matches!(bound, Bound::Min(parts) | Bound::Max(parts) if parts.len() == bound.parts().len())
            };
            let is_conjunction = !matches!(own.lower, Bound::Min(_)) && !matches!(own.upper, Bound::Max(_));
            is_conjunction
                && is_flat(&own.lower)
                && is_flat(&own.upper)
                && !matches!(own.kind, LoopKind::Parallel { .. })
        };
        if !matches!(item, Item::Loop(_)) || !loops.iter().all(is_exact) {
            return Ok(None);
        }
        let is_inner = |var| {
            loops
                .iter()
                .any(|own| [Var::Coord, Var::First, Var::Last, Var::Lane].iter().any(|kind| kind(own.coord) == var))
        };
        let runs = item.runs(known);
        // Scalar code does better with a branch. A cell that is also stored without a condition waits for that store.
        let may_hold_conditionally = |body: &Body, store| {
            let mut all = runs.iter().flat_map(|(run, _)| &run.body.nodes).filter(|node| node.is_store());
            let is_search = strips.is_empty() && is_of_search(item, body, &body[store]);
            (is_search || strips.iter().any(|strip| strip.is_vector))
                && (is_read_anyway(body, store) || is_search && is_only_noted(item, &body[store]))
                && all.all(|other| other.when.is_some() || !is_same_cell(&body[store], other))
        };
        for (run, domain) in &runs {
            for (id, access) in run.body.stores() {
                let mentions = |strip: &Strip| {
                    access.subscripts.iter().any(|subscript| subscript.mentions(Var::Lane(strip.coord)))
                };
                // Lanes have cells of their own if each has a subscript that no other lane moves.
                let has_own_subscript = |strip: &Strip| {
                    let is_other =
                        |var| var != Var::Lane(strip.coord) && strips.iter().any(|other| var == Var::Lane(other.coord));
                    access.subscripts.iter().any(|s| {
                        s.slope(Var::Lane(strip.coord)).is_some_and(|slope| slope != 0) && !s.any_var(&is_other)
                    })
                };
                let is_candidate = !matches!(self.scop[access.array].storage, Storage::Register(_))
                    && access.data_offset.is_none()
                    && (run.body[id].when.is_none() || may_hold_conditionally(&run.body, id))
                    && !access.subscripts.iter().any(|subscript| subscript.any_var(&is_inner))
                    && strips
                        .iter()
                        .all(|strip| if mentions(strip) { has_own_subscript(strip) } else { !strip.is_vector });
                if !is_candidate {
                    continue;
                }
                let is_shared_lane = |var| strips.iter().any(|strip| var == Var::Lane(strip.coord) && !mentions(strip));
                let is_outer = |var| !is_inner(var) && !is_shared_lane(var);
                let Some(stored) = domain.project_exactly(&is_outer) else { continue };
                if self.is_alone(&run.body[id], &stored, &runs, &|var| {
                    is_inner(var) || strips.iter().any(|s| var == Var::Lane(s.coord))
                })? {
                    return Ok(Some((run.body[id].clone(), self.solver.gist(&stored, known)?)));
                }
            }
        }
        Ok(None)
    }

    /// Whether every access that can touch the cell names it as `store` does, and runs only where it is `stored`.
    fn is_alone(
        &self,
        store: &Node,
        stored: &Polyhedron,
        runs: &[(&Run, Polyhedron)],
        varies: &dyn Fn(Var) -> bool,
    ) -> Result<bool, Obstacle> {
        for (run, domain) in runs {
            let vars = domain.vars();
            let apart =
                |var| vars.iter().position(|&other| other == var && varies(var)).map(|at| Affine::from(Var::Local(at)));
            for other in &run.body.nodes {
                let Some(meeting) = collision(store, other, &apart) else { continue };
                let is_safe = if is_same_cell(store, other) {
                    self.solver.is_subset(domain, stored)?
                } else {
                    self.solver.is_empty(&meeting.intersect(stored).intersect(&domain.map(&apart)))?
                };
                if !is_safe {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Rewrites the loop, and returns the items that fill the register before it and write it back after it.
    fn move_to_register(
        &mut self,
        item: &mut Item,
        store: &Node,
        mut guard: Polyhedron,
        strips: &[Strip],
        is_threaded: bool,
    ) -> [Item; 2] {
        let cell = store.access().expect("a store has an access");
        let lanes = strips.iter().map(|strip| Var::Lane(strip.coord));
        let (own, shared): (Vec<_>, Vec<_>) =
            lanes.zip(strips).partition(|&(lane, _)| cell.subscripts.iter().any(|subscript| subscript.mentions(lane)));
        guard.extend(shared.iter().map(|&(lane, strip)| Constraint::at_most(lane, Var::First(strip.coord))));
        let name = format!("{}.held", self.scop[cell.array].name);
        let register = self.register(name, store.ty, own.iter().map(|&(lane, _)| lane.into()).collect());
        self.private.extend(is_threaded.then_some(register.array));

        let bodies = match is_only_noted(item, store) {
            true => self.flag_stores(item, store, &register),
            false => {
                [Body::copy(cell.clone(), register.clone(), store.ty, store.location), written_back(&register, store)]
            }
        };
        let mut runs = item.runs_mut();
        let origin = runs[0].origin;
        for node in runs.iter_mut().flat_map(|run| &mut run.body.nodes).filter(|node| is_same_cell(store, node)) {
            node.access_mut().into_iter().for_each(|access| *access = register.clone());
        }
        let mut nesting = strips.to_vec();
        nesting.sort_by_key(|strip| strip.is_vector);
        bodies.map(|body| {
            let run = Run { guard: guard.clone(), body, origin };
            nesting.iter().rev().fold(Item::Run(run), |item, strip| Item::Lanes { of: strip.coord, body: vec![item] })
        })
    }
}

/// A cell that the source may never write is stored only if its bits have changed: it could be read-only, or read by
/// another thread.
fn written_back(register: &Access, store: &Node) -> Body {
    let cell = store.access().expect("a store has an access");
    if store.when.is_none() {
        return Body::copy(register.clone(), cell.clone(), store.ty, store.location);
    }
    let mut body = Body::default();
    let mut push = |op, operands: &[_], ty| body.push(Node::new(op, operands.to_vec(), ty, store.location));
    let [new, old] = [register, cell].map(|from| push(Op::Load(from.clone()), &[], store.ty));
    let bits = [new, old].map(|value| match store.ty.float_bits() {
        Some(bits) => push(Op::Cast(Cast::BitCast), &[value], Scalar::Int(bits)),
        None => value,
    });
    let differs = push(Op::Compare(Comparison::Ne), &bits, Scalar::BOOL);
    let when = Some(push(Op::Freeze, &[differs], Scalar::BOOL));
    body.push(Node { when, ..Node::new(Op::Store(cell.clone()), vec![new], store.ty, store.location) });
    body
}

pub fn is_same_cell(store: &Node, other: &Node) -> bool {
    store.access().zip(other.access()).is_some_and(|(a, b)| {
        (a.array, &a.subscripts, a.field, a.data_offset, store.ty)
            == (b.array, &b.subscripts, b.field, b.data_offset, other.ty)
    })
}
