//! The nest that steps are applied to, and what they have done to it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::names::Names;
use super::text::expression::Expr;
use super::text::token::At;
use crate::isl::Solver;
use crate::math::{Coord, LoopId};
use crate::schedule::dependence::Dependence;
use crate::schedule::guess::Guesses;
use crate::schedule::scope::Scope;
use crate::schedule::words::loop_text;
use crate::scop::Scop;
use crate::target::Target;

pub struct Subject<'a> {
    pub scop: &'a Scop,
    pub dependences: &'a [Dependence],
    pub names: &'a Names,
    pub target: &'a Target,
    pub guesses: &'a Guesses,
    pub solver: &'a Solver,
    pub root: Rc<Scope>,
    /// Whether each step proves itself legal, and says what it does. The search tries thousands of steps that it has
    /// measured to be legal, so only the script that it settles on is applied strictly.
    pub is_strict: bool,
    next_coord: Cell<usize>,
    pub effects: RefCell<Vec<Effect>>,
    /// For each parallel band, when it has enough work for threads.
    pub threads: RefCell<Vec<(Coord, Option<Expr>, At)>>,
}

/// What one step has done.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Effect {
    pub verb: Verb,
    /// The loop or the array that it is about.
    pub subject: String,
    pub counter: Option<LoopId>,
    pub sentence: String,
}

/// In the order in which a verdict tells them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Verb {
    Distributed,
    Fused,
    Reordered,
    Skewed,
    Tiled,
    Split,
    Peeled,
    Packed,
    Jammed,
    Vectorized,
    Threaded,
}

impl<'a> Subject<'a> {
    pub fn new(
        (scop, dependences): (&'a Scop, &'a [Dependence]),
        names: &'a Names,
        target: &'a Target,
        guesses: &'a Guesses,
        solver: &'a Solver,
    ) -> Self {
        Self::at(Scope::whole(scop, dependences, guesses), (scop, dependences), names, target, guesses, solver)
    }

    /// `root` is the whole nest at the guessed sizes.
    pub fn at(
        root: Scope,
        (scop, dependences): (&'a Scop, &'a [Dependence]),
        names: &'a Names,
        target: &'a Target,
        guesses: &'a Guesses,
        solver: &'a Solver,
    ) -> Self {
        let root = Rc::new(root);
        let (next_coord, effects, threads) = Default::default();
        Self { scop, dependences, names, target, guesses, solver, root, is_strict: false, next_coord, effects, threads }
    }

    /// The same nest before any step.
    pub fn strict(&self) -> Self {
        let (next_coord, effects, threads) = Default::default();
        Self { root: self.root.clone(), is_strict: true, next_coord, effects, threads, ..*self }
    }

    pub fn next_coord(&self) -> Coord {
        Coord(self.next_coord.get())
    }

    pub fn fresh_coord(&self) -> Coord {
        Coord(self.next_coord.replace(self.next_coord.get() + 1))
    }

    /// `sentence` gets the loop in words.
    pub fn tell(&self, verb: Verb, counter: LoopId, sentence: impl FnOnce(&str) -> String) {
        if self.is_strict {
            let (subject, sentence) = (self.scop[counter].name.clone(), sentence(&loop_text(self.scop, counter)));
            self.effects.borrow_mut().push(Effect { verb, subject, counter: Some(counter), sentence });
        }
    }

    /// A script counts as the source does, and the model always upwards.
    pub fn direction(&self, counter: LoopId) -> i64 {
        if self.scop[counter].counts_down { -1 } else { 1 }
    }
}
