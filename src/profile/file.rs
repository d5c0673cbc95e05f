//! The file of one nest: two lines that describe it, and then counters, which running programs map and add to.
//!
//! Its name follows from its description. So every thread, process and run of one build finds the same counters, nothing
//! is left to write when a program ends, and a build that treats the nest otherwise gets a file of its own.

use serde::{Deserialize, Serialize};

use super::Source;
use crate::report::{Picture, Verdict};
use crate::scaffold::outcome::Check;
use crate::schedule::script::hash;
use crate::trials::Entry;

pub const EXTENSION: &str = "profile";
const FIRST_WORDS: &str = "polynest profile ";
const VERSION: u32 = 1;

pub const WORD: i64 = 8;
/// Threads spread the four counters below over this many cache lines.
pub const STRIPES: i64 = 32;
pub const STRIPE_BYTES: i64 = 64;
pub const CALLS: i64 = 0;
pub const NANOSECONDS: i64 = WORD;
pub const NEW_CODE_CALLS: i64 = 2 * WORD;
/// The timed calls that have started and not ended.
pub const UNFINISHED: i64 = 3 * WORD;
/// When the latest process to run the nest started, in nanoseconds of the calendar.
pub const RUN: i64 = STRIPES * STRIPE_BYTES;
/// A word for each check, and then two for each size.
pub const FAILURES: i64 = RUN + WORD;
/// A size's words are the greatest values of this less the size, and of this plus the size. So zero stands for none.
pub const SIZE_BIAS: i64 = 1 << 62;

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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<Entry>,
}

/// What the runs have added up.
#[derive(Clone, Debug)]
pub struct Counts {
    pub calls: u64,
    pub nanoseconds: u64,
    pub new_code_calls: u64,
    pub unfinished: u64,
    pub run: u64,
    /// For each of the description's checks.
    pub failures: Vec<u64>,
    pub sizes: Vec<Option<(i64, i64)>>,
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
        FAILURES + WORD * self.checks.len() as i64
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
        new_code_calls: total(NEW_CODE_CALLS),
        unfinished: total(UNFINISHED),
        run: word(RUN),
        failures: (FAILURES..description.sizes_offset()).step_by(WORD as usize).map(word).collect(),
        sizes: sizes.collect(),
    };
    Ok((description, counts))
}
