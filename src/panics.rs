//! Keeps a fault in one stage from ending the build.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    /// Set while a stage runs; a panic leaves its message here.
    static PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs a stage, and turns a panic in it into a sentence, so that none reaches the host compiler or its output.
pub fn guarded<T>(stage: impl FnOnce() -> T) -> Result<T, String> {
    static HOOKED: Once = Once::new();
    HOOKED.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if PANIC.with_borrow_mut(|message| message.as_mut().map(|message| *message = panic.to_string())).is_none() {
                previous(panic);
            }
        }));
    });
    let outer = PANIC.replace(Some(String::new()));
    let result = panic::catch_unwind(AssertUnwindSafe(stage));
    let message = PANIC.replace(outer).unwrap_or_default();
    result.map_err(|_| format!("internal error: {}", message.replace('\n', " ")))
}
