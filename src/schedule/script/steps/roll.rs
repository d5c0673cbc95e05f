//! `roll`: makes a loop, called `copy`, of statements that are the iterations of one that was unrolled fully.

use super::prelude::*;
use crate::isl::Solver;
use crate::schedule::loosen::rolled;
use crate::scop::Scop;

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Roll;

impl Transformation for Roll {
    const VERB: &str = "roll";
    const IS_SETTING: bool = true;

    fn parse(_: &mut Input) -> Parsed<Self> {
        Ok(Self)
    }

    fn rewrite(&self, scop: &Scop, _: &Names, solver: &Solver) -> Applied<Option<Scop>> {
        match rolled(scop, solver)? {
            None => illegal("the innermost statements are not independent copies of each other, at equal distances"),
            model => Ok(model),
        }
    }
}

impl fmt::Display for Roll {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}
