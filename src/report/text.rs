//! Verdicts as `explain` prints them.

use super::{Estimates, Fate, Verdict, listed};
use crate::dispatch::Instructions;

const LABEL_WIDTH: usize = 10;

pub fn text(nests: &[Verdict], shows_loops: bool) -> String {
    if nests.is_empty() {
        return "no loop nests\n".into();
    }
    // LLVM's copies of one loop mostly share their verdict, and its partial ones only serve degenerate sizes.
    let texts =
        super::distinct(nests.iter().filter(|nest| !nest.partial_copy).map(|nest| paragraph(nest, shows_loops)));
    without_controls(&texts.join("\n"))
}

/// Names and lines come from the input, and must not drive the terminal.
pub fn without_controls(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() && letter != '\n', " ")
}

/// A nest's place and fate, and then lines under labels.
pub struct Paragraph {
    pub text: String,
}

impl Paragraph {
    pub fn new(nest: &Verdict) -> Self {
        let fate = if nest.verdict == Fate::Transformed { "transformed" } else { "left alone" };
        Self { text: format!("{}: {fate}\n", nest.place()) }
    }

    pub fn section(&mut self, mut label: &str, lines: impl IntoIterator<Item = String>) {
        for line in lines {
            self.text += &format!("  {:LABEL_WIDTH$}{line}\n", std::mem::take(&mut label));
        }
    }
}

fn paragraph(nest: &Verdict, shows_loops: bool) -> String {
    let (account, mut paragraph) = (&nest.account, Paragraph::new(nest));
    let mut section = |label: &str, lines: Vec<String>| paragraph.section(label, lines);
    section("why", Vec::from_iter(nest.reason.clone()));
    section("try", Vec::from_iter(nest.advice.clone()));
    section("script", account.script.iter().flat_map(|script| script.lines()).map(str::to_owned).collect());
    let has_wider = account.instruction_sets.iter().any(|set| set != Instructions::Base.word());
    section("sets", Vec::from_iter(has_wider.then(|| account.instruction_sets.join(", "))));
    let lanes =
        account.vector_width.map(|width| format!("{}{width} lanes", if account.scalable { "vscale x " } else { "" }));
    section("vectors", Vec::from_iter(lanes));
    let sides: Vec<_> =
        account.register_tile.iter().map(|side| format!("{} of {}", side.iterations, side.name)).collect();
    section("tile", Vec::from_iter((!sides.is_empty()).then(|| format!("{} at once, in registers", listed(&sides)))));
    section("guard", account.guard.clone());
    // A refusal's reason has its estimate.
    let gain = account.estimated_gain.filter(|_| nest.verdict == Fate::Transformed);
    section("gain", Vec::from_iter(gain.map(|gain| format!("about {gain:.1}x, by estimate"))));
    section("note", nest.notes.clone());
    section("cycles", nest.estimates.iter().flat_map(estimate_lines).collect());
    section(
        "loops",
        account.loops.iter().filter(|_| shows_loops).flat_map(|loops| loops.lines()).map(str::to_owned).collect(),
    );
    paragraph.text
}

fn estimate_lines(Estimates { sizes, original, candidates }: &Estimates) -> Vec<String> {
    let row = |cycles: Vec<Option<f64>>| {
        let each = cycles.into_iter().map(|cycles| cycles.map_or_else(|| "none".into(), |cycles| cycles.to_string()));
        each.collect::<Vec<_>>().join("; ")
    };
    let original = format!("{} for the original loops", row(original.iter().copied().map(Some).collect()));
    let mut lines = vec![format!("at {}", sizes.join("; ")), original];
    for candidate in candidates {
        // A blank line ends the heading.
        let steps = candidate.script.split_once("\n\n").map_or("", |(_, steps)| steps);
        lines.push(format!("{} for", row(candidate.cycles.clone())));
        lines.extend(steps.lines().map(|step| format!("  {step}")));
    }
    lines
}
