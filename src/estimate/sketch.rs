//! A plan's loops and branches, with a price in place of each block.

use std::collections::BTreeSet;

use super::original::Original;
use super::recurrence::{self, Around};
use super::time::Time;
use crate::machine::{Direction, Work};
use crate::math::{Affine, Bound, Constraint, Polyhedron, Var};
use crate::plain::{Lanes, Scalar};
use crate::scop::{Access, Op, Scop};
use crate::target::Target;
use crate::vectorize::cost::{self, DENSITIES};
use crate::vectorize::{self, Block, Kind, Phase, Step, blocks};

/// Comparing one end of a loop with the others, and picking one of two buffers by the parity of a counter.
const CHOOSING_INSTRUCTIONS: usize = 2;
/// Beyond this many addresses for one row, LLVM derives them from each other.
const MOST_COPIES: usize = 3;

/// One for each of `DENSITIES`.
pub type Times = [Time; DENSITIES.len()];

pub enum Piece {
    Straight(Straight),
    If { condition: Polyhedron, test: Work, then: Vec<Piece> },
    Sweep(Sweep),
    Parallel { sweep: Sweep, only_if: Constraint },
}

pub struct Straight {
    /// Tells the pieces of one sketch apart, so that each is fetched once.
    pub number: usize,
    pub times: Box<Times>,
}

pub struct Sweep {
    pub counter: Var,
    pub lower: Bound,
    pub upper: Bound,
    pub stretches: Vec<Stretch>,
    pub repeats: bool,
}

/// A phase.
pub struct Stretch {
    pub condition: Polyhedron,
    /// What the condition asks the counter to have reached.
    pub starts: Vec<Affine>,
    pub limit: Bound,
    pub step: Affine,
    pub is_masked: bool,
    pub aligns: bool,
    /// Paid wherever it is reached, wherever it is entered, and by each iteration besides the body.
    pub test: Work,
    pub entry: Times,
    pub turn: Time,
    pub body: Vec<Piece>,
    /// Whether every iteration takes the same course.
    pub is_uniform: bool,
    /// Whether its number of iterations changes from one run to the next.
    pub is_ragged: bool,
}

pub struct Sketcher<'p> {
    pub scop: &'p Scop,
    pub target: &'p Target,
    /// The innermost loops that LLVM compiles, by their counters.
    originals: Vec<(Var, Original)>,
    /// The divisions that the source's outer loops have besides those of the plan.
    pub spared: Vec<(Var, usize)>,
    arounds: Vec<Around<'p>>,
    pub straights: usize,
    /// The rows that all its loops move along, for each of which LLVM prepares an address before the first loop.
    pub rows: usize,
    /// Whether the density of some condition on data matters.
    pub has_data_branches: bool,
}

impl Piece {
    fn mentions(&self, test: &impl Fn(&Affine) -> bool) -> bool {
        let in_set = |set: &Polyhedron| set.constraints().iter().any(|each| test(each.expression()));
        let any = |pieces: &[Piece]| pieces.iter().any(|piece| piece.mentions(test));
        match self {
            Self::Straight(_) => false,
            Self::If { condition, then, .. } => in_set(condition) || any(then),
            Self::Sweep(sweep) | Self::Parallel { sweep, .. } => sweep.stretches.iter().any(|stretch| {
                let mut ends = [&sweep.lower, &stretch.limit].into_iter().flat_map(Bound::parts);
                ends.any(test) || in_set(&stretch.condition) || any(&stretch.body)
            }),
        }
    }
}

impl<'p> Sketcher<'p> {
    pub fn new(scop: &'p Scop, target: &'p Target, originals: Vec<(Var, Original)>) -> Self {
        Self {
            scop,
            target,
            originals,
            spared: Vec::new(),
            arounds: Vec::new(),
            straights: 0,
            rows: 0,
            has_data_branches: false,
        }
    }

    /// `entry` gets what LLVM moves in front of the innermost loop around the steps.
    pub fn pieces(&mut self, steps: &'p [Step], entry: &mut Times) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for step in steps {
            let piece = match step {
                Step::Block(block) => Piece::Straight(self.straight(block, entry)),
                Step::If { condition, then } => {
                    let sides = condition.constraints().iter().map(Constraint::expression);
                    Piece::If { condition: condition.clone(), test: self.test(sides), then: self.pieces(then, entry) }
                }
                Step::Sweep(sweep) => match self.originals.iter().find(|(counter, _)| *counter == sweep.counter) {
                    Some(&(_, original)) if !sweep.phases.is_empty() => {
                        pieces.extend(self.original(sweep, original));
                        continue;
                    }
                    _ => Piece::Sweep(self.sweep(sweep)),
                },
                Step::Parallel(parallel) => {
                    let vectorize::Parallel { counter, lower, upper, step, body, only_if, .. } = parallel;
                    let phase = Phase::new(upper.clone(), *step, Vec::new());
                    let stretches = vec![self.stretch(*counter, lower, &phase, body)];
                    let (lower, upper) = (lower.clone(), upper.clone());
                    let sweep = Sweep { counter: *counter, lower, upper, stretches, repeats: false };
                    Piece::Parallel { sweep, only_if: only_if.clone() }
                }
            };
            pieces.push(piece);
        }
        pieces
    }

    fn sweep(&mut self, sweep: &'p vectorize::Sweep) -> Sweep {
        let vectorize::Sweep { counter, lower, upper, phases, repeats, .. } = sweep;
        let stretches = phases.iter().map(|phase| self.stretch(*counter, lower, phase, &phase.body)).collect();
        Sweep { counter: *counter, lower: lower.clone(), upper: upper.clone(), stretches, repeats: *repeats }
    }

    pub fn stretch(&mut self, counter: Var, lower: &Bound, phase: &Phase, steps: &'p [Step]) -> Stretch {
        let prices = &self.target.prices;
        let mut entry = [Time::from(prices.integer() * prices.family.overheads.entry_instructions); DENSITIES.len()];
        for block in [&phase.before, &phase.after].into_iter().filter(|block| !block.recipes.is_empty()) {
            let times = self.times(block, &vec![true; block.recipes.len()]);
            entry = std::array::from_fn(|at| entry[at] + times[at]);
        }
        let ends = || lower.parts().into_iter().chain(phase.limit.parts());
        let test = self.test(ends().chain(phase.condition.constraints().iter().map(Constraint::expression)));
        let is_ragged = self.arounds.iter().any(|around| {
            let lengths = phase
                .limit
                .parts()
                .into_iter()
                .flat_map(|end| lower.parts().into_iter().map(move |start| (start, end)));
            lengths.into_iter().all(|(start, end)| start.coefficient(around.counter) != end.coefficient(around.counter))
        });

        for around in self.arounds.iter_mut().filter(|around| around.step > 1) {
            if !around.followers.contains(&counter) && lower.parts().into_iter().any(|start| around.moves(start)) {
                around.followers.push(counter);
            }
        }
        let step = phase.step.evaluate(&|_| self.target.scalable.map_or(1, |scalable| scalable.likely_scale).into());
        let inside = blocks(steps);
        let resets = inside.iter().copied().flat_map(recurrence::resets).collect();
        let loads = inside.iter().flat_map(|block| &block.recipes).filter(|recipe| !recipe.is_store());
        let loaded: BTreeSet<_> = loads.filter_map(|load| Some(load.memory()?.access.array)).collect();
        self.arounds.push(Around {
            counter,
            step,
            followers: Vec::new(),
            resets,
            loaded: loaded.into_iter().collect(),
        });
        let is_innermost = steps.iter().all(is_straight);
        let mut turn = Time::from(self.turn(&inside, is_innermost));
        if let Some(&(_, count)) = self.spared.iter().find(|own| own.0 == counter && own.1 > 0) {
            turn.work += self.division() * count as f64;
        }
        if is_innermost && inside.len() > 1 {
            // Blocks under conditions of their own wait for each other too.
            let whole = Block::joined(&inside);
            let latencies = cost::latencies(&whole, DENSITIES[0], self.target);
            turn.carried = recurrence::chains(
                &whole,
                &latencies,
                &self.arounds,
                &prices.family.latency,
                !self.originals.is_empty(),
            )
            .carried;
        }
        let body = self.pieces(steps, &mut entry);
        self.arounds.pop();

        Stretch {
            condition: phase.condition.clone(),
            starts: phase.condition.lower_bounds(counter),
            limit: phase.limit.clone(),
            step: phase.step.clone(),
            is_masked: phase.is_masked,
            aligns: phase.aligns.is_some(),
            test,
            entry,
            turn,
            is_uniform: !body.iter().any(|piece| piece.mentions(&|expression| expression.mentions(counter))),
            is_ragged,
            body,
        }
    }

    /// A branch on some expressions, of which LLVM computes further out those that the innermost loop leaves alone.
    fn test<'a>(&self, expressions: impl Iterator<Item = &'a Affine>) -> Work {
        let (prices, innermost) = (&self.target.prices, self.arounds.last());
        let changing = expressions.filter(|it| innermost.is_none_or(|around| it.mentions(around.counter)));
        let instructions =
            changing.map(|expression| expression.terms().len() + CHOOSING_INSTRUCTIONS).sum::<usize>() as f64;
        prices.integer() * (instructions + prices.family.overheads.test_instructions)
    }

    /// What an iteration of the innermost loop so far spends on its counter and on the addresses that it moves.
    fn turn(&mut self, inside: &[&Block], is_innermost: bool) -> Work {
        let (prices, around) = (&self.target.prices, &self.arounds[self.arounds.len() - 1]);
        let (mut rows, mut strides, mut looked_up) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        // Each of the loops inside gets addresses of its own.
        let (mut copies, mut chosen) = (BTreeSet::new(), BTreeSet::new());
        let accesses =
            inside.iter().enumerate().flat_map(|(at, block)| block.recipes.iter().map(move |it| (at, it.memory())));
        for (at, Access { array, subscripts, .. }) in accesses.filter_map(|(at, memory)| Some((at, &memory?.access))) {
            let dims = || self.scop[*array].dims.iter().zip(subscripts);
            let moving: Vec<_> = dims().filter(|(_, subscript)| subscript.mentions(around.counter)).collect();
            if moving.is_empty() {
                continue;
            }
            // A constant distance is a part of the instruction.
            let row = dims().map(|(dim, subscript)| match (dim.stride.as_constant(), dim.row_pointer_at) {
                (Some(_), None) => subscript - subscript.constant,
                _ => subscript.clone(),
            });
            let row = (*array, row.collect::<Vec<_>>());
            looked_up.extend(moving.iter().any(|(dim, _)| dim.row_pointer_at.is_some()).then(|| row.clone()));
            chosen.extend(moving.iter().any(|(_, it)| it.slope(around.counter).is_none()).then(|| (at, row.clone())));
            copies.insert((at, row.clone()));
            rows.insert(row);
            strides.insert(
                moving.iter().map(|(dim, it)| (dim.stride.clone(), it.coefficient(around.counter))).collect::<Vec<_>>(),
            );
        }
        let (load, overheads) = (prices.access(Direction::Load, Scalar::Int(64), Lanes::ONE), &prices.family.overheads);
        self.rows += rows.len();
        let addresses = match is_innermost {
            true => {
                let spilled = (rows.len() as f64 - overheads.address_registers).max(0.0);
                prices.integer() * strides.len().saturating_sub(1) as f64 + load * spilled
            }
            false => {
                prices.integer() * (copies.len().min(MOST_COPIES * rows.len()) as f64 * overheads.row_instructions)
            }
        };
        prices.loop_step()
            + addresses
            + prices.integer() * (chosen.len() * CHOOSING_INSTRUCTIONS) as f64
            + load * looked_up.len() as f64
    }

    fn straight(&mut self, block: &Block, entry: &mut Times) -> Straight {
        let changes =
            |levels| changing(block, &self.arounds.iter().rev().take(levels).map(|it| it.counter).collect::<Vec<_>>());
        let (mut inside, mut outside) = (changes(1), changes(2));
        if !self.originals.is_empty() {
            for at in behind_rare_branches(block) {
                (inside[at], outside[at]) = (false, false);
            }
        }
        let hoisted: Vec<_> = inside.iter().zip(outside).map(|(inside, outside)| outside && !inside).collect();
        for (entry, work) in entry.iter_mut().zip(cost::work(block, &hoisted, self.target)) {
            entry.work += work;
        }
        let packs = block.recipes.iter().zip(&inside).filter(|(recipe, runs)| **runs && recipe.kind == Kind::Pack);
        let lanes = packs.map(|(pack, _)| pack.operands.len()).sum::<usize>() as f64;
        let waiting = Work::stall(lanes * self.target.prices.family.overheads.inserted_lane);
        let times = self.times(block, &inside).map(|time| time + waiting.into());
        self.numbered(times)
    }

    fn times(&mut self, block: &Block, runs: &[bool]) -> Times {
        let (works, family) = (cost::work(block, runs, self.target), self.target.prices.family);
        let chains = |density| {
            let mut latencies = cost::latencies(block, density, self.target);
            latencies.iter_mut().zip(runs).for_each(|(latency, &runs)| *latency *= f64::from(u8::from(runs)));
            recurrence::chains(block, &latencies, &self.arounds, &family.latency, !self.originals.is_empty())
        };
        let (dense, is_varied) = (chains(DENSITIES[0]), works.iter().any(|work| work.cycles() != works[0].cycles()));
        self.has_data_branches |= is_varied;
        std::array::from_fn(|at| Time { work: works[at], ..if is_varied { chains(DENSITIES[at]) } else { dense } })
    }
}

/// The selects and further tests that only matter for a NaN. The source branches around those.
fn behind_rare_branches(block: &Block) -> Vec<usize> {
    let is_rare = cost::rare_conditions(block);
    let first = is_rare.iter().position(|&is_rare| is_rare);
    let is_behind = |&at: &usize| {
        let recipe = &block.recipes[at];
        Some(at) != first
            && is_rare[at]
            && recipe.when.is_none()
            && block.recipes.iter().all(|it| it.when.is_none_or(|when| when.0 != at))
            || recipe.kind == Kind::Compute(Op::Select) && is_rare[recipe.operands[0].0]
    };
    (0..block.recipes.len()).filter(is_behind).collect()
}

fn is_straight(step: &Step) -> bool {
    match step {
        Step::Block(_) => true,
        Step::If { then, .. } => then.iter().all(is_straight),
        Step::Sweep(_) | Step::Parallel(_) => false,
    }
}

/// The recipes whose values or effects differ between the iterations of these loops; all, if there is none.
pub fn changing(block: &Block, loops: &[Var]) -> Vec<bool> {
    let moves = |expression: &Affine| loops.iter().any(|&counter| expression.mentions(counter));
    let stored: Vec<_> =
        block.recipes.iter().filter(|it| it.is_store()).filter_map(|it| Some(it.memory()?.access.array)).collect();
    let mut changes: Vec<bool> = Vec::new();
    for recipe in &block.recipes {
        let is_own = match &recipe.kind {
            Kind::Index(bound) => bound.parts().into_iter().any(moves),
            Kind::Load(memory) => memory.access.subscripts.iter().any(moves) || stored.contains(&memory.access.array),
            Kind::Read(_) => true,
            _ => recipe.has_effect(),
        };
        changes.push(is_own || loops.is_empty() || recipe.inputs().any(|input| changes[input.0]));
    }
    changes
}
