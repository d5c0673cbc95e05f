//! The calls that get memory from the heap and give it back.

use std::ffi::c_void;

use inkwell::llvm_sys::prelude::LLVMValueRef;

use super::{Analyses, Value};

unsafe extern "C" {
    fn polynest_heap_call(manager: *mut c_void, function: LLVMValueRef, call: Value) -> Heap;
    fn polynest_allocation_size(call: Value, factors: &mut [LLVMValueRef; 2]);
}

/// What a call does with the heap. Only those count that the language lets a compiler leave out.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u32)]
pub enum Heap {
    Other,
    Allocates,
    AllocatesZeros,
    /// Its first argument.
    Frees,
}

/// The functions of Rust's default allocator, which lack LLVM's attributes. The linker inlines the ones that have them.
const RUST_DEFAULT: [(&str, Heap); 3] =
    [("__rdl_alloc", Heap::Allocates), ("__rdl_alloc_zeroed", Heap::AllocatesZeros), ("__rdl_dealloc", Heap::Frees)];

fn in_rust(call: Value) -> Option<Heap> {
    let name = call.callee()?.name();
    RUST_DEFAULT.into_iter().find(|(end, _)| name.starts_with("_R") && name.ends_with(end)).map(|known| known.1)
}

// SAFETY, for each block: `from_raw`'s caller keeps the function and the manager live, and the value is a call.
impl Analyses {
    pub fn heap_call(&self, call: Value) -> Heap {
        let is_candidate = call.callee().is_some() && call.intrinsic().is_none();
        let ask = || unsafe { polynest_heap_call(self.manager, self.function.0, call) };
        if is_candidate { in_rust(call).unwrap_or_else(ask) } else { Heap::Other }
    }

    /// The arguments whose product is the number of bytes that a call allocates.
    pub fn allocated_size(&self, call: Value) -> Option<Vec<Value>> {
        matches!(self.heap_call(call), Heap::Allocates | Heap::AllocatesZeros).then(|| {
            if in_rust(call).is_some() {
                return vec![call.operand(0)];
            }
            let mut factors = [std::ptr::null_mut(); 2];
            unsafe { polynest_allocation_size(call, &mut factors) };
            factors.into_iter().filter_map(Value::new).collect()
        })
    }
}
