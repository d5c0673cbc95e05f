//! Reads tables of rows in the order in which the original loops come to their entries.
//!
//! The original may stop at a row that is too short, or overwrite the count of rows, and then never read the entries
//! after that. So the guard goes on to an entry only when all that could happen before it has been ruled out.

use super::extent::{Extent, Ruler};
use super::formula::{Condition, Number};
use super::planner::Planner;
use super::{Mentions, Refusal, SpansId, Step};
use crate::math::{Affine, Var};
use crate::scop::{Access, LengthCheck, Need, Visit};

/// The source's loops, as far as they lead to an entry for the first time.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Walk {
    Loop { counter: Var, extent: Extent, body: Vec<Walk> },
    At { when: Condition, stop: Stop },
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Stop {
    /// A length, or the distance from the field `minus`, is at least or exactly a number.
    Length { entry: Access, minus: Option<i64>, number: Number, is_exact: bool },
    /// The span of the row with these subscripts shares no byte with any of the single spans `spared`.
    Write { row: Vec<Affine>, spans: SpansId, spared: Vec<SpansId> },
}

impl Walk {
    pub fn stops(&self) -> Vec<&Stop> {
        match self {
            Self::Loop { body, .. } => body.iter().flat_map(Self::stops).collect(),
            Self::At { stop, .. } => vec![stop],
        }
    }
}

impl Planner<'_> {
    pub fn length_stop(&mut self, check: &LengthCheck) -> Result<Option<(Visit, Stop)>, Refusal> {
        self.compute_all(Mentions::of(|all| all.length_check(self.scop, check)).all)?;
        let number = match &check.need {
            Need::Exactly(param) => Var::Param(*param).into(),
            Need::AtLeast(products) => {
                let ruler = Ruler::new(&self.facts);
                let Some(domain) = ruler.domain(&check.entry.domain)? else { return Ok(None) };
                ruler.extent_of_sum(&domain, products)?.high
            }
        };
        let (entry, is_exact) = (check.entry.access.clone(), matches!(check.need, Need::Exactly(_)));
        Ok(Some((check.entry.clone(), Stop::Length { entry, minus: check.minus, number, is_exact })))
    }

    /// Each visit's subscripts are those that pick its row.
    pub fn rehearse(&mut self, mut stops: Vec<(Visit, Stop)>) -> Result<(), Refusal> {
        stops.sort_by_key(|(visit, _)| visit.sequence);
        let mut firsts = Vec::new();
        for (visit, stop) in stops {
            for domain in visit.first_touches(self.facts.solver)? {
                if !self.facts.rules_out(&domain)? {
                    firsts.push((Visit { domain, ..visit.clone() }, stop.clone()));
                }
            }
        }
        let walks = self.walks(&firsts, 0)?;
        if walks.is_empty() { Ok(()) } else { self.push(Step::Rehearse(walks)) }
    }

    /// For stops that share `depth` loops.
    fn walks(&self, stops: &[(Visit, Stop)], depth: usize) -> Result<Vec<Walk>, Refusal> {
        let share_loop = |a: &Visit, b: &Visit| a.loops.get(depth).is_some_and(|id| b.loops.get(depth) == Some(id));
        let walk = |group: &[(Visit, Stop)]| {
            let (visit, stop) = &group[0];
            let Some(&id) = visit.loops.get(depth) else {
                return Ok(Walk::At { when: Condition::inside(&self.facts.gist(&visit.domain)?), stop: stop.clone() });
            };
            let (ruler, counter) = (Ruler::inside(&self.facts, &visit.loops[..depth]), Affine::from(Var::Iter(id)));
            let domains = group.iter().map(|(visit, _)| ruler.domain(&visit.domain)).collect::<Result<Vec<_>, _>>()?;
            let extent =
                ruler.extent(&domains.iter().flatten().map(|domain| (domain, &counter)).collect::<Vec<_>>())?;
            Ok(Walk::Loop { counter: Var::Iter(id), extent, body: self.walks(group, depth + 1)? })
        };
        stops.chunk_by(|(a, _), (b, _)| share_loop(a, b)).map(walk).collect()
    }
}
