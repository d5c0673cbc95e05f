//! Checks the variants of one program that share a target and flags, and makes no build or run twice.

use std::fmt;
use std::process::Output;

use tempfile::TempDir;

use crate::build::{Build, Language};
use crate::directives::Directives;
use crate::faults;
use crate::outputs::{compare, run};
use crate::remarks::{self, Kind, Remark};
use crate::runs::Runs;
use crate::support::text;
use crate::target::Target;

#[derive(Clone, Copy, PartialEq)]
pub enum Variant<'a> {
    /// An `OPTIONS` line, to which all directives apply.
    Listed(&'a [String]),
    Defaults,
    CheckModel,
}

/// A run, and the command line that it was made under.
#[derive(Clone)]
struct Run(Output, String);

pub struct Bench<'a> {
    build: Build<'a>,
    directives: &'a Directives,
    /// Debug information names it, so equal code makes equal objects only within one.
    folder: TempDir,
    /// What the plain builds with these flags give, for the targets that have one so far.
    references: &'a mut Vec<(Target, Output)>,
    runs_by_code: Vec<(Vec<u8>, Vec<Run>)>,
}

impl fmt::Display for Variant<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Listed(options) => f.write_str(&options.join(" ")),
            Self::Defaults => f.write_str("default options"),
            Self::CheckModel => f.write_str("--check-model"),
        }
    }
}

impl<'a> Bench<'a> {
    pub fn new(
        build: Build<'a>,
        directives: &'a Directives,
        references: &'a mut Vec<(Target, Output)>,
    ) -> Result<Self, String> {
        let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
        Ok(Self { build, directives, folder, references, runs_by_code: Vec::new() })
    }

    pub fn check(&mut self, variant: Variant) -> Result<(), String> {
        let (directives, is_listed) = (self.directives, matches!(variant, Variant::Listed(_)));
        let (mut options, mut flags) = (Vec::new(), self.build.flags.to_vec());
        match variant {
            Variant::Listed(listed) => options.extend_from_slice(listed),
            Variant::Defaults if matches!(self.build.language, Language::C | Language::Cxx) => {
                flags.push("-DANY_RUNS".into())
            }
            Variant::Defaults => {}
            Variant::CheckModel => options.extend(["--force".into(), "--check-model".into()]),
        }
        options.extend(self.build.target.option());
        let reports_runs = variant != Variant::CheckModel && directives.runs() != Runs::Unchecked;
        options.extend(reports_runs.then(|| "--count-runs".into()));
        let wants_ir = is_listed && !directives.ir.is_empty();
        let optimized = Build { flags: &flags, ..self.build }.optimized(&options, wants_ir, self.folder.path())?;
        let remarks = remarks::take(self.folder.path())?;
        faults::check(&remarks::list(&remarks))?;

        let wanted = self.wanted_runs(variant, &remarks);
        let is_parallel = options.iter().any(|word| word == "--parallel");
        for Run(actual, under) in self.runs(optimized.code, is_parallel, reports_runs)? {
            let verdict = self.compare(&actual).and_then(|()| wanted.check(&actual));
            verdict.map_err(|cause| format!("{cause}\nunder: {under}\n{}", remarks::list(&remarks)))?;
        }
        if !is_listed {
            return Ok(());
        }
        remarks::check(&directives.remarks, &remarks, self.build.source)?;
        match directives.ir.iter().find(|(text, wanted)| optimized.ir.contains(text) != *wanted) {
            Some((text, true)) => Err(format!("the IR lacks `{text}`")),
            Some((text, false)) => Err(format!("the IR has `{text}`")),
            None => Ok(()),
        }
    }

    /// The defaults may leave a nest alone. If they transform one that the test is about, new code has to run.
    fn wanted_runs(&self, variant: Variant, remarks: &[Remark]) -> Runs {
        let mut marked = self.directives.remarks.iter().filter(|expected| expected.kind == Kind::Passed);
        let is_transformed = marked.any(|expected| remarks.iter().any(|it| expected.is_about(it, self.build.source)));
        match (variant, self.directives.runs()) {
            (Variant::Listed(_), runs) => runs,
            (Variant::Defaults, Runs::Some) if is_transformed => Runs::Some,
            _ => Runs::Unchecked,
        }
    }

    /// Code that equals a serial variant's starts no threads, so that variant's runs stand for it too.
    fn runs(&mut self, code: Vec<u8>, is_parallel: bool, reports_runs: bool) -> Result<Vec<Run>, String> {
        if let Some((_, runs)) = self.runs_by_code.iter().find(|(known, _)| *known == code) {
            return Ok(runs.clone());
        }
        let program = self.build.linked(is_parallel, reports_runs, self.folder.path())?;
        let thread_counts: &[String] = if is_parallel { &self.directives.threads } else { &["1".into()] };
        let mut runs = Vec::new();
        for launcher in self.build.target.launchers() {
            for threads in thread_counts {
                let output = run(&program, &launcher, threads, self.directives)?;
                runs.push(Run(output, format!("OMP_NUM_THREADS={threads} {}", launcher.join(" "))));
            }
        }
        self.runs_by_code.push((code, runs.clone()));
        Ok(runs)
    }

    /// The plain build of a target that computes alike serves, until an output differs from it.
    fn compare(&mut self, actual: &Output) -> Result<(), String> {
        let own = self.build.target;
        if let Some((_, expected)) = self.references.iter().find(|(target, _)| *target == own) {
            return compare(expected, actual);
        }
        if self.references.iter().any(|(target, alike)| own.computes_like(*target) && compare(alike, actual).is_ok()) {
            return Ok(());
        }
        let expected = self.reference().map_err(|cause| format!("the plain build: {cause}"))?;
        self.references.push((own, expected));
        self.compare(actual)
    }

    fn reference(&self) -> Result<Output, String> {
        let program = self.build.plain(self.folder.path())?;
        let output = run(&program, &self.build.target.launchers()[0], "1", self.directives)?;
        if output.stdout.is_empty() {
            return Err(format!("it prints nothing to compare ({})\n{}", output.status, text(&output.stderr)));
        }
        Ok(output)
    }
}
