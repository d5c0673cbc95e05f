//! Compiles the C++ bridge against LLVM's headers.

use std::{env, fs, process::Command};

const BRIDGE: &str = "src/llvm/bridge";

fn main() {
    // A lint links nothing.
    if cfg!(clippy) {
        return;
    }
    let llvm_config = env::var("DEP_LLVM_22_CONFIG_PATH").unwrap_or_else(|_| "llvm-config-22".into());
    let flags = Command::new(&llvm_config)
        .arg("--cxxflags")
        .output()
        .unwrap_or_else(|error| panic!("cannot run {llvm_config} ({error}); install llvm-22-dev"));
    let mut sources: Vec<_> = fs::read_dir(BRIDGE)
        .expect("the bridge's folder is readable")
        .map(|entry| entry.expect("the bridge's folder is readable").path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "cpp"))
        .collect();
    sources.sort();

    let mut build = cc::Build::new();
    // The bridge only forwards calls, so optimizing it would just lengthen the build.
    build.cpp(true).opt_level(1).debug(false).warnings(false).files(sources);
    for flag in String::from_utf8_lossy(&flags.stdout).split_whitespace() {
        build.flag(flag);
    }
    build.flag("-fvisibility=hidden").compile("polynest_bridge");

    println!("cargo:rerun-if-changed={BRIDGE}");
    // libLLVM exports Polly's copy of isl, which must never be mixed with ours.
    println!("cargo:rustc-link-arg=-Wl,--exclude-libs,ALL");
}
