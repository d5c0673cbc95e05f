//! Compares dependence analysis and the checker with running every instance of random nests under random trees.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::check;
use crate::isl::Solver;
use crate::math::{Affine, Constraint, Coord, LoopId, Polyhedron, Var};
use crate::plain::{BlockRef, Scalar};
use crate::random::Random;
use crate::schedule::dependence::dependences;
use crate::schedule::shape::Shape;
use crate::schedule::tree::{Axis, Band, BandKind, Placement, Tree};
use crate::scop::{Access, ArrayId, Body, Region, Scop, Statement, StmtId};

const CASES: usize = 600;
const LENGTH: i64 = 4;
/// Tiles and strips have two positions, so each starts at either the even or the odd ones.
const STEP: i64 = 2;
const MOST_STEPPED_BANDS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Instance {
    statement: StmtId,
    counters: [i64; 2],
}

impl Instance {
    fn value(self, affine: &Affine) -> i64 {
        affine.evaluate(&|var| self.counters[usize::from(var != Var::Iter(LoopId(0)))])
    }
}

fn counters(statement: &Statement) -> [Affine; 2] {
    [0, 1].map(|depth| Var::Iter(statement.loops[depth]).into())
}

/// Copies between elements, in one outer loop and one or two inner loops.
fn random_model(random: &mut Random) -> Scop {
    let mut inner = 1;
    let statement = |_| {
        inner += usize::from(random.chance(30));
        let loops = vec![LoopId(0), LoopId(inner)];
        let [i, j] = [0, 1].map(|depth| Affine::from(Var::Iter(loops[depth])));
        let ends = [&i, &j].into_iter().flat_map(|it| [Constraint::at_most(0, it), Constraint::less(it, LENGTH)]);
        let mut domain: Polyhedron = ends.collect();
        domain.extend(random.chance(25).then(|| Constraint::at_most(&j, &i)));
        let [from, to] = [0; 2].map(|_| {
            let odd = [j.clone(), &i + &j, &i * 2, i.floor(2), 0.into()];
            let subscripts = [&i, &j].map(|usual| {
                let base = if random.chance(80) { usual.clone() } else { random.pick(&odd) };
                base + random.pick(&[0, 0, 1, -1, 2])
            });
            Access {
                array: ArrayId(random.below(3)),
                subscripts: subscripts.into(),
                field: 0,
                data_offset: None,
                align: 4,
            }
        });
        Statement { loops, domain, body: Body::copy(from, to, Scalar::Int(32), None), location: None }
    };
    let mut statements: Vec<_> = (0..3).map(statement).collect();
    statements.truncate(random.between(1, 3) as usize);
    let block = BlockRef(0);
    let region = Region { entry: block, blocks: Vec::new(), exit: block, location: None };
    let (params, stages, context, loops, arrays, live_outs) = Default::default();
    Scop {
        trace: Default::default(),
        region,
        params,
        stages,
        context,
        loops,
        arrays,
        statements,
        live_outs,
        assumes_capacity: false,
        assumes_step: false,
        other_strides: Vec::new(),
    }
}

struct Grower<'a> {
    random: &'a mut Random,
    scop: &'a Scop,
    stepped_bands: usize,
}

impl Grower<'_> {
    /// Two axes that together tell the instances of each statement apart.
    fn axes(&mut self) -> [Axis; 2] {
        let (sign, skew) = (self.random.pick(&[1, 1, 1, -1]), self.random.pick(&[0, 0, 1, -1]));
        let mut axes = [[sign, 0], [skew, self.random.pick(&[1, 1, 1, -1])]].map(|[outer, inner]| {
            let place = |statement| {
                let [i, j] = counters(&self.scop[statement]);
                let position = i * outer + j * inner + self.random.pick(&[0, 0, 0, 1]);
                Placement { statement, position, counter: None }
            };
            Axis(self.scop.statement_ids().map(place).collect())
        });
        self.random.shuffle(&mut axes);
        axes
    }

    /// `strips` are the bands above whose lanes are still to come, with any vector first.
    fn tree(&mut self, statements: &[StmtId], axes: &[Axis], strips: &[Band]) -> Tree {
        if statements.len() > 1 && self.random.chance(20) {
            let mut parts: Vec<_> = statements.chunks(statements.len() - 1).collect();
            self.random.shuffle(&mut parts);
            return Tree::Sequence(parts.into_iter().map(|part| self.tree(part, axes, strips)).collect());
        }
        if self.random.chance(10) {
            let (depth, limit) = (self.random.below(2), self.random.between(0, 2));
            let condition = |&own: &StmtId| (own, Constraint::at_most(&counters(&self.scop[own])[depth], limit));
            let conditions = statements.iter().map(condition).collect();
            // Now and then, the second side loses a statement.
            let lost = usize::from(statements.len() > 1 && self.random.chance(25));
            return Tree::Split(
                conditions,
                [0, lost].map(|first| self.tree(&statements[first..], axes, strips)).into(),
            );
        }
        match (axes, strips.split_last()) {
            ([], Some((strip, outer))) if strip.kind == BandKind::Jam => {
                Tree::Lanes(strip.coord, self.tree(statements, axes, outer).into())
            }
            ([], Some((strip, _))) => Tree::Lanes(strip.coord, leaves(statements).into()),
            ([], None) => leaves(statements),
            _ => self.band(statements, axes, strips),
        }
    }

    fn band(&mut self, statements: &[StmtId], axes: &[Axis], strips: &[Band]) -> Tree {
        let vector = if strips.is_empty() { BandKind::Vector { lanes: STEP } } else { BandKind::Serial };
        let kinds = [BandKind::Serial, BandKind::Serial, BandKind::Tile, BandKind::Jam, vector];
        let kind = if self.stepped_bands < MOST_STEPPED_BANDS { self.random.pick(&kinds) } else { BandKind::Serial };
        let (coord, step, at) = match kind {
            BandKind::Serial => (MOST_STEPPED_BANDS + axes.len(), 1, 0),
            BandKind::Tile => (self.stepped_bands, STEP, self.random.below(axes.len())),
            _ => (self.stepped_bands, STEP, 0),
        };
        self.stepped_bands += usize::from(step > 1);
        let mut band = Band::new(Coord(coord), axes[at].clone(), step, kind);
        band.is_parallel = !band.is_strip() && self.random.chance(15);
        let strips: Vec<_> = strips.iter().cloned().chain(band.is_strip().then(|| band.clone())).collect();
        let body = self.tree(statements, &axes[usize::from(band.fixes_position())..], &strips);
        Tree::Band(band, body.into())
    }
}

fn leaves(statements: &[StmtId]) -> Tree {
    let shape = Rc::new(Shape::default());
    Tree::sequence(statements.iter().map(|&statement| Tree::Leaf(statement, shape.clone())))
}

/// Runs instances, and notes for each access which store to its element came last before it.
struct Interpreter<'a> {
    scop: &'a Scop,
    /// A bit for each stepped band, which says where its pieces start; the bit after those reverses parallel loops.
    choices: usize,
    writers: BTreeMap<(ArrayId, Vec<i64>), Instance>,
    seen: Vec<(Instance, usize, Option<Instance>)>,
}

impl<'a> Interpreter<'a> {
    fn history(
        scop: &'a Scop,
        choices: usize,
        run: impl FnOnce(&mut Self),
    ) -> Vec<(Instance, usize, Option<Instance>)> {
        let mut interpreter = Self { scop, choices, writers: BTreeMap::new(), seen: Vec::new() };
        run(&mut interpreter);
        interpreter.seen.sort();
        interpreter.seen
    }

    /// Instances of one statement, node by node.
    fn run_together(&mut self, instances: &[Instance]) {
        for (node, &instance) in (0..2).flat_map(|node| instances.iter().map(move |instance| (node, instance))) {
            let access = self.scop[instance.statement].body.nodes[node].access().unwrap();
            let element = (access.array, access.subscripts.iter().map(|it| instance.value(it)).collect());
            self.seen.push((instance, node, self.writers.get(&element).copied()));
            if node == 1 {
                self.writers.insert(element, instance);
            }
        }
    }

    fn run(&mut self, tree: &Tree, instances: &[Instance], above: &[&Band]) {
        let position = |band: &Band, instance: Instance| instance.value(band.axis.position(instance.statement));
        match tree {
            Tree::Leaf(own, _) => {
                self.run_together(&instances.iter().copied().filter(|it| it.statement == *own).collect::<Vec<_>>())
            }
            Tree::Sequence(children) => children.iter().for_each(|child| self.run(child, instances, above)),
            Tree::Band(band, body) => {
                let start = (self.choices >> band.coord.0 & 1) as i64;
                let sign = if band.is_parallel && self.choices >> MOST_STEPPED_BANDS == 1 { -1 } else { 1 };
                for piece in grouped(instances, |it| sign * (position(band, it) + start).div_euclid(band.step)).values()
                {
                    self.run(body, piece, &[above, &[band]].concat());
                }
            }
            Tree::Lanes(strip, body) => {
                let band = above.iter().find(|band| band.coord == *strip).unwrap();
                let lanes = grouped(instances, |it| position(band, it)).into_values();
                match band.kind {
                    BandKind::Jam => lanes.for_each(|lane| self.run(body, &lane, above)),
                    _ => self.run(body, &lanes.flatten().collect::<Vec<_>>(), above),
                }
            }
            Tree::Split(conditions, sides) => {
                let is_first = |it: Instance| {
                    conditions
                        .iter()
                        .any(|(own, condition)| *own == it.statement && it.value(condition.expression()) >= 0)
                };
                for (side, part) in grouped(instances, |it| i64::from(!is_first(it))) {
                    self.run(&sides[side as usize], &part, above);
                }
            }
            Tree::Pack(..) => unreachable!("no pack is grown"),
        }
    }
}

fn grouped(instances: &[Instance], key: impl Fn(Instance) -> i64) -> BTreeMap<i64, Vec<Instance>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    instances.iter().for_each(|&instance| groups.entry(key(instance)).or_default().push(instance));
    groups
}

fn keeps_every_access_in_order(scop: &Scop, tree: &Tree) -> bool {
    let points =
        |statement| (0..LENGTH * LENGTH).map(move |at| Instance { statement, counters: [at / LENGTH, at % LENGTH] });
    let mut instances: Vec<_> = scop.statement_ids().flat_map(points).collect();
    instances.retain(|it| scop[it.statement].domain.constraints().iter().all(|end| it.value(end.expression()) >= 0));
    instances.sort_by_key(|it| (it.counters[0], scop[it.statement].loops[1], it.counters[1], it.statement));
    let source = Interpreter::history(scop, 0, |each| instances.chunks(1).for_each(|one| each.run_together(one)));
    (0..2 << MOST_STEPPED_BANDS)
        .all(|choices| Interpreter::history(scop, choices, |each| each.run(tree, &instances, &[])) == source)
}

#[test]
fn the_checker_accepts_just_the_trees_that_keep_every_access_in_order() {
    let (mut random, mut verdicts) = (Random::new(1), [0; 2]);
    for _ in 0..CASES {
        let (scop, solver) = (random_model(&mut random), Solver::new(u32::MAX.into()));
        let mut grower = Grower { random: &mut random, scop: &scop, stepped_bands: 0 };
        let axes = grower.axes();
        let tree = grower.tree(&scop.statement_ids().collect::<Vec<_>>(), &axes, &[]);
        let dependences = dependences(&scop, &solver).unwrap();
        let (verdict, is_legal) =
            (check(&scop, &dependences, &tree, &solver), keeps_every_access_in_order(&scop, &tree));
        // The checker does not count on vector lanes storing in order.
        let may_refuse = tree.bands().iter().any(|band| matches!(band.kind, BandKind::Vector { .. }));
        assert!(
            verdict.is_ok() == is_legal || is_legal && may_refuse,
            "{verdict:?}\n{:#?}\n{tree:#?}",
            scop.statements
        );
        verdicts[usize::from(verdict.is_ok())] += usize::from(!dependences.is_empty());
    }
    assert!(verdicts.iter().all(|&count| count > CASES / 10), "{verdicts:?}");
}
