//! The part of the walk that takes nests for which the user has a script or a JSCoP file.

use super::claims::ScriptFile;
use super::matching::Match;
use super::nest::{Proposal, Refusal};
use super::walk::{Attempt, Walk};
use crate::isl::Solver;
use crate::llvm::Loop;
use crate::schedule::script::steps::Kept;
use crate::scop::Scop;

impl Walk<'_> {
    /// Whether there is one for a nest, or for loops inside it.
    pub fn has_file(&self, nest: Loop) -> bool {
        let mut regions = self.imports.iter().map(|it| &it.nests).chain(self.scripts.iter().map(|it| &it.nests));
        regions.any(|nests| nest.contains(nests[0].header()))
    }

    /// Takes a nest that `has_file`. Returns how many neighbours, from this one on, the file is for.
    pub fn follow_file(&mut self, nest: Loop) -> usize {
        if let Some(at) = self.scripts.iter().position(|script| script.nests[0] == nest) {
            let Match { file, nests, scop, is_tentative } = self.scripts.remove(at);
            if file.defers() {
                self.follow_deferral(nest, file);
                return 1;
            }
            let before = self.regions.count();
            let strides = self.other_strides(&nests, scop.as_ref(), Some(file));
            let outcome = match self.obey(file, scop.as_ref()) {
                Err(cause) if is_tentative => {
                    self.regions.findings.warnings.push(format!("{cause}\n  so the script is not used"));
                    self.regions.take_back(before);
                    let attempt = self.attempt(vec![nest]);
                    self.conclude(attempt);
                    return 1;
                }
                outcome => outcome.unwrap_or_else(|cause| Err(self.refuse_file(cause))),
            };
            let count = nests.len();
            self.close(Attempt { nests, scop, outcome, is_spent: true }, &strides);
            return count;
        }
        let Some(import) = self.imports.iter().find(|import| import.nests[0] == nest) else {
            let unmodelled = self.stages.model(&[nest], &Solver::new(self.stages.options.budget)).err();
            let outcome =
                Err(unmodelled.unwrap_or_else(|| Refusal::of_whole("loops inside it have an imported schedule")));
            self.conclude(Attempt { nests: vec![nest], scop: None, outcome, is_spent: false });
            return 1;
        };
        let imported = self.stages.import(import).and_then(|proposal| {
            self.generate(&proposal).map_err(|(_, reason)| reason)?;
            self.report(&import.nests, None, None, Ok(&proposal));
            Ok(())
        });
        imported.unwrap_or_else(|cause| _ = self.refuse_file(import.refusal(&cause)));
        import.nests.len()
    }

    /// Generates each version of a script.
    pub fn obey(&mut self, file: &ScriptFile, scop: Option<&Scop>) -> Result<Result<Proposal, Refusal>, String> {
        let proposal = self.stages.obey(file, scop)?;
        if let Some(proposal) = &proposal {
            self.generate(proposal).map_err(|(line, reason)| file.at(line, &reason))?;
        }
        let leaves_inner_loops =
            file.script.versions.iter().any(|version| version.settings().kept == Some(Kept::Outer));
        let outcome = if file.only_keeps() { "keeps it" } else { "asks for instructions that this build may not use" };
        let kept = || Refusal {
            leaves_inner_loops,
            ..Refusal::of_whole(format!("the script {} {outcome}", file.path.display()))
        };
        Ok(proposal.ok_or_else(kept))
    }

    /// Ends the build, and gives the nest its verdict until then.
    pub fn refuse_file(&mut self, cause: String) -> Refusal {
        self.regions.findings.refused_file.get_or_insert(cause);
        Refusal { leaves_inner_loops: false, ..Refusal::of_whole("its file is refused") }
    }
}
