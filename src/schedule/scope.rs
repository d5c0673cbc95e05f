//! What is left to schedule at one point of a tree: statements, their unfixed counters and the dependences among them.

use std::cell::RefCell;
use std::rc::Rc;

use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;

use crate::math::{Affine, Constraint, Coord, LoopId, Polyhedron, Var};
use crate::schedule::dependence::{Dependence, as_sink};
use crate::schedule::guess::Guesses;
use crate::schedule::shape::Shape;
use crate::schedule::tree::{Axis, Band, BandKind};
use crate::scop::{Scop, StmtId};

#[derive(Clone)]
pub struct Scope {
    /// In textual order.
    pub parts: Vec<Part>,
    pub links: Vec<Rc<Link>>,
    pub bands: Vec<Band>,
}

/// The instances of one statement that reach this point.
#[derive(Clone)]
pub struct Part {
    pub statement: StmtId,
    /// Its domain, narrowed by the splits above.
    pub instances: Rc<Polyhedron>,
    pub shape: Rc<Shape>,
    /// The counters that no band has fixed, outermost first.
    pub free: Vec<LoopId>,
}

/// The pairs of one dependence that the bands above may have left unordered.
pub struct Link {
    pub dependence: usize,
    pub source: StmtId,
    pub sink: StmtId,
    pub pairs: Polyhedron,
    pub commutes: bool,
    /// The sink's counters that equalities pin, and the pairs without them.
    pinned: Vec<(Var, Affine)>,
    reduced: Polyhedron,
    distances: RefCell<FxHashMap<Affine, Distance>>,
    /// What constraints have made of it. Drafts come to the same scopes many times, and so measure each link once.
    narrower: RefCell<FxHashMap<Vec<Constraint>, Rc<Link>>>,
}

/// Bounds on how far a dependence reaches along an axis; `i64::MIN` and `i64::MAX` where there are none.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Distance {
    pub least: i64,
    pub most: i64,
}

impl Distance {
    pub const ZERO: Self = Self { least: 0, most: 0 };

    /// Whether the two ends may be fewer than `gap` positions apart.
    pub fn may_be_below(self, gap: i64) -> bool {
        self.least < gap && self.most > -gap
    }
}

impl Link {
    fn new(index: usize, dependence: &Dependence) -> Self {
        Self::of_pairs(index, (dependence.source, dependence.sink), dependence.commutes, dependence.pairs.clone())
    }

    fn of_pairs(dependence: usize, (source, sink): (StmtId, StmtId), commutes: bool, pairs: Polyhedron) -> Self {
        let (mut reduced, mut pinned) = (pairs.clone(), Vec::new());
        for var in pairs.vars().into_iter().filter(|var| matches!(var, Var::Sink(_))) {
            if let Some(value) = reduced.solve(var) {
                reduced = reduced.substitute(var, &value);
                pinned.push((var, value));
            }
        }
        let (distances, narrower) = Default::default();
        Self { dependence, source, sink, pairs, commutes, pinned, reduced, distances, narrower }
    }

    pub fn narrowed(&self, constraints: impl IntoIterator<Item = Constraint>) -> Rc<Self> {
        let narrow = |constraints: &Vec<_>| {
            let pairs = self.pairs.with(constraints.iter().cloned());
            Rc::new(Self::of_pairs(self.dependence, (self.source, self.sink), self.commutes, pairs))
        };
        self.narrower.borrow_mut().entry(constraints.into_iter().collect()).or_insert_with_key(narrow).clone()
    }

    /// The constraint of the pairs whose sink has a greater position than their source.
    pub fn forwards(&self, axis: &Axis) -> Constraint {
        Constraint::less(axis.position(self.source), axis.position(self.sink).map(&as_sink))
    }

    pub fn backwards(&self, axis: &Axis) -> Constraint {
        Constraint::less(axis.position(self.sink).map(&as_sink), axis.position(self.source))
    }

    pub fn along(&self, axis: &Axis) -> Distance {
        self.between(axis.position(self.source), axis.position(self.sink))
    }

    pub fn between(&self, early: &Affine, late: &Affine) -> Distance {
        let mut gap =
            self.pinned.iter().fold(late.map(&as_sink) - early, |gap, (var, value)| gap.substitute(*var, value));
        let shift = std::mem::take(&mut gap.constant);
        if gap.as_constant().is_some() {
            return Distance { least: shift, most: shift };
        }
        let found = *self.distances.borrow_mut().entry(gap).or_insert_with_key(|gap| {
            let [least, most] = self.reduced.limits(gap);
            Distance { least: least.unwrap_or(i64::MIN), most: most.unwrap_or(i64::MAX) }
        });
        let shifted = |end: i64| if end == i64::MIN || end == i64::MAX { end } else { end.saturating_add(shift) };
        Distance { least: shifted(found.least), most: shifted(found.most) }
    }
}

impl Scope {
    pub fn whole(scop: &Scop, dependences: &[Dependence], guesses: &Guesses) -> Self {
        let part = |statement: StmtId| {
            let (domain, free) = (&scop[statement].domain, scop[statement].loops.clone());
            let shape = Rc::new(Shape::measure(domain, &free, Vec::new(), guesses));
            Part { statement, instances: Rc::new(domain.clone()), shape, free }
        };
        let links = dependences.iter().enumerate().map(|(at, found)| Rc::new(Link::new(at, found)));
        Self { parts: scop.statement_ids().map(part).collect(), links: links.collect(), bands: Vec::new() }
    }

    /// The same at other sizes. The two share what has been measured of their links.
    pub fn at(&self, guesses: &Guesses) -> Self {
        let parts = self.parts.iter().map(|part| Part { shape: Rc::new(part.shape.at(guesses)), ..part.clone() });
        Self { parts: parts.collect(), ..self.clone() }
    }

    /// The tiles around it, with their sizes.
    pub fn tiles(&self) -> Vec<(Coord, i64)> {
        self.bands.iter().filter(|band| band.kind == BandKind::Tile).map(|band| (band.coord, band.step)).collect()
    }

    /// The constraints that put a statement's instances in the current iteration of each band.
    pub fn within(&self, statement: StmtId) -> impl Iterator<Item = Constraint> {
        self.bands.iter().flat_map(move |band| band.holds(band.axis.position(statement)))
    }

    pub fn statements(&self) -> impl Iterator<Item = StmtId> + '_ {
        self.parts.iter().map(|part| part.statement)
    }

    /// The part with the most free counters; of those, the one with the most instances.
    pub fn main(&self) -> &Part {
        let order =
            |a: &&Part, b: &&Part| a.free.len().cmp(&b.free.len()).then(a.shape.count.total_cmp(&b.shape.count));
        self.parts.iter().rev().max_by(order).expect("a scope has a part")
    }

    /// The index of a statement's part.
    pub fn place(&self, statement: StmtId) -> usize {
        self.parts.partition_point(|part| part.statement < statement)
    }

    /// The links whose ends may not swap.
    pub fn ordered_links(&self) -> impl Iterator<Item = &Rc<Link>> {
        self.links.iter().filter(|link| !link.commutes)
    }

    /// The positions that the main statement takes along an axis here.
    pub fn length(&self, axis: &Axis) -> f64 {
        let main = self.main();
        let Some(counter) = axis.of(main.statement).counter else { return 1.0 };
        let confining = self.bands.iter().filter(|band| band.axis.of(main.statement).counter == Some(counter));
        confining.fold(main.shape.length(counter), |length, band| length.min(band.step as f64))
    }

    pub fn count(&self) -> f64 {
        self.parts.iter().map(|part| part.shape.count).sum()
    }

    pub fn only(&self, statements: &[StmtId]) -> Self {
        let is_inside = |link: &&Rc<Link>| statements.contains(&link.source) && statements.contains(&link.sink);
        Self {
            parts: self.parts.iter().filter(|part| statements.contains(&part.statement)).cloned().collect(),
            links: self.links.iter().filter(is_inside).cloned().collect(),
            bands: self.bands.clone(),
        }
    }

    pub fn allows(&self, axis: &Axis) -> bool {
        self.ordered_links().all(|link| link.along(axis).least >= 0)
    }

    pub fn is_independent(&self, axis: &Axis) -> bool {
        self.links.iter().all(|link| link.along(axis) == Distance::ZERO)
    }

    /// The outermost free source loop, if it is the same for every part.
    pub fn source_axis(&self) -> Option<Axis> {
        let counter = *self.parts[0].free.first()?;
        self.parts
            .iter()
            .all(|part| part.free.first() == Some(&counter))
            .then(|| Axis::source(self.statements(), counter))
    }

    /// A loop of the source, for the statements that still have it to place.
    pub fn source_loop(&self, counter: LoopId) -> Axis {
        Axis::source(self.parts.iter().filter(|part| part.free.contains(&counter)).map(|part| part.statement), counter)
    }

    pub fn strips(&self) -> impl Iterator<Item = &Band> {
        self.bands.iter().filter(|band| band.is_strip())
    }

    pub fn vector_strip(&self) -> Option<&Band> {
        self.bands.iter().find(|band| matches!(band.kind, BandKind::Vector { .. }))
    }

    /// The scope inside a band whose axis this one allows.
    pub fn inside(&self, band: Band) -> Self {
        let mut inner = self.clone();
        if band.fixes_position() {
            for part in &mut inner.parts {
                part.free.retain(|&counter| Some(counter) != band.axis.of(part.statement).counter);
            }
        }
        inner.links.retain(|link| link.along(&band.axis).may_be_below(band.step));
        if band.step == 1 {
            inner.keep_one_position(&band.axis);
        }
        inner.bands.push(band);
        inner
    }

    /// Leaves only the pairs that have the same position along an axis.
    pub fn keep_one_position(&mut self, axis: &Axis) {
        self.links.retain(|link| link.along(axis).may_be_below(1));
        for link in self.links.iter_mut().filter(|link| link.along(axis) != Distance::ZERO) {
            let same = Constraint::equal(axis.position(link.source), axis.position(link.sink).map(&as_sink));
            *link = link.narrowed(same);
        }
        self.links.retain(|link| !link.reduced.is_plainly_empty());
    }

    /// The groups of statements that depend on each other, in an order that the dependences allow and that
    /// otherwise follows the text.
    pub fn components(&self) -> Vec<Vec<StmtId>> {
        let mut graph = DiGraph::<StmtId, ()>::new();
        self.statements().for_each(|statement| _ = graph.add_node(statement));
        let node = |statement| NodeIndex::new(self.place(statement));
        for link in self.ordered_links() {
            graph.update_edge(node(link.source), node(link.sink), ());
        }
        let mut waiting = tarjan_scc(&graph);
        waiting.iter_mut().for_each(|group| group.sort());
        waiting.sort();
        let (mut is_placed, mut ordered) = (vec![false; self.parts.len()], Vec::new());
        while !waiting.is_empty() {
            let is_ready = |group: &Vec<NodeIndex>| {
                let mut before = group.iter().flat_map(|&member| graph.neighbors_directed(member, petgraph::Incoming));
                before.all(|other| is_placed[other.index()] || group.contains(&other))
            };
            let group = waiting.remove(waiting.iter().position(is_ready).expect("components form no cycle"));
            group.iter().for_each(|member| is_placed[member.index()] = true);
            ordered.push(group.into_iter().map(|member| graph[member]).collect());
        }
        ordered
    }
}
