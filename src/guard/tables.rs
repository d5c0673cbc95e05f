//! What lets a guard get through a table of rows quickly, and how long it may take where it cannot.

use super::Refusal;
use super::extent::{Domain, Extent, Ruler};
use super::facts::Facts;
use super::formula::{Condition, Number};
use super::mentions::Mentions;
use super::planner::Planner;
use crate::math::{Constraint, Polyhedron, Var};
use crate::scop::Statement;

/// Whether sets cover another is asked only of so few, since the answer may take exponential time.
const MOST_COVERING_SETS: usize = 8;
/// The guard may spend one cycle on listing and sorting for this many operations of the nest. Even in vectors, those
/// take about four times as long.
pub const OPERATIONS_PER_CYCLE: i64 = 32;
/// It may always spend as many cycles as it takes anyway to fetch and enter new code.
const LEAST_ALLOWANCE: i64 = 500;
/// Counts stop here, so that their products do not overflow. It allows for sorting all that the pool can hold.
const MOST_OPERATIONS: i64 = (1 << 31) - 1;
const MOST_COUNTED_DOMAINS: usize = 4;

/// Whether each row within the extents is in one of `touched`, whenever one of `whole` applies.
pub fn touches_every_row<'d>(
    facts: &Facts,
    rows: &[Extent],
    whole: impl Iterator<Item = &'d Domain>,
    touched: impl Iterator<Item = &'d Domain>,
) -> Result<bool, Refusal> {
    let touched = distinct_conditions(touched);
    let mut pieces: Vec<_> = distinct_conditions(whole).into_iter().cloned().collect();
    for (at, Extent { low, high }) in rows.iter().enumerate() {
        for (end, is_low) in [(low, true), (high, false)] {
            if pieces.len().max(touched.len()) > MOST_COVERING_SETS {
                return Ok(false);
            }
            pieces = intersections(&pieces, &inner_side(Var::Local(at), end, is_low));
        }
    }
    for piece in pieces {
        if !is_covered(facts, piece, &touched)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn intersections(these: &[Polyhedron], those: &[Polyhedron]) -> Vec<Polyhedron> {
    let all = these.iter().flat_map(|this| those.iter().map(|that| this.intersect(that)));
    all.filter(|set| !set.is_plainly_empty()).collect()
}

fn distinct_conditions<'d>(domains: impl Iterator<Item = &'d Domain>) -> Vec<&'d Polyhedron> {
    let mut sets = Vec::new();
    domains.for_each(|domain| sets.extend((!sets.contains(&&domain.when)).then_some(&domain.when)));
    sets
}

/// Sets that together hold every `row` that one end of an extent admits, where any domain's condition holds.
fn inner_side(row: Var, end: &Number, is_low: bool) -> Vec<Polyhedron> {
    let (everything, side) = (vec![Polyhedron::default()], |part| inner_side(row, part, is_low));
    match (end, is_low) {
        (Number::Affine(low), true) => vec![[Constraint::at_most(low, row)].into_iter().collect()],
        (Number::Affine(high), false) => vec![[Constraint::at_most(row, high)].into_iter().collect()],
        (Number::Max(parts), true) | (Number::Min(parts), false) => {
            parts.iter().fold(everything, |sets, part| intersections(&sets, &side(part)))
        }
        (Number::Min(parts) | Number::Max(parts), _) => parts.iter().flat_map(side).collect(),
        // The other choice only stands in for a domain that is empty.
        (Number::If(applies, then, _), _) => {
            let parts =
                if let Condition::All(parts) = &**applies { &parts[..] } else { std::slice::from_ref(&**applies) };
            intersections(&[parts.iter().filter_map(Condition::as_constraint).collect()], &side(then))
        }
        (Number::Sum(..) | Number::Product(..), _) => everything,
    }
}

fn is_covered(facts: &Facts, mut set: Polyhedron, covers: &[&Polyhedron]) -> Result<bool, Refusal> {
    if facts.rules_out(&set)? {
        return Ok(true);
    }
    let Some((first, others)) = covers.split_first() else { return Ok(false) };
    for constraint in first.constraints() {
        if !set.plainly_implies(constraint) && !is_covered(facts, set.with([constraint.negated()]), others)? {
            return Ok(false);
        }
        set.add(constraint.clone());
    }
    Ok(true)
}

impl Planner<'_> {
    /// What the guard may spend on lists of rows, in operations of the deepest statements.
    pub fn allowance(&mut self) -> Result<Number, Refusal> {
        let statements = &self.scop.statements;
        let depth = statements.iter().map(|statement| statement.loops.len()).max().unwrap_or(0);
        let mut groups: Vec<(&Statement, usize)> = Vec::new();
        for statement in statements.iter().filter(|statement| statement.loops.len() == depth) {
            match groups.iter_mut().find(|(first, _)| first.domain == statement.domain) {
                Some((_, operations)) => *operations += statement.body.nodes.len(),
                None => groups.push((statement, statement.body.nodes.len())),
            }
        }
        groups.sort_by_key(|&(_, operations)| std::cmp::Reverse(operations));
        let mut total = Number::from(0);
        for (statement, operations) in groups.into_iter().take(MOST_COUNTED_DOMAINS) {
            total = total + self.instances(statement)? * (operations as i64).into();
        }
        Ok(total + (LEAST_ALLOWANCE * OPERATIONS_PER_CYCLE).into())
    }

    /// Those in the box around a statement's domain. Where that is unknown so far, it counts as large.
    fn instances(&mut self, statement: &Statement) -> Result<Number, Refusal> {
        let sizes = Mentions::of(|all| all.set(&statement.domain)).all;
        if !self.are_at_hand(sizes.clone()) {
            return Ok(MOST_OPERATIONS.into());
        }
        self.compute_all(sizes)?;
        let ruler = Ruler::new(&self.facts);
        let Some(domain) = ruler.domain(&statement.domain)? else { return Ok(0.into()) };
        let capped = |count: Number| Number::min([count, MOST_OPERATIONS.into()]);
        let mut count = Number::from(1);
        for &counter in &statement.loops {
            count = match ruler.extent(&[(&domain, &Var::Iter(counter).into())]) {
                Ok(extent) => capped(count * capped(extent.length())),
                Err(Refusal::UnknownExtent) => MOST_OPERATIONS.into(),
                Err(other) => return Err(other),
            };
        }
        Ok(count)
    }
}
