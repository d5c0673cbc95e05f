//! Fills a buffer with an operand, in the order in which the loops below read it.

use std::rc::Rc;

use super::storage::Extent;
use super::{Job, Lowering, Obstacle};
use crate::math::{Affine, Coord, LoopId, Polyhedron, Var};
use crate::program::Item;
use crate::schedule::cost::spacing;
use crate::schedule::operands::widest_bytes;
use crate::schedule::tree::{Axis, Band, BandKind, Tree};
use crate::scop::{Access, Body, Node, NodeId, Op, StmtId};

/// Numbers for the copying loops' own bands, which no search reaches.
const FIRST_COPY_COORD: usize = 1 << 30;

impl Lowering<'_> {
    /// The loops that fill the packs of one job, whose body then reads them.
    pub(super) fn pack(
        &mut self,
        job: &mut Job,
        operands: &[(StmtId, NodeId)],
        body: &Tree,
        known: &Polyhedron,
    ) -> Result<Vec<Item>, Obstacle> {
        let mut items = Vec::new();
        let original = job.body.clone();
        for &(_, operand) in operands.iter().filter(|(statement, _)| *statement == job.statement) {
            let mut copy = original.slice([operand]);
            let is_used = |var: Var| copy.nodes.iter().flat_map(Node::affines).any(|affine| affine.mentions(var));
            let instances = job
                .instances
                .project_exactly(&|var| !matches!(var, Var::Iter(_)) || is_used(var))
                .ok_or(Obstacle::Shapeless)?;
            let moves = |band: &&Band| {
                band.fixes_position() && band.axis.of(job.statement).counter.is_some_and(|c| is_used(Var::Iter(c)))
            };
            let readers: Vec<_> = body.path_to(job.statement).into_iter().filter(moves).collect();

            let (access, bands) = self.layout(job.statement, &copy, &readers)?;
            let Node { ty, location, .. } = original[operand];
            job.body.nodes[operand.0] = Node::new(Op::Load(access.clone()), Vec::new(), ty, location);
            self.private.extend(self.open.iter().any(|open| open.band.is_parallel).then_some(access.array));
            copy.push(Node::new(Op::Store(access), vec![NodeId(copy.nodes.len() - 1)], ty, location));

            let mut strips: Vec<_> =
                self.open.iter().map(|open| &open.band).chain(&bands).filter(|band| band.is_strip()).collect();
            strips.sort_by_key(|strip| strip.kind != BandKind::Jam);
            let leaf = Tree::Leaf(job.statement, Rc::default());
            let lanes = strips.into_iter().rev().fold(leaf, |body, strip| Tree::Lanes(strip.coord, Box::new(body)));
            items.extend(self.items(
                &Tree::within(&bands, lanes),
                &[Job { statement: job.statement, body: copy, instances }],
                known,
            )?);
        }
        Ok(items)
    }

    /// The buffer for an operand that these bands move, and the bands that fill it along its source's rows.
    fn layout(
        &mut self,
        statement: StmtId,
        operand: &Body,
        readers: &[&Band],
    ) -> Result<(Access, Vec<Band>), Obstacle> {
        let above: Vec<_> = self.open.iter().map(|open| open.band.clone()).collect();
        let above: Vec<_> = above.iter().collect();
        let counter = |band: &Band| band.axis.of(statement).counter.ok_or(Obstacle::Malformed("a pack along no loop"));
        let vector = readers.iter().copied().find(|band| matches!(band.kind, BandKind::Vector { .. }));
        let mut counters = readers
            .iter()
            .filter(|band| vector.is_none_or(|v| v.coord != band.coord))
            .map(|band| counter(band))
            .collect::<Result<Vec<_>, _>>()?;
        let mut extents = counters
            .iter()
            .map(|&counter| self.extent(counter, &[statement], &above))
            .collect::<Result<Vec<_>, _>>()?;

        let (source_load, source) = operand.loads().next().ok_or(Obstacle::Malformed("a pack without a load"))?;
        let model = self.model;
        let spacing = |counter: LoopId| spacing(model, &operand[source_load], counter);
        counters.sort_by_key(|&counter| -spacing(counter));
        let copying = |(at, &counter): (usize, &LoopId)| {
            Band::new(Coord(FIRST_COPY_COORD + at), Axis::source([statement], counter), 1, BandKind::Serial)
        };
        let mut bands: Vec<_> = counters.iter().enumerate().map(copying).collect();
        let has_rows = counters.last().is_some_and(|&last| spacing(last) == 1.into());
        let (name, ty) =
            (format!("{}.packed", self.scop[source.array].name), operand.nodes[operand.nodes.len() - 1].ty);

        let Some(vector) = vector else {
            for strip in above.iter().filter(|band| band.is_strip()) {
                let lane = Extent {
                    index: Affine::from(Var::Lane(strip.coord)) - Var::First(strip.coord),
                    length: strip.step.into(),
                };
                extents.insert(if has_rows { 0 } else { extents.len() }, lane);
            }
            let lanes = self.model.target.vector_bytes / widest_bytes(operand);
            let is_read_in_order = readers.last().map(|band| counter(band)).transpose()? == counters.last().copied();
            if let Some(last) =
                bands.last_mut().filter(|_| has_rows && is_read_in_order && lanes > 1 && ty.fits_vectors())
            {
                (last.step, last.kind) = (lanes, BandKind::Vector { lanes });
            }
            return Ok((self.scratch(name, ty, &extents, true), bands));
        };

        // Each strip has a panel of its own, with one row of lanes for each iteration of the loops inside.
        let position = vector.axis.position(statement);
        let tile = above
            .iter()
            .rfind(|band| band.kind == BandKind::Tile && band.axis.position(statement) == position)
            .ok_or(Obstacle::Malformed("a panel outside its tile"))?;
        // A strip starts a whole number of strips from the start of one tile, and all its panels count from there.
        if self.anchors.insert(vector.coord, tile.coord).is_some_and(|earlier| earlier != tile.coord) {
            return Err(Obstacle::Malformed("packs for one vectorized loop inside different tiles of it"));
        }
        let start = Affine::from(Var::Coord(vector.coord));
        extents.insert(
            0,
            Extent {
                index: &start - Var::First(tile.coord),
                length: ((tile.step + vector.step - 1) / vector.step).into(),
            },
        );
        extents.push(Extent { index: position - start, length: vector.step.into() });
        let access = self.scratch(name, ty, &extents, false);
        // The first index counts positions and not strips, so its stride is that of one lane's share of a panel.
        let lane_share = extents[1..extents.len() - 1]
            .iter()
            .fold(Affine::from(self.scop[access.array].element_bytes), |bytes, extent| {
                self.scop.product(&bytes, &extent.length)
            });
        self.scop.arrays[access.array.0].dims[0].stride = lane_share;

        let transposed = bands.pop_if(|_| has_rows && spacing(counter(vector).unwrap_or(counters[0])) > 1.into());
        bands.push(vector.clone());
        if let (Some(rows), BandKind::Vector { lanes }) = (transposed, vector.kind) {
            bands.push(Band { step: lanes, kind: BandKind::Jam, ..rows });
        }
        Ok((access, bands))
    }
}
