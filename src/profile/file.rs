//! The file of one nest: two lines that describe it, and then counters, which running programs map and add to.
//!
//! Its name follows from its description. So every thread, process and run of one build finds the same counters, nothing
//! is left to write when a program ends, and a build that treats the nest otherwise gets a file of its own.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::report::{Picture, Verdict};
use crate::scaffold::outcome::{Check, FIRST_CHECK};
use crate::schedule::script::hash;

pub const EXTENSION: &str = "profile";
const FIRST_WORDS: &str = "polynest profile ";
const VERSION: u32 = 1;

pub const WORD: i64 = 8;
/// Threads spread their calls and nanoseconds over this many cache lines.
pub const STRIPES: i64 = 32;
pub const STRIPE_BYTES: i64 = 64;
pub const CALLS: i64 = 0;
pub const NANOSECONDS: i64 = WORD;
/// The calls for each outcome follow the stripes, and two words for each size follow those.
pub const OUTCOMES: i64 = STRIPES * STRIPE_BYTES;
/// A size's words are the greatest values of this less the size, and of this plus the size. So zero stands for none.
pub const SIZE_BIAS: i64 = 1 << 62;

const MOST_SOURCE_LINES: usize = 80;
const LONGEST_STEM: usize = 60;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    pub verdict: Verdict,
    /// The file that the compiler was given.
    pub module: String,
    /// The nest's place among its function's loops, as scripts name it.
    pub label: String,
    pub source: Option<Source>,
    pub picture: Option<Picture>,
    pub checks: Vec<Check>,
    pub sizes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    pub path: PathBuf,
    /// Of the whole file, when it was compiled.
    pub hash: u32,
    /// From the nest's first line on.
    pub lines: Vec<String>,
}

/// What the runs have added up.
#[derive(Clone, Debug)]
pub struct Counts {
    pub calls: u64,
    pub nanoseconds: u64,
    pub outcomes: Vec<u64>,
    pub sizes: Vec<Option<(i64, i64)>>,
}

fn text_of(path: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned())
}

impl Source {
    pub fn read(path: PathBuf, first_line: u32, last_line: u32) -> Option<Self> {
        let text = text_of(&path)?;
        let lines = text.lines().take(last_line as usize).skip(first_line.checked_sub(1)? as usize);
        Some(Self { path, hash: hash(&text), lines: lines.take(MOST_SOURCE_LINES).map(str::to_owned).collect() })
    }

    /// Nothing if the file is not there, as on another machine.
    pub fn present_hash(path: &Path) -> Option<u32> {
        text_of(path).map(|text| hash(&text))
    }
}

impl Description {
    /// All that comes before the counters. It fills whole cache lines.
    pub fn head(&self) -> String {
        let text = format!("{FIRST_WORDS}{VERSION}\n{}", serde_json::json!(self));
        let padding = (text.len() + 1).next_multiple_of(STRIPE_BYTES as usize) - text.len() - 1;
        format!("{text}{}\n", " ".repeat(padding))
    }

    pub fn file_name(&self, head: &str) -> String {
        let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || *letter == '_';
        let stem: String = self.verdict.function.chars().filter(is_plain).take(LONGEST_STEM).collect();
        format!("{stem}-{}-{:08x}.{EXTENSION}", self.verdict.line.unwrap_or(0), hash(head))
    }

    /// Where the sizes start among the counters.
    pub fn sizes_offset(&self) -> i64 {
        OUTCOMES + WORD * (FIRST_CHECK + self.checks.len() as i64)
    }

    pub fn counter_bytes(&self) -> i64 {
        self.sizes_offset() + 2 * WORD * self.sizes.len() as i64
    }
}

/// The error completes a sentence that starts with the file's name.
pub fn parse(bytes: &[u8]) -> Result<(Description, Counts), String> {
    const CUT_SHORT: &str = "it is truncated";
    if !bytes.starts_with(FIRST_WORDS.as_bytes()) {
        return Err(if FIRST_WORDS.as_bytes().starts_with(bytes) { CUT_SHORT } else { "it is no profile" }.into());
    }
    let mut parts = bytes[FIRST_WORDS.len()..].splitn(3, |&byte| byte == b'\n');
    let (Some(version), Some(description), Some(counters)) = (parts.next(), parts.next(), parts.next()) else {
        return Err(CUT_SHORT.into());
    };
    let version = String::from_utf8_lossy(version);
    if version.trim() != VERSION.to_string() {
        return Err(format!(
            "its format has version {:.20}, and this polynest reads version {VERSION}",
            version.trim()
        ));
    }
    let description: Description =
        serde_json::from_slice(description).map_err(|error| format!("its description is damaged: {error}"))?;
    match counters.len().cmp(&(description.counter_bytes() as usize)) {
        std::cmp::Ordering::Less => return Err(CUT_SHORT.into()),
        std::cmp::Ordering::Greater => return Err("it is longer than its description says".into()),
        std::cmp::Ordering::Equal => {}
    }

    let word = |at: i64| u64::from_le_bytes(*counters[at as usize..].first_chunk().expect("the length is checked"));
    let total = |field| (0..STRIPES).map(|stripe| word(stripe * STRIPE_BYTES + field)).fold(0, u64::saturating_add);
    let sizes = (description.sizes_offset()..description.counter_bytes()).step_by(2 * WORD as usize).map(|at| {
        let [below, above] = [at, at + WORD].map(|at| word(at) as i64);
        (below != 0 && above != 0).then(|| (SIZE_BIAS.wrapping_sub(below), above.wrapping_sub(SIZE_BIAS)))
    });
    let counts = Counts {
        calls: total(CALLS),
        nanoseconds: total(NANOSECONDS),
        outcomes: (OUTCOMES..description.sizes_offset()).step_by(WORD as usize).map(word).collect(),
        sizes: sizes.collect(),
    };
    Ok((description, counts))
}
