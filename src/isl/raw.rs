//! Declarations for the static isl that comes with LLVM.
//!
//! isl's functions accept null in place of an object and then return null or an error, so a chain of calls needs one
//! check at its end.

use std::ffi::{c_char, c_int, c_long, c_uint, c_ulong, c_void};

pub type Object = *mut c_void;

pub const DIM_CONSTANT: c_int = 0;
pub const DIM_PARAM: c_int = 1;
pub const DIM_IN: c_int = 2;
pub const DIM_SET: c_int = 3;
pub const DIM_DIV: c_int = 4;
pub const NODE_BAND: c_int = 0;
pub const ON_ERROR_CONTINUE: c_int = 1;
pub const ERROR_QUOTA: c_int = 6;

unsafe extern "C" {
    pub fn isl_version() -> *const c_char;
    pub fn isl_ctx_alloc() -> Object;
    pub fn isl_ctx_free(ctx: Object);
    pub fn isl_options_set_on_error(ctx: Object, action: c_int) -> c_int;
    pub fn isl_ctx_set_max_operations(ctx: Object, most: c_ulong);
    pub fn isl_ctx_reset_operations(ctx: Object);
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

    pub fn isl_options_set_schedule_max_coefficient(ctx: Object, most: c_int) -> c_int;
    pub fn isl_options_set_schedule_max_constant_term(ctx: Object, most: c_int) -> c_int;
    pub fn isl_options_set_schedule_maximize_band_depth(ctx: Object, is_on: c_int) -> c_int;
    pub fn isl_union_set_read_from_str(ctx: Object, text: *const c_char) -> Object;
    pub fn isl_union_map_read_from_str(ctx: Object, text: *const c_char) -> Object;
    pub fn isl_union_map_copy(map: Object) -> Object;
    pub fn isl_space_find_dim_by_name(space: Object, kind: c_int, name: *const c_char) -> c_int;
    pub fn isl_schedule_constraints_on_domain(domain: Object) -> Object;
    pub fn isl_schedule_constraints_set_validity(problem: Object, orders: Object) -> Object;
    pub fn isl_schedule_constraints_set_proximity(problem: Object, orders: Object) -> Object;
    pub fn isl_schedule_constraints_compute_schedule(problem: Object) -> Object;
    pub fn isl_schedule_get_root(schedule: Object) -> Object;
    pub fn isl_schedule_free(schedule: Object) -> Object;
    pub fn isl_schedule_node_child(node: Object, position: c_int) -> Object;
    pub fn isl_schedule_node_get_type(node: Object) -> c_int;
    pub fn isl_schedule_node_band_get_partial_schedule(node: Object) -> Object;
    pub fn isl_schedule_node_free(node: Object) -> Object;
    pub fn isl_multi_union_pw_aff_size(band: Object) -> c_int;
    pub fn isl_multi_union_pw_aff_get_at(band: Object, position: c_int) -> Object;
    pub fn isl_multi_union_pw_aff_free(band: Object) -> Object;
    pub fn isl_union_pw_aff_get_pw_aff_list(union: Object) -> Object;
    pub fn isl_union_pw_aff_free(union: Object) -> Object;
    pub fn isl_pw_aff_list_size(list: Object) -> c_int;
    pub fn isl_pw_aff_list_get_at(list: Object, position: c_int) -> Object;
    pub fn isl_pw_aff_list_free(list: Object) -> Object;
    pub fn isl_pw_aff_as_aff(piecewise: Object) -> Object;
    pub fn isl_aff_get_domain_space(affine: Object) -> Object;
    pub fn isl_aff_get_coefficient_val(affine: Object, kind: c_int, position: c_int) -> Object;
    pub fn isl_aff_get_constant_val(affine: Object) -> Object;
    pub fn isl_aff_free(affine: Object) -> Object;
    pub fn isl_space_get_tuple_name(space: Object, kind: c_int) -> *const c_char;
    pub fn isl_space_free(space: Object) -> Object;

    pub fn isl_val_is_int(value: Object) -> c_int;
    pub fn isl_val_cmp_si(value: Object, other: c_long) -> c_int;
    pub fn isl_space_dim(space: Object, kind: c_int) -> c_int;
    pub fn isl_space_get_dim_name(space: Object, kind: c_int, position: c_uint) -> *const c_char;
    pub fn isl_space_has_tuple_name(space: Object, kind: c_int) -> c_int;
    pub fn isl_space_is_params(space: Object) -> c_int;
    pub fn isl_space_is_set(space: Object) -> c_int;
    pub fn isl_set_read_from_str(ctx: Object, text: *const c_char) -> Object;
    pub fn isl_set_get_space(set: Object) -> Object;
    pub fn isl_set_copy(set: Object) -> Object;
    pub fn isl_set_compute_divs(set: Object) -> Object;
    pub fn isl_set_make_disjoint(set: Object) -> Object;
    pub fn isl_set_get_basic_set_list(set: Object) -> Object;
    pub fn isl_set_free(set: Object) -> Object;
    pub fn isl_set_n_basic_set(set: Object) -> c_int;
    pub fn isl_basic_set_list_size(list: Object) -> c_int;
    pub fn isl_basic_set_list_get_at(list: Object, position: c_int) -> Object;
    pub fn isl_basic_set_list_free(list: Object) -> Object;
    pub fn isl_basic_set_get_constraint_list(set: Object) -> Object;
    pub fn isl_constraint_list_size(list: Object) -> c_int;
    pub fn isl_constraint_list_get_at(list: Object, position: c_int) -> Object;
    pub fn isl_constraint_list_free(list: Object) -> Object;
    pub fn isl_constraint_is_equality(constraint: Object) -> c_int;
    pub fn isl_constraint_get_aff(constraint: Object) -> Object;
    pub fn isl_constraint_free(constraint: Object) -> Object;
    pub fn isl_map_read_from_str(ctx: Object, text: *const c_char) -> Object;
    pub fn isl_map_get_space(map: Object) -> Object;
    pub fn isl_map_copy(map: Object) -> Object;
    pub fn isl_map_free(map: Object) -> Object;
    pub fn isl_map_n_basic_map(map: Object) -> c_int;
    pub fn isl_map_is_single_valued(map: Object) -> c_int;
    pub fn isl_pw_multi_aff_from_map(map: Object) -> Object;
    pub fn isl_pw_multi_aff_foreach_piece(
        function: Object,
        visit: extern "C" fn(Object, Object, *mut c_void) -> c_int,
        state: *mut c_void,
    ) -> c_int;
    pub fn isl_pw_multi_aff_free(function: Object) -> Object;
    pub fn isl_multi_aff_get_at(values: Object, position: c_int) -> Object;
    pub fn isl_multi_aff_free(values: Object) -> Object;
    pub fn isl_aff_copy(affine: Object) -> Object;
    pub fn isl_aff_dim(affine: Object, kind: c_int) -> c_int;
    pub fn isl_aff_get_denominator_val(affine: Object) -> Object;
    pub fn isl_aff_get_div(affine: Object, position: c_int) -> Object;
    pub fn isl_aff_scale_val(affine: Object, factor: Object) -> Object;

    pub fn isl_union_map_reverse(map: Object) -> Object;
    pub fn isl_union_map_range(map: Object) -> Object;
    pub fn isl_union_map_free(map: Object) -> Object;
    pub fn isl_union_map_union(left: Object, right: Object) -> Object;
    pub fn isl_union_map_subtract(left: Object, right: Object) -> Object;
    pub fn isl_union_map_intersect_domain(map: Object, set: Object) -> Object;
    pub fn isl_union_map_intersect_range(map: Object, set: Object) -> Object;
    pub fn isl_union_map_subtract_range(map: Object, set: Object) -> Object;
    pub fn isl_union_map_is_empty(map: Object) -> c_int;
    pub fn isl_union_access_info_from_sink(reads: Object) -> Object;
    pub fn isl_union_access_info_set_must_source(problem: Object, map: Object) -> Object;
    pub fn isl_union_access_info_set_schedule_map(problem: Object, map: Object) -> Object;
    pub fn isl_union_access_info_compute_flow(problem: Object) -> Object;
    pub fn isl_union_flow_get_must_dependence(flow: Object) -> Object;
    pub fn isl_union_flow_get_must_no_source(flow: Object) -> Object;
    pub fn isl_union_flow_free(flow: Object) -> Object;
}

/// The numerator of a value; 0 for null.
///
/// # Safety
/// `value` is null or an `isl_val`, which this frees.
pub unsafe fn integer(value: Object) -> i64 {
    // SAFETY: the caller's promise.
    unsafe {
        let number = isl_val_get_num_si(value);
        isl_val_free(value);
        number
    }
}
