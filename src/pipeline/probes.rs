//! Decides which nests a profile times, where they start and end, and what it records about them.

use std::sync::Once;

use super::nest::Proposal;
use super::walk::Walk;
use crate::isl::Solver;
use crate::llvm::{Analyses, Block, Loop, Opcode, Value};
use crate::options::Options;
use crate::panics::guarded;
use crate::profile::{self, Description, Probe, Sizes, Source};
use crate::report::{Picture, Verdict};
use crate::scop::Scop;
use crate::selection::source_name;

/// Says why a function with loops gets no probes. The cause is mostly that of its whole file, so once is enough.
pub fn warn_if_unfit(analyses: &Analyses, options: &Options) {
    static WARNED: Once = Once::new();
    if let Some(cause) = options.profile.then(|| profile::obstacle(analyses)).flatten() {
        let function = source_name(analyses.function());
        WARNED.call_once(|| eprintln!("polynest: warning: --profile leaves out {function} and its like: {cause}"));
    }
}

impl Walk<'_> {
    /// Follows each verdict at once, since it takes the checks of all code since the last one.
    pub fn add_probe(
        &mut self,
        nests: &[Loop],
        verdict: &Verdict,
        model: Option<&Scop>,
        proposal: Option<&Proposal>,
        picture: Option<Picture>,
    ) {
        let (analyses, Some(checks)) = (self.stages.analyses, self.stages.checks.as_ref()) else { return };
        let (checks, trial) = (checks.take(), self.entry.take());
        let contested = model.filter(|_| trial.as_ref().is_some_and(|trial| trial.lineup.is_some()));
        let (entry, blocks, exit) = match proposal.map(|it| &it.main().schedule.program.scop).or(contested) {
            Some(replaced) => {
                let region = replaced.region.map(|it| analyses.handles.block(it));
                (region.entry, region.blocks, Some(region.exit))
            }
            None if self.is_part_of_parent(nests[0]) => return,
            None => match nests[0].preheader() {
                Some(preheader) => (preheader, nests[0].blocks(), None),
                None => return,
            },
        };
        let mut exits = exits_of(&blocks, &[entry]);
        exits.extend(exit.filter(|exit| !exits.contains(exit)));
        let solver = Solver::new(self.stages.options.budget);
        let sizes = model.and_then(|scop| guarded(|| Sizes::of(analyses, scop, entry, &solver)).ok()?);
        let batch_ends = self.closed_loop_around(entry).map(|outer| exits_of(&outer.blocks(), &[]));
        let description = Description {
            verdict: verdict.clone(),
            module: analyses.function().source_file(),
            label: self.heading(nests).labels[0].to_string(),
            source: source(nests),
            picture,
            checks,
            sizes: sizes.as_ref().map(Sizes::names).unwrap_or_default(),
            entry: trial,
        };
        self.regions.findings.sources.extend(self.round.and_then(|_| self.main_source(nests[0])));
        self.regions.probes.push(Probe { description, entry, exits, batch_ends, sizes });
    }

    /// A lone innermost loop is often too brief to count, and its time is about that of the loop around it.
    fn is_part_of_parent(&self, nest: Loop) -> bool {
        let inside = |outer| self.stages.analyses.inner_loops(Some(outer));
        inside(nest).is_empty() && nest.parent().is_some_and(|parent| inside(parent).len() == 1)
    }

    /// The outermost loop around a block that is sure to be left through one of its exits, by this process alone.
    fn closed_loop_around(&self, block: Block) -> Option<Loop> {
        let may_stray = |at: Value| {
            let effects = (at.is(Opcode::LLVMCall) || at.is(Opcode::LLVMInvoke)).then(|| at.call_effects());
            effects.is_some_and(|effects| effects.may_not_return || effects.pinned)
        };
        let around = std::iter::successors(self.stages.analyses.loop_of(block), |inner| inner.parent());
        around.take_while(|outer| !outer.blocks().into_iter().flat_map(Block::instructions).any(may_stray)).last()
    }
}

/// Where some blocks, or those that lead into them, go on to.
fn exits_of(blocks: &[Block], entries: &[Block]) -> Vec<Block> {
    let mut exits = Vec::new();
    for next in blocks.iter().chain(entries).flat_map(|block| block.successors()) {
        exits.extend((!blocks.contains(&next) && !exits.contains(&next)).then_some(next));
    }
    exits
}

/// From the first loop's line to the last one that their instructions have in the same call of the same function.
fn source(nests: &[Loop]) -> Option<Source> {
    let start = nests[0].location()?.in_users_code()?;
    let instructions = nests.iter().flat_map(|nest| nest.blocks()).flat_map(Block::instructions);
    let own =
        instructions.filter_map(|it| it.location()?.with_callers().find(|at| at.inlined_at() == start.inlined_at()));
    let last = own.filter(|at| at.file() == start.file()).map(|at| at.line()).fold(start.line(), u32::max);
    Source::read(start.path(), start.line(), last)
}
