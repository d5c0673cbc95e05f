//! Makes a statement of each write, or of a few adjacent ones that share their operands.

use rustc_hash::FxHashSet;

use super::expression::Expression;
use super::timeline::Iteration;
use super::{Obstacle, Scalars};
use crate::llvm::{Opcode, Value};
use crate::plain::{Intrinsic, Scalar};

use crate::scop::memory::{Cell, Site};
use crate::scop::premises::MOST_PIECES;
use crate::scop::{Binary, Body, Cast, Form, Node, NodeId, Op, Reason, Rejection, Statement};

const MOST_VARIABLES: usize = 96;
const MOST_STATEMENTS: usize = 400;
/// How many earlier statements a write may join to get at a value that they overwrite or compute.
const MOST_JOINED: usize = 6;
/// How far into a sum its term is looked for.
const MOST_RESIDUAL_OPERATIONS: usize = 12;

/// How many sums and phis may lie between a complex product and a write.
const DEEPEST_PRODUCT: usize = 4;

/// Adjacent writes, as one statement for each piece of their domain.
struct Group {
    writes: Vec<Site>,
    /// Each with the instructions that it computes.
    statements: Vec<(Statement, Vec<Value>)>,
}

impl Scalars<'_, '_> {
    pub(super) fn statements(&mut self) -> Result<Vec<Statement>, Rejection> {
        self.order_errno_calls()?;
        self.give_recurrences_variables()?;
        for _ in 0..MOST_VARIABLES {
            match self.try_statements() {
                Ok(statements) => return Ok(statements),
                Err(Obstacle::Unavailable(value) | Obstacle::Entangled(value)) => self.give_variable(value)?,
                Err(Obstacle::Rejected(rejection)) => return Err(rejection),
                Err(Obstacle::Split(_)) => break,
            }
        }
        Err(Reason::TooLarge.into())
    }

    fn try_statements(&mut self) -> Result<Vec<Statement>, Obstacle> {
        let mut writes: Vec<_> = self.memory.sites.iter().filter(|site| site.is_write).cloned().collect();
        writes.sort_by_key(|site| site.time);
        let mut groups: Vec<Group> = Vec::new();
        for write in writes {
            let is_companion = self.reader.form == Form::Condensed
                && groups.last().is_some_and(|last| {
                    share_choice(&last.writes[0], &write) || share_product(&last.writes[0], &write)
                });
            if is_companion && self.join(write.clone(), &mut groups)?.is_some() {
                continue;
            }
            match self.group(vec![write.clone()], &groups) {
                Ok(group) => groups.push(group),
                Err(Obstacle::Entangled(value)) => self.join(write, &mut groups)?.ok_or(Obstacle::Entangled(value))?,
                Err(other) => return Err(other),
            }
            if groups.iter().map(|group| group.statements.len()).sum::<usize>() > MOST_STATEMENTS {
                return Err(Obstacle::Rejected(Reason::TooLarge.into()));
            }
        }
        let mut statements = Vec::new();
        for built in groups.into_iter().flat_map(|group| group.statements) {
            // A later assumption may have left a piece without points.
            statements.extend((!self.reader.premises.is_empty(&built.0.domain)?).then_some(built));
        }
        self.check_errno_calls(&statements)?;
        Ok(statements.into_iter().map(|(statement, _)| statement).collect())
    }

    /// Adds a write to the fewest groups before it with which it can be built.
    fn join(&mut self, write: Site, groups: &mut Vec<Group>) -> Result<Option<()>, Obstacle> {
        let (flow, layout) = (&self.reader.flow, self.reader.layout);
        let is_alike = |other: &Site| {
            let is_plain = write.value.is_some() && other.value.is_some();
            // A statement's loads come before its first store, which is too early for those of a later loop.
            let between = layout.position(other.block)..layout.position(write.block);
            let is_adjacent = !layout
                .loops
                .iter()
                .any(|of| between.contains(&layout.position(of.header())) && of.header() != other.block);
            is_plain
                && is_adjacent
                && other.loops == write.loops
                && flow[other.block].domain == flow[write.block].domain
        };
        let alike = groups.iter().rev().take_while(|group| group.writes.iter().all(is_alike)).take(MOST_JOINED).count();
        if let Some(term) = groups[groups.len() - alike..].last().and_then(|last| self.residual_term(&write, last)) {
            return Err(Obstacle::Unavailable(term));
        }
        for start in (groups.len() - alike..groups.len()).rev() {
            let writes = groups[start..].iter().flat_map(|group| &group.writes).chain([&write]).cloned().collect();
            match self.group(writes, &groups[..start]) {
                Ok(group) => {
                    groups.splice(start.., [group]);
                    return Ok(Some(()));
                }
                Err(Obstacle::Entangled(_)) => {}
                Err(other) => return Err(other),
            }
        }
        Ok(None)
    }

    /// What a sum over the whole grid takes from a relaxation in place. With a variable for that, the sum keeps its order
    /// while the relaxation runs several rows at once.
    fn residual_term(&self, write: &Site, last: &Group) -> Option<Value> {
        let is_total = |cell: &Cell| cell.point.is_none() && cell.access.subscripts.len() + 2 <= write.loops.len();
        let sum = write
            .value
            .filter(|_| self.reader.form != Form::Verbatim)
            .filter(|sum| sum.is(Opcode::LLVMFAdd) || sum.calls(Intrinsic::FMulAdd))?;
        let (_, computed) = last.statements.iter().find(|(statement, _)| updates_in_place(&statement.body))?;
        let mut pending = Vec::from_iter(write.pieces.iter().all(|(_, cell)| is_total(cell)).then_some(sum));
        for _ in 0..MOST_RESIDUAL_OPERATIONS {
            let value = pending.pop()?;
            if self.copied.contains(&value) || !self.reader.layout.defines(value) || value.is(Opcode::LLVMPHI) {
                continue;
            }
            if computed.contains(&value) && value.ty() == sum.ty() {
                return Some(value);
            }
            pending.extend(value.operands().into_iter().filter(|operand| operand.ty().float_bits().is_some()));
        }
        None
    }

    fn group(&mut self, writes: Vec<Site>, before: &[Group]) -> Result<Group, Obstacle> {
        let earlier = before.iter().flat_map(|group| &group.statements);
        let computed_before: FxHashSet<_> = earlier.flat_map(|(_, computed)| computed).copied().collect();
        let first = &writes[0];
        let mut pending = match writes.len() {
            1 => first.pieces.iter().map(|(domain, _)| domain.clone()).collect(),
            _ => self.reader.flow[first.block].domain.clone(),
        };
        pending.reverse();
        let mut statements = Vec::new();
        while let Some(domain) = pending.pop() {
            if self.reader.premises.is_empty(&domain)? {
                continue;
            }
            let (computed, body, nodes, paths, token, depth) = Default::default();
            let (loops, time, location) =
                (&first.loops[..], first.time, self.reader.analyses.handles.location(first.instruction.location()));
            let (scalars, computed_before) = (&mut *self, &computed_before);
            let mut expression = Expression {
                scalars,
                domain: &domain,
                loops,
                time,
                computed_before,
                computed,
                body,
                location,
                nodes,
                paths,
                token,
                depth,
            };
            match expression.stores(&writes) {
                Ok(()) => {
                    let (body, computed) = (expression.body.without_dead_nodes(), expression.computed);
                    let domain = self.reader.premises.simplified(&domain)?;
                    let is_idle = body.nodes.is_empty();
                    statements.extend(
                        (!is_idle).then_some((Statement { loops: loops.to_vec(), domain, body, location }, computed)),
                    );
                }
                Err(Obstacle::Split(_)) if pending.len() + statements.len() >= MOST_PIECES => {
                    return Err(self.cause_of_pieces(&writes));
                }
                Err(Obstacle::Split(cut)) => {
                    for half in [domain.with([cut.negated()]), domain.with([cut.clone()])] {
                        let is_dropped = self.reader.premises.drops_if_degenerate(&half, &cut)?;
                        pending.extend((!is_dropped).then_some(half));
                    }
                }
                Err(other) => return Err(other),
            }
        }
        Ok(Group { writes, statements })
    }

    /// A chain of branches on counters doubles the pieces with each link, unless its phis get variables.
    fn cause_of_pieces(&self, writes: &[Site]) -> Obstacle {
        let mut found: Vec<_> = writes.iter().filter_map(|write| write.value).collect();
        let mut at = 0;
        while let Some(&value) = found.get(at) {
            at += 1;
            if value.block().is_none_or(|block| self.reader.flow.reach(block).is_none()) {
                continue;
            }
            if self.is_own_phi(value)
                && !self.phi_variables.contains_key(&value)
                && !self.is_header_phi(value)
                && self.has_sure_edges(value)
            {
                return Obstacle::Unavailable(value);
            }
            if self.reader.layout.defines(value) && !self.phi_variables.contains_key(&value) {
                value
                    .operands()
                    .into_iter()
                    .for_each(|operand| found.extend((!found.contains(&operand)).then_some(operand)));
            }
        }
        Obstacle::Rejected(Reason::TooLarge.into())
    }

    /// Saves building all statements anew for each accumulator.
    fn give_recurrences_variables(&mut self) -> Result<(), Rejection> {
        let layout = self.reader.layout;
        for &of in
            layout.loops.iter().rev().filter(|of| self.reader.flow.reach(of.header()).is_some()).collect::<Vec<_>>()
        {
            for phi in of.header().phis() {
                let is_recurrence = phi.operands().into_iter().any(|next| super::values::depends_on(next, phi, of));
                let is_free = !self.phi_variables.contains_key(&phi) && self.memory.needed.contains(&phi);
                if is_recurrence && is_free && !self.reader.is_counted(phi) && self.homes_of_phi(phi)?.is_empty() {
                    self.give_variable(phi)?;
                }
            }
        }
        Ok(())
    }
}

/// Whether a statement reads a neighbour in the row of the cell that it writes.
fn updates_in_place(body: &Body) -> bool {
    body.stores().any(|(_, to)| {
        body.loads().any(|(_, from)| {
            let mut gaps = to.subscripts.iter().zip(&from.subscripts).rev().map(|(to, from)| (to - from).as_constant());
            from.array == to.array && gaps.next() == Some(Some(1)) && gaps.all(|gap| gap == Some(0))
        })
    })
}

/// Whether two phis get their values by one test, as a maximum and its position do. They can never be parted, and as
/// one statement they have a fraction of the dependences.
fn share_choice(first: &Site, second: &Site) -> bool {
    let test = |site: &Site| {
        let is_variable = site.pieces.iter().all(|(_, cell)| cell.point.is_none());
        site.value.filter(|value| is_variable && value.is(Opcode::LLVMSelect)).map(|select| select.operand(0))
    };
    first.block == second.block && test(first).is_some() && test(first) == test(second)
}

/// Whether two writes take the parts of one complex product. Each part needs the other too, for the test for NaNs.
fn share_product(first: &Site, second: &Site) -> bool {
    let product = |site: &Site| {
        let mut level = Vec::from_iter(site.value);
        for _ in 0..DEEPEST_PRODUCT {
            let mut wholes = level.iter().filter_map(|value| value.extracted_part()).map(|(whole, _)| whole);
            if let Some(call) = wholes.find(|whole| whole.is(Opcode::LLVMCall)) {
                return Some(call);
            }
            level.retain(|value| matches!(value.opcode(), Some(Opcode::LLVMPHI | Opcode::LLVMFAdd | Opcode::LLVMFSub)));
            level =
                level.into_iter().filter(|value| value.block() == Some(site.block)).flat_map(Value::operands).collect();
        }
        None
    };
    first.block == second.block && product(first).is_some_and(|call| product(second) == Some(call))
}

impl Expression<'_, '_, '_> {
    fn stores(&mut self, writes: &[Site]) -> Result<(), Obstacle> {
        let now = Iteration::default();
        let mut stores: Vec<Node> = Vec::new();
        for write in writes {
            let Some(cell) = self.cell_of(write, &now)? else { continue };
            let is_variable = cell.point.is_none();
            let value = match write.value {
                Some(value) => {
                    let is_first =
                        !stores.iter().any(|store| store.access().is_some_and(|it| it.array == cell.access.array));
                    if is_variable && is_first && self.is_already_in(value, &cell)? {
                        continue;
                    }
                    self.value(value, &now)?
                }
                None => self.transferred(write)?,
            };
            let ragged = self.scalars.reader.ragged_body(write.block);
            let is_lasting = ragged.is_some_and(|it| !cell.mentions(self.scalars.reader.layout.counter(it.of)));
            let value = match if is_variable && is_lasting { self.runs(write.block, &now)? } else { None } {
                Some(runs) => {
                    let old = self.operation(Op::Load(cell.access.clone()), &[], write.ty.scalar());
                    self.select(runs, value, old)
                }
                None => value,
            };
            let when = if is_variable { None } else { self.runs(write.block, &now)? };
            let op = Op::Store(self.access(write, &cell, &now)?);
            stores.push(Node {
                when,
                ..Node::new(op, vec![value], write.ty.scalar(), self.location_of(write.instruction))
            });
        }
        stores.extend(self.token_store());
        self.body.nodes.extend(stores);
        Ok(())
    }

    /// What one iteration of a block operation writes.
    fn transferred(&mut self, write: &Site) -> Result<NodeId, Obstacle> {
        let (call, ty, now) = (write.instruction, write.ty.scalar(), Iteration::default());
        let source = self.scalars.memory.sites.iter().find(|site| site.instruction == call && !site.is_write);
        if let Some(source) = source.cloned() {
            let cell = self.cell_of(&source, &now)?.ok_or(Reason::UnknownBase.at(call))?;
            return Ok(self.operation(Op::Load(cell.access), &[], ty));
        }
        if !call.calls(Intrinsic::MemSet) || call.operand(1).as_int() == Some(0) {
            return Ok(self.operation(Op::Constant(ty.zero()), &[], ty));
        }
        let mut pattern = self.value(call.operand(1), &now)?;
        let bits = ty.bits();
        let whole = Scalar::Int(bits);
        if bits > 8 {
            let (byte, ones) =
                (self.operation(Op::Cast(Cast::ZExt), &[pattern], whole), self.integer(bits, 0x0101_0101_0101_0101));
            pattern = self.operation(Op::Binary(Binary::Mul), &[byte, ones], whole);
        }
        let cast = if ty.is_pointer() { Cast::IntToPtr } else { Cast::BitCast };
        Ok(if ty == whole { pattern } else { self.operation(Op::Cast(cast), &[pattern], ty) })
    }
}
