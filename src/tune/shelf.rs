//! The user's folder of scripts. The tuner changes only the files that bear its seal, and works in a hidden folder inside.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, flock};

use crate::schedule::script::{EXTENSION, Script, Version, hash};
use crate::trials::{Entry, is_sealed, sealed};
use crate::{folders, output};

const WORK: &str = ".tuning";

pub struct Shelf {
    /// As the user has written it, and from the root.
    given: PathBuf,
    pub folder: PathBuf,
    _lock: File,
}

fn create(folder: &Path) -> Result<(), String> {
    fs::create_dir_all(folder).map_err(|error| format!("cannot create {}: {error}", folder.display()))
}

fn sealed_text(path: &Path) -> Option<String> {
    fs::read_to_string(path).ok().filter(|text| is_sealed(text))
}

fn first_version(text: &str, entry: &Entry) -> Option<Version> {
    let script = Script::parse_all(text).ok()?.into_iter().next()?;
    script.versions.into_iter().next().filter(|_| script.heading.fingerprint == Some(entry.fingerprint))
}

fn remove(path: &Path) -> Result<(), String> {
    fs::remove_file(path).map_err(|error| format!("cannot remove {}: {error}", path.display()))
}

impl Shelf {
    pub fn open(given: &Path) -> Result<Self, String> {
        let unusable = |error| format!("cannot use {}: {error}", given.display());
        create(given)?;
        let folder = given.canonicalize().map_err(unusable)?;
        folders::read_scripts(&folder.to_string_lossy())?;
        create(&folder.join(WORK))?;
        let lock = File::open(folder.join(WORK)).map_err(unusable)?;
        flock(&lock, FlockOperation::NonBlockingLockExclusive)
            .map_err(|_| format!("another tuner is at work in {}", given.display()))?;
        output::write(&folder.join(WORK).join(".gitignore"), b"*\n")?;
        Ok(Self { given: given.into(), folder, _lock: lock })
    }

    pub fn name(&self) -> String {
        self.given.display().to_string()
    }

    pub fn notebook_path(&self) -> PathBuf {
        self.folder.join(WORK).join("notebook.json")
    }

    /// An empty folder, for the files of builds and runs.
    pub fn scratch(&self) -> Result<tempfile::TempDir, String> {
        let parent = self.folder.join(WORK).join("scratch");
        // A tuner that was killed has left its own.
        _ = fs::remove_dir_all(&parent);
        create(&parent)?;
        tempfile::tempdir_in(&parent).map_err(|error| format!("cannot write into {}: {error}", parent.display()))
    }

    pub fn faults(&self) -> PathBuf {
        self.given.join(WORK).join("faults")
    }

    fn path(&self, entry: &Entry) -> PathBuf {
        self.given.join(format!("{}{EXTENSION}", entry.stem))
    }

    pub fn file_name(&self, entry: &Entry) -> String {
        self.path(entry).display().to_string()
    }

    /// The steps that have won a nest so far.
    pub fn winner(&self, entry: &Entry) -> Option<String> {
        first_version(&sealed_text(&self.path(entry))?, entry).map(|first| first.steps())
    }

    /// Whether a candidate is the winner so far, and for the same sizes.
    pub fn is_held_by(&self, entry: &Entry, script: &str) -> bool {
        let winner = sealed_text(&self.path(entry)).and_then(|text| first_version(&text, entry));
        winner.is_some() && winner == first_version(script, entry)
    }

    /// Returns whether the file was the tuner's to write.
    pub fn put(&self, entry: &Entry, script: &str) -> Result<bool, String> {
        let path = self.path(entry);
        if path.symlink_metadata().is_ok() && sealed_text(&path).is_none() {
            return Ok(false);
        }
        output::write(&path, sealed(script).as_bytes()).map(|()| true)
    }

    /// Removes a nest's file if it is the tuner's, and returns its text.
    pub fn withdraw(&self, entry: &Entry) -> Result<String, String> {
        let path = self.path(entry);
        sealed_text(&path).map_or(Ok(String::new()), |text| remove(&path).map(|()| text))
    }

    /// Removes the tuner's files that a build's messages of one kind name, and returns their names.
    pub fn withdraw_named(&self, log: &str, kind: &str, spared: &[String]) -> Result<Vec<String>, String> {
        let start = format!("polynest: {kind}: ");
        let messages: Vec<_> = log.lines().filter(|line| line.contains(&start)).collect();
        // The build may have its own way of naming the folder.
        let is_named = |name: &OsString| messages.iter().any(|line| line.contains(&format!("/{}:", name.display())));
        let names = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|it| it.file_name());
        let mut paths: Vec<_> = names.filter(is_named).map(|name| self.given.join(name)).collect();
        paths.retain(|path| sealed_text(path).is_some() && !spared.contains(&path.display().to_string()));
        paths.iter().map(|path| remove(path).map(|()| path.display().to_string())).collect()
    }

    pub fn keep_fault(&self, entry: &Entry, script: &str) -> Result<PathBuf, String> {
        create(&self.faults())?;
        let path = self.faults().join(format!("{}.{:08x}{EXTENSION}", entry.stem, hash(script)));
        output::write(&path, script.as_bytes()).map(|()| path)
    }
}
