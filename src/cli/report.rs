//! `polynest report`: where a profiled program has spent its time.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::print;
use polynest::profile::{self, DEFAULT_FOLDER, FOLDER_VARIABLE};

#[derive(Args)]
pub struct Report {
    /// The profile's folder [default: $POLYNEST_PROFILE, or else polynest-profile]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,

    /// How to tell it
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Html,
}

impl Report {
    pub fn run(self) -> Result<(), String> {
        let named = std::env::var_os(FOLDER_VARIABLE).filter(|name| !name.is_empty());
        let folder = self.folder.or(named.map(PathBuf::from)).unwrap_or_else(|| DEFAULT_FOLDER.into());
        let nests = profile::read_folder(&folder, |warning| eprintln!("polynest: warning: {warning}"))?;
        let text = match self.format {
            Format::Text => profile::text(&nests),
            Format::Json => profile::json(&nests),
            Format::Html => profile::page(&nests),
        };
        print(text.as_bytes())
    }
}
