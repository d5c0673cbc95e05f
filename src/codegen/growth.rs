//! Bounds the code that a function gains, since the time of LLVM's later passes grows faster than the code does.

use num_rational::Ratio;

use super::{Error, Setting};
use crate::guard::Guard;
use crate::options::DEFAULT_BUDGET;
use crate::target::Target;
use crate::vectorize::{Block, Kind, Plan, Recipe, blocks};

/// The most machine instructions, roughly, in one straight piece of new code, for one nest, and for one function.
const MOST_IN_A_BLOCK: usize = 1500;
const MOST_IN_A_NEST: usize = 6000;
pub const MOST_IN_A_FUNCTION: usize = 20_000;
/// A branch makes blocks and phis, which take LLVM about as long as this many instructions.
const BRANCH: usize = 6;

/// The size of a region's new code, unless it is too large by itself or beside the `earlier` ones of its function.
///
/// A `budget` above the default raises the limits in proportion.
pub fn size(plan: &Plan, guard: &Guard, &Setting { target, earlier, budget, .. }: &Setting) -> Result<usize, Error> {
    let sizes: Vec<_> = blocks(&plan.steps).into_iter().map(|block| block_size(block, target)).collect();
    let total = guard.size() + sizes.iter().sum::<usize>();
    let allowance = Ratio::new(budget.max(DEFAULT_BUDGET), DEFAULT_BUDGET);
    let exceeds = |size: usize, most: usize| Ratio::new(size as u64, most as u64) > allowance;
    if exceeds(total, MOST_IN_A_NEST) || sizes.iter().any(|&size| exceeds(size, MOST_IN_A_BLOCK)) {
        return Err(Error::TooLarge);
    }
    if exceeds(total + earlier.iter().map(|generated| generated.size).sum::<usize>(), MOST_IN_A_FUNCTION) {
        return Err(Error::FunctionTooLarge);
    }
    Ok(total)
}

fn block_size(block: &Block, target: &Target) -> usize {
    let registers = |recipe: &Recipe| target.registers_for(recipe.ty, recipe.lanes).max(1) as usize;
    let instructions = |recipe: &Recipe| match recipe.kind {
        Kind::Read(_) | Kind::Write(_) | Kind::Poison | Kind::Fence => 0,
        Kind::Pack => recipe.operands.len(),
        Kind::Extract => 1,
        Kind::RareCall(_) => 4 * BRANCH,
        _ => recipe.operands.iter().map(|&operand| registers(&block[operand])).fold(registers(recipe), usize::max),
    };
    let branches = block.recipes.chunk_by(|first, second| first.when == second.when).filter(|it| it[0].when.is_some());
    block.recipes.iter().map(instructions).sum::<usize>() + BRANCH * (1 + branches.count())
}
