//! How a version tells the probe around its nest whether it ran, or which check kept it from running.
//!
//! A version stores the number of each check before it makes it, so the number that is left is that of the one that failed.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

use crate::llvm::{Builder, Value};

/// What is left unless a version has got past its tests of size, or has failed another check before them.
pub const OTHER_SIZES: i64 = 0;
pub const NEW_CODE: i64 = 1;
/// The numbers of the checks follow.
pub const FIRST_CHECK: i64 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// What would have had to hold.
    pub check: String,
    pub advice: Option<String>,
}

/// The checks of one nest's versions.
#[derive(Default)]
pub struct Checks(RefCell<Vec<Check>>);

impl Checks {
    pub fn number(&self, check: Check) -> i64 {
        let mut all = self.0.borrow_mut();
        let at = all.iter().position(|known| *known == check).unwrap_or_else(|| {
            all.push(check);
            all.len() - 1
        });
        FIRST_CHECK + at as i64
    }

    /// Leaves none, for the next nest.
    pub fn take(&self) -> Vec<Check> {
        self.0.take()
    }
}

fn address(builder: &Builder) -> Value {
    builder.function().thread_word(c"polynest.outcome")
}

pub fn get(builder: &Builder) -> Value {
    builder.load(builder.context().int(64), address(builder), 8)
}

pub fn set(builder: &Builder, outcome: Value) {
    builder.store(outcome, address(builder), 8);
}
