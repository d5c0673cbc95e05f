//! Follows subscripts through sections, tables and containers to a cell.

use super::Walk;
use super::memory::{Access, Value};
use crate::nest::*;
use crate::scalar::Scalar;

const DEEPEST_RANK: usize = 3;
/// A count or a subscript of a table beyond this might overflow when it is multiplied.
const FURTHEST: i64 = 100_000;

type Subscripts = [i64; DEEPEST_RANK];

/// The array that a name stands for now, and the leading subscripts that it implies.
#[derive(Clone, Copy)]
pub struct Binding {
    array: usize,
    prefix: Subscripts,
    leading: usize,
}

impl Binding {
    pub fn whole(array: usize) -> Self {
        Self { array, prefix: [0; DEEPEST_RANK], leading: 0 }
    }
}

/// What happens at a subscript beyond a container's end.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Beyond {
    Undefined,
    Fails,
}

impl Walk<'_> {
    /// Reads the element, or writes the value there.
    pub(super) fn element(&mut self, element: &Element, stored: Option<Value>) -> Option<Value> {
        let Binding { mut prefix, leading, .. } = self.bindings[element.array];
        let (array, mut unknown_mask) = (&self.kernel.arrays[element.array], None);
        for (dim, (value, subscript)) in prefix[leading..].iter_mut().zip(&element.subscripts).enumerate() {
            *value = match subscript {
                Subscript::Index(index) => self.exact(index)?,
                Subscript::Kept(variable) => match self.variables[*variable] {
                    Value::Integer(position) => position,
                    _ => return None,
                },
                Subscript::Masked(data, mask) => match self.expression(data, Scalar::U32)? {
                    Value::Integer(bits) => bits & mask,
                    _ if dim + 1 < element.subscripts.len() => return None,
                    _ => *unknown_mask.insert(*mask),
                },
                Subscript::Chosen(condition, sides) => {
                    match self.expression(&Expression::flag(condition), Scalar::U32)? {
                        Value::Integer(holds) => self.exact(&sides[usize::from(holds == 0)])?,
                        _ => return None,
                    }
                }
            };
            (*value >= 0 || array.shape.allows_negative_subscripts()).then_some(())?;
        }
        let Some(mask) = unknown_mask else { return self.cell(element, &prefix, stored) };
        self.statements += mask;
        for last in 0..=mask {
            prefix[leading + array.rank - 1] = last;
            self.doubting(|walk| walk.cell(element, &prefix, stored))?;
        }
        Some(Value::Unknown)
    }

    fn cell(&mut self, element: &Element, subscripts: &Subscripts, stored: Option<Value>) -> Option<Value> {
        let (named, at) = (&self.kernel.arrays[element.array], self.bindings[element.array].array);
        if named.role == Role::Errno || named.role == Role::Status && self.layout.watches_errno {
            return self.iteration.is_none().then_some(Value::Unknown);
        }
        let beyond = if named.is_checked { Beyond::Fails } else { Beyond::Undefined };
        let Some(start) = self.locate(at, subscripts, beyond)? else { return Some(Value::Unknown) };
        let (array, ty) = (&self.kernel.arrays[at], element.ty);
        let offset = start + element.field as i64 * array.element.bytes();
        let owner =
            self.iteration.or((named.role == Role::Section && named.is_restrict).then_some(element.array as u32));
        let claim = owner.map(|owner| (self.scopes, owner));
        let is_untyped = array.role == Role::Bytes || ty.bytes() == 1;
        let access = Access { ty, is_untyped, is_doubtful: self.is_doubtful, claim };
        let initial = self.layout.initial(at, array, ty, offset);
        let buffer = &mut self.layout.buffers[self.layout.placements[at].buffer];
        match stored {
            Some(value) => buffer.write(offset, access, value, initial).map(|()| value),
            None => buffer.read(offset, access, initial),
        }
    }

    /// The offset of an element, unless a bounds check fails on the way.
    fn locate(&mut self, at: usize, subscripts: &Subscripts, beyond: Beyond) -> Option<Option<i64>> {
        let (array, placement) = (&self.kernel.arrays[at], &self.layout.placements[at]);
        let (subscripts, mut node) = (&subscripts[..array.rank], placement.root);
        let mut position = subscripts[array.rank - 1];
        if array.shape.has_tables() {
            for (dim, &entry) in subscripts[..array.rank - 1].iter().enumerate() {
                if !self.reach(node, entry, if array.checks_tables { beyond } else { Beyond::Undefined })? {
                    return Some(None);
                }
                node = self.layout.row(at, node, dim, entry);
            }
        } else {
            let is_inside = |(subscript, length): (&i64, &i64)| (0..*length).contains(subscript);
            (array.shape.is_linear() || subscripts.iter().zip(&placement.lengths).all(is_inside)).then_some(())?;
            position = subscripts.iter().zip(&placement.strides).map(|(subscript, stride)| subscript * stride).sum();
        }
        if array.shape.knows_length() && !self.reach(node, position, beyond)? {
            return Some(None);
        }
        Some(Some(self.layout.nodes[node].origin + position * array.element.bytes() * array.fields as i64))
    }

    /// Makes a table or a container long enough for a subscript, or else returns false for a failed check.
    fn reach(&mut self, node: usize, subscript: i64, beyond: Beyond) -> Option<bool> {
        (0..FURTHEST).contains(&subscript).then_some(())?;
        let may_fail = beyond == Beyond::Fails && !self.is_doubtful && self.iteration.is_none();
        let node = &mut self.layout.nodes[node];
        if subscript >= node.length {
            let is_cut = may_fail && !self.has_failed_check && self.trial.cut.is_some_and(|cut| self.statements >= cut);
            if node.is_fixed || is_cut {
                (node.is_fixed, self.has_failed_check) = (true, true);
                return may_fail.then_some(false);
            }
            node.length = subscript + 1;
        }
        node.start = Some(node.start.map_or(subscript, |start| start.min(subscript)));
        Some(true)
    }

    pub(super) fn count(&mut self, array: usize, name: Option<usize>) -> Option<i64> {
        let mut subscripts = [0; DEEPEST_RANK];
        subscripts[self.kernel.arrays[array].rank - 1] = name.map_or(0, |name| self.names[name]);
        (subscripts.iter().all(|&subscript| subscript >= 0)).then_some(())?;
        let element = Element { array, subscripts: Vec::new(), field: 0, ty: self.kernel.arrays[array].element };
        match self.cell(&element, &subscripts, None)? {
            Value::Integer(count) if (0..FURTHEST).contains(&count) => Some(count),
            _ => self.has_failed_check.then_some(0),
        }
    }

    pub(super) fn length(&mut self, array: usize, row: Option<usize>) -> Option<i64> {
        let mut node = self.layout.placements[array].root;
        if let Some(entry) = row.map(|name| self.names[name]) {
            let Array { is_checked, checks_tables, .. } = self.kernel.arrays[array];
            let beyond = if is_checked && checks_tables { Beyond::Fails } else { Beyond::Undefined };
            if !self.reach(node, entry, beyond)? {
                return Some(0);
            }
            node = self.layout.row(array, node, 0, entry);
        }
        let wished = self.layout.wished_length(array, node);
        let node = &mut self.layout.nodes[node];
        if !std::mem::replace(&mut node.is_fixed, true) {
            node.length = node.length.max(wished);
        }
        Some(node.length)
    }

    /// A section's first element must exist, whether or not the helper uses it.
    pub(super) fn bind(&mut self, parameter: usize, section: &Section) -> Option<()> {
        let mut binding = Binding { leading: section.prefix.len(), ..self.bindings[section.array] };
        for (value, index) in binding.prefix.iter_mut().zip(&section.prefix) {
            *value = self.exact(index).filter(|&value| value >= 0)?;
        }
        self.bindings[parameter] = binding;
        let start = self.locate(binding.array, &binding.prefix, Beyond::Undefined)??;
        let buffer = self.layout.placements[binding.array].buffer;
        self.layout.buffers[buffer].cover(start, start + self.kernel.arrays[parameter].element.bytes())
    }

    pub(super) fn move_row(&mut self, array: usize, to: &Index, from: &Index) -> Option<()> {
        let (to, from, array) = (self.exact(to)?, self.exact(from)?, self.bindings[array].array);
        let table = self.layout.placements[array].root;
        (!self.is_doubtful
            && self.reach(table, to, Beyond::Undefined)?
            && self.reach(table, from, Beyond::Undefined)?)
        .then_some(())?;
        self.layout.nodes[table].slot(to).1 = Some(self.layout.row(array, table, 0, from));
        self.moves_pointers = true;
        Some(())
    }

    pub(super) fn release(&mut self, array: usize) -> Option<()> {
        let placement = &self.layout.placements[array];
        let (origin, buffer) = (self.layout.nodes[placement.root].origin, &mut self.layout.buffers[placement.buffer]);
        buffer.cover(origin, origin + self.kernel.arrays[array].element.bytes())?;
        buffer.is_released = true;
        Some(())
    }
}
