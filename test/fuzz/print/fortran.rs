//! Fortran, whose subscripts come in the other order and count from 1.

use super::{Printer, Syntax, name};
use crate::language::Language;
use crate::nest::*;
use crate::operation::Operation;
use crate::scalar::Scalar;

pub struct Fortran;

impl Syntax for Fortran {
    fn prelude(&self, _: Language, _: &str) -> String {
        String::new()
    }

    fn kernel(&self, printer: &mut Printer) -> String {
        let (kernel, number) = (printer.kernel, printer.number);
        let mut locals = String::new();
        for (at, array) in kernel.arrays.iter().enumerate().filter(|(_, array)| array.shape == Shape::Local) {
            locals += &format!("  {} :: a{at}({})\n", self.type_name(array.element), array.lengths[0]);
        }
        let zeros = (0..kernel.arrays.len()).filter(|&at| kernel.arrays[at].shape == Shape::Local);
        let body = zeros.map(|at| format!("  do k = 1, size(a{at})\n    a{at}(k) = 0\n  end do\n")).collect::<String>()
            + &printer.block(&kernel.body, 1);
        let mut text = subroutine(printer, &format!("kernel{number}"), &[], &kernel.parameters(), &locals) + &body;
        text += if kernel.helpers.is_empty() { "" } else { "contains\n" };
        for (at, helper) in kernel.helpers.iter().enumerate() {
            let parameters: Vec<_> = (0..SIZES).map(Parameter::Size).chain(printer.sections(helper)).collect();
            text += &subroutine(printer, &format!("helper{number}_{at}"), &helper.names, &parameters, "");
            text += &(printer.helper_body(helper, 1) + "end subroutine\n");
        }
        text + "end subroutine\n"
    }

    fn type_name(&self, ty: Scalar) -> &'static str {
        match (ty.is_real(), ty.bytes()) {
            (true, 4) => "real(4)",
            (true, _) => "real(8)",
            (false, 4) => "integer(4)",
            (false, _) => "integer(8)",
        }
    }

    fn literal(&self, digits: &str, ty: Scalar) -> String {
        format!("{digits}{}", if ty.bytes() == 8 { "_8" } else { "" })
    }

    fn index_literal(&self, value: i64, ty: Scalar) -> String {
        self.literal(&value.to_string(), ty)
    }

    fn cast(&self, text: &str, ty: Scalar) -> String {
        format!("{}({text}, {})", if ty.is_real() { "real" } else { "int" }, ty.bytes())
    }

    fn extremum(&self, operation: Operation, left: &str, right: &str) -> String {
        format!("{}({left}, {right})", if operation == Operation::Least { "min" } else { "max" })
    }

    fn remainder(&self, left: &str, right: &str) -> String {
        format!("mod({left}, {right})")
    }

    fn operator(&self, operator: &'static str) -> &'static str {
        if operator == "!=" { "/=" } else { operator }
    }

    fn choice(&self, condition: &str, then: &str, otherwise: &str) -> String {
        format!("merge({then}, {otherwise}, {condition})")
    }

    fn element(&self, _: &Printer, element: &Element, subscripts: &[String]) -> String {
        format!(
            "a{}({})",
            element.array,
            subscripts.iter().rev().map(|each| format!("{each} + 1")).collect::<Vec<_>>().join(", ")
        )
    }

    fn section(&self, printer: &Printer, section: &Section, parameter: &Array) -> Vec<String> {
        let (array, kind) = (section.array, printer.kernel.size_type.bytes());
        let trailing = section.prefix.iter().rev().map(|index| printer.index(&index.plus(1)));
        let subscripts: Vec<_> = vec![":".to_owned(); parameter.rank].into_iter().chain(trailing).collect();
        let extents = (1..=parameter.rank).rev().map(|dim| format!("size(a{array}, {dim}, {kind})"));
        extents.chain([format!("a{array}({})", subscripts.join(", "))]).collect()
    }

    fn for_loop(&self, printer: &Printer, inner: &Loop) -> [String; 2] {
        let (first, last) = (printer.lower(inner, 0), printer.upper(inner, -1));
        let range = match (inner.counts_down, inner.step) {
            (true, step) => format!("{last}, {first}, -{step}"),
            (false, 1) => format!("{first}, {last}"),
            (false, step) => format!("{first}, {last}, {step}"),
        };
        let pragma = inner.pragma().map_or_else(String::new, |pragma| match pragma {
            Pragma::Simd => {
                let sums = inner.simd_sums().into_iter().flatten().map(|at| format!(" reduction(+:v{at})"));
                format!("!$omp simd{}\n", sums.collect::<String>())
            }
            Pragma::Vectorize => "!dir$ vector always\n".into(),
            Pragma::NoVectorize => "!dir$ novector\n".into(),
            Pragma::Unroll => "!dir$ unroll 2\n".into(),
            Pragma::NoUnroll => "!dir$ nounroll\n".into(),
        });
        [format!("{pragma}do i{} = {range}", inner.counter), "end do".into()]
    }

    fn branches(&self, condition: &str) -> [String; 3] {
        [format!("if ({condition}) then"), "else".into(), "end if".into()]
    }

    fn simple(&self, printer: &Printer, statement: &Statement) -> String {
        match statement {
            Statement::Assign(place, operation, ty, value) => {
                format!("{} = {}", printer.place(place), printer.new_value(place, *operation, *ty, value))
            }
            Statement::Let(name, operation, left, right) => {
                format!("i{name} = {}", printer.derived(*operation, left, right))
            }
            Statement::Leave(condition, exit) => {
                format!("if ({}) {}", printer.condition(condition), ["cycle", "exit", "return"][*exit as usize])
            }
            Statement::Call(helper, sections) => format!("call {}", printer.call(*helper, sections)),
            _ => unreachable!("Fortran's kernels have no {statement:?}"),
        }
    }
}

/// Everything before the first statement of the body. `names` follow the sizes.
fn subroutine(
    printer: &Printer,
    title: &str,
    names: &[(usize, Scalar)],
    parameters: &[Parameter],
    locals: &str,
) -> String {
    let (kernel, integer) = (printer.kernel, Fortran.type_name(printer.kernel.size_type));
    let mut all: Vec<_> = parameters.iter().copied().map(name).collect();
    all.splice(SIZES..SIZES, names.iter().map(|(name, _)| format!("i{name}")));
    let numbers: Vec<_> = all.iter().filter(|name| !name.starts_with('a')).cloned().collect();
    let mut text = format!("subroutine {title}({})\n  {integer}, value :: {}\n", all.join(", "), numbers.join(", "));
    for &parameter in parameters {
        let Parameter::Array(at) = parameter else { continue };
        let array = &kernel.arrays[at];
        let extent = |dim: usize| match array.shape {
            Shape::Fixed => array.lengths[dim].to_string(),
            Shape::VariableLength => format!("s{at}_{dim}"),
            _ => ":".into(),
        };
        // Without `contiguous` its strides are in bytes, but passing it on would take flang's run-time library.
        let attributes = match array.shape {
            Shape::Pointer if kernel.helpers.is_empty() && at != 1 => ", pointer",
            Shape::Pointer => ", pointer, contiguous",
            _ => "",
        };
        let extents = (0..array.rank).rev().map(extent).collect::<Vec<_>>().join(", ");
        text += &format!("  {}{attributes} :: a{at}({extents})\n", Fortran.type_name(array.element));
    }
    let own = (0..kernel.names).map(|name| format!("i{name}")).filter(|name| !all.contains(name));
    text.extend(own.reduce(|list, name| format!("{list}, {name}")).map(|list| format!("  {integer} :: {list}\n")));
    text.extend(printer.variables().map(|(name, ty, _)| format!("  {ty} :: {name}\n")));
    text += locals;
    text.extend(printer.variables().map(|(name, _, value)| format!("  {name} = {value}\n")));
    text
}
