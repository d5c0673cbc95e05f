//! Rules are fitted to made-up gains, and then asked about lengths that were no samples.

use super::{Oracle, Problem, Range, Rule, choose, chosen};

struct Made<F>(F);

impl<F: Fn(usize, &[i64]) -> Vec<f64>> Oracle for Made<F> {
    fn possible(&self, lengths: &[i64]) -> Option<Vec<i64>> {
        Some(lengths.to_vec())
    }

    fn gains(&mut self, candidate: usize, points: &[Vec<i64>]) -> Vec<Vec<f64>> {
        points.iter().map(|point| self.0(candidate, point)).collect()
    }
}

fn rules(prices: &[Option<f64>], gains: impl Fn(usize, &[i64]) -> Vec<f64>) -> Vec<Rule> {
    let ranges = &[Range { typical: 1000, greatest: 24_000, pitch: Some(0) }; 2];
    choose(
        &Problem { ranges, trust: 0.15, prices, most_versions: 3, largest_volume: 1 << 21, has_blocks: false },
        &mut Made(gains),
    )
}

/// The first is for many long rows, and the second for few.
fn two_regions(candidate: usize, lengths: &[i64]) -> Vec<f64> {
    let (rows, columns) = (lengths[0], lengths[1]);
    let wins = [rows >= 16 && columns >= 8 && rows * columns >= 600, rows < 16 && columns >= 100];
    vec![if wins[candidate] { 3.0 } else { 0.5 }]
}

#[test]
fn each_candidate_gets_its_region_and_no_point_that_it_loses() {
    let rules = rules(&[Some(0.02); 2], two_regions);
    let lengths = [1, 2, 3, 5, 7, 11, 15, 19, 31, 77, 99, 150, 999, 5001];
    for point in lengths.into_iter().flat_map(|rows| lengths.map(|columns| [rows, columns])) {
        assert!(chosen(&rules, &point).is_none_or(|own| two_regions(own, &point)[0] > 1.0), "{point:?} in {rules:?}");
    }
    assert_eq!([[999, 999], [77, 15], [3, 999]].map(|point| chosen(&rules, &point)), [Some(0), Some(0), Some(1)]);
}

#[test]
fn a_version_must_repay_its_code() {
    assert!(rules(&[Some(0.02), Some(0.5)], two_regions).iter().all(|rule| rule.candidate == 0));
}

#[test]
fn a_loss_on_some_data_rules_a_candidate_out() {
    assert_eq!(rules(&[Some(0.02)], |_, _| vec![8.0, 4.0, 0.7]), []);
    assert_eq!(rules(&[Some(0.02)], |_, _| vec![8.0, 4.0, 1.2]), [Rule { candidate: 0, limits: Vec::new() }]);
}

#[test]
fn rows_a_power_of_two_apart_can_be_left_out() {
    let rules = rules(&[Some(0.02)], |_, lengths| vec![if lengths[1] % 512 == 0 { 0.3 } else { 2.0 }]);
    assert_eq!([511, 512, 1000, 4096].map(|columns| chosen(&rules, &[300, columns])), [Some(0), None, Some(0), None]);
}
