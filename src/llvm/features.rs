//! The features of a function's target, and what it takes to make code for a target with more.

use std::ffi::{CString, c_char, c_void};

use inkwell::llvm_sys::prelude::LLVMValueRef;

use super::{Analyses, CostModel, Function, owned_text};

type Host = *const c_void;

unsafe extern "C" {
    fn polynest_default_processor(host: Host) -> *mut c_char;
    fn polynest_default_features(host: Host) -> *mut c_char;
    fn polynest_has_features(host: Host, function: LLVMValueRef, features: *const c_char) -> bool;
    fn polynest_make_model(host: Host, of: LLVMValueRef, features: *const c_char, tuning: *const c_char)
    -> *mut c_void;
    fn polynest_drop_model(model: *mut c_void);
    fn polynest_round_products(host: Host, function: LLVMValueRef);
}

/// LLVM's tables for a target that no function of the source has.
#[derive(Debug)]
pub struct OtherTarget {
    tables: *mut c_void,
    /// It lasts as long as this does.
    pub model: CostModel,
}

fn c_text(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

// SAFETY, for each block: `from_raw`'s caller keeps the host's settings and the function live, and the bridge hands over
// text from `malloc`.
impl Analyses {
    pub fn processor(&self) -> String {
        let own = self.function.string_attribute("target-cpu");
        own.unwrap_or_else(|| unsafe { owned_text(polynest_default_processor(self.forecasts.host)) })
    }

    /// What the flags have added to the processor and taken from it, such as `+avx2,-fma`.
    pub fn features(&self) -> String {
        let own = self.function.string_attribute("target-features");
        own.unwrap_or_else(|| unsafe { owned_text(polynest_default_features(self.forecasts.host)) })
    }

    /// LLVM must know the name. False if the host has no target.
    pub fn has_feature(&self, name: &str) -> bool {
        unsafe { polynest_has_features(self.forecasts.host, self.function.0, c_text(&format!("+{name}")).as_ptr()) }
    }

    /// The function's target, which must be an x86 with SSE2, with these attributes in place of its own.
    pub fn other_target(&self, features: &str, tuning: &str) -> OtherTarget {
        assert!(self.has_feature("sse2"), "the host has a target machine");
        let (features, tuning) = (c_text(features), c_text(tuning));
        let tables =
            unsafe { polynest_make_model(self.forecasts.host, self.function.0, features.as_ptr(), tuning.as_ptr()) };
        OtherTarget { tables, model: CostModel::with_tables(self, tables) }
    }

    /// Makes a new function round each product, as it would on a target without fused multiply-adds.
    pub fn round_products(&self, of: Function) {
        assert!(self.has_feature("sse2"), "the host has a target machine");
        unsafe { polynest_round_products(self.forecasts.host, of.0) }
    }
}

impl Drop for OtherTarget {
    fn drop(&mut self) {
        // SAFETY: the tables are this value's own.
        unsafe { polynest_drop_model(self.tables) }
    }
}
