//! The report as one page of HTML that needs no other file.

use minijinja::{Environment, Value, context};

use super::summary::Nest;
use super::text::duration;
use crate::report::Fate;

/// The chart has a bar for so many nests, and so many of the entries start open.
const MOST_BARS: usize = 30;
const OPEN_ENTRIES: usize = 5;

pub fn page(nests: &[Nest]) -> String {
    let longest = nests.iter().map(|nest| nest.seconds).fold(f64::MIN_POSITIVE, f64::max);
    let entries: Vec<_> = nests.iter().map(|nest| entry(nest, longest)).collect();
    let values = context! { nests => entries, most_bars => MOST_BARS, open_entries => OPEN_ENTRIES };
    // The name's ending makes the library escape every value.
    let page = Environment::new().render_named_str("report.html", include_str!("page.html"), values);
    page.expect("the template uses only what an entry has") + "\n"
}

fn entry(nest: &Nest, longest: f64) -> Value {
    let verdict = &nest.verdict;
    let is_cause = |line| verdict.cause_file == verdict.file && verdict.cause_line.map(u64::from) == Some(line);
    let line = |(number, text): (u64, &String)| {
        let own = verdict.graph.statements.iter().enumerate().filter(|(_, it)| it.line.map(u64::from) == Some(number));
        let statements: Vec<_> = own.map(|(at, _)| format!("S{at}")).collect();
        context! { number, text, statements, cause => verdict.reason.as_ref().filter(|_| is_cause(number)) }
    };
    let (kind, fate) = match verdict.verdict {
        Fate::LeftAlone => ("alone", "left alone"),
        Fate::Transformed if nest.new_code_calls == 0 => ("idle", "new code never ran"),
        Fate::Transformed => ("new", "transformed"),
    };
    let percent = |seconds: f64| format!("{:.2}", 100.0 * seconds / longest);
    context! {
        kind,
        fate,
        place => verdict.place(),
        time => duration(nest.seconds),
        own_share => percent(nest.own_seconds),
        inner_share => percent(nest.seconds - nest.own_seconds),
        facts => nest.facts(),
        lines => nest.numbered_lines().map(line).collect::<Vec<_>>(),
        picture => nest.picture,
    }
}
