//! `polynest opt`: the pass over one IR file.

use std::ffi::CStr;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::input::Input;
use super::output;
use crate::options::Options;
use crate::{driver, llvm};

#[derive(Args)]
pub struct Opt {
    /// LLVM IR as text or bitcode, or - for standard input
    #[arg(value_name = "IN")]
    input: PathBuf,

    /// The file to write, or - for standard output
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,

    /// What to write [default: what OUT's extension says, or ll for standard output]
    #[arg(long, value_name = "FORMAT")]
    emit: Option<Format>,

    /// Run LLVM's whole pipeline of this level, with the pass in its place
    #[arg(short = 'O', value_name = "LEVEL")]
    level: Option<Level>,

    /// Generate code for this processor, such as native or znver4, whatever the IR says
    #[arg(long, value_name = "NAME")]
    cpu: Option<String>,

    /// Print each loop nest's verdict on standard error
    #[arg(long)]
    remarks: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Ll,
    Bc,
    Asm,
    Obj,
}

#[derive(Clone, Copy, ValueEnum)]
enum Level {
    #[value(name = "2")]
    O2,
    #[value(name = "3")]
    O3,
}

impl Opt {
    pub fn run(&self, option_words: Vec<String>) -> Result<(), String> {
        let format = self.format()?;
        let host = if self.cpu.as_deref() == Some("native") { driver::cache_options() } else { Vec::new() };
        let options = Options::parse(&[host, option_words].concat())?;
        let Input { mut module, machine } = Input::read(&self.input, self.cpu.as_deref())?;
        if self.remarks {
            llvm::show_remarks();
        }
        module.run_passes(&machine, self.pipeline(), &options);
        module
            .verify()
            .map_err(|cause| format!("optimization made invalid IR, which is a bug in polynest: {cause}"))?;
        let bytes = match format {
            Format::Ll => module.text().into_bytes(),
            Format::Bc => module.bitcode(),
            Format::Asm => module.assembly(&machine)?,
            Format::Obj => module.object(&machine)?,
        };
        output::write(&self.output, &bytes)
    }

    fn pipeline(&self) -> &'static CStr {
        match self.level {
            None => c"function(mem2reg,polynest)",
            Some(Level::O2) => c"default<O2>",
            Some(Level::O3) => c"default<O3>",
        }
    }

    fn format(&self) -> Result<Format, String> {
        let is_stream = self.output == Path::new("-");
        match (self.emit, self.output.extension().and_then(|extension| extension.to_str())) {
            (Some(Format::Bc | Format::Obj), _) if is_stream && io::stdout().is_terminal() => {
                Err("will not write binary output to a terminal; name a file with -o".into())
            }
            (Some(format), _) => Ok(format),
            (None, Some("ll")) => Ok(Format::Ll),
            (None, Some("bc")) => Ok(Format::Bc),
            (None, Some("s")) => Ok(Format::Asm),
            (None, Some("o")) => Ok(Format::Obj),
            (None, _) if is_stream || self.output.starts_with("/dev") => Ok(Format::Ll),
            (None, _) => Err(format!(
                "{} does not end in .ll, .bc, .s or .o; choose a format with --emit",
                self.output.display()
            )),
        }
    }
}
