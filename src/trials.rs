//! What the tuner and the pass say to each other.
//!
//! The tuner writes a `Round` for each build. The pass gives a nest that the round names several candidate scripts at once,
//! beside its usual code, and a variable of the run's environment says whose turn it is. What the pass has built goes back
//! as an `Entry` in the nest's profile, so it always describes the program that has run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::dispatch::Instructions;
use crate::profile::Size;
use crate::schedule::script::hash;

const SEAL: &str = "# Written by polynest tune, which leaves it alone once it is edited. Checksum ";

#[derive(Clone, Default, Debug, Serialize, Deserialize)]
pub struct Round {
    /// Tells its builds from those of every other round.
    pub stamp: String,
    /// The widest set that the runs can use.
    pub instructions: Instructions,
    /// By the nests' keys.
    pub wishes: BTreeMap<String, Wish>,
}

#[derive(Clone, Default, Debug, Serialize, Deserialize)]
pub struct Wish {
    pub sizes: Vec<Size>,
    /// The steps of the candidates that are to be built in any case, and how many others are.
    pub returning: Vec<String>,
    pub places: usize,
    pub waiting: Vec<Candidate>,
    /// Those whose variations are wanted. `None` stands for the usual script.
    pub parents: Vec<Option<Candidate>>,
    /// The number of the next search to try, if more are wanted.
    pub next_search: Option<u32>,
    /// The hashes of the steps that are not to be proposed again.
    pub known: Vec<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    pub steps: String,
    /// Its time over that of the usual code, as measured or else as expected.
    pub share: f64,
}

/// Only a nest whose usual code a script could replace has one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub stamp: String,
    /// Tells the nest from all others for as long as its model stays the same.
    pub key: String,
    pub fingerprint: u32,
    /// A hash of what else its times depend on: its statements, its usual scripts, the processor and the flags.
    pub circumstances: u32,
    /// The name for its script's file, without the ending.
    pub stem: String,
    /// The file that a build system has to take for changed, to compile it again.
    pub source: Option<PathBuf>,
    pub lineup: Option<Lineup>,
}

#[derive(Clone, Default, Debug, Serialize, Deserialize)]
pub struct Lineup {
    pub contestants: Vec<Contestant>,
    pub waiting: Vec<Candidate>,
    /// What the wish's `known` has grown to.
    pub known: Vec<u32>,
    /// How many of its parents have had all their variations proposed.
    pub varied: usize,
    pub next_search: Option<u32>,
    /// The steps that polynest has failed on, each with its message.
    pub faults: Vec<(String, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contestant {
    pub turn: i64,
    pub candidate: Candidate,
    /// A whole file's text, with the usual versions for the sizes that the runs have not had.
    pub script: String,
}

/// The turns that are no candidate's number. Any lower one is the usual code after a delay of so many steps.
pub const USUAL_TURN: i64 = 0;
pub const ORIGINAL_TURN: i64 = -1;

pub fn turn_variable(key: &str) -> String {
    format!("POLYNEST_TURN_{:08X}", hash(key))
}

/// The pass adds to this file the sources that it has put probes into, one line of JSON each.
pub fn sources_file(round: &Path) -> PathBuf {
    round.with_extension("sources")
}

/// Marks a script as the tuner's own.
pub fn sealed(script: &str) -> String {
    format!("{SEAL}{:08x}\n{script}", checksum(script))
}

/// Whether nobody has edited a file since the tuner wrote it.
pub fn is_sealed(text: &str) -> bool {
    let parts = text.trim_start_matches('\u{feff}').strip_prefix(SEAL).and_then(|rest| rest.split_once('\n'));
    parts.is_some_and(|(sum, script)| u32::from_str_radix(sum.trim(), 16) == Ok(checksum(script)))
}

/// A checkout may change the line ends.
fn checksum(script: &str) -> u32 {
    hash(&script.lines().collect::<Vec<_>>().join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_edit_breaks_a_seal() {
        let text = sealed("nest f#0\ntile i 8\n");
        assert!(is_sealed(&text) && is_sealed(&text.replace('\n', "\r\n")));
        assert!(!is_sealed(&text.replace("i 8", "i 9")) && !is_sealed(&format!("{text}# mine\n")));
        assert!(!is_sealed("nest f#0\ntile i 8\n"));
    }
}
