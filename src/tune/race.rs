//! Decides, for one nest, whose turn each run is, and who has won.
//!
//! Every candidate gets one run, and the quickest few get more. The best of many noisy times flatters, so those only pick a
//! challenger. It wins by a duel on fresh runs: against the script that holds the nest, and then against the usual code.

use std::collections::{BTreeMap, VecDeque};

use crate::trials::USUAL_TURN;

/// The holder runs again after so many others, in case the machine has changed its speed.
const CANDIDATES_BETWEEN_HOLDERS: usize = 5;
const FINALISTS: usize = 4;
const MOST_DUELS: usize = 2;
/// A challenger wins a pair of runs by this much.
const MARGIN: f64 = 1.025;
/// It needs a lead of so many pairs, in which a loss counts twice. Where runs are cheap, many more challengers get their
/// chance at luck, so the lead grows by one for every so many runs that there is time for.
const LEADS: std::ops::RangeInclusive<usize> = 5..=10;
const RUNS_PER_LEAD: usize = 30;
/// It has lost once it is this far behind, or has had this many pairs for each that it needs.
const HOPELESS: usize = 4;
const PAIRS_PER_LEAD: usize = 3;
/// Half the lead does where its slowest run beats the rival's quickest by this much, and by twice the spread of either.
const CLEAR_MARGIN: f64 = 1.1;
const RUNS_FOR_A_DUEL: usize = 2 * *LEADS.start() + 2;

pub struct Race {
    holder: i64,
    lead: usize,
    /// The seconds of a call, in each of a turn's runs.
    times: BTreeMap<i64, Vec<f64>>,
    queue: VecDeque<i64>,
    has_had_heats: bool,
    duel: Option<Duel>,
    challengers: Vec<i64>,
    is_over: bool,
}

struct Duel {
    /// The challenger and its rival, and their times.
    turns: [i64; 2],
    times: [Vec<f64>; 2],
}

fn least(times: &[f64]) -> f64 {
    times.iter().copied().fold(f64::INFINITY, f64::min)
}

fn greatest(times: &[f64]) -> f64 {
    times.iter().copied().fold(0.0, f64::max)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::INFINITY)
}

impl Duel {
    fn new(challenger: i64, rival: i64) -> Self {
        Self { turns: [challenger, rival], times: Default::default() }
    }

    /// The two take turns in going first.
    fn side(&self) -> usize {
        [0, 1, 1, 0][(self.times[0].len() + self.times[1].len()) % 4]
    }

    fn gains(&self) -> Vec<f64> {
        self.times[0].iter().zip(&self.times[1]).map(|(own, rivals)| rivals / own).collect()
    }

    /// Whether the challenger has won, once that is decided.
    fn outcome(&self, lead: usize) -> Option<bool> {
        let (gains, [own, rivals]) = (self.gains(), &self.times);
        let wins = gains.iter().filter(|&&gain| gain >= MARGIN).count();
        let (losses, spread) = (gains.len() - wins, (greatest(own) / least(own)).max(greatest(rivals) / least(rivals)));
        let is_clear = 2 * wins >= lead && least(rivals) / greatest(own) >= CLEAR_MARGIN.max(spread * spread);
        if is_clear || wins >= lead + 2 * losses {
            return Some(least(own) < least(rivals));
        }
        (2 * losses >= wins + HOPELESS || gains.len() >= PAIRS_PER_LEAD * lead).then_some(false)
    }
}

impl Race {
    pub fn new(holder: i64, turns: impl Iterator<Item = i64>, runs_left: usize) -> Self {
        let others: Vec<_> = [USUAL_TURN].into_iter().chain(turns).filter(|&turn| turn != holder).collect();
        let queue = others.chunks(CANDIDATES_BETWEEN_HOLDERS).flat_map(|some| [&[holder], some].concat()).collect();
        let (times, challengers) = Default::default();
        let lead = (runs_left / RUNS_PER_LEAD).clamp(*LEADS.start(), *LEADS.end());
        Self { holder, lead, times, queue, has_had_heats: false, duel: None, challengers, is_over: false }
    }

    pub fn holder(&self) -> i64 {
        self.holder
    }

    fn best(&self, turn: i64) -> Option<f64> {
        self.times.get(&turn).map(|times| least(times))
    }

    /// Its time over the holder's, if both have run.
    pub fn share(&self, turn: i64) -> Option<f64> {
        Some(self.best(turn)? / self.best(self.holder)?).filter(|share| share.is_finite())
    }

    pub fn has_dueled(&self, turn: i64) -> bool {
        self.challengers.contains(&turn)
    }

    /// The others whose best time is under a limit, the quickest first.
    fn quicker_than(&self, limit: f64) -> Vec<i64> {
        let mut all: Vec<_> = self.times.iter().map(|(&turn, times)| (least(times), turn)).collect();
        all.retain(|&(time, turn)| time < limit && turn != self.holder && !self.has_dueled(turn));
        all.sort_by(|one, other| one.0.total_cmp(&other.0));
        all.into_iter().map(|(_, turn)| turn).collect()
    }

    /// Goes on to the next stage where one is over, or where a duel would otherwise get too few runs.
    pub fn plan(&mut self, runs_left: usize) {
        let holders = self.times.get(&self.holder).cloned().unwrap_or_default();
        let challenger = self.quicker_than(least(&holders) / MARGIN).first().copied();
        if runs_left <= RUNS_FOR_A_DUEL && challenger.is_some() && !holders.is_empty() {
            (self.queue, self.has_had_heats) = (VecDeque::new(), true);
        }
        if self.queue.is_empty() && !std::mem::replace(&mut self.has_had_heats, true) {
            let finalists: Vec<_> = self.quicker_than(median(holders)).into_iter().take(FINALISTS).collect();
            self.queue.extend([&finalists[..], &[self.holder]].concat().repeat(if finalists.is_empty() {
                0
            } else {
                self.lead / 2
            }));
        }
        if self.queue.is_empty() && self.duel.is_none() {
            let challenger = challenger.filter(|_| !self.is_over && self.challengers.len() < MOST_DUELS);
            self.duel = challenger.map(|challenger| Duel::new(challenger, self.holder));
            self.is_over = self.duel.is_none();
        }
    }

    /// The share of the nest's time that going on might save.
    pub fn stake(&self) -> f64 {
        match &self.duel {
            Some(duel) => self
                .best(duel.turns[0])
                .zip(self.best(self.holder))
                .map_or(0.0, |(new, old)| (1.0 - new / old).max(0.0)),
            None => f64::from(!self.queue.is_empty()),
        }
    }

    pub fn turn(&self) -> i64 {
        self.duel.as_ref().map(|duel| duel.turns[duel.side()]).or(self.queue.front().copied()).unwrap_or(self.holder)
    }

    /// Takes the time of the present turn. If the nest has a new holder, returns what that gains over its last rival.
    pub fn record(&mut self, time: f64) -> Option<f64> {
        self.times.entry(self.turn()).or_default().push(time);
        self.queue.pop_front();
        let duel = self.duel.as_mut()?;
        duel.times[duel.side()].push(time);
        let (has_won, [challenger, rival]) = (duel.outcome(self.lead)?, duel.turns);
        let gain = median(self.duel.take()?.gains());
        if has_won && !(rival == USUAL_TURN || challenger == USUAL_TURN) {
            self.duel = Some(Duel::new(challenger, USUAL_TURN));
            return None;
        }
        self.challengers.push(challenger);
        self.is_over = has_won;
        has_won.then(|| self.holder = challenger).map(|()| gain)
    }

    /// Takes a turn out of the race for good.
    pub fn strike(&mut self, turn: i64) {
        self.times.remove(&turn);
        self.queue.retain(|&other| other != turn);
        self.duel.take_if(|duel| duel.turns.contains(&turn));
        if self.holder == turn {
            self.holder = USUAL_TURN;
            self.queue.push_front(USUAL_TURN);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    /// The holder at the end of a race among turns with these times, which a noise of up to so many percent lengthens.
    fn winner(holder: i64, times: &[f64], noise: usize, random: &mut Random) -> i64 {
        let mut race = Race::new(holder, 1..times.len() as i64, 150);
        while (race.plan(usize::MAX), race.stake()).1 > 0.0 {
            race.record(times[race.turn() as usize] * (1.0 + random.below(noise + 1) as f64 / 100.0));
        }
        race.holder()
    }

    #[test]
    fn the_quickest_wins_and_a_slow_holder_loses() {
        let random = &mut Random::new(1);
        assert_eq!(winner(0, &[1.0, 1.2, 0.9, 0.7, 0.8], 5, random), 3);
        assert_eq!(winner(2, &[1.0, 1.2, 0.9, 0.7, 0.8], 5, random), 3);
        assert_eq!(winner(1, &[1.0, 1.2, 1.1], 5, random), 0);
        assert_eq!(winner(0, &[1.0, 0.99], 0, random), 0);
    }

    #[test]
    fn noise_alone_seldom_makes_a_winner() {
        let random = &mut Random::new(2);
        let mut wins = |times: &[f64]| (0..200).filter(|_| winner(0, times, 40, random) != 0).count();
        assert!(wins(&[1.0; 16]) <= 10);
        assert!(wins(&[1.0, 1.0, 0.7, 1.0]) >= 190);
    }
}
