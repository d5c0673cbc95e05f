//! Builds one program for one target with one set of flags.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{POLYNEST, ROOT, command, plugin, succeed, text};
use crate::target::Target;
use crate::{faults, runs};

const PROGRAM: &str = "program";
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
        let mut compiler = command(self.language.compilers().0, folder);
        self.add_flags(&mut compiler);
        // The reference is the scalar code: AArch64's ordered vector reductions split fused multiply-adds.
        if self.target.is_emulated() {
            compiler.args(["-fno-vectorize", "-fno-slp-vectorize"]);
        }
        self.link(compiler.arg(self.source), folder)
    }

    /// Leaves the pass's remarks in `folder`, in files that end in `.yaml`.
    pub fn optimized(&self, options: &[String], reports_runs: bool, folder: &Path) -> Result<PathBuf, String> {
        let options = &options.iter().cloned().chain(reports_runs.then(|| "--count-runs".into())).collect::<Vec<_>>();
        let mut compiler = self.driver(options, folder);
        if reports_runs {
            let prefix = if self.language == Language::Rust { "-Clink-arg=" } else { "" };
            compiler.arg(format!("{prefix}{}", runs::reporter(self.target)?.display()));
        }
        match self.language {
            Language::Ir => {
                self.optimized_ir(options, folder)?;
                compiler.arg(OPTIMIZED_IR)
            }
            Language::Rust => compiler.arg(self.source).args([
                "-Cdebuginfo=line-tables-only".into(),
                format!("-Clink-arg=-Wl,--opt-remarks-filename,{REMARKS},--opt-remarks-passes,polynest"),
                "-Clink-arg=-Wl,--opt-remarks-format,yaml".into(),
            ]),
            _ => compiler.arg(self.source).args([
                "-gline-tables-only".into(),
                "-foptimization-record-passes=polynest".into(),
                format!("-foptimization-record-file={REMARKS}"),
            ]),
        };
        self.link(&mut compiler, folder)
    }

    pub fn optimized_ir(&self, options: &[String], folder: &Path) -> Result<String, String> {
        let mut compiler;
        if self.language == Language::Ir {
            // The pass alone, so that the program's loops reach it in the shape in which they are written.
            compiler = command("opt-22", folder);
            compiler.env("POLYNEST_OPTIONS", shlex::try_join(options.iter().map(String::as_str)).unwrap_or_default());
            compiler.arg(format!("-load-pass-plugin={}", plugin().display())).args(self.target.opt_flags());
            compiler.args(["-passes=polynest", "-pass-remarks-filter=polynest", "-pass-remarks-output", REMARKS]);
        } else {
            compiler = self.driver(options, folder);
            compiler.arg("-emit-llvm").args((self.language != Language::Fortran).then_some("-fno-discard-value-names"));
        }
        compile(compiler.arg(self.source).args(["-S", "-o", OPTIMIZED_IR]))?;
        std::fs::read(folder.join(OPTIMIZED_IR)).map(|ir| text(&ir)).map_err(|error| error.to_string())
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

    fn link(&self, compiler: &mut Command, folder: &Path) -> Result<PathBuf, String> {
        if self.language != Language::Rust {
            compiler.args(["-fuse-ld=lld-22", "-lm", "-pthread"]);
        }
        compile(compiler.args(["-o", PROGRAM]))?;
        Ok(folder.join(PROGRAM))
    }
}

fn compile(compiler: &mut Command) -> Result<(), String> {
    faults::check(&text(&succeed(compiler)?.stderr))
}
