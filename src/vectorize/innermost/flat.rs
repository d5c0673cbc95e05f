//! Merges the runs of an innermost loop into one expression graph, with registers replaced by the values in them.

use crate::math::{Affine, Polyhedron, Var};
use crate::plain::{Intrinsic, Scalar};
use crate::program::{Carried, Item, Loop, Program, Run};
use crate::scop::{Access, ArrayId, Body, Comparison, Node, NodeId, Op, Scop, Storage};
use crate::vectorize::Slot;

/// One iteration. Unlike in a statement, loads may follow stores.
#[derive(Default)]
pub struct Flat {
    pub body: Body,
    pub cells: Vec<Cell>,
    /// The earlier iteration's access, the later one's, and their least distance.
    pub dependences: Vec<(NodeId, NodeId, i64)>,
}

/// A register that the loop touches, or an element that each iteration stores for the next to load.
#[derive(Clone, Copy)]
pub struct Cell {
    /// Nothing for an element, which `incoming` loads only once, before the loop.
    pub array: Option<ArrayId>,
    /// The load that stands for its value at the start of the iteration.
    pub incoming: Option<NodeId>,
    /// Its value at the end, if the loop writes it and that value may be read.
    pub outgoing: Option<NodeId>,
}

fn is_register(scop: &Scop, array: ArrayId) -> bool {
    matches!(scop[array].storage, Storage::Register(_))
}

/// The registers with a read that does not plainly follow a write in the same iteration.
pub fn lasting_registers(program: &Program) -> Vec<ArrayId> {
    fn visit(items: &[Item], lasting: &mut Vec<ArrayId>) {
        let mut written: Vec<(ArrayId, &Polyhedron)> = Vec::new();
        for item in items {
            match item {
                Item::Loop(Loop { body, .. }) | Item::Lanes { body, .. } => {
                    visit(body, lasting);
                    // A later read may see what those items wrote.
                    written.clear();
                }
                Item::Run(Run { guard, body, .. }) => {
                    let follows = |&(_, under): &(ArrayId, &Polyhedron)| {
                        under.constraints().iter().all(|each| guard.plainly_implies(each))
                    };
                    let is_fresh = |array| written.iter().any(|write| write.0 == array && follows(write));
                    lasting.extend(body.loads().map(|(_, access)| access.array).filter(|&array| !is_fresh(array)));
                    let certain = body.stores().filter(|&(id, _)| body[id].when.is_none());
                    written.extend(certain.map(|(_, access)| (access.array, guard)));
                }
            }
        }
    }
    let mut lasting: Vec<_> = program.scop.live_outs.iter().map(|live_out| live_out.variable).collect();
    visit(&program.items, &mut lasting);
    lasting.retain(|&array| is_register(&program.scop, array));
    lasting
}

impl Flat {
    /// `runs` are in the plan's variables already.
    pub fn new(runs: &[Run], carried: &[Carried], lasting: &[ArrayId], scop: &Scop) -> Self {
        let mut flat = Self::default();
        let mut placed: Vec<Vec<NodeId>> = Vec::new();
        let is_written = |array| runs.iter().flat_map(|run| run.body.stores()).any(|(_, to)| to.array == array);
        for run in runs {
            let mut renamed = Vec::new();
            let guard = flat.condition(&run.guard);
            for node in run.body.nodes.iter().filter(|_| !run.guard.is_plainly_empty()) {
                let mut node = node.clone();
                node.rename_inputs(|input| renamed[input.0]);
                node.when = flat.both(guard, node.when).filter(|_| node.when.is_some() || may_trap(&node));
                renamed.push(match node.access().map(|access| access.array) {
                    Some(array) if is_register(scop, array) => flat.register(node, array, lasting.contains(&array)),
                    Some(array) if is_written(array) => flat.body.push(node),
                    _ => flat.share(node),
                });
            }
            placed.push(renamed);
        }
        let place = |(run, node): (usize, NodeId)| placed[run].get(node.0).copied();
        let ends = carried.iter().filter_map(|each| Some((place(each.source)?, place(each.sink)?, each.distance)));
        flat.dependences = ends.collect();
        for cell in &mut flat.cells {
            cell.outgoing = cell.outgoing.filter(|&value| {
                cell.array.is_some_and(|array| lasting.contains(&array)) && Some(value) != cell.incoming
            });
        }
        flat.spell_out_extrema();
        flat.without_dead_nodes()
    }

    /// Takes from a cell what the iteration before has stored. Loading it would stall, or close a cycle through memory.
    pub fn forward_stores(&mut self, counter: Var) {
        let next = |access: &Access| {
            access
                .subscripts
                .iter()
                .map(|subscript| subscript.substitute(counter, &(Affine::from(counter) + 1)))
                .collect::<Vec<_>>()
        };
        for (store, load, _) in self.dependences.clone() {
            let (stored, loaded) = (&self.body[store], &self.body[load]);
            let (Op::Store(to), Op::Load(from)) = (&stored.op, &loaded.op) else { continue };
            let is_plain = |node: &Node| node.when.is_none() && node.inputs().count() == node.operands.len();
            let is_same = (to.field, stored.ty) == (from.field, loaded.ty) && to.subscripts == next(from);
            let is_only_source = self.dependences.iter().all(|&(source, sink, _)| sink != load || source == store)
                && self.ids().take(load.0).all(|earlier| !self.meet_in_one_iteration(earlier, load));
            if is_same && is_only_source && is_plain(stored) && is_plain(loaded) && self.touches_memory(load) {
                self.cells.push(Cell {
                    array: None,
                    incoming: Some(load),
                    outgoing: Some(stored.operands[0]).filter(|&value| value != load),
                });
                self.dependences.retain(|&(source, sink, _)| source != load && sink != load);
            }
        }
    }

    /// Where a cell's value lies between vectors of iterations.
    pub fn slot(&self, cell: usize) -> Slot {
        self.cells[cell].array.map_or(Slot::Carried(cell), |array| Slot::Register(array, Vec::new()))
    }

    fn push(&mut self, op: Op, operands: &[NodeId], ty: Scalar) -> NodeId {
        self.body.push(Node::new(op, operands.to_vec(), ty, None))
    }

    /// Statements repeat each other's work, and the registers of a search must be seen to follow one comparison.
    fn share(&mut self, node: Node) -> NodeId {
        let is_same = |other: &Node| {
            (&other.op, &other.operands, other.ty, other.when, other.fast_math)
                == (&node.op, &node.operands, node.ty, node.when, node.fast_math)
        };
        let known = self.body.nodes.iter().position(is_same).filter(|_| !node.has_effect());
        known.map_or_else(|| self.body.push(node), NodeId)
    }

    fn both(&mut self, first: Option<NodeId>, second: Option<NodeId>) -> Option<NodeId> {
        let (Some(first), Some(second)) = (first, second) else { return first.or(second) };
        let never = self.push(Op::Constant(Scalar::BOOL.zero()), &[], Scalar::BOOL);
        Some(self.push(Op::Select, &[first, second, never], Scalar::BOOL))
    }

    fn condition(&mut self, guard: &Polyhedron) -> Option<NodeId> {
        guard.constraints().iter().fold(None, |all, constraint| {
            let value = self.push(Op::Index(constraint.expression().clone()), &[], Scalar::INDEX);
            let zero = self.push(Op::Constant(Scalar::INDEX.zero()), &[], Scalar::INDEX);
            let holds = self.push(Op::Compare(Comparison::Sge), &[value, zero], Scalar::BOOL);
            self.both(all, Some(holds))
        })
    }

    /// Reads or writes a register, and gives its value.
    fn register(&mut self, node: Node, array: ArrayId, is_lasting: bool) -> NodeId {
        let at = self.cells.iter().position(|cell| cell.array == Some(array)).unwrap_or_else(|| {
            self.cells.push(Cell { array: Some(array), incoming: None, outgoing: None });
            self.cells.len() - 1
        });
        let current = |flat: &mut Self| {
            let access = node.access().expect("a register is loaded or stored").clone();
            let Cell { incoming, outgoing, .. } = flat.cells[at];
            outgoing.or(incoming).unwrap_or_else(|| {
                let load = flat.body.push(Node::new(Op::Load(access), Vec::new(), node.ty, node.location));
                *flat.cells[at].incoming.insert(load)
            })
        };
        if !node.is_store() {
            return current(self);
        }
        let value = match node.when.filter(|_| is_lasting || self.cells[at].outgoing.is_some()) {
            Some(when) => {
                let old = current(self);
                self.push(Op::Select, &[when, node.operands[0], old], node.ty)
            }
            None => node.operands[0],
        };
        *self.cells[at].outgoing.insert(value)
    }

    /// LLVM turns `if (x > best) { best = x; at = i; }` into a maximum and a select. With a select for `best` too,
    /// both registers follow one comparison.
    fn spell_out_extrema(&mut self) {
        use Comparison::*;
        let kinds = [
            (Intrinsic::SMax, [Sgt, Sge], [Slt, Sle]),
            (Intrinsic::SMin, [Slt, Sle], [Sgt, Sge]),
            (Intrinsic::UMax, [Ugt, Uge], [Ult, Ule]),
            (Intrinsic::UMin, [Ult, Ule], [Ugt, Uge]),
        ];
        for at in 0..self.cells.len() {
            let Cell { incoming: Some(old), outgoing: Some(new), .. } = self.cells[at] else { continue };
            let Node { op: Op::Intrinsic(intrinsic), operands, ty, .. } = self.body[new].clone() else { continue };
            let Some((_, wins, loses)) = kinds.iter().find(|(extremum, ..)| *extremum == intrinsic) else {
                continue;
            };
            let select = self.ids().find_map(|id| {
                let Node { op: Op::Compare(comparison), operands: compared, .. } = &self.body[id] else { return None };
                let is_about_it =
                    operands.contains(&old) && (*compared == operands || compared.iter().rev().eq(&operands));
                let (left, right) = (compared[0], compared[1]);
                let order = if wins.contains(comparison) {
                    Some([id, left, right])
                } else {
                    loses.contains(comparison).then_some([id, right, left])
                };
                order.filter(|_| is_about_it)
            });
            if let Some(operands) = select {
                self.cells[at].outgoing = Some(self.push(Op::Select, &operands, ty));
            }
        }
    }

    fn without_dead_nodes(self) -> Self {
        let mut is_live: Vec<_> = self.body.nodes.iter().map(Node::has_effect).collect();
        self.cells.iter().filter_map(|cell| cell.outgoing).for_each(|value| is_live[value.0] = true);
        for id in self.ids().rev() {
            if is_live[id.0] {
                self.body[id].inputs().for_each(|input| is_live[input.0] = true);
            }
        }
        let live: Vec<_> = self.ids().filter(|id| is_live[id.0]).collect();
        let rename = |id: NodeId| live.binary_search(&id).ok().map(NodeId);
        let cell = |cell: &Cell| Cell {
            incoming: cell.incoming.and_then(rename),
            outgoing: cell.outgoing.and_then(rename),
            ..*cell
        };
        let dependence = |&(source, sink, distance)| Some((rename(source)?, rename(sink)?, distance));
        Self {
            body: self.body.slice(live.iter().copied()),
            cells: self.cells.iter().map(cell).collect(),
            dependences: self.dependences.iter().filter_map(dependence).collect(),
        }
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (0..self.body.nodes.len()).map(NodeId)
    }

    pub fn users(&self, of: NodeId) -> impl Iterator<Item = NodeId> {
        self.ids().skip(of.0).filter(move |&id| self.body[id].inputs().any(|input| input == of))
    }

    /// The cell whose incoming value a node is.
    pub fn cell_of(&self, id: NodeId) -> Option<usize> {
        self.cells.iter().position(|cell| cell.incoming == Some(id))
    }

    /// How many cells end up with a node's value.
    pub fn keepers(&self, id: NodeId) -> usize {
        self.cells.iter().filter(|cell| cell.outgoing == Some(id)).count()
    }

    pub fn touches_memory(&self, id: NodeId) -> bool {
        self.body[id].access().is_some() && self.cell_of(id).is_none()
    }

    /// Whether two nodes may touch the same memory in one iteration, with one of them writing.
    pub fn meet_in_one_iteration(&self, first: NodeId, second: NodeId) -> bool {
        let (one, other) = (&self.body[first], &self.body[second]);
        let (Some(a), Some(b)) = (one.access(), other.access()) else { return false };
        let subscripts_differ =
            a.subscripts.iter().zip(&b.subscripts).any(|(a, b)| a.terms() == b.terms() && a.constant != b.constant);
        let fields_differ = a.field + one.bytes() <= b.field || b.field + other.bytes() <= a.field;
        let is_apart = (subscripts_differ || fields_differ) && a.data_offset.is_none() && b.data_offset.is_none();
        a.array == b.array
            && self.touches_memory(first)
            && self.touches_memory(second)
            && (one.is_store() || other.is_store())
            && !is_apart
    }

    /// For each node, whether it may differ between iterations that run side by side.
    pub fn varying(&self, counter: Var) -> Vec<bool> {
        let mut varies: Vec<bool> = Vec::new();
        for (id, node) in self.ids().zip(&self.body.nodes) {
            let is_carried = self.cell_of(id).is_some_and(|cell| self.cells[cell].outgoing.is_some());
            let moves = node.affines().iter().any(|affine| affine.mentions(counter));
            varies.push(is_carried || moves || node.inputs().any(|input| varies[input.0]));
        }
        varies
    }
}

fn may_trap(node: &Node) -> bool {
    use crate::scop::Binary::{SDiv, SRem, UDiv, URem};
    matches!(node.op, Op::Load(_) | Op::Store(_) | Op::Binary(SDiv | UDiv | SRem | URem)) || node.op.may_raise(node.ty)
}
