//! A whole script as data, with its parser and its printer. Neither needs a model.

use std::fmt::{self, Write};

use winnow::combinator::eof;
use winnow::error::{ContextError, StrContext};
use winnow::stream::Stream;
use winnow::{LocatingSlice, Parser, Stateful};

use super::heading::Heading;
use super::steps::{Line, Settings, Step};
use super::text::expression::Expr;
use super::text::token::{
    At, Input, Parsed, State, breaks, comes_next, end_of_line, has_keyword, has_sign, line_number, nested, refuse,
    sign, word,
};

pub const EXTENSION: &str = ".schedule";
pub const LARGEST_FILE: usize = 256 << 10;
const MOST_VERSIONS: usize = 16;
const LONGEST_QUOTE: usize = 40;
const INDENT: &str = "  ";

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Script {
    pub at: At,
    pub heading: Heading,
    /// The first whose condition holds runs, and otherwise the original loops.
    /// Only the last may lack a condition, and those that ask for threads or instructions.
    pub versions: Vec<Version>,
}

#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub struct Version {
    pub at: At,
    pub condition: Option<Expr>,
    pub lines: Vec<Line>,
}

#[derive(Debug)]
pub struct Malformed {
    pub line: usize,
    pub cause: String,
}

impl Version {
    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        self.lines.iter().for_each(|line| line.step.configure(&mut settings));
        settings
    }

    /// Its lines as text, without its condition.
    pub fn steps(&self) -> String {
        body_text(&[Self { lines: self.lines.clone(), ..Self::default() }])
    }

    pub fn from_steps(steps: &str) -> Option<Self> {
        Script::parse_all(&format!("nest any#0\n{steps}")).ok()?.pop()?.versions.pop()
    }

    /// Adds to the condition.
    pub fn require(&mut self, conditions: impl IntoIterator<Item = Expr>) {
        self.condition = Expr::chain(super::Operator::And, self.condition.take().into_iter().chain(conditions));
    }
}

impl Script {
    /// The scripts of one file.
    pub fn parse_all(text: &str) -> Result<Vec<Self>, Malformed> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let line_ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
        let state = State { line_ends: &line_ends, depth: 0, operands: 0, renames: &[] };
        let mut input = Stateful { input: LocatingSlice::new(text.as_str()), state };
        scripts(&mut input).map_err(|error| Malformed { line: line_number(&input).0, cause: wording(&error, &input) })
    }

    pub fn has_threads(&self) -> bool {
        fn any(lines: &[Line]) -> bool {
            lines.iter().any(|line| matches!(line.step, Step::Parallel(_) | Step::Wavefront(_)) || any(&line.block))
        }
        let has_parallel_product = |version: &Version| version.settings().deferred.is_some_and(|it| it.is_parallel);
        self.versions.iter().any(|version| any(&version.lines) || has_parallel_product(version))
    }
}

fn wording(error: &ContextError, input: &Input) -> String {
    let rest = input.peek_finish().lines().next().unwrap_or_default();
    let rest: String = rest.trim().chars().take(LONGEST_QUOTE).flat_map(char::escape_debug).collect();
    let found = if rest.is_empty() { "the end of the line".into() } else { format!("`{rest}`") };
    match error.context().last() {
        Some(StrContext::Label(sentence)) => (*sentence).into(),
        Some(StrContext::Expected(what)) => format!("expected {what}, found {found}"),
        _ => format!("{found} is no step; the steps are {}", Step::VERBS.join(", ")),
    }
}

fn scripts(input: &mut Input) -> Parsed<Vec<Script>> {
    let mut scripts = Vec::new();
    breaks(input)?;
    while !comes_next(input, eof)? {
        let at = line_number(input);
        if !has_keyword(input, "nest")? {
            return refuse(match has_sign(input, "}")? {
                true => "this `}` closes no block",
                false => "a script starts with a line such as `nest product#0`",
            });
        }
        scripts.push(Script { at, heading: Heading::parse(input)?, versions: versions(input, at)? });
    }
    Ok(scripts)
}

fn starts_with(input: &mut Input, keywords: &[&str]) -> Parsed<bool> {
    comes_next(input, word.verify(|word: &str| keywords.iter().any(|own| own.eq_ignore_ascii_case(word))))
}

fn versions(input: &mut Input, heading: At) -> Parsed<Vec<Version>> {
    const OPENINGS: [&str; 2] = ["when", "otherwise"];
    let mut versions = Vec::new();
    if !starts_with(input, &OPENINGS)? {
        versions.push(Version { at: heading, condition: None, lines: lines(input)? });
    }
    let base = Settings::default();
    while starts_with(input, &OPENINGS)? {
        if versions.last().is_some_and(|last| last.condition.is_none() && !last.settings().may_give_way_to(&base)) {
            return refuse("the steps above hold at all sizes; put `when` before them, or this version above them");
        }
        if versions.len() == MOST_VERSIONS {
            return refuse("the script is past the limit of 16 versions");
        }
        let at = line_number(input);
        let condition = word(input)?.eq_ignore_ascii_case("when").then(|| Expr::parse(input)).transpose()?;
        (end_of_line, breaks).parse_next(input)?;
        versions.push(Version { at, condition, lines: lines(input)? });
    }
    Ok(versions)
}

fn lines(input: &mut Input) -> Parsed<Vec<Line>> {
    let mut found = Vec::new();
    while !(comes_next(input, eof)? || comes_next(input, '}')? || starts_with(input, &["when", "otherwise", "nest"])?) {
        let (at, step) = (line_number(input), Step::parse(input)?);
        let mut block = Vec::new();
        if step.takes_block() && comes_next(input, (breaks, '{'))? {
            (breaks, '{', breaks).parse_next(input)?;
            block = nested(input, lines)?;
            sign(input, "}", "`}`")?;
        }
        (end_of_line, breaks).parse_next(input)?;
        found.push(Line { at, step, block });
    }
    Ok(found)
}

/// The same versions with the second name of each pair in place of the first. The parser knows which words are names.
pub fn renamed(all: &[Version], renames: &[(String, String)]) -> Option<Vec<Version>> {
    let (text, state) = (body_text(all), State { line_ends: &[], depth: 0, operands: 0, renames });
    versions(&mut Stateful { input: LocatingSlice::new(text.as_str()), state }, At::default()).ok()
}

/// What follows a script's heading.
pub fn body_text(versions: &[Version]) -> String {
    let mut text = String::new();
    for version in versions {
        let opening = version.condition.as_ref().map(|condition| format!("when {condition}\n"));
        let opening = opening.or_else(|| (versions.len() > 1).then(|| "otherwise\n".into()));
        text += opening.as_deref().unwrap_or_default();
        write_lines(&mut text, &version.lines, opening.iter().count()).expect("writing to memory succeeds");
    }
    text
}

fn write_lines(text: &mut String, lines: &[Line], depth: usize) -> fmt::Result {
    let indent = INDENT.repeat(depth);
    for Line { step, block, .. } in lines {
        writeln!(text, "{indent}{step}{}", if block.is_empty() { "" } else { " {" })?;
        if !block.is_empty() {
            write_lines(text, block, depth + 1)?;
            writeln!(text, "{indent}}}")?;
        }
    }
    Ok(())
}

impl fmt::Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.heading, body_text(&self.versions))
    }
}
