//! Integer sums along rows, where each lane has a row of its own.
//!
//! Transposing the rows would take several shuffles for each term. Integers add in any order, so each row's terms are
//! computed as one vector instead, with the target's dot product where that fits, and only their sums are transposed.

use rustc_hash::FxHashMap;

use super::access::distance;
use super::draft::Draft;
use super::role::Role;
use super::{Block, Kind, Pattern, Recipe, ValueId};
use crate::plain::{Intrinsic, Lanes, Scalar};
use crate::scop::{Binary, Cast, Op, Scop};
use crate::target::Target;

const DEEPEST_TERM: u32 = 8;
const FEWEST_TERMS: usize = 4;
const MOST_TERMS: usize = 64;
/// Shuffles within this many bytes are the cheapest.
const SEGMENT_BYTES: i64 = 16;

/// Terms that are one expression over the consecutive elements of some rows.
type Run = Vec<ValueId>;

struct Summer<'a> {
    block: &'a Block,
    users: Vec<Vec<ValueId>>,
    scop: &'a Scop,
    target: &'a Target,
    /// For each recipe so far, what stands for it in the new block.
    renamed: Vec<ValueId>,
    /// The loads that all rows share.
    shared: FxHashMap<Run, ValueId>,
}

fn is_sum(recipe: &Recipe) -> bool {
    recipe.kind == Kind::Compute(Op::Binary(Binary::Add)) && recipe.is_vector() && recipe.when.is_none()
}

fn is_across_rows(recipe: &Recipe) -> bool {
    matches!(&recipe.kind, Kind::Load(memory) if matches!(memory.pattern, Pattern::Strided(_) | Pattern::Rows))
}

/// Nothing if the block has no such sum.
pub fn along_rows(block: &Block, scop: &Scop, target: &Target) -> Option<Block> {
    let loads =
        block.recipes.iter().filter(|it| is_across_rows(it) && it.ty.int_bits().is_some() && !it.lanes.scalable);
    (loads.count() >= FEWEST_TERMS).then_some(())?;
    let block = &without_overwritten_slots(block).without_dead_recipes();
    let (renamed, shared) = Default::default();
    let mut summer = Summer { block, users: block.users(), scop, target, renamed, shared };
    let (mut draft, mut is_changed) = (Draft::default(), false);
    draft.rewrite(block, |draft, id, recipe| {
        let sum = summer.sum(draft, id);
        is_changed |= sum.is_some();
        summer.renamed.push(sum.unwrap_or_else(|| draft.push(recipe)));
        summer.renamed[id.0]
    });
    is_changed.then(|| draft.finish().without_dead_recipes())
}

/// Each unrolled iteration writes its partial sum to the slot.
fn without_overwritten_slots(block: &Block) -> Block {
    let is_overwritten = |id: &ValueId| {
        let (own, Kind::Write(slot)) = (&block[*id], &block[*id].kind) else { return false };
        let mut later = block.recipes[id.0 + 1..].iter();
        let next = later.find(|it| matches!(&it.kind, Kind::Read(other) | Kind::Write(other) if other == slot));
        next.is_some_and(|it| (&it.kind, it.ty, it.lanes, it.when) == (&own.kind, own.ty, own.lanes, None))
    };
    block.reordered(block.ids().filter(|id| !is_overwritten(id)))
}

impl Summer<'_> {
    /// Whether it serves only as a part of a larger sum.
    fn is_partial(&self, id: ValueId) -> bool {
        is_sum(&self.block[id]) && matches!(self.users[id.0][..], [user] if is_sum(&self.block[user]))
    }

    fn sum(&mut self, draft: &mut Draft, root: ValueId) -> Option<ValueId> {
        let lanes = self.block[root].lanes;
        (is_sum(&self.block[root]) && !self.is_partial(root) && !lanes.scalable && lanes.count.is_power_of_two())
            .then_some(())?;
        let (mut pending, mut terms) = (self.block[root].operands.clone(), Vec::new());
        while let Some(next) = pending.pop() {
            if self.is_partial(next) { pending.extend(&self.block[next].operands) } else { terms.push(next) }
        }
        let (mut runs, mut others) = (Vec::new(), Vec::new());
        while let Some(&seed) = terms.first() {
            let run = self.run_with(seed, &terms);
            for term in &run {
                terms.remove(terms.iter().position(|other| other == term)?);
            }
            let is_worthwhile =
                run.len() >= FEWEST_TERMS.max(lanes.count as usize) && self.is_regular(&run, DEEPEST_TERM);
            if is_worthwhile { runs.push(run) } else { others.extend(run) }
        }
        let sums = (!runs.is_empty()).then(|| self.transposed(draft, &runs, 0, lanes.count))?;
        Some(others.into_iter().fold(sums, |sum, term| draft.binary(Binary::Add, sum, self.renamed[term.0])))
    }

    /// The operations of a term, and its first load across rows.
    fn outline(&self, id: ValueId, depth: u32, operations: &mut Vec<Op>) -> Option<ValueId> {
        let recipe = &self.block[id];
        if let Kind::Compute(op) = &recipe.kind {
            operations.push(op.clone());
        }
        let operands = recipe.operands.iter().filter(|_| depth > 0);
        let loads: Vec<_> = operands.filter_map(|&operand| self.outline(operand, depth - 1, operations)).collect();
        is_across_rows(recipe).then_some(id).or(loads.first().copied())
    }

    /// A power of two of the terms that look like `seed`, from the one whose elements come first on. It has one at least.
    fn run_with(&self, seed: ValueId, terms: &[ValueId]) -> Run {
        let outline = |term| {
            let mut operations = Vec::new();
            self.outline(term, DEEPEST_TERM, &mut operations).map(|load| (operations, load))
        };
        let Some((operations, load)) = outline(seed) else { return vec![seed] };
        let position = |term| Some((self.position(load, outline(term).filter(|it| it.0 == operations)?.1)?, term));
        let mut kin: Vec<_> = terms.iter().copied().filter_map(position).collect();
        kin.sort();
        kin.dedup_by_key(|it| it.0);
        let length = kin.iter().zip(0..).take_while(|(it, at)| it.0 == kin[0].0 + at).count();
        let Some(log) = length.min(MOST_TERMS).checked_ilog2() else { return vec![seed] };
        kin[..1 << log].iter().map(|it| it.1).collect()
    }

    /// How many elements after one load another lies, if the two are alike otherwise.
    fn position(&self, first: ValueId, second: ValueId) -> Option<i64> {
        let (first, second) = (&self.block[first], &self.block[second]);
        let (from, to) = (first.memory()?, second.memory()?);
        let is_alike = (from.access.array, &from.slopes, first.mask) == (to.access.array, &to.slopes, second.mask);
        let pairs = to.access.subscripts.iter().zip(&from.access.subscripts).filter(|_| is_alike);
        let steps: Vec<_> = pairs.map(|(to, from)| (to - from).as_constant()).collect::<Option<_>>()?;
        let bytes =
            distance(&self.scop[from.access.array], &steps)?.as_constant()? + to.access.field - from.access.field;
        (is_alike && bytes % first.element_bytes() == 0).then(|| bytes / first.element_bytes())
    }

    fn operands(&self, run: &[ValueId]) -> Vec<Run> {
        let nth = |at: usize| run.iter().map(|&id| self.block[id].operands[at]).collect();
        (0..self.block[run[0]].operands.len()).map(nth).collect()
    }

    /// Whether the values are all one, or one harmless operation on such runs, or loads of consecutive elements that can
    /// wait for the sum. The source does each of those loads, so a row's vector touches nothing else.
    fn is_regular(&self, run: &[ValueId], depth: u32) -> bool {
        use {Binary::*, Intrinsic::*};
        let first = &self.block[run[0]];
        let each = || run.iter().map(|&id| &self.block[id]);
        if run.iter().all(|&id| id == run[0]) {
            return first.when.is_none();
        }
        let is_alike = |it: &Recipe| (it.ty, it.lanes, it.when) == (first.ty, first.lanes, None);
        if depth == 0 || first.ty.int_bits().is_none() || !each().all(is_alike) {
            return false;
        }
        match &first.kind {
            Kind::Load(memory) => {
                let mut stores = self.block.recipes.iter().filter(|it| it.is_store()).filter_map(Recipe::memory);
                let has_rows =
                    |mask: ValueId| self.block[mask].kind == Kind::LanesBelow && memory.pattern != Pattern::Rows;
                (is_across_rows(first) || !first.is_vector())
                    && first.ty.is_packed()
                    && first.mask.is_none_or(has_rows)
                    && stores.all(|store| store.access.array != memory.access.array)
                    && each().all(|it| matches!(it.kind, Kind::Load(_)) && it.offset().is_none())
                    && run.iter().zip(0..).all(|(&id, at)| self.position(run[0], id) == Some(at))
            }
            Kind::Splat
            | Kind::Compute(
                Op::Cast(Cast::SExt | Cast::ZExt | Cast::Trunc)
                | Op::Binary(Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr)
                | Op::Intrinsic(Abs | SMin | SMax | UMin | UMax)
                | Op::Compare(_)
                | Op::Select,
            ) => {
                each().all(|it| it.kind == first.kind)
                    && self.operands(run).iter().all(|operands| self.is_regular(operands, depth - 1))
            }
            _ => false,
        }
    }

    /// The values of a run in one lane, side by side; a scalar if they are all one.
    fn row(&mut self, draft: &mut Draft, run: &[ValueId], lane: u32) -> ValueId {
        let (first, lanes) = (self.renamed[run[0].0], Lanes::fixed(run.len() as u32));
        if run.iter().all(|&id| id == run[0]) {
            return draft.lane(first, lane);
        }
        let recipe = draft[first].clone();
        match &recipe.kind {
            Kind::Load(memory) if recipe.is_vector() => draft.row(&recipe, memory, lane, lanes, None),
            Kind::Load(memory) => {
                *self.shared.entry(run.to_vec()).or_insert_with(|| draft.row(&recipe, memory, 0, lanes, None))
            }
            kind => {
                let operands: Vec<_> = self.operands(run).iter().map(|own| self.row(draft, own, lane)).collect();
                if let Kind::Compute(op) = kind { draft.compute(op.clone(), &operands, recipe.ty) } else { operands[0] }
            }
        }
    }

    /// A vector of the sum's own width whose lanes add up to the terms of one row.
    fn folded(&mut self, draft: &mut Draft, run: &[ValueId], lane: u32) -> ValueId {
        let lanes = self.block[run[0]].lanes;
        let mut sums = self.dot_product(draft, run, lane).unwrap_or_else(|| self.row(draft, run, lane));
        while draft[sums].lanes != lanes {
            let half = draft[sums].lanes.count / 2;
            let [low, high] = [0, half].map(|start| draft.pick(&[sums], start..start + half));
            sums = draft.binary(Binary::Add, low, high);
        }
        sums
    }

    /// For products of narrow integers, the sums of neighbours in the form that LLVM makes one instruction of: pairs of
    /// signed words on x86, and fours of bytes on AArch64.
    fn dot_product(&mut self, draft: &mut Draft, run: &[ValueId], lane: u32) -> Option<ValueId> {
        let (block, all) = (self.block, Lanes::fixed(run.len() as u32));
        let Recipe { ref kind, ty, lanes, .. } = block[run[0]];
        let (factor, input) = if self.target.is_x86 { (2, Scalar::Int(16)) } else { (4, Scalar::Int(8)) };
        (*kind == Kind::Compute(Op::Binary(Binary::Mul)) && ty == Scalar::Int(32) && all.count >= factor * lanes.count)
            .then_some(())?;
        let narrow = |mut factors: Run| {
            if block[factors[0]].kind == Kind::Splat {
                factors = self.operands(&factors).remove(0);
            }
            let Kind::Compute(Op::Cast(cast @ (Cast::SExt | Cast::ZExt))) = block[factors[0]].kind else { return None };
            let codes = self.operands(&factors).remove(0);
            let own = &block[codes[0]];
            (own.when.is_none() && (own.ty == Scalar::Int(8) || own.ty == input && cast == Cast::SExt))
                .then_some((cast, codes))
        };
        let codes: Vec<_> = self.operands(run).into_iter().map(narrow).collect::<Option<_>>()?;
        let inputs = [&codes[0], &codes[1]].map(|(cast, codes)| {
            let row = self.row(draft, codes, lane);
            (*cast, draft.cast(*cast, row, input))
        });
        Some(draft.as_part_of(Role::DotProduct, |draft| {
            let [left, right] = inputs.map(|(cast, code)| draft.cast(cast, code, ty));
            let products = draft.binary(Binary::Mul, left, right);
            if !self.target.is_x86 {
                let zero = draft.constant(ty.zero());
                let zero = draft.spread(zero, lanes);
                return draft.make(Kind::Reduce(Intrinsic::PartialReduceAdd), &[zero, products], ty, lanes);
            }
            let [even, odd] = [0, 1].map(|member| draft.deinterleave(products, 2, member, Lanes::fixed(all.count / 2)));
            draft.binary(Binary::Add, even, odd)
        }))
    }

    /// The sums of `count` rows from `first` on. Each doubling of the rows halves the lanes that one row's sum is spread
    /// over: first within each segment of a register, and then across the segments.
    fn transposed(&mut self, draft: &mut Draft, runs: &[Run], first: u32, count: u32) -> ValueId {
        if count == 1 {
            let parts: Vec<_> = runs.iter().map(|run| self.folded(draft, run, first)).collect();
            return parts[1..].iter().fold(parts[0], |sum, &part| draft.binary(Binary::Add, sum, part));
        }
        let halves = [first, first + count / 2].map(|first| self.transposed(draft, runs, first, count / 2));
        let width = draft[halves[0]].lanes.count;
        let segment = ((SEGMENT_BYTES / draft[halves[0]].element_bytes()).max(1) as u32).min(width);
        let (unit, span) = if count <= segment { (1, segment) } else { (segment, width) };
        draft.as_part_of(Role::Transpose, |draft| {
            let even = (0..width).map(|lane| {
                let (start, side, at) = (lane / span * span, lane % span / (span / 2), lane % (span / 2));
                side * width + start + at / unit * 2 * unit + at % unit
            });
            let [even, odd] = [0, unit].map(|shift| draft.pick(&halves, even.clone().map(|pick| pick + shift)));
            draft.binary(Binary::Add, even, odd)
        })
    }
}
