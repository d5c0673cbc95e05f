//! A buffer as the walk sees it: its bytes, and what each was last used as.
//!
//! A cell gets its initial value when it is first touched, so that the value suits the type of that access.

use crate::scalar::Scalar;

#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    Integer(i64),
    Real(f64),
    /// It depends on rounding, or on something outside the kernel.
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub ty: Scalar,
    /// Whether it may alias any type, as bytes do.
    pub is_untyped: bool,
    /// It may or may not happen.
    pub is_doubtful: bool,
    /// A scope in which different owners promise to share no cell that is written, and the owner.
    pub claim: Option<(u32, u32)>,
}

const UNTOUCHED: u8 = 0;
const REAL: u8 = 16;
const UNKNOWN: u8 = 32;
const MANY_OWNERS: u32 = u32::MAX;

/// Offsets count bytes from an origin, which may lie outside the buffer.
#[derive(Default)]
pub struct Buffer {
    /// The offsets that may be touched.
    pub window: (i64, i64),
    /// Those that were, or that a container covers.
    pub used: Option<(i64, i64)>,
    /// The sizes of its least and its greatest access.
    pub grain: i64,
    pub alignment: i64,
    pub has_reals: bool,
    pub is_written: bool,
    pub is_released: bool,
    pub initial: Vec<u8>,
    current: Vec<u8>,
    /// For each grain, the size of its effective type, with the flags above.
    states: Vec<u8>,
    /// For each grain, the last scope that used it, its owner there, and whether it was written.
    claims: Vec<(u32, u32, bool)>,
}

impl Buffer {
    pub fn allocate(&mut self) {
        let bytes = (self.window.1 - self.window.0) as usize;
        (self.initial, self.current) = (vec![0; bytes], vec![0; bytes]);
        self.states = vec![UNTOUCHED; bytes / self.grain as usize];
    }

    pub fn cover(&mut self, start: i64, end: i64) -> Option<()> {
        (self.window.0 <= start && end <= self.window.1 && !self.is_released).then_some(())?;
        self.used = Some(self.used.map_or((start, end), |(low, high)| (low.min(start), high.max(end))));
        Some(())
    }

    /// Fills the cells that nothing touched.
    pub fn fill(&mut self, byte: u8) {
        let Some((low, high)) = self.used else { return };
        let grains = self.grains(low, high - low);
        let cells = self.initial.chunks_mut(self.grain as usize).zip(&self.states).take(grains.end).skip(grains.start);
        cells.filter(|(_, state)| **state == UNTOUCHED).for_each(|(cell, _)| cell.fill(byte));
    }

    pub fn read(&mut self, offset: i64, access: Access, initial: impl FnOnce() -> Value) -> Option<Value> {
        let (ty, mut is_known) = (access.ty, true);
        let grains = self.touch(offset, access, false, initial)?;
        for &state in &self.states[grains] {
            // A real's bits are never read as an integer, since a NaN's are not fixed.
            (state & !UNKNOWN == class(ty) || access.is_untyped && state & REAL == 0).then_some(())?;
            is_known &= state & UNKNOWN == 0;
        }
        let at = (offset - self.window.0) as usize;
        let bits =
            self.current[at..at + ty.bytes() as usize].iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        Some(match ty {
            _ if !is_known => Value::Unknown,
            Scalar::F32 => Value::Real(f32::from_bits(bits as u32).into()),
            Scalar::F64 => Value::Real(f64::from_bits(bits)),
            _ => Value::Integer(ty.wrap(bits as i64)),
        })
    }

    pub fn write(&mut self, offset: i64, access: Access, value: Value, initial: impl FnOnce() -> Value) -> Option<()> {
        let grains = self.touch(offset, access, true, initial)?;
        let (class, is_unknown) = (class(access.ty), access.is_doubtful || value == Value::Unknown);
        for state in &mut self.states[grains] {
            (!access.is_doubtful || access.is_untyped || *state & !UNKNOWN == class).then_some(())?;
            *state = if is_unknown { class | UNKNOWN } else { class };
        }
        self.is_written = true;
        if !is_unknown {
            let (at, size) = ((offset - self.window.0) as usize, access.ty.bytes() as usize);
            self.current[at..at + size].copy_from_slice(&encode(value, access.ty)[..size]);
        }
        Some(())
    }

    fn grains(&self, offset: i64, bytes: i64) -> std::ops::Range<usize> {
        let (at, shift) = (offset - self.window.0, self.grain.trailing_zeros());
        (at >> shift) as usize..((at + bytes) >> shift) as usize
    }

    fn touch(
        &mut self,
        offset: i64,
        access: Access,
        writes: bool,
        initial: impl FnOnce() -> Value,
    ) -> Option<std::ops::Range<usize>> {
        self.cover(offset, offset + access.ty.bytes())?;
        let (grains, size) = (self.grains(offset, access.ty.bytes()), self.grain as usize);
        if self.states[grains.clone()].contains(&UNTOUCHED) {
            for (grain, bytes) in grains.clone().zip(encode(initial(), access.ty).chunks(size)) {
                if self.states[grain] == UNTOUCHED {
                    self.states[grain] = class(access.ty);
                    self.initial[grain * size..][..size].copy_from_slice(bytes);
                    self.current[grain * size..][..size].copy_from_slice(bytes);
                }
            }
        }
        if let Some((scope, owner)) = access.claim {
            if self.claims.is_empty() {
                self.claims = vec![(0, 0, false); self.states.len()];
            }
            for claim in &mut self.claims[grains.clone()] {
                *claim = match *claim {
                    (last, ..) if last != scope => (scope, owner, writes),
                    (_, last, was_written) if last == owner => (scope, owner, was_written || writes),
                    (.., false) if !writes => (scope, MANY_OWNERS, false),
                    _ => return None,
                };
            }
        }
        Some(grains)
    }
}

fn class(ty: Scalar) -> u8 {
    ty.bytes() as u8 | if ty.is_real() { REAL } else { 0 }
}

fn encode(value: Value, ty: Scalar) -> [u8; 8] {
    match value {
        Value::Integer(value) => value.to_le_bytes(),
        Value::Real(value) if ty == Scalar::F32 => u64::from((value as f32).to_bits()).to_le_bytes(),
        Value::Real(value) => value.to_le_bytes(),
        Value::Unknown => [0; 8],
    }
}

impl Value {
    /// The value after a conversion.
    pub fn to(self, ty: Scalar) -> Self {
        match self {
            Self::Integer(value) if !ty.is_real() => Self::Integer(ty.wrap(value)),
            // A larger integer may be rounded, and a negative one may stand for a large unsigned one.
            Self::Integer(value) if (0..1 << 24).contains(&value) => Self::Real(value as f64),
            Self::Real(value) if ty == Scalar::F32 => Self::Real((value as f32).into()),
            Self::Real(_) => self,
            _ => Self::Unknown,
        }
    }
}
