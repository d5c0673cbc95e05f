//! Turns scheduled loops into steps: unrolls the lanes of strips, and gives each loop its fast and its guarded phases.

use super::plan::{Kernel, Side};
use super::scope::{Piece, Scope, Shape, between, in_order, is_conjunction, live_runs, loops};
use super::split::{entry_and_limit, start_late};
use super::widen::{Span, Widener};
use super::{Parallel, Phase, Planner, Step, Sweep, transform};
use crate::isl::Failure;
use crate::math::{Affine, Bound, Constraint, Coord, Polyhedron, Var};
use crate::plain::Lanes;
use crate::program::{Item, Loop, LoopKind, Run};
use crate::scop::{Access, Node, Storage};

/// Steps so far, and the block that is still growing, with the condition under which it runs.
struct Output<'a> {
    steps: Vec<Step>,
    widener: Widener<'a>,
    condition: Polyhedron,
}

/// A counter with its first and last value.
pub struct Range {
    pub counter: Var,
    pub lower: Bound,
    pub upper: Bound,
}

impl Range {
    pub fn of(of: &Loop, scope: &Scope) -> Self {
        Self { counter: Var::Coord(of.coord), lower: scope.bound(&of.lower), upper: scope.bound(&of.upper) }
    }

    /// The number of positions, if it is always the same.
    pub fn length(&self) -> Option<i64> {
        let (Bound::Affine(lower), Bound::Affine(upper)) = (&self.lower, &self.upper) else { return None };
        (upper - lower + 1).as_constant()
    }

    fn is_multiple_of(&self, step: i64) -> bool {
        let (Bound::Affine(lower), Bound::Affine(upper)) = (&self.lower, &self.upper) else { return false };
        let length = upper - lower + 1;
        length.terms().iter().map(|term| term.1).chain([length.constant]).all(|factor| factor % step == 0)
    }

    /// A number of positions that is never exceeded.
    pub fn greatest_length(&self) -> Option<i64> {
        let pairs =
            self.lower.parts().into_iter().flat_map(|low| self.upper.parts().into_iter().map(move |high| (low, high)));
        let least = pairs.filter_map(|(low, high)| (high - low + 1).as_constant()).min();
        least.filter(|_| is_conjunction(&self.lower, &self.upper))
    }
}

fn under(condition: Polyhedron, step: Step) -> Step {
    if condition.constraints().is_empty() { step } else { Step::If { condition, then: vec![step] } }
}

impl Output<'_> {
    fn close_block(&mut self) {
        let fresh = Widener::new(self.widener.scop, self.widener.target);
        let block = std::mem::replace(&mut self.widener, fresh).draft.finish();
        let condition = std::mem::take(&mut self.condition);
        if !block.recipes.is_empty() {
            self.steps.push(under(condition, Step::Block(block)));
        }
    }

    fn push(&mut self, step: Step) {
        self.close_block();
        self.steps.push(step);
    }

    /// Adds a run for the lanes of `span`, which end at `end` if there is one.
    fn run(&mut self, run: &Run, scope: &Scope, mut span: Span, end: Option<&Bound>) {
        let guard = run.guard.map(&|variable| scope.value(variable));
        let (by_lane, alike): (Vec<_>, Vec<_>) =
            guard.constraints().iter().partition(|each| span.varies(each.expression()));
        let mut condition: Vec<_> = alike.into_iter().cloned().collect();
        let by_lane: Polyhedron = by_lane.into_iter().cloned().collect();
        if !by_lane.constraints().is_empty() {
            // Testing that some lane runs lets the lanes share loads, which may not exist otherwise.
            let last = &span.first + (i64::from(span.lanes.count) - 1);
            let low = Bound::max(by_lane.lower_bounds(span.variable).into_iter().chain([span.first.clone()]));
            let highs = by_lane.upper_bounds(span.variable).into_iter().chain([last]).map(Bound::from);
            let high = Bound::min(highs.chain(end.cloned()));
            condition.extend(in_order(&low, &high));
            let is_linear = |constraint: &Constraint| constraint.expression().slope(span.variable).is_some();
            span.is_occupied = is_conjunction(&low, &high) && by_lane.constraints().iter().all(is_linear);
        }
        let condition: Polyhedron = condition.into_iter().filter(|each| !scope.known.plainly_implies(each)).collect();
        if condition.is_plainly_empty() || scope.known.intersect(&condition).is_plainly_empty() {
            return;
        }
        if condition != self.condition {
            self.close_block();
            self.condition = condition;
        }
        end.into_iter().for_each(|end| self.widener.end_at(&mut span, end));
        by_lane.constraints().iter().for_each(|constraint| self.widener.restrict(&mut span, constraint));
        self.widener.is_jammed = span.lanes == Lanes::ONE && scope.pieces.iter().any(|piece| piece.shape.width > 1);
        self.widener.body(&run.body.map(&|variable| scope.value(variable)), &span);
    }
}

impl Planner<'_> {
    /// The blocks directly among the result are not refined yet.
    pub(super) fn steps(&mut self, items: &[Item], scope: &Scope) -> Result<Vec<Step>, Failure> {
        let widener = Widener::new(self.scop, self.target);
        let mut output = Output { steps: Vec::new(), widener, condition: Polyhedron::default() };
        self.items(items, scope, &mut output)?;
        output.close_block();
        Ok(output.steps)
    }

    fn items(&mut self, items: &[Item], scope: &Scope, output: &mut Output) -> Result<(), Failure> {
        for item in items {
            match item {
                Item::Run(run) => {
                    self.charge(run)?;
                    output.run(run, scope, Span::scalar(), None);
                }
                Item::Lanes { of, body } => self.lanes(scope.piece(*of), body, scope, output)?,
                Item::Loop(inner) if live_runs(&inner.body).is_empty() => {}
                Item::Loop(inner) => {
                    let entry = inner.entry.constraints().iter().map(|each| scope.constraint(each));
                    let entry = entry.filter(|each| !scope.known.plainly_implies(each));
                    let condition = self.common_guard(inner, scope).with(entry);
                    let scope = scope.assuming(condition.constraints().iter().cloned());
                    let body = self.decide_guards(&inner.body, &scope.inside(inner))?;
                    if !live_runs(&body).is_empty() {
                        output.push(under(condition, self.any_loop(&Loop { body, ..inner.clone() }, &scope)?));
                    }
                }
            }
        }
        Ok(())
    }

    /// Bounds the size of the code, which nested strips and ranges multiply.
    fn charge(&self, run: &Run) -> Result<(), Failure> {
        const OPERATIONS_PER_NODE: usize = 10;
        self.solver.charge(run.body.nodes.len() * OPERATIONS_PER_NODE)
    }

    fn lanes(&mut self, piece: &Piece, body: &[Item], scope: &Scope, output: &mut Output) -> Result<(), Failure> {
        let (lane, Shape { width, lanes, is_masked }) = (Var::Lane(piece.coord), piece.shape);
        if width > 1 && !loops(body).is_empty() && !self.keeps_copies(body, piece.coord) {
            let (first, last) = (piece.first.clone().into(), Bound::from(&piece.first + (width - 1)));
            let steps = self.steps(body, &scope.with_value(lane, lane.into()))?;
            let phase = self.refined(lane, Phase::new(last.clone(), 1, steps));
            let location = loops(body)[0].location;
            let sweep =
                Sweep { counter: lane, lower: first, upper: last, phases: vec![phase], repeats: false, location };
            output.push(Step::Sweep(sweep));
            return Ok(());
        }
        for first in (0..width).step_by(lanes.count as usize).map(|offset| &piece.first + offset) {
            if lanes == Lanes::ONE {
                self.items(body, &scope.with_value(lane, first), output)?;
                continue;
            }
            for item in body {
                let Item::Run(run) = item else { panic!("vector lanes hold only runs") };
                self.charge(run)?;
                output.run(run, scope, Span::new(lane, first.clone(), lanes), is_masked.then_some(&piece.end));
            }
        }
        Ok(())
    }

    /// The accesses below `items` whose subscripts depend on the lane of a strip, each with whether it is to a register.
    fn by_lane<'i>(&self, items: &'i [Item], of: Coord) -> impl Iterator<Item = (&'i Node, &'i Access, bool)> {
        let nodes = live_runs(items).into_iter().flat_map(|(run, _)| &run.body.nodes);
        let varying = nodes.filter(move |node| node.affines().iter().any(|affine| affine.mentions(Var::Lane(of))));
        let accesses = varying.filter_map(|node| Some((node, node.access()?)));
        accesses.map(|(node, access)| (node, access, matches!(self.scop[access.array].storage, Storage::Register(_))))
    }

    /// Whether each lane has registers of its own, so that the lanes cannot run as a loop.
    fn keeps_copies(&self, items: &[Item], of: Coord) -> bool {
        self.by_lane(items, of).any(|(_, _, is_register)| is_register)
    }

    fn can_mask(&self, strip: &Loop, lanes: Lanes) -> bool {
        let is_maskable = |(node, access, is_register): (&Node, &Access, bool)| {
            let legal = self.target.legal_accesses(node.ty, lanes, access.align);
            is_register || legal.masked_load && legal.masked_store
        };
        self.target.has_masks && self.by_lane(&strip.body, strip.coord).all(is_maskable)
    }

    pub(super) fn refined(&self, counter: Var, mut phase: Phase) -> Phase {
        transform::carry_stores(&mut phase, counter, self.scop, self.target);
        transform::refine_steps(&mut phase.body, self.scop, self.target);
        phase
    }

    fn any_loop(&mut self, of: &Loop, scope: &Scope) -> Result<Step, Failure> {
        let (range, inside) = (Range::of(of, scope), scope.inside(of));
        match &of.kind {
            LoopKind::Innermost { carried, hints } => self.innermost(of, carried, *hints, range, &inside),
            LoopKind::Strip { vector } => self.strip(of, *vector, range, &inside),
            LoopKind::Serial => {
                let single = Shape::scalars(1);
                let is_split = loops(&of.body).is_empty() && !self.target.optimizes_size;
                let mut fast = if is_split { self.fast_phases(of, &range, single, &inside)? } else { Vec::new() };
                if !fast.iter().any(|(within, _)| within.constraints().is_empty()) {
                    fast.push((Polyhedron::default(), self.guarded_phase(of, &range, single, &inside)?));
                }
                Ok(join(fast, range, of))
            }
            LoopKind::Parallel { private, only_if } => {
                let mut body = self.steps(&of.body, &inside)?;
                transform::refine_steps(&mut body, self.scop, self.target);
                let Range { counter, lower, upper } = range;
                let (private, only_if, location) = (private.clone(), only_if.clone(), of.location);
                Ok(Step::Parallel(Parallel { counter, lower, upper, step: of.step, private, only_if, body, location }))
            }
        }
    }

    /// Whole strips run without masks or guards. The others are cut into single registers or single lanes.
    fn strip(&mut self, of: &Loop, vector: Option<Lanes>, range: Range, scope: &Scope) -> Result<Step, Failure> {
        let lanes = Lanes::fixed(vector.map_or(1, |lanes| lanes.count));
        let whole = Shape { width: of.step, lanes, is_masked: false };
        let register = Shape { width: lanes.count.into(), ..whole };
        let has_masks = lanes != Lanes::ONE && self.can_mask(of, lanes);
        let least = if has_masks { Shape { is_masked: true, ..register } } else { Shape::scalars(1) };
        self.record_tile(of, &scope.at_piece(of, range.counter, whole));

        // Under a mask, each row of a table takes a branch, which unrolling would multiply.
        let looks_up_rows = |piece: &Piece| {
            self.by_lane(&of.body, piece.coord).any(|(_, access, _)| {
                let mut dims = self.scop[access.array].dims.iter().zip(&access.subscripts);
                dims.any(|(dim, subscript)| dim.row_pointer_at.is_some() && subscript.mentions(Var::Lane(piece.coord)))
            })
        };
        let is_branchy =
            vector.is_none() && scope.pieces.iter().any(|piece| piece.shape.is_masked && looks_up_rows(piece));
        let mut phases = if is_branchy { Vec::new() } else { self.fast_phases(of, &range, whole, scope)? };
        let is_exact = range.is_multiple_of(of.step) || of.step == 1;
        if is_exact && phases.iter().any(|(within, _)| within.constraints().is_empty()) {
            return Ok(join(phases, range, of));
        }
        let edge = if least.width == of.step {
            self.guarded_phase(of, &range, least, scope)?
        } else {
            let start = Affine::from(range.counter);
            let upper = Bound::min([(&start + (of.step - 1)).into(), range.upper.clone()]);
            let within = Range { counter: Var::First(of.coord), lower: start.into(), upper };
            let scope = scope.assuming(between(&within.lower, within.counter, &within.upper));
            let has_middle = ![least.width, of.step].contains(&register.width);
            let mut pieces = if has_middle { self.fast_phases(of, &within, register, &scope)? } else { Vec::new() };
            pieces.push((Polyhedron::default(), self.guarded_phase(of, &within, least, &scope)?));
            Phase::new(range.upper.clone(), of.step, vec![join(pieces, within, of)])
        };
        phases.push((Polyhedron::default(), edge));
        Ok(join(phases, range, of))
    }

    fn record_tile(&mut self, strip: &Loop, scope: &Scope) {
        let has_strips = loops(&strip.body).iter().any(|inner| matches!(inner.kind, LoopKind::Strip { .. }));
        if has_strips || !scope.pieces.iter().all(|piece| piece.is_whole_strip) {
            return;
        }
        let side = |piece: &Piece| Side { coord: piece.coord, width: piece.shape.width, lanes: piece.shape.lanes };
        let mut sides: Vec<_> = scope.pieces.iter().map(side).collect();
        sides.sort_by_key(|side| side.lanes.count);
        let depth = scope.depth + live_runs(&strip.body).iter().map(|&(_, depth)| depth).max().unwrap_or(0);
        self.kernels.push(Kernel { sides, depth });
    }

    /// A phase for each range in which pieces of this shape need no guards, with that range.
    fn fast_phases(
        &mut self,
        of: &Loop,
        range: &Range,
        shape: Shape,
        scope: &Scope,
    ) -> Result<Vec<(Polyhedron, Phase)>, Failure> {
        let scope = scope.at_piece(of, range.counter, shape);
        if range.greatest_length().is_some_and(|length| length < shape.width) {
            return Ok(Vec::new());
        }
        let mut phases = Vec::new();
        for within in self.fast_ranges(of, &scope, range.counter, shape.width)? {
            let last_start = range.upper.map(&|upper| upper - (shape.width - 1));
            let (condition, limit) = entry_and_limit(&within, range.counter, last_start);
            let phase =
                self.phase(of, range.counter, limit, shape, &scope.assuming(within.constraints().iter().cloned()))?;
            phases.push((within, Phase { condition, ..phase }));
        }
        Ok(phases)
    }

    /// The phase that can run any position of a loop.
    pub(super) fn guarded_phase(
        &mut self,
        of: &Loop,
        range: &Range,
        shape: Shape,
        scope: &Scope,
    ) -> Result<Phase, Failure> {
        self.phase(of, range.counter, range.upper.clone(), shape, &scope.at_piece(of, range.counter, shape))
    }

    pub(super) fn phase(
        &mut self,
        of: &Loop,
        counter: Var,
        limit: Bound,
        shape: Shape,
        scope: &Scope,
    ) -> Result<Phase, Failure> {
        let step = if matches!(of.kind, LoopKind::Strip { .. }) { shape.width } else { of.step };
        let body = self.steps(&self.decide_guards(&of.body, scope)?, scope)?;
        Ok(self.refined(counter, Phase::new(limit, step, body)))
    }
}

/// One sweep of phases, each given with the range that it serves. The last serves whatever the others leave.
pub fn join(phases: Vec<(Polyhedron, Phase)>, range: Range, of: &Loop) -> Step {
    let (ranges, phases): (Vec<_>, Vec<_>) = phases.into_iter().unzip();
    let repeats = start_late(&ranges, range.counter);
    let Range { counter, lower, upper } = range;
    Step::Sweep(Sweep { counter, lower, upper, phases, repeats, location: of.location })
}
