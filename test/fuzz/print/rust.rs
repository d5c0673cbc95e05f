//! Rust. Kernels are safe code, and a function around each turns the driver's words into slices.

use super::{Printer, Syntax, name};
use crate::language::Language;
use crate::nest::*;
use crate::operation::Operation;
use crate::scalar::Scalar;

const PRELUDE: &str = r#"#![allow(unused, non_upper_case_globals, arithmetic_overflow, unconditional_panic)]
use std::cmp::{max, min};
use std::{panic, slice, sync};

// The driver's vectors have their pointer in the middle, and as much capacity as length.
const _: () = assert!(unsafe { std::mem::transmute::<Vec<u8>, [usize; 3]>(Vec::new()) }[1] == 1);

#[no_mangle]
pub static polynest_runs: sync::atomic::AtomicU64 = sync::atomic::AtomicU64::new(0);

#[no_mangle]
pub extern "C" fn protect(call: extern "C-unwind" fn()) -> i32 {
  static QUIET: sync::Once = sync::Once::new();
  QUIET.call_once(|| panic::set_hook(Box::new(|_| ())));
  panic::catch_unwind(|| call()).is_err().into()
}
"#;

/// Both kinds yield a range's numbers. Only the first makes a plain loop, as in a library of strided arrays.
const VIEW: &str = r#"
enum View<T> { Adjacent(std::ops::Range<T>), Spaced { left: std::ops::Range<T>, offset: usize, stride: usize } }

impl<T> Iterator for View<T> where std::ops::Range<T>: Iterator<Item = T> {
  type Item = T;
  fn next(&mut self) -> Option<T> {
    match self {
      View::Adjacent(left) => left.next(),
      View::Spaced { left, offset, stride } => left.next().inspect(|_| *offset = offset.checked_add(*stride).unwrap()),
    }
  }
}

fn view<T>(left: std::ops::Range<T>, stride: usize) -> View<T> {
  if stride == 1 { View::Adjacent(left) } else { View::Spaced { left, offset: 0, stride } }
}
"#;
/// Each stride is 1 for most sizes.
const STRIDES: &str = "  let strides = std::hint::black_box([n1, n2].map(|n| 1 + (n % 5 == 2) as usize));\n";

pub struct Rust;

impl Syntax for Rust {
    fn prelude(&self, _: Language, kernels: &str) -> String {
        [PRELUDE, if kernels.contains("view(") { VIEW } else { "" }].concat()
    }

    fn kernel(&self, printer: &mut Printer) -> String {
        let (kernel, number, mut text) = (printer.kernel, printer.number, String::new());
        let mut locals: String =
            printer.variables().map(|(name, _, value)| format!("  let mut {name} = {value};\n")).collect();
        locals += if kernel.has_views { STRIDES } else { "" };
        for (at, helper) in kernel.helpers.iter().enumerate() {
            let mut parameters: Vec<_> = (0..SIZES).map(|at| declaration(kernel, Parameter::Size(at))).collect();
            parameters.extend(helper.names.iter().map(|&(name, ty)| format!("i{name}: {}", self.type_name(ty))));
            parameters.extend(printer.sections(helper).into_iter().map(|each| declaration(kernel, each)));
            let (parameters, body) = (parameters.join(", "), printer.helper_body(helper, 1));
            text += &format!("#[inline]\nfn helper{number}_{at}({parameters}) {{\n{locals}{body}}}\n");
        }
        for (at, array) in kernel.arrays.iter().enumerate().filter(|(_, array)| array.shape == Shape::Local) {
            locals += &format!("  let mut a{at} = [{}; {}];\n", printer.constant(0, array.element), array.lengths[0]);
        }
        let list = |each: &dyn Fn(Parameter) -> String| {
            kernel.parameters().into_iter().map(each).collect::<Vec<_>>().join(", ")
        };
        let parameters = list(&|each| declaration(kernel, each));
        let words = list(&|each| match each {
            Parameter::Array(at) => format!("a{at}: *mut (), l{at}: usize"),
            _ => declaration(kernel, each),
        });
        let values = list(&|each| match each {
            Parameter::Array(at) => format!("slice::from_raw_parts_mut(a{at}.cast(), l{at})"),
            _ => name(each),
        });
        text += &format!(
            "#[inline(never)]\nfn nest{number}({parameters}) {{\n{locals}{}}}\n",
            printer.block(&kernel.body, 1)
        );
        text + &format!(
            "#[no_mangle]\npub unsafe extern \"C-unwind\" fn kernel{number}({words}) {{ nest{number}({values}) }}\n"
        )
    }

    fn type_name(&self, ty: Scalar) -> &'static str {
        ["u8", "i8", "u16", "i16", "u32", "i32", "usize", "i64", "f32", "f64"][ty as usize]
    }

    fn literal(&self, digits: &str, ty: Scalar) -> String {
        format!("{digits}{}", self.type_name(ty))
    }

    fn cast(&self, text: &str, ty: Scalar) -> String {
        format!("({text} as {})", self.type_name(ty))
    }

    fn index_literal(&self, value: i64, ty: Scalar) -> String {
        self.literal(&value.to_string(), ty)
    }

    fn extremum(&self, operation: Operation, left: &str, right: &str) -> String {
        format!("{}({left}, {right})", if operation == Operation::Least { "min" } else { "max" })
    }

    fn choice(&self, condition: &str, then: &str, otherwise: &str) -> String {
        format!("(if {condition} {{ {then} }} else {{ {otherwise} }})")
    }

    fn length(&self, printer: &Printer, array: usize, row: Option<String>) -> String {
        format!("a{array}{}.len()", brackets(printer, row.as_slice()))
    }

    fn element(&self, printer: &Printer, element: &Element, subscripts: &[String]) -> String {
        format!("a{}{}", element.array, brackets(printer, &printer.linearized(element.array, subscripts)))
    }

    fn section(&self, printer: &Printer, section: &Section, parameter: &Array) -> Vec<String> {
        let start = brackets(printer, &printer.linearized(section.array, &printer.start_of(section)));
        let slice = format!("&mut a{}{}..]", section.array, &start[..start.len() - 1]);
        printer.stride_of(section, parameter).into_iter().chain([slice]).collect()
    }

    fn for_loop(&self, printer: &Printer, inner: &Loop) -> [String; 2] {
        let mut range = match inner.is_inclusive && !inner.counts_down {
            true => format!("{}..={}", printer.lower(inner, 0), printer.upper(inner, -1)),
            false => format!("{}..{}", printer.lower(inner, 0), printer.upper(inner, 0)),
        };
        let is_innermost = !inner.body.iter().any(|each| matches!(each, Statement::For(_)));
        if printer.kernel.has_views && is_innermost && !inner.counts_down && !inner.is_inclusive {
            range = format!("view({range}, strides[0]).zip(view({range}, strides[1])).map(|both| both.0)");
        }
        if inner.counts_down {
            range = format!("({range}).rev()");
        }
        if inner.step > 1 {
            range = format!("({range}).step_by({})", inner.step);
        }
        [format!("for i{} in {range} {{", inner.counter), "}".into()]
    }

    fn branches(&self, condition: &str) -> [String; 3] {
        [format!("if {condition} {{"), "} else {".into(), "}".into()]
    }

    fn simple(&self, printer: &Printer, statement: &Statement) -> String {
        match statement {
            Statement::Assign(place, operation, ty, value) => {
                format!("{} = {};", printer.place(place), printer.new_value(place, *operation, *ty, value))
            }
            Statement::Let(name, operation, left, right) => {
                format!("let i{name} = {};", printer.derived(*operation, left, right))
            }
            Statement::Leave(condition, exit) => {
                format!("if {} {{ {}; }}", printer.condition(condition), format!("{exit:?}").to_lowercase())
            }
            Statement::Call(helper, sections) => format!("{};", printer.call(*helper, sections)),
            _ => unreachable!("Rust's kernels have no {statement:?}"),
        }
    }
}

fn brackets(printer: &Printer, subscripts: &[String]) -> String {
    let is_usize = printer.kernel.size_type == Scalar::U64;
    subscripts.iter().map(|each| if is_usize { format!("[{each}]") } else { format!("[({each}) as usize]") }).collect()
}

fn declaration(kernel: &Kernel, parameter: Parameter) -> String {
    let Parameter::Array(at) = parameter else {
        return format!("{}: {}", name(parameter), Rust.type_name(kernel.size_type));
    };
    let array = &kernel.arrays[at];
    let levels = if array.shape == Shape::Vectors { array.rank - 1 } else { 0 };
    format!("a{at}: &mut [{}{}{}]", "Vec<".repeat(levels), Rust.type_name(array.element), ">".repeat(levels))
}
