//! Decides which conditions on data get a branch.
//!
//! Work under a mask costs the same however few lanes need it, while the source skips it. So costly work goes behind a test
//! that some lane is set. Cheap work runs always, for scalars too, since no branch predictor can follow all data.

use rustc_hash::{FxHashMap, FxHashSet};

use super::role::Role;
use super::{Block, Kind, Recipe, ValueId, cost, place};
use crate::machine::{Real, Work};
use crate::plain::{Constant, Intrinsic, Lanes, Scalar};
use crate::scop::{Binary, Op};
use crate::target::Target;

/// The cycles that the source spends at least on an iteration that skips the work, for its taken branch. Work that
/// costs each lane less cannot lose.
const SKIPPED_ITERATION: f64 = 1.0;
/// The share of a scalar test's runs that are mispredicted on the worst data.
const WORST_MISSES: f64 = 0.5;
/// A mispredicted test of a vector costs as much as this many of a scalar, since its answer comes late.
const LATE_ANSWER_FACTOR: f64 = 3.5;
const LONGEST_MEMORY: u32 = 3;

/// That some lane of a condition has this value.
type Claim = (ValueId, bool);

struct Brancher<'a> {
    source: &'a Block,
    target: &'a Target,
    users: Vec<Vec<ValueId>>,
    /// What follows from each claim about a condition of the source, that claim first.
    consequences: FxHashMap<Claim, Vec<Claim>>,
    /// The same as pairs of a premise and a consequence.
    implications: FxHashSet<[Claim; 2]>,
    /// The source's recipes with their new conditions, and then those of the new tests.
    block: Block,
    /// The recipes that a test skips already.
    is_skipped: Vec<bool>,
    /// Each claim with the recipes of its new test.
    tests: Vec<(Claim, Vec<ValueId>)>,
}

pub fn skip_idle_work(source: &Block, target: &Target) -> Block {
    let is_data = source.depends_on_data();
    let mut claims: Vec<Claim> = Vec::new();
    for recipe in &source.recipes {
        claims.extend(recipe.mask.into_iter().chain(recipe.when).map(|condition| (condition, true)));
        match recipe.kind {
            Kind::Compute(Op::Select) => claims.extend([true, false].map(|holds| (recipe.operands[0], holds))),
            Kind::Extract | Kind::Reduce(_) if recipe.ty == Scalar::BOOL => claims.push((recipe.operands[0], true)),
            _ => {}
        }
    }
    claims.retain(|&(condition, _)| is_data[condition.0]);
    if claims.is_empty() {
        return source.clone();
    }
    let consequences: FxHashMap<_, _> = claims.iter().map(|&claim| (claim, consequences(source, claim))).collect();
    let mut claims: Vec<_> = consequences.values().map(|all| all[0]).collect();
    claims.sort();
    claims.dedup();
    let (users, block, is_skipped) = (source.users(), source.clone(), vec![false; source.recipes.len()]);
    let implications =
        consequences.iter().flat_map(|(&premise, all)| all.iter().map(move |&it| [premise, it])).collect();
    let mut brancher =
        Brancher { source, target, users, consequences, implications, block, is_skipped, tests: Vec::new() };
    // An inner condition comes after the outer ones that it is made of, and has the first pick.
    claims.into_iter().rev().for_each(|claim| brancher.decide(claim));
    place::inputs_first(&brancher.block)
}

fn consequences(block: &Block, claim: Claim) -> Vec<Claim> {
    let (mut found, mut pending) = (Vec::new(), vec![claim]);
    while let Some((id, holds)) = pending.pop() {
        let Recipe { kind, operands, .. } = &block[id];
        let is = |at: usize, truth: bool| {
            block.as_constant(operands[at]).and_then(Constant::as_int) == Some(-i64::from(truth))
        };
        if *kind == Kind::Compute(Op::Binary(Binary::Xor)) && is(1, true) {
            pending.push((operands[0], !holds));
        } else if !found.contains(&(id, holds)) {
            found.push((id, holds));
            match kind {
                _ if !holds => {}
                Kind::Compute(Op::Select) if is(2, false) => pending.extend([(operands[0], true), (operands[1], true)]),
                Kind::Compute(Op::Select) if is(1, false) => {
                    pending.extend([(operands[0], false), (operands[2], true)])
                }
                Kind::Extract | Kind::Splat | Kind::Reduce(_) => pending.push((operands[0], true)),
                _ => {}
            }
        }
    }
    found
}

impl Brancher<'_> {
    fn implies(&self, premise: Claim, claim: Claim) -> bool {
        self.implications.contains(&[premise, claim])
    }

    /// Whether a condition says just what the claim does.
    fn states(&self, condition: ValueId, claim: Claim) -> bool {
        self.consequences.get(&(condition, true)).is_some_and(|all| all[0] == claim)
    }

    /// The recipes that nothing needs unless the claim holds, and the narrower conditions, which are false otherwise.
    fn idle_without(&self, claim: Claim) -> Vec<bool> {
        let mut is_idle = vec![false; self.source.recipes.len()];
        for id in self.source.ids().rev().filter(|&id| id != claim.0 && !self.states(id, claim)) {
            let (recipe, users) = (&self.source[id], &self.users[id.0]);
            let is_arm = |user: &Recipe| {
                let [condition, then, otherwise] = user.operands[..] else { return false };
                let is_only = |arm, other, holds| {
                    arm == id && other != id && condition != id && self.implies((condition, holds), claim)
                };
                user.kind == Kind::Compute(Op::Select)
                    && (is_only(then, otherwise, true) || is_only(otherwise, then, false))
            };
            let is_condition = || users.iter().any(|&user| self.source[user].when == Some(id));
            // What may raise has a condition of its own, or else the source does not branch around it either.
            let is_movable = recipe.is_pure() && !recipe.operands.is_empty() && !recipe.may_raise();
            is_idle[id.0] = recipe.mask.into_iter().chain(recipe.when).any(|own| self.implies((own, true), claim))
                || is_movable
                    && (is_condition() && self.implies((id, true), claim)
                        || users.iter().all(|&user| is_idle[user.0] || is_arm(&self.source[user])));
        }
        is_idle
    }

    fn work(&self, id: ValueId) -> Work {
        let recipe = &self.source[id];
        let is_by_lane = recipe.memory().filter(|_| recipe.mask.is_some()).is_some_and(|memory| {
            let legal = self.target.legal_accesses(recipe.ty, recipe.lanes, memory.access.align);
            !(legal.masked_load && legal.masked_store)
        });
        let branches =
            if is_by_lane { f64::from(recipe.lanes.count) } else { f64::from(u8::from(recipe.when.is_some())) };
        let work = cost::recipe_work(self.source, id, self.target);
        if recipe.real().is_some() { work } else { work + self.target.prices.branch() * branches }
    }

    fn decide(&mut self, claim: Claim) {
        let (source, lanes) = (self.source, self.source[claim.0].lanes);
        let behind: Vec<_> =
            source.ids().filter(|&id| source[id].when.is_some_and(|when| self.states(when, claim))).collect();
        let needs_branch =
            |&id: &ValueId| source[id].is_vector() || matches!(source[id].real(), None | Some(Real::Library));
        // A test of what is skipped itself could come to depend on the work that it skips.
        if self.is_skipped[claim.0.0] {
            return;
        }
        let is_idle = self.idle_without(claim);
        let idle: Vec<_> = source.ids().filter(|id| is_idle[id.0]).collect();
        let least = match lanes {
            Lanes::ONE => WORST_MISSES * self.target.prices.misprediction(),
            _ => SKIPPED_ITERATION * f64::from(self.target.likely_lanes(lanes).max(4)),
        };
        // A lane's own branch is still tested, so the work behind that counts for the vector's.
        let is_open = |id: &&ValueId| {
            let is_by_lane = |when| {
                lanes != Lanes::ONE
                    && self
                        .consequences
                        .get(&(when, true))
                        .is_some_and(|all| all.iter().any(|&(condition, _)| source[condition].kind == Kind::Extract))
            };
            !self.is_skipped[id.0] || source[**id].when.is_some_and(is_by_lane)
        };
        let work = idle.iter().filter(is_open).map(|&id| self.work(id)).sum::<Work>().cycles();
        if !behind.iter().any(needs_branch) && work <= least {
            for id in behind {
                let recipe = &mut self.block.recipes[id.0];
                recipe.mask = recipe.when.take();
            }
            return;
        }

        let inner = self.tests.iter().filter(|(inner, _)| is_idle[inner.0.0] || self.implies(*inner, claim));
        let inner: Vec<_> = inner.flat_map(|(_, recipes)| recipes).copied().collect();
        let test = behind.first().and_then(|&id| source[id].when).unwrap_or_else(|| self.test(claim, work));
        for &id in idle.iter().chain(&inner) {
            self.block.recipes[id.0].when.get_or_insert(test);
        }
        idle.iter().for_each(|id| self.is_skipped[id.0] = true);
    }

    /// Adds the recipes of a test that passes at least where a claim holds.
    ///
    /// Where about every other vector has a lane, an exact test would be mispredicted half of the time. So after each such
    /// vector the work goes on running, for as long as that costs less than one misprediction.
    fn test(&mut self, claim @ (condition, holds): Claim, work: f64) -> ValueId {
        let misprediction = LATE_ANSWER_FACTOR * self.target.prices.misprediction();
        let (like, start) = (&self.source[condition], self.block.recipes.len());
        let mut push = |kind, operands: &[ValueId], lanes| {
            let (operands, role) = (operands.to_vec(), Some(Role::AnyLane));
            self.block.recipes.push(Recipe {
                kind,
                operands,
                lanes,
                fast_math: 0,
                mask: None,
                when: None,
                role,
                ..*like
            });
            ValueId(self.block.recipes.len() - 1)
        };
        // The condition of a select may be poison where nothing uses the result. A mask never is.
        let is_mask = self.users[condition.0].iter().any(|&user| self.source[user].mask == Some(condition));
        let mut value = if is_mask { condition } else { push(Kind::Compute(Op::Freeze), &[condition], like.lanes) };
        if like.is_vector() {
            let reduce = if holds { Intrinsic::ReduceOr } else { Intrinsic::ReduceAnd };
            value = push(Kind::Reduce(reduce), &[value], Lanes::ONE);
        }
        if !holds {
            let always = push(Kind::Compute(Op::Constant(like.ty.all_ones())), &[], Lanes::ONE);
            value = push(Kind::Compute(Op::Binary(Binary::Xor)), &[value, always], Lanes::ONE);
        }
        let iterations = ((misprediction / work).round() as u32).min(LONGEST_MEMORY);
        if like.is_vector() && iterations > 0 {
            value = push(Kind::Lately(iterations), &[value], Lanes::ONE);
        }
        let added = (start..self.block.recipes.len()).map(ValueId);
        self.tests.push((claim, added.filter(|&id| !self.block[id].operands.is_empty()).collect()));
        value
    }
}
