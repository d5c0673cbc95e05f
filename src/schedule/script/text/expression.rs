//! Numbers and conditions as a script writes them. One grammar has both, so a bracket needs no second reading.

use std::fmt;

use super::token::{
    Input, Name, Parsed, comes_next, expected, has_keyword, has_sign, joined, name, nested, number, refuse, sign, word,
};
use winnow::Parser;

/// Bounds the depth of an expression, and so of every walk over it.
const MOST_OPERANDS: usize = 1000;

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Expr {
    /// Never negative.
    Number(i64),
    Name(Name),
    Negated(Box<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
    Call(Function, Vec<Expr>),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Operator {
    Or,
    And,
    AtMost,
    AtLeast,
    Equal,
    Unequal,
    Less,
    Greater,
    Add,
    Subtract,
    Multiply,
    /// Rounds down.
    Divide,
    Modulo,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Function {
    Min,
    Max,
    /// The product of lengths, of which a negative one counts as zero.
    Volume,
    /// The last position of a tile.
    Last,
}

/// With its level of precedence. A sign comes before any that it starts with.
pub const OPERATORS: [(Operator, &str, u8); 13] = [
    (Operator::Or, "or", 0),
    (Operator::And, "and", 1),
    (Operator::AtMost, "<=", 2),
    (Operator::AtLeast, ">=", 2),
    (Operator::Equal, "==", 2),
    (Operator::Unequal, "!=", 2),
    (Operator::Less, "<", 2),
    (Operator::Greater, ">", 2),
    (Operator::Add, "+", 3),
    (Operator::Subtract, "-", 3),
    (Operator::Multiply, "*", 4),
    (Operator::Divide, "/", 4),
    (Operator::Modulo, "%", 4),
];
const OPERAND: u8 = 5;
pub const FUNCTIONS: [(Function, &str); 4] =
    [(Function::Min, "min"), (Function::Max, "max"), (Function::Volume, "volume"), (Function::Last, "last")];

impl Expr {
    pub fn join(self, operator: Operator, right: Self) -> Self {
        Self::Binary(operator, Box::new([self, right]))
    }

    /// The operands joined from the left; nothing if there are none.
    pub fn chain(operator: Operator, operands: impl IntoIterator<Item = Self>) -> Option<Self> {
        operands.into_iter().reduce(|left, right| left.join(operator, right))
    }

    /// The comparison that holds where this one does not.
    pub fn opposite(self) -> Self {
        use Operator::*;
        let Self::Binary(operator, sides) = self else { return self };
        let pairs =
            [(AtLeast, Less), (AtMost, Greater), (Equal, Unequal)].into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
        Self::Binary(pairs.into_iter().find(|pair| pair.0 == operator).map_or(operator, |pair| pair.1), sides)
    }

    pub fn parse(input: &mut Input) -> Parsed<Self> {
        at_level(input, 0)
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, least_level: u8) -> fmt::Result {
        match self {
            Self::Number(value) => write!(f, "{value}"),
            Self::Name(name) => f.write_str(name),
            Self::Negated(inner) => f.write_str("-").and_then(|()| inner.write(f, OPERAND)),
            Self::Call(function, arguments) => {
                write!(f, "{}({})", FUNCTIONS[*function as usize].1, joined(arguments, ", "))
            }
            Self::Binary(operator, sides) => {
                let (_, text, level) = OPERATORS[*operator as usize];
                let [open, close] = if level < least_level { ["(", ")"] } else { ["", ""] };
                f.write_str(open)?;
                sides[0].write(f, level)?;
                if *operator == Operator::Multiply { f.write_str(text) } else { write!(f, " {text} ") }?;
                sides[1].write(f, level + 1)?;
                f.write_str(close)
            }
        }
    }
}

impl From<i64> for Expr {
    fn from(value: i64) -> Self {
        let magnitude = Self::Number(value.saturating_abs());
        if value < 0 { Self::Negated(Box::new(magnitude)) } else { magnitude }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, 0)
    }
}

fn at_level(input: &mut Input, level: u8) -> Parsed<Expr> {
    if level == OPERAND {
        return operand(input);
    }
    let mut left = at_level(input, level + 1)?;
    while let Some(operator) = operator(input, level)? {
        left = left.join(operator, at_level(input, level + 1)?);
    }
    Ok(left)
}

fn operator(input: &mut Input, level: u8) -> Parsed<Option<Operator>> {
    for (operator, text, _) in OPERATORS.into_iter().filter(|entry| entry.2 == level) {
        if if text.starts_with(char::is_alphabetic) { has_keyword(input, text)? } else { has_sign(input, text)? } {
            return Ok(Some(operator));
        }
    }
    Ok(None)
}

fn operand(input: &mut Input) -> Parsed<Expr> {
    input.state.operands += 1;
    if input.state.operands > MOST_OPERANDS {
        return refuse("the line is past the limit of 1000 operands");
    }
    if has_sign(input, "-")? {
        return nested(input, operand).map(|inner| Expr::Negated(Box::new(inner)));
    }
    if has_sign(input, "(")? {
        let inner = nested(input, Expr::parse)?;
        return sign(input, ")", "`)`").map(|()| inner);
    }
    if comes_next(input, word.verify(|word: &str| word.starts_with(char::is_numeric)))? {
        return number(input).map(Expr::Number);
    }
    let name = name.context(expected("a name or a number")).parse_next(input)?;
    if !has_sign(input, "(")? {
        return Ok(Expr::Name(name));
    }
    let Some(&(function, _)) = FUNCTIONS.iter().find(|(_, own)| own.eq_ignore_ascii_case(&name)) else {
        return refuse("the functions are min, max, volume and last");
    };
    let mut arguments = vec![nested(input, Expr::parse)?];
    while has_sign(input, ",")? {
        arguments.push(nested(input, Expr::parse)?);
    }
    sign(input, ")", "`,` or `)`").map(|()| Expr::Call(function, arguments))
}
