//! A point in a tree that is being built from the outside in. Steps take one cursor and give the next.
//!
//! A cursor is a value, so a step that fails has changed nothing.

use std::ops::Deref;
use std::rc::Rc;

use super::fault::{Applied, illegal, past_limit};
use super::names::{SWEEP, TILE_SUFFIX};
use super::steps::Line;
use super::subject::{Subject, Verb};
use super::text::token::Name;
use crate::math::LoopId;
use crate::schedule::scope::Scope;
use crate::schedule::tree::{Axis, Band, BandKind, Tree};
use crate::scop::StmtId;

const DEEPEST_NEST: usize = 48;
/// The copies that all strips around a statement may unroll it into.
const MOST_COPIES: i64 = 512;

#[derive(Clone)]
pub struct Cursor {
    pub(super) scope: Rc<Scope>,
    /// What goes around the tree that later steps build, outermost first.
    pub(super) layers: Vec<Rc<Layer>>,
    /// The steps that the search has taken to get here.
    pub(super) lines: Vec<Rc<Line>>,
    /// The loops that are fused or skewed, and not yet placed. A later one hides an earlier one.
    pub(super) axes: Vec<Axis>,
    /// The loops that a `permute` has lined up. They wait, so that the next steps can still tile or widen them.
    pub(super) waiting: Vec<(LoopId, Rc<Line>)>,
}

pub(super) type Wrapper = dyn Fn(&Subject, Tree) -> Applied<Tree>;

pub(super) enum Layer {
    /// Where a block starts. The layers before it are not its to change.
    Block,
    Band(Placed),
    Around(Box<Wrapper>),
}

#[derive(Clone)]
pub(super) struct Placed {
    pub band: Band,
    pub outside: Rc<Scope>,
    pub inside: Rc<Scope>,
}

impl Deref for Cursor {
    type Target = Scope;
    fn deref(&self) -> &Scope {
        &self.scope
    }
}

fn has_counter(axis: &Axis, counter: LoopId) -> bool {
    axis.0.iter().any(|place| place.counter == Some(counter))
}

impl Cursor {
    pub fn root(subject: &Subject) -> Self {
        let (layers, lines, axes, waiting) = Default::default();
        Self { scope: subject.root.clone(), layers, lines, axes, waiting }
    }

    pub(super) fn run(self, subject: &Subject, lines: &[Line]) -> Applied<Self> {
        lines.iter().try_fold(self, |at, line| {
            subject.solver.charge(at.links.len() + 1).map_err(|failure| line.blame(failure.into()))?;
            line.step.apply(at, subject, line).map_err(|fault| line.blame(fault))
        })
    }

    /// The cursor of a block for some of the statements.
    pub fn only(&self, statements: &[StmtId]) -> Self {
        if self.statements().all(|own| statements.contains(&own)) {
            return self.clone();
        }
        let mut inner = self.clone().narrowed(self.scope.only(statements));
        inner.layers.push(Rc::new(Layer::Block));
        inner
    }

    /// Here with fewer instances. A fusion of which one loop is left is undone, with its skews.
    pub(super) fn narrowed(self, scope: Scope) -> Self {
        let survives = |axis: &Axis| {
            let kept = axis.only(&scope.statements().collect::<Vec<_>>());
            let (before, after) = (axis.counters().len(), kept.counters().len());
            (after > 1 || after == before).then_some(kept)
        };
        Self { axes: self.axes.iter().filter_map(survives).collect(), scope: Rc::new(scope), ..self }
    }

    pub(super) fn wrapped(mut self, wrapper: impl Fn(&Subject, Tree) -> Applied<Tree> + 'static) -> Self {
        self.layers.push(Rc::new(Layer::Around(Box::new(wrapper))));
        self
    }

    /// The positions along a loop that is still to be placed, of the statements that have one.
    pub(super) fn axis(&self, subject: &Subject, counter: LoopId) -> Applied<Axis> {
        if let Some(axis) = self.axes.iter().rfind(|axis| has_counter(axis, counter)) {
            return Ok(axis.clone());
        }
        let axis = self.source_loop(counter);
        match axis.0.is_empty() {
            false => Ok(axis),
            true if self.statements().any(|own| subject.scop[own].loops.contains(&counter)) => {
                illegal(format!("an earlier step has already placed loop {}", subject.names.of_loop(counter)))
            }
            true => illegal(format!("no statement that is left here is in loop {}", subject.names.of_loop(counter))),
        }
    }

    /// The loops that are fused or skewed; nothing while some wait to be placed.
    pub fn settled_axes(&self) -> Option<&[Axis]> {
        self.waiting.is_empty().then_some(&self.axes)
    }

    pub(super) fn forget(&mut self, counter: LoopId) {
        self.axes.retain(|axis| !has_counter(axis, counter));
    }

    /// Places the waiting loops that come before any of `named`.
    pub(super) fn settled(mut self, subject: &Subject, named: &[LoopId]) -> Applied<Self> {
        while self.waiting.first().is_some_and(|(counter, _)| !named.contains(counter)) {
            let (counter, line) = self.waiting.remove(0);
            self = self.place_loop(subject, counter, 1, BandKind::Serial).map_err(|fault| line.blame(fault))?;
        }
        Ok(self)
    }

    pub(super) fn place_loop(self, subject: &Subject, counter: LoopId, step: i64, kind: BandKind) -> Applied<Self> {
        let (at, axis) = self.reach(subject, counter)?;
        at.place(subject, Band::new(subject.fresh_coord(), axis, step, kind))
    }

    /// The cursor for the statements that have a position along a loop. The others run before or after them.
    pub(super) fn reach(self, subject: &Subject, counter: LoopId) -> Applied<(Self, Axis)> {
        let axis = self.axis(subject, counter)?;
        if axis.0.len() == self.parts.len() {
            return Ok((self, axis));
        }
        let inside: Vec<_> = axis.0.iter().map(|place| place.statement).collect();
        let feeds = |own| self.ordered_links().any(|link| link.source == own && inside.contains(&link.sink));
        let others = self.statements().filter(|own| !inside.contains(own));
        let (before, after): (Vec<_>, Vec<_>) = others.partition(|&own| own < inside[0] || feeds(own));
        subject.require_order(&self, &|own| usize::from(!before.contains(&own)) + usize::from(after.contains(&own)))?;
        [&before, &after].into_iter().for_each(|apart| self.tell_distribution(subject, apart, &inside));
        let apart = |statements: &[StmtId]| {
            let block = Self { waiting: Vec::new(), ..self.only(statements) };
            (!statements.is_empty()).then(|| block.finish(subject)).transpose()
        };
        let (before, after) = (apart(&before)?, apart(&after)?);
        let scope = self.scope.only(&inside);
        let among = move |_: &Subject, body| {
            Ok(Tree::sequence([before.clone(), Some(body), after.clone()].into_iter().flatten()))
        };
        Ok((self.narrowed(scope).wrapped(among), axis))
    }

    pub(super) fn tell_distribution(&self, subject: &Subject, first: &[StmtId], second: &[StmtId]) {
        let free = |statement: &StmtId| &self.parts[self.scope.place(*statement)].free;
        let mut shared = first.iter().flat_map(free).filter(|own| second.iter().any(|other| free(other).contains(own)));
        if let Some(&counter) = shared.next() {
            subject.tell(Verb::Distributed, counter, |own| format!("distributed {own} over its statements"));
        }
    }

    pub(super) fn place(mut self, subject: &Subject, mut band: Band) -> Applied<Self> {
        let copies =
            |strip: &Band| if let BandKind::Vector { lanes } = strip.kind { strip.step / lanes } else { strip.step };
        let copies = self.strips().chain(band.is_strip().then_some(&band)).map(copies);
        if self.bands.len() == DEEPEST_NEST || copies.product::<i64>() > MOST_COPIES {
            return past_limit(format!(
                "it is past the limit of {DEEPEST_NEST} loops, or of {MOST_COPIES} unrolled copies, for a statement"
            ));
        }
        subject.require_forwards(&self, &band.axis, self.ordered_links().map(Rc::as_ref))?;
        band.is_independent = self.is_independent(&band.axis);
        band.is_permutable = self.last_band().is_some_and(|above| {
            [&above.band, &band].iter().all(|tile| {
                let runs_forwards = || above.outside.links.iter().all(|link| link.along(&tile.axis).least >= 0);
                tile.kind == BandKind::Tile && !tile.is_independent && runs_forwards()
            })
        });
        if band.fixes_position() {
            let is_fixed = |axis: &Axis| {
                axis.0.iter().any(|it| it.counter.is_some() && it.counter == band.axis.of(it.statement).counter)
            };
            self.axes.retain(|axis| !is_fixed(axis));
            self.waiting.retain(|&(counter, _)| !has_counter(&band.axis, counter));
        }
        let (outside, inside) = (self.scope.clone(), Rc::new(self.inside(band.clone())));
        self.scope = inside.clone();
        self.layers.push(Rc::new(Layer::Band(Placed { band, outside, inside })));
        Ok(self)
    }

    /// The band right around this point.
    pub fn last_band_name(&self, subject: &Subject) -> Option<Name> {
        self.last_band().map(|placed| placed.band.name(subject.scop, subject.names))
    }

    pub(super) fn last_band(&self) -> Option<&Placed> {
        if let Layer::Band(placed) = &**self.layers.last()? { Some(placed) } else { None }
    }

    /// The band around this point that a name stands for, and the loop that it is called after. `k_tile` is the nearest
    /// tile along `k`, and `k_tile2` the one around that, so that a name keeps its meaning when tiles are added outside.
    pub(super) fn band(&self, subject: &Subject, name: &str) -> Option<(&Band, Option<LoopId>)> {
        if name.eq_ignore_ascii_case(SWEEP) {
            return self.bands.iter().rfind(|band| band.axis.counters().is_empty()).map(|band| (band, None));
        }
        let tile =
            name.to_ascii_lowercase().rfind(TILE_SUFFIX).map(|at| (&name[..at], &name[at + TILE_SUFFIX.len()..]));
        let (stem, rank) = tile.unwrap_or((name, ""));
        let skipped = if rank.is_empty() { 0 } else { rank.parse::<usize>().ok()?.checked_sub(1)? };
        let counter = subject.names.loops.get(stem)?;
        let is_meant = |band: &&Band| band.fixes_position() == tile.is_none() && has_counter(&band.axis, counter);
        self.bands.iter().rev().filter(is_meant).nth(skipped).map(|band| (band, Some(counter)))
    }

    /// Here, once the loop of a name has been placed; with no name, once all that wait have been.
    pub(super) fn with_band(self, subject: &Subject, name: Option<&str>) -> Applied<Self> {
        let Some(name) = name else { return self.settled(subject, &[]) };
        let is_waiting = |counter: &LoopId| self.waiting.iter().any(|(own, _)| own == counter);
        match subject.names.loops.get(name).filter(|own| is_waiting(own) || self.band(subject, name).is_none()) {
            Some(counter) => self.settled(subject, &[counter])?.place_loop(subject, counter, 1, BandKind::Serial),
            None => Ok(self),
        }
    }

    /// The layer of a named band of this block.
    pub(super) fn layer(&self, subject: &Subject, name: &str) -> Applied<(usize, Placed)> {
        let Some((band, _)) = self.band(subject, name) else {
            return illegal(format!("no earlier step has placed a loop {name} around this one"));
        };
        let own = self.layers.iter().enumerate().rev().take_while(|(_, layer)| !matches!(***layer, Layer::Block));
        let mut placed =
            own.filter_map(|(at, layer)| if let Layer::Band(it) = &**layer { Some((at, it.clone())) } else { None });
        let found = placed.find(|(_, placed)| placed.band.coord == band.coord);
        found.map_or_else(|| illegal(format!("loop {name} is outside this block; put the step before the block")), Ok)
    }
}
