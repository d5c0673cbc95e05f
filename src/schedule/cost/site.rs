//! One leaf of a tree with the bands above it, reduced to numbers.

use num_traits::{Signed, Zero};

use super::Model;
use super::slope::{self, Slope};
use crate::machine::Operation;
use crate::math::LoopId;
use crate::plain::Lanes;
use crate::schedule::guess::Guesses;
use crate::schedule::shape::Shape;
use crate::schedule::tree::{Band, BandKind, Tree};
use crate::scop::{Access, Array, Body, Node, NodeId, Op, StmtId, Storage};

/// Stands for the distance between rows that were allocated one by one, and for any other unknown jump.
const FAR_BYTES: i64 = 8000;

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
    points: Vec<usize>,
    /// For each band, its loop's length, and then `reaches[band][fixed]`: what the first `fixed` bands leave of that.
    lengths: Vec<f64>,
    reaches: Vec<Vec<f64>>,
    /// For each node, a bit for each band that moves it. A cursor admits fewer bands than there are bits.
    moving: Vec<u64>,
    /// `slopes[node][band][dimension]` is how far a step moves a subscript or an index. Other nodes have no bands.
    pub slopes: Vec<Vec<Vec<Slope>>>,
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
    #[inline]
    pub fn extent(&self, depth: usize, fixed: usize) -> f64 {
        self.lengths[depth].min(self.reaches[depth][fixed.min(self.path.len())])
    }

    pub fn resize(&mut self, shape: Shape) {
        for depth in 0..self.path.len() {
            self.lengths[depth] = self.counter(depth).map_or(1.0, |counter| shape.length(counter));
        }
        self.shape = shape;
    }

    pub fn trips(&self, depth: usize) -> f64 {
        (self.extent(depth, depth) / self.path[depth].step as f64).max(1.0)
    }

    /// The bands that give each instance a position of its own.
    #[inline]
    pub fn points(&self) -> impl DoubleEndedIterator<Item = usize> + '_ {
        self.points.iter().copied()
    }

    /// The instances that run while the first `fixed` bands stay in one iteration.
    pub fn instances(&self, fixed: usize) -> f64 {
        self.points().map(|depth| self.extent(depth, fixed)).product()
    }

    #[inline]
    pub fn moves(&self, node: NodeId, depth: usize) -> bool {
        self.moving[node.0] >> depth & 1 == 1
    }

    /// How many bytes one step of a band moves an access.
    pub fn stride(&self, model: &Model, node: NodeId, depth: usize) -> Slope {
        if !self.moves(node, depth) {
            return Slope::zero();
        }
        stride(model, &self.body[node], self.slopes[node.0][depth].iter().copied())
    }

    /// The same in values of the access's own size, in either direction.
    pub fn spacing(&self, model: &Model, node: NodeId, depth: usize) -> Slope {
        in_values(self.stride(model, node, depth), &self.body[node])
    }

    /// A node other than an access or an index, for pricing.
    pub fn operation(&self, node: NodeId, lanes: Lanes) -> Operation {
        let Node { op, ty, operands, .. } = &self.body[node];
        let constant = operands.get(1).and_then(|&second| match self.body[second].op {
            Op::Constant(value) => Some(value),
            _ => None,
        });
        let operands = operands.iter().map(|&operand| self.body[operand].ty).collect();
        Operation { op: op.clone(), ty: *ty, operands, lanes, constant }
    }

    pub fn vector(&self) -> Option<(usize, i64)> {
        let lanes = |depth: usize| {
            if let BandKind::Vector { lanes } = self.path[depth].kind { Some((depth, lanes)) } else { None }
        };
        (0..self.path.len()).find_map(lanes)
    }
}

/// The bytes between neighbours along one dimension. An expanded variable is laid out in the order of its loops.
pub fn dim_bytes(array: &Array, access: &Access, dim: usize, guesses: &Guesses) -> i64 {
    match array.dims.get(dim) {
        Some(_) if dim == 0 && matches!(array.storage, Storage::Rotation(_)) => FAR_BYTES,
        Some(found) if found.row_pointer_at.is_some() => FAR_BYTES,
        Some(found) => found.stride.evaluate(&|var| guesses.value(var)),
        None if dim + 1 == access.subscripts.len() => array.element_bytes,
        None => FAR_BYTES,
    }
}

/// How many values of its own size one step of a source counter moves a load or a store, in either direction.
pub fn spacing(model: &Model, node: &Node, counter: LoopId) -> Slope {
    let slopes = node.affines().iter().map(|subscript| slope::along(subscript, &[(counter, 1.into())]));
    in_values(stride(model, node, slopes), node)
}

/// The bytes that an access moves when its subscripts move by `slopes`.
fn stride(model: &Model, node: &Node, slopes: impl Iterator<Item = Slope>) -> Slope {
    let Some(access) = node.access() else { return Slope::zero() };
    let bytes = |dim| dim_bytes(&model.scop[access.array], access, dim, model.guesses).into();
    slope::dot(slopes.enumerate().filter(|(_, slope)| !slope.is_zero()).map(|(dim, slope)| (slope, bytes(dim))))
}

fn in_values(stride: Slope, node: &Node) -> Slope {
    let (stride, bytes) = (stride.abs(), node.bytes().max(1));
    // Reducing a fraction takes far longer than this test.
    if stride.is_integer() && stride.numer() % bytes == 0 { (stride.numer() / bytes).into() } else { stride / bytes }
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
        let packs: Vec<_> = self.packs.iter().filter(|pack| pack.0 == statement).map(|pack| (pack.1, pack.2)).collect();
        let is_packed = body.needed_by(packs.iter().map(|pack| pack.0));
        let directions: Vec<_> = (0..self.path.len()).map(|depth| self.direction(statement, depth)).collect();
        let slopes = body.nodes.iter().map(|node| {
            if node.access().is_none() && node.affines().is_empty() {
                return Vec::new();
            }
            let along =
                |direction: &Vec<_>| node.affines().iter().map(|affine| slope::along(affine, direction)).collect();
            directions.iter().map(along).collect()
        });
        let slopes: Vec<Vec<Vec<_>>> = slopes.collect();
        let bits = |bands: &Vec<Vec<Slope>>| {
            bands.iter().rfold(0, |bits, dims| bits << 1 | u64::from(dims.iter().any(|slope| !slope.is_zero())))
        };
        let mut site = Site {
            statement,
            body,
            shape: shape.clone(),
            path: self.path.clone(),
            block: self.block,
            packs,
            is_packed,
            points: (0..directions.len()).filter(|&depth| !directions[depth].is_empty()).collect(),
            lengths: vec![1.0; directions.len()],
            reaches: self.path.iter().map(|band| self.reaches(statement, band)).collect(),
            moving: slopes.iter().map(bits).collect(),
            slopes,
        };
        site.resize(shape.clone());
        self.sites.push(site);
    }

    fn reaches(&self, statement: StmtId, band: &Band) -> Vec<f64> {
        let (counter, mut reaches) = (band.axis.of(statement).counter, Vec::with_capacity(self.path.len() + 1));
        reaches.push(f64::INFINITY);
        for (at, outer) in self.path.iter().enumerate() {
            let reach = counter.and_then(|counter| outer.reach(statement, counter));
            reaches.push(reach.map_or(reaches[at], |reach| reaches[at].min(reach as f64)));
        }
        reaches
    }

    /// How the counters change when a band's position alone grows by one.
    fn direction(&self, statement: StmtId, depth: usize) -> Vec<(LoopId, Slope)> {
        let places = self.path.iter().filter(|band| band.fixes_position()).map(|band| band.axis.of(statement));
        let Some(moved) = self.path[depth].axis.of(statement).counter.filter(|_| self.path[depth].fixes_position())
        else {
            return Vec::new();
        };
        let mut direction = vec![(moved, 1.into())];
        // A skewed band keeps its position only if its own counter makes up for the step.
        for _ in 0..2 {
            for place in places.clone() {
                let Some(counter) = place.counter.filter(|&counter| counter != moved) else { continue };
                let drift = slope::along(&place.position, &direction);
                match direction.iter_mut().find(|(own, _)| *own == counter) {
                    Some(known) => known.1 = slope::dot([(known.1, 1.into()), (drift, (-1).into())]),
                    None if !drift.is_zero() => direction.push((counter, -drift)),
                    None => {}
                }
            }
        }
        direction
    }
}
