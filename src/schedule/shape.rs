//! The size of a set of instances, measured by sampling.

use std::cell::OnceCell;
use std::rc::Rc;

use super::guess::Guesses;
use crate::math::{Affine, Coord, LoopId, Polyhedron, Var};

const SAMPLES: usize = 24;
/// Fractions of square roots of primes: stepping by these spreads samples evenly, and alike in every run.
const STRIDES: [f64; 8] = [0.414_214, 0.732_051, 0.236_068, 0.645_751, 0.316_625, 0.605_551, 0.123_106, 0.358_899];

#[derive(Clone, Default, Debug)]
pub struct Shape {
    /// The number of instances in the whole region.
    pub count: f64,
    /// For each counter, the mean number of values that it takes while the others stay fixed.
    pub lengths: Vec<(LoopId, f64)>,
    set: Rc<Set>,
}

#[derive(Default, Debug)]
struct Set {
    instances: Polyhedron,
    counters: Vec<LoopId>,
    /// The tiles around it, with their sizes.
    tiles: Vec<(Coord, i64)>,
    /// Over the parameters. Few sets are measured at more than one size, and projecting is quicker with numbers.
    scan: OnceCell<Scan>,
}

/// The bounds of each variable given those before it, and of each counter given all others.
#[derive(Debug)]
struct Scan {
    order: Vec<Var>,
    limits: Vec<Limits>,
    chords: Vec<Limits>,
}

#[derive(Debug)]
struct Limits {
    lowers: Vec<Affine>,
    uppers: Vec<Affine>,
    /// Whether they are the same at every point.
    are_fixed: bool,
}

impl Shape {
    /// `instances` may mention the ends of the `tiles`.
    pub fn measure(instances: &Polyhedron, counters: &[LoopId], tiles: Vec<(Coord, i64)>, guesses: &Guesses) -> Self {
        let set =
            Rc::new(Set { instances: instances.clone(), counters: counters.to_vec(), tiles, scan: OnceCell::new() });
        Self::sampled(&set, &set.scan(&|var| guesses.substitute(var)), guesses)
    }

    /// The same instances at other sizes.
    pub fn at(&self, guesses: &Guesses) -> Self {
        Self::sampled(&self.set, self.set.scan.get_or_init(|| self.set.scan(&|_| None)), guesses)
    }

    pub fn has_instances_of(&self, other: &Self) -> bool {
        let (own, other) = (&self.set, &other.set);
        (&own.instances, &own.counters, &own.tiles) == (&other.instances, &other.counters, &other.tiles)
    }

    pub fn length(&self, counter: LoopId) -> f64 {
        self.lengths.iter().find(|(own, _)| *own == counter).map_or(1.0, |&(_, length)| length)
    }

    fn sampled(set: &Rc<Set>, Scan { order, limits, chords }: &Scan, guesses: &Guesses) -> Self {
        let fixed = limits.iter().chain(chords).map(|it| it.are_fixed.then(|| it.at(order, &[], guesses)));
        let fixed: Vec<_> = fixed.collect();
        let samples = if fixed.iter().all(Option::is_some) { 1 } else { SAMPLES };
        let (mut total, mut lengths, mut point) = (0.0, vec![0.0; chords.len()], vec![0; order.len()]);
        for sample in 0..samples {
            let mut weight = 1.0;
            for (at, &var) in order.iter().enumerate() {
                let (first, count) = fixed[at].unwrap_or_else(|| limits[at].at(order, &point, guesses));
                let fraction = (0.5 + sample as f64 * STRIDES[at % STRIDES.len()]).fract();
                point[at] = first.saturating_add((count * fraction) as i64);
                // Only one in so many of a tile's possible starts is real.
                weight *= count / if let Var::First(coord) = var { set.tile(coord).unwrap_or(1) } else { 1 } as f64;
            }
            total += weight;
            for ((length, chord), fixed) in lengths.iter_mut().zip(chords).zip(&fixed[limits.len()..]) {
                *length += weight * fixed.unwrap_or_else(|| chord.at(order, &point, guesses)).1;
            }
        }
        let lengths =
            set.counters.iter().zip(lengths).map(|(&counter, sum)| (counter, (sum / total.max(1e-9)).max(1.0)));
        Self { count: (total / samples as f64).max(1.0), lengths: lengths.collect(), set: set.clone() }
    }
}

impl Set {
    fn tile(&self, coord: Coord) -> Option<i64> {
        self.tiles.iter().find(|(own, _)| *own == coord).map(|&(_, size)| size)
    }

    fn scan(&self, known: &impl Fn(Var) -> Option<Affine>) -> Scan {
        let set = self.instances.map(&|var| match var {
            Var::Last(coord) => self.tile(coord).map(|size| Affine::from(Var::First(coord)) + (size - 1)),
            _ => known(var),
        });
        let set = set.project(&|var| matches!(var, Var::Param(_) | Var::Iter(_) | Var::First(_)));
        let order: Vec<_> = set.vars().into_iter().filter(|var| !var.is_param()).collect();
        let mut shadows = vec![set.clone()];
        for &var in order.iter().skip(1).rev() {
            shadows.push(shadows[shadows.len() - 1].project(&|other| other != var));
        }
        let limits = order.iter().zip(shadows.iter().rev()).map(|(&var, shadow)| Limits::of(shadow, var)).collect();
        let chords = self.counters.iter().map(|&counter| Limits::of(&set, Var::Iter(counter))).collect();
        Scan { order, limits, chords }
    }
}

impl Limits {
    fn of(set: &Polyhedron, var: Var) -> Self {
        let (lowers, uppers) = (set.lower_bounds(var), set.upper_bounds(var));
        Self { are_fixed: lowers.iter().chain(&uppers).all(Affine::is_invariant), lowers, uppers }
    }

    /// The first value and the number of values, given those of the other variables.
    fn at(&self, order: &[Var], point: &[i64], guesses: &Guesses) -> (i64, f64) {
        let value = |var: Var| match var {
            Var::Param(_) => guesses.value(var),
            _ => order.binary_search(&var).map_or(0, |at| point[at]),
        };
        let first = self.lowers.iter().map(|lower| lower.evaluate(&value)).max().unwrap_or(0);
        let last = self.uppers.iter().map(|upper| upper.evaluate(&value)).min().unwrap_or(first);
        (first, (last as f64 - first as f64 + 1.0).max(0.0))
    }
}
