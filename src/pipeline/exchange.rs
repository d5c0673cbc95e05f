//! The regions that JSCoP files are imported into, and those that they are exported from.

use std::path::Path;

use super::claims::{Author, ScriptFile};
use super::matching::check_fresh;
use super::nest::{BUDGETS_PER_FILE, Build, Proposal, Stages};
use crate::guard;
use crate::isl::Solver;
use crate::jscop::{self, Bounds, File};
use crate::llvm::Loop;
use crate::panics::guarded;
use crate::scaffold::control::GENERATED_LOOP;
use crate::schedule::script::{Heading, Script, Step, Version, fingerprint};
use crate::schedule::{Proposer, Schedule, Tree};
use crate::scop::{Access, Body, Form, Scop, Storage, lift_in};
use crate::verify::Effort;

const MOST_NESTS_IN_A_FILE: usize = 12;

/// A file, and where its name puts it.
pub struct Import<'a> {
    pub file: &'a File,
    pub bounds: Bounds,
    pub nests: Vec<Loop>,
}

pub struct Export {
    /// The file's name without its extension.
    pub stem: String,
    pub text: String,
}

impl Import<'_> {
    pub fn refusal(&self, cause: &str) -> String {
        format!("{}: {cause}", self.file.path.display())
    }

    pub fn is_inside(&self, outer: Loop) -> bool {
        outer.contains(self.nests[0].header())
    }
}

/// Whether each statement has the accesses of one of the source's.
fn has_accesses_of(imported: &Scop, source: &Scop) -> bool {
    // The pieces of a statement may have scalars of their own.
    let is_same = |(old, new): ((_, &Access), (_, &Access))| {
        let are_scalars =
            [&source[old.1.array], &imported[new.1.array]].iter().all(|it| matches!(it.storage, Storage::Variable(_)));
        old == new || are_scalars && old.1.subscripts == new.1.subscripts
    };
    let is_alike =
        |old: &Body, new: &Body| old.nodes.len() == new.nodes.len() && old.accesses().zip(new.accesses()).all(is_same);
    imported.statements.iter().all(|new| source.statements.iter().any(|old| is_alike(&old.body, &new.body)))
}

impl Stages<'_> {
    /// The files for this function, no two of which share a loop.
    pub fn imports<'f>(&self, files: &'f [File]) -> Result<Vec<Import<'f>>, String> {
        let mut imports: Vec<Import> = Vec::new();
        for file in files.iter().filter(|file| file.is_for(self.analyses.function())) {
            let (bounds, nests) =
                file.locate(self.analyses).map_err(|cause| format!("{}: {cause}", file.path.display()))?;
            let new = Import { file, bounds, nests };
            let holds = |outer: &Import, inner: &Import| outer.nests.iter().any(|&nest| inner.is_inside(nest));
            if let Some(other) = imports.iter().find(|other| holds(other, &new) || holds(&new, other)) {
                return Err(
                    new.refusal(&format!("its region shares a loop with that of {}", other.file.path.display()))
                );
            }
            imports.push(new);
        }
        Ok(imports)
    }

    fn import_solver(&self) -> Solver {
        Solver::new(self.options.budget.saturating_mul(BUDGETS_PER_FILE))
    }

    fn model_in(&self, form: Form, nests: &[Loop]) -> Option<Scop> {
        guarded(|| lift_in(form, self.analyses, nests, &self.import_solver(), None)).ok()?.ok()
    }

    /// The models that a file may speak of. An export has the literal one, unless it is of a chosen schedule over merged statements.
    fn models_for(&self, Import { file, nests, .. }: &Import) -> Result<Vec<Scop>, String> {
        let condensed = self
            .model(nests, &self.import_solver())
            .map_err(|refusal| format!("its region has no model: {}", refusal.cause.reason))?;
        if file.script().is_some_and(|script| check_fresh(&script.heading, &condensed).is_ok()) {
            return Ok(vec![condensed]);
        }
        let [literal, verbatim] = [Form::Literal, Form::Verbatim].map(|form| self.model_in(form, nests));
        let mut models: Vec<_> = literal.into_iter().chain([condensed]).chain(verbatim).collect();
        models.dedup();
        Ok(models)
    }

    /// A file's schedule, with the first model that it imports into.
    fn imported(&self, import @ &Import { file, bounds, .. }: &Import) -> Result<(Scop, Schedule), String> {
        let mut faults = Vec::new();
        for scop in self.models_for(import)? {
            let solver = &self.import_solver();
            match guarded(|| jscop::import((file, bounds), &scop, self.analyses, self.target, self.options, solver))? {
                Ok(schedule) => return Ok((scop, schedule)),
                Err(fault) => faults.push((scop, fault)),
            }
        }
        // For a faulty file, the closest model tells what is wrong with it.
        let solver = &self.import_solver();
        let fits = |scop| guarded(|| jscop::corresponds((file, bounds), scop, self.analyses, solver)) == Ok(true);
        let closest = faults.iter().position(|(scop, _)| fits(scop));
        Err(faults.swap_remove(closest.unwrap_or(0)).1)
    }

    /// The checked plan for a file's schedule.
    pub fn import(&self, import @ Import { file, bounds, .. }: &Import) -> Result<Proposal, String> {
        let (scop, own) = self.imported(import)?;
        let build = |stages: &Stages| {
            let solver = &self.import_solver();
            let schedule = match std::ptr::eq(stages.target, self.target) {
                true => own.clone(),
                false => jscop::import((file, *bounds), &scop, self.analyses, stages.target, self.options, solver)?,
            };
            let plan = stages.vector_plan(&schedule, self.vectors(None), solver);
            let plan = plan.map_err(|failure| format!("the new loops get no vector plan: {failure}"))?;
            let guard = guard::plan(&schedule.program, solver);
            let guard = guard.map_err(|refusal| format!("the new loops get no guard: {refusal}"))?;
            let settings = stages.version_of(&schedule, self.vectors(None)).settings();
            let build = Build { schedule, plan, guard, settings, at: 0 };
            // Changed accesses touch other cells than the source does.
            if !self.options.unchecked_accesses && has_accesses_of(&build.schedule.model, &scop) {
                self.verify(&scop, &build, Effort::Thorough)?;
            }
            Ok(build)
        };
        guarded(|| {
            if let Some(proposal) = self.exported_script(file, &scop) {
                return build(self).map(|_| proposal);
            }
            let builds = self.in_each_set(&scop, build)?;
            let own = builds.last().map(|own| self.version_of(&own.schedule, self.vectors(None)));
            Ok(Proposal::of_file(builds, Vec::from_iter(own), &file.path).expect("it has a build"))
        })?
    }

    /// The plan of the script in an unedited file, where that has threads just if the options ask for them.
    fn exported_script(&self, file: &File, scop: &Scop) -> Option<Proposal> {
        let script = file.script().filter(|script| script.has_threads() == self.options.parallel)?;
        check_fresh(&script.heading, scop).ok()?;
        let proposal =
            self.obey(&ScriptFile { path: file.path.clone(), script, author: Author::User }, Some(scop)).ok()?;
        proposal.filter(|proposal| proposal.versions.len() == 1)
    }

    /// The file for the order that was chosen, or for the source's if none was.
    pub fn export_chosen(&self, nests: &[Loop], scop: &Scop, chosen: Option<&Proposal>) -> Result<Export, String> {
        // An import runs at all sizes, on any number of threads and with any instructions.
        let script = chosen.and_then(|chosen| {
            let mut built = chosen.versions.iter().filter(|version| version.settings().kept.is_none());
            let main = match chosen.origin {
                Some(_) => built.rfind(|version| version.at.0 == chosen.main().at),
                None => built.nth(chosen.main),
            };
            let mut version = Version { condition: None, ..main?.clone() };
            version.lines.retain(|line| !matches!(line.step, Step::Threads(_) | Step::Instructions(_)));
            let (declared, fingerprint) = (chosen.main().schedule.names.declared(), Some(fingerprint(scop)));
            let heading = Heading {
                function: "region".into(),
                labels: vec!["0".into()],
                fingerprint,
                declared,
                ..Heading::default()
            };
            Some(Script { at: version.at, heading, versions: vec![version] }.to_string())
        });
        let (chosen, script) = (chosen.map(|chosen| &chosen.main().schedule), script.as_deref());
        // A file has the source's statements and arrays, so it cannot hold an order that needs private copies, or a
        // peeled step.
        let counts = |model: &Scop| (model.arrays.len(), model.loops.len());
        if chosen.is_some_and(|chosen| counts(&chosen.model) != counts(scop)) {
            let (options, solver) = (self.options, &Solver::new(self.options.budget));
            let plain = guarded(|| {
                Proposer::without_copies(scop, options, solver)?.first(self.target, options.parallel, solver)
            })?;
            return self.export(nests, scop, plain.ok().as_ref().map(|plain| &plain.schedule.tree), script);
        }
        self.export(nests, scop, chosen.map(|chosen| &chosen.tree), script)
    }

    /// A region's file, once that is known to import again.
    fn export(&self, nests: &[Loop], scop: &Scop, tree: Option<&Tree>, script: Option<&str>) -> Result<Export, String> {
        let (stem, text) = guarded(|| {
            jscop::export(scop, Bounds::of(self.analyses, nests, &scop.region), &self.analyses.handles, tree, script)
        })?;
        let files = [File::parse(Path::new(&stem), &stem, text.as_bytes())?];
        match &self.imports(&files)?[..] {
            [import] if import.nests == nests => self.import(import).map(|_| Export { stem, text }),
            _ => Err("no pair of blocks names its region".into()),
        }
    }

    /// The source's order for each longest run of neighbours that has one model, so that an edit can fuse them.
    pub fn export_largest(&self, mut nests: Vec<Loop>, exports: &mut Vec<Export>) {
        nests.retain(|nest| nest.hint(GENERATED_LOOP).is_none());
        let mut rest = &nests[..];
        while let Some(&first) = rest.first() {
            let lengths = 1..=rest.len().min(MOST_NESTS_IN_A_FILE);
            let models: Vec<_> = lengths.map_while(|length| self.model_in(Form::Literal, &rest[..length])).collect();
            let mut longest_first = models.iter().enumerate().rev();
            let found = longest_first
                .find_map(|(last, scop)| Some((last, self.export(&rest[..=last], scop, None, None).ok()?)));
            rest = &rest[found.as_ref().map_or(0, |(last, _)| *last) + 1..];
            match found {
                Some((_, export)) => exports.push(export),
                None => self.export_largest(self.analyses.inner_loops(Some(first)), exports),
            }
        }
    }
}
