//! The command line: options first, then a subcommand.

mod explain;
mod handover;
mod jscop;
mod manual;
mod opt;
mod report;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser, Subcommand};

use polynest::driver::{self, Driver, Language};
use polynest::options::Options;

const EXAMPLE_HEADING: &str = "Example:";

#[derive(Parser)]
#[command(name = "polynest", args_override_self = true)]
struct CommandLine {
    #[command(flatten)]
    options: Options,

    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Compile C: clang with the pass loaded
    #[command(after_help = example("make CC='polynest cc' CFLAGS='-O3 -march=native'"))]
    Cc(Forwarded),

    /// Compile C++: clang++ with the pass loaded
    #[command(name = "c++", after_help = example("polynest --parallel c++ -O3 -march=native solver.cpp -o solver"))]
    Cxx(Forwarded),

    /// Compile Fortran: flang with the pass loaded
    #[command(after_help = example("polynest fc -O3 -march=native -Rpass=polynest solver.f90 -o solver"))]
    Fc(Forwarded),

    /// Compile Rust: rustc, with the pass loaded into the linker
    #[command(after_help = example("polynest rustc -O -Ctarget-cpu=native solver.rs"))]
    Rustc(Forwarded),

    /// Run Cargo, with each crate compiled as by the rustc subcommand
    #[command(after_help = example("RUSTFLAGS=-Ctarget-cpu=native polynest cargo run --release"))]
    Cargo(Forwarded),

    /// Run the pass over LLVM IR
    #[command(after_help = example("polynest opt -O3 --cpu native solver.ll -o solver.o"))]
    Opt(opt::Opt),

    /// Tell what becomes of each loop nest, and why
    #[command(after_help = example("polynest explain --loops solver.c -- -march=native"))]
    Explain(explain::Explain),

    /// Tell where the runs of a --profile build have spent their time
    #[command(after_help = example("polynest report --format html > report.html"))]
    Report(report::Report),

    /// Export schedules for editing, in Polly's JSCoP format
    #[command(subcommand, after_help = example("polynest jscop export solver.ll --dir schedules"))]
    Jscop(jscop::Jscop),

    /// Print the path of the plugin that clang, flang, opt and lld load
    #[command(after_help = example("clang-22 -O3 -fpass-plugin=\"$(polynest plugin-path)\" solver.c"))]
    PluginPath,

    /// Print a shell's completion script
    #[command(after_help = example("source <(polynest completions bash)"))]
    Completions { shell: clap_complete::Shell },

    /// Print the manual page
    #[command(after_help = example("polynest man | man -l -"))]
    Man,
}

#[derive(Args)]
#[command(disable_help_flag = true)]
struct Forwarded {
    /// Passed on unchanged
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<OsString>,
}

fn example(line: &str) -> String {
    format!("{EXAMPLE_HEADING}\n  {line}")
}

fn interface() -> Command {
    let command = CommandLine::command();
    // The drivers pass `--help` on to their compilers, so their examples have to show here.
    let help: Vec<_> = command.get_subcommands().filter_map(Command::get_after_help).map(ToString::to_string).collect();
    let examples: String = help.iter().map(|help| help.trim_start_matches(EXAMPLE_HEADING)).collect();
    command
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .long_about(None)
        .after_help(format!("Examples:{examples}"))
        .version(env!("CARGO_PKG_VERSION"))
}

/// Runs the `polynest` program on this process's arguments.
pub fn run_command_line() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().collect();
    let outcome = if is_wrapper_call(&args[1..]) { wrap_rustc(&args[1..]) } else { run(&args) };
    status(outcome).into()
}

fn status(outcome: Result<(), String>) -> u8 {
    outcome.inspect_err(|cause| eprintln!("polynest: error: {cause}")).is_err().into()
}

/// The action, and the options from the environment and the command line.
fn parse(matches: &ArgMatches) -> Result<(Action, Vec<String>), String> {
    let action = Action::from_arg_matches(matches).unwrap_or_else(|error| error.exit());
    Ok((action, [Options::environment_words()?, option_words(matches)].concat()))
}

/// Nothing that this calls may use LLVM, or every compiler would wait for the program to load it.
fn run(args: &[OsString]) -> Result<(), String> {
    let (action, words) = match interface().try_get_matches_from(args) {
        Ok(matches) => parse(&matches)?,
        Err(error) if error.kind() == ErrorKind::DisplayVersion => return Err(handover::to_plugin()),
        Err(error) => error.exit(),
    };
    let command = match action {
        Action::Cc(Forwarded { args }) => Driver::new(words)?.clang(Language::C, &args),
        Action::Cxx(Forwarded { args }) => Driver::new(words)?.clang(Language::Cxx, &args),
        Action::Fc(Forwarded { args }) => Driver::new(words)?.clang(Language::Fortran, &args),
        Action::Rustc(Forwarded { args }) => Driver::new(words)?.rustc(&["rustc".into()], &args),
        Action::Cargo(Forwarded { args }) => Driver::new(with_absolute_folders(words)?)?.cargo(&args),
        Action::PluginPath => return print(&[driver::plugin_path()?.as_os_str().as_encoded_bytes(), b"\n"].concat()),
        Action::Completions { shell } => return print(&completions(shell)),
        _ => return Err(handover::to_plugin()),
    };
    Err(driver::replace_process(command?))
}

/// The actions that `run` hands over to the plugin.
fn run_with_llvm() -> Result<(), String> {
    let interface = interface().version(&*polynest::version().leak());
    let (action, words) = parse(&interface.clone().get_matches())?;
    match action {
        Action::Opt(opt) => opt.run(words),
        Action::Explain(explain) => explain.run(words),
        Action::Report(report) => report.run(),
        Action::Jscop(jscop) => jscop.run(words),
        Action::Man => print(&manual::page(&interface).expect("writing to memory succeeds")),
        _ => Err("the plugin is of another version than this program".into()),
    }
}

/// Build scripts under `polynest cargo` may still run `polynest cc`, so the first argument has to tell the two apart.
fn is_wrapper_call(args: &[OsString]) -> bool {
    let is_ours = |first: &OsString| {
        first.as_encoded_bytes().starts_with(b"-") || (first != "rustc" && interface().find_subcommand(first).is_some())
    };
    driver::is_under_cargo() && args.first().is_some_and(|first| first != "help" && !is_ours(first))
}

fn wrap_rustc(call: &[OsString]) -> Result<(), String> {
    let driver = Driver::new(Options::environment_words()?)?;
    let command = driver.wrapped_rustc(call)?;
    if call.last().is_some_and(|last| last == "-vV") {
        return print(driver.describe_rustc(command)?.as_bytes());
    }
    Err(driver::replace_process(command))
}

/// The optimizer's options that were typed, as words that parse to the same again.
fn option_words(matches: &ArgMatches) -> Vec<String> {
    let mut words = Vec::new();
    for option in Options::command().get_arguments() {
        let (id, name) = (option.get_id().as_str(), option.get_long().unwrap_or_default());
        if matches.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        if option.get_action().takes_values() {
            words
                .extend(matches.get_raw(id).into_iter().flatten().map(|value| format!("--{name}={}", value.display())));
        } else {
            words.push(format!("--{name}"));
        }
    }
    words
}

/// Cargo runs the compiler of each crate in a folder of its own choice.
fn with_absolute_folders(mut words: Vec<String>) -> Result<Vec<String>, String> {
    let options = Options::parse(&words)?;
    for (name, folder) in [
        ("import-jscop", options.import_jscop),
        ("export-jscop", options.export_jscop),
        ("schedules", options.schedules),
        ("export-schedules", options.export_schedules),
    ] {
        let Some(folder) = folder else { continue };
        let absolute = std::path::absolute(&folder).map_err(|error| format!("{folder}: {error}"))?;
        words.push(format!("--{name}={}", absolute.display()));
    }
    Ok(words)
}

fn completions(shell: clap_complete::Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut interface(), "polynest", &mut script);
    script
}

fn print(bytes: &[u8]) -> Result<(), String> {
    polynest::output::write(Path::new("-"), bytes)
}
