//! Which sizes of a nest a profile records, and the code that finds them before a timed call.
//!
//! That code is the start of a guard, so it loads a size only where the guard may.

use std::collections::VecDeque;

use super::file::WORD;
use crate::expander::{self, Expander};
use crate::guard::{self, Guard};
use crate::isl::Solver;
use crate::llvm::{Analyses, Block, Builder, Value};
use crate::math::{Affine, ParamId, Var};
use crate::plain::Scalar;
use crate::scaffold::Frame;
use crate::schedule::script::{Declared, Names};
use crate::scop::{Scop, Source};

const MOST_SIZES: usize = 12;
/// Stands for a size behind a check that has failed.
pub const UNKNOWN: i64 = i64::MIN;

pub struct Sizes {
    scop: Scop,
    guard: Guard,
    sizes: Vec<Size>,
    /// The values of the source that they follow from.
    pub(super) imports: Vec<Value>,
}

struct Size {
    name: String,
    param: ParamId,
    is_signed: bool,
}

impl Sizes {
    /// For a probe at the end of `entry`.
    pub fn of(analyses: &Analyses, scop: &Scop, entry: Block, solver: &Solver) -> Option<Self> {
        let mut sizes = wanted(scop);
        let guard = guard::plan_for_values(scop, &sizes.iter().map(|it| it.param).collect::<Vec<_>>(), solver);
        sizes.retain(|size| guard.params().any(|param| param == size.param));
        let imports = expander::imports(analyses, scop, guard.params());
        let is_there = |value: &Value| value.block().is_none_or(|own| analyses.dominates(own, entry));
        let is_safe = analyses.handles.block(scop.region.entry) == entry && imports.iter().all(is_there);
        (is_safe && !sizes.is_empty()).then(|| Self { scop: scop.clone(), guard, sizes, imports })
    }

    pub fn names(&self) -> Vec<String> {
        self.sizes.iter().map(|size| size.name.clone()).collect()
    }

    /// Returns the address of a word for each size. `arguments` stand for the imports.
    pub(super) fn measure(&self, builder: &Builder, analyses: &Analyses, arguments: &[Value]) -> Value {
        let word = builder.context().int(64);
        let list = builder.local(word.array(self.sizes.len() as u64), 8);
        let put =
            |builder: &Builder, at, value| builder.store(value, builder.offset(list, builder.index(WORD * at)), 8);
        for at in 0..self.sizes.len() as i64 {
            put(builder, at, word.int(UNKNOWN));
        }
        let done = builder.function().add_block(c"polynest.measured");
        let mut frame = Frame::new(Builder::at_end(builder.block()), &self.scop, &analyses.handles);
        let expander =
            Expander::inline(analyses, self.imports.iter().copied().zip(arguments.iter().copied()).collect());
        self.guard.emit(&mut frame, &expander, done);
        frame.builder.jump(done);
        for (size, at) in self.sizes.iter().zip(0..) {
            // A later check may fail, so each is stored in the block that computes it.
            let value = frame.param(size.param);
            if let Some(builder) = value.block().map(|block| Builder::before(block.terminator())) {
                put(&builder, at, builder.resize(value, word, size.is_signed));
            }
        }
        builder.move_to(done);
        list
    }
}

fn params<'a>(affines: impl IntoIterator<Item = &'a Affine>) -> Vec<ParamId> {
    let vars = affines.into_iter().flat_map(Affine::vars);
    vars.filter_map(|var| if let Var::Param(param) = var { Some(param) } else { None }).collect()
}

/// The sizes that bound loops, under the names that scripts and `--estimate` use, and then what they are computed from.
fn wanted(scop: &Scop) -> Vec<Size> {
    let names = Names::new(scop, scop, &Declared::default()).sizes;
    let bounds = scop.statements.iter().flat_map(|statement| statement.domain.constraints());
    let bounding = params(bounds.map(|bound| bound.expression()));
    // With each parameter: whether it is signed, and whether the model computes with it.
    let mut pending: VecDeque<_> = bounding.into_iter().map(|param| (param, true, true)).collect();
    let (mut sizes, mut is_seen) = (Vec::<Size>::new(), vec![false; scop.params.len()]);
    while let Some((param, is_signed, is_modelled)) = pending.pop_front() {
        if std::mem::replace(&mut is_seen[param.0], true) {
            continue;
        }
        let parts = |parts: Vec<ParamId>| parts.into_iter().map(|part| (part, true, true)).collect();
        let (is_shown, inputs): (_, Vec<_>) = match &scop[param].source {
            Source::Outside(_) | Source::Loaded { .. } | Source::Length { .. } => (true, Vec::new()),
            Source::Extended { of, signed } => {
                let is_computed = matches!(scop[*of].source, Source::Computed { .. });
                (true, Vec::from_iter(is_computed.then_some((*of, *signed, false))))
            }
            Source::Computed { operands, .. } => {
                (is_modelled, operands.iter().map(|&operand| (operand, is_signed, false)).collect())
            }
            Source::Extremum(bound) => (false, parts(params(bound.parts()))),
            Source::Product(left, right) => (false, parts(params([left, right]))),
            Source::Quotient(left, right) | Source::Floor(left, right) => {
                // A vector's length is a quotient of the distance between its ends.
                let is_length = params([left]).iter().any(|&it| matches!(scop[it].source, Source::Distance { .. }));
                (is_length || names.name(param).is_some(), parts(params([left, right])))
            }
            Source::Distance { .. } => (names.name(param).is_some(), Vec::new()),
            _ => continue,
        };
        pending.extend(inputs);
        let name = names.name(param).map_or_else(|| scop[param].name.clone(), ToString::to_string);
        let is_number = matches!(scop[param].ty, Scalar::Int(2..=64));
        if is_shown && is_number && sizes.iter().all(|known| known.name != name) {
            sizes.push(Size { name, param, is_signed });
        }
    }
    sizes.truncate(MOST_SIZES);
    sizes.sort_by_key(|size| size.param);
    sizes
}
