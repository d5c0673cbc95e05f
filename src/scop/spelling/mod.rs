//! How the source writes a model's counters and elements.
//!
//! The model counts every subscript from zero, outermost first, from a base that has taken in what all accesses share.
//! This undoes that for a reader, and has no say in what a model means.

mod fortran;

use super::advice::language_of;
use super::counters::Counting;
use super::memory::Memory;
use super::names::declared_pointer;
use super::symbolic::Reader;
use super::{Access, Array, ArrayId, Scop, Statement, Storage};
use crate::llvm::LowerBound;
use crate::math::{Affine, LoopId, Var};
use crate::plain::Language;

#[derive(Clone, Default, Debug)]
pub struct Spelling {
    countings: Vec<Counting>,
    arrays: Vec<(ArrayId, Declared)>,
}

impl PartialEq for Spelling {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Debug)]
struct Declared {
    name: String,
    storage: Storage,
    /// What each of the model's subscripts has lost to the base.
    origins: Vec<Affine>,
    /// In Fortran, and in its order. They are missing for a scalar, and for an array that no variable describes.
    dimensions: Option<Vec<(LowerBound, Option<i64>)>>,
    fields: Vec<(i64, String)>,
    /// The size of the source's elements, where the model has taken several for the fields of one.
    scalar_bytes: Option<i64>,
}

impl Spelling {
    /// Also gives different names to arrays that the source calls alike.
    pub fn new(reader: &Reader, memory: &mut Memory, statements: &[Statement], countings: Vec<Counting>) -> Self {
        let is_fortran =
            reader.layout.loops.first().is_some_and(|&of| language_of(reader.analyses, of) == Language::Fortran);
        let (mut arrays, mut objects) = (Vec::new(), Vec::new());
        for (id, origins) in std::mem::take(&mut memory.origins) {
            let Array { name, storage, element_bytes, .. } = &mut memory.arrays[id.0];
            let object = match storage {
                Storage::Memory(base) => reader.premises.object(*base),
                Storage::Rotation(bases) => reader.premises.object(bases[0]),
                _ => None,
            };
            let Some(object) = object else { continue };
            let accesses = statements.iter().flat_map(|it| it.body.accesses()).filter(|(_, access)| access.array == id);
            let mut offsets: Vec<_> = accesses.map(|(_, access)| access.field).collect();
            offsets.sort_unstable();
            offsets.dedup();
            let pointer = declared_pointer(object);
            let field = |at| pointer.map(|pointer| pointer.field_name(*element_bytes, at)).unwrap_or_default();
            arrays.push((
                id,
                Declared {
                    name: name.clone(),
                    storage: storage.clone(),
                    origins,
                    dimensions: is_fortran.then(|| pointer.map(|it| it.dimensions()).unwrap_or_default()),
                    scalar_bytes: field(0).1.filter(|bytes| bytes < element_bytes && *element_bytes % bytes == 0),
                    fields: offsets.into_iter().map(|at| (at, field(at).0)).collect(),
                },
            ));
            let own = (name.clone(), object);
            objects.extend((!objects.contains(&own)).then(|| own.clone()));
            let before = objects.iter().take_while(|known| **known != own).filter(|known| known.0 == own.0).count();
            name.extend((before > 0).then(|| format!("_{}", before + 1)));
        }
        Self { countings, arrays }
    }
}

impl Scop {
    /// A loop that a later stage has added counts as the one that it is a copy of.
    fn counting_of(&self, counter: LoopId) -> Counting {
        let is_model = |at: &usize| {
            self.loops[*at].original == self[counter].original && self.loops[*at].name == self[counter].name
        };
        let countings = &self.trace.spelling.countings;
        let at = (counter.0 >= countings.len()).then(|| (0..countings.len()).find(is_model)).flatten();
        match countings.get(at.unwrap_or(counter.0)) {
            // As in `while (n--)`, where the name would also stand for the variable's first value.
            Some(_)
                if self[counter].counts_down && self.params.iter().any(|param| param.name == self[counter].name) =>
            {
                Counting::Ordinal
            }
            known => known.copied().unwrap_or(Counting::Alike),
        }
    }

    /// The sign and the addend that make the value of `counter_name` of a loop's `Var::Iter`.
    pub fn counting(&self, counter: LoopId) -> (i64, Affine) {
        match self.counting_of(counter) {
            Counting::Alike => (if self[counter].counts_down { -1 } else { 1 }, 0.into()),
            Counting::Shifted(sign, shift) => (sign, shift.into()),
            Counting::Ordinal => (1, -self.start_of(counter).unwrap_or_default()),
        }
    }

    /// The counter's first value, unless outer loops move that.
    fn start_of(&self, counter: LoopId) -> Option<Affine> {
        // The digits of a collapsed loop have no first value, and count from zero whatever part a thread has.
        let of_domain = || {
            self[counter].counts_down.then_some(())?;
            let inside = self.statements.iter().find(|statement| statement.loops.contains(&counter))?;
            inside.domain.lower_bounds(Var::Iter(counter)).into_iter().next()
        };
        self[counter].first.clone().or_else(of_domain).filter(Affine::is_invariant)
    }

    /// What stands for a loop in a subscript.
    pub fn counter_name(&self, counter: LoopId) -> String {
        let is_ordinal = self.counting_of(counter) == Counting::Ordinal;
        format!("{}{}", self[counter].name, if is_ordinal { "_index" } else { "" })
    }

    /// What follows an array's name for an access: its subscripts and its field.
    pub fn place_text(&self, access: &Access, text: &dyn Fn(&Affine) -> String) -> String {
        let (array, mut subscripts) = (&self[access.array], access.subscripts.clone());
        let declared = self.trace.spelling.arrays.iter().find(|(id, _)| *id == access.array).map(|(_, it)| it);
        let declared = declared.filter(|it| it.storage == array.storage && it.origins.len() == subscripts.len());
        for (subscript, origin) in subscripts.iter_mut().zip(declared.iter().flat_map(|it| &it.origins)) {
            *subscript = subscript.checked_plus(origin, 1).unwrap_or(subscript.clone());
        }
        let field = self.field_text(access, declared, &mut subscripts);
        let in_brackets = |all: &[Affine]| all.iter().map(|it| format!("[{}]", text(it))).collect::<String>();
        match declared.filter(|it| it.dimensions.is_some() && array.tables() == 0) {
            _ if matches!(array.storage, Storage::Variable(_)) => field,
            None => in_brackets(&subscripts) + &field,
            Some(Declared { dimensions: Some(bounds), .. }) if bounds.is_empty() && self.is_scalar(access.array) => {
                field
            }
            Some(declared) => {
                let (buffer, own) = subscripts.split_at(subscripts.len() - array.rank());
                format!("{}({}){field}", in_brackets(buffer), self.in_fortran(access, declared, own, text).join(", "))
            }
        }
    }

    fn is_scalar(&self, array: ArrayId) -> bool {
        let is_first = |access: &Access| access.subscripts.iter().all(|it| it.as_constant() == Some(0));
        let all = self.statements.iter().flat_map(|it| it.body.accesses()).map(|(_, access)| access);
        all.filter(|access| access.array == array).all(|access| is_first(access) && access.data_offset.is_none())
    }

    /// A field that is really a neighbouring element goes into the last subscript.
    fn field_text(&self, access: &Access, declared: Option<&Declared>, subscripts: &mut [Affine]) -> String {
        let array = &self[access.array];
        let is_dense = array.dims.last().is_some_and(|dim| dim.stride.as_constant() == Some(array.element_bytes));
        let scalar = declared.and_then(|it| it.scalar_bytes).filter(|bytes| is_dense && access.field % bytes == 0);
        if let Some((bytes, last)) = scalar.zip(subscripts.last_mut()) {
            *last = &*last * (array.element_bytes / bytes) + access.field / bytes;
            return String::new();
        }
        let named = declared.and_then(|it| it.fields.iter().find(|(at, name)| *at == access.field && !name.is_empty()));
        match named {
            Some((_, name)) => name.clone(),
            None if access.field != 0 || declared.is_some_and(|it| it.fields.len() > 1) => {
                format!(".byte{}", access.field)
            }
            None => String::new(),
        }
    }
}
