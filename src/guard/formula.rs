//! The numbers and conditions that a guard computes, over mathematical integers.

use std::ops::{Add, Mul, Neg, Sub};

use crate::math::{Affine, Bound, Constraint, ParamId, Polyhedron, Term, Var};

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Number {
    Affine(Affine),
    Sum(Box<Number>, Box<Number>),
    Product(Box<Number>, Box<Number>),
    Min(Vec<Number>),
    Max(Vec<Number>),
    If(Box<Condition>, Box<Number>, Box<Number>),
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Condition {
    NonNegative(Number),
    /// Two parameters have the same bits.
    Same(ParamId, ParamId),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl<T: Into<Affine>> From<T> for Number {
    fn from(affine: T) -> Self {
        Self::Affine(affine.into())
    }
}

impl Number {
    pub fn of_bound(bound: &Bound) -> Self {
        match bound {
            Bound::Affine(affine) => affine.into(),
            Bound::Min(parts) => Self::min(parts.iter().map(Self::of_bound)),
            Bound::Max(parts) => Self::max(parts.iter().map(Self::of_bound)),
        }
    }

    pub fn min(parts: impl IntoIterator<Item = Self>) -> Self {
        sole(parts).unwrap_or_else(Self::Min)
    }

    pub fn max(parts: impl IntoIterator<Item = Self>) -> Self {
        sole(parts).unwrap_or_else(Self::Max)
    }

    pub fn choose(condition: Condition, then: Self, otherwise: Self) -> Self {
        match condition.truth() {
            Some(false) => otherwise,
            None if then != otherwise => Self::If(condition.into(), then.into(), otherwise.into()),
            _ => then,
        }
    }

    pub fn as_constant(&self) -> Option<i64> {
        if let Self::Affine(affine) = self { affine.as_constant() } else { None }
    }

    /// The same number wherever `given` holds, without the choices that ask for just that.
    pub fn assuming(&self, given: &Condition) -> Self {
        let each = |parts: &[Self]| parts.iter().map(|part| part.assuming(given)).collect::<Vec<_>>();
        match self {
            Self::Affine(_) => self.clone(),
            Self::Sum(left, right) => left.assuming(given) + right.assuming(given),
            Self::Product(left, right) => left.assuming(given) * right.assuming(given),
            Self::Min(parts) => Self::min(each(parts)),
            Self::Max(parts) => Self::max(each(parts)),
            Self::If(condition, then, _) if **condition == *given => then.assuming(given),
            Self::If(condition, then, otherwise) => {
                Self::choose((**condition).clone(), then.assuming(given), otherwise.assuming(given))
            }
        }
    }

    /// Saturates where the guard would fail.
    pub fn evaluate(&self, value: &impl Fn(Var) -> i64) -> i64 {
        match self {
            Self::Affine(affine) => affine.evaluate(value),
            Self::Sum(left, right) => left.evaluate(value).saturating_add(right.evaluate(value)),
            Self::Product(left, right) => left.evaluate(value).saturating_mul(right.evaluate(value)),
            Self::Min(parts) => parts.iter().map(|part| part.evaluate(value)).fold(i64::MAX, i64::min),
            Self::Max(parts) => parts.iter().map(|part| part.evaluate(value)).fold(i64::MIN, i64::max),
            Self::If(condition, then, _) if condition.holds(value) => then.evaluate(value),
            Self::If(_, _, otherwise) => otherwise.evaluate(value),
        }
    }

    /// Roughly how many instructions compute it.
    pub fn size(&self) -> usize {
        match self {
            Self::Affine(affine) => affine_size(affine),
            Self::Sum(left, right) | Self::Product(left, right) => 1 + left.size() + right.size(),
            Self::Min(parts) | Self::Max(parts) => parts.iter().map(|part| 1 + part.size()).sum(),
            Self::If(condition, then, otherwise) => 1 + condition.size() + then.size() + otherwise.size(),
        }
    }

    pub fn text(&self, name: &impl Fn(Var) -> String) -> String {
        let list = |parts: &[Self]| parts.iter().map(|part| part.text(name)).collect::<Vec<_>>().join(", ");
        match self {
            Self::Affine(affine) => affine.text(name),
            Self::Sum(left, right) => format!("{} + {}", left.text(name), right.text(name)),
            Self::Product(left, right) => format!("({})*({})", left.text(name), right.text(name)),
            Self::Min(parts) => format!("min({})", list(parts)),
            Self::Max(parts) => format!("max({})", list(parts)),
            Self::If(condition, then, otherwise) => {
                format!("({} ? {} : {})", condition.text(name), then.text(name), otherwise.text(name))
            }
        }
    }
}

fn affine_size(affine: &Affine) -> usize {
    let term_size = |term: &Term| if let Term::Floor(inner, _) = term { 3 + affine_size(inner) } else { 1 };
    affine.terms().iter().map(|(term, _)| term_size(term)).sum()
}

/// The only distinct item, or else all the distinct ones.
fn sole<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Result<T, Vec<T>> {
    let mut distinct = Vec::new();
    for item in items {
        if !distinct.contains(&item) {
            distinct.push(item);
        }
    }
    if distinct.len() == 1 { Ok(distinct.remove(0)) } else { Err(distinct) }
}

impl Add for Number {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        if let (Self::Affine(left), Self::Affine(right)) = (&self, &other)
            && let Some(sum) = left.checked_plus(right, 1)
        {
            return sum.into();
        }
        match (self.as_constant(), other.as_constant()) {
            (Some(0), _) => other,
            (_, Some(0)) => self,
            _ => Self::Sum(self.into(), other.into()),
        }
    }
}

impl Mul for Number {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        let scaled = |number: &Self, by: &Self| match (number, by.as_constant()?) {
            (_, 0) => Some(0.into()),
            (_, 1) => Some(number.clone()),
            (Self::Affine(affine), factor) => Affine::default().checked_plus(affine, factor).map(Self::Affine),
            _ => None,
        };
        scaled(&self, &other)
            .or_else(|| scaled(&other, &self))
            .unwrap_or_else(|| Self::Product(self.into(), other.into()))
    }
}

impl Neg for Number {
    type Output = Self;
    fn neg(self) -> Self {
        match self {
            Self::Affine(_) => self * (-1).into(),
            Self::Sum(left, right) => -*left - *right,
            Self::Product(left, right) => Self::Product((-*left).into(), right),
            Self::Min(parts) => Self::max(parts.into_iter().map(Self::neg)),
            Self::Max(parts) => Self::min(parts.into_iter().map(Self::neg)),
            Self::If(condition, then, otherwise) => Self::choose(*condition, -*then, -*otherwise),
        }
    }
}

impl Sub for Number {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.add(-other)
    }
}

impl From<bool> for Condition {
    fn from(truth: bool) -> Self {
        if truth { Self::All(Vec::new()) } else { Self::Any(Vec::new()) }
    }
}

impl From<&Constraint> for Condition {
    fn from(constraint: &Constraint) -> Self {
        constraint.truth().map_or_else(|| Self::NonNegative(constraint.expression().into()), Self::from)
    }
}

impl Condition {
    pub fn at_most(left: Number, right: Number) -> Self {
        match right - left {
            Number::Affine(affine) => (&Constraint::non_negative(affine)).into(),
            other => Self::NonNegative(other),
        }
    }

    pub fn inside(set: &Polyhedron) -> Self {
        Self::all(set.constraints().iter().map(Self::from))
    }

    pub fn outside(set: &Polyhedron) -> Self {
        Self::any(set.constraints().iter().map(|constraint| (&constraint.negated()).into()))
    }

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        let flat = parts.into_iter().flat_map(|part| if let Self::All(inner) = part { inner } else { vec![part] });
        sole(flat).unwrap_or_else(|parts| if parts.contains(&false.into()) { false.into() } else { Self::All(parts) })
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        let flat = parts.into_iter().flat_map(|part| if let Self::Any(inner) = part { inner } else { vec![part] });
        sole(flat).unwrap_or_else(|parts| if parts.contains(&true.into()) { true.into() } else { Self::Any(parts) })
    }

    pub fn truth(&self) -> Option<bool> {
        match self {
            Self::All(parts) if parts.is_empty() => Some(true),
            Self::Any(parts) if parts.is_empty() => Some(false),
            _ => None,
        }
    }

    pub fn holds(&self, value: &impl Fn(Var) -> i64) -> bool {
        match self {
            Self::NonNegative(number) => number.evaluate(value) >= 0,
            Self::Same(left, right) => value(Var::Param(*left)) == value(Var::Param(*right)),
            Self::All(parts) => parts.iter().all(|part| part.holds(value)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(value)),
        }
    }

    pub fn as_constraint(&self) -> Option<Constraint> {
        let Self::NonNegative(Number::Affine(affine)) = self else { return None };
        Some(Constraint::non_negative(affine.clone()))
    }

    pub fn size(&self) -> usize {
        match self {
            Self::NonNegative(number) => 1 + number.size(),
            Self::Same(..) => 1,
            Self::All(parts) | Self::Any(parts) => parts.iter().map(Self::size).sum(),
        }
    }

    pub fn text(&self, name: &impl Fn(Var) -> String) -> String {
        let list = |parts: &[Self], word: &str| {
            let part_text = |part: &Self| match part {
                Self::All(_) | Self::Any(_) => format!("({})", part.text(name)),
                _ => part.text(name),
            };
            parts.iter().map(part_text).collect::<Vec<_>>().join(word)
        };
        match self {
            Self::NonNegative(Number::Affine(affine)) => Constraint::non_negative(affine.clone()).text(name),
            Self::NonNegative(number) => format!("0 <= {}", number.text(name)),
            Self::Same(left, right) => format!("{} = {}", name(Var::Param(*left)), name(Var::Param(*right))),
            Self::All(parts) | Self::Any(parts) if parts.is_empty() => matches!(self, Self::All(_)).to_string(),
            Self::All(parts) => list(parts, " and "),
            Self::Any(parts) => list(parts, " or "),
        }
    }
}
