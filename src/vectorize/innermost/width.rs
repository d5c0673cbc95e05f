//! Chooses the width of an innermost loop, how often to interleave it, and what runs its remainder.

use super::carried::Carry;
use super::lanes::{Kernel, Width};
use super::order::{Order, order};
use crate::machine::{CACHE_LINE, Work};
use crate::math::Affine;
use crate::plain::{Intrinsic, Lanes};
use crate::scop::{Hints, Node, Op};
use crate::vectorize::cost::Cost;
use crate::vectorize::real::REASSOCIATE;
use crate::vectorize::warrant::Certain;
use crate::vectorize::{BOUNDARY, Pattern, Phase, Planner, Step, blocks};

const MOST_LANES: u32 = 64;
const MOST_PARTS: u32 = 4;
/// The most that a pragma's interleave count is followed to.
const MOST_PARTS_ON_REQUEST: u32 = 16;
/// Interleaving stops at a body of this many instructions, which already hides the loop's overhead.
const LARGEST_INTERLEAVED_BODY: f64 = 70.0;
/// The iterations of a loop whose count is unknown: many, and not a multiple of any width.
const TYPICAL_LENGTH: i64 = 1003;
/// A vector plan must cost at most this share of the scalar one, since the estimates are rough.
const CLEAR_GAIN: f64 = 0.85;
/// And at most this share on the data that suit it least.
const WORST_SHARE: f64 = 2.0;
/// A load that straddles a store from fewer than this many vector iterations ago has to wait for it to retire.
const STORES_IN_FLIGHT: i64 = 8;

/// The vectors that a loop must have for an extra iteration that aligns them to pay.
const SHORTEST_ALIGNED_LOOP: i64 = 8;

/// The number of iterations.
#[derive(Clone, Copy)]
pub struct Length {
    pub exact: Option<i64>,
    pub greatest: Option<i64>,
}

/// The loop at one width.
#[derive(Clone)]
pub struct Candidate {
    pub width: Width,
    pub phase: Phase,
    /// On dense data, and at each density.
    pub cost: Cost,
    costs: [Cost; 3],
    order: Order,
}

pub struct Choice {
    /// The main phase, then those for its remainder; none for a scalar loop.
    pub phases: Vec<Candidate>,
    pub needs_scalar_remainder: bool,
}

impl Kernel<'_> {
    fn candidate(&self, width: Width, order: Order) -> Option<Candidate> {
        let phase = self.phase_to(&self.end, width, &order)?;
        let [Step::Block(body)] = &phase.body[..] else { return None };
        let mut costs = Cost::of(body, self.counter, self.target);
        if self.stalls(width.lanes) {
            let stall = Work::stall(self.target.prices.family.latency.failed_forwarding);
            costs.iter_mut().for_each(|cost| cost.work += stall * f64::from(width.parts));
        }
        costs[0].work.cycles().is_finite().then_some(Candidate { width, phase, cost: costs[0], costs, order })
    }

    fn order_at(&self, lanes: Lanes) -> Option<Order> {
        order(&self.flat, &self.carries, self.target.most_lanes(lanes))
    }

    fn at(&self, lanes: Lanes) -> Option<Candidate> {
        self.candidate(Width { lanes, parts: 1, is_masked: false }, self.order_at(lanes)?)
    }

    fn reshaped(&self, from: &Candidate, parts: u32, is_masked: bool) -> Option<Candidate> {
        self.candidate(Width { parts, is_masked, ..from.width }, from.order.clone())
    }

    /// A masked first iteration after which the loop's first store no longer straddles cache lines.
    pub fn aligning_phase(&self, main: &Candidate, length: Length) -> Option<Phase> {
        let lanes = main.width.lanes;
        let store =
            blocks(&main.phase.body).into_iter().flat_map(|block| &block.recipes).find(|recipe| recipe.is_store())?;
        let memory =
            store.memory().filter(|memory| memory.pattern == Pattern::Consecutive && Certain::of(store).is_some())?;
        let is_line = store.lanes == lanes
            && store.element_bytes() * i64::from(lanes.count) == CACHE_LINE
            && self.target.vector_bytes == CACHE_LINE;
        let shortest = SHORTEST_ALIGNED_LOOP * i64::from(lanes.count);
        // Where a reduction's lanes begin must not depend on an address, or its rounding would.
        let is_plain = main.phase.before.recipes.is_empty()
            && self.carries.iter().all(|&carry| carry == Carry::Nothing)
            && memory.slopes.iter().any(|&slope| slope != 0);
        let is_long = length.greatest.is_none_or(|length| length >= shortest) && !self.target.optimizes_size;
        (is_line && is_plain && is_long).then_some(())?;
        let phase =
            self.phase_to(&Affine::from(BOUNDARY).into(), Width { lanes, parts: 1, is_masked: true }, &main.order)?;
        Some(Phase { limit: self.end.map(&|end| end - (shortest - 1)), aligns: Some(memory.access.clone()), ..phase })
    }

    fn stalls(&self, lanes: Lanes) -> bool {
        let (body, width) = (&self.flat.body, i64::from(self.target.likely_lanes(lanes)));
        self.flat.dependences.iter().any(|&(source, sink, distance)| {
            // Where the subscripts do not differ by a constant, the least distance is met only by a few iterations.
            let is_steady =
                body[source].affines().iter().zip(body[sink].affines()).all(|(a, b)| a.terms() == b.terms());
            let is_flow = body[source].is_store() && !body[sink].is_store();
            is_steady && is_flow && distance % width != 0 && distance < width * STORES_IN_FLIGHT
        })
    }

    /// The bytes of the smallest and the largest elements that the loop moves or carries in vectors.
    fn element_range(&self) -> (i64, i64) {
        let varying = self.flat.varying(self.counter);
        let moved = self.flat.ids().filter(|&id| varying[id.0] && self.flat.body[id].access().is_some());
        let sizes: Vec<_> = moved.map(|id| self.flat.body[id].bytes()).collect();
        (sizes.iter().copied().min().unwrap_or(8), sizes.iter().copied().max().unwrap_or(8))
    }

    /// The bytes of the largest elements that any vector of the loop holds.
    fn widest_value(&self) -> i64 {
        let varying = self.flat.varying(self.counter);
        self.flat.ids().filter(|id| varying[id.0]).map(|id| self.flat.body[id].bytes()).max().unwrap_or(8)
    }

    fn per_lane(&self, candidate: &Candidate, cost: f64) -> f64 {
        cost / f64::from(self.target.likely_lanes(candidate.width.lanes) * candidate.width.parts)
    }

    /// The cost of one source iteration once interleaving has hidden what it can.
    fn steady_cost(&self, candidate: &Candidate, cost: Cost) -> f64 {
        let is_split = self
            .carries
            .iter()
            .all(|carry| matches!(carry, Carry::Nothing | Carry::Reduction { .. } | Carry::Selection { .. }));
        let chain = cost.chain / if is_split { MOST_PARTS.into() } else { 1.0 };
        self.per_lane(candidate, Cost { chain, ..cost }.cycles(MOST_PARTS, self.target))
    }

    /// Where it has ordered reductions, as on AArch64, LLVM's vectorizer rounds the products of a fused sum.
    pub fn llvm_would_split_sum(&self) -> bool {
        let is_fused = |node: &Node| node.op == Op::Intrinsic(Intrinsic::FMulAdd) && node.fast_math & REASSOCIATE == 0;
        !self.target.is_x86 && self.carries.contains(&Carry::Recurrence) && self.flat.body.nodes.iter().any(is_fused)
    }
}

impl Planner<'_> {
    pub(super) fn choose(&mut self, kernel: &Kernel, hints: Hints, length: Length, scalar: [Cost; 3]) -> Choice {
        let scalar_costs = scalar.map(|cost| cost.cycles(MOST_PARTS, self.target));
        let choice = Choice { phases: Vec::new(), needs_scalar_remainder: true };
        let asked = hints.width.or(self.asked.lanes);
        if hints.vectorize == Some(false) || asked == Some(1) && hints.scalable != Some(true) {
            self.stays_scalar(", as a pragma, a script or an option asks".into());
            return choice;
        }
        if self.target.vector_bytes == 0 || !kernel.flat.body.nodes.iter().all(|node| node.ty.fits_vectors()) {
            self.stays_scalar(": the target has no vectors of one of its types".into());
            return choice;
        }
        let candidates = self.candidates(kernel, hints, asked, length);
        // Its share of the scalar cost at each density, and on the data that suit it least.
        let shares = |candidate: &Candidate| -> [f64; 3] {
            std::array::from_fn(|at| kernel.steady_cost(candidate, candidate.costs[at]) / scalar_costs[at])
        };
        let share_of = |candidate: &Candidate| shares(candidate).into_iter().fold(0.0, f64::max);
        // The first of equals wins, and scalable and narrower plans come first.
        let Some(best) = candidates.iter().min_by(|a, b| share_of(a).total_cmp(&share_of(b))) else { return choice };

        let is_asked = self.asked.always || hints.vectorize == Some(true) || hints.width.is_some();
        // Where each plan wins on some data, the one that can lose less is taken.
        let (least_share, greatest_share) = (shares(best).into_iter().fold(f64::INFINITY, f64::min), share_of(best));
        let is_better = least_share * greatest_share <= CLEAR_GAIN.powi(2) && greatest_share <= WORST_SHARE;
        if !is_asked && asked.is_none() && !is_better {
            self.stays_scalar(": vectors would not be clearly faster".into());
            return choice;
        }
        let is_pragma = hints != Hints::default();
        let is_single = self.target.optimizes_size && !is_pragma;
        let main = if is_single { best.clone() } else { self.interleaved(kernel, best, hints, length) };
        let (phases, needs_scalar_remainder) =
            self.with_remainder(kernel, best, main, hints, length, scalar[0].cycles(1, self.target));
        if is_single && (needs_scalar_remainder || phases.len() > 1) {
            self.stays_scalar(
                ": its remainder would need a second version, and the function is optimized for size".into(),
            );
            return choice;
        }
        Choice { phases, needs_scalar_remainder }
    }

    fn candidates(&mut self, kernel: &Kernel, hints: Hints, asked: Option<u32>, length: Length) -> Vec<Candidate> {
        let (smallest, largest) = match self.target.most_vector_bits {
            // LLVM does not split vectors to fit a preference for less than 256 bits.
            Some(..256) => (kernel.widest_value(), kernel.widest_value()),
            _ => kernel.element_range(),
        };
        let fits = |lanes: &Lanes| length.greatest.is_none_or(|length| i64::from(lanes.count) <= length);
        let halvings = |from: u32, scalable| {
            (1..=from.clamp(1, MOST_LANES).ilog2()).rev().map(move |log| Lanes { count: 1 << log, scalable })
        };
        let is_safe = |lanes: &Lanes| kernel.order_at(*lanes).is_some();

        match (asked, hints.scalable == Some(true)) {
            (Some(count), true) => {
                let lanes = Lanes { count, scalable: true };
                let is_possible =
                    self.target.scalable.is_some() && count.is_power_of_two() && (2..=MOST_LANES).contains(&count);
                if let Some(candidate) = is_possible.then(|| kernel.at(lanes)).flatten() {
                    return vec![candidate];
                }
                let reason = if is_possible && !is_safe(&lanes) { "unsafe" } else { "not supported here" };
                self.note(format!("the width {lanes} is ignored, as it is {reason}"));
            }
            (Some(count), false) => {
                if let Some(candidate) = halvings(count, false).filter(fits).find_map(|lanes| kernel.at(lanes)) {
                    let lanes = candidate.width.lanes;
                    if lanes.count != count {
                        let reason =
                            if is_safe(&Lanes::fixed(count)) { "fits the loop and the target" } else { "is safe" };
                        self.note(format!("the width {count} is clamped to {lanes}, the most that {reason}"));
                    }
                    return vec![candidate];
                }
            }
            (None, _) => {}
        }

        // From one register of the largest element, or the most that is safe, to one of the smallest.
        let widths = |bytes: i64, scalable| {
            let safe: Vec<_> = halvings((bytes / smallest) as u32, scalable)
                .filter(fits)
                .skip_while(|lanes| !is_safe(lanes))
                .collect();
            let least = safe.first().map_or(0, |widest| widest.count.min((bytes / largest) as u32));
            // A narrower vector may miss the stores that are still in flight.
            let is_useful =
                move |lanes: &&Lanes| lanes.count >= least || kernel.stalls(Lanes { count: lanes.count * 2, scalable });
            let built = safe.iter().take_while(is_useful).filter_map(|&lanes| kernel.at(lanes));
            let is_roomy = |each: &Candidate| {
                each.width.lanes.count <= least || i64::from(each.cost.pressure) <= self.target.vector_registers
            };
            built.filter(is_roomy).collect::<Vec<_>>().into_iter().rev()
        };
        let scalable = self.target.scalable.filter(|_| hints.scalable != Some(false));
        let mut candidates: Vec<_> = scalable.into_iter().flat_map(|scalable| widths(scalable.bytes, true)).collect();
        let has_scalable = !candidates.is_empty();
        if !has_scalable || !self.asked.always && hints.scalable != Some(true) {
            candidates.extend(widths(self.target.vector_bytes, false));
        }
        if candidates.is_empty() {
            let reason = if is_safe(&Lanes::fixed(2)) {
                "it is too short"
            } else {
                "each iteration may depend on the one before"
            };
            self.stays_scalar(format!(": {reason}"));
        } else if scalable.is_some() && !has_scalable {
            self.note(
                "a loop has a fixed width: its dependences, reductions or operations do not suit scalable vectors"
                    .into(),
            );
        }
        candidates
    }

    fn interleaved(&self, kernel: &Kernel, single: &Candidate, hints: Hints, length: Length) -> Candidate {
        let lanes = i64::from(self.target.likely_lanes(single.width.lanes));
        let most =
            length.greatest.map_or(u32::MAX, |length| (length / lanes).clamp(1, MOST_PARTS_ON_REQUEST.into()) as u32);
        if let Some(parts) = hints.interleave {
            let parts = parts.clamp(1, MOST_PARTS_ON_REQUEST).min(most);
            return kernel.reshaped(single, parts, false).unwrap_or_else(|| single.clone());
        }
        let is_waiting = single.cost.chain > single.cost.work.cycles();
        // Beside a deeper loop, the overhead of this one is not worth more code.
        let largest = if kernel.is_deepest { LARGEST_INTERLEAVED_BODY } else { 0.0 };
        let is_small = |&parts: &u32| is_waiting || single.cost.work.instructions * f64::from(parts) <= largest;
        let is_serial = single.order.iter().any(|group| group.len() > 1) || hints.predicate == Some(true);
        let counts =
            [MOST_PARTS, MOST_PARTS / 2].into_iter().filter(|&parts| parts <= most && !is_serial).filter(is_small);
        let mut built = counts.filter_map(|parts| kernel.reshaped(single, parts, false));
        built
            .find(|each| i64::from(each.cost.pressure) <= self.target.vector_registers)
            .unwrap_or_else(|| single.clone())
    }

    /// The cheapest phases that start with `main`, and whether they may leave iterations over.
    fn with_remainder(
        &self,
        kernel: &Kernel,
        single: &Candidate,
        main: Candidate,
        hints: Hints,
        length: Length,
        scalar: f64,
    ) -> (Vec<Candidate>, bool) {
        let (lanes, parts) = (single.width.lanes, main.width.parts);
        let divides = |step: u32| !lanes.scalable && length.exact.is_some_and(|length| length % i64::from(step) == 0);
        if divides(lanes.count * parts) {
            return (vec![main], false);
        }
        let whole: Vec<_> = [main.clone()].into_iter().chain((parts > 1).then(|| single.clone())).collect();
        if divides(lanes.count) {
            return (whole, false);
        }
        let masked = kernel.reshaped(single, 1, true).filter(|_| hints.predicate != Some(false));
        if let Some(masked) = masked
            .as_ref()
            .filter(|_| hints.predicate == Some(true) || self.target.optimizes_size && hints == Hints::default())
        {
            let is_native = self.target.has_masks || hints.predicate.is_some();
            if is_native {
                return ((parts > 1).then_some(main).into_iter().chain([masked.clone()]).collect(), false);
            }
        }

        // A quarter of the width leaves few iterations to the scalar loop.
        let quarter = Some(lanes.count / 4)
            .filter(|&count| count >= 4 && !lanes.scalable)
            .and_then(|count| kernel.at(Lanes::fixed(count)));
        let mut options = vec![(whole.iter().cloned().chain(quarter).collect::<Vec<_>>(), true)];
        if let Some(masked) = masked {
            options.push((vec![main, masked.clone()], false));
            options.push((whole.into_iter().chain([masked]).collect(), false));
        }
        let step = i64::from(self.target.likely_lanes(lanes) * parts);
        let remainders: Vec<_> =
            length.exact.map_or((TYPICAL_LENGTH..TYPICAL_LENGTH + step).collect(), |length| vec![length]);
        let cost = |phases: &[Candidate]| -> f64 {
            remainders.iter().map(|&length| self.cost_of(phases, length, scalar)).sum()
        };
        let best = options.into_iter().min_by(|a, b| cost(&a.0).total_cmp(&cost(&b.0)));
        best.expect("a scalar remainder is always possible")
    }

    fn cost_of(&self, phases: &[Candidate], mut left: i64, scalar: f64) -> f64 {
        // Each further loop has its test and its first position.
        let entry = (self.target.prices.branch() + self.target.prices.loop_step()).cycles();
        let mut total = 0.0;
        for Candidate { width, cost, .. } in phases {
            let step = i64::from(self.target.likely_lanes(width.lanes) * width.parts);
            let rounds = (left + if width.is_masked { step - 1 } else { 0 }) / step;
            total += rounds as f64 * cost.cycles(1, self.target) + entry;
            left = (left - rounds * step).max(0);
        }
        total + left as f64 * scalar
    }
}
