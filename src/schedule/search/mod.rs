//! Proposes scripts and keeps the cheapest.
//!
//! `schedule` distributes a scope into the components of its dependence graph and fuses neighbours where that pays.
//! `group` then tries every way of starting the loops of one group; some of those recurse.

mod axes;
mod blocking;
mod borders;
mod confining;
mod given;
mod isl_bands;
mod kernel;
mod lines;
mod memory;
mod outright;
mod plain;
mod sharing;
mod stencil;
mod times;

use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;

use super::cost::{Model, Scratch, fixed_cycles};
use super::idle;
use super::obstacle::Obstacle;
use super::scope::{Part, Scope};
use super::script::steps::LARGEST_TILE;
use super::script::{Cursor, Draft, Subject};
use super::tree::{Axis, BandKind, Tree};
use crate::isl::Solver;
use crate::math::{Affine, Coord, Polyhedron};
use crate::options::Options;
use crate::scop::{Scop, StmtId, Storage};

/// A group with a smaller share of the region's instances than this is not worth a search.
const COLD_SHARE: f64 = 2e-4;
/// Fusing saves at most the smaller side's cycles, so below this share it is not tried.
const NEGLIGIBLE_SHARE: f64 = 0.02;
/// A later, more elaborate candidate must cost at most this much of the best so far.
const WORTH_SWITCHING: f64 = 0.97;
/// The extent of a tile that separate loops share: whole rows, or so many registers' worth of columns.
const FUSED_ROWS: i64 = 8;
const FUSED_REGISTERS: i64 = 8;
/// What an instruction has to save for the time that compiling it takes, in cycles for each instance of the region.
/// A register tile must then save a few percent of the fastest possible run.
const BUILD_PRICE: f64 = 6e-6;
/// What costing one node of a candidate's statements is charged to the budget.
const OPERATIONS_PER_NODE: usize = 20;
/// The same for measuring one dependence along a few axes.
const OPERATIONS_PER_LINK: usize = 100;
/// A grid of this size is all border, and one of the other has a bulk.
const DEGENERATE_SIZE: i64 = 2;
const LONG_SIZE: i64 = 100;
const GREATEST_MISJUDGEMENT: f64 = 2.5;

pub struct Search<'a> {
    scop: &'a Scop,
    subject: &'a Subject<'a>,
    model: Model<'a>,
    options: &'a Options,
    solver: &'a Solver,
    /// The part of the budget that is kept for checking and lowering.
    reserve: Cell<u64>,
    /// Whether candidates that scan idle stretches are dropped. Few do, and finding out is slow.
    is_wary: Cell<bool>,
    /// Whether statements that could have loops of their own may share them.
    pub fuses: bool,
    /// A loop over blocks of pivots. It stays around all of its statements, so that their copies last for one block.
    pub blocks: Option<crate::math::LoopId>,
    /// Unless it is zero, the seed of an error in each cost, so that the tuner gets to see the runners-up.
    pub whim: u64,
    root: Cursor,
    /// The cycles that each instruction of new code has to save.
    instruction_price: f64,
    /// The splits above the scope that is being searched.
    open_splits: Cell<usize>,
    /// How often isl's scheduler may still be asked, and the bands of the candidates that have come of it.
    isl_calls: Cell<usize>,
    isl_coords: RefCell<Vec<Range<Coord>>>,
    memory: memory::Memory,
}

#[derive(Clone)]
struct Candidate {
    draft: Draft,
    cycles: f64,
}

impl Candidate {
    fn beats(&self, best: &Option<Self>) -> bool {
        best.as_ref().is_none_or(|best| self.cycles < best.cycles * WORTH_SWITCHING)
    }
}

impl<'a> Search<'a> {
    pub fn new(model: Model<'a>, subject: &'a Subject<'a>, options: &'a Options) -> Self {
        let (root, solver) = (Cursor::root(subject), subject.solver);
        Self {
            scop: model.scop,
            subject,
            model,
            options,
            solver,
            reserve: Cell::new(solver.remaining() / 2),
            is_wary: Cell::new(false),
            fuses: true,
            blocks: None,
            whim: 0,
            instruction_price: root.count() * BUILD_PRICE,
            root,
            open_splits: Cell::new(0),
            isl_calls: Cell::new(isl_bands::MOST_CALLS),
            isl_coords: RefCell::default(),
            memory: memory::Memory::default(),
        }
    }

    pub fn source(&self) -> Option<Draft> {
        self.source_order(&self.root)
    }

    pub fn best(&self) -> Option<Draft> {
        self.schedule(&self.root).map(|best| best.draft)
    }

    pub fn by_rule(&self) -> Option<Draft> {
        self.plain(&self.root)
    }

    /// Searches again, with half of the budget that is left, among the trees that scan no idle stretches.
    pub fn best_dense(&self) -> Option<Draft> {
        self.is_wary.set(true);
        self.reserve.set(self.solver.remaining() / 2);
        self.best()
    }

    /// The sizes at which a tree for the whole region scans idle stretches.
    pub fn idle_sizes(&self, tree: &Tree) -> Result<Vec<Polyhedron>, Obstacle> {
        self.idle_sizes_in(&self.root, tree)
    }

    fn idle_sizes_in(&self, scope: &Scope, tree: &Tree) -> Result<Vec<Polyhedron>, Obstacle> {
        let jobs: Vec<_> = scope.parts.iter().map(|part| (part.statement, (*part.instances).clone())).collect();
        idle::sizes(self.scop, &jobs, &scope.bands, tree, self.solver)
    }

    fn is_admitted(&self, scope: &Scope, tree: &Tree) -> bool {
        !self.is_wary.get() || self.idle_sizes_in(scope, tree).is_ok_and(|sizes| self.are_degenerate(&sizes))
    }

    /// Whether a loop that is taken to be long has next to no iteration at all these sizes, so that they are no loss.
    pub fn are_degenerate(&self, sizes: &[Polyhedron]) -> bool {
        let is_stunted = |set: &Polyhedron, size| {
            let is_tiny = |most: &Affine| most.as_constant().is_some_and(|most| most <= DEGENERATE_SIZE);
            self.model.guesses.value(size) >= LONG_SIZE && set.upper_bounds(size).iter().any(is_tiny)
        };
        sizes.iter().all(|set| set.vars().into_iter().any(|size| is_stunted(set, size)))
    }

    /// Makes a draft the best so far if it is clearly cheaper.
    fn consider(&self, scope: &Scope, best: &mut Option<Candidate>, draft: Option<Draft>) {
        let cheaper = draft.map(|draft| self.costed(scope, draft)).filter(|new| new.beats(best));
        keep_cheaper(best, cheaper.filter(|new| self.is_admitted(scope, new.draft.tree())));
    }

    pub fn is_exhausted(&self) -> bool {
        self.solver.remaining() <= self.reserve.get()
    }

    /// The scope must allow the axis.
    fn enter(&self, scope: &Cursor, axis: &Axis, step: i64, kind: BandKind) -> Option<Cursor> {
        let step = self.options.tile_size.filter(|_| kind == BandKind::Tile).map_or(step, i64::from);
        scope.enter(self.subject, axis, step.min(LARGEST_TILE), kind).ok()
    }

    fn enter_each(&self, scope: &Cursor, axes: &[&Axis]) -> Option<Cursor> {
        axes.iter().try_fold(scope.clone(), |outer, axis| self.enter(&outer, axis, 1, BandKind::Serial))
    }

    /// `body`, which is for `inner`, after the steps that lead there from `outer`.
    fn wrap(&self, outer: &Cursor, inner: &Cursor, body: Draft) -> Option<Draft> {
        outer.around(self.subject, inner, body)
    }

    /// The steps from `outer` to `inner`, and then the remaining loops by rule.
    fn then_plain(&self, outer: &Cursor, inner: Option<Cursor>) -> Option<Draft> {
        inner.and_then(|inner| self.wrap(outer, &inner, self.plain(&inner)?))
    }

    /// The same with a search for the remaining loops.
    fn then_best(&self, outer: &Cursor, inner: Option<Cursor>) -> Option<Draft> {
        inner.and_then(|inner| self.wrap(outer, &inner, self.schedule(&inner)?.draft))
    }

    fn costed(&self, scope: &Scope, draft: Draft) -> Candidate {
        let tree = draft.tree();
        let nodes: usize =
            tree.statements().into_iter().map(|statement| self.scop[statement].body.nodes.len() + 8).sum();
        // Running out shows in `is_exhausted`.
        _ = self.solver.charge(nodes * OPERATIONS_PER_NODE);
        let fixed = if self.options.force {
            0.0
        } else {
            fixed_cycles(&self.model, tree, &scope.bands, self.instruction_price)
        };
        let cycles =
            self.model.cycles(tree, &scope.bands) * Scratch::of(&self.model, tree, &scope.bands).risk() + fixed;
        Candidate { cycles: cycles * self.misjudgement(), draft }
    }

    fn misjudgement(&self) -> f64 {
        if self.whim == 0 {
            return 1.0;
        }
        // What is left of the budget tells one draft from the next.
        let chance = FxBuildHasher.hash_one((self.whim, self.solver.remaining())) as u16;
        GREATEST_MISJUDGEMENT.powf(f64::from(chance) / f64::from(u16::MAX))
    }

    fn schedule(&self, scope: &Cursor) -> Option<Candidate> {
        if self.is_exhausted() || self.is_cold(scope) || scope.main().free.is_empty() {
            return Some(self.costed(scope, self.plain(scope)?));
        }
        if let Some(axis) =
            scope.source_axis().filter(|_| self.blocks.is_some_and(|it| scope.main().free.contains(&it)))
        {
            return Some(self.costed(scope, self.then_best(scope, self.enter_each(scope, &[&axis]))?));
        }
        let components = lines::with_loops_adjacent(scope, scope.components());
        if components.len() == 1 {
            return self.group(scope).map(|best| self.confined(scope, best));
        }
        let apart: Vec<_> = components.iter().map(|members| self.group(&scope.only(members))).collect::<Option<_>>()?;
        let mut groups: Vec<(Vec<StmtId>, Candidate)> = Vec::new();
        let mut next = 0;
        while next < components.len() {
            let fused = groups.last().filter(|_| self.fuses).and_then(|(members, so_far)| {
                let ends = [next + 1, self.end_of_variables(&components, members, next)];
                ends.into_iter().take(if ends[0] == ends[1] { 1 } else { 2 }).rev().find_map(|end| {
                    let all: Vec<_> = members.iter().chain(components[next..end].iter().flatten()).copied().collect();
                    let both = scope.only(&all);
                    let added: f64 = apart[next..end].iter().map(|one| one.cycles).sum();
                    let is_lopsided = added.min(so_far.cycles) < NEGLIGIBLE_SHARE * added.max(so_far.cycles);
                    if self.is_exhausted() || is_lopsided || !self.share_data(members, &all[members.len()..]) {
                        return None;
                    }
                    let separate =
                        Draft::sequence([so_far].into_iter().chain(&apart[next..end]).map(|one| one.draft.clone()));
                    let separate = self.confined(&both, self.costed(&both, separate)).cycles;
                    self.group(&both).filter(|fused| fused.cycles < separate * 0.995).map(|fused| (end, all, fused))
                })
            });
            if let Some((end, members, candidate)) = fused {
                groups.pop();
                groups.push((members, candidate));
                next = end;
            } else {
                groups.push((components[next].clone(), apart[next].clone()));
                next += 1;
            }
        }
        let total: f64 = groups.iter().map(|(_, group)| group.cycles).sum();
        let is_whole =
            components.len() == 2 || groups.iter().any(|(_, group)| group.cycles > (1.0 - NEGLIGIBLE_SHARE) * total);
        let apart = self.costed(scope, Draft::sequence(groups.into_iter().map(|(_, group)| group.draft)));
        let mut best = Some(self.confined(scope, apart));
        if self.fuses && !is_whole && !self.is_exhausted() && scope.source_axis().is_some() {
            keep_cheaper(&mut best, self.group(scope));
        }
        best
    }

    /// The end of the run of components from `next` that holds every use of the variables of `members`.
    fn end_of_variables(&self, components: &[Vec<StmtId>], members: &[StmtId], next: usize) -> usize {
        let is_variable = |array: &crate::scop::ArrayId| matches!(self.scop[*array].storage, Storage::Variable(_));
        let mut open: Vec<_> = self.arrays_of(members).filter(is_variable).collect();
        let mut end = next + 1;
        for (at, component) in components.iter().enumerate().skip(next) {
            if at == next || self.arrays_of(component).any(|array| open.contains(&array)) {
                open.extend(
                    components[end - 1..=at].iter().flat_map(|between| self.arrays_of(between)).filter(is_variable),
                );
                end = at + 1;
            }
        }
        end
    }

    fn arrays_of<'s>(&'s self, statements: &'s [StmtId]) -> impl Iterator<Item = crate::scop::ArrayId> + 's {
        statements.iter().flat_map(|&statement| self.scop[statement].body.accesses()).map(|(_, access)| access.array)
    }

    fn is_cold(&self, scope: &Scope) -> bool {
        scope.count() < self.root.count() * COLD_SHARE
    }

    /// The cheapest draft in which the statements share their outermost loop.
    fn group(&self, scope: &Cursor) -> Option<Candidate> {
        self.remembering(scope, || self.search_group(scope))
    }

    fn search_group(&self, scope: &Cursor) -> Option<Candidate> {
        let mut best = None;
        _ = self.solver.charge(scope.links.len() * OPERATIONS_PER_LINK);
        if self.is_exhausted() || self.is_cold(scope) || scope.main().free.is_empty() {
            return Some(self.costed(scope, self.plain(scope)?));
        }
        if self.blocks.is_some_and(|it| scope.main().free.contains(&it)) && scope.source_axis().is_some() {
            return self.schedule(scope);
        }
        let aligned = self.axes(scope);
        let legal: Vec<_> = aligned.iter().filter_map(|axis| axes::shifted(scope, axis)).collect();
        let bordered = (scope.main().free.len() > 1).then(|| self.without_border(scope, &legal)).flatten();
        if let Some(draft) = bordered.filter(|draft| self.is_admitted(scope, draft.tree())) {
            return Some(self.costed(scope, draft));
        }
        let mut offer = |draft: Option<Draft>| self.consider(scope, &mut best, draft);
        let is_last_loop = scope.parts.iter().all(|part| part.free.len() == 1);
        let first = scope.source_axis().filter(|axis| scope.allows(axis));
        if is_last_loop {
            let axis = first.or_else(|| legal.first().filter(|axis| self.is_shared(scope, axis)).cloned());
            offer(axis.and_then(|axis| self.innermost(scope, &axis)));
        } else {
            // Where the loops may go in any order, a search inside the first would only repeat the kernels.
            let is_in_block = scope.bands.iter().any(|band| band.kind == BandKind::Tile);
            let repeats_kernels = is_in_block || (scope.parts.len() == 1 && scope.main().free.len() > 2);
            let is_by_rule = repeats_kernels
                && legal.len() == aligned.len()
                && (is_in_block || legal.iter().filter(|axis| !scope.is_independent(axis)).count() < 2);
            let inner = first.and_then(|axis| self.enter_each(scope, &[&axis]));
            offer(if is_by_rule { self.then_plain(scope, inner) } else { self.then_best(scope, inner) });
            let shared: Vec<_> = legal.iter().filter(|axis| self.is_shared(scope, axis)).cloned().collect();
            self.kernels(scope, &self.normalized(scope, shared.clone()), &mut offer);
            self.time_tiles(scope, &aligned, &mut offer);
            self.fused_tiles(scope, &shared, &mut offer);
            self.panels(scope, &legal, &mut offer);
            // An axis that only some statements have can still carry a loop, with the others at one point each.
            for axis in legal.iter().skip(1).filter(|axis| aligned.len() == 2 && !shared.contains(axis)) {
                offer(self.then_plain(scope, self.enter_each(scope, &[axis])));
            }
            if self.may_gain_from_isl(scope, &aligned, &legal) {
                self.isl_candidates(scope, &legal, &mut offer);
            }
        }
        self.blockings(scope, &legal, &mut offer);
        best.or_else(|| (scope.components().len() == 1).then(|| Some(self.costed(scope, self.plain(scope)?)))?)
    }

    /// Separate loops that go over a few rows or columns in turn, each in its own best order, while those are in cache.
    fn fused_tiles(&self, scope: &Cursor, axes: &[Axis], offer: &mut impl FnMut(Option<Draft>)) {
        let main = scope.main();
        let deepest = scope.parts.iter().filter(|part| part.free.len() == main.free.len());
        let is_in_tile = scope.bands.last().is_some_and(|band| band.kind == BandKind::Tile);
        if deepest.count() < 2 || is_in_tile || scope.components().len() < 2 {
            return;
        }
        let lanes = self.lanes(scope);
        for axis in axes.iter().take(2) {
            let rows = if self.is_contiguous(scope, axis) { FUSED_REGISTERS * lanes } else { lanes.max(FUSED_ROWS) };
            let is_cut = scope.length(axis) > rows as f64 || self.options.tile_size.is_some();
            let Some(inner) = is_cut.then(|| self.enter(scope, axis, rows, BandKind::Tile)).flatten() else { continue };
            let drafts: Option<Vec<_>> =
                inner.components().iter().map(|members| Some(self.group(&inner.only(members))?.draft)).collect();
            offer(drafts.and_then(|drafts| self.wrap(scope, &inner, Draft::sequence(drafts))));
        }
    }

    /// Whether every statement has a loop of about the same length along an axis.
    fn is_shared(&self, scope: &Scope, axis: &Axis) -> bool {
        let length = |part: &Part| Some(part.shape.length(axis.of(part.statement).counter?));
        let Some(main) = length(scope.main()) else { return false };
        scope.parts.iter().all(|part| length(part).is_some_and(|length| length > 0.3 * main))
    }
}

fn keep_cheaper(best: &mut Option<Candidate>, new: Option<Candidate>) {
    if new.as_ref().is_some_and(|new| new.beats(best)) {
        *best = new;
    }
}
