//! Finds the nest that each script is for, by its label and its fingerprint.

use rustc_hash::FxHashMap;

use super::claims::{Author, Claims, ScriptFile};
use super::labels::{Labels, is_alternative, source_loops};
use super::nest::Stages;
use crate::llvm::{self, Loop};
use crate::schedule::script::{Declared, Heading, Names, fingerprint};
use crate::scop::Scop;

const MOST_LISTED_NESTS: usize = 12;

pub struct Match<'a> {
    pub file: &'a ScriptFile,
    pub nests: Vec<Loop>,
    /// A script that only keeps its nest needs none.
    pub scop: Option<Scop>,
    /// The script may have been written for another nest, so if its steps do not fit this one, that only warns.
    pub is_tentative: bool,
}

struct Matching<'a> {
    stages: &'a Stages<'a>,
    labels: &'a Labels,
    models: FxHashMap<Vec<Loop>, Result<Scop, String>>,
}

/// The scripts that have found their nests. Each of the others is a warning, or the error.
pub fn matches<'f>(
    stages: &Stages,
    claims: &Claims<'f>,
    labels: &Labels,
    warnings: &mut Vec<String>,
) -> Result<Vec<Match<'f>>, String> {
    let mut matching = Matching { stages, labels, models: FxHashMap::default() };
    let mut left: Vec<_> = claims.files.iter().copied().filter(|file| file.script.heading.stride.is_none()).collect();
    let mut found: Vec<Match> = Vec::new();
    let holder = |found: &[Match<'f>], nests: &[Loop]| {
        found.iter().find(|other| other.nests.iter().any(|nest| nests.contains(nest))).map(|other| other.file)
    };
    // Among nests with one fingerprint the source's names decide, and then the label.
    for (needs_names, may_move) in [(true, false), (true, true), (false, false), (false, true)] {
        left.retain(|&file| {
            let runs =
                if may_move { matching.runs(&file.script.heading) } else { Vec::from_iter(matching.named(file)) };
            let mut free = runs.into_iter().filter(|nests| holder(&found, nests).is_none());
            let fitting = free.find_map(|nests| {
                let scop = matching.fit(file, &nests).ok()?;
                let is_alike = !needs_names || scop.as_ref().is_none_or(|scop| has_names(&file.script.heading, scop));
                is_alike.then_some(Match { file, nests, scop, is_tentative: !claims.are_certain })
            });
            fitting.map(|fitting| found.push(fitting)).is_none()
        });
    }
    // The tuner names its own function exactly, so a namesake that its script does not fit is no mistake.
    left.retain(|file| claims.are_certain || file.author != Author::Tuner);
    for file in left {
        let (heading, named) = (&file.script.heading, matching.named(file));
        let (cause, is_fatal) = match named.map(|nests| (matching.fit(file, &nests), holder(&found, &nests), nests)) {
            None => {
                let may_be_absent =
                    heading.labels.iter().any(|label| is_alternative(label)) || is_of_other_level(heading);
                (format!("it matches no nest: {}", nests_of(heading, labels)), !may_be_absent)
            }
            Some((_, Some(_), _)) if !claims.are_certain => continue,
            Some((Ok(_), other, _)) => {
                let other = other.map(ScriptFile::place).unwrap_or_default();
                return Err(file.says(&format!("its nest has another script, at {other}")));
            }
            // LLVM unswitches and unrolls more at some levels, which changes a nest's statements.
            Some((Err(cause), other, nests)) if is_of_other_level(heading) => {
                let Some(scop) = matching.model(file, &nests).ok().filter(|_| other.is_none() && !file.defers()) else {
                    warnings.push(file.says(&cause));
                    continue;
                };
                warnings
                    .push(file.says("its nest was different at the level of the export, so its steps are only tried"));
                found.push(Match { file, nests, scop: Some(scop), is_tentative: true });
                continue;
            }
            Some((Err(cause), ..)) => (cause, true),
        };
        match is_fatal && claims.are_certain && !file.only_keeps() {
            true => return Err(file.says(&cause)),
            false => warnings.push(file.says(&cause)),
        }
    }
    Ok(found)
}

fn has_names(heading: &Heading, scop: &Scop) -> bool {
    let (given, own) = (&heading.declared, Names::new(scop, scop, &Declared::default()).declared());
    given.arrays.is_empty() || given.arrays == own.arrays && given.loops.starts_with(&own.loops)
}

fn is_of_other_level(heading: &Heading) -> bool {
    heading.level.as_ref().zip(llvm::optimization_level()).is_some_and(|(given, own)| !given.eq_ignore_ascii_case(own))
}

impl Matching<'_> {
    fn named(&self, file: &ScriptFile) -> Option<Vec<Loop>> {
        file.script.heading.labels.iter().map(|label| self.labels.find(label)).collect()
    }

    /// Every run of as many neighbours as a script with a fingerprint is for.
    fn runs(&self, heading: &Heading) -> Vec<Vec<Loop>> {
        let from = |first: Loop| {
            let later =
                source_loops(self.stages.analyses, first.parent()).into_iter().skip_while(|&nest| nest != first);
            Some(later.take(heading.labels.len()).collect::<Vec<_>>()).filter(|run| run.len() == heading.labels.len())
        };
        self.labels.loops().filter(|_| heading.fingerprint.is_some()).filter_map(from).collect()
    }

    fn model(&mut self, file: &ScriptFile, nests: &[Loop]) -> Result<Scop, String> {
        let lift = || self.stages.model(nests, &self.stages.script_solver(&file.script)).map_err(|it| it.cause.reason);
        self.models.entry(nests.to_vec()).or_insert_with(lift).clone()
    }

    fn fit(&mut self, file: &ScriptFile, nests: &[Loop]) -> Result<Option<Scop>, String> {
        let heading = &file.script.heading;
        if !source_loops(self.stages.analyses, nests[0].parent()).windows(nests.len()).any(|run| run == nests) {
            return Err(format!("the nests {} are not neighbours", heading.nest()));
        }
        if file.defers() {
            return self.stages.fits_deferral(heading, nests).map(|()| None);
        }
        match self.model(file, nests) {
            Err(_) if file.only_keeps() && heading.fingerprint.is_none() => Ok(None),
            Err(reason) => Err(format!("{} cannot take a script: {reason}", heading.nest())),
            Ok(scop) => check_fresh(heading, &scop).map(|()| Some(scop)),
        }
    }
}

pub fn check_fresh(heading: &Heading, scop: &Scop) -> Result<(), String> {
    match heading.fingerprint.is_none_or(|given| given == fingerprint(scop)) {
        true => Ok(()),
        false => Err(format!(
            "the script is stale: the loops, bounds or subscripts of {} have changed since it was written\n  \
             export it again, or delete its fingerprint line to try its steps on the new nest",
            heading.nest()
        )),
    }
}

fn nests_of(heading: &Heading, labels: &Labels) -> String {
    let all: Vec<_> = labels.loops().take(MOST_LISTED_NESTS).map(|nest| format!("#{}", labels.label(nest))).collect();
    let all = if all.is_empty() { "no loops".into() } else { all.join(", ") };
    format!("it names {}, but {} has {all}", heading.nest(), heading.function)
}
