//! The manual page, made from the command line's own help.

use std::io::{self, Write};

use clap::Command;
use clap_mangen::Man;

const ENVIRONMENT: [(&str, &str); 5] = [
    ("POLYNEST_OPTIONS", "Options, written as on the command line, which overrides them. The plugin reads it too."),
    ("POLYNEST_PLUGIN", "The path of libpolynest.so, if it is not where it was installed."),
    ("POLYNEST_CC, POLYNEST_CXX, POLYNEST_FC", "The commands that cc, c++ and fc run, such as ccache and a clang."),
    ("POLYNEST_RUSTC_WRAPPER", "A program to put between polynest and rustc, such as sccache."),
    ("OMP_NUM_THREADS", "How many threads a program built with \\-\\-parallel uses."),
];

/// One page for everything, where clap_mangen would refer to a page for each subcommand.
pub fn page(interface: &Command) -> io::Result<Vec<u8>> {
    let mut page = Vec::new();
    let manual = Man::new(interface.clone());
    manual.render_title(&mut page)?;
    manual.render_name_section(&mut page)?;
    writeln!(page, ".SH SYNOPSIS\n\\fBpolynest\\fR [\\fIOPTIONS\\fR] \\fICOMMAND\\fR [\\fIARGS\\fR]...")?;
    writeln!(page, ".br\n\\fBpolynest\\fR [\\fIOPTIONS\\fR] \\fICOMPILER\\fR [\\fIARGS\\fR]...")?;
    manual.render_options_section(&mut page)?;
    writeln!(page, ".SH COMMANDS")?;
    let leaves = interface.get_subcommands().flat_map(|command| match command.has_subcommands() {
        true => command.get_subcommands().map(|inner| (format!("{command} {inner}"), inner)).collect(),
        false => vec![(command.to_string(), command)],
    });
    for (name, command) in leaves {
        let help = command.clone().bin_name(format!("polynest {name}")).render_help().to_string();
        writeln!(page, ".SS {name}\n.nf")?;
        for line in help.lines() {
            writeln!(page, "\\&{}", line.replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq"))?;
        }
        writeln!(page, ".fi")?;
    }
    writeln!(page, ".SH ENVIRONMENT")?;
    for (name, meaning) in ENVIRONMENT {
        writeln!(page, ".TP\n.B {name}\n{meaning}")?;
    }
    Ok(page)
}
