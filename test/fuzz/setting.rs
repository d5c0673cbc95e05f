//! The language, options, flags and machine with which a batch of kernels is built and run.

use std::fmt;

use crate::campaign::Campaign;
use crate::generate::{Dialect, Feature};
use crate::language::Language;
use crate::oracle::Oracle;
use crate::random::Random;

/// These halve a build's time, and affect only the passes that come after polynest.
const QUICK_BACK_END: [&str; 6] =
    ["disable-lsr", "disable-cgp", "unroll-runtime=false", "fast-isel", "optimize-regalloc=false", "regalloc=fast"];
const SKIPPED_PASSES: [&str; 7] = [
    "loop-load-elim",
    "infer-alignment",
    "x86-isel",
    "machine-cse",
    "machine-sink",
    "post-RA-sched",
    "break-false-deps",
];
/// More than any processor's last cache offers to one core.
const LARGEST_CACHE_BYTES: i64 = 32 << 20;

/// What becomes of the scripts that a first build exports.
#[derive(Clone, Copy, Debug)]
pub enum Scripts {
    /// A second build without the options must give the same code.
    Followed,
    /// They are edited at random, from this seed.
    Edited(u64),
}

#[derive(Clone)]
pub struct Setting {
    pub dialect: Dialect,
    pub options: Vec<String>,
    /// For every build.
    pub flags: Vec<String>,
    /// For the builds that optimize.
    pub tuning: Vec<String>,
    /// The emulated processor, for AArch64.
    pub emulates: Option<String>,
    pub threads: i64,
    /// Whether it is built as a user would build it, and then held to the plain build's work and stack.
    pub is_metered: bool,
    pub scripts: Option<Scripts>,
    pub last_cache_bytes: i64,
    ignored: Vec<Oracle>,
}

fn some_of<const N: usize>(random: &mut Random, choices: [(usize, &str); N]) -> Vec<String> {
    let chosen = choices.into_iter().filter(|(percent, _)| random.chance(*percent));
    chosen.flat_map(|(_, words)| words.split(' ')).map(str::to_owned).collect()
}

impl Setting {
    pub fn new(seed: u64, random: &mut Random, campaign: &Campaign) -> Self {
        let language = campaign.language(seed);
        // The kinds of batch take turns, so that a short run has them all.
        let is_metered = language != Language::Rust && (seed % 100 * 37 % 100) < campaign.metered_percent as u64;
        let sve = format!("max,sve-default-vector-length={}", random.pick(&[16, 32, 64, 256]));
        let (machine, emulates) = match random.below(20) {
            0 if language == Language::C && !is_metered => ("armv8-a", Some("cortex-a72".into())),
            1 | 2 if language == Language::C && !is_metered => ("armv8.2-a+sve", Some(sve)),
            3..8 => ("x86-64", None),
            12.. if campaign.uses_host => ("native", None),
            _ => ("x86-64-v3", None),
        };
        let features =
            Feature::ALL.into_iter().filter(|each| each.exists_in(language) && campaign.features.contains(each));
        let dialect = Dialect {
            language,
            features: features.collect(),
            is_forced: false,
            wraps: language != Language::Fortran || random.chance(25),
        };
        let mut setting = Self {
            dialect,
            options: vec!["--count-runs".into()],
            flags: Vec::new(),
            tuning: Vec::new(),
            emulates,
            threads: random.pick(&[2, 2, 3, 3, 5]),
            is_metered,
            scripts: None,
            last_cache_bytes: LARGEST_CACHE_BYTES,
            ignored: campaign.ignored.clone(),
        };
        if !is_metered {
            setting.choose_options(random, seed % 6 == 2 && setting.heeds(Oracle::Model));
        }
        setting.dialect.is_forced = setting.options.iter().any(|option| option == "--force");
        setting.choose_flags(random, machine);
        setting.choose_instructions(random, machine);
        if !is_metered && !setting.checks_model() && (seed % 100 * 53 % 100) < campaign.scripted_percent as u64 {
            // An emulated program has no runtime for the threads that an edit may ask for.
            let is_edited = !seed.is_multiple_of(3) && setting.emulates.is_none();
            setting.scripts = Some(if is_edited { Scripts::Edited(seed) } else { Scripts::Followed });
        }
        let (is_parallel, keeps_errno) = (setting.is_parallel(), setting.keeps_errno());
        setting
            .dialect
            .features
            .retain(|&each| (each != Feature::Threads || is_parallel) && (each != Feature::Errno || keeps_errno));
        setting
    }

    fn choose_options(&mut self, random: &mut Random, checks_model: bool) {
        let tile = format!("--tile-size={}", random.pick(&[2, 3, 4, 5, 8, 16, 32]));
        let width = format!("--vector-width={}", random.pick(&[1, 1, 1, 2, 2, 2, 4, 4, 8, 16, 32]));
        let first = format!("--l1-size={}K", random.pick(&[1, 2, 4]));
        let second = format!("--l2-size={}K", random.pick(&[4, 8, 32]));
        let budget = format!("--budget={}", random.pick(&[100_000, 200_000, 200_000, 400_000]));
        let choices = [
            (88, "--force"),
            (if self.emulates.is_none() && !checks_model { 25 } else { 0 }, "--parallel"),
            (100 * usize::from(checks_model), "--check-model"),
            (30, &tile[..]),
            (60, &width),
            (35, &first),
            (35, &second),
            // A search that is cut short must be as right as any other.
            (85, &budget),
        ];
        self.options.extend(some_of(random, choices));
        if random.chance(20) {
            self.options.extend(["--l1-size=1K", "--l2-size=4K", "--l3-size=8K"].map(String::from));
            self.last_cache_bytes = 8 << 10;
        }
    }

    fn choose_flags(&mut self, random: &mut Random, machine: &str) {
        let (language, is_emulated) = (self.dialect.language, self.emulates.is_some());
        // On AArch64, LLVM's ordered reductions split fused multiply-adds. Elsewhere, leaving them out only saves time.
        let is_scalar = is_emulated || !self.is_metered && random.chance(90);
        let is_quick = !is_emulated && !self.is_metered && random.chance(90);
        let (level, scalar) = (random.pick(&["2", "2", "3", "3", "3"]), 100 * usize::from(is_scalar));
        let skipped = SKIPPED_PASSES.map(|pass| format!("opt-disable={pass}"));
        let quick = QUICK_BACK_END.map(String::from).into_iter().chain(skipped).filter(|_| is_quick);
        if language == Language::Rust {
            self.flags = vec![format!("-Ctarget-cpu={machine}")];
            self.tuning = vec![format!("-Copt-level={level}")];
            let passes = some_of(random, [(scalar, "loop-vectorize slp-vectorizer"), (70, "loop-unroll")]);
            let options = quick.chain(passes.iter().map(|pass| format!("opt-disable={pass}")));
            return self.tuning.extend(options.map(|option| format!("-Clink-arg=-Wl,-mllvm,-{option}")));
        }
        // LLVM folds a constant `fmuladd` as if fused even where the processor does not fuse it. Flang fuses at will.
        let uncontracted = if machine == "x86-64" || language == Language::Fortran { 100 } else { 35 };
        self.flags = some_of(random, [(uncontracted, "-ffp-contract=off"), (100, "-fopenmp-simd")]);
        self.flags.extend(some_of(
            random,
            [(100 * usize::from(is_emulated), "--target=aarch64-linux-gnu -mno-outline-atomics")],
        ));
        self.flags.push(format!("-march={machine}"));
        self.tuning = some_of(random, [(scalar, "-fno-vectorize -fno-slp-vectorize"), (4, "-g")]);
        if language == Language::Fortran {
            self.flags.extend(self.dialect.wraps.then(|| "-fwrapv".into()));
        } else {
            self.flags.extend(some_of(random, [(40, "-fno-math-errno"), (15, "-fno-strict-aliasing"), (8, "-fwrapv")]));
        }
        let is_small = language != Language::Fortran && self.dialect.is_forced && random.chance(15);
        self.tuning.push(format!("-O{}", if is_small { "s" } else { level }));
        self.tuning.extend(some_of(random, [(if self.is_metered { 0 } else { 75 }, "-fno-unroll-loops")]));
        self.tuning.extend(quick.flat_map(|option| ["-mllvm".into(), format!("-{option}")]));
    }

    /// This machine runs only the widest of a nest's versions, so some builds leave the wider ones out.
    fn choose_instructions(&mut self, random: &mut Random, machine: &str) {
        let without_avx512 = match self.dialect.language {
            Language::Rust => "-Ctarget-feature=-avx512f",
            _ => "-mprefer-vector-width=256",
        };
        match (machine, random.below(4)) {
            ("x86-64", 0) | ("x86-64-v3", 1..) => self.options.push("--no-dispatch".into()),
            ("x86-64", 1) => self.flags.push(without_avx512.into()),
            _ => {}
        }
    }

    pub fn heeds(&self, oracle: Oracle) -> bool {
        !self.ignored.contains(&oracle)
    }

    pub fn is_parallel(&self) -> bool {
        self.options.iter().any(|option| option == "--parallel") || matches!(self.scripts, Some(Scripts::Edited(_)))
    }

    /// Otherwise the mathematical functions may or may not set it.
    pub fn keeps_errno(&self) -> bool {
        self.dialect.language.is_c_family() && !self.flags.iter().any(|flag| flag == "-fno-math-errno")
    }

    pub fn checks_model(&self) -> bool {
        self.options.iter().any(|option| option == "--check-model")
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [options, flags, tuning] = [&self.options, &self.flags, &self.tuning].map(|words| words.join(" "));
        write!(f, "polynest {options} {} {flags} {tuning}", self.dialect.language.compilers().1)?;
        self.scripts.iter().try_for_each(|scripts| write!(f, " (scripts {scripts:?})"))?;
        self.emulates.iter().try_for_each(|cpu| write!(f, " (run on {cpu})"))?;
        if self.is_parallel() { write!(f, " (on {} threads)", self.threads) } else { Ok(()) }
    }
}
