//! The operations of expressions: their text in each language, and their values.
//!
//! In a text, `$0` and `$1` stand for the operands, `$t` for their type, `$s` for its signed form and `$f` for the
//! suffix of C's mathematical functions. Every text evaluates each operand. Fortran has only signed integers.

use crate::language::Language;
use crate::scalar::Scalar;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Least,
    Greatest,
    Divide,
    Negate,
    Magnitude,
    Root,
    Sine,
    Exponential,
    Xor,
    And,
    Or,
    ShiftRight,
    ShiftSigned,
    ShiftLeft,
    Third,
    Remainder,
    GuardedQuotient,
}

impl Operation {
    pub fn is_unary(self) -> bool {
        !self.text(Language::C, Scalar::F64).contains("$1")
    }

    /// The sign of a compound assignment.
    pub fn sign(self) -> Option<&'static str> {
        self.text(Language::C, Scalar::F64).strip_prefix("$0 ")?.strip_suffix(" $1").filter(|sign| sign.len() == 1)
    }

    pub fn text(self, language: Language, ty: Scalar) -> &'static str {
        let [c, fortran, rust] = match self {
            Self::Add => ["$0 + $1"; 3],
            Self::Subtract => ["$0 - $1"; 3],
            Self::Multiply => ["$0 * $1"; 3],
            Self::Divide => ["$0 / $1"; 3],
            Self::Negate => ["-$0"; 3],
            Self::Least => [
                "($s)$0 < ($s)$1 ? $0 : $1",
                if ty.is_real() { "merge($0, $1, $0 < $1)" } else { "min($0, $1)" },
                "if ($0 as $s) < ($1 as $s) { $0 } else { $1 }",
            ],
            Self::Greatest => [
                "($s)$0 > ($s)$1 ? $0 : $1",
                if ty.is_real() { "merge($0, $1, $0 > $1)" } else { "max($0, $1)" },
                "if ($0 as $s) > ($1 as $s) { $0 } else { $1 }",
            ],
            Self::Magnitude => ["__builtin_fabs$f($0)", "abs($0)", "$t::abs($0)"],
            Self::Root => ["__builtin_sqrt$f($0)", "sqrt($0)", "$t::sqrt($0)"],
            Self::Sine => ["__builtin_sin$f($0)", "sin($0)", "$t::sin($0)"],
            Self::Exponential => ["__builtin_exp$f($0)", "exp($0)", "$t::exp($0)"],
            Self::Xor => ["$0 ^ $1", "ieor($0, $1)", "$0 ^ $1"],
            Self::And => ["$0 & $1", "iand($0, $1)", "$0 & $1"],
            Self::Or => ["$0 | $1", "ior($0, $1)", "$0 | $1"],
            Self::ShiftRight => ["$0 >> 3", "shiftr($0, 3)", "$0 >> 3"],
            Self::ShiftSigned => ["($t)(($s)$0 >> 2)", "shifta($0, 2)", "(($0 as $s) >> 2) as $t"],
            Self::ShiftLeft => ["$0 << ($1 & 7)", "shiftl($0, iand($1, 7_$t))", "$0 << ($1 & 7)"],
            Self::Third => ["($t)(($s)$0 / 3)", "$0 / 3_$t", "(($0 as $s) / 3) as $t"],
            // These two are unsigned, so Fortran lacks them.
            Self::Remainder => ["$0 % ($1 | 1)", "", "$0 % ($1 | 1)"],
            Self::GuardedQuotient => {
                ["($1 & 3) ? $0 / ($1 & 3) : $0", "", "if ($1 & 3) != 0 { $0 / ($1 & 3) } else { $0 }"]
            }
        };
        [c, c, fortran, rust][language as usize]
    }

    /// For operands and a result of the unsigned type `ty`.
    pub fn on_integers(self, ty: Scalar, left: i64, right: i64) -> i64 {
        let (signed_left, signed_right) = (ty.signed().wrap(left), ty.signed().wrap(right));
        ty.wrap(match self {
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::Multiply => left.wrapping_mul(right),
            Self::Least => signed_left.min(signed_right),
            Self::Greatest => signed_left.max(signed_right),
            Self::Xor => left ^ right,
            Self::And => left & right,
            Self::Or => left | right,
            Self::ShiftRight => (left as u64 >> 3) as i64,
            Self::ShiftSigned => signed_left >> 2,
            Self::ShiftLeft => left << (right & 7),
            Self::Third => signed_left / 3,
            Self::Remainder => (left as u64 % (right | 1) as u64) as i64,
            Self::GuardedQuotient => (left as u64 / (right & 3).max(1) as u64) as i64,
            _ => unreachable!("{self:?} takes reals"),
        })
    }

    /// The result, if it is a small whole number made of such, and so the same under any rounding, fusing or order.
    pub fn exactly(self, left: f64, right: f64) -> Option<f64> {
        let result = match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Least => left.min(right),
            Self::Greatest => left.max(right),
            Self::Negate => -left,
            Self::Magnitude => left.abs(),
            _ => return None,
        };
        [left, right, result].into_iter().all(is_small_and_whole).then_some(result)
    }
}

pub fn is_small_and_whole(value: f64) -> bool {
    f64::from(value as i16) == value
}
