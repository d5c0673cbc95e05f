//! Carries the element that a search reads again through its position, as in `if (a[i][j] > a[at][j]) at = i`.
//!
//! Each iteration would wait for a gather. But wherever the position changes, the element there has just been loaded.

use super::Scalars;
use crate::math::{Affine, LoopId, Polyhedron, Var};
use crate::plain::Intrinsic;
use crate::scop::algebra::{Algebraic, Piecewise, Polynomial, Proviso, Symbolic};
use crate::scop::memory::Cell;
use crate::scop::symbolic::{View, fit};
use crate::scop::{Access, Binary, Body, Cast, Hazard, Node, NodeId, Op, Reason, Rejection, Statement};

/// Stands for the position while an offset is read.
const POSITION: Var = Var::Local(0);
const LARGEST_OFFSET: usize = 16;
const MAGNITUDE: Op = Op::Intrinsic(Intrinsic::FAbs);

/// A load whose place moves along one dimension with a position, which a cell holds.
struct Lookup {
    position: Access,
    /// Its place at position 0.
    origin: Access,
    dim: usize,
    /// Its offset in bytes in terms of `POSITION`, with the provisos under which that does not wrap.
    offset: Symbolic,
}

impl Lookup {
    fn at(&self, position: &Affine) -> Access {
        let mut access = self.origin.clone();
        access.subscripts[self.dim] = &access.subscripts[self.dim] + position;
        access
    }

    fn is_alike(&self, other: &Self) -> bool {
        self.position.is_same_place(&other.position) && self.origin == other.origin && self.dim == other.dim
    }
}

/// The statements that set a position first and then update it, with what they set it to.
struct Search {
    start: usize,
    first: Affine,
    /// The iterations of the loops around it in which it has an update.
    runs: Polyhedron,
    /// The value that the update stores and the load of the element there, under this condition.
    next: Affine,
    fresh: NodeId,
    test: (NodeId, bool),
}

impl Scalars<'_, '_> {
    pub(super) fn carry_found_elements(&mut self, statements: &mut Vec<Statement>) -> Result<(), Rejection> {
        let mut at = 0;
        while let Some(Statement { body, .. }) = statements.get(at) {
            let indexed = body.loads().filter(|(id, access)| access.data_offset.is_some() && body[*id].when.is_none());
            let mut found = None;
            for (load, _) in indexed {
                let Some(lookup) = self.lookup(body, load) else { continue };
                if let Some(search) = self.search(statements, at, load, &lookup)? {
                    found = Some((load, lookup, search));
                    break;
                }
            }
            if let Some((load, lookup, search)) = found {
                self.carry(statements, at, load, &lookup, search)?;
            }
            // A new statement has moved this one on, and it may have further such loads.
            at += 1;
        }
        Ok(())
    }

    fn lookup(&mut self, body: &Body, load: NodeId) -> Option<Lookup> {
        let access = body[load].access()?;
        let slice = Some(body.slice([access.data_offset?.node])).filter(|it| it.nodes.len() <= LARGEST_OFFSET)?;
        let [(_, position)] = slice.loads().collect::<Vec<_>>()[..] else { return None };
        let mut offset =
            self.integer(&slice, NodeId(slice.nodes.len() - 1)).filter(|_| position.data_offset.is_none())?;
        let bytes = offset.single()?.offset.clone();
        let (step, rest) = bytes.along(POSITION)?;
        let shift = if rest.is_zero() { 0.into() } else { rest.exactly_over(&step)?.as_affine()? };
        let stride = self.reader.premises.affine(&self.reader.premises.canonical(&step))?;
        let array = &self.memory.arrays[access.array.0];
        let dim =
            array.dims.iter().position(|dim| dim.stride == stride).filter(|_| array.rank() == array.dims.len())?;
        let tables_passed = array.dims[..dim].iter().filter(|dim| dim.row_pointer_at.is_some()).count();
        (tables_passed == if access.picks_row() { 0 } else { array.tables() }).then_some(())?;
        (!access.picks_row() || dim == 0).then_some(())?;
        let layout = self.reader.layout;
        for (_, most) in self.reader.split_sums.iter().filter(|it| layout.sequence(it.0) == body[load].sequence) {
            let margins = [-&bytes, bytes.clone()].map(|it| it.plus((most - 1).into()));
            offset =
                margins.into_iter().map(|it| Proviso::non_negative(it, Hazard::Wrap)).fold(offset, Symbolic::provided);
        }
        let mut origin = Access { data_offset: None, ..access.clone() };
        origin.subscripts[dim] = &origin.subscripts[dim] + shift;
        Some(Lookup { position: position.clone(), origin, dim, offset })
    }

    /// A polynomial with the bits of a node, in which any load is `POSITION`.
    fn integer(&mut self, body: &Body, id: NodeId) -> Option<Symbolic> {
        let Node { op, operands, ty, .. } = &body[id];
        let bits = ty.int_bits().filter(|&bits| bits <= 64)?;
        let mut operand = |at: usize| self.integer(body, operands[at]);
        match *op {
            Op::Load(_) => Some(Symbolic::integer(Polynomial::of(POSITION))),
            Op::Constant(constant) => Some(Symbolic::constant(constant.as_int()?.into())),
            Op::Index(ref index) => Some(Symbolic::integer(Polynomial::of(index))),
            Op::Param(param) => Some(self.reader.number(param, bits, View::Wrapping)),
            Op::Cast(Cast::Trunc) => operand(0),
            Op::Cast(Cast::SExt) => Some(fit(&operand(0)?, body[operands[0]].ty.bits(), View::Signed)),
            Op::Cast(Cast::ZExt) => Some(fit(&operand(0)?, body[operands[0]].ty.bits(), View::Unsigned)),
            Op::Binary(binary) => operand(0)?.combine(&operand(1)?, |left, right| {
                let (left, right) = (&left.offset, &right.offset);
                let result = match binary {
                    Binary::Add => left + right,
                    Binary::Sub => left - right,
                    Binary::Mul => left * right,
                    Binary::Shl => left.scaled(1 << right.as_constant().filter(|by| (0..31).contains(by))?),
                    _ => return None,
                };
                result.is_tame().then(|| Symbolic::integer(result))
            }),
            _ => None,
        }
    }

    fn affine(&mut self, body: &Body, id: NodeId) -> Option<Affine> {
        let slice = Some(body.slice([id])).filter(|it| it.nodes.len() <= LARGEST_OFFSET && it.loads().count() == 0)?;
        let Piecewise::Just(point) = self.integer(&slice, NodeId(slice.nodes.len() - 1))? else { return None };
        point.offset.as_affine()
    }

    /// The search that one statement updates, if its first load reads the element at the first position.
    fn search(
        &mut self,
        statements: &[Statement],
        at: usize,
        load: NodeId,
        lookup: &Lookup,
    ) -> Result<Option<Search>, Rejection> {
        let Some(search) = self.proposed(statements, at, load, lookup) else { return Ok(None) };
        let (start, own) = (&statements[search.start], &statements[at]);
        let cell = Cell { access: lookup.at(&search.first), bytes: own.body[load].bytes(), point: None };
        let is_started = self.reader.premises.first_unmet(&own.domain, &start.domain)?.is_none();
        Ok((is_started && self.admit(&cell)).then_some(search))
    }

    fn proposed(&mut self, statements: &[Statement], at: usize, load: NodeId, lookup: &Lookup) -> Option<Search> {
        let stores = statements.iter().enumerate().flat_map(|(at, it)| it.body.stores().map(move |store| (at, store)));
        let stores: Vec<_> = stores.filter(|(_, (_, to))| to.array == lookup.position.array).collect();
        let [(start, (first, one)), (update, (store, other))] = stores[..] else { return None };
        let (begin, Statement { body, loops, domain, .. }) = (&statements[start], &statements[at]);
        let is_outer = |var: Var| var.counter().is_none_or(|id| begin.loops.contains(&id));
        let mut subscripts = lookup.position.subscripts.iter().chain(&lookup.origin.subscripts);
        let is_search = update == at
            && start < at
            && loops.len() > begin.loops.len()
            && loops.starts_with(&begin.loops)
            && begin.body[first].when.is_none()
            && begin.body[first].ty == body[store].ty
            && [one, other].iter().all(|to| to.is_same_place(&lookup.position))
            && body.loads().all(|(id, it)| it.array != one.array || body[id].ty == body[store].ty)
            && subscripts.all(|subscript| !subscript.any_var(&|var| !is_outer(var)))
            && !is_rewritten(statements, start..=at, &begin.loops, &lookup.origin);
        let stored = body[is_search.then_some(store)?].operands[0];
        let is_old = |id: NodeId| body[id].access().is_some_and(|it| it.is_same_place(&lookup.position));
        let (next, test) = match (body[store].when, &body[stored].op, &body[stored].operands[..]) {
            (Some(when), ..) => (stored, (when, true)),
            (None, Op::Select, &[test, next, old]) if is_old(old) => (next, (test, true)),
            (None, Op::Select, &[test, old, next]) if is_old(old) => (next, (test, false)),
            _ => return None,
        };
        let (first, next) = (self.affine(&begin.body, begin.body[first].operands[0])?, self.affine(body, next)?);
        let (fresh, _) = body.loads().find(|&(id, access)| {
            access.is_same_place(&lookup.at(&next)) && body[id].when.is_none() && body[id].ty == body[load].ty
        })?;
        Some(Search { start, first, runs: domain.project_exactly(&is_outer)?, next, fresh, test })
    }

    fn carry(
        &mut self,
        statements: &mut Vec<Statement>,
        at: usize,
        load: NodeId,
        lookup: &Lookup,
        Search { start, first, runs, next, fresh, test }: Search,
    ) -> Result<(), Rejection> {
        let (Node { ty, location, .. }, loops) = (statements[at].body[load].clone(), statements[start].loops.clone());
        let name = self.reader.premises.names.numbered("best");
        let best = self.add_variable(name, ty, &loops).access;
        let mut begin = Body::copy(lookup.at(&first), best.clone(), ty, location);
        let positions = [(first.clone(), runs.clone()), (next, statements[at].domain.clone())];
        for user in at..statements.len() {
            let Statement { body, domain, .. } = &statements[user];
            if !statements[user].loops.starts_with(&loops)
                || is_rewritten(statements, start..=user, &loops, &lookup.origin)
            {
                break;
            }
            let indexed = body.loads().filter(|(id, it)| it.data_offset.is_some() && body[*id].ty == ty);
            let mut carried = Vec::new();
            for (id, _) in indexed {
                let Some(other) = self.lookup(body, id).filter(|other| other.is_alike(lookup)) else { continue };
                if user == at || self.reader.premises.first_unmet(domain, &runs)?.is_none() {
                    for (position, domain) in &positions {
                        let offset = other.offset.substitute(POSITION, &Polynomial::of(position));
                        self.reader.premises.commit(&offset.ok_or(Reason::TooLarge)?, domain)?;
                    }
                    carried.push(id);
                }
            }
            let body = &mut statements[user].body;
            for id in carried {
                body.nodes[id.0] = Node { op: Op::Load(best.clone()), when: None, ..body[id].clone() };
            }
            if user == at {
                keep_beside(body, &best, [fresh, load], test);
                // The vectorizer knows a search by the value that it compares.
                let magnitude =
                    |of| body.nodes.iter().position(|it| it.op == MAGNITUDE && it.operands == [of]).map(NodeId);
                if let Some((new, old)) = magnitude(fresh).zip(magnitude(load)) {
                    let name = self.reader.premises.names.numbered("magnitude");
                    let key = self.add_variable(name, ty, &loops).access;
                    body.nodes[old.0] = Node::new(Op::Load(key.clone()), Vec::new(), ty, location);
                    keep_beside(body, &key, [new, old], test);
                    begin.nodes.insert(1, Node::new(MAGNITUDE, vec![NodeId(0)], ty, location));
                    begin.push(Node::new(Op::Store(key), vec![NodeId(1)], ty, location));
                }
            }
            *body = body.without_dead_nodes();
        }
        let domain = self.reader.premises.simplified(&runs)?;
        statements.insert(start + 1, Statement { loops, domain, body: begin, location });
        Ok(())
    }
}

/// Stores the new value in a cell if a test has the given outcome, and else the old one.
fn keep_beside(body: &mut Body, cell: &Access, [new, old]: [NodeId; 2], (test, outcome): (NodeId, bool)) {
    let Node { ty, location, .. } = body[old];
    let stores = body.nodes.split_off(body.nodes.iter().position(Node::is_store).unwrap_or(body.nodes.len()));
    let operands = if outcome { vec![test, new, old] } else { vec![test, old, new] };
    let kept = body.push(Node::new(Op::Select, operands, ty, location));
    body.nodes.extend(stores);
    body.push(Node::new(Op::Store(cell.clone()), vec![kept], ty, location));
}

/// Whether an array may be written while some statements run, in one iteration of `outer`. The last may write it if it
/// runs only once, since its loads come first.
fn is_rewritten(
    statements: &[Statement],
    span: std::ops::RangeInclusive<usize>,
    outer: &[LoopId],
    element: &Access,
) -> bool {
    let inner = statements[*span.end()].loops.get(outer.len());
    statements.iter().enumerate().any(|(at, own)| {
        let is_meanwhile =
            (span.start() + 1..*span.end()).contains(&at) || inner.is_some_and(|it| own.loops.contains(it));
        is_meanwhile && own.body.stores().any(|(_, to)| to.array == element.array)
    })
}
