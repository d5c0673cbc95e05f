//! The price of an operation of the model at any width.
//!
//! The family's table has real arithmetic, division and calls, where LLVM's figures are those of old processors. For the
//! rest, LLVM knows how many simple instructions the target's instruction set needs.

use super::prices::{Prices, is_in_vector_registers, turn};
use super::real::Real;
use super::work::{Unit, Work};
use crate::plain::{Constant, Intrinsic, Lanes, Scalar};
use crate::scop::{Binary, Op, Routine};

/// A product's upper half, shifts and a correction, which LLVM's tables leave out for scalars.
const CONSTANT_DIVISION_INSTRUCTIONS: f64 = 4.0;

/// Any operation but an access or an index.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Operation {
    pub op: Op,
    /// The element types of the result and of the operands.
    pub ty: Scalar,
    pub operands: Vec<Scalar>,
    pub lanes: Lanes,
    /// The second operand, if that is a constant.
    pub constant: Option<Constant>,
}

#[derive(Clone, Copy, Default, Debug)]
pub struct Price {
    pub work: Work,
    /// The cycles from its operands to its result.
    pub latency: f64,
}

impl Operation {
    /// A call of `sqrt` becomes the instruction too, and a call that runs only for a negative operand.
    fn is_root(&self) -> bool {
        let Op::Call { call, .. } = &self.op else { return self.op == Op::Intrinsic(Intrinsic::Sqrt) };
        call.routine == Routine::SquareRoot
    }

    fn types(&self) -> impl Iterator<Item = Scalar> {
        self.operands.iter().copied().chain([self.ty])
    }

    fn widest(&self) -> Scalar {
        self.types().max_by_key(|ty| (ty.bits(), ty.float_bits())).unwrap_or(self.ty)
    }
}

impl Prices {
    pub fn operation(&self, operation: Operation) -> Price {
        if let Some(&price) = self.known.borrow().get(&operation) {
            return price;
        }
        let price = self.whole(&operation).unwrap_or_else(|| self.in_scalars(&operation));
        self.known.borrow_mut().insert(operation, price);
        price
    }

    /// Nothing if the target has no instructions for it at this width.
    fn whole(&self, operation: &Operation) -> Option<Price> {
        let &Operation { ref op, ty, lanes, constant, .. } = operation;
        let (latency, is_vector) = (&self.family.latency, lanes != Lanes::ONE);
        if let Some(price) = self.real_arithmetic(operation) {
            return Some(price);
        }
        let instructions = match op {
            Op::Constant(_) | Op::Param(_) | Op::Freeze => return Some(Price::default()),
            _ if is_vector && !operation.types().all(Scalar::fits_vectors) => return None,
            _ if Real::of(op, ty, false) == Some(Real::Library) => return None,
            Op::Intrinsic(called) if is_vector && !called.is_elementwise() => return None,
            Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) if constant.is_none() => {
                // Only scalable vectors have an integer division, and it takes one lane after another.
                (!is_vector || lanes.scalable && self.instructions(operation).is_some()).then_some(())?;
                let dividing = Work::busy(Unit::Divider, self.family.divider.integer * self.likely_lanes(lanes));
                return Some(Price { work: self.simple(ty, lanes) + dividing, latency: latency.divide });
            }
            Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) => {
                self.instructions(operation)?.max(CONSTANT_DIVISION_INSTRUCTIONS)
            }
            Op::Binary(_) | Op::Cast(_) | Op::Intrinsic(_) => self.instructions(operation)?,
            _ => self.registers(operation.widest(), lanes).0,
        };
        let has_reals = operation.types().any(|ty| ty.float_bits().is_some());
        let (each, simple) = match has_reals || is_in_vector_registers(ty, lanes) {
            true => (self.vector(self.registers(operation.widest(), lanes).1), latency.vector),
            false => (self.integer(), 1.0),
        };
        let latency = match op {
            Op::Binary(Binary::Mul) => latency.integer_multiply,
            Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) => {
                latency.integer_multiply + simple * (CONSTANT_DIVISION_INSTRUCTIONS - 1.0)
            }
            Op::Select | Op::Negate => simple,
            _ if has_reals => latency.real_add,
            // Such as a comparison and a conditional move.
            Op::Intrinsic(_) if !is_vector => 2.0,
            _ => simple,
        };
        Some(Price { work: each * instructions, latency })
    }

    fn real_arithmetic(&self, operation: &Operation) -> Option<Price> {
        let precision = [Some(32), Some(64)].iter().position(|&bits| bits == operation.ty.float_bits())?;
        let (units, divider, latency) = (&self.family.units, &self.family.divider, &self.family.latency);
        let (registers, bytes) = self.registers(operation.ty, operation.lanes);
        let add = self.vector(bytes) + turn(Unit::Real, units.real, bytes);
        let multiply = add + turn(Unit::Multiply, units.multiply, bytes);
        let divide = |cycles: [f64; 2]| {
            self.vector(bytes) + Work::busy(Unit::Divider, cycles[precision] * (bytes / divider.bytes).max(1.0))
        };
        let (work, latency) = match operation.op {
            Op::Binary(Binary::FAdd | Binary::FSub) => (add, latency.real_add),
            Op::Binary(Binary::FMul) => (multiply, latency.real_multiply),
            Op::Binary(Binary::FDiv) => (divide(divider.quotient), latency.divide),
            _ if operation.is_root() => (divide(divider.root), latency.root),
            Op::Intrinsic(Intrinsic::Fma) if self.set.has_fused_multiply_add => (multiply, latency.multiply_add),
            Op::Intrinsic(Intrinsic::FMulAdd) if self.fuses_products() => (multiply, latency.multiply_add),
            // Chains nearly always run through the addend.
            Op::Intrinsic(Intrinsic::FMulAdd) => (multiply + add, latency.real_add),
            _ => return None,
        };
        Some(Price { work: work * registers, latency })
    }

    /// A call, or the scalar operation for each lane.
    fn in_scalars(&self, operation: &Operation) -> Price {
        let lanes = operation.lanes;
        if lanes == Lanes::ONE {
            return Price { work: self.call(), latency: self.family.latency.call };
        }
        let Price { work, latency } = self.operation(Operation { lanes: Lanes::ONE, ..operation.clone() });
        let each = work + self.lane_move() * operation.types().count() as f64;
        let work = if lanes.scalable { Work::IMPOSSIBLE } else { each * lanes.count.into() };
        Price { work, latency: latency + 2.0 * self.family.latency.lane }
    }

    /// LLVM's count of simple instructions.
    fn instructions(&self, operation: &Operation) -> Option<f64> {
        let (Operation { op, ty, operands, constant, .. }, mut lanes) = (operation, operation.lanes);
        // LLVM prices a register that is wider than it prefers as several, but the new code uses it whole.
        let (widest, preferred) = (self.set.vector_bytes, self.set.preferred_vector_bytes.max(1));
        if !lanes.scalable && self.registers(operation.widest(), lanes).1 > preferred as f64 {
            lanes.count = (lanes.count / (widest / preferred).max(1) as u32).max(1);
        }
        let name = |op: &dyn std::fmt::Debug| format!("{op:?}").to_lowercase();
        match op {
            Op::Binary(binary) => self.model.operation(&name(binary), ty.widen(lanes), ty.widen(lanes), *constant),
            Op::Cast(cast) => self.model.operation(&name(cast), ty.widen(lanes), operands[0].widen(lanes), None),
            Op::Intrinsic(called) => {
                let widened =
                    |(at, ty): (usize, &Scalar)| if called.keeps_scalar(at) { (*ty).into() } else { ty.widen(lanes) };
                let operands: Vec<_> = operands.iter().enumerate().map(widened).collect();
                self.model.intrinsic(*called, ty.widen(lanes), &operands)
            }
            _ => None,
        }
    }
}
