//! Has the search propose a script for some sizes, and realizes it.

use super::cause::{Cause, why_unchanged};
use super::cost::{Model, Scratch};
use super::dependence::{Dependence, dependences};
use super::guess::Guesses;
use super::parallel::Threading;
use super::realize::{Schedule, realize};
use super::scope::Scope;
use super::script::steps::{Block, Contract, Expand, Inline, Partials, Privatize, Prune, Roll};
use super::script::{Declared, Draft, Line, Name, Names, Subject, tidied};
use super::search::Search;
use super::{Setback, loosen};
use crate::isl::{Failure, Solver};
use crate::math::{LoopId, Polyhedron, Var};
use crate::options::Options;
use crate::scop::{ArrayId, Scop};
use crate::target::Target;

/// Private copies cost scratch and code, so an order that needs them must promise this much over the source's.
const WORTHWHILE_LOOSENING: f64 = 1.15;

/// Pivots that the far rows go through at once. Their copies grow with it, and the passes over memory shrink.
const PIVOTS_IN_A_BLOCK: i64 = 16;
/// Peeling an iteration doubles the statements, which a nest of more nodes than this cannot afford.
const MOST_PEELED_NODES: usize = 250;
/// A second register of lines hides the latency of a recurrence, unless it has this many nodes to hide it with.
const MOST_DOUBLED_NODES: usize = 120;

pub struct Offer {
    pub schedule: Schedule,
    /// The sizes at which its loops would scan long stretches without work.
    pub idle: Vec<Polyhedron>,
}

/// What one search is for.
#[derive(Clone, Copy)]
pub struct Goal<'a> {
    pub target: &'a Target,
    pub sizes: &'a Guesses,
    pub has_threads: bool,
    pub fuses: bool,
    /// A script that the search itself puts above these cycles is of no interest.
    pub most_cycles: f64,
    pub solver: &'a Solver,
}

pub struct Proposer<'a> {
    options: &'a Options,
    source: Start,
    /// With private copies, and with partial results as well.
    loose: Option<Start>,
    partial: Option<Start>,
    /// Without what nothing reads: its temporaries in scratch, or a residual in the last step alone.
    lean: Option<Start>,
    /// With a loop in place of its unrolled copies, or a formula in place of a temporary. It is never the worse start.
    shorter: Option<Start>,
    /// Whether the nest runs just once.
    pub is_cold: bool,
    /// See `Search::whim`.
    pub whim: u64,
}

/// A model, and the steps that have made it of the source's.
struct Start {
    scop: Scop,
    names: Names,
    lines: Vec<Line>,
    dependences: Vec<Dependence>,
    /// The sizes that a script is applied at, whatever the search had in mind, since it must give the same loops again.
    guesses: Guesses,
    root: Scope,
    blocks: Option<LoopId>,
}

impl Start {
    fn new(source: &Scop, scop: Scop, lines: Vec<Line>, solver: &Solver) -> Result<Self, Failure> {
        let (names, dependences) = (Names::new(source, &scop, &Declared::default()), dependences(&scop, solver)?);
        let guesses = Guesses::new(&scop, false);
        let root = Scope::whole(&scop, &dependences, &guesses);
        Ok(Self { root, scop, names, lines, dependences, guesses, blocks: None })
    }

    fn privatized(source: &Scop, solver: &Solver) -> Result<Option<Self>, Setback> {
        let Some((scop, arrays)) = loosen::privatized(source, &|_| true, solver)? else { return Ok(None) };
        let arrays = names_of(source, arrays);
        Ok(Self::new(source, scop, vec![Line::new(Privatize { arrays })], solver).ok())
    }

    fn blocked(source: &Scop, size: i64, solver: &Solver) -> Result<Option<Self>, Setback> {
        let Some(pivot) = loosen::pivot_loop(source, solver)? else { return Ok(None) };
        let Some((scop, blocks)) = loosen::blocked(source, pivot, size, solver)? else { return Ok(None) };
        let name = Names::new(source, source, &Declared::default()).of_loop(pivot);
        let lines = vec![Line::new(Block { name, size })];
        Ok(Some(Self { blocks: Some(blocks), ..Self::new(source, scop, lines, solver)? }))
    }

    fn shorter(source: &Scop, solver: &Solver) -> Result<Option<Self>, Setback> {
        if let Some(scop) = loosen::rolled(source, solver)? {
            return Ok(Some(Self::new(source, scop, vec![Line::new(Roll)], solver)?));
        }
        let Some((scop, array)) = loosen::inlined(source, &|_| true, solver)? else { return Ok(None) };
        let array = Names::new(source, source, &Declared::default()).arrays.name(array).cloned();
        Ok(array.and_then(|array| Self::new(source, scop, vec![Line::new(Inline { array })], solver).ok()))
    }

    fn lean(source: &Scop, solver: &Solver) -> Result<Option<Self>, Setback> {
        if let Some(scop) = loosen::pruned(source, solver)? {
            return Ok(Self::new(source, scop, vec![Line::new(Prune)], solver).ok());
        }
        let Some((scop, arrays)) = loosen::contracted(source, &|_| true, solver)? else { return Ok(None) };
        let arrays = names_of(source, arrays);
        Ok(Self::new(source, scop, vec![Line::new(Contract { arrays })], solver).ok())
    }

    /// Only line solves are searched for scratch that sweeps take turns with.
    fn expanded(source: &Scop, solves_lines: bool, solver: &Solver) -> Option<Self> {
        let is_wanted = |array| solves_lines || loosen::is_shared_scratch(source, array);
        let (scop, arrays) = loosen::expanded(source, &is_wanted, solver).ok()??;
        let arrays = names_of(source, arrays);
        Self::new(source, scop, vec![Line::new(Expand { arrays })], solver).ok()
    }

    fn with_partials(&self, source: &Scop, solver: &Solver) -> Option<Self> {
        let lines = self.lines.iter().cloned().chain([Line::new(Partials)]).collect();
        Self::new(source, loosen::with_partial_results(&self.scop)?, lines, solver).ok()
    }

    /// Whether some loop holds a recurrence that goes up a line, and one that comes back down.
    fn solves_lines(&self) -> bool {
        let sweeps = self.dependences.iter().filter_map(|own| {
            let (&counter, outer) = self.scop[own.source].loops.split_last()?;
            let store = self.scop[own.source].body[own.accesses[0].0].access()?;
            let is_recurrence =
                own.source == own.sink && store.subscripts.iter().any(|it| it.mentions(Var::Iter(counter)));
            is_recurrence.then_some((*outer.last()?, self.scop[counter].counts_down))
        });
        let sweeps: Vec<_> = sweeps.collect();
        sweeps.iter().any(|&(lines, counts_down)| counts_down && sweeps.contains(&(lines, false)))
    }

    fn subject<'s>(&'s self, target: &'s Target, sizes: &'s Guesses, solver: &'s Solver) -> Subject<'s> {
        let root = if *sizes == self.guesses { self.root.clone() } else { self.root.at(sizes) };
        Subject::at(root, (&self.scop, &self.dependences), &self.names, target, sizes, solver)
    }
}

impl<'a> Proposer<'a> {
    pub fn new(source: &Scop, options: &'a Options, solver: &Solver) -> Result<Self, Setback> {
        let plain = Self::without_copies(source, options, solver)?;
        if let shorter @ Some(_) = Start::shorter(source, solver)? {
            return Ok(Self { shorter, ..plain });
        }
        let loose = if nodes(source) <= MOST_PEELED_NODES { Start::privatized(source, solver)? } else { None };
        // Otherwise `abreast` has the one order for which such copies are worth a try.
        let loose = loose.or_else(|| {
            (options.force || options.parallel).then(|| Start::expanded(source, plain.source.solves_lines(), solver))?
        });
        let partial =
            options.parallel.then(|| loose.as_ref().unwrap_or(&plain.source).with_partials(source, solver)).flatten();
        Ok(Self { loose, partial, lean: Start::lean(source, solver)?, ..plain })
    }

    /// For the statements as they are.
    pub fn without_copies(source: &Scop, options: &'a Options, solver: &Solver) -> Result<Self, Setback> {
        Ok(Self {
            options,
            source: Start::new(source, source.clone(), Vec::new(), solver)?,
            loose: None,
            partial: None,
            lean: None,
            shorter: None,
            is_cold: false,
            whim: 0,
        })
    }

    pub fn names(&self) -> &Names {
        &self.source.names
    }

    /// What holds the loops back, for when they stay as they are.
    pub fn why_unchanged(&self, unchanged: &Schedule) -> Cause {
        why_unchanged(&self.source.scop, &unchanged.tree, &self.source.dependences)
    }

    /// The source's loops.
    pub fn unchanged(&self, goal: Goal) -> Result<Offer, Setback> {
        let unchanged = self.searching(&self.source, goal, |chooser| {
            let draft = chooser.search.source().ok_or(Setback::Shapeless)?;
            chooser.finish(chooser.search.idle_sizes(draft.tree())?, draft)
        });
        unchanged.map_err(Setback::of_search)
    }

    /// The schedules that are offered by rule, without a search.
    pub fn outright(&self, goal: Goal) -> Vec<Offer> {
        self.searching(self.shorter.as_ref().unwrap_or(&self.source), goal, |chooser| {
            let offer = |draft: Draft| chooser.finish(chooser.search.idle_sizes(draft.tree()).ok()?, draft).ok();
            let as_it_is = self.shorter.as_ref().and_then(|_| chooser.search.source());
            chooser.search.outright().into_iter().chain(as_it_is).filter_map(offer).collect()
        })
    }

    /// The best schedule, whose program may have other statements than the source; none if that is the source's own.
    pub fn search(&self, goal: Goal) -> Result<Option<Offer>, Setback> {
        if let Some(start) = &self.shorter {
            return self.searching(start, goal, |chooser| chooser.best(goal.most_cycles)).map_err(Setback::of_search);
        }
        // Rows roll along a serial loop. Where they cannot, the whole temporary is too much scratch.
        if let Some(start) = self.lean.as_ref().filter(|_| !goal.has_threads) {
            match self.searching(start, goal, |chooser| chooser.best(goal.most_cycles)).map_err(Setback::of_search) {
                Ok(Some(offer)) if !offer.schedule.tree.has_source_loops(&offer.schedule.model) => {
                    return Ok(Some(offer));
                }
                Err(setback) if setback.is_internal() => return Err(setback),
                _ => {}
            }
        }
        let loosened = self.partial.as_ref().filter(|_| goal.has_threads).or(self.loose.as_ref()).map(|loose| {
            self.searching(loose, goal, |chooser| {
                let source = chooser.search.source().ok_or(Setback::Shapeless)?;
                let worthwhile =
                    Model { has_threads: false, ..chooser.model }.cycles(source.tree(), &[]) / WORTHWHILE_LOOSENING;
                chooser.best(if self.options.force { goal.most_cycles } else { goal.most_cycles.min(worthwhile) })
            })
        });
        match loosened.map(|offer| offer.map_err(Setback::of_search)) {
            Some(Ok(Some(offer))) if !offer.schedule.tree.has_source_loops(&offer.schedule.model) => Ok(Some(offer)),
            Some(Err(setback)) if setback.is_internal() => Err(setback),
            _ => {
                self.searching(&self.source, goal, |chooser| chooser.best(goal.most_cycles)).map_err(Setback::of_search)
            }
        }
    }

    /// The best schedule over blocks of pivots, if the nest has a pivot row that is also overwritten.
    pub fn search_in_blocks(&self, goal: Goal) -> Result<Option<Offer>, Setback> {
        let size = self.options.tile_size.map_or(PIVOTS_IN_A_BLOCK, i64::from).min(Block::LARGEST);
        let Some(blocked) = Start::blocked(&self.source.scop, size, goal.solver)? else { return Ok(None) };
        self.searching(&blocked, goal, |chooser| chooser.best(goal.most_cycles))
    }

    /// Whole lines side by side, where they share scratch arrays or take several sweeps, or the search has run out of budget.
    pub fn abreast(&self, goal: Goal, is_search_cut_short: bool) -> Vec<Offer> {
        let solves_lines = self.source.solves_lines();
        let expanded = Start::expanded(&self.source.scop, solves_lines, goal.solver);
        let is_wanted = is_search_cut_short || solves_lines;
        let Some(start) = expanded.as_ref().or(is_wanted.then_some(&self.source)) else { return Vec::new() };
        let most_registers = if nodes(&self.source.scop) <= MOST_DOUBLED_NODES { 2 } else { 1 };
        self.searching(start, goal, |chooser| {
            let drafts = (1..=most_registers).map_while(|registers| chooser.search.abreast(registers));
            drafts.filter_map(|it| chooser.finish(chooser.search.idle_sizes(it.tree()).ok()?, it).ok()).collect()
        })
    }

    /// The best schedule at the guessed sizes, or the source's with a note on what has stopped the search.
    pub fn first(&self, target: &Target, has_threads: bool, solver: &Solver) -> Result<Offer, Setback> {
        let sizes = &Guesses::new(&self.source.scop, has_threads);
        let goal = Goal { target, sizes, has_threads, fuses: true, most_cycles: f64::INFINITY, solver };
        let blocked = self.options.force.then(|| self.search_in_blocks(goal).ok().flatten()).flatten();
        let note = match blocked.map_or_else(|| self.search(goal), |offer| Ok(Some(offer))) {
            Ok(Some(offer)) => return Ok(offer),
            Err(setback) if setback.is_internal() => return Err(setback),
            other => other.err(),
        };
        self.unchanged(goal).map(|offer| Offer { schedule: Schedule { note, ..offer.schedule }, ..offer })
    }

    fn searching<T>(&self, start: &Start, goal: Goal, work: impl FnOnce(&Chooser) -> T) -> T {
        let Goal { target, sizes, has_threads, solver, .. } = goal;
        let (model, subject) = (Model::new(&start.scop, target, sizes), &start.subject(target, sizes, solver));
        let model = Model { has_threads, is_cold: self.is_cold, ..model };
        let mut search = Search::new(model, subject, self.options);
        (search.fuses, search.blocks) = (goal.fuses && start.blocks.is_none(), start.blocks);
        search.whim = self.whim;
        work(&Chooser { start, model, search: &search, options: self.options, solver })
    }
}

fn names_of(source: &Scop, arrays: impl IntoIterator<Item = ArrayId>) -> Vec<Name> {
    let names = Names::new(source, source, &Declared::default()).arrays;
    arrays.into_iter().filter_map(|array| names.name(array).cloned()).collect()
}

fn nodes(scop: &Scop) -> usize {
    scop.statements.iter().map(|statement| statement.body.nodes.len()).sum()
}

struct Chooser<'a> {
    start: &'a Start,
    model: Model<'a>,
    search: &'a Search<'a>,
    options: &'a Options,
    solver: &'a Solver,
}

impl Chooser<'_> {
    /// The search's best draft, or the best one that wastes no scans.
    fn best(&self, most_cycles: f64) -> Result<Option<Offer>, Setback> {
        let pays = |draft: &Draft| most_cycles.is_infinite() || self.model.cycles(draft.tree(), &[]) <= most_cycles;
        let Some(mut draft) = self.search.best().filter(pays) else { return Ok(None) };
        let mut is_cut_short = self.search.is_exhausted();
        // Tiles around borders have a great many cases, and the source's order needs some budget if this fails.
        let idle_sizes =
            |draft: &Draft| self.solver.keeping(self.solver.remaining() / 2, || self.search.idle_sizes(draft.tree()));
        let mut idle = idle_sizes(&draft)?;
        if !self.search.are_degenerate(&idle) {
            let dense = self.solver.keeping(self.solver.remaining() / 3, || {
                let dense = self.search.best_dense();
                is_cut_short |= self.search.is_exhausted();
                dense
            });
            let Some(dense) = dense.filter(pays) else { return Ok(None) };
            (idle, draft) = (idle_sizes(&dense)?, dense);
        }
        // Groups that are dense one by one need not be so together.
        if idle.iter().any(|sizes| sizes.contains(&|var| self.model.guesses.value(var)))
            && let Some(plain) = self.search.by_rule().filter(pays)
            && let Some(sizes) = idle_sizes(&plain).ok().filter(|sizes| self.search.are_degenerate(sizes))
        {
            (idle, draft) = (sizes, plain);
        }
        if !Scratch::of(&self.model, draft.tree(), &[]).fits() {
            return Err(Setback::TooMuchScratch);
        }
        let note = is_cut_short.then_some(Setback::Solver(Failure::OverBudget));
        self.finish(idle, draft).map(|offer| Some(Offer { schedule: Schedule { note, ..offer.schedule }, ..offer }))
    }

    fn finish(&self, idle: Vec<Polyhedron>, draft: Draft) -> Result<Offer, Setback> {
        let (start, is_by_isl) = (self.start, self.search.is_by_isl(draft.tree()));
        let lines = match self.model.has_threads {
            true => Threading::new(&self.model, &start.names, self.options).steps(draft),
            false => tidied(draft.into_lines()),
        };
        let subject = start.subject(self.model.target, &start.guesses, self.solver);
        Ok(Offer { schedule: Schedule { is_by_isl, ..realize(&subject, [&start.lines[..], &lines].concat())? }, idle })
    }
}
