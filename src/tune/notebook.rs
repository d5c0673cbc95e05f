//! What the tuner has found out about each nest, and so asks for next. It is kept in a file, to go on from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::output;
use crate::profile::Size;
use crate::trials::{Candidate, Contestant, Entry, Lineup, Wish};

/// Against the holder's time: who is varied, and who is not even kept waiting.
const NEAR: f64 = 1.05;
const FAR: f64 = 1.5;
const MOST_PARENTS: usize = 2;
const MOST_WAITING: usize = 200;
/// One that has seemed this much quicker than the holder, and has had no duel, is built again.
const PROMISING: f64 = 0.96;

#[derive(Default, Serialize, Deserialize)]
pub struct Notebook {
    /// The sources that may have been built with probes.
    pub sources: BTreeSet<PathBuf>,
    pages: BTreeMap<String, Page>,
}

#[derive(Default, Serialize, Deserialize)]
struct Page {
    sizes: Vec<Size>,
    circumstances: u32,
    /// The time of the winner, or of the usual code, over that of the usual code. Only a duel changes it.
    holders_share: f64,
    known: Vec<u32>,
    waiting: Vec<Candidate>,
    /// The quickest first.
    timed: Vec<Timed>,
    /// The steps that have gone wrong.
    struck: Vec<String>,
    next_search: Option<u32>,
    is_usual_varied: bool,
    #[serde(skip)]
    is_set_aside: bool,
}

#[derive(Serialize, Deserialize)]
struct Timed {
    candidate: Candidate,
    is_varied: bool,
    /// Whether it has had a duel, or a second build.
    is_settled: bool,
}

impl Notebook {
    /// One that cannot be read only costs the time of finding it all out again.
    pub fn read(path: &Path) -> Self {
        let Ok(bytes) = std::fs::read(path) else { return Self::default() };
        serde_json::from_slice(&bytes).unwrap_or_else(|error| {
            eprintln!("polynest: warning: the search starts afresh, since {} is damaged: {error}", path.display());
            Self::default()
        })
    }

    pub fn write(&self, path: &Path) -> Result<(), String> {
        output::write(path, &serde_json::to_vec(self).map_err(|error| format!("{}: {error}", path.display()))?)
    }

    /// Times at other sizes, or with other flags, say nothing about these. A winner that is gone has to be found again.
    pub fn open(&mut self, &Entry { ref key, circumstances, .. }: &Entry, sizes: &[Size], has_winner: bool) {
        let holds = |page: &Page| {
            page.sizes == sizes && page.circumstances == circumstances && (has_winner || page.holders_share >= 1.0)
        };
        if !self.pages.get(key).is_some_and(holds) {
            let fresh = Page { circumstances, holders_share: 1.0, next_search: Some(0), ..Page::default() };
            self.pages.insert(key.clone(), Page { sizes: sizes.into(), ..fresh });
        }
    }

    fn page(&mut self, key: &str) -> &mut Page {
        self.pages.get_mut(key).expect("each hot nest's page is open")
    }

    pub fn set_gain(&mut self, key: &str, gain: f64) {
        self.page(key).holders_share = 1.0 / gain;
    }

    /// Until the tuner is started again.
    pub fn set_aside(&mut self, key: &str) {
        self.page(key).is_set_aside = true;
    }

    /// Nothing once all has been tried.
    pub fn wish(&self, key: &str, winner: Option<String>, places: usize) -> Option<Wish> {
        let page = self.pages.get(key).filter(|page| !page.is_set_aside)?;
        let best = page.holders_share;
        let promising = page.timed.iter().find(|timed| !timed.is_settled && timed.candidate.share < PROMISING * best);
        let promising = promising.map(|timed| timed.candidate.steps.clone());

        let mut unvaried: Vec<_> =
            page.timed.iter().filter(|it| !it.is_varied && it.candidate.share < NEAR * best).collect();
        unvaried.sort_by_key(|timed| Some(&timed.candidate.steps) != winner.as_ref());
        let usual = (!page.is_usual_varied && 1.0 < NEAR * best).then_some(None);
        let parents: Vec<_> = usual
            .into_iter()
            .chain(unvaried.into_iter().map(|it| Some(it.candidate.clone())))
            .take(MOST_PARENTS)
            .collect();
        let waiting = page.waiting.iter().filter(|candidate| candidate.share < FAR * best).take(MOST_WAITING);
        let waiting: Vec<_> = waiting.cloned().collect();
        let is_short = waiting.iter().filter(|candidate| candidate.share < best).count() < places;
        let next_search = page.next_search.filter(|_| is_short);

        let has_news = !(waiting.is_empty() && parents.is_empty()) || next_search.is_some() || promising.is_some();
        let (sizes, known, returning) =
            (page.sizes.clone(), page.known.clone(), winner.into_iter().chain(promising).collect());
        has_news.then_some(Wish { sizes, returning, places, waiting, parents, next_search, known })
    }

    /// Takes the pass's answer to a wish. Returns those of its contestants that are to run.
    pub fn take(&mut self, key: &str, wish: &Wish, lineup: &Lineup) -> Vec<Contestant> {
        let page = self.page(key);
        (page.known, page.waiting) = (lineup.known.clone(), lineup.waiting.clone());
        page.next_search = if wish.next_search.is_some() { lineup.next_search } else { page.next_search };
        let varied = &wish.parents[..lineup.varied.min(wish.parents.len())];
        page.is_usual_varied |= varied.iter().any(Option::is_none);
        for timed in &mut page.timed {
            timed.is_varied |= varied.iter().flatten().any(|parent| parent.steps == timed.candidate.steps);
            timed.is_settled |= wish.returning.contains(&timed.candidate.steps);
        }
        let is_wanted = |Contestant { candidate: Candidate { steps, .. }, .. }: &&Contestant| {
            let is_timed = page.timed.iter().any(|timed| timed.candidate.steps == *steps);
            (wish.returning.contains(steps) || !is_timed) && !page.struck.contains(steps)
        };
        lineup.contestants.iter().filter(is_wanted).cloned().collect()
    }

    /// `share` is of the holder's time. Without one, it has not had its run.
    pub fn note(&mut self, key: &str, candidate: &Candidate, share: Option<f64>, has_dueled: bool) {
        let page = self.page(key);
        let share = share.map(|share| share * page.holders_share);
        match (page.timed.iter_mut().find(|timed| timed.candidate.steps == candidate.steps), share) {
            (Some(timed), _) => {
                timed.candidate.share = share.unwrap_or(timed.candidate.share);
                timed.is_settled |= has_dueled;
            }
            (None, Some(share)) => {
                let candidate = Candidate { share, ..candidate.clone() };
                page.timed.push(Timed { candidate, is_varied: false, is_settled: has_dueled });
            }
            (None, None) => page.waiting.insert(0, candidate.clone()),
        }
        page.timed.sort_by(|one, other| one.candidate.share.total_cmp(&other.candidate.share));
    }

    pub fn strike(&mut self, key: &str, steps: &str) {
        let page = self.page(key);
        page.timed.retain(|timed| timed.candidate.steps != steps);
        page.struck.push(steps.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finished_search_starts_afresh_with_other_flags_or_without_its_winner() {
        for (circumstances, has_winner, starts_afresh) in [(1, true, false), (2, true, true), (1, false, true)] {
            let (stamp, key, fingerprint, stem, source, lineup) = Default::default();
            let entry = Entry { stamp, key, fingerprint, circumstances: 1, stem, source, lineup };
            let mut notebook = Notebook::default();
            notebook.open(&entry, &[], false);
            notebook.take("", &notebook.wish("", None, 2).unwrap(), &Lineup::default());
            notebook.set_gain("", 2.0);
            notebook.open(&Entry { circumstances, ..entry }, &[], has_winner);
            assert_eq!(notebook.wish("", None, 2).is_some(), starts_afresh);
        }
    }
}
