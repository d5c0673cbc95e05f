//! Runs the program and the plugin as users do, from a shell in a copy of `fixtures`.

mod advice;
mod brevity;
mod budgets;
mod build_systems;
mod builds;
mod caches;
mod check_model;
mod dispatch;
mod drivers;
mod faults;
mod forecast;
mod install;
mod instrumented;
mod jscop;
mod launcher;
mod manual;
mod markers;
mod mutations;
mod names;
mod opt;
mod page;
mod pivoting;
mod plugin;
mod profile;
#[path = "../fuzz/random.rs"]
#[allow(dead_code, reason = "the fuzzer uses the rest")]
mod random;
mod rust;
mod scripts;
mod selection;
#[path = "../support/mod.rs"]
mod support;
mod threads;
mod tune;
mod versions;

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use support::{POLYNEST, ROOT, text};

/// What `main.c` prints.
const SUM: &str = "383153\n";
/// The line of the nest in `product.c`.
const PRODUCT_NEST: &str = "product.c:3:";

/// A scratch copy of the fixtures, with a space in its path.
struct Folder(tempfile::TempDir);

struct Streams {
    out: String,
    err: String,
}

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::Builder::new().prefix("polynest test").tempdir().unwrap());
        folder.run("cp -R \"$ROOT\"/test/cli/fixtures/. . && mkdir bin");
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Puts a shell script first on the path.
    fn fake_program(&self, name: &str, script: &str) {
        let name = format!("bin/{name}");
        self.write(&name, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(&name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// The script finds `polynest` on its path, the plugin in `$POLYNEST_PLUGIN` and the source tree in `$ROOT`.
    fn shell(&self, script: &str) -> Command {
        let ours = [self.path("bin"), Path::new(POLYNEST).parent().unwrap().to_owned()];
        let path = env::join_paths(ours.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
        let mut shell = support::command("sh", self.0.path());
        shell.args(["-ec", &support::for_this_llvm(script)]).env("PATH", path).env("ROOT", ROOT);
        // These belong to the Make and the Cargo that run the tests.
        for variable in ["MAKEFLAGS", "MAKELEVEL", "CARGO_TARGET_DIR", "RUSTFLAGS", "RUSTC_WRAPPER"] {
            shell.env_remove(variable);
        }
        shell
    }

    #[track_caller]
    fn run(&self, script: &str) -> Streams {
        let Output { stdout, stderr, .. } =
            support::succeed(&mut self.shell(script)).unwrap_or_else(|log| panic!("{log}"));
        Streams { out: text(&stdout), err: text(&stderr) }
    }

    /// Requires a plain failure with a short message that has all of `parts`.
    #[track_caller]
    fn refuse(&self, script: &str, parts: &[&str]) {
        const MOST_LINES: usize = 8;
        let output = self.shell(script).output().unwrap();
        let message = text(&output.stderr);
        assert!(matches!(output.status.code(), Some(1 | 2)), "{script}: {}\n{message}", output.status);
        assert!(message.lines().count() <= MOST_LINES, "{script}:\n{message}");
        parts.iter().for_each(|part| assert_has(&message, part));
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    let part = &support::for_this_llvm(part);
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

/// The lines of `file` that messages refer to.
fn lines_named(messages: &str, file: &str) -> Vec<u32> {
    let places = messages.split(&format!("{file}:")).skip(1).map(str::to_owned).collect::<Vec<_>>();
    let lines: BTreeSet<u32> = places.iter().filter_map(|place| place.split(':').next()?.parse().ok()).collect();
    lines.into_iter().collect()
}
