//! A ring buffer that an outer loop writes cell by cell, and that inner loops read.
//!
//! Its accesses get the addresses that they would have in an endless line, in which iteration `i` writes cell `i`. A read
//! that is at most one turn behind the last write sees the same value there. `memory/line.rs` makes that line.

use super::{Address, Reader, View, can_combine, start_and_next};
use crate::llvm::{Block, Loop, Opcode, Value};
use crate::math::{Affine, Constraint, Polyhedron, Var};
use crate::scop::algebra::{Algebraic, Base, Piecewise, Point, Polynomial, Proviso, Symbolic};
use crate::scop::{Hazard, Rejection, Source};

/// Every cell's number then survives a cast to or from 32 bits.
const LONGEST_RING: i128 = 1 << 30;
const MOST_LENGTHS: usize = 12;

#[derive(Clone)]
pub struct Ring {
    pub store: Value,
    pub length: Polynomial,
    /// The iterations that write it.
    pub counter: Var,
    pub domain: Polyhedron,
    /// The cell that one writes, modulo the length. It moves by one either way.
    pub written: Polynomial,
    /// The phis that go round it, each with its value modulo the length.
    pub cursors: Vec<(Value, Polynomial)>,
    /// Its loads and its store, with their addresses in the line.
    pub addresses: Vec<(Value, Symbolic)>,
}

/// An access at `start + index * bytes`. LLVM may add the parts of the index one by one.
struct Slot {
    access: Value,
    start: Point,
    index: Vec<Value>,
    bytes: i64,
}

/// A reading of some indices modulo one length. `Var::Local(k)` stands for the k-th cursor's own value.
struct Reading {
    length: Polynomial,
    cursors: Vec<(Value, Polynomial)>,
    /// The values whose provisos must hold, and where.
    needs: Vec<(Symbolic, Polyhedron)>,
}

impl Reading {
    /// Without multiples of the length.
    fn reduced(&self, value: &Polynomial) -> Polynomial {
        let Some(length) = self.length.as_constant() else { return value.divide(&self.length, |_| true).1 };
        let centred = |by: i128| (by + length / 2).rem_euclid(length) - length / 2;
        value.terms().map(|(monomial, by)| (monomial.clone(), centred(by))).collect()
    }

    fn require(&mut self, margin: Polynomial, domain: &Polyhedron) {
        self.needs.push((Symbolic::constant(0).provided(Proviso::non_negative(margin, Hazard::Wrap)), domain.clone()));
    }

    /// In terms of the counters alone.
    fn placed(&self, value: Polynomial) -> Option<Polynomial> {
        let mut cursors = self.cursors.iter().enumerate();
        cursors.try_fold(value, |value, (at, (_, position))| value.substitute(Var::Local(at), position))
    }
}

fn without_casts(mut value: Value) -> Value {
    let is_wide = |value: Value| value.ty().int_bits() >= Some(32);
    while matches!(value.opcode(), Some(Opcode::LLVMZExt | Opcode::LLVMSExt | Opcode::LLVMTrunc))
        && is_wide(value)
        && is_wide(value.operand(0))
    {
        value = value.operand(0);
    }
    value
}

impl Reader<'_> {
    /// Looks for one ring once the walk is over, and assumes what it takes.
    pub fn find_ring(&mut self) -> Result<(), Rejection> {
        let layout = self.layout;
        let Some(&of) = layout.loops.first().filter(|_| layout.loops.len() > 1) else { return Ok(()) };
        if layout.loops.iter().any(|&own| !of.contains(own.header()) || layout.collapsed(own).is_some()) {
            return Ok(());
        }
        let is_outer = |access: Value| access.block().and_then(|block| layout.loop_around(block)) == Some(of);
        for &(store, pointer) in layout.writes.iter().filter(|it| it.0.is(Opcode::LLVMStore) && is_outer(it.0)) {
            let Some(write) = self.slot(store, pointer) else { continue };
            if write.index.iter().all(|&it| self.wrap(it).is_none() && self.symbolic(it, View::Wrapping).is_some()) {
                continue;
            }
            let mut reads: Vec<_> = layout.loads.iter().filter_map(|&load| self.slot(load, load.operand(0))).collect();
            reads.retain(|read| read.start == write.start);
            let is_alike = |read: &Slot| (read.access.ty(), read.bytes) == (store.operand(0).ty(), write.bytes);
            let is_whole = store.operand(0).ty().as_scalar().is_some_and(|ty| ty.bytes() == write.bytes);
            if !is_whole || !reads.iter().all(is_alike) || reads.iter().all(|read| is_outer(read.access)) {
                continue;
            }
            for length in self.ring_lengths(of, &write) {
                let mut reading = Reading { length, cursors: Vec::new(), needs: Vec::new() };
                let Some(ring) = self.tentatively(|reader| reader.ring(of, &write, &reads, &mut reading)) else {
                    continue;
                };
                self.ring = Some(ring);
                return reading.needs.iter().try_for_each(|(value, domain)| self.premises.commit(value, domain));
            }
        }
        Ok(())
    }

    /// Whether a phi's value follows from the counters, as an induction's or as that of a ring's cursor.
    pub fn is_counted(&mut self, phi: Value) -> bool {
        self.ring_cursor(phi).is_some() || self.induction_form(phi).is_some()
    }

    pub fn ring_address(&self, access: Value) -> Option<Address> {
        let (_, pointer) = self.ring.as_ref()?.addresses.iter().find(|it| it.0 == access)?;
        Some(Address { pointer: pointer.clone(), data: Vec::new(), scales: Vec::new(), picks_row: false })
    }

    /// What a phi is the remainder of, and by what.
    pub fn ring_cursor(&self, phi: Value) -> Option<[Polynomial; 2]> {
        let ring = self.ring.as_ref()?;
        ring.cursors.iter().find(|cursor| cursor.0 == phi).map(|cursor| [cursor.1.clone(), ring.length.clone()])
    }

    /// Forgets afterwards all that was read in terms of stand-ins.
    fn tentatively<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.premises.solver.charge(self.known.values.len()).ok()?;
        let (known, probes) = (self.known.clone(), self.probes.len());
        let result = read(self);
        self.known = known;
        self.probes.truncate(probes);
        result
    }

    fn stand_in_for(&mut self, phi: Value, of: Loop) -> Polynomial {
        let own = Polynomial::of(Var::Local(self.probes.len()));
        self.forget_failures();
        self.known.values.insert((phi, View::Wrapping), Some(Symbolic::integer(own.clone())));
        self.probes.push(of);
        own
    }

    fn slot(&mut self, access: Value, mut pointer: Value) -> Option<Slot> {
        self.flow.reach(access.block()?)?;
        let (mut shift, mut terms) = (0, Vec::new());
        while pointer.is_address_arithmetic()
            && (terms.is_empty() || self.symbolic(pointer, View::Wrapping).is_none_or(|it| !it.is_invariant()))
        {
            let step = pointer.address_terms(self.analyses.function())?;
            (shift, terms, pointer) = (shift + i128::from(step.0), [terms, step.1].concat(), pointer.operand(0));
        }
        let bytes = terms.first().map(|term| term.1).filter(|&bytes| terms.iter().all(|term| term.1 == bytes))?;
        let index = terms.into_iter().map(|term| term.0).collect();
        let Piecewise::Just(start) = self.symbolic(pointer, View::Wrapping)? else { return None };
        start.is_invariant().then(|| Slot { access, start: start.with_offset(start.offset.plus(shift)), index, bytes })
    }

    /// For a remainder or a mask: what it wraps, under the provisos for doing so, and the length.
    fn wrap(&mut self, value: Value) -> Option<(Value, Symbolic)> {
        let value = without_casts(value);
        let is_mask = value.is(Opcode::LLVMAnd);
        if !is_mask && !value.is(Opcode::LLVMURem) && !value.is(Opcode::LLVMSRem) {
            return None;
        }
        let mut orders = [[0, 1], [1, 0]].into_iter().take(1 + usize::from(is_mask));
        orders.find_map(|[wrapped, by]| {
            let by = self.symbolic(value.operand(by), View::Signed).filter(|by| by.is_invariant())?;
            let length = by.map(|by| by.with_offset(by.offset.plus(is_mask.into())));
            let whole = &length.single()?.offset;
            if !is_mask {
                return Some((value.operand(wrapped), length));
            }
            // Only a power of two divides another.
            let parts = self.premises.exact_quotient(&Polynomial::constant(LONGEST_RING), whole)?;
            Some((value.operand(wrapped), length.provided(Proviso::non_negative(parts.plus(-1), Hazard::OtherPath))))
        })
    }

    /// The header phis that are integers and no inductions.
    fn odd_phis(&mut self, of: Loop) -> Vec<Value> {
        let phis = of.header().phis().into_iter().filter(|phi| phi.ty().int_bits() >= Some(32));
        phis.filter(|&phi| self.symbolic(phi, View::Wrapping).is_none()).collect()
    }

    /// Proposals only: the length that the store or a phi is wrapped by, or those that the steps of phis mention.
    fn ring_lengths(&mut self, of: Loop, write: &Slot) -> Vec<Polynomial> {
        let steps: Vec<_> =
            self.odd_phis(of).into_iter().filter_map(|phi| Some((phi, start_and_next(phi, of)?.1))).collect();
        let wraps = write.index.iter().copied().chain(steps.iter().map(|step| step.1)).filter_map(|it| self.wrap(it));
        let mut lengths: Vec<_> = wraps.filter_map(|(_, length)| Some(length.single()?.offset.clone())).collect();
        for (phi, next) in steps {
            let following = self.tentatively(|reader| {
                reader.stand_in_for(phi, of);
                reader.symbolic(next, View::Wrapping).map(|it| it.bare())
            });
            let mut mentioned = Vec::new();
            following.iter().for_each(|following| following.polynomials(&mut mentioned));
            let fixed = mentioned.into_iter().map(|it| it.by_varying_term().1);
            lengths.extend(fixed.flat_map(|it| [0, 1, 2].map(|more| it.scaled(it.sign()).plus(more))));
        }
        let mut distinct = Vec::new();
        for length in lengths.into_iter().filter(|it| it.degree() <= 1 && it.as_constant().is_none_or(|it| it > 3)) {
            distinct.extend((!distinct.contains(&length) && distinct.len() < MOST_LENGTHS).then_some(length));
        }
        distinct
    }

    fn ring(&mut self, of: Loop, write: &Slot, reads: &[Slot], reading: &mut Reading) -> Option<Ring> {
        let everywhere = Polyhedron::default();
        reading.require(reading.length.plus(-1), &everywhere);
        reading.require((-&reading.length).plus(LONGEST_RING), &everywhere);
        for &own in self.layout.loops.iter().filter(|own| self.flow.reach(own.header()).is_some()).collect::<Vec<_>>() {
            for phi in self.odd_phis(own) {
                let needs = reading.needs.len();
                match self.tentatively(|reader| reader.cursor(phi, own, reading)) {
                    Some(position) => {
                        self.stand_in_for(phi, own);
                        reading.cursors.push((phi, position));
                    }
                    None => reading.needs.truncate(needs),
                }
            }
        }
        let (counter, block) = (self.layout.counter(of), write.access.block()?);
        let domain = self.only_domain(block).filter(|own| Some(own) == self.only_domain(of.header()).as_ref())?;
        let written = self.position(&write.index, block, reading)?;
        let direction = written.along(counter)?.0.as_constant().filter(|step| step.abs() == 1)?;
        let Base::Param(base) = write.start.base else { return None };
        let bytes = self.premises.affine(&write.start.offset)?;
        // An offset of its own, even of nothing, keeps it apart from other arrays in the same object.
        let base = self.premises.derive(Source::Offset { base, bytes });
        let address = |cell: Polynomial| {
            Piecewise::Just(Point { base: Base::Param(base), offset: cell.scaled(write.bytes.into()) })
        };
        let mut addresses = vec![(write.access, address(Polynomial::of(counter)))];
        for read in reads {
            let block = read.access.block()?;
            let (position, domain) = (self.position(&read.index, block, reading)?, self.only_domain(block)?);
            let least = i128::from(self.layout.sequence(read.access) < self.layout.sequence(write.access));
            let mut delay = reading.reduced(&(&written - &position).scaled(direction));
            if !self.holds(&domain, &delay.plus(-least))? {
                delay = &delay + &reading.length;
            }
            reading.require(delay.plus(-least), &domain);
            reading.require((&reading.length - &delay).plus(least - 1), &domain);
            addresses.push((read.access, address(&Polynomial::of(counter) - &delay)));
        }
        let (length, cursors) = (reading.length.clone(), reading.cursors.clone());
        Some(Ring { store: write.access, length, counter, domain, written, cursors, addresses })
    }

    /// The instances of a block that no data switch off, if they are one piece.
    fn only_domain(&self, block: Block) -> Option<Polyhedron> {
        let reach = self.flow.reach(block).filter(|reach| !reach.is_conditional)?;
        if let [only] = &reach.domain[..] { Some(only.clone()) } else { None }
    }

    fn holds(&self, domain: &Polyhedron, margin: &Polynomial) -> Option<bool> {
        self.premises.implies(domain, &Constraint::non_negative(margin.as_affine()?)).ok()
    }

    /// The position of a phi that starts inside the ring, and is shown to go round it by a fixed step.
    fn cursor(&mut self, phi: Value, of: Loop, reading: &mut Reading) -> Option<Polynomial> {
        let (start, next) = start_and_next(phi, of)?;
        let from = self.position(&[start], of.preheader()?, reading)?;
        let own = self.stand_in_for(phi, of);
        let following = self.residue(&[next], of.latch()?, reading, true)?;
        let step = reading.reduced(&(&following - &own)).as_constant()?;
        let first = self.counter(of).first.single()?.offset.clone();
        Some(&from + &(&Polynomial::of(self.layout.counter(of)) - &first).scaled(step))
    }

    /// An index, which is assumed to lie inside the ring, modulo the length and in terms of the counters around a block.
    fn position(&mut self, index: &[Value], block: Block, reading: &mut Reading) -> Option<Polynomial> {
        let residue = self.residue(index, block, reading, false)?;
        let position = reading.reduced(&reading.placed(residue)?);
        let is_around = |var| self.flow[block].loops.iter().any(|&id| var == Var::Iter(id));
        Some(position)
            .filter(|it| it.degree() <= 1 && it.vars().into_iter().all(|var| var.is_param() || is_around(var)))
    }

    /// One expression that all pieces of a sum are congruent to. That they lie inside the ring `is_proven` or assumed.
    fn residue(&mut self, sum: &[Value], block: Block, reading: &mut Reading, is_proven: bool) -> Option<Polynomial> {
        let length: Affine = reading.length.as_affine()?;
        let inside = |at| [Constraint::at_most(0, Var::Local(at)), Constraint::less(Var::Local(at), &length)];
        let domain = self.only_domain(block)?.with((0..self.probes.len()).flat_map(inside));
        let (&value, others) = sum.split_first()?;
        let is_whole = |by: &Symbolic| others.is_empty() && by.single().is_some_and(|by| by.offset == reading.length);
        let wrap = self.wrap(value).filter(|(_, by)| is_whole(by));
        let is_mask = without_casts(value).is(Opcode::LLVMAnd);
        let number = match &wrap {
            Some((wrapped, _)) => self.symbolic(*wrapped, if is_mask { View::Wrapping } else { View::Signed })?,
            None => sum.iter().try_fold(Symbolic::constant(0), |sum, &part| {
                let part = self.symbolic(part, View::Signed).filter(|part| can_combine(&sum, part))?;
                sum.advanced(&Polynomial::constant(1), &part)
            })?,
        };
        let pieces = self.premises.resolve(&number.bare(), &domain).ok()?;
        let common = pieces.iter().map(|(_, at)| at.offset.clone()).max_by_key(|it| it.by_varying_term().0.len())?;
        for (part, Point { offset, .. }) in &pieces {
            let gap = offset - &common;
            let is_turns = |turns: i128| {
                let rest = &gap - &reading.length.scaled(turns);
                [-&rest, rest].iter().all(|margin| self.holds(part, margin) == Some(true))
            };
            (reading.reduced(&gap).is_zero() || [-1, 1].into_iter().any(is_turns)).then_some(())?;
            let margins = [offset.clone(), (&reading.length - offset).plus(-1)];
            for margin in margins.into_iter().take(if wrap.is_some() { usize::from(!is_mask) } else { 2 }) {
                (wrap.is_some() || !is_proven || self.holds(part, &margin)?).then_some(())?;
                reading.require(margin, part);
            }
        }
        reading.needs.extend(wrap.map(|(_, by)| by).into_iter().chain([number]).map(|it| (it, domain.clone())));
        Some(reading.reduced(&common))
    }
}
