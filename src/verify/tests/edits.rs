//! Small changes to what each lowering has made, such as a slip in it would cause.

use crate::math::{Affine, Bound, Constraint, Polyhedron};
use crate::program::{Item, LoopKind, Program};
use crate::scop::{Access, Array, Body, Op, Scop, Source, Storage};
use crate::vectorize::{Block, Kind, Pattern, Slot, Step};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Lowering {
    Privatize,
    PartialSums,
    Bounds,
    Threads,
    Pack,
    Contract,
    Hold,
    Carry,
    Mask,
    Widen,
}

/// Goes through the possible edits of one lowering's output, and makes the one with the `chosen` number.
pub struct Editor {
    pub lowering: Lowering,
    pub chosen: Option<usize>,
    /// What each edit so far would do.
    pub offered: Vec<&'static str>,
}

impl Editor {
    fn takes(&mut self, edit: &'static str) -> bool {
        self.offered.push(edit);
        self.chosen == Some(self.offered.len() - 1)
    }

    /// By how much to move something; mostly not at all.
    fn shift(&mut self, edit: &'static str) -> i64 {
        i64::from(self.takes(edit)) - i64::from(self.takes(edit))
    }

    fn bound(&mut self, bound: &mut Bound, edit: &'static str) {
        match bound {
            Bound::Affine(affine) => affine.constant += self.shift(edit),
            Bound::Min(parts) | Bound::Max(parts) => parts.iter_mut().for_each(|part| self.bound(part, edit)),
        }
    }

    fn condition(&mut self, set: &mut Polyhedron) {
        let moved = |each: &Constraint| Constraint::non_negative(each.expression() + self.shift("move a condition"));
        *set = set.constraints().iter().map(moved).collect();
    }

    fn subscripts(&mut self, access: &mut Access) {
        for subscript in &mut access.subscripts {
            subscript.constant += self.shift("move a subscript");
            if !subscript.is_invariant() && self.takes("fix a subscript") {
                *subscript = Affine::from(0);
            }
        }
    }

    /// Whether this lowering made an array that the source does not have.
    fn owns(&self, array: &Array) -> bool {
        self.lowering
            == match (array.name.rsplit('.').next(), &array.storage) {
                (Some("part"), Storage::Variable(_)) => Lowering::PartialSums,
                (_, Storage::Variable(_)) => Lowering::Privatize,
                (Some("packed"), _) => Lowering::Pack,
                (Some("held"), _) => Lowering::Hold,
                _ => Lowering::Contract,
            }
    }

    /// Edits a statement, if it uses an array of this lowering.
    fn body(&mut self, body: &mut Body, domain: &mut Polyhedron, arrays: &[Array], first_new: usize) {
        let is_own =
            |editor: &Self, access: &Access| access.array.0 >= first_new && editor.owns(&arrays[access.array.0]);
        if !body.accesses().any(|(_, access)| is_own(self, access)) {
            return;
        }
        self.condition(domain);
        if self.takes("drop a statement") {
            domain.add(Constraint::less(0, 0));
        }
        // The other side of a copy is the lowering's work too.
        let is_copy = body.nodes.len() == 2;
        for node in &mut body.nodes {
            match &mut node.op {
                Op::Load(access) | Op::Store(access) if is_copy || is_own(self, access) => self.subscripts(access),
                Op::Constant(value) if is_copy && node.ty.int_bits().is_some() && self.takes("change a start") => {
                    *value = node.ty.int(1);
                }
                _ => {}
            }
        }
    }

    /// `first_new` is the number of the source's arrays.
    pub fn model(&mut self, loose: &mut Scop, first_new: usize) {
        for statement in &mut loose.statements {
            self.body(&mut statement.body, &mut statement.domain, &loose.arrays, first_new);
        }
    }

    pub fn program(&mut self, program: &mut Program, first_new: usize) {
        self.items(&mut program.items, &program.scop.arrays, first_new);
        for array in &mut program.scop.arrays {
            let (Storage::Scratch(size), true) = (&array.storage, self.owns(array)) else { continue };
            if let Source::Extremum(bytes) = &mut program.scop.params[size.0].source
                && self.takes("halve the scratch")
            {
                *bytes = bytes.map(&|bytes| bytes.floor(2));
            }
            for dim in array.dims.iter_mut().filter(|dim| dim.stride != Affine::from(array.element_bytes)) {
                if self.takes("halve a stride") {
                    dim.stride = dim.stride.floor(2 * array.element_bytes) * array.element_bytes;
                }
            }
        }
    }

    fn items(&mut self, items: &mut [Item], arrays: &[Array], first_new: usize) {
        for item in items {
            match item {
                Item::Run(run) if self.lowering == Lowering::Bounds => self.condition(&mut run.guard),
                Item::Run(run) => self.body(&mut run.body, &mut run.guard, arrays, first_new),
                Item::Lanes { body, .. } => self.items(body, arrays, first_new),
                Item::Loop(own) => {
                    match (self.lowering, &mut own.kind) {
                        (Lowering::Bounds, _) => {
                            self.bound(&mut own.lower, "move a lower bound");
                            self.bound(&mut own.upper, "move an upper bound");
                            self.condition(&mut own.entry);
                        }
                        (Lowering::Threads, LoopKind::Serial) if self.takes("run a loop in parallel") => {
                            own.kind = LoopKind::Parallel { private: Vec::new(), only_if: Constraint::at_most(0, 0) };
                        }
                        (Lowering::Threads, LoopKind::Parallel { private, .. }) => {
                            private.retain(|_| !self.takes("share a private array"));
                        }
                        (Lowering::Carry, LoopKind::Innermost { carried, .. }) => {
                            carried.retain(|_| !self.takes("forget a dependence"));
                        }
                        _ => {}
                    }
                    self.items(&mut own.body, arrays, first_new);
                }
            }
        }
    }

    pub fn steps(&mut self, steps: &mut [Step]) {
        let masks = self.lowering == Lowering::Mask;
        for step in steps {
            match step {
                Step::Block(block) => self.block(block),
                Step::If { condition, then } => {
                    masks.then(|| self.condition(condition));
                    self.steps(then);
                }
                Step::Parallel(parallel) => self.steps(&mut parallel.body),
                Step::Sweep(sweep) => {
                    for phase in &mut sweep.phases {
                        masks.then(|| self.bound(&mut phase.limit, "move the limit of a phase"));
                        self.block(&mut phase.before);
                        self.steps(&mut phase.body);
                        self.block(&mut phase.after);
                    }
                }
            }
        }
    }

    fn block(&mut self, block: &mut Block) {
        let is_carried =
            |kind: &Kind| matches!(kind, Kind::Write(Slot::Partial(..) | Slot::Selected(..) | Slot::Carried(_)));
        for recipe in &mut block.recipes {
            let (is_vector, is_carried) = (recipe.is_vector(), is_carried(&recipe.kind));
            match (self.lowering, &mut recipe.kind) {
                (Lowering::Carry, Kind::Write(slot)) if is_carried && self.takes("lose a carried value") => {
                    *slot = Slot::Carried(usize::MAX);
                }
                (Lowering::Carry, Kind::Splice) if self.takes("splice the wrong way") => recipe.operands.reverse(),
                (Lowering::Mask, Kind::Index(end)) => self.bound(end, "move the end of a mask"),
                (Lowering::Mask, Kind::Load(_) | Kind::Store(_) | Kind::Compute(Op::Binary(_))) => {
                    let is_access = recipe.memory().is_some();
                    recipe.mask.take_if(|_| is_access && self.takes("drop a mask"));
                    recipe.when.take_if(|_| self.takes("drop a branch"));
                }
                (Lowering::Mask, Kind::Compute(Op::Select)) if self.takes("invert a select") => {
                    recipe.operands.swap(1, 2)
                }
                (Lowering::Widen, Kind::Shuffle(picks)) => {
                    for lane in 1..picks.len() {
                        if picks[lane - 1] != picks[lane] && self.takes("swap two lanes") {
                            picks.swap(lane - 1, lane);
                        }
                    }
                }
                (Lowering::Widen, Kind::Load(memory) | Kind::Store(memory)) if is_vector => {
                    self.subscripts(&mut memory.access);
                    memory.pattern = match &memory.pattern {
                        Pattern::Consecutive if self.takes("reverse an access") => Pattern::Reversed,
                        Pattern::Reversed if self.takes("reverse an access") => Pattern::Consecutive,
                        Pattern::Strided(stride) if self.takes("double a stride") => Pattern::Strided(stride * 2),
                        same => same.clone(),
                    };
                }
                _ => {}
            }
        }
    }
}
