//! Gives each nest of a region its verdict, and tells that in remarks.

use std::ffi::CStr;

use super::labels::loop_count;
use super::nest::{Build, Proposal, Refusal, Stages};
use crate::dispatch::Instructions;
use crate::isl::Solver;
use crate::llvm::{Analyses, Block, DebugLocation, Loop, RemarkKind};
use crate::plain::Location;
use crate::report::{Account, Fate, Graph, Picture, Verdict, listed, vectorized_loops};
use crate::scaffold::control::GENERATED_LOOP;
use crate::schedule::words::line_of;
use crate::schedule::{self, Cause, Tree};
use crate::scop::Scop;
use crate::vectorize::Note;
use crate::{markers, selection};

pub struct Remark {
    kind: RemarkKind,
    name: &'static CStr,
    location: Option<DebugLocation>,
    header: Block,
    pub text: String,
}

impl Remark {
    pub fn tell(&self, analyses: &Analyses) {
        analyses.remark(self.kind, self.name, self.location, self.header, &self.text);
    }
}

impl Stages<'_> {
    pub fn verdicts(
        &self,
        nests: &[Loop],
        result: Result<&Proposal, &Refusal>,
        graph: Graph,
        remarks: &mut Vec<Remark>,
    ) -> Vec<Verdict> {
        let (mut own, mut listings) = result.map_or_else(|refusal| (left_alone(refusal), Vec::new()), transformed);
        listings.extend(result.ok().map(|proposal| self.baseline(&proposal.main().schedule.model)));
        own.graph = graph;
        if result.is_ok_and(|proposal| proposal.origin.is_none()) && markers::is_forced(nests[0]) {
            own.notes.push("the source marks it with polynest_force".into());
        }
        self.placed(nests, own, listings, remarks)
    }

    /// Gives a region's verdict to each of its nests.
    pub fn placed(
        &self,
        nests: &[Loop],
        mut own: Verdict,
        listings: Vec<String>,
        remarks: &mut Vec<Remark>,
    ) -> Vec<Verdict> {
        let copies = self.copies(nests[0]);
        let partial_copy = !self.fuller_copies(nests[0]).is_empty();
        let versions = copies
            .iter()
            .filter(|&&copy| loop_count(self.analyses, copy) == loop_count(self.analyses, nests[0]))
            .count();
        if partial_copy {
            own.summary = own.summary.replacen(": ", ", in LLVM's copy with fewer inner loops: ", 1);
        } else if versions > 1 {
            own.notes.push(format!("the compiler has made {versions} copies of this nest, and each has its verdict"));
        }
        let function = self.analyses.function();
        let (kind, name) = if own.verdict == Fate::Transformed {
            (RemarkKind::Passed, c"Transformed")
        } else {
            (RemarkKind::Missed, c"LeftAlone")
        };
        let checks =
            (!own.account.guard.is_empty()).then(|| format!("the guard checks that {}", own.account.guard.join("; ")));
        let steps = (!own.account.steps.is_empty()).then(|| format!("steps: {}", own.account.steps.join("; ")));
        let mut details: Vec<_> = steps.into_iter().chain(own.notes.clone()).chain(checks).chain(listings).collect();

        let mut verdicts = Vec::new();
        for &nest in nests {
            let location = nest.location();
            let remark = |kind, name, text| Remark { kind, name, location, header: nest.header(), text };
            remarks.push(remark(kind, name, own.summary.clone()));
            remarks.extend(details.drain(..).map(|detail| remark(RemarkKind::Analysis, c"Plan", detail)));
            let first = nests[0]
                .location()
                .map(DebugLocation::line)
                .map_or_else(|| "before it".into(), |line| format!("at line {line}"));
            let notes = vec![format!("it is part of one region with the nest {first}")];
            let next = Verdict { verdict: own.verdict, summary: own.summary.clone(), notes, ..Verdict::default() };
            verdicts.push(Verdict {
                partial_copy,
                function: selection::written_name(function),
                symbol: function.name(),
                file: location.map(|at| file_of(at.plain())),
                line: location.map(|at| at.line()),
                column: location.map(|at| at.column()).filter(|&column| column != 0),
                depth: std::iter::successors(nest.parent(), |outer| outer.parent()).count(),
                ..std::mem::replace(&mut own, next)
            });
        }
        verdicts
    }

    /// What LLVM makes of the original loops.
    fn baseline(&self, scop: &Scop) -> String {
        let lines = scop.loops.iter().zip(scop.forecast(self.analyses)).filter_map(|(source, compiled)| {
            let call = source.transfer.map(|transfer| transfer.name().to_string());
            Some(format!("  {}: {}\n", source.name, call.or(compiled.map(|it| it.to_string()))?))
        });
        format!("LLVM's code for the original loops:\n{}", lines.collect::<String>())
    }

    /// The nest, and its neighbours that come from the same loop of the source.
    fn copies(&self, nest: Loop) -> Vec<Loop> {
        let mut neighbours = self.analyses.inner_loops(nest.parent());
        let location = nest.location();
        neighbours
            .retain(|other| location.is_some() && other.hint(GENERATED_LOOP).is_none() && other.location() == location);
        neighbours
    }

    /// Those among a nest's copies that have more inner loops.
    pub(super) fn fuller_copies(&self, nest: Loop) -> Vec<Loop> {
        let mut copies = self.copies(nest);
        copies.retain(|&copy| loop_count(self.analyses, copy) > loop_count(self.analyses, nest));
        copies
    }

    /// The graph of a model in a tree's order, or else in the source's, and for a profile its picture.
    pub fn graph(&self, scop: &Scop, tree: Option<&Tree>) -> (Graph, Option<Picture>) {
        let dependences = schedule::dependences(scop, &Solver::new(self.options.budget)).unwrap_or_default();
        let picture = self.options.profile.then(|| Picture::new(scop, &dependences, tree)).flatten();
        (Graph::new(scop, &dependences, tree.unwrap_or(&Tree::of_source(scop))), picture)
    }
}

fn file_of(location: Location) -> String {
    location.file.trim_start_matches("./").to_owned()
}

fn left_alone(Refusal { cause, notes, .. }: &Refusal) -> Verdict {
    let Cause { reason, location, advice, gain, .. } = &**cause;
    Verdict {
        verdict: Fate::LeftAlone,
        summary: format!(
            "left alone: {reason}{}",
            advice.as_ref().map(|advice| format!("; {advice}")).unwrap_or_default()
        ),
        reason: Some(reason.clone()),
        cause_file: location.and_then(Location::in_users_code).map(file_of),
        cause_line: line_of(*location),
        advice: advice.clone(),
        notes: notes.clone(),
        account: Account { estimated_gain: *gain, ..Account::default() },
        ..Verdict::default()
    }
}

/// The limits that pragmas have set on the choice of an order and its vectors.
fn pragma_notes(scop: &Scop) -> impl Iterator<Item = String> {
    scop.loops.iter().filter_map(|source| {
        let (name, at) = (&source.name, Location::phrase(source.location));
        Some(match source.hints.fixed_lanes().filter(|_| source.hints.scalable != Some(true))? {
            1 => format!("a pragma keeps loop {name}{at} from being vectorized"),
            lanes => format!("a pragma limits vectors along loop {name}{at} to {lanes} lanes"),
        })
    })
}

/// The verdict, and the listings for `-Rpass-analysis`.
fn transformed(proposal: &Proposal) -> (Verdict, Vec<String>) {
    let (Proposal { gain, origin, builds, .. }, Build { schedule, plan, guard, .. }) = (proposal, proposal.main());
    let (mut account, sets) = (Account::new(schedule, plan, guard, *gain, origin.as_deref()), proposal.sets());
    account.instruction_sets = sets.iter().map(|set| set.word().into()).collect();
    let names: Vec<_> = sets.iter().map(|set| set.name().to_owned()).collect();
    let uses = if sets == [Instructions::Base] { String::new() } else { format!(", for {}", listed(&names)) };
    let listings = vec![
        format!("model:\n{}", schedule.program.scop),
        format!("loops:\n{}", account.loops.as_deref().unwrap_or_default()),
        format!("vector plan:\n{plan}"),
    ];
    let setback = schedule.note.iter().map(|setback| format!("a better order may exist, but {setback}"));
    let setback = setback.chain(schedule.is_by_isl.then(|| "isl's scheduler found this order".into()));
    let others = (builds.len() > 1).then(|| {
        let (number, set) = (proposal.main + 1, proposal.main().settings.set().name());
        let (own, rest) = if sets.len() > 1 { (format!(", for {set}"), " or processors") } else { Default::default() };
        format!("this is version {number} of {}{own}; the others are for other sizes{rest}", builds.len())
    });
    let unusual = proposal.unusual_sizes.iter().map(|sizes| format!("it gains only at unusual sizes, such as {sizes}"));
    let others = others.into_iter().chain(unusual);
    // A distributed loop may be vectorized for its main statements and stay scalar for the rest.
    let vectorized = vectorized_loops(schedule, plan);
    let is_news = |note: &Note| !matches!(note, Note::StaysScalar(counter, _) if vectorized.contains(counter));
    let verdict = Verdict {
        verdict: Fate::Transformed,
        summary: format!("transformed: {}{uses}", account.brief(schedule, plan, origin.is_some())),
        notes: plan
            .notes(&schedule.program.scop, is_news)
            .into_iter()
            .chain(pragma_notes(&schedule.model))
            .chain(setback)
            .chain(others)
            .collect(),
        account,
        ..Verdict::default()
    };
    (verdict, listings)
}
