//! The options, flags and machine with which a batch of kernels is built and run.

use std::fmt;

use crate::random::Random;

/// These halve a build's time, and affect only the passes that come after polynest.
const QUICK_BACK_END: [&str; 6] =
    ["disable-lsr", "disable-cgp", "unroll-runtime=false", "fast-isel", "optimize-regalloc=false", "regalloc=fast"];

#[derive(Clone)]
pub struct Setting {
    pub options: Vec<String>,
    /// For both builds.
    pub flags: Vec<String>,
    pub machine: Machine,
    pub threads: i64,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Machine {
    pub flags: Vec<&'static str>,
    /// The emulated processor, for AArch64.
    pub emulates: Option<String>,
}

impl Setting {
    pub fn new(random: &mut Random) -> Self {
        let arm = |march, cpu| Machine { flags: vec!["--target=aarch64-linux-gnu", march], emulates: Some(cpu) };
        let x86 = |march| Machine { flags: vec![march], emulates: None };
        let sve_bytes = random.pick(&[16, 32, 64, 256]);
        let machine = match random.below(20) {
            0 => arm("-march=armv8-a", "cortex-a72".into()),
            1 | 2 => arm("-march=armv8.2-a+sve", format!("max,sve-default-vector-length={sve_bytes}")),
            3..6 => x86("-march=x86-64"),
            6..11 => x86("-march=x86-64-v3"),
            _ => x86("-march=native"),
        };
        let mut options = vec!["--count-runs".to_owned()];
        let choices = [
            (84, "--force".into()),
            (if machine.emulates.is_none() { 25 } else { 0 }, "--parallel".into()),
            (35, format!("--tile-size={}", random.pick(&[2, 3, 4, 5, 8, 16, 32]))),
            (20, format!("--vector-width={}", random.pick(&[1, 2, 4, 8, 16, 32]))),
            (35, format!("--l1-size={}K", random.pick(&[1, 2, 4]))),
            (35, format!("--l2-size={}K", random.pick(&[4, 8, 32]))),
            (25, "--l3-size=64K".into()),
            // A search that is cut short must be as right as any other.
            (75, format!("--budget={}", random.pick(&[200_000, 400_000, 1_000_000]))),
        ];
        options.extend(choices.into_iter().filter(|(percent, _)| random.chance(*percent)).map(|(_, option)| option));
        // LLVM folds a constant `fmuladd` as if fused even where the processor does not fuse it.
        let may_contract = machine.flags != ["-march=x86-64"];
        let choices = [
            (if may_contract { 50 } else { 100 }, "-ffp-contract=off"),
            (50, "-fno-math-errno"),
            (20, "-fno-strict-aliasing"),
            (10, "-fwrapv"),
            (15, "-fno-unroll-loops"),
            (15, "-g"),
            (20, "-O2"),
            // On AArch64, LLVM's ordered reductions split fused multiply-adds. Elsewhere this only saves time.
            (if machine.emulates.is_some() { 100 } else { 85 }, "-fno-vectorize"),
            (if machine.emulates.is_some() { 100 } else { 85 }, "-fno-slp-vectorize"),
        ];
        let mut flags: Vec<String> =
            choices.into_iter().filter(|(percent, _)| random.chance(*percent)).map(|(_, flag)| flag.into()).collect();
        if machine.emulates.is_none() && random.chance(80) {
            flags.extend(QUICK_BACK_END.map(|option| format!("-mllvm=-{option}")));
        }
        Self { options, flags, machine, threads: random.pick(&[1, 2, 3, 3, 5]) }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (options, machine, flags) = (self.options.join(" "), self.machine.flags.join(" "), self.flags.join(" "));
        write!(f, "polynest {options} cc -O3 {machine} {flags}")?;
        self.machine.emulates.iter().try_for_each(|cpu| write!(f, " (run on {cpu})"))?;
        if options.contains("--parallel") { write!(f, " (on {} threads)", self.threads) } else { Ok(()) }
    }
}
