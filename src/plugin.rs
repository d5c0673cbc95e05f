//! The entry point through which clang, flang, opt and lld load the pass.

use std::ffi::{CStr, OsString};
use std::path::Path;
use std::sync::{Once, OnceLock};

use crate::llvm::{self, Analyses, Function, Pass, PassBuilder, PluginInfo};
use crate::options::{BORROWED_DEBUG_INFO, Options};
use crate::output;
use crate::session::Session;

/// Names the file through which `explain` gets the verdicts from its compiler, one line of JSON each. A file that is
/// refused is a string there, and does not stop the compiler, so that `explain` can tell of all.
pub const REPORT_VARIABLE: &str = "POLYNEST_REPORT";
const OPTION_PREFIX: &str = "polynest-";

/// A compiler never says when it is done, so each function's findings go out at once.
struct Plugin {
    session: Session,
    report: Option<OsString>,
}

impl Pass for Plugin {
    const CLEAN_UP: &'static CStr = Session::CLEAN_UP;

    fn prepare(&self, function: Function) -> bool {
        self.session.prepare(function)
    }

    fn run(&self, analyses: &Analyses) -> bool {
        let changed = self.session.run(analyses);
        self.deliver().unwrap_or_else(|cause| fail(&cause));
        changed
    }

    fn may_inline(&self, caller: Function, helper: Function) -> bool {
        self.session.may_inline(caller, helper)
    }

    fn gains_from_helpers(&self, analyses: &Analyses) -> u64 {
        self.session.gains_from_helpers(analyses)
    }

    fn finish(&self) -> bool {
        self.session.finish();
        std::env::var_os(BORROWED_DEBUG_INFO).is_some()
    }
}

impl Plugin {
    fn new() -> Result<Self, String> {
        let report = std::env::var_os(REPORT_VARIABLE);
        Ok(Self { session: Session::new(read_options()?, report.is_some())?, report })
    }

    fn deliver(&self) -> Result<(), String> {
        let mut findings = self.session.take_findings();
        let Some(path) = &self.report else { return self.session.deliver(&findings).map(drop) };
        let refusal = findings.refused_file.take().map(serde_json::Value::from);
        self.session.deliver(&findings)?;
        let entries = findings.verdicts.iter().map(|verdict| serde_json::json!(verdict)).chain(refusal);
        output::append_lines(Path::new(path), entries)
    }
}

fn fail(cause: &str) -> ! {
    llvm::usage_error(&format!("polynest: error: {cause}"))
}

// SAFETY: LLVM looks this name up in each plugin by itself, so it clashes with nothing.
#[unsafe(no_mangle)]
extern "C" fn llvmGetPassPluginInfo() -> PluginInfo {
    // An older host may expect a smaller struct than ours, so it must not get that far.
    if let Some(library) = llvm::foreign_library() {
        let version = llvm::version();
        llvm::usage_error(&format!(
            "polynest: error: the plugin is for LLVM {version}, but this compiler uses {library}"
        ));
    }
    static DECLARED: Once = Once::new();
    DECLARED.call_once(declare_options);
    PluginInfo::new(c"polynest", concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(), register)
}

fn declare_options() {
    for option in Options::command().get_arguments() {
        let name = format!("{OPTION_PREFIX}{}", option.get_long().unwrap_or_default());
        let value_name = option.get_value_names().filter(|_| option.get_action().takes_values());
        let help = option.get_help().map(ToString::to_string).unwrap_or_default();
        llvm::declare_option(&name, value_name.map(|names| names[0].as_str()), &help);
    }
}

/// Hosts have read their command line by the time they build a pipeline.
extern "C" fn register(builder: PassBuilder) {
    static PLUGIN: OnceLock<Plugin> = OnceLock::new();
    builder.look_before_named_pass(crate::notice::look_at);
    builder.register(PLUGIN.get_or_init(|| Plugin::new().unwrap_or_else(|cause| fail(&cause))));
}

fn read_options() -> Result<Options, String> {
    let mut words = Options::environment_words()?;
    words.extend(llvm::given_options().into_iter().map(|(name, value)| {
        let value = value.map(|value| format!("={value}")).unwrap_or_default();
        format!("--{}{value}", &name[OPTION_PREFIX.len()..])
    }));
    // The variable's words are known to parse, so the fault is in an option that was spelled with the prefix.
    Options::parse(&words).map_err(|cause| cause.replacen("for '--", &format!("for '-{OPTION_PREFIX}"), 1))
}
