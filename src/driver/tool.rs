//! Starts other programs, and says what to install when one is missing.

use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};

use super::LLVM_MAJOR;

/// Becomes the command, so that its status, signals and streams are ours. Returns only the reason for a failure.
pub fn replace_process(mut command: Command) -> String {
    let error = command.exec();
    cannot_run(&command, &error)
}

/// Runs a command that answers a question.
pub(super) fn ask(command: &mut Command) -> Result<Output, String> {
    command.stdin(Stdio::null()).output().map_err(|error| cannot_run(command, &error))
}

/// The version that follows `label` in a tool's answer, and its major number.
pub(super) fn version_after(label: &str, answer: &Output) -> Option<(String, u32)> {
    let text = String::from_utf8_lossy(&answer.stdout);
    let version = text.split_once(label)?.1.split_whitespace().next()?;
    Some((version.to_owned(), version.split('.').next()?.parse().ok()?))
}

pub fn cannot_run(command: &Command, error: &io::Error) -> String {
    let program = command.get_program().to_string_lossy();
    if error.kind() != ErrorKind::NotFound {
        return format!("cannot run {program}: {error}");
    }
    let advice = match program.strip_suffix(&format!("-{LLVM_MAJOR}")).unwrap_or(&program) {
        "clang" | "clang++" => format!("; install the package clang-{LLVM_MAJOR}"),
        "flang" => format!("; install the package flang-{LLVM_MAJOR}"),
        "ld.lld" => format!("; install the package lld-{LLVM_MAJOR}"),
        "rustc" | "cargo" => "; install Rust with the package rustup".into(),
        _ => String::new(),
    };
    format!("cannot find {program}{advice}")
}
