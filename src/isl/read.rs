//! Reads sets and functions in isl's notation as plain data.
//!
//! In the result, the parameter at position `n` is `ParamId(n)`, and the input at position `n` is `Var::Local(n)`.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fmt;

use super::raw::*;
use super::{Failure, Solver};
use crate::math::{Affine, Constraint, ParamId, Polyhedron, Var};

const LONGEST_TEXT: usize = 64 << 10;
/// isl's parser recurses, and computes with numbers of any length, without counting either as operations.
const DEEPEST_BRACKETS: usize = 32;
const MOST_PREFIX_OPERATORS: usize = 256;
const MOST_DIGITS: usize = 24;
const MOST_EXPONENT_DIGITS: usize = 2;
const MOST_DIMENSIONS: usize = 64;
const MOST_PIECES: usize = 64;
const LARGEST_FACTOR: i64 = 1 << 40;
/// No counter or parameter comes near this, so a bound beyond it means the same as one at it.
const LARGEST_BOUND: i64 = 1 << 60;
const OPERATIONS_PER_TERM: usize = 20;

/// The values of a function where a condition holds.
#[derive(Clone, Debug)]
pub struct Piece {
    pub when: Polyhedron,
    pub values: Vec<Affine>,
}

#[derive(Clone, Default, Debug)]
pub struct Tuple {
    pub name: Option<String>,
    pub length: usize,
}

/// A function, or a set as one without outputs.
#[derive(Clone, Debug)]
pub struct Relation {
    pub params: Vec<String>,
    pub input: Tuple,
    pub output: Tuple,
    /// They are disjoint. Nothing if some input has several outputs.
    pub pieces: Option<Vec<Piece>>,
}

#[derive(Clone, Debug)]
pub enum Unreadable {
    Syntax(&'static str),
    /// The most of something, and what that is.
    Limit(i64, &'static str),
    Solver(Failure),
}

impl From<Failure> for Unreadable {
    fn from(failure: Failure) -> Self {
        Self::Solver(failure)
    }
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax(cause) => write!(f, "bad isl text: {cause}"),
            Self::Limit(most, what) => write!(f, "it is past the limit of {most} {what}"),
            Self::Solver(failure) => failure.fmt(f),
        }
    }
}

fn at_most(count: usize, most: usize, what: &'static str) -> Result<usize, Unreadable> {
    if count <= most { Ok(count) } else { Err(Unreadable::Limit(most as i64, what)) }
}

/// Refuses what would take isl too long, and what it would skip in silence.
fn screen(text: &str) -> Result<CString, Unreadable> {
    at_most(text.len(), LONGEST_TEXT, "bytes")?;
    let mut open = Vec::new();
    for letter in text.chars() {
        match letter {
            '(' | '[' | '{' => open.push(letter),
            ')' | ']' | '}'
                if !matches!((open.pop(), letter), (Some('('), ')') | (Some('['), ']') | (Some('{'), '}')) =>
            {
                return Err(Unreadable::Syntax("its brackets do not match"));
            }
            '#' => return Err(Unreadable::Syntax("it has a `#`, after which isl would ignore the rest")),
            _ => _ = at_most(open.len(), DEEPEST_BRACKETS, "nested brackets")?,
        }
    }
    if !open.is_empty() {
        return Err(Unreadable::Syntax("a bracket is not closed"));
    }
    if text.split_once('}').is_none_or(|(_, rest)| !rest.trim().is_empty()) {
        return Err(Unreadable::Syntax("it must be one `{ ... }`, with nothing after it"));
    }
    let is_no_digit = |letter: char| !letter.is_ascii_digit();
    at_most(text.split(is_no_digit).map(str::len).max().unwrap_or(0), MOST_DIGITS, "digits in a number")?;
    let exponents = text.split('^').skip(1).filter_map(|rest| rest.trim_start().split(is_no_digit).next());
    at_most(exponents.map(str::len).max().unwrap_or(0), MOST_EXPONENT_DIGITS, "digits in an exponent")?;
    let prefixes = text.matches("not").count() + text.matches("exists").count() + text.matches(['!', '?']).count();
    at_most(prefixes, MOST_PREFIX_OPERATORS, "negations, quantifiers and choices")?;
    let commas = text.split(['[', ']']).map(|tuple| tuple.matches(',').count()).max().unwrap_or(0);
    at_most(commas + 1, MOST_DIMENSIONS, "dimensions")?;
    CString::new(text).map_err(|_| Unreadable::Syntax("it has a NUL"))
}

/// Frees an isl object when it goes out of scope.
pub(super) struct Owned(pub Object, pub unsafe extern "C" fn(Object) -> Object);

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: whoever made this gave it a null or owned object, with the function that frees its type.
        unsafe { (self.1)(self.0) };
    }
}

// SAFETY, for each block: objects are null or live, those that a call consumes are copies, and results are `Owned`.
impl Solver {
    pub fn read_set(&self, text: &str) -> Result<Relation, Unreadable> {
        let text = screen(text)?;
        let set = Owned(unsafe { isl_set_read_from_str(self.context, text.as_ptr()) }, isl_set_free);
        if set.0.is_null() {
            return Err(self.syntax_error("it is not one set, with each of its variables declared"));
        }
        let space = Owned(unsafe { isl_set_get_space(set.0) }, isl_space_free);
        let (params, input) = (self.params(&space)?, self.tuple(&space, DIM_SET)?);
        let pieces = self.polyhedra(&set)?.into_iter().map(|when| Piece { when, values: Vec::new() }).collect();
        Ok(Relation { params, input, output: Tuple::default(), pieces: Some(pieces) })
    }

    pub fn read_function(&self, text: &str) -> Result<Relation, Unreadable> {
        let text = screen(text)?;
        let map = Owned(unsafe { isl_map_read_from_str(self.context, text.as_ptr()) }, isl_map_free);
        if map.0.is_null() {
            return Err(self.syntax_error("it is not one affine map, with each of its variables declared"));
        }
        let space = Owned(unsafe { isl_map_get_space(map.0) }, isl_space_free);
        if self.truth(unsafe { isl_space_is_set(space.0) })? {
            return Err(Unreadable::Syntax("it is a set, where a map with `->` is needed"));
        }
        let (params, input, output) = (self.params(&space)?, self.tuple(&space, DIM_IN)?, self.tuple(&space, DIM_SET)?);
        at_most(self.size(unsafe { isl_map_n_basic_map(map.0) })?, MOST_PIECES, "pieces")?;
        let function = Owned(unsafe { isl_pw_multi_aff_from_map(isl_map_copy(map.0)) }, isl_pw_multi_aff_free);
        if function.0.is_null() {
            let failure = self.failure();
            return match self.truth(unsafe { isl_map_is_single_valued(map.0) })? {
                true => Err(failure.into()),
                false => Ok(Relation { params, input, output, pieces: None }),
            };
        }
        let pieces = Some(self.pieces(&function, output.length)?);
        Ok(Relation { params, input, output, pieces })
    }

    fn syntax_error(&self, cause: &'static str) -> Unreadable {
        // The parser reports an exhausted budget as a syntax error, but every allocation then fails as well.
        self.failure();
        let probe = Owned(unsafe { isl_val_int_from_si(self.context, 0) }, isl_val_free);
        if probe.0.is_null() { self.failure().into() } else { Unreadable::Syntax(cause) }
    }

    fn size(&self, size: c_int) -> Result<usize, Failure> {
        usize::try_from(size).map_err(|_| self.failure())
    }

    fn params(&self, space: &Owned) -> Result<Vec<String>, Unreadable> {
        let count = at_most(self.size(unsafe { isl_space_dim(space.0, DIM_PARAM) })?, MOST_DIMENSIONS, "parameters")?;
        let name = |at| unsafe { text_of(isl_space_get_dim_name(space.0, DIM_PARAM, at as u32)) };
        Ok((0..count).map(|at| name(at).unwrap_or_default()).collect())
    }

    fn tuple(&self, space: &Owned, kind: c_int) -> Result<Tuple, Unreadable> {
        let length = at_most(self.size(unsafe { isl_space_dim(space.0, kind) })?, MOST_DIMENSIONS, "dimensions")?;
        let is_named = unsafe { isl_space_is_params(space.0) == 0 && isl_space_has_tuple_name(space.0, kind) == 1 };
        let name = is_named.then(|| unsafe { text_of(isl_space_get_tuple_name(space.0, kind)) }).flatten();
        Ok(Tuple { name, length })
    }

    fn pieces(&self, function: &Owned, outputs: usize) -> Result<Vec<Piece>, Unreadable> {
        extern "C" fn keep(set: Object, values: Object, list: *mut c_void) -> c_int {
            let piece = (Owned(set, isl_set_free), Owned(values, isl_multi_aff_free));
            // SAFETY: `list` is the vector below, which outlives the walk.
            unsafe { (*list.cast::<Vec<(Owned, Owned)>>()).push(piece) };
            0
        }
        let mut raw: Vec<(Owned, Owned)> = Vec::new();
        self.truth(unsafe { isl_pw_multi_aff_foreach_piece(function.0, keep, (&raw mut raw).cast()) })?;
        let mut pieces = Vec::new();
        for (set, values) in &raw {
            let value = |at| Owned(unsafe { isl_multi_aff_get_at(values.0, at as c_int) }, isl_aff_free);
            let values = (0..outputs).map(|at| self.affine(&value(at), false)).collect::<Result<Vec<_>, _>>()?;
            pieces.extend(self.polyhedra(set)?.into_iter().map(|when| Piece { when, values: values.clone() }));
            at_most(pieces.len(), MOST_PIECES, "pieces")?;
        }
        Ok(pieces)
    }

    fn polyhedra(&self, set: &Owned) -> Result<Vec<Polyhedron>, Unreadable> {
        at_most(self.size(unsafe { isl_set_n_basic_set(set.0) })?, MOST_PIECES, "pieces")?;
        let disjoint = Owned(unsafe { isl_set_make_disjoint(isl_set_compute_divs(isl_set_copy(set.0))) }, isl_set_free);
        let parts = Owned(unsafe { isl_set_get_basic_set_list(disjoint.0) }, isl_basic_set_list_free);
        let count = at_most(self.size(unsafe { isl_basic_set_list_size(parts.0) })?, MOST_PIECES, "pieces")?;
        let part = |at| Owned(unsafe { isl_basic_set_list_get_at(parts.0, at as c_int) }, isl_basic_set_free);
        (0..count).map(|at| self.polyhedron(&part(at))).collect()
    }

    fn polyhedron(&self, set: &Owned) -> Result<Polyhedron, Unreadable> {
        let list = Owned(unsafe { isl_basic_set_get_constraint_list(set.0) }, isl_constraint_list_free);
        let mut polyhedron = Polyhedron::default();
        for at in 0..self.size(unsafe { isl_constraint_list_size(list.0) })? {
            let constraint = Owned(unsafe { isl_constraint_list_get_at(list.0, at as c_int) }, isl_constraint_free);
            let is_equality = self.truth(unsafe { isl_constraint_is_equality(constraint.0) })?;
            let value = self.affine(&Owned(unsafe { isl_constraint_get_aff(constraint.0) }, isl_aff_free), true)?;
            polyhedron.extend(is_equality.then(|| Constraint::non_negative(-&value)));
            polyhedron.add(Constraint::non_negative(value));
        }
        Ok(polyhedron)
    }

    /// An expression, rounded down. In a bound, the constant may have any size.
    fn affine(&self, fraction: &Owned, is_bound: bool) -> Result<Affine, Unreadable> {
        let divisor = self.factor(unsafe { isl_aff_get_denominator_val(fraction.0) })?;
        let scaled = unsafe { isl_aff_scale_val(isl_aff_copy(fraction.0), isl_aff_get_denominator_val(fraction.0)) };
        let whole = Owned(scaled, isl_aff_free);
        let constant = unsafe { isl_aff_get_constant_val(whole.0) };
        let mut sum =
            Affine::from(if is_bound { self.clamped(constant, LARGEST_BOUND)? } else { self.factor(constant)? });
        for kind in [DIM_PARAM, DIM_IN, DIM_DIV] {
            for at in 0..self.size(unsafe { isl_aff_dim(whole.0, kind) })? {
                let factor = self.factor(unsafe { isl_aff_get_coefficient_val(whole.0, kind, at as c_int) })?;
                let term = match kind {
                    _ if factor == 0 => continue,
                    DIM_PARAM => Var::Param(ParamId(at)).into(),
                    DIM_IN => Var::Local(at).into(),
                    _ => self.affine(&Owned(unsafe { isl_aff_get_div(whole.0, at as c_int) }, isl_aff_free), false)?,
                };
                self.charge(OPERATIONS_PER_TERM)?;
                sum = sum.checked_plus(&term, factor).ok_or(Unreadable::Limit(LARGEST_FACTOR, "for a number"))?;
            }
        }
        Ok(sum.floor(divisor.max(1)))
    }

    fn factor(&self, value: Object) -> Result<i64, Unreadable> {
        let factor = self.clamped(value, LARGEST_FACTOR + 1)?;
        if factor.abs() > LARGEST_FACTOR { Err(Unreadable::Limit(LARGEST_FACTOR, "for a number")) } else { Ok(factor) }
    }

    /// Frees the value.
    fn clamped(&self, value: Object, most: i64) -> Result<i64, Unreadable> {
        let value = Owned(value, isl_val_free);
        if !self.truth(unsafe { isl_val_is_int(value.0) })? {
            return Err(Unreadable::Syntax("it has a value that is no integer"));
        }
        Ok(match unsafe { (isl_val_cmp_si(value.0, -most), isl_val_cmp_si(value.0, most)) } {
            (..=0, _) => -most,
            (_, 0..) => most,
            _ => unsafe { isl_val_get_num_si(value.0) },
        })
    }
}

/// # Safety
/// `text` is null or a C string.
unsafe fn text_of(text: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_keep_their_values() {
        let text = "[n] -> { S[i] -> T[floor((i + n)/3), i mod 4, max(i, 2), floor(floor(i/2)/3) - i] : i != 5 }";
        let function = Solver::new(1_000_000).read_function(text).unwrap();
        assert_eq!((function.input.name.as_deref(), function.output.name.as_deref()), (Some("S"), Some("T")));
        let pieces = function.pieces.unwrap();
        for (i, n) in (-9..9_i64).flat_map(|i| (-3..3).map(move |n| (i, n))) {
            let value = |var: Var| if var.is_param() { n } else { i };
            let found: Vec<Vec<_>> = (pieces.iter().filter(|piece| piece.when.contains(&value)))
                .map(|piece| piece.values.iter().map(|own| own.evaluate(&value)).collect())
                .collect();
            let expected = vec![(i + n).div_euclid(3), i.rem_euclid(4), i.max(2), i.div_euclid(6) - i];
            assert_eq!(found, Vec::from_iter((i != 5).then_some(expected)), "at {i}, {n}");
        }
    }
}
