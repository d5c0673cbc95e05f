//! The bytes that a region touches of an array, as spans of addresses, and when its elements are distinct.

use std::ops::Range;

use super::extent::{Domain, Extent, Ruler};
use super::facts::Facts;
use super::formula::{Condition, Number};
use super::indices::Moved;
use super::tables::touches_every_row;
use super::{Origin, Refusal, Spans};
use crate::math::{Affine, Constraint, Polyhedron, Term, Var};
use crate::plain::POINTER_BYTES;
use crate::scop::{Access, ArrayId, LengthCheck, Limits, Scop, Statement, Storage, WIDEST_ARRAY};

/// The accesses of one array that differ only in the point of `domain`.
#[derive(Clone, PartialEq, Eq)]
pub struct Touch {
    pub domain: Polyhedron,
    pub subscripts: Vec<Affine>,
    /// From the element's start; unknown where data picks the place.
    pub bytes: Option<Range<i64>>,
    /// What data add to those, where only the guard can tell.
    pub moved: Option<Moved>,
}

/// What is touched of an array, or of one buffer of a rotation.
pub struct Footprint<'a> {
    scop: &'a Scop,
    array: ArrayId,
    buffer: Option<i64>,
    touches: Vec<Touch>,
}

impl Touch {
    /// `moved` is the range of what an index from data adds to the address.
    fn new(domain: &Polyhedron, access: &Access, bytes: i64, moved: Option<(i64, i64)>) -> Self {
        let bytes = moved
            .and_then(|(least, most)| Some(least.checked_add(access.field)?..most.checked_add(access.field + bytes)?));
        Self { domain: domain.clone(), subscripts: access.subscripts.clone(), bytes, moved: None }
    }

    /// One touch for each parity that a subscript after the first `skipped` depends on, which then has no quotient.
    fn by_remainder(self, skipped: usize) -> Vec<Self> {
        let halved = self.subscripts[skipped..].iter().flat_map(Affine::terms).find_map(|(term, _)| {
            let Term::Floor(inner, 2) = term else { return None };
            let counter = inner.vars().into_iter().rfind(|&var| !var.is_param() && inner.slope(var) == Some(1))?;
            Some((counter, &**inner - counter))
        });
        let Some((counter, rest)) = halved else { return vec![self] };
        let with_remainder = |remainder: i64| {
            let value = Affine::from(counter) * 2 + remainder - &rest;
            let subscripts = self.subscripts.iter().map(|subscript| subscript.substitute(counter, &value)).collect();
            Self { domain: self.domain.substitute(counter, &value), subscripts, ..self.clone() }
        };
        vec![with_remainder(0), with_remainder(1)]
    }
}

/// What the statements touch of an array, what the source stores there to no effect, and the lengths read from it.
pub fn touches(scop: &Scop, array: ArrayId) -> Vec<Touch> {
    let mut all = Vec::new();
    for (at, Statement { domain, body, .. }) in scop.statements.iter().enumerate() {
        for (id, access) in body.accesses().filter(|(_, access)| access.array == array) {
            let range = access.data_offset.map_or(Some((0, 0)), |it| it.range);
            let limits = range.is_none().then(|| Limits::of_offset(&scop.arrays, &scop.statements, at, id)).flatten();
            let moved = limits.map(|limits| Moved { limits, picks_row: access.picks_row() });
            let range = range.or(moved.is_some().then_some((0, 0)));
            all.push(Touch { moved, ..Touch::new(domain, access, body[id].bytes(), range) });
        }
    }
    // A temporary that has been contracted is in no statement, but the model holds only if it stays apart.
    if scop.trace.restored.contains(&array) || all.is_empty() && scop.trace.temporaries.contains(&array) {
        all.extend(source_writes(scop, array));
    }
    for LengthCheck { entry, minus, .. } in scop.length_checks().filter(|check| check.entry.access.array == array) {
        let other = minus.map_or(0, |minus| minus - entry.access.field);
        all.push(Touch::new(&entry.domain, &entry.access, entry.bytes, Some((other.min(0), other.max(0)))));
    }
    for (_, entries) in scop.greatest_lengths().filter(|(_, entries)| entries.access.array == array) {
        all.push(Touch::new(&entries.domain, &entries.access, entries.bytes, Some((0, 0))));
    }
    distinct(scop, array, all)
}

pub fn source_writes(scop: &Scop, array: ArrayId) -> Vec<Touch> {
    let writes = scop.trace.writes(array);
    distinct(
        scop,
        array,
        writes.map(|(source, it)| Touch::new(&it.domain, &it.access, it.bytes, source.data_range)).collect(),
    )
}

fn distinct(scop: &Scop, array: ArrayId, all: Vec<Touch>) -> Vec<Touch> {
    let (buffers, mut touches) = (usize::from(matches!(scop[array].storage, Storage::Rotation(_))), Vec::new());
    for touch in all.into_iter().flat_map(|touch| touch.by_remainder(buffers)) {
        touches.extend((!touches.contains(&touch)).then_some(touch));
    }
    touches
}

impl<'a> Footprint<'a> {
    /// One footprint for an array in memory, one for each buffer of a rotation, and none for the new code's own arrays.
    pub fn of(scop: &'a Scop, array: ArrayId, touches: &[Touch]) -> Vec<Self> {
        let buffers = match scop[array].storage {
            Storage::Memory(_) => vec![None],
            Storage::Rotation(ref all) => (0..all.len() as i64).map(Some).collect(),
            _ => Vec::new(),
        };
        let within = |buffer: Option<i64>, touch: &Touch| {
            let picks = buffer.into_iter().flat_map(|buffer| Constraint::equal(&touch.subscripts[0], buffer));
            Touch { domain: touch.domain.with(picks), ..touch.clone() }
        };
        let footprint =
            |buffer| Self { scop, array, buffer, touches: touches.iter().map(|touch| within(buffer, touch)).collect() };
        buffers.into_iter().map(footprint).collect()
    }

    /// The dimensions between one pointer and the next: those of each table, and last those of the elements.
    fn levels(&self) -> Vec<Range<usize>> {
        let dims = &self.scop[self.array].dims;
        let after_tables = (0..dims.len()).filter(|&at| dims[at].row_pointer_at.is_some()).map(|at| at + 1);
        let cuts: Vec<_> =
            [usize::from(self.buffer.is_some())].into_iter().chain(after_tables).chain([dims.len()]).collect();
        cuts.windows(2).map(|ends| ends[0]..ends[1]).collect()
    }

    /// The touches that can happen, with the subscripts in `rows` named as locals.
    fn domains(&self, ruler: &Ruler, rows: Range<usize>) -> Result<Vec<(Domain, &Touch)>, Refusal> {
        let (mut known, mut domains) = (Vec::<(Polyhedron, Option<Domain>)>::new(), Vec::new());
        for touch in &self.touches {
            let names = touch.subscripts[rows.clone()].iter().enumerate();
            let points = touch.domain.with(names.flat_map(|(at, row)| Constraint::equal(Var::Local(at), row)));
            let at = match known.iter().position(|(other, _)| *other == points) {
                Some(at) => at,
                None => {
                    known.push((points.clone(), ruler.domain(&points)?));
                    known.len() - 1
                }
            };
            domains.extend(known[at].1.clone().map(|domain| (domain, touch)));
        }
        Ok(domains)
    }

    fn extents(ruler: &Ruler, domains: &[(Domain, &Touch)], dims: Range<usize>) -> Result<Vec<Extent>, Refusal> {
        let values =
            |dim: usize| domains.iter().map(|(domain, touch)| (domain, &touch.subscripts[dim])).collect::<Vec<_>>();
        dims.map(|dim| ruler.extent(&values(dim))).collect()
    }

    /// The spans of each table, and last those of the elements; none if nothing is touched.
    pub fn spans(&self, facts: &Facts) -> Result<Vec<Spans>, Refusal> {
        let (levels, whole) = (self.levels(), Ruler::new(facts));
        let everything = self.domains(&whole, 0..0)?;
        if everything.is_empty() {
            return Ok(Vec::new());
        }
        let is_used = whole.is_inhabited(everything.iter().map(|(domain, _)| domain))?;
        let spans = levels.iter().enumerate().map(|(depth, dims)| {
            let origin = Origin::Array { array: self.array, buffer: self.buffer, depth };
            let bytes = self.bytes(dims, depth + 1 < levels.len())?;
            let mut spans = Spans::single(origin, is_used.clone(), self.reach(&whole, &everything, dims, &bytes)?);
            let picking = levels[0].start..dims.start;
            if picking.is_empty() {
                return Ok(spans);
            }
            let ruler = Ruler::for_rows(facts, picking.len());
            let domains = self.domains(&ruler, picking.clone())?;
            spans.rows = Self::extents(&whole, &everything, picking)?;
            let [all, touched] = [&everything, &domains].map(|list| list.iter().map(|(domain, _)| domain));
            let when = ruler.is_inhabited(touched.clone())?;
            let assuming = |bytes: Range<Number>, given| bytes.start.assuming(given)..bytes.end.assuming(given);
            spans.bytes = assuming(self.reach(&ruler, &domains, dims, &bytes)?, &when);
            spans.widest = assuming(spans.widest, &is_used);
            if !touches_every_row(facts, &spans.rows, all, touched)? {
                spans.when = when;
            }
            Ok(spans)
        });
        spans.collect()
    }

    /// The bytes that the subscripts in `dims` lead to, where `bytes` are touched of each element.
    fn reach(
        &self,
        ruler: &Ruler,
        domains: &[(Domain, &Touch)],
        dims: &Range<usize>,
        bytes: &Range<i64>,
    ) -> Result<Range<Number>, Refusal> {
        let (mut start, mut end) = (Number::from(bytes.start), Number::from(bytes.end));
        for (dim, extent) in dims.clone().zip(Self::extents(ruler, domains, dims.clone())?) {
            let Extent { low, high } = ruler.scaled(extent, &self.scop[self.array].dims[dim].stride)?;
            (start, end) = (start + low, end + high);
        }
        Ok(start..end)
    }

    /// The bytes that are touched from where the subscripts of a level lead.
    fn bytes(&self, dims: &Range<usize>, is_table: bool) -> Result<Range<i64>, Refusal> {
        let array = &self.scop[self.array];
        if let Some(at) = is_table.then(|| array.dims[dims.end - 1].row_pointer_at).flatten() {
            return Ok(at..at + POINTER_BYTES);
        }
        let each = self.touches.iter().map(|touch| touch.bytes.clone());
        let hull = each.reduce(|all, next| all.zip(next).map(|(a, b)| a.start.min(b.start)..a.end.max(b.end)));
        hull.flatten().ok_or_else(|| Refusal::DataDependent(array.name.clone()))
    }

    /// When the elements of one row are distinct: each stride steps over all that the smaller ones can reach, and
    /// all together do not wrap round the address space.
    ///
    /// That needs no order among the dimensions, so it serves row-major and column-major arrays alike.
    pub fn is_injective(&self, facts: &Facts) -> Result<Condition, Refusal> {
        let (array, dims) = (&self.scop[self.array], self.levels().pop().unwrap_or_default());
        let strides =
            dims.clone().map(|dim| facts.magnitude(&array.dims[dim].stride)).collect::<Result<Vec<_>, _>>()?;
        let ruler = Ruler::new(facts);
        // A loop that takes every third element has elements of three, and the last of a row may be cut short.
        let touched = self.bytes(&dims, false).map_or(array.element_bytes, |bytes| bytes.end - bytes.start);
        let extents = Self::extents(&ruler, &self.domains(&ruler, 0..0)?, dims)?;
        let steps: Vec<_> = extents.into_iter().map(|extent| extent.high - extent.low).collect();
        let width = strides.iter().zip(&steps).fold(Number::from(0), |sum, it| sum + it.0.clone() * it.1.clone());
        let mut conditions = vec![Condition::at_most(width, WIDEST_ARRAY.into())];
        for (at, stride) in strides.iter().enumerate() {
            let mut reach = Number::from(touched.min(array.element_bytes));
            for other in (0..strides.len()).filter(|&other| other != at) {
                // Of two equal strides the later counts as the smaller.
                let margin = Number::from(i64::from(other < at));
                let is_smaller =
                    facts.simplify(&Condition::at_most(strides[other].clone() + margin, stride.clone()))?;
                reach = reach + Number::choose(is_smaller, strides[other].clone() * steps[other].clone(), 0.into());
            }
            let is_fixed = Condition::at_most(steps[at].clone(), 0.into());
            conditions.push(Condition::any([is_fixed, Condition::at_most(reach, stride.clone())]));
        }
        Ok(Condition::all(conditions))
    }
}
