//! Fits a short list of rules, each a few limits on lengths and their products, to what candidates are worth at samples.

use std::ops::RangeInclusive;

use super::Problem;
use super::points::Lengths;

const MOST_RULES: usize = 5;
const MOST_LIMITS: usize = 6;
/// With more dimensions than this, only the products of all of them or of all but one are tried.
const MOST_PAIRED_DIMENSIONS: usize = 4;
/// What a rule and a limit must be worth, since every call that comes to them pays for their tests.
const RULE_PRICE: f64 = 0.012;
const LIMIT_PRICE: f64 = 0.001;
/// A rule is first fitted with losses discounted so. Otherwise its first limit would retreat to a corner that is safe by
/// itself, and no second limit would be worth adding.
const DISCOUNTS: [f64; 3] = [0.05, 0.25, 1.0];
/// The powers of two that are told apart, as distances in elements.
const ALIGNMENTS: RangeInclusive<i64> = 64..=1024;
const SHADOWED_SHARE: f64 = 0.01;
pub const BLOCK: i64 = 16;
const MOST_MOVES: usize = 12;

/// A measure is at least the mark, or else less than it.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Limit {
    pub measure: Measure,
    pub is_least: bool,
    pub mark: i64,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Measure {
    /// Of the lengths of these dimensions.
    Product(Vec<usize>),
    /// The product of all lengths in blocks, which tells larger volumes apart than a condition can hold.
    Blocks,
    /// The greatest power of two that divides a length plus a margin. Such rows fight for the same sets of a cache.
    Alignment { dimension: usize, margin: i64 },
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Rule {
    pub candidate: usize,
    pub limits: Vec<Limit>,
}

impl Measure {
    pub fn of(&self, lengths: &[i64]) -> i64 {
        match self {
            Self::Product(dimensions) => dimensions.iter().fold(1, |product, &at| lengths[at].saturating_mul(product)),
            Self::Blocks => {
                lengths.iter().fold(1, |product, length| ((length + BLOCK - 1) / BLOCK).saturating_mul(product))
            }
            Self::Alignment { dimension, margin } => {
                let power = 1 << (lengths[*dimension] + margin).trailing_zeros().min(ALIGNMENTS.end().ilog2());
                if ALIGNMENTS.contains(&power) { power } else { 1 }
            }
        }
    }

    /// A mark between the value of the last point that is admitted and that of the first that is not.
    pub fn mark(&self, taken: i64, left: i64) -> i64 {
        match self {
            Self::Product(_) | Self::Blocks => mark_between(taken, left),
            Self::Alignment { .. } if taken > left => taken,
            Self::Alignment { .. } => left.min(2 * taken.max(*ALIGNMENTS.start())),
        }
    }
}

impl Limit {
    fn holds(&self, lengths: &[i64]) -> bool {
        (self.measure.of(lengths) >= self.mark) == self.is_least
    }
}

/// A limit from above is less often real, and more often a chance of the samples.
fn limit_price(is_least: bool) -> f64 {
    LIMIT_PRICE * if is_least { 1.0 } else { 3.0 }
}

pub fn deciding(rules: &[Rule], lengths: &[i64]) -> Option<usize> {
    rules.iter().position(|rule| rule.limits.iter().all(|limit| limit.holds(lengths)))
}

struct Column {
    measure: Measure,
    /// Its value at each point, with the point's number, in ascending order.
    sorted: Vec<(i64, usize)>,
}

pub struct Table<'a> {
    pub points: Vec<Lengths>,
    /// For each candidate and point. It is complete for the candidates that are still considered.
    pub worth: Vec<Vec<f64>>,
    problem: &'a Problem<'a>,
    typical: Lengths,
    columns: Vec<Column>,
}

impl<'a> Table<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Self {
        let dimensions = problem.ranges.len();
        let all = || 0..dimensions;
        let mut sets: Vec<Vec<usize>> = all().map(|only| vec![only]).collect();
        if dimensions <= MOST_PAIRED_DIMENSIONS {
            sets.extend(all().flat_map(|first| (first + 1..dimensions).map(move |second| vec![first, second])));
        }
        let but_one = all().map(|left_out| all().filter(|&at| at != left_out).collect());
        for set in but_one.chain([all().collect::<Vec<_>>()]) {
            sets.extend((!set.is_empty() && !sets.contains(&set)).then_some(set));
        }
        let alignments = all()
            .filter_map(|dimension| Some(Measure::Alignment { dimension, margin: problem.ranges[dimension].pitch? }));
        let columns = sets
            .into_iter()
            .map(Measure::Product)
            .chain(alignments)
            .chain(problem.has_blocks.then_some(Measure::Blocks))
            .map(|measure| Column { measure, sorted: Vec::new() });
        let (worth, typical) =
            (vec![Vec::new(); problem.prices.len()], problem.ranges.iter().map(|it| it.typical).collect());
        Self { points: Vec::new(), worth, problem, typical, columns: columns.collect() }
    }

    pub fn add(&mut self, points: Vec<Lengths>) {
        for Column { measure, sorted } in &mut self.columns {
            let most = self.problem.largest_volume;
            sorted.extend(points.iter().map(|point| measure.of(point).min(most)).zip(self.points.len()..));
            sorted.sort_unstable();
        }
        self.points.extend(points);
    }

    fn price(&self, candidate: usize) -> f64 {
        self.problem.prices[candidate].unwrap_or(f64::INFINITY)
    }

    /// Changes, drops and adds one rule at a time, for as long as that gains.
    pub fn improved(&self, mut rules: Vec<Rule>, candidates: &[usize]) -> Vec<Rule> {
        for _ in 0..MOST_RULES {
            for at in (0..rules.len()).rev() {
                let Rule { candidate, limits } = rules.remove(at);
                let kept = self.with_rule(&rules, at, candidate, Some(limits));
                rules = kept.filter(|kept| self.total(kept) > self.total(&rules)).unwrap_or(rules);
            }
            let places = candidates.iter().flat_map(|&candidate| (0..=rules.len()).map(move |at| (at, candidate)));
            let longer = places.filter_map(|(at, candidate)| self.with_rule(&rules, at, candidate, None));
            let best = longer.map(|longer| (self.total(&longer), longer)).max_by(|a, b| a.0.total_cmp(&b.0));
            match best.filter(|(total, _)| *total > self.total(&rules)) {
                Some((_, longer)) => rules = longer,
                None => break,
            }
        }
        rules
    }

    fn total(&self, rules: &[Rule]) -> f64 {
        let worth = |(at, point): (usize, &Lengths)| Some(self.worth[rules[deciding(rules, point)?].candidate][at]);
        let versions = rules.chunk_by(|a, b| a.candidate == b.candidate).map(|own| self.price(own[0].candidate));
        // What a version for other sizes gains goes to fewer users, so it has to repay its code twice.
        let usual = deciding(rules, &self.typical).map(|at| self.price(rules[at].candidate));
        let code = 2.0 * versions.clone().sum::<f64>() - usual.or_else(|| versions.reduce(f64::min)).unwrap_or(0.0);
        let tests =
            rules.iter().map(|rule| RULE_PRICE + rule.limits.iter().map(|it| limit_price(it.is_least)).sum::<f64>());
        self.points.iter().enumerate().filter_map(worth).sum::<f64>() - code - tests.sum::<f64>()
    }

    /// The rules with the best one for a candidate put before the one `at`.
    fn with_rule(&self, rules: &[Rule], at: usize, candidate: usize, start: Option<Vec<Limit>>) -> Option<Vec<Rule>> {
        let mut longer = rules.to_vec();
        longer.insert(at, Rule { candidate, limits: Vec::new() });
        let versions: Vec<_> = longer.chunk_by(|a, b| a.candidate == b.candidate).map(|own| own[0].candidate).collect();
        let is_scattered = versions.iter().enumerate().any(|(at, own)| versions[..at].contains(own));
        if is_scattered || versions.len() > self.problem.most_versions || longer.len() > MOST_RULES {
            return None;
        }
        let change = |(point, lengths): (usize, &Lengths)| match deciding(rules, lengths) {
            // These count a little, so that the limits leave no gap beside those of an earlier rule.
            Some(earlier) if earlier < at => self.worth[candidate][point].max(0.0) * SHADOWED_SHARE,
            later => {
                self.worth[candidate][point] - later.map_or(0.0, |later| self.worth[rules[later].candidate][point])
            }
        };
        let changes: Vec<_> = self.points.iter().enumerate().map(change).collect();
        let is_new = rules.iter().all(|rule| rule.candidate != candidate);
        let price = RULE_PRICE + if is_new { self.price(candidate) } else { 0.0 };
        if changes.iter().map(|change| change.max(0.0)).sum::<f64>() <= price {
            return None;
        }
        let fresh = DISCOUNTS.into_iter().fold((0.0, Vec::new()), |(_, limits), discount| {
            let discounted = changes.iter().map(|&change| if change < 0.0 { change * discount } else { change });
            self.climb(&discounted.collect::<Vec<_>>(), limits)
        });
        let adjusted = start.map(|limits| self.climb(&changes, limits));
        longer[at].limits = adjusted.filter(|adjusted| adjusted.0 >= fresh.0).unwrap_or(fresh).1;
        Some(longer)
    }

    /// Moves, adds or drops the limit that gains most, until none does. Returns what the admitted points are worth.
    fn climb(&self, changes: &[f64], mut limits: Vec<Limit>) -> (f64, Vec<Limit>) {
        let mut total = f64::NEG_INFINITY;
        for _ in 0..MOST_MOVES {
            let broken =
                |point: &Lengths| limits.iter().rfold(0u32, |bits, it| bits << 1 | u32::from(!it.holds(point)));
            let broken: Vec<_> = self.points.iter().map(broken).collect();
            let sides = self.columns.iter().flat_map(|column| [(column, true), (column, false)]);
            let moves = sides.filter_map(|(Column { measure, sorted }, is_least)| {
                let own = limits.iter().position(|it| it.is_least == is_least && it.measure == *measure);
                let (others, ignored) = (limits.len() - usize::from(own.is_some()), own.map_or(0, |own| 1 << own));
                let counts = |&&(_, point): &&(i64, usize)| broken[point] & !ignored == 0 && changes[point] != 0.0;
                let steps = sorted.iter().filter(counts).map(|&(value, point)| (value, changes[point]));
                let price = limit_price(is_least);
                let (worth, cut) = if is_least { best_cut(steps.rev(), price) } else { best_cut(steps, price) };
                let limit = cut.map(|(taken, left)| Limit {
                    measure: measure.clone(),
                    is_least,
                    mark: measure.mark(taken, left),
                });
                let tests = limits.iter().map(|it| limit_price(it.is_least)).sum::<f64>() - own.map_or(0.0, |_| price);
                (others < MOST_LIMITS).then_some((worth - tests, own, limit))
            });
            // Of equals the first wins, which has the fewest factors.
            let best = moves.reduce(|best, next| if next.0 > best.0 + f64::EPSILON.sqrt() { next } else { best });
            let Some((worth, own, limit)) = best.filter(|best| best.0 > total + f64::EPSILON.sqrt()) else { break };
            own.into_iter().for_each(|own| _ = limits.remove(own));
            limits.extend(limit);
            total = worth;
        }
        (total, limits)
    }
}

/// Takes steps, each a value and what it is worth, up to the best place to stop. Returns the sum, and
/// the last value taken with the next, unless all are taken.
fn best_cut(steps: impl Iterator<Item = (i64, f64)>, price: f64) -> (f64, Option<(i64, i64)>) {
    let (mut sum, mut previous, mut best) = (0.0, None, (f64::NEG_INFINITY, None));
    for (value, worth) in steps {
        if let Some(taken) = previous.filter(|&taken| taken != value && sum - price > best.0) {
            best = (sum - price, Some((taken, value)));
        }
        (sum, previous) = (sum + worth, Some(value));
    }
    if sum >= best.0 { (sum, None) } else { best }
}

/// The roundest number that parts two values and is near the one that is taken, since nothing is known in between.
fn mark_between(taken: i64, left: i64) -> i64 {
    let slack = taken / 8;
    let (low, high) =
        if taken > left { ((left + 1).max(taken - slack), taken) } else { (taken + 1, left.min(taken + 1 + slack)) };
    let multiples = (0..i64::BITS - 1).rev().map(|bits| high >> bits << bits);
    multiples.into_iter().find(|&mark| mark >= low).unwrap_or(high)
}
