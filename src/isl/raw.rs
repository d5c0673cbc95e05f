//! Declarations for the static isl that `isl-rs` builds, whose own wrappers mishandle errors.
//!
//! isl's functions accept null in place of an object and then return null or an error, so a chain of calls needs one
//! check at its end.

use std::ffi::{c_char, c_int, c_long, c_uint, c_ulong, c_void};

use isl_rs as _;

pub type Object = *mut c_void;

pub const DIM_CONSTANT: c_int = 0;
pub const DIM_PARAM: c_int = 1;
pub const DIM_SET: c_int = 3;
pub const DIM_DIV: c_int = 4;
pub const ON_ERROR_CONTINUE: c_int = 1;
pub const ERROR_QUOTA: c_int = 6;

unsafe extern "C" {
    pub fn isl_version() -> *const c_char;
    pub fn isl_ctx_alloc() -> Object;
    pub fn isl_ctx_free(ctx: Object);
    pub fn isl_options_set_on_error(ctx: Object, action: c_int) -> c_int;
    pub fn isl_ctx_set_max_operations(ctx: Object, most: c_ulong);
    pub fn isl_ctx_last_error(ctx: Object) -> c_int;
    pub fn isl_ctx_last_error_msg(ctx: Object) -> *const c_char;
    pub fn isl_ctx_reset_error(ctx: Object);

    pub fn isl_val_int_from_si(ctx: Object, value: c_long) -> Object;
    pub fn isl_val_get_num_si(value: Object) -> c_long;
    pub fn isl_val_free(value: Object) -> Object;

    pub fn isl_mat_alloc(ctx: Object, rows: c_uint, columns: c_uint) -> Object;
    pub fn isl_mat_set_element_si(matrix: Object, row: c_int, column: c_int, value: c_int) -> Object;
    pub fn isl_mat_set_element_val(matrix: Object, row: c_int, column: c_int, value: Object) -> Object;

    pub fn isl_space_set_alloc(ctx: Object, params: c_uint, dims: c_uint) -> Object;
    pub fn isl_basic_set_from_constraint_matrices(
        space: Object,
        equalities: Object,
        inequalities: Object,
        first: c_int,
        second: c_int,
        third: c_int,
        fourth: c_int,
    ) -> Object;
    pub fn isl_basic_set_is_empty(set: Object) -> c_int;
    pub fn isl_basic_set_free(set: Object) -> Object;
    pub fn isl_basic_set_sample_point(set: Object) -> Object;
    pub fn isl_point_is_void(point: Object) -> c_int;
    pub fn isl_point_get_coordinate_val(point: Object, kind: c_int, position: c_int) -> Object;
    pub fn isl_point_free(point: Object) -> Object;
}
