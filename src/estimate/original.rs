//! The innermost loops of the source, with the phases and the instructions that LLVM has said it will give them.
//!
//! LLVM's census tells how many instructions there are of each kind. Our own scalar plan tells which units they need,
//! what they wait for, and how often their branches are taken.

use super::sketch::{Piece, Sketcher, Straight, Stretch, Sweep, Times};
use super::time::Time;
use crate::machine::{CACHE_LINE, Direction, Operation, Work};
use crate::math::{Affine, Bound, Constraint, Polyhedron, Var};
use crate::plain::{Census, Compiled, Lanes, Scalar};
use crate::program::{Item, Loop, LoopKind};
use crate::scop::{Binary, NodeId, Op, Scop};
use crate::vectorize::cost::{self, DENSITIES};
use crate::vectorize::{self, Block, Kind, Recipe, ValueId, blocks};

/// The step and the test of the counter, which a census counts among the others.
const COUNTING_INSTRUCTIONS: f64 = 2.0;
/// A call of the C library's `memcpy` or `memset`, with its choice of a method.
const TRANSFER_INSTRUCTIONS: u32 = 40;

/// What becomes of an innermost loop.
#[derive(Clone, Copy)]
pub enum Original {
    Loop(Compiled),
    Transfer,
    /// Only the model has it.
    Absent,
}

/// Our scalar plan for one iteration.
struct Body<'p> {
    /// With whether each recipe stays in the loop.
    blocks: Vec<(&'p Block, Vec<bool>)>,
    times: Times,
}

impl Body<'_> {
    fn recipes(&self) -> impl Iterator<Item = &Recipe> {
        let all = self.blocks.iter().flat_map(|(block, runs)| block.recipes.iter().zip(runs));
        all.filter(|(_, runs)| **runs).map(|(recipe, _)| recipe)
    }

    fn count(&self, is_counted: impl Fn(&Recipe) -> bool) -> f64 {
        self.recipes().filter(|recipe| is_counted(recipe)).count() as f64
    }

    fn operations(&self) -> f64 {
        self.count(
            |it| matches!(&it.kind, Kind::Compute(op) if !matches!(op, Op::Constant(_) | Op::Param(_) | Op::Freeze)),
        )
    }

    /// The type of its widest access.
    fn element(&self) -> Scalar {
        let types = self.recipes().filter(|recipe| recipe.memory().is_some()).map(|recipe| recipe.ty);
        types.max_by_key(|ty| ty.bits()).unwrap_or(Scalar::Int(64))
    }
}

impl<'p> Sketcher<'p> {
    pub fn original(&mut self, sweep: &'p vectorize::Sweep, original: Original) -> Vec<Piece> {
        let (prices, phase) = (&self.target.prices, &sweep.phases[0]);
        let ours = self.stretch(sweep.counter, &sweep.lower, phase, &phase.body);
        let chains = Time { work: Work::default(), ..ours.turn };
        let runs = |block| (block, super::sketch::changing(block, &[sweep.counter]));
        let body = Body {
            blocks: blocks(&phase.body).into_iter().map(runs).collect(),
            times: straight_times(&ours.body).map(|time| time + chains),
        };
        let compiled = match original {
            Original::Loop(compiled) => compiled,
            Original::Transfer => transfer(&body, sweep),
            Original::Absent => return Vec::new(),
        };
        let Compiled { lanes, step, epilogue, least_trips, unrolled, is_straight, .. } = compiled;
        let (unrolled, overhead) = (f64::from(unrolled.max(1)), f64::from(u8::from(!is_straight)));
        let is_wide = step > 1 && !compiled.needs_unit_stride;
        let stretch = |sketcher: &mut Self, iterations: u32, times: Times, copies: f64| {
            let is_masked = iterations > 1 && compiled.folds_tail;
            let left = if is_masked || iterations == 1 { 0 } else { iterations - 1 + u32::from(compiled.leaves_one) };
            // The unroller adds a loop for what its copies leave over.
            let loops = overhead * copies.min(2.0);
            Stretch {
                condition: Polyhedron::default(),
                starts: Vec::new(),
                limit: sweep.upper.map(&|upper| upper - i64::from(left)),
                step: i64::from(iterations).into(),
                is_masked,
                aligns: false,
                test: ours.test * loops,
                entry: ours.entry.map(|entry| Time { work: entry.work * overhead, ..entry }),
                turn: (ours.turn.work * (overhead / copies)).into(),
                body: vec![Piece::Straight(sketcher.numbered(times))],
                is_uniform: true,
                is_ragged: ours.is_ragged,
            }
        };

        let (mut pieces, mut stretches) = (Vec::new(), Vec::new());
        if step > 1 {
            let setup = Time::from(prices.integer() * compiled.setup_instructions.into());
            let then = vec![Piece::Straight(self.numbered([setup; DENSITIES.len()]))];
            pieces.push(Piece::If { condition: reaches(sweep, least_trips), test: Work::default(), then });
        }
        if is_wide {
            let times = self.vector_times(&body, &compiled);
            stretches.push(Stretch { condition: reaches(sweep, least_trips), ..stretch(self, step, times, unrolled) });
            if epilogue > 0 {
                // One register of fewer lanes takes as long as a whole one.
                let share = f64::from(lanes) / f64::from(step);
                let times = times.map(|time| Time { work: time.work * share, ..time });
                stretches
                    .push(Stretch { condition: reaches(sweep, least_trips), ..stretch(self, epilogue, times, 1.0) });
            }
        }
        let times = self.scalar_times(&body, &compiled);
        stretches.push(stretch(self, 1, times, if step > 1 { 1.0 } else { unrolled }));
        let (counter, lower, upper) = (sweep.counter, sweep.lower.clone(), sweep.upper.clone());
        pieces.push(Piece::Sweep(Sweep { counter, lower, upper, stretches, repeats: false }));
        pieces
    }

    fn scalar_times(&mut self, body: &Body, compiled: &Compiled) -> Times {
        let (prices, ty, census) = (&self.target.prices, body.element(), compiled.scalar);
        let others = (f64::from(census.others) - COUNTING_INSTRUCTIONS).max(0.0);
        let ours = (body.count(|recipe| matches!(recipe.kind, Kind::Load(_))), body.count(Recipe::is_store));
        // A census counts what lies behind a test for NaN too.
        let has_rare_path = body.blocks.iter().any(|(block, _)| cost::rare_conditions(block).contains(&true));
        if compiled.is_packed && !has_rare_path {
            let lanes = Lanes::fixed(2);
            let arithmetic = self.arithmetic(body, Lanes::ONE) * (others / body.operations().max(1.0)).min(1.0);
            let rest = self.moves(census, ty, lanes, false) + prices.branch() * census.branches.into();
            return body.times.map(|time| Time { work: arithmetic + rest, ..time });
        }
        // Without a guard, LLVM must load again what a store may have changed, and store what a load may read.
        let excess = |count: u32, ours: f64| (f64::from(count) - ours).max(0.0);
        let loads = excess(census.loads, ours.0);
        let added = prices.access(Direction::Load, ty, Lanes::ONE) * loads
            + prices.access(Direction::Store, ty, Lanes::ONE) * excess(census.stores, ours.1)
            + prices.integer() * ((others - body.operations()).max(0.0) + f64::from(census.branches));
        let added = if has_rare_path { Work::default() } else { added };
        let added = added + self.divisions(body, census, 1);
        let is_branchless = census.branches == 0;
        std::array::from_fn(|at| {
            // As much of what is added lies behind the branches as of the rest.
            let own = body.times[if is_branchless { 0 } else { at }];
            own + (added * (own.work.instructions / body.times[0].work.instructions.max(1.0)).min(1.0)).into()
        })
    }

    fn vector_times(&self, body: &Body, compiled: &Compiled) -> Times {
        let (prices, ty, mut census) = (&self.target.prices, body.element(), compiled.vector);
        // In the copy that LLVM was asked about, nothing may have read what the loop stores.
        if census.loads + census.stores + census.single_lanes == 0 {
            census.single_lanes = (compiled.scalar.loads + compiled.scalar.stores) * compiled.step;
        }
        let register = Lanes::fixed(
            (self.target.preferred_vector_bytes / ty.bytes().max(1)).clamp(1, compiled.lanes.into()) as u32,
        );
        let arithmetic = self.arithmetic(body, Lanes::fixed(compiled.lanes))
            * (f64::from(compiled.step) / f64::from(compiled.lanes));
        let excess = (f64::from(census.others) - COUNTING_INSTRUCTIONS - arithmetic.instructions).max(0.0);
        let work = arithmetic
            + self.moves(census, ty, register, compiled.scalar.branches > 0 && self.target.has_masks)
            + self.divisions(body, census, compiled.step)
            + prices.simple(ty, register) * excess
            + prices.branch() * census.branches.into();
        let mut dense = Time { work, ..body.times[0] };
        // Lanes that LLVM runs together do not wait for each other.
        dense.carried[0] = 0.0;
        [dense; DENSITIES.len()]
    }

    /// The operations of one iteration, on so many lanes and on both sides of every branch.
    fn arithmetic(&self, body: &Body, lanes: Lanes) -> Work {
        let of_block = |(block, runs): &(&Block, Vec<bool>)| -> Work {
            let is_rare = cost::rare_conditions(block);
            let is_usual =
                |id: &ValueId| runs[id.0] && block.branches_to(block[*id].when).iter().all(|when| !is_rare[when.0]);
            block.ids().filter(is_usual).map(|id| cost::widened_work(block, id, lanes, self.target)).sum()
        };
        body.blocks.iter().map(of_block).sum()
    }

    /// Those of a census for so many iterations that our plan has not.
    fn divisions(&self, body: &Body, census: Census, iterations: u32) -> Work {
        use Binary::{SDiv, SRem, UDiv, URem};
        let ours = body.count(|recipe| matches!(recipe.kind, Kind::Compute(Op::Binary(SDiv | UDiv | SRem | URem))));
        self.division() * (f64::from(census.divisions) - ours * f64::from(iterations)).max(0.0)
    }

    pub fn division(&self) -> Work {
        let (op, ty) = (Op::Binary(Binary::URem), Scalar::Int(64));
        let division = Operation { op, ty, operands: vec![ty; 2], lanes: Lanes::ONE, constant: None };
        self.target.prices.operation(division).work
    }

    fn moves(&self, census: Census, ty: Scalar, register: Lanes, is_masked: bool) -> Work {
        let prices = &self.target.prices;
        let access = |direction| {
            if is_masked {
                prices.masked_access(direction, ty, register)
            } else {
                prices.access(direction, ty, register)
            }
        };
        // Lanes that are moved one by one need a shuffle each.
        let single = match census.shuffles * 2 < census.single_lanes {
            true => prices.gather(Direction::Load, Lanes::ONE),
            false => prices.access(Direction::Load, ty, Lanes::ONE) + prices.integer(),
        };
        access(Direction::Load) * census.loads.into()
            + access(Direction::Store) * census.stores.into()
            + prices.shuffle(ty, register) * census.shuffles.into()
            + single * census.single_lanes.into()
    }

    pub fn numbered(&mut self, times: Times) -> Straight {
        self.straights += 1;
        Straight { number: self.straights - 1, times: times.into() }
    }
}

/// Whether a loop writes a row that it also reads at another pace. LLVM compares the two ranges at run time, and in vain.
pub fn fails_checks(of: &Loop) -> bool {
    let LoopKind::Innermost { carried, .. } = &of.kind else { return false };
    let subscripts = |(at, node): (usize, NodeId)| match &of.body[at] {
        Item::Run(run) => run.body[node].affines().split_last(),
        _ => None,
    };
    carried.iter().filter_map(|it| subscripts(it.source).zip(subscripts(it.sink))).any(
        |((early, row), (late, other))| {
            let counter = Var::Coord(of.coord);
            row == other && early.coefficient(counter) != late.coefficient(counter)
        },
    )
}

/// Whether a loop goes along a row whose elements are a run-time distance apart. As a rule they are neighbours.
pub fn has_open_step(of: &Loop, scop: &Scop) -> bool {
    let runs = of.body.iter().filter_map(|item| if let Item::Run(run) = item { Some(run) } else { None });
    runs.flat_map(|run| run.body.accesses()).any(|(_, access)| {
        let last = scop[access.array].dims.iter().zip(&access.subscripts).next_back();
        last.is_some_and(|(dim, subscript)| {
            dim.stride.as_constant().is_none() && subscript.mentions(Var::Coord(of.coord))
        })
    })
}

/// Of all the blocks, as if every condition on counters held.
fn straight_times(pieces: &[Piece]) -> Times {
    let of_piece = |piece: &Piece| match piece {
        Piece::Straight(straight) => *straight.times,
        Piece::If { then, .. } => straight_times(then),
        Piece::Sweep(_) | Piece::Parallel { .. } => Times::default(),
    };
    pieces.iter().map(of_piece).fold(Times::default(), |sum, each| std::array::from_fn(|at| sum[at] + each[at]))
}

/// That a loop has so many iterations.
fn reaches(sweep: &vectorize::Sweep, trips: u32) -> Polyhedron {
    let ends = |bound: &Bound| bound.parts().into_iter().cloned().collect::<Vec<Affine>>();
    let pairs = ends(&sweep.lower)
        .into_iter()
        .flat_map(|lower| ends(&sweep.upper).into_iter().map(move |upper| (lower.clone(), upper)));
    let is_hull = matches!(sweep.lower, Bound::Min(_)) || matches!(sweep.upper, Bound::Max(_));
    pairs
        .filter(|_| !is_hull)
        .map(|(lower, upper)| Constraint::at_most(lower + (i64::from(trips) - 1), upper))
        .collect()
}

/// The C library moves a line at a time, and LLVM writes a short transfer of known length out.
fn transfer(body: &Body, sweep: &vectorize::Sweep) -> Compiled {
    let lanes = (CACHE_LINE / body.element().bytes().max(1)).max(2) as u32;
    let length = sweep.upper.parts()[0] - sweep.lower.parts()[0];
    let is_straight = length.as_constant().is_some_and(|span| span < 4 * i64::from(lanes));
    let vector =
        Census { loads: body.count(|it| matches!(it.kind, Kind::Load(_))) as u32, stores: 1, ..Census::default() };
    let setup_instructions = if is_straight { 0 } else { TRANSFER_INSTRUCTIONS };
    Compiled { lanes, step: lanes, folds_tail: true, is_straight, setup_instructions, vector, ..Compiled::default() }
}
