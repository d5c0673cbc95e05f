//! Minima and maxima of affine expressions.

use std::fmt;

use super::{Affine, Var};

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Bound {
    Affine(Affine),
    Min(Vec<Bound>),
    Max(Vec<Bound>),
}

impl From<Affine> for Bound {
    fn from(affine: Affine) -> Self {
        Self::Affine(affine)
    }
}

impl Bound {
    /// The least of one or more bounds.
    pub fn min(parts: impl IntoIterator<Item = impl Into<Bound>>) -> Self {
        Self::extremum(parts.into_iter().map(Into::into).collect(), false)
    }

    /// The greatest of one or more bounds.
    pub fn max(parts: impl IntoIterator<Item = impl Into<Bound>>) -> Self {
        Self::extremum(parts.into_iter().map(Into::into).collect(), true)
    }

    fn extremum(parts: Vec<Bound>, greatest: bool) -> Self {
        let beats = |a: &Bound, b: &Bound| match (a, b) {
            (Self::Affine(a), Self::Affine(b)) => {
                a.terms() == b.terms() && (a.constant == b.constant || (a.constant > b.constant) == greatest)
            }
            _ => a == b,
        };
        let flat = parts.into_iter().flat_map(|part| match part {
            Self::Max(inner) if greatest => inner,
            Self::Min(inner) if !greatest => inner,
            other => vec![other],
        });
        let mut kept: Vec<Bound> = Vec::new();
        for part in flat {
            if !kept.iter().any(|other| beats(other, &part)) {
                kept.retain(|other| !beats(&part, other));
                kept.push(part);
            }
        }
        match kept.len() {
            0 => panic!("an extremum needs a part"),
            1 => kept.remove(0),
            _ if greatest => Self::Max(kept),
            _ => Self::Min(kept),
        }
    }

    /// Applies an order-preserving change, such as a substitution or a shift, to each expression.
    pub fn map(&self, change: &impl Fn(&Affine) -> Affine) -> Self {
        match self {
            Self::Affine(affine) => change(affine).into(),
            Self::Min(parts) => Self::min(parts.iter().map(|part| part.map(change))),
            Self::Max(parts) => Self::max(parts.iter().map(|part| part.map(change))),
        }
    }

    pub fn parts(&self) -> Vec<&Affine> {
        match self {
            Self::Affine(affine) => vec![affine],
            Self::Min(parts) | Self::Max(parts) => parts.iter().flat_map(Self::parts).collect(),
        }
    }

    /// Whether it never exceeds another, as the constants of parallel expressions show.
    pub fn is_plainly_at_most(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Affine(own), Self::Affine(other)) => own.terms() == other.terms() && own.constant <= other.constant,
            (Self::Max(parts), _) => parts.iter().all(|part| part.is_plainly_at_most(other)),
            (_, Self::Min(parts)) => parts.iter().all(|part| self.is_plainly_at_most(part)),
            (Self::Min(parts), _) => parts.iter().any(|part| part.is_plainly_at_most(other)),
            (_, Self::Max(parts)) => parts.iter().any(|part| self.is_plainly_at_most(part)),
        }
    }

    pub fn evaluate(&self, value: &impl Fn(Var) -> i64) -> i64 {
        match self {
            Self::Affine(affine) => affine.evaluate(value),
            Self::Min(parts) => parts.iter().fold(i64::MAX, |least, part| least.min(part.evaluate(value))),
            Self::Max(parts) => parts.iter().fold(i64::MIN, |most, part| most.max(part.evaluate(value))),
        }
    }

    pub fn text(&self, name: &impl Fn(Var) -> String) -> String {
        let list = |parts: &[Self]| parts.iter().map(|part| part.text(name)).collect::<Vec<_>>().join(", ");
        match self {
            Self::Affine(affine) => affine.text(name),
            Self::Min(parts) => format!("min({})", list(parts)),
            Self::Max(parts) => format!("max({})", list(parts)),
        }
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text(&|var| var.to_string()))
    }
}
