//! The model of a region: loops, arrays and statements as plain data.
//!
//! It holds no handle of LLVM's. What only the IR has is named by a number, which `llvm::Handles` looks up.

use std::rc::Rc;

use super::{ArrayId, Assumption, Body, Hints, LengthCheck, Param, Stage, Trace};
use crate::math::{Affine, LoopId, ParamId, Polyhedron, index_type};
use crate::plain::{BlockRef, Intrinsic, Location, LoopRef, Scalar, ValueRef};

index_type!(StmtId);

/// A static control part. Running its statements in order, once `stages` have passed, does what the region does.
#[derive(Clone, PartialEq, Debug)]
pub struct Scop {
    pub region: Region<BlockRef>,
    pub params: Vec<Param>,
    /// What to compute and check, in this order, before the new code may run.
    pub stages: Vec<Stage>,
    /// What holds of the parameters whenever the new code runs.
    pub context: Polyhedron,
    pub loops: Vec<SourceLoop>,
    pub arrays: Vec<Array>,
    /// In textual order: of two instances that agree on the loops that they share, the earlier statement's is first.
    pub statements: Vec<Statement>,
    pub live_outs: Vec<LiveOut>,
    pub trace: Rc<Trace>,
    /// Whether it holds only for one of `USUAL_STEPS`, so that the others need models of their own.
    pub assumes_step: bool,
    /// The usual values of its run-time strides that call for models of their own.
    pub other_strides: Vec<i64>,
    /// Whether it holds only if a vector has room reserved, or scratch has for a ring's line, so that the original loops may well be what runs.
    pub assumes_capacity: bool,
}

/// The code from the terminator of `entry` to the last phi of `exit`, both included.
///
/// Every predecessor of `exit` is `entry` or one of `blocks`. Edges to elsewhere are assumed never to be taken.
#[derive(Clone, PartialEq, Debug)]
pub struct Region<B> {
    pub entry: B,
    pub blocks: Vec<B>,
    pub exit: B,
    pub location: Option<Location>,
}

/// A loop whose `Var::Iter` grows by one each iteration.
///
/// Where it can, that variable equals the source's counter, or its negation in a loop that counts down.
#[derive(Clone, PartialEq, Debug)]
pub struct SourceLoop {
    pub name: String,
    pub counts_down: bool,
    /// The variable's value in the first iteration, where that is one affine expression.
    pub first: Option<Affine>,
    pub location: Option<Location>,
    pub hints: Hints,
    /// The IR's loop. Several have the same where one loop passes over all rows of a matrix.
    pub original: Option<LoopRef>,
    /// The `memset`, `memcpy` or `memmove` that it stands for, alone or with the loops over its rows.
    pub transfer: Option<Intrinsic>,
    /// The mean number of iterations of one run, where a profile has measured it.
    pub typical_trips: Option<u64>,
}

/// Elements at a base plus a sum of stride times subscript.
///
/// A written array shares no byte with another array, and its distinct subscripts give disjoint elements.
/// Arrays that are only read promise neither.
#[derive(Clone, PartialEq, Debug)]
pub struct Array {
    pub name: String,
    pub storage: Storage,
    /// Outermost first. Empty unless the array is in memory.
    pub dims: Vec<Dim>,
    pub element_bytes: i64,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Storage {
    /// The program's memory, at a pointer parameter.
    Memory(ParamId),
    /// Two or more buffers that take turns. The first subscript, from 0, picks one; its stride is unused.
    Rotation(Vec<ParamId>),
    /// A scalar of the source, with one copy per iteration of the loops in which it is private: every access has
    /// the counters of those same outermost loops as its subscripts, and then any of its own, if it stands for an
    /// array. No copy is read before it is written.
    /// Scheduling turns it into one of the two kinds below.
    Variable(Scalar),
    /// Kept in registers. Its subscripts are `Var::Lane`s, the same in every access, with a copy for each lane.
    Register(Scalar),
    /// Uninitialized memory of the new code's own, aligned to 64 bytes; the parameter holds its size in bytes.
    Scratch(ParamId),
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Dim {
    /// In bytes, over parameters. It may be negative.
    pub stride: Affine,
    /// For a table of rows: after this dimension, the address continues from the pointer that lies this many bytes
    /// further on. The region never changes such a pointer.
    pub row_pointer_at: Option<i64>,
}

#[derive(Clone, PartialEq, Debug)]
pub struct Statement {
    /// The loops around it, outermost first.
    pub loops: Vec<LoopId>,
    /// Over those loops' counters and the parameters; bounded in each counter.
    pub domain: Polyhedron,
    pub body: Body,
    pub location: Option<Location>,
}

/// An instruction of the region that is used after it, and the variable without subscripts that ends up with its value.
#[derive(Clone, PartialEq, Debug)]
pub struct LiveOut {
    pub original: ValueRef,
    pub variable: ArrayId,
}

impl<B: Copy> Region<B> {
    /// The same region with its blocks named in another way: by handles for numbers, or the reverse.
    pub fn map<T>(&self, name: impl Fn(B) -> T) -> Region<T> {
        let blocks = self.blocks.iter().copied().map(&name).collect();
        Region { entry: name(self.entry), blocks, exit: name(self.exit), location: self.location }
    }
}

impl Array {
    /// Whether the program can see it, unlike the variables and the scratch of new code.
    pub fn is_program_memory(&self) -> bool {
        matches!(self.storage, Storage::Memory(_) | Storage::Rotation(_))
    }

    /// How many tables of row pointers lead to its elements.
    pub fn tables(&self) -> usize {
        self.dims.iter().filter(|dim| dim.row_pointer_at.is_some()).count()
    }

    /// The number of dimensions, not counting the one that picks a buffer of a rotation.
    pub fn rank(&self) -> usize {
        self.dims.len() - usize::from(matches!(self.storage, Storage::Rotation(_)))
    }
}

impl Scop {
    pub fn statement_ids(&self) -> impl Iterator<Item = StmtId> + use<> {
        (0..self.statements.len()).map(StmtId)
    }

    /// The most loops that any statement has around it.
    pub fn depth(&self) -> usize {
        self.statements.iter().map(|statement| statement.loops.len()).max().unwrap_or(0)
    }

    /// The parameters that have a `Stage::Load`.
    pub fn preloaded(&self) -> impl Iterator<Item = ParamId> {
        self.stages.iter().filter_map(|stage| if let Stage::Load(param) = stage { Some(*param) } else { None })
    }

    pub fn length_checks(&self) -> impl Iterator<Item = &LengthCheck> {
        self.stages
            .iter()
            .filter_map(|it| if let Stage::Assume(Assumption::Length(check)) = it { Some(check) } else { None })
    }

    /// Whether data pick rows of a table, for which the guard fails if an index has limits outside the table.
    pub fn picks_rows(&self) -> bool {
        self.statements.iter().flat_map(|statement| statement.body.accesses()).any(|(_, access)| access.picks_row())
    }

    /// Whether a loop stands for nothing that the source does, as one that copies a ring to its line.
    pub fn is_made_up(&self, counter: LoopId) -> bool {
        // A model that was written as text has no loops of the IR at all.
        self[counter].original.is_none() && self[counter].transfer.is_none() && self.loops[0].original.is_some()
    }

    pub fn is_written(&self, array: ArrayId) -> bool {
        self.statements.iter().flat_map(|statement| statement.body.stores()).any(|(_, access)| access.array == array)
    }
}

macro_rules! tables {
    ($($id:ty => $table:ident: $entry:ty,)*) => {$(
        impl std::ops::Index<$id> for Scop {
            type Output = $entry;
            fn index(&self, id: $id) -> &$entry {
                &self.$table[id.0]
            }
        }
    )*};
}
tables! {
    StmtId => statements: Statement,
    ArrayId => arrays: Array,
    LoopId => loops: SourceLoop,
    ParamId => params: Param,
}
