//! `prune`: leaves out of the outermost loop the sums that each of its iterations starts anew and none uses. The last
//! iteration keeps them, and becomes new statements and loops.

use super::prelude::*;
use crate::isl::Solver;
use crate::schedule::loosen::pruned;
use crate::scop::Scop;

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Prune;

impl Transformation for Prune {
    const VERB: &str = "prune";
    const IS_SETTING: bool = true;

    fn parse(_: &mut Input) -> Parsed<Self> {
        Ok(Self)
    }

    fn rewrite(&self, scop: &Scop, _: &Names, solver: &Solver) -> Applied<Option<Scop>> {
        match pruned(scop, solver)? {
            None => illegal("the nest has no sum over a sweep that counts only in its last step"),
            model => Ok(model),
        }
    }
}

impl fmt::Display for Prune {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}
