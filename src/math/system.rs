//! Polyhedra as dense matrices, and Pugh's Omega test without its last resort, which settles most of them quickly.

use super::{Affine, Polyhedron, Term, Var, gcd};

/// Elimination gives up when it has made this many more rows than it began with.
const MOST_SURPLUS_ROWS: usize = 48;

/// Rows `factors · columns + constant >= 0`, with a column for each variable and each quotient.
#[derive(Clone)]
pub struct System {
    pub columns: Vec<Term>,
    /// Row after row, each with its constant last.
    cells: Vec<i64>,
    /// For each row, whether another bounds it from the other side with no room between.
    is_pinned: Vec<bool>,
}

/// What elimination puts in the place of a variable whose bounds do not divide evenly.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shadow {
    /// Where the variable has a rational value: no point is lost.
    Real,
    /// Where its bounds are so far apart that an integer lies between: no point is gained.
    Dark,
}

enum Stop {
    Empty,
    TooLarge,
}

/// How one column bounds its variable.
#[derive(Clone, Copy, Default)]
struct Column {
    /// The lower and the upper bounds, and whether any has a factor other than one.
    counts: [usize; 2],
    is_scaled: [bool; 2],
    is_solved: bool,
}

impl System {
    pub fn new(set: &Polyhedron) -> Self {
        let mut rows: Vec<Affine> = set.constraints().iter().map(|each| each.expression().clone()).collect();
        let (mut columns, mut next) = (Vec::new(), 0);
        while let Some(row) = rows.get(next).cloned() {
            for (term, _) in row.terms() {
                let Err(at) = columns.binary_search(term) else { continue };
                columns.insert(at, term.clone());
                if let Term::Floor(inner, divisor) = term {
                    let remainder = &**inner - Affine::from(term.clone()) * *divisor;
                    rows.extend([-&remainder + (divisor - 1), remainder]);
                }
            }
            next += 1;
        }
        let mut cells = vec![0; rows.len() * (columns.len() + 1)];
        for (row, cells) in rows.iter().zip(cells.chunks_mut(columns.len() + 1)) {
            for (term, factor) in row.terms() {
                cells[columns.partition_point(|column| column < term)] = *factor;
            }
            cells[columns.len()] = row.constant;
        }
        let given = set.constraints().iter().map(|constraint| set.is_pinned(constraint));
        let is_pinned = given.chain(std::iter::repeat(false)).take(rows.len()).collect();
        Self { columns, cells, is_pinned }
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[i64]> {
        self.cells.chunks(self.columns.len() + 1)
    }

    /// Whether no integer point satisfies the rows, where elimination can tell. Adds the cells it visits to `work`.
    pub fn is_empty(&self, work: &mut usize) -> Option<bool> {
        match self.clone().eliminate(None, Shadow::Real, work) {
            Err(Stop::Empty) => Some(true),
            Err(Stop::TooLarge) => None,
            Ok(is_exact) => (is_exact || self.clone().eliminate(None, Shadow::Dark, work).is_ok()).then_some(false),
        }
    }

    /// A least and a greatest value that a variable keeps to at every point, as far as elimination finds them.
    pub(super) fn limits(mut self, var: Var) -> Option<[Option<i64>; 2]> {
        let at = self.columns.binary_search(&Term::Var(var)).ok()?;
        if let Err(stop) = self.eliminate(Some(at), Shadow::Real, &mut 0) {
            return matches!(stop, Stop::Empty).then_some([None; 2]);
        }
        let constants = |sign: i64| self.rows().filter(move |row| row[at] == sign).map(|row| row[row.len() - 1]);
        Some([constants(1).min().and_then(i64::checked_neg), constants(-1).min()])
    }

    /// Removes all columns but the `kept` one. Fails if the last shadow has no point, and says whether each step was exact.
    fn eliminate(&mut self, kept: Option<usize>, shadow: Shadow, work: &mut usize) -> Result<bool, Stop> {
        let (most_rows, mut is_exact) = (self.is_pinned.len() + MOST_SURPLUS_ROWS, true);
        let (mut columns, mut bounds) = (vec![Column::default(); self.columns.len()], Vec::new());
        while !self.cells.is_empty() {
            *work += self.cells.len();
            self.survey(&mut columns);
            kept.into_iter().for_each(|kept| columns[kept].counts = [0; 2]);
            let is_free = |column: &Column| (column.counts[0] == 0) != (column.counts[1] == 0);
            let is_inexact = |column: &Column| !column.is_solved && column.is_scaled == [true; 2];
            let growth = |column: &Column| if column.is_solved { 0 } else { column.counts[0] * column.counts[1] };
            let used = columns.iter().enumerate().filter(|(_, column)| column.counts != [0; 2]);
            let best = used.min_by_key(|(_, column)| (!is_free(column), is_inexact(column), growth(column)));
            let Some((at, column)) = best else {
                let is_empty = kept.is_none() && self.cells.iter().any(|&constant| constant < 0);
                return if is_empty { Err(Stop::Empty) } else { Ok(is_exact) };
            };
            bounds.clear();
            if is_free(column) {
                // A variable with bounds on one side only can always meet them.
                self.take(|row| row.iter().zip(&columns).any(|(&cell, of)| cell != 0 && is_free(of)), &mut bounds);
                continue;
            }
            is_exact &= !is_inexact(column);
            let pins = self.take(|row| row[at] != 0, &mut bounds);
            self.combine(at, &bounds, column.is_solved.then_some(&pins), shadow, most_rows, work)?;
        }
        Ok(is_exact)
    }

    fn survey(&self, columns: &mut [Column]) {
        columns.fill(Column::default());
        for (row, &is_pinned) in self.rows().zip(&self.is_pinned) {
            for (&factor, column) in row.iter().zip(&mut *columns).filter(|(factor, _)| **factor != 0) {
                let (side, is_unit) = (usize::from(factor < 0), factor.unsigned_abs() == 1);
                column.counts[side] += 1;
                column.is_scaled[side] |= !is_unit;
                column.is_solved |= is_pinned && is_unit;
            }
        }
    }

    /// Moves some rows to `taken`, and says which of those were pinned.
    fn take(&mut self, is_taken: impl Fn(&[i64]) -> bool, taken: &mut Vec<i64>) -> Vec<bool> {
        let (width, mut pins, mut kept) = (self.columns.len() + 1, Vec::new(), 0);
        for at in 0..self.is_pinned.len() {
            let row = at * width..(at + 1) * width;
            if is_taken(&self.cells[row.clone()]) {
                taken.extend_from_slice(&self.cells[row]);
                pins.push(self.is_pinned[at]);
            } else {
                self.cells.copy_within(row, kept * width);
                self.is_pinned[kept] = self.is_pinned[at];
                kept += 1;
            }
        }
        self.cells.truncate(kept * width);
        self.is_pinned.truncate(kept);
        pins
    }

    /// Adds what the `bounds` on a column imply without it. With `pins`, an equality among them gives its value.
    fn combine(
        &mut self,
        column: usize,
        bounds: &[i64],
        pins: Option<&Vec<bool>>,
        shadow: Shadow,
        most_rows: usize,
        work: &mut usize,
    ) -> Result<(), Stop> {
        let width = self.columns.len() + 1;
        let rows = || bounds.chunks(width);
        let is_value = |&(row, &is_pinned): &(&[i64], &bool)| is_pinned && row[column].unsigned_abs() == 1;
        let zero = pins.and_then(|pins| rows().zip(pins).find(is_value)).map(|(row, _)| row);
        let mut sum = vec![0; width];
        let mut add = |first: &[i64], times: i64, second: &[i64], other_times: i64, slack: i64| {
            for ((sum, a), b) in sum.iter_mut().zip(first).zip(second) {
                let exact = i128::from(*a) * i128::from(times) + i128::from(*b) * i128::from(other_times);
                *sum = i64::try_from(exact).ok().filter(|sum| sum.unsigned_abs() < 1 << 62).ok_or(Stop::TooLarge)?;
            }
            sum[width - 1] = sum[width - 1].checked_sub(slack).ok_or(Stop::TooLarge)?;
            *work += 2 * width + 2 * self.is_pinned.len();
            self.add(&mut sum)?;
            if self.is_pinned.len() > most_rows { Err(Stop::TooLarge) } else { Ok(()) }
        };
        if let Some(zero) = zero {
            return rows().try_for_each(|row| add(row, 1, zero, -row[column] * zero[column], 0));
        }
        for lower in rows().filter(|row| row[column] > 0) {
            for upper in rows().filter(|row| row[column] < 0) {
                let (up, down) = (lower[column], -upper[column]);
                let slack = if shadow == Shadow::Dark { (up - 1).checked_mul(down - 1) } else { Some(0) };
                add(lower, down, upper, up, slack.ok_or(Stop::TooLarge)?)?;
            }
        }
        Ok(())
    }

    /// Adds a row in lowest terms, keeping only the tighter of two parallel ones.
    fn add(&mut self, row: &mut [i64]) -> Result<(), Stop> {
        let last = self.columns.len();
        match row[..last].iter().fold(0, |common, &factor| if common == 1 { 1 } else { gcd(factor, common) }) {
            0 => return if row[last] < 0 { Err(Stop::Empty) } else { Ok(()) },
            1 => {}
            common => row.iter_mut().for_each(|cell| *cell = cell.div_euclid(common)),
        }
        let lead = row.iter().position(|&factor| factor != 0).unwrap_or(0);
        let find = |sign: i64| {
            let is_parallel = |other: &[i64]| other[..last].iter().zip(&*row).all(|(a, b)| *a == sign * b);
            self.rows().position(|other| other[lead] == sign * row[lead] && is_parallel(other))
        };
        let (same, opposite) = (find(1), find(-1));
        let at = same.unwrap_or_else(|| {
            self.cells.extend_from_slice(row);
            self.is_pinned.push(false);
            self.is_pinned.len() - 1
        });
        let place = |row: usize| row * (last + 1) + last;
        self.cells[place(at)] = self.cells[place(at)].min(row[last]);
        let Some(other) = opposite else { return Ok(()) };
        let gap = self.cells[place(at)].saturating_add(self.cells[place(other)]);
        self.is_pinned[at] |= gap == 0;
        self.is_pinned[other] |= gap == 0;
        if gap < 0 { Err(Stop::Empty) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::{Constraint, Var};
    use crate::random::Random;

    #[test]
    fn every_answer_agrees_with_trying_each_point() {
        let (mut random, mut answers) = (Random::new(1), [0; 2]);
        let vars = [0, 1, 2].map(Var::Local);
        for _ in 0..1500 {
            let mut set: Polyhedron =
                vars.iter().flat_map(|&var| [Constraint::at_most(-3, var), Constraint::at_most(var, 3)]).collect();
            for _ in 0..random.between(1, 4) {
                let [mut sum, other] = [0; 2].map(|_| {
                    let terms = vars.map(|var| Affine::from(var) * random.pick(&[0, 0, 1, -1, 1, -1, 2, -3, 5]));
                    terms.into_iter().fold(Affine::from(random.between(-8, 6)), |sum, term| sum + term)
                });
                if random.chance(20) {
                    sum = sum + other.floor(random.between(2, 4));
                }
                set.extend(Constraint::equal(sum, 0).into_iter().take(random.pick(&[1, 1, 2])));
            }
            let value = |point: i64, var| point / 7i64.pow(vars.partition_point(|&other| other < var) as u32) % 7 - 3;
            let points: Vec<_> = (0..343).filter(|&point| set.contains(&|var| value(point, var))).collect();
            let (is_empty, measured) = (points.is_empty(), Affine::from(vars[0]) * 2 - Affine::from(vars[2]));
            let [least, most] = set.limits(&measured);
            for found in points.into_iter().map(|point| measured.evaluate(&|var| value(point, var))) {
                assert!(least.is_some_and(|it| (-9..=found).contains(&it)), "{least:?} in {set}");
                assert!(most.is_some_and(|it| (found..=9).contains(&it)), "{most:?} in {set}");
            }
            if let Some(answer) = System::new(&set).is_empty(&mut 0) {
                assert_eq!(answer, is_empty, "{set}");
                answers[usize::from(answer)] += 1;
            }
        }
        assert!(answers.iter().all(|&count| count > 300), "{answers:?}");
    }
}
