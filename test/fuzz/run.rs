//! Runs the builds of a batch against each other, and finds the kernel that is to blame for each failure.

use std::fs::File;
use std::io::{BufWriter, Write};

use crate::build::{Build, Builder};
use crate::case::Case;
use crate::nest::Kernel;
use crate::oracle::{Failure, Measures, Oracle, judge};
use crate::support::text;

pub const TRIALS: &str = "trials";
/// After this many kernels of a batch have broken its build, the rest are given up.
const MOST_BROKEN_BUILDS: usize = 2;

#[derive(Clone, Default)]
pub struct Outcome {
    pub trials: usize,
    /// The trials in which the guard of some new code passed.
    pub ran: usize,
    /// With the trial in which it showed.
    pub failure: Option<(Failure, usize)>,
    /// Whether the stock compiler's own builds crash or disagree.
    pub is_unsettled: bool,
}

fn kernels<'a>(cases: &'a [Case], numbers: &[usize]) -> Vec<(usize, &'a Kernel)> {
    numbers.iter().map(|&number| (number, &cases[number].kernel)).collect()
}

/// Only what fails against the cheap reference is held against the plain build.
pub fn run(builder: &Builder, cases: &[Case]) -> Vec<Outcome> {
    let mut outcomes = vec![Outcome::default(); cases.len()];
    let mut numbers: Vec<_> = (0..cases.len()).collect();
    let (first, second) = if builder.setting.is_metered {
        (Build::Plain, Build::Unoptimized)
    } else {
        (Build::Unoptimized, Build::Plain)
    };
    while let Err(failure) = builder.build_both(&kernels(cases, &numbers), first) {
        let (culprit, failure) = blame(builder, cases, &numbers, failure);
        outcomes[culprit].failure = failure.map(|failure| (failure, 0));
        numbers.retain(|&number| number != culprit);
        if numbers.is_empty() || cases.len() - numbers.len() == MOST_BROKEN_BUILDS {
            return outcomes;
        }
    }
    execute(builder, cases, &numbers, &[first], &mut outcomes);
    numbers.retain(|&number| outcomes[number].failure.is_some());
    if !numbers.is_empty() {
        builder.build_reference(&kernels(cases, &numbers), second);
        numbers.iter().for_each(|&number| outcomes[number] = Outcome::default());
        execute(builder, cases, &numbers, &[Build::Plain, Build::Unoptimized], &mut outcomes);
    }
    outcomes
}

/// Halves a batch whose build fails down to one kernel, and says how that fails alone, if it does.
fn blame(builder: &Builder, cases: &[Case], mut numbers: &[usize], failure: Failure) -> (usize, Option<Failure>) {
    if numbers.len() == 1 && failure.oracle == Oracle::Builds {
        return (numbers[0], Some(failure));
    }
    while numbers.len() > 1 {
        let (front, back) = numbers.split_at(numbers.len() / 2);
        numbers = if builder.build_both(&kernels(cases, front), Build::Unoptimized).is_err() { front } else { back };
    }
    (numbers[0], builder.build_both(&kernels(cases, numbers), Build::Plain).err())
}

/// The driver ends at a crash, so it is started again with the kernels after that one.
fn execute(builder: &Builder, cases: &[Case], numbers: &[usize], references: &[Build], outcomes: &mut [Outcome]) {
    write_trials(builder, cases, numbers).expect("the folder is writable");
    let mut first = Some(0);
    while let Some(start) = first.take() {
        let mut driver = builder.driver();
        driver
            .args([TRIALS, &start.to_string(), Build::Optimized.library()])
            .args(references.iter().map(|each| each.library()));
        let output = driver.output().expect("the driver starts");
        let messages = text(&output.stderr);
        assert!(matches!(output.status.code(), Some(0 | 1)), "the driver ends with {}\n{messages}", output.status);
        for line in text(&output.stdout).lines() {
            let mut words = line.splitn(3, ' ');
            let [number, trial]: [usize; 2] =
                [(); 2].map(|()| words.next().and_then(|word| word.parse().ok()).expect("it is a number"));
            let (verdict, outcome): (_, &mut Outcome) = (words.next().unwrap_or_default(), &mut outcomes[number]);
            let failure = if let Some(measures) = verdict.strip_prefix("same").map(Measures::pair) {
                outcome.ran += usize::from(measures[1].runs > 0);
                judge(builder.setting, measures, cases[number].runs[trial].1.statements)
            } else if verdict == "unsettled"
                || verdict.ends_with(" plain build")
                || verdict.ends_with(" unoptimized build")
            {
                outcome.is_unsettled = true;
                None
            } else {
                let (oracle, note) = match messages.lines().find(|line| line.starts_with("polynest")) {
                    Some(complaint) if verdict.starts_with("aborts") => (Oracle::Model, complaint),
                    _ => (Oracle::Results, verdict),
                };
                let text = if oracle == Oracle::Model { note.into() } else { format!("the kernel {note}") };
                builder.setting.heeds(oracle).then_some(Failure { oracle, text })
            };
            outcome.trials += 1;
            // A wrong result outranks the rest.
            if outcome
                .failure
                .as_ref()
                .is_none_or(|(old, _)| old.oracle != Oracle::Results && !verdict.starts_with("same"))
            {
                outcome.failure = failure.map(|failure| (failure, trial)).or(outcome.failure.take());
            }
            first = verdict.ends_with(" build").then_some(number + 1);
        }
    }
}

fn write_trials(builder: &Builder, cases: &[Case], numbers: &[usize]) -> std::io::Result<()> {
    let mut file = BufWriter::new(File::create(builder.folder.join(TRIALS))?);
    for &number in numbers {
        for (trial, (_, image)) in cases[number].runs.iter().enumerate() {
            file.write_all([number, trial, image.bytes.len() / 8].map(usize::to_le_bytes).as_flattened())?;
            file.write_all(&image.bytes)?;
        }
    }
    file.flush()
}
