//! What became of each loop nest, as plain data, and the forms in which that is told.

pub mod code;
mod dot;
mod graph;
mod picture;
mod steps;
mod text;

use serde::{Deserialize, Serialize};

pub use dot::dot;
pub use graph::Graph;
pub use picture::Picture;
pub use steps::{Account, vectorized_loops};
pub use text::{Paragraph, text, without_controls};

/// Goes up when a key of the JSON form is removed or changes its meaning.
const FORMAT_VERSION: u32 = 1;

/// What became of one loop nest. Its keys are those of `explain --format json`.
#[derive(Clone, Default, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub function: String,
    pub symbol: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    /// The number of loops around the nest.
    pub depth: usize,
    /// It is LLVM's copy of a fuller nest, for when some of the inner loops do not run.
    pub partial_copy: bool,
    pub verdict: Fate,
    /// One sentence: what was done, or why nothing was.
    pub summary: String,
    pub reason: Option<String>,
    pub cause_file: Option<String>,
    pub cause_line: Option<u32>,
    pub advice: Option<String>,
    #[serde(flatten)]
    pub account: Account,
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub graph: Graph,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimates: Option<Estimates>,
}

/// The cycles of one run of a nest, at each of the sizes that `--estimate` names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimates {
    /// With the guessed values of those that were not named.
    pub sizes: Vec<String>,
    pub original: Vec<f64>,
    pub candidates: Vec<Estimated>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimated {
    /// A whole file's text.
    pub script: String,
    /// With the guard's. Nothing where the script leaves the sizes to the original loops.
    pub cycles: Vec<Option<f64>>,
}

#[derive(Clone, Copy, Default, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    Transformed,
    #[default]
    LeftAlone,
}

impl Verdict {
    /// Such as `solver.c:12 in sweep`.
    pub fn place(&self) -> String {
        match self.file.as_ref().zip(self.line) {
            Some((file, line)) => format!("{file}:{line} in {}", self.function),
            None => format!("a nest in {}", self.function),
        }
    }
}

pub fn json(nests: &[Verdict]) -> String {
    let report = serde_json::json!({ "version": FORMAT_VERSION, "nests": nests });
    format!("{report:#}\n")
}

/// Such as `a, b and c`.
pub(crate) fn listed(items: &[String]) -> String {
    match items {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    items.into_iter().for_each(|item| kept.extend((!kept.contains(&item)).then_some(item)));
    kept
}
