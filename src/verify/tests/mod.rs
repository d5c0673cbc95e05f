//! Mutates the real output of each lowering, and has the checker judge it.
//!
//! Not every mutation changes the meaning. One that the checker accepts is compiled and run, and must give what the
//! source does. `--nocapture` prints the counts and the survivors, and `MUTANTS` sets how many each kernel gets.

mod edits;

use std::cell::{LazyCell, RefCell};
use std::ffi::CStr;
use std::path::Path;
use std::process::Command;

use self::edits::{Editor, Lowering};
use super::{Effort, check};
use crate::isl::Solver;
use crate::llvm::{Analyses, Function, Machine, Module, Pass, SplitPairs};
use crate::options::Options;
use crate::panics::guarded;
use crate::program::Program;
use crate::random::Random;
use crate::schedule::script::steps::Vectors;
use crate::schedule::{Proposer, Schedule};
use crate::scop::{self, Scop};
use crate::target::Target;
use crate::vectorize::{self, Plan};
use crate::{codegen, guard};

const FORCED: Vectors = Vectors { always: true, fixed: false, lanes: None, bits: None };

const MUTANTS_PER_KERNEL: usize = 12;
const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/verify/tests");

struct Nest<'a> {
    analyses: &'a Analyses,
    options: Options,
    target: Target,
    model: Scop,
    schedule: Schedule,
    plan: Plan,
}

struct OnNest<F> {
    is_parallel: bool,
    test: RefCell<F>,
}

impl<F: FnMut(&Nest) -> bool> Pass for OnNest<F> {
    const CLEAN_UP: &'static CStr = c"simplifycfg";

    fn prepare(&self, _: Function) -> bool {
        false
    }

    fn run(&self, analyses: &Analyses) -> bool {
        if analyses.function().name() != "kernel" {
            return false;
        }
        let options = Options { force: true, parallel: self.is_parallel, ..Options::default() };
        let (target, solver) = (Target::of(analyses, &options), Solver::new(options.budget));
        let model = scop::lift(analyses, &analyses.inner_loops(None), &solver).ok().unwrap();
        let schedule = Proposer::new(&model, &options, &solver)
            .and_then(|it| it.first(&target, options.parallel, &solver))
            .unwrap()
            .schedule;
        let plan = vectorize::plan(&schedule.program, &target, FORCED, &solver).unwrap();
        self.test.borrow_mut()(&Nest { analyses, options, target, model, schedule, plan })
    }
}

impl Nest<'_> {
    /// Nothing without an edit, or if a later stage cannot digest it.
    fn mutant(&self, editor: &mut Editor) -> Option<(Program, Plan)> {
        let (target, options, solver) = (&self.target, &self.options, &Solver::new(self.options.budget));
        let (mut loose, mut program, mut plan) =
            (self.schedule.model.clone(), self.schedule.program.clone(), self.plan.clone());
        let stage = |editor: &Editor| editor.chosen.filter(|&chosen| chosen < editor.offered.len());
        editor.model(&mut loose, self.model.arrays.len());
        if stage(editor).is_some() {
            program =
                guarded(|| Proposer::without_copies(&loose, options, solver)?.first(target, options.parallel, solver))
                    .ok()?
                    .ok()?
                    .schedule
                    .program;
        } else {
            editor.program(&mut program, loose.arrays.len());
        }
        if stage(editor).is_some() {
            plan = guarded(|| vectorize::plan(&program, target, FORCED, solver)).ok()?.ok()?;
        } else {
            editor.steps(&mut plan.steps);
        }
        stage(editor).map(|_| (program, plan))
    }

    fn check(&self, (program, plan): &(Program, Plan), effort: Effort) -> Result<usize, String> {
        check(&self.model, program, plan, &self.target, effort)
    }

    /// The first line of text that a mutation changes, before and after.
    fn difference(&self, (program, plan): &(Program, Plan)) -> String {
        let (old, new) = (format!("{}{}", self.schedule.program, self.plan), format!("{program}{plan}"));
        let changed = old.lines().zip(new.lines()).find(|(old, new)| old != new);
        changed.map(|(old, new)| format!("\n  - {}\n  + {}", old.trim(), new.trim())).unwrap_or_default()
    }

    fn install(&self, (program, plan): &(Program, Plan)) -> bool {
        let (analyses, budget) = (self.analyses, self.options.budget);
        let guard = guard::plan(program, &Solver::new(budget)).ok().unwrap();
        let setting = codegen::Setting {
            analyses,
            target: &self.target,
            earlier: &[],
            budget,
            least_threads: None,
            checks: None,
            turn: None,
            continues_script: false,
        };
        let pairs = SplitPairs::new(analyses.function());
        let generated = codegen::generate(&setting, program, &guard, plan).unwrap();
        codegen::install(analyses.function(), vec![generated], pairs, false);
        true
    }
}

fn output(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn clang(folder: &Path) -> Command {
    let mut clang = Command::new(format!("clang-{}", crate::llvm::MAJOR));
    clang.current_dir(folder).arg("-march=x86-64-v3");
    clang
}

/// Runs `test` on the nest of a module, and returns the module. The test tells whether it has changed that.
fn with_nest(ir: &[u8], is_parallel: bool, test: impl FnMut(&Nest) -> bool) -> String {
    let mut module = Module::parse(ir, "kernel").unwrap();
    let machine = Machine::new(&module.triple()).unwrap();
    module.set_target(&machine);
    module.run_passes(&machine, c"polynest", &OnNest { is_parallel, test: test.into() });
    module.text()
}

/// What the kernel computes; nothing if it crashes.
fn results(ir: &[u8], folder: &Path) -> Vec<u8> {
    std::fs::write(folder.join("kernel.ll"), ir).unwrap();
    output(clang(folder).args("-O1 -Xclang -disable-llvm-passes -fopenmp kernel.ll main.o -o run".split(' ')));
    let threads = [("OMP_NUM_THREADS", "2"), ("OMP_WAIT_POLICY", "passive")];
    Command::new(folder.join("run")).envs(threads).output().unwrap().stdout
}

/// Requires that the kernels pass as they are, that no mutant with other results does, and that some refusal has each
/// of the `expected` phrases.
fn mutate(lowering: Lowering, kernels: &[&str], expected: &[&str]) {
    let is_parallel = matches!(lowering, Lowering::PartialSums | Lowering::Threads);
    let (folder, mut random) = (tempfile::tempdir().unwrap(), Random::new(lowering as u64));
    let editor = |chosen| Editor { lowering, chosen, offered: Vec::new() };
    let count = std::env::var("MUTANTS").map_or(MUTANTS_PER_KERNEL, |count| count.parse().unwrap());
    let (mut refusals, mut missed, mut briefly, mut total) = (Vec::new(), Vec::new(), 0, 0);
    output(clang(folder.path()).args(["-O2", "-c"]).arg(Path::new(FOLDER).join("main.c")));
    for kernel in kernels {
        let flags = "-O2 -fno-vectorize -fno-slp-vectorize -fno-unroll-loops -emit-llvm -c -o - kernels.c";
        let ir = output(clang(Path::new(FOLDER)).arg(format!("-D{kernel}")).args(flags.split(' ')));
        let (mut survivors, mut offered, mut original) = (Vec::new(), editor(None), Ok(0));
        with_nest(&ir, is_parallel, |nest| {
            original = nest.check(&(nest.schedule.program.clone(), nest.plan.clone()), Effort::Thorough);
            nest.mutant(&mut offered);
            let mut numbers: Vec<_> = (0..offered.offered.len()).collect();
            random.shuffle(&mut numbers);
            // The kinds of edit take turns, however many places each has.
            let turn = |at: usize| {
                numbers[..at].iter().filter(|&&other| offered.offered[other] == offered.offered[numbers[at]]).count()
            };
            let mut turns: Vec<_> = (0..numbers.len()).map(|at| (turn(at), at)).collect();
            turns.sort_unstable();
            let mutants =
                turns.iter().filter_map(|&(_, at)| Some((numbers[at], nest.mutant(&mut editor(Some(numbers[at])))?)));
            for (number, mutant) in mutants.take(count) {
                total += 1;
                briefly += usize::from(nest.check(&mutant, Effort::Brief).is_err());
                match nest.check(&mutant, Effort::Thorough) {
                    Ok(_) => survivors.push((number, nest.difference(&mutant))),
                    Err(sentence) => refusals.push(sentence),
                }
            }
            false
        });
        assert!(matches!(original, Ok(1..)), "{kernel}: {original:?}");
        assert!(!offered.offered.is_empty(), "{kernel} does not need {lowering:?}");
        let plain = LazyCell::new(|| Some(results(&ir, folder.path())).filter(|hash| !hash.is_empty()).unwrap());
        for (number, difference) in survivors {
            let name = format!("{lowering:?} of {kernel}, edit {number}: {}{difference}", offered.offered[number]);
            let mutated =
                with_nest(&ir, is_parallel, |nest| nest.install(&nest.mutant(&mut editor(Some(number))).unwrap()));
            let is_harmless = results(mutated.as_bytes(), folder.path()) == *plain;
            if is_harmless { println!("harmless: {name}") } else { missed.push(name) }
        }
    }
    println!("{lowering:?}: {} of {total} refused, {briefly} by the brief check", refusals.len());
    assert!(missed.is_empty(), "the checker misses:\n{}", missed.join("\n"));
    for phrase in expected {
        assert!(refusals.iter().any(|sentence| sentence.contains(phrase)), "no `{phrase}` in {refusals:#?}");
    }
}

#[test]
fn privatized_arrays() {
    mutate(Lowering::Privatize, &["scratch_row"], &["nothing wrote"]);
}

#[test]
fn partial_sums() {
    mutate(Lowering::PartialSums, &["total"], &["wrong value"]);
}

#[test]
fn loop_bounds() {
    mutate(Lowering::Bounds, &["product", "triangle", "stencil"], &["wrong value", "where the source does not"]);
}

#[test]
fn parallel_loops() {
    mutate(Lowering::Threads, &["product", "stencil", "column_sums"], &["from two threads"]);
}

#[test]
fn packs() {
    mutate(Lowering::Pack, &["product", "triangle"], &["outside the scratch", "nothing wrote"]);
}

#[test]
fn contracted_variables() {
    mutate(Lowering::Contract, &["scratch_row", "column_sums"], &["outside the scratch", "nothing wrote"]);
}

#[test]
fn cells_held_in_registers() {
    mutate(Lowering::Hold, &["product", "triangle"], &["wrong value", "nothing wrote"]);
}

#[test]
fn carried_values() {
    mutate(Lowering::Carry, &["total", "greatest", "recurrence"], &["wrong value", "nothing wrote"]);
}

#[test]
fn masks() {
    let expected = ["would read", "would write", "divide by zero"];
    mutate(Lowering::Mask, &["product", "triangle", "conditional"], &expected);
}

#[test]
fn widened_accesses() {
    mutate(Lowering::Widen, &["triangle", "interleaved"], &["wrong value", "would read"]);
}
