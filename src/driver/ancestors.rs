//! The processes that have started this one, as far as they are parts of a build.

use std::fs;
use std::os::unix::process::parent_id;
use std::path::PathBuf;

use super::tool::file_name;

const BUILD_TOOLS: [&str; 8] = ["make", "gmake", "bmake", "ninja", "samu", "cmake", "meson", "cargo"];
const SHELLS: [&str; 6] = ["sh", "dash", "bash", "ksh", "zsh", "busybox"];
/// Where `/proc/PID/stat` has the parent and the time of the start, counted from the field after the name.
const PARENT_FIELD: usize = 1;
const START_FIELD: usize = 19;

pub struct Process {
    id: u32,
    parent: u32,
    start: u64,
    /// The name of its program's file.
    pub name: String,
}

impl Process {
    pub fn with_id(id: u32) -> Option<Self> {
        let status = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let fields: Vec<&str> = status.rsplit_once(')')?.1.split_whitespace().collect();
        let name = file_name(fs::read_link(format!("/proc/{id}/exe")).ok()?);
        Some(Self {
            id,
            parent: fields.get(PARENT_FIELD)?.parse().ok()?,
            start: fields.get(START_FIELD)?.parse().ok()?,
            name,
        })
    }

    /// Tells it from any other process, even one that gets its number later.
    pub fn label(&self) -> String {
        format!("{}-{}", self.id, self.start)
    }

    pub fn is_shell(&self) -> bool {
        SHELLS.contains(&self.name.as_str())
    }

    /// The name of the script that a shell runs.
    pub fn script(&self) -> Option<String> {
        let line = self.is_shell().then(|| fs::read(format!("/proc/{}/cmdline", self.id)).ok())??;
        String::from_utf8_lossy(&line).split('\0').nth(1).map(file_name)
    }

    pub fn folder(&self) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{}/cwd", self.id)).ok()
    }
}

pub fn is_build_tool(name: &str) -> bool {
    BUILD_TOOLS.contains(&name)
}

/// From the parent upwards, ending with the first that is neither a shell, a cache nor a build tool.
pub fn all() -> impl Iterator<Item = Process> {
    std::iter::successors(Process::with_id(parent_id()), |process| {
        let name = process.name.as_str();
        let goes_on = process.is_shell() || is_build_tool(name) || matches!(name, "ccache" | "polynest");
        goes_on.then(|| Process::with_id(process.parent))?
    })
}

/// The program that has run this one, perhaps through a script.
pub fn caller() -> Option<Process> {
    all().find(|process| !process.is_shell())
}
