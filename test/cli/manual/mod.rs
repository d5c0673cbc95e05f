//! Runs every command of the README and of `docs`, on the project in `fixtures/manual`.

mod pages;

use std::path::Path;
use std::{env, fs, thread};

use crate::support::for_this_llvm;
use crate::{Folder, ROOT, text};
use pages::{Example, examples};

const MARKS: [&str; 5] = ["before", "after", "instead", "warns", "tested by"];
const COMPLAINTS: [&str; 4] = ["polynest: warning", "polynest: note", "polynest: error", "internal error"];
/// A command in a sentence is whole if it starts like one of these, or if it is polynest's and names a file.
const WHOLE: [&str; 6] = ["make ", "sudo make ", "cargo install ", "cargo test ", "bench/", "scripts/"];
const FILE_ENDINGS: [&str; 6] = [".c", ".cpp", ".f90", ".rs", ".ll", ".html"];

/// Nothing of the user's is written to, apart from Cargo's own caches.
const PRELUDE: &str = r#"set -o pipefail
export CARGO_HOME=${CARGO_HOME:-~/.cargo} RUSTUP_HOME=${RUSTUP_HOME:-~/.rustup} PYENV_ROOT=${PYENV_ROOT:-~/.pyenv}
export HOME=$PWD/../home CARGO_INSTALL_ROOT=$PWD/../home CARGO_NET_OFFLINE=true EDITOR=ls OUTPUT=$PWD/../printed
unset CC CXX FC CFLAGS XDG_CACHE_HOME POLYNEST_PROFILE
. "$ROOT/test/cli/manual/stand_ins.sh"
"#;

fn project() -> Folder {
    let folder = Folder::new();
    folder.run("mkdir home");
    folder
}

/// What there is to run of a piece of code in a sentence.
fn inline_command(span: &str) -> Option<String> {
    let is_path = !span.contains(' ') && span.contains('/') && !span.ends_with(".py");
    let names_file = span.split(' ').any(|word| FILE_ENDINGS.iter().any(|ending| word.ends_with(ending)));
    match span.strip_prefix("polynest ") {
        Some(_) if names_file => Some(span.into()),
        Some(rest) => {
            let words = rest.split(' ').filter(|word| word.chars().all(|it| it.is_ascii_lowercase() || it == '-'));
            Some(format!("polynest_knows {}", words.collect::<Vec<_>>().join(" ")))
        }
        None if is_path && WHOLE.iter().any(|start| span.starts_with(start)) => Some(format!("ls \"$ROOT\"/{span}")),
        None => WHOLE.iter().any(|start| span.starts_with(start)).then(|| span.into()),
    }
}

fn check_test_exists(test: &str) -> Result<(), String> {
    let (module, name) = test.split_once("::").ok_or("a test is named as module::function")?;
    let source = fs::read_to_string(format!("{ROOT}/test/cli/{module}.rs")).unwrap_or_default();
    source.contains(&format!("#[test]\nfn {name}()")).then_some(()).ok_or(format!("there is no test {test}"))
}

fn run(example: &Example, folder: &Folder) -> Result<(), String> {
    if let Some((name, _)) = example.marks.iter().find(|(name, _)| !MARKS.contains(&&**name)) {
        return Err(format!("`{name}` is none of the marks {MARKS:?}"));
    }
    if example.marked("tested by").next().is_some() {
        return example.marked("tested by").try_for_each(check_test_exists);
    }
    let mut commands = example.commands.clone();
    for change in example.marked("instead") {
        let pair = change.split_once(" => ").filter(|(old, _)| commands.iter().any(|it| it.contains(old)));
        let (old, new) = pair.ok_or(format!("`{change}` is not OLD => NEW with an OLD that the commands have"))?;
        commands.iter_mut().for_each(|command| *command = command.replace(old, new));
    }
    let checks = example.marked("after").flat_map(|check| ["cp ../output \"$OUTPUT\"", check]);
    let steps = example.marked("before").chain(commands.iter().map(String::as_str)).chain(checks);
    // The shell's -e would overlook a failure in front of &&.
    let step = |command: &str| format!("{{ {command}\n}} || {{ echo failed: {}; exit 1; }}\n", quoted(command));
    folder.write("script", PRELUDE.to_owned() + &for_this_llvm(&steps.map(step).collect::<String>()));
    let status = folder.shell("cd manual; bash ../script < /dev/null > ../output 2>&1").status().unwrap();
    let output = text(&folder.read("output"));
    let is_expected = |line: &str| example.marked("warns").any(|part| line.contains(part));
    let complains = output.lines().any(|line| COMPLAINTS.iter().any(|it| line.contains(it)) && !is_expected(line));
    let is_silent = example.marked("warns").any(|part| !output.contains(part));
    if status.success() && !complains && !is_silent { Ok(()) } else { Err(output) }
}

fn quoted(text: &str) -> String {
    shlex::try_quote(text).unwrap().into_owned()
}

/// A block starts from fresh files, and a command in a sentence goes on from the block before it.
fn faults(name: &str, page: &str) -> Vec<String> {
    let (mut folder, mut faults) = (project(), Vec::new());
    for mut example in examples(page) {
        if example.is_inline {
            let Some(command) = inline_command(&example.commands[0]) else { continue };
            example.commands = vec![command];
        } else {
            folder = project();
        }
        faults.extend(run(&example, &folder).err().map(|log| format!("{name}:{}:\n{log}", example.line)));
    }
    faults
}

/// `MANUAL_PAGES=usage,README` picks some.
#[test]
fn every_command_runs() {
    let listed = fs::read_dir(Path::new(ROOT).join("docs")).unwrap();
    let docs = listed.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    let wanted = env::var("MANUAL_PAGES").unwrap_or_default();
    let is_wanted = |name: &String| name.ends_with(".md") && wanted.split(',').any(|part| name.contains(part));
    let names: Vec<_> = docs.chain(["README.md".into()]).filter(is_wanted).collect();
    assert!(!names.is_empty());
    let check = |name: &str| faults(name, &fs::read_to_string(Path::new(ROOT).join(name)).unwrap());
    let faults: Vec<_> = thread::scope(|scope| {
        let pages: Vec<_> = names.iter().map(|name| scope.spawn(move || check(name))).collect();
        pages.into_iter().flat_map(|page| page.join().unwrap()).collect()
    });
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn a_command_that_fails_warns_or_has_no_stand_in_is_noticed() {
    for page in [
        "    polynest cc missing.c && ls",
        "    polynest --profile cc -O2 -ffreestanding -c solver.c",
        "    sudo ls",
        "    make nonsense",
        "    cargo test --test nonsense",
        "    bench/products.py --nonsense",
        "Try `polynest explain --nonsense`.",
        "<!-- tested by: install::nonsense -->\n    ls",
        "<!-- after: grep nonsense \"$OUTPUT\" -->\n    ls",
    ] {
        assert_eq!(faults("page", page).len(), 1, "{page}");
    }
}
