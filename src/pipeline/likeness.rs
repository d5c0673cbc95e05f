//! A model without its names and lines, and without its ties to the IR, for telling which nests are alike.

use std::cell::RefCell;

use crate::math::{Affine, ParamId, Polyhedron, Var};
use crate::plain::{LoopRef, ValueRef};
use crate::scop::{Array, ArrayId, Body, Op, Param, Scop, Source, SourceLoop, Stage, Statement, Storage};

pub struct Likeness {
    pub work: Work,
    pub entry: Entry,
    /// The model's parameters that `work` has, in the order of their numbers there.
    pub params: Vec<ParamId>,
}

/// What the loops do. Its parameters are numbered in the order in which they come up, so that the copies of an inlined
/// function have the same.
#[derive(PartialEq)]
pub struct Work {
    loops: Vec<SourceLoop>,
    statements: Vec<Statement>,
    arrays: Vec<Array>,
    /// For each parameter that follows from others.
    formulas: Vec<Option<Source>>,
    context: Polyhedron,
    live_outs: Vec<ArrayId>,
    /// The restored arrays, the temporaries and the columns of `Trace`, and its rank.
    trace: ([Vec<ArrayId>; 3], usize),
}

/// What the guard computes and checks before them.
#[derive(PartialEq)]
pub struct Entry {
    params: Vec<Param>,
    stages: Vec<Stage>,
    context: Polyhedron,
    order: Vec<ParamId>,
}

#[derive(Default)]
struct Numbering(RefCell<Vec<ParamId>>);

impl Numbering {
    fn param(&self, old: ParamId) -> ParamId {
        let mut known = self.0.borrow_mut();
        ParamId(known.iter().position(|&own| own == old).unwrap_or_else(|| {
            known.push(old);
            known.len() - 1
        }))
    }

    fn var(&self, var: Var) -> Option<Affine> {
        if let Var::Param(old) = var { Some(Var::Param(self.param(old)).into()) } else { None }
    }

    fn affine(&self, affine: &Affine) -> Affine {
        affine.map(&|var| self.var(var))
    }

    fn body(&self, body: &Body) -> Body {
        let mut body = body.map(&|var| self.var(var));
        for node in &mut body.nodes {
            node.location = None;
            if let Op::Param(param) = &mut node.op {
                *param = self.param(*param);
            }
        }
        body
    }

    fn array(&self, array: &Array) -> Array {
        let mut bare = Array { name: String::new(), ..array.clone() };
        bare.dims.iter_mut().for_each(|dim| dim.stride = self.affine(&dim.stride));
        match &mut bare.storage {
            Storage::Memory(param) | Storage::Scratch(param) => *param = self.param(*param),
            Storage::Rotation(buffers) => buffers.iter_mut().for_each(|param| *param = self.param(*param)),
            Storage::Variable(_) | Storage::Register(_) => {}
        }
        bare
    }

    fn formula(&self, source: &Source) -> Option<Source> {
        match source {
            Source::Extremum(bound) => Some(Source::Extremum(bound.map(&|part| self.affine(part)))),
            Source::Product(a, b) => Some(Source::Product(self.affine(a), self.affine(b))),
            Source::Quotient(a, b) => Some(Source::Quotient(self.affine(a), self.affine(b))),
            Source::Floor(a, b) => Some(Source::Floor(self.affine(a), self.affine(b))),
            _ => None,
        }
    }
}

impl Likeness {
    pub fn of(scop: &Scop) -> Self {
        let numbering = Numbering::default();
        // Sizes first, from the outermost loop inwards, since the order of a domain's constraints follows the old numbers.
        for Statement { loops, domain, .. } in &scop.statements {
            for &counter in loops {
                let bounds = domain.constraints().iter().map(|each| each.expression());
                bounds.filter(|it| it.mentions(Var::Iter(counter))).for_each(|it| drop(numbering.affine(it)));
            }
        }
        let of_statement = |Statement { loops, domain, body, .. }: &Statement| Statement {
            loops: loops.clone(),
            domain: domain.map(&|var| numbering.var(var)),
            body: numbering.body(body),
            location: None,
        };
        let of_loop = |own: &SourceLoop| SourceLoop {
            name: String::new(),
            first: own.first.as_ref().map(|first| numbering.affine(first)),
            location: None,
            original: own.original.and(scop.loops.iter().position(|it| it.original == own.original)).map(LoopRef),
            ..own.clone()
        };
        let statements = scop.statements.iter().map(of_statement).collect();
        let arrays = scop.arrays.iter().map(|array| numbering.array(array)).collect();
        let (loops, mut formulas) = (scop.loops.iter().map(of_loop).collect(), Vec::new());
        while let Some(param) = numbering.0.clone().into_inner().get(formulas.len()) {
            formulas.push(numbering.formula(&scop[*param].source));
        }
        let params = numbering.0.borrow().clone();
        let is_other = |var| !matches!(var, Var::Param(own) if params.contains(&own));
        let known = scop.context.constraints().iter().filter(|each| !each.expression().any_var(&is_other));
        let trace = &scop.trace;
        let work = Work {
            loops,
            statements,
            arrays,
            formulas,
            context: known.map(|each| each.map(&|var| numbering.var(var))).collect(),
            live_outs: scop.live_outs.iter().map(|out| out.variable).collect(),
            trace: ([&trace.restored, &trace.temporaries, &trace.columns].map(Vec::clone), trace.grid_rank),
        };
        let entry = Entry {
            params: scop.params.iter().map(anonymous).collect(),
            stages: scop.stages.clone(),
            context: scop.context.clone(),
            order: params.clone(),
        };
        Self { work, entry, params }
    }
}

fn anonymous(param: &Param) -> Param {
    let mut bare = Param { name: String::new(), ..param.clone() };
    if let Source::Outside(own) | Source::Computed { instruction: own, .. } | Source::Loaded { instruction: own, .. } =
        &mut bare.source
    {
        *own = ValueRef(0);
    }
    bare
}
