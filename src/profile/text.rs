//! The report as text, and the phrases that the page shares with it.

use super::summary::{Nest, Size};
use crate::report::{Fate, Paragraph, without_controls};

/// The text stops short of a long nest's last lines, which the page has.
const MOST_SOURCE_LINES: usize = 8;

pub fn text(nests: &[Nest]) -> String {
    without_controls(&nests.iter().map(paragraph).collect::<Vec<_>>().join("\n"))
}

fn paragraph(nest: &Nest) -> String {
    let mut paragraph = Paragraph::new(&nest.verdict);
    nest.facts().into_iter().for_each(|(label, lines)| paragraph.section(label, lines));
    let lines = nest.numbered_lines().take(MOST_SOURCE_LINES);
    paragraph.section("source", lines.map(|(number, line)| format!("{number:<4} {line}")));
    paragraph.text
}

pub(super) fn duration(seconds: f64) -> String {
    match seconds {
        1.0.. => format!("{seconds:.2} s"),
        0.001.. => format!("{:.1} ms", seconds * 1e3),
        _ => format!("{:.1} us", seconds * 1e6),
    }
}

fn calls(count: u64) -> String {
    format!("{count} call{}", if count == 1 { "" } else { "s" })
}

impl Nest {
    pub(super) fn numbered_lines(&self) -> impl Iterator<Item = (u64, &String)> {
        (self.verdict.line.unwrap_or(1).into()..).zip(&self.source)
    }

    /// Lines under labels.
    pub(super) fn facts(&self) -> Vec<(&'static str, Vec<String>)> {
        let inner = self.seconds - self.own_seconds;
        let inner =
            if inner > 0.0 { format!(", of which {} in the nests inside", duration(inner)) } else { String::new() };
        let new_code = format!("ran in {} of {}", self.new_code_calls, calls(self.calls));
        let failures = self.guard_failures.iter().map(|it| format!("in {}: {}", calls(it.calls), it.check));
        let size = |Size { name, least, greatest }: &Size| match least == greatest {
            true => format!("{name} = {least}"),
            false => format!("{name} = {least} to {greatest}"),
        };
        let sizes = self.sizes.iter().map(size).reduce(|all, next| format!("{all}, {next}"));
        let script = self.verdict.account.script.iter().flat_map(|script| script.lines());
        let mut facts = vec![
            ("time", vec![format!("{} in {}{inner}", duration(self.seconds), calls(self.calls))]),
            ("new code", Vec::from_iter((self.verdict.verdict == Fate::Transformed).then_some(new_code))),
            ("not true", failures.collect()),
            ("sizes", Vec::from_iter(sizes)),
            ("why", Vec::from_iter(self.verdict.reason.clone())),
            ("try", Vec::from_iter(self.verdict.advice.clone())),
            ("script", script.map(str::to_owned).collect()),
        ];
        facts.retain(|(_, lines)| !lines.is_empty());
        facts
    }
}
