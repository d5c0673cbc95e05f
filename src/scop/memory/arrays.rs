//! Groups accesses by their base, and gives each group one shape.

use super::shape::{Offset, find_shape};
use super::sites::{Found, bytes_of};
use super::{Cell, Memory};
use crate::math::{Affine, ParamId, Polyhedron};
use crate::plain::POINTER_BYTES;
use crate::scop::algebra::{Base, Point, Polynomial, gcd};
use crate::scop::premises::Premises;
use crate::scop::symbolic::Reader;
use crate::scop::{Access, Array, ArrayId, Dim, Reason, Rejection, Storage};

/// An address taken apart: a root, then an offset into each table on the way, then one into the data.
pub struct Path<'a> {
    pub domain: &'a Polyhedron,
    pub storage: Storage,
    /// For buffers that take turns, which one.
    pub buffer: Option<Affine>,
    pub offsets: Vec<Polynomial>,
    pub size: i64,
}

pub struct Shaped {
    pub array: Array,
    pub origins: Vec<Affine>,
    /// For each path, its subscripts and its field.
    pub places: Vec<(Vec<Affine>, i64)>,
    pub is_proven: bool,
    pub overruns: bool,
}

impl<'a> Path<'a> {
    pub fn new(domain: &'a Polyhedron, point: &Point, size: i64) -> Option<Self> {
        let (mut offsets, mut at) = (vec![point.offset.clone()], point);
        while let Base::Row(entry) = &at.base {
            offsets.insert(0, entry.offset.clone());
            at = entry;
        }
        let (storage, buffer) = match &at.base {
            Base::Param(base) => (Storage::Memory(*base), None),
            Base::Rotation { buffers, turn } => {
                (Storage::Rotation(buffers.clone()), Some(turn.as_affine()?.modulo(buffers.len() as i64)))
            }
            _ => return None,
        };
        Some(Self { domain, storage, buffer, offsets, size })
    }

    fn tables(&self) -> &[Polynomial] {
        &self.offsets[..self.offsets.len() - 1]
    }
}

/// One array for paths of one root and depth, if their offsets allow it.
pub fn shape_array(reader: &mut Reader, paths: &[&Path], scales: &[i64]) -> Result<Option<Shaped>, Rejection> {
    let mut storage = paths[0].storage.clone();
    let mut dims = Vec::from_iter(paths[0].buffer.as_ref().map(|_| Dim { stride: 0.into(), row_pointer_at: None }));
    let mut places: Vec<_> = paths.iter().map(|path| (Vec::from_iter(path.buffer.clone()), 0)).collect();
    let (mut element_bytes, mut is_proven, mut overruns) = (0, matches!(storage, Storage::Memory(_)), false);
    let (depth, mut origins) = (paths[0].offsets.len(), vec![Affine::default(); dims.len()]);
    for level in 0..depth {
        let is_table = level + 1 < depth;
        let size = |path: &Path| if is_table { POINTER_BYTES } else { path.size };
        let offsets: Vec<_> = paths
            .iter()
            .map(|path| Offset { domain: path.domain, bytes: &path.offsets[level], size: size(path) })
            .collect();
        let Some(shape) = find_shape(&mut reader.premises, &offsets, scales, level == 0)? else { return Ok(None) };
        if level == 0 {
            let mut shifted =
                |base: ParamId| reader.fixed_pointer(&Point { base: Base::Param(base), offset: shape.shift.clone() });
            storage = match storage {
                Storage::Rotation(all) => all.into_iter().map(shifted).collect::<Option<_>>().map(Storage::Rotation),
                Storage::Memory(base) => shifted(base).map(Storage::Memory),
                _ => None,
            }
            .ok_or(Reason::TooLarge)?;
        }
        dims.extend(shape.strides.into_iter().map(|stride| Dim { stride, row_pointer_at: None }));
        origins.extend(shape.origins);
        let field = shape.places[0].1;
        if is_table && shape.places.iter().any(|place| place.1 != field) {
            return Ok(None);
        }
        if let Some(last) = dims.last_mut() {
            last.row_pointer_at = is_table.then_some(field);
        }
        for (place, (subscripts, field)) in places.iter_mut().zip(shape.places) {
            place.0.extend(subscripts);
            place.1 = field;
        }
        (element_bytes, overruns) = (shape.element_bytes, overruns || shape.overruns);
        is_proven &= shape.is_proven && !is_table;
    }
    let array = Array { name: name_of(&reader.premises, &storage), storage, dims, element_bytes };
    Ok(Some(Shaped { array, origins, places, is_proven, overruns }))
}

fn name_of(premises: &Premises, storage: &Storage) -> String {
    match storage {
        Storage::Rotation(all) => all.iter().map(|&own| &*premises[own].name).collect::<Vec<_>>().join("_"),
        Storage::Memory(base) => premises[*base].name.clone(),
        _ => String::new(),
    }
}

/// Indices of the paths that belong to one array. Different pointers in a table of structs lead to different arrays.
fn groups(paths: &[Path]) -> Vec<Vec<usize>> {
    let mut groups: Vec<(_, Vec<usize>)> = Vec::new();
    for (at, path) in paths.iter().enumerate() {
        let field = |(level, offset): (usize, &Polynomial)| {
            let kin =
                paths.iter().filter(|other| other.storage == path.storage && other.offsets.len() == path.offsets.len());
            let steps = kin.flat_map(|other| other.offsets[level].terms()).filter(|(by, _)| !by.factors().is_empty());
            offset.constant_term().checked_rem_euclid(steps.fold(0, |common, (_, factor)| gcd(common, factor)))
        };
        let key = (&path.storage, path.tables().iter().enumerate().map(field).collect::<Vec<_>>());
        match groups.iter_mut().find(|(other, _)| *other == key) {
            Some((_, members)) => members.push(at),
            None => groups.push((key, vec![at])),
        }
    }
    groups.into_iter().map(|(_, members)| members).collect()
}

/// A buffer of a rotation that is also named directly is still part of that rotation.
fn join_rotations(paths: &mut [Path]) {
    let rotations: Vec<_> = paths
        .iter()
        .filter_map(|path| if let Storage::Rotation(all) = &path.storage { Some(all.clone()) } else { None })
        .collect();
    for path in paths {
        let Storage::Memory(base) = path.storage else { continue };
        if let Some((all, at)) = rotations.iter().find_map(|all| Some((all, all.iter().position(|&own| own == base)?)))
        {
            (path.storage, path.buffer) = (Storage::Rotation(all.clone()), Some((at as i64).into()));
        }
    }
}

impl Memory {
    pub(super) fn sort_into_arrays(&mut self, reader: &mut Reader, mut found: Vec<Found>) -> Result<(), Rejection> {
        found.sort_by_key(|found| found.site.time);
        let (mut owners, mut paths) = (Vec::new(), Vec::new());
        for (at, Found { site, points, .. }) in found.iter().enumerate() {
            for (domain, point) in points {
                owners.push((at, point));
                paths
                    .push(Path::new(domain, point, bytes_of(site.ty)).ok_or(Reason::UnknownBase.at(site.instruction))?);
            }
        }
        join_rotations(&mut paths);
        self.sites = found.iter().map(|found| found.site.clone()).collect();
        let mut pending = groups(&paths);
        pending.reverse();
        while let Some(group) = pending.pop() {
            let sites = || group.iter().map(|&member| &found[owners[member].0]);
            let scales: Vec<_> = sites().flat_map(|found| found.scales.iter().copied()).collect();
            let is_written = sites().any(|found| found.site.is_write);
            let members: Vec<_> = group.iter().map(|&member| &paths[member]).collect();
            let shaped = shape_array(reader, &members, &scales)?;
            let Some(shaped) = shaped.filter(|shaped| !is_written || !shaped.overruns) else {
                if is_written || group.len() == 1 {
                    let name = name_of(&reader.premises, &members[0].storage);
                    return Err(Reason::Subscripts(name).at(found[owners[group[0]].0].site.instruction));
                }
                // Reads alone need not agree on a shape.
                pending.extend(group.into_iter().rev().map(|member| vec![member]));
                continue;
            };
            let array = ArrayId(self.arrays.len());
            self.arrays.push(shaped.array);
            self.origins.push((array, shaped.origins));
            self.unproven_shapes.extend((!shaped.is_proven).then_some(array));
            for (&member, (subscripts, field)) in group.iter().zip(shaped.places) {
                let (site, point) = (&mut self.sites[owners[member].0], owners[member].1);
                let align =
                    site.instruction.alignment().min(paths[member].size.unsigned_abs().next_power_of_two() as u32);
                let access = Access { array, subscripts, field, data_offset: None, align };
                let cell = Cell { access, bytes: paths[member].size, point: Some(point.clone()) };
                site.pieces.push((paths[member].domain.clone(), cell));
            }
        }
        Ok(())
    }
}
