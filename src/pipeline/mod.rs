//! Chooses the regions of a function: whole nests, neighbours that gain from fusing, or the loops inside a nest
//! that cannot be taken whole.

mod exchange;
mod nest;
mod verdict;

use crate::audit::Audit;
use crate::codegen::Generated;
use crate::isl::Solver;
use crate::jscop::File;
use crate::llvm::{Analyses, Loop};
use crate::options::{ExportedSchedule, Options};
use crate::panics::{self, guarded};
use crate::report::{Graph, Verdict};
use crate::scaffold::control::GENERATED_LOOP;
use crate::scop::{Scop, Storage, USUAL_STEPS, lift_for_step};
use crate::target::{self, Target};
use exchange::{Export, Import};
use nest::{Proposal, Refusal, Stages};
use verdict::Remark;

/// A whole function may take the budget of this many nests.
const BUDGETS_PER_FUNCTION: u64 = 2;
/// Neighbouring nests share one guard and one fallback only if that saves this much.
const WORTHWHILE_FUSION_GAIN: f64 = 1.15;
const MOST_FUSED_NESTS: usize = 4;

pub struct Request<'a> {
    pub options: &'a Options,
    pub imports: &'a [File],
    /// Whether verdicts need their graphs.
    pub explains: bool,
}

#[derive(Default)]
pub struct Regions {
    pub generated: Vec<Generated>,
    /// What takes the place of `generated` under `--check-model`.
    pub audits: Vec<Audit>,
    pub findings: Findings,
    /// They wait until the new code is installed, or given up.
    pub remarks: Vec<Remark>,
}

/// What the pass has to say, apart from new code.
#[derive(Default)]
pub struct Findings {
    pub verdicts: Vec<Verdict>,
    pub exports: Vec<Export>,
    pub warnings: Vec<String>,
    /// What is wrong with the first file that could not be imported. It ends the build.
    pub refused_import: Option<String>,
}

impl Findings {
    pub fn append(&mut self, later: Self) {
        self.verdicts.extend(later.verdicts);
        self.exports.extend(later.exports);
        self.warnings.extend(later.warnings);
        self.refused_import = self.refused_import.take().or(later.refused_import);
    }
}

struct Attempt {
    nests: Vec<Loop>,
    scop: Option<Scop>,
    outcome: Result<Proposal, Refusal>,
}

struct Walk<'a> {
    stages: Stages<'a>,
    imports: &'a [Import<'a>],
    explains: bool,
    remaining_budget: u64,
    regions: Regions,
}

/// Plans and generates the new code for a function, without changing the function.
pub fn regions(analyses: &Analyses, request: &Request) -> Regions {
    let &Request { options, imports, explains } = request;
    let (outermost, mut regions) = (analyses.inner_loops(None), Regions::default());
    if outermost.is_empty() && imports.is_empty() {
        return regions;
    }
    if let Some(reason) = target::obstacle(analyses.function()) {
        return leave_alone(analyses, request, &reason);
    }
    let target = Target::of(analyses, options);
    let stages = Stages { analyses, options, target: &target };
    if options.export_jscop.is_some() && options.jscop_schedule == ExportedSchedule::Original {
        stages.export_largest(outermost.clone(), &mut regions.findings.exports);
    }
    let imports = match stages.imports(imports) {
        Ok(imports) => imports,
        Err(cause) => {
            regions.findings.refused_import = Some(cause);
            return regions;
        }
    };
    let remaining_budget = options.budget.saturating_mul(BUDGETS_PER_FUNCTION);
    let mut walk = Walk { stages, imports: &imports, explains, remaining_budget, regions };
    walk.siblings(outermost);
    walk.regions
}

/// Gives every outermost nest of a function the same refusal, and any import for it too.
pub fn leave_alone(analyses: &Analyses, request: &Request, reason: &str) -> Regions {
    let (target, mut regions) = (Target::of(analyses, request.options), Regions::default());
    let (stages, refusal) = (Stages { analyses, options: request.options, target: &target }, Refusal::of_whole(reason));
    for nest in analyses.inner_loops(None).into_iter().filter(|nest| nest.hint(GENERATED_LOOP).is_none()) {
        let verdicts = stages.verdicts(&[nest], Err(&refusal), Graph::default(), &mut regions.remarks);
        regions.findings.verdicts.extend(verdicts);
    }
    let import = request.imports.iter().find(|file| file.is_for(analyses.function()));
    regions.findings.refused_import = import.map(|file| format!("{}: {reason}", file.path.display()));
    regions
}

/// Records the faults that a result tells of, since some results never get a verdict.
fn record_faults(result: Result<&Proposal, &Refusal>) {
    match result {
        Ok(proposal) => proposal.schedule.note.iter().for_each(|note| panics::record_if_internal(&note.to_string())),
        Err(Refusal { cause, notes, .. }) => {
            notes.iter().chain([&cause.reason]).for_each(|sentence| panics::record_if_internal(sentence))
        }
    }
}

impl Walk<'_> {
    fn siblings(&mut self, mut nests: Vec<Loop>) {
        nests.retain(|nest| nest.hint(GENERATED_LOOP).is_none());
        let mut attempts: Vec<Attempt> = Vec::new();
        for nest in nests {
            if let Some(import) =
                self.imports.iter().find(|import| import.nests.contains(&nest) || import.is_inside(nest))
            {
                attempts.drain(..).for_each(|attempt| self.conclude(attempt));
                self.follow(import, nest);
                continue;
            }
            let next = self.attempt(vec![nest]);
            match attempts.last().and_then(|last| self.fused(last, &next)) {
                Some(both) => *attempts.last_mut().expect("there was a last attempt") = both,
                None => attempts.push(next),
            }
        }
        attempts.into_iter().for_each(|attempt| self.conclude(attempt));
    }

    fn attempt(&mut self, nests: Vec<Loop>) -> Attempt {
        let budget = self.stages.options.budget.min(self.remaining_budget);
        let solver = Solver::new(budget);
        let (scop, outcome) = match self.stages.model(&nests, &solver) {
            Ok(scop) => {
                let outcome = self.stages.propose(&scop, &solver);
                (Some(scop), outcome)
            }
            Err(refusal) => (None, Err(refusal)),
        };
        self.remaining_budget -= budget - solver.remaining();
        record_faults(outcome.as_ref());
        Attempt { nests, scop, outcome }
    }

    /// New code for another stride, behind a guard of its own.
    fn add_version(&mut self, nests: &[Loop], step: i64) {
        let budget = self.stages.options.budget.min(self.remaining_budget);
        let solver = Solver::new(budget);
        let lifted = guarded(|| {
            panics::if_asked("version");
            lift_for_step(self.stages.analyses, nests, &solver, step)
        });
        let proposal = lifted.ok().and_then(Result::ok).map(|scop| self.stages.propose(&scop, &solver));
        self.remaining_budget -= budget - solver.remaining();
        proposal.iter().for_each(|proposal| record_faults(proposal.as_ref()));
        let Some(Ok(proposal)) = proposal else { return };
        if let Err(refusal) = self.generate(&proposal) {
            record_faults(Err(&refusal));
        }
    }

    fn generate(&mut self, proposal: &Proposal) -> Result<(), Refusal> {
        let (generated, options) = (self.stages.generate(proposal, &self.regions.generated)?, self.stages.options);
        if options.check_model {
            self.regions.audits.push(Audit::new(&proposal.schedule.program, options).map_err(Refusal::of_whole)?);
        }
        self.regions.generated.push(generated);
        Ok(())
    }

    /// Both as one region, if they stream the same array and do so faster together.
    fn fused(&mut self, first: &Attempt, second: &Attempt) -> Option<Attempt> {
        let (early, late) = (streamed_arrays(first.scop.as_ref()?), streamed_arrays(second.scop.as_ref()?));
        if first.nests.len() >= MOST_FUSED_NESTS || !early.iter().any(|base| late.contains(base)) {
            return None;
        }
        let both = self.attempt([&first.nests[..], &second.nests].concat());
        let schedule = &both.outcome.as_ref().ok()?.schedule;
        let saving = |attempt: &Attempt| {
            attempt.outcome.as_ref().map_or(0.0, |own| own.schedule.old_cycles - own.schedule.new_cycles)
        };
        let apart = schedule.old_cycles - saving(first) - saving(second);
        (schedule.new_cycles * WORTHWHILE_FUSION_GAIN < apart).then_some(both)
    }

    /// Takes a nest that has an imported schedule, for itself or for loops inside it.
    fn follow(&mut self, import: &Import, nest: Loop) {
        if !import.nests.contains(&nest) {
            let outcome = Err(Refusal::of_whole("loops inside it have an imported schedule"));
            return self.conclude(Attempt { nests: vec![nest], scop: None, outcome });
        }
        if nest != import.nests[0] || self.regions.findings.refused_import.is_some() {
            return;
        }
        let imported = self.stages.import(import).and_then(|proposal| {
            self.generate(&proposal).map_err(|refusal| refusal.cause.reason)?;
            self.report(&import.nests, None, Ok(&proposal));
            Ok(())
        });
        self.regions.findings.refused_import = imported.err().map(|cause| import.refusal(&cause));
    }

    fn report(&mut self, nests: &[Loop], scop: Option<&Scop>, result: Result<&Proposal, &Refusal>) {
        let (stages, findings) = (&self.stages, &mut self.regions.findings);
        let chosen = result.ok().map(|proposal| &proposal.schedule);
        let model = chosen.map(|chosen| &chosen.model).or(scop).filter(|_| self.explains);
        let graph = model.map(|model| stages.graph(model, chosen.map(|chosen| &chosen.tree)));
        let verdicts = stages.verdicts(nests, result, graph.unwrap_or_default(), &mut self.regions.remarks);
        record_faults(result);
        verdicts.iter().flat_map(|verdict| &verdict.notes).for_each(|note| panics::record_if_internal(note));
        findings.verdicts.extend(verdicts);
        panics::if_asked("report");

        let is_final = !result.is_err_and(|refusal| refusal.leaves_inner_loops);
        let is_exported =
            stages.options.export_jscop.is_some() && stages.options.jscop_schedule == ExportedSchedule::Chosen;
        let Some(scop) = scop.filter(|_| is_final && is_exported) else { return };
        match stages.export_chosen(nests, scop, chosen) {
            Ok(export) => findings.exports.push(export),
            Err(cause) if result.is_ok() => {
                let function = stages.analyses.function().name();
                findings
                    .warnings
                    .push(format!("a schedule in {function} is left out, as it would not import: {cause}"));
            }
            Err(_) => {}
        }
    }

    fn conclude(&mut self, Attempt { nests, scop, outcome }: Attempt) {
        let result = outcome.and_then(|proposal| self.generate(&proposal).map(|()| proposal));
        self.report(&nests, scop.as_ref(), result.as_ref());
        let tries_inner_loops = match result {
            Ok(proposal) => {
                let scop = &proposal.schedule.program.scop;
                if scop.assumes_step {
                    USUAL_STEPS[1..].iter().for_each(|&step| self.add_version(&nests, step));
                }
                scop.assumes_capacity
            }
            Err(refusal) => refusal.leaves_inner_loops,
        };
        if tries_inner_loops {
            nests.into_iter().for_each(|nest| self.siblings(self.stages.analyses.inner_loops(Some(nest))));
        }
    }
}

/// The base pointers of the matrices that a model passes over once, so that reading them is what takes its time.
fn streamed_arrays(scop: &Scop) -> Vec<&crate::scop::Source> {
    let depth = scop.statements.iter().map(|statement| statement.loops.len()).max().unwrap_or(0);
    let streamed = scop.arrays.iter().filter(|array| depth >= 2 && array.dims.len() >= depth);
    streamed
        .filter_map(|array| if let Storage::Memory(base) = array.storage { Some(&scop[base].source) } else { None })
        .collect()
}
