//! `polynest-plugin`: libpolynest.so once more, since `cargo install` installs only programs. `build.rs` has it linked as
//! a shared object.

use std::process::ExitCode;

use polynest as _;

const LOADER: &[u8] =
    if cfg!(target_arch = "aarch64") { b"/lib/ld-linux-aarch64.so.1\0" } else { b"/lib64/ld-linux-x86-64.so.2\0" };

/// Linkers name a loader only in programs. Without one, whoever runs this file would see it crash.
// SAFETY: the section holds a path and its NUL, as the kernel expects.
#[unsafe(link_section = ".interp")]
#[used]
static INTERPRETER: [u8; LOADER.len()] = *LOADER.first_chunk().expect("the lengths are equal");

fn main() -> ExitCode {
    eprintln!("polynest-plugin is the plugin that compilers load; run polynest instead");
    ExitCode::FAILURE
}
