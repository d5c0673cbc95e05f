//! In the tuner's builds, puts a nest's candidate scripts in front of its usual code.

use std::path::PathBuf;

use super::claims::{Author, ScriptFile};
use super::nest::{Build, Proposal, Stages};
use super::precedent::PROCESSOR;
use super::prospects::Prospects;
use super::scripted::{export_for, text_of_versions};
use super::walk::{Attempt, Walk};
use crate::codegen::Turn;
use crate::dispatch::Instructions;
use crate::isl::Solver;
use crate::llvm::{self, Loop};
use crate::math::{Constraint, ParamId, Var};
use crate::options::Options;
use crate::profile::Size;
use crate::report::code::Printer;
use crate::schedule::script::steps::{Keep, Kept};
use crate::schedule::script::{
    Declared, Expr, Heading, Line, Names, Operator, Script, Version, body_text, fingerprint, hash,
};
use crate::schedule::{Guesses, Space};
use crate::scop::{Scop, Source};
use crate::target::Target;
use crate::trials::{Candidate, Contestant, Entry, Lineup, ORIGINAL_TURN, Round, Wish, turn_variable};
use crate::{guard, panics, selection};

/// A winner also gets the lengths within this factor of those that were seen, but none far below the greatest: such
/// calls have had no say in its time.
const REACH: i64 = 2;
const SHORTEST_SHARE: i64 = 8;
/// The original loops are not timed against code that is estimated to gain more than this.
const CERTAIN_GAIN: f64 = 3.0;
/// Candidates may still turn out to be too large, or to have no guard.
const TRIES_PER_PLACE: usize = 3;

/// One nest's part of a round.
struct Contest<'a> {
    heading: Heading,
    scop: &'a Scop,
    usual: Option<&'a Proposal>,
    /// The sizes that a winner is for.
    condition: Option<Expr>,
    variable: String,
    /// The widest set that its new code may use in the runs.
    set: Instructions,
}

impl Walk<'_> {
    /// Generates the candidates, which must come before the usual code.
    pub fn contest(&mut self, Attempt { nests, scop, outcome, .. }: &Attempt) -> Option<Entry> {
        let (round, scop, analyses) = (self.round?, scop.as_ref()?, self.stages.analyses);
        // A script would also take away the code of the loops inside, or that of other strides.
        let has_inner_loops = nests.iter().any(|&nest| !analyses.inner_loops(Some(nest)).is_empty());
        let is_final = !has_inner_loops || !outcome.as_ref().is_err_and(|refusal| refusal.leaves_inner_loops);
        let has_other_strides = !scop.other_strides.is_empty() && !scop.assumes_step;
        if !is_final || has_other_strides || self.stages.target.optimizes_size || self.stages.checks.is_none() {
            return None;
        }
        let heading = self.heading(nests);
        let (fingerprint, is_rust) = (fingerprint(scop), selection::is_rust(analyses.function()));
        // The hash in a Rust symbol changes with the options, so there the model has to tell instances apart.
        let symbol = if is_rust { Some(format!("{fingerprint:08x}")) } else { heading.symbol.clone() };
        let stem = export_for(&Heading { symbol, ..heading.clone() }).stem;
        let key = format!("{stem} {fingerprint:08x}");
        let lineup = round.wishes.get(&key).map(|wish| {
            let (usual, variable) = (outcome.as_ref().ok(), turn_variable(&key));
            let set =
                self.stages.wider_sets(scop).into_iter().rfind(|&set| set <= round.instructions).unwrap_or_default();
            self.line_up(
                &Contest { heading, scop, usual, condition: condition(scop, &wish.sizes), variable, set },
                wish,
            )
        });
        let (circumstances, source) =
            (self.circumstances(scop, outcome.as_ref().ok(), round), self.main_source(nests[0]));
        Some(Entry { stamp: round.stamp.clone(), key, fingerprint, circumstances, stem, source, lineup })
    }

    fn circumstances(&self, scop: &Scop, usual: Option<&Proposal>, round: &Round) -> u32 {
        let (printer, function) = (Printer::of_source(scop), self.stages.analyses.function());
        let statements: Vec<_> = scop.statements.iter().map(|statement| printer.statement(&statement.body)).collect();
        let (usual, processor) =
            (usual.map(|it| body_text(&it.versions)), PROCESSOR.map(|key| function.string_attribute(key)));
        let flags = (llvm::optimization_level(), self.stages.options.parallel);
        hash(&format!("{:?}", (statements, usual, processor, round.instructions, flags)))
    }

    /// The file that was compiled. Rust needs none, since Cargo notices a change of options.
    pub fn main_source(&self, nest: Loop) -> Option<PathBuf> {
        let function = self.stages.analyses.function();
        let own = nest.location().and_then(|at| at.with_callers().last()).map(|at| at.path());
        let mut paths =
            [function.source_file().into()].into_iter().chain(own).filter(|_| !selection::is_rust(function));
        std::path::absolute(paths.find(|path: &PathBuf| path.is_file())?).ok()
    }

    fn line_up(&mut self, contest: &Contest, wish: &Wish) -> Lineup {
        let sizes = &guesses(contest.scop, &values(contest.scop, &wish.sizes, |size| size.greatest));
        let runs = |build: &Build| build.settings.set() <= contest.set && admits(build, sizes);
        let running = contest.usual.and_then(|usual| usual.builds.iter().position(runs));
        let mut lineup = Lineup { waiting: wish.waiting.clone(), known: wish.known.clone(), ..Lineup::default() };
        // The usual script has followed the user's guesses, and the others need not.
        let options = &self.stages.options.without_guesses();
        let target = &Target::of(self.stages.analyses, options);
        let (stages, usual) = (&Stages::new(self.stages.analyses, options, target), contest.usual.zip(running));
        let usual = usual.map(|(usual, at)| &usual.versions[at]);
        let mut prospects =
            Prospects { stages, set: contest.set, scop: contest.scop, sizes, usual, lineup: &mut lineup };
        let (_, faults) = panics::aside(|| prospects.gather(wish));
        lineup.faults.extend(faults.into_iter().map(|fault| (String::new(), fault)));

        let returning = wish.returning.iter().map(|steps| Candidate { steps: steps.clone(), share: 1.0 });
        returning.for_each(|candidate| self.enter(contest, candidate, &mut lineup));
        let wanted = lineup.contestants.len() + wish.places;
        for _ in 0..TRIES_PER_PLACE * wish.places {
            if lineup.contestants.len() < wanted && !lineup.waiting.is_empty() {
                self.enter(contest, lineup.waiting.remove(0), &mut lineup);
            }
        }
        let is_doubtful = running.is_some() && contest.usual.and_then(|it| it.gain).is_none_or(|it| it < CERTAIN_GAIN);
        if is_doubtful && !lineup.contestants.is_empty() {
            let lines = vec![Line::new(Keep(Kept::Whole))];
            let version = Version { condition: contest.condition.clone(), lines, ..Version::default() };
            let candidate = Candidate { steps: version.steps(), share: 1.0 };
            let script = contest.script(version, None, self.stages.options);
            lineup.contestants.push(Contestant { turn: ORIGINAL_TURN, candidate, script });
        }
        lineup
    }

    fn enter(&mut self, contest: &Contest, candidate: Candidate, lineup: &mut Lineup) {
        let turn = Turn { variable: contest.variable.clone(), number: lineup.contestants.len() as i64 + 1 };
        let (script, faults) = panics::aside(|| {
            let version = Version { condition: contest.condition.clone(), ..Version::from_steps(&candidate.steps)? };
            let script = Script { at: version.at, heading: Heading::default(), versions: vec![version.clone()] };
            let proposal = self
                .stages
                .obey(&ScriptFile { path: PathBuf::new(), script, author: Author::Tuner }, Some(contest.scop))
                .ok()??;
            let script = contest.script(version, Some(proposal.main()), self.stages.options);
            let generated =
                self.stages.generate(&proposal, proposal.main, Some(&turn), &self.regions.generated).ok()?;
            self.regions.generated.push(generated);
            Some(script)
        });
        lineup.faults.extend(faults.into_iter().map(|fault| (candidate.steps.clone(), fault)));
        lineup.contestants.extend(script.flatten().map(|script| Contestant { turn: turn.number, candidate, script }));
    }
}

impl Contest<'_> {
    /// The winner, and then those of the usual versions that it leaves any sizes to.
    fn script(&self, winner: Version, build: Option<&Build>, options: &Options) -> String {
        let (mut schedules, mut versions) = (Vec::from_iter(build.map(|build| &build.schedule)), vec![winner]);
        let settings = versions[0].settings();
        let leaves_sizes =
            self.condition.is_some() || settings.least_threads.is_some() || settings.set() != Instructions::Base;
        let usual = self.usual.filter(|_| leaves_sizes).map(|usual| usual.builds.iter().zip(&usual.versions));
        for (build, version) in usual.into_iter().flatten() {
            let mut rest = build.schedule.clone();
            let is_restricted = rest.restrict(&[versions[0].clone(), version.clone()]).is_ok();
            if is_restricted && guard::plan(&rest.program, &Solver::new(options.budget)).is_ok() {
                schedules.push(&build.schedule);
                versions.push(version.clone());
            }
        }
        text_of_versions(self.heading.clone(), Some(self.scop), &schedules, &versions)
    }
}

fn values(scop: &Scop, sizes: &[Size], end: fn(&Size) -> i64) -> Vec<(ParamId, i64)> {
    let names = Names::new(scop, scop, &Declared::default()).sizes;
    sizes.iter().filter_map(|size| Some((names.get(&size.name)?, end(size)))).collect()
}

fn guesses(scop: &Scop, values: &[(ParamId, i64)]) -> Guesses {
    Space::new(scop, false).with_values(scop, Guesses::new(scop, false), values)
}

/// Whether a version's tests of size pass.
fn admits(Build { schedule, guard, .. }: &Build, sizes: &Guesses) -> bool {
    let (scop, space) = (&schedule.program.scop, Space::new(&schedule.model, false));
    let sizes = sizes.extended(scop);
    let is_derived =
        |var| matches!(var, Var::Param(it) if matches!(scop[it].source, Source::Extremum(_) | Source::Product(..)));
    !guard.rules_out(&|var| (space.decides(var) || is_derived(var)).then(|| sizes.value(var)))
}

/// That each length which the runs have recorded is near those that they had.
fn condition(scop: &Scop, sizes: &[Size]) -> Option<Expr> {
    let names = Names::new(scop, scop, &Declared::default());
    let ends = [|size: &Size| size.least, |size: &Size| size.greatest].map(|end| values(scop, sizes, end));
    let is_seen = |var: &Var| ends[0].iter().any(|&(param, _)| *var == Var::Param(param));
    let seen = ends.each_ref().map(|values| guesses(scop, values));
    let mut limits = Vec::new();
    for length in Space::new(scop, false).dimensions.into_iter().map(|dimension| dimension.length) {
        let [one, other] = seen.each_ref().map(|sizes| length.evaluate(&|var| sizes.value(var)));
        let (least, greatest) = (one.min(other), one.max(other));
        if length.vars().iter().all(is_seen) && greatest > 0 {
            limits.push(Constraint::at_most((least / REACH).max(greatest / SHORTEST_SHARE).max(1), &length));
            limits.push(Constraint::at_most(&length, greatest * REACH));
        }
    }
    Expr::chain(Operator::And, limits.iter().filter_map(|limit| names.write_constraint(limit)))
}
