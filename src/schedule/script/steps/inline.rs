//! `inline gaps`: computes each element of a temporary where it is read. The statement that filled it is left out.

use super::prelude::*;
use crate::isl::Solver;
use crate::schedule::loosen::inlined;
use crate::scop::Scop;

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Inline {
    pub array: Name,
}

impl Transformation for Inline {
    const VERB: &str = "inline";
    const IS_SETTING: bool = true;

    fn parse(input: &mut Input) -> Parsed<Self> {
        Ok(Self { array: name(input)? })
    }

    fn rewrite(&self, scop: &Scop, names: &Names, solver: &Solver) -> Applied<Option<Scop>> {
        let named = names.arrays.find(&self.array)?;
        match inlined(scop, &|array| array == named, solver)? {
            Some((model, _)) => Ok(Some(model)),
            None => illegal(format!(
                "{} is no array of the function's own that one loop computes from what never changes, and only the next reads",
                scop[named].name
            )),
        }
    }
}

impl fmt::Display for Inline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, " {}", self.array)
    }
}
