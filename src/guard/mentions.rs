//! Which parameters the parts of a model mention.

use std::collections::BTreeSet;

use crate::math::{Affine, ParamId, Polyhedron, Var};
use crate::program::{Item, LoopKind};
use crate::scop::{Access, ArrayId, Assumption, LengthCheck, Need, Op, Scop, Source, Stage, Storage};

#[derive(Default)]
pub struct Mentions {
    pub all: BTreeSet<ParamId>,
    /// Those in affine expressions, which `PARAM_LIMIT` applies to.
    pub in_affines: BTreeSet<ParamId>,
}

impl Mentions {
    pub fn of(add: impl FnOnce(&mut Self)) -> Self {
        let mut mentions = Self::default();
        add(&mut mentions);
        mentions
    }

    /// Everything that the guard or the new code may need.
    pub fn of_program(scop: &Scop, items: &[Item]) -> Self {
        let mut mentions = Self::default();
        for own in items.iter().flat_map(Item::loops) {
            if let LoopKind::Parallel { only_if, .. } = &own.kind {
                mentions.affine(only_if.expression());
            }
        }
        mentions.set(&scop.context);
        scop.stages.iter().for_each(|stage| match stage {
            Stage::Load(param) => mentions.all.extend([param]),
            Stage::Assume(assumption) => mentions.assumption(scop, assumption),
        });
        (0..scop.arrays.len()).for_each(|array| mentions.layout(scop, ArrayId(array)));
        for statement in &scop.statements {
            mentions.set(&statement.domain);
            for node in &statement.body.nodes {
                node.affines().iter().for_each(|affine| mentions.affine(affine));
                mentions.all.extend(if let Op::Param(param) = node.op { Some(param) } else { None });
            }
        }
        // A parameter depends on earlier ones only, so one pass backwards reaches them all.
        for param in (0..scop.params.len()).rev().map(ParamId) {
            if mentions.all.contains(&param) {
                mentions.source(scop, &scop[param].source);
            }
        }
        mentions
    }

    pub fn trace(&mut self, scop: &Scop) {
        let trace = &scop.trace;
        for visit in trace.accesses.iter().flat_map(|source| &source.visits) {
            self.set(&visit.domain);
            self.access(scop, &visit.access);
        }
        for (part, first) in trace.starts.iter().flat_map(|start| &start.pieces) {
            self.set(part);
            self.affine(first);
        }
        trace.starts.iter().flat_map(|start| &start.outer).for_each(|(_, length)| self.affine(length));
        trace.branches.iter().flat_map(|branch| &branch.domain).for_each(|piece| self.set(piece));
        self.all.extend(trace.preloaded.iter().map(|&(_, param)| param));
    }

    pub fn affine(&mut self, affine: &Affine) {
        for var in affine.vars() {
            if let Var::Param(param) = var {
                self.all.insert(param);
                self.in_affines.insert(param);
            }
        }
    }

    pub fn set(&mut self, set: &Polyhedron) {
        set.constraints().iter().for_each(|constraint| self.affine(constraint.expression()));
    }

    /// What the addresses of an array depend on, apart from subscripts.
    pub fn layout(&mut self, scop: &Scop, array: ArrayId) {
        scop[array].dims.iter().for_each(|dim| self.affine(&dim.stride));
        match scop[array].storage {
            Storage::Memory(base) => self.all.extend([base]),
            Storage::Rotation(ref bases) => self.all.extend(bases),
            Storage::Scratch(bytes) => self.affine(&Var::Param(bytes).into()),
            Storage::Variable(_) | Storage::Register(_) => {}
        }
    }

    /// What an assumption names itself, without the arrays and loads that it is about.
    pub fn assumption(&mut self, scop: &Scop, assumption: &Assumption) {
        match assumption {
            Assumption::Never { set, .. } => self.set(set),
            Assumption::NonNegative { domain, products, .. } => {
                self.set(domain);
                products.iter().flat_map(|(left, right)| [left, right]).for_each(|factor| self.affine(factor));
            }
            Assumption::Same(left, right) => self.all.extend([left, right]),
            Assumption::Length(check) => self.length_check(scop, check),
            Assumption::Regular(table) => self.set(&table.domain),
            Assumption::Missed { pointer, .. } | Assumption::Avoided { pointer, .. } => self.all.extend([pointer]),
            Assumption::Inside { object, bytes, .. } => {
                self.all.insert(*object);
                self.affine(bytes);
            }
            Assumption::Near { .. } => {}
            Assumption::Injective(_) | Assumption::Apart { .. } | Assumption::Untouched { .. } => {}
        }
    }

    pub fn length_check(&mut self, scop: &Scop, LengthCheck { entry, need, .. }: &LengthCheck) {
        self.set(&entry.domain);
        self.access(scop, &entry.access);
        match need {
            Need::AtLeast(products) => products.iter().flat_map(|(a, b)| [a, b]).for_each(|factor| self.affine(factor)),
            Need::Exactly(param) => self.all.extend([param]),
        }
    }

    pub fn access(&mut self, scop: &Scop, access: &Access) {
        self.layout(scop, access.array);
        access.subscripts.iter().for_each(|subscript| self.affine(subscript));
    }

    pub fn source(&mut self, scop: &Scop, source: &Source) {
        match source {
            Source::Constant(_) | Source::Outside(_) | Source::Errno => {}
            Source::Computed { operands, .. } => self.all.extend(operands),
            Source::Loaded { address: of, .. } | Source::Extended { of, .. } | Source::Room { of, .. } => {
                self.all.extend([of])
            }
            Source::Distance { to, from } => self.all.extend([to, from]),
            Source::Offset { base, bytes } => {
                self.all.insert(*base);
                self.affine(bytes);
            }
            Source::Extremum(bound) => bound.parts().into_iter().for_each(|part| self.affine(part)),
            Source::Product(left, right) | Source::Quotient(left, right) | Source::Floor(left, right) => {
                self.affine(left);
                self.affine(right);
            }
            Source::Greatest(entries) => {
                self.set(&entries.domain);
                self.access(scop, &entries.access);
            }
            Source::Length { entry, .. } => self.access(scop, entry),
        }
    }
}
