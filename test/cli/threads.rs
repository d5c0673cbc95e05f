//! `--parallel` with either OpenMP runtime, and in static and cross builds.

use crate::{Folder, SUM, assert_has};

const BUILD: &str = "polynest --force --parallel --only-function product cc -O3 threads.c product.c -lm";
/// Clang would find libomp under the name `libgomp.so`.
const LIBGOMP: &str = "-fopenmp=libgomp -l:libgomp.a";

/// Requires the plain build's output, and returns the number of threads in the child and in the parent.
#[track_caller]
fn thread_counts(flags: &str, launcher: &str) -> String {
    let folder = Folder::new();
    let scalar = "-fno-vectorize -fno-slp-vectorize";
    let plain = folder.run(&format!("clang-22 -O3 {scalar} threads.c product.c -lm {flags} && {launcher} ./a.out"));
    folder.run(&format!("{BUILD} {flags}"));
    let run = folder.run(&format!("OMP_NUM_THREADS=4 {launcher} ./a.out count"));
    assert_eq!(run.out, plain.out, "{flags}");
    run.err
}

#[test]
fn libomp_keeps_the_floating_point_mode_and_has_threads_in_a_child() {
    assert_eq!(thread_counts("", ""), "child 4\nparent 4\n");
}

#[test]
fn libgomp_keeps_the_floating_point_mode_and_a_child_works_alone() {
    assert_eq!(thread_counts(LIBGOMP, ""), "child 1\nparent 4\n");
    assert_eq!(thread_counts(&format!("-DOWN_TEAM {LIBGOMP}"), ""), "child 1\nparent 3\n");
}

#[test]
fn a_static_program_has_threads() {
    assert_eq!(thread_counts("-static", ""), "child 1\nparent 4\n");
}

#[test]
fn the_thread_limit_holds_without_a_warning() {
    assert_eq!(thread_counts("", "OMP_THREAD_LIMIT=2"), "child 2\nparent 2\n");
}

#[test]
fn a_cross_build_takes_the_targets_runtime() {
    let counts = thread_counts("--target=aarch64-linux-gnu -fuse-ld=lld-22", "qemu-aarch64 -L /usr/aarch64-linux-gnu");
    // The emulator has threads of its own.
    let parents = counts.split_whitespace().last().unwrap();
    assert!(parents.parse::<u32>().unwrap() >= 4, "{counts}");
}

#[test]
fn a_build_without_a_runtime_says_what_it_needs() {
    let folder = Folder::new();
    folder.fake_program("clang-22", "case \"$*\" in *-###*) exit; esac; exec /usr/bin/clang-22 \"$@\"");
    let run = folder.run("polynest --parallel cc main.c product.c && ./a.out");
    assert_has(&run.err, "no libomp or libgomp");
    assert_eq!(run.out, SUM);
}

#[test]
fn a_static_rust_program_has_threads() {
    let build = "polynest --force --parallel rustc -O -Ctarget-feature=+crt-static marks.rs";
    let folder = Folder::new();
    assert_eq!(folder.run(&format!("{build} && OMP_NUM_THREADS=3 ./marks")).out, "5700\n");
    assert_has(&folder.run("llvm-nm-22 marks").out, "GOMP_parallel");
}
