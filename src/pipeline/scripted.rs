//! Follows a script for a region, and writes the script that a region got.

use super::claims::{Author, ScriptFile};
use super::exchange::Export;
use super::nest::{BUDGETS_PER_FILE, Build, Proposal, Stages};
use crate::guard::{self, Refusal};
use crate::isl::Solver;
use crate::panics::guarded;
use crate::report::code::Printer;
use crate::schedule::script::{
    Fault, Heading, Line, Names, Script, Settings, Sizes, Step, Version, body_text, fingerprint, hash,
};
use crate::schedule::words::line_of;
use crate::schedule::{self, Schedule, Setback};
use crate::scop::Scop;
use crate::verify::Effort;

const LONGEST_NAME_IN_A_FILE: usize = 80;
const LONGEST_COMMENT: usize = 110;

impl Stages<'_> {
    pub(super) fn script_solver(&self, script: &Script) -> Solver {
        let asked = script.versions.iter().filter_map(|version| version.settings().budget);
        Solver::new(asked.fold(self.options.budget, u64::max).saturating_mul(BUDGETS_PER_FILE))
    }

    /// Nothing if no version has new code.
    pub fn obey(&self, file: &ScriptFile, scop: Option<&Scop>) -> Result<Option<Proposal>, String> {
        let mut builds = Vec::new();
        let names_sets = file.script.versions.iter().any(|version| version.settings().instructions.is_some());
        for (index, Version { at, lines, .. }) in file.script.versions.iter().enumerate() {
            match (file.script.versions[index].settings().kept, scop) {
                (Some(_), _) if lines.len() > 1 => {
                    let keep = lines.iter().find(|line| matches!(line.step, Step::Keep(_))).map_or(*at, |line| line.at);
                    return Err(file.at(keep.0, "`keep` must be the only step of its version"));
                }
                (None, Some(scop)) => {
                    let build = |stages: &Stages| {
                        guarded(|| stages.version(file, index, scop)).map_err(|cause| file.at(at.0, &cause))?
                    };
                    match self.set_of(&file.script.versions[index], scop) {
                        Some(set) if names_sets => builds.push(build(&self.using(set))?),
                        Some(_) => builds.extend(self.in_each_set(scop, build)?),
                        None => {}
                    }
                }
                (Some(_), Some(scop)) => {
                    let names = &Names::new(scop, scop, &file.script.heading.declared);
                    let meaningful =
                        Sizes { scop: &mut scop.clone(), names }.restrict(&file.script.versions[index..=index]);
                    meaningful.map_err(|fault| file.at(at.0, &fault.to_string()))?;
                }
                (_, None) => {}
            }
        }
        Ok(Proposal::of_file(builds, file.script.versions.clone(), &file.path))
    }

    fn version(&self, file: &ScriptFile, index: usize, scop: &Scop) -> Result<Build, String> {
        let Script { heading, versions, .. } = &file.script;
        let (version, solver) = (&versions[index], &self.script_solver(&file.script));
        let whole = |cause: String| file.at(version.at.0, &cause);
        let blamed =
            |fault: Fault| file.at(fault.step.as_ref().map_or(version.at, |(at, _)| *at).0, &fault.to_string());
        let vectors = version.settings().vectors;
        let target = &self.target.limited(vectors.bits, vectors.fixed);
        let mut schedule = schedule::follow(scop, &heading.declared, &version.lines, target, solver).map_err(
            |setback| match setback {
                Setback::Step(fault) => blamed(fault),
                other => whole(format!("the steps cannot be turned into loops: {other}")),
            },
        )?;
        let plan = self.vector_plan(&schedule, vectors, solver);
        let plan = plan.map_err(|cause| whole(format!("the new loops get no vector plan: {cause}")))?;
        schedule.restrict(&versions[..=index]).map_err(blamed)?;
        let guard = guard::plan(&schedule.program, solver);
        let guard = guard.map_err(|refusal| match refusal {
            Refusal::NeverPasses(_) if versions[..=index].iter().any(|own| own.condition.is_some()) => {
                whole("this version could never run: its condition, or an earlier one, rules out every size that the nest runs at".into())
            }
            _ => whole(format!("the new loops get no guard: {refusal}")),
        })?;
        let settings =
            Settings { instructions: target.extension.as_ref().map(|wider| wider.set), ..version.settings() };
        let build = Build { schedule, plan, guard, settings, at: version.at.0 };
        match file.author {
            Author::User | Author::Tuner => self.verify(scop, &build, Effort::Thorough).map_err(whole)?,
            Author::Search { is_sampled: false } => {
                self.verify(scop, &build, Effort::of(self.options)).map_err(whole)?
            }
            Author::Search { is_sampled: true } => {}
        }
        Ok(build)
    }
}

/// A script as its file has it, with the statements in comments. `outcome` is a proposal, or the step that keeps the nest.
pub fn script_text(heading: Heading, source: Option<&Scop>, outcome: Result<&Proposal, Line>) -> String {
    match outcome {
        Ok(Proposal { builds, versions, .. }) => {
            text_of_versions(heading, source, &builds.iter().map(|build| &build.schedule).collect::<Vec<_>>(), versions)
        }
        Err(keep) => text_of_versions(heading, source, &[], &[Version { lines: vec![keep], ..Version::default() }]),
    }
}

/// `schedules` are those of the versions that have new code.
pub fn text_of_versions(
    heading: Heading,
    source: Option<&Scop>,
    schedules: &[&Schedule],
    versions: &[Version],
) -> String {
    let model = match schedules.iter().max_by_key(|schedule| schedule.model.loops.len()) {
        Some(fullest) => Some((&fullest.model, fullest.names.clone())),
        None => source.map(|source| (source, Names::new(source, source, &Default::default()))),
    };
    let mut declared = model.as_ref().map(|(_, names)| names.declared()).unwrap_or_default();
    // Names are declared by their places. Where versions add loops of different names, those keep the ones they come with.
    for schedule in schedules {
        let own = schedule.names.declared().loops;
        if let Some(first) = declared.loops.iter().zip(&own).position(|(one, other)| one != other) {
            declared.loops.truncate(first);
        }
    }
    let heading = Heading { fingerprint: source.map(fingerprint), declared, ..heading };
    let comments: String = model.iter().flat_map(|(scop, names)| statement_comments(&names.given_to(scop))).collect();
    let body = body_text(versions);
    let legend: String = model.iter().map(|(scop, names)| legend(scop, names, &body)).collect();
    format!("{heading}\n{comments}{legend}\n{body}")
}

/// Comments on the sizes in some steps that stand for a formula, and so have no name of the source's.
pub fn legend(scop: &Scop, names: &Names, steps: &str) -> String {
    let is_used =
        |name: &str| steps.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|it| it == name);
    let formulas =
        names.sizes.iter().filter(|(name, size)| scop[*size].name.contains([' ', '*', '/', '[']) && is_used(name));
    formulas
        .map(|(name, size)| format!("# {name} is {}", scop[*size].name).replace(char::is_control, " ") + "\n")
        .collect()
}

fn statement_comments(scop: &Scop) -> Vec<String> {
    let printer = Printer::of_source(scop);
    let comment = |id: crate::scop::StmtId| {
        let line = line_of(scop[id].location).map(|line| format!(", line {line}")).unwrap_or_default();
        let text = format!("# S{}{line}: {}", id.0, printer.statement(&scop[id].body)).replace(char::is_control, " ");
        let shown: String = text.chars().take(LONGEST_COMMENT).collect();
        format!("{shown}{}\n", if shown.len() < text.len() { "..." } else { "" })
    };
    scop.statement_ids().map(comment).collect()
}

/// An empty file for a nest's scripts.
pub fn export_for(heading: &Heading) -> Export {
    let safe = |text: &str| -> String {
        let letters =
            text.chars().map(|letter| if letter.is_ascii_alphanumeric() || letter == '.' { letter } else { '_' });
        letters.take(LONGEST_NAME_IN_A_FILE).collect::<String>().trim_start_matches('.').into()
    };
    // Overloads and instances share a name, and so may two functions in a file system that ignores letter case.
    let is_telling = heading.symbol.is_none() && safe(&heading.function) == heading.function.to_lowercase();
    let tag = (!is_telling).then(|| format!("{:08x}", hash(heading.symbol.as_ref().unwrap_or(&heading.function))));
    let parts = [heading.file.as_deref().map(safe), Some(safe(&heading.function)), tag, Some(safe(&heading.labels[0]))];
    Export { stem: parts.into_iter().flatten().collect::<Vec<_>>().join("."), text: String::new() }
}
