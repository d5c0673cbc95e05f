//! Chooses the loops that run on threads.

use super::cost::{Model, WAVEFRONT_TILES};
use super::script::steps::{Parallel, Wavefront};
use super::script::{Draft, Expr, Line, Names, Step, insert_after, tidied};
use super::tree::{Band, BandKind, Tree};
use super::{work, workers};
use crate::math::Coord;
use crate::options::Options;

/// One execution of a parallel loop must take as long on one thread as starting threads this many times.
const WORTHWHILE_FORKS: f64 = 8.0;
/// A wavefront starts threads once for each diagonal.
const WAVEFRONT_FORKS: f64 = 50.0 * WORTHWHILE_FORKS;
/// With fewer iterations than this, threads finish unevenly, so a loop further in is preferred.
const PLENTY_OF_ITERATIONS: f64 = 24.0;
/// Threads take work in this many pieces, so that neighbouring rows mostly stay with one thread.
const PIECES: f64 = 32.0;

pub struct Threading<'a> {
    model: &'a Model<'a>,
    names: &'a Names,
    options: &'a Options,
    /// Each step, and the band that it follows.
    found: Vec<(Step, Coord)>,
}

impl<'a> Threading<'a> {
    pub fn new(model: &'a Model<'a>, names: &'a Names, options: &'a Options) -> Self {
        Self { model, names, options, found: Vec::new() }
    }

    /// A draft's steps, with those for threads if the options ask for them.
    pub fn steps(mut self, draft: Draft) -> Vec<Line> {
        if self.options.parallel {
            self.visit(draft.tree(), &mut Vec::new());
        }
        let mut lines = draft.into_lines();
        self.found.iter().for_each(|(step, band)| insert_after(&mut lines, *band, step));
        tidied(lines)
    }

    /// Finds the outermost worthwhile loop on each path; returns whether there was any.
    fn visit(&mut self, tree: &Tree, enclosing: &mut Vec<Band>) -> bool {
        let Tree::Band(band, body) = tree else {
            return tree.children().iter().fold(false, |any, child| self.visit(child, enclosing) | any);
        };
        if !workers::may_run_all(self.model.scop, tree) {
            return !band.is_strip() && self.visit_inside(band, body, enclosing);
        }
        let ((cycles, trips), is_forced) = (self.model.band_size(tree, enclosing), self.options.force);
        let forks = cycles / self.model.fork_cycles();
        if !band.is_independent && (is_forced || forks >= WAVEFRONT_FORKS) && self.wavefront(tree, enclosing, forks) {
            return true;
        }
        let is_possible = band.is_independent && (is_forced || (forks >= WORTHWHILE_FORKS && trips >= 1.9));
        let is_preferred = is_possible && (trips >= PLENTY_OF_ITERATIONS || is_forced);
        let may_be_inside = !is_preferred && !band.is_strip() && (is_forced || forks >= WORTHWHILE_FORKS);
        if may_be_inside && self.visit_inside(band, body, enclosing) {
            return true;
        }
        if !is_possible {
            return false;
        }

        let steps = if is_forced { 2 } else { (trips / PIECES).ceil() as i64 };
        let is_plain_loop = matches!(band.kind, BandKind::Serial | BandKind::Tile);
        // Whole vectors go to each thread.
        let unit = if matches!(band.kind, BandKind::Innermost { .. }) { 64 } else { band.step };
        let pieces =
            (!is_plain_loop || (steps > 1 && !is_forced)).then(|| (steps * band.step + unit - 1) / unit * unit);
        let (name, condition) = (band.name(self.model.scop, self.names), self.condition(tree, enclosing, forks));
        self.found.push((Parallel { name, pieces, condition }.into(), band.coord));
        true
    }

    fn visit_inside(&mut self, band: &Band, body: &Tree, enclosing: &mut Vec<Band>) -> bool {
        enclosing.push(band.clone());
        let is_inside = self.visit(body, enclosing);
        enclosing.pop();
        is_inside
    }

    fn wavefront(&mut self, tree: &Tree, enclosing: &[Band], forks: f64) -> bool {
        let Tree::Band(down, body) = tree else { return false };
        let Tree::Band(across, _) = &**body else { return false };
        let [first, second] = [down, across].map(|band| band.name(self.model.scop, self.names));
        if !across.is_permutable || first == second {
            return false;
        }
        let trips = self.model.band_size(body, &[enclosing, std::slice::from_ref(down)].concat()).1;
        let width = Some(across.step * (trips / WAVEFRONT_TILES).round().max(1.0) as i64);
        let condition = self.condition(tree, enclosing, forks * WORTHWHILE_FORKS / WAVEFRONT_FORKS);
        let step = Wavefront { down: first, across: second, width, condition };
        self.found.push((step.into(), across.coord));
        true
    }

    fn condition(&self, band: &Tree, enclosing: &[Band], forks: f64) -> Option<Expr> {
        let ((statement, shape), scop) = (work::hottest(band).filter(|_| !self.options.force)?, self.model.scop);
        let cap = |counter| {
            (counter, enclosing.iter().filter_map(|band| band.reach(statement, counter)).min().unwrap_or(i64::MAX))
        };
        let caps: Vec<_> = scop[statement].loops.iter().copied().map(cap).collect();
        let instances: f64 = caps.iter().map(|&(counter, cap)| shape.length(counter).min(cap as f64)).product();
        work::enough(scop, self.names, statement, &caps, instances * WORTHWHILE_FORKS / forks)
    }
}
