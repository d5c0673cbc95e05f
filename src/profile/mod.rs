//! `--profile`: probes around nests, the files that they count in, and the report that is made of those.

mod file;
mod folder;
mod opening;
mod page;
mod probe;
mod runtime;
mod sizes;
mod source;
mod summary;
mod text;
mod words;

pub use file::Description;
pub use folder::{read_files, read_folder};
pub use page::page;
pub use probe::{Probe, instrument, may_profile, obstacle};
pub use sizes::Sizes;
pub use source::Source;
pub use summary::{Nest, Size, json};
pub use text::text;

/// Names the folder that a profiled program writes into.
pub const FOLDER_VARIABLE: &str = "POLYNEST_PROFILE";
pub const DEFAULT_FOLDER: &str = "polynest-profile";
