//! One build with candidates, and the runs that time them.

use std::time::Duration;

use super::Tuner;
use super::commands::Stop;
use super::project::{HANGS, Run, Timing, Turns};
use super::race::Race;
use crate::trials::{Contestant, ORIGINAL_TURN, Round, USUAL_TURN};

/// The hottest nest gets a place for every so many runs that there is time for, and the others by the root of their share.
const RUNS_PER_PLACE: usize = 5;
/// Candidates take time to build too, however quick the runs are.
const SECONDS_PER_PLACE: u64 = 2;
const PLACES: std::ops::RangeInclusive<usize> = 2..=16;
/// With fewer runs a round could prove no winner.
const FEWEST_RUNS: u32 = 10;
/// The delay makes the hot nests take at least twice their time, and long enough to move a clock that counts seconds.
const LEAST_DELAY_SECONDS: f64 = 1.0;
const DELAY_STEPS_PER_SECOND: f64 = 4e9;
/// A round ends once its open races could save less than this of the hot nests' time.
const LEAST_STAKE: f64 = 0.004;

/// A nest that has candidates in this build.
struct Runner {
    nest: usize,
    contestants: Vec<Contestant>,
    race: Race,
    /// Who held the nest when the round began.
    first_holder: i64,
}

impl Runner {
    fn contestant(&self, turn: i64) -> Option<&Contestant> {
        self.contestants.iter().find(|contestant| contestant.turn == turn)
    }
}

impl Tuner {
    pub(super) fn rounds(&mut self) -> Result<(), Stop> {
        let (mut build_time, mut is_calibrated) = (Duration::ZERO, false);
        for number in 1.. {
            let round = self.wishes();
            if round.wishes.is_empty() {
                break;
            }
            if self.project.time_left() < build_time + self.project.run_time * FEWEST_RUNS {
                return Err(Stop::OutOfTime);
            }
            self.project.tell(&format!("round {number}: building candidates for {} of the nests", round.wishes.len()));
            let sources: Vec<_> = self.nests.iter().filter(|it| round.wishes.contains_key(&it.entry.key)).collect();
            match self
                .project
                .build(round.clone(), sources.iter().filter_map(|nest| nest.entry.source.clone()).collect())?
            {
                Ok(time) => build_time = time,
                Err(log) => {
                    eprintln!(
                        "polynest: warning: the build fails with candidates, which may be a fault of polynest:\n{log}"
                    );
                    break;
                }
            }
            let timings = self.project.run_usual()?;
            let mut runners = self.runners(&round, &timings)?;
            if !is_calibrated && !runners.is_empty() {
                self.project.learn_from(&self.delays(&runners, &timings))?;
                is_calibrated = true;
            }
            let count: usize = runners.iter().map(|runner| runner.contestants.len()).sum();
            self.project.tell(&format!("round {number}: timing {count} candidates"));
            let outcome = self.race(&mut runners);
            runners.iter().for_each(|runner| self.note_times(runner));
            self.save()?;
            outcome?;
        }
        Ok(())
    }

    fn runs_left(&self) -> usize {
        self.project.time_left().div_duration_f64(self.project.run_time) as usize
    }

    fn wishes(&self) -> Round {
        let affordable = (self.project.time_left().as_secs() / SECONDS_PER_PLACE) as usize;
        let (most, mut round) =
            ((self.runs_left() / RUNS_PER_PLACE).min(affordable).min(*PLACES.end()), Round::default());
        for nest in &self.nests {
            let places = (most as f64 * (nest.seconds / self.nests[0].seconds).sqrt()).round() as usize;
            let wish = self.notebook.wish(&nest.entry.key, self.shelf.winner(&nest.entry), places.max(*PLACES.start()));
            round.wishes.extend(wish.map(|wish| (nest.entry.key.clone(), wish)));
        }
        round
    }

    fn runners(&mut self, round: &Round, timings: &[Timing]) -> Result<Vec<Runner>, Stop> {
        let (mut runners, mut missing) = (Vec::new(), Vec::new());
        for (at, nest) in self.nests.iter().enumerate() {
            let Some(wish) = round.wishes.get(&nest.entry.key) else { continue };
            let entry = Timing::of(timings, &nest.entry.key).and_then(|timing| timing.entry.as_ref());
            let Some(lineup) = entry.filter(|it| it.stamp == self.project.stamp).and_then(|it| it.lineup.as_ref())
            else {
                missing.push(nest);
                continue;
            };
            for (steps, fault) in &lineup.faults {
                self.tell_of_fault(at, steps, &format!("does not compile: {fault}"))?;
            }
            let contestants = self.notebook.take(&nest.entry.key, wish, lineup);
            // A winner for other sizes has to win again.
            let holder = contestants.iter().find(|it| self.shelf.is_held_by(&nest.entry, &it.script));
            let first_holder = holder.map_or(USUAL_TURN, |holder| holder.turn);
            let race = Race::new(first_holder, contestants.iter().map(|contestant| contestant.turn), self.runs_left());
            runners.extend((!contestants.is_empty()).then_some(Runner { nest: at, contestants, race, first_holder }));
        }
        if missing.len() == round.wishes.len() {
            return Err(Stop::Failed(format!(
                "the build command rebuilt nothing of the program that runs, such as {}. Give it one that always does",
                missing[0].place
            )));
        }
        for nest in missing {
            eprintln!("polynest: warning: {} is not tuned, since it was not rebuilt or has not run again", nest.place);
            self.notebook.set_aside(&nest.entry.key);
        }
        Ok(runners)
    }

    /// A run that is slow on purpose shows which parts of the output depend on time, even where they are rounded.
    fn delays(&self, runners: &[Runner], timings: &[Timing]) -> Turns {
        let own = |runner: &Runner| Timing::of(timings, &self.nests[runner.nest].entry.key);
        let total: f64 = runners.iter().filter_map(own).map(|timing| timing.seconds).sum();
        let stretch = (LEAST_DELAY_SECONDS / total.max(f64::EPSILON)).max(1.0);
        self.turns(runners, |runner| {
            let steps = own(runner).map_or(0.0, |timing| timing.per_call() * stretch * DELAY_STEPS_PER_SECOND);
            ORIGINAL_TURN - 1 - steps as i64
        })
    }

    fn turns(&self, runners: &[Runner], turn: impl Fn(&Runner) -> i64) -> Turns {
        runners.iter().map(|runner| (self.nests[runner.nest].entry.key.clone(), turn(runner))).collect()
    }

    fn race(&mut self, runners: &mut [Runner]) -> Result<(), Stop> {
        let least_stake = LEAST_STAKE * self.nests.iter().map(|nest| nest.seconds).sum::<f64>();
        loop {
            runners.iter_mut().for_each(|runner| runner.race.plan(self.runs_left()));
            if runners.iter().map(|it| it.race.stake() * self.nests[it.nest].seconds).sum::<f64>() <= least_stake {
                return Ok(());
            }
            let turns = self.turns(runners, |runner| runner.race.turn());
            let timings = match self.project.run(&turns)? {
                Run::Timed(timings) => timings,
                Run::Faulty(fault) => {
                    self.blame(runners, &turns, &fault)?;
                    continue;
                }
            };
            for runner in runners.iter_mut() {
                let time = Timing::of(&timings, &self.nests[runner.nest].entry.key).map(Timing::per_call);
                if let Some(gain) = runner.race.record(time.unwrap_or(f64::INFINITY)) {
                    self.crown(runner, gain)?;
                }
            }
        }
    }

    fn crown(&mut self, runner: &Runner, gain: f64) -> Result<(), String> {
        let nest = &mut self.nests[runner.nest];
        self.notebook.set_gain(&nest.entry.key, if runner.race.holder() == USUAL_TURN { 1.0 } else { gain });
        match runner.contestant(runner.race.holder()) {
            Some(winner) if self.shelf.put(&nest.entry, &winner.script)? => {
                nest.gain = Some(gain);
                self.project.tell(&format!("{}: {gain:.2}x over the default", nest.place));
            }
            Some(_) => {
                eprintln!("polynest: warning: {} has been edited, and stays", self.shelf.file_name(&nest.entry));
                self.notebook.set_aside(&nest.entry.key);
            }
            None => {
                nest.gain = None;
                self.shelf.withdraw(&nest.entry)?;
                self.project.tell(&format!("{}: the default beats its script, which is removed", nest.place));
            }
        }
        Ok(())
    }

    /// Finds the candidates behind a run that has gone wrong, and strikes them out.
    fn blame(&mut self, runners: &mut [Runner], turns: &Turns, fault: &str) -> Result<(), Stop> {
        if self.project.excuses_last_fault()? {
            return Ok(());
        }
        let suspects: Vec<_> = turns.iter().enumerate().filter(|(_, (_, turn))| *turn != USUAL_TURN).collect();
        let mut culprits = Vec::new();
        for &(at, own) in suspects.iter().filter(|_| suspects.len() > 1) {
            if let Run::Faulty(fault) = self.project.run(&vec![own.clone()])? {
                culprits.push((at, own.1, fault));
            }
        }
        if culprits.is_empty() {
            let fault =
                if suspects.len() > 1 { format!("{fault}, once and together with others") } else { fault.into() };
            culprits.extend(suspects.iter().map(|&(at, own)| (at, own.1, fault.clone())));
        }
        for (at, turn, fault) in culprits {
            let runner = &mut runners[at];
            let Contestant { candidate, script, .. } = runner.contestant(turn).expect("its turn is not the usual one");
            self.notebook.strike(&self.nests[runner.nest].entry.key, &candidate.steps);
            match turn {
                // The original loops may simply be that slow.
                ORIGINAL_TURN if fault.starts_with(HANGS) => {}
                ORIGINAL_TURN => eprintln!(
                    "polynest: warning: with the original loops of {}, the program {fault}\n  Unless fast-math flags \
                     allow that, its default code is wrong. That is a fault of polynest, so please report it",
                    self.nests[runner.nest].place
                ),
                _ => self.tell_of_fault(runner.nest, script, &fault)?,
            }
            if turn == runner.race.holder() {
                self.nests[runner.nest].gain = None;
                self.notebook.set_gain(&self.nests[runner.nest].entry.key, 1.0);
                self.shelf.withdraw(&self.nests[runner.nest].entry)?;
            }
            runner.race.strike(turn);
            runner.contestants.retain(|contestant| contestant.turn != turn);
        }
        Ok(())
    }

    fn tell_of_fault(&self, nest: usize, script: &str, fault: &str) -> Result<(), String> {
        let nest = &self.nests[nest];
        let path = self.shelf.keep_fault(&nest.entry, script)?;
        eprintln!(
            "polynest: warning: with a candidate for {}, the program {fault}\n  It is never kept. That is a fault of \
             polynest, so please report it with {}",
            nest.place,
            path.display()
        );
        Ok(())
    }

    fn note_times(&mut self, runner: &Runner) {
        let (key, race) = (&self.nests[runner.nest].entry.key, &runner.race);
        for Contestant { turn, candidate, .. } in &runner.contestants {
            let share = race.share(*turn);
            self.candidates_timed += usize::from(share.is_some() && *turn != runner.first_holder);
            self.notebook.note(key, candidate, share, race.has_dueled(*turn));
        }
    }
}
