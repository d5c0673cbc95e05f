//! Rough cycles for a tree, by which the search ranks its drafts, from its arithmetic, its dependence chains and its memory traffic, at the machine's prices.
//!
//! Costs are for the whole region, so those of separate subtrees add up.

mod block;
mod chain;
mod scratch;
mod site;
mod size;
mod slope;
mod sweep;
mod traffic;

use super::guess::Guesses;
use super::tree::{Band, Tree};
use super::workers;
use crate::machine::Prices;
use crate::scop::Scop;
use crate::target::Target;
pub use scratch::Scratch;
use site::Site;
pub use site::spacing;
pub use size::fixed_cycles;
use sweep::Sweeps;

/// A loop that becomes one side of a wavefront is cut into this many tiles.
pub const WAVEFRONT_TILES: f64 = 12.0;
/// A cache loses a working set by degrees as that outgrows it, so an estimate is the mean for two capacities.
const STRETCHES: [f64; 2] = [1.0, 1.8];
/// Drafts are ranked for this many threads. A script that gains from them gains from more.
const FEWEST_THREADS: f64 = 2.0;

#[derive(Clone, Copy)]
pub struct Model<'a> {
    pub scop: &'a Scop,
    pub target: &'a Target,
    pub guesses: &'a Guesses,
    /// Whether loops that could run in parallel are costed as if they did.
    pub has_threads: bool,
    /// Whether the nest runs once, so that its code comes from memory and its scratch has no pages yet.
    pub is_cold: bool,
}

impl<'a> Model<'a> {
    pub fn new(scop: &'a Scop, target: &'a Target, guesses: &'a Guesses) -> Self {
        Self { scop, target, guesses, has_threads: false, is_cold: false }
    }

    fn prices(&self) -> &Prices {
        &self.target.prices
    }

    pub fn cycles(&self, tree: &Tree, enclosing: &[Band]) -> f64 {
        self.cycles_of(&Site::all(self, tree, enclosing))
    }

    /// For a whole tree that was measured at other sizes.
    pub fn resized_cycles(&self, tree: &Tree) -> f64 {
        let mut sites = Site::all(self, tree, &[]);
        sites.iter_mut().for_each(|site| site.resize(site.shape.at(self.guesses)));
        self.cycles_of(&sites)
    }

    /// The traffic alone of such a tree, at each of some sizes.
    pub fn traffic(&self, tree: &Tree, sizes: &[Guesses]) -> Vec<f64> {
        let mut sites = Site::all(self, tree, &[]);
        let first_alike = |site: &Site| sites.iter().position(|other| other.shape.has_instances_of(&site.shape));
        let alike: Vec<_> = sites.iter().filter_map(first_alike).collect();
        let sweeps = &Sweeps::of(self, &sites, 0);
        let at_size = |guesses| {
            for (at, &first) in alike.iter().enumerate() {
                let shape = if first < at { sites[first].shape.clone() } else { sites[at].shape.at(guesses) };
                sites[at].resize(shape);
            }
            let all = &traffic::cycles(&Model { guesses, ..*self }, &sites, sweeps, STRETCHES);
            let each = (0..STRETCHES.len()).flat_map(|stretch| all.iter().map(move |own| own[stretch]));
            each.sum::<f64>() / STRETCHES.len() as f64
        };
        sizes.iter().map(at_size).collect()
    }

    fn cycles_of(&self, sites: &[Site]) -> f64 {
        let traffic = traffic::cycles(self, sites, &Sweeps::of(self, sites, 0), [1.0]).into_flattened();
        let mut next = 0;
        let blocks = sites.chunk_by(|a, b| a.block == b.block).map(|block| {
            let moving: f64 = traffic[next..next + block.len()].iter().sum();
            next += block.len();
            let computing = block::cycles(self, block, sites);
            let serial = self.prices().overlapped(computing, moving);
            let has_threads = self.has_threads && block.iter().all(|site| workers::may_run(site.body));
            if has_threads { threaded(self, &block[0], serial) } else { serial }
        });
        blocks.sum()
    }

    /// Starting and joining the threads of one parallel loop.
    pub fn fork_cycles(&self) -> f64 {
        self.prices().family.overheads.fork
    }

    /// The cycles of one execution of a band, on one thread, and its number of iterations.
    pub fn band_size(&self, band: &Tree, enclosing: &[Band]) -> (f64, f64) {
        let serial = Model { has_threads: false, ..*self };
        let sites = Site::all(&serial, band, enclosing);
        let Some(main) = sites.iter().max_by(|a, b| a.shape.count.total_cmp(&b.shape.count)) else { return (0.0, 0.0) };
        let executions = (main.shape.count / main.instances(enclosing.len())).max(1.0);
        (serial.cycles(band, enclosing) / executions, main.trips(enclosing.len()))
    }
}

/// The cycles of a block if the best of the independent loops around it ran on threads.
fn threaded(model: &Model, site: &Site, serial: f64) -> f64 {
    let (gain, fork) = (FEWEST_THREADS * model.prices().family.overheads.thread_efficiency, model.fork_cycles());
    let options = (0..site.path.len()).filter(|&depth| site.path[depth].is_independent).map(|depth| {
        let forks = site.shape.count / site.instances(depth);
        serial / gain.min(site.trips(depth)) + forks * fork
    });
    let fronts = (1..site.path.len()).filter(|&depth| site.path[depth].is_permutable).map(|depth| {
        // Threads idle while a wavefront fills and drains.
        let (down, across) = (site.trips(depth - 1), site.trips(depth).min(WAVEFRONT_TILES));
        let forks = site.shape.count / site.instances(depth - 1) * (down + across);
        serial / gain * (1.0 + 1.0 / down.min(across)) + forks * fork
    });
    options.chain(fronts).fold(serial, f64::min)
}
