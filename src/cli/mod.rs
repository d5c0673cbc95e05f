//! The command line: options first, then a subcommand or a compiler.

mod explain;
mod handover;
mod jscop;
mod manual;
mod opt;
mod report;
mod tune;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser, Subcommand};

use polynest::driver::{self, Driver, Language};
use polynest::options::Options;

const EXAMPLE_HEADING: &str = "Example:";
const USAGE: &str = "polynest [OPTIONS] <COMMAND>\n       polynest [OPTIONS] [ccache | sccache] <COMPILER> [ARGS]...";
const LAUNCHER_EXAMPLES: &str =
    "\n  cmake -B build -DCMAKE_C_COMPILER_LAUNCHER=polynest\n  RUSTC_WRAPPER=polynest cargo build --release";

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

    /// Time candidate scripts in your own program, and keep those that win
    #[command(after_help = example("polynest tune --build 'make -B' --run ./solver --dir schedules"))]
    Tune(tune::Tune),

    /// Export schedules for editing, in Polly's JSCoP format
    #[command(subcommand, after_help = example("polynest jscop export solver.ll --dir schedules"))]
    Jscop(jscop::Jscop),

    /// Print the path of the plugin that clang, flang, opt and lld load
    #[command(after_help = example(&format!("clang-{} -O3 -fpass-plugin=\"$(polynest plugin-path)\" solver.c", driver::LLVM_MAJOR)))]
    PluginPath,

    /// Print a shell's completion script
    #[command(after_help = example("source <(polynest completions bash)"))]
    Completions { shell: clap_complete::Shell },

    /// Print the manual page
    #[command(after_help = example("polynest man | man -l -"))]
    Man,

    /// A compiler and its arguments
    #[command(external_subcommand)]
    Launch(Vec<OsString>),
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
        .override_usage(USAGE)
        .after_help(format!("Examples:{examples}{LAUNCHER_EXAMPLES}"))
        .version(env!("CARGO_PKG_VERSION"))
}

/// Runs the `polynest` program on this process's arguments.
pub fn run_command_line() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().collect();
    status(run(&args)).into()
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
    match action {
        Action::Cc(Forwarded { args }) => Driver::new(words)?.compile(Language::C, &args),
        Action::Cxx(Forwarded { args }) => Driver::new(words)?.compile(Language::Cxx, &args),
        Action::Fc(Forwarded { args }) => Driver::new(words)?.compile(Language::Fortran, &args),
        Action::Rustc(Forwarded { args }) => Driver::new(words)?.launch(&[vec!["rustc".into()], args].concat()),
        Action::Cargo(Forwarded { args }) => Driver::new(words)?.cargo(&args),
        Action::Launch(call) if driver::find_program(&call[0]).is_none() => Err(unknown_word(&call[0])),
        Action::Launch(call) => Driver::new(words)?.launch(&call),
        Action::PluginPath => print(&[driver::plugin_path()?.as_os_str().as_encoded_bytes(), b"\n"].concat()),
        Action::Completions { shell } => print(&completions(shell)),
        _ => Err(handover::to_plugin()),
    }
}

/// The actions that `run` hands over to the plugin.
fn run_with_llvm() -> Result<(), String> {
    let interface = interface().version(&*polynest::version().leak());
    let (action, words) = parse(&interface.clone().get_matches())?;
    match action {
        Action::Opt(opt) => opt.run(words),
        Action::Explain(explain) => explain.run(words),
        Action::Report(report) => report.run(),
        Action::Tune(tune) => tune.run(words),
        Action::Jscop(jscop) => jscop.run(words),
        Action::Man => print(&manual::page(&interface).expect("writing to memory succeeds")),
        _ => Err("the plugin is of another version than this program".into()),
    }
}

/// What to say of a word that is neither a subcommand nor a program.
fn unknown_word(word: &OsString) -> String {
    let subcommands = Command::new("polynest").no_binary_name(true).subcommands(interface().get_subcommands().cloned());
    let refusal = subcommands.try_get_matches_from([word]).err();
    let hint = match refusal.as_ref().and_then(|error| error.get(ContextKind::SuggestedSubcommand)) {
        // The likeliest comes last.
        Some(ContextValue::Strings(names)) => names.last().map(|name| format!("did you mean `{name}`?")),
        _ => None,
    };
    let (missing, hint) =
        (driver::cannot_find(&word.to_string_lossy()), hint.unwrap_or("see `polynest --help`".into()));
    format!("{missing}\n  `{}` is neither a compiler on the PATH nor a subcommand; {hint}", word.display())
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

fn completions(shell: clap_complete::Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut interface(), "polynest", &mut script);
    script
}

fn print(bytes: &[u8]) -> Result<(), String> {
    polynest::output::write(Path::new("-"), bytes)
}
