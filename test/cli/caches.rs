//! A cache returns what a build without it would make, whatever has changed in between.

use crate::{Folder, assert_has};

const COMPILE: &str = "-O2 -c product.c";
const SCRIPT: &str = "s/product.schedule";

/// Builds under one setting after another. `build` leaves its result in `out`, and `uncached` in `expected`.
fn check_changes(folder: &Folder, build: &str, uncached: &str) {
    let mut results = Vec::new();
    for (options, steps) in
        [("--only-marked", ""), ("--schedules s", "permute k j i"), ("--schedules s", "permute j k i")]
    {
        folder.write(SCRIPT, format!("nest product#0\n{steps}\n"));
        folder.run(&format!("export CCACHE_DIR=\"$PWD/cache\" POLYNEST_OPTIONS='{options}'; {build}; {uncached}"));
        let result = folder.read("out");
        assert!(result == folder.read("expected") && !results.contains(&result), "{build}: {options} {steps}");
        results.push(result);
    }
}

#[test]
fn ccache_sees_options_and_scripts_from_any_side() {
    for compiler in ["polynest ccache clang-22", "ccache polynest cc", "PATH=\"$PWD/links:$PATH\" polynest cc"] {
        let folder = Folder::new();
        // ccache takes no shortcut with a file that is new.
        folder.run("mkdir links; ln -s \"$(command -v ccache)\" links/clang-22; touch -d yesterday product.c");
        let build = format!("{compiler} {COMPILE} -o out");
        check_changes(&folder, &build, &format!("polynest cc {COMPILE} -o expected"));

        let hits = |options: &str| {
            let script = format!("ccache -z; rm -rf out d report; {options} {build}; ccache --print-stats");
            let counters = folder.run(&format!("export CCACHE_DIR=\"$PWD/cache\"; {script}")).out;
            counters.lines().filter(|line| line.ends_with("_cache_hit\t1")).count()
        };
        assert_eq!(hits("POLYNEST_OPTIONS='--schedules s'"), 1, "{compiler}");
        for (writes, file) in [
            ("POLYNEST_OPTIONS='--schedules s --export-schedules d'", "d/*.schedule"),
            ("POLYNEST_OPTIONS='--schedules s' POLYNEST_REPORT=report", "report"),
            ("POLYNEST_OPTIONS=--profile", "out"),
        ] {
            assert_eq!([hits(writes), hits(writes)], [0, 0], "{compiler}");
            folder.run(&format!("test -s {file}"));
        }
    }
}

#[test]
fn ccache_in_front_leaves_the_preprocessors_output_alone() {
    let folder = Folder::new();
    let expected = folder.run("clang-22 -E product.c").out;
    assert_eq!(folder.run("CCACHE_DIR=cache ccache polynest cc -E product.c").out, expected);
}

#[test]
fn the_command_line_changes_with_all_that_decides_the_code() {
    let folder = Folder::new();
    folder.fake_program("sccache", "echo \"$SCCACHE_RECACHE\" \"$@\"");
    let line =
        |options: &str| folder.run(&format!("POLYNEST_PLUGIN=p.so polynest {options} sccache clang-22 {COMPILE}")).out;
    let link_plugin = |id: &str| folder.run(&format!("gcc -shared product.c -Wl,--build-id={id} -o p.so"));
    link_plugin("0x01");
    folder.write("j/a.jscop", "{}");
    let first = line("--import-jscop j");
    link_plugin("0x01");
    folder.write("j/notes.txt", "");
    assert_eq!(line("--import-jscop j"), first);

    folder.write("j/a.jscop", "[]");
    let second = line("--import-jscop j");
    link_plugin("0x02");
    assert!(first != second && second != line("--import-jscop j"));
    assert!(first.starts_with(" clang-22") && line("--export-jscop j").starts_with("1 clang-22"));
}

#[test]
fn the_thin_lto_cache_sees_options_and_scripts() {
    let folder = Folder::new();
    folder.run("polynest cc -O2 -g -fPIC -flto=thin -c product.c");
    let link = "polynest cc -O2 -flto=thin -shared product.o";
    let cached = format!("{link} -Wl,--thinlto-cache-dir=cache,-mllvm,-pass-remarks=polynest -o out");
    check_changes(&folder, &cached, &format!("{link} -o expected"));
    // Only a run of the pass makes remarks.
    assert_eq!(folder.run(&format!("export POLYNEST_OPTIONS='--schedules s'; {cached}")).out, "");
    for _ in 0..2 {
        let export = format!("export POLYNEST_OPTIONS='--schedules s --export-schedules d'; rm -rf d; {cached}");
        assert_has(&folder.run(&format!("{export}; cat d/*")).out, "permute j k i");
    }
}
