//! Lanes along an outer loop, with all else in the source's order, for nests whose best form the search's rough costs miss.
//! These drafts go straight to the estimates.

use super::Search;
use super::borders::SLIVER_SHARE;
use crate::math::LoopId;
use crate::schedule::cost::spacing;
use crate::schedule::operands::depends_on;
use crate::schedule::scope::{Part, Scope};
use crate::schedule::script::Draft;
use crate::schedule::tree::{Axis, BandKind};
use crate::scop::{Binary, Node, Op, QUANTIZED_BLOCK};

/// A longer loop is better vectorized itself.
const LONGEST_BORDERED_WINDOW: f64 = 16.0;
/// Vectors that take elements further apart than this are gathered.
const WIDEST_STRIDE: i64 = 4;
/// So many sums keep the loads busy while each waits for its own last step.
const JAMMED_GATHERS: i64 = 8;

impl Search<'_> {
    pub fn outright(&self) -> Vec<Draft> {
        let (scope, main) = (&self.root, self.root.main());
        let is_common = |counter: &&_| scope.parts.iter().all(|part| part.free.contains(counter));
        let axes = main.free.iter().filter(is_common).map(|&counter| scope.source_loop(counter));
        let axes: Vec<_> = axes.filter(|axis| scope.is_independent(axis)).collect();
        let wishes = match (self.quantized_rows(&axes), self.bordered_windows(&axes)) {
            (Some(rows), _) => vec![(rows, 1)],
            (_, Some(columns)) => vec![(columns, 1), (columns, 4)],
            _ => Vec::new(),
        };
        let draft = |(vector, registers): (&Axis, i64)| {
            let lanes = Some(self.lanes_along(scope, vector)).filter(|&lanes| lanes > 1)?;
            let outer = self.enter_each(scope, &axes.iter().filter(|&axis| axis != vector).collect::<Vec<_>>())?;
            let inner = self.enter(&outer, vector, lanes * registers, BandKind::Vector { lanes })?;
            let body = if self.summed_codes(scope).is_empty() { self.source_order(&inner) } else { self.plain(&inner) };
            self.wrap(scope, &inner, body?)
        };
        wishes.into_iter().filter_map(draft).chain(self.jammed_gathers(&axes)).collect()
    }

    /// Sums over elements that data pick, several at once in scalars. Vectors would take as many loads, and shuffles too.
    fn jammed_gathers(&self, axes: &[Axis]) -> Option<Draft> {
        let (scope, main) = (&self.root, self.root.main());
        let body = &self.scop[main.statement].body;
        let offsets: Vec<_> = body.loads().filter_map(|(_, access)| access.data_offset).collect();
        (!offsets.is_empty() && axes.len() < main.free.len()).then_some(())?;
        let shares_offsets = |axis: &&Axis| {
            let moves = depends_on(body, axis.of(main.statement).counter);
            offsets.iter().all(|offset| !moves[offset.node.0])
        };
        let rows = axes.iter().find(shares_offsets).or(axes.first())?;
        let inner = self.enter(scope, rows, JAMMED_GATHERS, BandKind::Jam)?;
        self.wrap(scope, &inner, self.source_order(&inner)?)
    }

    /// The axis across rows of narrow integers that are summed. The vector plan multiplies such rows as they lie, and
    /// transposes only their sums (`vectorize/sums.rs`).
    fn quantized_rows<'x>(&self, axes: &'x [Axis]) -> Option<&'x Axis> {
        let (codes, main) = (self.summed_codes(&self.root), self.root.main());
        let moves = |axis: &Axis, most: i64| {
            let Some(counter) = axis.of(main.statement).counter else { return false };
            codes.iter().any(|code| (1.into()..most.into()).contains(&spacing(&self.model, code, counter)))
        };
        // Vectors along a row need no transposition at all.
        axes.iter().all(|axis| !moves(axis, QUANTIZED_BLOCK / 2)).then_some(())?;
        axes.iter().rfind(|axis| moves(axis, i64::MAX))
    }

    /// The axis along which windows slide whose taps beyond a border have statements of their own. Each of those has too
    /// few positions to share a register tile, though one masked phase of the window's loop serves them all.
    fn bordered_windows<'x>(&self, axes: &'x [Axis]) -> Option<&'x Axis> {
        let (scope, main) = (&self.root, self.root.main());
        let is_window = |counter: &LoopId| main.shape.length(*counter) <= LONGEST_BORDERED_WINDOW;
        let is_border =
            |part: &Part| part.free.len() == main.free.len() && part.shape.count < SLIVER_SHARE * main.shape.count;
        let inner = main.free.get(axes.len()..).filter(|inner| inner.last().is_some_and(is_window));
        inner.filter(|_| scope.parts.iter().any(is_border))?;
        axes.iter().rfind(|axis| self.spacings(scope, axis).all(|spacing| spacing <= WIDEST_STRIDE.into()))
    }

    /// The columns that one transposition takes of each row.
    pub(super) fn transposed_columns(&self, scope: &Scope, lanes: i64) -> i64 {
        let body = &self.scop[scope.main().statement].body;
        let is_sum = body.stores().all(|(id, _)| body[id].ty.int_bits() == Some(32)) && !scope.links.is_empty();
        if is_sum && !self.summed_codes(scope).is_empty() { QUANTIZED_BLOCK.max(lanes) } else { lanes }
    }

    /// The main statement's loads of narrow integers, if it adds in 32 bits.
    fn summed_codes(&self, scope: &Scope) -> Vec<&Node> {
        let body = &self.scop[scope.main().statement].body;
        let adds = body.nodes.iter().any(|node| node.op == Op::Binary(Binary::Add) && node.ty.int_bits() == Some(32));
        body.loads().map(|(id, _)| &body[id]).filter(|load| adds && load.is_narrow()).collect()
    }
}
