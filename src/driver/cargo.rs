//! This program as Cargo's wrapper around rustc, which leaves `RUSTFLAGS` and the configuration to the user.
//!
//! The pass runs in the linker, so other options or scripts have Cargo link again, and its libraries stay fresh.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::ancestors::{self, Process};
use super::compiler::{Compiler, Kind};
use super::{Driver, PLUGIN_VARIABLE, own_path, tool};
use crate::options::{NamedPath, OPTIONS_VARIABLE, Options};
use crate::{REPORT_VARIABLE, output};

/// Holds the user's own wrapper, such as sccache, while Cargo has this program as its wrapper.
const INNER_WRAPPER: &str = "POLYNEST_RUSTC_WRAPPER";
/// Tells Cargo of the changes that no file's time shows.
const STAMP_VARIABLE: &str = "POLYNEST_STAMP";
const WATCHED_VARIABLES: [&str; 5] =
    [OPTIONS_VARIABLE, PLUGIN_VARIABLE, REPORT_VARIABLE, STAMP_VARIABLE, "POLYNEST_CC"];

/// When Cargo asks for rustc's version, it sets no variable that would tell.
pub fn is_under_cargo() -> bool {
    env::var_os(STAMP_VARIABLE).is_some() || calling_cargo().is_some()
}

fn calling_cargo() -> Option<Process> {
    ancestors::caller().filter(|caller| caller.name == "cargo")
}

/// The wrapper that goes between this program and rustc.
pub fn inner_wrapper() -> Option<OsString> {
    let wrapper = [env::var_os(INNER_WRAPPER).filter(|wrapper| !wrapper.is_empty())?];
    let file = Compiler::split(&wrapper).0.file();
    // Whoever has made polynest Cargo's wrapper may still type `polynest cargo`.
    file.is_none_or(|file| !Kind::is_polynest(&file)).then(|| wrapper[0].clone())
}

impl Driver {
    pub fn cargo(mut self, args: &[OsString]) -> Result<(), String> {
        self.anchor_paths(Path::new(""))?;
        // A faulty script is better reported now than after all the libraries.
        self.has_threads()?;
        let mut command = Command::new("cargo");
        if inner_wrapper().is_none() {
            let config = cargo_config2::Config::load().map_err(|error| format!("Cargo's configuration: {error}"))?;
            command.env(INNER_WRAPPER, config.build.rustc_wrapper.unwrap_or_default());
        }
        // Cargo would remember rustc's version, into which `describe_rustc` puts the plugin's.
        command.args(args).env("RUSTC_WRAPPER", own_path()?).env("CARGO_CACHE_RUSTC_INFO", "0");
        self.pass_options(command.env(STAMP_VARIABLE, self.stamp(true)), false);
        Err(tool::replace_process(command))
    }

    /// Cargo runs each compiler in a folder of its own choice, but the user's paths start from where Cargo runs.
    pub(super) fn anchor_paths_at_cargo(&mut self) -> Result<(), String> {
        self.anchor_paths(&calling_cargo().and_then(|cargo| cargo.folder()).unwrap_or_default())
    }

    fn anchor_paths(&mut self, start: &Path) -> Result<(), String> {
        for NamedPath { option, path, .. } in Options::paths(&self.option_words) {
            if path.is_relative() {
                let whole = std::path::absolute(start.join(&path));
                let whole = whole.map_err(|error| format!("{}: {error}", path.display()))?;
                self.option_words.push(format!("--{option}={}", whole.display()));
            }
        }
        self.options = Options::parse(&self.option_words)?;
        Ok(())
    }

    /// Answers `rustc -vV`, with a line of ours. Cargo keeps apart what compilers of different versions have built, and
    /// so never takes a plain library for one of ours.
    pub(super) fn describe_rustc(&self, question: Command) -> Result<(), String> {
        tool::run(question)?;
        let line = format!("polynest: {} {}\n", env!("CARGO_PKG_VERSION"), self.plugin_stamp());
        output::write(Path::new("-"), line.as_bytes())
    }

    /// Adds to the list that rustc has written of what a link depends on. A folder that the plugin writes into is newer
    /// than the link's start, or missing, so that link is never fresh.
    pub(super) fn add_dependencies(&self, list: &Path) -> Result<(), String> {
        let Ok(text) = fs::read_to_string(list) else { return Ok(()) };
        let named = Options::paths(&self.option_words).into_iter();
        let named = named.filter(|named| named.option != "schedules" || !self.is_trial()).map(|named| named.path);
        let paths = named.chain(env::var_os(REPORT_VARIABLE).map(PathBuf::from)).chain([self.plugin.clone()]);
        let paths: String = paths.map(|path| format!(" {}", path.to_string_lossy().replace(' ', "\\ "))).collect();
        let variables = WATCHED_VARIABLES.map(|name| match env::var(name) {
            Ok(value) => {
                format!("# env-dep:{name}={}\n", value.replace('\\', "\\\\").replace('\n', "\\n").replace('\r', "\\r"))
            }
            Err(_) => format!("# env-dep:{name}\n"),
        });
        // Cargo reads the first rule alone.
        let (rule, rest) = text.split_once('\n').unwrap_or((&text, ""));
        output::write(list, format!("{rule}{paths}\n{rest}\n{}", variables.concat()).as_bytes())
    }
}
