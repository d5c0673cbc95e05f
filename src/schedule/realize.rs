//! The one way from steps to loops, whoever wrote them: apply, check, lower.

use super::cost::Model;
use super::guess::Guesses;
use super::script::{self, Declared, Effect, Fault, Line, Names, Sizes, Subject, Verb, Version};
use super::tree::Tree;
use super::{Setback, check, dependence, lower, magnitude};
use crate::isl::Solver;
use crate::math::{Constraint, LoopId};
use crate::program::Program;
use crate::scop::Scop;
use crate::target::Target;

#[derive(Clone)]
pub struct Schedule {
    pub program: Program,
    /// The order that was checked, and the statements that it speaks of.
    pub tree: Tree,
    pub model: Scop,
    /// The steps that were applied, the names in them, and what they did.
    pub lines: Vec<Line>,
    pub names: Names,
    pub effects: Vec<Effect>,
    /// Why the search may have missed a better order.
    pub note: Option<Setback>,
    /// Whether the search has this order from isl's scheduler.
    pub is_by_isl: bool,
}

impl Schedule {
    pub fn has_threads(&self) -> bool {
        self.tree.bands().iter().any(|band| band.is_parallel)
    }

    /// What the search makes of it at some sizes.
    pub fn rough_cycles(&self, target: &Target, sizes: &Guesses) -> f64 {
        Model::new(&self.model, target, sizes).resized_cycles(&self.tree)
    }

    /// The cycles of moving data between the caches, at each of some sizes.
    pub fn traffic(&self, target: &Target, sizes: &[Guesses]) -> Vec<f64> {
        sizes.first().map_or_else(Vec::new, |first| Model::new(&self.model, target, first).traffic(&self.tree, sizes))
    }

    /// Makes the guard pass only the sizes for which the last of these versions is the first to hold.
    pub fn restrict(&mut self, versions: &[Version]) -> Result<(), Fault> {
        Sizes { scop: &mut self.program.scop, names: &self.names }.restrict(versions)
    }
}

/// The schedule that one version of a script gives a model of the source.
pub fn follow(
    source: &Scop,
    declared: &Declared,
    lines: &[Line],
    target: &Target,
    solver: &Solver,
) -> Result<Schedule, Setback> {
    let (mut scop, names) = (source.clone(), Names::new(source, source, declared));
    for line in lines.iter().take_while(|line| line.step.is_setting()) {
        scop = line.step.rewrite(&scop, &names, solver).map_err(|fault| line.blame(fault))?.unwrap_or(scop);
    }
    let (names, guesses) = (Names::new(source, &scop, declared), Guesses::new(&scop, false));
    let dependences = dependence::dependences(&scop, solver)?;
    realize(&Subject::new((&scop, &dependences), &names, target, &guesses, solver), lines.to_vec())
}

/// The subject's model is what the settings among `lines` have left.
pub(super) fn realize(subject: &Subject, lines: Vec<Line>) -> Result<Schedule, Setback> {
    let subject = subject.strict();
    let Subject { scop, dependences, names, target, solver, .. } = subject;
    let tree = script::apply(&subject, &lines)?;
    check::check(scop, dependences, &tree, solver).map_err(|fault| fault.setback(scop, dependences))?;

    let (mut extended, mut threads) = (scop.clone(), Vec::new());
    for (band, condition, at) in subject.threads.take() {
        let constraint = condition.map_or(Ok(Constraint::at_most(0, 0)), |condition| {
            let constraint = Sizes { scop: &mut extended, names }.constraint(&condition);
            constraint.map_err(|fault: Fault| fault.blaming(at, &format_args!("when {condition}")))
        });
        threads.push((band, constraint?));
    }
    // The search may have guessed other sizes, but the loops must follow from the script alone.
    let guesses = &Guesses::new(scop, false);
    let model = Model::new(scop, target, guesses);
    let mut program = lower::lower(extended, &tree, &threads, &model, solver)?;
    magnitude::rule_out_overflow(&mut program)?;

    let mut effects = subject.effects.take();
    effects.extend(reordering(scop, &tree));
    effects.sort_by_key(|effect| effect.verb);
    Ok(Schedule {
        program,
        model: scop.clone(),
        tree,
        lines,
        names: names.clone(),
        effects,
        note: None,
        is_by_isl: false,
    })
}

/// No single step decides the order of a statement's loops. The statements further out mostly follow the deepest.
fn reordering(scop: &Scop, tree: &Tree) -> Option<Effect> {
    let orders = scop.statement_ids().map(|own| (&scop[own].loops, tree.loop_order(own)));
    let changed = orders.filter(|(old, new)| new != *old && new.len() == old.len());
    let (old, new) = changed.min_by_key(|(old, _)| std::cmp::Reverse(old.len()))?;
    let names = |loops: &[LoopId]| loops.iter().map(|&own| &*scop[own].name).collect::<Vec<_>>().join(" ");
    let sentence = format!("reordered the loops from {} to {}", names(old), names(&new));
    Some(Effect { verb: Verb::Reordered, subject: names(&new), counter: None, sentence })
}
