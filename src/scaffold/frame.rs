//! What the new loops see of their surroundings: parameters, loop variables and the addresses of arrays.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::pool;
use crate::llvm::{Builder, Handles, IntPredicate, Opcode, Value};
use crate::math::{Affine, Bound, Constraint, ParamId, Polyhedron, Term, Var};
use crate::plain::{Intrinsic, Location};
use crate::scop::{Access, ArrayId, Scop, Storage};

pub struct Frame<'a> {
    pub builder: Builder,
    pub scop: &'a Scop,
    pub handles: &'a Handles,
    /// Parameters of any type, and the variables of the loops around the builder's position.
    values: FxHashMap<Var, Value>,
    pub scratch: FxHashMap<ArrayId, Buffer>,
    /// The most threads that a parallel loop may take, where one can be started.
    pub team_size: Option<Value>,
    /// For each array and, last, for row pointers: its alias scope and those that it is apart from.
    tags: Vec<[Value; 2]>,
    pub live_outs: FxHashMap<ArrayId, Value>,
}

/// Where a scratch array lies.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub start: Value,
    /// A multiple of its alignment.
    pub bytes: Value,
    /// A bound on `bytes`, or more than the pool can give.
    pub most: i64,
    pub is_on_stack: bool,
}

impl<'a> Frame<'a> {
    pub fn new(builder: Builder, scop: &'a Scop, handles: &'a Handles) -> Self {
        let (values, scratch, live_outs) = Default::default();
        Self { builder, scop, handles, values, scratch, team_size: None, tags: Vec::new(), live_outs }
    }

    /// Gives what is built from here on a line of the source.
    pub fn locate(&self, location: Option<Location>) {
        self.builder.set_location(self.handles.debug_location(location));
    }

    pub fn bind(&mut self, var: Var, value: Value) {
        self.values.insert(var, value);
    }

    pub fn lookup(&self, var: Var) -> Option<Value> {
        self.values.get(&var).copied()
    }

    fn var(&self, var: Var) -> Value {
        self.lookup(var).unwrap_or_else(|| panic!("{var} has no value here"))
    }

    pub fn param(&self, param: ParamId) -> Value {
        self.var(Var::Param(param))
    }

    pub fn affine(&self, affine: &Affine) -> Value {
        let builder = &self.builder;
        // Terms are sorted with parameters first and outer loops before inner, so partial sums can be hoisted.
        let terms = affine.terms().iter().map(|(term, factor)| {
            let value = match term {
                Term::Var(var) => self.var(*var),
                Term::Floor(inner, divisor) => self.floor(self.affine(inner), *divisor),
            };
            if *factor == 1 { value } else { builder.mul(value, builder.index(*factor)) }
        });
        match terms.reduce(|sum, term| builder.add(sum, term)) {
            None => builder.index(affine.constant),
            Some(sum) if affine.constant == 0 => sum,
            Some(sum) => builder.add(sum, builder.index(affine.constant)),
        }
    }

    /// The quotient by a positive constant, rounded down.
    pub fn floor(&self, value: Value, divisor: i64) -> Value {
        let builder = &self.builder;
        if divisor.count_ones() == 1 {
            return builder.binary(Opcode::LLVMAShr, value, builder.index(divisor.trailing_zeros().into()));
        }
        // For a negative x, floor(x / d) is the complement of (the complement of x) / d.
        let sign = builder.binary(Opcode::LLVMAShr, value, builder.index(63));
        let flip = |value| builder.binary(Opcode::LLVMXor, value, sign);
        flip(builder.binary(Opcode::LLVMUDiv, flip(value), builder.index(divisor)))
    }

    pub fn bound(&self, bound: &Bound) -> Value {
        let (parts, pick): (_, fn(&Builder, Value, Value) -> Value) = match bound {
            Bound::Affine(affine) => return self.affine(affine),
            Bound::Min(parts) => (parts, Builder::least),
            Bound::Max(parts) => (parts, Builder::greatest),
        };
        let values = parts.iter().map(|part| self.bound(part));
        values.reduce(|left, right| pick(&self.builder, left, right)).expect("an extremum has a part")
    }

    pub fn satisfies(&self, constraint: &Constraint) -> Value {
        self.builder.at_most(self.builder.index(0), self.affine(constraint.expression()))
    }

    /// Whether every constraint holds, as one bit.
    pub fn holds(&self, set: &Polyhedron) -> Value {
        self.builder.all(set.constraints().iter().map(|constraint| self.satisfies(constraint)))
    }

    /// How many bytes these scratch arrays take together.
    pub fn scratch_range(&self, arrays: &[ArrayId]) -> RangeInclusive<i64> {
        let buffers = || arrays.iter().map(|array| self.scratch[array]);
        buffers().filter_map(|buffer| buffer.bytes.as_int()).sum()..=buffers().map(|buffer| buffer.most).sum()
    }

    /// Moves scratch arrays to one slot of the pool, and returns its memory, which may be null.
    pub fn take_scratch(&mut self, arrays: &[ArrayId]) -> Value {
        let builder = &self.builder;
        let (mut offsets, mut total) = (Vec::new(), builder.index(0));
        for array in arrays {
            offsets.push(total);
            total = builder.add(total, self.scratch[array].bytes);
        }
        let memory = pool::allocate_within(builder, total, self.scratch_range(arrays));
        for (&array, offset) in arrays.iter().zip(offsets) {
            self.scratch.entry(array).and_modify(|buffer| buffer.start = builder.offset(memory, offset));
        }
        memory
    }

    /// Where an array starts; for a rotation, its first buffer.
    pub fn base(&self, array: ArrayId) -> Value {
        match self.scop[array].storage {
            Storage::Memory(base) => self.param(base),
            Storage::Rotation(ref buffers) => self.param(buffers[0]),
            Storage::Scratch(_) => self.scratch[&array].start,
            Storage::Variable(_) | Storage::Register(_) => panic!("{} has no address", self.scop[array].name),
        }
    }

    /// The address of an access without its data offset. This loads the row pointers on the way to it.
    pub fn address(&self, access: &Access) -> Value {
        self.element(access.array, &access.subscripts, access.field)
    }

    /// The same with its data offset.
    pub fn moved_address(&self, access: &Access, offset: Option<Value>) -> Value {
        match offset {
            None => self.address(access),
            Some(_) if access.picks_row() => self.reach(access.array, &access.subscripts, access.field, offset),
            Some(offset) => self.builder.offset(self.address(access), offset),
        }
    }

    /// The address that some leading subscripts of an array reach, plus `field` bytes.
    pub fn element(&self, array: ArrayId, subscripts: &[Affine], field: i64) -> Value {
        self.reach(array, subscripts, field, None)
    }

    /// `pick` is added to the address of the entry in a table.
    fn reach(&self, array: ArrayId, subscripts: &[Affine], field: i64, pick: Option<Value>) -> Value {
        let builder = &self.builder;
        let mut dims = self.scop[array].dims.iter().zip(subscripts);
        let mut pointer = self.base(array);
        if let Storage::Rotation(buffers) = &self.scop[array].storage {
            let pick = self.affine(dims.next().expect("a rotation's first subscript picks a buffer").1);
            for (before, &buffer) in (0..).zip(&buffers[1..]) {
                pointer = builder.select(
                    builder.compare(IntPredicate::LLVMIntUGT, pick, builder.index(before)),
                    self.param(buffer),
                    pointer,
                );
            }
        }
        let mut row = Vec::new();
        for (dim, subscript) in dims {
            row.push((&dim.stride, subscript));
            if let Some(at) = dim.row_pointer_at {
                let table = pick.map_or(pointer, |pick| builder.offset(pointer, pick));
                pointer = builder.load(builder.context().pointer(), self.displace(table, &row, at), 1);
                self.tag_access(pointer, ArrayId(self.scop.arrays.len()));
                row.clear();
            }
        }
        self.displace(pointer, &row, field)
    }

    /// `pointer` plus a sum of stride times subscript, plus `bytes`.
    ///
    /// There is one step for each variable, outermost first, and the constant parts come last. So each loop hoists a
    /// prefix, and neighbouring accesses share it, where each would otherwise keep its own on the stack.
    fn displace(&self, pointer: Value, row: &[(&Affine, &Affine)], mut bytes: i64) -> Value {
        let builder = &self.builder;
        let (mut steps, mut whole_rows) = (Vec::<(Term, Affine)>::new(), Vec::new());
        for &(stride, subscript) in row {
            whole_rows.push((stride - stride.constant) * subscript.constant);
            bytes += stride.constant * subscript.constant;
            for (term, factor) in subscript.terms() {
                match steps.iter_mut().find(|(present, _)| present == term) {
                    Some((_, step)) => *step = &*step + stride * *factor,
                    None => steps.push((term.clone(), stride * *factor)),
                }
            }
        }
        steps.sort_by_cached_key(|(term, _)| Affine::from(term.clone()).vars().into_iter().map(depth).max());
        let advance =
            |pointer, bytes: Value| if bytes.as_int() == Some(0) { pointer } else { builder.offset(pointer, bytes) };
        let moved = steps.into_iter().fold(pointer, |pointer, (term, step)| {
            advance(pointer, builder.mul(self.affine(&term.into()), self.affine(&step)))
        });
        advance(
            whole_rows.iter().fold(moved, |pointer, rows| advance(pointer, self.affine(rows))),
            builder.index(bytes),
        )
    }

    /// Starts the code in which, thanks to the guard, written arrays overlap nothing.
    pub fn declare_arrays_apart(&mut self) {
        let (scop, context) = (self.scop, self.builder.context());
        let is_written = |array: ArrayId| !scop[array].is_program_memory() || scop.is_written(array);
        let written: Vec<_> = (0..scop.arrays.len()).map(ArrayId).map(is_written).chain([false]).collect();
        let scopes = context.alias_scopes(written.len());
        for (at, &scope) in scopes.iter().enumerate() {
            let own = context.scope_list([scope]);
            let others = (0..scopes.len()).filter(|&other| other != at && (written[at] || written[other]));
            self.tags.push([own, context.scope_list(others.map(|other| scopes[other]))]);
            self.builder.intrinsic(Intrinsic::named("llvm.experimental.noalias.scope.decl"), context.void(), &[own]);
        }
    }

    /// Tells LLVM which array a load or store, masked or not, touches.
    pub fn tag_access(&self, instruction: Value, array: ArrayId) {
        // The guard reads row pointers before anything is known to be apart.
        if let Some(&[own, others]) = self.tags.get(array.0) {
            instruction.set_metadata(c"alias.scope", own);
            instruction.set_metadata(c"noalias", others);
        }
    }

    /// Hands over the last value of a variable that is used after the region.
    pub fn live_out(&mut self, variable: ArrayId, value: Value) {
        self.live_outs.insert(variable, value);
    }
}

/// Orders variables by how often they change.
fn depth(var: Var) -> (u8, usize) {
    match var {
        Var::Param(_) => (0, 0),
        Var::Coord(coord) | Var::First(coord) | Var::Last(coord) => (1, coord.0),
        Var::Lane(coord) => (2, coord.0),
        Var::Iter(_) | Var::Sink(_) | Var::Local(_) => (3, 0),
    }
}
