//! What every test suite needs: the built artifacts, and a way to run commands that reports failures in full.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub const POLYNEST: &str = env!("CARGO_BIN_EXE_polynest");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// `cargo test` rebuilds the plugin in `deps`, and leaves the copy beside the program as it was.
pub fn plugin() -> PathBuf {
    Path::new(POLYNEST).with_file_name("deps").join("libpolynest.so")
}

/// Tests name the default LLVM, as in `clang-22`. This gives them the one of this build.
pub fn for_this_llvm(text: &str) -> String {
    const STEMS: [&str; 9] =
        ["lang-", "lang++-", "lld-", "opt-", "llvm-as-", "llvm-extract-", "llvm-profdata-", "LLVM ", "libllvm"];
    let rename = |text: String, stem| text.replace(&format!("{stem}22"), &format!("{stem}{}", env!("POLYNEST_LLVM")));
    STEMS.iter().fold(text.into(), rename)
}

/// A command that runs in `folder`, with the plugin under test and none of the developer's own options.
pub fn command(program: impl AsRef<Path>, folder: &Path) -> Command {
    let tool = program.as_ref().to_str().filter(|name| !name.contains('/')).map(for_this_llvm);
    let mut command = Command::new(tool.as_ref().map_or(program.as_ref(), Path::new));
    command.current_dir(folder).env("POLYNEST_PLUGIN", plugin()).env_remove("POLYNEST_OPTIONS");
    command
}

/// Runs a command that has to succeed.
pub fn succeed(command: &mut Command) -> Result<Output, String> {
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{command:?}\n{}\n{}{}", output.status, text(&output.stdout), text(&output.stderr)));
    }
    Ok(output)
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
