//! Registers a pass with LLVM's pass builder, and options with its command line.

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::Mutex;

use inkwell::llvm_sys::prelude::LLVMValueRef;

use super::{Analyses, Function};

/// A function pass. Its methods must not panic, since LLVM's frames are below them.
pub trait Pass {
    /// The passes that follow on a function with new code, as `opt -passes` names them.
    const CLEAN_UP: &'static CStr;

    /// Runs before inlining. Returns whether the function changed.
    fn prepare(&self, function: Function) -> bool;

    /// Runs where the vectorizer starts, on loops in simple and LCSSA form. Returns whether there is new code.
    fn run(&self, analyses: &Analyses) -> bool;

    /// Whether the pass may inline a helper into a function.
    fn may_inline(&self, _caller: Function, _helper: Function) -> bool {
        false
    }

    /// For a copy of a function that has had helpers inlined: a bit for each of the numbered loops in which that pays.
    fn gains_from_helpers(&self, _: &Analyses) -> u64 {
        0
    }

    /// Runs at the end of the pipeline. Returns whether the module had its debug information only for this pass, and so
    /// is to lose it.
    fn finish(&self) -> bool {
        false
    }
}

/// A pass as the bridge calls it.
#[repr(C)]
pub(super) struct Hooks {
    state: *const c_void,
    prepare: unsafe extern "C" fn(*const c_void, LLVMValueRef) -> bool,
    run: unsafe extern "C" fn(*const c_void, LLVMValueRef, *mut c_void, *const c_void) -> bool,
    clean_up: *const c_char,
    finish: unsafe extern "C" fn(*const c_void) -> bool,
    may_inline: unsafe extern "C" fn(*const c_void, LLVMValueRef, LLVMValueRef) -> bool,
    gains: unsafe extern "C" fn(*const c_void, LLVMValueRef, *mut c_void, *const c_void) -> u64,
}

/// The pass builder of a host compiler.
#[repr(transparent)]
pub struct PassBuilder(*mut c_void);

unsafe extern "C" {
    fn polynest_register_pass(builder: PassBuilder, hooks: Hooks);
    fn polynest_look_before_named_pass(builder: *mut c_void, look: extern "C" fn(Function, bool));
    fn polynest_declare_option(
        name: *const c_char,
        value_name: *const c_char,
        help: *const c_char,
        seen: unsafe extern "C" fn(*const c_char, *const c_char),
    );
    fn polynest_optimization_level() -> *const c_char;
    fn polynest_foreign_llvm() -> *const c_char;
    fn polynest_warn(function: LLVMValueRef, message: *const c_char);
    fn polynest_usage_error(message: *const c_char) -> !;
}

static GIVEN_OPTIONS: Mutex<Vec<(String, Option<String>)>> = Mutex::new(Vec::new());

impl Hooks {
    /// The hooks may be called for as long as `pass` lives.
    pub(super) fn new<P: Pass>(pass: &P) -> Self {
        unsafe extern "C" fn prepare<P: Pass>(pass: *const c_void, function: LLVMValueRef) -> bool {
            // SAFETY: the bridge hands back `state`, which is a live `P`.
            unsafe { &*pass.cast::<P>() }.prepare(Function(function))
        }
        unsafe extern "C" fn run<P: Pass>(
            pass: *const c_void,
            function: LLVMValueRef,
            manager: *mut c_void,
            host: *const c_void,
        ) -> bool {
            // SAFETY: as above, and the pass manager keeps the function and its analyses during the call.
            unsafe { (*pass.cast::<P>()).run(&Analyses::from_raw(function, manager, host)) }
        }
        unsafe extern "C" fn finish<P: Pass>(pass: *const c_void) -> bool {
            // SAFETY: as for `prepare`.
            unsafe { &*pass.cast::<P>() }.finish()
        }
        unsafe extern "C" fn may_inline<P: Pass>(
            pass: *const c_void,
            caller: LLVMValueRef,
            helper: LLVMValueRef,
        ) -> bool {
            // SAFETY: as for `prepare`.
            unsafe { &*pass.cast::<P>() }.may_inline(Function(caller), Function(helper))
        }
        unsafe extern "C" fn gains<P: Pass>(
            pass: *const c_void,
            function: LLVMValueRef,
            manager: *mut c_void,
            host: *const c_void,
        ) -> u64 {
            // SAFETY: as for `run`.
            unsafe { (*pass.cast::<P>()).gains_from_helpers(&Analyses::from_raw(function, manager, host)) }
        }
        let (state, clean_up) = (std::ptr::from_ref(pass).cast(), P::CLEAN_UP.as_ptr());
        let (may_inline, gains) = (may_inline::<P>, gains::<P>);
        Self { state, prepare: prepare::<P>, run: run::<P>, clean_up, finish: finish::<P>, may_inline, gains }
    }
}

impl PassBuilder {
    /// Where `-passes` names the pass, `look` first gets each function with loops, and whether their variables are in
    /// memory. It must come before `register`.
    pub fn look_before_named_pass(&self, look: extern "C" fn(Function, bool)) {
        // SAFETY: as for `register`.
        unsafe { polynest_look_before_named_pass(self.0, look) }
    }

    /// Adds the pass to the optimizing pipelines and to `-passes`. ThinLTO runs it on several threads at once.
    pub fn register<P: Pass + Sync>(self, pass: &'static P) {
        // SAFETY: only LLVM makes a `PassBuilder`, for the duration of a call, and the pass lives forever.
        unsafe { polynest_register_pass(self, Hooks::new(pass)) }
    }
}

impl Function {
    /// Has the host compiler print a warning.
    pub fn warn(self, message: &str) {
        let message = CString::new(message.replace('\0', "")).unwrap_or_default();
        // SAFETY: the function is live, and the message outlives the call.
        unsafe { polynest_warn(self.0, message.as_ptr()) }
    }
}

/// Declares an option that `-mllvm` accepts from now on. One without a `value_name` is a switch.
pub fn declare_option(name: &str, value_name: Option<&str>, help: &str) {
    unsafe extern "C" fn seen(name: *const c_char, value: *const c_char) {
        // SAFETY: the bridge passes C strings, or null for a switch's value.
        let text = |raw| unsafe { CStr::from_ptr(raw) }.to_string_lossy().into_owned();
        let given = (text(name), (!value.is_null()).then(|| text(value)));
        GIVEN_OPTIONS.lock().expect("nothing panics under the lock").push(given);
    }
    let forever = |text: &str| CString::new(text).expect("options are described without NULs").into_raw().cast_const();
    // SAFETY: LLVM keeps the strings, which are never freed.
    unsafe { polynest_declare_option(forever(name), value_name.map_or(std::ptr::null(), forever), forever(help), seen) }
}

/// The names and values of the declared options that LLVM's command line held, in order.
pub fn given_options() -> Vec<(String, Option<String>)> {
    GIVEN_OPTIONS.lock().expect("nothing panics under the lock").clone()
}

/// Such as `O3`; nothing where the pass runs outside LLVM's own pipelines.
pub fn optimization_level() -> Option<&'static str> {
    // SAFETY: the bridge returns null, or a string literal.
    unsafe {
        Some(polynest_optimization_level())
            .filter(|name| !name.is_null())
            .and_then(|name| CStr::from_ptr(name).to_str().ok())
    }
}

/// The file that the host compiler takes its LLVM from, if that is another LLVM than ours.
pub fn foreign_library() -> Option<String> {
    // SAFETY: the bridge returns null, or a C string that lives as long as the library is loaded.
    unsafe {
        let path = polynest_foreign_llvm();
        (!path.is_null()).then(|| CStr::from_ptr(path).to_string_lossy().into_owned())
    }
}

/// Ends the host compiler as a mistake of its user's does: with a message, no output file and no crash report.
pub fn usage_error(message: &str) -> ! {
    let message = CString::new(message).unwrap_or_default();
    // SAFETY: the message is a C string that outlives the call.
    unsafe { polynest_usage_error(message.as_ptr()) }
}
