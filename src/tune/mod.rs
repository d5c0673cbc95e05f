//! `polynest tune`: times candidate scripts inside the user's own program, and writes the winners.
//!
//! A first build and run find the hot nests. Each later round builds many candidates for each of them into one program,
//! and runs it with one after another. So the candidates are timed in turns with the usual code, and a machine that
//! changes its speed favours none.

mod commands;
mod notebook;
mod outputs;
mod project;
mod race;
mod round;
mod shelf;

use std::path::PathBuf;
use std::time::Duration;

use crate::trials::{Entry, Round};
use commands::Stop;
use notebook::Notebook;
use project::{Project, Run, Timing, Turns};
use shelf::Shelf;

/// A nest is tuned if it takes this much of the time of the hottest.
const LEAST_SHARE: f64 = 0.02;
const MOST_NESTS: usize = 24;

pub struct Task {
    pub build: String,
    pub run: String,
    pub folder: PathBuf,
    pub time: Duration,
    pub option_words: Vec<String>,
}

/// A hot nest.
struct Nest {
    place: String,
    entry: Entry,
    /// In one run of its usual code.
    seconds: f64,
    /// What its script has gained in this call of the tuner.
    gain: Option<f64>,
}

struct Tuner {
    project: Project,
    shelf: Shelf,
    notebook: Notebook,
    nests: Vec<Nest>,
    candidates_timed: usize,
}

/// Returns what to tell the user. Progress and warnings go to standard error.
pub fn tune(task: Task) -> Result<String, String> {
    let shelf = Shelf::open(&task.folder)?;
    let notebook = Notebook::read(&shelf.notebook_path());
    let project = Project::new(task, &shelf, notebook.sources.clone())?;
    let mut tuner = Tuner { project, shelf, notebook, nests: Vec::new(), candidates_timed: 0 };
    let outcome = tuner.survey().and_then(|()| tuner.rounds());
    let outcome = match outcome {
        Ok(()) => tuner.finish(),
        Err(Stop::OutOfTime) if !tuner.nests.is_empty() => {
            tuner.project.tell("no time is left for more; the same command goes on from here");
            tuner.finish()
        }
        stop => stop,
    };
    if outcome.is_err() {
        tuner.project.outdate_sources();
    }
    tuner.save()?;
    match outcome {
        Ok(()) => Ok(tuner.summary()),
        Err(Stop::OutOfTime) => Err("the time was over before the first build and run; give it more --minutes".into()),
        Err(Stop::Interrupted) => Err(format!(
            "interrupted. The winners so far are in {}, and the same command goes on from here. Build again before you \
             use the program, which holds trial code",
            tuner.shelf.name()
        )),
        Err(Stop::Failed(cause)) => Err(cause),
    }
}

impl Tuner {
    fn survey(&mut self) -> Result<(), Stop> {
        self.project.tell("building with a profile");
        self.project.build_all(Round::default())?;
        let mut timings = self.project.run_usual()?;
        if timings.is_empty() {
            let cause = "the run command has entered no loop of what the build command compiled with polynest";
            return Err(Stop::Failed(cause.into()));
        }
        timings.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
        let open: Vec<_> = timings.iter().filter(|timing| timing.entry.is_some()).collect();
        let is_hot = |timing: &&&Timing| timing.seconds > 0.0 && timing.seconds >= LEAST_SHARE * open[0].seconds;
        for Timing { place, entry, seconds, sizes, .. } in open.iter().filter(is_hot).take(MOST_NESTS) {
            let entry = entry.clone().expect("it is open");
            self.notebook.open(&entry, sizes, self.shelf.winner(&entry).is_some());
            self.nests.push(Nest { place: place.clone(), entry, seconds: *seconds, gain: None });
        }
        let share =
            100.0 * self.nests.iter().map(|nest| nest.seconds).sum::<f64>() / self.project.run_time.as_secs_f64();
        self.project.tell(&format!("nests to tune: {}, with {:.0}% of the run", self.nests.len(), share.min(100.0)));
        Ok(self.save()?)
    }

    fn save(&mut self) -> Result<(), String> {
        self.notebook.sources.clone_from(&self.project.sources);
        self.notebook.write(&self.shelf.notebook_path())
    }

    /// Leaves the project as the user will build it, and sees that it works so.
    fn finish(&mut self) -> Result<(), Stop> {
        self.project.tell(&format!("building with the scripts in {}", self.shelf.name()));
        self.build_finally()?;
        if self.nests.iter().all(|nest| nest.gain.is_none()) {
            return Ok(());
        }
        // A part of the output may vary more rarely than the runs so far have shown.
        let Run::Faulty(_) = self.project.run(&Turns::new())? else { return Ok(()) };
        let Run::Faulty(fault) = self.project.run(&Turns::new())? else { return Ok(()) };
        // Or it may have changed for good, as a date does. The tuner's own builds leave the winners out.
        self.project.build_all(Round::default())?;
        if self.project.excuses_last_fault()? {
            return self.build_finally();
        }
        for nest in self.nests.iter().filter(|nest| nest.gain.is_some()) {
            let script = self.shelf.withdraw(&nest.entry)?;
            self.shelf.keep_fault(&nest.entry, &script)?;
        }
        self.build_finally()?;
        Err(Stop::Failed(format!(
            "with the winners the program {fault}. That is a fault of polynest, so please report it. They are moved to {}",
            self.shelf.faults().display()
        )))
    }

    /// Removes the winners that have gone stale. One that only keeps its nest is no error then, but every build would warn.
    fn build_finally(&mut self) -> Result<(), Stop> {
        loop {
            let built = self.project.build_finally()?;
            let current =
                self.nests.iter().filter(|nest| built.has_succeeded() && self.shelf.winner(&nest.entry).is_some());
            let current: Vec<_> = current.map(|nest| self.shelf.file_name(&nest.entry)).collect();
            let kind = if built.has_succeeded() { "warning" } else { "error" };
            let named = self.shelf.withdraw_named(&built.text(), kind, &current)?;
            named.iter().for_each(|file| eprintln!("polynest: warning: {file} is removed, since the build refuses it"));
            if built.has_succeeded() {
                return Ok(());
            }
            if named.is_empty() {
                return Err(Stop::Failed(format!("the build command fails with these scripts:\n{}", built.log())));
            }
        }
    }

    fn summary(&self) -> String {
        let mut text = String::new();
        for Nest { place, entry, gain, .. } in &self.nests {
            let file = self.shelf.winner(entry).map(|_| self.shelf.file_name(entry));
            text += &match (file, gain) {
                (Some(file), Some(gain)) => format!("{place}: {gain:.2}x with {file}\n"),
                (Some(file), None) => format!("{place}: nothing has beaten {file}\n"),
                (None, _) => format!("{place}: nothing has beaten the default\n"),
            };
        }
        if self.nests.is_empty() {
            return "No nest that ran is left to tune: each has a script of yours, or no model. `polynest report` tells why.\n"
                .into();
        }
        let has_winners = self.nests.iter().any(|nest| self.shelf.winner(&nest.entry).is_some());
        let name = self.shelf.name();
        let word = shlex::try_quote(&name).expect("arguments hold no NUL");
        let advice = format!(" Commit {name}, and build with `polynest --schedules {word}`.");
        format!("{text}Candidates timed: {}.{}\n", self.candidates_timed, if has_winners { &advice } else { "" })
    }
}
