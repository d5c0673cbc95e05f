//! The machines that programs are built for, and how this one runs each.

use crate::build::Language;

const AARCH64: &str = "aarch64-linux-gnu";
/// The shortest, a common and the longest SVE vector.
const SVE_BITS: [u32; 3] = [128, 256, 2048];
/// One with AVX2 and no AVX-512, and one without AVX.
const OLDER_PROCESSORS: [&str; 2] = ["Haswell", "Nehalem"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Native,
    X86V3,
    X86,
    /// The same with versions for wider instruction sets.
    Portable,
    Neon,
    Sve,
}

impl Target {
    pub fn parse(name: &str) -> Result<Self, String> {
        let all = [Self::Native, Self::X86V3, Self::X86, Self::Portable, Self::Neon, Self::Sve];
        all.into_iter().find(|target| target.name() == name).ok_or_else(|| format!("unknown target `{name}`"))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::X86V3 => "x86-64-v3",
            Self::X86 => "x86-64",
            Self::Portable => "portable",
            Self::Neon => "neon",
            Self::Sve => "sve",
        }
    }

    fn processor(self) -> &'static str {
        if self == Self::Portable { Self::X86.name() } else { self.name() }
    }

    /// Without this option, this machine would never run the code for a level below its own.
    pub fn option(self) -> Option<String> {
        matches!(self, Self::X86 | Self::X86V3).then(|| "--no-dispatch".into())
    }

    pub fn is_emulated(self) -> bool {
        matches!(self, Self::Neon | Self::Sve)
    }

    /// The target of the same architecture whose code runs on all the others.
    pub fn baseline(self) -> Self {
        if self.is_emulated() { Self::Neon } else { Self::X86 }
    }

    /// Whether plain builds for the two round alike. Of all targets, only x86-64 has no fused multiply-add.
    pub fn computes_like(self, other: Self) -> bool {
        let kind = |target: Self| (target.is_emulated(), matches!(target, Self::X86 | Self::Portable));
        kind(self) == kind(other)
    }

    pub fn compiler_flags(self, language: Language) -> Vec<String> {
        match self {
            Self::Neon => vec![format!("--target={AARCH64}"), "-march=armv8-a".into(), "-static".into()],
            Self::Sve => vec![format!("--target={AARCH64}"), "-march=armv8.2-a+sve".into(), "-static".into()],
            _ if language == Language::Rust => vec![format!("-Ctarget-cpu={}", self.processor())],
            _ => vec![format!("-march={}", self.processor())],
        }
    }

    /// The same for `opt`, which records them in the IR that it writes.
    pub fn opt_flags(self) -> Vec<String> {
        match self {
            Self::Neon => vec![format!("-mtriple={AARCH64}"), "-mattr=+neon".into()],
            Self::Sve => vec![format!("-mtriple={AARCH64}"), "-mattr=+sve".into()],
            _ => vec!["-mtriple=x86_64-pc-linux-gnu".into(), format!("-mcpu={}", self.processor())],
        }
    }

    /// What to put before a program's name, for each way to run it.
    pub fn launchers(self) -> Vec<Vec<String>> {
        let qemu = |cpu: String| vec!["qemu-aarch64".into(), "-cpu".into(), cpu];
        match self {
            Self::Neon => vec![qemu("cortex-a72".into())],
            Self::Sve => SVE_BITS.map(|bits| qemu(format!("max,sve-default-vector-length={}", bits / 8))).into(),
            Self::Portable => {
                let older = OLDER_PROCESSORS.map(|cpu| ["qemu-x86_64", "-cpu", cpu].map(String::from).into());
                [Vec::new()].into_iter().chain(older).collect()
            }
            _ => vec![Vec::new()],
        }
    }
}
