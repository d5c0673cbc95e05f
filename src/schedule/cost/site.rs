//! One leaf of a tree with the bands above it, reduced to numbers.

use super::Model;
use crate::math::{Affine, LoopId, Term, Var};
use crate::schedule::guess::Guesses;
use crate::schedule::shape::Shape;
use crate::schedule::tree::{Band, BandKind, Tree};
use crate::scop::{Access, Array, Body, NodeId, StmtId, Storage};

pub const CACHE_LINE: f64 = 64.0;
/// Stands for the distance between rows that were allocated one by one, and for any other unknown jump.
const FAR_BYTES: f64 = 8000.0;

pub struct Site<'a> {
    pub statement: StmtId,
    pub body: &'a Body,
    pub shape: Shape,
    pub path: Vec<&'a Band>,
    /// Sites with the same number are neighbours in one loop body.
    pub block: usize,
    /// Each packed operand, and the number of bands above its pack.
    pub packs: Vec<(NodeId, usize)>,
    /// For each node, whether a pack computes it and the leaf does not.
    pub is_packed: Vec<bool>,
    /// For each band, how the counters change when its position alone grows by one.
    directions: Vec<Vec<(LoopId, f64)>>,
    /// `slopes[node][band][dimension]` is how far that step moves a subscript or an index.
    pub slopes: Vec<Vec<Vec<f64>>>,
}

impl<'a> Site<'a> {
    pub fn all(model: &Model<'a>, tree: &'a Tree, enclosing: &'a [Band]) -> Vec<Self> {
        let mut walk = Walk { model, path: enclosing.iter().collect(), packs: Vec::new(), block: 0, sites: Vec::new() };
        walk.visit(tree);
        walk.sites
    }

    pub fn counter(&self, depth: usize) -> Option<LoopId> {
        self.path[depth].axis.of(self.statement).counter
    }

    /// The positions that the band at `depth` covers while the first `fixed` bands stay in one iteration.
    pub fn extent(&self, depth: usize, fixed: usize) -> f64 {
        let Some(counter) = self.counter(depth) else { return 1.0 };
        let narrowing = (0..fixed.min(self.path.len())).filter(|&outer| self.counter(outer) == Some(counter));
        narrowing.fold(self.shape.length(counter), |extent, outer| extent.min(self.path[outer].step as f64))
    }

    pub fn trips(&self, depth: usize) -> f64 {
        (self.extent(depth, depth) / self.path[depth].step as f64).max(1.0)
    }

    /// The bands that give each instance a position of its own.
    pub fn points(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.path.len()).filter(|&depth| !self.directions[depth].is_empty())
    }

    /// The instances that run while the first `fixed` bands stay in one iteration.
    pub fn instances(&self, fixed: usize) -> f64 {
        self.points().map(|depth| self.extent(depth, fixed)).product()
    }

    pub fn moves(&self, node: NodeId, depth: usize) -> bool {
        self.slopes[node.0][depth].iter().any(|&slope| slope != 0.0)
    }

    /// How many bytes one step of a band moves an access.
    pub fn stride(&self, model: &Model, node: NodeId, depth: usize) -> f64 {
        let Some(access) = self.body[node].access() else { return 0.0 };
        let array = &model.scop[access.array];
        let slopes = self.slopes[node.0][depth].iter().enumerate();
        slopes.map(|(dim, slope)| slope * dim_bytes(array, access, dim, model.guesses)).sum()
    }

    pub fn vector(&self) -> Option<(usize, i64)> {
        let lanes = |depth: usize| {
            if let BandKind::Vector { lanes } = self.path[depth].kind { Some((depth, lanes)) } else { None }
        };
        (0..self.path.len()).find_map(lanes)
    }
}

/// The bytes between neighbours along one dimension. An expanded variable is laid out in the order of its loops.
pub fn dim_bytes(array: &Array, access: &Access, dim: usize, guesses: &Guesses) -> f64 {
    match array.dims.get(dim) {
        Some(_) if dim == 0 && matches!(array.storage, Storage::Pair(_)) => FAR_BYTES,
        Some(found) if found.row_pointer_at.is_some() => FAR_BYTES,
        Some(found) => found.stride.evaluate(&|var| guesses.value(var)) as f64,
        None if dim + 1 == access.subscripts.len() => array.element_bytes as f64,
        None => FAR_BYTES,
    }
}

/// How many bytes one step of a source counter moves an access.
pub fn byte_slope(model: &Model, access: &Access, counter: LoopId) -> f64 {
    let array = &model.scop[access.array];
    let slopes = access.subscripts.iter().map(|subscript| mean_slope(subscript, &[(counter, 1.0)]));
    slopes.enumerate().map(|(dim, slope)| slope * dim_bytes(array, access, dim, model.guesses)).sum()
}

fn mean_slope(affine: &Affine, direction: &[(LoopId, f64)]) -> f64 {
    let of_term = |term: &Term| match term {
        Term::Var(var) => {
            direction.iter().find(|(counter, _)| *var == Var::Iter(*counter)).map_or(0.0, |found| found.1)
        }
        Term::Floor(inner, divisor) => mean_slope(inner, direction) / *divisor as f64,
    };
    affine.terms().iter().map(|(term, factor)| of_term(term) * *factor as f64).sum()
}

struct Walk<'m, 'a> {
    model: &'m Model<'a>,
    path: Vec<&'a Band>,
    packs: Vec<(StmtId, NodeId, usize)>,
    block: usize,
    sites: Vec<Site<'a>>,
}

impl<'a> Walk<'_, 'a> {
    fn visit(&mut self, tree: &'a Tree) {
        let (depth, packs) = (self.path.len(), self.packs.len());
        let starts_block = matches!(tree, Tree::Band(..) | Tree::Split(..));
        match tree {
            Tree::Leaf(statement, shape) => self.leaf(*statement, shape),
            Tree::Band(band, _) => self.path.push(band),
            Tree::Pack(operands, _) => {
                self.packs.extend(operands.iter().map(|&(statement, node)| (statement, node, depth)))
            }
            _ => {}
        }
        for child in tree.children() {
            self.block += usize::from(starts_block);
            self.visit(child);
        }
        self.block += usize::from(starts_block);
        self.path.truncate(depth);
        self.packs.truncate(packs);
    }

    fn leaf(&mut self, statement: StmtId, shape: &Shape) {
        let body = &self.model.scop[statement].body;
        let shape = self.model.cap.map_or_else(|| shape.clone(), |cap| shape.capped(cap));
        let packs: Vec<_> = self.packs.iter().filter(|pack| pack.0 == statement).map(|pack| (pack.1, pack.2)).collect();
        let is_packed = body.needed_by(packs.iter().map(|pack| pack.0));
        let directions: Vec<_> = (0..self.path.len()).map(|depth| self.direction(statement, depth)).collect();
        let slopes = body.nodes.iter().map(|node| {
            let along =
                |direction: &Vec<_>| node.affines().iter().map(|affine| mean_slope(affine, direction)).collect();
            directions.iter().map(along).collect()
        });
        let (slopes, path, block) = (slopes.collect(), self.path.clone(), self.block);
        self.sites.push(Site { statement, body, shape, path, block, packs, is_packed, directions, slopes });
    }

    fn direction(&self, statement: StmtId, depth: usize) -> Vec<(LoopId, f64)> {
        let places = self.path.iter().filter(|band| band.fixes_position()).map(|band| band.axis.of(statement));
        let Some(moved) = self.path[depth].axis.of(statement).counter.filter(|_| self.path[depth].fixes_position())
        else {
            return Vec::new();
        };
        let mut direction = vec![(moved, 1.0)];
        // A skewed band keeps its position only if its own counter makes up for the step.
        for _ in 0..2 {
            for place in places.clone() {
                let Some(counter) = place.counter.filter(|&counter| counter != moved) else { continue };
                let drift = mean_slope(&place.position, &direction);
                match direction.iter_mut().find(|(own, _)| *own == counter) {
                    Some(known) => known.1 -= drift,
                    None if drift != 0.0 => direction.push((counter, -drift)),
                    None => {}
                }
            }
        }
        direction
    }
}
