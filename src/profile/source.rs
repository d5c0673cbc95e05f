//! The lines of a nest as they were compiled, and whether their file has changed since.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::schedule::script::hash;

const MOST_LINES: usize = 80;
/// In characters. Generated code may have all its nests in one line.
const LONGEST_LINE: usize = 400;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    pub path: PathBuf,
    /// Of the whole file, when it was compiled.
    pub hash: u32,
    /// From the nest's first line on.
    pub lines: Vec<String>,
}

thread_local! {
    /// Each file is read once, however many nests it has.
    static FILES: RefCell<FxHashMap<PathBuf, Option<Source>>> = RefCell::default();
}

/// Only of a regular file: a pipe or a device may never end.
fn text_of(path: &Path) -> Option<String> {
    let bytes = path.is_file().then(|| std::fs::read(path).ok())??;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

impl Source {
    pub fn read(path: PathBuf, first_line: u32, last_line: u32) -> Option<Self> {
        FILES.with_borrow_mut(|files| {
            let whole = files.entry(path).or_insert_with_key(|path| Self::whole(path)).as_ref()?;
            let lines = whole.lines.iter().take(last_line as usize).skip(first_line.checked_sub(1)? as usize);
            Some(Self { path: whole.path.clone(), hash: whole.hash, lines: lines.take(MOST_LINES).cloned().collect() })
        })
    }

    fn whole(path: &Path) -> Option<Self> {
        let text = text_of(path)?;
        let lines = text.lines().map(|line| line.chars().take(LONGEST_LINE).collect()).collect();
        Some(Self { path: path.to_owned(), hash: hash(&text), lines })
    }

    /// Nothing if the file is not there, as on another machine.
    pub fn present_hash(path: &Path) -> Option<u32> {
        text_of(path).map(|text| hash(&text))
    }
}
