//! One function's processor, and the prices of its simplest instructions, of which all others are made.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::families::{self, GENERIC_CORE};
use super::operation::{Operation, Price};
use super::table::{Family, Rate};
use super::work::{Unit, Work};
use crate::llvm::{Core, CostModel, Function};
use crate::plain::{Lanes, Scalar};

/// The share of the issue width that is left to the instructions that get counted. Addresses and copies take the rest.
const COUNTED_SHARE: f64 = 0.82;
/// A loop's step and its branch.
const LOOP_STEP_INSTRUCTIONS: f64 = 2.0;
/// Bringing a condition into the flags, testing it and branching.
const BRANCH_INSTRUCTIONS: f64 = 3.0;
const SCALAR_BYTES: f64 = 8.0;

/// What the function's flags let it use, whichever processor it is tuned for.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet {
    pub vector_bytes: i64,
    /// The width that LLVM's tables take a register to have.
    pub preferred_vector_bytes: i64,
    /// The bytes of a scalable register for each `vscale`, and the likely `vscale`.
    pub scalable: Option<(i64, u32)>,
    pub has_fused_multiply_add: bool,
    /// Only an `fma` may use that instruction.
    pub rounds_products: bool,
    /// It is beyond those flags, and chosen at run time.
    pub is_dispatched: bool,
    /// It has no mask registers, and no shuffle that picks freely from two registers.
    pub is_x86_before_avx512: bool,
}

#[derive(Clone, Debug)]
pub struct Prices {
    pub family: &'static Family,
    pub(super) core: Core,
    pub(super) set: InstructionSet,
    pub(super) model: CostModel,
    /// The search asks about the same few operations for every candidate.
    pub(super) known: Rc<RefCell<FxHashMap<Operation, Price>>>,
}

impl Prices {
    /// For the processor that the function is tuned for.
    pub fn new(function: Function, model: CostModel, set: InstructionSet) -> Self {
        let tuning = function.string_attribute("tune-cpu").filter(|name| name != "generic");
        let processor = tuning.or_else(|| function.string_attribute("target-cpu")).unwrap_or_default();
        Self::of_processor(&processor, model, set)
    }

    pub fn of_processor(processor: &str, model: CostModel, set: InstructionSet) -> Self {
        let family = families::of(processor, set.is_dispatched);
        let core = family.core.or_else(|| model.core(processor)).unwrap_or(GENERIC_CORE);
        Self { family, core, set, model, known: Rc::default() }
    }

    pub fn fuses_products(&self) -> bool {
        self.set.has_fused_multiply_add && !self.set.rounds_products
    }

    /// The instructions that the core looks ahead.
    pub fn window(&self) -> f64 {
        self.core.window.into()
    }

    /// The cycles lost when a branch goes the unexpected way.
    pub fn misprediction(&self) -> f64 {
        self.core.misprediction.into()
    }

    pub fn integer(&self) -> Work {
        self.instruction(Unit::Integer, self.family.units.integer, SCALAR_BYTES)
    }

    pub fn loop_step(&self) -> Work {
        self.integer() * LOOP_STEP_INSTRUCTIONS
    }

    /// Leaving a loop after so many iterations. Where that number changes from run to run, the exit comes as a surprise.
    pub fn loop_exit(&self, trips: f64, is_ragged: bool) -> Work {
        let overheads = &self.family.overheads;
        let by_length = trips / (trips + overheads.predicted_trips);
        let chance = (by_length * by_length).max(if is_ragged { overheads.ragged_misses } else { 0.0 });
        Work::stall(self.misprediction() * chance)
    }

    /// The cycles of arithmetic and of traffic between the caches that go on at once.
    pub fn overlapped(&self, computing: f64, moving: f64) -> f64 {
        computing.max(moving) + self.family.memory.unhidden_share * computing.min(moving)
    }

    /// One that is predicted.
    pub fn branch(&self) -> Work {
        self.integer() * BRANCH_INSTRUCTIONS
    }

    /// One simple instruction for each register of a value.
    pub fn simple(&self, ty: Scalar, lanes: Lanes) -> Work {
        let (registers, bytes) = self.registers(ty, lanes);
        if is_in_vector_registers(ty, lanes) { self.vector(bytes) * registers } else { self.integer() }
    }

    /// One shuffle of a fixed pattern for each register of a value.
    pub fn shuffle(&self, ty: Scalar, lanes: Lanes) -> Work {
        let (registers, bytes) = self.registers(ty, lanes);
        self.shuffling(bytes) * registers
    }

    /// Making one register of such a value from any lanes of two others.
    pub fn permute(&self, ty: Scalar, lanes: Lanes) -> Work {
        self.shuffling(self.registers(ty, lanes).1) * if self.set.is_x86_before_avx512 { 2.0 } else { 1.0 }
    }

    /// Moving a scalar into or out of a lane.
    pub fn lane_move(&self) -> Work {
        self.shuffling(SCALAR_BYTES)
    }

    pub fn call(&self) -> Work {
        let cycles = self.family.overheads.call;
        Work::stall(cycles).counted_as(cycles * self.issue_rate())
    }

    /// Each doubling of the registers brings better comparisons of 64-bit integers too, and so nearly triples the speed.
    pub fn surveyed_row(&self) -> f64 {
        self.family.overheads.surveyed_row / (self.set.vector_bytes as f64 / 16.0).max(1.0).powf(1.5)
    }

    pub fn likely_lanes(&self, lanes: Lanes) -> f64 {
        (lanes.count * self.set.scalable.filter(|_| lanes.scalable).map_or(1, |(_, scale)| scale)).into()
    }

    /// How many registers hold a value, and the bytes that it fills of each.
    pub(super) fn registers(&self, ty: Scalar, lanes: Lanes) -> (f64, f64) {
        let bytes = f64::from(ty.bits()) / 8.0 * self.likely_lanes(lanes);
        let register = match self.set.scalable {
            _ if lanes == Lanes::ONE => return (1.0, bytes),
            Some((bytes, scale)) if lanes.scalable => bytes * i64::from(scale),
            _ => self.set.vector_bytes,
        };
        let register = (register as f64).max(SCALAR_BYTES);
        ((bytes / register).ceil(), bytes.min(register))
    }

    pub(super) fn issue_rate(&self) -> f64 {
        f64::from(self.core.issue_width) * COUNTED_SHARE
    }

    pub(super) fn issue(&self) -> Work {
        Work::busy(Unit::Issue, 1.0 / self.issue_rate()).counted_as(1.0)
    }

    fn instruction(&self, unit: Unit, rate: Rate, bytes: f64) -> Work {
        self.issue() + turn(unit, rate, bytes)
    }

    pub(super) fn vector(&self, bytes: f64) -> Work {
        self.instruction(Unit::Vector, self.family.units.vector, bytes)
    }

    fn shuffling(&self, bytes: f64) -> Work {
        self.vector(bytes) + turn(Unit::Shuffle, self.family.units.shuffle, bytes)
    }
}

/// What one instruction on so many bytes takes of the units of one kind.
pub(super) fn turn(unit: Unit, rate: Rate, bytes: f64) -> Work {
    Work::busy(unit, (1.0 / rate.instructions).max(bytes / rate.bytes))
}

pub(super) fn is_in_vector_registers(ty: Scalar, lanes: Lanes) -> bool {
    lanes != Lanes::ONE || ty.float_bits().is_some()
}
