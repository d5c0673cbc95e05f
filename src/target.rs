//! What the optimizer knows about the processor that a function is compiled for.

#[derive(Clone, Debug)]
pub struct Target {
    /// The widest fixed-width vector register in bytes; 0 without one.
    pub vector_bytes: i64,
    /// The width that LLVM's own vectorizer prefers.
    pub preferred_vector_bytes: i64,
    pub vector_registers: i64,
    /// Whether masked loads and stores of 32- and 64-bit elements are single instructions.
    pub has_masks: bool,
    pub has_fused_multiply_add: bool,
    /// The data caches of levels 1 to 3 in bytes.
    pub caches: [i64; 3],
}
