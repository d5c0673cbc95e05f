//! Takes a function's loop nests to new code and verdicts, by the search or by the user's files.

mod candidates;
mod choice;
mod claims;
mod contest;
mod deferring;
mod estimates;
mod exchange;
mod figures;
mod following;
mod heat;
mod labels;
mod ledger;
mod likeness;
mod matching;
mod nest;
mod precedent;
mod probes;
mod processors;
mod prospects;
mod remedies;
mod reserves;
mod scripted;
mod shapes;
mod stretches;
mod strides;
mod thrift;
mod trial;
mod verdict;
mod walk;
mod weighing;

use std::cell::OnceCell;
use std::path::PathBuf;

use crate::audit::Audit;
use crate::codegen::Generated;
use crate::deferral::Deferral;
use crate::jscop::File;
use crate::llvm::Analyses;
use crate::options::{ExportedSchedule, Options};
use crate::profile::Probe;
use crate::report::{Graph, Verdict};
use crate::target::{self, Target};
use crate::trials::Round;
use claims::Claims;
pub use claims::{Author, ScriptFile, scripts_for};
use exchange::Export;
use labels::{Labels, source_loops};
use nest::{Refusal, Stages};
pub use trial::{gains_from_helpers, gains_from_time_tiles};
use verdict::Remark;
use walk::Walk;

/// A whole function may take the budget of this many nests.
const BUDGETS_PER_FUNCTION: u64 = 2;
/// With full LTO the pass comes to a function twice, and by the second time LLVM has changed the loops that scripts name.
const SCRIPTS_DONE: &str = "polynest-scripts-done";

pub struct Request<'a> {
    pub options: &'a Options,
    pub imports: &'a [File],
    pub scripts: &'a [ScriptFile],
    /// In the tuner's builds.
    pub round: Option<&'a Round>,
    /// Whether verdicts need their graphs and scripts.
    pub explains: bool,
}

#[derive(Default)]
pub struct Regions {
    pub generated: Vec<Generated>,
    pub deferrals: Vec<Deferral>,
    /// What takes the place of `generated` under `--check-model`.
    pub audits: Vec<Audit>,
    pub probes: Vec<Probe>,
    pub findings: Findings,
    /// They wait until the new code is installed, or given up.
    pub remarks: Vec<Remark>,
}

impl Regions {
    fn count(&self) -> (usize, usize) {
        (self.generated.len(), self.audits.len())
    }

    /// Drops the new code that has come since a `count`.
    fn take_back(&mut self, (generated, audits): (usize, usize)) {
        // Each gate calls the versions before it.
        self.generated.drain(generated..).rev().for_each(drop);
        self.audits.truncate(audits);
    }
}

/// What the pass has to say, apart from new code.
#[derive(Default)]
pub struct Findings {
    pub verdicts: Vec<Verdict>,
    pub exports: Vec<Export>,
    pub scripts: Vec<Export>,
    pub warnings: Vec<String>,
    /// In the tuner's builds, the files that have got probes.
    pub sources: Vec<PathBuf>,
    /// What is wrong with the first script or JSCoP file that could not be followed. It ends the build.
    pub refused_file: Option<String>,
}

impl Findings {
    pub fn append(&mut self, later: Self) {
        self.verdicts.extend(later.verdicts);
        self.exports.extend(later.exports);
        self.scripts.extend(later.scripts);
        self.warnings.extend(later.warnings);
        self.sources.extend(later.sources);
        self.refused_file = self.refused_file.take().or(later.refused_file);
    }
}

/// Plans and generates the new code for a function, without changing its instructions.
pub fn regions(analyses: &Analyses, request: &Request) -> Regions {
    let &Request { options, imports, scripts, round, explains } = request;
    let (function, outermost, mut regions) = (analyses.function(), analyses.inner_loops(None), Regions::default());
    let takes_scripts = function.string_attribute(SCRIPTS_DONE).is_none();
    let claims = &Claims::of(function, if takes_scripts { scripts } else { &[] });
    if outermost.is_empty() && imports.is_empty() && claims.files.is_empty() {
        return regions;
    }
    probes::warn_if_unfit(analyses, options);
    if let Some(reason) = target::obstacle(function) {
        return leave_alone(analyses, request, &reason);
    }
    if options.schedules.is_some() || options.export_schedules.is_some() {
        function.set_string_attribute(SCRIPTS_DONE, "");
    }
    let target = Target::of(analyses, options);
    let (stages, labels) = (Stages::new(analyses, options, &target), OnceCell::new());
    if options.export_jscop.is_some() && options.jscop_schedule == ExportedSchedule::Original {
        stages.export_largest(outermost.clone(), &mut regions.findings.exports);
    }
    let scripts = match claims.files.is_empty() {
        true => Ok(Vec::new()),
        false => matching::matches(
            &stages,
            claims,
            labels.get_or_init(|| Labels::of(analyses)),
            &mut regions.findings.warnings,
        ),
    };
    let (imports, scripts) = match stages.imports(imports).and_then(|imports| Ok((imports, scripts?))) {
        Ok(both) => both,
        Err(cause) => {
            regions.findings.refused_file = Some(cause);
            return regions;
        }
    };
    let (imports, remaining_budget) = (&imports, options.budget.saturating_mul(BUDGETS_PER_FUNCTION));
    let exports_scripts = takes_scripts && options.export_schedules.is_some();
    let strides = claims.files.iter().copied().filter(|file| file.script.heading.stride.is_some()).collect();
    let mut walk = Walk {
        stages,
        imports,
        strides,
        scripts,
        labels,
        round,
        entry: None,
        explains: explains || options.profile,
        exports_scripts,
        exported: Vec::new(),
        untried: Vec::new(),
        remaining_budget,
        regions,
    };
    thrift::start_function(analyses, &outermost);
    walk.siblings(outermost);
    walk.try_remedies();
    let unused =
        walk.scripts.iter().map(|unused| unused.file.says("it is not used, since a nest around its own has a script"));
    walk.regions.findings.warnings.extend(unused);
    let unused = walk.strides.iter().filter(|file| claims.are_certain && !file.only_keeps());
    walk.regions
        .findings
        .warnings
        .extend(unused.map(|file| file.says("it is not used: no transformed nest has that stride")));
    walk.regions
}

/// Gives every outermost nest of a function the same refusal, and any file for it too.
pub fn leave_alone(analyses: &Analyses, request: &Request, reason: &str) -> Regions {
    let (target, mut regions) = (Target::of(analyses, request.options), Regions::default());
    let (stages, refusal) = (Stages::new(analyses, request.options, &target), Refusal::of_whole(reason));
    for nest in source_loops(analyses, None) {
        let verdicts = stages.verdicts(&[nest], Err(&refusal), Graph::default(), &mut regions.remarks);
        regions.findings.verdicts.extend(verdicts);
    }
    let import = request.imports.iter().find(|file| file.is_for(analyses.function()));
    regions.findings.refused_file = import.map(|file| format!("{}: {reason}", file.path.display()));
    let scripts = Claims::of(analyses.function(), request.scripts).files.into_iter().filter(|file| !file.only_keeps());
    regions.findings.warnings.extend(scripts.map(|file| file.says(&format!("it is not used: {reason}"))));
    regions
}
