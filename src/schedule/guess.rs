//! Values for the sizes that are known only at run time: typical ones, and those of any other shape.

use std::cell::OnceCell;

use super::clips::{Clip, clips};
use crate::math::{Affine, LoopId, ParamId, Polyhedron, Var};
use crate::scop::{Array, Scop, Source, Statement};

/// Typical loop lengths by the number of dimensions of a nest's arrays, which together hold a million or so elements.
const LENGTH_BY_RANK: [i64; 6] = [4000, 4000, 1000, 123, 48, 20];
/// A lone sweep, for which threads are worth preparing though it may turn out too short for them.
const THREADED_LENGTH: i64 = 1 << 20;
/// A loop that slides over its neighbour's subscript, as a filter's taps do.
const WINDOW_LENGTH: i64 = 5;
/// A loop that moves no subscript, as time steps do.
const REPEAT_LENGTH: i64 = 100;

/// A loop over candidates of which the best picks a tally, as the centres of a clustering do, or over a span from a table.
const CHOICE_LENGTH: i64 = 12;
/// The outermost of some loops that threads share as one. They are collapsed because that one is short.
const SHARED_ROWS: i64 = 16;

/// The longest that loops of these kinds are taken to get, and how many times its typical length any other is.
const LONGEST_WINDOW: i64 = 40;
const LONGEST_REPEAT: i64 = 2000;
const LONGEST_SHARE: i64 = 24;
/// A value beyond this would overflow the products that follow from it.
const LARGEST_VALUE: i64 = 1 << 40;

/// A value for each parameter.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Guesses(Vec<i64>);

/// The sizes that a nest may have: the lengths of loops that can be chosen one by one.
pub struct Space {
    pub dimensions: Vec<Dimension>,
    clips: Vec<Clip>,
    uses: Uses,
}

/// What a model's statements say of its parameters. It takes a walk through them, so it is found once, and only on demand.
#[derive(Default)]
struct Uses {
    in_domains: OnceCell<Vec<Var>>,
    record_strides: OnceCell<Vec<(Var, i64)>>,
}

pub struct Dimension {
    /// Over the parameters.
    pub length: Affine,
    pub typical: i64,
    pub greatest: i64,
    /// The loop that it is the length of, and the parameter that is raised to reach a length.
    pub counter: LoopId,
    pub param: ParamId,
}

impl Dimension {
    /// Whether it counts time steps or the like, of which a caller often asks for just one.
    pub fn repeats(&self) -> bool {
        self.typical == REPEAT_LENGTH
    }

    /// What its parameter has more than its length, if that parameter is also the distance between some rows.
    pub fn pitch(&self, scop: &Scop) -> Option<i64> {
        let var = Var::Param(self.param);
        let is_stride = scop
            .arrays
            .iter()
            .flat_map(|array| &array.dims)
            .any(|dim| dim.stride.constant == 0 && dim.stride.vars() == [var]);
        (Affine::from(var) - &self.length).as_constant().filter(|margin| is_stride && margin.abs() <= LONGEST_WINDOW)
    }
}

impl Space {
    pub fn new(scop: &Scop, has_threads: bool) -> Self {
        let rank = scop.arrays.iter().map(Array::rank).fold(scop.trace.grid_rank, usize::max);
        let choices = scop.choosing_loops();
        let mut window_votes = vec![0; scop.params.len()];
        let mut wishes: Vec<(i64, i64, Affine, LoopId)> = Vec::new();
        let clips = clips(scop);
        let is_border = |span: &Affine| span.any_var(&|var| clips.iter().any(|clip| clip.borders.contains(&var)));
        for statement in scop.statements.iter().filter(|it| !it.loops.iter().any(|&own| scop.is_made_up(own))) {
            let sweeps = statement.loops.iter().filter(|&&counter| matches!(role(scop, counter), Role::Sweep)).count();
            for &counter in statement.loops.iter().filter(|&&counter| !is_block(scop, counter)) {
                let usual = LENGTH_BY_RANK[rank.min(LENGTH_BY_RANK.len() - 1)];
                let (typical, greatest) = match role(scop, counter) {
                    Role::Window => (WINDOW_LENGTH, if rank <= 1 { usual } else { LONGEST_WINDOW }),
                    Role::Sweep if choices.contains(&counter) => (CHOICE_LENGTH, usual),
                    Role::Sweep if is_shared_out(scop, counter) => (SHARED_ROWS, usual * LONGEST_SHARE),
                    _ if is_ragged(scop, statement, counter) => (CHOICE_LENGTH, LONGEST_WINDOW),
                    Role::Repeat => (REPEAT_LENGTH, LONGEST_REPEAT),
                    Role::Sweep if rank <= 1 && sweeps <= 1 => {
                        (if has_threads { THREADED_LENGTH } else { usual }, 4 * THREADED_LENGTH)
                    }
                    Role::Sweep => (usual, usual * LONGEST_SHARE),
                };
                for length in
                    written_spans(statement, counter).into_iter().filter(|span| !is_border(span)).map(|span| span + 1)
                {
                    if let [Var::Param(only)] = length.vars()[..] {
                        window_votes[only.0] += if typical == WINDOW_LENGTH { 1 } else { -1 };
                    }
                    if !wishes.iter().any(|wish| (wish.0, &wish.2) == (typical, &length)) {
                        wishes.push((typical, greatest, length, counter));
                    }
                }
            }
        }
        // Windows go first, since the lengths of other loops often subtract them.
        wishes.sort_by_key(|&(typical, ..)| (typical != WINDOW_LENGTH, -typical));
        let swept: Vec<_> =
            wishes.iter().filter(|wish| wish.0 != WINDOW_LENGTH).flat_map(|wish| wish.2.vars()).collect();
        let (mut guesses, mut dimensions) = (Guesses(vec![1; scop.params.len()]), Vec::<Dimension>::new());
        for (typical, greatest, length, counter) in wishes {
            for param in
                length.vars().into_iter().filter_map(|var| if let Var::Param(p) = var { Some(p) } else { None })
            {
                let dimension = Dimension { length: length.clone(), typical, greatest, counter, param };
                // The borders of a nest may use a long size as a window, or the reverse, so the most uses decide.
                let is_free =
                    typical != WINDOW_LENGTH || window_votes[param.0] > 0 || !swept.contains(&Var::Param(param));
                if is_free
                    && dimensions.iter().all(|known| known.param != param)
                    && guesses.stretch(scop, &dimension, typical)
                {
                    dimensions.push(dimension);
                }
            }
        }
        Self { dimensions, clips, uses: Uses::default() }
    }

    pub fn typical(&self) -> Vec<i64> {
        self.dimensions.iter().map(|dimension| dimension.typical).collect()
    }

    /// Values at which the dimensions have these lengths, as far as they can.
    pub fn at(&self, scop: &Scop, lengths: &[i64]) -> Guesses {
        let mut guesses = Guesses(vec![1; scop.params.len()]);
        self.dimensions
            .iter()
            .zip(lengths)
            .for_each(|(dimension, &length)| _ = guesses.stretch(scop, dimension, length));
        self.with_values(scop, guesses, &[])
    }

    /// Changes some values, and those that follow from them.
    pub fn with_values(&self, scop: &Scop, mut guesses: Guesses, values: &[(ParamId, i64)]) -> Guesses {
        values.iter().for_each(|&(param, value)| guesses.0[param.0] = value.min(LARGEST_VALUE));
        let chosen = self.dimensions.iter().map(|dimension| dimension.param).chain(values.iter().map(|it| it.0));
        let mut chosen: Vec<_> = chosen.collect();
        for Clip { size, fitting, .. } in &self.clips {
            if !chosen.contains(size) {
                guesses.0[size.0] = fitting.evaluate(&|var| guesses.value(var)).clamp(1, LARGEST_VALUE);
                chosen.push(*size);
            }
        }
        guesses.fit_dividends(scop, &mut chosen);
        guesses.derive(scop, &self.uses, 0, &chosen);
        guesses
    }

    /// Whether a parameter's value is chosen, and no guess.
    pub fn decides(&self, var: Var) -> bool {
        self.dimensions.iter().any(|dimension| var == Var::Param(dimension.param))
    }

    pub fn lengths(&self, guesses: &Guesses) -> Vec<i64> {
        self.dimensions.iter().map(|dimension| dimension.length.evaluate(&|var| guesses.value(var))).collect()
    }
}

impl Guesses {
    /// At the typical lengths.
    pub fn new(scop: &Scop, has_threads: bool) -> Self {
        let space = Space::new(scop, has_threads);
        space.at(scop, &space.typical())
    }

    /// With the parameters that later stages have added to a model.
    pub fn extended(&self, scop: &Scop) -> Self {
        let mut all = self.clone();
        all.0.resize(scop.params.len().max(self.0.len()), 1);
        all.derive(scop, &Uses::default(), self.0.len(), &[]);
        all
    }

    pub fn value(&self, var: Var) -> i64 {
        if let Var::Param(ParamId(at)) = var { self.0.get(at).copied().unwrap_or(1) } else { 0 }
    }

    /// Replaces a parameter by its guess.
    pub fn substitute(&self, var: Var) -> Option<Affine> {
        var.is_param().then(|| self.value(var).into())
    }

    /// Raises a dimension's parameter from 1 until it has about this length. Returns whether that was needed and possible.
    fn stretch(&mut self, scop: &Scop, Dimension { length, param, .. }: &Dimension, wanted: i64) -> bool {
        let (mut low, mut high) = (1, wanted * 4096);
        let slope = length.slope(Var::Param(*param));
        let mut reach = |value| {
            self.0[param.0] = value;
            length.evaluate(&|var| self.value(var))
        };
        if reach(high) < wanted || reach(low) >= wanted {
            reach(1);
            return false;
        }
        if let Some(slope) = slope {
            low = high.min((wanted.saturating_sub(reach(low)) - 1) / slope + 2);
            high = low;
        }
        while low < high {
            let middle = (low + high) / 2;
            if reach(middle) >= wanted { high = middle } else { low = middle + 1 }
        }
        let [leasts, mosts] = [Polyhedron::lower_bounds, Polyhedron::upper_bounds]
            .map(|bounds| bounds(&scop.context, Var::Param(*param)).into_iter().filter_map(|it| it.as_constant()));
        self.0[param.0] = mosts.fold(leasts.fold(low, i64::max).min(LARGEST_VALUE), i64::min);
        true
    }

    /// A guess for a stride or a place, which the chosen sizes may limit.
    fn within_context(&self, scop: &Scop, var: Var, chosen: &[ParamId]) -> i64 {
        let is_open = |other| !matches!(other, Var::Param(param) if chosen.contains(&param));
        let limits = scop.context.upper_bounds(var).into_iter().filter(|most| !most.any_var(&is_open));
        limits.map(|most| most.evaluate(&|var| self.value(var))).fold(LENGTH_BY_RANK[2], i64::min)
    }

    /// Where a loop's length is a quotient, as the number of groups in a row is, chooses the size that is divided to suit it.
    fn fit_dividends(&mut self, scop: &Scop, chosen: &mut Vec<ParamId>) {
        // A divisor may be a dividend too, of a quotient that is derived later.
        for (at, param) in scop.params.iter().enumerate().rev() {
            let (Source::Quotient(dividend, divisor) | Source::Floor(dividend, divisor)) = &param.source else {
                continue;
            };
            let is_open = |var: &Var| !matches!(var, Var::Param(own) if chosen.contains(own));
            let [Var::Param(size)] = dividend.vars().into_iter().filter(is_open).collect::<Vec<_>>()[..] else {
                continue;
            };
            if chosen.contains(&ParamId(at))
                && !divisor.vars().iter().any(is_open)
                && dividend.slope(Var::Param(size)) == Some(1)
            {
                let [rest, divisor] =
                    [&(dividend - Var::Param(size)), divisor].map(|it| it.evaluate(&|var| self.value(var)));
                let spare = if matches!(param.source, Source::Floor(..)) && rest == -1 { divisor - 1 } else { 0 };
                self.0[size.0] =
                    (self.0[at].saturating_mul(divisor).min(LARGEST_VALUE) + spare - rest).clamp(1, LARGEST_VALUE);
                chosen.push(size);
            }
        }
    }

    /// Gives the parameters from `first` on, such as strides, values that suit the `chosen` ones.
    fn derive(&mut self, scop: &Scop, uses: &Uses, first: usize, chosen: &[ParamId]) {
        let is_in_domain = |at| {
            let all = || scop.statements.iter().flat_map(|statement| statement.domain.vars()).collect::<Vec<_>>();
            uses.in_domains.get_or_init(all).contains(&Var::Param(ParamId(at)))
        };
        let of_record = |at| {
            let mut all = uses.record_strides.get_or_init(|| scop.likely_record_strides()).iter();
            all.find(|(var, _)| *var == Var::Param(ParamId(at))).map(|&(_, likely)| likely)
        };
        for (at, param) in scop.params.iter().enumerate().skip(first).filter(|&(at, _)| !chosen.contains(&ParamId(at)))
        {
            let value = |var| self.value(var);
            self.0[at] = match &param.source {
                Source::Product(a, b) => a.evaluate(&value).saturating_mul(b.evaluate(&value)).min(LARGEST_VALUE),
                Source::Extremum(bound) => bound.evaluate(&value),
                _ if is_in_domain(at) => {
                    let limits = scop.context.lower_bounds(Var::Param(ParamId(at))).into_iter();
                    let is_holder = |limit: &Affine| {
                        limit.terms().iter().all(|&(_, factor)| factor > 0) && !limit.terms().is_empty()
                    };
                    limits.filter(is_holder).map(|least| least.evaluate(&value)).fold(self.0[at], i64::max)
                }
                Source::Quotient(a, b)
                    if a.vars().iter().all(|var| matches!(var, Var::Param(it) if chosen.contains(it))) =>
                {
                    (a.evaluate(&value) / b.evaluate(&value).max(1)).max(1)
                }
                _ => of_record(at).unwrap_or_else(|| self.within_context(scop, Var::Param(ParamId(at)), chosen)),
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

/// Whether a loop covers a block of constant length at a given place. Its other bounds then only cut that block.
fn is_block(scop: &Scop, counter: LoopId) -> bool {
    let var = Var::Iter(counter);
    scop.statements.iter().any(|Statement { domain, .. }| {
        let given = |ends: Vec<Affine>| {
            ends.into_iter().filter(|end| end.is_invariant() && end.as_constant().is_none()).collect::<Vec<_>>()
        };
        let spans = differences(&given(domain.upper_bounds(var)), &given(domain.lower_bounds(var)));
        spans.iter().any(|span| span.as_constant().is_some_and(|span| span > WINDOW_LENGTH))
    })
}

/// Whether it is the outermost digit of a collapsed loop that starts at a given position, as a thread's share does.
fn is_shared_out(scop: &Scop, counter: LoopId) -> bool {
    let mut collapsed = scop.trace.starts.iter().filter(|it| it.outer.first().is_some_and(|digit| digit.0 == counter));
    collapsed.any(|start| start.pieces.iter().any(|(_, first)| first.as_constant().is_none()))
}

fn is_ragged(scop: &Scop, statement: &Statement, counter: LoopId) -> bool {
    let ends = statement.domain.upper_bounds(Var::Iter(counter));
    scop.greatest_lengths().any(|(length, _)| ends.iter().any(|end| end.mentions(Var::Param(length))))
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
