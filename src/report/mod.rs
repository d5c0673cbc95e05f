//! Verdicts, and the remarks that tell them.

use crate::llvm::{Analyses, Block, Location, RemarkKind};

/// What became of one loop nest.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub location: Option<Location>,
    pub header: Block,
    pub is_transformed: bool,
    /// One sentence: what was done, or why nothing was.
    pub summary: String,
    /// The new loops and their vector plans, and any notes on them.
    pub details: Vec<String>,
}

impl Verdict {
    pub fn emit(&self, analyses: &Analyses) {
        let (kind, name) =
            if self.is_transformed { (RemarkKind::Passed, c"Transformed") } else { (RemarkKind::Missed, c"LeftAlone") };
        analyses.remark(kind, name, self.location, self.header, &self.summary);
        for detail in &self.details {
            analyses.remark(RemarkKind::Analysis, c"Plan", self.location, self.header, detail);
        }
    }
}
