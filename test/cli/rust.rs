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
fn rustc_shows_remarks_at_any_kind_of_lto() {
    let folder = Folder::new();
    for lto in ["off", "thin", "fat"] {
        let run = folder
            .run(&format!("polynest --force rustc -O -Clto={lto} -Cdebuginfo=1 -Cremark=polynest marks.rs; ./marks"));
        assert_eq!(run.out, TOTAL);
        assert_has(&run.err, "marks.rs:5:");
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
    assert_eq!(folder.run("polynest --parallel rustc marks.rs; ./marks").out, TOTAL);
    folder.refuse("polynest rustc -O --target wasm32-unknown-unknown marks.rs", &["wasm32-unknown-unknown", "Linux"]);
}

#[test]
fn a_newer_rustc_names_both_versions() {
    let folder = Folder::new();
    folder.fake_program("rustc", "printf 'rustc 1.99.0\\nLLVM version: 23.1.0\\n'");
    folder.refuse("polynest rustc -O marks.rs", &["LLVM 23.1.0", "LLVM 22"]);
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
fn cargo_rebuilds_exactly_when_the_optimizer_changes() {
    let folder = with_crate();
    for (cargo, rebuilds) in
        [("cargo", true), ("polynest cargo", true), ("polynest cargo", false), ("polynest --force cargo", true)]
    {
        let run = folder.run(&format!("cd app; RUSTFLAGS=--cfg=mine {cargo} run --release"));
        assert_eq!(run.out, format!("script macro true\n{TOTAL}"));
        assert_eq!(run.err.contains("Compiling kernels"), rebuilds, "{cargo}");
    }
}
