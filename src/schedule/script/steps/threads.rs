//! `threads 2`: this version is skipped where fewer threads are to be had, as inside a parallel region.

use super::prelude::*;

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Threads {
    pub least: i64,
}

impl Transformation for Threads {
    const VERB: &str = "threads";
    const IS_SETTING: bool = true;

    fn parse(input: &mut Input) -> Parsed<Self> {
        Ok(Self { least: number(input)? })
    }

    fn configure(&self, settings: &mut Settings) {
        settings.least_threads = Some(self.least).filter(|&least| least > 1);
    }
}

impl fmt::Display for Threads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, " {}", self.least)
    }
}
