//! Finds rows of constant length in linear subscripts, such as `256*i + j`.

use rustc_hash::FxHashMap;

use crate::isl::{Failure, Solver};
use crate::math::{Affine, Polyhedron};

/// Without a type or a proof to show it, a smaller coefficient is more likely a step than a row's length.
const SHORTEST_GUESSED_ROW: i64 = 16;
const MOST_CANDIDATES: usize = 8;
/// The solver's operations that projecting out one constraint stands for.
const PROJECTION_COST: usize = 40;

pub struct Rows {
    /// In elements, outermost first; the last is 1.
    pub strides: Vec<i64>,
    pub subscripts: Vec<Vec<Affine>>,
    /// Whether every subscript is known to stay inside its row.
    pub is_proven: bool,
}

type Range = (Option<i64>, Option<i64>);

struct Splitter<'a> {
    solver: &'a Solver,
    domains: &'a [&'a Polyhedron],
    ranges: FxHashMap<(&'a Polyhedron, Affine), Range>,
}

impl Splitter<'_> {
    fn range(&mut self, access: usize, value: &Affine) -> Result<Range, Failure> {
        let key = (self.domains[access], value.clone());
        if let Some(&known) = self.ranges.get(&key) {
            return Ok(known);
        }
        self.solver.charge(key.0.constraints().len() * PROJECTION_COST)?;
        let (lows, highs) = key.0.range(value, &|_| false);
        let range =
            (lows.iter().filter_map(Affine::as_constant).max(), highs.iter().filter_map(Affine::as_constant).min());
        self.ranges.insert(key, range);
        Ok(range)
    }

    /// The row, the column and the column's range.
    fn split(&mut self, access: usize, value: &Affine, length: i64) -> Result<(Affine, Affine, Range), Failure> {
        let nearest = |factor: i64| factor.signum() * ((factor.abs() + (length - 1) / 2) / length);
        let row = value
            .terms()
            .iter()
            .fold(Affine::default(), |row, (term, by)| row + Affine::from(term.clone()) * nearest(*by));
        let steps = value - &row * length - value.constant;
        let (low, high) = self.range(access, &steps)?;
        // Borders reach a little outside a row, so the carry is taken from a point well inside the range.
        let inside = match (low, high) {
            (Some(low), Some(high)) => low.midpoint(high),
            (Some(low), None) => low + length / 8,
            (None, Some(high)) => high - length / 8,
            (None, None) => length / 4,
        };
        let carry = (inside + value.constant).div_euclid(length);
        let rest = value.constant - carry * length;
        Ok((row + carry, steps + rest, (low.map(|low| low + rest), high.map(|high| high + rest))))
    }

    /// The subscripts for these strides, unless some of them are sure or likely to leave their rows.
    fn apply(&mut self, linear: &[Affine], lengths: &[i64], hints: &[i64]) -> Result<Option<Rows>, Failure> {
        let subscripts = linear.iter().map(|value| vec![value.clone()]).collect();
        let mut rows = Rows { strides: [lengths, &[1]].concat(), subscripts, is_proven: true };
        for &length in lengths {
            let (mut ends, mut is_bounded, mut varies) = (Vec::new(), true, false);
            for (access, subscripts) in rows.subscripts.iter_mut().enumerate() {
                let (row, column, (low, high)) = self.split(access, &subscripts.pop().unwrap_or_default(), length)?;
                is_bounded &= low.is_some() && high.is_some();
                varies |= column.as_constant().is_none();
                ends.extend(low.into_iter().chain(high));
                subscripts.extend([row, column]);
            }
            let width = ends.iter().max().zip(ends.iter().min()).map_or(0, |(high, low)| high - low);
            if width >= length || !varies || !(is_bounded || length >= SHORTEST_GUESSED_ROW || hints.contains(&length))
            {
                return Ok(None);
            }
            rows.is_proven &= is_bounded;
        }
        Ok(Some(rows))
    }
}

/// `hints` are row lengths that the types in the addresses suggest.
pub fn split_rows(solver: &Solver, linear: &[Affine], domains: &[&Polyhedron], hints: &[i64]) -> Result<Rows, Failure> {
    let terms = linear.iter().flat_map(Affine::terms).filter(|(term, _)| !Affine::from(term.clone()).is_invariant());
    let seen: Vec<_> =
        terms.map(|(_, factor)| factor.abs()).chain(hints.iter().copied()).filter(|&by| by > 1).collect();
    let mut candidates = seen.clone();
    candidates.sort_unstable();
    candidates.dedup();
    let count = |length: &i64| seen.iter().filter(|other| *other == length).count();
    candidates.sort_by_cached_key(|length| (!hints.contains(length), std::cmp::Reverse(count(length))));
    let mut splitter = Splitter { solver, domains, ranges: FxHashMap::default() };
    let subscripts = linear.iter().map(|value| vec![value.clone()]).collect();
    let mut best = Rows { strides: vec![1], subscripts, is_proven: true };
    for length in candidates.into_iter().take(MOST_CANDIDATES) {
        if best.strides.iter().all(|other| other % length == 0 || length % other == 0) {
            let mut lengths = [&best.strides[..best.strides.len() - 1], &[length]].concat();
            lengths.sort_unstable_by(|a, b| b.cmp(a));
            best = splitter.apply(linear, &lengths, hints)?.unwrap_or(best);
        }
    }
    Ok(best)
}
