//! Checks the finished vector plan against the source's model, by running both at a few small sizes.
//!
//! It trusts the model, and that `codegen::emit` gives a plan the meaning that `control` and `recipes` do. It reads
//! nothing that loosening, scheduling, lowering or vectorizing concluded: no dependence, tree or classification. Each
//! cell starts with a hash of its address, so a read that sees the wrong write changes a result.
//!
//! A fault is always a real difference at sizes that the context allows. Finding none proves nothing of other sizes.

mod control;
mod effects;
mod memory;
mod point;
mod recipes;
mod samples;
mod sizes;
mod source;
#[cfg(all(test, target_arch = "x86_64"))]
mod tests;
mod value;

use std::cell::Cell;

use self::control::Walk;
use self::effects::Effects;
use self::memory::{Memory, Place, agree};
use self::point::Point;
use self::recipes::{Decoder, Machine, State};
use self::samples::Samples;
use self::sizes::Sizes;
use self::source::{Run, Source};
use self::value::{Void, bits_of};
use crate::math::Var;
use crate::options::Options;
use crate::program::Program;
use crate::scop::{ArrayId, Scop, Storage};
use crate::target::Target;
use crate::vectorize::{Plan, blocks};

/// Work is counted in operations on one lane. An access takes this many more.
const ACCESS_WORK: u64 = 6;
/// The work that a brief check may take grows with the plan, as the time that LLVM spends on the new code does.
const WORK_PER_NEST: u64 = 300_000;
const WORK_PER_RECIPE: u64 = 1000;
const BRIEF_USUAL_WORK: u64 = 40_000;
/// What a thorough check adds. A whole register tile of a square product takes about half of it.
const THOROUGH_WORK: u64 = 10_000_000;
const THOROUGH_USUAL_WORK: u64 = 400_000;
/// The sizes at which only the bounds of scratch are checked.
const LARGE_POINTS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// What every build can afford.
    Brief,
    /// For tests, and for orders that a user has written.
    Thorough,
}

impl Effort {
    pub fn of(options: &Options) -> Self {
        if options.count_runs || options.check_model { Self::Thorough } else { Self::Brief }
    }

    fn allowance(self, plan: &Plan) -> Allowance {
        let recipes: usize = blocks(&plan.steps).iter().map(|block| block.recipes.len()).sum();
        let brief = WORK_PER_NEST + WORK_PER_RECIPE * recipes as u64;
        match self {
            Self::Brief => Allowance { whole: brief, usual: BRIEF_USUAL_WORK },
            Self::Thorough => Allowance { whole: brief + THOROUGH_WORK, usual: THOROUGH_USUAL_WORK },
        }
    }
}

#[derive(Clone, Copy)]
struct Allowance {
    whole: u64,
    /// The part that is spent even on samples that take the plan no new way. The large points get as much.
    usual: u64,
}

/// How a plan differs from the source.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Fault {
    WrongValue(ArrayId, Option<Void>),
    StrayRead(ArrayId),
    StrayWrite(ArrayId),
    OutsideScratch(ArrayId),
    SharedWrite(ArrayId),
    /// A branch, a mask or an address has no value.
    Undecided(Void),
    Trap,
    Calls,
}

/// Why a sample did not pass.
enum Stop {
    Fault(Fault),
    /// The guard would turn it away, or the source has no one meaning there.
    Unsuited,
    OutOfFuel,
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// The work that is left.
struct Fuel(Cell<u64>);

impl Fuel {
    fn new(work: u64) -> Self {
        Self(Cell::new(work))
    }

    fn left(&self) -> u64 {
        self.0.get()
    }

    #[inline]
    fn spend(&self, work: u64) -> Result<(), Stop> {
        let left = self.0.get().checked_sub(work);
        self.0.set(left.unwrap_or(0));
        left.map(drop).ok_or(Stop::OutOfFuel)
    }
}

/// The number of samples that passed, or the sentence for a fault. `model` is the nest as it was lifted, and `program`
/// keeps the numbers of its parameters and arrays.
pub fn check(model: &Scop, program: &Program, plan: &Plan, target: &Target, effort: Effort) -> Result<usize, String> {
    let Some(source) = Source::new(model) else { return Ok(0) };
    let allowance = effort.allowance(plan);
    let fuel = Fuel::new(allowance.whole);
    let greatest_scale = target.scalable.map_or(1, |scalable| scalable.greatest_scale);
    let mut sizes = Sizes::new(model, &program.scop, &plan.steps, greatest_scale);
    let mut samples = Samples::new(&mut sizes, &source, &plan.steps, allowance, &fuel);
    let decoder = Decoder::new(source.reals);
    let mut checker = Checker { model, source, scop: &program.scop, plan, decoder, fuel: &fuel };
    while let Some((sample, seed)) = samples.next(&fuel) {
        match checker.compare(&sample.point, seed) {
            Ok(()) => samples.pass(&sample),
            Err(Stop::Fault(fault)) => return Err(checker.sentence(fault, &sample.point)),
            Err(Stop::Unsuited | Stop::OutOfFuel) => {}
        }
    }
    if program.scop.arrays.iter().any(|array| matches!(array.storage, Storage::Scratch(_))) {
        let fuel = Fuel::new(allowance.usual);
        for point in (0..LARGE_POINTS).filter_map(|_| sizes.propose_large()) {
            checker.reach_ends(&point, &fuel).map_err(|fault| checker.sentence(fault, &point))?;
        }
    }
    Ok(samples.passed)
}

struct Checker<'a> {
    model: &'a Scop,
    source: Source<'a>,
    scop: &'a Scop,
    plan: &'a Plan,
    decoder: Decoder,
    fuel: &'a Fuel,
}

impl Checker<'_> {
    fn compare(&mut self, point: &Point, seed: i64) -> Result<(), Stop> {
        let (mut memory, mut effects, fuel) =
            (Memory::new(self.model, self.scop, point, seed), Effects::default(), self.fuel);
        let (memory, values) = (&mut memory, Vec::new());
        self.source.run(&mut Run { point: point.clone(), memory, effects: &mut effects, fuel, seed, values })?;

        let machine = Machine { decoder: &mut self.decoder, memory, fuel, seed, state: State::default() };
        let mut walk = Walk::new(machine, point.clone(), fuel, seed);
        walk.steps(&self.plan.steps)?;

        let machine = &mut walk.visitor;
        machine.memory.compare()?;
        for (old, new) in self.model.live_outs.iter().zip(&self.scop.live_outs) {
            let (array, variable) = (old.variable, &self.model[old.variable]);
            let Storage::Variable(ty) = variable.storage else { continue };
            let place = Place { array, address: 0, bytes: variable.element_bytes, element: None };
            agree(array, machine.memory.touch(place, None, bits_of(ty))?, machine.live_out(new.variable, ty))?;
        }
        Ok(effects.compare(&machine.state.effects)?)
    }

    /// Whole tiles are often too large to run, but the corners of the plan's loops show whether scratch holds them.
    fn reach_ends(&mut self, point: &Point, fuel: &Fuel) -> Result<(), Fault> {
        let (mut memory, seed) = (Memory::new(self.model, self.scop, point, 0), 0);
        memory.is_blank = true;
        let machine = Machine { decoder: &mut self.decoder, memory: &mut memory, fuel, seed, state: State::default() };
        match Walk::new(machine, point.clone(), fuel, seed).steps(&self.plan.steps) {
            Err(Stop::Fault(fault @ Fault::OutsideScratch(_))) => Err(fault),
            // A register may lack the value that a skipped iteration gives it.
            _ => Ok(()),
        }
    }

    fn sentence(&self, fault: Fault, point: &Point) -> String {
        let name = |array: ArrayId| &self.scop[array].name;
        let origin = |void| match void {
            Void::Unwritten => "a value that nothing wrote",
            Void::Raced => "a value that another thread writes",
            Void::Idle => "a lane without a value",
        };
        let deed = match fault {
            Fault::WrongValue(array, None) => format!("leave a wrong value in {}", name(array)),
            Fault::WrongValue(array, Some(void)) => format!("compute {} from {}", name(array), origin(void)),
            Fault::StrayRead(array) => format!("read {} where the source does not", name(array)),
            Fault::StrayWrite(array) => format!("write {} where the source does not", name(array)),
            Fault::OutsideScratch(array) => format!("reach outside the scratch for {}", name(array)),
            Fault::SharedWrite(array) => format!("write one element of {} from two threads", name(array)),
            Fault::Undecided(void) => format!("take a branch, a mask or an address from {}", origin(void)),
            Fault::Trap => "divide by zero where the source does not".into(),
            Fault::Calls => "make other calls that set errno than the source does".into(),
        };
        let mut bounding: Vec<_> = self.model.statements.iter().flat_map(|statement| statement.domain.vars()).collect();
        bounding.sort();
        bounding.dedup();
        let size = |&var: &Var| {
            let Var::Param(param) = var else { return None };
            Some(format!(", {} = {}", self.model[param].name, point.get(var)))
        };
        let sizes = bounding.iter().filter_map(size).collect::<String>().replacen(',', " at", 1);
        format!("internal error: the new loops would {deed}{sizes}")
    }
}
