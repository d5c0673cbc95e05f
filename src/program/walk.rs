//! What loops guarantee about their variables, and the runs inside them.

use super::{Item, Loop, LoopKind, Run};
use crate::math::{Affine, Bound, Constraint, Polyhedron, Var};

impl Loop {
    /// What holds inside the loop, as far as a conjunction can say it.
    pub fn facts(&self) -> Polyhedron {
        let (own, mut facts) = (Affine::from(Var::Coord(self.coord)), Polyhedron::default());
        let mut greatest = own.clone();
        if matches!(self.kind, LoopKind::Strip { .. }) {
            let (first, lane, last) = (Var::First(self.coord), Var::Lane(self.coord), Var::Last(self.coord));
            facts.extend([
                Constraint::at_most(&own, first),
                Constraint::at_most(first, lane),
                Constraint::at_most(lane, last),
            ]);
            facts.add(Constraint::less(last, &own + self.step));
            greatest = lane.into();
        }
        let affine = |part: &Bound| if let Bound::Affine(affine) = part { Some(affine.clone()) } else { None };
        let lowers = if let Bound::Max(parts) = &self.lower { parts } else { std::slice::from_ref(&self.lower) };
        let uppers = if let Bound::Min(parts) = &self.upper { parts } else { std::slice::from_ref(&self.upper) };
        facts.extend(lowers.iter().filter_map(affine).map(|lower| Constraint::at_most(lower, &own)));
        facts.extend(uppers.iter().filter_map(affine).map(|upper| Constraint::at_most(&greatest, upper)));
        facts
    }
}

impl Item {
    pub fn children(&self) -> &[Item] {
        match self {
            Self::Loop(Loop { body, .. }) | Self::Lanes { body, .. } => body,
            Self::Run(_) => &[],
        }
    }

    /// The loops of this item, outer ones first.
    pub fn loops(&self) -> Vec<&Loop> {
        let own = if let Self::Loop(own) = self { Some(own) } else { None };
        own.into_iter().chain(self.children().iter().flat_map(Self::loops)).collect()
    }

    /// Each run, with a superset of where it runs given that `known` holds around the item.
    pub fn runs(&self, known: &Polyhedron) -> Vec<(&Run, Polyhedron)> {
        let known = match self {
            Self::Run(run) => return vec![(run, known.intersect(&run.guard))],
            Self::Loop(own) => &known.intersect(&own.facts()),
            Self::Lanes { .. } => known,
        };
        self.children().iter().flat_map(|child| child.runs(known)).collect()
    }

    pub fn runs_mut(&mut self) -> Vec<&mut Run> {
        match self {
            Self::Loop(Loop { body, .. }) | Self::Lanes { body, .. } => {
                body.iter_mut().flat_map(Self::runs_mut).collect()
            }
            Self::Run(run) => vec![run],
        }
    }
}
