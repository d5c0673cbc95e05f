//! Decides which candidates a region gets, and writes the sizes that each is for into its script.

use super::candidates::{Baseline, Candidate, Field};
use super::figures::{sizes_text, with_best_gain};
use super::nest::{Build, Proposal, Refusal, Stages};
use super::weighing::Weighing;
use crate::dispatch::Instructions;
use crate::estimate::Setting;
use crate::guard;
use crate::isl::Solver;
use crate::math::{Bound, LoopId};
use crate::schedule::script::steps::Threads;
use crate::schedule::script::{Expr, Line, Operator, Version};
use crate::schedule::{self, Cause, Guesses, Remedy, Schedule};
use crate::scop::Scop;
use crate::vectorize::Note;
use crate::versions::{self, BLOCK, Limit, Measure, Rule};

/// What estimating one candidate at all its samples is charged to the budget, for each dimension.
const OPERATIONS_PER_DIMENSION: usize = 10_000;
/// Under `--force`, the gain of a version with threads is told for this many.
const FORCED_THREADS: u32 = 2;

/// Which candidates run, and at which sizes.
pub(super) struct Decision {
    /// With the threads that it asks for. Where those are not to be had, the serial rules decide.
    pub threaded: Option<(Vec<Rule>, u32)>,
    pub serial: Vec<Rule>,
}

impl Stages<'_> {
    /// For its own target, and then for those of the `other_sets` that gain.
    pub(super) fn choose(
        &self,
        scop: &Scop,
        other_sets: &[Instructions],
        solver: &Solver,
    ) -> Result<Proposal, Refusal> {
        let is_asked_for = scop.loops.iter().any(|source| source.hints.asks_for_vectors());
        if self.target.optimizes_size && !self.options.force && !is_asked_for {
            let reason = "the function is optimized for size, so it gets no run-time checks and no second version";
            let cause = Cause { remedy: Some(Remedy::Speed), ..Cause::new(reason) };
            return Err(Refusal { cause: cause.into(), notes: Vec::new(), leaves_inner_loops: false });
        }
        if schedule::has_wide_remainder_bound(scop) {
            return Err(Refusal::of_whole("a loop is bounded by a large remainder of an outer counter"));
        }
        let field = Field::new(self, scop, solver)?;
        // The search may have used the nest's budget up, and judging its result is less work than that.
        let judging = &Solver::new(self.options.budget);
        let outcome = self.judge(field, other_sets, judging);
        _ = solver.charge((self.options.budget - judging.remaining()) as usize);
        outcome
    }

    fn judge(&self, mut field: Field, other_sets: &[Instructions], solver: &Solver) -> Result<Proposal, Refusal> {
        let propose = |field: Field, baseline: Option<&Baseline>, decision: &Decision, solver| {
            let others: Vec<_> =
                other_sets.iter().filter_map(|&set| self.further(set, (&field, decision), baseline)).collect();
            Ok(others.into_iter().fold(propose(field, baseline, decision, solver)?, Proposal::join))
        };
        let unchanged = field.unchanged(solver);
        if self.options.force {
            let baseline = unchanged.and_then(|unchanged| field.baseline(unchanged.schedule, solver));
            let serial = vec![Rule { candidate: 0, limits: Vec::new() }];
            return propose(field, baseline.ok().as_ref(), &Decision { threaded: None, serial }, solver);
        }
        let unchanged = unchanged?;
        let source = unchanged.schedule.clone();
        let baseline = field.gather(unchanged, solver)?;
        if self.options.parallel && self.target.has_threads {
            field.add_threaded();
        }
        let refusal = refusal(&field, &source);
        if field.candidates.iter().all(Candidate::is_futile) {
            return Err(Refusal { cause: with_best_gain(*refusal.cause, &field, None).into(), ..refusal });
        }

        let baseline = &baseline.map_or_else(|| field.baseline(source, solver), Ok)?;
        _ = solver.charge(field.candidates.len() * field.space.dimensions.len() * OPERATIONS_PER_DIMENSION);
        let serial = Weighing::new(&field, baseline).serial_rules();
        let has_threads = field.candidates.iter().any(Candidate::has_threads);
        let threaded = has_threads.then(|| Weighing::new(&field, baseline).threaded_rules(&serial)).flatten();
        if serial.is_empty() && threaded.is_none() {
            return Err(Refusal { cause: with_best_gain(*refusal.cause, &field, Some(baseline)).into(), ..refusal });
        }
        propose(field, Some(baseline), &Decision { threaded, serial }, solver)
    }
}

/// For when no candidate pays.
fn refusal(field: &Field, source: &Schedule) -> Refusal {
    let Candidate { schedule, plan, .. } = &field.candidates[0];
    let is_innermost = |counter| field.scop.statements.iter().any(|own| own.loops.last() == Some(&LoopId(counter)));
    let mut loops = field.scop.loops.iter().enumerate();
    let cause = schedule.note.as_ref().map_or_else(|| field.proposer.why_unchanged(source), Cause::new);
    if cause.location.is_some() && loops.any(|(at, own)| own.hints.asks_for_vectors() && is_innermost(at)) {
        return Refusal::of_whole("a pragma lets LLVM vectorize it, and no other order is estimated to beat that");
    }
    // Where a line is to blame, that a loop stays scalar is no news.
    let is_news = |note: &Note| cause.location.is_none() || !matches!(note, Note::StaysScalar(..));
    let notes = plan.notes(&schedule.program.scop, is_news);
    Refusal { cause: cause.into(), notes, leaves_inner_loops: schedule.note.is_some() }
}

pub(super) fn propose(
    field: Field,
    baseline: Option<&Baseline>,
    decision: &Decision,
    solver: &Solver,
) -> Result<Proposal, Refusal> {
    let Decision { threaded, serial } = decision;
    let groups: Vec<_> = threaded
        .iter()
        .map(|(rules, _)| &rules[..])
        .chain(serial.chunk_by(|a, b| a.candidate == b.candidate))
        .collect();
    let mut versions: Vec<_> = groups.iter().map(|rules| version(&field, rules)).collect();
    if let Some(&(_, least)) = threaded.as_ref() {
        versions[0].lines.insert(0, Line::new(Threads { least: least.into() }));
    }
    // A verdict tells of the version for the typical sizes, or else for the nearest that have one.
    let (rules, threads) = threaded.as_ref().map_or((serial, FORCED_THREADS), |(rules, least)| (rules, *least));
    let guessed = || field.space.lengths(&Guesses::new(field.scop, field.candidates[rules[0].candidate].has_threads()));
    let typical = field.measured_lengths().unwrap_or_else(guessed);
    let admitted = baseline.and_then(|baseline| Weighing::new(&field, baseline).nearest_admitted(rules, &typical));
    let lengths = admitted.unwrap_or_else(|| typical.clone());
    let unusual_sizes = sizes_text(&field, &lengths).filter(|_| lengths != typical);
    let main = versions::chosen(rules, &lengths).unwrap_or(rules[0].candidate);
    let (sizes, setting) = (&[field.space.at(field.scop, &lengths)], Setting { threads, ..field.setting });
    let cycles = baseline.zip(field.candidates[main].cycles(setting, sizes)[0]);
    let cycles = cycles.map(|(old, new)| (old.cycles(setting, sizes)[0], new));
    // A version may be there for the data on which a branch goes the other way.
    let gain = cycles.map(|(old, new)| match old[0] / new[0] {
        usual if usual >= versions::DOUBTFUL_GAIN => usual,
        usual => old.iter().zip(new).map(|(old, new)| old / new).fold(usual, f64::max),
    });
    let cycles = cycles.map(|(old, new)| (old[0], new[0]));

    let mut candidates: Vec<_> = field.candidates.into_iter().map(Some).collect();
    let (mut kept, mut builds, mut told, mut refusal) = (Vec::new(), Vec::new(), 0, None);
    for (rules, version) in groups.iter().zip(versions) {
        let Some(Candidate { mut schedule, plan, .. }) = candidates[rules[0].candidate].take() else { continue };
        let settings = version.settings();
        kept.push(version);
        let restricted = schedule.restrict(&kept).map_err(Refusal::of_whole);
        match restricted.and_then(|()| guard::plan(&schedule.program, solver).map_err(Refusal::of_whole)) {
            Ok(guard) => {
                told = if rules[0].candidate == main { builds.len() } else { told };
                builds.push(Build { schedule, plan, guard, settings, at: 0 });
            }
            // Its sizes may be some that the nest cannot have, which is no reason to give up the others.
            Err(cause) => {
                kept.pop();
                refusal.get_or_insert(cause);
            }
        }
    }
    if let Some(refusal) = refusal.filter(|_| builds.is_empty()) {
        return Err(refusal);
    }
    Ok(Proposal {
        builds,
        main: told,
        gain,
        unusual_sizes,
        cycles: cycles.filter(|_| lengths == typical),
        origin: None,
        versions: kept,
    })
}

/// The rules are for one candidate.
fn version(field: &Field, rules: &[Rule]) -> Version {
    let Candidate { schedule, idle, version, .. } = &field.candidates[rules[0].candidate];
    let length = |at: usize| &field.space.dimensions[at].length;
    let test = |Limit { measure, is_least, mark }: &Limit| {
        let least = match measure {
            Measure::Product(all) => schedule
                .names
                .write_volume(&all.iter().map(|&at| length(at).clone().into()).collect::<Vec<Bound>>(), *mark)?,
            Measure::Blocks => {
                let blocks = (0..field.space.dimensions.len()).map(|at| (length(at) + (BLOCK - 1)).floor(BLOCK).into());
                schedule.names.write_volume(&blocks.collect::<Vec<Bound>>(), *mark)?
            }
            Measure::Alignment { dimension, margin } => {
                let pitch = schedule.names.write_bound(&(length(*dimension) + *margin).into())?;
                pitch.join(Operator::Modulo, (*mark).into()).join(Operator::Equal, 0.into())
            }
        };
        Some(if *is_least { least } else { least.opposite() })
    };
    let is_common = |limit: &&Limit| rules.iter().all(|rule| rule.limits.contains(limit));
    let own = |rule: &Rule| Expr::chain(Operator::And, rule.limits.iter().filter(|it| !is_common(it)).filter_map(test));
    let (mut version, ways) = (version.clone(), rules.iter().map(own));
    version.require(rules[0].limits.iter().filter(is_common).filter_map(test));
    version.require(ways.collect::<Option<Vec<_>>>().and_then(|ways| Expr::chain(Operator::Or, ways)));
    version.require(idle.iter().map(|sizes| schedule.names.write_outside(sizes)));
    version
}
