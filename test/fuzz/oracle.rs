//! What is demanded of the optimized build besides the plain build's results. None of it reads a clock.

use crate::setting::Setting;

/// Executed work may be this many times the plain build's, plus a constant for the guard and the loops' set-up.
const WORK_FACTOR: i64 = 4;
const WORK_ALLOWANCE: i64 = 4000;
/// The stack that new code may take beyond the plain build's.
const STACK_ALLOWANCE: i64 = 32 << 10;
/// The same for the function's own frame, which a recursion multiplies. It spills what lives across a call.
const FRAME_ALLOWANCE: i64 = 256;
/// Scratch is sized by the caches, whatever the problem.
const SCRATCH_PER_CACHE_BYTE: i64 = 4;
const MOST_STATIC_BYTES: i64 = 256 << 20;
/// LLVM may call these from any code, even without a C library.
const INTRINSICS: [&str; 3] = ["memset", "memcpy", "memmove"];
/// What LLVM puts in the place of calls that the plain build has too.
const STAND_INS: [&str; 3] = ["sincos", "sincosf", "_Unwind_Resume"];
/// The threading runtimes, and what a parallel loop takes from the C library that they need anyway.
const THREAD_RUNTIMES: [&str; 7] =
    ["GOMP_", "__kmpc_", "omp_", "getpid", "sigprocmask", "sigaction", "__errno_location"];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Oracle {
    /// The same memory and `errno`, and no crash.
    Results,
    /// The compiler ends, and the pass admits no fault.
    Builds,
    Flags,
    Work,
    Stack,
    Frame,
    Scratch,
    Symbols,
    /// `--check-model`.
    Model,
}

impl Oracle {
    pub const ALL: [Self; 9] = [
        Self::Results,
        Self::Builds,
        Self::Flags,
        Self::Work,
        Self::Stack,
        Self::Frame,
        Self::Scratch,
        Self::Symbols,
        Self::Model,
    ];
}

#[derive(Clone)]
pub struct Failure {
    pub oracle: Oracle,
    pub text: String,
}

/// Of one run, in the order in which the driver prints them.
#[derive(Clone, Copy)]
pub struct Measures {
    has_thrown: bool,
    pub runs: i64,
    flags: i64,
    stack: i64,
    frame: i64,
    heap: i64,
    work: i64,
}

impl Measures {
    pub fn pair(numbers: &str) -> [Self; 2] {
        let mut numbers = numbers.split_whitespace().map(|word| word.parse().expect("the driver prints numbers"));
        [(); 2].map(|()| {
            let [has_thrown, runs, flags, stack, frame, heap, work] =
                [(); 7].map(|()| numbers.next().expect("it prints all of them"));
            Self { has_thrown: has_thrown != 0, runs, flags, stack, frame, heap, work }
        })
    }
}

impl Failure {
    /// Failures of one kind start alike, while their details name values that change.
    pub fn is_like(&self, other: &Self) -> bool {
        let start = |text: &str| text.chars().filter(|letter| !letter.is_ascii_digit()).take(48).collect::<String>();
        self.oracle == other.oracle && start(&self.text) == start(&other.text)
    }
}

/// `statements` stands in for the work that the plain build leaves to `memset` and its like.
pub fn judge(setting: &Setting, [plain, new]: [Measures; 2], statements: i64) -> Option<Failure> {
    let raised = new.flags & !plain.flags;
    let most_work = WORK_FACTOR * plain.work.max(statements / 2) + WORK_ALLOWANCE;
    // The threading runtime and the unwinder have needs of their own.
    let is_alone = !setting.is_parallel() && !plain.has_thrown && !setting.checks_model();
    let verdicts = [
        (Oracle::Flags, raised != 0 && !setting.checks_model()),
        (Oracle::Work, new.work > most_work),
        (Oracle::Frame, new.frame > plain.frame + FRAME_ALLOWANCE),
        (Oracle::Stack, is_alone && setting.is_metered && new.stack > plain.stack + STACK_ALLOWANCE),
        (Oracle::Scratch, is_alone && new.heap > plain.heap + SCRATCH_PER_CACHE_BYTE * setting.last_cache_bytes),
    ];
    let (oracle, _) = verdicts.into_iter().find(|&(oracle, is_broken)| is_broken && setting.heeds(oracle))?;
    let text = match oracle {
        Oracle::Flags => {
            let name = ["an invalid operation", "a division by zero", "an overflow"][raised.trailing_zeros() as usize];
            format!("raises a floating-point exception that the plain build does not: {name}")
        }
        Oracle::Work => format!("does work of {} units in place of {}", new.work, plain.work),
        Oracle::Frame => format!("has a frame of {} bytes in place of {}", new.frame, plain.frame),
        Oracle::Stack => format!("takes {} bytes more of stack", new.stack - plain.stack),
        _ => format!("allocates {} bytes", new.heap),
    };
    Some(Failure { oracle, text: format!("the kernel {text}") })
}

/// Judges two libraries by what `nm --format=posix --radix=d` lists for each.
pub fn judge_symbols(setting: &Setting, plain: &str, new: &str) -> Option<Failure> {
    let fields = |line| -> Vec<&str> { str::split_whitespace(line).collect() };
    let needs =
        |list| str::lines(list).map(fields).filter(|line| line[1] == "U").filter_map(|line| line[0].split('@').next());
    let is_allowed = |name: &str| {
        INTRINSICS.contains(&name)
            || STAND_INS.contains(&name)
            || setting.is_parallel() && THREAD_RUNTIMES.iter().any(|start| name.starts_with(start))
            || needs(plain).any(|known| known == name)
            // The C++ library's own inline functions differ between levels of optimization.
            || name.starts_with("_Z")
    };
    let is_checked = setting.heeds(Oracle::Symbols) && !setting.checks_model();
    if let Some(name) = needs(new).find(|name| is_checked && !is_allowed(name)) {
        return Some(Failure { oracle: Oracle::Symbols, text: format!("the new code needs the symbol {name}") });
    }
    let zeroed = new.lines().map(fields).filter(|line| line[1].eq_ignore_ascii_case("b"));
    let bytes: i64 = zeroed.filter_map(|line| line.get(3)?.parse::<i64>().ok()).sum();
    (setting.heeds(Oracle::Scratch) && bytes > MOST_STATIC_BYTES)
        .then(|| Failure { oracle: Oracle::Scratch, text: format!("the new code reserves {bytes} bytes") })
}
