//! Time tiling: several steps of a sweep run over a few rows while those are in cache.

use super::Search;
use super::axes::skewed;
use crate::math::Var;
use crate::schedule::script::{Cursor, Draft};
use crate::schedule::tree::{Axis, BandKind};

const STEPS_PER_TILE: [i64; 4] = [4, 8, 16, 32];
/// Tiles across the rows: short ones where a further loop runs inside them, and otherwise long ones.
const PLANE_TILES: [i64; 2] = [16, 32];
const ROW_TILES: [i64; 2] = [512, 1024];
/// In widths of a tile.
const LONGEST_DRIFT: i64 = 2;
const STENCIL_REACH: i64 = 16;
const JAMMED_ROWS: [i64; 2] = [1, 4];
/// Rows in a tile that only serves to give each thread a piece of a sweep.
const ROWS_PER_THREAD: i64 = 64;

impl Search<'_> {
    pub(super) fn time_tiles(&self, scope: &Cursor, axes: &[Axis], offer: &mut impl FnMut(Option<Draft>)) {
        let [time, rows, across @ ..] = axes else { return };
        let is_source_loop =
            scope.source_axis().is_some_and(|source| scope.statements().all(|s| source.of(s) == time.of(s)));
        let is_local = scope.links.iter().all(|link| link.along(rows).most <= STENCIL_REACH);
        if !is_source_loop
            || !is_local
            || !scope.allows(time)
            || scope.is_independent(time)
            || scope.is_independent(rows)
        {
            return;
        }
        let Some(rows) = skewed(scope, rows, time) else { return };
        // `rows` and `second` are legal outside the time tile too, so tiles can run in wavefronts.
        let blocked =
            |steps, length| self.enter(&self.enter(scope, time, steps, BandKind::Tile)?, &rows, length, BandKind::Tile);
        let Some(second) = across.first() else {
            for (steps, length) in STEPS_PER_TILE.into_iter().rev().zip(ROW_TILES) {
                offer(self.then_plain(scope, blocked(steps, length)));
            }
            return;
        };
        if self.model.has_threads {
            let stepped =
                blocked(STEPS_PER_TILE[0], ROWS_PER_THREAD).and_then(|inner| self.enter_each(&inner, &[time]));
            offer(self.then_best(scope, stepped));
        }
        let second = skewed(scope, second, time);
        let lengths = if across.len() > 1 { PLANE_TILES } else { ROW_TILES };
        let crossings = second.iter().flat_map(|axis| lengths.map(|length| Some((axis, length))));
        let tiled = |crossing: Option<(&Axis, i64)>, steps, jammed| {
            let mut inner = self.enter(scope, time, steps, BandKind::Tile)?;
            if let Some((axis, length)) = crossing {
                inner = self.enter(&inner, axis, length, BandKind::Tile)?;
            }
            inner = self.enter(&inner, &rows, jammed, if jammed == 1 { BandKind::Serial } else { BandKind::Jam })?;
            self.then_plain(scope, self.enter_each(&inner, &[time]))
        };
        let main = scope.main().statement;
        let drift =
            |axis: &Axis| time.of(main).counter.map_or(0, |own| axis.position(main).coefficient(Var::Iter(own)));
        let jams = if self.rows_share_loads(scope, &rows) { &JAMMED_ROWS[..] } else { &JAMMED_ROWS[..1] };
        for crossing in [None].into_iter().chain(crossings) {
            // A tile that drifts far beyond its own width keeps nothing of its first steps, and only needs more cache.
            let stays =
                |steps: i64| crossing.is_none_or(|(axis, length)| steps * drift(axis) <= LONGEST_DRIFT * length);
            for steps in STEPS_PER_TILE.into_iter().take_while(|&steps| !self.is_exhausted() && stays(steps)) {
                jams.iter().for_each(|&jammed| offer(tiled(crossing, steps, jammed)));
            }
        }
    }
}
