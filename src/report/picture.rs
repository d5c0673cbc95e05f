//! A sketch of a nest's iterations along two of its loops, with its dependences and its tiles.

use serde::{Deserialize, Serialize};

use super::distinct;
use crate::math::{Affine, Constraint, LoopId, Polyhedron, Var};
use crate::schedule::{Band, BandKind, Dependence, Tree};
use crate::scop::{Scop, StmtId};

const SIDE: i64 = 8;
/// A tile is drawn with this many iterations to a side, whatever its size.
const TILE_SIDE: i64 = 4;
const LONGEST_ARROW: i64 = 3;
const MOST_DEPENDENCES: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    pub across: String,
    pub down: Option<String>,
    /// A space where there is no iteration, and `a` and `b` for neighbouring tiles.
    pub rows: Vec<String>,
    /// From a column and a row to a column and a row.
    pub arrows: Vec<[i64; 4]>,
    pub tiles: Vec<String>,
}

impl Picture {
    /// Of the deepest statement, along the loops that carry its dependences or have tiles, or else its innermost.
    pub fn new(scop: &Scop, dependences: &[Dependence], tree: Option<&Tree>) -> Option<Self> {
        let main = scop.statement_ids().max_by_key(|&id| (scop[id].loops.len(), scop[id].body.nodes.len()))?;
        let dependences = &dependences[..dependences.len().min(MOST_DEPENDENCES)];
        let mut bands = tree.map(Tree::bands).unwrap_or_default();
        bands.retain(|band| band.step > 1 && counter_of(band, main).is_some());
        let band_of = |counter| bands.iter().copied().find(|band| counter_of(band, main) == Some(counter));
        let carries = |counter| {
            let later = Constraint::less(Var::Iter(counter), Var::Sink(counter));
            dependences.iter().any(|found| found.pairs.plainly_implies(&later))
        };
        let mut ranked: Vec<_> = scop[main].loops.iter().copied().enumerate().collect();
        ranked.sort_by_key(|&(depth, counter)| (band_of(counter).is_some(), carries(counter), depth));
        let mut chosen = ranked.split_off(ranked.len().saturating_sub(2));
        chosen.sort();
        let loops: Vec<_> = chosen.into_iter().map(|(_, counter)| counter).collect();
        let (&across, down) = (loops.last()?, loops.iter().rev().nth(1).copied());

        // Only the bounds that tie the two loops together shape the picture.
        let mut shape = scop[main].domain.constraints().to_vec();
        shape.retain(|it| {
            let has_both = down.is_some() && loops.iter().all(|&own| it.expression().mentions(Var::Iter(own)));
            has_both && it.expression().vars().len() == 2
        });
        let at = |expression: &Affine, column: i64, row: i64| {
            expression.evaluate(&|var| {
                let Some(own) = var.counter().filter(|own| loops.contains(own)) else { return 0 };
                (if own == across { column } else { row }) - if scop[own].counts_down { SIDE - 1 } else { 0 }
            })
        };
        let height = if down.is_some() { SIDE } else { 1 };
        let is_inside = |column, row| {
            (0..SIDE).contains(&column)
                && (0..height).contains(&row)
                && shape.iter().all(|bound| at(bound.expression(), column, row) >= 0)
        };
        let tiled: Vec<_> = loops.iter().filter_map(|&counter| Some((counter, band_of(counter)?))).collect();
        let cell = |column, row| {
            let tile = |(_, band): &(_, &Band)| at(band.axis.position(main), column, row).div_euclid(TILE_SIDE);
            let is_even = tiled.iter().map(tile).sum::<i64>() % 2 == 0;
            if is_inside(column, row) { ['b', 'a'][usize::from(is_even)] } else { ' ' }
        };

        let steps = distinct(dependences.iter().filter_map(|found| step(scop, found, across, down)));
        let points = (0..height).flat_map(|row| (0..SIDE).map(move |column| (column, row)));
        let start = points.filter(|&(column, row)| is_inside(column, row)).min_by_key(|&(column, row)| {
            let lost = steps.iter().filter(|&&(right, lower)| !is_inside(column + right, row + lower)).count();
            (lost, (column - SIDE / 2).abs() + (row - height / 2).abs())
        });
        let (column, row) = start?;
        let size = |&(counter, band): &(LoopId, &Band)| {
            let place = if band.kind == BandKind::Tile { "" } else { " in registers" };
            format!("{} of {}{place}", band.step, scop[counter].name)
        };
        Some(Self {
            across: scop[across].name.clone(),
            down: down.map(|counter| scop[counter].name.clone()),
            rows: (0..height).map(|row| (0..SIDE).map(|column| cell(column, row)).collect()).collect(),
            arrows: steps.iter().map(|&(right, lower)| [column, row, column + right, row + lower]).collect(),
            tiles: tiled.iter().map(size).collect(),
        })
    }
}

fn counter_of(band: &Band, statement: StmtId) -> Option<LoopId> {
    band.axis.0.iter().find(|place| place.statement == statement)?.counter
}

/// The shortest step of a dependence to the right and downwards, unless that is none.
fn step(scop: &Scop, found: &Dependence, across: LoopId, down: Option<LoopId>) -> Option<(i64, i64)> {
    // Sweeps that follow each other have loops of their own at one depth.
    let distance = |counter: LoopId| {
        let depth = scop.statements.iter().find_map(|it| it.loops.iter().position(|&own| own == counter))?;
        let [from, to] = [found.source, found.sink].map(|id| scop[id].loops.get(depth).copied());
        Some(Affine::from(Var::Sink(to?)) - Var::Iter(from?))
    };
    let shortest = |pairs: &Polyhedron, distance: &Affine| {
        let (lows, highs) = pairs.range(distance, &|_| false);
        let raised = lows.iter().filter_map(Affine::as_constant).fold(0, i64::max);
        highs.iter().filter_map(Affine::as_constant).fold(raised, i64::min)
    };
    let (mut pairs, mut lower) = (found.pairs.clone(), 0);
    if let Some(down) = down {
        let distance = distance(down)?;
        lower = shortest(&pairs, &distance);
        pairs = pairs.with(Constraint::equal(distance, lower));
    }
    let step = [shortest(&pairs, &distance(across)?), lower].map(|length| length.clamp(-LONGEST_ARROW, LONGEST_ARROW));
    (step != [0, 0]).then_some(step.into())
}
