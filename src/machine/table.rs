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
    /// From a masked store to a load that meets only lanes of it that are switched off.
    pub overhang: f64,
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
    /// Bytes per cycle into each cache.
    pub bytes_per_cycle: [f64; 3],
    /// What a line costs, as a multiple, when the prefetcher cannot see it coming.
    pub unprefetched_factor: [f64; 3],
    /// The cycles that a line costs a cache that had room for it, but not in its set: one that is read, and one written.
    pub conflict: [f64; 2],
    /// The share of the traffic into the other caches that is not hidden behind that into the slowest.
    pub overlapping_share: f64,
    /// The cycles for a line of a pack, which is written in another order than it lies in.
    pub packed_line: f64,
    /// What a dirty line costs, as a multiple, as it is written back partly while other lines arrive.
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
    /// The instructions that decide whether a loop or a branch is entered, and those that set a loop up.
    pub test_instructions: f64,
    pub entry_instructions: f64,
    /// Those that an outer loop spends on each row that it moves along.
    pub row_instructions: f64,
    /// Those that it spends on each such row before the first loop.
    pub prologue_instructions: f64,
    /// The rows whose addresses an innermost loop can keep in registers.
    pub address_registers: f64,
    /// The iterations after which the branch predictor starts to lose count.
    pub predicted_trips: f64,
    /// How often it misses the exit of a loop whose length changes.
    pub ragged_misses: f64,
    /// The share of the window that instructions can fill while they wait for their operands.
    pub waiting_share: f64,
    /// What a lane that is loaded on its own makes its vector wait, beside the instructions that it takes.
    pub inserted_lane: f64,
    /// Fetching an instruction that has run before, once for each call.
    pub warm_instruction: f64,
    /// Fetching one from memory.
    pub cold_instruction: f64,
    /// The tests of size that lead a call to its version, in the gate and again in the guard.
    pub size_tests: f64,
    /// Taking a slot of the pool and giving it back.
    pub slot: f64,
    /// Calling a version and returning, beyond what the core hides.
    pub subfunction: f64,
    /// What a guard spends on each row of a table whose rows are in order, with registers of 16 bytes.
    pub surveyed_row: f64,
    /// Touching a page of scratch or of code for the first time.
    pub page_fault: f64,
    /// Starting and joining two threads for one parallel loop.
    pub fork: f64,
    /// Loading the runtime's settings and creating its threads, before the first such loop.
    pub runtime_start: f64,
    /// The share of its time that each thread spends on the loop.
    pub thread_efficiency: f64,
    /// The most that threads speed up the traffic between the caches.
    pub traffic_gain: f64,
}
