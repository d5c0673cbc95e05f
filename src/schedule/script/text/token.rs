//! The words of a script. Each parser skips the spaces and the comment in front of it, but no line end.

use std::fmt;
use std::sync::Arc;

use winnow::ascii::digit1;
use winnow::combinator::{alt, delimited, eof, opt, peek, preceded, repeat};
use winnow::error::{ContextError, StrContext, StrContextValue};
use winnow::stream::Location;
use winnow::token::{none_of, one_of, take_till, take_while};
use winnow::{LocatingSlice, Parser, Stateful};

use crate::schedule::script::names::TILE_SUFFIX;

/// Brackets and blocks may nest this deep.
const DEEPEST: usize = 64;
/// The words that end a list of names.
pub const RESERVED: [&str; 6] = ["and", "at", "in", "inside", "or", "when"];

pub type Input<'t> = Stateful<LocatingSlice<&'t str>, State<'t>>;
pub type Parsed<T> = winnow::Result<T>;

#[derive(Clone, Debug)]
pub struct State<'t> {
    /// The offsets of the text's line ends.
    pub line_ends: &'t [usize],
    pub depth: usize,
    /// The operands so far in this line.
    pub operands: usize,
    /// Names, each with the one to read in its place.
    pub renames: &'t [(String, String)],
}

/// A loop, a statement, an array or a size.
pub type Name = Arc<str>;

/// The number of a line. Where a step stands is no part of what it says, so all compare equal.
#[derive(Clone, Copy, Default, Debug, Eq)]
pub struct At(pub usize);

impl PartialEq for At {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

pub fn line_number(input: &Input) -> At {
    At(input.state.line_ends.partition_point(|&end| end < input.current_token_start()) + 1)
}

pub fn expected(what: &'static str) -> StrContext {
    StrContext::Expected(StrContextValue::Description(what))
}

/// Fails with a whole sentence.
pub fn refuse<T>(sentence: &'static str) -> Parsed<T> {
    let mut error = ContextError::new();
    error.push(StrContext::Label(sentence));
    Err(error)
}

pub fn spaces(input: &mut Input) -> Parsed<()> {
    take_while(0.., |letter: char| letter.is_whitespace() && letter != '\n').void().parse_next(input)
}

fn blank(input: &mut Input) -> Parsed<()> {
    (spaces, opt(('#', take_till(0.., '\n')))).void().parse_next(input)
}

/// Any number of line ends.
pub fn breaks(input: &mut Input) -> Parsed<()> {
    input.state.operands = 0;
    (repeat::<_, _, (), _, _>(0.., (blank, one_of(['\n', ';']))), blank).void().parse_next(input)
}

pub fn end_of_line(input: &mut Input) -> Parsed<()> {
    let end = alt((eof.void(), one_of(['\n', ';', '}']).void()));
    peek(preceded(blank, end)).context(expected("the end of the line")).parse_next(input)
}

pub fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

pub fn word<'t>(input: &mut Input<'t>) -> Parsed<&'t str> {
    preceded(blank, take_while(1.., is_in_word)).parse_next(input)
}

/// Takes a keyword, in any letter case, if it comes next.
pub fn has_keyword(input: &mut Input, keyword: &str) -> Parsed<bool> {
    Ok(opt(word.verify(|found: &str| found.eq_ignore_ascii_case(keyword))).parse_next(input)?.is_some())
}

/// Takes a sign if it comes next.
pub fn has_sign(input: &mut Input, sign: &str) -> Parsed<bool> {
    Ok(opt(preceded(blank, sign)).parse_next(input)?.is_some())
}

pub fn sign(input: &mut Input, sign: &str, description: &'static str) -> Parsed<()> {
    preceded(blank, sign).void().context(expected(description)).parse_next(input)
}

/// What follows a keyword, if that comes next.
pub fn clause<T>(input: &mut Input, keyword: &str, rest: impl FnOnce(&mut Input) -> Parsed<T>) -> Parsed<Option<T>> {
    has_keyword(input, keyword)?.then(|| rest(input)).transpose()
}

pub fn name(input: &mut Input) -> Parsed<Name> {
    let is_name = |word: &str| {
        !word.starts_with(char::is_numeric) && !RESERVED.iter().any(|taken| taken.eq_ignore_ascii_case(word))
    };
    let found = word.verify(is_name).context(expected("a name")).parse_next(input)?;
    // A tile is called after its loop, and a function is followed by its bracket.
    let (stem, suffix) = found.split_at(found.find(TILE_SUFFIX).unwrap_or(found.len()));
    let renamed = input.state.renames.iter().find(|(old, _)| old == stem && !input.starts_with('('));
    Ok(renamed.map_or_else(|| found.into(), |(_, new)| format!("{new}{suffix}").into()))
}

pub fn number(input: &mut Input) -> Parsed<i64> {
    preceded(blank, digit1).parse_to().context(expected("a whole number of at most 18 digits")).parse_next(input)
}

pub fn comes_next<'t, T>(input: &mut Input<'t>, parser: impl Parser<Input<'t>, T, ContextError>) -> Parsed<bool> {
    Ok(opt(peek(parser)).parse_next(input)?.is_some())
}

/// Items that each start with a name. The commas between them may be left out.
pub fn list<T>(input: &mut Input, mut item: impl FnMut(&mut Input) -> Parsed<T>) -> Parsed<Vec<T>> {
    let mut items = vec![item(input)?];
    while opt((blank, ',', breaks)).parse_next(input)?.is_some() || comes_next(input, name)? {
        items.push(item(input)?);
    }
    Ok(items)
}

pub fn nested<T>(input: &mut Input, inner: impl FnOnce(&mut Input) -> Parsed<T>) -> Parsed<T> {
    if input.state.depth == DEEPEST {
        return refuse("brackets and blocks nest past the limit of 64");
    }
    input.state.depth += 1;
    let parsed = inner(input);
    input.state.depth -= 1;
    parsed
}

fn is_bare(letter: char) -> bool {
    !letter.is_whitespace() && !"#\";".contains(letter)
}

/// The name of a function or a file: a run of anything but spaces, or any text in quotes.
pub fn free_text(input: &mut Input) -> Parsed<String> {
    let letter = alt((preceded('\\', one_of(['\\', '"'])), none_of(['\\', '"', '\n'])));
    let either = alt((delimited('"', repeat(0.., letter), '"'), take_while(1.., is_bare).map(String::from)));
    preceded(blank, either).context(expected("a name")).parse_next(input)
}

pub struct FreeText<'t>(pub &'t str);

impl fmt::Display for FreeText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match !self.0.is_empty() && self.0.chars().all(is_bare) {
            true => f.write_str(self.0),
            false => write!(f, "\"{}\"", self.0.replace('\\', "\\\\").replace('"', "\\\"")),
        }
    }
}

pub fn joined<T: fmt::Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// A clause that may be absent, with the space in front of it.
pub fn optional(keyword: &str, value: Option<impl fmt::Display>) -> String {
    value.map(|value| format!(" {keyword} {value}")).unwrap_or_default()
}
