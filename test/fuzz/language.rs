//! The languages in which kernels are written, and what each of them can say.

use crate::nest::Shape;
use crate::scalar::Scalar;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Language {
    C,
    Cxx,
    Fortran,
    Rust,
}

impl Language {
    pub const ALL: [Self; 4] = [Self::C, Self::Cxx, Self::Fortran, Self::Rust];

    pub fn name(self) -> &'static str {
        ["c", "c++", "fortran", "rust"][self as usize]
    }

    pub fn extension(self) -> &'static str {
        ["c", "cpp", "f90", "rs"][self as usize]
    }

    /// The stock compiler, and polynest's subcommand for it.
    pub fn compilers(self) -> (&'static str, &'static str) {
        [("clang-22", "cc"), ("clang++-22", "c++"), ("flang-22", "fc"), ("rustc", "rustc")][self as usize]
    }

    pub fn is_c_family(self) -> bool {
        matches!(self, Self::C | Self::Cxx)
    }

    /// In these lists, the likelier items are repeated.
    pub fn shapes(self) -> &'static [Shape] {
        use Shape::*;
        match self {
            Self::C => &[Flat, Flat, Flat, Flat, Pitched, Fixed, VariableLength, Rows, Rows, Strided],
            Self::Cxx => &[Flat, Rows, Vector, Vector, Vectors, Vectors, Vectors],
            Self::Fortran => &[VariableLength, VariableLength, VariableLength, Fixed, Assumed, Pointer, Pointer],
            Self::Rust => &[Vector, Vector, Vectors],
        }
    }

    pub fn elements(self) -> &'static [Scalar] {
        use Scalar::*;
        match self {
            Self::Fortran => &[F64, F64, F64, F32, F32, I32, I64],
            _ => &[F64, F64, F64, F32, F32, F32, U32, I32, I32, U64, I16, U16, U8, I8],
        }
    }

    pub fn size_types(self) -> &'static [Scalar] {
        use Scalar::*;
        match self {
            Self::C => &[I32, I32, I32, I64, I64, U64, U32],
            Self::Cxx => &[I32, I64, U64, U64],
            Self::Fortran => &[I32, I32, I64],
            Self::Rust => &[U64, U64, U64, U64, I32, I64],
        }
    }
}
