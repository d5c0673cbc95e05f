//! Turns the nodes of a statement into recipes, for one lane or for one vector of them.

use rustc_hash::FxHashMap;

use super::combiner::Combiner;
use super::draft::Draft;
use super::role::Role;
use super::{Kind, Recipe, Slot, ValueId};
use crate::machine::Real;
use crate::math::{Affine, Bound, Constraint, Var};
use crate::plain::{Constant, Intrinsic, Lanes, Scalar};
use crate::scop::{Binary, Body, Call, Cast, Comparison, Node, NodeId, Op, Routine, Scop};
use crate::target::Target;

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
        let draft = Draft::default();
        Self { scop, target, draft, is_jammed: false, available: Vec::new(), slots: FxHashMap::default() }
    }

    /// Switches off the lanes of a span that lie past `last`; lane 0 does not.
    pub fn end_at(&mut self, span: &mut Span, last: &Bound) {
        span.mask = Some(self.lanes_below(last.map(&|last| last + 1), span, Role::TailMask));
    }

    /// The lanes whose position is less than `end`.
    fn lanes_below(&mut self, end: Bound, span: &Span, role: Role) -> ValueId {
        let (end, first, lanes) = (self.draft.bound(end), self.draft.affine(span.first.clone()), span.lanes);
        let count = self.draft.binary(Binary::Sub, end, first);
        self.draft.as_part_of(role, |draft| draft.make(Kind::LanesBelow, &[count], Scalar::BOOL, lanes))
    }

    /// Switches off the lanes in which a constraint fails.
    pub fn restrict(&mut self, span: &mut Span, constraint: &Constraint) {
        let holds = if let Some(last) = constraint.upper_bound(span.variable) {
            self.lanes_below((last + 1).into(), span, Role::GuardMask)
        } else if let Some(first) = constraint.lower_bound(span.variable) {
            let before = self.lanes_below(first.into(), span, Role::GuardMask);
            self.draft.not(before)
        } else {
            let value = self.index(constraint.expression(), Scalar::INDEX, span);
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
                let value = self.access(node, access, operands.first().copied(), offset, when, &span);
                // What was a load in the source is no constant to fold, even if a store before it has told its value.
                let is_known = node.ty.float_bits().is_some() && self.draft.as_constant(value).is_some();
                if is_known { self.draft.fence(value) } else { value }
            }
            _ => self.operation(node, &operands, when, &span),
        }
    }

    pub(super) fn index(&mut self, index: &Affine, ty: Scalar, span: &Span) -> ValueId {
        let at = |draft: &mut Draft, lane| {
            let value = draft.affine(span.at(index, lane));
            draft.resize(value, ty, Cast::SExt)
        };
        let first = at(&mut self.draft, 0);
        if !span.varies(index) {
            return first;
        }
        self.draft.as_part_of(Role::Induction, |draft| match index.slope(span.variable) {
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
        let any = span.mask.filter(|_| !span.is_occupied).map(|mask| self.draft.reduce(Combiner::Or, mask));
        self.draft.both(when, any)
    }

    fn operation(&mut self, node: &Node, operands: &[ValueId], when: Option<ValueId>, span: &Span) -> ValueId {
        let divides = matches!(node.op, Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem));
        let may_trap = match node.op {
            _ if divides => {
                self.draft.as_constant(operands[1]).and_then(Constant::as_int).is_none_or(|by| matches!(by, 0 | -1))
            }
            Op::Call { .. } => true,
            _ => false,
        };
        let mut recipe = self.draft.operation(node.op.clone(), operands, node.ty);
        recipe.fast_math = node.fast_math;
        let is_conditional = may_trap || recipe.may_raise();
        if !recipe.is_vector() {
            recipe.when = if is_conditional { self.if_any_lane(when, span) } else { None };
            let value = self.draft.push(recipe);
            // LLVM would pair two jammed quotients in a register of four, and divide what the other lanes hold.
            let may_pair = self.is_jammed && node.op == Op::Binary(Binary::FDiv) && node.bytes() < 8;
            return if may_pair { self.draft.fence(value) } else { value };
        }
        recipe.when = when.filter(|_| is_conditional);
        match (&node.op, span.mask) {
            (_, Some(mask)) if node.is_rare_call() && !span.lanes.scalable => {
                (recipe.kind, recipe.when) = (Kind::RareCall(node.op.clone()), self.if_any_lane(when, span));
                recipe.operands.push(mask);
                self.draft.push(recipe)
            }
            (Op::Call { call, sets_errno, .. }, _) => self.call(recipe, call, *sets_errno, span),
            (&Op::Intrinsic(intrinsic), _) => self.intrinsic(recipe, intrinsic, span),
            (Op::Cast(Cast::FPToUI), _)
                if node.bytes() == 4 && self.target.is_x86 && self.target.vector_registers < 32 =>
            {
                self.unsigned_from_real(recipe, span)
            }
            (_, Some(mask)) if may_trap && span.lanes.scalable => {
                let one = self.draft.constant(node.ty.int(1));
                recipe.operands[1] =
                    self.draft.as_part_of(Role::SafeDivisor, |draft| draft.select(mask, operands[1], one));
                self.draft.push(recipe)
            }
            // Fixed-width vector units have no integer division, so nothing is lost by branching for each lane.
            (_, Some(mask)) if may_trap => self.replicate(&recipe, Some(mask)),
            _ => self.in_lanes(recipe, span),
        }
    }

    /// Pushes a vector operation, which must raise no exception in the lanes that a span leaves out.
    fn in_lanes(&mut self, recipe: Recipe, span: &Span) -> ValueId {
        match (recipe.real(), span.mask) {
            (Some(Real::Library), Some(_)) => self.replicate(&recipe, span.mask),
            (real, mask) => self.draft.push(Recipe { mask: real.and(mask), ..recipe }),
        }
    }

    /// Before AVX-512, LLVM converts each lane as a signed number too, which is invalid for the upper half of the range.
    fn unsigned_from_real(&mut self, cast: Recipe, span: &Span) -> ValueId {
        /// `fcmp oge`.
        const AT_LEAST: u8 = 3;
        let (value, real, bit) = (cast.operands[0], self.draft[cast.operands[0]].ty, Scalar::BOOL);
        let step = |widener: &mut Self, op, operands: &[ValueId], ty| {
            let recipe = widener.draft.operation(op, operands, ty);
            widener.in_lanes(Recipe { when: cast.when, ..recipe }, span)
        };
        let [middle, nothing, top, zero] =
            [real.real(2f64.powi(31)), real.zero(), cast.ty.int(1 << 31), cast.ty.zero()]
                .map(|constant| self.draft.constant(constant));
        let is_upper = step(self, Op::CompareReal(AT_LEAST), &[value, middle], bit);
        let excess = self.draft.select(is_upper, middle, nothing);
        let excess = self.draft.fence(excess);
        let lowered = step(self, Op::Binary(Binary::FSub), &[value, excess], real);
        let signed = step(self, Op::Cast(Cast::FPToSI), &[lowered], cast.ty);
        let top = self.draft.select(is_upper, top, zero);
        self.draft.binary(Binary::Xor, signed, top)
    }

    fn replicate(&mut self, recipe: &Recipe, mask: Option<ValueId>) -> ValueId {
        self.draft.as_part_of(Role::Replicate, |draft| {
            let each = draft.each_lane(recipe.lanes).map(|lane| {
                let replica = draft.replica(recipe, lane, mask);
                draft.push(replica)
            });
            let elements: Vec<_> = each.collect();
            draft.pack(&elements, recipe.lanes)
        })
    }

    fn intrinsic(&mut self, recipe: Recipe, intrinsic: Intrinsic, span: &Span) -> ValueId {
        let is_misfit =
            |(at, &operand): (usize, &ValueId)| intrinsic.keeps_scalar(at) && self.draft[operand].is_vector();
        if !intrinsic.is_elementwise() || recipe.operands.iter().enumerate().any(is_misfit) {
            return self.replicate(&recipe, span.mask.filter(|_| recipe.may_raise()));
        }
        let name = format!("{}.f{}", intrinsic.name(), recipe.ty.float_bits().unwrap_or(0));
        let model = self.target.model;
        let variant = self.variant(&recipe, span, &|lanes, masked| model.library_variant(&name, lanes, masked));
        variant.unwrap_or_else(|| self.in_lanes(recipe, span))
    }

    fn call(&mut self, recipe: Recipe, call: &Call, sets_errno: bool, span: &Span) -> ValueId {
        if sets_errno && call.routine == Routine::SquareRoot {
            return self.square_root(recipe, span);
        }
        let model = self.target.model;
        let find = |lanes, masked| {
            let from_library = || model.library_variant(&call.symbol, lanes, masked);
            call.variant(lanes, masked).map(str::to_owned).or_else(from_library)
        };
        let variant = if sets_errno { None } else { self.variant(&recipe, span, &find) };
        variant.unwrap_or_else(|| self.replicate(&recipe, span.mask))
    }

    /// Calls the widest vector form that `find` has, on as many slices of the operands as that takes.
    fn variant(
        &mut self,
        recipe: &Recipe,
        span: &Span,
        find: &dyn Fn(Lanes, bool) -> Option<String>,
    ) -> Option<ValueId> {
        let whole = recipe.lanes;
        let widths = (1..=whole.count.ilog2()).rev().map(|log| Lanes { count: 1 << log, ..whole });
        let mut usable = widths.filter(|&lanes| lanes == whole || !whole.scalable);
        // A function that takes wider registers than LLVM uses here would get its arguments in the wrong ones.
        let fits = |lanes: Lanes| {
            lanes.scalable || i64::from(lanes.count) * recipe.element_bytes() <= self.target.argument_vector_bytes
        };
        let (lanes, name, masked) = usable.find_map(|lanes| {
            [false, true]
                .into_iter()
                .filter(|_| fits(lanes))
                .find_map(|masked| Some((lanes, find(lanes, masked)?, masked)))
        })?;
        let when = self.if_any_lane(recipe.when, span);
        let draft = &mut self.draft;
        let mut arguments = recipe.operands.clone();
        if masked {
            let always = draft.constant(Scalar::BOOL.all_ones());
            arguments.push(draft.spread(span.mask.unwrap_or(always), whole));
        } else if let Some(mask) = span.mask {
            // No argument is harmless to every function, so the idle lanes repeat a call that the source makes.
            for argument in &mut arguments {
                let live = draft.last_lane(*argument, Some(mask));
                *argument = draft.select(mask, *argument, live);
            }
        }
        let calls = (0..whole.count).step_by(lanes.count as usize).map(|start| {
            let slice = |&argument: &ValueId| {
                if lanes == whole { argument } else { draft.pick(&[argument], start..start + lanes.count) }
            };
            let operands = arguments.iter().map(slice).collect();
            draft.push(Recipe { kind: Kind::Variant(name.clone()), operands, lanes, when, ..recipe.clone() })
        });
        let results: Vec<_> = calls.collect();
        Some(draft.concatenate(&results))
    }

    /// The instruction gives the results. If any argument is negative, one call sets `errno` as they all would.
    fn square_root(&mut self, call: Recipe, span: &Span) -> ValueId {
        self.draft.as_part_of(Role::Errno, |draft| {
            // Comparing the bits raises no exception for a NaN. They grow from minus zero to minus infinity.
            let width = call.ty.float_bits().expect("a root is real");
            let int = Scalar::Int(width);
            let infinity = if width == 32 { f32::INFINITY.to_bits().into() } else { f64::INFINITY.to_bits() as i64 };
            let [least, count, zero] =
                [(-1 << (width - 1)) + 1, infinity, 0].map(|number| draft.constant(int.int(number)));
            let bits = draft.cast(Cast::BitCast, call.operands[0], int);
            let rank = draft.binary(Binary::Sub, bits, least);
            let is_negative = draft.compare(Comparison::Ult, rank, count);
            let fails = draft.both(span.mask, Some(is_negative)).unwrap_or(is_negative);
            let any = draft.reduce(Combiner::Or, fails);
            let when = draft.both(call.when, Some(any));
            // The lowest argument fails if any does, even where the processor takes tiny ones for zero.
            let failing = draft.select(fails, bits, zero);
            let lowest = draft.reduce(Combiner::UMax, failing);
            let operands = vec![draft.cast(Cast::BitCast, lowest, call.ty)];
            draft.push(Recipe { operands, lanes: Lanes::ONE, when, role: draft.role, ..call.clone() });
        });
        let kind = Kind::Compute(Op::Intrinsic(Intrinsic::Sqrt));
        self.in_lanes(Recipe { kind, ..call }, span)
    }
}
