//! The scratch that lowering will lay out for a tree, and what it costs to count on that much.
//!
//! At sizes whose scratch exceeds `MOST_SCRATCH_BYTES` the original loops run, and all gain is lost.

use super::Model;
use crate::math::{Affine, LoopId, Var};
use crate::schedule::guess::differences;
use crate::schedule::lifetime::{copy_counters, divides_copies, holds_copies, lifetime, rolling_window};
use crate::schedule::operands::depends_on;
use crate::schedule::tree::{Band, Tree};
use crate::scop::{Access, ArrayId, StmtId, Storage};
use crate::target::MOST_SCRATCH_BYTES;

/// A large problem has one loop this many times as long as guessed.
const LONGEST_GROWTH: f64 = 32.0;
/// The same for a row of one of the program's own arrays, whose other sides take memory too.
const ROW_GROWTH: f64 = 8.0;
/// The same for each other loop, and for the loops of a pack, which fills a cache at the guessed sizes by design.
const OTHER_GROWTH: f64 = 4.0;
/// The factor on a tree's cycles where its scratch fails at some size. It grows as that size falls.
const GROWING_RISK: f64 = 1.15;
/// A variable that takes this share of the limit leaves too little for the others.
const BULKY_SHARE: f64 = 0.25;

#[derive(Default)]
pub struct Scratch {
    guessed_bytes: f64,
    /// On a large problem.
    large_bytes: f64,
    /// The variables whose copies grow with the problem, or are very many.
    pub bulky: Vec<ArrayId>,
}

/// One dimension of a buffer.
struct Length {
    guessed: f64,
    grows: bool,
}

impl Scratch {
    /// Counts the variables that only this tree uses.
    pub fn of(model: &Model, tree: &Tree, enclosing: &[Band]) -> Self {
        let (scop, mut scratch) = (model.scop, Self::default());
        let inside = tree.statements();
        let accesses = |statement: StmtId| scop[statement].body.accesses().map(move |(_, access)| (statement, access));
        let mut uses: Vec<_> = scop.statement_ids().flat_map(accesses).collect();
        uses.retain(|(_, access)| matches!(scop[access.array].storage, Storage::Variable(_)));
        uses.sort_by_key(|(_, access)| access.array);
        for uses in uses.chunk_by(|a, b| a.1.array == b.1.array) {
            if !uses[0].1.subscripts.is_empty() && uses.iter().all(|(user, _)| inside.contains(user)) {
                scratch.add_variable(model, uses, tree, enclosing.iter().collect());
            }
        }
        scratch.add_packs(model, tree, &mut enclosing.iter().collect());
        scratch
    }

    pub fn fits(&self) -> bool {
        self.guessed_bytes <= MOST_SCRATCH_BYTES as f64
    }

    /// A factor on the tree's cycles, for the runs that it would leave to the original loops.
    pub fn risk(&self) -> f64 {
        let excess = (self.large_bytes / MOST_SCRATCH_BYTES as f64).max(1.0);
        match self.fits() {
            true if self.large_bytes > self.guessed_bytes => GROWING_RISK * excess,
            true => 1.0,
            false => LONGEST_GROWTH * excess,
        }
    }

    /// Returns the buffer's bytes, or infinity if they grow with the problem.
    fn add(&mut self, element_bytes: i64, lengths: &[Length], growth: f64) -> f64 {
        let guessed = lengths.iter().fold(element_bytes as f64, |bytes, length| bytes * length.guessed);
        let growing = lengths.iter().filter(|length| length.grows).count() as i32;
        self.guessed_bytes += guessed;
        self.large_bytes += guessed * if growing == 0 { 1.0 } else { growth * OTHER_GROWTH.powi(growing - 1) };
        if growing == 0 { guessed } else { f64::INFINITY }
    }

    fn add_variable<'t>(
        &mut self,
        model: &Model,
        uses: &[(StmtId, &Access)],
        tree: &'t Tree,
        mut above: Vec<&'t Band>,
    ) {
        let mut users: Vec<_> = uses.iter().map(|&(user, _)| user).collect();
        users.dedup();
        let (counters, (user, access)) = (copy_counters(uses), uses[0]);
        let mut alive = None;
        match above.iter().position(|band| !holds_copies(band, &counters, &users)) {
            Some(outlived) => above.truncate(outlived),
            None => {
                let (inner, below) = lifetime(tree, &counters, &users);
                above.extend(inner);
                alive = Some(below);
                if divides_copies(below, &counters, &users) {
                    for side in below.children() {
                        let own: Vec<_> = uses.iter().copied().filter(|&(user, _)| side.contains(user)).collect();
                        if !own.is_empty() {
                            self.add_variable(model, &own, side, above.clone());
                        }
                    }
                    return;
                }
            }
        }
        let copies = counters.iter().map(|&counter| counter_length(model, user, counter, &above));
        let elements = (counters.len()..access.subscripts.len()).filter_map(|dim| {
            if let Some(rows) = alive.and_then(|below| rolling_window(below, uses, dim)) {
                return Some(Length { guessed: rows as f64, grows: false });
            }
            let lengths = uses.iter().map(|&(user, access)| span(model, user, &access.subscripts[dim]));
            lengths.max_by(|a, b| a.guessed.total_cmp(&b.guessed))
        });
        let growth = if counters.len() < access.subscripts.len() { ROW_GROWTH } else { LONGEST_GROWTH };
        let bytes =
            self.add(model.scop[access.array].element_bytes, &copies.chain(elements).collect::<Vec<_>>(), growth);
        self.bulky.extend((bytes > BULKY_SHARE * MOST_SCRATCH_BYTES as f64).then_some(access.array));
    }

    fn add_packs<'t>(&mut self, model: &Model, tree: &'t Tree, above: &mut Vec<&'t Band>) {
        let depth = above.len();
        match tree {
            Tree::Band(band, _) => above.push(band),
            Tree::Pack(operands, _) => {
                for &(user, operand) in operands {
                    let statement = &model.scop[user];
                    let moving =
                        statement.loops.iter().filter(|&&own| depends_on(&statement.body, Some(own))[operand.0]);
                    let lengths: Vec<_> = moving.map(|&counter| counter_length(model, user, counter, above)).collect();
                    self.add(statement.body[operand].bytes(), &lengths, OTHER_GROWTH);
                }
            }
            _ => {}
        }
        tree.children().iter().for_each(|child| self.add_packs(model, child, above));
        above.truncate(depth);
    }
}

/// The values that a counter takes while the bands `above` stay in one iteration.
fn counter_length(model: &Model, user: StmtId, counter: LoopId, above: &[&Band]) -> Length {
    let is_straight = |band: &&&Band| band.fixes_position() || band.axis.position(user).terms().len() == 1;
    match above.iter().filter(is_straight).filter_map(|band| band.reach(user, counter)).min() {
        Some(step) => Length { guessed: step as f64, grows: false },
        None => span(model, user, &Var::Iter(counter).into()),
    }
}

fn span(model: &Model, user: StmtId, value: &Affine) -> Length {
    let (lowers, uppers) = model.scop[user].domain.range(value, &Var::is_param);
    let spans = differences(&uppers, &lowers);
    let guessed = spans.iter().map(|span| span.evaluate(&|var| model.guesses.value(var))).min().unwrap_or(0).max(0);
    let is_limit = |span: &Affine| span.as_constant().is_some_and(|span| span <= guessed.saturating_mul(2));
    Length { guessed: guessed as f64 + 1.0, grows: !spans.iter().any(is_limit) }
}
