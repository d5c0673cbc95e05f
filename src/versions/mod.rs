//! Decides which of some candidates runs at which sizes, from their estimates at sample sizes.
//!
//! It knows sizes as the lengths of a nest's dimensions, and candidates as numbers.

mod points;
mod rules;
#[cfg(test)]
mod tests;

pub use points::Range;
pub use rules::{BLOCK, Limit, Measure, Rule};

use points::Lengths;
use rules::Table;

/// Estimates are rough, so a gain counts only by what it has over this.
pub const DOUBTFUL_GAIN: f64 = 1.2;
/// A loss weighs as much as a gain this many times as large, and any sure loss as much as a gain of e to this power.
const LOSS_WEIGHT: f64 = 6.0;
const SURE_LOSS: f64 = 0.7;
/// What a candidate must gain on the data that suit it least, for the other data to count.
const BEARABLE_GAIN: f64 = 1.08;
/// The rounds in which the edges of the rules so far are sampled, and the weight of those samples.
const REFINEMENTS: usize = 4;
const EDGE_WEIGHT: f64 = 0.5;

pub struct Problem<'a> {
    pub ranges: &'a [Range],
    /// The share of all weight that goes to the typical lengths.
    pub trust: f64,
    /// For each candidate that takes part, the logarithm of the mean gain that repays its code.
    pub prices: &'a [Option<f64>],
    pub most_versions: usize,
    /// The greatest mark that a product of lengths can be compared with.
    pub largest_volume: i64,
    /// Whether limits on `Measure::Blocks` are tried.
    pub has_blocks: bool,
}

/// What the caller knows of sizes.
pub trait Oracle {
    /// The lengths that the nest can have, nearest to these.
    fn possible(&self, lengths: &[i64]) -> Option<Vec<i64>>;

    /// For each point, a candidate's gain over the original loops on each kind of data.
    fn gains(&mut self, candidate: usize, points: &[Vec<i64>]) -> Vec<Vec<f64>>;
}

/// The first rule that holds for some lengths decides them. Rules for one candidate are neighbours.
pub fn choose(problem: &Problem, oracle: &mut impl Oracle) -> Vec<Rule> {
    let typical: Lengths = problem.ranges.iter().map(|range| range.typical).collect();
    let spread: Vec<_> = points::spread(problem.ranges).iter().filter_map(|point| oracle.possible(point)).collect();
    let each = (1.0 - problem.trust) / spread.len().max(1) as f64;
    let mut table = Table::new(problem);
    let mut candidates: Vec<_> = (0..problem.prices.len()).filter(|&at| problem.prices[at].is_some()).collect();
    sample(&mut table, oracle, &candidates, vec![typical], if spread.is_empty() { 1.0 } else { problem.trust });
    sample(&mut table, oracle, &candidates, spread, each);

    let mut rules = table.improved(Vec::new(), &candidates);
    for _ in 0..REFINEMENTS {
        candidates.retain(|&candidate| rules.iter().any(|rule| rule.candidate == candidate));
        let edges = points::edges(&table.points, problem.ranges, &|point| rules::deciding(&rules, point));
        let mut edges: Vec<_> = edges.iter().filter_map(|point| oracle.possible(point)).collect();
        edges.retain(|point| !table.points.contains(point));
        if edges.is_empty() {
            break;
        }
        sample(&mut table, oracle, &candidates, edges, each * EDGE_WEIGHT);
        let refined = table.improved(rules.clone(), &candidates);
        if std::mem::replace(&mut rules, refined) == rules {
            break;
        }
    }
    with_least_volumes(rules, &table.points, problem)
}

/// Starts the rules of each version with one limit on the volume, the least that was sampled for them. That is the one
/// test that a small call pays for.
fn with_least_volumes(mut rules: Vec<Rule>, points: &[Lengths], problem: &Problem) -> Vec<Rule> {
    let volume = Measure::Product((0..problem.ranges.len()).collect());
    for own in rules.chunk_by_mut(|a, b| a.candidate == b.candidate).filter(|_| problem.ranges.len() > 1) {
        let admitted = points.iter().filter(|point| rules::deciding(own, point).is_some());
        let least = admitted.map(|point| volume.of(point).min(problem.largest_volume)).min().filter(|&least| least > 1);
        let Some(mark) = least.map(|least| volume.mark(least, 0)) else { continue };
        for Rule { limits, .. } in own {
            limits.retain(|limit| !(limit.is_least && limit.measure == volume && limit.mark <= least.unwrap_or(mark)));
            limits.insert(0, Limit { measure: volume.clone(), is_least: true, mark });
        }
    }
    rules
}

fn sample(table: &mut Table, oracle: &mut impl Oracle, candidates: &[usize], points: Vec<Lengths>, weight: f64) {
    for &candidate in candidates {
        table.worth[candidate].extend(oracle.gains(candidate, &points).iter().map(|gains| weight * worth(gains)));
    }
    table.add(points);
}

/// The candidate that runs at some lengths.
pub fn chosen(rules: &[Rule], lengths: &[i64]) -> Option<usize> {
    rules::deciding(rules, lengths).map(|at| rules[at].candidate)
}

/// The lengths nearest to the typical ones at which some candidate runs.
pub fn nearest_admitted(rules: &[Rule], ranges: &[Range], oracle: &impl Oracle) -> Option<Vec<i64>> {
    let typical: Lengths = ranges.iter().map(|range| range.typical).collect();
    let distance =
        |point: &Lengths| point.iter().zip(&typical).map(|(&a, &b)| (a as f64 / b as f64).ln().powi(2)).sum::<f64>();
    let spread = points::spread(ranges).into_iter().filter_map(|point| oracle.possible(&point));
    let admitted = [typical.clone()].into_iter().chain(spread).filter(|point| chosen(rules, point).is_some());
    admitted.min_by(|a, b| distance(a).total_cmp(&distance(b)))
}

/// What it is worth to run a candidate that has one of these gains.
fn worth(gains: &[f64]) -> f64 {
    let of_gain = |&gain: &f64| match (gain / DOUBTFUL_GAIN).ln() {
        margin if margin >= 0.0 => margin,
        margin => LOSS_WEIGHT * margin.max(-3.0) - if gain < BEARABLE_GAIN { SURE_LOSS } else { 0.0 },
    };
    // A gain on some data makes up for a doubt about other data, but not for a loss.
    let least = gains.iter().copied().fold(f64::INFINITY, f64::min);
    if least < BEARABLE_GAIN { of_gain(&least) } else { gains.iter().map(of_gain).sum::<f64>() / gains.len() as f64 }
}
