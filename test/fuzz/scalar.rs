//! The types of elements, counters and arithmetic.

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Scalar {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
}

impl Scalar {
    pub fn bytes(self) -> i64 {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    pub fn is_real(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// The type in which values for this one are computed. Integers lose their sign, so that they may wrap.
    pub fn arithmetic(self) -> Self {
        match self {
            Self::F32 | Self::F64 => self,
            Self::U64 | Self::I64 => Self::U64,
            _ => Self::U32,
        }
    }

    pub fn signed(self) -> Self {
        match self {
            Self::U32 => Self::I32,
            Self::U64 => Self::I64,
            other => other,
        }
    }

    /// The integer after a conversion to this type.
    pub fn wrap(self, value: i64) -> i64 {
        let unused = 64 - 8 * self.bytes();
        if self.is_unsigned() { ((value as u64) << unused >> unused) as i64 } else { value << unused >> unused }
    }

    pub fn holds(self, value: i64) -> bool {
        self.wrap(value) == value && (value >= 0 || !self.is_unsigned())
    }
}
