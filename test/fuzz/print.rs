//! Writes kernels as C. `NAME` prefixes each function, so that one program can hold both builds.

use crate::case::Fitted;
use crate::nest::*;

const PRELUDE: &str = "\
#ifndef NAME
#define NAME(name) name
#endif
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ABS(x) _Generic((x), float: __builtin_fabsf, default: __builtin_fabs)(x)
#define SQRT(x) _Generic((x), float: __builtin_sqrtf, default: __builtin_sqrt)(x)
";

pub fn source(cases: &[Fitted]) -> String {
    let kernels =
        cases.iter().enumerate().map(|(number, case)| Printer { case, number, counters: Vec::new() }.kernel());
    let entries = (0..cases.len()).map(|number| format!("enter{number}")).collect::<Vec<_>>().join(", ");
    format!("{PRELUDE}{}\nvoid (*const NAME(entries)[])(const long *) = {{{entries}}};\n", kernels.collect::<String>())
}

struct Printer<'a> {
    case: &'a Fitted<'a>,
    number: usize,
    counters: Vec<usize>,
}

impl Printer<'_> {
    fn kernel(&mut self) -> String {
        let (kernel, number, mut text) = (self.case.kernel, self.number, String::from("\n"));
        let size_type = kernel.size_type.name();
        let mut arguments: Vec<_> = (0..SIZES).map(|at| format!("{size_type} n{at}")).collect();
        let mut casts = vec![""; SIZES];
        let mut locals = String::new();
        for (at, array) in kernel.arrays.iter().enumerate() {
            if array.fields > 1 && array.twin.is_none() {
                let fields = (0..array.fields).map(|field| format!("f{field}")).collect::<Vec<_>>().join(", ");
                text += &format!("struct e{number}_{at} {{ {} {fields}; }};\n", array.element.name());
            }
            arguments.extend(array.dims_with_argument().map(|dim| format!("{size_type} s{at}_{dim}")));
            casts.resize(arguments.len(), "");
            if array.shape == Shape::Local {
                locals += &format!("  {} = {{0}};\n", self.declaration(at));
            } else {
                arguments.push(self.declaration(at));
                casts.push("(void *)");
            }
        }
        locals.extend(
            kernel.variables.iter().enumerate().map(|(at, ty)| format!("  {} v{at} = {};\n", ty.name(), at + 1)),
        );
        let mut values =
            casts.iter().enumerate().map(|(at, cast)| format!("{cast}w[{at}]")).collect::<Vec<_>>().join(", ");
        if kernel.takes_struct {
            text += &format!("struct p{number} {{ {}; }};\n", arguments.join("; "));
            (arguments, values) = (vec![format!("struct p{number} *p")], format!("&(struct p{number}){{{values}}}"));
        }
        let body = self.block(&kernel.body, 1);
        text += &format!(
            "__attribute__((noinline)) void NAME(kernel{number})({}) {{\n{locals}{body}}}\n",
            arguments.join(", ")
        );
        text + &format!("static void enter{number}(const long *w) {{ NAME(kernel{number})({values}); }}\n")
    }

    fn declaration(&self, at: usize) -> String {
        let array = &self.case.kernel.arrays[at];
        let owner = array.twin.unwrap_or(at);
        let element =
            if array.fields > 1 { format!("struct e{}_{owner}", self.number) } else { array.element.name().into() };
        let pointer = format!("*{}a{at}", if array.is_restrict { "restrict " } else { "" });
        let fixed = |first: usize| {
            self.case.lengths[at][first..].iter().map(|length| format!("[{length}]")).collect::<String>()
        };
        match array.shape {
            Shape::Flat | Shape::Strided => format!("{element} {pointer}"),
            Shape::Fixed => format!("{element} ({pointer}){}", fixed(1)),
            Shape::VariableLength => {
                format!(
                    "{element} ({pointer}){}",
                    (1..array.rank).map(|dim| format!("[s{owner}_{dim}]")).collect::<String>()
                )
            }
            Shape::Rows => format!("{element} {}{pointer}", "*".repeat(array.rank - 1)),
            Shape::Local => format!("{element} a{at}{}", fixed(0)),
        }
    }

    fn argument(&self, name: String) -> String {
        if self.case.kernel.takes_struct { format!("p->{name}") } else { name }
    }

    fn array(&self, at: usize) -> String {
        if self.case.kernel.arrays[at].shape == Shape::Local {
            format!("a{at}")
        } else {
            self.argument(format!("a{at}"))
        }
    }

    fn block(&mut self, block: &[Statement], depth: usize) -> String {
        let indent = "  ".repeat(depth);
        let lines = block.iter().map(|statement| match statement {
            Statement::For(inner) => {
                let head = self.loop_head(inner);
                self.counters.push(inner.counter);
                let body = self.block(&inner.body, depth + 1);
                self.counters.pop();
                format!("for ({head}) {{\n{body}{indent}}}")
            }
            Statement::If(condition, then, otherwise) => {
                let text = format!("if ({}) {{\n{}{indent}}}", self.condition(condition), self.block(then, depth + 1));
                if otherwise.is_empty() {
                    text
                } else {
                    format!("{text} else {{\n{}{indent}}}", self.block(otherwise, depth + 1))
                }
            }
            Statement::Assign(place, operator, ty, value) => {
                format!("{} {operator} {};", self.place(place), self.expression(value, *ty))
            }
            Statement::Swap(at) => {
                let (this, twin) = (self.array(*at), self.array(self.case.kernel.arrays[*at].twin.unwrap_or(*at)));
                format!("{{ void *held = {this}; {this} = {twin}; {twin} = held; }}")
            }
            Statement::Leave(comparison, exit) => {
                format!("if ({}) {};", self.comparison(comparison), format!("{exit:?}").to_lowercase())
            }
        });
        lines.map(|line| format!("{indent}{line}\n")).collect()
    }

    fn loop_head(&self, inner: &Loop) -> String {
        let end = |bounds: &[Index], name: &str, shift: i64| {
            let each = bounds.iter().map(|bound| self.index(&bound.plus(shift)));
            each.reduce(|left, right| format!("{name}({left}, {right})")).expect("a loop has bounds")
        };
        let (lower, upper) = (|shift| end(&inner.lower, "MAX", shift), |shift| end(&inner.upper, "MIN", shift));
        let (ty, i, step) = (inner.ty.name(), format!("i{}", inner.counter), inner.step);
        match (inner.counts_down, inner.is_inclusive) {
            (true, _) if inner.ty.is_unsigned() => format!("{ty} {i} = {}; {i}-- > {};", upper(0), lower(0)),
            (true, true) => format!("{ty} {i} = {}; {i} >= {}; {i} -= {step}", upper(-1), lower(0)),
            (true, false) => format!("{ty} {i} = {}; {i} > {}; {i} -= {step}", upper(-1), lower(-1)),
            (false, true) => format!("{ty} {i} = {}; {i} <= {}; {i} += {step}", lower(0), upper(-1)),
            (false, false) => format!("{ty} {i} = {}; {i} < {}; {i} += {step}", lower(0), upper(0)),
        }
    }

    fn index(&self, index: &Index) -> String {
        let counter = |at: usize| if self.counters.contains(&at) { format!("i{at}") } else { "0".into() };
        let terms = index.terms.iter().map(|&(atom, factor)| {
            let atom = match atom {
                Atom::Size(at) => self.argument(format!("n{at}")),
                Atom::Counter(at) => counter(at),
                Atom::Quotient(at, divisor) => format!("({} / {divisor})", counter(at)),
                Atom::Remainder(at, divisor) => format!("({} % {divisor})", counter(at)),
            };
            (factor < 0, if factor.abs() == 1 { atom } else { format!("{} * {atom}", factor.abs()) })
        });
        let constant = (index.constant != 0 || index.terms.is_empty())
            .then(|| (index.constant < 0, index.constant.abs().to_string()));
        let text: String = terms
            .chain(constant)
            .map(|(is_negative, term)| format!(" {} {term}", if is_negative { '-' } else { '+' }))
            .collect();
        text.trim_start_matches([' ', '+']).to_owned()
    }

    fn comparison(&self, Comparison(left, operator, right): &Comparison) -> String {
        format!("{} {operator} {}", self.index(left), self.index(right))
    }

    fn condition(&self, condition: &Condition) -> String {
        match condition {
            Condition::Indices(comparison) => self.comparison(comparison),
            Condition::Data(ty, left, operator, right) => {
                let [left, right] =
                    [left, right].map(|side| format!("({}){}", ty.signed().name(), self.expression(side, *ty)));
                format!("{left} {operator} {right}")
            }
        }
    }

    fn place(&self, place: &Place) -> String {
        let (at, subscripts, field) = match place {
            Place::Variable(variable) => return format!("v{variable}"),
            Place::Element { array, subscripts, field } => (*array, subscripts, field),
        };
        let (kernel, array) = (self.case.kernel, &self.case.kernel.arrays[at]);
        let subscripts = subscripts.iter().zip(&self.case.shifts[at]).map(|(subscript, &shift)| match subscript {
            Subscript::Index(index) => self.index(&index.plus(shift)),
            Subscript::Masked(data, mask) => {
                format!("({})({} & {mask}) + {shift}", kernel.size_type.name(), self.expression(data, Scalar::U32))
            }
        });
        let owner = array.twin.unwrap_or(at);
        let scaled = |(dim, subscript): (usize, String)| match kernel.arrays[owner].dims_with_argument().contains(&dim)
        {
            true => format!("({subscript}) * {}", self.argument(format!("s{owner}_{dim}"))),
            false => format!("({subscript})"),
        };
        let separated = match array.shape {
            Shape::Flat | Shape::Strided => subscripts.enumerate().map(scaled).collect::<Vec<_>>().join(" + "),
            _ => subscripts.collect::<Vec<_>>().join("]["),
        };
        format!(
            "{}[{separated}]{}",
            self.array(at),
            if array.fields > 1 { format!(".f{field}") } else { String::new() }
        )
    }

    /// The text binds as tightly as a cast, and has the type `ty`.
    fn expression(&self, expression: &Expression, ty: Scalar) -> String {
        let kernel = self.case.kernel;
        let text = match expression {
            Expression::Constant(value) => value.to_string(),
            Expression::Index(index) => format!("({})", self.index(index)),
            Expression::Read(place @ Place::Variable(at)) if kernel.variables[*at] == ty => return self.place(place),
            Expression::Read(place @ Place::Element { array, .. }) if kernel.arrays[*array].element == ty => {
                return self.place(place);
            }
            Expression::Read(place) => self.place(place),
            Expression::Apply(pattern, operands) => {
                let typed = pattern.replace("$s", ty.signed().name()).replace("$t", ty.name());
                let fill = |text: String, (at, operand)| text.replace(&format!("${at}"), &self.expression(operand, ty));
                return format!("({})", operands.iter().enumerate().fold(typed, fill));
            }
            Expression::Choose(condition, then, otherwise) => {
                let [then, otherwise] = [then, otherwise].map(|arm| self.expression(arm, ty));
                return format!("({} ? {then} : {otherwise})", self.condition(condition));
            }
        };
        format!("({}){text}", ty.name())
    }
}
