//! What a statement does: a small expression graph that ends in stores.

use std::rc::Rc;

use super::{Access, Call, NodeId, Routine};
use crate::math::{Affine, ParamId, Var};
use crate::plain::{Constant, Intrinsic, Location, Scalar};

/// Nodes in execution order. Operands come before their users, and every load before every store.
#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub struct Body {
    pub nodes: Vec<Node>,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Node {
    pub op: Op,
    pub operands: Vec<NodeId>,
    /// The scalar type of the result, or of what a store writes.
    pub ty: Scalar,
    pub fast_math: u32,
    /// For what may trap or has an effect: a data-dependent condition, never poison, without which it must not run.
    /// The result is then arbitrary.
    pub when: Option<NodeId>,
    pub location: Option<Location>,
    /// For a load of the source, its place among the region's instructions.
    pub sequence: usize,
}

/// Integer operations wrap: none has `nsw`, `nuw` or `exact`.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Op {
    Constant(Constant),
    Param(ParamId),
    /// An integer, truncated to the node's type.
    Index(Affine),
    Load(Access),
    /// Its operand is the value to write.
    Store(Access),
    Binary(Binary),
    /// `fneg`.
    Negate,
    Cast(Cast),
    Compare(Comparison),
    /// `fcmp`, with LLVM's number for the predicate: a sum of 1 (equal), 2 (greater), 4 (less) and 8 (unordered).
    CompareReal(u8),
    Select,
    Freeze,
    /// A pointer plus a 64-bit count of bytes.
    Offset,
    /// An intrinsic that touches no memory.
    Intrinsic(Intrinsic),
    /// A call that touches no memory but `errno`. One that sets `errno` must run at least once for
    /// each instance, but in any order: all such calls of a region set it to the same value, or
    /// depend on each other through their conditions.
    Call {
        call: Rc<Call>,
        sets_errno: bool,
        /// Which field or lane of the call's result this is, for the two halves of a complex number.
        part: Option<u32>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    SDiv,
    UDiv,
    SRem,
    URem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    FAdd,
    FSub,
    FMul,
    FDiv,
    FRem,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[expect(clippy::enum_variant_names, reason = "these are the names of LLVM's instructions")]
pub enum Cast {
    Trunc,
    ZExt,
    SExt,
    FPTrunc,
    FPExt,
    FPToUI,
    FPToSI,
    UIToFP,
    SIToFP,
    PtrToInt,
    IntToPtr,
    BitCast,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Comparison {
    Eq,
    Ne,
    Ugt,
    Uge,
    Ult,
    Ule,
    Sgt,
    Sge,
    Slt,
    Sle,
}

impl Op {
    /// Whether some operands make it raise the invalid, divide-by-zero or overflow exception.
    pub fn may_raise(&self, result: Scalar) -> bool {
        use Intrinsic::*;
        match *self {
            Self::Binary(_) => result.float_bits().is_some(),
            Self::Cast(Cast::SIToFP | Cast::UIToFP) => result.float_bits() == Some(16),
            Self::Cast(cast) => matches!(cast, Cast::FPTrunc | Cast::FPExt | Cast::FPToSI | Cast::FPToUI),
            Self::CompareReal(_) | Self::Call { .. } => true,
            Self::Intrinsic(FAbs | CopySign | ArithmeticFence) => false,
            Self::Intrinsic(FPToSISat | FPToUISat | LRint | LLRint | LRound | LLRound) => true,
            Self::Intrinsic(_) => result.float_bits().is_some(),
            _ => false,
        }
    }
}

impl Node {
    pub fn new(op: Op, operands: Vec<NodeId>, ty: Scalar, location: Option<Location>) -> Self {
        Self { op, operands, ty, fast_math: 0, when: None, location, sequence: 0 }
    }

    pub fn access(&self) -> Option<&Access> {
        if let Op::Load(access) | Op::Store(access) = &self.op { Some(access) } else { None }
    }

    pub fn access_mut(&mut self) -> Option<&mut Access> {
        if let Op::Load(access) | Op::Store(access) = &mut self.op { Some(access) } else { None }
    }

    pub fn is_store(&self) -> bool {
        matches!(self.op, Op::Store(_))
    }

    /// Whether it must run even if nothing uses its result.
    pub fn has_effect(&self) -> bool {
        matches!(self.op, Op::Store(_) | Op::Call { sets_errno: true, .. })
    }

    /// Whether it is the call that mends a complex product, which runs only where the plain formula gives NaNs.
    pub fn is_rare_call(&self) -> bool {
        let Op::Call { call, part: Some(_), .. } = &self.op else { return false };
        self.when.is_some() && call.routine == Routine::ComplexProduct
    }

    pub fn is_division(&self) -> bool {
        matches!(self.op, Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem))
    }

    /// Whether it is an integer of 8 or 16 bits, as quantized values are.
    pub fn is_narrow(&self) -> bool {
        matches!(self.ty.int_bits(), Some(8 | 16))
    }

    pub fn bytes(&self) -> i64 {
        self.ty.bytes()
    }

    /// Every node that this one reads: its operands, its condition and its data offset.
    pub fn inputs(&self) -> impl Iterator<Item = NodeId> + '_ {
        let offset = self.access().and_then(|access| access.data_offset).map(|offset| offset.node);
        self.operands.iter().copied().chain(self.when).chain(offset)
    }

    pub fn rename_inputs(&mut self, rename: impl Fn(NodeId) -> NodeId) {
        self.operands.iter_mut().chain(&mut self.when).for_each(|input| *input = rename(*input));
        if let Some(offset) = self.access_mut().and_then(|access| access.data_offset.as_mut()) {
            offset.node = rename(offset.node);
        }
    }

    /// The affine expressions in it: subscripts, or an index.
    pub fn affines(&self) -> &[Affine] {
        match &self.op {
            Op::Index(index) => std::slice::from_ref(index),
            Op::Load(access) | Op::Store(access) => &access.subscripts,
            _ => &[],
        }
    }
}

impl Body {
    /// The statement `to = from`.
    pub fn copy(from: Access, to: Access, ty: Scalar, location: Option<Location>) -> Self {
        let load = Node::new(Op::Load(from), Vec::new(), ty, location);
        Self { nodes: vec![load, Node::new(Op::Store(to), vec![NodeId(0)], ty, location)] }
    }

    pub fn push(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        NodeId(self.nodes.len() - 1)
    }

    pub fn accesses(&self) -> impl Iterator<Item = (NodeId, &Access)> {
        self.nodes.iter().enumerate().filter_map(|(at, node)| Some((NodeId(at), node.access()?)))
    }

    pub fn loads(&self) -> impl Iterator<Item = (NodeId, &Access)> {
        self.accesses().filter(|&(id, _)| !self[id].is_store())
    }

    /// Those of integers by what is no constant.
    pub fn run_time_divisions(&self) -> usize {
        let is_open = |node: &&Node| node.is_division() && !matches!(self[node.operands[1]].op, Op::Constant(_));
        self.nodes.iter().filter(is_open).count()
    }

    pub fn stores(&self) -> impl Iterator<Item = (NodeId, &Access)> {
        self.accesses().filter(|&(id, _)| self[id].is_store())
    }

    /// Replaces variables in every subscript and index.
    pub fn map(&self, replace: &impl Fn(Var) -> Option<Affine>) -> Self {
        let mut body = self.clone();
        for node in &mut body.nodes {
            match &mut node.op {
                Op::Index(index) => *index = index.map(replace),
                Op::Load(access) | Op::Store(access) => {
                    access.subscripts.iter_mut().for_each(|subscript| *subscript = subscript.map(replace));
                }
                _ => {}
            }
        }
        body
    }

    /// For each node, whether it is one of `roots` or feeds one.
    pub fn needed_by(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let mut is_needed = vec![false; self.nodes.len()];
        roots.into_iter().for_each(|root| is_needed[root.0] = true);
        for (at, node) in self.nodes.iter().enumerate().rev() {
            if is_needed[at] {
                node.inputs().for_each(|input| is_needed[input.0] = true);
            }
        }
        is_needed
    }

    /// Only the nodes that `roots` need, in their order.
    pub fn slice(&self, roots: impl IntoIterator<Item = NodeId>) -> Self {
        let is_needed = self.needed_by(roots);
        let (mut slice, mut renamed) = (Self::default(), vec![NodeId(0); self.nodes.len()]);
        for (at, node) in self.nodes.iter().enumerate().filter(|&(at, _)| is_needed[at]) {
            let mut node = node.clone();
            node.rename_inputs(|input| renamed[input.0]);
            renamed[at] = slice.push(node);
        }
        slice
    }

    pub fn without_dead_nodes(&self) -> Self {
        self.slice((0..self.nodes.len()).map(NodeId).filter(|&id| self[id].has_effect()))
    }
}

impl std::ops::Index<NodeId> for Body {
    type Output = Node;
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}
