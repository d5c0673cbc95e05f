//! rustc. Stable rustc loads no plugins, so it emits bitcode, which lld optimizes with the plugin loaded.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::compiler::{Compiler, Language};
use super::{Driver, LLVM_MAJOR, cargo, clang, last_value, read_arguments, threads, tool, unserved};
use crate::llvm::Architecture;

/// rustc's options that matter here, by their short and long names.
const SPELLINGS: [(&str, &str); 7] = [
    ("-C", "--codegen"),
    ("--target=", "--target"),
    ("--crate-type=", "--crate-type"),
    ("--crate-name=", "--crate-name"),
    ("--out-dir=", "--out-dir"),
    ("--emit=", "--emit"),
    ("--print=", "--print"),
];
/// After any other `--print`, rustc compiles nothing.
const PRINTED_WHILE_COMPILING: [&str; 2] = ["link-args", "native-static-libs"];

impl Driver {
    pub(super) fn run_rustc(mut self, mut rustc: Compiler, args: &[OsString]) -> Result<(), String> {
        rustc.launchers.splice(..0, cargo::inner_wrapper());
        let words = one_spelling(read_arguments(args, |text| text.lines().map(str::to_owned).collect()));
        let mut command = rustc.command();
        command.args(args);
        if words == ["-vV"] && cargo::is_under_cargo() {
            return self.describe_rustc(command);
        }
        let is_question = words.iter().all(|word| word.starts_with(['-', '+']) && word != "-")
            || listed(&words, "--print=")
                .any(|topic| !PRINTED_WHILE_COMPILING.iter().any(|start| topic.starts_with(start)));
        if is_question {
            return Err(tool::replace_process(command));
        }
        if let Some(cause) = obstacle(&rustc, args, &words)? {
            unserved::warn(&cause, &words);
            return Err(tool::replace_process(command));
        }

        let is_macro = listed(&words, "--crate-type=").any(|kind| kind == "proc-macro");
        // Macros run only inside the compiler, so optimizing their loops would cost more than it saves.
        if let Some(level) = optimization_level(&words).filter(|_| !is_macro) {
            command.arg("-Clinker-plugin-lto");
            // rustc would unroll and vectorize the merged crates. This way it only merges them, as they are prepared
            // for ThinLTO, and leaves the rest to lld.
            if is_fat_lto(&words) {
                command.arg("-Cno-prepopulate-passes").arg(format!("-Cpasses=thinlto-pre-link<O{level}>"));
            }
        }
        if !links(&words) {
            return Err(tool::replace_process(command));
        }
        // Even unoptimized crates need lld, since their dependencies may be bitcode.
        let linker = linker()?;
        command.arg(OsString::from_iter(["-Clinker=".as_ref(), linker.program.as_os_str()]));
        let target_flag = last_value(&words, "--target=").map(|target| format!("--target={target}"));
        add_link_flags(&mut command, &linker.flags);
        add_link_flags(&mut command, [clang::lld_flag()?].iter().chain(&target_flag));
        if is_macro || last_value(&words, "--crate-name=").is_some_and(|name| name.starts_with("build_script_")) {
            return Err(tool::replace_process(command));
        }

        self.anchor_paths_at_cargo()?;
        self.add_plugin(&mut command, &linker, target_flag, &words)?;
        let Some(list) = dependency_list(&words) else { return Err(tool::replace_process(command)) };
        tool::run(command)?;
        self.add_dependencies(&list)
    }

    fn add_plugin(
        &self,
        command: &mut Command,
        linker: &Compiler,
        target_flag: Option<String>,
        words: &[String],
    ) -> Result<(), String> {
        let targets_host = last_value(words, "-Ctarget-cpu=") == Some("native");
        add_link_flags(command, self.linker_plugin_flags(targets_host));
        if self.has_threads()? {
            let is_static = is_static(words, last_value(words, "--target="));
            add_link_flags(command, threads::runtime_flag(linker, target_flag.as_slice(), is_static)?);
        }
        if words.iter().filter_map(|word| word.strip_prefix("-Cremark=")).any(shows_our_remarks) {
            add_link_flags(command, ["-Wl,-mllvm,-pass-remarks=polynest,-mllvm,-pass-remarks-missed=polynest"]);
        }
        // Remarks, and the warning of an internal error, are the linker's. This level never becomes an error.
        command.arg("--force-warn=linker-messages");
        self.pass_options(command, targets_host);
        Ok(())
    }
}

fn add_link_flags(command: &mut Command, flags: impl IntoIterator<Item = impl AsRef<OsStr>>) {
    command.args(flags.into_iter().map(|flag| OsString::from_iter(["-Clink-arg=".as_ref(), flag.as_ref()])));
}

/// Why lld cannot optimize what this call compiles.
fn obstacle(rustc: &Compiler, args: &[OsString], words: &[String]) -> Result<Option<String>, String> {
    // Other targets have linkers or libraries of their own.
    let is_served = |target: &&str| {
        Architecture::of(target) != Architecture::Other
            && (target.ends_with("-linux-gnu") || target.ends_with("-linux-musl"))
    };
    if let Some(target) = last_value(words, "--target=").filter(|target| !is_served(target)) {
        return Ok(Some(format!("polynest optimizes Rust for Linux on x86-64 and AArch64, not for {target}")));
    }
    let toolchain = args.first().filter(|first| first.as_encoded_bytes().starts_with(b"+"));
    // lld reads older bitcode, but reports newer bitcode as corrupt.
    let newer = rustc.rust_llvm(toolchain.map(OsString::as_os_str))?.filter(|&major| major > LLVM_MAJOR);
    Ok(newer.map(|major| {
        format!("rustc has LLVM {major}; polynest works with a Rust toolchain that has LLVM {LLVM_MAJOR} or older")
    }))
}

/// The clang that rustc links through, which it takes as one word.
fn linker() -> Result<Compiler, String> {
    let (compiler, obstacle) = Language::C.compiler()?;
    let is_one_word = compiler.flags.first().is_none_or(|flag| flag.as_encoded_bytes().starts_with(b"-"));
    Ok(if obstacle.is_none() && is_one_word { compiler } else { Language::C.stock_compiler() })
}

/// The values of an option that takes lists, and may be repeated.
fn listed<'a>(words: &'a [String], option: &'a str) -> impl Iterator<Item = &'a str> {
    words.iter().filter_map(move |word| word.strip_prefix(option)).flat_map(|list| list.split(','))
}

fn links(words: &[String]) -> bool {
    let admits =
        |option, does: fn(&str) -> bool| listed(words, option).next().is_none() || listed(words, option).any(does);
    let is_test = words.iter().any(|word| word == "--test");
    admits("--emit=", |output| output.starts_with("link"))
        && (is_test || admits("--crate-type=", |kind| !matches!(kind, "lib" | "rlib" | "staticlib")))
}

/// The file from which Cargo learns what the crate depends on.
fn dependency_list(words: &[String]) -> Option<PathBuf> {
    if env::var_os("CARGO").is_none() || !listed(words, "--emit=").any(|output| output == "dep-info") {
        return None;
    }
    let (name, extra) = (last_value(words, "--crate-name=")?, last_value(words, "-Cextra-filename="));
    Some(Path::new(last_value(words, "--out-dir=")?).join(format!("{name}{}.d", extra.unwrap_or_default())))
}

/// Nothing for the levels at which the pass does not run.
fn optimization_level(words: &[String]) -> Option<&str> {
    last_value(words, "-Copt-level=").filter(|level| !matches!(*level, "0" | "1"))
}

fn is_fat_lto(words: &[String]) -> bool {
    let mode = words.iter().rfind(|word| *word == "-Clto" || word.starts_with("-Clto="));
    mode.is_some_and(|mode| matches!(&mode["-Clto".len()..], "" | "=fat" | "=y" | "=yes" | "=on" | "=true"))
}

fn is_static(words: &[String], target: Option<&str>) -> bool {
    let sign = listed(words, "-Ctarget-feature=").filter_map(|feature| feature.strip_suffix("crt-static")).last();
    sign.map_or(target.is_some_and(|target| target.ends_with("musl")), |sign| sign == "+")
}

fn shows_our_remarks(passes: &str) -> bool {
    passes.split_whitespace().any(|pass| matches!(pass, "polynest" | "all"))
}

/// Joins options to their values, so that `-C opt_level=3`, `--codegen=opt-level=3` and `-O` all read the same.
fn one_spelling(words: Vec<String>) -> Vec<String> {
    let mut words = words.into_iter();
    let mut joined = Vec::new();
    while let Some(word) = words.next() {
        let value = |&(short, long): &(&str, &str)| {
            let attached =
                word.strip_prefix(long).map(|rest| rest.trim_start_matches('=')).or(word.strip_prefix(short));
            attached.map(|value| (short.to_owned(), value.to_owned()))
        };
        joined.push(match SPELLINGS.iter().find_map(value) {
            Some((short, value)) => {
                let value = if value.is_empty() { words.next().unwrap_or_default() } else { value };
                match value.split_once('=') {
                    Some((key, setting)) if short == "-C" => format!("{short}{}={setting}", key.replace('_', "-")),
                    _ => short + &value,
                }
            }
            None if word == "-O" => "-Copt-level=3".into(),
            None => word,
        });
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_optimization_level_counts_in_any_spelling() {
        for (line, optimized) in [
            ("a.rs", false),
            ("-O a.rs", true),
            ("-C opt_level=2 a.rs", true),
            ("--codegen opt-level=s a.rs", true),
            ("-O --codegen=opt-level=1 a.rs", false),
        ] {
            assert_eq!(optimization_level(&one_spelling(shlex::split(line).unwrap())).is_some(), optimized, "{line}");
        }
    }
}
