//! The subcommands that need LLVM run inside the plugin, which the program loads for them alone.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::panic;

use polynest::driver;

/// What a Rust program returns after a panic.
const PANICKED: i32 = 101;

/// Has the plugin run this process's command line. Returns only the reason for a failure.
pub fn to_plugin() -> String {
    let path = match driver::plugin_path() {
        Ok(path) => path,
        Err(cause) => return cause,
    };
    let name = CString::new(path.as_os_str().as_bytes()).expect("paths hold no NUL");
    // SAFETY: the names are C strings, `dlerror` gives one after a failure, and the symbol is the function below.
    unsafe {
        let plugin = libc::dlopen(name.as_ptr(), libc::RTLD_NOW);
        if plugin.is_null() {
            return format!("cannot load the plugin: {}", CStr::from_ptr(libc::dlerror()).to_string_lossy());
        }
        let entry = libc::dlsym(plugin, c"polynest_main".as_ptr());
        if entry.is_null() {
            return format!("{} is not the plugin of this version of polynest", path.display());
        }
        std::mem::transmute::<*mut c_void, extern "C" fn() -> !>(entry)()
    }
}

/// With glibc, a library sees the process's arguments as its program does.
// SAFETY: only `to_plugin` looks this name up.
#[unsafe(no_mangle)]
extern "C" fn polynest_main() -> ! {
    let status = panic::catch_unwind(|| super::status(super::run_with_llvm()));
    std::process::exit(status.map_or(PANICKED, i32::from))
}
