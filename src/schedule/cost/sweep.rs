//! Groups the accesses of some sites by the elements that they go over. The sizes play no part in that.

use std::cell::OnceCell;
use std::ops::Range;

use super::Model;
use super::site::Site;
use crate::scop::{ArrayId, NodeId};

/// Constant offsets further apart than this belong to separate parts of an array, not to one stencil.
const WIDEST_STENCIL: i64 = 16;

/// Accesses that sweep over about the same elements.
pub struct Sweep {
    pub array: ArrayId,
    pub offsets: Vec<(i64, i64)>,
    /// Each by the place of its site.
    pub members: Vec<(usize, NodeId)>,
    pub is_written: bool,
}

/// The sweeps of sites that share some bands.
pub struct Sweeps {
    pub all: Vec<Sweep>,
    pub shared: usize,
    inner: OnceCell<Vec<(Range<usize>, Sweeps)>>,
}

impl Sweeps {
    pub fn of(model: &Model, sites: &[Site], shared: usize) -> Self {
        let slopes = |(at, node): (usize, NodeId)| &sites[at].slopes[node.0][..shared.min(sites[at].path.len())];
        let mut all: Vec<Sweep> = Vec::new();
        for (at, site) in sites.iter().enumerate() {
            for (node, access) in site.body.accesses() {
                if model.scop[access.array].dims.is_empty() && access.subscripts.is_empty() {
                    continue;
                }
                let offsets = access.subscripts.iter().map(|subscript| subscript.constant);
                let is_alike = |sweep: &Sweep| {
                    let mut pairs = sweep.offsets.iter().zip(offsets.clone());
                    sweep.array == access.array
                        && slopes(sweep.members[0]) == slopes((at, node))
                        && pairs.all(|(known, new)| (known.0 - new).abs() <= WIDEST_STENCIL)
                };
                let known = all.iter().position(is_alike).unwrap_or_else(|| {
                    let offsets = offsets.clone().map(|offset| (offset, offset)).collect();
                    all.push(Sweep { array: access.array, offsets, members: Vec::new(), is_written: false });
                    all.len() - 1
                });
                let sweep = &mut all[known];
                for (range, new) in sweep.offsets.iter_mut().zip(offsets) {
                    *range = (range.0.min(new), range.1.max(new));
                }
                sweep.is_written |= site.body[node].is_store();
                if !sweep.members.iter().any(|&(other, own)| other == at && site.slopes[own.0] == site.slopes[node.0]) {
                    sweep.members.push((at, node));
                }
            }
        }
        Self { all, shared, inner: OnceCell::new() }
    }

    /// For each run of its `sites` that share one band more, or that have no more.
    pub fn inner(&self, model: &Model, sites: &[Site]) -> &[(Range<usize>, Self)] {
        self.inner.get_or_init(|| {
            let (coord, mut end) = (|site: &Site| site.path.get(self.shared).map(|band| band.coord), 0);
            let of_run = |run: &[Site]| {
                end += run.len();
                (end - run.len()..end, Self::of(model, run, self.shared + usize::from(coord(&run[0]).is_some())))
            };
            sites.chunk_by(|a, b| coord(a) == coord(b)).map(of_run).collect()
        })
    }
}
