//! Builds each program under `test/programs` plainly and through polynest, runs both and compares them.
//! `test/README.md` describes the directives.

mod build;
mod directives;
#[path = "../support/faults.rs"]
mod faults;
mod outputs;
mod remarks;
mod runs;
#[path = "../support/mod.rs"]
mod support;
mod target;
mod variants;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

use build::{Build, Language};
use directives::Directives;
use target::Target;
use variants::{Bench, Variant};

/// The folders whose programs also run under `--check-model`.
const MODEL_FOLDERS: [&str; 3] = ["model", "guard", "traps"];

fn main() -> ExitCode {
    let root = Path::new(support::ROOT).join("test/programs");
    let trials = programs(&root).into_iter().map(|(source, language)| {
        let name = source.strip_prefix(&root).expect("programs lie under the root").display().to_string();
        let checks_model = MODEL_FOLDERS.iter().any(|folder| Path::new(&name).starts_with(folder));
        Trial::test(name, move || Ok(check(&source, language, checks_model)?))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

fn programs(folder: &Path) -> Vec<(PathBuf, Language)> {
    let entries = fs::read_dir(folder).expect("the folder of programs is readable");
    let mut paths: Vec<_> = entries.map(|entry| entry.expect("the folder of programs is readable").path()).collect();
    paths.sort();
    let found = |path: PathBuf| match Language::of(&path) {
        Some(language) => vec![(path, language)],
        None if path.is_dir() => programs(&path),
        None => Vec::new(),
    };
    paths.into_iter().flat_map(found).collect()
}

fn check(source: &Path, language: Language, checks_model: bool) -> Result<(), String> {
    let directives = Directives::parse(&fs::read_to_string(source).map_err(|error| error.to_string())?, language)?;
    let Directives { targets, flags, options, .. } = &directives;
    // What the defaults decide for `native` differs between machines.
    let for_defaults = targets.iter().find(|&&target| target != Target::Native).unwrap_or(&Target::X86V3);
    let added = (!targets.contains(for_defaults) && !directives.lists_defaults()).then_some(for_defaults);
    for (at, flags) in flags.iter().enumerate() {
        let mut references = Vec::new();
        for target in targets.iter().chain(added.filter(|_| at == 0)) {
            let listed = options.iter().filter(|_| targets.contains(target));
            let mut variants: Vec<_> = listed.map(|options| Variant::Listed(options)).collect();
            if at == 0 && target == for_defaults && !directives.lists_defaults() {
                variants.push(Variant::Defaults);
            }
            if at == 0 && *target == targets[0] && checks_model && directives.expects_transformation() {
                variants.push(Variant::CheckModel);
            }
            let mut bench =
                Bench::new(Build { source, language, target: *target, flags }, &directives, &mut references)?;
            for variant in variants {
                let label = format!("{} {}, {variant}", target.name(), flags.join(" "));
                bench.check(variant).map_err(|cause| format!("[{label}] {cause}"))?;
            }
        }
    }
    Ok(())
}
