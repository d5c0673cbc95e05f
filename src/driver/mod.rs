//! Builds the commands that run stock compilers with the plugin loaded.

mod ancestors;
mod binary;
mod caches;
mod cargo;
mod clang;
mod cmake;
mod compiler;
mod host;
mod rustc;
mod threads;
mod tool;
mod unserved;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

pub use compiler::Language;
pub use host::cache_options;
pub use tool::{cannot_find, cannot_run, find as find_program};

use crate::folders;
use crate::options::{OPTIONS_VARIABLE, Options};
use compiler::{Compiler, Kind};

/// The major version of the LLVM that the plugin is built against.
pub const LLVM_MAJOR: u32 = crate::llvm::MAJOR;
const PLUGIN_VARIABLE: &str = "POLYNEST_PLUGIN";
/// Relative to the program's folder: where `cargo build`, `cargo install` and `make install` leave the plugin.
const PLUGIN_PLACES: [&str; 3] = ["libpolynest.so", "polynest-plugin", "../lib/polynest/libpolynest.so"];

/// The plugin and the options to load it with.
pub struct Driver {
    plugin: PathBuf,
    option_words: Vec<String>,
    options: Options,
}

impl Driver {
    pub fn new(option_words: Vec<String>) -> Result<Self, String> {
        Ok(Self { options: Options::parse(&option_words)?, plugin: plugin_path()?, option_words })
    }

    /// Runs a compiler's command, which may start with a cache.
    pub fn launch(self, call: &[OsString]) -> Result<(), String> {
        let (compiler, args) = Compiler::split(call);
        let name = tool::file_name(&compiler.program);
        let is_typed = || !ancestors::all().any(|process| ancestors::is_build_tool(&process.name));
        if (ancestors::is_build_tool(&name) || name == "configure") && is_typed() {
            return Err(format!("polynest goes in front of the compiler, not of {name}: set CC='polynest cc'"));
        }
        match compiler.kind()? {
            Kind::Served(language) => self.run_clang(&compiler, language, args),
            Kind::Unserved(cause) => self.run_plainly(&compiler, &cause, args),
            Kind::Rust => self.run_rustc(compiler, args),
            // A build may have polynest both as its launcher and in its compiler.
            Kind::Polynest => {
                let mut command = compiler.command();
                self.pass_options(command.args(args), false);
                Err(tool::replace_process(command))
            }
        }
    }

    /// Whether new code may need an OpenMP runtime.
    fn has_threads(&self) -> Result<bool, String> {
        let scripts = self.options.schedules.as_deref().map(folders::read_scripts).transpose()?.unwrap_or_default();
        Ok(self.options.parallel || scripts.iter().any(|file| file.script.has_threads()))
    }

    fn words_for_plugin(&self, targets_host: bool) -> Vec<String> {
        // The user's own sizes come later, and so win.
        let host = if targets_host { host::cache_options() } else { Vec::new() };
        [host, self.option_words.clone()].concat()
    }

    /// Passes the options in the environment, because lld reads `-mllvm` before it loads plugins.
    fn pass_options(&self, command: &mut Command, targets_host: bool) {
        let words = self.words_for_plugin(targets_host);
        command
            .env(OPTIONS_VARIABLE, shlex::try_join(words.iter().map(String::as_str)).expect("arguments hold no NUL"));
    }

    fn plugin_flag(&self, prefix: &str) -> OsString {
        let mut flag = OsString::from(prefix);
        flag.push(&self.plugin);
        flag
    }

    /// The clang arguments that load the plugin into lld. `-Wl` would split the path at commas.
    fn linker_plugin_flags(&self, targets_host: bool) -> [OsString; 3] {
        let cache = match self.bypasses_caches() {
            true => caches::NO_LINKER_CACHE.into(),
            false => caches::linker_flag(&self.stamp(targets_host)),
        };
        ["-Xlinker".into(), self.plugin_flag("--load-pass-plugin="), cache.into()]
    }
}

/// The plugin that belongs to this program.
pub fn plugin_path() -> Result<PathBuf, String> {
    if let Some(path) = env::var_os(PLUGIN_VARIABLE).filter(|path| !path.is_empty()) {
        return fs::canonicalize(&path).map_err(|error| format!("{PLUGIN_VARIABLE}: {}: {error}", path.display()));
    }
    let program = own_path()?;
    let folder = program.parent().unwrap_or(&program);
    PLUGIN_PLACES.iter().find_map(|place| folder.join(place).canonicalize().ok()).ok_or_else(|| {
        format!(
            "cannot find the plugin; copy libpolynest.so to {} or set {PLUGIN_VARIABLE} to its path",
            folder.display()
        )
    })
}

fn own_path() -> Result<PathBuf, String> {
    env::current_exe().map_err(|error| format!("cannot find this program's own path: {error}"))
}

/// The arguments as text, with each `@file` replaced by the words that `split` finds in it. This is only for reading:
/// compilers get the original arguments, and report an unreadable file themselves.
fn read_arguments(args: &[OsString], split: fn(&str) -> Vec<String>) -> Vec<String> {
    fn expand(word: String, split: fn(&str) -> Vec<String>, open: &mut Vec<String>, words: &mut Vec<String>) {
        match word.strip_prefix('@').filter(|_| !open.contains(&word)).and_then(read_regular_file) {
            Some(text) => {
                open.push(word);
                split(&text).into_iter().for_each(|inner| expand(inner, split, open, words));
                open.pop();
            }
            None => words.push(word),
        }
    }
    let mut words = Vec::new();
    args.iter().for_each(|arg| expand(arg.to_string_lossy().into_owned(), split, &mut Vec::new(), &mut words));
    words
}

/// Reading a pipe would take its text away from the compiler.
fn read_regular_file(path: &str) -> Option<String> {
    let bytes = fs::metadata(path).ok().filter(fs::Metadata::is_file).and_then(|_| fs::read(path).ok())?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// What follows `prefix` in the last word that starts with it.
fn last_value<'a>(words: &'a [String], prefix: &str) -> Option<&'a str> {
    words.iter().rev().find_map(|word| word.strip_prefix(prefix))
}
