//! Chooses the regions of a function: whole nests, neighbours that gain from fusing, or the loops inside a nest
//! that cannot be taken whole.

use std::cell::OnceCell;

use super::Regions;
use super::claims::{ScriptFile, heading_of};
use super::exchange::Import;
use super::labels::Labels;
use super::matching::Match;
use super::nest::{Build, Proposal, Refusal, Stages};
use super::remedies::Untried;
use super::scripted::{export_for, legend, script_text};
use super::strides::Strided;
use crate::audit::Audit;
use crate::isl::Solver;
use crate::llvm::{self, Loop};
use crate::options::ExportedSchedule;
use crate::panics::{self, guarded};
use crate::scaffold::control::GENERATED_LOOP;
use crate::schedule::script::steps::{Keep, Kept};
use crate::schedule::script::{Heading, Line, body_text};
use crate::scop::{ArrayId, Scop, Storage};
use crate::trials::{Entry, Round};

/// Neighbouring nests share one guard and one fallback only if that saves this much.
pub(super) const WORTHWHILE_FUSION_GAIN: f64 = 1.15;
const MOST_FUSED_NESTS: usize = 4;

pub struct Attempt {
    pub nests: Vec<Loop>,
    pub scop: Option<Scop>,
    pub outcome: Result<Proposal, Refusal>,
    /// Whether its script is exported even without a model, which another budget might find.
    pub is_spent: bool,
}

pub struct Walk<'a> {
    pub stages: Stages<'a>,
    pub imports: &'a [Import<'a>],
    /// The scripts that the walk has yet to come to: those for later strides, and the others.
    pub strides: Vec<&'a ScriptFile>,
    pub scripts: Vec<Match<'a>>,
    pub labels: OnceCell<Labels>,
    pub round: Option<&'a Round>,
    /// What the tuner is to learn of the nest that is being concluded.
    pub entry: Option<Entry>,
    pub explains: bool,
    pub exports_scripts: bool,
    /// The nests that have a JSCoP file of their chosen schedule. An import takes no other for the loops inside.
    pub exported: Vec<Loop>,
    pub untried: Vec<Untried>,
    pub remaining_budget: u64,
    pub regions: Regions,
}

impl Walk<'_> {
    pub fn siblings(&mut self, mut nests: Vec<Loop>) {
        nests.retain(|nest| nest.hint(GENERATED_LOOP).is_none());
        let mut attempts: Vec<Attempt> = Vec::new();
        let (mut rest, mut early) = (&nests[..], Vec::<Attempt>::new());
        while let Some(&nest) = rest.first() {
            if self.has_file(nest) {
                attempts.drain(..).for_each(|attempt| self.conclude(attempt));
                rest = &rest[self.follow_file(nest).min(rest.len())..];
                continue;
            }
            rest = &rest[1..];
            // LLVM's copies for empty inner loops often come first, and must not use up the budget of the full ones.
            for full in self.stages.fuller_copies(nest).into_iter().filter(|full| rest.contains(full)) {
                if !self.has_file(full) && early.iter().all(|known| known.nests != [full]) {
                    early.push(self.attempt_alone(full));
                }
            }
            let known = early.iter().position(|known| known.nests == [nest]);
            let next = known.map_or_else(|| self.attempt_alone(nest), |at| early.remove(at));
            match attempts.last().and_then(|last| self.fused(last, &next)) {
                Some(both) => *attempts.last_mut().expect("there was a last attempt") = both,
                None => attempts.push(next),
            }
        }
        self.with_stretches(attempts).into_iter().for_each(|attempt| self.conclude(attempt));
    }

    fn attempt_alone(&mut self, nest: Loop) -> Attempt {
        let attempt = self.attempt(vec![nest]);
        self.stages.reserves.propose(attempt.outcome.as_ref().map_or(0, |proposal| self.stages.size(proposal)));
        attempt
    }

    pub fn attempt(&mut self, nests: Vec<Loop>) -> Attempt {
        let budget = self.stages.options.budget.min(self.remaining_budget);
        let solver = Solver::new(budget);
        let (scop, outcome) = match self.stages.model(&nests, &solver) {
            Ok(scop) => {
                let outcome = self.stages.propose_thriftily(&scop, &solver);
                (Some(scop), outcome)
            }
            Err(refusal) => (None, Err(refusal)),
        };
        self.remaining_budget -= budget - solver.remaining();
        Attempt { nests, scop, outcome, is_spent: solver.remaining() == 0 }
    }

    pub fn heading(&self, nests: &[Loop]) -> Heading {
        let labels = self.labels.get_or_init(|| Labels::of(self.stages.analyses));
        let labels = nests.iter().map(|&nest| labels.label(nest).into()).collect();
        Heading {
            labels,
            level: llvm::optimization_level().map(Into::into),
            ..heading_of(self.stages.analyses.function())
        }
    }

    /// The script for a later stride joins the file of the first.
    pub fn export_script(
        &mut self,
        nests: &[Loop],
        stride: Option<i64>,
        scop: Option<&Scop>,
        result: Result<&Proposal, &Refusal>,
    ) {
        if !self.exports_scripts {
            return;
        }
        let keep = |refusal: &Refusal| {
            Line::new(Keep(if refusal.leaves_inner_loops && stride.is_none() { Kept::Outer } else { Kept::Whole }))
        };
        let (heading, scripts) = (Heading { stride, ..self.heading(nests) }, &mut self.regions.findings.scripts);
        scripts.extend(stride.is_none().then(|| export_for(&heading)));
        if let Some(export) = scripts.last_mut() {
            export.text += if stride.is_some() { "\n" } else { "" };
            export.text += &script_text(heading, scop, result.map_err(keep));
        }
    }

    /// All versions or none. The reason for none comes with the line of its version in a user's script.
    pub fn generate(&mut self, proposal: &Proposal) -> Result<(), (usize, String)> {
        let before = self.regions.count();
        let (stages, Regions { generated, audits, .. }) = (&self.stages, &mut self.regions);
        let mut add = |at: usize, build: &Build| {
            generated.push(stages.generate(proposal, at, None, generated)?);
            // The versions for other instruction sets would check the same calls again.
            if stages.options.check_model && build.settings.set() == proposal.main().settings.set() {
                audits.push(Audit::new(&build.schedule.program, stages.options).map_err(Refusal::of_whole)?);
            }
            Ok(())
        };
        let outcome =
            proposal.builds.iter().enumerate().try_for_each(|(at, build)| {
                add(at, build).map_err(|refusal: Refusal| (build.at, refusal.cause.reason))
            });
        if outcome.is_err() {
            self.regions.take_back(before);
        }
        outcome
    }

    pub fn generated(&mut self, outcome: Result<Proposal, Refusal>) -> Result<Proposal, Refusal> {
        outcome.and_then(|proposal| {
            self.generate(&proposal).map_err(|(_, reason)| Refusal::of_whole(reason)).map(|()| proposal)
        })
    }

    /// Both as one region, if they stream the same array or pass on a temporary, and are faster together.
    fn fused(&mut self, first: &Attempt, second: &Attempt) -> Option<Attempt> {
        let (one, other) = (first.scop.as_ref()?, second.scop.as_ref()?);
        let (early, late) = (streamed_arrays(one), streamed_arrays(other));
        let is_related = early.iter().any(|base| late.contains(base)) || fills_temporary(one, other);
        if first.nests.len() >= MOST_FUSED_NESTS || !is_related {
            return None;
        }
        let both = self.attempt([&first.nests[..], &second.nests].concat());
        let (old_cycles, new_cycles) = both.outcome.as_ref().ok()?.cycles?;
        let saving = |attempt: &Attempt| {
            attempt.outcome.as_ref().ok().and_then(|own| own.cycles).map_or(0.0, |(old, new)| old - new)
        };
        let apart = old_cycles - saving(first) - saving(second);
        (new_cycles * WORTHWHILE_FUSION_GAIN < apart).then_some(both)
    }

    pub fn report(
        &mut self,
        nests: &[Loop],
        stride: Option<i64>,
        scop: Option<&Scop>,
        result: Result<&Proposal, &Refusal>,
    ) {
        let script = result.ok().filter(|_| self.explains).map(|proposal| {
            let origin = proposal.origin.as_ref().map(|file| format!("  # from {file}")).unwrap_or_default();
            let stride = stride.map(|stride| format!(" stride {stride}")).unwrap_or_default();
            let (schedule, steps) = (&proposal.main().schedule, body_text(&proposal.versions));
            let legend = legend(&schedule.model, &schedule.names, &steps);
            format!("nest {}{stride}{origin}\n{steps}{legend}", self.heading(nests).nest())
        });
        let estimated = scop.filter(|_| self.explains && !self.stages.options.estimate.is_empty());
        let estimates = estimated.and_then(|scop| guarded(|| self.stages.estimates(scop, self.heading(nests))).ok()?);
        let chosen = result.ok().map(|proposal| &proposal.main().schedule);
        let model = chosen.map(|chosen| &chosen.model).or(scop).filter(|_| self.explains);
        let (graph, picture) =
            model.map(|model| self.stages.graph(model, chosen.map(|it| &it.tree))).unwrap_or_default();
        result.err().into_iter().for_each(|refusal| self.note_remedy(nests, refusal));
        let mut verdicts = self.stages.verdicts(nests, result, graph, &mut self.regions.remarks);
        (verdicts[0].account.script, verdicts[0].estimates) = (script, estimates);
        self.add_probe(nests, &verdicts[0], scop.or(model), result.ok(), picture);
        let (stages, findings) = (&self.stages, &mut self.regions.findings);
        findings.verdicts.extend(verdicts);
        panics::if_asked("report");

        let is_final = !result.is_err_and(|refusal| refusal.leaves_inner_loops);
        let is_exported =
            stages.options.export_jscop.is_some() && stages.options.jscop_schedule == ExportedSchedule::Chosen;
        let is_inside = self.exported.iter().any(|outer| outer.contains(nests[0].header()));
        let Some(scop) = scop.filter(|_| is_final && is_exported && !is_inside) else { return };
        match stages.export_chosen(nests, scop, result.ok()) {
            Ok(export) => {
                findings.exports.push(export);
                self.exported.extend(nests);
            }
            Err(cause) if result.is_ok() => {
                let function = stages.analyses.function().name();
                findings
                    .warnings
                    .push(format!("a schedule in {function} is left out, as it would not import: {cause}"));
            }
            Err(_) => {}
        }
    }

    pub fn conclude(&mut self, attempt: Attempt) {
        if self.defers(&attempt.nests) {
            return;
        }
        self.entry = self.contest(&attempt);
        let strides = self.other_strides(&attempt.nests, attempt.scop.as_ref(), None);
        let outcome = self.generated(attempt.outcome);
        self.close(Attempt { outcome, ..attempt }, &strides);
    }

    /// Tells of an attempt whose code has been generated, or of one of its other strides, and goes on to its inner loops.
    pub fn close(&mut self, Attempt { nests, scop, outcome, is_spent }: Attempt, strides: &[Strided]) {
        let is_general = scop.as_ref().is_some_and(|scop| !scop.assumes_step);
        // A verdict tells of the code for the most usual stride.
        let told = strides.iter().find(|it| it.outcome.is_ok() && (is_general || outcome.is_err()));
        match told {
            Some(own) => self.report(&nests, Some(own.stride), own.scop.as_ref(), own.outcome.as_ref()),
            None => self.report(&nests, None, scop.as_ref(), outcome.as_ref()),
        }
        if scop.is_some() || is_spent {
            self.export_script(&nests, None, scop.as_ref(), outcome.as_ref());
        }
        for own in strides {
            self.export_script(&nests, Some(own.stride), own.scop.as_ref(), own.outcome.as_ref());
        }
        // The tuner leaves the loops inside new code alone, since a script for one would take that code away.
        let (round, has_new_code) = (self.round, outcome.is_ok() || told.is_some());
        self.round = round.filter(|_| !has_new_code);
        let tries_inner_loops = match outcome {
            Ok(proposal) => {
                let scop = &proposal.main().schedule.program.scop;
                scop.assumes_capacity || scop.picks_rows()
            }
            Err(refusal) => refusal.leaves_inner_loops,
        };
        if tries_inner_loops || scop.is_some_and(|scop| scop.greatest_lengths().next().is_some()) {
            nests.into_iter().for_each(|nest| self.siblings(self.stages.analyses.inner_loops(Some(nest))));
        }
        self.round = round;
    }
}

/// The base pointers of the matrices that a model passes over once, so that reading them is what takes its time.
fn streamed_arrays(scop: &Scop) -> Vec<&crate::scop::Source> {
    let depth = scop.depth();
    let streamed = scop.arrays.iter().filter(|array| depth >= 2 && array.dims.len() >= depth);
    streamed
        .filter_map(|array| if let Storage::Memory(base) = array.storage { Some(&scop[base].source) } else { None })
        .collect()
}

/// Whether all that one model does is to fill an array, which a later one is the last to read.
fn fills_temporary(early: &Scop, late: &Scop) -> bool {
    let base = |scop: &Scop, array: ArrayId| match scop[array].storage {
        Storage::Memory(base) => Some(scop[base].source.clone()),
        _ => None,
    };
    let [only] = &early.statements[..] else { return false };
    let mut filled = only.body.stores().filter_map(|(_, to)| base(early, to.array));
    let mut read = late.trace.temporaries.iter().filter(|&&array| !late.is_written(array));
    filled.next().is_some_and(|filled| read.any(|&array| base(late, array).as_ref() == Some(&filled)))
}
