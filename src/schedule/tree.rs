//! Schedules as trees. Each node orders the statement instances that reach it.

use std::rc::Rc;

use super::shape::Shape;
use crate::math::{Affine, Constraint, Coord, LoopId, Term, Var};
use crate::scop::{Hints, NodeId, Scop, StmtId};

#[derive(Clone, Debug)]
pub enum Tree {
    /// One instance: the bands above have fixed every counter of the statement.
    Leaf(StmtId, Rc<Shape>),
    /// Children with distinct statements, one after the other.
    Sequence(Vec<Tree>),
    Band(Band, Box<Tree>),
    /// The positions in the current piece of a strip above.
    Lanes(Coord, Box<Tree>),
    /// The instances that satisfy their statement's constraint, and then the others.
    Split(Vec<(StmtId, Constraint)>, Box<[Tree; 2]>),
    /// Computes these operands for all instances below, into scratch, before any of them runs.
    Pack(Vec<(StmtId, NodeId)>, Box<Tree>),
}

/// A loop along an axis, in pieces of `step` positions.
///
/// A piece of more than one position runs from `Var::First` to `Var::Last`, and may start anywhere.
#[derive(Clone, Debug)]
pub struct Band {
    pub coord: Coord,
    pub axis: Axis,
    pub step: i64,
    pub kind: BandKind,
    /// Whether it plainly has no dependence between its iterations.
    pub is_independent: bool,
    /// Whether it and the tile band right above it both carry dependences, and plainly could trade places.
    pub is_permutable: bool,
    pub is_parallel: bool,
    /// The vectors that a script asks of an innermost loop, in place of those that its pragmas do.
    pub asked: Hints,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum BandKind {
    Serial,
    /// A serial loop around leaves alone, whose width the vectorizer chooses.
    Innermost {
        can_widen: bool,
    },
    /// Bands further in visit the positions of each piece.
    Tile,
    Jam,
    Vector {
        lanes: i64,
    },
}

/// A position for every instance of some statements.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Axis(pub Rc<[Placement]>);

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Placement {
    pub statement: StmtId,
    pub position: Affine,
    /// The counter that fixing the position fixes; none where the other bands already decide the position.
    pub counter: Option<LoopId>,
}

impl Axis {
    /// A source loop as the axis of statements that are all inside it.
    pub fn source(statements: impl IntoIterator<Item = StmtId>, counter: LoopId) -> Self {
        let place = |statement| Placement { statement, position: Var::Iter(counter).into(), counter: Some(counter) };
        Self(statements.into_iter().map(place).collect())
    }

    pub fn of(&self, statement: StmtId) -> &Placement {
        self.0.iter().find(|place| place.statement == statement).expect("an axis places every statement below it")
    }

    pub fn position(&self, statement: StmtId) -> &Affine {
        &self.of(statement).position
    }

    /// For some of its statements, in their order.
    pub fn only(&self, statements: &[StmtId]) -> Self {
        let of = |statement: &StmtId| self.0.iter().find(|place| place.statement == *statement).cloned();
        Self(statements.iter().filter_map(of).collect())
    }

    /// The source's loops that it is made of.
    pub fn counters(&self) -> Vec<LoopId> {
        let mut counters: Vec<_> = self.0.iter().filter_map(|place| place.counter).collect();
        counters.sort();
        counters.dedup();
        counters
    }

    /// The loop of its deepest statement that has one.
    pub fn main_counter(&self, scop: &Scop) -> Option<LoopId> {
        let moving = self.0.iter().rev().filter(|place| place.counter.is_some());
        moving.max_by_key(|place| scop[place.statement].loops.len())?.counter
    }

    /// Its main loop, or the one whose tiles it numbers.
    pub fn named_after(&self, scop: &Scop) -> Option<LoopId> {
        self.main_counter(scop).or_else(|| match self.0.first()?.position.terms() {
            [(Term::Floor(inner, _), _)] => inner.vars().into_iter().rev().find_map(Var::counter),
            _ => None,
        })
    }

    /// Whether the two differ by skews at most.
    pub fn lines_up_with(&self, other: &Self) -> bool {
        let is_alike = |(own, other): (&Placement, &Placement)| {
            (own.statement, own.counter) == (other.statement, other.counter) && (own.counter.is_some() || own == other)
        };
        self.0.len() == other.0.len() && self.0.iter().zip(other.0.iter()).all(is_alike)
    }

    pub fn map(&self, change: impl Fn(&Placement) -> Affine) -> Self {
        Self(self.0.iter().map(|place| Placement { position: change(place), ..place.clone() }).collect())
    }

    /// This axis plus a multiple of another.
    pub fn skewed(&self, by: &Self, factor: i64) -> Self {
        self.map(|place| &place.position + by.position(place.statement) * factor)
    }
}

impl Band {
    pub fn new(coord: Coord, axis: Axis, step: i64, kind: BandKind) -> Self {
        let (is_independent, is_permutable, is_parallel, asked) = Default::default();
        Self { coord, axis, step, kind, is_independent, is_permutable, is_parallel, asked }
    }

    pub fn is_strip(&self) -> bool {
        matches!(self.kind, BandKind::Jam | BandKind::Vector { .. })
    }

    /// Whether each instance has one position of its own here, as an iteration or as a lane.
    pub fn fixes_position(&self) -> bool {
        self.kind != BandKind::Tile
    }

    /// How many values of a statement's counter one iteration spans, if the band moves along that counter or its tiles.
    pub fn reach(&self, statement: StmtId, counter: LoopId) -> Option<i64> {
        let place = self.axis.of(statement);
        match place.position.terms() {
            [(Term::Floor(inner, size), 1)] if (&**inner - Var::Iter(counter)).is_invariant() => Some(*size),
            _ => (place.counter == Some(counter)).then_some(self.step),
        }
    }

    /// What is known of a piece's ends, whatever is in it.
    pub fn piece(&self) -> Constraint {
        Constraint::less(Var::Last(self.coord), Affine::from(Var::First(self.coord)) + self.step)
    }

    /// The constraints that tie a position to the current iteration.
    pub fn holds(&self, position: &Affine) -> [Constraint; 2] {
        if self.step == 1 && !self.is_strip() && self.fixes_position() {
            return Constraint::equal(Var::Coord(self.coord), position);
        }
        [Constraint::at_most(Var::First(self.coord), position), Constraint::at_most(position, Var::Last(self.coord))]
    }
}

impl Tree {
    /// The children in order, with nested sequences flattened.
    pub fn sequence(children: impl IntoIterator<Item = Tree>) -> Self {
        let flatten = |child| if let Self::Sequence(inner) = child { inner } else { vec![child] };
        let mut children: Vec<_> = children.into_iter().flat_map(flatten).collect();
        if children.len() == 1 { children.remove(0) } else { Self::Sequence(children) }
    }

    /// `body` inside these bands, the first outermost.
    pub fn within(bands: &[Band], body: Tree) -> Self {
        bands.iter().rev().fold(body, |body, band| Self::Band(band.clone(), Box::new(body)))
    }

    pub fn children(&self) -> &[Tree] {
        match self {
            Self::Leaf(..) => &[],
            Self::Sequence(children) => children,
            Self::Band(_, body) | Self::Lanes(_, body) | Self::Pack(_, body) => std::slice::from_ref(body),
            Self::Split(_, sides) => &sides[..],
        }
    }

    pub fn contains(&self, statement: StmtId) -> bool {
        match self {
            Self::Leaf(own, _) => *own == statement,
            _ => self.children().iter().any(|child| child.contains(statement)),
        }
    }

    /// This node and all below it, parents first.
    pub fn nodes(&self) -> Vec<&Tree> {
        let (mut nodes, mut pending) = (Vec::new(), vec![self]);
        while let Some(node) = pending.pop() {
            nodes.push(node);
            pending.extend(node.children().iter().rev());
        }
        nodes
    }

    /// The statements of the leaves in order; one that is split comes up more than once.
    pub fn statements(&self) -> Vec<StmtId> {
        self.nodes()
            .into_iter()
            .filter_map(|node| if let Self::Leaf(own, _) = node { Some(*own) } else { None })
            .collect()
    }

    /// The bands above a statement's first leaf.
    pub fn path_to(&self, statement: StmtId) -> Vec<&Band> {
        let nodes =
            std::iter::successors(Some(self), |node| node.children().iter().find(|child| child.contains(statement)));
        nodes.filter_map(|node| if let Self::Band(band, _) = node { Some(band) } else { None }).collect()
    }

    /// The counters of a statement, in the order in which the bands above its first leaf fix them.
    pub fn loop_order(&self, statement: StmtId) -> Vec<LoopId> {
        let fixing = self.path_to(statement).into_iter().filter(|band| band.fixes_position());
        fixing.filter_map(|band| band.axis.of(statement).counter).collect()
    }

    /// Whether it has the source's loops and no others, whatever the order of the statements in them.
    pub fn has_source_loops(&self, scop: &Scop) -> bool {
        let mut met = Vec::new();
        let mut is_source_loop = |band: &Band| {
            let [counter] = band.axis.counters()[..] else { return false };
            let is_plain = matches!(band.kind, BandKind::Serial | BandKind::Innermost { .. }) && !band.is_parallel;
            let is_whole = !met.contains(&counter);
            met.push(counter);
            is_plain
                && is_whole
                && band.axis.0.iter().all(|place| place.counter.is_none() || place.position.terms().len() == 1)
        };
        self.nodes().into_iter().all(|node| match node {
            Self::Band(band, _) => is_source_loop(band),
            Self::Leaf(statement, _) => self.loop_order(*statement) == scop[*statement].loops,
            Self::Sequence(_) => true,
            Self::Lanes(..) | Self::Split(..) | Self::Pack(..) => false,
        })
    }

    pub fn bands(&self) -> Vec<&Band> {
        self.nodes()
            .into_iter()
            .filter_map(|node| if let Self::Band(band, _) = node { Some(band) } else { None })
            .collect()
    }
}
