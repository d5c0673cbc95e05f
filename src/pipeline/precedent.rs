//! What the search has found for a nest, for later nests of its module that differ only in their names, their lines, and
//! where their sizes and arrays come from.
//!
//! It is followed as a user's script is, with the proof of its order, so mistaking one model for another could cost only speed.

use std::cell::Cell;
use std::path::PathBuf;

use super::claims::{Author, ScriptFile};
use super::heat;
use super::likeness::Likeness;
use super::nest::{Proposal, Stages};
use crate::plain::Compiled;
use crate::schedule::Setback;
use crate::schedule::script::{Declared, Heading, Name, Names, Script, Version, renamed};
use crate::scop::Scop;

/// The attributes that choose a function's processor.
pub(super) const PROCESSOR: [&str; 4] = ["target-cpu", "target-features", "tune-cpu", "prefer-vector-width"];

/// All that the search's result depends on, but for what LLVM makes of the original loops, which takes longer to find out.
pub struct Case {
    likeness: Likeness,
    processor: [Option<String>; 4],
    vector_bytes: i64,
    traits: [bool; 4],
}

impl Case {
    fn is_like(&self, other: &Self) -> bool {
        (&self.likeness.work, &self.processor, self.vector_bytes, self.traits)
            == (&other.likeness.work, &other.processor, other.vector_bytes, other.traits)
    }
}

pub struct Precedent {
    case: Case,
    baseline: (Vec<Option<Compiled>>, Vec<usize>),
    /// Whether further versions were searched for.
    is_full: bool,
    versions: Vec<Version>,
    /// Whether an equal nest has followed them, and its plans have passed their samples.
    is_sampled: Cell<bool>,
    /// The names that the versions use, and those of the loops that they add.
    names: Vec<String>,
    added_loops: Declared,
    /// For each build, what its verdict says of the search.
    searches: Vec<(Option<Setback>, bool)>,
    /// It has no builds.
    outline: Proposal,
}

impl Precedent {
    /// Whether following it would give the same guard too, and so code that merges with its own.
    pub fn is_same(&self, case: &Case) -> bool {
        self.case.is_like(case) && self.case.likeness.entry == case.likeness.entry
    }
}

impl Stages<'_> {
    pub(super) fn case(&self, scop: &Scop) -> Case {
        let (function, target) = (self.analyses.function(), self.target);
        let runs_once = heat::runs_once(self.analyses.handles.block(scop.region.entry));
        Case {
            likeness: Likeness::of(scop),
            processor: PROCESSOR.map(|key| function.string_attribute(key)),
            vector_bytes: target.vector_bytes,
            traits: [runs_once, target.optimizes_size, target.has_pool, target.has_threads],
        }
    }

    fn original_code(&self, scop: &Scop) -> (Vec<Option<Compiled>>, Vec<usize>) {
        (scop.forecast(self.analyses), scop.spared_divisions(self.analyses))
    }

    pub(super) fn precedent(&self, case: Case, scop: &Scop, proposal: &Proposal) -> Precedent {
        let declared = proposal.builds.iter().map(|build| build.schedule.names.declared());
        let mut loops = declared.map(|own| own.loops).max_by_key(Vec::len).unwrap_or_default();
        loops.drain(..own_names(scop).loops.len().min(loops.len()));
        Precedent {
            names: all_names(scop, &case),
            case,
            baseline: self.original_code(scop),
            is_full: self.reserves.has_room(),
            versions: proposal.versions.clone(),
            is_sampled: false.into(),
            added_loops: Declared { loops, ..Declared::default() },
            searches: proposal.builds.iter().map(|it| (it.schedule.note.clone(), it.schedule.is_by_isl)).collect(),
            outline: proposal.outline(),
        }
    }

    /// Nothing unless it is for the same case, and the search would have no more room now.
    pub(super) fn by_precedent(&self, earlier: &Precedent, case: &Case, scop: &Scop) -> Option<Proposal> {
        let is_thorough = earlier.is_full || !self.reserves.has_room();
        (is_thorough && earlier.case.is_like(case) && earlier.baseline == self.original_code(scop)).then_some(())?;
        let pairs: Vec<_> = earlier.names.iter().cloned().zip(all_names(scop, case)).collect();
        let mut declared = own_names(scop);
        declared.loops.extend(earlier.added_loops.loops.iter().cloned());
        let (heading, versions) = (Heading { declared, ..Heading::default() }, renamed(&earlier.versions, &pairs)?);
        let script = Script { at: Default::default(), heading, versions };
        let is_same = earlier.is_same(case);
        let author = Author::Search { is_sampled: is_same && earlier.is_sampled.get() };
        let file = ScriptFile { path: PathBuf::new(), script, author };
        let Proposal { mut builds, versions, .. } = self.obey(&file, Some(scop)).ok()??;
        earlier.is_sampled.set(is_same || earlier.is_sampled.get());
        for (build, search) in builds.iter_mut().zip(&earlier.searches) {
            (build.schedule.note, build.schedule.is_by_isl) = search.clone();
        }
        let unusual_sizes = earlier.outline.unusual_sizes.as_ref().map(|sizes| renamed_sizes(sizes, &pairs));
        (builds.len() == earlier.searches.len()).then(|| Proposal {
            builds,
            versions,
            unusual_sizes,
            ..earlier.outline.outline()
        })
    }
}

impl Proposal {
    fn outline(&self) -> Self {
        Self {
            builds: Vec::new(),
            versions: Vec::new(),
            origin: None,
            unusual_sizes: self.unusual_sizes.clone(),
            ..*self
        }
    }
}

/// A text such as `n = 1000, m = 3`, with the second name of each pair in place of the first.
fn renamed_sizes(text: &str, pairs: &[(String, String)]) -> String {
    let rename = |size: &str| {
        let (name, value) = size.rsplit_once(" = ")?;
        pairs.iter().rfind(|(old, _)| old == name).map(|(_, new)| format!("{new} = {value}"))
    };
    text.split(", ").map(|size| rename(size).unwrap_or_else(|| size.into())).collect::<Vec<_>>().join(", ")
}

fn own_names(scop: &Scop) -> Declared {
    Names::new(scop, scop, &Declared::default()).declared()
}

/// Equal cases have these in the same order. A script may name a size that has no place of its own as the model does.
fn all_names(scop: &Scop, case: &Case) -> Vec<String> {
    let (names, params) = (Names::new(scop, scop, &Declared::default()), &case.likeness.params);
    let Declared { loops, arrays, .. } = names.declared();
    let sizes =
        params.iter().map(|&size| names.sizes.name(size).map_or_else(|| scop[size].name.clone(), Name::to_string));
    let placed = loops.iter().chain(&arrays).map(Name::to_string).chain(sizes);
    placed.chain(params.iter().map(|&param| scop[param].name.clone())).collect()
}
