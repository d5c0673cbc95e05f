//! `polynest rustc` and `polynest cargo`.

use crate::{Folder, assert_has};

/// What `marks.rs` prints.
const TOTAL: &str = "5700\n";

/// A crate with a build script and a test, which depends on a library and on a procedural macro outside its workspace.
fn with_crate() -> Folder {
    let folder = Folder::new();
    let manifest =
        |name: &str, rest: &str| format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n{rest}");
    let dependencies = "[dependencies]\nkernels.path = '../kernels'\nmacros.path = '../macros'";
    folder.write("app/Cargo.toml", manifest("app", dependencies));
    folder.write("app/build.rs", "fn main() { println!(\"cargo:rustc-env=FROM_SCRIPT=script\"); }");
    folder.write(
        "app/src/main.rs",
        "fn main() { println!(\"{} {} {}\", env!(\"FROM_SCRIPT\"), macros::word!(), cfg!(mine)); kernels::main(); }
        #[test] fn kernels_run() { kernels::main(); }",
    );
    folder.write("kernels/Cargo.toml", manifest("kernels", ""));
    folder.write(
        "kernels/src/lib.rs",
        String::from_utf8(folder.read("marks.rs")).unwrap().replace("fn main", "pub fn main"),
    );
    folder.write("macros/Cargo.toml", manifest("macros", "[lib]\nproc-macro = true"));
    folder.write(
        "macros/src/lib.rs",
        "use proc_macro::TokenStream;
        #[proc_macro] pub fn word(_: TokenStream) -> TokenStream { \"\\\"macro\\\"\".parse().unwrap() }",
    );
    folder
}

#[test]
fn new_code_runs_at_any_kind_of_lto() {
    let folder = Folder::new();
    // Each product of two rows is a whole number, and so is their sum.
    let row = |first: usize| (first * 128..).take(128).map(|at| at % 3);
    let total: usize =
        (0..128 * 128).map(|at| row(at / 128).zip(row(at % 128)).map(|(x, w)| x * w).sum::<usize>()).sum();
    for lto in ["off", "thin", "fat"] {
        let flags = format!("--edition=2021 -O -Clto={lto} -Cdebuginfo=1 -Cremark=polynest");
        let run = folder.run(&format!("polynest --count-runs --no-dispatch rustc {flags} layer.rs; ./layer"));
        assert_eq!(run.out, format!("{total} 1\n"), "{lto}");
        assert_has(&run.err, "layer.rs:5:");
    }
}

#[test]
fn rustc_answers_questions_and_builds_unoptimized_code() {
    let folder = Folder::new();
    for arguments in ["-vV", "--print cfg --target wasm32-unknown-unknown", "--explain E0308"] {
        assert_eq!(
            folder.run(&format!("polynest rustc {arguments}")).out,
            folder.run(&format!("rustc {arguments}")).out
        );
    }
    assert_has(&folder.run("polynest --parallel rustc --print link-args marks.rs").out, "--load-pass-plugin");
    assert_eq!(folder.run("./marks").out, TOTAL);
}

#[test]
fn a_newer_rustc_and_a_foreign_target_build_plainly_with_one_warning() {
    let folder = with_crate();
    let newer = "[ \"$1\" = -vV ] && { rustc -vV | sed 's/^LLVM.*/LLVM version: 23.1.0/'; exit; }";
    folder.fake_program("new/rustc", &format!("{newer}; echo \"$@\" >> \"$0.log\"; exec rustc \"$@\""));
    let run =
        folder.run("export RUSTC=\"$PWD/bin/new/rustc\" RUSTFLAGS=--cfg=mine; cd app; polynest cargo run --release");
    assert_eq!(run.out, format!("script macro true\n{TOTAL}"));
    assert_eq!(run.err.matches("polynest: warning").count(), 1, "{}", run.err);
    ["LLVM 23", "LLVM 22"].iter().for_each(|version| assert_has(&run.err, version));
    assert!(!folder.run("cat bin/new/rustc.log").out.contains("-Clink"));

    // The standard libraries of these targets are not installed.
    folder.fake_program("rustc", "echo \"$@\"");
    for target in ["wasm32-unknown-unknown", "aarch64-linux-android", "riscv64gc-unknown-linux-gnu"] {
        let run = folder.run(&format!("polynest rustc -O --target {target} marks.rs"));
        assert_eq!(run.out, format!("-O --target {target} marks.rs\n"));
        assert_has(&run.err, &format!("Linux on x86-64 and AArch64, not for {target}"));
    }
}

#[test]
fn cargo_keeps_the_users_flags_and_wrapper() {
    let folder = with_crate();
    folder.fake_program("wrapper", "echo \"$@\" >> \"$(dirname \"$0\")/log\"; exec \"$@\"");
    let config = "[build]\nrustc-wrapper = 'wrapper'\nrustflags = ['--cfg=mine', '-Cremark=polynest']\n[profile.release]\ndebug = 1";
    folder.write("app/.cargo/config.toml", config);
    let run = folder.run("cd app; polynest --force cargo run --release");
    assert_eq!(run.out, format!("script macro true\n{TOTAL}"));
    assert_has(&run.err, "src/lib.rs:5:");
    assert_has(&folder.run("grep 'crate-name kernels' bin/log").out, "-Clinker-plugin-lto");
    assert_has(&folder.run("cd app; polynest --force cargo test --release").out, "kernels_run ... ok");
}

#[test]
fn cargo_links_again_exactly_when_the_optimizer_changes() {
    let folder = with_crate();
    let script = |steps: &str| folder.write("app/my scripts/a.schedule", format!("nest kernels::shift#0\n{steps}\n"));
    let rebuilt = |cargo: &str| {
        let run = folder
            .run(&format!("cd app; export CARGO_PROFILE_RELEASE_DEBUG=1 RUSTFLAGS=--cfg=mine; {cargo} run --release"));
        assert_eq!(run.out, format!("script macro true\n{TOTAL}"));
        ["kernels", "app"].map(|name| run.err.contains(&format!("Compiling {name}")))
    };
    let (all, link, nothing) = ([true, true], [false, true], [false, false]);
    assert_eq!([rebuilt("cargo"), rebuilt("polynest cargo"), rebuilt("polynest cargo")], [all, all, nothing]);

    let wrapped = |options: &str| format!("POLYNEST_OPTIONS=\"{options}\" RUSTC_WRAPPER=polynest cargo");
    for cargo in
        [wrapped("--schedules 'my scripts'"), "RUSTC_WRAPPER=polynest polynest --schedules 'my scripts' cargo".into()]
    {
        script("permute j i");
        assert_eq!([rebuilt(&cargo), rebuilt(&cargo)], [link, nothing], "{cargo}");
        let before = folder.read("app/target/release/app");
        script("tile i 4, j 4");
        assert_eq!(rebuilt(&cargo), link, "{cargo}");
        assert!(before != folder.read("app/target/release/app"), "{cargo}");
    }
    for _ in 0..2 {
        assert_eq!(rebuilt(&wrapped("--force --export-schedules out")), link);
        folder.run("rm app/out/*shift*");
    }
}
