//! Builds and runs the user's program, within the time that is given, and judges each run.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::Task;
use super::commands::{Finished, Shell, Stop};
use super::outputs::Reference;
use super::shelf::Shelf;
use crate::dispatch::Instructions;
use crate::options::{OPTIONS_VARIABLE, Options};
use crate::output;
use crate::profile::{self, FOLDER_VARIABLE, Size};
use crate::trials::{Entry, Round, sources_file, turn_variable};

/// A run counts as hanging after so many times the usual one's time, and this much more.
const PATIENCE: u32 = 10;
const LEAST_PATIENCE: Duration = Duration::from_secs(2);
const EXCUSING_RUNS: usize = 3;
pub const HANGS: &str = "hangs";
/// The last build has scripts to check, and so takes this much of the first one's time.
const LAST_BUILD: f64 = 1.25;

/// A turn for each of some nests' keys. The others run their usual code.
pub type Turns = Vec<(String, i64)>;

/// One nest in one run.
pub struct Timing {
    pub place: String,
    pub entry: Option<Entry>,
    pub seconds: f64,
    calls: u64,
    pub sizes: Vec<Size>,
}

pub enum Run {
    Timed(Vec<Timing>),
    /// It completes a sentence that starts with "the program".
    Faulty(String),
}

pub struct Project {
    task: Task,
    shell: Shell,
    scratch: tempfile::TempDir,
    start: Instant,
    /// What is held back for the last build and run.
    reserve: Duration,
    /// From the last build on, nothing is cut short.
    is_finishing: bool,
    /// The options of the last build, which a run command such as `cargo run` needs too.
    options: String,
    reference: Reference,
    last_fault: Option<Finished>,
    builds: usize,
    /// That of the last round.
    pub stamp: String,
    pub sources: BTreeSet<PathBuf>,
    /// Of the usual code, with the reading of its profile.
    pub run_time: Duration,
}

impl Timing {
    pub fn of<'a>(all: &'a [Self], key: &str) -> Option<&'a Self> {
        all.iter().find(|timing| timing.entry.as_ref().is_some_and(|entry| entry.key == key))
    }

    /// A program that runs for a given time makes more calls of a quicker nest.
    pub fn per_call(&self) -> f64 {
        self.seconds / self.calls.max(1) as f64
    }
}

impl Project {
    pub fn new(mut task: Task, shelf: &Shelf, sources: BTreeSet<PathBuf>) -> Result<Self, String> {
        let others = Options::parse(&task.option_words)?.schedules;
        if let Some(other) = others.filter(|other| Path::new(other).canonicalize().ok().as_ref() != Some(&shelf.folder))
        {
            return Err(format!("tune follows the scripts in its --dir, so it cannot take --schedules {other}"));
        }
        task.option_words.push(format!("--schedules={}", shelf.folder.display()));
        Options::parse(&[&task.option_words[..], &["--profile".into()]].concat())?;
        let (options, stamp, reference) = Default::default();
        Ok(Self {
            task,
            shell: Shell::new()?,
            scratch: shelf.scratch()?,
            start: Instant::now(),
            reserve: Duration::ZERO,
            is_finishing: false,
            options,
            reference,
            last_fault: None,
            builds: 0,
            stamp,
            sources,
            run_time: Duration::ZERO,
        })
    }

    pub fn tell(&self, news: &str) {
        let clock = |time: Duration| format!("{}:{:02}", time.as_secs() / 60, time.as_secs() % 60);
        eprintln!("[{} of {}] {news}", clock(self.start.elapsed()), clock(self.task.time));
    }

    pub fn time_left(&self) -> Duration {
        self.task.time.saturating_sub(self.start.elapsed() + self.reserve + self.run_time)
    }

    fn deadline(&self) -> Option<Instant> {
        (!self.is_finishing).then(|| Instant::now() + self.time_left())
    }

    /// The first build. Sources that an earlier call has built are out of date.
    pub fn build_all(&mut self, round: Round) -> Result<(), Stop> {
        let time =
            self.build(round, self.sources.clone())?.map_err(|log| format!("the build command fails:\n{log}"))?;
        self.reserve = time.mul_f64(LAST_BUILD);
        Ok(())
    }

    /// Returns its time, or the log of its failure.
    pub fn build(&mut self, round: Round, sources: BTreeSet<PathBuf>) -> Result<Result<Duration, String>, Stop> {
        self.builds += 1;
        // No cache has seen this name.
        let path = self.scratch.path().join(format!("round-{}.json", self.builds));
        self.stamp = path.display().to_string();
        output::write(
            &path,
            serde_json::json!(Round {
                stamp: self.stamp.clone(),
                instructions: Instructions::of_this_machine(),
                ..round
            })
            .to_string()
            .as_bytes(),
        )?;
        let built = self.build_with(&["--profile".into(), format!("--trials={}", self.stamp)], &sources);
        let compiled = fs::read_to_string(sources_file(&path));
        self.sources
            .extend(compiled.iter().flat_map(|it| it.lines()).filter_map(|line| serde_json::from_str(line).ok()));
        match built? {
            built if !built.has_succeeded() => Ok(Err(built.log())),
            built if compiled.is_ok() => Ok(Ok(built.time)),
            _ => Err(Stop::Failed(
                "the build command rebuilt nothing with polynest. It has to compile the hot loops through polynest, at -O2 \
                 or above, even where they are up to date: clean first, or use a command such as `make -B`"
                    .into(),
            )),
        }
    }

    fn build_with(&mut self, words: &[String], sources: &BTreeSet<PathBuf>) -> Result<Finished, Stop> {
        let all = self.task.option_words.iter().chain(words).map(String::as_str);
        self.options = shlex::try_join(all).expect("arguments hold no NUL");
        // Make and Ninja see no change of options, so the sources look new for as long as the build takes.
        let touched: Vec<_> = sources.iter().filter_map(|path| Some((path, modified(path)?, touch(path)?))).collect();
        let built = self.shell.run(&self.task.build, self.variables(&Turns::new()), Duration::MAX, self.deadline());
        for (path, before, _) in touched.into_iter().filter(|&(path, _, ours)| modified(path) == Some(ours)) {
            _ = File::open(path).and_then(|file| file.set_modified(before));
        }
        built
    }

    /// Makes the user's next build replace the trial code.
    pub fn outdate_sources(&self) {
        self.sources.iter().for_each(|path| _ = touch(path));
    }

    /// Without trial code.
    pub fn build_finally(&mut self) -> Result<Finished, Stop> {
        self.is_finishing = true;
        // After this build, `cargo run` would take any change inside the folder of scripts for a new script.
        _ = fs::remove_dir_all(self.profile_folder());
        self.build_with(&[], &self.sources.clone())
    }

    fn profile_folder(&self) -> PathBuf {
        self.scratch.path().join("profile")
    }

    fn variables(&self, turns: &Turns) -> Vec<(String, String)> {
        let own =
            [(OPTIONS_VARIABLE, self.options.clone()), (FOLDER_VARIABLE, self.profile_folder().display().to_string())];
        let turns = turns.iter().map(|(key, turn)| (turn_variable(key), turn.to_string()));
        own.into_iter().map(|(name, value)| (name.into(), value)).chain(turns).collect()
    }

    fn patience(&self) -> Duration {
        self.run_time * PATIENCE + LEAST_PATIENCE
    }

    fn start(&self, turns: &Turns, patience: Duration) -> Result<Finished, Stop> {
        _ = fs::remove_dir_all(self.profile_folder());
        self.shell.run(&self.task.run, self.variables(turns), patience, self.deadline())
    }

    fn fault_of(&self, run: &Finished) -> Option<String> {
        match run.status {
            None => Some(format!("{HANGS}, or takes over {PATIENCE} times as long")),
            Some(status) if !status.success() => Some(format!("fails ({status})")),
            Some(_) => {
                self.reference.difference(&run.streams).map(|line| format!("prints another result, at `{line}`"))
            }
        }
    }

    /// Takes a run's output for right.
    pub fn learn_from(&mut self, turns: &Turns) -> Result<(), Stop> {
        let run = self.start(turns, Duration::MAX)?;
        if !run.has_succeeded() {
            return Err(Stop::Failed(format!("the run command fails without any candidate:\n{}", run.log())));
        }
        self.reference.learn(&run.streams);
        Ok(())
    }

    pub fn run_usual(&mut self) -> Result<Vec<Timing>, Stop> {
        let start = Instant::now();
        self.learn_from(&Turns::new())?;
        let timings = self.timings();
        self.run_time = start.elapsed();
        Ok(timings)
    }

    pub fn run(&mut self, turns: &Turns) -> Result<Run, Stop> {
        let run = self.start(turns, self.patience())?;
        let Some(fault) = self.fault_of(&run) else { return Ok(Run::Timed(self.timings())) };
        self.last_fault = Some(run);
        Ok(Run::Faulty(fault))
    }

    /// Whether further runs of the usual code show that the output only varies by itself.
    pub fn excuses_last_fault(&mut self) -> Result<bool, Stop> {
        for _ in 0..EXCUSING_RUNS {
            self.run_usual()?;
            if self.last_fault.as_ref().is_some_and(|run| self.fault_of(run).is_none()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn timings(&self) -> Vec<Timing> {
        let mut all = Vec::<Timing>::new();
        for (description, counts) in profile::read_files(&self.profile_folder(), drop).unwrap_or_default() {
            let profile::Nest { seconds, calls, sizes, verdict, .. } = profile::Nest::new(&description, &counts);
            let key = description.entry.as_ref().map(|entry| &entry.key);
            // Several programs may have the same nest.
            match all.iter_mut().find(|known| key.is_some() && known.entry.as_ref().map(|it| &it.key) == key) {
                Some(known) => (known.seconds, known.calls) = (known.seconds + seconds, known.calls + calls),
                None => all.push(Timing { place: verdict.place(), entry: description.entry, seconds, calls, sizes }),
            }
        }
        all
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

/// Returns the time that the file system has taken.
fn touch(path: &Path) -> Option<SystemTime> {
    File::open(path).and_then(|file| file.set_modified(SystemTime::now())).ok().and_then(|()| modified(path))
}
