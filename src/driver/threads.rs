//! Chooses the OpenMP runtime that `--parallel` links.

use std::env::consts::ARCH;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::compiler::Compiler;
use super::tool;

/// libomp comes first, since it keeps its threads in a forked child. Debian has it neither static nor for other targets.
const RUNTIMES: [&str; 2] = ["omp", "gomp"];
/// Where an ELF file names its processor, and the numbers for ours.
const ELF_MACHINE_AT: usize = 18;
const ELF_MACHINES: [(&str, u8); 2] = [("x86_64", 62), ("aarch64", 183)];

/// The flag for the first runtime that the compiler finds with these `toolchain` flags. Without one, a warning.
///
/// A program that has no parallel loop then still links, and never loads a runtime.
pub fn runtime_flag(compiler: &Compiler, toolchain: &[String], is_static: bool) -> Result<Option<String>, String> {
    let target = super::last_value(toolchain, "--target=");
    let processor = target.and_then(|target| target.split('-').next()).unwrap_or(ARCH);
    let endings: &[&str] = if is_static { &["a"] } else { &["so", "a"] };
    let folders = library_folders(compiler, toolchain)?;
    for runtime in RUNTIMES {
        for ending in endings {
            let file = format!("lib{runtime}.{ending}");
            if folders.iter().map(|folder| folder.join(&file)).any(|path| path.is_file() && suits(&path, processor)) {
                // By its whole name, since rustc lets the linker prefer shared libraries even in a static program.
                return Ok(Some(format!("-Wl,--push-state,--as-needed,-l:{file},--pop-state")));
            }
        }
    }
    eprintln!(
        "polynest: warning: --parallel needs an OpenMP runtime, but there is no {}libomp or libgomp for {}; \
         install one (libomp-{}-dev, or GCC's libraries for that target), or name its folder with -L",
        if is_static { "static " } else { "" },
        target.unwrap_or("this machine"),
        super::LLVM_MAJOR
    );
    Ok(None)
}

/// Where the linker will look, going by the command that the compiler would give it. Flang has no other way to say.
fn library_folders(compiler: &Compiler, toolchain: &[String]) -> Result<Vec<PathBuf>, String> {
    let answer = tool::ask(compiler.question().args(toolchain).args(["-###", "-lc"]))?;
    let words = String::from_utf8_lossy(&answer.stderr).lines().last().and_then(shlex::split).unwrap_or_default();
    // `-Wl,-L,FOLDER`, which conda's compilers use, arrives as two words.
    let apart = words.windows(2).filter(|pair| pair[0] == "-L").map(|pair| &*pair[1]);
    let joined = words.iter().filter_map(|word| word.strip_prefix("-L")).filter(|folder| !folder.is_empty());
    Ok(joined.chain(apart).map(PathBuf::from).collect())
}

/// Some folders are searched whatever the target.
fn suits(library: &Path, processor: &str) -> bool {
    let mut header = [0; ELF_MACHINE_AT + 1];
    let is_read = File::open(library).and_then(|mut file| file.read_exact(&mut header)).is_ok();
    let is_elf = is_read && header.starts_with(b"\x7fELF");
    !is_elf || ELF_MACHINES.iter().any(|&(name, number)| name == processor && number == header[ELF_MACHINE_AT])
}
