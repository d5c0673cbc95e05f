//! `block k 16`: cuts the loops that cross the pivot row and column of `k` at the ends of each 16 pivots. The outer pieces
//! read copies of that row and column, so that they can go through all pivots of a block at once.

use super::prelude::*;
use crate::isl::Solver;
use crate::schedule::loosen::blocked;
use crate::scop::Scop;

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Block {
    pub name: Name,
    pub size: i64,
}

impl Block {
    pub const LARGEST: i64 = 1024;
}

impl Transformation for Block {
    const VERB: &str = "block";
    const IS_SETTING: bool = true;

    fn parse(input: &mut Input) -> Parsed<Self> {
        Ok(Self { name: name(input)?, size: number(input)? })
    }

    fn rewrite(&self, scop: &Scop, names: &Names, solver: &Solver) -> Applied<Option<Scop>> {
        if !(1..=Self::LARGEST).contains(&self.size) {
            return past_limit(format!("it takes from 1 to {} pivots", Self::LARGEST));
        }
        match blocked(scop, names.loops.find(&self.name)?, self.size, solver)? {
            None => illegal(format!("no loop inside {} updates an array from a pivot that it always reads", self.name)),
            Some((model, _)) => Ok(Some(model)),
        }
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, " {} {}", self.name, self.size)
    }
}
