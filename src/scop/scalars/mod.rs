//! Builds statements from stores, so that scalars constrain the order of statements as little as they can.
//!
//! A statement recomputes the values that it needs, or reads them from a cell that is sure to hold them. Only what
//! neither can supply becomes a variable.

mod calls;
mod choices;
mod comparisons;
mod errno;
mod expression;
mod homes;
mod induction;
mod positions;
mod promotion;
mod reload;
mod snapshots;
mod statements;
mod timeline;
mod values;
mod variables;

use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::{Cell, Memory};
use super::symbolic::Reader;
use super::{LiveOut, Rejection, Statement};
use crate::isl::Failure;
use crate::llvm::Value;
use crate::math::Constraint;
use crate::scop::Form;

/// Why a statement cannot be built as things stand.
enum Obstacle {
    /// It differs on the two sides of this constraint.
    Split(Constraint),
    /// The value needs a variable.
    Unavailable(Value),
    /// The value needs a variable, unless the statement joins the ones before it.
    Entangled(Value),
    Rejected(Rejection),
}

impl From<Rejection> for Obstacle {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(rejection)
    }
}

impl From<Failure> for Obstacle {
    fn from(failure: Failure) -> Self {
        Self::Rejected(failure.into())
    }
}

struct Scalars<'r, 'a> {
    reader: &'r mut Reader<'a>,
    memory: &'r mut Memory,
    /// The sites that load or store each value.
    sites_of: FxHashMap<Value, Vec<usize>>,
    /// The variable that holds a phi at the start of its block.
    phi_variables: FxHashMap<Value, Cell>,
    /// The cells of memory that do so.
    phi_homes: FxHashMap<Value, Vec<Cell>>,
    /// The values that are copied to a variable where they are defined.
    copied: FxHashSet<Value>,
    /// The variable that keeps math calls in their order, if they need that.
    errno_token: Option<Cell>,
}

pub fn build_statements(reader: &mut Reader, memory: &mut Memory) -> Result<(Vec<Statement>, Vec<LiveOut>), Rejection> {
    let (sites_of, phi_variables, phi_homes, copied, errno_token) = Default::default();
    let mut scalars = Scalars { reader, memory, sites_of, phi_variables, phi_homes, copied, errno_token };
    for (at, site) in scalars.memory.sites.iter().enumerate().filter(|(_, site)| site.choices.is_empty()) {
        site.value.into_iter().for_each(|value| scalars.sites_of.entry(value).or_default().push(at));
    }
    let live_outs = scalars.add_live_outs()?;
    let mut statements = scalars.statements()?;
    if scalars.reader.form == Form::Condensed {
        scalars.carry_found_elements(&mut statements)?;
    }
    statements.iter_mut().for_each(|statement| comparisons::shorten_tests_for_nans(&mut statement.body));
    memory.restored = promotion::simplify(&reader.premises, &memory.arrays, &live_outs, &mut statements)?;
    if reader.form == Form::Condensed {
        snapshots::add(&reader.premises, &mut memory.arrays, &mut statements)?;
    }
    Ok((statements, live_outs))
}
