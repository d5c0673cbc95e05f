//! Loads that a condition on data chooses among, and the conditions that such loads can do without.

use super::Obstacle;
use super::expression::Expression;
use super::reload::Home;
use super::timeline::Iteration;
use crate::llvm::Value;
use crate::plain::Scalar;
use crate::scop::memory::Site;
use crate::scop::{Binary, Body, Node, NodeId, Op};

/// Whether conditions leave no case out is found by trying each value of at most so many comparisons.
const MOST_COMPARISONS: usize = 6;

impl Expression<'_, '_, '_> {
    /// The value of a load whose address is chosen. Any other load has lost its cell by now.
    pub(super) fn chosen(&mut self, load: Value, at: &Iteration) -> Result<NodeId, Obstacle> {
        let is_own = |site: &&Site| site.instruction == load && !site.choices.is_empty();
        let sites: Vec<_> = self.scalars.memory.sites.iter().filter(is_own).cloned().collect();
        let mut result = None;
        for site in sites.into_iter().rev() {
            let cell = self.cell_of(&site, at)?.ok_or(Obstacle::Entangled(load))?;
            let since = at.instant(&site.loops, site.time);
            let home = Home { cell, load: Some(site.clone()) };
            if !self.is_intact(&home, &since, at)? {
                return Err(Obstacle::Entangled(load));
            }
            let (never, always) = (self.integer(1, 0), self.integer(1, 1));
            let mut picks = always;
            for &(flag, truth) in site.choices.iter().rev() {
                let flag = self.value(flag, at)?;
                picks = if truth { self.select(flag, picks, never) } else { self.select(flag, never, picks) };
            }
            let when = self.runs(site.block, at)?.map_or(picks, |runs| self.select(runs, picks, never));
            let value = self.push(Node {
                when: Some(when),
                sequence: site.time.0,
                ..Node::new(Op::Load(home.cell.access), Vec::new(), site.ty.scalar(), self.location_of(load))
            });
            result = Some(result.map_or(value, |others| self.select(picks, value, others)));
        }
        result.ok_or(Obstacle::Entangled(load))
    }
}

/// Whether one of these conditions holds whatever the data are, as for a cell that both sides of a choice read.
pub fn leave_no_case(body: &Body, conditions: &[NodeId]) -> bool {
    let is_logic = |node: &Node| {
        node.ty == Scalar::BOOL
            && matches!(node.op, Op::Select | Op::Constant(_) | Op::Binary(Binary::And | Binary::Or | Binary::Xor))
    };
    let (mut parts, mut pending) = (Vec::new(), conditions.to_vec());
    while let Some(id) = pending.pop() {
        if !parts.contains(&id) {
            parts.push(id);
            pending.extend(body[id].operands.iter().filter(|_| is_logic(&body[id])));
        }
    }
    parts.sort();
    let comparisons: Vec<_> = parts.iter().copied().filter(|&id| !is_logic(&body[id])).collect();
    let is_covered = |case: u32| {
        let mut holds = vec![false; body.nodes.len()];
        for &id in &parts {
            let operand = |at: usize| holds[body[id].operands[at].0];
            holds[id.0] = match (comparisons.binary_search(&id), &body[id].op) {
                (Ok(bit), _) => case >> bit & 1 == 1,
                (_, Op::Constant(constant)) => constant.as_int().is_some_and(|bit| bit != 0),
                (_, Op::Select) => operand(if operand(0) { 1 } else { 2 }),
                (_, Op::Binary(Binary::And)) => operand(0) && operand(1),
                (_, Op::Binary(Binary::Or)) => operand(0) || operand(1),
                _ => operand(0) != operand(1),
            };
        }
        conditions.iter().any(|id| holds[id.0])
    };
    conditions.len() > 1 && comparisons.len() <= MOST_COMPARISONS && (0..1 << comparisons.len()).all(is_covered)
}
