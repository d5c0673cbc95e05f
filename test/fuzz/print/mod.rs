//! Writes kernels as source files. This file has what the languages share, and each `Syntax` has the rest.

mod c;
mod fortran;
mod rust;

use crate::language::Language;
use crate::nest::*;
use crate::operation::Operation;
use crate::scalar::Scalar;

/// Each kernel's symbol is `kernel` and its number, in Fortran with an underscore after that.
pub fn source(language: Language, kernels: &[(usize, &Kernel)]) -> String {
    let syntax: &dyn Syntax = match language {
        Language::C | Language::Cxx => &c::C,
        Language::Fortran => &fortran::Fortran,
        Language::Rust => &rust::Rust,
    };
    let each = kernels.iter().map(|&(number, kernel)| {
        let mut printer = Printer { syntax, kernel, number, names: Vec::new(), is_in_helper: false };
        format!("\n{}", syntax.kernel(&mut printer))
    });
    let kernels: String = each.collect();
    syntax.prelude(language, &kernels) + &kernels
}

pub fn name(parameter: Parameter) -> String {
    match parameter {
        Parameter::Size(at) => format!("n{at}"),
        Parameter::Dimension(at, dim) => format!("s{at}_{dim}"),
        Parameter::Array(at) => format!("a{at}"),
    }
}

/// Unless it says otherwise, a method's text binds as tightly as a cast.
trait Syntax {
    fn prelude(&self, language: Language, kernels: &str) -> String;
    fn kernel(&self, printer: &mut Printer) -> String;
    fn type_name(&self, ty: Scalar) -> &'static str;
    /// `digits` has a point if `ty` is real.
    fn literal(&self, digits: &str, ty: Scalar) -> String;
    fn cast(&self, text: &str, ty: Scalar) -> String;
    fn extremum(&self, operation: Operation, left: &str, right: &str) -> String;
    fn choice(&self, condition: &str, then: &str, otherwise: &str) -> String;
    /// The subscripts may be sums.
    fn element(&self, printer: &Printer, element: &Element, subscripts: &[String]) -> String;
    fn section(&self, printer: &Printer, section: &Section, parameter: &Array) -> Vec<String>;
    /// The lines before and after a loop's body.
    fn for_loop(&self, printer: &Printer, inner: &Loop) -> [String; 2];
    /// The lines before, between and after the branches.
    fn branches(&self, condition: &str) -> [String; 3];
    /// A statement without a body.
    fn simple(&self, printer: &Printer, statement: &Statement) -> String;

    fn index_literal(&self, value: i64, _: Scalar) -> String {
        value.to_string()
    }

    fn remainder(&self, left: &str, right: &str) -> String {
        format!("({left} % {right})")
    }

    fn operator(&self, operator: &'static str) -> &'static str {
        operator
    }

    fn length(&self, _: &Printer, _: usize, _: Option<String>) -> String {
        unreachable!("the language has no containers")
    }
}

struct Printer<'a> {
    syntax: &'a dyn Syntax,
    kernel: &'a Kernel,
    number: usize,
    /// Those that are defined here.
    names: Vec<usize>,
    is_in_helper: bool,
}

impl Printer<'_> {
    fn argument(&self, parameter: Parameter) -> String {
        let is_local = matches!(parameter, Parameter::Array(at) if self.kernel.arrays[at].shape == Shape::Local);
        let is_member = self.kernel.takes_struct && !self.is_in_helper && !is_local;
        format!("{}{}", if is_member { "p->" } else { "" }, name(parameter))
    }

    fn number(&self, value: i64) -> String {
        self.syntax.index_literal(value, self.kernel.size_type)
    }

    fn named(&self, name: usize) -> String {
        if self.names.contains(&name) { format!("i{name}") } else { self.number(0) }
    }

    /// The parameters of a helper that follow its sizes and counters.
    fn sections(&self, helper: &Helper) -> Vec<Parameter> {
        let each = |&at: &usize| {
            let dims = self.kernel.arrays[at].dims_with_argument(self.kernel.language);
            dims.map(move |dim| Parameter::Dimension(at, dim)).chain([Parameter::Array(at)])
        };
        helper.sections.iter().flat_map(each).collect()
    }

    fn helper_body(&mut self, helper: &Helper, depth: usize) -> String {
        (self.names, self.is_in_helper) = (helper.names.iter().map(|name| name.0).collect(), true);
        let body = self.block(&helper.body, depth);
        (self.names, self.is_in_helper) = (Vec::new(), false);
        body
    }

    fn call(&self, number: usize, sections: &[Section]) -> String {
        let helper = &self.kernel.helpers[number];
        let mut arguments: Vec<_> = (0..SIZES).map(|at| self.argument(Parameter::Size(at))).collect();
        arguments.extend(helper.names.iter().map(|name| self.named(name.0)));
        for (section, &parameter) in sections.iter().zip(&helper.sections) {
            arguments.extend(self.syntax.section(self, section, &self.kernel.arrays[parameter]));
        }
        format!("helper{}_{number}({})", self.number, arguments.join(", "))
    }

    /// Each variable's name, type and first value.
    fn variables(&self) -> impl Iterator<Item = (String, &'static str, String)> {
        let variable = |(at, &ty): (usize, &Scalar)| {
            (format!("v{at}"), self.syntax.type_name(ty), self.constant(at as i64 + 1, ty))
        };
        self.kernel.variables.iter().enumerate().map(variable)
    }

    fn block(&mut self, block: &[Statement], depth: usize) -> String {
        let (indent, outer, mut text) = ("  ".repeat(depth), self.names.len(), String::new());
        let indented = |lines: &str| lines.lines().map(|line| format!("{indent}{line}\n")).collect::<String>();
        for statement in block {
            match statement {
                Statement::For(inner) => {
                    let [head, end] = self.syntax.for_loop(self, inner).map(|lines| indented(&lines));
                    self.names.push(inner.counter);
                    text += &(head + &self.block(&inner.body, depth + 1) + &end);
                    self.names.pop();
                }
                Statement::If(condition, then, otherwise) => {
                    let [head, middle, end] =
                        self.syntax.branches(&self.condition(condition)).map(|line| indented(&line));
                    text += &(head + &self.block(then, depth + 1));
                    if !otherwise.is_empty() {
                        text += &(middle + &self.block(otherwise, depth + 1));
                    }
                    text += &end;
                }
                _ => text += &indented(&self.syntax.simple(self, statement)),
            }
            if let Statement::Let(name, ..) = statement {
                self.names.push(*name);
            }
        }
        self.names.truncate(outer);
        text
    }

    /// A loop's lower or upper end, plus a constant.
    fn end(&self, bounds: &[Index], operation: Operation, shift: i64) -> String {
        let each = bounds.iter().map(|bound| self.index(&bound.plus(shift)));
        each.reduce(|left, right| self.syntax.extremum(operation, &left, &right)).expect("a loop has bounds")
    }

    fn lower(&self, inner: &Loop, shift: i64) -> String {
        self.end(&inner.lower, Operation::Greatest, shift)
    }

    fn upper(&self, inner: &Loop, shift: i64) -> String {
        self.end(&inner.upper, Operation::Least, shift)
    }

    fn derived(&self, operation: Operation, left: &Index, right: &Index) -> String {
        let [left, right] = [left, right].map(|side| self.index(side));
        match operation {
            Operation::Add => format!("{left} + {right}"),
            Operation::Multiply => format!("({left}) * ({right})"),
            Operation::Divide => format!("({left}) / ({right})"),
            Operation::And => format!("({left}) & ({right})"),
            Operation::Remainder => self.syntax.remainder(&format!("({left})"), &format!("({right})")),
            _ => self.syntax.extremum(operation, &left, &right),
        }
    }

    /// A sum.
    fn index(&self, index: &Index) -> String {
        let size_type = self.kernel.size_type;
        let terms = index.terms.iter().map(|&(atom, factor)| {
            let atom = match atom {
                Atom::Size(at) => self.argument(Parameter::Size(at)),
                Atom::Name(at) => self.named(at),
                Atom::Quotient(at, divisor) => format!("({} / {})", self.named(at), self.number(divisor)),
                Atom::Remainder(at, divisor) => self.syntax.remainder(&self.named(at), &self.number(divisor)),
                Atom::Load(array, name) => {
                    self.expression(&Expression::read(Element::count(self.kernel, array, name)), size_type)
                }
                Atom::Length(array, name) => {
                    self.syntax.cast(&self.syntax.length(self, array, name.map(|name| self.named(name))), size_type)
                }
            };
            (factor < 0, if factor.abs() == 1 { atom } else { format!("{} * {atom}", self.number(factor.abs())) })
        });
        let constant = (index.constant != 0).then(|| (index.constant < 0, self.number(index.constant.abs())));
        let text: String = terms
            .chain(constant)
            .map(|(is_negative, term)| format!(" {} {term}", if is_negative { '-' } else { '+' }))
            .collect();
        text.strip_prefix(" + ").map_or_else(|| self.number(0) + &text, str::to_owned)
    }

    fn condition(&self, condition: &Condition) -> String {
        let (left, operator, right) = match condition {
            Condition::Indices(left, operator, right) => (self.index(left), operator, self.index(right)),
            Condition::Data(ty, left, operator, right) => {
                let side = |side| self.converted(self.expression(side, *ty), *ty, ty.signed());
                (side(left), operator, side(right))
            }
        };
        format!("{left} {} {right}", self.syntax.operator(operator))
    }

    fn place(&self, place: &Place) -> String {
        let element = match place {
            Place::Variable(variable) => return format!("v{variable}"),
            Place::Element(element) => element,
        };
        let subscript = |subscript: &Subscript| match subscript {
            Subscript::Index(index) => self.index(index),
            Subscript::Kept(variable) => {
                self.expression(&Expression::Read(Place::Variable(*variable)), self.kernel.size_type)
            }
            Subscript::Chosen(condition, sides) => {
                let [then, otherwise] = sides.clone().map(|side| Box::new(Expression::Index(side)));
                format!(
                    "({})",
                    self.expression(&Expression::Choose(condition.clone(), then, otherwise), self.kernel.size_type)
                )
            }
            Subscript::Masked(data, mask) => {
                let bits = Expression::Apply(Operation::And, vec![*data.clone(), Expression::Constant(*mask)]);
                self.converted(self.expression(&bits, Scalar::U32), Scalar::U32, self.kernel.size_type)
            }
        };
        self.syntax.element(self, element, &element.subscripts.iter().map(subscript).collect::<Vec<_>>())
    }

    /// One subscript for a linear array, and otherwise those that are given.
    fn linearized(&self, at: usize, subscripts: &[String]) -> Vec<String> {
        let owner = self.kernel.arrays[at].twin.unwrap_or(at);
        let array = &self.kernel.arrays[owner];
        let scaled = |(dim, subscript): (usize, &String)| {
            let term =
                if subscript.contains(' ') && array.rank > 1 { format!("({subscript})") } else { subscript.clone() };
            match array.shape {
                Shape::Strided if array.rank == 1 => {
                    format!("({term}) * {}", self.argument(Parameter::Dimension(owner, dim)))
                }
                Shape::Pitched if dim + 1 < array.rank => {
                    format!("{term} * {}", self.kernel.pitch.pow((array.rank - 1 - dim) as u32))
                }
                _ if array.dims_with_argument(self.kernel.language).contains(&dim) => {
                    format!("{term} * {}", self.argument(Parameter::Dimension(owner, dim)))
                }
                _ => term,
            }
        };
        match array.shape.is_linear() {
            true => vec![subscripts.iter().enumerate().map(scaled).collect::<Vec<_>>().join(" + ")],
            false => subscripts.to_vec(),
        }
    }

    /// The subscripts of a section's first element.
    fn start_of(&self, section: &Section) -> Vec<String> {
        let mut subscripts: Vec<_> = section.prefix.iter().map(|index| self.index(index)).collect();
        subscripts.resize(self.kernel.arrays[section.array].rank, self.number(0));
        subscripts
    }

    /// The stride that a section of rank 2 takes over from a linear array.
    fn stride_of(&self, section: &Section, parameter: &Array) -> Option<String> {
        let owner = self.kernel.arrays[section.array].twin.unwrap_or(section.array);
        (parameter.rank > 1).then(|| self.argument(Parameter::Dimension(owner, section.prefix.len())))
    }

    /// The whole right side of an assignment, for languages that convert nothing by themselves.
    fn new_value(&self, place: &Place, operation: Option<Operation>, ty: Scalar, value: &Expression) -> String {
        let combined = operation
            .map(|operation| Expression::Apply(operation, vec![Expression::Read(place.clone()), value.clone()]));
        self.converted(self.expression(combined.as_ref().unwrap_or(value), ty), ty, self.kernel.type_of(place))
    }

    fn converted(&self, text: String, from: Scalar, to: Scalar) -> String {
        if self.syntax.type_name(from) == self.syntax.type_name(to) { text } else { self.syntax.cast(&text, to) }
    }

    fn constant(&self, value: i64, ty: Scalar) -> String {
        self.syntax.literal(&format!("{value}{}", if ty.is_real() { ".0" } else { "" }), ty)
    }

    /// The text has the type `ty`.
    fn expression(&self, expression: &Expression, ty: Scalar) -> String {
        match expression {
            Expression::Constant(value) => self.constant(*value, ty),
            Expression::Hundredths(value) => self.syntax.literal(&format!("{}.{:02}", value / 100, value % 100), ty),
            Expression::Index(index) => self.syntax.cast(&format!("({})", self.index(index)), ty),
            Expression::Read(place) => self.converted(self.place(place), self.kernel.type_of(place), ty),
            Expression::Thread => self.syntax.cast("fuzz_thread()", ty),
            Expression::Apply(operation, operands) => {
                let typed = operation
                    .text(self.kernel.language, ty)
                    .replace("$s", self.syntax.type_name(ty.signed()))
                    .replace("_$t", &format!("_{}", ty.bytes()))
                    .replace("$t", self.syntax.type_name(ty))
                    .replace("$f", if ty == Scalar::F32 { "f" } else { "" });
                let fill = |text: String, (at, operand)| text.replace(&format!("${at}"), &self.expression(operand, ty));
                format!("({})", operands.iter().enumerate().fold(typed, fill))
            }
            Expression::Choose(condition, then, otherwise) => {
                let [then, otherwise] = [then, otherwise].map(|arm| self.expression(arm, ty));
                self.syntax.choice(&self.condition(condition), &then, &otherwise)
            }
        }
    }
}
