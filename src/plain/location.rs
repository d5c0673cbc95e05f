//! Lines of the source, as a user knows them.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use super::LocationRef;

/// For code that was inlined from a standard library, the place is that of the user's call.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Location {
    pub file: &'static str,
    /// Zero where no line of the user's is behind the code.
    pub line: u32,
    /// Whether the file is another than the function's own, such as a header.
    pub is_elsewhere: bool,
    /// The debug location that new code gets.
    pub handle: Option<LocationRef>,
}

impl Location {
    /// Each file's name is kept once for the whole process, so that a location is a plain copy.
    pub fn new(file: &str, line: u32, is_elsewhere: bool) -> Self {
        static FILES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
        let mut files = FILES.lock().unwrap_or_else(PoisonError::into_inner);
        let file = files.get(file).copied().unwrap_or_else(|| file.to_owned().leak());
        files.insert(file);
        Self { file, line, is_elsewhere, handle: None }
    }

    /// The location, unless no line of the user's is behind it.
    pub fn in_users_code(self) -> Option<Self> {
        (self.line != 0).then_some(self)
    }

    /// ` at line 12`, or ` at grid.h:12` in another file than the function's own; nothing without a user's line.
    pub fn phrase(location: Option<Self>) -> String {
        match location.and_then(Self::in_users_code) {
            None => String::new(),
            Some(Self { line, is_elsewhere: false, .. }) => format!(" at line {line}"),
            Some(Self { file, line, .. }) => format!(" at {}:{line}", file.rsplit('/').next().unwrap_or_default()),
        }
    }
}

/// What advice has to tell apart.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Language {
    Fortran,
    Rust,
    Other,
}

impl Language {
    /// By the name of a source file, or of one of rustc's units of code generation.
    pub fn of_file(name: &str) -> Self {
        match name.rsplit('.').next().unwrap_or_default().to_ascii_lowercase().as_str() {
            "f" | "for" | "ftn" | "f77" | "f90" | "f95" | "f03" | "f08" | "f18" => Self::Fortran,
            extension if extension == "rs" || name.contains("-cgu.") => Self::Rust,
            _ => Self::Other,
        }
    }
}
