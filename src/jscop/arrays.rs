//! Matches a file's arrays and accesses with the model's, and gives changed accesses their places.

use super::file::{AccessKind, ArrayEntry};
use super::reader::{Fault, Reader, counted, quoted, refuse};
use super::view::{Form, ShownArray};
use crate::isl::{Piece, Relation};
use crate::math::{Affine, Bound, Constraint, Polyhedron};
use crate::scop::{
    Access, Array, ArrayId, Assumption, Dim, Hazard, Node, NodeId, Scop, Source, Stage, StmtId, Storage,
};

const LARGEST_NEW_ARRAY: i64 = 1 << 40;
const ELEMENT_TYPES: [&str; 13] =
    ["half", "bfloat", "float", "double", "x86_fp80", "fp128", "ptr", "i1", "i8", "i16", "i32", "i64", "i128"];

/// An access of the file, and the model's at its position.
pub struct Listed {
    pub key: String,
    pub statement: StmtId,
    pub node: NodeId,
    relation: Relation,
}

/// The places of an access that the file changes, each with the instances that use it.
pub struct Change {
    pub key: String,
    pub statement: StmtId,
    pub node: NodeId,
    pub places: Vec<(Polyhedron, Access)>,
}

enum Target<'a> {
    /// An array of the model. A file may give a flat one dimensions, which then have these steps.
    Known(&'a ShownArray, Option<Vec<i64>>),
    New {
        ty: &'a str,
        lengths: Vec<Affine>,
        id: Option<ArrayId>,
    },
}

pub struct Arrays<'a> {
    reader: &'a Reader<'a>,
    targets: Vec<(String, Target<'a>)>,
    /// Each array of the model that a change touches, and the one that stands for it from then on. A flat array gets
    /// a twin with one subscript, so that the guard still checks what the model assumed of its rows.
    pub stand_ins: Vec<(ArrayId, ArrayId)>,
}

impl Reader<'_> {
    /// Whether the file neither declares nor writes an array.
    fn is_constant(&self, name: &str) -> bool {
        let accesses = self.document.statements.iter().flat_map(|statement| &statement.accesses);
        let targets = accesses.filter(|access| access.kind == Some(AccessKind::Write)).map(|access| {
            let cell = access.relation.rsplit("->").next().unwrap_or_default();
            cell.split('[').next().unwrap_or_default().trim()
        });
        let declared = self.document.arrays.iter().flatten().map(|array| array.name.as_str());
        !declared.chain(targets).any(|own| own == name)
    }

    /// A statement's accesses, less the reads of scalars that nothing writes, which have no place to change.
    pub fn accesses(&self, statement: StmtId) -> Result<Vec<Listed>, Fault> {
        let (key, entries) = (format!("statements[{}].accesses", statement.0), &self.entry(statement).accesses);
        let own = self.view.accesses(statement);
        let mut found = Vec::new();
        for (at, entry) in entries.iter().enumerate() {
            let key = format!("{key}[{at}]");
            let relation = self.parse(&format!("{key}.relation"), &entry.relation, false)?;
            self.check_input(&format!("{key}.relation"), &relation.input, statement)?;
            if relation.output.length > 0 || !self.is_constant(relation.output.name.as_deref().unwrap_or_default()) {
                found.push((key, entry.kind, relation, &entry.relation));
            }
        }
        // The model loads an element once, however often the IR does.
        if found.len() > own.len() {
            let mut read = Vec::new();
            found.retain(|&(_, kind, _, text)| {
                let is_repeated = kind == Some(AccessKind::Read) && read.contains(&text);
                read.push(text);
                !is_repeated
            });
        }
        let (label, source) = (self.label(statement), self.source(statement));
        for ((key, kind, ..), &(node, access)) in found.iter().zip(&own) {
            let is_store = self.view.scop[statement].body[node].is_store();
            if found.len() == own.len() && kind.is_some_and(|kind| (kind == AccessKind::Write) != is_store) {
                let (array, verb) = (&self.view.scop[access.array].name, if is_store { "write" } else { "read" });
                return refuse(key, format!("its kind does not correspond to the {verb} of {array} in {source}"));
            }
        }
        if found.len() != own.len() {
            let (found, own) = (entries.len(), self.view.slots(statement).len());
            return refuse(
                &key,
                format!(
                    "{label} does not correspond to {source}: the number of accesses is {found} in the file, and {own} in the region"
                ),
            );
        }
        let pair =
            |((key, _, relation, _), (node, _))| Listed { key: format!("{key}.relation"), statement, node, relation };
        Ok(found.into_iter().zip(own).map(pair).collect())
    }
}

impl<'a> Arrays<'a> {
    pub fn new(reader: &'a Reader<'a>, listed: &[Listed]) -> Result<Self, Fault> {
        let (shown, entries) = (&reader.view.arrays, reader.document.arrays.as_deref().unwrap_or_default());
        let mut arrays = Self { reader, targets: Vec::new(), stand_ins: Vec::new() };
        if entries.is_empty() {
            let mut names: Vec<String> = Vec::new();
            for name in listed.iter().filter_map(|access| access.relation.output.name.clone()) {
                names.extend((!names.contains(&name)).then_some(name));
            }
            if names.iter().all(|name| shown.iter().any(|own| own.name == *name)) {
                names = shown.iter().map(|own| own.name.clone()).collect();
            }
            arrays.targets = names.into_iter().zip(shown).map(|(name, own)| (name, Target::Known(own, None))).collect();
        } else if let Some(missing) = shown.get(entries.len()) {
            let (found, name) = (counted(entries.len(), "array"), &reader.view.scop[missing.id].name);
            return refuse(
                "arrays",
                format!("the file has {found} and the region {}; none corresponds to {name}", shown.len()),
            );
        }
        for (at, entry) in entries.iter().enumerate() {
            let key = format!("arrays[{at}]");
            if arrays.targets.iter().any(|(name, _)| *name == entry.name) {
                return refuse(&key, format!("an earlier array is called {} too", quoted(&entry.name)));
            }
            let target = match shown.get(at) {
                Some(own) => arrays.known(&key, entry, own)?,
                None => arrays.added(&key, entry)?,
            };
            arrays.targets.push((entry.name.clone(), target));
        }
        Ok(arrays)
    }

    fn known(&self, key: &str, entry: &ArrayEntry, own: &'a ShownArray) -> Result<Target<'a>, Fault> {
        let name = &self.reader.view.scop[own.id].name;
        if entry.ty != own.ty {
            return refuse(
                key,
                format!("the type {} does not correspond to {name}, which holds {}", quoted(&entry.ty), own.ty),
            );
        }
        let sizes: Vec<_> = (1..entry.sizes.len()).map(|dim| entry.size(dim).parse::<i64>().ok()).collect();
        if matches!(own.form, Form::Flat { .. }) && !sizes.is_empty() {
            let steps = (0..=sizes.len()).map(|dim| {
                sizes[dim..].iter().try_fold(1_i64, |step, size| step.checked_mul(size.filter(|&size| size > 0)?))
            });
            if let Some(steps) = steps.map(|step| step.filter(|&step| step <= LARGEST_NEW_ARRAY)).collect() {
                return Ok(Target::Known(own, Some(steps)));
            }
        }
        if entry.sizes.len() != own.rank {
            let found = counted(entry.sizes.len(), "dimension");
            return refuse(key, format!("it has {found}, and does not correspond to {name}, which has {}", own.rank));
        }
        let is_changed =
            |dim: &usize| sizes[dim - 1].is_some() && self.reader.view.size(own, *dim) != Some(entry.size(*dim));
        match (1..own.rank).find(is_changed) {
            Some(dim) => refuse(
                &format!("{key}.sizes[{dim}]"),
                format!("the program decides the sizes of {name}; add an array for another layout"),
            ),
            None => Ok(Target::Known(own, None)),
        }
    }

    fn added(&self, key: &str, entry: &'a ArrayEntry) -> Result<Target<'a>, Fault> {
        if !ELEMENT_TYPES.contains(&entry.ty.as_str()) {
            return refuse(
                &format!("{key}.type"),
                format!("{} is none of {}", quoted(&entry.ty), ELEMENT_TYPES.join(", ")),
            );
        }
        let params: Vec<_> = self.reader.params.iter().map(|(name, _)| name.as_str()).collect();
        let mut lengths = Vec::new();
        for dim in 0..entry.sizes.len() {
            let (key, size) = (format!("{key}.sizes[{dim}]"), entry.size(dim));
            let relation =
                self.reader.parse(&key, &format!("[{}] -> {{ [] -> [({size})] }}", params.join(", ")), false).ok();
            let pieces = relation.map(|relation| self.reader.translate(&key, &relation, None)).transpose()?.flatten();
            match pieces.as_deref() {
                Some([Piece { values, .. }])
                    if values.len() == 1 && values[0].as_constant().is_none_or(|size| size > 0) =>
                {
                    super::reader::check_coefficients(&key, values)?;
                    lengths.push(values[0].clone());
                }
                _ => {
                    return refuse(
                        &key,
                        format!("{} is neither a positive number nor affine in the parameters", quoted(&size)),
                    );
                }
            }
        }
        let elements = lengths.iter().filter_map(Affine::as_constant).fold(1, i64::saturating_mul);
        if elements > LARGEST_NEW_ARRAY {
            return refuse(&format!("{key}.sizes"), format!("it is past the limit of {LARGEST_NEW_ARRAY} elements"));
        }
        Ok(Target::New { ty: &entry.ty, lengths, id: None })
    }

    /// Where the file has an access go, unless that is where it goes anyway. `scop` gains the arrays for that.
    pub fn change(&mut self, listed: &Listed, scop: &mut Scop) -> Result<Option<Change>, Fault> {
        let (reader, Listed { key, statement, relation, .. }) = (self.reader, listed);
        let node = &reader.view.scop[*statement].body[listed.node];
        let old = node.access().expect("a listed node is an access");
        let name = relation.output.name.clone().unwrap_or_default();
        let Some(at) = self.targets.iter().position(|(own, _)| *own == name) else {
            return refuse(key, format!("the array {} is not declared in \"arrays\"", quoted(&name)));
        };
        let (rank, steps, is_same_array) = match &self.targets[at].1 {
            Target::Known(own, steps) => {
                (steps.as_ref().map_or(own.rank, Vec::len), steps.clone(), own.id == old.array)
            }
            Target::New { lengths, .. } => (lengths.len(), None, false),
        };
        if relation.output.length != rank {
            return refuse(
                key,
                format!(
                    "it has {}, but {name} has {}",
                    counted(relation.output.length, "subscript"),
                    counted(rank, "dimension")
                ),
            );
        }
        let pieces = match (reader.translate(key, relation, Some(*statement))?, old.data_offset) {
            (None, Some(_)) if is_same_array => return Ok(None),
            (_, Some(_)) => {
                return refuse(
                    key,
                    format!(
                        "the place that {} accesses here depends on data, and cannot change",
                        reader.source(*statement)
                    ),
                );
            }
            (None, None) => return refuse(key, "it gives an instance more than one element"),
            (Some(pieces), None) => pieces,
        };
        let mut pieces = reader.covering(key, pieces, *statement)?;
        for (piece, steps) in pieces.iter_mut().zip(steps.iter().cycle()) {
            let index = piece
                .values
                .iter()
                .zip(steps)
                .try_fold(Affine::default(), |sum, (own, &step)| sum.checked_plus(own, step));
            piece.values = vec![index.ok_or_else(|| Fault(format!("{key}: its index overflows 64 bits")))?];
        }
        if is_same_array && self.is_unchanged(&pieces, *statement, old)? {
            return Ok(None);
        }
        self.stand_in(key, old.array, scop)?;
        let mut places = Vec::new();
        for piece in pieces {
            let instances = reader.view.scop[*statement].domain.intersect(&piece.when);
            let access = self.place(listed, at, node, piece.values, &instances, scop)?;
            places.push((piece.when, access));
        }
        Ok(Some(Change { key: key.clone(), statement: *statement, node: listed.node, places }))
    }

    fn is_unchanged(&self, pieces: &[Piece], statement: StmtId, old: &Access) -> Result<bool, Fault> {
        let (reader, subscripts) = (self.reader, self.reader.view.subscripts(old));
        for piece in pieces {
            let instances = reader.view.scop[statement].domain.intersect(&reader.known).intersect(&piece.when);
            let same = piece.values.iter().zip(&subscripts).flat_map(|(new, old)| Constraint::equal(new, old));
            if !reader.solver.is_subset(&instances, &same.collect())? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn stand_in(&mut self, key: &str, id: ArrayId, scop: &mut Scop) -> Result<ArrayId, Fault> {
        if let Some(&(_, known)) = self.stand_ins.iter().find(|(own, _)| *own == id) {
            return Ok(known);
        }
        let (view, array) = (self.reader.view, scop[id].clone());
        let shown = view.array(id);
        let obstacle = if view.nodes_of(id).any(|(_, access)| access.data_offset.is_some()) {
            Some("is also accessed at places that depend on data")
        } else if view.nodes_of(id).any(|(node, _)| node.bytes() != shown.unit) {
            Some("is accessed in pieces of different sizes")
        } else {
            scop.live_outs.iter().any(|out| out.variable == id).then_some("is a scalar that is used after the region")
        };
        if let Some(obstacle) = obstacle {
            return refuse(key, format!("{} {obstacle}, so its accesses cannot change", array.name));
        }
        let mut stand_in = id;
        if matches!(shown.form, Form::Flat { .. }) {
            stand_in = ArrayId(scop.arrays.len());
            let dims = vec![Dim { stride: shown.unit.into(), row_pointer_at: None }];
            scop.arrays.push(Array { dims, element_bytes: shown.unit, ..array });
        }
        self.stand_ins.push((id, stand_in));
        Ok(stand_in)
    }

    /// An access of the model, on its array's stand-in if that has one.
    pub fn moved(&self, access: &Access) -> Access {
        let view = self.reader.view;
        match (self.stand_ins.iter().find(|(own, _)| *own == access.array), &view.array(access.array).form) {
            (Some(&(_, array)), Form::Flat { offset }) => {
                Access { array, subscripts: vec![&view.subscripts(access)[0] - offset], field: 0, ..access.clone() }
            }
            _ => access.clone(),
        }
    }

    fn place(
        &mut self,
        Listed { key, statement, .. }: &Listed,
        target: usize,
        node: &Node,
        mut subscripts: Vec<Affine>,
        instances: &Polyhedron,
        scop: &mut Scop,
    ) -> Result<Access, Fault> {
        let (reader, name) = (self.reader, self.targets[target].0.clone());
        let ty = match &self.targets[target].1 {
            Target::Known(own, _) => own.ty.as_str(),
            Target::New { ty, .. } => ty,
        };
        if ty != node.ty.to_string() {
            return refuse(key, format!("{name} holds {ty}, but the access is of {}", node.ty));
        }
        let own = match &mut self.targets[target].1 {
            Target::Known(own, _) => *own,
            Target::New { lengths, id, .. } => {
                let array = *id.get_or_insert_with(|| add_array(scop, &name, lengths, node));
                for (subscript, length) in subscripts.iter().zip(lengths.iter()) {
                    for beyond in [Constraint::less(subscript, 0), Constraint::at_most(length, subscript)] {
                        let set = instances.with([beyond]);
                        let possible = set.intersect(&reader.known);
                        if !reader.solver.is_empty(&possible)? && !set.vars().iter().any(|var| var.is_param()) {
                            return refuse(
                                key,
                                format!("{} is outside the sizes of {name}", reader.example(*statement, possible)?),
                            );
                        }
                        scop.stages.push(Stage::Assume(Assumption::Never { set, what: Hazard::OutsideArray }));
                    }
                }
                return Ok(Access {
                    array,
                    subscripts,
                    field: 0,
                    data_offset: None,
                    align: scop[array].element_bytes as u32,
                });
            }
        };
        let (array, accesses) =
            (self.stand_in(key, own.id, scop)?, reader.view.nodes_of(own.id).map(|(_, access)| access));
        let align = accesses.clone().fold(1 << own.unit.trailing_zeros(), |align, access| align.min(access.align));
        let mut fields = accesses.map(|access| access.field);
        let field = match &own.form {
            _ if scop[array].dims.is_empty() => {
                return refuse(
                    key,
                    format!("{name} is the scalar {}, so no access can move to it; add an array", scop[array].name),
                );
            }
            Form::Flat { offset } => {
                subscripts[0] = &subscripts[0] - offset;
                Some(0)
            }
            Form::Shaped { has_fields: false } => fields.next(),
            Form::Shaped { has_fields: true } => {
                let wanted = subscripts.pop().and_then(|field| field.as_constant());
                fields.find(|field| Some(field / own.unit) == wanted)
            }
        };
        let Some(field) = field else {
            return refuse(key, format!("its last subscript is no field of {name} that the region uses"));
        };
        Ok(Access { array, subscripts, field, data_offset: None, align })
    }
}

fn add_array(scop: &mut Scop, name: &str, lengths: &[Affine], node: &Node) -> ArrayId {
    let element_bytes = (node.bytes() as u64).next_power_of_two() as i64;
    let (mut stride, mut dims) = (Affine::from(element_bytes), Vec::new());
    for length in lengths.iter().rev() {
        dims.insert(0, Dim { stride: stride.clone(), row_pointer_at: None });
        let length = scop.extremum(Bound::max([length.clone(), 1.into()]));
        stride = scop.product(&stride, &length);
    }
    let storage = Storage::Scratch(scop.integer_param(Source::Extremum(stride.into())));
    scop.arrays.push(Array { name: name.into(), storage, dims, element_bytes });
    ArrayId(scop.arrays.len() - 1)
}
