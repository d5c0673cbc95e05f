//! `polynest tune`: finds faster scripts by timing the user's own program.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::print;
use polynest::tune::{Task, tune};

const MOST_MINUTES: f64 = 7.0 * 24.0 * 60.0;

#[derive(Args)]
pub struct Tune {
    /// The shell command that builds the program through polynest
    #[arg(long, value_name = "COMMAND")]
    build: String,

    /// The shell command that runs it on typical input
    #[arg(long, value_name = "COMMAND")]
    run: String,

    /// The folder for the winning scripts
    #[arg(long, value_name = "DIR")]
    dir: PathBuf,

    /// How long to take, builds included
    #[arg(long, value_name = "N", default_value = "5", value_parser = minutes)]
    minutes: Duration,
}

fn minutes(text: &str) -> Result<Duration, String> {
    let minutes = text.parse::<f64>().ok().filter(|&minutes| minutes > 0.0 && minutes <= MOST_MINUTES);
    minutes
        .map(|minutes| Duration::from_secs_f64(60.0 * minutes))
        .ok_or(format!("expected a number above 0, up to {MOST_MINUTES}"))
}

impl Tune {
    pub fn run(self, option_words: Vec<String>) -> Result<(), String> {
        let Self { build, run, dir, minutes } = self;
        print(tune(Task { build, run, folder: dir, time: minutes, option_words })?.as_bytes())
    }
}
