//! Builds a batch of kernels twice, and runs both builds against each other.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::case::{Case, Fitted};
use crate::setting::Setting;
use crate::support::{POLYNEST, ROOT, command, succeed, text};
use crate::{layout, print};

/// A build that takes longer has stalled.
const BUILD_SECONDS: &str = "120";
pub const SOURCE: &str = "kernels.c";
pub const TRIALS: &str = "trials.txt";

#[derive(Clone, Default)]
pub struct Outcome {
    pub trials: usize,
    /// The trials in which the guard of some new code passed.
    pub ran: usize,
    pub failure: Option<String>,
}

/// What the optimized build is compared with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reference {
    /// Quick to build.
    Light,
    /// The same command without polynest, which tells our faults from LLVM's.
    Full,
}

pub struct Runner<'a> {
    pub folder: &'a Path,
    pub setting: &'a Setting,
    pub reference: Reference,
}

impl Runner<'_> {
    pub fn run(&self, cases: &[Case]) -> Vec<Outcome> {
        self.run_fitted(&cases.iter().map(Case::fit).collect::<Vec<_>>())
    }

    fn run_fitted(&self, cases: &[Fitted]) -> Vec<Outcome> {
        let mut outcomes = vec![Outcome::default(); cases.len()];
        match self.build(cases) {
            Ok(()) => self.execute(cases, &mut outcomes),
            Err(failure) if cases.len() == 1 => outcomes[0].failure = Some(failure),
            Err(_) => outcomes = cases.chunks(cases.len().div_ceil(2)).flat_map(|half| self.run_fitted(half)).collect(),
        }
        outcomes
    }

    fn compiler(&self, words: &[&str]) -> Command {
        let mut compiler = command("timeout", self.folder);
        compiler
            .arg(BUILD_SECONDS)
            .args(words)
            .args(["-O3", "-w"])
            .args(&self.setting.machine.flags)
            .args(&self.setting.flags);
        compiler
    }

    fn build(&self, cases: &[Fitted]) -> Result<(), String> {
        let setting = self.setting;
        fs::write(self.folder.join(SOURCE), print::source(cases)).expect("the folder is writable");
        let driver: Vec<_> =
            [POLYNEST].into_iter().chain(setting.options.iter().map(String::as_str)).chain(["cc"]).collect();
        let mut optimized = self.compiler(&driver);
        optimized.args(["-fverify-intermediate-code", "-Rpass-missed=polynest", "-fno-crash-diagnostics"]);
        optimized.args(["-DNAME(name)=optimized_##name", "-c", SOURCE, "-o", "optimized.o"]);
        let output = optimized.output().expect("the compiler starts");
        let messages = text(&output.stderr);
        let is_fault = |line: &&str| line.contains("internal error") || line.contains("panicked");
        if let Some(fault) = messages.lines().find(is_fault) {
            return Err(format!(
                "the pass fails: {}",
                fault.split_once("remark: ").map_or(fault, |(_, remark)| remark)
            ));
        }
        if !output.status.success() {
            let cause = messages.lines().find(|line| line.contains("error") || line.contains("Running pass"));
            return Err(format!("the build fails: {}, {}", output.status, cause.unwrap_or_default()));
        }

        let mut plain = self.compiler(&["clang-22"]);
        plain.args((self.reference == Reference::Light).then_some("-O0"));
        succeed(plain.args(["-DNAME(name)=plain_##name", "-c", SOURCE, "-o", "plain.o"]))?;

        let harness = format!("driver-{}.o", if setting.machine.emulates.is_some() { "emulated" } else { "native" });
        if !self.folder.join(&harness).exists() {
            let mut compiler = command("clang-22", self.folder);
            compiler.args(setting.machine.flags.iter().filter(|flag| flag.starts_with("--target")));
            succeed(compiler.args(["-O2", "-c", "-o", &harness]).arg(Path::new(ROOT).join("test/fuzz/driver.c")))?;
        }
        let mut linker = self.compiler(&driver);
        linker.args(setting.machine.emulates.as_ref().map(|_| "-static"));
        succeed(linker.args([&harness, "plain.o", "optimized.o", "-fuse-ld=lld-22", "-lm", "-o", "program"])).map(drop)
    }

    /// The driver ends at the first failure, so it is started again with the kernels after that one.
    fn execute(&self, cases: &[Fitted], outcomes: &mut [Outcome]) {
        let describe = |(number, case): (usize, &Fitted)| {
            case.trials.iter().map(|(trial, reach)| layout::describe(number, case, trial, reach)).collect::<String>()
        };
        let trials: Vec<_> = cases.iter().enumerate().map(describe).collect();
        let mut first = 0;
        while first < cases.len() {
            fs::write(self.folder.join(TRIALS), trials[first..].concat()).expect("the folder is writable");
            let emulator = self.setting.machine.emulates.iter().flat_map(|cpu| ["qemu-aarch64", "-cpu", cpu]);
            let mut program = command("env", self.folder);
            program.args(emulator).arg("./program").env("OMP_NUM_THREADS", self.setting.threads.to_string());
            // More threads than processors must not spin.
            program.env("OMP_WAIT_POLICY", "passive");
            let input = fs::File::open(self.folder.join(TRIALS)).expect("the trials were just written");
            let output = program.stdin(input).output().expect("the program starts");
            first = cases.len();
            for line in text(&output.stdout).lines() {
                let (number, verdict) = line.split_once(' ').expect("the driver prints a number and a verdict");
                let number: usize = number.parse().expect("the driver prints a number first");
                match verdict {
                    "ran" | "fell-back" => outcomes[number].ran += usize::from(verdict == "ran"),
                    _ => (outcomes[number].failure, first) = (Some(format!("the kernel {verdict}")), number + 1),
                }
                outcomes[number].trials += 1;
            }
            assert!(
                output.status.success() || output.status.code() == Some(1),
                "the driver ends with {}",
                output.status
            );
        }
    }
}
