//! Parses a model line by line, and the parts of a line that `syntax` cannot describe.

use std::rc::Rc;
use std::str::FromStr;

use rustc_hash::FxHashMap;
use winnow::ascii::{dec_int, dec_uint, digit1, hex_uint, space0, take_escaped};
use winnow::combinator::{alt, delimited, eof, not, opt, preceded, repeat, separated, separated_pair};
use winnow::error::ContextError;
use winnow::token::{any, none_of, one_of, rest, take_while};
use winnow::{Parser, Result, Stateful};

use super::print::{implied_type, is_word_part};
use crate::math::{Affine, Bound, Constraint, LoopId, ParamId, Polyhedron, Var};
use crate::plain::{BlockRef, Constant, Intrinsic, Literal, Location, LocationRef, LoopRef, Scalar, ValueRef};
use crate::scop::{
    Access, Array, ArrayId, Body, Node, NodeId, Param, Region, Scop, Source, SourceLoop, Statement, Trace,
};

pub type Input<'t, 's> = Stateful<&'t str, &'s mut Labels>;

pub trait Parse: Sized {
    fn parse(input: &mut Input) -> Result<Self>;
}

/// What the words of a model stand for.
#[derive(Default, Debug)]
pub struct Labels {
    vars: FxHashMap<String, Var>,
    arrays: FxHashMap<String, ArrayId>,
    nodes: FxHashMap<String, NodeId>,
    element_bytes: Vec<i64>,
    file: &'static str,
    /// The length of the rest of the line at the furthest token that was tried, which is where a mistake is.
    least_rest: usize,
}

impl FromStr for Scop {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut labels = Labels::default();
        let mut lines: Vec<_> = text.lines().map(str::trim).zip(1..).collect();
        lines
            .iter()
            .try_for_each(|&(line, number)| labels.declare(line).map_err(|it| format!("line {number}: {it}")))?;
        // Locations rest on the region, and accesses on their arrays.
        lines.sort_by_key(|(line, _)| !line.starts_with("region") && !line.starts_with("array"));

        let region = Region { entry: BlockRef(0), blocks: Vec::new(), exit: BlockRef(0), location: None };
        let (params, stages, context, loops, arrays, statements, live_outs, trace) = Default::default();
        let (assumes_step, assumes_capacity) = (false, false);
        let mut scop = Self {
            region,
            params,
            stages,
            context,
            loops,
            arrays,
            statements,
            live_outs,
            trace,
            assumes_step,
            other_strides: Vec::new(),
            assumes_capacity,
        };
        let mut trace = Trace::default();
        for (text, number) in lines {
            labels.least_rest = text.len();
            let mut input = Input { input: text, state: &mut labels };
            let is_blank = end(&mut input).is_ok();
            if !is_blank && line(&mut input, &mut scop, &mut trace).and_then(|()| end(&mut input)).is_err() {
                let (read, unread) = text.split_at(text.len() - labels.least_rest);
                return Err(format!("line {number}: cannot read `{unread}` after `{}`", read.trim_end()));
            }
        }
        Ok(Self { trace: trace.into(), ..scop })
    }
}

impl Labels {
    /// A line may use a label that a later one declares.
    fn declare(&mut self, line: &str) -> Result<(), String> {
        let mut words = line.split([' ', '\t', ':', '=']).filter(|word| !word.is_empty());
        let (Some(kind), Some(label)) = (words.next(), words.next()) else { return Ok(()) };
        let params = self.vars.values().filter(|var| var.is_param()).count();
        let is_new = match kind {
            "param" => self.vars.insert(label.into(), Var::Param(ParamId(params))).is_none(),
            "loop" => self.vars.insert(label.into(), Var::Iter(LoopId(self.vars.len() - params))).is_none(),
            "array" => self.arrays.insert(label.into(), ArrayId(self.arrays.len())).is_none(),
            _ => true,
        };
        if is_new { Ok(()) } else { Err(format!("{label} is declared twice")) }
    }
}

fn end(input: &mut Input) -> Result<()> {
    spaced(alt((eof.void(), ('#', rest).void()))).parse_next(input)
}

fn line(input: &mut Input, scop: &mut Scop, trace: &mut Trace) -> Result<()> {
    let or_label = |name: String, label: &str| if name.is_empty() { label.to_owned() } else { name };
    let start = input.input;
    match opt(word).parse_next(input)?.unwrap_or_default() {
        "region" => {
            scop.region = Parse::parse(input)?;
            input.state.file = scop.region.location.map_or("", |start| start.file);
        }
        "param" => {
            let (label, ty) = separated_pair(word, token(":"), Scalar::parse).parse_next(input)?;
            let source = option::<Option<_>>("=", input)?.unwrap_or(Source::Outside(ValueRef(scop.params.len())));
            scop.params.push(Param { name: or_label(option("named", input)?, label), ty, source });
        }
        "loop" => {
            let (label, own) = (word, SourceLoop::parse).parse_next(input)?;
            scop.loops.push(SourceLoop { name: or_label(own.name, label), ..own });
        }
        "array" => {
            let (label, own) = (word, Array::parse).parse_next(input)?;
            input.state.element_bytes.push(own.element_bytes);
            scop.arrays.push(Array { name: or_label(own.name, label), ..own });
        }
        "stage" => scop.stages.push(Parse::parse(input)?),
        "context" => scop.context = Parse::parse(input)?,
        "stride" => scop.other_strides.push(Parse::parse(input)?),
        "assumes" if flag("step", input)? => scop.assumes_step = true,
        "assumes" if flag("capacity", input)? => scop.assumes_capacity = true,
        "statement" => {
            let (loops, domain, location) = (Parse::parse(input)?, Parse::parse(input)?, option("at", input)?);
            input.state.nodes.clear();
            scop.statements.push(Statement { loops, domain, body: Body::default(), location });
        }
        "live_out" => scop.live_outs.push(Parse::parse(input)?),
        "traced" => trace.accesses.push(Parse::parse(input)?),
        "temporary" => trace.temporaries.push(Parse::parse(input)?),
        "restored" => trace.restored.push(Parse::parse(input)?),
        "preloaded" => trace.preloaded.push(Parse::parse(input)?),
        "start" => trace.starts.push(Parse::parse(input)?),
        "branch" => trace.branches.push(Parse::parse(input)?),
        _ => {
            input.input = start;
            node(input, &mut scop.statements.last_mut().ok_or_else(ContextError::new)?.body)?;
        }
    }
    Ok(())
}

fn node(input: &mut Input, body: &mut Body) -> Result<()> {
    let label = opt(delimited(token("%"), word, token("="))).parse_next(input)?;
    let op = Parse::parse(input)?;
    let operands: Vec<_> = repeat(0.., NodeId::parse).parse_next(input)?;
    let ty = option::<Option<_>>(":", input)?.or(implied_type(&op, &operands, body)).ok_or_else(ContextError::new)?;
    let (fast_math, when, sequence) = (option("fast", input)?, option("when", input)?, option("sequence", input)?);
    let id = body.push(Node { op, operands, ty, fast_math, when, sequence, location: option("at", input)? });
    input.state.nodes.extend(label.map(|label| (label.to_owned(), id)));
    Ok(())
}

fn spaced<'t, 's, T>(
    mut parser: impl Parser<Input<'t, 's>, T, ContextError>,
) -> impl Parser<Input<'t, 's>, T, ContextError> {
    move |input: &mut Input<'t, 's>| {
        space0.parse_next(input)?;
        input.state.least_rest = input.state.least_rest.min(input.input.len());
        parser.parse_next(input)
    }
}

/// A sign, or a whole word.
pub fn token<'t, 's>(text: &'static str) -> impl Parser<Input<'t, 's>, (), ContextError> {
    let runs_on = one_of(move |next| text.ends_with(is_word_part) && is_word_part(next));
    spaced((text, not(runs_on)).void())
}

pub fn flag(keyword: &'static str, input: &mut Input) -> Result<bool> {
    Ok(opt(token(keyword)).parse_next(input)?.is_some())
}

pub fn option<T: Parse + Default>(keyword: &'static str, input: &mut Input) -> Result<T> {
    if flag(keyword, input)? { T::parse(input) } else { Ok(T::default()) }
}

fn word<'t>(input: &mut Input<'t, '_>) -> Result<&'t str> {
    spaced((opt('@'), take_while(1.., is_word_part)).take()).parse_next(input)
}

fn labelled<T: Copy>(input: &mut Input, table: fn(&Labels) -> &FxHashMap<String, T>) -> Result<T> {
    let label = word(input)?;
    table(input.state).get(label).copied().ok_or_else(ContextError::new)
}

fn numbered(letter: char, input: &mut Input) -> Result<usize> {
    spaced(preceded(letter, dec_uint)).parse_next(input)
}

fn enclosed<'t, 's, T>(
    [open, close]: [&'static str; 2],
    inner: impl Parser<Input<'t, 's>, T, ContextError>,
) -> impl Parser<Input<'t, 's>, T, ContextError> {
    delimited(token(open), inner, token(close))
}

fn var(input: &mut Input) -> Result<Var> {
    let declared = |input: &mut Input| labelled(input, |labels| &labels.vars);
    alt((declared, |input: &mut Input| numbered('e', input).map(Var::Local))).parse_next(input)
}

/// A variable or a quotient, a number, or a number times one of those.
fn term(input: &mut Input) -> Result<(i128, Affine)> {
    let factor = |input: &mut Input| {
        let divisor = i64::parse.verify(|&divisor| divisor > 0);
        let quotient = separated_pair(enclosed(["(", ")"], Affine::parse), token("/"), divisor);
        let floor = preceded(token("floor"), enclosed(["(", ")"], quotient)).map(|(whole, by)| whole.floor(by));
        alt((floor, var.map(Affine::from))).parse_next(input)
    };
    match opt(spaced(digit1.parse_to())).parse_next(input)? {
        Some(number) => Ok((number, if flag("*", input)? { factor(input)? } else { 1.into() })),
        None => Ok((1, factor(input)?)),
    }
}

fn affine(input: &mut Input) -> Result<Affine> {
    let mut sign = opt(alt((token("+").value(1), token("-").value(-1))));
    let (mut sum, mut next) = (Affine::default(), sign.parse_next(input)?.or(Some(1)));
    while let Some(direction) = next {
        let (number, factor) = term(input)?;
        let added = i64::try_from(direction * number).ok().and_then(|number| sum.checked_plus(&factor, number));
        (sum, next) = (added.ok_or_else(ContextError::new)?, sign.parse_next(input)?);
    }
    Ok(sum)
}

/// Such as `0 <= i < n`.
fn comparisons(input: &mut Input) -> Result<Vec<Constraint>> {
    let (mut left, mut all) = (affine(input)?, Vec::new());
    let relations: Vec<_> = repeat(1.., (spaced(alt(("<=", "<", "="))), affine)).parse_next(input)?;
    for (relation, right) in relations {
        match relation {
            "<=" => all.push(Constraint::at_most(left, &right)),
            "<" => all.push(Constraint::less(left, &right)),
            _ => all.extend(Constraint::equal(left, &right)),
        }
        left = right;
    }
    Ok(all)
}

fn polyhedron(input: &mut Input) -> Result<Polyhedron> {
    let conjunction = separated(1.., comparisons, token("and")).map(|all: Vec<_>| all.into_iter().flatten().collect());
    enclosed(["{", "}"], alt((token("true").default_value(), conjunction))).parse_next(input)
}

fn bound(input: &mut Input) -> Result<Bound> {
    let parts = |name| {
        preceded(token(name), enclosed(["(", ")"], separated::<_, _, Vec<_>, _, _, _, _>(1.., bound, token(","))))
    };
    alt((parts("min").map(Bound::min), parts("max").map(Bound::max), affine.map(Bound::from))).parse_next(input)
}

fn scalar(input: &mut Input) -> Result<Scalar> {
    use Scalar::*;
    let named = |text: &str| {
        let bits = text.strip_prefix('i').and_then(|bits| bits.parse().ok()).filter(|&bits| bits > 0);
        let others = [Half, BFloat, Float, Double, Extended, Quad, Pointer];
        bits.map(Int).or(others.into_iter().find(|ty| ty.to_string() == text))
    };
    word.verify_map(named).parse_next(input)
}

fn constant(input: &mut Input) -> Result<Constant> {
    let ty = scalar(input)?;
    let of = |literal| Constant { ty, literal };
    let pattern = |name| preceded(token(name), enclosed(["(", ")"], preceded("0x", hex_uint::<_, u128, _>)));
    let number = spaced(take_while(1.., |part| is_word_part(part) || part == '-'));
    let number = number.verify_map(|text| match (text, ty) {
        ("poison", _) => Some(of(Literal::Poison)),
        ("undef", _) => Some(of(Literal::Undefined)),
        ("null", Scalar::Pointer) | ("false", Scalar::BOOL) => Some(ty.zero()),
        ("true", Scalar::BOOL) => Some(ty.all_ones()),
        (_, Scalar::Int(_)) => text.parse().ok().map(|bits| ty.with_bits(bits)),
        (_, Scalar::Pointer) => None,
        _ => text.parse().ok().map(|real| ty.real(real)),
    });
    let nan = pattern("nan").map(|bits| of(Literal::Real(bits as u64)));
    alt((nan, pattern("bits").map(|bits| ty.with_bits(bits as i128)), number)).parse_next(input)
}

fn access(input: &mut Input) -> Result<Access> {
    let (array, subscripts) = (ArrayId::parse, repeat(0.., enclosed(["[", "]"], affine))).parse_next(input)?;
    let (field, data_offset) = (option("field", input)?, option("plus", input)?);
    let align = option::<Option<_>>("align", input)?.unwrap_or(input.state.element_bytes[array.0] as u32);
    Ok(Access { array, subscripts, field, data_offset, align })
}

fn location(input: &mut Input) -> Result<Location> {
    let (line, file) = (u32::parse(input)?, option::<Option<String>>("in", input)?);
    let place = Location::new(file.as_deref().unwrap_or(input.state.file), line, flag("elsewhere", input)?);
    Ok(Location { handle: opt(LocationRef::parse).parse_next(input)?, ..place })
}

fn quoted(input: &mut Input) -> Result<String> {
    let whole = ('"', take_escaped(none_of(['"', '\\']), '\\', any), '"').take();
    spaced(whole.try_map(serde_json::from_str)).parse_next(input)
}

macro_rules! parsers {
    ($($($ty:ty),+ => $parser:expr;)*) => {$($(
        impl Parse for $ty {
            fn parse(input: &mut Input) -> Result<Self> {
                ($parser).parse_next(input)
            }
        }
    )+)*};
}
parsers! {
    bool => word.parse_to();
    u8, u32, u64, usize => spaced(dec_uint);
    i64 => spaced(dec_int);
    String => quoted;
    Affine => affine;
    Bound => bound;
    Polyhedron => polyhedron;
    Scalar => scalar;
    Constant => constant;
    Access => access;
    Location => location;
    Intrinsic => word.verify_map(Intrinsic::find);
    ParamId => var.verify_map(|var| if let Var::Param(id) = var { Some(id) } else { None });
    LoopId => var.verify_map(|var| if let Var::Iter(id) = var { Some(id) } else { None });
    ArrayId => |input: &mut Input| labelled(input, |labels| &labels.arrays);
    NodeId => preceded(token("%"), |input: &mut Input| labelled(input, |labels| &labels.nodes));
    ValueRef => |input: &mut Input| numbered('v', input).map(ValueRef);
    BlockRef => |input: &mut Input| numbered('b', input).map(BlockRef);
    LoopRef => |input: &mut Input| numbered('l', input).map(LoopRef);
    LocationRef => |input: &mut Input| numbered('d', input).map(LocationRef);
}

/// An absent value has no text, so this is for what follows a keyword.
impl<T: Parse> Parse for Option<T> {
    fn parse(input: &mut Input) -> Result<Self> {
        T::parse(input).map(Some)
    }
}

impl<T: Parse> Parse for Rc<T> {
    fn parse(input: &mut Input) -> Result<Self> {
        T::parse(input).map(Rc::new)
    }
}

impl<T: Parse> Parse for Vec<T> {
    fn parse(input: &mut Input) -> Result<Self> {
        enclosed(["[", "]"], separated(0.., T::parse, token(","))).parse_next(input)
    }
}

impl<A: Parse, B: Parse> Parse for (A, B) {
    fn parse(input: &mut Input) -> Result<Self> {
        enclosed(["(", ")"], separated_pair(A::parse, token(","), B::parse)).parse_next(input)
    }
}
