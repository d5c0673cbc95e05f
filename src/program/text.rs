//! Prints scheduled loops as pseudo-code.

use std::fmt;

use super::{Item, LoopKind, Program};
use crate::math::Var;

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_items(f, &self.items, 0)
    }
}

impl Program {
    fn write_items(&self, f: &mut fmt::Formatter<'_>, items: &[Item], indent: usize) -> fmt::Result {
        for item in items {
            write!(f, "{:indent$}", "")?;
            match item {
                Item::Loop(l) => {
                    let kind = match l.kind {
                        LoopKind::Serial => "for".into(),
                        LoopKind::Parallel { .. } => "parallel".into(),
                        LoopKind::Strip { vector: None } => "jam".into(),
                        LoopKind::Strip { vector: Some(lanes) } => format!("vector({lanes})"),
                        LoopKind::Innermost { .. } => "innermost".into(),
                    };
                    writeln!(f, "{kind} {} = {} to {} step {}", Var::Coord(l.coord), l.lower, l.upper, l.step)?;
                    self.write_items(f, &l.body, indent + 2)?;
                }
                Item::Lanes { of, body } => {
                    writeln!(f, "each {}", Var::Lane(*of))?;
                    self.write_items(f, body, indent + 2)?;
                }
                Item::Run(run) if run.guard.constraints().is_empty() => {
                    writeln!(f, "{}", self.scop.body_text(&run.body))?
                }
                Item::Run(run) => writeln!(f, "if ({}) {}", run.guard, self.scop.body_text(&run.body))?,
            }
        }
        Ok(())
    }
}
