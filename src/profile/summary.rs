//! Turns the counts of a profile's files into what a report says of each nest.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::file::{Counts, Description};
use crate::report::{Fate, Picture, Verdict};
use crate::scaffold::outcome::Check;

/// Goes up when a key of the JSON form is removed or changes its meaning.
const FORMAT_VERSION: u32 = 1;
const ENOUGH_WORK: &str = "there is enough work";

/// Its keys are those of `report --format json`.
#[derive(Clone, Debug, Serialize)]
pub struct Nest {
    #[serde(flatten)]
    pub verdict: Verdict,
    pub calls: u64,
    pub new_code_calls: u64,
    pub seconds: f64,
    /// Without the time of the nests inside it that have their own entries.
    pub own_seconds: f64,
    pub guard_failures: Vec<Failure>,
    pub sizes: Vec<Size>,
    pub source: Vec<String>,
    #[serde(skip)]
    pub picture: Option<Picture>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    pub check: String,
    pub calls: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Size {
    pub name: String,
    pub least: i64,
    pub greatest: i64,
}

pub fn json(nests: &[Nest]) -> String {
    format!("{:#}\n", serde_json::json!({ "version": FORMAT_VERSION, "nests": nests }))
}

impl Description {
    /// What tells the nest with this label in the same function from all others, in any build of the same source.
    pub(super) fn place_of(&self, label: &str) -> String {
        let path = self.source.as_ref().map(|source| source.path.parent());
        format!("{:?}", (path, &self.module, &self.verdict.symbol, label))
    }
}

pub(super) fn summarize(files: &[(Description, Counts)]) -> Vec<Nest> {
    let mut nests: Vec<_> = files.iter().map(|(description, counts)| Nest::new(description, counts)).collect();
    let places: FxHashMap<_, _> = files.iter().zip(0..).map(|((it, _), at)| (it.place_of(&it.label), at)).collect();
    for (at, (description, _)) in files.iter().enumerate() {
        let mut outer = description.label.rmatch_indices('.').map(|(end, _)| &description.label[..end]);
        if let Some(&parent) = outer.find_map(|label| places.get(&description.place_of(label))) {
            let inside = nests[at].seconds;
            let parent: &mut Nest = &mut nests[parent];
            parent.own_seconds = (parent.own_seconds - inside).max(0.0);
        }
    }

    // LLVM copies nests as it inlines and unswitches, and the user knows only the one in the source.
    let (mut merged, mut firsts) = (Vec::<Nest>::new(), FxHashMap::default());
    for (nest, (description, _)) in nests.into_iter().zip(files) {
        let Verdict { file, line, column, summary, .. } = &description.verdict;
        let place = description.place_of(if line.is_some() { "" } else { &description.label });
        match *firsts.entry((place, file, line, column, summary)).or_insert(merged.len()) {
            first if first < merged.len() => merged[first].add(nest),
            _ => merged.push(nest),
        }
    }
    merged.iter_mut().for_each(|nest| nest.guard_failures.sort_by_key(|it| std::cmp::Reverse(it.calls)));
    merged.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
    merged
}

impl Nest {
    pub fn new(description: &Description, counts: &Counts) -> Self {
        let mut verdict = description.verdict.clone();
        let failed = description.checks.iter().zip(&counts.failures);
        let mut failed: Vec<_> = failed.map(|(check, &calls)| (check.clone(), calls)).collect();
        if verdict.verdict == Fate::Transformed {
            let known = counts.failures.iter().chain([&counts.new_code_calls, &counts.unfinished]);
            let others = known.fold(counts.calls, |left, &calls| left.saturating_sub(calls));
            failed.push((Check { check: ENOUGH_WORK.into(), advice: None }, others));
        }
        failed.retain(|&(_, calls)| calls > 0);
        let advised = failed.iter().filter(|(check, _)| check.advice.is_some()).max_by_key(|(_, calls)| *calls);
        verdict.advice = verdict.advice.or(advised.and_then(|(check, _)| check.advice.clone()));
        let size = |(name, seen): (&String, &Option<(i64, i64)>)| {
            seen.map(|(least, greatest)| Size { name: name.clone(), least, greatest })
        };
        let seconds = std::time::Duration::from_nanos(counts.nanoseconds).as_secs_f64();
        Self {
            verdict,
            calls: counts.calls,
            new_code_calls: counts.new_code_calls,
            seconds,
            own_seconds: seconds,
            guard_failures: failed.into_iter().map(|(Check { check, .. }, calls)| Failure { check, calls }).collect(),
            sizes: description.sizes.iter().zip(&counts.sizes).filter_map(size).collect(),
            source: description.source.as_ref().map(|source| source.lines.clone()).unwrap_or_default(),
            picture: description.picture.clone(),
        }
    }

    fn add(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.new_code_calls = self.new_code_calls.saturating_add(other.new_code_calls);
        self.seconds += other.seconds;
        self.own_seconds += other.own_seconds;
        self.verdict.advice = self.verdict.advice.take().or(other.verdict.advice);
        for failure in other.guard_failures {
            match self.guard_failures.iter_mut().find(|known| known.check == failure.check) {
                Some(known) => known.calls = known.calls.saturating_add(failure.calls),
                None => self.guard_failures.push(failure),
            }
        }
        for size in other.sizes {
            match self.sizes.iter_mut().find(|known| known.name == size.name) {
                Some(it) => (it.least, it.greatest) = (it.least.min(size.least), it.greatest.max(size.greatest)),
                None => self.sizes.push(size),
            }
        }
    }
}
