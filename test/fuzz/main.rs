//! A differential fuzzer: random loop nests must compute the same bits with polynest as without it.
//!
//! `FUZZ_SEED` is the first batch's seed and `FUZZ_NESTS` the number of nests. Failures are shrunk and kept, unless
//! `FUZZ_SHRINK` is 0, in which case they are kept as they are. `FUZZ_CASE` repeats one by its name, such as `12-3`.

mod case;
mod generate;
mod layout;
mod nest;
mod print;
mod random;
mod reach;
mod run;
mod setting;
mod shrink;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::process::ExitCode;
use std::{env, fmt, fs, slice};

use case::Case;
use random::Random;
use run::{Reference, Runner, SOURCE, TRIALS};
use setting::Setting;

/// Kernels that are built together, with one setting.
const BATCH: u64 = 20;
const DEFAULT_NESTS: u64 = 300;
const NESTS_PER_REPORT: usize = 100;
/// A run in which new code ran for a smaller share of the nests has tested too little to pass.
const LEAST_PERCENT_RUN: usize = 50;

#[derive(Default)]
struct Totals {
    nests: usize,
    nests_run: usize,
    trials: usize,
    trials_run: usize,
    failures: usize,
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { nests, nests_run, trials, trials_run, failures } = self;
        write!(
            f,
            "{nests} nests, {failures} failures; new code ran for {nests_run} nests, in {trials_run} of {trials} trials"
        )
    }
}

fn number(variable: &str, default: u64) -> u64 {
    env::var(variable).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{variable} is not a number")))
}

fn batch(seed: u64) -> (Setting, Vec<Case>) {
    let mut random = Random::new(seed);
    (Setting::new(&mut random), (0..BATCH).map(|_| Case::new(&mut random)).collect())
}

fn main() -> ExitCode {
    let (first_seed, nests) = (number("FUZZ_SEED", 1), number("FUZZ_NESTS", DEFAULT_NESTS));
    let (folder, mut totals) = (tempfile::tempdir().expect("there is a folder for temporary files"), Totals::default());
    if let Ok(name) = env::var("FUZZ_CASE") {
        let numbers = name.split_once('-').and_then(|(seed, at)| seed.parse().ok().zip(at.parse::<usize>().ok()));
        let (seed, at) = numbers.expect("FUZZ_CASE is a seed and a position, such as 12-3");
        let (setting, cases) = batch(seed);
        let runner = Runner { folder: folder.path(), setting: &setting, reference: Reference::Full };
        return if investigate(&runner, &cases[at], &name) { ExitCode::FAILURE } else { ExitCode::SUCCESS };
    }
    for seed in (first_seed..).take(nests.div_ceil(BATCH) as usize) {
        let (setting, cases) = batch(seed);
        let runner = Runner { folder: folder.path(), setting: &setting, reference: Reference::Light };
        for (at, outcome) in runner.run(&cases).into_iter().enumerate() {
            totals.nests += 1;
            totals.nests_run += usize::from(outcome.ran > 0);
            totals.trials += outcome.trials;
            totals.trials_run += outcome.ran;
            if outcome.failure.is_some() {
                totals.failures += usize::from(investigate(&runner, &cases[at], &format!("{seed}-{at}")));
            }
        }
        if totals.nests % NESTS_PER_REPORT == 0 {
            println!("{totals}");
        }
    }
    println!("in all: {totals}");
    let has_tested_enough = 100 * totals.nests_run >= LEAST_PERCENT_RUN * totals.nests;
    if totals.failures == 0 && has_tested_enough { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Reports a failure with a small reproducer. Returns false if plain LLVM is at fault.
fn investigate(runner: &Runner, case: &Case, name: &str) -> bool {
    let runner = Runner { reference: Reference::Full, ..*runner };
    let Some(failure) = runner.run(slice::from_ref(case)).remove(0).failure else {
        println!("{name}: agrees with the plain build at the same level");
        return false;
    };
    let case =
        if number("FUZZ_SHRINK", 1) == 0 { case.clone() } else { shrink::shrink(&runner, case.clone(), &failure) };
    runner.run(&[case]);
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fuzz").join(name);
    fs::create_dir_all(&kept).expect("the target folder is writable");
    for file in [SOURCE, TRIALS].into_iter().filter(|file| runner.folder.join(file).exists()) {
        fs::copy(runner.folder.join(file), kept.join(file)).expect("the target folder is writable");
    }
    println!("{name}: {failure}\n  {}\n  {}", runner.setting, kept.join(SOURCE).display());
    true
}
