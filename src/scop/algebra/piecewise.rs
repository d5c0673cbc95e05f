//! Values and conditions that differ between parts of the iteration space, and what they take for granted.

use std::rc::Rc;

use super::Polynomial;
use crate::math::{ParamId, Var};
use crate::scop::Hazard;

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Piecewise<T> {
    Just(T),
    If(Rc<Condition>, Rc<Self>, Rc<Self>),
    /// Right only where the proviso holds. That is assumed where the value is used, and nowhere else.
    Provided(Rc<Proviso>, Rc<Self>),
}

/// `value` lies between its bounds.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Proviso {
    pub value: Polynomial,
    pub least: i128,
    pub greatest: Option<i128>,
    pub what: Hazard,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Test {
    Known(bool),
    NonNegative(Polynomial),
    Zero(Polynomial),
    NonZero(Polynomial),
}

/// An integer, or a pointer as a count of bytes from its base.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Point {
    pub base: Base,
    pub offset: Polynomial,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Base {
    Integer,
    Param(ParamId),
    /// The pointer whose number is the remainder of `turn` by their count.
    Rotation {
        buffers: Vec<ParamId>,
        turn: Polynomial,
    },
    /// The pointer that lies at this address.
    Row(Rc<Point>),
    /// Stands for a phi while its step is worked out.
    Probe(usize),
}

pub type Condition = Piecewise<Test>;
pub type Symbolic = Piecewise<Point>;

/// What is made of polynomials.
pub trait Algebraic: Sized {
    fn polynomials<'a>(&'a self, all: &mut Vec<&'a Polynomial>);
    fn substitute(&self, var: Var, value: &Polynomial) -> Option<Self>;

    fn vars(&self) -> Vec<Var> {
        let mut all = Vec::new();
        self.polynomials(&mut all);
        all.into_iter().flat_map(Polynomial::vars).collect()
    }

    fn is_invariant(&self) -> bool {
        self.vars().into_iter().all(Var::is_param)
    }
}

impl Proviso {
    pub fn non_negative(value: Polynomial, what: Hazard) -> Self {
        Self { value, least: 0, greatest: None, what }
    }
}

impl Test {
    pub fn negated(&self) -> Self {
        match self {
            Self::Known(truth) => Self::Known(!truth),
            Self::NonNegative(value) => Self::NonNegative((-value).plus(-1)),
            Self::Zero(value) => Self::NonZero(value.clone()),
            Self::NonZero(value) => Self::Zero(value.clone()),
        }
    }

    pub fn polynomial(&self) -> Option<&Polynomial> {
        match self {
            Self::Known(_) => None,
            Self::NonNegative(value) | Self::Zero(value) | Self::NonZero(value) => Some(value),
        }
    }

    pub fn folded(self) -> Self {
        match (self.polynomial().and_then(Polynomial::as_constant), &self) {
            (Some(value), Self::NonNegative(_)) => Self::Known(value >= 0),
            (Some(value), _) => Self::Known((value == 0) == matches!(self, Self::Zero(_))),
            (None, _) => self,
        }
    }
}

impl Algebraic for Test {
    fn polynomials<'a>(&'a self, all: &mut Vec<&'a Polynomial>) {
        all.extend(self.polynomial());
    }

    fn substitute(&self, var: Var, value: &Polynomial) -> Option<Self> {
        let test = match self {
            Self::Known(truth) => Self::Known(*truth),
            Self::NonNegative(old) => Self::NonNegative(old.substitute(var, value)?),
            Self::Zero(old) => Self::Zero(old.substitute(var, value)?),
            Self::NonZero(old) => Self::NonZero(old.substitute(var, value)?),
        };
        Some(test.folded())
    }
}

impl Point {
    pub fn with_offset(&self, offset: Polynomial) -> Self {
        Self { base: self.base.clone(), offset }
    }
}

impl Algebraic for Point {
    fn polynomials<'a>(&'a self, all: &mut Vec<&'a Polynomial>) {
        all.push(&self.offset);
        match &self.base {
            Base::Rotation { turn, .. } => all.push(turn),
            Base::Row(entry) => entry.polynomials(all),
            _ => {}
        }
    }

    fn substitute(&self, var: Var, value: &Polynomial) -> Option<Self> {
        let base = match &self.base {
            Base::Rotation { buffers, turn } => {
                let turn = turn.substitute(var, value)?;
                match turn.as_constant() {
                    Some(turn) => Base::Param(buffers[turn.rem_euclid(buffers.len() as i128) as usize]),
                    None => Base::Rotation { buffers: buffers.clone(), turn },
                }
            }
            Base::Row(entry) => Base::Row(Rc::new(entry.substitute(var, value)?)),
            other => other.clone(),
        };
        Some(Self { base, offset: self.offset.substitute(var, value)? })
    }
}

impl<T: Clone + PartialEq> Piecewise<T> {
    pub fn choose(condition: Condition, then: Self, otherwise: Self) -> Self {
        match condition {
            Piecewise::Just(Test::Known(true)) => then,
            Piecewise::Just(Test::Known(false)) => otherwise,
            _ if then == otherwise => then,
            Piecewise::Provided(proviso, inner) => {
                Self::choose(Rc::unwrap_or_clone(inner), then, otherwise).provided(Rc::unwrap_or_clone(proviso))
            }
            _ => Self::If(Rc::new(condition), Rc::new(then), Rc::new(otherwise)),
        }
    }

    pub fn provided(self, proviso: Proviso) -> Self {
        let is_within = |value| proviso.least <= value && proviso.greatest.is_none_or(|greatest| value <= greatest);
        if proviso.value.as_constant().is_some_and(is_within) || self.peel().0.contains(&&proviso) {
            return self;
        }
        Self::Provided(Rc::new(proviso), Rc::new(self))
    }

    /// The provisos that apply everywhere, and what lies under them.
    pub fn peel(&self) -> (Vec<&Proviso>, &Self) {
        let (mut provisos, mut core) = (Vec::new(), self);
        while let Self::Provided(proviso, inner) = core {
            provisos.push(&**proviso);
            core = inner;
        }
        (provisos, core)
    }

    /// Its only piece, whatever its provisos.
    pub fn single(&self) -> Option<&T> {
        if let Self::Just(only) = self.peel().1 { Some(only) } else { None }
    }

    pub fn pieces(&self) -> Vec<&T> {
        match self {
            Self::Just(piece) => vec![piece],
            Self::If(_, then, otherwise) => [then.pieces(), otherwise.pieces()].concat(),
            Self::Provided(_, inner) => inner.pieces(),
        }
    }

    pub fn and_then<U: Clone + PartialEq>(
        &self,
        next: &mut dyn FnMut(&T) -> Option<Piecewise<U>>,
    ) -> Option<Piecewise<U>> {
        Some(match self {
            Self::Just(piece) => next(piece)?,
            Self::If(condition, then, otherwise) => {
                Piecewise::choose((**condition).clone(), then.and_then(next)?, otherwise.and_then(next)?)
            }
            Self::Provided(proviso, inner) => inner.and_then(next)?.provided((**proviso).clone()),
        })
    }

    pub fn map<U: Clone + PartialEq>(&self, change: impl Fn(&T) -> U) -> Piecewise<U> {
        self.and_then(&mut |piece| Some(Piecewise::Just(change(piece)))).expect("every piece has a result")
    }

    pub fn combine<U: Clone + PartialEq>(
        &self,
        other: &Self,
        mut join: impl FnMut(&T, &T) -> Option<Piecewise<U>>,
    ) -> Option<Piecewise<U>> {
        self.and_then(&mut |left| other.and_then(&mut |right| join(left, right)))
    }

    /// Without the provisos that something else already sees to.
    pub fn keeping_provisos(&self, keep: &dyn Fn(&Proviso) -> bool) -> Self {
        match self {
            Self::Just(_) => self.clone(),
            Self::If(condition, then, otherwise) => Self::choose(
                condition.keeping_provisos(keep),
                then.keeping_provisos(keep),
                otherwise.keeping_provisos(keep),
            ),
            Self::Provided(proviso, inner) if keep(proviso) => {
                inner.keeping_provisos(keep).provided((**proviso).clone())
            }
            Self::Provided(_, inner) => inner.keeping_provisos(keep),
        }
    }

    /// With the choices made that these tests settle.
    pub fn given(&self, facts: &[Test]) -> Self {
        match self {
            Self::Just(_) => self.clone(),
            Self::If(condition, then, otherwise) => {
                Self::choose(condition.settled(facts), then.given(facts), otherwise.given(facts))
            }
            Self::Provided(proviso, inner) => inner.given(facts).provided((**proviso).clone()),
        }
    }

    /// Every proviso in it, wherever that applies.
    pub fn provisos(&self) -> Vec<&Proviso> {
        match self {
            Self::Just(_) => Vec::new(),
            Self::If(condition, then, otherwise) => {
                [condition.provisos(), then.provisos(), otherwise.provisos()].concat()
            }
            Self::Provided(proviso, inner) => [vec![&**proviso], inner.provisos()].concat(),
        }
    }

    pub fn bare(&self) -> Self {
        self.keeping_provisos(&|_| false)
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Just(_) => 1,
            Self::If(condition, then, otherwise) => condition.size() + then.size() + otherwise.size(),
            Self::Provided(_, inner) => 1 + inner.size(),
        }
    }
}

impl<T: Algebraic + Clone + PartialEq> Algebraic for Piecewise<T> {
    fn polynomials<'a>(&'a self, all: &mut Vec<&'a Polynomial>) {
        match self {
            Self::Just(piece) => piece.polynomials(all),
            Self::If(condition, then, otherwise) => {
                condition.polynomials(all);
                then.polynomials(all);
                otherwise.polynomials(all);
            }
            Self::Provided(proviso, inner) => {
                all.push(&proviso.value);
                inner.polynomials(all);
            }
        }
    }

    fn substitute(&self, var: Var, value: &Polynomial) -> Option<Self> {
        Some(match self {
            Self::Just(piece) => Self::Just(piece.substitute(var, value)?),
            Self::If(condition, then, otherwise) => Self::choose(
                condition.substitute(var, value)?,
                then.substitute(var, value)?,
                otherwise.substitute(var, value)?,
            ),
            Self::Provided(proviso, inner) => inner
                .substitute(var, value)?
                .provided(Proviso { value: proviso.value.substitute(var, value)?, ..**proviso }),
        })
    }
}

impl Symbolic {
    pub fn integer(offset: Polynomial) -> Self {
        Self::Just(Point { base: Base::Integer, offset })
    }

    pub fn constant(value: i128) -> Self {
        Self::integer(Polynomial::constant(value))
    }

    /// Adds `step` times `count`.
    pub fn advanced(&self, step: &Polynomial, count: &Self) -> Option<Self> {
        self.combine(count, |from, count| Some(Self::Just(from.with_offset(&from.offset + &(step * &count.offset)))))
    }

    /// The lesser or the greater of two integers.
    pub fn extremum(&self, other: &Self, greatest: bool) -> Option<Self> {
        self.combine(other, |left, right| {
            let (if_below, if_above) = if greatest { (right, left) } else { (left, right) };
            let is_below = Condition::at_most(&left.offset, &right.offset);
            Some(Self::choose(is_below, Self::Just(if_below.clone()), Self::Just(if_above.clone())))
        })
    }

    /// With a counter replaced by a value that may have pieces of its own.
    pub fn at(&self, counter: Var, value: &Self) -> Option<Self> {
        if !self.vars().contains(&counter) {
            return Some(self.clone());
        }
        value.and_then(&mut |value| self.substitute(counter, &value.offset))
    }
}
