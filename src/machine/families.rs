//! The table of each family of processors. `docs/cost.md` says where the figures come from.

use super::table::{Divider, Family, Irregular, Latencies, Memory, Overheads, Rate, Units};
use crate::llvm::Core;

/// The processors whose names start so; the first match counts.
const PROCESSORS: &[(&[&str], Family)] = &[
    (&["znver5", "znver6"], ZEN_5),
    (&["znver4"], ZEN_4),
    (&["znver"], ZEN_3),
    (&["sapphirerapids", "emeraldrapids", "graniterapids", "diamondrapids"], GOLDEN_COVE),
    (
        &["alderlake", "raptorlake", "meteorlake", "arrowlake", "lunarlake", "pantherlake"],
        Family { caches: [48, 1280, 16384], ..GOLDEN_COVE },
    ),
    (&["icelake-server", "tigerlake"], ICE_LAKE),
    (&["icelake", "rocketlake"], Family { caches: [48, 512, 8192], ..ICE_LAKE }),
    (&["skylake-avx512", "cascadelake", "cooperlake", "x86-64-v4"], SKYLAKE),
    (&["skylake"], Family { caches: GENERIC.caches, ..SKYLAKE }),
    (&["neoverse-v", "neoverse-512tvb", "grace"], NEOVERSE_V),
    (&["neoverse-n", "ampere"], NEOVERSE_N),
    (&["apple-"], APPLE),
    (&["a64fx"], Family { caches: [64, 1024, 8192], ..GENERIC }),
];

/// The family of a processor that LLVM calls so. A version that is chosen at run time may meet any.
pub fn of(processor: &str, is_dispatched: bool) -> &'static Family {
    let known = PROCESSORS.iter().find(|(names, _)| names.iter().any(|name| processor.starts_with(name)));
    known.map_or(if is_dispatched { &ANY } else { &GENERIC }, |(_, family)| family)
}

/// So many units, each of so many bytes.
const fn units(count: u32, bytes: u32) -> Rate {
    Rate { instructions: count as f64, bytes: (count * bytes) as f64 }
}

/// A core in the middle of those in use, whose units are as wide as its registers, and caches that nearly all reach.
pub const GENERIC_CORE: Core = Core { issue_width: 6, window: 200, misprediction: 14 };
const GENERIC: Family = Family {
    core: Some(GENERIC_CORE),
    units: Units {
        integer: units(4, 8),
        integer_load: units(2, 8),
        integer_store: units(1, 8),
        vector_load: units(2, 64),
        vector_store: units(1, 64),
        vector: units(3, 64),
        real: units(2, 64),
        multiply: units(2, 64),
        shuffle: units(2, 64),
    },
    divider: Divider { bytes: 32.0, quotient: [3.0, 5.0], root: [5.0, 9.0], integer: 6.0 },
    latency: Latencies {
        vector: 1.0,
        integer_multiply: 3.0,
        real_add: 3.0,
        real_multiply: 4.0,
        multiply_add: 4.0,
        divide: 14.0,
        root: 20.0,
        load: 6.0,
        lane: 3.0,
        forwarding: 8.0,
        failed_forwarding: 23.0,
        overhang: 12.0,
        call: 40.0,
    },
    irregular: Irregular { gathered_lane: 0.5, scattered_lane: 1.0, masked_store: 4.0 },
    caches: [32, 256, 8192],
    memory: Memory {
        usable_share: [0.9, 0.8, 0.3],
        bytes_per_cycle: [64.0, 36.0, 9.0],
        unprefetched_factor: [1.5, 2.2, 4.0],
        conflict: [3.0, 14.0],
        overlapping_share: 0.35,
        packed_line: 6.0,
        written_factor: 1.8,
        streams: 20.0,
        shortest_stream: 8.0,
        unhidden_share: 0.6,
    },
    overheads: Overheads {
        call: 20.0,
        loop_start: 6.0,
        vector_loop_start: 16.0,
        test_instructions: 1.8,
        entry_instructions: 5.5,
        row_instructions: 1.9,
        prologue_instructions: 3.0,
        address_registers: 8.0,
        predicted_trips: 90.0,
        ragged_misses: 0.4,
        waiting_share: 1.1,
        inserted_lane: 0.5,
        warm_instruction: 0.05,
        cold_instruction: 16.0,
        size_tests: 30.0,
        slot: 25.0,
        subfunction: 2.0,
        surveyed_row: 3.0,
        page_fault: 3000.0,
        fork: 5000.0,
        runtime_start: 3e6,
        thread_efficiency: 0.95,
        traffic_gain: 1.7,
    },
};

/// Gathers and scatters differ most between processors, so a version must gain with the slow ones.
const ANY: Family =
    Family { irregular: Irregular { masked_store: GENERIC.irregular.masked_store, ..ZEN_3.irregular }, ..GENERIC };

/// Two units add and two multiply.
const ZEN_3: Family = Family {
    core: None,
    units: Units {
        integer: units(4, 8),
        integer_load: units(3, 8),
        integer_store: units(1, 8),
        vector_load: units(2, 32),
        vector_store: units(1, 32),
        vector: units(4, 32),
        real: units(4, 32),
        multiply: units(2, 32),
        shuffle: units(2, 32),
    },
    divider: Divider { bytes: 32.0, quotient: [3.0, 5.0], root: [5.0, 9.0], integer: 12.0 },
    latency: Latencies { real_multiply: 3.0, divide: 13.0, root: 21.0, ..GENERIC.latency },
    irregular: Irregular { gathered_lane: 1.3, scattered_lane: 2.7, masked_store: 12.0 },
    caches: [32, 512, 16384],
    ..GENERIC
};

/// It runs AVX-512 in two turns on the same units.
const ZEN_4: Family = Family { caches: [32, 1024, 32768], ..ZEN_3 };

const ZEN_5: Family = Family {
    core: Some(Core { issue_width: 8, window: 320, misprediction: 13 }),
    units: Units {
        integer: units(6, 8),
        integer_load: units(4, 8),
        integer_store: units(2, 8),
        vector_load: units(2, 64),
        vector_store: units(2, 32),
        vector: units(4, 64),
        real: units(4, 64),
        multiply: units(2, 64),
        shuffle: units(2, 64),
    },
    divider: Divider { bytes: 64.0, quotient: [2.5, 4.0], root: [4.5, 7.5], integer: 6.0 },
    latency: Latencies { vector: 2.0, real_add: 2.0, root: 20.0, ..ZEN_3.latency },
    irregular: Irregular { gathered_lane: 1.0, scattered_lane: 1.5, masked_store: 0.5 },
    caches: [48, 1024, 32768],
    memory: Memory { bytes_per_cycle: [75.0, 48.0, 9.0], ..GENERIC.memory },
    ..GENERIC
};

/// AVX-512 joins two of the three vector units into one.
const SKYLAKE: Family = Family {
    core: None,
    units: Units { vector: Rate { instructions: 3.0, bytes: 128.0 }, shuffle: units(1, 64), ..GENERIC.units },
    divider: Divider { bytes: 16.0, quotient: [2.5, 4.0], root: [3.0, 6.0], integer: 6.0 },
    latency: Latencies { real_add: 4.0, root: 18.0, ..GENERIC.latency },
    irregular: Irregular { masked_store: 1.0, ..GENERIC.irregular },
    caches: [32, 1024, 16384],
    ..GENERIC
};

const ICE_LAKE: Family = Family {
    units: Units { integer_store: units(2, 8), vector_store: units(2, 32), shuffle: units(2, 32), ..SKYLAKE.units },
    caches: [48, 1280, 12288],
    ..SKYLAKE
};

const GOLDEN_COVE: Family = Family {
    units: Units {
        integer: units(5, 8),
        integer_load: units(3, 8),
        vector_load: Rate { instructions: 3.0, bytes: 128.0 },
        real: Rate { instructions: 3.0, bytes: 128.0 },
        ..ICE_LAKE.units
    },
    latency: Latencies { real_add: 3.0, ..ICE_LAKE.latency },
    caches: [48, 2048, 32768],
    ..ICE_LAKE
};

const NEOVERSE_N: Family = Family {
    core: None,
    units: Units {
        integer: units(4, 8),
        integer_load: units(3, 8),
        integer_store: units(2, 8),
        vector_load: units(3, 16),
        vector_store: units(2, 16),
        vector: units(2, 16),
        real: units(2, 16),
        multiply: units(2, 16),
        shuffle: units(2, 16),
    },
    divider: Divider { bytes: 16.0, quotient: [10.0, 15.0], root: [10.0, 16.0], integer: 12.0 },
    latency: Latencies {
        vector: 2.0,
        integer_multiply: 2.0,
        real_add: 2.0,
        real_multiply: 3.0,
        divide: 15.0,
        root: 16.0,
        load: 4.0,
        lane: 2.0,
        ..GENERIC.latency
    },
    caches: [64, 1024, 16384],
    ..GENERIC
};

const NEOVERSE_V: Family = Family {
    units: Units {
        integer: units(6, 8),
        vector: units(4, 16),
        real: units(4, 16),
        multiply: units(4, 16),
        shuffle: units(4, 16),
        ..NEOVERSE_N.units
    },
    divider: Divider { quotient: [5.0, 7.0], root: [4.5, 7.5], ..NEOVERSE_N.divider },
    ..NEOVERSE_N
};

/// The M1's large core.
const APPLE: Family = Family {
    core: Some(Core { issue_width: 8, window: 620, misprediction: 16 }),
    units: NEOVERSE_V.units,
    divider: Divider { bytes: 16.0, quotient: [1.0, 1.0], root: [2.0, 2.0], integer: 2.0 },
    latency: Latencies { vector: 2.0, divide: 10.0, root: 13.0, load: 4.0, ..GENERIC.latency },
    caches: [128, 4096, 8192],
    ..GENERIC
};
