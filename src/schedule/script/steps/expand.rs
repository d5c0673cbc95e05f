//! `expand band`: gives every iteration its own copy of scratch arrays. New statements copy in what the nest only reads
//! of them, and copy out what the last iteration writes.

use super::prelude::*;
use crate::isl::Solver;
use crate::schedule::loosen::expanded;
use crate::scop::Scop;

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Expand {
    pub arrays: Vec<Name>,
}

impl Transformation for Expand {
    const VERB: &str = "expand";
    const IS_SETTING: bool = true;

    fn parse(input: &mut Input) -> Parsed<Self> {
        Ok(Self { arrays: list(input, name)? })
    }

    fn rewrite(&self, scop: &Scop, names: &Names, solver: &Solver) -> Applied<Option<Scop>> {
        let named = self.arrays.iter().map(|name| names.arrays.find(name)).collect::<Applied<Vec<_>>>()?;
        let (loose, arrays) = expanded(scop, &|array| named.contains(&array), solver)?.unzip();
        match named.iter().find(|array| arrays.as_ref().is_none_or(|arrays| !arrays.contains(array))) {
            Some(&shared) => illegal(format!("no loop uses {} as scratch for each iteration", scop[shared].name)),
            None => Ok(loose),
        }
    }
}

impl fmt::Display for Expand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, " {}", joined(&self.arrays, ", "))
    }
}
