//! `contract mid`: moves temporaries between sweeps into scratch. If the outermost loop then holds all their uses, only
//! the rows that it needs at once are kept.

use super::prelude::*;
use crate::isl::Solver;
use crate::schedule::loosen::contracted;
use crate::scop::Scop;

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Contract {
    pub arrays: Vec<Name>,
}

impl Transformation for Contract {
    const VERB: &str = "contract";
    const IS_SETTING: bool = true;

    fn parse(input: &mut Input) -> Parsed<Self> {
        Ok(Self { arrays: list(input, name)? })
    }

    fn rewrite(&self, scop: &Scop, names: &Names, solver: &Solver) -> Applied<Option<Scop>> {
        let named = self.arrays.iter().map(|name| names.arrays.find(name)).collect::<Applied<Vec<_>>>()?;
        let (model, arrays) =
            contracted(scop, &|array| named.contains(&array), solver)?.unwrap_or_else(|| (scop.clone(), Vec::new()));
        match named.iter().find(|array| !arrays.contains(array)) {
            Some(&kept) => illegal(format!(
                "{} is no matrix of the function's own that one nest fills for the next, and that nothing reads afterwards",
                scop[kept].name
            )),
            None => Ok(Some(model)),
        }
    }
}

impl fmt::Display for Contract {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, " {}", joined(&self.arrays, ", "))
    }
}
