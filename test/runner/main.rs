//! Builds each program under `test/programs` plainly and through polynest, runs both and compares them.
//! `test/README.md` describes the directives.

mod build;
mod directives;
#[path = "../support/faults.rs"]
mod faults;
mod remarks;
mod runs;
#[path = "../support/mod.rs"]
mod support;
mod target;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Output};

use libtest_mimic::{Arguments, Trial};

use build::{Build, Language};
use directives::Directives;
use runs::Runs;
use support::text;

/// Only a hang takes this long. It is a backstop, not a measurement.
const MOST_SECONDS: &str = "120";
const TIMED_OUT: i32 = 124;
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

fn check(source: &Path, language: Language, mut checks_model: bool) -> Result<(), String> {
    let directives = Directives::parse(&fs::read_to_string(source).map_err(|error| error.to_string())?, language)?;
    for &target in &directives.targets {
        for flags in &directives.flags {
            let build = Build { source, language, target, flags };
            let label = format!("{} {}", target.name(), flags.join(" "));
            let expected = reference(&build, &directives).map_err(|cause| format!("[{label}, plain] {cause}"))?;
            for options in &directives.options {
                check_variant(&build, options, &directives, &expected)
                    .map_err(|cause| format!("[{label}, {}] {cause}", options.join(" ")))?;
            }
            if std::mem::take(&mut checks_model) && directives.expects_transformation() {
                check_model(&build, &directives, &expected)
                    .map_err(|cause| format!("[{label}, --check-model] {cause}"))?;
            }
        }
    }
    Ok(())
}

fn reference(build: &Build, directives: &Directives) -> Result<Output, String> {
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let program = build.plain(folder.path())?;
    let output = run(&program, &build.target.launchers()[0], "1", directives)?;
    if output.stdout.is_empty() {
        return Err(format!("it prints nothing to compare ({})\n{}", output.status, text(&output.stderr)));
    }
    Ok(output)
}

fn check_variant(build: &Build, options: &[String], directives: &Directives, expected: &Output) -> Result<(), String> {
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let program = build.optimized(options, directives.runs() != Runs::Unchecked, folder.path())?;
    let remarks = remarks::read(folder.path())?;
    faults::check(&remarks::list(&remarks))?;
    let threads: &[String] =
        if options.iter().any(|word| word == "--parallel") { &directives.threads } else { &["1".into()] };
    for launcher in build.target.launchers() {
        for threads in threads {
            let actual = run(&program, &launcher, threads, directives)?;
            compare(expected, &actual).and_then(|()| directives.runs().check(&actual)).map_err(|cause| {
                format!("{cause}\nunder: OMP_NUM_THREADS={threads} {}\n{}", launcher.join(" "), remarks::list(&remarks))
            })?;
        }
    }
    remarks::check(&directives.remarks, &remarks, build.source)?;
    if directives.ir.is_empty() {
        return Ok(());
    }
    let ir = build.optimized_ir(options, folder.path())?;
    match directives.ir.iter().find(|(text, wanted)| ir.contains(text) != *wanted) {
        Some((text, true)) => Err(format!("the IR lacks `{text}`")),
        Some((text, false)) => Err(format!("the IR has `{text}`")),
        None => Ok(()),
    }
}

fn check_model(build: &Build, directives: &Directives, expected: &Output) -> Result<(), String> {
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let program = build.optimized(&["--force".into(), "--check-model".into()], false, folder.path())?;
    faults::check(&remarks::list(&remarks::read(folder.path())?))?;
    compare(expected, &run(&program, &build.target.launchers()[0], "1", directives)?)
}

fn run(program: &Path, launcher: &[String], threads: &str, directives: &Directives) -> Result<Output, String> {
    let mut command = support::command("timeout", program.parent().expect("programs are built in a folder"));
    command.arg(MOST_SECONDS).args(launcher).arg(program).args(&directives.args).env("OMP_NUM_THREADS", threads);
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if output.status.code() == Some(TIMED_OUT) { Err("the program hangs".into()) } else { Ok(output) }
}

fn compare(expected: &Output, actual: &Output) -> Result<(), String> {
    if actual.status != expected.status {
        return Err(format!("{} in place of {}\n{}", actual.status, expected.status, text(&actual.stderr)));
    }
    if actual.stdout == expected.stdout {
        return Ok(());
    }
    let (plain, optimized) = (text(&expected.stdout), text(&actual.stdout));
    let same = plain.lines().zip(optimized.lines()).take_while(|(plain, optimized)| plain == optimized).count();
    let line = |output: &str| output.lines().nth(same).unwrap_or("(nothing)").to_owned();
    Err(format!(
        "line {} of the output differs\n  plain:     {}\n  optimized: {}",
        same + 1,
        line(&plain),
        line(&optimized)
    ))
}
