//! `instructions avx2`: this version uses that instruction set, and is skipped where the processor lacks it.

use super::prelude::*;
use crate::dispatch;

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Instructions(pub dispatch::Instructions);

impl Transformation for Instructions {
    const VERB: &str = "instructions";
    const IS_SETTING: bool = true;

    fn parse(input: &mut Input) -> Parsed<Self> {
        for set in dispatch::Instructions::ALL {
            if token::has_keyword(input, set.word())? {
                return Ok(Self(set));
            }
        }
        token::refuse("instructions takes avx512, avx2 or base")
    }

    fn configure(&self, settings: &mut Settings) {
        settings.instructions = Some(self.0);
    }
}

impl fmt::Display for Instructions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, " {}", self.0.word())
    }
}
