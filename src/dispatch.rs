//! The instruction sets beyond a function's own that its new code may use, where the running processor has them.

use std::cell::OnceCell;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::llvm::{Analyses, Function, OtherTarget, WHOLE_AVX512};
use crate::options::Options;
use crate::plain::Scalar;
use crate::scop::{Cast, Node, Op, Routine, Scop};
use crate::target::Target;

/// LLVM's features that each set brings in, by name or by implication. A flag that turns one off forbids the set.
const AVX2_FEATURES: &[&str] = &["sse3", "ssse3", "sse4.1", "sse4.2", "avx", "avx2"];
const AVX512_FEATURES: &[&str] = &["fma", "f16c", "avx512f", "avx512cd", "avx512vl", "avx512bw", "avx512dq"];

/// Each includes those before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
pub enum Instructions {
    /// Whatever the compiler's flags name.
    #[default]
    Base,
    Avx2,
    Avx512,
}

impl Instructions {
    pub const ALL: [Self; 3] = [Self::Base, Self::Avx2, Self::Avx512];

    /// The widest that the processor has on which this program runs.
    pub fn of_this_machine() -> Self {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            return if is_x86_feature_detected!("avx512vl") { Self::Avx512 } else { Self::Avx2 };
        }
        Self::Base
    }

    /// In scripts, symbols and JSON.
    pub fn word(self) -> &'static str {
        ["base", "avx2", "avx512"][self as usize]
    }

    /// In sentences.
    pub fn name(self) -> &'static str {
        ["the base instructions", "AVX2", "AVX-512"][self as usize]
    }
}

/// How the code for a wider set differs from the function's own.
#[derive(Debug)]
pub struct Extension {
    pub set: Instructions,
    /// It has fused multiply-adds and the function has none, so only a call of `fma` may use them.
    pub rounds_products: bool,
    features: String,
    tuning: String,
    pub(crate) tables: OtherTarget,
}

impl Extension {
    /// Functions that are made from this one get the same.
    pub fn apply_to(&self, function: Function) {
        function.set_string_attribute("target-features", &self.features);
        function.set_string_attribute("tune-cpu", &self.tuning);
    }
}

/// The sets of one function.
pub struct Dispatch {
    /// The widest that its target has, and the widest that its flags allow.
    own: Instructions,
    widest: Instructions,
    targets: [OnceCell<Target>; Instructions::ALL.len()],
}

fn is_turned_off(analyses: &Analyses, feature: &str) -> bool {
    analyses.features().split(',').any(|it| it.strip_prefix('-') == Some(feature)) && !analyses.has_feature(feature)
}

impl Dispatch {
    pub fn of(analyses: &Analyses, target: &Target) -> Self {
        let has = |feature| target.is_x86 && analyses.has_feature(feature);
        let own = match () {
            () if has("avx512f") => Instructions::Avx512,
            () if has("avx2") => Instructions::Avx2,
            () => Instructions::Base,
        };
        // A level, or a processor from before AVX2, is the oldest that a program is to run on. A later one is its machine.
        let is_for_one_machine = own != Instructions::Base && !analyses.processor().starts_with("x86-64");
        // Code without a pool is a kernel's or firmware's, which may not save the wider registers.
        let is_open =
            !is_for_one_machine && target.has_pool && !target.optimizes_size && has("sse2") && !has("soft-float");
        let is_allowed = |features: &[&str], bits: u32| {
            let is_narrowed = |it: &str| [("+prefer-128-bit", 128), ("+prefer-256-bit", 256)].contains(&(it, bits / 2));
            target.most_vector_bits.is_none_or(|most| most >= bits)
                && !analyses.features().split(',').any(is_narrowed)
                && !features.iter().any(|feature| is_turned_off(analyses, feature))
        };
        let widest = match () {
            () if !is_open || !is_allowed(AVX2_FEATURES, 256) => own,
            () if !is_allowed(AVX512_FEATURES, 512) => own.max(Instructions::Avx2),
            () => Instructions::Avx512,
        };
        Self { own, widest, targets: Default::default() }
    }

    /// `Base`, for a set that the function has anyway.
    pub fn beyond_own(&self, set: Instructions) -> Instructions {
        if set > self.own { set } else { Instructions::Base }
    }

    /// The sets beyond the function's own with which a nest computes the same, the narrowest first.
    pub fn sets_for(&self, scop: &Scop) -> Vec<Instructions> {
        let nodes = || scop.statements.iter().flat_map(|statement| &statement.body.nodes);
        let suits = |set| set > self.own && set <= self.widest && nodes().all(|node| is_alike_with(node, set));
        Instructions::ALL.into_iter().filter(|&set| suits(set)).collect()
    }

    /// LLVM takes milliseconds to set a target up, so that waits for the first nest that has a model.
    pub fn target<'a>(
        &'a self,
        set: Instructions,
        analyses: &Analyses,
        options: &Options,
        own: &'a Target,
    ) -> &'a Target {
        if set <= self.own {
            return own;
        }
        self.targets[set as usize].get_or_init(|| {
            let has_fma = !is_turned_off(analyses, "fma");
            let mut added =
                if set == Instructions::Avx512 { [AVX512_FEATURES, WHOLE_AVX512].concat() } else { vec!["avx2"] };
            // The caller's SSE instructions would be slow after code that leaves the upper halves in use.
            added.extend(["vzeroupper"].into_iter().chain(has_fma.then_some("fma")));
            let all = [analyses.features()].into_iter().chain(added.iter().map(|feature| format!("+{feature}")));
            let features = all.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(",");
            // LLVM would tune for the oldest processor, which never runs this code.
            let tuning = analyses.function().string_attribute("tune-cpu").unwrap_or_else(|| "generic".into());
            let rounds_products = has_fma && !analyses.has_feature("fma") && !analyses.has_feature("fma4");
            let tables = analyses.other_target(&features, &tuning);
            own.extended(analyses, options, Rc::new(Extension { set, rounds_products, features, tuning, tables }))
        })
    }
}

fn is_alike_with(node: &Node, set: Instructions) -> bool {
    match &node.op {
        // It may return a wide vector, which the two sides would expect in different registers.
        Op::Call { call, part: Some(_), .. } if call.routine == Routine::Unknown => false,
        _ if set < Instructions::Avx512 => true,
        // Programs convert negative numbers although they must not. Only AVX-512's instruction does not wrap those.
        Op::Cast(Cast::FPToUI) => node.ty.bits() < 32,
        // AVX-512 converts these by an instruction, where a library may ignore the rounding mode.
        _ => node.ty != Scalar::Half,
    }
}
