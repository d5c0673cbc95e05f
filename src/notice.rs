//! Says why `opt -passes=polynest` can do nothing with IR that is unoptimized, or optimized already.

use std::sync::Once;

use crate::driver::LLVM_MAJOR;
use crate::llvm::Function;

/// For a function with loops. Its neighbours are mostly alike, so only the first gets a note.
pub extern "C" fn look_at(function: Function, has_variables_in_memory: bool) {
    static NOTED: Once = Once::new();
    let fresh_ir = format!("make IR with `clang-{LLVM_MAJOR} -O3 -Xclang -disable-llvm-passes -S -emit-llvm`, and ");
    let (cause, first) = match function {
        _ if function.has_attribute("optnone") => ("it is optnone, as clang makes it without -O", &*fresh_ir),
        _ if has_variables_in_memory => ("its variables are still in memory", ""),
        _ if function.has_vectorized_loop() && !function.is_generated() => ("it is already vectorized", &*fresh_ir),
        _ => return,
    };
    NOTED.call_once(|| {
        let name = function.demangled_name().unwrap_or(function.name());
        eprintln!("polynest: note: loops in {name} stay as they are, since {cause}; {first}pass -passes='default<O3>'");
    });
}
