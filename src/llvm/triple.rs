//! What a target triple names, judged in this one place.

use super::Function;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Architecture {
    X86,
    AArch64,
    /// The IR names no target.
    Any,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum System {
    Linux,
    Android,
    Apple,
    FreeBsd,
    NetBsd,
    OpenBsd,
    Other,
}

impl Architecture {
    pub fn of(triple: &str) -> Self {
        match triple.split('-').next().unwrap_or_default() {
            "x86_64" | "x86_64h" | "amd64" => Self::X86,
            "aarch64" | "arm64" | "arm64e" => Self::AArch64,
            "" => Self::Any,
            _ => Self::Other,
        }
    }
}

impl Function {
    pub fn architecture(self) -> Architecture {
        Architecture::of(&self.triple())
    }

    pub fn system(self) -> System {
        // Android's triples name Linux too.
        const NAMES: [(&str, System); 6] = [
            ("android", System::Android),
            ("linux", System::Linux),
            ("apple", System::Apple),
            ("freebsd", System::FreeBsd),
            ("netbsd", System::NetBsd),
            ("openbsd", System::OpenBsd),
        ];
        let triple = self.triple();
        NAMES.into_iter().find(|(name, _)| triple.contains(name)).map_or(System::Other, |(_, system)| system)
    }
}
