//! Builds the tree whose order is that of given times: a sequence where they differ by constants, and else a band.

use std::collections::BTreeMap;

use crate::math::{Affine, Coord, LoopId, Term, Var, gcd};
use crate::schedule::times::bare_leaf;
use crate::schedule::tree::{Axis, Band, BandKind, Placement, Tree};
use crate::scop::{Scop, StmtId};

/// A statement, and the counters that the bands above have fixed, each in terms of those fixed later.
#[derive(Clone)]
struct Part {
    statement: StmtId,
    fixed: Vec<(Var, Affine)>,
}

struct Builder<'a> {
    times: &'a [Vec<Affine>],
    above: Vec<Axis>,
    band_count: usize,
}

/// No two instances share a time, and each counter is by itself one dimension of its statement's time.
pub fn tree(scop: &Scop, times: &[Vec<Affine>]) -> Tree {
    let parts = scop.statement_ids().map(|statement| Part { statement, fixed: Vec::new() }).collect();
    Builder { times, above: Vec::new(), band_count: 0 }.from(0, parts)
}

fn is_counter(var: Var) -> bool {
    matches!(var, Var::Iter(_))
}

impl Part {
    fn reduced(&self, position: &Affine) -> Affine {
        self.fixed.iter().fold(position.clone(), |position, (var, value)| position.substitute(*var, value))
    }

    /// Fixes the innermost counter that a position decides, given the others.
    fn fix(&mut self, position: &Affine, coord: Coord) -> Option<LoopId> {
        let rest = self.reduced(position);
        let (counter, slope) = rest.vars().into_iter().rev().find_map(|var| match (var, rest.slope(var)) {
            (Var::Iter(counter), Some(slope @ (1 | -1))) => Some((counter, slope)),
            _ => None,
        })?;
        let var = Var::Iter(counter);
        self.fixed.push((var, (Affine::from(Var::Coord(coord)) - rest) * slope + var));
        Some(counter)
    }
}

impl Builder<'_> {
    fn from(&mut self, dim: usize, mut parts: Vec<Part>) -> Tree {
        let times = self.times;
        if parts.first().is_none_or(|first| dim == times[first.statement.0].len()) {
            return Tree::sequence(parts.iter().map(|part| bare_leaf(part.statement)));
        }
        let reduced: Vec<_> = parts.iter().map(|part| part.reduced(&times[part.statement.0][dim])).collect();
        if !reduced[0].any_var(&is_counter) && reduced.iter().all(|own| own.terms() == reduced[0].terms()) {
            let mut groups = BTreeMap::<i64, Vec<Part>>::new();
            parts.into_iter().zip(reduced).for_each(|(part, own)| groups.entry(own.constant).or_default().push(part));
            return Tree::sequence(groups.into_values().map(|group| self.from(dim + 1, group)).collect::<Vec<_>>());
        }

        let coord = Coord(self.band_count);
        self.band_count += 1;
        let positions = self.simplest(&parts, parts.iter().map(|part| times[part.statement.0][dim].clone()).collect());
        let place = |(part, position): (&mut Part, Affine)| Placement {
            statement: part.statement,
            counter: part.fix(&position, coord),
            position,
        };
        let axis = Axis(parts.iter_mut().zip(positions).map(place).collect());
        self.above.push(axis.clone());
        let body = self.from(dim + 1, parts);
        self.above.pop();
        let kind = if body.bands().is_empty() { BandKind::Innermost { can_widen: true } } else { BandKind::Serial };
        Tree::within(&[Band::new(coord, axis, 1, kind)], body)
    }

    /// Positions in the same order, without what all have in common while the bands above stand still. So the
    /// remainder `i mod 32` inside the tile `floor(i/32)` becomes `i` again.
    fn simplest(&self, parts: &[Part], mut positions: Vec<Affine>) -> Vec<Affine> {
        let weight = |positions: &[Affine]| -> usize {
            let terms = positions.iter().flat_map(Affine::terms);
            terms.map(|(term, _)| if matches!(term, Term::Floor(..)) { 4 } else { 1 }).sum()
        };
        let mut offer = |common: &dyn Fn(StmtId) -> Affine| {
            let factors = parts.iter().zip(&positions).flat_map(|(part, position)| {
                let own = common(part.statement);
                let shared = position.terms().iter().filter_map(|(term, factor)| {
                    own.terms().iter().find(|(other, _)| other == term).map(|(_, unit)| factor / unit)
                });
                shared.collect::<Vec<_>>()
            });
            for factor in factors.collect::<Vec<_>>() {
                let less = |(part, position): (&Part, &Affine)| position.checked_plus(&common(part.statement), -factor);
                let simpler = parts.iter().zip(&positions).map(less).collect::<Option<Vec<_>>>();
                if let Some(simpler) = simpler.filter(|simpler| weight(simpler) < weight(&positions)) {
                    positions = simpler;
                }
            }
        };
        for axis in self.above.iter().rev() {
            offer(&|statement| axis.position(statement).clone());
        }
        let params = parts.iter().flat_map(|part| self.times[part.statement.0].iter().flat_map(Affine::vars));
        for param in params.filter(|var| var.is_param()).collect::<std::collections::BTreeSet<_>>() {
            offer(&|_| param.into());
        }
        let shift = positions[0].constant;
        let unit = positions.iter().fold(0, |unit, own| gcd(gcd(unit, own.content()), own.constant - shift));
        positions.iter().map(|own| (own - shift).floor(unit.max(1))).collect()
    }
}
