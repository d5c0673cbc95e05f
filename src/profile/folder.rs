//! Reads the files of a profile, and leaves out those that are damaged or stale.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::Source;
use super::file::{self, Counts, Description, EXTENSION};
use super::summary::{Nest, summarize};

const HOW_TO_PROFILE: &str = "To make one, build with `polynest --profile cc -O2 ...` and run the program";
/// No nest's description comes near this.
const LARGEST_FILE: u64 = 64 << 20;

/// The nests, costliest first. `warn` is told of each file that is left out.
pub fn read_folder(folder: &Path, warn: impl FnMut(String)) -> Result<Vec<Nest>, String> {
    read_files(folder, warn).map(|files| summarize(&files))
}

pub fn read_files(folder: &Path, mut warn: impl FnMut(String)) -> Result<Vec<(Description, Counts)>, String> {
    let none = || format!("there is no profile in {}. {HOW_TO_PROFILE}", folder.display());
    let entries = fs::read_dir(folder).map_err(|error| match error.kind() {
        ErrorKind::NotFound => none(),
        _ => format!("cannot read the folder {}: {error}", folder.display()),
    })?;
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
    paths.sort();
    let mut files: Vec<_> = paths.iter().map(|path| (path, read(path))).collect();
    files.sort_by_key(|(_, file)| std::cmp::Reverse(file.as_ref().ok().map(|(_, counts)| counts.run)));

    let mut freshness = Freshness::default();
    let mut kept = Vec::new();
    for (path, file) in files {
        match file.and_then(|nest| freshness.admit(&nest.0, nest.1.run).map(|()| nest)) {
            Ok(nest) => kept.push(nest),
            Err(cause) => warn(format!("{} is left out: {cause}", path.display())),
        }
    }
    if kept.is_empty() { Err(none()) } else { Ok(kept) }
}

fn read(path: &Path) -> Result<(Description, Counts), String> {
    let metadata = fs::metadata(path).map_err(|error| error.to_string())?;
    if !metadata.is_file() || metadata.len() > LARGEST_FILE {
        return Err("it is no profile".into());
    }
    file::parse(&fs::read(path).map_err(|error| error.to_string())?)
}

#[derive(Default)]
struct Freshness {
    hashes: FxHashMap<PathBuf, Option<u32>>,
    /// For each nest, its latest run and the description in that.
    latest: FxHashMap<String, (u64, String)>,
}

impl Freshness {
    /// Later runs come first.
    fn admit(&mut self, description: &Description, run: u64) -> Result<(), String> {
        if let Some(Source { path, hash, .. }) = &description.source {
            let present = *self.hashes.entry(path.clone()).or_insert_with(|| Source::present_hash(path));
            if present.is_some_and(|present| present != *hash) {
                return Err(format!("it is stale, since {} has changed", path.display()));
            }
        }
        let head = description.head();
        let latest = self.latest.entry(description.place_of(&description.label)).or_insert_with(|| (run, head.clone()));
        // One program may hold several builds of a file, as for different macros.
        let is_fresh = latest.0 == run || latest.1 == head;
        if is_fresh { Ok(()) } else { Err("it is stale, since another build of its nest has run".into()) }
    }
}
