//! Builds the commands that run stock compilers with the plugin loaded.

mod cargo;
mod clang;
mod host;
mod rustc;
mod threads;
mod tool;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

pub use cargo::is_under_cargo;
pub use clang::Language;
pub use host::cache_options;
pub use tool::{cannot_run, replace_process};

use crate::folders;
use crate::options::{OPTIONS_VARIABLE, Options};
use crate::pipeline::ScriptFile;

/// The major version of the LLVM that the plugin is built against.
pub const LLVM_MAJOR: u32 = 22;
const PLUGIN_VARIABLE: &str = "POLYNEST_PLUGIN";
/// Relative to the program's folder: where `cargo build`, `cargo install` and `make install` leave the plugin.
const PLUGIN_PLACES: [&str; 3] = ["libpolynest.so", "polynest-plugin", "../lib/polynest/libpolynest.so"];

/// The plugin and the options to load it with.
pub struct Driver {
    plugin: PathBuf,
    option_words: Vec<String>,
    scripts: Vec<ScriptFile>,
    /// Whether new code may need an OpenMP runtime.
    has_threads: bool,
    /// Whether there are scripts or a profile, whose names come from debug information.
    needs_names: bool,
}

impl Driver {
    pub fn new(option_words: Vec<String>) -> Result<Self, String> {
        let options = Options::parse(&option_words)?;
        let scripts = options.schedules.as_deref().map(folders::read_scripts).transpose()?.unwrap_or_default();
        let has_threads = options.parallel || scripts.iter().any(|file| file.script.has_threads());
        let needs_names = options.schedules.is_some() || options.export_schedules.is_some() || options.profile;
        Ok(Self { plugin: plugin_path()?, option_words, scripts, has_threads, needs_names })
    }

    /// Passes the options in the environment, because lld reads `-mllvm` before it loads plugins.
    fn pass_options(&self, command: &mut Command, targets_host: bool) {
        // The user's own sizes come later, and so win.
        let host = if targets_host { host::cache_options() } else { Vec::new() };
        let words = host.iter().chain(&self.option_words).map(String::as_str);
        command.env(OPTIONS_VARIABLE, shlex::try_join(words).expect("arguments hold no NUL"));
    }

    fn plugin_flag(&self, prefix: &str) -> OsString {
        let mut flag = OsString::from(prefix);
        flag.push(&self.plugin);
        flag
    }

    /// The clang arguments that load the plugin into lld. `-Wl` would split the path at commas.
    fn linker_plugin_flags(&self) -> [OsString; 2] {
        ["-Xlinker".into(), self.plugin_flag("--load-pass-plugin=")]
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
