//! The spans of arrays that are indexed by data, from the limits of those indices.

use super::extent::{Extent, Ruler};
use super::footprint::{Footprint, Touch, touches};
use super::formula::{Condition, Number};
use super::memory::Memory;
use super::mentions::Mentions;
use super::{Origin, Reason, Refusal, Spans, Step};
use crate::math::{Affine, Var};
use crate::plain::{POINTER_BYTES, Scalar};
use crate::scop::{ArrayId, Assumption, Binary, Body, Hazard, Limits, Node, Op, Scan, Scop, Stage, Visit};

/// The `Var::Local`s from this one on name the numbers that steps have found. Those before it count rows.
const FIRST_NAME: usize = 16;

/// What data add to the addresses of a touch.
#[derive(Clone, PartialEq, Eq)]
pub struct Moved {
    pub limits: Limits,
    pub picks_row: bool,
}

impl Memory<'_> {
    /// For each buffer, the spans of each table and last those of the elements.
    ///
    /// Touches that move alike get a hull of their own first: in `a[up[i] * n + j] + a[i * n + j]`, one ranges over the
    /// rows by its data and the other by its subscripts, and not both by both.
    pub(super) fn spans(&mut self, array: ArrayId, touches: &[Touch]) -> Result<Vec<Vec<Spans>>, Refusal> {
        let mut buffers = self.unmoved_spans(array, touches)?;
        let mut kinds = Vec::new();
        touches.iter().for_each(|touch| kinds.extend((!kinds.contains(&&touch.moved)).then_some(&touch.moved)));
        if kinds.iter().all(|moved| moved.is_none()) {
            return Ok(buffers);
        }
        let mut ends: Vec<Vec<[Vec<Number>; 2]>> =
            buffers.iter().map(|levels| vec![Default::default(); levels.len()]).collect();
        for &moved in &kinds {
            let own: Vec<_> = touches.iter().filter(|touch| touch.moved == *moved).cloned().collect();
            let extent = moved.as_ref().map(|moved| self.measure(&moved.limits)).transpose()?;
            for (levels, ends) in self.unmoved_spans(array, &own)?.into_iter().zip(&mut ends) {
                let is_pick = moved.as_ref().is_some_and(|moved| moved.picks_row);
                let moving = if is_pick { 0 } else { levels.len().saturating_sub(1) };
                for (level, (Spans { widest, .. }, [starts, ends])) in levels.into_iter().zip(ends).enumerate() {
                    let still = Extent { low: 0.into(), high: 0.into() };
                    let Extent { low, high } = extent.clone().filter(|_| level == moving).unwrap_or(still);
                    starts.push(widest.start + low);
                    ends.push(widest.end + high);
                }
            }
        }
        for (spans, [starts, ends]) in buffers.iter_mut().flatten().zip(ends.into_iter().flatten()) {
            if !starts.is_empty() {
                spans.bytes = self.name(Number::min(starts))?.into()..self.name(Number::max(ends))?.into();
                spans.widest = spans.bytes.clone();
            }
        }
        let picks = |touch: &Touch| touch.moved.as_ref().is_some_and(|moved| moved.picks_row);
        if touches.iter().any(picks) {
            let others: Vec<_> = touches.iter().filter(|touch| !picks(touch)).cloned().collect();
            for (levels, walked) in buffers.iter_mut().zip(self.unmoved_spans(array, &others)?) {
                self.pick_rows(array, levels, walked.first(), !others.is_empty())?;
            }
        }
        Ok(buffers)
    }

    fn unmoved_spans(&mut self, array: ArrayId, touches: &[Touch]) -> Result<Vec<Vec<Spans>>, Refusal> {
        let spans = |footprint: &Footprint, memory: &Self| footprint.spans(&memory.planner.facts);
        self.footprints(array, touches)?.iter().map(|footprint| spans(footprint, self)).collect()
    }

    /// Takes every entry in the table's span for a row. They are readable if they lie among those that the loops have
    /// `walked`, or else in the table's object. Whatever those hold that the source does not pick can at worst fail the guard.
    fn pick_rows(
        &mut self,
        array: ArrayId,
        levels: &mut [Spans],
        walked: Option<&Spans>,
        has_walks: bool,
    ) -> Result<(), Refusal> {
        let [table, rows] = levels else { return if levels.is_empty() { Ok(()) } else { Err(Refusal::UnknownRows) } };
        let dim = &self.planner.scop[array].dims[0];
        let (stride, at) = dim.stride.as_constant().zip(dim.row_pointer_at).ok_or(Refusal::UnknownRows)?;
        let first = (self.name(table.bytes.start.clone())? - at).floor(stride);
        let last = (self.name(table.bytes.end.clone())? - (at + POINTER_BYTES)).floor(stride);
        (rows.rows, rows.when) = (vec![Extent { low: first.into(), high: last.into() }], true.into());
        if has_walks {
            let Spans { is_used, bytes, .. } = walked.ok_or(Refusal::UnknownRows)?.clone();
            let (start, end) = (table.bytes.start.clone(), table.bytes.end.clone());
            let within = [is_used, Condition::at_most(bytes.start, start), Condition::at_most(end, bytes.end)];
            return self.planner.push(Step::Check(Condition::all(within), Reason::Picks(array)));
        }
        let object = self.planner.scop.stages.iter().find_map(|stage| match stage {
            Stage::Assume(Assumption::Inside { array: own, object, bytes }) if *own == array => Some((*object, bytes)),
            _ => None,
        });
        let (object, bytes) = object.ok_or(Refusal::UnknownRows)?;
        self.planner.compute_all(Mentions::of(|all| all.affine(bytes)).all.into_iter().chain([object]).collect())?;
        let whole = Spans::single(Origin::Pointer(object), true.into(), 0.into()..bytes.into());
        let [table, whole] = [table.clone(), whole].map(|spans| self.intern(spans));
        [Step::Locate(table), Step::Locate(whole), Step::Inside(table, whole)]
            .into_iter()
            .try_for_each(|step| self.planner.push(step))
    }

    pub(super) fn require_regular(&mut self, table: &Visit) -> Result<(), Refusal> {
        let (mut body, ty) = (Body::default(), Scalar::Int(8 * table.bytes as u32));
        let leaves = [Op::Load(table.access.clone()), Op::Index(Var::Iter(table.loops[0]).into())];
        let operands = leaves.map(|op| body.push(Node::new(op, Vec::new(), ty, None)));
        body.push(Node::new(Op::Binary(Binary::Sub), operands.into(), ty, None));
        let scan = Scan { loops: table.loops.clone(), domain: table.domain.clone(), body };
        let Extent { low, high } = self.measure(&Limits::Scanned(scan.into()))?;
        self.planner.push(Step::Check(Condition::at_most(high, low), Reason::Irregular(table.access.array)))
    }

    pub(super) fn require_near(&mut self, array: ArrayId, bytes: i64) -> Result<(), Refusal> {
        let scop = self.planner.scop;
        for touch in touches(scop, array) {
            touch.bytes.ok_or_else(|| Refusal::DataDependent(scop[array].name.clone()))?;
            if let Some(Moved { limits, .. }) = touch.moved {
                self.measure(&Limits::Checked(limits.into(), 1 - bytes, bytes - 1))?;
            }
        }
        Ok(())
    }

    fn new_name(&mut self) -> Var {
        self.names += 1;
        Var::Local(FIRST_NAME + self.names)
    }

    /// A number that is computed once, however often it is used.
    fn name(&mut self, number: Number) -> Result<Affine, Refusal> {
        if let Number::Affine(affine) = number {
            return Ok(affine);
        }
        let name = self.new_name();
        self.planner.push(Step::Name(name, number))?;
        Ok(name.into())
    }

    fn measure(&mut self, limits: &Limits) -> Result<Extent, Refusal> {
        if let Some((_, known)) = self.measured.iter().find(|(other, _)| other == limits) {
            return Ok(known.clone());
        }
        let Extent { low, high } = self.extent(limits)?;
        let extent = Extent { low: self.name(low)?.into(), high: self.name(high)?.into() };
        self.measured.push((limits.clone(), extent.clone()));
        Ok(extent)
    }

    fn each(&mut self, parts: &[Limits]) -> Result<(Vec<Number>, Vec<Number>), Refusal> {
        parts.iter().map(|part| self.measure(part).map(|extent| (extent.low, extent.high))).collect()
    }

    fn extent(&mut self, limits: &Limits) -> Result<Extent, Refusal> {
        let (low, high) = match limits {
            &Limits::Between(low, high) => (low.into(), high.into()),
            Limits::Index(domain, index) => {
                let mut mentions = Mentions::of(|all| all.set(domain));
                mentions.affine(index);
                self.planner.compute_all(mentions.all)?;
                let ruler = Ruler::new(&self.planner.facts);
                let domain = ruler.domain(domain)?;
                return domain.map_or(Ok(Extent { low: 0.into(), high: 0.into() }), |it| ruler.extent(&[(&it, index)]));
            }
            Limits::Scanned(scan) => {
                if limits.reads() && !self.may_scan {
                    return Err(Refusal::ReadTooEarly("a table of indices".into()));
                }
                let mut mentions = Mentions::of(|all| all.set(&scan.domain));
                for node in &scan.body.nodes {
                    node.affines().iter().for_each(|affine| mentions.affine(affine));
                    node.access().into_iter().for_each(|access| mentions.layout(self.planner.scop, access.array));
                    mentions.all.extend(if let Op::Param(param) = node.op { Some(param) } else { None });
                }
                self.planner.compute_all(mentions.all)?;
                let loops = (0..scan.loops.len()).map(|depth| {
                    let (counter, inner) = (Var::Iter(scan.loops[depth]), &scan.loops[depth + 1..]);
                    let shadow = scan.domain.project(&|var| var.counter().is_none_or(|id| !inner.contains(&id)));
                    Some((counter, Extent::along(&shadow, counter)?))
                });
                let mut loops: Vec<_> = loops.collect::<Option<_>>().ok_or(Refusal::UnknownExtent)?;
                join_rows(self.planner.scop, &scan.body, &mut loops);
                let when = Condition::inside(&self.planner.facts.gist(&scan.domain.project(&Var::is_param))?);
                let ends = [self.new_name(), self.new_name()];
                self.planner.push(Step::Scan { scan: scan.clone(), when, loops, ends })?;
                (ends[0].into(), ends[1].into())
            }
            Limits::Either(parts) => {
                let (lows, highs) = self.each(parts)?;
                (Number::min(lows), Number::max(highs))
            }
            Limits::Least(pair) | Limits::Greatest(pair) => {
                let (lows, highs) = self.each(&pair[..])?;
                match limits {
                    Limits::Least(_) => (Number::min(lows), Number::min(highs)),
                    _ => (Number::max(lows), Number::max(highs)),
                }
            }
            Limits::Sum(pair) => {
                let [left, right] = [self.measure(&pair[0])?, self.measure(&pair[1])?];
                (left.low + right.low, left.high + right.high)
            }
            Limits::Product(pair) => {
                let [left, right] = [self.measure(&pair[0])?, self.measure(&pair[1])?];
                let corners =
                    [&left.low, &left.high].map(|it| [&right.low, &right.high].map(|by| it.clone() * by.clone()));
                (Number::min(corners.concat()), Number::max(corners.concat()))
            }
            Limits::Provided(pair) => return self.measure(&pair[1]).and_then(|_| self.measure(&pair[0])),
            Limits::Checked(inner, least, most) => {
                let Extent { low, high } = self.measure(inner)?;
                let above = Condition::at_most((*least).into(), low.clone());
                let below = (*most < i64::MAX).then(|| Condition::at_most(high.clone(), (*most).into()));
                let check = Condition::all([above].into_iter().chain(below));
                if check.truth() != Some(true) {
                    self.planner.push(Step::Check(check, Reason::Hazard(Hazard::Wrap)))?;
                }
                (low, high)
            }
        };
        Ok(Extent { low, high })
    }
}

/// Makes one loop of the last two of a scan, if each row of its tables starts where the one before ends. A short row
/// would spend most of its time on joining the lanes of its vectors.
fn join_rows(scop: &Scop, body: &Body, loops: &mut [(Var, Extent)]) -> Option<()> {
    let [.., (row, rows), (column, columns)] = loops else { return None };
    let (Number::Affine(first), Number::Affine(last)) = (&columns.low, &columns.high) else { return None };
    let length = Some(last - first + 1).filter(|length| first.is_invariant() && length.is_invariant())?;
    let runs_on = |node: &Node| {
        let Some(access) = node.access() else { return node.affines().is_empty() };
        let array = &scop[access.array];
        let step = |var: Var| {
            let mut dims = array.dims.iter().zip(&access.subscripts);
            dims.try_fold(Affine::default(), |sum, (dim, subscript)| Some(sum + &dim.stride * subscript.slope(var)?))
        };
        let bytes = step(*column).and_then(|step| step.as_constant()).filter(|_| array.tables() == 0);
        bytes.is_some_and(|bytes| step(*row) == Some(&length * bytes))
    };
    body.nodes.iter().all(runs_on).then_some(())?;
    let count = Number::max([rows.high.clone() - rows.low.clone() + 1.into(), 0.into()]);
    columns.high = Number::from(first - 1) + count * Number::max([length.into(), 0.into()]);
    rows.high = rows.low.clone();
    Some(())
}
