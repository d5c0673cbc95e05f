//! Source locations from debug information.

use std::path::{Path, PathBuf};

use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::LLVMMetadataRef;

use super::borrowed_text;
use crate::plain::Location;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct DebugLocation(pub(super) LLVMMetadataRef);

/// Whether a file belongs to the standard library of C++ or Rust.
pub(super) fn is_library(file: &str) -> bool {
    ["library/core/src/", "library/alloc/src/", "library/std/src/", "/include/c++/"]
        .iter()
        .any(|part| file.contains(part))
}

// SAFETY, for each block: the handle is a live `DILocation`.
impl DebugLocation {
    pub(super) fn new(raw: LLVMMetadataRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    pub(super) fn raw(location: Option<Self>) -> LLVMMetadataRef {
        location.map_or(std::ptr::null_mut(), |location| location.0)
    }

    pub fn line(self) -> u32 {
        unsafe { LLVMDILocationGetLine(self.0) }
    }

    pub fn column(self) -> u32 {
        unsafe { LLVMDILocationGetColumn(self.0) }
    }

    /// The call that this location was inlined into.
    pub fn inlined_at(self) -> Option<Self> {
        Self::new(unsafe { LLVMDILocationGetInlinedAt(self.0) })
    }

    /// This location, or else the innermost call that it was inlined into, that is a line outside a standard library.
    pub fn in_users_code(self) -> Option<Self> {
        self.with_callers().find(|at| at.line() != 0 && !is_library(&at.file()))
    }

    pub fn with_callers(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |at| at.inlined_at())
    }

    /// Where the user's code has it. `Handles::location` also remembers the way back.
    pub fn plain(self) -> Location {
        let Some(at) = self.in_users_code() else { return Location::new("", 0, false) };
        let (file, outermost) = (at.file(), at.with_callers().filter(|caller| !is_library(&caller.file())).last());
        Location::new(&file, at.line(), outermost.is_some_and(|outer| outer.file() != file))
    }

    /// The file, from the folder in which the compiler ran.
    pub fn path(self) -> PathBuf {
        let mut length = 0;
        let folder = unsafe {
            let file = LLVMDIScopeGetFile(LLVMDILocationGetScope(self.0));
            let name = if file.is_null() { std::ptr::null() } else { LLVMDIFileGetDirectory(file, &mut length) };
            borrowed_text(name, length as usize)
        };
        Path::new(&folder).join(self.file())
    }

    pub fn file(self) -> String {
        let mut length = 0;
        unsafe {
            let file = LLVMDIScopeGetFile(LLVMDILocationGetScope(self.0));
            if file.is_null() {
                return String::new();
            }
            let name = LLVMDIFileGetFilename(file, &mut length);
            borrowed_text(name, length as usize)
        }
    }
}
