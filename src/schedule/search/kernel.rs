//! Register tiles: vectors along one axis and jammed iterations along another, with the remaining loops around them
//! or inside them, and cache tiles and packing where operands are used again.

use super::Search;
use crate::math::{Affine, Constraint, Var};
use crate::schedule::dependence::as_sink;
use crate::schedule::operands::{depends_on, widest_bytes};
use crate::schedule::scope::Scope;
use crate::schedule::script::steps::{Pack, packable_arrays};
use crate::schedule::script::{Cursor, Draft};
use crate::schedule::tree::{Axis, BandKind};
use crate::scop::Access;

/// Jammed iterations and vector registers, best first. More of both means fewer loads for each operation.
const TILES: [(i64, i64); 11] =
    [(8, 3), (6, 3), (8, 2), (6, 2), (5, 2), (4, 3), (4, 2), (3, 2), (2, 2), (4, 1), (2, 1)];
const NARROW_TILES: [(i64, i64); 4] = [(12, 2), (12, 1), (8, 1), (4, 1)];
/// Registers that hold an operand or a partial result for a moment.
const SPARE_REGISTERS: i64 = 2;
/// Unrolling stops at about this many instructions, for the sake of the instruction cache and of compile time.
const LARGEST_BODY: i64 = 360;
/// The share of the level 1 cache for the jammed rows' operands, and of level 2 for the vector operands' panel.
const ROWS_SHARE: f64 = 0.5;
const PANEL_SHARE: f64 = 0.55;
/// Each lane of a wavefront streams through a row of its own, and the prefetcher follows only so many.
const WIDEST_WAVEFRONT: i64 = 16;
/// Columns per cache tile of a nest that only moves each element once, as a transposition does.
const CROSSING_TILE: i64 = 256;
/// Jamming multiplies the streams through memory, which a load that all rows share repays only among so few accesses.
const ACCESSES_PER_SHARED_LOAD: usize = 6;

#[derive(Clone, Copy)]
pub(super) struct Kernel<'k> {
    pub vector: Option<&'k Axis>,
    pub jam: Option<&'k Axis>,
    lanes: i64,
    rows: i64,
    registers: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Caching {
    None,
    Tiled,
    PackedVectors,
    PackedBoth,
}

impl Search<'_> {
    /// `axes` are those that the scope allows and all its statements have.
    pub(super) fn kernels(&self, scope: &Cursor, axes: &[Axis], offer: &mut impl FnMut(Option<Draft>)) {
        let is_walked =
            |axis: &Axis| self.spacings(scope, axis).any(|spacing| spacing > 0.into() && spacing <= 4.into());
        for innermost in axes.iter().filter(|axis| axes.len() == scope.main().free.len() && is_walked(axis)) {
            offer(self.permuted(scope, axes, innermost));
        }
        self.wavefronts(scope, axes, offer);
        let vectors = axes.iter().rev().filter(|axis| self.lanes_along(scope, axis) > 1 && scope.is_independent(axis));
        // Transposing the thin pieces beside a block of pivots would take most of the code that a nest may have.
        let vectors = vectors.filter(|axis| self.blocks.is_none() || self.is_contiguous(scope, axis));
        for vector in vectors.map(Some).chain([None]) {
            let lanes = vector.map_or_else(|| self.lanes(scope), |vector| self.lanes_along(scope, vector));
            let jams = axes.iter().rev().filter(|&axis| Some(axis) != vector).map(Some);
            for jam in vector.map(|_| None).into_iter().chain(jams) {
                if self.is_exhausted() {
                    return;
                }
                let kernel = Kernel { vector, jam, lanes, rows: 1, registers: 1 };
                if vector.zip(jam).is_some_and(|(vector, jam)| !self.overlap(scope, [vector, jam])) {
                    continue;
                }
                let has_inner_loops = self.inner_volume(scope, axes, &kernel).is_some();
                let is_pointless = match (vector, jam) {
                    (Some(vector), Some(jam)) if !has_inner_loops => {
                        !is_walked(vector) && !is_walked(jam)
                            || (self.is_contiguous(scope, vector) || !is_walked(jam))
                                && !self.rows_share_loads(scope, jam)
                    }
                    // Scalars that cross memory gain from using several elements of each line that they fetch.
                    (None, Some(jam)) if !has_inner_loops && is_walked(jam) && !self.is_contiguous(scope, jam) => {
                        scope.links.is_empty() && !axes.iter().any(|axis| axis != jam && is_walked(axis))
                    }
                    (None, _) => scope.links.is_empty(),
                    _ => false,
                };
                if is_pointless {
                    continue;
                }
                let cachings: &[_] = match (vector.is_some() && jam.is_some(), has_inner_loops) {
                    (true, true) if self.shares_operands(scope, &kernel) => {
                        &[Caching::None, Caching::PackedVectors, Caching::PackedBoth]
                    }
                    (true, false)
                        if scope.links.is_empty()
                            && vector.is_some_and(|vector| !self.is_contiguous(scope, vector)) =>
                    {
                        &[Caching::None, Caching::Tiled]
                    }
                    _ => &[Caching::None],
                };
                for (rows, registers) in self.tile_sizes(scope, &kernel, has_inner_loops) {
                    for &caching in cachings {
                        offer(self.kernel(scope, axes, &Kernel { rows, registers, ..kernel }, caching));
                    }
                }
            }
        }
    }

    /// Vectors across the rows of a recurrence that runs both ways, each lane a few columns behind the one before.
    fn wavefronts(&self, scope: &Cursor, axes: &[Axis], offer: &mut impl FnMut(Option<Draft>)) {
        let Some(rows) = axes.first().filter(|rows| !self.is_contiguous(scope, rows)) else { return };
        let (main, lanes) = (scope.main(), self.lanes_along(scope, rows).min(WIDEST_WAVEFRONT));
        let is_even = scope.parts.iter().all(|part| part.instances == main.instances);
        if main.free.len() != 2 || lanes == 1 || !is_even || axes.iter().any(|axis| scope.is_independent(axis)) {
            return;
        }
        let nodes: usize = scope.statements().map(|statement| self.scop[statement].body.nodes.len()).sum();
        // In the ramps, each lane takes a branch to look up its row in a table, and twice the lanes are too much code.
        let mut accesses = scope.statements().flat_map(|statement| self.scop[statement].body.accesses());
        let has_tables =
            accesses.any(|(_, access)| self.scop[access.array].dims.iter().any(|dim| dim.row_pointer_at.is_some()));
        let is_small = !has_tables && 2 * lanes * nodes as i64 <= LARGEST_BODY;
        for registers in 1..=if is_small { 2 } else { 1 } {
            offer(self.then_plain(scope, self.enter(scope, rows, lanes * registers, BandKind::Vector { lanes })));
        }
    }

    /// Whether the statements fill the same register tiles; otherwise each tile would run masked for the absent ones.
    fn overlap(&self, scope: &Scope, axes: [&Axis; 2]) -> bool {
        let main = scope.main();
        scope.parts.iter().filter(|part| part.instances != main.instances).all(|part| {
            let same = axes.iter().flat_map(|axis| {
                Constraint::equal(axis.position(main.statement), axis.position(part.statement).map(&as_sink))
            });
            self.solver.is_empty(&main.instances.intersect(&part.instances.map(&as_sink)).with(same)) == Ok(false)
        })
    }

    fn permuted(&self, scope: &Cursor, axes: &[Axis], innermost: &Axis) -> Option<Draft> {
        let inner = self.enter_each(scope, &axes.iter().filter(|&axis| axis != innermost).collect::<Vec<_>>())?;
        self.wrap(scope, &inner, self.innermost(&inner, innermost)?)
    }

    /// The counters of the main statement that stay inside the register tile.
    fn inner_counters(&self, scope: &Scope, axes: &[Axis], kernel: &Kernel) -> Vec<crate::math::LoopId> {
        let main = scope.main();
        let is_outside =
            |axis: &&Axis| Some(*axis) == kernel.vector || Some(*axis) == kernel.jam || scope.is_independent(axis);
        let outside: Vec<_> =
            axes.iter().filter(is_outside).filter_map(|axis| axis.of(main.statement).counter).collect();
        main.free.iter().copied().filter(|counter| !outside.contains(counter)).collect()
    }

    /// The iterations of the loops inside the register tile, if there are any such loops.
    fn inner_volume(&self, scope: &Scope, axes: &[Axis], kernel: &Kernel) -> Option<f64> {
        let lengths =
            self.inner_counters(scope, axes, kernel).into_iter().map(|counter| scope.main().shape.length(counter));
        lengths.reduce(|volume, length| volume * length)
    }

    /// The loads of the deepest statements that move along one of the kernel's axes and not along the other.
    fn operands_along(&self, scope: &Scope, along: Option<&Axis>, not: Option<&Axis>) -> i64 {
        let deepest = scope.parts.iter().filter(|part| part.free.len() == scope.main().free.len());
        let counts = deepest.map(|part| {
            let body = &self.scop[part.statement].body;
            let [moves, also] =
                [along, not].map(|axis| depends_on(body, axis.and_then(|axis| axis.of(part.statement).counter)));
            body.loads()
                .filter(|(id, access)| moves[id.0] && !also[id.0] && !self.scop[access.array].dims.is_empty())
                .count() as i64
        });
        counts.sum()
    }

    /// Whether neighbouring iterations along an axis read some element in common, and enough for that to count.
    pub(super) fn rows_share_loads(&self, scope: &Scope, axis: &Axis) -> bool {
        let (mut unmoved, mut accesses) = (0, 0);
        for statement in scope.statements() {
            let (body, Some(counter)) = (&self.scop[statement].body, axis.of(statement).counter) else { continue };
            let (var, moves) = (Var::Iter(counter), depends_on(body, Some(counter)));
            let regular = || body.loads().filter(|(_, access)| access.data_offset.is_none());
            let is_read_next = |first: &Access| {
                let next = first.subscripts.iter().map(|subscript| subscript.substitute(var, &(Affine::from(var) + 1)));
                regular().any(|(_, second)| {
                    second.array == first.array && next.clone().eq(second.subscripts.iter().cloned())
                })
            };
            if regular().any(|(id, first)| moves[id.0] && is_read_next(first)) {
                return true;
            }
            let is_row =
                |access: &Access| access.data_offset.is_some() || !access.subscripts.iter().all(Affine::is_invariant);
            unmoved += body.loads().filter(|(id, access)| !moves[id.0] && is_row(access)).count();
            accesses += body.accesses().filter(|(_, access)| is_row(access)).count();
        }
        unmoved > 0 && unmoved * ACCESSES_PER_SHARED_LOAD >= accesses
    }

    fn shares_operands(&self, scope: &Scope, kernel: &Kernel) -> bool {
        self.operands_along(scope, kernel.vector, kernel.jam) > 0
    }

    fn tile_sizes(&self, scope: &Scope, kernel: &Kernel, has_inner_loops: bool) -> Vec<(i64, i64)> {
        let main = scope.main();
        let deepest = || {
            scope
                .parts
                .iter()
                .filter(|part| part.free.len() == main.free.len())
                .map(|part| &self.scop[part.statement].body)
        };
        let sums = deepest().map(|body| body.stores().count() as i64).sum::<i64>();
        let nodes = deepest().map(|body| body.nodes.len() as i64).sum::<i64>();
        let is_small =
            |&(rows, registers): &(i64, i64)| rows * registers * nodes <= LARGEST_BODY || rows * registers <= 2;
        // A product that is rounded passes through one more. With none left over, LLVM spills a sum and halves the speed.
        let target = self.model.target;
        let has_products = deepest().flat_map(|body| &body.nodes).any(|node| target.holds_product_of(node));
        let budget = target.vector_registers - SPARE_REGISTERS - i64::from(has_products);
        let mut sizes: Vec<_> = match (kernel.vector, kernel.jam) {
            (Some(vector), Some(jam)) if has_inner_loops && scope.is_independent(jam) => {
                let shared = self.operands_along(scope, kernel.vector, kernel.jam);
                // A row's own operands are broadcast, and an expression of several operations has partial results.
                let passing = self.operands_along(scope, kernel.jam, kernel.vector).max(1) - 1;
                let fits = |size: &(i64, i64)| {
                    is_small(size) && (sums * size.0 + shared + passing) * size.1 + passing <= budget
                };
                let length = scope.length(vector);
                let needed = (length / kernel.lanes as f64).ceil() as i64;
                let narrow = NARROW_TILES.into_iter().filter(|size| needed <= 4 && size.1 <= needed).find(fits);
                TILES.into_iter().find(fits).into_iter().chain(narrow).collect()
            }
            (Some(_), Some(_)) => vec![(4, 2), (kernel.lanes.clamp(4, 16), 1)],
            (Some(_), None) if has_inner_loops => [1, 2, 4, 8]
                .into_iter()
                .filter(|&count| count == 1 || sums * count <= budget)
                .map(|count| (1, count))
                .collect(),
            (Some(_), None) => Vec::new(),
            (None, _) if scope.links.is_empty() => vec![(8, 1)],
            // Integers share their few registers with the rows' addresses.
            (None, _) if deepest().any(|body| body.stores().any(|(id, _)| body[id].ty.float_bits().is_none())) => {
                vec![(3, 1), (4, 1)]
            }
            (None, _) => vec![(4, 1), (8, 1)],
        };
        // A strip wider than its loop would only ever run its edge version.
        for (rows, registers) in &mut sizes {
            let most = |axis: Option<&Axis>, unit: i64| {
                axis.map_or(1, |axis| (scope.length(axis).round() as i64 / unit).max(1))
            };
            (*rows, *registers) =
                ((*rows).min(most(kernel.jam, 1).max(2)), (*registers).min(most(kernel.vector, kernel.lanes)));
        }
        sizes.retain(is_small);
        sizes.dedup();
        sizes
    }

    fn kernel(&self, scope: &Cursor, axes: &[Axis], kernel: &Kernel, caching: Caching) -> Option<Draft> {
        let main = scope.main();
        let is_own = |axis: &Axis| Some(axis) == kernel.vector || Some(axis) == kernel.jam;
        let mut around: Vec<_> = axes.iter().filter(|axis| !is_own(axis) && scope.is_independent(axis)).collect();
        if kernel.vector.is_none() && self.inner_volume(scope, axes, kernel).is_none() {
            // Jammed scalar lanes need a loop inside them.
            around.pop()?;
        }
        // Loops that leave the vector operands alone go inside their cache tile, and use them again.
        let (mut outer, mut reusing) = (around.clone(), Vec::new());
        if caching != Caching::None {
            (outer, reusing) = around.into_iter().partition(|&axis| self.moves_panel(scope, kernel, axis));
        }
        let mut tiled = self.enter_each(scope, &outer)?;
        if let (Some(vector), true) = (kernel.vector, caching != Caching::None) {
            let (columns, depth) = self.cache_tiles(scope, axes, kernel);
            tiled = self.enter(&tiled, vector, columns, BandKind::Tile)?;
            let first = self.inner_counters(scope, axes, kernel).first().copied();
            let is_first = |axis: &Axis| first.is_some() && axis.of(main.statement).counter == first;
            let is_confined = scope.bands.iter().any(|band| is_first(&band.axis) && band.step <= depth);
            if let Some(axis) = axes.iter().find(|axis| is_first(axis) && !is_confined) {
                tiled = self.enter(&tiled, axis, depth, BandKind::Tile)?;
            }
        }
        let mut jammed = self.enter_each(&tiled, &reusing)?;
        if let Some(jam) = kernel.jam {
            jammed = self.enter(&jammed, jam, kernel.rows, BandKind::Jam)?;
        }
        let lanes = kernel.lanes;
        let inner = kernel.vector.map_or(Some(jammed.clone()), |vector| {
            self.enter(&jammed, vector, lanes * kernel.registers, BandKind::Vector { lanes })
        });

        let mut draft = self.then_plain(&jammed, inner)?;
        if caching == Caching::PackedBoth {
            draft = self.packed(&jammed, draft)?;
        }
        draft = self.wrap(&tiled, &jammed, draft)?;
        if matches!(caching, Caching::PackedVectors | Caching::PackedBoth) {
            draft = self.packed(&tiled, draft)?;
        }
        self.wrap(scope, &tiled, draft)
    }

    /// `body` behind a pack of all that its outermost strip shares; nothing if there is none.
    pub(super) fn packed(&self, scope: &Cursor, body: Draft) -> Option<Draft> {
        let arrays = Some(packable_arrays(self.subject, scope, body.tree())).filter(|arrays| !arrays.is_empty())?;
        let inner = scope.then(self.subject, Pack { arrays, inside: scope.last_band_name(self.subject) }).ok()?;
        self.wrap(scope, &inner, body)
    }

    /// Whether an axis moves an operand that the jammed rows share.
    fn moves_panel(&self, scope: &Scope, kernel: &Kernel, axis: &Axis) -> bool {
        let statement = scope.main().statement;
        let body = &self.scop[statement].body;
        let [vector, jam, this] = [kernel.vector, kernel.jam, Some(axis)]
            .map(|axis| depends_on(body, axis.and_then(|axis| axis.of(statement).counter)));
        !self.shares_operands(scope, kernel) || body.loads().any(|(id, _)| vector[id.0] && !jam[id.0] && this[id.0])
    }

    /// The positions per cache tile along the vector axis, and along the first inner loop.
    fn cache_tiles(&self, scope: &Scope, axes: &[Axis], kernel: &Kernel) -> (i64, i64) {
        let Some(volume) = self.inner_volume(scope, axes, kernel) else { return (CROSSING_TILE, 1) };
        let (main, caches) = (scope.main(), self.model.target.caches);
        let bytes = widest_bytes(&self.scop[main.statement].body) as f64;
        let operands = |along, not| self.operands_along(scope, along, not).max(1) as f64;
        let first = self.inner_counters(scope, axes, kernel)[0];
        let length = main.shape.length(first);
        let wanted = caches[0] as f64 * ROWS_SHARE / (8.0 * bytes.max(8.0) * operands(kernel.jam, kernel.vector));
        let depth = (wanted * length / volume).max(1.0);
        let is_tiled = axes.iter().any(|axis| axis.of(main.statement).counter == Some(first));
        let panel_rows = if is_tiled { volume * (depth / length).min(1.0) } else { volume };
        let columns = caches[1] as f64 * PANEL_SHARE / (panel_rows * bytes * operands(kernel.vector, kernel.jam));
        let width = kernel.lanes * kernel.registers;
        ((columns as i64 / width).clamp(1, 64) * width, depth as i64)
    }
}
