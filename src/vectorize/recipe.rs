//! Recipes: the straight-line operations of a plan, each on a scalar or on one vector.

use super::role::Role;
use crate::math::{Affine, Bound, index_type};
use crate::plain::{Intrinsic, Lanes, Location, Scalar};
use crate::scop::{Access, ArrayId, DataOffset, NodeId, Op};

index_type!(ValueId);

/// Recipes in execution order. Values pass between blocks only through slots.
#[derive(Clone, Default, Debug)]
pub struct Block {
    pub recipes: Vec<Recipe>,
}

#[derive(Clone, Debug)]
pub struct Recipe {
    pub kind: Kind,
    pub operands: Vec<ValueId>,
    /// The element type and length of the result, or of what is stored.
    pub ty: Scalar,
    pub lanes: Lanes,
    pub fast_math: u32,
    /// The lanes in which an access touches memory. Until its block is refined, also those in which the source does an
    /// operation that may raise an exception, and those of a slot that lie before the loop's end.
    pub mask: Option<ValueId>,
    /// A scalar condition to branch on. Where it is false, the recipe does not run and its result is zero.
    /// Branches nest where the condition has a condition in turn.
    pub when: Option<ValueId>,
    /// The larger construct that it is a part of.
    pub role: Option<Role>,
    pub location: Option<Location>,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Kind {
    /// An operation of the model, other than an index or an access, on every lane.
    Compute(Op),
    /// A 64-bit scalar.
    Index(Bound),
    /// A call to the vector form of a function.
    Variant(String),
    /// A loop that makes a call for each lane in which the last operand is true; the other lanes are zero.
    RareCall(Op),
    /// Its operand is the data offset, if the access has one.
    Load(Memory),
    /// Its operands are the value and the data offset, if the access has one.
    Store(Memory),
    /// Starts to fetch the line that lies its operand's bytes past this place. Nothing needs to be there.
    Prefetch(Access),
    Read(Slot),
    Write(Slot),
    /// Its real operand, hidden from LLVM's folding and from its vectorizers.
    Fence,
    /// A fence that cannot run before the innermost loop or branch around it is entered.
    Pin,
    /// Whether its condition holds, or did in one of this many iterations before.
    Lately(u32),
    Poison,
    Splat,
    /// The number of each lane.
    Steps,
    /// True in the lanes whose number is less than a signed 64-bit operand. An access with just this mask has lane 0.
    LanesBelow,
    /// The lane of the first operand that the second names.
    Extract,
    /// A vector of its scalar operands.
    Pack,
    /// Lanes of one operand, or of two of one type; `None` makes a poison lane.
    Shuffle(Vec<Option<u32>>),
    /// The last lane of the first operand, then all but the last of the second.
    Splice,
    /// Lane 0 of each operand, then lane 1 of each, and so on.
    Interleave,
    /// Every `factor`th lane, starting at `member`.
    Deinterleave {
        factor: u32,
        member: u32,
    },
    /// An intrinsic that combines lanes, such as `llvm.vector.reduce.add`.
    Reduce(Intrinsic),
}

/// The memory that the lanes of a load or store touch.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Memory {
    /// What lane 0 touches. Its `field` may reach outside the element.
    pub access: Access,
    /// What each further lane adds to each subscript.
    pub slopes: Vec<i64>,
    pub pattern: Pattern,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Pattern {
    /// Each lane follows the one before; a scalar counts as this.
    Consecutive,
    Reversed,
    /// A gather or scatter, with lanes this many bytes apart before the data offset is added.
    Strided(Affine),
    /// Each lane looks its row up in a table. Refining a block leaves none of these.
    Rows,
}

/// A variable that lives in a register. Each type that it is used with makes another variable.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Slot {
    /// The copy of a register array for these lanes, each counted from the start of its piece.
    Register(ArrayId, Vec<i64>),
    /// One of the vectors that stand for a carried value, given by its number, during one phase.
    Partial(usize, usize),
    /// The vector iteration in which each lane of such a vector last selected its value.
    Selected(usize, usize),
    /// A stored value that the next iteration would load again.
    Carried(usize),
}

impl Recipe {
    pub fn is_vector(&self) -> bool {
        self.lanes != Lanes::ONE
    }

    pub fn memory(&self) -> Option<&Memory> {
        if let Kind::Load(memory) | Kind::Store(memory) = &self.kind { Some(memory) } else { None }
    }

    pub fn is_store(&self) -> bool {
        matches!(self.kind, Kind::Store(_))
    }

    /// The data offset of an access.
    pub fn offset(&self) -> Option<ValueId> {
        self.memory().and_then(|memory| memory.access.data_offset).and(self.operands.last().copied())
    }

    /// Whether it must run even if nothing uses its result.
    pub fn has_effect(&self) -> bool {
        matches!(
            self.kind,
            Kind::Store(_) | Kind::Prefetch(_) | Kind::Write(_) | Kind::Compute(Op::Call { sets_errno: true, .. })
        )
    }

    /// Whether its result depends on its inputs alone, and nothing else depends on it.
    pub fn is_pure(&self) -> bool {
        !self.has_effect() && !matches!(self.kind, Kind::Load(_) | Kind::Read(_))
    }

    pub fn may_raise(&self) -> bool {
        matches!(&self.kind, Kind::Compute(op) if op.may_raise(self.ty))
    }

    pub fn inputs(&self) -> impl Iterator<Item = ValueId> + '_ {
        self.operands.iter().copied().chain(self.mask).chain(self.when)
    }

    pub fn renamed(&self, rename: impl Fn(ValueId) -> ValueId) -> Self {
        let mut recipe = self.clone();
        let inputs = recipe.operands.iter_mut().chain(&mut recipe.mask).chain(&mut recipe.when);
        inputs.for_each(|input| *input = rename(*input));
        recipe
    }

    pub fn element_bytes(&self) -> i64 {
        self.ty.bytes()
    }

    /// The lane of this access, perhaps beyond its ends, at which another one like it starts.
    pub fn lanes_to(&self, other: &Self) -> Option<i64> {
        let (mine, theirs) = (self.memory()?, other.memory()?);
        let (a, b) = (&mine.access, &theirs.access);
        let is_alike = (a.array, a.field, &mine.slopes, self.ty, self.lanes)
            == (b.array, b.field, &theirs.slopes, other.ty, other.lanes);
        let dim = mine.slopes.iter().position(|&slope| slope != 0).filter(|_| is_alike)?;
        let lanes = (b.subscripts[dim].constant - a.subscripts[dim].constant) / mine.slopes[dim];
        let mut each = a.subscripts.iter().zip(&b.subscripts).zip(&mine.slopes);
        each.all(|((a, b), slope)| a.terms() == b.terms() && a.constant + slope * lanes == b.constant).then_some(lanes)
    }

    /// Whether two accesses, of which one is a store, may touch the same byte.
    pub fn may_overlap(&self, other: &Self) -> bool {
        let (Some(mine), Some(theirs)) = (self.memory(), other.memory()) else { return false };
        let (a, b) = (&mine.access, &theirs.access);
        if a.array != b.array {
            return false;
        }
        if a.data_offset.is_some() || b.data_offset.is_some() {
            return true;
        }
        if a.field + self.element_bytes() <= b.field || b.field + other.element_bytes() <= a.field {
            return false;
        }
        let span = |recipe: &Self, slope: i64| {
            let last = if recipe.lanes.scalable { i64::from(u32::MAX) } else { i64::from(recipe.lanes.count) - 1 };
            (slope.saturating_mul(last).min(0), slope.saturating_mul(last).max(0))
        };
        // Along a diagonal, all subscripts must meet in the same lanes.
        let slopes = match [mine, theirs].map(|memory| memory.slopes.iter().all(|&slope| slope == 0)) {
            [true, _] => &theirs.slopes[..],
            [_, is_scalar] if is_scalar || mine.slopes == theirs.slopes => &mine.slopes,
            _ => &[],
        };
        let moving = a.subscripts.iter().zip(&b.subscripts).zip(slopes);
        let shifts: Vec<_> = moving
            .filter(|&((a, b), &slope)| slope != 0 && a.terms() == b.terms())
            .map(|((a, b), slope)| (b.constant - a.constant) / slope)
            .collect();
        if shifts.iter().any(|&shift| shift != shifts[0]) {
            return false;
        }
        (0..a.subscripts.len()).all(|dim| {
            let (first, second) = (&a.subscripts[dim], &b.subscripts[dim]);
            if first.terms() != second.terms() {
                return true;
            }
            let gap = second.constant - first.constant;
            let ((my_low, my_high), (low, high)) = (span(self, mine.slopes[dim]), span(other, theirs.slopes[dim]));
            let common = crate::math::gcd(mine.slopes[dim], theirs.slopes[dim]).max(1);
            gap % common == 0 && gap.saturating_add(low) <= my_high && my_low <= gap.saturating_add(high)
        })
    }
}

impl Memory {
    /// Marks an access whose last operand is a data offset.
    pub const OFFSET: DataOffset = DataOffset { node: NodeId(0), range: None, picks_row: false };

    /// Consecutive elements from `access` on. It no longer tells subscripts, so it must not be tested for overlap.
    pub fn run_from(access: Access) -> Self {
        Self { slopes: vec![0; access.subscripts.len()], access, pattern: Pattern::Consecutive }
    }

    /// What one lane touches.
    pub fn lane(&self, lane: u32) -> Access {
        let mut access = self.access.clone();
        for (subscript, slope) in access.subscripts.iter_mut().zip(&self.slopes) {
            subscript.constant += slope * i64::from(lane);
        }
        access
    }
}

impl Block {
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = ValueId> + use<> {
        (0..self.recipes.len()).map(ValueId)
    }

    /// The recipes of some blocks, one after the other.
    pub fn joined(blocks: &[&Self]) -> Self {
        let mut recipes = Vec::new();
        for block in blocks {
            let start = recipes.len();
            recipes.extend(block.recipes.iter().map(|recipe| recipe.renamed(|input| ValueId(start + input.0))));
        }
        Self { recipes }
    }

    /// The conditions of the branches that lead to a recipe with this one, outermost first.
    pub fn branches_to(&self, when: Option<ValueId>) -> Vec<ValueId> {
        let mut path: Vec<_> = std::iter::successors(when, |&condition| self[condition].when).collect();
        path.reverse();
        path
    }

    /// For each recipe, whether it may differ with what memory and registers hold, and not with counters alone.
    pub fn depends_on_data(&self) -> Vec<bool> {
        let mut depends: Vec<bool> = Vec::with_capacity(self.recipes.len());
        for recipe in &self.recipes {
            let is_own = matches!(recipe.kind, Kind::Load(_) | Kind::Read(_) | Kind::Compute(Op::Param(_)));
            depends.push(is_own || recipe.operands.iter().any(|operand| depends[operand.0]));
        }
        depends
    }

    /// The same recipes or some of them, in an order in which each still follows its inputs.
    pub fn reordered(&self, order: impl IntoIterator<Item = ValueId>) -> Self {
        let (mut recipes, mut renamed) = (Vec::with_capacity(self.recipes.len()), vec![None; self.recipes.len()]);
        for id in order {
            recipes.push(self[id].renamed(|input| renamed[input.0].expect("a recipe follows its inputs")));
            renamed[id.0] = Some(ValueId(recipes.len() - 1));
        }
        Self { recipes }
    }

    /// For each recipe, whether it is a root or a root needs it.
    pub fn needed_by(&self, is_root: impl Fn(&Recipe) -> bool) -> Vec<bool> {
        let mut is_needed: Vec<_> = self.recipes.iter().map(is_root).collect();
        for id in self.ids().rev() {
            if is_needed[id.0] {
                self[id].inputs().for_each(|input| is_needed[input.0] = true);
            }
        }
        is_needed
    }

    pub fn without_dead_recipes(self) -> Self {
        let is_needed = self.needed_by(Recipe::has_effect);
        if is_needed.contains(&false) { self.reordered(self.ids().filter(|id| is_needed[id.0])) } else { self }
    }

    /// The recipes that read each recipe.
    pub fn users(&self) -> Vec<Vec<ValueId>> {
        let mut users = vec![Vec::new(); self.recipes.len()];
        for id in self.ids() {
            self[id].inputs().for_each(|input| users[input.0].push(id));
        }
        users
    }
}

impl std::ops::Index<ValueId> for Block {
    type Output = Recipe;
    fn index(&self, id: ValueId) -> &Recipe {
        &self.recipes[id.0]
    }
}
