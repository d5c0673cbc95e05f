//! What debug information says of a value: its name in the source, its elements and bounds, and the variables of a loop.

use std::ffi::{c_char, c_void};

use inkwell::llvm_sys::prelude::{LLVMMetadataRef, LLVMValueRef};

use super::location::is_library;
use super::loops::RawLoop;
use super::{Function, Loop, Value, borrowed_text, owned_text};

type IsUsers = unsafe extern "C" fn(*const c_char, usize, *const c_char, usize) -> bool;

unsafe extern "C" {
    fn polynest_describes_variables(function: LLVMValueRef) -> bool;
    fn polynest_variable_name(value: Value, ask: IsUsers) -> *mut c_char;
    fn polynest_field_name(base: Value, ask: IsUsers, element: u64, field: u64, scalar: &mut u64) -> *mut c_char;
    fn polynest_lower_bound(base: Value, ask: IsUsers, dimension: u32, constant: &mut i64, extent: &mut i64) -> u32;
    fn polynest_loop_variables(
        of: RawLoop,
        start: LLVMMetadataRef,
        ask: IsUsers,
        list: *mut c_void,
        add: unsafe extern "C" fn(*mut c_void, &RawVariable),
    );
}

/// What rustc calls the state of a `for` loop, and the parts of a slice and a `Vec` that lead to their elements.
const RUST_INTERNALS: [&str; 3] = ["iter", "data_ptr", "buf"];

unsafe extern "C" fn is_users(name: *const c_char, name_length: usize, file: *const c_char, length: usize) -> bool {
    // SAFETY: the bridge passes live text with its length.
    let (name, file) = unsafe { (borrowed_text(name, name_length), borrowed_text(file, length)) };
    let is_internal = (file.ends_with(".rs") || file == "<unknown>") && RUST_INTERNALS.contains(&name.as_str());
    !name.is_empty() && !name.starts_with("__") && !name.contains('.') && !is_internal && !is_library(&file)
}

/// Where a dimension of a Fortran array starts.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum LowerBound {
    Constant(i64),
    InDescriptor,
    Computed,
}

/// Where a loop first tells of a variable.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u32)]
#[allow(dead_code, reason = "the bridge makes them")]
pub enum Sighting {
    InHeader,
    InBody,
    InClosure,
    AtExit,
    /// Nowhere, but it is declared in the loop's scope.
    InScope,
}

#[repr(C)]
struct RawVariable {
    name: *const c_char,
    name_length: usize,
    holder: LLVMValueRef,
    offset: i64,
    line: u32,
    sighting: Sighting,
    is_integer: bool,
}

pub struct LoopVariable {
    pub name: String,
    /// It is this value plus this constant.
    pub value: Option<(Value, i64)>,
    /// Where it is declared; zero for the copies that OpenMP makes.
    pub line: u32,
    pub sighting: Sighting,
    pub is_integer: bool,
}

impl Function {
    /// Whether its debug information is more than lines.
    pub fn describes_variables(self) -> bool {
        // SAFETY: the function is live.
        unsafe { polynest_describes_variables(self.0) }
    }
}

impl Loop {
    /// The variables that may be its own, in the order in which it tells of them.
    pub fn variables(self) -> Vec<LoopVariable> {
        unsafe extern "C" fn add(list: *mut c_void, raw: &RawVariable) {
            let &RawVariable { name, name_length, holder, offset, line, sighting, is_integer } = raw;
            let value = Value::new(holder).map(|holder| (holder, offset));
            // SAFETY: `list` is the vector below, and the bridge passes live text with its length.
            unsafe {
                let name = borrowed_text(name, name_length);
                (*list.cast::<Vec<LoopVariable>>()).push(LoopVariable { name, value, line, sighting, is_integer })
            }
        }
        let mut list = Vec::<LoopVariable>::new();
        if let Some(start) = self.location().filter(|_| self.header().function().describes_variables()) {
            // SAFETY: the loop and its location are live, and the vector outlives the call.
            unsafe { polynest_loop_variables(self.0, start.0, is_users, (&raw mut list).cast(), add) }
        }
        list
    }
}

// SAFETY, for each block: the value is live, and the bridge's strings are ours to free.
impl Value {
    /// The source variable or member that holds this value.
    pub fn variable_name(self) -> Option<String> {
        let name = unsafe { owned_text(polynest_variable_name(self, is_users)) };
        // The second word of an iterator that was made from a slice is a pointer, in the place of the length.
        let name = name.strip_suffix(".length").filter(|_| self.ty().is_pointer()).unwrap_or(&name);
        (!name.is_empty()).then(|| name.replace("this.", ""))
    }

    /// For a pointer to elements of some size: what follows the subscripts for one of their fields, such as `.x`, and the
    /// size of the plain numbers that the source has there instead, if it has.
    pub fn field_name(self, element_bytes: i64, field: i64) -> (String, Option<i64>) {
        let mut scalar = 0;
        let name =
            unsafe { owned_text(polynest_field_name(self, is_users, element_bytes as u64, field as u64, &mut scalar)) };
        (name, (scalar > 0).then_some(scalar as i64))
    }

    /// For a pointer to a Fortran array, the dimensions that it is declared with, each with its extent if that is constant.
    pub fn dimensions(self) -> Vec<(LowerBound, Option<i64>)> {
        let bound = |dimension| {
            let (mut constant, mut extent) = (0, 0);
            let least = match unsafe { polynest_lower_bound(self, is_users, dimension, &mut constant, &mut extent) } {
                0 => return None,
                1 => LowerBound::Constant(constant),
                2 => LowerBound::InDescriptor,
                _ => LowerBound::Computed,
            };
            Some((least, (extent > 0).then_some(extent)))
        };
        (0..).map_while(bound).collect()
    }
}
