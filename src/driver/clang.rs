//! clang and flang, which share one command line.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use super::compiler::{Compiler, Language, shared_llvm};
use super::{Driver, LLVM_MAJOR, binary, caches, cmake, last_value, read_arguments, threads, tool, unserved};
use crate::llvm::Architecture;
use crate::options::BORROWED_DEBUG_INFO;

/// The warning of an internal error must not stop a build that the stock compiler would finish.
const NEVER_AN_ERROR: &str = "-Wno-error=backend-plugin";
/// Flags after which a compiler makes no code.
const NO_CODE: [&str; 5] = ["-E", "-M", "-MM", "-fsyntax-only", "-###"];
/// The endings of inputs that have no loops for the pass.
const NO_SOURCE: [&str; 6] = ["o", "obj", "a", "so", "s", "S"];

impl Driver {
    /// Runs the compiler of `polynest cc`, `c++` or `fc`.
    pub fn compile(&self, language: Language, args: &[OsString]) -> Result<(), String> {
        match language.compiler()? {
            (compiler, None) => self.run_clang(&compiler, language, args),
            (compiler, Some(cause)) => self.run_plainly(&compiler, &cause, args),
        }
    }

    /// The command of a compiler that is sure to run the pass.
    pub fn clang(&self, language: Language, args: &[OsString]) -> Result<Command, String> {
        let (compiler, obstacle) = language.compiler()?;
        obstacle.map_or(Ok(()), Err)?;
        let mut command = self.with_plugin(&compiler, language, args, &read_words(&compiler, args), false)?;
        caches::bypass(&mut command);
        Ok(command)
    }

    pub(super) fn run_clang(&self, compiler: &Compiler, language: Language, args: &[OsString]) -> Result<(), String> {
        let words = read_words(compiler, args);
        let target = target(compiler, &words)?;
        let foreign = foreign_target(target.as_deref(), &words);
        // The plugin changes no such code, but it has a remark for each nest.
        let has_remarks = words.iter().any(|word| word.starts_with("-Rpass"));
        if let Some(cause) = foreign.as_ref().filter(|_| !has_remarks) {
            return self.run_plainly(compiler, cause, args);
        }
        if is_thin_lto(&words) && compiles_a_file(&words) && cmake::links_plainly(&words) {
            let cause = "ThinLTO loops are optimized while linking, which CMake does without polynest";
            unserved::warn(&format!("{cause}; set CMAKE_<LANG>_LINKER_LAUNCHER too"), &words);
        }
        let is_windows = target.is_some_and(|target| target.contains("-windows") || target.contains("-mingw"));
        let command = self.with_plugin(compiler, language, args, &words, foreign.is_none() && !is_windows)?;
        self.run_for_outer_cache(command, compiler, &words, targets_host(&words))
    }

    pub(super) fn run_plainly(&self, compiler: &Compiler, cause: &str, args: &[OsString]) -> Result<(), String> {
        let words = read_words(compiler, args);
        if compiles_a_file(&words) {
            unserved::warn(cause, &words);
        }
        let mut command = compiler.command();
        command.args(args);
        self.run_for_outer_cache(command, compiler, &words, false)
    }

    /// Our flags go first, since everything after a `--` is a file.
    fn with_plugin(
        &self,
        compiler: &Compiler,
        language: Language,
        args: &[OsString],
        words: &[String],
        may_link_with_plugin: bool,
    ) -> Result<Command, String> {
        let has_threads = self.has_threads()?;
        let mut command = compiler.command();
        let plugin = self.plugin_flag("-fpass-plugin=");
        // Builds with -Werror must not hear of an unused plugin when they only assemble or link.
        if language == Language::Fortran {
            command.arg(plugin);
        } else {
            command.arg("--start-no-unused-arguments").arg(plugin).arg(NEVER_AN_ERROR);
            command.args(caches::compiler_flags(&self.stamp(targets_host(words)))).arg("--end-no-unused-arguments");
        }
        // flang has no place for a stamp.
        if language == Language::Fortran || self.bypasses_caches() {
            caches::bypass(&mut command);
        }

        // Scripts, profiles and remarks take their names from debug information. With ThinLTO the pass runs in the linker, by
        // when borrowed information would be gone.
        let options = &self.options;
        let needs_names = options.schedules.is_some() || options.export_schedules.is_some() || options.profile;
        let has_choice = |word: &String| word.starts_with("-g") && !word.starts_with("-gcc");
        let shows_remarks = words.iter().any(|word| word.starts_with("-Rpass") && word.contains("polynest"));
        if (needs_names || shows_remarks) && !words.iter().any(has_choice) && !is_thin_lto(words) {
            command.env(BORROWED_DEBUG_INFO, "1");
            // Unlike -g, this leaves assembly files alone.
            let compiled_only =
                ["--start-no-unused-arguments", "-Xclang", "-debug-info-kind=constructor", "--end-no-unused-arguments"];
            command.args(if language == Language::Fortran { &["-g"][..] } else { &compiled_only });
        }

        let (before, files) = args.split_at(args.iter().position(|arg| arg == "--").unwrap_or(args.len()));
        command.args(before);
        let affects_linking = has_threads || is_thin_lto(words) || chosen_linker(words).is_some();
        if may_link_with_plugin && affects_linking && links(compiler, args, words)? {
            command.args(self.link_flags(compiler, words, has_threads)?);
        }
        command.args(files);
        self.pass_options(&mut command, targets_host(words));
        Ok(command)
    }

    /// ThinLTO optimizes loops only while linking, and the lld of our LLVM is the one linker that loads the plugin.
    fn link_flags(&self, compiler: &Compiler, words: &[String], has_threads: bool) -> Result<Vec<OsString>, String> {
        let mut flags = Vec::new();
        match chosen_linker(words) {
            Some(linker) if loads_plugin(linker) => flags.extend(self.linker_plugin_flags(targets_host(words))),
            Some(linker) if is_thin_lto(words) => {
                let cause = format!("ThinLTO loops are optimized only when lld links them, not {linker}");
                unserved::warn(&format!("{cause}; use -fuse-ld=lld-{LLVM_MAJOR}"), words);
            }
            None if is_thin_lto(words) => {
                flags.push(lld_flag()?.into());
                flags.extend(self.linker_plugin_flags(targets_host(words)));
            }
            _ => {}
        }
        // A program that uses OpenMP itself has its runtime already, and must not get a second one.
        if has_threads && !words.iter().any(|word| word == "-fopenmp" || word.starts_with("-fopenmp=")) {
            let is_static = words.iter().any(|word| matches!(word.as_str(), "-static" | "--static" | "-static-pie"));
            flags.extend(threads::runtime_flag(compiler, &toolchain_flags(words), is_static)?.map(Into::into));
        }
        Ok(flags)
    }
}

fn read_words(compiler: &Compiler, args: &[OsString]) -> Vec<String> {
    read_arguments(&[&compiler.flags, args].concat(), |text| shlex::split(text).unwrap_or_default())
}

fn targets_host(words: &[String]) -> bool {
    ["-mtune=", "-mcpu=", "-march="].iter().find_map(|flag| last_value(words, flag)) == Some("native")
}

/// The triple, unless it is the compiler's default.
fn target(compiler: &Compiler, words: &[String]) -> Result<Option<String>, String> {
    if let Some(target) = last_value(&toolchain_flags(words), "--target=") {
        return Ok(Some(target.into()));
    }
    // Under a name such as `wasm32-wasi-clang`, clang has that target, if it is one.
    let name = tool::file_name(&compiler.program);
    let Some((prefix, _)) = name.split_once("-clang").filter(|(prefix, _)| prefix.contains('-')) else {
        return Ok(None);
    };
    if Architecture::of(prefix) != Architecture::Other {
        return Ok(Some(prefix.into()));
    }
    let answer = tool::ask(compiler.question().arg("-dumpmachine"))?;
    Ok(Some(String::from_utf8_lossy(&answer.stdout).trim().into()))
}

/// Why the target gets no new code.
fn foreign_target(target: Option<&str>, words: &[String]) -> Option<String> {
    let width = words.iter().rfind(|word| matches!(word.as_str(), "-m16" | "-m32" | "-mx32" | "-m64"));
    let choice = match width {
        Some(flag) if flag != "-m64" => Some(flag.as_str()),
        // That flag turns i686 into x86-64.
        Some(_) => None,
        None => target.filter(|target| Architecture::of(target) == Architecture::Other),
    };
    choice.map(|choice| format!("polynest makes code for x86-64 and AArch64 with 64-bit pointers, not for {choice}"))
}

/// Questions, and probes that read no file, lose nothing without the plugin.
fn compiles_a_file(words: &[String]) -> bool {
    let is_source = |at: usize| {
        let path = Path::new(&words[at]);
        let is_output = at > 0 && words[at - 1] == "-o";
        !is_output
            && path.extension().is_some_and(|ending| NO_SOURCE.iter().all(|other| ending != *other))
            && path.is_file()
    };
    !words.iter().any(|word| NO_CODE.contains(&word.as_str())) && (0..words.len()).any(is_source)
}

/// The clang flag that selects lld, whose absence clang would report as an invalid name.
pub(super) fn lld_flag() -> Result<String, String> {
    let program = format!("ld.lld-{LLVM_MAJOR}");
    tool::find(program.as_ref()).ok_or_else(|| tool::cannot_find(&program))?;
    Ok(format!("-fuse-ld=lld-{LLVM_MAJOR}"))
}

/// Linker flags count as inputs, so they would turn `cc -v` or a header's compilation into a link.
fn links(compiler: &Compiler, args: &[OsString], words: &[String]) -> Result<bool, String> {
    if words.iter().any(|word| word == "-c") {
        return Ok(false);
    }
    let phases = tool::ask(compiler.question().arg("-ccc-print-phases").args(args))?;
    Ok(String::from_utf8_lossy(&phases.stderr).contains(": linker, {"))
}

/// The flags that decide where the compiler looks for libraries, each with its value.
fn toolchain_flags(words: &[String]) -> Vec<String> {
    const JOINED: [&str; 6] = ["--target=", "--sysroot=", "--gcc-toolchain=", "--gcc-install-dir=", "-L", "-B"];
    let (mut words, mut flags) = (words.iter(), Vec::new());
    while let Some(word) = words.next() {
        match word.as_str() {
            "-target" => flags.extend(words.next().map(|value| format!("--target={value}"))),
            "--sysroot" => flags.extend(words.next().map(|value| format!("--sysroot={value}"))),
            "-L" | "-B" => flags.extend(words.next().map(|value| format!("{word}{value}"))),
            _ if JOINED.iter().any(|start| word.starts_with(start)) => flags.push(word.clone()),
            _ => {}
        }
    }
    flags
}

fn is_thin_lto(words: &[String]) -> bool {
    let is_mode = |word: &&String| *word == "-flto" || *word == "-fno-lto" || word.starts_with("-flto=");
    words.iter().rfind(is_mode).is_some_and(|mode| mode == "-flto=thin")
}

fn chosen_linker(words: &[String]) -> Option<&str> {
    last_value(words, "--ld-path=").or_else(|| last_value(words, "-fuse-ld="))
}

/// For a bare name, clang looks in its own folder first. A path, such as `/usr/bin/ld.lld`, may lead to any version.
fn loads_plugin(linker: &str) -> bool {
    let name = tool::file_name(linker);
    let libraries = linker.contains('/').then(|| binary::needed_libraries(Path::new(linker))).flatten();
    let llvm = libraries.and_then(|libraries| shared_llvm(&libraries)).or_else(|| tool::major_after("lld-", &name));
    name.contains("lld") && llvm.is_none_or(|major| major == LLVM_MAJOR)
}
