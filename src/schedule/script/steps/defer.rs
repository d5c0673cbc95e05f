//! `defer 32 above 96 parallel`: an elimination's row updates wait for 32 pivots, while that concerns 96 elements of each.

use super::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Defer {
    pub pivots: i64,
    pub least_width: i64,
    /// Whether threads may share the product.
    pub is_parallel: bool,
    /// Whether the product keeps to the instructions that the compiler's flags name.
    pub is_base: bool,
}

impl Defer {
    pub const USUAL_PIVOTS: i64 = 32;
    pub const MOST_PIVOTS: i64 = 64;
    pub const USUAL_WIDTH: i64 = 64;
    const WIDEST: i64 = 1 << 20;

    /// With fewer, the blocks that are wide enough do not repay the first use of the scratch.
    pub fn least_pivots(&self) -> i64 {
        self.pivots + self.least_width * 3 / 2
    }
}

impl Transformation for Defer {
    const VERB: &str = "defer";
    const IS_SETTING: bool = true;

    fn parse(input: &mut Input) -> Parsed<Self> {
        let (pivots, least_width) = (number(input)?, clause(input, "above", number)?.unwrap_or(Self::USUAL_WIDTH));
        if !(2..=Self::MOST_PIVOTS).contains(&pivots) || !(1..=Self::WIDEST).contains(&least_width) {
            return token::refuse("`defer` takes from 2 to 64 pivots, above 1 to 1048576 elements");
        }
        let (is_parallel, is_base) = (token::has_keyword(input, "parallel")?, token::has_keyword(input, "base")?);
        Ok(Self { pivots, least_width, is_parallel, is_base })
    }

    fn apply(&self, _: Cursor, _: &Subject, _: &Line) -> Applied<Cursor> {
        illegal("it must be the only step of its script")
    }

    fn configure(&self, settings: &mut Settings) {
        settings.deferred = Some(*self);
    }
}

impl fmt::Display for Defer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, " {} above {}", self.pivots, self.least_width)?;
        let words = [(self.is_parallel, " parallel"), (self.is_base, " base")];
        words.into_iter().filter(|(is_set, _)| *is_set).try_for_each(|(_, word)| f.write_str(word))
    }
}
