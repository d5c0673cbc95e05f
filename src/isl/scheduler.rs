//! Asks isl's scheduler for loops that may be permuted and tiled.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::{CStr, CString, c_int};

use super::raw::*;
use super::{Failure, Solver};
use crate::math::{Affine, LoopId, Polyhedron, Term, Var};

/// Larger coefficients only make the search slow and the loops sparse.
const LARGEST_COEFFICIENT: c_int = 4;
const LARGEST_SHIFT: c_int = 32;
/// isl dualizes each set by eliminating one variable for each constraint beyond its dimension. That takes
/// exponential time, in steps that grow too fast for a count of operations to bound.
const MOST_SURPLUS_CONSTRAINTS: usize = 8;
const REMEMBERED_BANDS: usize = 16;

type Band = Result<Vec<Vec<Affine>>, Failure>;
/// The domains and the precedences as isl reads them, and the budget.
type Problem = ([CString; 2], u64);

thread_local! {
    /// The latest answers, since the search for each shape of a nest asks the same.
    static KNOWN: RefCell<VecDeque<(Problem, Band)>> = RefCell::default();
}

pub struct Instances<'a> {
    pub counters: &'a [LoopId],
    pub domain: &'a Polyhedron,
}

/// Pairs that must keep their order, between two statements by index, over `Var::Iter` and `Var::Sink`.
pub struct Precedence<'a> {
    pub source: usize,
    pub sink: usize,
    pub pairs: &'a Polyhedron,
}

impl Solver {
    /// The outermost permutable band: for each of its loops, a position for each statement. Variables other than the
    /// statements' counters count as parameters. It is empty if isl starts with anything but a band.
    pub fn outer_band(&self, statements: &[Instances], precedences: &[Precedence]) -> Band {
        let tuple = |at: usize, kind: fn(LoopId) -> Var| {
            let names: Vec<_> = statements[at].counters.iter().map(|&counter| name(kind(counter))).collect();
            format!("S{at}[{}]", names.join(", "))
        };
        let sets =
            statements.iter().map(|statement| statement.domain).chain(precedences.iter().map(|order| order.pairs));
        let mut params: Vec<_> =
            sets.flat_map(Polyhedron::vars).filter(|var| !matches!(var, Var::Iter(_) | Var::Sink(_))).collect();
        params.sort();
        params.dedup();
        let union = |pieces: Vec<String>| {
            let params: Vec<_> = params.iter().map(|&param| name(param)).collect();
            CString::new(format!("[{}] -> {{ {} }}", params.join(", "), pieces.join("; "))).expect("names hold no NUL")
        };
        let domains = statements
            .iter()
            .enumerate()
            .map(|(at, own)| format!("{} : {}", tuple(at, Var::Iter), relaxed(own.domain).text(&name)));
        let orders = precedences.iter().map(|order| {
            format!(
                "{} -> {} : {}",
                tuple(order.source, Var::Iter),
                tuple(order.sink, Var::Sink),
                relaxed(order.pairs).text(&name)
            )
        });
        let problem = ([union(domains.collect()), union(orders.collect())], self.remaining());
        KNOWN.with_borrow_mut(|known| {
            if let Some((_, band)) = known.iter().find(|(other, _)| *other == problem) {
                return band.clone();
            }
            let band = self.schedule(&problem.0, statements, &params);
            known.push_front((problem, band.clone()));
            known.truncate(REMEMBERED_BANDS);
            band
        })
    }

    fn schedule(&self, [domains, orders]: &[CString; 2], statements: &[Instances], params: &[Var]) -> Band {
        // SAFETY: each call consumes the objects that it is given, but for those that are copied or freed here.
        unsafe {
            isl_options_set_schedule_max_coefficient(self.context, LARGEST_COEFFICIENT);
            isl_options_set_schedule_max_constant_term(self.context, LARGEST_SHIFT);
            isl_options_set_schedule_maximize_band_depth(self.context, 1);
            let orders = isl_union_map_read_from_str(self.context, orders.as_ptr());
            let problem =
                isl_schedule_constraints_on_domain(isl_union_set_read_from_str(self.context, domains.as_ptr()));
            let problem = isl_schedule_constraints_set_validity(problem, isl_union_map_copy(orders));
            let schedule =
                isl_schedule_constraints_compute_schedule(isl_schedule_constraints_set_proximity(problem, orders));
            let node = isl_schedule_node_child(isl_schedule_get_root(schedule), 0);
            isl_schedule_free(schedule);
            let band = match isl_schedule_node_get_type(node) {
                NODE_BAND => self.read_band(isl_schedule_node_band_get_partial_schedule(node), statements, params),
                kind => self.truth(kind).map(|_| Vec::new()),
            };
            isl_schedule_node_free(node);
            band
        }
    }

    /// # Safety
    /// `band` is null or an `isl_multi_union_pw_aff`, which this frees.
    unsafe fn read_band(
        &self,
        band: Object,
        statements: &[Instances],
        params: &[Var],
    ) -> Result<Vec<Vec<Affine>>, Failure> {
        let mut loops = Vec::new();
        // SAFETY: every object that is fetched is freed or consumed; a null one gives a negative size or a null name.
        unsafe {
            let count = isl_multi_union_pw_aff_size(band);
            for member in 0..count {
                let union = isl_multi_union_pw_aff_get_at(band, member);
                let pieces = isl_union_pw_aff_get_pw_aff_list(union);
                let mut positions = vec![Affine::default(); statements.len()];
                for piece in 0..isl_pw_aff_list_size(pieces) {
                    let affine = isl_pw_aff_as_aff(isl_pw_aff_list_get_at(pieces, piece));
                    let space = isl_aff_get_domain_space(affine);
                    let label = isl_space_get_tuple_name(space, DIM_SET);
                    let at = (!label.is_null())
                        .then(|| CStr::from_ptr(label).to_str().ok()?[1..].parse::<usize>().ok())
                        .flatten();
                    if let Some(at) = at {
                        let terms = statements[at].counters.iter().enumerate().map(|(dim, &counter)| {
                            Affine::from(Var::Iter(counter))
                                * integer(isl_aff_get_coefficient_val(affine, DIM_IN, dim as c_int))
                        });
                        let shifts = params.iter().filter_map(|&param| {
                            let label = CString::new(name(param)).expect("names hold no NUL");
                            let dim = isl_space_find_dim_by_name(space, DIM_PARAM, label.as_ptr());
                            (dim >= 0).then(|| {
                                Affine::from(param) * integer(isl_aff_get_coefficient_val(affine, DIM_PARAM, dim))
                            })
                        });
                        positions[at] = terms
                            .chain(shifts)
                            .fold(integer(isl_aff_get_constant_val(affine)).into(), |sum: Affine, term| sum + term);
                    }
                    isl_space_free(space);
                    isl_aff_free(affine);
                }
                isl_pw_aff_list_free(pieces);
                isl_union_pw_aff_free(union);
                loops.push(positions);
            }
            isl_multi_union_pw_aff_free(band);
            self.truth(count)?;
        }
        Ok(loops)
    }
}

/// A superset with few and simple constraints. An order that is legal for it is legal for the set.
fn relaxed(set: &Polyhedron) -> Polyhedron {
    // Other factors give fractional solutions, from which isl's cutting planes can take minutes to reach whole ones.
    let is_unit = |(term, factor): &(Term, i64)| matches!(term, Term::Var(_)) && factor.abs() == 1;
    let is_simple = |expression: &Affine| expression.terms().iter().all(is_unit);
    let mut kept = set.constraints().to_vec();
    kept.retain(|constraint| is_simple(constraint.expression()) && !constraint.expression().is_invariant());
    // Constraints between counters alone say most about the direction of a dependence.
    kept.sort_by_key(|constraint| constraint.expression().any_var(&Var::is_param));
    let counters = set.vars().into_iter().filter(|var| !var.is_param()).count();
    kept.into_iter().take(counters + set.equalities().count() + MOST_SURPLUS_CONSTRAINTS).collect()
}

/// isl's parser takes a prime as no part of a name.
fn name(var: Var) -> String {
    var.to_string().replace('\'', "_later")
}
