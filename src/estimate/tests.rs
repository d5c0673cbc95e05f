//! Estimates of scripted models, against what their chains, lanes and lengths must come to.

use super::{Estimate, Setting};
use crate::isl::Solver;
use crate::options::DEFAULT_BUDGET;
use crate::schedule::script::steps::Vectors;
use crate::schedule::script::{Declared, Script};
use crate::schedule::{Space, follow};
use crate::scop::Scop;
use crate::target::Target;
use crate::vectorize;

const ROW_SUMS: &str =
    "%old = load a[i][0] : float\n%term = load b[i][j] : float\n%new = fadd %old %term\nstore a[i][0] %new";
const COPY: &str = "%old = load b[i][j] : float\nstore a[i][j] %old";

/// The cycles of a statement over `m` rows of `n`, as far as `limit` lets `j` go.
fn cycles(body: &str, limit: &str, steps: &str, lengths: &[i64], threads: u32) -> f64 {
    let text = format!(
        "param m: i64\nparam n: i64\nparam x: ptr\nparam y: ptr\nloop i\nloop j
         array a = memory x element 4 [4*n, 4]
         array b = memory y element 4 [4*n, 4]
         statement [i, j] {{0 <= i < m and 0 <= j < {limit}}}\n{body}"
    );
    let (model, target, solver): (Scop, _, _) =
        (text.parse().unwrap(), &Target::without_llvm(), &Solver::new(DEFAULT_BUDGET));
    let script = Script::parse_all(&format!("nest f#0\n{steps}")).unwrap().remove(0);
    let schedule = follow(&model, &Declared::default(), &script.versions[0].lines, target, solver).unwrap();
    let plan = vectorize::plan(&schedule.program, target, Vectors::default(), solver).unwrap();
    let (sizes, setting) = (Space::new(&model, false).at(&model, lengths), Setting { target, is_cold: false, threads });
    Estimate::of_plan(&schedule, &plan, target).cycles(&schedule, setting, &[sizes])[0].unwrap()[0]
}

#[track_caller]
fn assert_near(ratio: f64, expected: f64) {
    assert!((0.8..1.25).contains(&(ratio / expected)), "{ratio} is not about {expected}");
}

#[test]
fn a_long_sum_waits_for_each_addition_unless_rows_are_jammed() {
    let alone = cycles(ROW_SUMS, "n", "permute i j\nvectorize j 1", &[2, 2000], 1);
    assert_near(alone / 4000.0, Target::without_llvm().prices.family.latency.real_add);
    assert_near(alone / cycles(ROW_SUMS, "n", "jam i 2", &[2, 2000], 1), 2.0);
}

#[test]
fn a_strip_that_is_longer_than_its_loop_gains_nothing() {
    let gain = |rows| {
        let [alone, jammed] =
            ["permute i j\nvectorize j 1", "jam i 4"].map(|steps| cycles(ROW_SUMS, "n", steps, &[rows, 1000], 1));
        alone / jammed
    };
    assert_near(gain(3), 1.0);
    assert!(gain(4) > 2.0);
}

#[test]
fn a_triangle_takes_half_of_its_square() {
    let scalars = "permute i j\nvectorize j 1";
    assert_near(cycles(COPY, "i", scalars, &[500], 1) / cycles(COPY, "m", scalars, &[500], 1), 0.5);
}

#[test]
fn threads_repay_their_start_only_on_enough_work() {
    let gain = |side| {
        let [serial, shared] = [1, 2].map(|threads| cycles(ROW_SUMS, "n", "parallel i", &[side, side], threads));
        serial / shared
    };
    assert!(gain(10) < 0.2);
    assert_near(gain(1000), 1.85);
}
