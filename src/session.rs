//! The pass as the command line and the plugin run it, with the files that it reads and writes beside the IR.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::jscop::{EXTENSION, File};
use crate::llvm::{Analyses, Function, Pass};
use crate::options::Options;
use crate::pipeline::{self, Author, Findings, Request, ScriptFile, scripts_for};
use crate::schedule::script;
use crate::trials::{Round, sources_file};
use crate::{folders, markers, output, panics, selection};

pub struct Session {
    options: Options,
    imports: Vec<File>,
    scripts: Vec<ScriptFile>,
    round: Option<Round>,
    explains: bool,
    findings: Mutex<Findings>,
    /// For each import, whether the pass has come to its function.
    is_met: Mutex<Vec<bool>>,
    /// The files whose function was there before inlining, and which the pass has not come to since.
    awaited: Mutex<BTreeSet<String>>,
}

impl Pass for Session {
    // Generated code is naive about constants, repeated address arithmetic and empty blocks.
    const CLEAN_UP: &'static CStr = c"sroa<modify-cfg>,early-cse,instcombine<no-verify-fixpoint>,simplifycfg";

    fn prepare(&self, function: Function) -> bool {
        warn_of_faults(function, || {
            panics::if_asked("prepare");
            self.awaited.lock().expect("nothing panics under the lock").extend(self.files_for(function));
            for marker in markers::apply(function) {
                let (name, marker) = (selection::source_name(function), marker.to_string_lossy());
                function.warn(&format!("polynest, in {name}: no loop follows {marker}, so it has no effect"));
            }
            selection::keep_apart(function, &self.options, self.has_written_script(function))
        })
    }

    fn run(&self, analyses: &Analyses) -> bool {
        // The pass manager comes to a subfunction after its parent, and it needs only the cleaning up.
        let function = analyses.function();
        function.is_generated() || !function.is_original() && warn_of_faults(function, || self.optimize(analyses))
    }

    fn may_inline(&self, caller: Function, helper: Function) -> bool {
        warn_of_faults(caller, || {
            // A JSCoP file names its region by blocks, which inlining would change.
            let is_exchanged = self.options.export_jscop.is_some()
                || self.imports.iter().any(|file| file.is_for(caller) || file.is_for(helper));
            // With full LTO the pass comes again, and finds its own calls.
            let is_ours = caller.is_generated() || helper.is_generated() || helper.is_original();
            let stays = selection::is_singled_out(helper, &self.options) || self.has_written_script(helper);
            selection::is_selected(caller, &self.options) && !(is_exchanged || is_ours || stays)
        })
    }

    fn gains_from_helpers(&self, analyses: &Analyses) -> u64 {
        markers::apply(analyses.function());
        warn_of_faults(analyses.function(), || pipeline::gains_from_helpers(analyses))
    }

    fn finish(&self) -> bool {
        for file in std::mem::take(&mut *self.awaited.lock().expect("nothing panics under the lock")) {
            eprintln!(
                "polynest: warning: {file}: it matches no nest: its function is inlined everywhere, or not optimized"
            );
        }
        false
    }
}

/// Runs one of the pass's hooks, and has the compiler warn of each fault in it.
fn warn_of_faults<T: Default>(function: Function, hook: impl FnOnce() -> T) -> T {
    let answer = panics::guarded(hook).unwrap_or_default();
    for fault in panics::take_faults() {
        function.warn(&format!("polynest, in {}: {fault}", function.demangled_name().unwrap_or(function.name())));
    }
    answer
}

impl Session {
    /// An export names the function that holds a nest after inlining, but a person names the source's.
    fn has_written_script(&self, function: Function) -> bool {
        scripts_for(function, &self.scripts).any(|file| file.script.heading.fingerprint.is_none())
    }

    fn files_for(&self, function: Function) -> Vec<String> {
        let imports =
            self.imports.iter().filter(|file| file.is_for(function)).map(|file| file.path.display().to_string());
        imports.chain(scripts_for(function, &self.scripts).map(ScriptFile::place)).collect()
    }

    fn optimize(&self, analyses: &Analyses) -> bool {
        // Rust comes here unprepared, and after optimizations that may have removed a marker's loop.
        markers::apply(analyses.function());
        for file in self.files_for(analyses.function()) {
            self.awaited.lock().expect("nothing panics under the lock").remove(&file);
        }
        let are_for: Vec<_> = self.imports.iter().map(|file| file.is_for(analyses.function())).collect();
        let mut is_met = self.is_met.lock().expect("nothing panics under the lock");
        is_met.iter_mut().zip(are_for).for_each(|(is_met, is_for)| *is_met |= is_for);
        drop(is_met);
        let Self { options, imports, scripts, round, explains, .. } = self;
        let request = Request { options, imports, scripts, round: round.as_ref(), explains: *explains };
        let outcome = crate::optimize::optimize(analyses, &request);
        self.findings.lock().expect("nothing panics under the lock").append(outcome.findings);
        outcome.changed
    }

    /// With `explains`, verdicts have their graphs too.
    pub fn new(options: Options, explains: bool) -> Result<Self, String> {
        let imports = options.import_jscop.as_ref().map(|folder| folders::read_jscop(folder, &ending(&options)));
        let imports = imports.transpose()?.unwrap_or_default();
        let is_met = Mutex::new(vec![false; imports.len()]);
        let mut scripts = options.schedules.as_deref().map(folders::read_scripts).transpose()?.unwrap_or_default();
        let round = options.trials.as_deref().map(folders::read_round).transpose()?;
        // The tuner's own scripts take part as candidates.
        scripts.retain(|file| round.is_none() || file.author != Author::Tuner);
        Ok(Self {
            options,
            imports,
            scripts,
            round,
            explains,
            findings: Mutex::default(),
            is_met,
            awaited: Mutex::default(),
        })
    }

    /// What the pass has found since the last call.
    pub fn take_findings(&self) -> Findings {
        std::mem::take(&mut *self.findings.lock().expect("nothing panics under the lock"))
    }

    /// Once a whole program has been through the pass, requires each import to have found its function.
    pub fn check_imports_met(&self) -> Result<(), String> {
        let is_met = self.is_met.lock().expect("nothing panics under the lock");
        match self.imports.iter().zip(is_met.iter()).find(|(_, is_met)| !**is_met) {
            Some((file, _)) => Err(format!(
                "{}: it matches no region: the pass comes to no function {}",
                file.path.display(),
                file.function_name()
            )),
            None => Ok(()),
        }
    }

    /// Prints the warnings and writes the exports, unless a file was refused. Returns the paths of the JSCoP files.
    pub fn deliver(&self, findings: &Findings) -> Result<Vec<PathBuf>, String> {
        findings.warnings.iter().for_each(|warning| eprintln!("polynest: warning: {warning}"));
        findings.refused_file.clone().map_or(Ok(()), Err)?;
        if let Some(round) = &self.options.trials {
            output::append_lines(&sources_file(Path::new(round)), &findings.sources)?;
        }
        let mut paths = Vec::new();
        let kinds = [
            (&self.options.export_schedules, &findings.scripts, script::EXTENSION.into()),
            (&self.options.export_jscop, &findings.exports, ending(&self.options)),
        ];
        for (folder, exports, ending) in kinds.into_iter().filter_map(|kind| Some((kind.0.as_ref()?, kind.1, kind.2))) {
            fs::create_dir_all(folder).map_err(|error| format!("cannot create {folder}: {error}"))?;
            for export in exports {
                let path = Path::new(folder).join(format!("{}{ending}", export.stem));
                // A script that this build follows may hold the user's own work.
                let real = path.canonicalize().ok();
                if real.is_none() || self.scripts.iter().all(|file| file.path.canonicalize().ok() != real) {
                    crate::jscop::warn_of_namesake(&path, &export.text);
                    output::write(&path, export.text.as_bytes())?;
                }
                paths.extend((ending != script::EXTENSION).then_some(path));
            }
        }
        Ok(paths)
    }
}

pub(crate) fn ending(options: &Options) -> String {
    options.jscop_postfix.as_ref().map_or_else(|| EXTENSION.into(), |postfix| format!("{EXTENSION}.{postfix}"))
}
