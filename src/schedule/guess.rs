//! Typical values for the sizes that are known only at run time.

use crate::math::{Affine, LoopId, ParamId, Polyhedron, Var};
use crate::scop::{Array, Scop, Source, Statement};

/// Typical loop lengths by the number of dimensions of a nest's arrays, which together hold a million or so elements.
const LENGTH_BY_RANK: [i64; 6] = [4000, 4000, 1000, 128, 48, 20];
/// A lone sweep, for which threads are worth preparing though it may turn out too short for them.
const THREADED_LENGTH: i64 = 1 << 20;
/// A loop that slides over its neighbour's subscript, as a filter's taps do.
const WINDOW_LENGTH: i64 = 5;
/// A loop that moves no subscript, as time steps do.
const REPEAT_LENGTH: i64 = 100;

#[derive(Clone, Debug)]
pub struct Guesses(Vec<i64>);

impl Guesses {
    pub fn new(scop: &Scop, has_threads: bool) -> Self {
        let mut guesses = Self(vec![1; scop.params.len()]);
        let mut is_settled = vec![false; scop.params.len()];
        let rank = scop.arrays.iter().map(Array::rank).max().unwrap_or(0);
        let mut wishes: Vec<(i64, Affine)> = Vec::new();
        for statement in &scop.statements {
            let sweeps = statement.loops.iter().filter(|&&counter| matches!(role(scop, counter), Role::Sweep)).count();
            for &counter in &statement.loops {
                let length = match role(scop, counter) {
                    Role::Window => WINDOW_LENGTH,
                    Role::Repeat => REPEAT_LENGTH,
                    Role::Sweep if rank <= 1 && has_threads && sweeps <= 1 => THREADED_LENGTH,
                    Role::Sweep => LENGTH_BY_RANK[rank.min(LENGTH_BY_RANK.len() - 1)],
                };
                for span in written_spans(statement, counter) {
                    if !wishes.contains(&(length, span.clone())) {
                        wishes.push((length, span));
                    }
                }
            }
        }
        // Windows go first, since the lengths of other loops often subtract them.
        wishes.sort_by_key(|&(length, _)| (length != WINDOW_LENGTH, -length));
        for (length, span) in &wishes {
            guesses.stretch(scop, span, *length, &mut is_settled);
        }
        guesses.derive(scop, &is_settled);
        guesses
    }

    pub fn value(&self, var: Var) -> i64 {
        if let Var::Param(ParamId(at)) = var { self.0.get(at).copied().unwrap_or(1) } else { 0 }
    }

    /// Replaces a parameter by its guess.
    pub fn substitute(&self, var: Var) -> Option<Affine> {
        var.is_param().then(|| self.value(var).into())
    }

    /// Raises one parameter until `span` is about `length`.
    fn stretch(&mut self, scop: &Scop, span: &Affine, length: i64, is_settled: &mut [bool]) {
        let params: Vec<_> =
            span.vars().into_iter().filter_map(|var| if let Var::Param(p) = var { Some(p) } else { None }).collect();
        for &param in &params {
            if is_settled[param.0] {
                continue;
            }
            let (mut low, mut high) = (1, length * 4096);
            let mut reach = |value| {
                self.0[param.0] = value;
                span.evaluate(&|var| self.value(var)) + 1
            };
            if reach(high) < length || reach(low) >= length {
                reach(1);
                continue;
            }
            while low < high {
                let middle = (low + high) / 2;
                if reach(middle) >= length { high = middle } else { low = middle + 1 }
            }
            let var = Var::Param(param);
            let limits = scop.context.upper_bounds(var).into_iter().filter_map(|limit| limit.as_constant());
            self.0[param.0] = limits.fold(low, i64::min);
            is_settled[param.0] = true;
        }
    }

    /// Gives the other parameters, such as strides, values that suit the lengths.
    fn derive(&mut self, scop: &Scop, is_settled: &[bool]) {
        let in_domains: Vec<_> = scop.statements.iter().flat_map(|statement| statement.domain.vars()).collect();
        for (at, param) in scop.params.iter().enumerate().filter(|&(at, _)| !is_settled[at]) {
            let value = |var| self.value(var);
            self.0[at] = match &param.source {
                Source::Product(a, b) => a.evaluate(&value).saturating_mul(b.evaluate(&value)).min(1 << 40),
                Source::Extremum(bound) => bound.evaluate(&value),
                _ if in_domains.contains(&Var::Param(ParamId(at))) => continue,
                _ => LENGTH_BY_RANK[2],
            };
        }
    }
}

/// Expressions over the parameters, each at least the counter's last value minus its first.
pub fn spans(statement: &Statement, counter: LoopId) -> Vec<Affine> {
    let var = Var::Iter(counter);
    let shadow = statement.domain.project(&|other| other == var || other.is_param());
    differences(&shadow.upper_bounds(var), &shadow.lower_bounds(var))
}

/// The spans between the bounds that the source states, leaving out those that follow from other loops' bounds.
fn written_spans(statement: &Statement, counter: LoopId) -> Vec<Affine> {
    let var = Var::Iter(counter);
    let shadow = statement.domain.project(&|other| other == var || other.is_param());
    let [lowers, uppers] = [Polyhedron::lower_bounds, Polyhedron::upper_bounds].map(|bounds| {
        let written: Vec<_> = bounds(&statement.domain, var).into_iter().filter(Affine::is_invariant).collect();
        if written.is_empty() { bounds(&shadow, var) } else { written }
    });
    differences(&uppers, &lowers)
}

pub fn differences(uppers: &[Affine], lowers: &[Affine]) -> Vec<Affine> {
    uppers.iter().flat_map(|upper| lowers.iter().map(move |lower| upper - lower)).collect()
}

enum Role {
    Sweep,
    Window,
    Repeat,
}

fn role(scop: &Scop, counter: LoopId) -> Role {
    let var = Var::Iter(counter);
    let mut role = Role::Repeat;
    for statement in &scop.statements {
        let Some(depth) = statement.loops.iter().position(|&own| own == counter) else { continue };
        let in_memory = statement.body.accesses().filter(|(_, access)| !scop[access.array].dims.is_empty());
        for subscript in in_memory
            .flat_map(|(_, access)| access.subscripts.iter().rev().take(scop[access.array].rank()))
            .filter(|s| s.coefficient(var) != 0)
        {
            let is_stored =
                statement.body.stores().any(|(_, access)| access.subscripts.iter().any(|s| s.mentions(var)));
            let slides = statement.loops[..depth].iter().any(|&outer| subscript.mentions(Var::Iter(outer)));
            if slides && !is_stored {
                return Role::Window;
            }
            role = Role::Sweep;
        }
    }
    role
}
