//! Turns the nodes of a statement into recipes, for one lane or for one vector of them.

use rustc_hash::FxHashMap;

use super::draft::Draft;
use super::{Kind, Recipe, Slot, ValueId};
use crate::llvm::{Intrinsic, Lanes, Type, Value};
use crate::math::{Affine, Bound, Constraint, Var};
use crate::scop::{Binary, Body, Cast, Comparison, Node, NodeId, Op, Scop};
use crate::target::Target;

/// `fcmp olt`.
const ORDERED_LESS: u8 = 4;

/// The positions that one vector covers: `variable` is `first` in lane 0, and one more in each further lane.
#[derive(Clone)]
pub struct Span {
    pub variable: Var,
    pub first: Affine,
    pub lanes: Lanes,
    /// The lanes that run; all without one.
    pub mask: Option<ValueId>,
    /// The mask leaves out only lanes past the loop's end.
    pub is_whole: bool,
    /// The mask has some lane.
    pub is_occupied: bool,
}

impl Span {
    pub fn new(variable: Var, first: Affine, lanes: Lanes) -> Self {
        Self { variable, first, lanes, mask: None, is_whole: true, is_occupied: true }
    }

    /// A span for code in which nothing varies by lane.
    pub fn scalar() -> Self {
        Self::new(super::VSCALE, super::VSCALE.into(), Lanes::ONE)
    }

    pub fn varies(&self, affine: &Affine) -> bool {
        self.lanes != Lanes::ONE && affine.mentions(self.variable)
    }

    pub fn at(&self, affine: &Affine, lane: u32) -> Affine {
        affine.substitute(self.variable, &(&self.first + i64::from(lane)))
    }
}

pub struct Widener<'a> {
    pub scop: &'a Scop,
    pub target: &'a Target,
    pub draft: Draft,
    /// The block holds several copies of a scalar statement, which are to stay scalar.
    pub is_jammed: bool,
    /// The loads and stores whose values memory still holds.
    pub(super) available: Vec<ValueId>,
    pub(super) slots: FxHashMap<Slot, ValueId>,
}

impl<'a> Widener<'a> {
    pub fn new(scop: &'a Scop, target: &'a Target) -> Self {
        let draft = Draft::new(target.model.function().context());
        Self { scop, target, draft, is_jammed: false, available: Vec::new(), slots: FxHashMap::default() }
    }

    /// Switches off the lanes of a span that lie past `last`; lane 0 does not.
    pub fn end_at(&mut self, span: &mut Span, last: &Bound) {
        span.mask = Some(self.lanes_below(last.map(&|last| last + 1), span, "tail mask"));
    }

    /// The lanes whose position is less than `end`.
    fn lanes_below(&mut self, end: Bound, span: &Span, role: &'static str) -> ValueId {
        let (end, first, lanes) = (self.draft.bound(end), self.draft.affine(span.first.clone()), span.lanes);
        let count = self.draft.binary(Binary::Sub, end, first);
        self.draft.as_part_of(role, |draft| draft.make(Kind::LanesBelow, &[count], draft.context.int(1), lanes))
    }

    /// Switches off the lanes in which a constraint fails.
    pub fn restrict(&mut self, span: &mut Span, constraint: &Constraint) {
        let holds = if let Some(last) = constraint.upper_bound(span.variable) {
            self.lanes_below((last + 1).into(), span, "guard mask")
        } else if let Some(first) = constraint.lower_bound(span.variable) {
            let before = self.lanes_below(first.into(), span, "guard mask");
            self.draft.not(before)
        } else {
            let value = self.index(constraint.expression(), self.draft.context.int(64), span);
            let zero = self.draft.number(0);
            self.draft.compare(Comparison::Sge, value, zero)
        };
        (span.mask, span.is_whole) = (self.draft.both(span.mask, Some(holds)), false);
    }

    pub fn body(&mut self, body: &Body, span: &Span) {
        let mut values = Vec::with_capacity(body.nodes.len());
        for node in &body.nodes {
            let value = self.node(node, &|input| values[input.0], span);
            values.push(value);
        }
    }

    /// The value of a node: a vector, or a scalar if it is the same in all lanes.
    pub fn node(&mut self, node: &Node, value_of: &dyn Fn(NodeId) -> ValueId, span: &Span) -> ValueId {
        self.draft.location = node.location;
        let operands: Vec<_> = node.operands.iter().map(|&operand| value_of(operand)).collect();
        let (mut span, mut when) = (span.clone(), node.when.map(value_of));
        if when.is_some_and(|when| self.draft[when].is_vector()) {
            (span.mask, span.is_whole, span.is_occupied) = (self.draft.both(span.mask, when.take()), false, false);
        }
        match &node.op {
            Op::Index(index) => self.index(index, node.ty, &span),
            Op::Load(access) | Op::Store(access) => {
                let offset = access.data_offset.map(|offset| value_of(offset.node));
                self.access(node, access, operands.first().copied(), offset, when, &span)
            }
            _ => self.operation(node, &operands, when, &span),
        }
    }

    pub(super) fn index(&mut self, index: &Affine, ty: Type, span: &Span) -> ValueId {
        let at = |draft: &mut Draft, lane| {
            let value = draft.affine(span.at(index, lane));
            draft.resize(value, ty, Cast::SExt)
        };
        let first = at(&mut self.draft, 0);
        if !span.varies(index) {
            return first;
        }
        self.draft.as_part_of("induction", |draft| match index.slope(span.variable) {
            Some(slope) => {
                let step = draft.constant(ty.int(slope));
                draft.sequence(first, step, span.lanes)
            }
            None => {
                let elements: Vec<_> = draft.each_lane(span.lanes).map(|lane| at(draft, lane)).collect();
                draft.pack(&elements, span.lanes)
            }
        })
    }

    /// The condition for running once what all lanes of a span would do alike.
    pub(super) fn if_any_lane(&mut self, when: Option<ValueId>, span: &Span) -> Option<ValueId> {
        let any = span.mask.filter(|_| !span.is_occupied).map(|mask| self.draft.reduce("or", mask));
        self.draft.both(when, any)
    }

    fn operation(&mut self, node: &Node, operands: &[ValueId], when: Option<ValueId>, span: &Span) -> ValueId {
        let divides = matches!(node.op, Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem));
        let may_trap = match node.op {
            _ if divides => {
                self.draft.as_constant(operands[1]).and_then(Value::as_int).is_none_or(|by| matches!(by, 0 | -1))
            }
            Op::Call { .. } => true,
            _ => false,
        };
        let mut recipe = self.draft.operation(node.op.clone(), operands, node.ty);
        recipe.fast_math = node.fast_math;
        if !recipe.is_vector() {
            recipe.when = if may_trap { self.if_any_lane(when, span) } else { None };
            return self.draft.push(recipe);
        }
        recipe.when = when.filter(|_| may_trap);
        match (&node.op, span.mask) {
            (_, Some(mask)) if node.is_rare_call() && !span.lanes.scalable => {
                (recipe.kind, recipe.when) = (Kind::RareCall(node.op.clone()), self.if_any_lane(when, span));
                recipe.operands.push(mask);
                self.draft.push(recipe)
            }
            (&Op::Call { original, sets_errno, .. }, _) => self.call(recipe, original, sets_errno, span),
            (&Op::Intrinsic(intrinsic), _) => self.intrinsic(recipe, intrinsic),
            (_, Some(mask)) if may_trap && span.lanes.scalable => {
                let one = self.draft.constant(node.ty.int(1));
                recipe.operands[1] =
                    self.draft.as_part_of("safe divisor", |draft| draft.select(mask, operands[1], one));
                self.draft.push(recipe)
            }
            // Fixed-width vector units have no integer division, so nothing is lost by branching for each lane.
            (_, Some(mask)) if may_trap => self.replicate(&recipe, Some(mask)),
            _ => self.draft.push(recipe),
        }
    }

    fn replicate(&mut self, recipe: &Recipe, mask: Option<ValueId>) -> ValueId {
        self.draft.as_part_of("replicate", |draft| {
            let each = draft.each_lane(recipe.lanes).map(|lane| {
                let replica = draft.replica(recipe, lane, mask);
                draft.push(replica)
            });
            let elements: Vec<_> = each.collect();
            draft.pack(&elements, recipe.lanes)
        })
    }

    fn intrinsic(&mut self, recipe: Recipe, intrinsic: Intrinsic) -> ValueId {
        let is_misfit =
            |(at, &operand): (usize, &ValueId)| intrinsic.keeps_scalar(at) && self.draft[operand].is_vector();
        if !intrinsic.is_elementwise() || recipe.operands.iter().enumerate().any(is_misfit) {
            return self.replicate(&recipe, None);
        }
        let name = format!("{}.f{}", intrinsic.name(), recipe.ty.float_bits().unwrap_or(0));
        let model = self.target.model;
        let variant = self.variant(&recipe, None, &|lanes, masked| model.library_variant(&name, lanes, masked));
        variant.unwrap_or_else(|| self.draft.push(recipe))
    }

    fn call(&mut self, recipe: Recipe, original: Value, sets_errno: bool, span: &Span) -> ValueId {
        let name = original.callee().map(|callee| callee.name()).unwrap_or_default();
        if sets_errno && matches!(name.as_str(), "sqrt" | "sqrtf") {
            return self.square_root(recipe, span);
        }
        let model = self.target.model;
        let find = |lanes, masked| {
            let from_library = || model.library_variant(&name, lanes, masked);
            // A library's functions are defined for all arguments; the program's own may not be.
            let is_safe = masked || span.mask.is_none();
            model.declared_variant(original, lanes, masked).filter(|_| is_safe).or_else(from_library)
        };
        let variant = if sets_errno { None } else { self.variant(&recipe, span.mask, &find) };
        variant.unwrap_or_else(|| self.replicate(&recipe, span.mask))
    }

    /// Calls the widest vector form that `find` has, on as many slices of the operands as that takes.
    fn variant(
        &mut self,
        recipe: &Recipe,
        mask: Option<ValueId>,
        find: &dyn Fn(Lanes, bool) -> Option<String>,
    ) -> Option<ValueId> {
        let whole = recipe.lanes;
        let widths = (1..=whole.count.ilog2()).rev().map(|log| Lanes { count: 1 << log, ..whole });
        let mut usable = widths.filter(|&lanes| lanes == whole || !whole.scalable);
        // A function that takes wider registers than LLVM uses here would get its arguments in the wrong ones.
        let fits = |lanes: Lanes| {
            lanes.scalable || i64::from(lanes.count) * recipe.element_bytes() <= self.target.preferred_vector_bytes
        };
        let (lanes, name, masked) = usable.find_map(|lanes| {
            [false, true]
                .into_iter()
                .filter(|_| fits(lanes))
                .find_map(|masked| Some((lanes, find(lanes, masked)?, masked)))
        })?;
        let draft = &mut self.draft;
        let mut arguments = recipe.operands.clone();
        if masked {
            let always = draft.constant(draft.context.int(1).all_ones());
            arguments.push(draft.spread(mask.unwrap_or(always), whole));
        }
        let calls = (0..whole.count).step_by(lanes.count as usize).map(|start| {
            let slice = |&argument: &ValueId| {
                if lanes == whole { argument } else { draft.pick(&[argument], start..start + lanes.count) }
            };
            let operands = arguments.iter().map(slice).collect();
            draft.push(Recipe { kind: Kind::Variant(name.clone()), operands, lanes, ..recipe.clone() })
        });
        let results: Vec<_> = calls.collect();
        Some(draft.concatenate(&results))
    }

    /// The instruction gives the results. If any argument is negative, one call sets `errno` as they all would.
    fn square_root(&mut self, call: Recipe, span: &Span) -> ValueId {
        self.draft.as_part_of("errno", |draft| {
            let zero = draft.constant(call.ty.zero());
            let fails = draft.compute(Op::CompareReal(ORDERED_LESS), &[call.operands[0], zero], draft.context.int(1));
            let fails = draft.both(span.mask, Some(fails)).map(|fails| draft.reduce("or", fails));
            let (when, negative) = (draft.both(call.when, fails), draft.constant(call.ty.real(-1.0)));
            draft.push(Recipe { operands: vec![negative], lanes: Lanes::ONE, when, role: draft.role, ..call.clone() });
        });
        let kind = Kind::Compute(Op::Intrinsic(Intrinsic::named("llvm.sqrt")));
        self.draft.push(Recipe { kind, when: None, ..call })
    }
}
