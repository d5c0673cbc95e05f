//! Finds and starts other programs, and says what to install when one is missing.

use std::env;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{self, Command, Output, Stdio};

use super::LLVM_MAJOR;

/// What a shell adds to the number of the signal that has ended a program.
const SIGNALLED: i32 = 128;
const EXECUTABLE: u32 = 0o111;

pub(super) fn file_name(path: impl AsRef<Path>) -> String {
    path.as_ref().file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The file that a command's first word would run.
pub fn find(program: &OsStr) -> Option<PathBuf> {
    match program.as_encoded_bytes().contains(&b'/') {
        true => Some(PathBuf::from(program)).filter(|path| is_program(path)),
        false => on_path(program).next(),
    }
}

/// Each program of that name on the `PATH`.
pub(super) fn on_path(name: &OsStr) -> impl Iterator<Item = PathBuf> {
    // These are the folders that `execvp` searches without the variable.
    let path = env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    let folders: Vec<PathBuf> = env::split_paths(&path).collect();
    folders.into_iter().map(move |folder| folder.join(name)).filter(|path| is_program(path))
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & EXECUTABLE != 0)
}

/// Becomes the command, so that its status, signals and streams are ours. Returns only the reason for a failure.
pub fn replace_process(mut command: Command) -> String {
    let error = command.exec();
    cannot_run(&command, &error)
}

/// Runs a command after which there is more to do. If it fails, this process ends with its status.
pub(super) fn run(mut command: Command) -> Result<(), String> {
    let status = command.status().map_err(|error| cannot_run(&command, &error))?;
    if !status.success() {
        process::exit(status.code().unwrap_or(SIGNALLED + status.signal().unwrap_or_default()));
    }
    Ok(())
}

/// Runs a command that answers a question.
pub(super) fn ask(command: &mut Command) -> Result<Output, String> {
    command.stdin(Stdio::null()).output().map_err(|error| cannot_run(command, &error))
}

/// The major number of the version that follows `label`.
pub(super) fn major_after(label: &str, text: &str) -> Option<u32> {
    text.split_once(label)?.1.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

pub fn cannot_run(command: &Command, error: &io::Error) -> String {
    let program = command.get_program().to_string_lossy();
    if error.kind() == ErrorKind::NotFound { cannot_find(&program) } else { format!("cannot run {program}: {error}") }
}

pub fn cannot_find(program: &str) -> String {
    let advice = match program.strip_suffix(&format!("-{LLVM_MAJOR}")).unwrap_or(program) {
        "clang" | "clang++" => format!("; install the package clang-{LLVM_MAJOR}"),
        "flang" => format!("; install the package flang-{LLVM_MAJOR}"),
        "ld.lld" => format!("; install the package lld-{LLVM_MAJOR}"),
        "rustc" | "cargo" => "; install Rust with the package rustup".into(),
        _ => String::new(),
    };
    format!("cannot find {program}{advice}")
}
