//! Builds one program for one target with one set of flags.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use crate::support::{POLYNEST, ROOT, command, plugin, succeed, text};
use crate::target::Target;
use crate::{faults, runs};

const PROGRAM: &str = "program";
const OBJECT: &str = "program.o";
const REMARKS: &str = "remarks.yaml";
const OPTIMIZED_IR: &str = "optimized.ll";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
    Fortran,
    Rust,
    Ir,
}

pub struct Build<'a> {
    pub source: &'a Path,
    pub language: Language,
    pub target: Target,
    pub flags: &'a [String],
}

pub struct Optimized {
    /// The object, or for Rust the whole program.
    pub code: Vec<u8>,
    pub ir: String,
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "c" => Some(Self::C),
            "cpp" => Some(Self::Cxx),
            "f90" => Some(Self::Fortran),
            "rs" => Some(Self::Rust),
            "ll" => Some(Self::Ir),
            _ => None,
        }
    }

    pub fn comment(self) -> &'static str {
        match self {
            Self::C | Self::Cxx | Self::Rust => "//",
            Self::Fortran => "!",
            Self::Ir => ";",
        }
    }

    /// The stock compiler, and polynest's subcommand for it.
    fn compilers(self) -> (&'static str, &'static str) {
        match self {
            Self::C | Self::Ir => ("clang-22", "cc"),
            Self::Cxx => ("clang++-22", "c++"),
            Self::Fortran => ("flang-22", "fc"),
            Self::Rust => ("rustc", "rustc"),
        }
    }
}

impl Build<'_> {
    pub fn plain(&self, folder: &Path) -> Result<PathBuf, String> {
        let mut compiler = self.stock(folder);
        // The reference is the scalar code: AArch64's ordered vector reductions split fused multiply-adds.
        if self.target.is_emulated() {
            compiler.args(["-fno-vectorize", "-fno-slp-vectorize"]);
        }
        compiler.arg(self.source);
        if self.language == Language::Rust {
            return compile(compiler.args(["-o", PROGRAM])).map(|()| folder.join(PROGRAM));
        }
        compile(compiler.args(["-c", "-o", OBJECT]))?;
        link(&mut self.stock(folder), folder)
    }

    /// Leaves the pass's remarks in `folder`, in files that end in `.yaml`. The pass runs once, so the IR, if that is
    /// wanted, is the very IR that the code is made from.
    pub fn optimized(&self, options: &[String], wants_ir: bool, folder: &Path) -> Result<Optimized, String> {
        let mut compiler = self.driver(options, folder);
        match self.language {
            Language::Rust => {
                compiler.arg(format!("-Clink-arg={}", runs::reporter(self.target)?.display()));
                compiler.arg(format!("-Clink-arg=-Wl,--opt-remarks-filename,{REMARKS},--opt-remarks-passes,polynest"));
                compiler.args(["-Clink-arg=-Wl,--opt-remarks-format,yaml", "-Cdebuginfo=line-tables-only"]);
                compile(compiler.arg(self.source).args(["-o", PROGRAM]))?;
                return Ok(Optimized { code: read(folder, PROGRAM)?, ir: String::new() });
            }
            // The pass alone, so that the program's loops reach it in the shape in which they are written.
            Language::Ir => {
                compiler = command("opt-22", folder);
                compiler
                    .env("POLYNEST_OPTIONS", shlex::try_join(options.iter().map(String::as_str)).unwrap_or_default());
                compiler.arg(format!("-load-pass-plugin={}", plugin().display())).args(self.target.opt_flags());
                compiler.args(["-passes=polynest", "-pass-remarks-filter=polynest", "-pass-remarks-output", REMARKS]);
            }
            _ => {
                compiler.args(["-gline-tables-only", "-foptimization-record-passes=polynest"]);
                compiler.arg(format!("-foptimization-record-file={REMARKS}")).args(wants_ir.then_some("-emit-llvm"));
                compiler.args((wants_ir && self.language != Language::Fortran).then_some("-fno-discard-value-names"));
            }
        }
        let mut ir = String::new();
        compiler.arg(self.source);
        if wants_ir || self.language == Language::Ir {
            compile(compiler.args(["-S", "-o", OPTIMIZED_IR]))?;
            ir = text(&read(folder, OPTIMIZED_IR)?);
            compiler = Build { language: Language::Ir, ..*self }.stock(folder);
            compiler.arg(OPTIMIZED_IR);
        }
        compile(compiler.args(["-c", "-o", OBJECT]))?;
        Ok(Optimized { code: read(folder, OBJECT)?, ir })
    }

    /// The program for what `optimized` has left in `folder`.
    pub fn linked(&self, is_parallel: bool, reports_runs: bool, folder: &Path) -> Result<PathBuf, String> {
        if self.language == Language::Rust {
            return Ok(folder.join(PROGRAM));
        }
        // The driver knows where the runtime for threads is.
        let mut compiler = if is_parallel { self.driver(&["--parallel".into()], folder) } else { self.stock(folder) };
        link(compiler.args(reports_runs.then(|| runs::reporter(self.target)).transpose()?), folder)
    }

    fn stock(&self, folder: &Path) -> Command {
        let mut compiler = command(self.language.compilers().0, folder);
        self.add_flags(&mut compiler);
        compiler
    }

    fn driver(&self, options: &[String], folder: &Path) -> Command {
        let mut driver = command(POLYNEST, folder);
        self.add_flags(driver.args(options).arg(self.language.compilers().1));
        driver
    }

    /// The test's own flags come last, and so win.
    fn add_flags(&self, compiler: &mut Command) {
        match self.language {
            Language::C | Language::Cxx => {
                compiler.args(["-O3", "-fverify-intermediate-code", "-I"]).arg(Path::new(ROOT).join("test/programs"))
            }
            Language::Fortran => compiler.args(["-O3", "-ffp-contract=off"]),
            Language::Rust => compiler.args(["-Copt-level=3", "--edition=2021"]),
            Language::Ir => compiler.args(["-O2", "-Xclang", "-disable-llvm-passes"]),
        };
        compiler.args(self.target.compiler_flags(self.language)).args(self.flags);
    }
}

/// Starting a compiler takes longer than a link, so it is asked only once for each way of running the linker.
fn link(compiler: &mut Command, folder: &Path) -> Result<PathBuf, String> {
    static LINES: Mutex<BTreeMap<Vec<OsString>, Vec<String>>> = Mutex::new(BTreeMap::new());
    let lines = || LINES.lock().expect("nothing panics under the lock");
    compiler.args([OBJECT, concat!("-fuse-ld=lld-", env!("POLYNEST_LLVM")), "-lm", "-pthread", "-o", PROGRAM, "-###"]);
    let key: Vec<_> = [compiler.get_program()].into_iter().chain(compiler.get_args()).map(OsString::from).collect();
    if !lines().contains_key(&key) {
        let jobs = text(&succeed(compiler)?.stderr);
        let line = jobs.lines().rfind(|line| line.starts_with(" \"")).and_then(shlex::split);
        lines().insert(key.clone(), line.ok_or_else(|| format!("{compiler:?} names no linker\n{jobs}"))?);
    }
    let line = lines()[&key].clone();
    succeed(command(&line[0], folder).args(&line[1..]))?;
    Ok(folder.join(PROGRAM))
}

fn read(folder: &Path, name: &str) -> Result<Vec<u8>, String> {
    std::fs::read(folder.join(name)).map_err(|error| format!("cannot read {name}: {error}"))
}

fn compile(compiler: &mut Command) -> Result<(), String> {
    faults::check(&text(&succeed(compiler)?.stderr))
}
