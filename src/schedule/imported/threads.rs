//! Marks the outermost loops of a given order whose iterations are independent.

use crate::isl::{Failure, Solver};
use crate::math::{Affine, Constraint, Coord, LoopId, Term, Var};
use crate::schedule::dependence::{Dependence, as_sink};
use crate::schedule::tree::{Axis, Band, BandKind, Tree};
use crate::schedule::{work, workers};
use crate::scop::{Scop, StmtId};

/// One execution of a parallel loop must run this many instances, which take longer than starting threads.
const WORTHWHILE_INSTANCES: f64 = 30_000.0;
/// Threads take an innermost loop in pieces of this many iterations, so that those still take vectors.
const INNERMOST_PIECE: i64 = 1024;

struct Marking<'a> {
    scop: &'a mut Scop,
    is_forced: bool,
    solver: &'a Solver,
    above: Vec<Axis>,
    next_coord: usize,
    conditions: Vec<(Coord, Constraint)>,
}

/// Returns, for each parallel band, when it has enough work for threads.
pub fn mark(
    tree: &mut Tree,
    scop: &mut Scop,
    dependences: &[Dependence],
    is_forced: bool,
    solver: &Solver,
) -> Result<Vec<(Coord, Constraint)>, Failure> {
    let next_coord = tree.bands().len();
    let mut marking = Marking { scop, is_forced, solver, above: Vec::new(), next_coord, conditions: Vec::new() };
    marking.visit(tree, dependences)?;
    Ok(marking.conditions)
}

impl Marking<'_> {
    /// `open` has the pairs that the bands above leave unordered.
    fn visit(&mut self, tree: &mut Tree, open: &[Dependence]) -> Result<(), Failure> {
        let Tree::Band(band, body) = tree else {
            return tree.children_mut().iter_mut().try_for_each(|child| self.visit(child, open));
        };
        let (mut inside, mut is_independent) = (Vec::new(), workers::may_run_all(self.scop, body));
        for found in open.iter().filter(|found| body.contains(found.source) && body.contains(found.sink)) {
            let (early, late) = (band.axis.position(found.source), &band.axis.position(found.sink).map(&as_sink));
            for apart in [Constraint::less(early, late), Constraint::less(late, early)] {
                is_independent = is_independent && self.solver.is_empty(&found.pairs.with([apart]))?;
            }
            inside.push(Dependence { pairs: found.pairs.with(Constraint::equal(early, late)), ..found.clone() });
        }
        if !is_independent || band.axis.0.iter().all(|place| place.position.is_invariant()) {
            self.above.push(band.axis.clone());
            self.visit(body, &inside)?;
            self.above.pop();
            return Ok(());
        }

        let condition = self.condition(&body.statements());
        if condition.truth() == Some(false) {
            return Ok(());
        }
        if band.kind == BandKind::Serial {
            band.is_parallel = true;
            self.conditions.push((band.coord, condition));
            return Ok(());
        }
        let pieces = Band::new(Coord(self.next_coord), band.axis.clone(), INNERMOST_PIECE, BandKind::Tile);
        self.next_coord += 1;
        self.conditions.push((pieces.coord, condition));
        *tree = Tree::within(&[Band { is_parallel: true, ..pieces }], tree.clone());
        Ok(())
    }

    fn condition(&mut self, statements: &[StmtId]) -> Constraint {
        let deepest = statements.iter().copied().max_by_key(|&statement| self.scop[statement].loops.len());
        let Some(statement) = deepest.filter(|_| !self.is_forced) else {
            return Constraint::non_negative(Affine::from(0));
        };
        let cap = |counter: LoopId| {
            let limits =
                self.above.iter().map(|axis| axis.of(statement)).filter_map(|place| match place.position.terms() {
                    _ if place.counter == Some(counter) => Some(1),
                    [(Term::Floor(inner, size), _)] if inner.vars().last() == Some(&Var::Iter(counter)) => Some(*size),
                    _ => None,
                });
            (counter, limits.min().unwrap_or(i64::MAX))
        };
        let caps: Vec<_> = self.scop[statement].loops.iter().copied().map(cap).collect();
        work::enough(self.scop, statement, &caps, WORTHWHILE_INSTANCES)
    }
}
