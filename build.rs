//! Compiles the C++ bridge against LLVM's headers, and says how the programs and the plugin are linked.

use std::path::{Path, PathBuf};
use std::{env, fs, process::Command};

const BRIDGE: &str = "src/llvm/bridge";

fn main() {
    let features = env::var("CARGO_CFG_FEATURE").unwrap_or_default();
    let [major] = features.split(',').filter_map(|feature| feature.strip_prefix("llvm")).collect::<Vec<_>>()[..] else {
        panic!("choose one LLVM, as with `--no-default-features --features llvm21`; the features are: {features}")
    };
    println!("cargo:rustc-env=POLYNEST_LLVM={major}");
    // A lint links nothing.
    if cfg!(clippy) {
        return;
    }
    let llvm_config = find_llvm(major);
    let flags = Command::new(&llvm_config).arg("--cxxflags").output().expect("it has run before");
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

/// The `llvm-config` that llvm-sys takes too.
fn find_llvm(major: &str) -> String {
    let variable = format!("LLVM_SYS_{major}1_PREFIX");
    println!("cargo:rerun-if-env-changed={variable}");
    let prefix = env::var(&variable).ok();
    if let Some(prefix) = &prefix {
        println!("cargo:rustc-link-arg=-Wl,-rpath,{prefix}/lib");
    }
    let folder = prefix.map(|prefix| prefix + "/bin/").unwrap_or_default();
    let is_it = |program: &String| {
        let version = Command::new(program).arg("--version").output();
        version.is_ok_and(|version| version.stdout.starts_with(format!("{major}.").as_bytes()))
    };
    let found = [format!("{folder}llvm-config"), format!("{folder}llvm-config-{major}")].into_iter().find(is_it);
    found.unwrap_or_else(|| panic!("there is no LLVM {major}; install llvm-{major}-dev, or set {variable}"))
}

fn link(llvm_config: &str) {
    let folders = Command::new(llvm_config).args(["--bindir", "--libdir"]).output().expect("it has run before");
    let folders = String::from_utf8_lossy(&folders.stdout);
    let (programs, libraries) = folders.trim_end().split_once('\n').expect("llvm-config gives a line for each");

    // LLVM's packages have isl as an archive, with machine-word integers and for any processor.
    // It needs nothing of LLVM, so that of any version will do.
    let others = fs::read_dir("/usr/lib").into_iter().flatten().flatten().map(|entry| entry.path().join("lib"));
    let has_isl = |folder: &PathBuf| folder.join("libPollyISL.a").is_file();
    let isl = Some(libraries.into()).filter(has_isl).or_else(|| others.filter(has_isl).max());
    let isl = isl.unwrap_or_else(|| panic!("there is no libPollyISL.a in {libraries}; install any libpolly-*-dev"));
    println!("cargo:rustc-link-search=native={libraries}");
    println!("cargo:rustc-link-search=native={}", isl.display());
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
