//! The sizes that clip a sliding window at the borders of its image.
//!
//! The number of outputs is computed from such a size before the nest, so the model does not see that the two agree. Guessed
//! apart, they would make a nest that is nearly all border.

use crate::math::{Affine, Constraint, ParamId, Var};
use crate::scop::{Scop, Statement};

pub struct Clip {
    pub size: ParamId,
    /// Over other parameters: the size at which about as many windows are cut short as a window has taps. That is so
    /// where there is an output for each stride of the image.
    pub fitting: Affine,
    /// The size and the margins, none of which is the length of a loop.
    pub borders: Vec<Var>,
}

pub fn clips(scop: &Scop) -> Vec<Clip> {
    let mut clips: Vec<Clip> = Vec::new();
    for statement in &scop.statements {
        for clip in statement.domain.constraints().iter().filter_map(|upper| clip(statement, upper)) {
            clips.extend(clips.iter().all(|known| known.size != clip.size).then_some(clip));
        }
    }
    clips
}

/// For the second half of `0 <= x * stride + dx - margin < size`.
fn clip(Statement { domain, .. }: &Statement, upper: &Constraint) -> Option<Clip> {
    let room = upper.expression();
    let counters: Vec<_> = room.vars().into_iter().filter(|var| !var.is_param()).collect();
    (counters.len() == 2 && counters.iter().all(|&counter| room.slope(counter).is_some_and(|by| by < 0)))
        .then_some(())?;
    let sums = domain.constraints().iter().map(|lower| lower.expression() + room);
    let Var::Param(size) = sums.filter(Affine::is_invariant).find_map(|sum| (&sum - sum.constant).as_var())? else {
        return None;
    };
    let (mut corner, mut borders) = (room.clone(), room.vars());
    for (counter, is_tap) in counters.into_iter().zip([false, true]) {
        let last = domain.upper_bounds(counter).into_iter().find(Affine::is_invariant)?;
        borders.retain(|&var| var.is_param() && !last.mentions(var));
        let first = domain.lower_bounds(counter).into_iter().find(Affine::is_invariant).filter(|_| is_tap);
        corner = corner.substitute(counter, &first.map_or(last, |first| first + 2));
    }
    let is_free = borders.contains(&Var::Param(size)) && room.slope(Var::Param(size)) == Some(1);
    is_free.then(|| Clip { size, fitting: Affine::from(Var::Param(size)) - corner - 1, borders })
}
