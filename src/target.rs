//! What the optimizer knows about the processor that a function is compiled for.

use std::rc::Rc;

use crate::dispatch::Extension;
use crate::llvm::{Analyses, Architecture, CostModel, Function, LegalAccesses};
use crate::machine::{InstructionSet, Prices};
use crate::options::Options;
use crate::plain::{Intrinsic, Lanes, Scalar};
use crate::scaffold::{pool, runtime};
use crate::scop::{Binary, Node, Op};

/// The most scratch that one thread may use for one nest, all of its arrays together.
pub const MOST_SCRATCH_BYTES: i64 = 4 << 20;
/// Scratch up to this much is on the stack, like the spills of a large loop. The stack may be a signal handler's, or
/// nearly used up.
pub const STACK_SCRATCH_BYTES: i64 = 1 << 10;
const NARROWEST_VECTOR_BYTES: i64 = 16;
const KIB: i64 = 1 << 10;
/// LLVM's fast-math flag.
const CONTRACT: u32 = 32;
/// The largest `vscale` that SVE allows.
const GREATEST_SCALE: u32 = 16;

#[derive(Clone, Debug)]
pub struct Target {
    /// The widest fixed-width vector register in bytes; 0 without one.
    pub vector_bytes: i64,
    /// The width that LLVM's own vectorizer prefers.
    pub preferred_vector_bytes: i64,
    /// The widest vectors that a function is called with.
    pub argument_vector_bytes: i64,
    /// The width that the user has asked for, with `-mprefer-vector-width`.
    pub most_vector_bits: Option<u32>,
    pub vector_registers: i64,
    /// Whether masked loads and stores of 32- and 64-bit elements are single instructions.
    pub has_masks: bool,
    /// The data caches of levels 1 to 3 in bytes.
    pub caches: [i64; 3],
    pub scalable: Option<Scalable>,
    pub is_x86: bool,
    /// The function is compiled with `-Os` or `-Oz`.
    pub optimizes_size: bool,
    /// Whether new code may take scratch from the pool.
    pub has_pool: bool,
    /// Whether it may start threads.
    pub has_threads: bool,
    pub model: CostModel,
    pub prices: Prices,
    /// Nothing if it is the function's own.
    pub extension: Option<Rc<Extension>>,
}

/// Vector registers of `bytes` times `vscale`, which only the running processor knows.
#[derive(Clone, Copy, Debug)]
pub struct Scalable {
    pub bytes: i64,
    pub greatest_scale: u32,
    /// The `vscale` that costs assume.
    pub likely_scale: u32,
}

/// Why a function's target gets no new code. IR that names no target gets code that suits any.
pub fn obstacle(function: Function) -> Option<String> {
    let triple = function.triple();
    (function.architecture() == Architecture::Other || function.pointer_bytes() != 8)
        .then(|| format!("polynest makes code for x86-64 and AArch64 with 64-bit pointers, and the target is {triple}"))
}

impl Target {
    pub fn of(analyses: &Analyses, options: &Options) -> Self {
        Self::new(analyses, options, None)
    }

    /// The same with more instructions. It calls the same vector functions, since wider ones round otherwise.
    pub fn extended(&self, analyses: &Analyses, options: &Options, extension: Rc<Extension>) -> Self {
        let Self { argument_vector_bytes, optimizes_size, .. } = *self;
        Self { argument_vector_bytes, optimizes_size, ..Self::new(analyses, options, Some(extension)) }
    }

    fn new(analyses: &Analyses, options: &Options, extension: Option<Rc<Extension>>) -> Self {
        let function = analyses.function();
        let model = extension.as_ref().map_or_else(|| CostModel::of(analyses), |wider| wider.tables.model);
        let registers = model.registers();
        let is_x86 = function.architecture() == Architecture::X86;

        let has_vectors = registers.count != 0 && !function.has_attribute("noimplicitfloat");
        let preferred_vector_bytes = if has_vectors { i64::from(registers.preferred_bits / 8) } else { 0 };
        let asked = function.string_attribute("prefer-vector-width").and_then(|bits| bits.parse::<u32>().ok());
        let most_vector_bits = asked.filter(|&bits| is_x86 && bits != 0);
        // LLVM reports only the width that it prefers; on x86, 32 registers mean AVX-512.
        let has_wider = has_vectors && is_x86 && registers.count == 32 && most_vector_bits.is_none();
        let vector_bytes = if has_wider { 64 } else { preferred_vector_bytes };
        let greatest_scale = if registers.greatest_scale == 0 { GREATEST_SCALE } else { registers.greatest_scale };
        let scalable = (has_vectors && registers.scalable_bits != 0 && !options.no_scalable).then(|| Scalable {
            bytes: (registers.scalable_bits / 8).into(),
            greatest_scale,
            likely_scale: registers.tuning_scale.max(registers.least_scale).clamp(1, greatest_scale),
        });

        let double = Scalar::Double;
        let doubles = double.widen(Lanes::fixed((vector_bytes as u32 / 8).max(2)));
        let masks = model.legal_accesses(doubles, 8);
        // Without the instruction, an `fma` costs a library call.
        let fused_cost = model.intrinsic(Intrinsic::Fma, double.into(), &[double.into(); 3]);
        let set = InstructionSet {
            vector_bytes,
            preferred_vector_bytes,
            scalable: scalable.map(|scalable| (scalable.bytes, scalable.likely_scale)),
            has_fused_multiply_add: fused_cost.is_some_and(|cost| cost <= 2.0),
            rounds_products: extension.as_ref().is_some_and(|wider| wider.rounds_products),
            is_dispatched: extension.is_some(),
            is_x86_before_avx512: is_x86 && registers.count < 32,
        };
        let prices = Prices::new(function, model, set);
        let (sizes, given) = (prices.family.caches, [options.l1_size, options.l2_size, options.l3_size]);
        let has_pool = pool::has_pool(function, has_vectors);
        Self {
            vector_bytes,
            preferred_vector_bytes,
            argument_vector_bytes: preferred_vector_bytes,
            most_vector_bits,
            vector_registers: registers.count.into(),
            has_masks: has_vectors && masks.masked_load && masks.masked_store,
            caches: std::array::from_fn(|level| given[level].map_or(sizes[level] * KIB, |bytes| bytes as i64)),
            scalable,
            is_x86,
            optimizes_size: function.has_attribute("optsize") || function.has_attribute("minsize"),
            has_pool,
            has_threads: has_pool && runtime::is_hosted(analyses),
            model,
            prices,
            extension,
        }
    }

    /// A generic x86 processor with 16 registers of 256 bits, for tests that start from a model's text.
    #[cfg(test)]
    pub fn without_llvm() -> Self {
        let (vector_bytes, preferred_vector_bytes, model) = (32, 32, CostModel::default());
        let set = InstructionSet {
            vector_bytes,
            preferred_vector_bytes,
            scalable: None,
            has_fused_multiply_add: true,
            rounds_products: false,
            is_dispatched: false,
            is_x86_before_avx512: true,
        };
        let prices = Prices::of_processor("generic", model, set);
        Self {
            vector_bytes,
            preferred_vector_bytes,
            argument_vector_bytes: preferred_vector_bytes,
            most_vector_bits: None,
            vector_registers: 16,
            has_masks: false,
            caches: prices.family.caches.map(|size| size * KIB),
            scalable: None,
            is_x86: true,
            optimizes_size: false,
            has_pool: true,
            has_threads: true,
            model,
            prices,
            extension: None,
        }
    }

    /// Whether it has fused multiply-adds that its code must not contract products into.
    pub fn rounds_products(&self) -> bool {
        self.extension.as_ref().is_some_and(|wider| wider.rounds_products)
    }

    /// Whether it is an AVX target on which this is a product that no sum can absorb.
    pub fn holds_product_of(&self, node: &Node) -> bool {
        let may_fuse = match node.op {
            Op::Intrinsic(Intrinsic::FMulAdd) => true,
            Op::Binary(Binary::FMul) => node.fast_math & CONTRACT != 0,
            _ => return false,
        };
        self.is_x86 && self.vector_bytes > NARROWEST_VECTOR_BYTES && !(may_fuse && self.prices.fuses_products())
    }

    /// The same processor, using only so many bits of each vector register, or no scalable vectors.
    pub fn limited(&self, bits: Option<u32>, is_fixed: bool) -> Self {
        let vector_bytes = bits.map_or(self.vector_bytes, |bits| self.vector_bytes.min((bits / 8).into()));
        Self { vector_bytes, scalable: self.scalable.filter(|_| !is_fixed), ..self.clone() }
    }

    /// The widths in bits of the narrower vectors that it has, widest first.
    pub fn narrower_bits(&self) -> impl Iterator<Item = u32> + use<> {
        let halves = std::iter::successors(Some(self.vector_bytes / 2), |bytes| Some(bytes / 2));
        halves.take_while(|&bytes| bytes >= NARROWEST_VECTOR_BYTES).map(|bytes| bytes as u32 * 8)
    }

    /// The number of lanes that costs assume.
    pub fn likely_lanes(&self, lanes: Lanes) -> u32 {
        lanes.count * self.scalable.filter(|_| lanes.scalable).map_or(1, |scalable| scalable.likely_scale)
    }

    /// The most lanes that any processor may have.
    pub fn most_lanes(&self, lanes: Lanes) -> u32 {
        lanes.count * self.scalable.filter(|_| lanes.scalable).map_or(1, |scalable| scalable.greatest_scale)
    }

    /// How many registers hold a value.
    pub fn registers_for(&self, element: Scalar, lanes: Lanes) -> u32 {
        let bytes = self.scalable.filter(|_| lanes.scalable).map_or(self.vector_bytes, |scalable| scalable.bytes);
        (element.bits() * lanes.count).div_ceil(bytes.max(8) as u32 * 8)
    }

    pub fn legal_accesses(&self, element: Scalar, lanes: Lanes, align: u32) -> LegalAccesses {
        self.model.legal_accesses(element.widen(lanes), align)
    }
}
