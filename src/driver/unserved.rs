//! The warning that a compiler runs without the plugin: once in a build, and never to a build system's probe.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;
use std::{env, io};

use super::ancestors::{self, Process};

/// Parts of the paths at which Autoconf, CMake and Meson try a compiler. Some take any message for a failure.
const PROBE_NAMES: [&str; 4] = ["conftest.", "cmTC_", "CompilerId", "meson-private"];
/// Starts the name of an empty file that stands for a build which has had its warning.
const MARK: &str = "polynest-warned-";

pub fn warn(cause: &str, words: &[String]) {
    let callers: Vec<Process> = ancestors::all().collect();
    // Cargo hides what a build script's compilers say.
    let configures = |process: &Process| {
        process.name.starts_with("build-script-")
            || process.script().is_some_and(|script| script.eq_ignore_ascii_case("configure"))
    };
    let folder = env::current_dir().unwrap_or_default().display().to_string();
    let is_probe = |path: &String| PROBE_NAMES.iter().any(|name| path.contains(name));
    if callers.iter().any(configures) || words.iter().chain([&folder]).any(is_probe) {
        return;
    }
    let build = callers.iter().rfind(|process| ancestors::is_build_tool(&process.name));
    if build.is_none_or(|build| !mark(build).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)) {
        eprintln!("polynest: warning: building plainly, since {cause}");
    }
}

/// Succeeds for one caller in each build, which also removes the marks of builds that have ended.
fn mark(build: &Process) -> io::Result<()> {
    let folder = env::temp_dir();
    File::create_new(folder.join(format!("{MARK}{}", build.label())))?;
    for entry in fs::read_dir(folder)?.flatten() {
        let name = entry.file_name();
        let id = name.to_str().and_then(|name| name.strip_prefix(MARK)?.split_once('-')?.0.parse::<u32>().ok());
        if id.is_some_and(|id| !Path::new(&format!("/proc/{id}")).exists()) {
            // Another user's mark stays.
            fs::remove_file(entry.path()).ok();
        }
    }
    Ok(())
}
