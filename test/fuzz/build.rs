//! Compiles a batch of kernels into shared libraries, and the driver that loads them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::campaign::Campaign;
use crate::language::Language;
use crate::meter::metered;
use crate::nest::Kernel;
use crate::oracle::{self, Failure, Oracle};
use crate::setting::{Scripts, Setting};
use crate::support::{ROOT, succeed, text};
use crate::{faults, print, scripts};

/// A build that needs more of the processor's time or of memory has stalled.
const SECONDS_TO_START: usize = 10;
const KERNELS_PER_SECOND: usize = 2;
const MOST_DATA_BYTES: usize = 3 << 30;
pub const SCRIPTS: &str = "scripts";
/// With a report, as under `explain`, a script that is refused leaves its nest alone and does not stop the build.
const REPORT: &str = "report";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Build {
    Optimized,
    /// The same command without polynest.
    Plain,
    /// Much quicker to make than the plain build.
    Unoptimized,
}

pub type Kernels<'a> = [(usize, &'a Kernel)];

#[derive(Clone, Copy)]
pub struct Builder<'a> {
    pub folder: &'a Path,
    pub setting: &'a Setting,
    pub campaign: &'a Campaign,
}

impl Build {
    pub fn library(self) -> &'static str {
        ["./optimized.so", "./plain.so", "./unoptimized.so"][self as usize]
    }
}

impl Builder<'_> {
    pub fn source(&self) -> String {
        format!("kernels.{}", self.setting.dialect.language.extension())
    }

    /// Makes the optimized build and a reference, and judges what can be judged without running them.
    pub fn build_both(&self, kernels: &Kernels, reference: Build) -> Result<(), Failure> {
        let failure = |text| Failure { oracle: Oracle::Builds, text };
        let output = match self.setting.scripts {
            Some(scripts) => self.compile_by_scripts(kernels, scripts).map_err(failure)?,
            None => self.compile(kernels, Build::Optimized, &self.setting.options),
        };
        let messages = text(&output.stderr);
        if !output.status.success() {
            // If the stock compiler fails too, it or the generator is at fault.
            if kernels.len() == 1 {
                self.build_reference(kernels, Build::Plain);
            }
            let cause =
                messages.lines().find(|line| line.to_lowercase().contains("error") && !line.contains("remark:"));
            return Err(failure(format!("the build fails or stalls: {}", cause.unwrap_or_default())));
        }
        if self.setting.heeds(Oracle::Builds) {
            faults::check(&messages).map_err(failure)?;
        }
        self.finish(Build::Optimized);
        self.build_reference(kernels, reference);
        // Rust's libraries need all that its standard library does.
        if self.setting.dialect.language == Language::Rust {
            return Ok(());
        }
        let [plain, new] = [reference, Build::Optimized].map(|build| {
            let mut lister = self.campaign.command("nm", self.folder);
            text(&succeed(lister.args(["--format=posix", "--radix=d", build.library()])).expect("nm reads it").stdout)
        });
        oracle::judge_symbols(self.setting, &plain, &new).map_or(Ok(()), Err)
    }

    pub fn build_reference(&self, kernels: &Kernels, build: Build) {
        let output = self.compile(kernels, build, &[]);
        assert!(output.status.success(), "the stock compiler fails on a kernel\n{}", text(&output.stderr));
        self.finish(build);
    }

    fn is_metered(&self, build: Build) -> bool {
        self.setting.is_metered && build != Build::Unoptimized
    }

    fn compile_by_scripts(&self, kernels: &Kernels, scripts: Scripts) -> Result<Output, String> {
        let (folder, report) = (self.folder.join(SCRIPTS), self.folder.join(REPORT));
        _ = (fs::remove_dir_all(&folder), fs::create_dir(&folder), fs::remove_file(&report));
        let exporting = [&self.setting.options[..], &[format!("--export-schedules={SCRIPTS}")]].concat();
        let exported = self.compile(kernels, Build::Optimized, &exporting);
        if !exported.status.success() {
            return Ok(exported);
        }
        let language = self.setting.dialect.language;
        let is_rust = language == Language::Rust;
        let code = || fs::read(self.folder.join(if is_rust { Build::Optimized.library() } else { "kernels.o" })).ok();
        let first = code();
        if let Scripts::Edited(salt) = scripts {
            scripts::edit_all(&folder, salt);
        }
        let output =
            self.compile(kernels, Build::Optimized, &["--count-runs".into(), format!("--schedules={SCRIPTS}")]);
        let report = fs::read_to_string(report).unwrap_or_default();
        let refusals: Vec<String> = report.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        faults::check(&refusals.join("\n"))?;
        match (scripts, refusals.first()) {
            (Scripts::Followed, Some(refusal)) => Err(format!("an exported script is refused: {refusal}")),
            // The stock flang's own code differs from run to run.
            (Scripts::Followed, None) if language != Language::Fortran && code() != first => {
                Err("exported scripts give other code".into())
            }
            _ => Ok(output),
        }
    }

    fn compile(&self, kernels: &Kernels, build: Build, options: &[String]) -> Output {
        let (setting, language) = (self.setting, self.setting.dialect.language);
        fs::write(self.folder.join(self.source()), print::source(language, kernels)).expect("the folder is writable");
        let mut compiler = self.campaign.command("prlimit", self.folder);
        let seconds = SECONDS_TO_START + kernels.len() / KERNELS_PER_SECOND;
        compiler.args([format!("--cpu={seconds}"), format!("--data={MOST_DATA_BYTES}"), "--core=0".into()]);
        let (stock, subcommand) = language.compilers();
        match build {
            Build::Optimized => compiler.arg(self.campaign.polynest()).args(options).arg(subcommand),
            _ => compiler.arg(stock),
        };
        compiler.envs(setting.scripts.map(|_| ("POLYNEST_REPORT", self.folder.join(REPORT))));
        compiler.args(&setting.flags).arg(self.source());
        // rustc's own linker has no use for the options of the one that optimizes.
        let is_used =
            |flag: &&String| build == Build::Optimized || build == Build::Plain && !flag.starts_with("-Clink-arg");
        compiler.args(setting.tuning.iter().filter(is_used));
        compiler.args(match language {
            Language::Rust => &[
                "--edition=2021",
                "--crate-type=cdylib",
                "-Ccodegen-units=1",
                "-Cdebug-assertions=off",
                "-Cstrip=debuginfo",
            ][..],
            Language::Fortran => &["-fPIC", "-w"],
            _ => &["-fPIC", "-w", "-fno-caret-diagnostics", "-fno-crash-diagnostics"],
        });
        compiler.args(match language {
            _ if build != Build::Optimized => &[][..],
            Language::Rust => &["-Cremark=polynest"],
            Language::Fortran => &["-Rpass-missed=polynest"],
            _ => &["-Rpass-missed=polynest", "-fverify-intermediate-code"],
        });
        match language {
            Language::Rust => compiler.args(["-o", build.library()]),
            _ if self.is_metered(build) => compiler.args(["-S", "-o", "kernels.s"]),
            _ => compiler.args(["-c", "-o", "kernels.o"]),
        };
        compiler.output().expect("the compiler starts")
    }

    /// Links what the compiler left. The driver has the libraries that it needs.
    fn finish(&self, build: Build) {
        if self.setting.dialect.language == Language::Rust {
            return;
        }
        if self.is_metered(build) {
            let assembly = self.folder.join("kernels.s");
            let counting = metered(&text(&fs::read(&assembly).expect("the compiler wrote it")));
            fs::write(assembly, counting).expect("the folder is writable");
            let mut assembler = self.campaign.command("clang-22", self.folder);
            succeed(assembler.args(["-c", "kernels.s", "-o", "kernels.o"])).expect("metered assembly is valid");
        }
        let mut linker = self.campaign.command("ld.lld-22", self.folder);
        succeed(linker.args(["-shared", "--eh-frame-hdr", "--threads=1", "kernels.o", "-o", build.library()]))
            .expect("it links");
    }

    /// The command that starts the driver, which is compiled when it is first needed.
    pub fn driver(&self) -> Command {
        let emulates = self.setting.emulates.as_ref();
        let program = PathBuf::from(if emulates.is_some() { "./driver-aarch64" } else { "./driver" });
        if !self.folder.join(&program).exists() {
            let mut compiler = self.campaign.command("clang-22", self.folder);
            compiler
                .args(["-O2", "-w", "-fexceptions", "-rdynamic", concat!("-fuse-ld=lld-", env!("POLYNEST_LLVM")), "-o"])
                .arg(&program);
            compiler.arg(Path::new(ROOT).join("test/fuzz/driver.c")).arg("-lm");
            compiler.args(if emulates.is_some() {
                &["--target=aarch64-linux-gnu"][..]
            } else {
                &["-fopenmp", "-lstdc++"]
            });
            succeed(&mut compiler).expect("the driver compiles");
        }
        let mut driver = self.campaign.command("env", self.folder);
        driver.args(emulates.into_iter().flat_map(|cpu| ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", cpu]));
        // More threads than processors must not spin.
        driver.arg(program).env("OMP_NUM_THREADS", self.setting.threads.to_string()).env("OMP_WAIT_POLICY", "passive");
        driver.envs((!self.setting.keeps_errno()).then_some(("IGNORE_ERRNO", "1")));
        driver
    }
}
