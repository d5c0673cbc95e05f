//! Tests of dependences, the search and scripts that start from a model's text, and use no LLVM context.

use super::script::{Declared, Script};
use super::{Proposer, Schedule, Setback, dependences, follow};
use crate::isl::Solver;
use crate::math::{Affine, Constraint, LoopId, Var};
use crate::options::Options;
use crate::program::Item;
use crate::scop::Scop;
use crate::target::Target;

const OUTER: LoopId = LoopId(0);
const INNER: LoopId = LoopId(1);

/// Two loops, `i` around `j`, in which `to` gets twice the value of `from`.
fn doubling(to: &str, from: &str) -> Scop {
    let text = format!(
        "param n: i64
         param x: ptr
         param y: ptr
         param row: i64
         loop i
         loop j
         array a = memory x element 4 [row, 4]
         array b = memory y element 4 [row, 4]
         statement [i, j] {{1 <= i < n and 1 <= j < n}}
           %old = load {from} : float
           %new = fadd %old %old
           store {to} %new"
    );
    text.parse().unwrap()
}

fn solver() -> Solver {
    Solver::new(Options::default().budget)
}

fn scripted(model: &Scop, steps: &str) -> Result<Schedule, Setback> {
    let script = Script::parse_all(&format!("nest f#0\n{steps}")).unwrap().remove(0);
    follow(model, &Declared::default(), &script.versions[0].lines, &Target::without_llvm(), &solver())
}

/// The source's loop that each new one stands for, outermost first.
fn order(schedule: &Schedule) -> Vec<LoopId> {
    schedule.program.items.iter().flat_map(Item::loops).filter_map(|own| own.counter).collect()
}

#[test]
fn a_dependence_has_the_distance_between_its_subscripts() {
    let found = dependences(&doubling("a[i][j]", "a[i - 1][j + 2]"), &solver()).unwrap();
    let [only] = &found[..] else { panic!("{found:?}") };
    for (counter, distance) in [(OUTER, 1), (INNER, -2)] {
        let later = Affine::from(Var::Iter(counter)) + distance;
        assert!(Constraint::equal(Var::Sink(counter), later).iter().all(|half| only.pairs.plainly_implies(half)));
    }
    assert!(dependences(&doubling("a[i][j]", "b[i - 1][j + 2]"), &solver()).unwrap().is_empty());
}

#[test]
fn the_search_turns_a_walk_down_columns_into_one_along_rows() {
    let best = |model| {
        Proposer::new(&model, &Options::default(), &solver())
            .unwrap()
            .first(&Target::without_llvm(), false, &solver())
            .unwrap()
    };
    let by_columns = best(doubling("a[j][i]", "b[j][i]"));
    assert_eq!(order(&by_columns.schedule).last(), Some(&OUTER));
    assert_eq!(order(&best(doubling("a[i][j]", "b[i][j]")).schedule).last(), Some(&INNER));
}

#[test]
fn loops_trade_places_only_if_no_dependence_turns_round() {
    let swapped = |from| scripted(&doubling("a[i][j]", from), "permute j i");
    assert_eq!(order(&swapped("a[i - 1][j - 1]").unwrap()), [INNER, OUTER]);
    assert!(matches!(swapped("a[i - 1][j + 1]"), Err(Setback::Step(_))));
}
