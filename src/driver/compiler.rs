//! A compiler's command, and what is behind it. Its file usually tells that, which saves a process for each call.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::tool::{self, file_name};
use super::{LLVM_MAJOR, binary};

/// Programs that go in front of a compiler, or take its name, and pass it the environment that holds the options.
const LAUNCHERS: [&str; 2] = ["ccache", "sccache"];
const GCC_NAMES: [&str; 3] = ["gcc", "g++", "gfortran"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
    Fortran,
}

pub struct Compiler {
    /// What goes in front, such as ccache.
    pub launchers: Vec<OsString>,
    pub program: OsString,
    /// What follows in `POLYNEST_CC`.
    pub flags: Vec<OsString>,
}

pub enum Kind {
    /// A clang or a flang that can load the plugin.
    Served(Language),
    /// Why it cannot, and what can.
    Unserved(String),
    Rust,
    Polynest,
}

impl Kind {
    pub fn is_polynest(file: &Path) -> bool {
        file.ends_with("polynest") || env::current_exe().is_ok_and(|own| own == file)
    }
}

impl Language {
    /// The compiler's name without a version, and the variable that names another.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::C => ("clang", "POLYNEST_CC"),
            Self::Cxx => ("clang++", "POLYNEST_CXX"),
            Self::Fortran => ("flang", "POLYNEST_FC"),
        }
    }

    fn of_program(name: &str) -> Self {
        match name {
            _ if name.contains("flang") || name.contains("fortran") => Self::Fortran,
            _ if name.contains("++") => Self::Cxx,
            _ => Self::C,
        }
    }

    pub(super) fn stock_compiler(self) -> Compiler {
        Compiler {
            launchers: Vec::new(),
            program: format!("{}-{LLVM_MAJOR}", self.names().0).into(),
            flags: Vec::new(),
        }
    }

    /// The compiler that the user names or else the stock one, and why it cannot load the plugin.
    pub(super) fn compiler(self) -> Result<(Compiler, Option<String>), String> {
        let variable = self.names().1;
        let value = env::var_os(variable).unwrap_or_default();
        let words: Vec<OsString> = match value.to_str().filter(|path| !Path::new(path).is_file()) {
            Some(text) => {
                let words = shlex::split(text).ok_or_else(|| format!("{variable} has an unclosed quote"))?;
                words.into_iter().map(Into::into).collect()
            }
            None => vec![value],
        };
        if words.is_empty() {
            return Ok((self.stock_compiler(), None));
        }
        let (mut compiler, flags) = Compiler::split(&words);
        compiler.flags = flags.to_vec();
        let obstacle = match compiler.kind().map_err(|cause| format!("{variable}: {cause}"))? {
            Kind::Served(_) => None,
            Kind::Unserved(cause) => Some(format!("{variable}: {cause}")),
            Kind::Rust | Kind::Polynest => {
                return Err(format!("{variable} has to name {}, not {}", self.names().0, compiler.name()));
            }
        };
        Ok((compiler, obstacle))
    }

    fn unserved(self, name: &str, fault: &str) -> Kind {
        Kind::Unserved(format!("{name} {fault}; polynest works with {}", self.stock_compiler().name()))
    }

    /// `llvm` is the version of the shared library that the compiler loads.
    fn with_llvm(self, name: &str, llvm: Option<u32>) -> Kind {
        match llvm {
            Some(LLVM_MAJOR) => Kind::Served(self),
            Some(major) => self.unserved(name, &format!("has LLVM {major}, not LLVM {LLVM_MAJOR}")),
            None => self.unserved(name, "does not use a shared libLLVM"),
        }
    }
}

impl Compiler {
    /// The compiler at the start of a command, which must have a word, and its arguments.
    pub fn split(call: &[OsString]) -> (Self, &[OsString]) {
        let is_launcher = |word: &OsString| LAUNCHERS.contains(&file_name(word).as_str());
        // ccache takes settings such as `debug=true` there.
        let is_setting = |word: &OsString| {
            let text = word.to_string_lossy();
            text.split_once('=').is_some_and(|(key, _)| !key.contains(['/', '-']))
        };
        let mut at = 0;
        while let Some(next) = call.get(at + 1).filter(|next| !next.as_encoded_bytes().starts_with(b"-")) {
            // Cargo puts a workspace's wrapper, such as clippy, in front of rustc.
            let wraps_rustc = || file_name(next) == "rustc" && tool::find(next).is_some();
            if !(is_launcher(&call[at]) || at > 0 && is_setting(&call[at]) || wraps_rustc()) {
                break;
            }
            at += 1;
        }
        (Self { launchers: call[..at].to_vec(), program: call[at].clone(), flags: Vec::new() }, &call[at + 1..])
    }

    pub fn name(&self) -> String {
        self.program.to_string_lossy().into_owned()
    }

    pub fn command(&self) -> Command {
        let mut words = self.launchers.iter().chain([&self.program]).chain(&self.flags);
        let mut command = Command::new(words.next().expect("there is a program"));
        command.args(words);
        command
    }

    /// The command without its launchers.
    pub fn question(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.flags);
        command
    }

    /// The file that runs in the end, behind links and behind a cache that has taken its name.
    pub fn file(&self) -> Option<PathBuf> {
        let named = tool::find(&self.program)?;
        let namesakes = tool::on_path(named.file_name().unwrap_or_default());
        let mut files = [named.clone()].into_iter().chain(namesakes).filter_map(|path| path.canonicalize().ok());
        files.find(|file| !LAUNCHERS.contains(&file_name(file).as_str()))
    }

    pub fn kind(&self) -> Result<Kind, String> {
        let (typed, file) = (file_name(&self.program), self.file().unwrap_or_default());
        let (name, real) = (self.name(), file_name(&file));
        let language = Language::of_program(&format!("{typed} {real}"));
        if Kind::is_polynest(&file) {
            return Ok(Kind::Polynest);
        }
        if [&typed, &real].iter().any(|name| matches!(name.as_str(), "rustc" | "clippy-driver")) {
            return Ok(Kind::Rust);
        }
        if typed.contains("clang-cl") {
            return Ok(language.unserved(&name, "takes another command line"));
        }
        if let Some(libraries) = binary::needed_libraries(&file) {
            if matches!(real.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-'), "clang" | "clang++" | "flang")
            {
                let llvm = shared_llvm(&libraries);
                // Away from its headers, a program of that name is a wrapper.
                if llvm.is_some() || file.with_file_name("../lib/clang").is_dir() {
                    return Ok(language.with_llvm(&name, llvm));
                }
            } else if real.split('-').any(|part| GCC_NAMES.contains(&part)) {
                return Ok(language.unserved(&name, "is a GCC compiler"));
            }
        }
        self.kind_by_answer(language)
    }

    /// A wrapper may run another compiler each time, so its answer cannot be remembered.
    fn kind_by_answer(&self, language: Language) -> Result<Kind, String> {
        let answer = tool::ask(self.question().arg("--version"))?;
        let (name, text) = (self.name(), String::from_utf8_lossy(&answer.stdout));
        if text.starts_with("rustc ") {
            return Ok(Kind::Rust);
        }
        let Some(major) = tool::major_after("lang version ", &text) else {
            return Ok(language.unserved(&name, "is not clang, flang or rustc"));
        };
        let language = match language {
            _ if text.contains("flang version") => Language::Fortran,
            Language::Fortran => Language::C,
            other => other,
        };
        let folder = text.lines().find_map(|line| line.strip_prefix("InstalledDir: "));
        let libraries = folder.and_then(|folder| binary::needed_libraries(&Path::new(folder).join(language.names().0)));
        let is_static = major == LLVM_MAJOR && libraries.is_some_and(|libraries| shared_llvm(&libraries).is_none());
        Ok(language.with_llvm(&name, Some(major).filter(|_| !is_static)))
    }

    /// The major version of a rustc's LLVM. `toolchain` is an argument such as `+nightly`.
    pub fn rust_llvm(&self, toolchain: Option<&OsStr>) -> Result<Option<u32>, String> {
        let file = self.file().filter(|file| file.ends_with("rustc"));
        let entries = file.and_then(|file| fs::read_dir(file.with_file_name("../lib")).ok()).into_iter().flatten();
        let names = entries.flatten().map(|entry| file_name(entry.path()));
        if let Some(major) = shared_llvm(&names.filter(|name| name.contains("-rust-")).collect::<Vec<_>>()) {
            return Ok(Some(major));
        }
        let answer = tool::ask(self.question().args(toolchain).arg("-vV"))?;
        Ok(tool::major_after("LLVM version: ", &String::from_utf8_lossy(&answer.stdout)))
    }
}

/// The major version in a name such as `libLLVM.so.22.1` or `libLLVM-14.so.1`.
pub(super) fn shared_llvm(libraries: &[String]) -> Option<u32> {
    libraries.iter().find_map(|name| tool::major_after("libLLVM.so.", name).or(tool::major_after("libLLVM-", name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_compiler_is_the_first_word_after_the_launchers() {
        for (line, program, arguments) in [
            ("clang-22 -c a.c", "clang-22", 2),
            ("clang-22 ccache", "clang-22", 1),
            ("/usr/bin/ccache debug=true sccache cc a.c", "cc", 1),
            ("sccache /a=b/clang N=1", "/a=b/clang", 1),
            ("ccache --show-stats", "ccache", 1),
        ] {
            let call: Vec<OsString> = line.split(' ').map(Into::into).collect();
            let (compiler, args) = Compiler::split(&call);
            assert_eq!((compiler.name().as_str(), args.len()), (program, arguments), "{line}");
        }
    }
}
