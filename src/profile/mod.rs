//! `--profile`: probes around nests, the files that they count in, and the report that is made of those.

mod file;
mod folder;
mod page;
mod probe;
mod runtime;
mod summary;
mod text;

pub use file::{Description, Source};
pub use folder::read_folder;
pub use page::page;
pub use probe::{Probe, instrument, may_profile};
pub use summary::{Nest, json};
pub use text::text;

/// Names the folder that a profiled program writes into.
pub const FOLDER_VARIABLE: &str = "POLYNEST_PROFILE";
pub const DEFAULT_FOLDER: &str = "polynest-profile";
