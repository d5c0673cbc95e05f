//! The prices of loads and stores whose lines are in the first cache.

use super::prices::{Prices, is_in_vector_registers, turn};
use super::work::{Unit, Work};
use crate::plain::{Lanes, Scalar};

pub const CACHE_LINE: i64 = 64;
/// A vector that straddles two lines takes a second turn. This share of those as long as a line do.
const STRADDLING_SHARE: f64 = 1.0;
/// What a mask adds to an access, as a multiple.
const MASKED_TURNS: f64 = 1.6;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Direction {
    Load,
    Store,
}

impl Direction {
    pub fn of(is_store: bool) -> Self {
        if is_store { Self::Store } else { Self::Load }
    }

    fn unit(self) -> Unit {
        if self == Self::Store { Unit::Store } else { Unit::Load }
    }
}

/// A vector access whose lanes are not neighbours.
#[derive(Clone, Copy, Debug)]
pub struct Scattered {
    pub direction: Direction,
    pub ty: Scalar,
    pub lanes: Lanes,
    pub align: u32,
    /// The lanes' addresses come from data, and not from a stride.
    pub is_indexed: bool,
    pub is_masked: bool,
}

impl Prices {
    /// A scalar, or a vector of consecutive elements that may start anywhere.
    pub fn access(&self, direction: Direction, ty: Scalar, lanes: Lanes) -> Work {
        self.consecutive(direction, ty, lanes, if lanes == Lanes::ONE { 0.0 } else { STRADDLING_SHARE })
    }

    /// The same from a buffer that is laid out for it.
    pub fn aligned_load(&self, ty: Scalar, lanes: Lanes) -> Work {
        self.consecutive(Direction::Load, ty, lanes, 0.0)
    }

    fn consecutive(&self, direction: Direction, ty: Scalar, lanes: Lanes, straddling: f64) -> Work {
        let (units, (registers, bytes)) = (&self.family.units, self.registers(ty, lanes));
        let rate = match (direction, is_in_vector_registers(ty, lanes)) {
            (Direction::Load, false) => units.integer_load,
            (Direction::Store, false) => units.integer_store,
            (Direction::Load, true) => units.vector_load,
            (Direction::Store, true) => units.vector_store,
        };
        let turns = 1.0 + straddling * bytes / CACHE_LINE as f64;
        (self.issue() + turn(direction.unit(), rate, bytes) * turns) * registers
    }

    pub fn masked_access(&self, direction: Direction, ty: Scalar, lanes: Lanes) -> Work {
        if direction == Direction::Load || !self.set.is_x86_before_avx512 {
            return self.access(direction, ty, lanes) * MASKED_TURNS;
        }
        self.in_pieces(direction, self.family.irregular.masked_store) * self.registers(ty, lanes).0
    }

    /// Saving a value on the stack and restoring it.
    pub fn spill(&self, ty: Scalar, lanes: Lanes) -> Work {
        self.consecutive(Direction::Store, ty, lanes, 0.0) + self.aligned_load(ty, lanes)
    }

    /// Keeping a value across a call, which may change every vector register. It hides behind nothing, as the call
    /// has the core to itself.
    pub fn keep_across_call(&self, ty: Scalar, lanes: Lanes) -> Work {
        if is_in_vector_registers(ty, lanes) { Work::stall(self.spill(ty, lanes).cycles()) } else { Work::default() }
    }

    /// As one gather or scatter.
    pub fn gather(&self, direction: Direction, lanes: Lanes) -> Work {
        let irregular = &self.family.irregular;
        let lane = if direction == Direction::Store { irregular.scattered_lane } else { irregular.gathered_lane };
        self.in_pieces(direction, lane * self.likely_lanes(lanes))
    }

    /// Whether the target has a gather or scatter for it, which beats one access for each lane.
    pub fn prefers_gather(&self, access: &Scattered) -> bool {
        let &Scattered { direction, ty, lanes, align, .. } = access;
        let is_legal = || {
            let legal = self.model.legal_accesses(ty.widen(lanes), align);
            if direction == Direction::Store { legal.scatter } else { legal.gather }
        };
        (lanes.scalable || self.gather(direction, lanes).cycles() < self.lane_by_lane(access).cycles())
            && ty.is_packed()
            && is_legal()
    }

    /// In whichever way is preferred.
    pub fn scattered(&self, access: &Scattered) -> Work {
        if self.prefers_gather(access) {
            self.gather(access.direction, access.lanes)
        } else {
            self.lane_by_lane(access)
        }
    }

    fn lane_by_lane(&self, access: &Scattered) -> Work {
        let address = if access.is_indexed { self.lane_move() } else { self.integer() };
        let test = if access.is_masked { self.integer() + self.branch() } else { Work::default() };
        let lane = self.access(access.direction, access.ty, Lanes::ONE) + self.lane_move() + address + test;
        lane * self.likely_lanes(access.lanes)
    }

    /// An instruction that the core turns into many, beside which it issues no others.
    fn in_pieces(&self, direction: Direction, cycles: f64) -> Work {
        self.issue() * (cycles * self.issue_rate()) + Work::busy(direction.unit(), cycles)
    }
}
