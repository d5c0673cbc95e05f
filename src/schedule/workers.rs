//! Tells which statements may run on another thread than the caller's.
//!
//! That a call touches no memory does not make its value the same everywhere: `pthread_self`, `__errno_location` and
//! `llvm.thread.pointer` are all `const`. So only what is known to be a function of its operands may move.

use super::tree::Tree;
use crate::llvm::{Intrinsic, Value};
use crate::scop::{Body, Op, Scop};

/// The C library's functions of numbers alone, without the suffixes `f` and `l`.
const MATH: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 expm1 \
    fabs fdim floor fma fmax fmin fmod hypot ilogb ldexp llrint llround log log10 log1p log2 logb lrint lround \
    nearbyint nextafter pow remainder rint round roundeven scalbln scalbn sin sinh sqrt tan tanh tgamma trunc";
/// The compiler's own routines for complex products and quotients.
const COMPLEX_ARITHMETIC: [&str; 4] = ["__mulsc3", "__muldc3", "__divsc3", "__divdc3"];

pub fn may_run(body: &Body) -> bool {
    body.nodes.iter().all(|node| match node.op {
        Op::Intrinsic(called) => is_arithmetic(called),
        Op::Call { original, .. } => original.intrinsic().map_or_else(|| is_math_call(original), is_arithmetic),
        _ => true,
    })
}

pub fn may_run_all(scop: &Scop, tree: &Tree) -> bool {
    tree.statements().into_iter().all(|statement| may_run(&scop[statement].body))
}

fn is_arithmetic(called: Intrinsic) -> bool {
    called.is_elementwise() || called.is("llvm.ptrmask")
}

/// A definition in the module is the user's own function, whatever its name.
fn is_math_call(call: Value) -> bool {
    let Some(name) = call.callee().filter(|callee| callee.blocks().is_empty()).map(|callee| callee.name()) else {
        return false;
    };
    let is_named = |stem| name.strip_prefix(stem).is_some_and(|suffix| ["", "f", "l"].contains(&suffix));
    MATH.split(' ').any(is_named) || COMPLEX_ARITHMETIC.contains(&name.as_str())
}
