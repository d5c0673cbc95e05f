//! Gives each nest of a region its verdict, and tells that in remarks.

use super::nest::{Proposal, Refusal, Stages};
use crate::isl::Solver;
use crate::llvm::{Loop, RemarkKind};
use crate::report::{Account, Fate, Graph, Verdict};
use crate::schedule::describe::{Cause, line_of};
use crate::schedule::{self, Tree};
use crate::scop::Scop;
use crate::selection;

impl Stages<'_> {
    pub fn verdicts(&self, nests: &[Loop], result: Result<&Proposal, &Refusal>, graph: Graph) -> Vec<Verdict> {
        let (mut own, listings) = result.map_or_else(|refusal| (left_alone(refusal), Vec::new()), transformed);
        own.graph = graph;
        let function = self.analyses.function();
        let (kind, name) =
            if result.is_ok() { (RemarkKind::Passed, c"Transformed") } else { (RemarkKind::Missed, c"LeftAlone") };
        let checks =
            (!own.account.guard.is_empty()).then(|| format!("the guard checks that {}", own.account.guard.join("; ")));
        let steps = (!own.account.steps.is_empty()).then(|| format!("steps: {}", own.account.steps.join("; ")));
        let mut details: Vec<_> = steps.into_iter().chain(own.notes.clone()).chain(checks).chain(listings).collect();

        let mut verdicts = Vec::new();
        for &nest in nests {
            let location = nest.location();
            self.analyses.remark(kind, name, location, nest.header(), &own.summary);
            for detail in details.drain(..) {
                self.analyses.remark(RemarkKind::Analysis, c"Plan", location, nest.header(), &detail);
            }
            let first =
                line_of(nests[0].location()).map_or_else(|| "before it".into(), |line| format!("at line {line}"));
            let notes = vec![format!("it is part of one region with the nest {first}")];
            let next = Verdict { verdict: own.verdict, summary: own.summary.clone(), notes, ..Verdict::default() };
            verdicts.push(Verdict {
                function: selection::source_name(function),
                symbol: function.name(),
                file: location.map(|at| at.file()),
                line: location.map(|at| at.line()),
                column: location.map(|at| at.column()).filter(|&column| column != 0),
                depth: std::iter::successors(nest.parent(), |outer| outer.parent()).count(),
                ..std::mem::replace(&mut own, next)
            });
        }
        verdicts
    }

    /// The graph of a model in a tree's order, or else in the source's.
    pub fn graph(&self, scop: &Scop, tree: Option<&Tree>) -> Graph {
        let dependences = schedule::dependences(scop, &Solver::new(self.options.budget)).unwrap_or_default();
        Graph::new(scop, &dependences, tree.unwrap_or(&Tree::of_source(scop)))
    }
}

fn left_alone(Refusal { cause: Cause { reason, line, advice }, notes, .. }: &Refusal) -> Verdict {
    Verdict {
        verdict: Fate::LeftAlone,
        summary: format!(
            "left alone: {reason}{}",
            advice.as_ref().map(|advice| format!("; {advice}")).unwrap_or_default()
        ),
        reason: Some(reason.clone()),
        cause_line: *line,
        advice: advice.clone(),
        notes: notes.clone(),
        ..Verdict::default()
    }
}

/// The verdict, and the listings for `-Rpass-analysis`.
fn transformed(Proposal { schedule, plan, guard, gain, origin }: &Proposal) -> (Verdict, Vec<String>) {
    let account = Account::new(schedule, plan, guard, *gain, origin.as_deref());
    let listings = vec![
        format!("model:\n{}", schedule.program.scop),
        format!("loops:\n{}", account.loops.as_deref().unwrap_or_default()),
        format!("vector plan:\n{plan}"),
    ];
    let setback = schedule.note.iter().map(|setback| format!("a better order may exist, but {setback}"));
    let verdict = Verdict {
        verdict: Fate::Transformed,
        summary: format!("transformed: {}", account.brief(schedule, plan, origin.is_some())),
        notes: plan.notes().iter().cloned().chain(setback).collect(),
        account,
        ..Verdict::default()
    };
    (verdict, listings)
}
