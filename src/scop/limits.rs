//! How a guard can find the least and the greatest offset that data add to an address, before the region runs.
//!
//! Counters, clamps, masks and the conditions around an access bound it without a look at the data. Otherwise the guard
//! scans the tables that the index comes from. Limits rest on the model, which holds up to the first access that breaks
//! an assumption; so that access is within them, and the guard has seen it.

use std::rc::Rc;

use super::{Access, Array, ArrayId, Binary, Body, Cast, Comparison, Node, NodeId, Op, Scop, Statement, Storage};
use crate::math::{Affine, LoopId, Polyhedron, Var};
use crate::plain::{Intrinsic, Literal, Scalar};

/// An end further from zero than this tells no arrays apart.
const FURTHEST_END: i64 = 1 << 24;
/// The most nodes that are looked at for one offset, and that a scan may compute.
const MOST_STEPS: usize = 400;
const LARGEST_SCAN: usize = 24;

/// An interval that holds the signed value of an integer.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Limits {
    Between(i64, i64),
    /// The values of an expression in a domain.
    Index(Polyhedron, Affine),
    Scanned(Rc<Scan>),
    Either(Vec<Limits>),
    Sum(Box<[Limits; 2]>),
    Product(Box<[Limits; 2]>),
    Least(Box<[Limits; 2]>),
    Greatest(Box<[Limits; 2]>),
    /// The guard fails unless they lie between these numbers, outside which the operation would wrap.
    Checked(Box<Limits>, i64, i64),
    /// The first, which hold only if the checks in the second pass.
    Provided(Box<[Limits; 2]>),
}

/// An expression to compute at each point of a domain. The source reads all that it does, and writes none of it.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Scan {
    pub loops: Vec<LoopId>,
    pub domain: Polyhedron,
    /// Its last node is the value.
    pub body: Body,
}

/// A node of a statement.
type Place = (usize, NodeId);

struct Finder<'a> {
    arrays: &'a [Array],
    statements: &'a [Statement],
    may_read: bool,
    /// Whether the access runs in each instance, so that its index is never poison.
    is_certain: bool,
    /// The comparisons that hold wherever the access runs.
    facts: Vec<(Place, Comparison, NodeId)>,
    /// The loads that are being followed to their stores.
    open: Vec<Place>,
    steps: usize,
}

impl Scan {
    /// Of a node of a statement, if the guard can compute it.
    pub fn of(arrays: &[Array], statements: &[Statement], statement: usize, node: NodeId) -> Option<Self> {
        Finder { arrays, statements, may_read: true, is_certain: false, facts: Vec::new(), open: Vec::new(), steps: 0 }
            .scan((statement, node))
    }

    fn may_raise(&self) -> bool {
        self.body.nodes.iter().any(|node| node.op.may_raise(node.ty))
    }
}

impl Scop {
    /// The loops whose counters become an index from data after they have ended, as the position of a minimum does.
    pub fn choosing_loops(&self) -> Vec<LoopId> {
        let mut loops = Vec::new();
        for (at, statement) in self.statements.iter().enumerate() {
            let limits =
                statement.body.stores().filter_map(|(id, _)| Limits::of_offset(&self.arrays, &self.statements, at, id));
            let mut pending: Vec<_> = limits.collect();
            while let Some(limits) = pending.pop() {
                if let Limits::Index(_, index) = &limits {
                    loops.extend(
                        index.vars().into_iter().filter_map(Var::counter).filter(|id| !statement.loops.contains(id)),
                    );
                }
                pending.extend_from_slice(limits.parts());
            }
        }
        loops
    }
}

impl Limits {
    /// Of the data offset of an access, by its statement's number and its node.
    pub fn of_offset(arrays: &[Array], statements: &[Statement], statement: usize, access: NodeId) -> Option<Self> {
        let body = &statements[statement].body;
        let offset = body[access].access()?.data_offset?;
        let mut facts = Vec::new();
        body[access].when.into_iter().for_each(|when| add_facts(body, when, true, &mut facts));
        let facts = facts.into_iter().map(|(left, relation, right)| ((statement, left), relation, right)).collect();
        let is_certain = body[access].when.is_none();
        let mut finder = Finder { arrays, statements, may_read: true, is_certain, facts, open: Vec::new(), steps: 0 };
        finder.bounded((statement, offset.node))
    }

    /// Whether finding them takes a look at memory, or an operation that might trap.
    pub fn reads(&self) -> bool {
        matches!(self, Self::Scanned(scan) if scan.body.loads().count() + scan.body.run_time_divisions() > 0 || scan.may_raise())
            || self.parts().iter().any(Self::reads)
    }

    /// The tables from whose entries a scan might raise a floating-point exception.
    pub fn raising_tables(&self) -> Vec<ArrayId> {
        match self {
            Self::Scanned(scan) if scan.may_raise() => scan.body.loads().map(|(_, from)| from.array).collect(),
            _ => self.parts().iter().flat_map(Self::raising_tables).collect(),
        }
    }

    /// The most loops that one of their scans has.
    pub fn deepest_scan(&self) -> usize {
        let own = if let Self::Scanned(scan) = self { scan.loops.len() } else { 0 };
        self.parts().iter().map(Self::deepest_scan).fold(own, usize::max)
    }

    fn parts(&self) -> &[Self] {
        match self {
            Self::Between(..) | Self::Index(..) | Self::Scanned(_) => &[],
            Self::Either(parts) => parts,
            Self::Sum(pair) | Self::Product(pair) | Self::Least(pair) | Self::Greatest(pair) | Self::Provided(pair) => {
                &pair[..]
            }
            Self::Checked(inner, ..) => std::slice::from_ref(inner),
        }
    }

    /// Whether the low end is of use, and the high one.
    fn ends(&self) -> [bool; 2] {
        match self {
            &Self::Between(low, high) => {
                [low, high].map(|end| low == high || end.unsigned_abs() <= FURTHEST_END as u64)
            }
            Self::Either(parts) => [0, 1].map(|end| parts.iter().all(|part| part.ends()[end])),
            Self::Least(pair) | Self::Greatest(pair) => {
                let ([first, second], cut) =
                    (pair.each_ref().map(Self::ends), usize::from(matches!(self, Self::Least(_))));
                [0, 1].map(|end| if end == cut { first[end] || second[end] } else { first[end] && second[end] })
            }
            _ => [true; 2],
        }
    }

    fn is_bounded(&self) -> bool {
        self.ends() == [true; 2]
    }

    fn exactly(value: i64) -> Self {
        Self::Between(value, value)
    }

    fn plus(self, constant: i64) -> Self {
        Self::Sum([self, Self::exactly(constant)].into())
    }

    pub(super) fn natural(self) -> Self {
        Self::Checked(self.into(), 0, i64::MAX)
    }

    pub(super) fn fitting(self, ty: Scalar) -> Self {
        if ty.bits() >= 64 { self } else { Self::Checked(self.into(), !greatest(ty), greatest(ty)) }
    }
}

fn greatest(ty: Scalar) -> i64 {
    i64::MAX >> (64 - ty.bits().clamp(1, 64))
}

fn add_facts(body: &Body, condition: NodeId, holds: bool, facts: &mut Vec<(NodeId, Comparison, NodeId)>) {
    use Comparison::*;
    /// Each relation, the one for swapped operands, and its opposite.
    const RELATIONS: [[Comparison; 3]; 8] = [
        [Slt, Sgt, Sge],
        [Sle, Sge, Sgt],
        [Sgt, Slt, Sle],
        [Sge, Sle, Slt],
        [Ult, Ugt, Uge],
        [Ule, Uge, Ugt],
        [Ugt, Ult, Ule],
        [Uge, Ule, Ult],
    ];
    let row = |relation: Comparison| RELATIONS.iter().find(|row| row[0] == relation);
    let is = |id: NodeId, truth: bool| body[id].op == Op::Constant(Scalar::BOOL.int(truth.into()));
    let parts = match (&body[condition].op, &body[condition].operands[..]) {
        (&Op::Compare(relation), &[left, right]) => {
            let stated = row(relation).and_then(|own| if holds { Some(own) } else { row(own[2]) });
            return facts.extend(stated.into_iter().flat_map(|row| [(left, row[0], right), (right, row[1], left)]));
        }
        (Op::Binary(Binary::Xor), &[inner, other]) if is(other, true) => vec![(inner, !holds)],
        (Op::Binary(Binary::And), &[a, b]) if holds => vec![(a, true), (b, true)],
        (Op::Binary(Binary::Or), &[a, b]) if !holds => vec![(a, false), (b, false)],
        (Op::Select, &[test, then, otherwise]) if is(otherwise, !holds) => vec![(test, true), (then, holds)],
        (Op::Select, &[test, then, otherwise]) if is(then, !holds) => vec![(test, false), (otherwise, holds)],
        _ => Vec::new(),
    };
    for (part, holds) in parts {
        if facts.len() < MOST_STEPS {
            add_facts(body, part, holds, facts);
        }
    }
}

impl<'a> Finder<'a> {
    fn node(&self, (statement, id): Place) -> &'a Node {
        &self.statements[statement].body[id]
    }

    fn bounded(&mut self, place: Place) -> Option<Limits> {
        Some(self.limits(place)).filter(Limits::is_bounded)
    }

    /// Without a scan where that is possible, and else with the smallest scans.
    fn limits(&mut self, place: Place) -> Limits {
        let may_read = std::mem::replace(&mut self.may_read, false);
        let unread = self.with_facts(place);
        self.may_read = may_read;
        if unread.is_bounded() || !may_read { unread } else { self.with_facts(place) }
    }

    fn with_facts(&mut self, place: Place) -> Limits {
        let ty = self.node(place).ty;
        let whole = Limits::Between(!greatest(ty), greatest(ty));
        self.steps += 1;
        if self.steps > MOST_STEPS || ty.int_bits().is_none_or(|bits| bits > 64) {
            return Limits::Between(i64::MIN, i64::MAX);
        }
        let structured = self.by_operation(place);
        // A select may pass over a value that is poison.
        let is_defined = self.is_certain && self.open.is_empty();
        let scanned = |scan: Scan| if is_defined { scan.at_ends(0) } else { Limits::Scanned(scan.into()) };
        let mut limits = match structured.as_ref().is_some_and(Limits::is_bounded) {
            true => structured,
            false => self.scan(place).map(scanned).or(structured),
        }
        .unwrap_or(whole);
        let facts = std::mem::take(&mut self.facts);
        for &(_, relation, other) in facts.iter().filter(|fact| fact.0 == place) {
            use Comparison::*;
            let Some(other) = self.bounded((place.0, other)) else { continue };
            let is_strict = i64::from(matches!(relation, Slt | Sgt | Ult));
            limits = match relation {
                Slt | Sle => Limits::Least([limits, other.plus(-is_strict)].into()),
                Sgt | Sge => Limits::Greatest([limits, other.plus(is_strict)].into()),
                Ult | Ule => {
                    let natural = Limits::Greatest([limits, Limits::exactly(0)].into());
                    Limits::Least([natural, other.natural().plus(-is_strict)].into())
                }
                _ => limits,
            };
        }
        self.facts = facts;
        limits
    }

    fn by_operation(&mut self, place: Place) -> Option<Limits> {
        let (node, statement) = (self.node(place), &self.statements[place.0]);
        let operand = |at: usize| (place.0, node.operands[at]);
        let up_to = |end: Limits| Limits::Either(vec![Limits::exactly(0), end]);
        Some(match node.op {
            Op::Constant(constant) => Limits::exactly(constant.as_int()?),
            Op::Index(ref index) => Limits::Index(statement.domain.clone(), index.clone()).fitting(node.ty),
            Op::Select | Op::Load(_) => self.either(place)?,
            Op::Freeze | Op::Cast(Cast::SExt) => self.limits(operand(0)),
            Op::Cast(Cast::ZExt) => match self.node(operand(0)).ty.bits() {
                bits @ ..=16 => Limits::Between(0, (1 << bits) - 1),
                _ => self.bounded(operand(0))?.natural(),
            },
            // Narrow numbers are meant to wrap.
            _ if node.ty.bits() <= 16 => return None,
            Op::Cast(Cast::Trunc) => self.bounded(operand(0))?.fitting(node.ty),
            Op::Binary(binary @ (Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl)) => {
                let (left, right) = (self.bounded(operand(0))?, self.bounded(operand(1))?);
                let result = match (binary, right) {
                    (Binary::Add, right) => Limits::Sum([left, right].into()),
                    (Binary::Sub, right) => {
                        Limits::Sum([left, Limits::Product([right, Limits::exactly(-1)].into())].into())
                    }
                    (Binary::Mul, right) => Limits::Product([left, right].into()),
                    (_, Limits::Between(by @ 0..31, most)) if by == most => {
                        Limits::Product([left, Limits::exactly(1 << by)].into())
                    }
                    _ => return None,
                };
                result.fitting(node.ty)
            }
            Op::Binary(Binary::And) | Op::Intrinsic(Intrinsic::UMin) => {
                // The mask is the side that data do not decide. A negative one only clears low bits.
                let may_read = std::mem::replace(&mut self.may_read, false);
                let mask = self.bounded(operand(1)).or_else(|| self.bounded(operand(0)));
                self.may_read = may_read;
                up_to(mask.filter(|mask| !matches!(mask, Limits::Between(..0, _)))?.natural())
            }
            Op::Binary(Binary::URem) => up_to(self.bounded(operand(1))?.natural().plus(-1)),
            Op::Intrinsic(Intrinsic::SMin) => Limits::Least([0, 1].map(|at| self.limits(operand(at))).into()),
            Op::Intrinsic(Intrinsic::SMax) => Limits::Greatest([0, 1].map(|at| self.limits(operand(at))).into()),
            _ => return None,
        })
    }

    /// Of all that selects and cells pass on to a node. A value that is computed from its own earlier ones has none.
    fn either(&mut self, root: Place) -> Option<Limits> {
        let (outer, mut pending, mut sources) = (self.open.len(), vec![root], Vec::new());
        let mut is_known = true;
        while let Some(place) = pending.pop().filter(|_| is_known) {
            let node = self.node(place);
            let earlier = match &node.op {
                Op::Select => Some(node.operands[1..].iter().map(|&side| (place.0, side)).collect()),
                Op::Load(access) => self.stored_values(place, access),
                // Nothing that the source does may rest on such a value.
                Op::Constant(constant) if matches!(constant.literal, Literal::Poison | Literal::Undefined) => continue,
                _ => None,
            };
            match (earlier, self.open.iter().position(|&open| open == place)) {
                (None, _) if place == root => is_known = false,
                (None, _) => sources.extend((!sources.contains(&place)).then_some(place)),
                (Some(_), Some(at)) => is_known = at >= outer,
                (Some(earlier), None) => {
                    self.open.push(place);
                    pending.extend(earlier);
                }
            }
        }
        // A value that has passed through a cell may be another iteration's, of which the facts say nothing.
        let facts = std::mem::take(&mut self.facts);
        let parts = sources.into_iter().filter(|_| is_known).map(|source| self.limits(source));
        let parts: Vec<_> = parts.collect();
        self.facts = facts;
        self.open.truncate(outer);
        (!parts.is_empty()).then_some(Limits::Either(parts))
    }

    /// All values that the region stores in a load's array, if the load is sure to read one of them.
    fn stored_values(&self, load: Place, from: &Access) -> Option<Vec<Place>> {
        let (own, ty) = (&self.statements[load.0], self.node(load).ty);
        let stores = self.statements.iter().enumerate().flat_map(|(at, statement)| {
            statement.body.stores().filter(|(_, to)| to.array == from.array).map(move |(id, to)| ((at, id), to))
        });
        let stores: Vec<_> = stores.collect();
        let comes_first = |&(store, to): &(Place, &Access)| {
            let other = &self.statements[store.0];
            store.0 < load.0
                && self.node(store).when.is_none()
                && to.is_same_place(from)
                && own.loops.starts_with(&other.loops)
                && other.domain.constraints().iter().all(|each| own.domain.plainly_implies(each))
        };
        let is_alike =
            |&(store, to): &(Place, &Access)| (self.node(store).ty, to.field, to.data_offset) == (ty, from.field, None);
        let is_written = !self.is_in_memory(from) || stores.iter().any(comes_first);
        (is_written && from.data_offset.is_none() && stores.iter().all(is_alike))
            .then(|| stores.iter().map(|&(store, _)| (store.0, self.node(store).operands[0])).collect())
    }

    fn is_in_memory(&self, access: &Access) -> bool {
        !matches!(self.arrays[access.array.0].storage, Storage::Variable(_) | Storage::Register(_))
    }

    fn scan(&self, place: Place) -> Option<Scan> {
        let statement = &self.statements[place.0];
        let mut body = statement.body.slice([place.1]);
        let stores = || self.statements.iter().flat_map(|statement| statement.body.stores()).map(|(_, to)| to);
        // A table's rows are known to stay where they are only once every store has been held apart from it, and an array
        // that data index is held apart last.
        let accesses = || self.statements.iter().flat_map(|statement| statement.body.accesses()).map(|(_, it)| it);
        let is_indexed = |to: &Access| accesses().any(|it| it.array == to.array && it.data_offset.is_some());
        let is_settled = |array: &Array| array.tables() == 0 || !stores().any(is_indexed);
        let is_safe = |node: &Node| match &node.op {
            _ if node.when.is_some() || node.fast_math != 0 => false,
            Op::Load(from) => {
                let array = &self.arrays[from.array.0];
                self.may_read
                    && matches!(array.storage, Storage::Memory(_))
                    && from.data_offset.is_none()
                    && is_settled(array)
                    && self.arrays.iter().all(|array| array.tables() <= 1)
                    && stores().all(|to| to.array != from.array)
            }
            Op::Index(_) => self.may_read,
            // As with a load, the source does this division at each point of a scan that has counters.
            _ if node.is_division() => match body[node.operands[1]].op {
                Op::Constant(by) => by.as_int().is_some_and(|by| by > 0),
                _ => self.may_read && body.nodes.iter().any(|other| !other.affines().is_empty()),
            },
            Op::Call { .. } => false,
            op => self.may_read || !op.may_raise(node.ty),
        };
        (body.nodes.len() <= LARGEST_SCAN && body.nodes.iter().all(is_safe)).then_some(())?;
        body.nodes.iter_mut().for_each(|node| (node.location, node.sequence) = (None, 0));
        // Such a value may be computed even if its statement never runs.
        let is_harmless = |node: &Node| node.access().is_none() && !node.op.may_raise(node.ty);
        let is_fixed = body.nodes.iter().all(|node| node.affines().is_empty() && is_harmless(node));
        let mentions =
            |var: Var| body.nodes.iter().flat_map(Node::affines).any(|affine| affine.mentions(var)) || var.is_param();
        let mut loops = statement.loops.clone();
        let domain = match statement.domain.project_exactly(&mentions) {
            _ if is_fixed => Some(Polyhedron::default()),
            shadow => shadow,
        };
        loops.retain(|&id| domain.is_none() || mentions(Var::Iter(id)));
        let domain = domain.unwrap_or_else(|| statement.domain.clone());
        let is_linear =
            |id: &LoopId| domain.constraints().iter().all(|it| it.expression().slope(Var::Iter(*id)).is_some());
        loops.iter().all(is_linear).then_some(Scan { loops, domain, body })
    }
}
