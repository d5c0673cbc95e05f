//! A kernel with the runs that it gets, and the constants that keep all of those inside their arrays.

use crate::generate;
use crate::nest::{Kernel, SIZES, Shape};
use crate::random::Random;
use crate::reach::{Reach, reach};

const TRIALS: usize = 8;
/// Sizes around 0, 1, and the edges of vectors and tiles.
const SMALL_SIZES: &[i64] = &[-1, 0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 9];
const MIDDLE_SIZES: &[i64] = &[3, 5, 6, 8, 9, 11, 12, 13, 15, 16, 17, 20, 23, 24, 25, 31, 32, 33];
const LARGE_SIZES: &[i64] = &[17, 33, 47, 48, 49, 63, 64, 65, 70, 97, 127, 129, 200, 257];
/// Trials whose arrays have more elements than this are dropped.
const MOST_ELEMENTS: i64 = 400_000;

#[derive(Clone)]
pub struct Case {
    pub kernel: Kernel,
    pub trials: Vec<Trial>,
}

#[derive(Clone, Copy)]
pub struct Trial {
    pub sizes: [i64; SIZES],
    /// Decides strides, overlaps and data.
    pub seed: u64,
}

/// A case whose trials are known to be free of undefined behaviour.
pub struct Fitted<'a> {
    pub kernel: &'a Kernel,
    pub trials: Vec<(Trial, Reach)>,
    /// For each array and dimension, what is added to subscripts so that none is negative where C forbids it.
    pub shifts: Vec<Vec<i64>>,
    /// The same for the length of a dimension that is fixed in the source.
    pub lengths: Vec<Vec<i64>>,
}

impl Case {
    pub fn new(random: &mut Random) -> Self {
        let kernel = generate::kernel(random);
        let trial = |at: usize| {
            let choices = [SMALL_SIZES, MIDDLE_SIZES, LARGE_SIZES];
            let usual = choices[[1, 1, 2, 0, 1, 2, 0, 1][at % TRIALS]];
            let mut sizes = [0; SIZES].map(|_| {
                let among = if random.chance(80) { usual } else { random.pick(&choices) };
                random.pick(among)
            });
            if random.chance(25) {
                sizes = [sizes[0]; SIZES];
            }
            Trial { sizes, seed: random.next() }
        };
        Self { kernel, trials: (0..TRIALS).map(trial).collect() }
    }

    pub fn fit(&self) -> Fitted<'_> {
        let kernel = &self.kernel;
        let mut fitted = Fitted { kernel, trials: Vec::new(), shifts: Vec::new(), lengths: Vec::new() };
        for &trial in &self.trials {
            let Some(reach) = reach(kernel, trial.sizes) else { continue };
            fitted.trials.push((trial, reach));
            fitted.measure();
            if fitted.lengths.iter().any(|lengths| lengths.iter().product::<i64>() > MOST_ELEMENTS) {
                fitted.trials.pop();
            }
        }
        fitted.measure();
        fitted
    }
}

impl Fitted<'_> {
    fn measure(&mut self) {
        (self.shifts, self.lengths) = Default::default();
        for (at, array) in self.kernel.arrays.iter().enumerate() {
            let all = || self.trials.iter().filter_map(|(_, reach)| reach.ranges[at].as_ref());
            let may_be_negative =
                matches!(array.shape, Shape::Flat | Shape::Strided) && !self.kernel.size_type.is_unsigned();
            let shift =
                |dim: usize| if may_be_negative { 0 } else { all().fold(0, |most, ranges| most.max(-ranges[dim].0)) };
            let length = |dim: usize| shift(dim) + all().fold(1, |most, ranges| most.max(ranges[dim].1 + 1));
            let (shifts, lengths) = (0..array.rank).map(|dim| (shift(dim), length(dim))).unzip();
            self.shifts.push(shifts);
            self.lengths.push(lengths);
        }
    }
}
