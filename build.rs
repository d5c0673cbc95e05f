//! Compiles the C++ bridge against LLVM's headers, and says how the programs and the plugin are linked.

use std::{env, fs, path::Path, process::Command};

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
    link(&llvm_config);
}

fn link(llvm_config: &str) {
    let folders = Command::new(llvm_config).args(["--bindir", "--libdir"]).output().expect("it has run before");
    let folders = String::from_utf8_lossy(&folders.stdout);
    let (programs, libraries) = folders.trim_end().split_once('\n').expect("llvm-config gives a line for each");

    // LLVM's packages have isl as an archive, with machine-word integers and for any processor.
    let isl = Path::new(libraries).join("libPollyISL.a");
    assert!(isl.is_file(), "there is no {}; install this LLVM's libpolly-*-dev", isl.display());
    println!("cargo:rustc-link-search=native={libraries}");
    println!("cargo:rustc-link-lib=static:-bundle=PollyISL");
    // libLLVM exports a copy of isl, which must never be mixed with ours.
    println!("cargo:rustc-link-arg=-Wl,--exclude-libs,libPollyISL.a");
    // Caches tell one build of the plugin from another by this.
    println!("cargo:rustc-link-arg=-Wl,--build-id");

    // Unlike GNU ld, lld drops a library that only dead code refers to, and loading libLLVM takes 15 ms.
    if Path::new(programs).join("ld.lld").exists() {
        link_program("polynest", &[&format!("-B{programs}"), "-fuse-ld=lld", "-Wl,--exclude-libs,ALL"]);
    }

    // A shared object with the exports of libpolynest.so, which has a program's entry point all the same.
    let exports = format!("{}/exports", env::var("OUT_DIR").expect("Cargo sets it"));
    fs::write(&exports, "{ global: llvmGetPassPluginInfo; polynest_main; local: *; };").expect("OUT_DIR is writable");
    let exports = format!("--version-script={exports}");
    link_program("polynest-plugin", &["-shared", "-l:Scrt1.o", "-Wl,--entry=_start", "-Xlinker", &exports]);
}

fn link_program(name: &str, flags: &[&str]) {
    flags.iter().for_each(|flag| println!("cargo:rustc-link-arg-bin={name}={flag}"));
}
