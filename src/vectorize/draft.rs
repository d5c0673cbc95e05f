//! Builds a block, computing each pure value once.

use std::hash::{BuildHasher, Hash};
use std::ops::{Index, Range};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::combiner::Combiner;
use super::role::Role;
use super::{Block, Kind, Recipe, Slot, ValueId};
use crate::math::{Affine, Bound};
use crate::plain::{Constant, Lanes, Location, Scalar};
use crate::scop::{Binary, Cast, Comparison, Op};

/// What makes two pure recipes the same value.
fn identity(recipe: &Recipe) -> impl Hash + Eq {
    let Recipe { kind, operands, ty, lanes, fast_math, mask, when, .. } = recipe;
    (kind, operands, ty, lanes, fast_math, mask, when)
}

fn hash(recipe: &Recipe) -> u64 {
    FxBuildHasher.hash_one(identity(recipe))
}

#[derive(Default)]
pub struct Draft {
    block: Block,
    /// The pure recipes, by the hash of their identity.
    known: HashTable<ValueId>,
    /// What new recipes are given.
    pub role: Option<Role>,
    pub location: Option<Location>,
    /// The branch of the recipe that is being rewritten, in which new operations run as well.
    pub when: Option<ValueId>,
    /// Something went lane by lane through a scalable vector, so the block is wrong and must be discarded.
    pub needs_fixed_width: bool,
}

impl Index<ValueId> for Draft {
    type Output = Recipe;
    fn index(&self, id: ValueId) -> &Recipe {
        &self.block[id]
    }
}

impl Draft {
    /// Copies a block, with `change` pushing whatever is to stand for each recipe. That is given with new inputs.
    pub fn rewrite(&mut self, block: &Block, mut change: impl FnMut(&mut Self, ValueId, Recipe) -> ValueId) {
        let mut renamed: Vec<ValueId> = Vec::with_capacity(block.recipes.len());
        let Self { block: own, known, .. } = self;
        own.recipes.reserve(block.recipes.len());
        known.reserve(block.recipes.len(), |&id| hash(&own[id]));
        for id in block.ids() {
            (self.role, self.location) = (block[id].role, block[id].location);
            let recipe = block[id].renamed(|input| renamed[input.0]);
            self.when = recipe.when;
            renamed.push(change(self, id, recipe));
        }
        self.when = None;
    }

    pub fn finish(self) -> Block {
        self.block
    }

    pub fn recipe(&self, kind: Kind, operands: &[ValueId], ty: Scalar, lanes: Lanes) -> Recipe {
        let (operands, role, location) = (operands.to_vec(), self.role, self.location);
        let when = self.when.filter(|_| !operands.is_empty());
        Recipe { kind, operands, ty, lanes, fast_math: 0, mask: None, when, role, location }
    }

    pub fn push(&mut self, recipe: Recipe) -> ValueId {
        let id = ValueId(self.block.recipes.len());
        if recipe.is_pure() {
            let Self { block, known, .. } = self;
            let is_same = |&other: &ValueId| identity(&block[other]) == identity(&recipe);
            let first = *known.entry(hash(&recipe), is_same, |&other| hash(&block[other])).or_insert(id).get();
            if first != id {
                return first;
            }
        }
        self.block.recipes.push(recipe);
        id
    }

    pub fn make(&mut self, kind: Kind, operands: &[ValueId], ty: Scalar, lanes: Lanes) -> ValueId {
        self.push(self.recipe(kind, operands, ty, lanes))
    }

    /// Runs `build` with its recipes marked as parts of `role`.
    pub fn as_part_of<T>(&mut self, role: Role, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.role.replace(role);
        let result = build(self);
        self.role = outer;
        result
    }

    /// The numbers of the lanes, for work that takes them one at a time.
    pub fn each_lane(&mut self, lanes: Lanes) -> Range<u32> {
        self.needs_fixed_width |= lanes.scalable;
        0..lanes.count
    }

    pub fn constant(&mut self, value: Constant) -> ValueId {
        self.make(Kind::Compute(Op::Constant(value)), &[], value.ty, Lanes::ONE)
    }

    pub fn number(&mut self, value: i64) -> ValueId {
        self.constant(Scalar::INDEX.int(value))
    }

    /// The constant in every lane of a value, if there is one.
    pub fn as_constant(&self, id: ValueId) -> Option<Constant> {
        self.block.as_constant(id)
    }

    pub fn bound(&mut self, bound: Bound) -> ValueId {
        match bound {
            Bound::Affine(affine) if affine.terms().is_empty() => self.number(affine.constant),
            _ => self.make(Kind::Index(bound), &[], Scalar::INDEX, Lanes::ONE),
        }
    }

    pub fn affine(&mut self, affine: Affine) -> ValueId {
        self.bound(affine.into())
    }

    pub fn read(&mut self, slot: Slot, ty: Scalar, lanes: Lanes) -> ValueId {
        self.make(Kind::Read(slot), &[], ty, lanes)
    }

    pub fn write(&mut self, slot: Slot, value: ValueId) -> ValueId {
        self.make(Kind::Write(slot), &[value], self[value].ty, self[value].lanes)
    }

    pub fn fence(&mut self, value: ValueId) -> ValueId {
        let Recipe { ty, lanes, .. } = self[value];
        self.make(Kind::Fence, &[value], ty, lanes)
    }

    /// A scalar in every lane; a vector stays as it is.
    pub fn spread(&mut self, value: ValueId, lanes: Lanes) -> ValueId {
        if self[value].lanes == lanes { value } else { self.make(Kind::Splat, &[value], self[value].ty, lanes) }
    }

    pub fn lanes_of(&self, values: &[ValueId]) -> Lanes {
        values.iter().map(|&value| self[value].lanes).find(|&lanes| lanes != Lanes::ONE).unwrap_or(Lanes::ONE)
    }

    /// An operation on scalars and vectors, with the scalars spread unless the operation can take them.
    pub fn operation(&mut self, op: Op, operands: &[ValueId], ty: Scalar) -> Recipe {
        let lanes = self.lanes_of(operands);
        let mut spread = operands.to_vec();
        for (at, operand) in spread.iter_mut().enumerate() {
            let stays = match op {
                Op::Select => at == 0,
                Op::Offset => true,
                Op::Intrinsic(intrinsic) => intrinsic.keeps_scalar(at),
                _ => false,
            };
            if !stays {
                *operand = self.spread(*operand, lanes);
            }
        }
        self.recipe(Kind::Compute(op), &spread, ty, lanes)
    }

    pub fn compute(&mut self, op: Op, operands: &[ValueId], ty: Scalar) -> ValueId {
        let recipe = self.operation(op, operands, ty);
        self.push(recipe)
    }

    pub fn binary(&mut self, op: Binary, left: ValueId, right: ValueId) -> ValueId {
        self.compute(Op::Binary(op), &[left, right], self[left].ty)
    }

    pub fn compare(&mut self, comparison: Comparison, left: ValueId, right: ValueId) -> ValueId {
        self.compute(Op::Compare(comparison), &[left, right], Scalar::BOOL)
    }

    pub fn select(&mut self, condition: ValueId, then: ValueId, otherwise: ValueId) -> ValueId {
        self.compute(Op::Select, &[condition, then, otherwise], self[then].ty)
    }

    pub fn cast(&mut self, cast: Cast, value: ValueId, to: Scalar) -> ValueId {
        if self[value].ty == to { value } else { self.compute(Op::Cast(cast), &[value], to) }
    }

    /// Truncates an integer, or extends it by `extension`.
    pub fn resize(&mut self, value: ValueId, to: Scalar, extension: Cast) -> ValueId {
        self.cast(if to.bits() < self[value].ty.bits() { Cast::Trunc } else { extension }, value, to)
    }

    /// Both conditions. The second may be poison where the first is false.
    pub fn both(&mut self, first: Option<ValueId>, second: Option<ValueId>) -> Option<ValueId> {
        let (Some(first), Some(second)) = (first, second) else { return first.or(second) };
        let never = self.constant(Scalar::BOOL.zero());
        Some(self.select(first, second, never))
    }

    pub fn not(&mut self, condition: ValueId) -> ValueId {
        let always = self.constant(Scalar::BOOL.all_ones());
        self.binary(Binary::Xor, condition, always)
    }

    /// Combines all lanes; a scalar stays as it is.
    pub fn reduce(&mut self, combiner: Combiner, value: ValueId) -> ValueId {
        if !self[value].is_vector() {
            return value;
        }
        self.make(Kind::Reduce(combiner.operations().1), &[value], self[value].ty, Lanes::ONE)
    }

    /// `first`, `first + step` and so on, for integer scalars.
    pub fn sequence(&mut self, first: ValueId, step: ValueId, lanes: Lanes) -> ValueId {
        let mut steps = self.make(Kind::Steps, &[], self[step].ty, lanes);
        if self.as_constant(step).and_then(Constant::as_int) != Some(1) {
            steps = self.binary(Binary::Mul, steps, step);
        }
        self.binary(Binary::Add, first, steps)
    }

    /// One lane of a vector; a scalar stands for all lanes.
    pub fn lane(&mut self, value: ValueId, lane: u32) -> ValueId {
        match self[value].kind {
            _ if !self[value].is_vector() => value,
            Kind::Splat => self[value].operands[0],
            Kind::Pack => self[value].operands[lane as usize],
            _ => {
                let number = self.number(lane.into());
                self.make(Kind::Extract, &[value, number], self[value].ty, Lanes::ONE)
            }
        }
    }

    /// The last lane that `mask` has, or any lane if it has none.
    pub fn last_lane(&mut self, value: ValueId, mask: Option<ValueId>) -> ValueId {
        let lanes = self[value].lanes;
        let number = match mask {
            _ if lanes == Lanes::ONE => return value,
            None => self.affine(super::lane_count(lanes) - 1),
            Some(mask) => {
                let int = Scalar::Int(32);
                let (steps, zero) = (self.make(Kind::Steps, &[], int, lanes), self.constant(int.zero()));
                let numbers = self.select(mask, steps, zero);
                self.reduce(Combiner::UMax, numbers)
            }
        };
        self.make(Kind::Extract, &[value, number], self[value].ty, Lanes::ONE)
    }

    pub fn pack(&mut self, elements: &[ValueId], lanes: Lanes) -> ValueId {
        self.make(Kind::Pack, elements, self[elements[0]].ty, lanes)
    }

    /// A copy of a vector recipe for one lane, which runs only if `mask` has that lane.
    pub fn replica(&mut self, recipe: &Recipe, lane: u32, mask: Option<ValueId>) -> Recipe {
        let is_active = mask.map(|mask| self.lane(mask, lane));
        let when = self.both(recipe.when, is_active);
        let operands = recipe.operands.iter().map(|&operand| self.lane(operand, lane)).collect();
        Recipe { operands, lanes: Lanes::ONE, mask: None, when, role: self.role, ..recipe.clone() }
    }
}

impl Block {
    pub fn as_constant(&self, id: ValueId) -> Option<Constant> {
        match self[id].kind {
            Kind::Compute(Op::Constant(value)) => Some(value),
            Kind::Splat => self.as_constant(self[id].operands[0]),
            _ => None,
        }
    }
}
