//! Tests of plans as data: shuffles, and clones. The programs under `test/programs/vectorize` run the code.

mod from_text;

use std::cell::RefCell;
use std::ffi::CStr;

use super::draft::Draft;
use super::{Kind, Plan, Slot, Step, ValueId};
use crate::isl::Solver;
use crate::llvm::{Analyses, Function, Machine, Module, Pass};
use crate::options::Options;
use crate::plain::{Lanes, Scalar};
use crate::schedule::script::steps::Vectors;
use crate::target::Target;
use crate::{codegen, guard, schedule, scop};

const FOUR: Lanes = Lanes::fixed(4);

/// A conditional sum with a guarded division and a strided store, which takes masks, branches and shuffles.
const LOOP: &str = r#"
target triple = "x86_64-unknown-linux-gnu"
define i32 @kernel(ptr noalias %in, ptr noalias %out, i32 %count) "target-cpu"="x86-64-v3" {
entry:
  %n = zext i32 %count to i64
  %any = icmp sgt i64 %n, 0
  br i1 %any, label %loop, label %exit
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 0, %entry ], [ %more, %latch ]
  %from = getelementptr inbounds i32, ptr %in, i64 %i
  %x = load i32, ptr %from
  %usable = icmp sgt i32 %x, 0
  br i1 %usable, label %divide, label %latch
divide:
  %quotient = sdiv i32 1000, %x
  %to = getelementptr inbounds [2 x i32], ptr %out, i64 %i
  store i32 %quotient, ptr %to
  br label %latch
latch:
  %more = add i32 %sum, %x
  %next = add nsw i64 %i, 1
  %again = icmp slt i64 %next, %n
  br i1 %again, label %loop, label %exit
exit:
  %total = phi i32 [ 0, %entry ], [ %more, %latch ]
  ret i32 %total
}"#;

/// Runs `test` with a draft and two unknown vectors of four lanes.
fn with_vectors(test: impl FnOnce(&mut Draft, ValueId, ValueId)) {
    let mut draft = Draft::default();
    let [first, second] = [0, 1].map(|at| draft.read(Slot::Carried(at), Scalar::Int(32), FOUR));
    test(&mut draft, first, second);
}

#[test]
fn only_poison_lanes_give_poison() {
    with_vectors(|draft, first, _| {
        let nothing = draft.shuffle(&[first], &[None, None]);
        assert_eq!((&draft[nothing].kind, draft[nothing].lanes), (&Kind::Poison, Lanes::fixed(2)));
        let padded = draft.shuffle(&[first], &[Some(1), None]);
        let padding = draft.pick(&[padded], [1, 1]);
        assert_eq!(padding, nothing);
    });
}

#[test]
fn a_splat_of_an_inserted_constant_is_a_constant_with_the_masks_poison() {
    with_vectors(|draft, first, _| {
        let (seven, unknown) = (draft.constant(Scalar::Int(32).int(7)), draft.lane(first, 0));
        let inserted = draft.pack(&[unknown, seven, unknown, unknown], FOUR);
        let splat = draft.shuffle(&[inserted], &[Some(1), None, Some(1)]);
        let [a, gap, b] = draft[splat].operands[..] else { panic!("three lanes were picked") };
        assert_eq!((&draft[splat].kind, a, &draft[gap].kind, b), (&Kind::Pack, seven, &Kind::Poison, seven));
    });
}

#[test]
fn a_shuffle_of_a_splat_is_that_splat_only_if_nothing_else_changes() {
    with_vectors(|draft, first, second| {
        let scalar = draft.lane(first, 0);
        let splat = draft.spread(scalar, FOUR);
        assert_eq!(draft.shuffle(&[splat, second], &[Some(3), None, Some(0), Some(0)]), splat);
        assert_ne!(draft.pick(&[splat, second], [3, 2, 1, 4]), splat, "a lane comes from the other operand");
        assert_ne!(draft.pick(&[splat], [0, 1]), splat, "the type differs");
        let holed = draft.shuffle(&[first], &[Some(0), None, Some(0), Some(0)]);
        assert_ne!(draft.pick(&[holed], [0, 0, 0, 0]), holed, "a defined lane would become poison");
    });
}

#[test]
fn identities_vanish_through_chains() {
    with_vectors(|draft, first, second| {
        assert_eq!(draft.pick(&[first, second], 4..8), second);
        let mixed = draft.interleave(&[first, second, first]);
        assert_eq!(draft.deinterleave(mixed, 3, 1, FOUR), second);
        let mut rows = [first, second];
        draft.transpose(&mut rows);
        assert!(!rows.contains(&first));
        draft.transpose(&mut rows);
        assert_eq!(rows, [first, second]);
    });
}

/// Gathers the text and the code of a plan, of its clone, and of the plan again once the clone has been changed.
#[derive(Default)]
struct Cloning(RefCell<Vec<(String, String)>>);

impl Pass for Cloning {
    const CLEAN_UP: &'static CStr = c"simplifycfg";

    fn prepare(&self, _: Function) -> bool {
        false
    }

    fn run(&self, analyses: &Analyses) -> bool {
        let options = Options { force: true, ..Options::default() };
        let (target, solver) = (Target::of(analyses, &options), Solver::new(options.budget));
        let model = scop::lift(analyses, &analyses.inner_loops(None), &solver).ok().unwrap();
        let program = schedule::Proposer::new(&model, &options, &solver)
            .and_then(|it| it.first(&target, false, &solver))
            .ok()
            .unwrap()
            .schedule
            .program;
        let guard = guard::plan(&program, &solver).ok().unwrap();
        let record = |plan: &Plan| {
            let last = analyses.function().last_in_module();
            let setting = codegen::Setting {
                analyses,
                target: &target,
                earlier: &[],
                budget: options.budget,
                least_threads: None,
                checks: None,
                turn: None,
                continues_script: false,
            };
            let _generated = codegen::generate(&setting, &program, &guard, plan).unwrap();
            let added = last.followers().into_iter().filter(|added| added.is_generated());
            self.0.borrow_mut().push((plan.to_string(), added.map(|added| added.as_value().to_string()).collect()));
        };
        let plan = super::plan(&program, &target, Vectors { always: true, ..Vectors::default() }, &solver).unwrap();
        let mut clone = plan.clone();
        record(&plan);
        record(&clone);
        drop_first_phases(&mut clone.steps);
        record(&clone);
        record(&plan);
        false
    }
}

fn drop_first_phases(steps: &mut [Step]) {
    for step in steps {
        match step {
            Step::Sweep(sweep) => _ = sweep.phases.remove(0),
            Step::If { then, .. } => drop_first_phases(then),
            Step::Block(_) | Step::Parallel(_) => {}
        }
    }
}

#[test]
fn a_clone_prints_and_emits_the_same_and_is_independent() {
    let (mut module, pass) = (Module::parse(LOOP.as_bytes(), "test").unwrap(), Cloning::default());
    let machine = Machine::new(&module.triple()).unwrap();
    module.set_target(&machine);
    module.run_passes(&machine, c"polynest", &pass);
    // Metadata is numbered by where it appears in the module.
    let unnumbered =
        |code: &str| code.lines().map(|line| line.split('!').next().unwrap().to_owned()).collect::<Vec<_>>();
    let seen: Vec<_> = pass.0.take().into_iter().map(|(text, code)| (text, unnumbered(&code))).collect();
    let [original, clone, changed, again] = &seen[..] else { panic!("the pass ran once") };
    assert!(original.0.contains("predicated sdiv") && original.0.contains("(reduction)"), "{}", original.0);
    assert_eq!(original, clone);
    assert!(changed.0 != original.0 && changed.1 != original.1);
    assert_eq!(original, again);
}
