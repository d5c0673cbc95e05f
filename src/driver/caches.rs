//! Keeps caches from returning code of other options, scripts or plugins. They hash a command line, in which none of
//! those appear, so each command gets a *stamp* that stands for them.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, process};

use super::compiler::Compiler;
use super::{Driver, ancestors, binary, tool};
use crate::options::Options;
use crate::{REPORT_VARIABLE, folders, output};

impl Driver {
    /// Changes with anything that is not on the compiler's command line, and yet decides the code.
    pub(super) fn stamp(&self, targets_host: bool) -> String {
        // The plugin reports a folder that cannot be read.
        let in_folders = folders::contents(&self.options).ok().filter(|_| !self.is_trial());
        let files: Vec<_> = Options::paths(&self.option_words).iter().map(|named| fs::read(&named.path).ok()).collect();
        digest(&(self.plugin_stamp(), self.words_for_plugin(targets_host), in_folders, files))
    }

    /// Each of the tuner's builds names a file of its own. The folder of scripts changes meanwhile, as the tuner works in it.
    pub(super) fn is_trial(&self) -> bool {
        self.options.trials.is_some()
    }

    /// The same for copies of one build, so that machines can share a cache.
    pub(super) fn plugin_stamp(&self) -> String {
        binary::build_id(&self.plugin).map_or_else(|| digest(&size_and_time(&self.plugin)), |id| digest(&id))
    }

    /// Whether the plugin writes files, which a cache would not bring back, or reads the source's path and comments for a
    /// profile, which a cache does not hash.
    pub(super) fn bypasses_caches(&self) -> bool {
        self.options.profile
            || env::var_os(REPORT_VARIABLE).is_some()
            || Options::paths(&self.option_words).iter().any(|named| named.is_written)
    }

    /// Runs a C compiler. In `ccache polynest cc`, ccache takes this program for the compiler and never sees the stamp,
    /// but it does hash what comes back when it has the source preprocessed.
    ///
    /// The stamp goes there as the name of a header that does not exist. That keeps ccache from its direct mode, in
    /// which it would not ask again.
    pub(super) fn run_for_outer_cache(
        &self,
        command: Command,
        compiler: &Compiler,
        words: &[String],
        targets_host: bool,
    ) -> Result<(), String> {
        // When the user asks for -E, ccache becomes this process and is not its parent.
        if !words.iter().any(|word| word == "-E") || ancestors::caller().is_none_or(|caller| caller.name != "ccache") {
            return Err(tool::replace_process(command));
        }
        tool::run(command)?;
        let file = compiler.file().as_deref().and_then(size_and_time);
        let this_call = self.bypasses_caches().then(|| (process::id(), SystemTime::now()));
        let stamp = digest(&(self.stamp(targets_host), compiler.program.as_os_str(), &compiler.flags, file, this_call));
        let line = format!("# 1 \"/dev/null/polynest-{stamp}\"\n");
        match words.windows(2).rfind(|pair| pair[0] == "-o").map(|pair| PathBuf::from(&pair[1])) {
            None => output::write(Path::new("-"), line.as_bytes()),
            Some(path) => output::append(&path, &line),
        }
    }
}

/// clang ignores GCC's parameters, and caches hash them.
pub fn compiler_flags(stamp: &str) -> [String; 2] {
    ["--param".into(), format!("polynest={stamp}")]
}

/// The key of lld's ThinLTO cache has LLVM's options in it. This one does nothing without `-print-bpi`.
pub fn linker_flag(stamp: &str) -> String {
    format!("-Wl,-mllvm,-print-bpi-func-name=polynest.{stamp}")
}

/// Replaces any folder that was named before.
pub const NO_LINKER_CACHE: &str = "-Wl,--thinlto-cache-dir=";

/// Has ccache and sccache run the compiler, even under its own name.
pub fn bypass(command: &mut Command) {
    command.env("CCACHE_DISABLE", "1").env("SCCACHE_RECACHE", "1");
}

fn size_and_time(path: &Path) -> Option<(u64, SystemTime)> {
    let file = path.metadata().ok()?;
    Some((file.len(), file.modified().ok()?))
}

fn digest(value: &impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
