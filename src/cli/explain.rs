//! `polynest explain`: what becomes of each loop nest of a file.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use clap::{Args, ValueEnum};

use super::opt::{Passes, run_pipeline};
use super::print;
use polynest::driver::{self, Driver, Language};
use polynest::input::Input;
use polynest::options::Options;
use polynest::{REPORT_VARIABLE, Verdict};

#[derive(Args)]
#[command(mut_arg("input", |input| input.help("LLVM IR, or C, C++, Fortran or Rust source; - is IR on standard input")))]
pub struct Explain {
    #[command(flatten)]
    passes: Passes,

    /// How to tell it
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    format: Format,

    /// Add the new loops to the text, as pseudo-C
    #[arg(long)]
    loops: bool,

    /// Flags for the compiler of a source file, after -O3 -g
    #[arg(last = true, index = 2, value_name = "COMPILER FLAGS")]
    flags: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Dot,
}

impl Explain {
    pub fn run(&self, words: Vec<String>) -> Result<(), String> {
        let input = &self.passes.input;
        let mut nests = match input.extension().and_then(|extension| extension.to_str()).unwrap_or_default() {
            "c" | "i" => self.through_clang(Language::C, words)?,
            "cc" | "cp" | "cpp" | "cxx" | "c++" | "C" | "ii" => self.through_clang(Language::Cxx, words)?,
            "rs" => self.through_rustc(words)?,
            other if is_fortran(other) => self.through_clang(Language::Fortran, words)?,
            _ if self.flags.is_empty() => self.passes.run(words, true)?.verdicts,
            _ => {
                return Err(format!(
                    "{} is not C, C++, Fortran or Rust by its extension, so it takes no compiler flags",
                    input.display()
                ));
            }
        };
        // What is left without a place comes from a standard library.
        if nests.iter().any(|nest| nest.file.is_some()) {
            nests.retain(|nest| {
                nest.file.is_some()
                    || !["std::", "core::", "alloc::", "<"].iter().any(|start| nest.function.starts_with(start))
            });
        }
        // Functions come in the compiler's order, and those from other files matter least.
        let is_foreign =
            |nest: &Verdict| nest.file.as_ref().is_none_or(|file| Path::new(file).file_name() != input.file_name());
        nests.sort_by_cached_key(|nest| (is_foreign(nest), nest.file.clone(), nest.line, nest.partial_copy));
        let text = match self.format {
            Format::Text => polynest::verdicts_as_text(&nests, self.loops),
            Format::Json => polynest::verdicts_as_json(&nests),
            Format::Dot => polynest::verdicts_as_dot(&nests),
        };
        print(text.as_bytes())
    }

    /// The compiler itself runs the pass, so that every flag has its real effect.
    fn through_clang(&self, language: Language, words: Vec<String>) -> Result<Vec<Verdict>, String> {
        let folder = scratch_folder()?;
        let (report, output) = (folder.path().join("report"), folder.path().join("output"));
        // Full debug information has the names of variables too, and changes no code.
        let mut args: Vec<OsString> = vec![format!("-O{}", self.passes.level_digit()).into(), "-g".into()];
        args.extend(self.passes.cpu.as_ref().map(|cpu| format!("-march={cpu}").into()));
        // Clang would leave out the members of classes that other files construct.
        args.extend((language == Language::Cxx).then(|| "-fstandalone-debug".into()));
        // flang would leave its module files in the user's folder.
        let names_module_folder =
            self.flags.iter().any(|flag| flag == "-module-dir" || flag.as_encoded_bytes().starts_with(b"-J"));
        if language == Language::Fortran && !names_module_folder {
            args.extend(["-module-dir".into(), folder.path().into()]);
        }
        args.extend(self.flags.iter().cloned());
        // With ThinLTO, the pass would not run before the link.
        args.extend(self.flags.iter().any(|flag| flag == "-flto=thin").then(|| "-flto=full".into()));
        args.extend(["-c".into(), "-emit-llvm".into(), self.passes.input.clone().into(), "-o".into(), output.into()]);
        let mut compiler = Driver::new(words)?.clang(language, &args)?;
        self.compile(compiler.env(REPORT_VARIABLE, &report))?;

        let lines =
            fs::read_to_string(&report).map_err(|_| "the pass did not run; it needs -O2 or above".to_owned())?;
        let refusals: Vec<String> = lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        if !refusals.is_empty() {
            return Err(refusals.join("\npolynest: error: "));
        }
        let nests = lines.lines().map(serde_json::from_str).collect::<Result<_, _>>();
        nests.map_err(|error| format!("the plugin is of another version than this program: {error}"))
    }

    /// rustc leaves the pass to the linker, whose pipeline runs here on the crate's bitcode.
    fn through_rustc(&self, words: Vec<String>) -> Result<Vec<Verdict>, String> {
        let (folder, input) = (scratch_folder()?, &self.passes.input);
        let source = fs::read(input).map_err(|error| format!("cannot read {}: {error}", input.display()))?;
        let has_flag = |name: &str| self.flags.iter().any(|flag| flag.to_string_lossy().contains(name));
        let mut rustc = Command::new("rustc");
        rustc.args([format!("-Copt-level={}", self.passes.level_digit()), "-Cdebuginfo=2".into()]);
        rustc.args(self.passes.cpu.as_ref().map(|cpu| format!("-Ctarget-cpu={cpu}")));
        rustc.args((!has_flag("--edition")).then_some("--edition=2021"));
        let is_library = !String::from_utf8_lossy(&source).contains("fn main(");
        rustc.args((is_library && !has_flag("--crate-type")).then_some("--crate-type=lib"));
        let output = folder.path().join("crate.bc");
        rustc
            .args(&self.flags)
            .args(["-Clinker-plugin-lto", "-Ccodegen-units=1", "--emit=llvm-bc", "-o"])
            .args([&output, input]);
        self.compile(&mut rustc)?;

        let is_native = has_flag("target-cpu=native") || self.passes.cpu.as_deref() == Some("native");
        let options = Options::parse(&[if is_native { driver::cache_options() } else { Vec::new() }, words].concat())?;
        Ok(run_pipeline(Input::read(&output, None)?, c"thinlto<O3>", options, true)?.verdicts)
    }

    fn compile(&self, compiler: &mut Command) -> Result<(), String> {
        let status = compiler.stdin(Stdio::null()).stdout(std::io::stderr()).status();
        match status.map_err(|error| driver::cannot_run(compiler, &error))?.success() {
            true => Ok(()),
            false => Err(format!("{} does not compile", self.passes.input.display())),
        }
    }
}

fn is_fortran(extension: &str) -> bool {
    ["f", "for", "ftn", "f77", "f90", "f95", "f03", "f08", "f18"].contains(&extension.to_ascii_lowercase().as_str())
}

fn scratch_folder() -> Result<tempfile::TempDir, String> {
    tempfile::tempdir().map_err(|error| format!("cannot create a temporary folder: {error}"))
}
