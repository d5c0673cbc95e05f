//! Sample sizes: spread over every scale and shape, and then in and around what the rules admit.

pub type Lengths = Vec<i64>;

const POINTS_PER_DIMENSION: usize = 40;
const MOST_POINTS: usize = 160;
const EDGE_POINTS_PER_DIMENSION: usize = 20;
const MOST_EDGE_POINTS: usize = 60;
/// No call that anyone waits for has more iterations.
const LARGEST_VOLUME: f64 = 1e11;
/// The share of points whose lengths are of about one scale, which independent draws would rarely give.
const EVEN_SHARE: f64 = 0.3;
const EVEN_SPREAD: f64 = 0.12;
/// Fractions of square roots of primes: stepping by these spreads samples evenly, and alike in every run.
const STRIDES: [f64; 8] = [0.414_214, 0.732_051, 0.236_068, 0.645_751, 0.316_625, 0.605_551, 0.123_106, 0.358_899];
/// Longer loops get odd lengths, except that at a share of the points the long rows are a power of two apart.
const LONGEST_EVEN_LENGTH: i64 = 32;
const ALIGNED_SHARE: f64 = 0.2;
const SHORT_LENGTHS: [i64; 4] = [1, 3, 7, 24];
const THIN_LENGTHS: [i64; 3] = [2, 3, 5];
const MOST_CORNERED_DIMENSIONS: usize = 4;
/// The most that a neighbour of a point has each length longer or shorter, as a factor.
const NEIGHBOURHOOD: f64 = 4.0;

/// The lengths of one dimension.
#[derive(Clone, Copy)]
pub struct Range {
    pub typical: i64,
    pub greatest: i64,
    /// What the distance between the rows of some array has more than this length, if the two go together.
    pub pitch: Option<i64>,
}

impl Range {
    /// The nearest length whose rows are a power of two apart, if they are long.
    fn aligned(&self, length: i64) -> Option<i64> {
        let margin = self.pitch.filter(|_| length > 3 * LONGEST_EVEN_LENGTH)?;
        Some((length as f64).log2().round().exp2() as i64 - margin)
    }
}

/// Numbers that look random, and are alike in every run.
struct Dice(u64);

impl Dice {
    /// From 0 up to 1.
    fn roll(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 32) as f64 / 2f64.powi(32)
    }

    fn below(&mut self, count: usize) -> usize {
        (self.roll() * count as f64) as usize
    }
}

/// Even in the logarithm of each length.
pub fn spread(ranges: &[Range]) -> Vec<Lengths> {
    let mut dice = Dice(1);
    let point = |number: usize| -> Lengths {
        let (is_even, is_aligned, scale) =
            (dice.roll() < EVEN_SHARE && ranges.len() > 1, dice.roll() < ALIGNED_SHARE, dice.roll());
        let length = |(dimension, range): (usize, &Range)| {
            let fraction =
                STRIDES.get(dimension).map_or_else(|| dice.roll(), |stride| (0.5 + number as f64 * stride).fract());
            let power = if is_even { scale + EVEN_SPREAD * (fraction - 0.5) } else { fraction };
            let length = (range.greatest as f64).powf(power.clamp(0.0, 1.0)).round() as i64;
            range.aligned(length).filter(|_| is_aligned).unwrap_or(ordinary(length))
        };
        ranges.iter().enumerate().map(length).collect()
    };
    let count = (POINTS_PER_DIMENSION * ranges.len()).min(MOST_POINTS);
    (0..4 * count)
        .map(point)
        .filter(|point| is_plausible(point))
        .take(count)
        .chain(axes(ranges))
        .chain(corners(ranges))
        .collect()
}

/// Some dimensions very long and the others very short, where a candidate for large volumes is at its worst.
fn corners(ranges: &[Range]) -> Vec<Lengths> {
    let corner = |(longs, short): (u32, i64)| {
        let long =
            |range: &Range| ordinary((range.greatest as f64).powf(f64::from(longs.count_ones()).powf(-0.5)) as i64);
        ranges.iter().enumerate().map(|(at, range)| if longs >> at & 1 == 1 { long(range) } else { short }).collect()
    };
    let all = if ranges.len() <= MOST_CORNERED_DIMENSIONS { (1 << ranges.len()) - 1 } else { 0 };
    (1..all).flat_map(|longs| THIN_LENGTHS.map(|short| (longs, short))).map(corner).collect()
}

/// Typical lengths but for one short one. With many dimensions, hardly any other sample is as ordinary as these.
fn axes(ranges: &[Range]) -> Vec<Lengths> {
    let along = |at: usize| {
        let shorter = SHORT_LENGTHS.into_iter().filter(move |&length| length < ranges[at].typical);
        shorter.map(move |length| {
            ranges.iter().enumerate().map(|(own, it)| if own == at { length } else { it.typical }).collect()
        })
    };
    (0..ranges.len()).filter(|_| ranges.len() > 2).flat_map(along).collect()
}

fn ordinary(length: i64) -> i64 {
    length | i64::from(length > LONGEST_EVEN_LENGTH)
}

fn is_plausible(point: &[i64]) -> bool {
    point.iter().map(|&length| length as f64).product::<f64>() <= LARGEST_VOLUME
}

/// Points at the edges of each rule, where it is the first to lose if it is too bold, and their neighbours on both sides.
pub fn edges(known: &[Lengths], ranges: &[Range], rule: &impl Fn(&[i64]) -> Option<usize>) -> Vec<Lengths> {
    let mut admitted: Vec<_> = known.iter().filter_map(|point| Some((rule(point)?, point))).collect();
    admitted.sort_by_key(|&(own, _)| own);
    let groups: Vec<_> = admitted.chunk_by(|a, b| a.0 == b.0).collect();
    let (count, mut found, mut dice) = (ranges.len(), Vec::new(), Dice(known.len() as u64));
    for group in groups.iter().cycle().take(MOST_EDGE_POINTS.min(EDGE_POINTS_PER_DIMENSION * count)) {
        let (own, start) = group[dice.below(group.len())];
        let (mut point, mut order) = (start.clone(), Vec::from_iter(0..count));
        (1..count).for_each(|at| order.swap(at, dice.below(at + 1)));
        let push = |point: &mut Lengths, at: usize, goal: i64| {
            point[at] = furthest(point, at, goal, &|point| rule(point) == Some(own));
        };
        order[..=dice.below(count)].iter().for_each(|&at| push(&mut point, at, 1));
        let (first, last) = (order[0], order[count - 1]);
        match dice.below(6) {
            0 => point[first] = ordinary(point[first] * 2 / 3).max(1),
            1 => push(&mut point, last, ranges[last].greatest),
            2 => {
                let mut near =
                    |length: i64| (length as f64 * NEIGHBOURHOOD.powf(2.0 * dice.roll() - 1.0)).round() as i64;
                point
                    .iter_mut()
                    .zip(ranges)
                    .for_each(|(length, range)| *length = ordinary(near(*length).clamp(1, range.greatest)));
            }
            3 => {
                let from = if dice.roll() < 0.5 { start } else { &point };
                let mut aligned = |(&length, range): (&i64, &Range)| {
                    range.aligned((256 << dice.below(4)).min(range.greatest)).unwrap_or(length)
                };
                point = from.iter().zip(ranges).map(&mut aligned).collect();
            }
            _ => {}
        }
        found.extend((is_plausible(&point) && !found.contains(&point)).then_some(point));
    }
    found
}

/// The length nearest to `goal` that one dimension of a point can take while a test holds.
fn furthest(point: &[i64], at: usize, goal: i64, holds: &impl Fn(&[i64]) -> bool) -> i64 {
    let (mut trial, mut inside, mut outside) = (point.to_vec(), point[at], goal + (goal - point[at]).signum());
    while (inside - outside).abs() > 1 {
        trial[at] = inside.midpoint(outside);
        if holds(&trial) { inside = trial[at] } else { outside = trial[at] }
    }
    ordinary(inside)
}
