//! Tells which scripts are for a function.

use std::path::PathBuf;

use crate::llvm::Function;
use crate::schedule::script::{Heading, Script};
use crate::selection;

pub struct ScriptFile {
    pub path: PathBuf,
    pub script: Script,
    pub author: Author,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    User,
    /// The script is as the tuner has written it.
    Tuner,
    /// The script is a precedent, and has no path. Its plans need no sample once they have had one for an equal nest.
    Search {
        is_sampled: bool,
    },
}

/// The scripts that name a function.
#[derive(Default)]
pub struct Claims<'a> {
    pub files: Vec<&'a ScriptFile>,
    /// Otherwise they may be meant for another function of that name, so one that fits no nest only warns.
    pub are_certain: bool,
}

/// The part of a heading that tells one function from all others.
pub fn heading_of(function: Function) -> Heading {
    // ThinLTO adds a hash of the whole file to the names that it exports.
    let plain = |name: &str| {
        name.split(".llvm.").next().unwrap_or_default().trim_end_matches(" (").replace(char::is_control, "?")
    };
    let (name, symbol) = (plain(&selection::source_name(function)), plain(&function.name()));
    // rustc's files are its own, and its symbols already differ between them.
    let is_shared = (!function.is_sole_definition() || name == "main") && !selection::is_rust(function);
    let path = function.source_file();
    let parts: Vec<_> = path.split('/').filter(|part| !["", ".", ".."].contains(part)).collect();
    // flang gives every module one name, which is no file's.
    let file = (is_shared && path.contains('.')).then(|| plain(&parts[parts.len().saturating_sub(2)..].join("/")));
    Heading { symbol: (symbol != name).then_some(symbol), function: name, file, ..Heading::default() }
}

impl ScriptFile {
    pub fn at(&self, line: usize, cause: &str) -> String {
        format!("{}:{line}: {cause}", self.path.display())
    }

    pub fn says(&self, cause: &str) -> String {
        self.at(self.script.at.0, cause)
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.path.display(), self.script.at.0)
    }

    pub fn only_keeps(&self) -> bool {
        self.script.versions.iter().all(|version| version.settings().kept.is_some())
    }
}

impl<'a> Claims<'a> {
    pub fn of(function: Function, files: &'a [ScriptFile]) -> Self {
        if files.is_empty() {
            return Self::default();
        }
        let own = heading_of(function);
        let (heading, symbol) =
            (|file: &'a ScriptFile| &file.script.heading, own.symbol.as_ref().unwrap_or(&own.function));
        let is_anothers = |name: &String| function.has_sibling(name);
        let is_named =
            |name: &String| *name == own.function || name.eq_ignore_ascii_case(&own.function) && !is_anothers(name);
        let ours = files.iter().filter(|&file| !heading(file).symbol.as_ref().is_some_and(is_anothers));
        let named: Vec<_> = ours.clone().filter(|&file| is_named(&heading(file).function)).collect();
        let in_file = |part: fn(&str) -> &str| -> Vec<_> {
            let agrees =
                |it: &Heading| it.file.as_deref().zip(own.file.as_deref()).is_none_or(|(a, b)| part(a) == part(b));
            // The hash in a Rust symbol changes with the compiler's flags, so there it only tells instances apart.
            let is_lone =
                selection::is_rust(function) && named.iter().all(|&it| heading(it).symbol == heading(named[0]).symbol);
            let has_symbol = |it: &Heading| is_lone || it.symbol.as_ref().is_none_or(|given| given == symbol);
            named.iter().copied().filter(|&file| agrees(heading(file)) && has_symbol(heading(file))).collect()
        };
        let certain = [in_file(|path| path), in_file(|path| path.rsplit('/').next().unwrap_or(path))];
        if let Some(files) = certain.into_iter().find(|files| !files.is_empty()) {
            return Self { files, are_certain: true };
        }
        // Only a fingerprint can show that the script of another file is for this function.
        let is_possible = |Heading { function: name, file, fingerprint, .. }: &Heading| {
            (is_named(name) || selection::is_named(function, name) && !is_anothers(name))
                && (file.is_none() || fingerprint.is_some())
        };
        Self { files: ours.filter(|&file| is_possible(heading(file))).collect(), are_certain: false }
    }
}

/// The scripts with steps that are surely for a function.
pub fn scripts_for(function: Function, files: &[ScriptFile]) -> impl Iterator<Item = &ScriptFile> {
    let Claims { files, are_certain } = Claims::of(function, files);
    files.into_iter().filter(move |file| are_certain && !file.only_keeps())
}
