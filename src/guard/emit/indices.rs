//! Emits the pass over a table of indices that finds the least and the greatest, and that over a table of lengths.

use super::Emitter;
use super::arithmetic::Ranged;
use super::spans::{Located, is_no_later};
use crate::guard::SpansId;
use crate::guard::extent::Extent;
use crate::guard::formula::Condition;
use crate::guard::interval::Interval;
use crate::llvm::{Opcode, Value};
use crate::math::{ParamId, Var};
use crate::scaffold::control::{Slot, When};
use crate::scaffold::operations::compute;
use crate::scop::{Binary, Body, Op, Scan, Source};

impl Emitter<'_, '_> {
    /// Both ends are zero if there is nothing to scan.
    pub fn scan(&mut self, scan: &Scan, when: &Condition, loops: &[(Var, Extent)], ends: [Var; 2]) {
        let (builder, result) = (&self.frame.builder, scan.body.nodes.last().expect("a scan has a value").ty);
        let (ty, greatest) = (builder.context().ty(result), i64::MAX >> (64 - result.bits()));
        let found = [greatest, !greatest].map(|none| Slot::new(builder, ty.int(none)));
        let has_points = When::begin(builder, self.condition(when));
        let counts: Vec<_> = loops.iter().map(|(counter, extent)| self.begin_count(*counter, extent)).collect();
        let (builder, value) = (&self.frame.builder, self.evaluate(&scan.body));
        for (end, pick) in found.into_iter().zip(["llvm.smin", "llvm.smax"]) {
            end.set(builder, builder.pairwise(pick, end.get(builder), value));
        }
        counts.into_iter().flatten().rev().for_each(|count| count.end_for_vectors(builder));
        has_points.end(builder);
        let found = found.map(|end| builder.resize(end.get(builder), builder.context().int(64), true));
        let is_filled = builder.at_most(found[0], found[1]);
        let found = found.map(|end| builder.select(is_filled, end, builder.index(0)));
        let range = Interval::exactly(greatest).hull(Interval::exactly(!greatest));
        ends.into_iter().zip(found).for_each(|(name, value)| self.bind(name, Ranged { value, range }));
    }

    /// New code goes through as many iterations for each entry, so their mean must not be far below.
    pub fn find_greatest(&mut self, param: ParamId, rows: &Extent) {
        let scop = self.frame.scop;
        let Source::Greatest(entries) = &scop[param].source else { unreachable!("only these have the step") };
        let builder = &self.frame.builder;
        let [least, greatest, sum, count] = [1, 1, 0, 0].map(|start| Slot::new(builder, builder.index(start)));
        let row = self.begin_count(Var::Iter(entries.loops[0]), rows);
        let (frame, builder) = (&*self.frame, &self.frame.builder);
        let entry = builder.load(builder.context().int(8 * entries.bytes as u32), frame.address(&entries.access), 1);
        let entry = builder.resize(self.frozen(entry), builder.context().int(64), true);
        least.set(builder, builder.least(least.get(builder), entry));
        greatest.set(builder, builder.greatest(greatest.get(builder), entry));
        sum.add(builder, entry);
        count.add(builder, builder.index(1));
        row.into_iter().for_each(|row| row.end_for_vectors(builder));
        let [least, greatest, sum, count] = [least, greatest, sum, count].map(|slot| slot.get(builder));
        self.require(builder.all([
            builder.at_most(builder.index(1), least),
            builder.at_most(greatest, builder.index(i32::MAX.into())),
            builder.at_most(builder.mul(greatest, count), builder.add(sum, sum)),
        ]));
        self.frame.bind(Var::Param(param), greatest);
    }

    fn evaluate(&self, body: &Body) -> Value {
        let (frame, builder) = (&*self.frame, &self.frame.builder);
        let mut values: Vec<Value> = Vec::new();
        for node in &body.nodes {
            let (ty, operands) = (builder.context().ty(node.ty), node.operands.iter().map(|operand| values[operand.0]));
            values.push(match &node.op {
                Op::Constant(constant) => builder.context().constant(*constant),
                Op::Param(param) => frame.param(*param),
                Op::Index(index) => builder.resize(frame.affine(index), ty, true),
                Op::Load(access) => builder.load(ty, frame.address(access), access.align),
                op if node.is_division() => {
                    compute(op, &self.without_trap(op, &operands.collect::<Vec<_>>()), ty, frame)
                }
                op => compute(op, &operands.collect::<Vec<_>>(), ty, frame),
            });
        }
        self.frozen(values[values.len() - 1])
    }

    /// The operands of a division, with 1 for a divisor that would trap. The source may overwrite such a one before it
    /// divides, and the store that does so then fails the comparison of addresses.
    fn without_trap(&self, division: &Op, operands: &[Value]) -> [Value; 2] {
        let (builder, ty) = (&self.frame.builder, operands[1].ty());
        let [dividend, divisor] = [0, 1].map(|at| self.frozen(operands[at]));
        let mut is_safe = builder.differs(divisor, ty.zero());
        if matches!(division, Op::Binary(Binary::SDiv | Binary::SRem)) {
            let least = builder.not(builder.binary(Opcode::LLVMLShr, ty.all_ones(), ty.int(1)));
            let fits = builder.or(builder.differs(dividend, least), builder.differs(divisor, ty.all_ones()));
            is_safe = builder.and(is_safe, fits);
        }
        [dividend, builder.select(is_safe, divisor, ty.int(1))]
    }

    pub fn require_inside(&self, part: SpansId, whole: SpansId) {
        let [Located::One(part), Located::One(whole)] = [part, whole].map(|id| self.located[&id]) else {
            unreachable!("a table's own span is single")
        };
        let builder = &self.frame.builder;
        let ends = [is_no_later(builder, whole.start, part.start), is_no_later(builder, part.end, whole.end)];
        self.require(builder.or(is_no_later(builder, part.end, part.start), builder.all(ends)));
    }
}
