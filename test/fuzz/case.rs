//! A kernel with the runs that it gets, each of them free of undefined behaviour.

use std::rc::Rc;

use crate::generate::{self, Dialect, Feature};
use crate::image::Image;
use crate::nest::*;
use crate::random::Random;
use crate::ranges::{Range, ranges, widen};
use crate::walk;

/// Sizes around 0, 1, and the edges of vectors and tiles.
const SMALL: &[i64] = &[-1, 0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 9];
const MIDDLE: &[i64] = &[3, 5, 6, 8, 9, 11, 12, 13, 15, 16, 17, 20, 23, 24, 25, 31, 32, 33];
const LARGE: &[i64] = &[33, 47, 48, 49, 63, 64, 65, 70, 97, 127, 129, 200, 257];
/// For loops that stop early or skip most of their range.
const FAR: &[i64] = &[1500, 3000, 3000, 50_000];
/// Each trial's sizes, and the statements that it may run.
const TRIALS: [(&[i64], i64); 7] =
    [(LARGE, 12_000), (MIDDLE, 3000), (MIDDLE, 3000), (LARGE, 5000), (SMALL, 1000), (MIDDLE, 2000), (SMALL, 1000)];
/// Large enough for a guard without `--force`.
const UNFORCED_TRIAL: (&[i64], i64) = (&[64, 97, 129, 200, 257], 100_000);
const FAR_STATEMENTS: i64 = 8000;
/// The layouts that are tried for one set of sizes before it is given up.
const ATTEMPTS: usize = 4;

#[derive(Clone)]
pub struct Case {
    pub kernel: Kernel,
    pub features: Vec<Feature>,
    pub runs: Vec<(Trial, Rc<Image>)>,
}

#[derive(Clone, Copy)]
pub struct Trial {
    pub sizes: [i64; SIZES],
    /// Decides strides, overlaps and data.
    pub seed: u64,
    /// Whether arrays may overlap each other or themselves.
    pub is_hostile: bool,
    /// Whether reals are small whole numbers, whose sums are the same in any order.
    pub is_whole: bool,
    /// After this many statements, the first container that would have to grow is too short instead.
    pub cut: Option<i64>,
    pub most_statements: i64,
}

impl Case {
    pub fn new(random: &mut Random, dialect: &Dialect) -> Self {
        loop {
            let (mut kernel, features) = generate::kernel(random, dialect);
            let trials = TRIALS.into_iter().chain((!dialect.is_forced).then_some(UNFORCED_TRIAL));
            let mut plans: Vec<_> = trials.map(|(usual, most)| (sizes(random, &kernel, usual, most), most)).collect();
            fit(&mut kernel, &plans);
            let may_stop = features.contains(&Feature::Exits) || kernel.arrays.iter().any(|array| array.is_checked);
            for size in (0..SIZES).filter(|_| may_stop || features.contains(&Feature::Bands)) {
                let usual = if may_stop { MIDDLE } else { &SMALL[2..] };
                let mut sizes = [0; SIZES].map(|_| random.pick(usual));
                sizes[size] = random.pick(FAR);
                plans.push((sizes, FAR_STATEMENTS));
            }
            let run =
                |(sizes, most)| (0..ATTEMPTS).find_map(|_| walked(&kernel, Trial::new(random, &features, sizes, most)));
            let runs: Vec<_> = plans.into_iter().filter_map(run).collect();
            if runs.iter().any(|(_, image)| image.statements > 20) {
                return Self { kernel, features, runs };
            }
        }
    }

    /// After an edit, the trials that are still valid.
    pub fn walked_again(mut self) -> Self {
        self.runs = self.runs.iter().filter_map(|(trial, _)| walked(&self.kernel, *trial)).collect();
        self
    }
}

fn walked(kernel: &Kernel, trial: Trial) -> Option<(Trial, Rc<Image>)> {
    Some((trial, Rc::new(walk::walk(kernel, &trial)?)))
}

impl Trial {
    fn new(random: &mut Random, features: &[Feature], sizes: [i64; SIZES], most: i64) -> Self {
        use Feature::*;
        let is_about_overlaps = features.iter().any(|each| matches!(each, Helpers | MixedTypes | Restores | Counts));
        let is_far = most == FAR_STATEMENTS;
        Self {
            sizes,
            seed: random.next(),
            is_hostile: random.chance(if is_about_overlaps { 60 } else { 20 }),
            is_whole: random.chance(if features.contains(&Pragmas) { 65 } else { 10 }),
            cut: random.chance(if is_far { 75 } else { 15 }).then(|| random.between(0, most / 4)),
            most_statements: 2 * most,
        }
    }
}

fn sizes(random: &mut Random, kernel: &Kernel, usual: &'static [i64], most_statements: i64) -> [i64; SIZES] {
    let mut sizes = [0; SIZES].map(|_| {
        let among = if random.chance(85) { usual } else { random.pick(&[SMALL, MIDDLE, LARGE]) };
        random.pick(among)
    });
    if random.chance(25) {
        sizes = [sizes[0]; SIZES];
    }
    while ranges(kernel, &sizes).statements > most_statements {
        let Some(largest) = sizes.iter_mut().filter(|size| **size > 2).max() else { break };
        *largest = *largest * 3 / 4;
    }
    sizes
}

/// Shifts subscripts so that none is negative where that is forbidden, and fixes the lengths that the source states.
fn fit(kernel: &mut Kernel, plans: &[([i64; SIZES], i64)]) {
    let all_ranges = |kernel: &Kernel| {
        let mut all: Vec<Option<Vec<Range>>> = vec![None; kernel.arrays.len()];
        for (sizes, _) in plans {
            for (all, here) in all.iter_mut().zip(ranges(kernel, sizes).subscripts) {
                here.inspect(|here| widen(all, here));
            }
        }
        all
    };
    // Sections go first, since their subscripts are also those of their arrays.
    for are_sections in [true, false] {
        let shifts = |(array, ranges): (&Array, Option<Vec<Range>>)| {
            let may_be_negative = array.shape.allows_negative_subscripts() && !kernel.size_type.is_unsigned();
            let is_shifted = if array.role == Role::Section { are_sections } else { !are_sections && !may_be_negative };
            ranges.iter().flatten().filter(|_| is_shifted).map(|range| (-range.0).max(0)).collect()
        };
        let shifts: Vec<Vec<i64>> = kernel.arrays.iter().zip(all_ranges(kernel)).map(shifts).collect();
        Shift(&shifts).block(&mut kernel.body);
        kernel.helpers.iter_mut().for_each(|helper| Shift(&shifts).block(&mut helper.body));
    }
    for (ranges, array) in all_ranges(kernel).into_iter().zip(&mut kernel.arrays) {
        if let Some(ranges) = ranges {
            array.lengths = ranges.iter().map(|range| range.1.max(0) + 1).collect();
        }
    }
}

/// What to add to each subscript of each array.
struct Shift<'a>(&'a [Vec<i64>]);

impl Shift<'_> {
    fn block(&self, block: &mut [Statement]) {
        for statement in block {
            match statement {
                Statement::For(inner) => self.block(&mut inner.body),
                Statement::If(condition, then, otherwise) => {
                    self.condition(condition);
                    self.block(then);
                    self.block(otherwise);
                }
                Statement::Assign(place, _, _, value) => {
                    self.place(place);
                    self.expression(value);
                }
                Statement::Leave(condition, _) => self.condition(condition),
                Statement::Call(_, sections) => {
                    for Section { array, prefix } in sections {
                        prefix.iter_mut().zip(&self.0[*array]).for_each(|(index, shift)| index.constant += shift);
                    }
                }
                Statement::Let(..)
                | Statement::Allocate(..)
                | Statement::Swap(_)
                | Statement::MoveRow { .. }
                | Statement::Release { .. } => {}
            }
        }
    }

    fn condition(&self, condition: &mut Condition) {
        if let Condition::Data(_, left, _, right) = condition {
            self.expression(left);
            self.expression(right);
        }
    }

    fn expression(&self, expression: &mut Expression) {
        match expression {
            Expression::Read(place) => self.place(place),
            Expression::Apply(_, operands) => operands.iter_mut().for_each(|operand| self.expression(operand)),
            Expression::Choose(condition, then, otherwise) => {
                self.condition(condition);
                self.expression(then);
                self.expression(otherwise);
            }
            _ => {}
        }
    }

    fn place(&self, place: &mut Place) {
        let Place::Element(element) = place else { return };
        for (dim, subscript) in element.subscripts.iter_mut().enumerate() {
            match subscript {
                Subscript::Index(index) => index.constant += self.0[element.array].get(dim).unwrap_or(&0),
                Subscript::Kept(_) => {}
                Subscript::Masked(data, _) => self.expression(data),
                Subscript::Chosen(condition, sides) => {
                    self.condition(condition);
                    sides.iter_mut().for_each(|side| side.constant += self.0[element.array].get(dim).unwrap_or(&0));
                }
            }
        }
    }
}
