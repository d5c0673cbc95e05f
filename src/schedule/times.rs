//! Schedules as flat functions: each instance has a time, and times go in lexicographic order.

use std::rc::Rc;

use super::tree::{Axis, Band, BandKind, Tree};
use crate::isl::Piece;
use crate::math::{Affine, Coord, Polyhedron, Var};
use crate::scop::{Scop, StmtId};

/// A leaf of a tree that is never costed.
fn bare_leaf(statement: StmtId) -> Tree {
    Tree::Leaf(statement, Rc::default())
}

impl Tree {
    /// The loops as the source has them.
    pub fn of_source(scop: &Scop) -> Self {
        fn below(scop: &Scop, statements: &[StmtId], depth: usize) -> Tree {
            let counter = |statement: &StmtId| scop[*statement].loops.get(depth).copied();
            let runs = statements.chunk_by(|a, b| counter(a).is_some() && counter(a) == counter(b));
            Tree::sequence(runs.map(|run| {
                let Some(counter) = counter(&run[0]) else { return bare_leaf(run[0]) };
                let band = Band::new(Coord(counter.0), Axis::source(run.iter().copied(), counter), 1, BandKind::Serial);
                Tree::within(&[band], below(scop, run, depth + 1))
            }))
        }
        below(scop, &scop.statement_ids().collect::<Vec<_>>(), 0)
    }

    /// For each statement, its times, all of one length. The checker allows a tile or a strip to start anywhere, so
    /// here each starts at a multiple of its size.
    pub fn times(&self, scop: &Scop) -> Vec<Vec<Piece>> {
        let of_statement = |statement| {
            let mut pieces = Vec::new();
            let start = Piece { when: Polyhedron::default(), values: Vec::new() };
            Descent { statement, bands: Vec::new(), piece: start, lane: None }.visit(self, &mut pieces);
            pieces
        };
        let mut times: Vec<_> = scop.statement_ids().map(of_statement).collect();
        let length = times.iter().flatten().map(|piece| piece.values.len()).max().unwrap_or(0);
        times.iter_mut().flatten().for_each(|piece| piece.values.resize(length, 0.into()));
        times
    }
}

/// The time of each statement in the source's order.
pub fn source_times(scop: &Scop) -> Vec<Vec<Affine>> {
    Tree::of_source(scop).times(scop).into_iter().flatten().map(|piece| piece.values).collect()
}

/// One statement on its way to a leaf.
#[derive(Clone)]
struct Descent<'a> {
    statement: StmtId,
    bands: Vec<&'a Band>,
    piece: Piece,
    /// Vector lanes go statement by statement, so their position comes last.
    lane: Option<Affine>,
}

impl<'a> Descent<'a> {
    fn position(&self, band: &Band) -> Affine {
        band.axis.position(self.statement).map(&|var| self.value(var))
    }

    fn value(&self, var: Var) -> Option<Affine> {
        let (Var::Coord(coord) | Var::First(coord) | Var::Last(coord) | Var::Lane(coord)) = var else { return None };
        let band = self.bands.iter().rfind(|band| band.coord == coord)?;
        let first = self.position(band).floor(band.step) * band.step;
        Some(match var {
            Var::Lane(_) => self.position(band),
            Var::Last(_) => first + (band.step - 1),
            _ => first,
        })
    }

    fn visit(mut self, tree: &'a Tree, found: &mut Vec<Piece>) {
        match tree {
            Tree::Leaf(..) => {
                self.piece.values.extend(self.lane);
                return found.push(self.piece);
            }
            Tree::Band(band, _) => {
                self.piece.values.push(self.position(band).floor(band.step));
                self.bands.push(band);
            }
            Tree::Lanes(strip, _) => {
                let position = self.value(Var::Lane(*strip));
                match self.bands.iter().any(|band| band.coord == *strip && band.kind == BandKind::Jam) {
                    true => self.piece.values.extend(position),
                    false => self.lane = position,
                }
            }
            Tree::Sequence(_) | Tree::Split(..) | Tree::Pack(..) => {}
        }
        for (at, child) in tree.children().iter().enumerate().filter(|(_, child)| child.contains(self.statement)) {
            let mut inner = self.clone();
            inner.piece.values.extend((tree.children().len() > 1).then(|| Affine::from(at as i64)));
            if let Tree::Split(conditions, _) = tree {
                let own = conditions.iter().filter(|(own, _)| *own == self.statement);
                let own = own.map(|(_, condition)| condition.map(&|var| self.value(var)));
                inner.piece.when.extend(own.map(|condition| if at == 0 { condition } else { condition.negated() }));
            }
            inner.visit(child, found);
        }
    }
}
