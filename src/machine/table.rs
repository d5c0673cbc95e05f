//! What a family's table says. Times are in cycles.

use crate::llvm::Core;

#[derive(Clone, Copy, Debug)]
pub struct Family {
    /// Given only where LLVM has no scheduling model of these processors, and puts an older one's in its place.
    pub core: Option<Core>,
    pub units: Units,
    pub divider: Divider,
    pub latency: Latencies,
    pub irregular: Irregular,
    /// The data caches of levels 1 to 3 in KiB; the last is what one core can expect of it.
    pub caches: [i64; 3],
    pub memory: Memory,
    pub overheads: Overheads,
}

/// How many instructions of one kind start in a cycle, and how many bytes they handle together. A register wider than
/// one unit takes several, or several turns.
#[derive(Clone, Copy, Debug)]
pub struct Rate {
    pub instructions: f64,
    pub bytes: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Units {
    pub integer: Rate,
    pub integer_load: Rate,
    pub integer_store: Rate,
    /// Scalar reals live in vector registers, and count as vectors here and below.
    pub vector_load: Rate,
    pub vector_store: Rate,
    /// All vector units. Those below are among them.
    pub vector: Rate,
    /// Those that add or multiply reals.
    pub real: Rate,
    /// Those that multiply reals, with or without an addition.
    pub multiply: Rate,
    /// Those that move values between lanes.
    pub shuffle: Rate,
}

/// How long a division or a root keeps the next from starting.
#[derive(Clone, Copy, Debug)]
pub struct Divider {
    /// The bytes that it takes at once.
    pub bytes: f64,
    /// For 32 and for 64 bits.
    pub quotient: [f64; 2],
    pub root: [f64; 2],
    /// For one pair of integers.
    pub integer: f64,
}

/// From an instruction's operands to its result. Simple integer instructions take 1.
#[derive(Clone, Copy, Debug)]
pub struct Latencies {
    /// Simple instructions on vector registers.
    pub vector: f64,
    pub integer_multiply: f64,
    pub real_add: f64,
    pub real_multiply: f64,
    pub multiply_add: f64,
    pub divide: f64,
    pub root: f64,
    /// From an address to its value, in the first cache.
    pub load: f64,
    /// Between a lane and a scalar register.
    pub lane: f64,
    /// From a store to a load of the same place.
    pub forwarding: f64,
    /// The same for a load that straddles the store, or follows a masked one, and so waits until it retires.
    pub failed_forwarding: f64,
    /// A function such as `exp`.
    pub call: f64,
}

/// Vector accesses that the processor splits up.
#[derive(Clone, Copy, Debug)]
pub struct Irregular {
    pub gathered_lane: f64,
    pub scattered_lane: f64,
    /// A whole masked store of x86 before AVX-512, which AMD's processors up to Zen 4 run from microcode.
    pub masked_store: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Memory {
    /// The share of each cache that a working set can count on; the last level serves other cores too.
    pub usable_share: [f64; 3],
    /// Bytes per cycle into each cache, over and above the cost of the levels nearer the core.
    pub bytes_per_cycle: [f64; 3],
    /// What a line costs, as a multiple, when the prefetcher cannot see it coming.
    pub unprefetched_factor: [f64; 3],
    /// The same for a dirty line, which is written back partly while other lines arrive.
    pub written_factor: f64,
    /// The streams that the prefetcher follows at once.
    pub streams: f64,
    /// The lines that a stream needs for the prefetcher to get ahead of it.
    pub shortest_stream: f64,
    /// The share of the smaller of arithmetic and traffic that the core fails to hide behind the larger.
    pub unhidden_share: f64,
}

/// What is paid for other things than the instructions of a loop's body.
#[derive(Clone, Copy, Debug)]
pub struct Overheads {
    /// How long a function such as `exp` keeps the core busy.
    pub call: f64,
    /// Entering and leaving a loop, with its bounds and at times a mispredicted branch.
    pub loop_start: f64,
    /// The same for a vector loop, which has a remainder too.
    pub vector_loop_start: f64,
    /// Fetching an instruction for the first time, and what that adds if it comes from memory.
    pub cold_instruction: f64,
    pub uncached_instruction: f64,
    /// Calling a guard, each of its checks, and listing and sorting each row of a table.
    pub guard: f64,
    pub check: f64,
    pub row_check: f64,
    /// Calling a version and returning, beyond what the core hides.
    pub subfunction: f64,
    /// What a guard spends on each row of a table whose rows are in order, with registers of 16 bytes.
    pub surveyed_row: f64,
    /// Taking a buffer, and the faults on its first pages.
    pub scratch: f64,
    /// Starting and joining the threads of one parallel loop.
    pub fork: f64,
    /// What threads are taken to gain: about two cores' worth, since a processor's name does not tell how many it has.
    pub thread_gain: f64,
}
