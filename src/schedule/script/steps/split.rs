//! `split j <= k { … }`: the instances for which this holds run first, as the block schedules them. The steps after it
//! are for the others.

use std::rc::Rc;

use super::prelude::*;
use crate::math::{Affine, Constraint, LoopId, Var};
use crate::schedule::dependence::as_sink;
use crate::schedule::scope::{Part, Scope};
use crate::schedule::script::Operator;
use crate::schedule::script::cursor::Layer;
use crate::schedule::script::legality::REVERSED;
use crate::schedule::script::meaning::modest;
use crate::schedule::script::vocabulary::Positions;
use crate::schedule::shape::Shape;
use crate::schedule::tree::{Band, BandKind, Tree};
use crate::scop::StmtId;

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Split {
    pub condition: Expr,
}

/// For each statement, what its instances on the first side satisfy.
pub struct Halves(Vec<(StmtId, Constraint)>);

impl Halves {
    pub fn around(&self, first: Tree, second: Tree) -> Tree {
        Tree::Split(self.0.clone(), Box::new([first, second]))
    }

    fn of(&self, statement: StmtId) -> &Constraint {
        &self.0.iter().find(|(own, _)| *own == statement).expect("every statement has a condition").1
    }
}

impl Split {
    /// The step that cuts a loop after a position.
    pub fn after(subject: &Subject, at: &Cursor, counter: LoopId, last: &Affine) -> Option<Self> {
        let direction = subject.direction(counter);
        let (operator, bound) = (if direction > 0 { Operator::AtMost } else { Operator::AtLeast }, last * direction);
        Some(Self { condition: Expr::Name(subject.names.of_loop(counter)).join(operator, at.write(subject, &bound)?) })
    }

    /// The cursors of the two sides' blocks.
    pub fn cut(&self, at: &Cursor, subject: &Subject) -> Applied<(Halves, [Cursor; 2])> {
        if at.strips().next().is_some() {
            return illegal("it must come before any jam or vectorize");
        }
        let of_statement = |statement| {
            let condition = self.condition.constraint(&mut Positions { subject, at, statement })?;
            modest(condition.expression().clone()).map(|_| (statement, condition))
        };
        let halves = Halves(at.statements().map(of_statement).collect::<Applied<_>>()?);
        for link in at.ordered_links().filter(|_| subject.is_strict) {
            let (early, late) = (halves.of(link.source), halves.of(link.sink));
            if link.between(&-early.expression(), &-late.expression()).least < 0 {
                subject.forbid(at, link, [early.negated(), late.map(&as_sink)], REVERSED)?;
            }
        }
        let block = |scope| {
            let mut inner = at.clone().narrowed(scope);
            inner.layers.push(Rc::new(Layer::Block));
            inner
        };
        let first = side(subject, at, &|statement| halves.of(statement).clone())?;
        let second = side(subject, at, &|statement| halves.of(statement).negated())?;
        Ok((halves, [first, second].map(block)))
    }
}

/// The instances that satisfy their statement's condition.
fn side(subject: &Subject, scope: &Scope, condition: &dyn Fn(StmtId) -> Constraint) -> Applied<Scope> {
    let pieces = scope.bands.iter().filter(|band| band.kind == BandKind::Tile).map(Band::piece);
    let (known, mut parts, mut links) = (subject.scop.context.with(pieces), Vec::new(), Vec::new());
    for part in &scope.parts {
        let instances = part.instances.with(scope.within(part.statement)).with([condition(part.statement)]);
        if !subject.solver.is_empty(&instances.intersect(&known))? {
            let shape = Shape::measure(&instances, &subject.scop[part.statement].loops, scope.tiles(), subject.guesses);
            parts.push(Part { instances: Rc::new(instances), shape: Rc::new(shape), ..part.clone() });
        }
    }
    let instances = |statement| parts.iter().find(|part| part.statement == statement).map(|part| &part.instances);
    for link in &scope.links {
        let Some((early, late)) = instances(link.source).zip(instances(link.sink)) else { continue };
        let narrowed =
            link.narrowed(early.intersect(&late.map(&as_sink)).intersect(&known).constraints().iter().cloned());
        if !subject.solver.is_empty(&narrowed.pairs)? {
            links.push(narrowed);
        }
    }
    if parts.is_empty() {
        illegal("it leaves nothing on one side")
    } else {
        Ok(Scope { parts, links, bands: scope.bands.clone() })
    }
}

impl Transformation for Split {
    const VERB: &str = "split";
    const TAKES_BLOCK: bool = true;

    fn parse(input: &mut Input) -> Parsed<Self> {
        Ok(Self { condition: Expr::parse(input)? })
    }

    fn apply(&self, at: Cursor, subject: &Subject, line: &Line) -> Applied<Cursor> {
        let at = at.settled(subject, &[])?;
        let (halves, [first, second]) = self.cut(&at, subject)?;
        let vars = halves.of(at.main().statement).expression().vars();
        if let Some(&Var::Iter(cut)) = vars.iter().rfind(|var| matches!(var, Var::Iter(_))) {
            match vars.iter().any(|var| !var.is_param() && *var != Var::Iter(cut)) {
                true => subject.tell(Verb::Split, cut, |own| format!("split {own} around a pivot")),
                false => subject.tell(Verb::Peeled, cut, |own| format!("split the border off {own}")),
            }
        }
        let tree = first.complete(subject, &line.block)?;
        Ok(Cursor { layers: at.layers, ..second }.wrapped(move |_, later| Ok(halves.around(tree.clone(), later))))
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, " {}", self.condition)
    }
}
