//! Which functions the user wants optimized, by name in the options or by a mark in the source.

use std::ffi::CStr;

use crate::llvm::Function;
use crate::options::Options;

const OPT_IN: &CStr = c"polynest";
const OPT_OUT: &CStr = c"no_polynest";
/// Rust ends a symbol with `h` and this many hexadecimal digits.
const RUST_HASH_DIGITS: usize = 16;
/// How its older symbols spell what is no letter.
const RUST_ESCAPES: [(&str, &str); 14] = [
    ("_$LT$", "<"),
    ("$LT$", "<"),
    ("$GT$", ">"),
    ("$RF$", "&"),
    ("$BP$", "*"),
    ("$LP$", "("),
    ("$RP$", ")"),
    ("$C$", ","),
    ("$u20$", " "),
    ("$u5b$", "["),
    ("$u5d$", "]"),
    ("_$u7b$$u7b$", "{{"),
    ("$u7d$", "}"),
    ("..", "::"),
];

/// A function's symbol, and the scopes and the name that it has in the source.
struct Name {
    symbol: String,
    path: Vec<String>,
    is_fortran: bool,
}

/// Whether the optimizer may touch this function. Opting out wins over opting in.
pub fn is_selected(function: Function, options: &Options) -> bool {
    let name = Name::of(function);
    let everything = !options.only_marked && options.only_function.is_empty();
    !is_excluded(function, &name, options) && (everything || is_included(function, &name, options))
}

pub fn is_singled_out(function: Function, options: &Options) -> bool {
    let name = Name::of(function);
    is_excluded(function, &name, options) || is_included(function, &name, options)
}

/// Keeps a function that was singled out from being inlined, which would put its loops under its caller's name.
/// Returns whether the function changed.
pub fn keep_apart(function: Function, options: &Options, has_script: bool) -> bool {
    if !has_script && !is_singled_out(function, options) || function.has_attribute("alwaysinline") {
        return false;
    }
    function.forbid_inlining();
    // An annotation refers to one function, whereas attributes pass on to LLVM's specialized copies of it.
    for mark in [OPT_IN, OPT_OUT].into_iter().filter(|mark| function.has_annotation(mark)) {
        function.set_string_attribute(&mark.to_string_lossy(), "");
    }
    true
}

/// A function's name as the source has it, with its scopes and template arguments.
pub fn source_name(function: Function) -> String {
    let name = Name::of(function);
    match function.demangled_name() {
        Some(full) => match full.rsplit_once("::").filter(|(_, last)| is_rust_hash(last)) {
            Some((path, _)) => RUST_ESCAPES.iter().fold(path.to_owned(), |path, (from, to)| path.replace(from, to)),
            None => full,
        },
        None if name.symbol.starts_with("_Q") => name.path.join("::"),
        None => name.symbol,
    }
}

/// The same for a reader, who knows neither LLVM's copies of a function, nor the parts that OpenMP takes out of it.
pub fn written_name(function: Function) -> String {
    const MADE_UP: [&str; 7] = [".omp_", "..omp_", ".llvm.", ".specialized.", ".cold.", ".argprom", ".__uniq."];
    let symbol = function.name();
    let plain = &symbol[..MADE_UP.iter().filter_map(|suffix| symbol.find(suffix)).min().unwrap_or(symbol.len())];
    match source_name(function) {
        // The symbol of an external procedure has an underscore more.
        name if name == symbol && function.source_file() == "FIRModule" => {
            plain.strip_suffix('_').unwrap_or(plain).into()
        }
        name if name == symbol => plain.into(),
        name => name,
    }
}

/// Whether a name means this function, as it would in `--only-function`.
pub fn is_named(function: Function, wanted: &str) -> bool {
    Name::of(function).matches(wanted)
}

pub fn is_rust(function: Function) -> bool {
    let has_hash = |name: String| name.split([':', ' ']).any(is_rust_hash);
    function.name().starts_with("_R") || function.demangled_name().is_some_and(has_hash)
}

fn is_rust_hash(part: &str) -> bool {
    let digits = part.strip_prefix('h').unwrap_or_default();
    digits.len() == RUST_HASH_DIGITS && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
}

fn is_excluded(function: Function, name: &Name, options: &Options) -> bool {
    is_marked(function, name, OPT_OUT) || options.skip_function.iter().any(|wanted| name.matches(wanted))
}

fn is_included(function: Function, name: &Name, options: &Options) -> bool {
    (options.only_marked && is_marked(function, name, OPT_IN))
        || options.only_function.iter().any(|wanted| name.matches(wanted))
}

/// Rust and Fortran have no annotations, so a name such as `solve_no_polynest` is a mark too.
fn is_marked(function: Function, name: &Name, mark: &CStr) -> bool {
    let text = mark.to_string_lossy();
    function.has_annotation(mark) || function.string_attribute(&text).is_some() || name.carries(&text)
}

impl Name {
    fn of(function: Function) -> Self {
        Self::new(function.name(), function.demangled_name())
    }

    fn new(symbol: String, demangled: Option<String>) -> Self {
        // What follows a dot names one of LLVM's copies.
        let plain = symbol.split('.').next().unwrap_or_default();
        let (path, is_fortran) = if let Some(demangled) = demangled {
            (scoped_path(&demangled), false)
        } else if let Some(rest) = plain.strip_prefix("_Q") {
            // flang writes names in lower case, each after a capital that tells its kind.
            let parts = rest.split(|letter: char| letter.is_ascii_uppercase()).filter(|part| !part.is_empty());
            (parts.map(str::to_owned).collect(), true)
        } else if let Some(external) = plain.strip_suffix('_') {
            (vec![external.to_owned()], true)
        } else {
            (vec![plain.to_owned()], false)
        };
        Self { symbol, path, is_fortran }
    }

    /// Whether `wanted` is the symbol, or the name with any number of its scopes.
    fn matches(&self, wanted: &str) -> bool {
        let folded = if self.is_fortran { wanted.to_ascii_lowercase() } else { wanted.to_owned() };
        wanted == self.symbol || self.path.ends_with(&folded.split("::").map(str::to_owned).collect::<Vec<_>>())
    }

    /// Whether the function or a scope around it is called `mark`, or ends in `_mark`.
    fn carries(&self, mark: &str) -> bool {
        self.path.iter().any(|part| part.strip_suffix(mark).is_some_and(|rest| rest.is_empty() || rest.ends_with('_')))
    }
}

/// Splits `a::b<c::d>::e` into `a`, `b` and `e`, and drops Rust's hash.
fn scoped_path(demangled: &str) -> Vec<String> {
    let mut depth = 0_usize;
    let outside_brackets = |&letter: &char| {
        let before = depth;
        match letter {
            '<' | '[' => depth += 1,
            '>' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        before == 0 && depth == 0
    };
    let bare: String = demangled.chars().filter(outside_brackets).collect();
    bare.split("::").filter(|part| !part.is_empty() && !is_rust_hash(part)).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(symbol: &str, demangled: Option<&str>) -> Name {
        Name::new(symbol.into(), demangled.map(Into::into))
    }

    #[test]
    fn source_names_match_with_any_number_of_scopes() {
        for (symbol, demangled, accepted, refused) in [
            ("blur.specialized.1", None, ["blur", "blur.specialized.1"], "Blur"),
            ("_ZN2la3MatIfE3mulEv", Some("la::Mat<std::complex<float>>::mul"), ["mul", "la::Mat::mul"], "la::mul"),
            ("_ZN3app4step17h0123456789abcdefE", Some("app::step::h0123456789abcdef"), ["step", "app::step"], "app"),
            ("_QMheat_flowPsweep", None, ["SWEEP", "heat_flow::sweep"], "flow::sweep"),
            ("dgemm_", None, ["DGEMM", "dgemm_"], "gemm"),
        ] {
            let name = name(symbol, demangled);
            assert!(accepted.iter().all(|wanted| name.matches(wanted)), "{symbol}");
            assert!(!name.matches(refused), "{symbol}");
        }
    }

    #[test]
    fn a_mark_is_a_whole_word_at_the_end_of_a_name_or_scope() {
        assert!(name("solve_no_polynest_", None).carries("no_polynest"));
        assert!(name("_QMno_polynestPsolve", None).carries("no_polynest"));
        assert!(!name("piano_polynest", None).carries("no_polynest"));
        assert!(!name("polynest_solve", None).carries("polynest"));
    }
}
