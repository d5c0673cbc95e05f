//! Sample sizes: spread over every scale and shape, and then along the edges of what the rules admit.

pub type Lengths = Vec<i64>;

const POINTS_PER_DIMENSION: usize = 40;
const MOST_POINTS: usize = 128;
const MOST_EDGE_POINTS: usize = 45;
/// No call that anyone waits for has more iterations.
const LARGEST_VOLUME: f64 = 1e11;
/// Every so many points have lengths of about one scale, which independent draws would rarely give.
const EVEN_PERIOD: usize = 3;
const EVEN_SPREAD: f64 = 0.12;
/// Fractions of square roots of primes: stepping by these spreads samples evenly, and alike in every run.
const STRIDES: [f64; 8] = [0.414_214, 0.732_051, 0.236_068, 0.645_751, 0.316_625, 0.605_551, 0.123_106, 0.358_899];
/// Longer loops get odd lengths, except that at every so many points the long rows are a power of two apart.
const LONGEST_EVEN_LENGTH: i64 = 32;
const POWER_PERIOD: usize = 5;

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

/// Even in the logarithm of each length.
pub fn spread(ranges: &[Range]) -> Vec<Lengths> {
    let point = |number: usize| -> Lengths {
        let fraction = |dimension: usize| {
            let round = (dimension / STRIDES.len()) as f64;
            (0.5 + (number as f64 + round * STRIDES[0]) * STRIDES[dimension % STRIDES.len()] * (round + 1.0)).fract()
        };
        let length = |(dimension, range): (usize, &Range)| {
            let is_even = number.is_multiple_of(EVEN_PERIOD) && ranges.len() > 1;
            let scale = fraction(ranges.len());
            let power = if is_even { scale + EVEN_SPREAD * (fraction(dimension) - 0.5) } else { fraction(dimension) };
            let length = (range.greatest as f64).powf(power.clamp(0.0, 1.0)).round() as i64;
            range.aligned(length).filter(|_| number % POWER_PERIOD == 1).unwrap_or(ordinary(length))
        };
        ranges.iter().enumerate().map(length).collect()
    };
    let count = (POINTS_PER_DIMENSION * ranges.len()).min(MOST_POINTS);
    (0..4 * count).map(point).filter(|point| is_plausible(point)).take(count).collect()
}

fn ordinary(length: i64) -> i64 {
    length | i64::from(length > LONGEST_EVEN_LENGTH)
}

fn is_plausible(point: &[i64]) -> bool {
    point.iter().map(|&length| length as f64).product::<f64>() <= LARGEST_VOLUME
}

/// From known points, shortens or lengthens dimensions for as long as the same rule decides. Where a rule is too bold,
/// those corners are the first to lose; and where it is too shy, the points just beyond them gain.
pub fn edges(
    known: &[Lengths],
    ranges: &[Range],
    round: usize,
    rule: &impl Fn(&[i64]) -> Option<usize>,
) -> Vec<Lengths> {
    let mut admitted: Vec<_> = known.iter().filter_map(|point| Some((rule(point)?, point))).collect();
    admitted.sort_by_key(|&(own, _)| own);
    let groups: Vec<_> = admitted.chunk_by(|a, b| a.0 == b.0).collect();
    let (count, mut found) = (ranges.len(), Vec::new());
    for turn in (0..MOST_EDGE_POINTS.min(POINTS_PER_DIMENSION * 3 / 8 * count)).filter(|_| !groups.is_empty()) {
        let (group, number) = (groups[turn % groups.len()], turn / groups.len() + round * MOST_EDGE_POINTS);
        let (own, start) = group[(group.len() as f64 * (number as f64 * STRIDES[1]).fract()) as usize];
        let (mut point, first) = (start.clone(), number % count);
        // One dimension, or all but one, or all.
        let moved = [1, count - 1, count][number / count % 3].max(1);
        let is_backwards = (number / count).is_multiple_of(2);
        for at in (0..count).map(|step| (first + if is_backwards { count - step } else { step }) % count).take(moved) {
            point[at] = furthest(&point, at, 1, &|point| rule(point) == Some(own));
        }
        match number % 5 {
            0 => point[first] = ordinary(point[first] * 2 / 3).max(1),
            1 => point[first] = ordinary(point[first] + point[first] / 3 + 1),
            2 => {
                let last = (first + count - 1) % count;
                point[last] = furthest(&point, last, ranges[last].greatest, &|point| rule(point) == Some(own));
            }
            3 => {
                let aligned =
                    ranges.iter().zip(&mut point).filter_map(|(range, length)| Some((range.aligned(*length)?, length)));
                aligned.for_each(|(aligned, length)| *length = aligned);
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
