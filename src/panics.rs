//! Keeps a fault in the pass from ending the build, and from going unnoticed.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

/// For tests: names the place at which the pass is to panic.
const PANIC_VARIABLE: &str = "POLYNEST_PANIC_AT";

#[derive(Default)]
struct Faults {
    sentences: Vec<String>,
    first_panic: Option<String>,
}

thread_local! {
    /// Set while a stage runs; a panic leaves its message here.
    static PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
    /// Those in the current function.
    static FAULTS: RefCell<Faults> = RefCell::default();
}

/// Runs a stage, and turns a panic in it into a sentence, which is recorded whatever the caller does with it.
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
    result.map_err(|_| {
        let sentence = format!("internal error: {}", message.replace('\n', " "));
        record(&sentence);
        FAULTS.with_borrow_mut(|faults| _ = faults.first_panic.get_or_insert_with(|| sentence.clone()));
        sentence
    })
}

/// Runs a stage whose faults say nothing about the rest of the function, and returns them in place of recording them.
pub fn aside<T>(stage: impl FnOnce() -> T) -> (Option<T>, Vec<String>) {
    let outer = FAULTS.take();
    let result = guarded(stage).ok();
    (result, FAULTS.replace(outer).sentences)
}

/// Records a fault of the pass itself, once. The compiler warns of it, whatever becomes of the nest.
pub fn record(sentence: &str) {
    FAULTS.with_borrow_mut(|Faults { sentences, .. }| {
        if !sentences.iter().any(|known| known == sentence) {
            sentences.push(sentence.to_owned());
        }
    });
}

/// The sentence for the first panic in the current function.
pub fn first_panic() -> Option<String> {
    FAULTS.with_borrow(|faults| faults.first_panic.clone())
}

/// Ends the current function, and returns its faults.
pub fn take_faults() -> Vec<String> {
    FAULTS.take().sentences
}

/// Lets tests see what a panic at `place` does.
pub fn if_asked(place: &str) {
    assert!(std::env::var_os(PANIC_VARIABLE).is_none_or(|asked| asked != place), "{PANIC_VARIABLE} is {place}");
}
