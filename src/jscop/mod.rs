//! JSCoP, Polly's JSON form of a region: writing a model as such a file, and reading an edited one back.

mod arrays;
mod export;
mod file;
mod import;
mod names;
mod namesakes;
mod proof;
mod reader;
mod view;
mod violation;

pub use export::export;
pub use file::{EXTENSION, File, LARGEST_FILE};
pub use import::{corresponds, import};
pub use names::Bounds;
pub use namesakes::warn_of_namesake;
