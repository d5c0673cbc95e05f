//! The types that a model and a plan compute with.

use std::fmt;

/// Only targets with such pointers get new code.
pub const POINTER_BYTES: i64 = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Scalar {
    Int(u32),
    Half,
    BFloat,
    Float,
    Double,
    /// The 80 bits of x87.
    Extended,
    Quad,
    /// Into the default address space.
    Pointer,
}

/// The length of a vector: `count` lanes, times the processor's `vscale` when scalable.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Lanes {
    pub count: u32,
    pub scalable: bool,
}

/// With one lane, it stands for the element itself.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Vector {
    pub element: Scalar,
    pub lanes: Lanes,
}

impl Scalar {
    pub const BOOL: Self = Self::Int(1);
    /// The type of counters, sizes and offsets.
    pub const INDEX: Self = Self::Int(64);

    /// The pass runs on 64-bit targets only.
    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) => bits,
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double | Self::Pointer => 64,
            Self::Extended => 80,
            Self::Quad => 128,
        }
    }

    /// What a load or a store touches.
    pub fn bytes(self) -> i64 {
        self.bits().div_ceil(8).into()
    }

    pub fn int_bits(self) -> Option<u32> {
        if let Self::Int(bits) = self { Some(bits) } else { None }
    }

    pub fn float_bits(self) -> Option<u32> {
        (!matches!(self, Self::Int(_) | Self::Pointer)).then(|| self.bits())
    }

    pub fn is_pointer(self) -> bool {
        self == Self::Pointer
    }

    /// Whether vectors of this type lie in memory as arrays of it do, or are masks.
    pub fn fits_vectors(self) -> bool {
        matches!(self.bits(), 1 | 8 | 16 | 32 | 64)
    }

    /// Whether a vector of this type lies in memory as an array of it does.
    pub fn is_packed(self) -> bool {
        self.fits_vectors() && self != Self::BOOL
    }

    pub fn widen(self, lanes: Lanes) -> Vector {
        Vector { element: self, lanes }
    }
}

impl Lanes {
    pub const ONE: Self = Self::fixed(1);

    pub const fn fixed(count: u32) -> Self {
        Self { count, scalable: false }
    }
}

impl From<Scalar> for Vector {
    fn from(element: Scalar) -> Self {
        element.widen(Lanes::ONE)
    }
}

/// As LLVM spells it.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Int(bits) => return write!(f, "i{bits}"),
            Self::Half => "half",
            Self::BFloat => "bfloat",
            Self::Float => "float",
            Self::Double => "double",
            Self::Extended => "x86_fp80",
            Self::Quad => "fp128",
            Self::Pointer => "ptr",
        })
    }
}

impl fmt::Display for Lanes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.scalable { "vscale x " } else { "" }, self.count)
    }
}

impl fmt::Display for Vector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.lanes == Lanes::ONE { self.element.fmt(f) } else { write!(f, "<{} x {}>", self.lanes, self.element) }
    }
}
