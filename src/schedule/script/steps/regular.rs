//! `regular`: runs the version only where the nest's tables of neighbours count up by one, so that its gathers are rare.

use super::prelude::*;
use crate::isl::Solver;
use crate::scop::Scop;

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Regular;

impl Transformation for Regular {
    const VERB: &str = "regular";
    const IS_SETTING: bool = true;

    fn parse(_: &mut Input) -> Parsed<Self> {
        Ok(Self)
    }

    fn rewrite(&self, scop: &Scop, _: &Names, _: &Solver) -> Applied<Option<Scop>> {
        match scop.with_regular_tables() {
            None => illegal("the nest has no table of neighbours"),
            assumed => Ok(assumed),
        }
    }
}

impl fmt::Display for Regular {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}
