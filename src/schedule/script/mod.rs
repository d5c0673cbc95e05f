//! Schedules as scripts: lists of typed steps over named loops, statements and arrays.
//!
//! Steps build a tree from the outside in, and nothing else builds one. `document` parses and prints a script without
//! a model, `cursor` applies it to one, and `draft` lets the search write it.

mod canon;
mod cursor;
mod document;
mod draft;
mod fault;
mod finish;
mod heading;
mod legality;
mod meaning;
mod names;
mod sizes;
pub mod steps;
mod subject;
#[cfg(test)]
mod tests;
mod text;
mod variations;
mod vocabulary;
mod widening;

pub use canon::{fingerprint, hash};
pub use cursor::Cursor;
pub use document::{EXTENSION, LARGEST_FILE, Script, Version, body_text, renamed};
pub use draft::{Draft, insert_after, tidied};
pub use fault::{Applied, Fault, FaultKind};
pub use heading::{Declared, Heading};
pub use names::Names;
pub use sizes::{LARGEST_VOLUME, Sizes};
pub use steps::{Line, Settings, Step};
pub use subject::{Effect, Subject, Verb};
pub use text::expression::{Expr, Operator};
pub use text::token::Name;
pub use variations::variations;

use super::tree::Tree;

/// The tree that the steps give, each proved legal.
pub fn apply(subject: &Subject, lines: &[Line]) -> Applied<Tree> {
    let start = lines.iter().position(|line| !line.step.is_setting()).unwrap_or(lines.len());
    Cursor::root(subject).complete(subject, &lines[start..])
}
