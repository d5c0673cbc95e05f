//! Tells what was done to a transformed nest, in one line and in full.

use serde::{Deserialize, Serialize};

use super::{code, distinct, listed};
use crate::guard::Guard;
use crate::math::LoopId;
use crate::plain::Lanes;
use crate::program::{Item, Program};
use crate::schedule::Schedule;
use crate::schedule::script::Verb;
use crate::schedule::words::loop_text;
use crate::vectorize::{Plan, Side};

/// A line names at most this many subjects of a verb, or kernels.
const MOST_NAMED: usize = 3;

#[derive(Clone, Default, Debug, PartialEq, Serialize, Deserialize)]
pub struct Account {
    /// The script that was applied, and what its steps did in words.
    pub script: Option<String>,
    pub steps: Vec<String>,
    /// The lanes of one register in the deepest loop; with scalable vectors, the least number.
    pub vector_width: Option<u32>,
    pub scalable: bool,
    pub register_tile: Vec<TileSide>,
    /// Those that its versions use, as a script names them, the widest first.
    #[serde(default)]
    pub instruction_sets: Vec<String>,
    pub guard: Vec<String>,
    pub estimated_gain: Option<f64>,
    pub loops: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TileSide {
    #[serde(rename = "loop")]
    pub name: String,
    pub iterations: i64,
}

fn source_loop(program: &Program, side: &Side) -> Option<LoopId> {
    program.items.iter().flat_map(Item::loops).find(|own| own.coord == side.coord)?.counter
}

fn side_name(program: &Program, side: &Side) -> String {
    source_loop(program, side).map_or_else(|| "a loop".into(), |counter| program.scop[counter].name.clone())
}

fn width(side: &Side) -> String {
    if side.lanes.scalable { side.lanes.to_string() } else { side.width.to_string() }
}

/// The loops of the source that a step of the script has vectorized.
fn told_vectors(schedule: &Schedule) -> impl Iterator<Item = Option<LoopId>> {
    schedule.effects.iter().filter(|effect| effect.verb == Verb::Vectorized).map(|effect| effect.counter)
}

/// The first vector kernel of each deepest loop that the vectorizer has widened by its own choice.
fn untold_vectors(schedule: &Schedule, plan: &Plan) -> Vec<(Option<LoopId>, Side)> {
    let mut found: Vec<(_, Side)> = Vec::new();
    for sides in plan.deepest_kernels() {
        let &[side] = sides else { continue };
        let counter = source_loop(&schedule.program, &side);
        let is_told = told_vectors(schedule).chain(found.iter().map(|known| known.0)).any(|told| told == counter);
        found.extend((side.lanes != Lanes::ONE && !is_told).then_some((counter, side)));
    }
    found
}

/// The loops that an account calls vectorized; nothing stands for one that the source does not have.
pub fn vectorized_loops(schedule: &Schedule, plan: &Plan) -> Vec<Option<LoopId>> {
    told_vectors(schedule).chain(untold_vectors(schedule, plan).into_iter().map(|(counter, _)| counter)).collect()
}

impl Account {
    /// `origin` is the file that the schedule was imported from.
    pub(crate) fn new(
        schedule: &Schedule,
        plan: &Plan,
        guard: &Guard,
        gain: Option<f64>,
        origin: Option<&str>,
    ) -> Self {
        let (program, kernels) = (&schedule.program, plan.deepest_kernels());
        let mut steps = Vec::from_iter(origin.map(|file| format!("followed the schedule in {file}")));
        steps.extend(schedule.effects.iter().map(|step| step.sentence.clone()));
        for (counter, side) in untold_vectors(schedule, plan) {
            let subject = counter.map_or_else(|| "a loop".into(), |own| loop_text(&program.scop, own));
            steps.push(format!("vectorized {} iterations of {subject}", width(&side)));
        }
        let fetched: Vec<_> = plan.prefetched().into_iter().map(|array| program.scop[array].name.clone()).collect();
        steps.extend((!fetched.is_empty()).then(|| format!("prefetched {}", listed(&fetched))));
        let main = kernels.iter().rev().max_by_key(|sides| sides.iter().map(|side| side.width).product::<i64>());
        let main = main.copied().unwrap_or_default();
        let lanes = main.last().map(|side| side.lanes).filter(|&lanes| lanes != Lanes::ONE);
        let is_tile = main.iter().any(|side| side.width > side.lanes.count.into());
        let tile_side = |side| TileSide { name: side_name(program, side), iterations: side.width };
        Self {
            script: None,
            steps: distinct(steps),
            vector_width: lanes.map(|lanes| lanes.count),
            scalable: lanes.is_some_and(|lanes| lanes.scalable),
            register_tile: main.iter().filter(|_| is_tile).map(tile_side).collect(),
            instruction_sets: Vec::new(),
            guard: guard.describe().to_vec(),
            estimated_gain: gain.map(|gain| (gain * 10.0).round() / 10.0),
            loops: Some(code::loops(program)),
        }
    }

    /// The steps that matter most, without their sizes and lines.
    pub(crate) fn brief(&self, schedule: &Schedule, plan: &Plan, is_imported: bool) -> String {
        let subjects =
            |verb| distinct(schedule.effects.iter().filter(|step| step.verb == verb).map(|step| step.subject.clone()));
        let phrase = |verb, words: &str| {
            let mut subjects = subjects(verb);
            if subjects.len() > MOST_NAMED {
                subjects.splice(MOST_NAMED - 1.., ["others".to_owned()]);
            }
            (!subjects.is_empty()).then(|| format!("{} {words}", listed(&subjects)))
        };
        let mut phrases = Vec::from_iter(is_imported.then(|| "schedule imported".to_owned()));
        phrases.extend(phrase(Verb::Fused, "fused"));
        phrases.extend(subjects(Verb::Reordered).first().map(|order| format!("reordered to {order}")));
        let others = [
            (Verb::Skewed, "skewed"),
            (Verb::Tiled, "tiled"),
            (Verb::Split, "split around a pivot"),
            (Verb::Peeled, "split at the border"),
            (Verb::Packed, "packed"),
        ];
        phrases.extend(others.into_iter().filter_map(|(verb, words)| phrase(verb, words)));
        if phrases.is_empty() && subjects(Verb::Jammed).is_empty() {
            phrases.extend(phrase(Verb::Distributed, "distributed"));
        }
        let mut kernels = plan.deepest_kernels();
        kernels.sort_by_key(|sides| std::cmp::Reverse(sides.iter().map(|side| side.width).product::<i64>()));
        let mut told = Vec::new();
        for side in kernels.into_iter().flatten() {
            let (name, verb) =
                (side_name(&schedule.program, side), if side.lanes == Lanes::ONE { "jammed" } else { "vectorized" });
            if told.len() < MOST_NAMED && !told.contains(&(name.clone(), verb)) {
                phrases.push(format!("{name} {verb} by {}", width(side)));
                told.push((name, verb));
            }
        }
        phrases.extend(phrase(Verb::Threaded, "in parallel"));
        phrases.extend((phrases.is_empty() && !plan.prefetched().is_empty()).then(|| "prefetched".to_owned()));
        let gain = self.estimated_gain.map(|gain| format!(" (estimated gain {gain:.1}x)")).unwrap_or_default();
        if phrases.is_empty() { format!("rebuilt in the same order{gain}") } else { phrases.join(", ") + &gain }
    }
}
