//! The optimizer's options. The command line, `-mllvm -polynest-NAME` and `POLYNEST_OPTIONS` all parse into this.

use std::path::PathBuf;

use clap::{Args, Command, FromArgMatches, ValueEnum};

/// The environment variable that holds options, written as on the command line.
pub const OPTIONS_VARIABLE: &str = "POLYNEST_OPTIONS";
/// Set by a driver that has asked for debug information only to learn the source's names.
pub const BORROWED_DEBUG_INFO: &str = "POLYNEST_BORROWED_DEBUG_INFO";

pub(crate) const DEFAULT_BUDGET: u64 = 5_000_000;
const MOST_LANES: u32 = 64;
const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const LARGEST_CACHE: u64 = 4096 * MIB;

/// The plugin reads these folders and any option's file. It writes into the other folders.
const READ_FOLDERS: [&str; 2] = ["schedules", "import-jscop"];

pub type NamedSizes = Vec<(String, i64)>;

/// The value of an option that names a file or a folder.
pub struct NamedPath {
    pub option: String,
    pub path: PathBuf,
    pub is_written: bool,
}

/// What the user may change about how nests are chosen and transformed.
#[derive(Args, Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// Run loops on several threads where that pays
    #[arg(long)]
    pub parallel: bool,

    /// Transform every nest that legally can be, whatever its cost or size
    #[arg(long)]
    pub force: bool,

    /// Use only the instructions that the compiler's flags name, with no versions for AVX2 or AVX-512
    #[arg(long)]
    pub no_dispatch: bool,

    /// Optimize only this function (may be repeated)
    #[arg(long, value_name = "NAME", value_parser = function_name)]
    pub only_function: Vec<String>,

    /// Leave this function alone (may be repeated)
    #[arg(long, value_name = "NAME", value_parser = function_name)]
    pub skip_function: Vec<String>,

    /// Optimize only functions that opt in in the source
    #[arg(long)]
    pub only_marked: bool,

    /// The operations of analysis that one nest may take
    #[arg(long, value_name = "COUNT", default_value_t = DEFAULT_BUDGET, value_parser = positive::<u64>)]
    pub budget: u64,

    /// Size of the level 1 data cache, such as 48K
    #[arg(long, value_name = "BYTES", value_parser = cache_size)]
    pub l1_size: Option<u64>,

    /// Size of the level 2 cache, such as 1M
    #[arg(long, value_name = "BYTES", value_parser = cache_size)]
    pub l2_size: Option<u64>,

    /// Size of the level 3 cache, such as 32M
    #[arg(long, value_name = "BYTES", value_parser = cache_size)]
    pub l3_size: Option<u64>,

    /// Iterations of each loop in every cache tile
    #[arg(long, value_name = "ITERATIONS", value_parser = positive::<u32>)]
    pub tile_size: Option<u32>,

    /// Lanes in a vector: a power of two up to 64
    #[arg(long, value_name = "LANES", value_parser = lane_count)]
    pub vector_width: Option<u32>,

    /// Use fixed-width vectors even where the target has scalable ones
    #[arg(long)]
    pub no_scalable: bool,

    /// Have explain give the cycles of each nest's candidate scripts at these sizes, such as n=100,m=3 (may be repeated)
    #[arg(long, value_name = "SIZES", value_parser = named_sizes)]
    pub estimate: Vec<NamedSizes>,

    /// Make the program record the calls and the time of each nest, for the report subcommand
    #[arg(long, conflicts_with = "check_model")]
    pub profile: bool,

    /// Build the candidate scripts that this file asks for; the tune subcommand sets it
    #[arg(long, value_name = "FILE", requires = "profile")]
    pub trials: Option<String>,

    /// Count the runs of new code in the 64-bit variable polynest_runs
    #[arg(long)]
    pub count_runs: bool,

    /// Run the original loops in place of new code, and abort where they belie the model
    #[arg(long)]
    pub check_model: bool,

    /// Write each nest's schedule script into this folder
    #[arg(long, value_name = "DIR", value_parser = folder, conflicts_with = "import_jscop")]
    pub export_schedules: Option<String>,

    /// Follow the schedule scripts in this folder
    #[arg(long, value_name = "DIR", value_parser = folder, conflicts_with = "import_jscop")]
    pub schedules: Option<String>,

    /// Write a JSCoP file for each region into this folder
    #[arg(long, value_name = "DIR", value_parser = folder)]
    pub export_jscop: Option<String>,

    /// The schedule that exported files hold
    #[arg(long, value_name = "WHICH", default_value = "original")]
    pub jscop_schedule: ExportedSchedule,

    /// Take schedules from the JSCoP files in this folder
    #[arg(long, value_name = "DIR", value_parser = folder, conflicts_with = "export_jscop")]
    pub import_jscop: Option<String>,

    /// Import or export the files whose names end in .jscop.POSTFIX
    #[arg(long, value_name = "POSTFIX", value_parser = postfix)]
    pub jscop_postfix: Option<String>,

    /// Import changed accesses even if they may change the results
    #[arg(long)]
    pub unchecked_accesses: bool,
}

/// The order of instances in an exported file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum ExportedSchedule {
    Original,
    Chosen,
}

impl ExportedSchedule {
    pub fn name(self) -> &'static str {
        if self == Self::Original { "original" } else { "chosen" }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::parse(&[]).expect("no option is required")
    }
}

impl Options {
    /// The parser, whose arguments name and describe every option.
    pub fn command() -> Command {
        Self::augment_args(Command::new("polynest").no_binary_name(true).disable_help_flag(true))
            .args_override_self(true)
    }

    /// Parses words such as `--tile-size=32`. A later value replaces an earlier one, and function names add up.
    pub fn parse(words: &[String]) -> Result<Self, String> {
        let parsed = Self::command().try_get_matches_from(words).and_then(|matches| Self::from_arg_matches(&matches));
        parsed.map_err(|error| {
            // The rest of clap's message is about a command line, which a plugin's user has not typed.
            let message = error.to_string();
            message.lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned()
        })
    }

    /// The files and folders that the words name.
    pub fn paths(words: &[String]) -> Vec<NamedPath> {
        let Ok(matches) = Self::command().try_get_matches_from(words) else { return Vec::new() };
        let named = |option: &clap::Arg| {
            let kind = option.get_value_names()?.first().filter(|kind| *kind == "DIR" || *kind == "FILE")?;
            let path = matches.get_raw(option.get_id().as_str())?.next_back()?.into();
            let option = option.get_long()?.to_owned();
            Some(NamedPath { is_written: kind == "DIR" && !READ_FOLDERS.contains(&option.as_str()), option, path })
        };
        Self::command().get_arguments().filter_map(named).collect()
    }

    /// Without what the user has said in place of the cost model.
    pub fn without_guesses(&self) -> Self {
        let (l1_size, l2_size, l3_size, tile_size, vector_width) = Default::default();
        Self { force: false, l1_size, l2_size, l3_size, tile_size, vector_width, ..self.clone() }
    }

    /// The words of `POLYNEST_OPTIONS`, split as a shell would and known to parse.
    pub fn environment_words() -> Result<Vec<String>, String> {
        let text = std::env::var_os(OPTIONS_VARIABLE).unwrap_or_default();
        let text = text.to_str().ok_or_else(|| format!("{OPTIONS_VARIABLE} is not valid UTF-8"))?;
        let words = shlex::split(text).ok_or_else(|| format!("{OPTIONS_VARIABLE} has an unclosed quote"))?;
        Self::parse(&words).map_err(|cause| format!("{OPTIONS_VARIABLE}: {cause}"))?;
        Ok(words)
    }
}

fn function_name(text: &str) -> Result<String, String> {
    if text.is_empty() { Err("expected a function's name".into()) } else { Ok(text.into()) }
}

fn folder(text: &str) -> Result<String, String> {
    if text.is_empty() { Err("expected a folder".into()) } else { Ok(text.into()) }
}

fn postfix(text: &str) -> Result<String, String> {
    let bare = text.strip_prefix('.').unwrap_or(text);
    if bare.is_empty() || bare.contains('/') {
        Err("expected the end of a file's name".into())
    } else {
        Ok(bare.into())
    }
}

fn positive<T: TryFrom<u64>>(text: &str) -> Result<T, String> {
    let number = text.parse::<u64>().ok().filter(|&number| number > 0).ok_or("expected a whole number above zero")?;
    T::try_from(number).map_err(|_| "the number is too large".into())
}

fn named_sizes(text: &str) -> Result<NamedSizes, String> {
    let size = |pair: &str| {
        let (name, value) = pair.split_once('=').ok_or("expected sizes such as n=100,m=3")?;
        Ok((name.trim().to_owned(), positive::<u32>(value.trim())?.into()))
    };
    text.split(',').map(size).collect()
}

fn lane_count(text: &str) -> Result<u32, String> {
    let lanes = text.parse::<u32>().ok().filter(|lanes| lanes.is_power_of_two() && *lanes <= MOST_LANES);
    lanes.ok_or_else(|| format!("expected a power of two from 1 to {MOST_LANES}"))
}

/// Parses a byte count with an optional `K` or `M`.
pub fn cache_size(text: &str) -> Result<u64, String> {
    let (digits, unit) = match (text.strip_suffix(['K', 'k']), text.strip_suffix(['M', 'm'])) {
        (Some(digits), _) => (digits, KIB),
        (_, Some(digits)) => (digits, MIB),
        _ => (text, 1),
    };
    let bytes = digits.parse::<u64>().ok().and_then(|count| count.checked_mul(unit));
    bytes
        .filter(|bytes| (KIB..=LARGEST_CACHE).contains(bytes))
        .ok_or_else(|| format!("expected a size from 1K to {}M, such as 32768, 48K or 2M", LARGEST_CACHE / MIB))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Options, String> {
        Options::parse(&shlex::split(text).unwrap())
    }

    #[test]
    fn sizes_take_units() {
        let options = parse("--l1-size=48K --l2-size 2m --l3-size=4096").unwrap();
        assert_eq!([options.l1_size, options.l2_size, options.l3_size], [Some(49152), Some(2097152), Some(4096)]);
    }

    #[test]
    fn later_values_win_and_names_add_up() {
        let options = parse("--tile-size=8 --force --skip-function=f --tile-size=4 --force --skip-function=g").unwrap();
        let skip_function = vec!["f".into(), "g".into()];
        assert_eq!(options, Options { tile_size: Some(4), force: true, skip_function, ..Options::default() });
    }

    #[test]
    fn bad_values_name_the_option_and_the_rule() {
        for (option, value, rule) in [
            ("--vector-width", "3", "power of two"),
            ("--vector-width", "128", "1 to 64"),
            ("--tile-size", "0", "above zero"),
            ("--tile-size", "5000000000", "too large"),
            ("--budget", "lots", "whole number"),
            ("--l1-size", "32", "from 1K"),
            ("--l2-size", "99999999999999999M", "to 4096M"),
            ("--only-function", "", "name"),
        ] {
            let message = parse(&format!("{option}={value}")).unwrap_err();
            assert!(message.contains(option) && message.contains(rule), "{message}");
        }
    }
}
