//! Decides which nests a profile times, where they start and end, and what it records about them.

use super::nest::Proposal;
use super::walk::Walk;
use crate::llvm::{Block, Loop, Value};
use crate::math::{ParamId, Var};
use crate::profile::{Description, Probe, Source};
use crate::report::{Picture, Verdict};
use crate::scop::{self, Scop};

const MOST_SIZES: usize = 8;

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
        let checks = checks.take();
        let (entry, blocks, exit) = match proposal {
            Some(proposal) => {
                let region = proposal.main().schedule.program.scop.region.map(|it| analyses.handles.block(it));
                (region.entry, region.blocks, Some(region.exit))
            }
            None if self.is_part_of_parent(nests[0]) => return,
            None => match nests[0].preheader() {
                Some(preheader) => (preheader, nests[0].blocks(), None),
                None => return,
            },
        };
        let mut exits = Vec::from_iter(exit);
        for next in blocks.iter().chain([&entry]).flat_map(|block| block.successors()) {
            exits.extend((!blocks.contains(&next) && !exits.contains(&next)).then_some(next));
        }
        let (names, sizes) = model.map(|scop| self.sizes(scop, entry)).unwrap_or_default().into_iter().unzip();
        let description = Description {
            verdict: verdict.clone(),
            module: analyses.function().source_file(),
            label: self.heading(nests).labels[0].to_string(),
            source: source(nests),
            picture,
            checks,
            sizes: names,
        };
        self.regions.probes.push(Probe { description, entry, exits, sizes });
    }

    /// A lone innermost loop is often too brief to count, and its time is about that of the loop around it.
    fn is_part_of_parent(&self, nest: Loop) -> bool {
        let inside = |outer| self.stages.analyses.inner_loops(Some(outer));
        inside(nest).is_empty() && nest.parent().is_some_and(|parent| inside(parent).len() == 1)
    }

    /// The integers that the loops' bounds are made of, as far as they exist before the nest.
    fn sizes(&self, scop: &Scop, entry: Block) -> Vec<(String, (Value, bool))> {
        let analyses = self.stages.analyses;
        let params =
            |vars: Vec<Var>| vars.into_iter().filter_map(|var| if let Var::Param(it) = var { Some(it) } else { None });
        let mut pending: Vec<ParamId> = scop.statements.iter().flat_map(|it| params(it.domain.vars())).collect();
        let mut is_signed = vec![None; scop.params.len()];
        pending.iter().for_each(|param| is_signed[param.0] = Some(true));
        while let Some(param) = pending.pop() {
            let (parts, signed): (Vec<_>, _) = match &scop[param].source {
                scop::Source::Extended { of, signed } => (vec![*of], *signed),
                scop::Source::Computed { operands, .. } => (operands.clone(), true),
                scop::Source::Extremum(bound) => {
                    (bound.parts().into_iter().flat_map(|it| params(it.vars())).collect(), true)
                }
                scop::Source::Product(a, b) | scop::Source::Quotient(a, b) | scop::Source::Floor(a, b) => {
                    (params(a.vars()).chain(params(b.vars())).collect(), true)
                }
                _ => continue,
            };
            pending.extend(parts.into_iter().filter(|part| is_signed[part.0].replace(signed).is_none()));
        }
        let size = |(param, is_signed): (&scop::Param, Option<bool>)| {
            let scop::Source::Outside(value) = param.source else { return None };
            let value = analyses.handles.value(value);
            let is_there = value != entry.terminator() && value.block().is_none_or(|it| analyses.dominates(it, entry));
            let is_number = value.ty().int_bits().is_some_and(|bits| bits > 1) && !value.is_constant();
            (is_there && is_number).then_some((param.name.clone(), (value, is_signed?)))
        };
        scop.params.iter().zip(is_signed).filter_map(size).take(MOST_SIZES).collect()
    }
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
