//! C and C++.

use super::{Printer, Syntax, name};
use crate::language::Language;
use crate::nest::*;
use crate::operation::Operation;
use crate::scalar::Scalar;

const C_PRELUDE: &str = "\
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define EXTERN extern
";
const CXX_PRELUDE: &str = r#"#include <vector>
#define MIN(a, b) std::min<size_type>(a, b)
#define MAX(a, b) std::max<size_type>(a, b)
#define EXTERN extern "C"
EXTERN void fuzz_note(void) noexcept;
struct Scope { ~Scope() { fuzz_note(); } };
EXTERN int protect(void (*call)(void)) { try { call(); return 0; } catch (...) { return 1; } }
"#;
/// Each is declared only in a file that uses its name.
const DECLARATIONS: [(&str, &str); 6] = [
    ("errno", "#include <errno.h>\n"),
    ("fuzz_thread", "EXTERN unsigned long fuzz_thread(void) __attribute__((const, nothrow));\n"),
    ("fuzz_release", "EXTERN void fuzz_release(void *), (*fuzz_release_hook)(void *);\n"),
    ("fuzz_move_row", "EXTERN void fuzz_move_row(void *, long, long);\n"),
    ("free_list", "static inline void free_list(void *list) { __builtin_free(*(void **)list); }\n"),
    ("ANY", "#define ANY(T, p) ((struct __attribute__((packed, may_alias)) { T value; } *)(p))->value\n"),
];
const CXX_ANY: &str = "\
template <class T> struct __attribute__((packed, may_alias)) Any { T value; };
#define ANY(T, p) ((Any<T> *)(p))->value
";

pub struct C;

impl Syntax for C {
    fn prelude(&self, language: Language, kernels: &str) -> String {
        let used = DECLARATIONS.iter().filter(|(name, _)| kernels.contains(name));
        let used = used.map(|&(name, text)| if name == "ANY" && language == Language::Cxx { CXX_ANY } else { text });
        [if language == Language::Cxx { CXX_PRELUDE } else { C_PRELUDE }].into_iter().chain(used).collect()
    }

    fn kernel(&self, printer: &mut Printer) -> String {
        let (kernel, number, mut text) = (printer.kernel, printer.number, String::new());
        let mut locals: String =
            printer.variables().map(|(name, ty, value)| format!("  {ty} {name} = {value};\n")).collect();
        if kernel.language == Language::Cxx {
            locals += &format!("  using size_type = {};\n", self.type_name(kernel.size_type));
        }
        for (at, helper) in kernel.helpers.iter().enumerate() {
            let mut parameters: Vec<_> = (0..SIZES).map(|at| declaration(printer, Parameter::Size(at))).collect();
            parameters.extend(helper.names.iter().map(|&(name, ty)| format!("{} i{name}", self.type_name(ty))));
            parameters.extend(printer.sections(helper).into_iter().map(|each| declaration(printer, each)));
            let (parameters, body) = (parameters.join(", "), printer.helper_body(helper, 1));
            let manner = if helper.is_kept_apart { "__attribute__((noinline))" } else { "inline" };
            text += &format!("static {manner} void helper{number}_{at}({parameters}) {{\n{locals}{body}}}\n");
        }
        for (at, array) in kernel.arrays.iter().enumerate() {
            if is_struct(array) && array.twin.is_none() {
                let fields = (0..array.fields).map(|field| format!("f{field}")).collect::<Vec<_>>().join(", ");
                text += &format!("struct e{number}_{at} {{ {} {fields}; }};\n", self.type_name(array.element));
            }
            if array.shape == Shape::Local {
                locals += &format!("  {} = {{0}};\n", declaration(printer, Parameter::Array(at)));
            }
        }
        // A destructor turns the calls after it into invokes.
        if kernel.language == Language::Cxx && kernel.body.iter().any(|each| matches!(each, Statement::Release { .. }))
        {
            locals += "  Scope scope;\n";
        }
        let mut parameters: Vec<_> = kernel.parameters().into_iter().map(|each| declaration(printer, each)).collect();
        if kernel.takes_struct {
            let members: String = parameters.iter().map(|each| format!(" _Alignas(8) {each};")).collect();
            text += &format!("struct p{number} {{{members} }};\n");
            parameters = vec![format!("struct p{number} *p")];
        }
        let (parameters, body) = (parameters.join(", "), printer.block(&kernel.body, 1));
        text + &format!("EXTERN void kernel{number}({parameters}) {{\n{locals}{body}}}\n")
    }

    fn type_name(&self, ty: Scalar) -> &'static str {
        match ty {
            Scalar::U8 => "unsigned char",
            Scalar::I8 => "signed char",
            Scalar::U16 => "unsigned short",
            Scalar::I16 => "short",
            Scalar::U32 => "unsigned",
            Scalar::I32 => "int",
            Scalar::U64 => "unsigned long",
            Scalar::I64 => "long",
            Scalar::F32 => "float",
            Scalar::F64 => "double",
        }
    }

    fn literal(&self, digits: &str, ty: Scalar) -> String {
        let suffix = match ty {
            Scalar::F32 => "f",
            Scalar::U32 => "u",
            Scalar::U64 => "ul",
            _ => "",
        };
        format!("{digits}{suffix}")
    }

    fn cast(&self, text: &str, ty: Scalar) -> String {
        format!("({}){text}", self.type_name(ty))
    }

    fn extremum(&self, operation: Operation, left: &str, right: &str) -> String {
        format!("{}({left}, {right})", if operation == Operation::Least { "MIN" } else { "MAX" })
    }

    fn choice(&self, condition: &str, then: &str, otherwise: &str) -> String {
        format!("({condition} ? {then} : {otherwise})")
    }

    fn length(&self, printer: &Printer, array: usize, row: Option<String>) -> String {
        format!("{}.size()", subscripted(printer, array, row.as_slice()))
    }

    fn element(&self, printer: &Printer, element: &Element, subscripts: &[String]) -> String {
        let array = &printer.kernel.arrays[element.array];
        let mut subscripts = printer.linearized(element.array, subscripts);
        match array.role {
            Role::Errno => "errno".into(),
            Role::Bytes => {
                let (base, record) = (printer.argument(Parameter::Array(element.array)), subscripts.remove(0));
                format!(
                    "ANY({}, {base} + ({} * ({record}) + {}))",
                    self.type_name(element.ty),
                    array.fields,
                    element.field
                )
            }
            _ if is_struct(array) => format!("{}.f{}", subscripted(printer, element.array, &subscripts), element.field),
            _ => subscripted(printer, element.array, &subscripts),
        }
    }

    fn section(&self, printer: &Printer, section: &Section, parameter: &Array) -> Vec<String> {
        let start = subscripted(printer, section.array, &printer.linearized(section.array, &printer.start_of(section)));
        printer.stride_of(section, parameter).into_iter().chain([format!("&{start}")]).collect()
    }

    fn for_loop(&self, printer: &Printer, inner: &Loop) -> [String; 2] {
        let (lower, upper) = (|shift| printer.lower(inner, shift), |shift| printer.upper(inner, shift));
        let (ty, i, step) = (self.type_name(inner.ty), format!("i{}", inner.counter), inner.step);
        let head = match (inner.counts_down, inner.is_inclusive) {
            (true, _) if inner.ty.is_unsigned() => format!("{ty} {i} = {}; {i}-- > {};", upper(0), lower(0)),
            (true, true) => format!("{ty} {i} = {}; {i} >= {}; {i} -= {step}", upper(-1), lower(0)),
            (true, false) => format!("{ty} {i} = {}; {i} > {}; {i} -= {step}", upper(-1), lower(-1)),
            (false, true) => format!("{ty} {i} = {}; {i} <= {}; {i} += {step}", lower(0), upper(-1)),
            (false, false) => format!("{ty} {i} = {}; {i} < {}; {i} += {step}", lower(0), upper(0)),
        };
        let pragma = inner.pragma().map_or_else(String::new, |pragma| match pragma {
            Pragma::Simd => {
                let sums = inner.simd_sums().into_iter().flatten().map(|at| format!(" reduction(+ : v{at})"));
                format!("#pragma omp simd{}\n", sums.collect::<String>())
            }
            Pragma::Vectorize => "#pragma clang loop vectorize(enable)\n".into(),
            Pragma::NoVectorize => "#pragma clang loop vectorize(disable)\n".into(),
            Pragma::Unroll => "#pragma unroll 2\n".into(),
            Pragma::NoUnroll => "#pragma nounroll\n".into(),
        });
        [format!("{pragma}for ({head}) {{"), "}".into()]
    }

    fn branches(&self, condition: &str) -> [String; 3] {
        [format!("if ({condition}) {{"), "} else {".into(), "}".into()]
    }

    fn simple(&self, printer: &Printer, statement: &Statement) -> String {
        let array = |at: usize| printer.argument(Parameter::Array(at));
        match statement {
            Statement::Assign(place, operation, ty, value) => {
                let sign = operation.and_then(Operation::sign).unwrap_or_default();
                format!("{} {sign}= {};", printer.place(place), printer.expression(value, *ty))
            }
            Statement::Let(name, operation, left, right) => {
                format!(
                    "{} i{name} = {};",
                    self.type_name(printer.kernel.size_type),
                    printer.derived(*operation, left, right)
                )
            }
            Statement::Leave(condition, exit) => {
                format!("if ({}) {};", printer.condition(condition), format!("{exit:?}").to_lowercase())
            }
            Statement::Call(helper, sections) => format!("{};", printer.call(*helper, sections)),
            Statement::Allocate(at, how, length) => {
                let (name, ty) = (array(*at), self.type_name(printer.kernel.arrays[*at].element));
                let length = self.extremum(Operation::Greatest, &printer.index(length), "1");
                let start = format!("__attribute__((cleanup(free_list))) {ty} *{name} = ({ty} *)");
                match how {
                    Allocation::Stack => format!("{ty} {name}[{length}];"),
                    Allocation::Heap => format!("{start}__builtin_malloc({length} * sizeof({ty}));"),
                    Allocation::Zeros => format!("{start}__builtin_calloc({length}, sizeof({ty}));"),
                }
            }
            Statement::Swap(at) => {
                let (this, twin) = (array(*at), array(printer.kernel.arrays[*at].twin.unwrap_or(*at)));
                format!("{{ void *held = {this}; {this} = {twin}; {twin} = (__typeof__({twin}))held; }}")
            }
            Statement::MoveRow { array: at, to, from, is_opaque } => {
                let (table, to, from) = (array(*at), printer.index(to), printer.index(from));
                if *is_opaque {
                    format!("fuzz_move_row({table}, {to}, {from});")
                } else {
                    format!("{table}[{to}] = {table}[{from}];")
                }
            }
            Statement::Release { array: at, is_indirect } => {
                format!("fuzz_release{}({});", if *is_indirect { "_hook" } else { "" }, array(*at))
            }
            Statement::For(_) | Statement::If(..) => unreachable!("it has a body"),
        }
    }
}

fn is_struct(array: &Array) -> bool {
    array.fields > 1 && array.role != Role::Bytes
}

fn subscripted(printer: &Printer, at: usize, subscripts: &[String]) -> String {
    let array = &printer.kernel.arrays[at];
    let is_checked =
        |dim| array.is_checked && (array.checks_tables || array.shape == Shape::Vector || dim == array.rank);
    let each = subscripts
        .iter()
        .zip(1..)
        .map(|(each, dim)| if is_checked(dim) { format!(".at({each})") } else { format!("[{each}]") });
    printer.argument(Parameter::Array(at)) + &each.collect::<String>()
}

fn declaration(printer: &Printer, parameter: Parameter) -> String {
    let (kernel, name) = (printer.kernel, name(parameter));
    let Parameter::Array(at) = parameter else { return format!("{} {name}", C.type_name(kernel.size_type)) };
    let array = &kernel.arrays[at];
    let owner = array.twin.unwrap_or(at);
    let element = if is_struct(array) {
        format!("struct e{}_{owner}", printer.number)
    } else {
        C.type_name(array.element).into()
    };
    let pointer = format!("*{}{name}", if array.is_restrict { "__restrict " } else { "" });
    let fixed = |first: usize| array.lengths[first..].iter().map(|length| format!("[{length}]")).collect::<String>();
    match array.shape {
        Shape::Fixed => format!("{element} ({pointer}){}", fixed(1)),
        Shape::VariableLength => {
            format!(
                "{element} ({pointer}){}",
                (1..array.rank).map(|dim| format!("[s{owner}_{dim}]")).collect::<String>()
            )
        }
        Shape::Rows => format!("{element} {}{pointer}", "*".repeat(array.rank - 1)),
        Shape::Local => format!("{element} {name}{}", fixed(0)),
        Shape::Vector => format!("std::vector<{element}> &{name}"),
        Shape::Vectors => format!("{}{element}{} &{name}", "std::vector<".repeat(array.rank), ">".repeat(array.rank)),
        _ => format!("{element} {pointer}"),
    }
}
