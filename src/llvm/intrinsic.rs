//! Intrinsics to and from LLVM's numbers, and what its static tables say of them. None of this needs a context.

use std::ffi::c_char;
use std::sync::LazyLock;

use inkwell::llvm_sys::core::LLVMLookupIntrinsicID;
use rustc_hash::FxHashMap;

use super::borrowed_text;
use super::version::intrinsic_name;
use crate::plain::Intrinsic;

unsafe extern "C" {
    safe fn polynest_intrinsic_is_elementwise(id: u32) -> bool;
    safe fn polynest_intrinsic_keeps_scalar(id: u32, operand: u32) -> bool;
    fn polynest_intrinsic_name(id: u32, length: &mut usize) -> *const c_char;
}

static NUMBERS: LazyLock<FxHashMap<Intrinsic, u32>> = LazyLock::new(|| {
    let number = |name| number_of(name).unwrap_or_else(|| panic!("LLVM has no intrinsic {name}"));
    Intrinsic::LISTED.iter().map(|&(listed, name)| (listed, number(name))).collect()
});
static LISTED: LazyLock<FxHashMap<u32, Intrinsic>> =
    LazyLock::new(|| NUMBERS.iter().map(|(&listed, &number)| (number, listed)).collect());

fn number_of(name: &str) -> Option<u32> {
    let name = intrinsic_name(name);
    // SAFETY: the pointer and length describe `name`, which starts as LLVM requires.
    let lookup = || unsafe { LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()) };
    name.starts_with("llvm.").then(lookup).filter(|&number| number != 0)
}

impl Intrinsic {
    pub(super) fn numbered(number: u32) -> Self {
        LISTED.get(&number).copied().unwrap_or(Self::Other(number))
    }

    pub(super) fn number(self) -> u32 {
        if let Self::Other(number) = self { number } else { NUMBERS[&self] }
    }

    pub fn find(name: &str) -> Option<Self> {
        number_of(name).map(Self::numbered)
    }

    /// For emitting one that no decision depends on.
    pub fn named(name: &str) -> Self {
        Self::find(name).unwrap_or_else(|| panic!("LLVM has no intrinsic {name}"))
    }

    /// The name without types, such as `llvm.fmuladd`.
    pub fn name(self) -> String {
        let mut length = 0;
        // SAFETY: the number is one of LLVM's, and the name lies in a static table.
        unsafe { borrowed_text(polynest_intrinsic_name(self.number(), &mut length), length) }
    }

    /// Whether the same intrinsic on vectors works lane by lane.
    pub fn is_elementwise(self) -> bool {
        polynest_intrinsic_is_elementwise(self.number())
    }

    /// Whether this operand stays scalar in the vector form.
    pub fn keeps_scalar(self, operand: usize) -> bool {
        polynest_intrinsic_keeps_scalar(self.number(), operand as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_listed_name_is_llvms_own() {
        for &(listed, name) in Intrinsic::LISTED {
            assert_eq!((Intrinsic::named(name), listed.name().as_str()), (listed, intrinsic_name(name)));
        }
    }
}
