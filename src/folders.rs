//! Reads the folders of scripts and of JSCoP files that the user names.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::options::Options;
use crate::pipeline::{Author, ScriptFile};
use crate::schedule::script::{self, Script};
use crate::trials::{Round, is_sealed};
use crate::{jscop, session};

/// A file's path, its name without the ending, and its bytes up to one past a limit.
type Entry = (PathBuf, String, Vec<u8>);

pub fn read_jscop(folder: &str, ending: &str) -> Result<Vec<jscop::File>, String> {
    let entries = read(Path::new(folder), ending, jscop::LARGEST_FILE)?;
    if entries.is_empty() {
        eprintln!("polynest: note: {folder} is empty, so nothing is imported");
    }
    entries.iter().map(|(path, stem, bytes)| jscop::File::parse(path, stem, bytes)).collect()
}

pub fn read_scripts(folder: &str) -> Result<Vec<ScriptFile>, String> {
    let mut files = Vec::new();
    for (path, _, bytes) in read(Path::new(folder), script::EXTENSION, script::LARGEST_FILE)? {
        let at = |line: usize, cause: &str| format!("{}:{line}: {cause}", path.display());
        if bytes.len() > script::LARGEST_FILE {
            return Err(at(1, &format!("the file is larger than the limit of {} KiB", script::LARGEST_FILE >> 10)));
        }
        let text = str::from_utf8(&bytes).map_err(|error| {
            at(bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count(), "the file is not UTF-8 text")
        })?;
        let scripts = Script::parse_all(text).map_err(|malformed| at(malformed.line, &malformed.cause))?;
        files.extend(scripts.into_iter().map(|script| ScriptFile {
            path: path.clone(),
            script,
            author: if is_sealed(text) { Author::Tuner } else { Author::User },
        }));
    }
    Ok(files)
}

/// Each file that the plugin reads from a folder under these options.
pub fn contents(options: &Options) -> Result<Vec<Entry>, String> {
    match (&options.schedules, &options.import_jscop) {
        (Some(folder), _) => read(Path::new(folder), script::EXTENSION, script::LARGEST_FILE),
        (_, Some(folder)) => read(Path::new(folder), &session::ending(options), jscop::LARGEST_FILE),
        _ => Ok(Vec::new()),
    }
}

pub fn read_round(path: &str) -> Result<Round, String> {
    let bytes = fs::read(path).map_err(|error| format!("cannot read {path}: {error}"))?;
    serde_json::from_slice(&bytes).map_err(|error| format!("{path} is not from this version of the tuner: {error}"))
}

/// The files with an ending, in any letter case. A folder that has only others is a mistake.
fn read(folder: &Path, ending: &str, limit: usize) -> Result<Vec<Entry>, String> {
    let unreadable = |path: &Path, error| format!("cannot read {}: {error}", path.display());
    let listed = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listed.map_err(|error| unreadable(folder, error))?;
    // Editors and archivers leave hidden files beside the ones that they touch.
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    paths.retain(|path| !name(path).starts_with('.'));
    paths.sort();
    let mut entries = Vec::new();
    for path in &paths {
        let name = name(path);
        let halves = name.len().checked_sub(ending.len()).and_then(|at| name.split_at_checked(at));
        let Some((stem, _)) = halves.filter(|(_, own)| own.eq_ignore_ascii_case(ending)) else { continue };
        if !path.is_file() {
            return Err(format!("{} is not a regular file", path.display()));
        }
        let mut bytes = Vec::new();
        let read = fs::File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
        read.map_err(|error| unreadable(path, error))?;
        entries.push((path.clone(), stem.to_owned(), bytes));
    }
    // The export of a program without regions is an empty folder.
    if entries.is_empty() && !paths.is_empty() {
        return Err(format!("no file in {} ends in {ending}", folder.display()));
    }
    Ok(entries)
}
