//! The scripts that are one small change away from another. It takes no model, so many of them are illegal.

use super::steps::{Block, Jam, Line, Pack, Parallel, Permute, Step, Tile, Vectorize, Vectors, Wavefront};
use super::text::token::Name;
use crate::schedule::script::names::TILE_SUFFIX;

/// A numerator and a denominator.
type Factor = (i64, i64);

const TILE_FACTORS: [Factor; 4] = [(2, 1), (1, 2), (4, 1), (1, 4)];
const STRIP_FACTORS: [Factor; 6] = [(2, 1), (1, 2), (3, 2), (2, 3), (4, 3), (3, 4)];
const NEW_TILES: [i64; 3] = [16, 128, 1024];
const NEW_JAMS: [i64; 3] = [2, 4, 8];
const NEW_VECTORS: [i64; 4] = [8, 16, 32, 64];
const NEW_PIECES: i64 = 16;
const NARROWER_BITS: u32 = 256;

pub struct Variation {
    pub lines: Vec<Line>,
    /// The places of the steps whose blocks hold the change, from the outside in.
    pub block: Vec<usize>,
}

pub fn variations(lines: &[Line], arrays: &[Name]) -> Vec<Variation> {
    let settings =
        [Vectors { bits: Some(NARROWER_BITS), ..Vectors::default() }, Vectors { always: true, ..Vectors::default() }];
    let news = settings.into_iter().map(Line::new).filter(|setting| !lines.contains(setting));
    let at = lines.iter().take_while(|line| line.step.is_setting()).count();
    let news = news.map(|setting| Variation { lines: replaced(lines, at..at, vec![setting.step]), block: Vec::new() });
    within(lines, arrays).into_iter().chain(news).collect()
}

/// The steps after the blocks come first, since they are mostly for the statements that take the time.
fn within(lines: &[Line], arrays: &[Name]) -> Vec<Variation> {
    let mut own = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        let alone = substitutes(&line.step, at + 1 == lines.len());
        own.extend(alone.into_iter().map(|steps| replaced(lines, at..at + 1, steps)));
        let pairs = lines.get(at + 1).map(|next| pair_substitutes(&line.step, &next.step)).unwrap_or_default();
        own.extend(pairs.into_iter().map(|steps| replaced(lines, at..at + 2, steps.into())));
        own.extend(additions(lines, at, arrays).into_iter().map(|step| replaced(lines, at..at, vec![step])));
    }
    let inner = lines.iter().enumerate().rev().flat_map(|(at, line)| {
        within(&line.block, arrays).into_iter().map(move |Variation { lines: block, block: places }| {
            let mut lines = lines.to_vec();
            lines[at].block = block;
            Variation { lines, block: [vec![at], places].concat() }
        })
    });
    own.into_iter().map(|lines| Variation { lines, block: Vec::new() }).chain(inner).collect()
}

fn replaced(lines: &[Line], range: std::ops::Range<usize>, steps: Vec<Step>) -> Vec<Line> {
    let is_empty = |step: &Step| match step {
        Step::Permute(Permute { loops: names }) | Step::Pack(Pack { arrays: names, .. }) => names.is_empty(),
        Step::Tile(tile) => tile.sides.is_empty(),
        _ => false,
    };
    let mut lines = lines.to_vec();
    lines.splice(range, steps.into_iter().filter(|step| !is_empty(step)).map(Line::new));
    lines
}

fn scaled(count: i64, (times, over): Factor) -> Option<i64> {
    (count * times % over == 0).then_some(count * times / over)
}

fn without<T: Clone>(items: &[T], at: usize) -> Vec<T> {
    [&items[..at], &items[at + 1..]].concat()
}

fn swaps<T: Clone>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
    (1..items.len()).map(|at| {
        let mut items = items.to_vec();
        items.swap(at - 1, at);
        items
    })
}

fn permute(loops: &[Name]) -> Step {
    Permute { loops: loops.to_vec() }.into()
}

fn jam(name: &Name, count: i64) -> Step {
    if count > 1 { Jam { name: name.clone(), count }.into() } else { permute(std::slice::from_ref(name)) }
}

fn widened(vectors: &Vectorize, factor: Factor) -> Option<Step> {
    Some(Vectorize { count: scaled(vectors.count, factor)?, ..vectors.clone() }.into())
}

/// What may stand in place of one step.
fn substitutes(step: &Step, is_last: bool) -> Vec<Vec<Step>> {
    let resized = |size: i64| TILE_FACTORS.into_iter().filter_map(move |factor| scaled(size, factor));
    let singles: Vec<Step> = match step {
        Step::Permute(Permute { loops }) => return reorderings(loops, is_last),
        Step::Tile(Tile { sides }) => retilings(sides).into_iter().map(|sides| Tile { sides }.into()).collect(),
        Step::Jam(Jam { name, count }) => {
            let counts = STRIP_FACTORS.into_iter().filter_map(|factor| scaled(*count, factor));
            counts.chain([count - 1, count + 1, 1]).map(|count| jam(name, count)).collect()
        }
        Step::Vectorize(vectors) => STRIP_FACTORS.into_iter().filter_map(|factor| widened(vectors, factor)).collect(),
        Step::Pack(pack) => {
            (0..pack.arrays.len()).map(|at| Pack { arrays: without(&pack.arrays, at), ..pack.clone() }.into()).collect()
        }
        Step::Block(block) => resized(block.size).map(|size| Block { size, ..block.clone() }.into()).collect(),
        Step::Parallel(own) => resized(own.pieces.unwrap_or(NEW_PIECES))
            .map(|pieces| Parallel { pieces: Some(pieces), ..own.clone() }.into())
            .collect(),
        Step::Wavefront(own) => (own.width.into_iter().flat_map(resized))
            .map(|width| Wavefront { width: Some(width), ..own.clone() }.into())
            .collect(),
        _ => Vec::new(),
    };
    singles.into_iter().map(|step| vec![step]).collect()
}

fn retilings(sides: &[(Name, i64)]) -> Vec<Vec<(Name, i64)>> {
    let subsets = (0..sides.len()).map(|at| at..at + 1).chain((sides.len() > 1).then_some(0..sides.len()));
    let resized = subsets.flat_map(|subset| {
        TILE_FACTORS.into_iter().filter_map(move |factor| {
            let mut sides = sides.to_vec();
            for (_, size) in &mut sides[subset.clone()] {
                *size = scaled(*size, factor).filter(|&size| size > 1)?;
            }
            Some(sides)
        })
    });
    resized.chain((0..sides.len()).map(|at| without(sides, at))).chain(swaps(sides)).collect()
}

fn reorderings(loops: &[Name], is_last: bool) -> Vec<Vec<Step>> {
    let mut all: Vec<_> = swaps(loops).map(|loops| vec![permute(&loops)]).collect();
    for (at, name) in loops.iter().enumerate() {
        let strips: Vec<_> = match is_last && at + 1 == loops.len() {
            true => NEW_VECTORS.map(|count| Vectorize { name: name.clone(), count, lanes: None }.into()).into(),
            false => NEW_JAMS.map(|count| jam(name, count)).into(),
        };
        all.extend(strips.into_iter().map(|strip| vec![permute(&loops[..at]), strip, permute(&loops[at + 1..])]));
    }
    all
}

/// What may stand in place of two. A register tile keeps its area, since a larger one alone would spill.
fn pair_substitutes(first: &Step, second: &Step) -> Vec<[Step; 2]> {
    let shapes = |rows: &Jam, vectors: &Vectorize| -> Vec<[Step; 2]> {
        let shape = |(times, over): Factor| {
            Some([jam(&rows.name, rows.count * over / times), widened(vectors, (times, over))?])
        };
        STRIP_FACTORS.into_iter().filter_map(shape).collect()
    };
    let mut all = match (first, second) {
        (Step::Jam(rows), Step::Vectorize(vectors)) => shapes(rows, vectors),
        (Step::Vectorize(vectors), Step::Jam(rows)) => shapes(rows, vectors).into_iter().map(|[a, b]| [b, a]).collect(),
        _ => Vec::new(),
    };
    all.extend((!placed(first).is_empty() && !placed(second).is_empty()).then(|| [second.clone(), first.clone()]));
    all
}

/// The loops that a step places for good.
fn placed(step: &Step) -> &[Name] {
    match step {
        Step::Permute(Permute { loops }) => loops,
        Step::Jam(Jam { name, .. }) | Step::Vectorize(Vectorize { name, .. }) => std::slice::from_ref(name),
        _ => &[],
    }
}

/// The tiles and packs that may come before a run of steps that place loops.
fn additions(lines: &[Line], at: usize, arrays: &[Name]) -> Vec<Step> {
    let (before, after) = lines.split_at(at);
    if placed(&after[0].step).is_empty() || before.last().is_some_and(|last| !placed(&last.step).is_empty()) {
        return Vec::new();
    }
    let sides =
        before.iter().filter_map(|line| if let Step::Tile(tile) = &line.step { Some(&tile.sides) } else { None });
    let tiled: Vec<_> = sides.flatten().map(|(name, _)| name).collect();
    let inner = after.iter().flat_map(|line| placed(&line.step)).skip(1).filter(|name| !tiled.contains(name));
    let tiles = inner.flat_map(|name| NEW_TILES.map(|size| Tile { sides: vec![(name.clone(), size)] }.into()));
    let has_jam = after.iter().any(|line| matches!(line.step, Step::Jam(_)));
    let inside = tiled.last().filter(|_| has_jam).map(|name| Name::from(format!("{name}{TILE_SUFFIX}")));
    let packs = arrays.iter().filter(|_| inside.is_some());
    tiles.chain(packs.map(|array| Pack { arrays: vec![array.clone()], inside: inside.clone() }.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schedule::script::Version;

    #[test]
    fn each_kind_of_step_is_varied_and_the_others_stay() {
        let steps =
            "distribute S0 {\npermute i j\n}\ntile j 64\npack b inside j_tile\njam i 6\nvectorize j 16\npermute k";
        let all = variations(&Version::from_steps(steps).unwrap().lines, &["a".into()]);
        for (old, new) in [
            ("j 64", "j 256"),
            ("pack b inside j_tile\n", ""),
            ("jam i 6", "pack a inside j_tile\njam i 6"),
            ("jam i 6", "tile k 128\njam i 6"),
            ("i 6\nvectorize j 16", "i 3\nvectorize j 32"),
            ("jam i 6", "permute i"),
            ("permute i j", "permute j i"),
            ("permute i j", "jam i 4\npermute j"),
        ] {
            let wanted = Version::from_steps(&steps.replace(old, new)).unwrap().lines;
            let found = all.iter().find(|it| it.lines == wanted).unwrap_or_else(|| panic!("no {new}"));
            assert_eq!(found.block.is_empty(), !old.starts_with("permute"));
        }
    }
}
