//! Statements and scheduled loops as pseudo-C, with the source's names.

use std::fmt::Write;

use crate::math::{Affine, Bound, Coord, Polyhedron, Term, Var};
use crate::plain::{Constant, Intrinsic, Scalar};
use crate::program::{Item, Loop, LoopKind, Program};
use crate::scop::{Access, Binary, Body, Cast, Comparison, Node, NodeId, Op, Scop, Source, without_constant};

/// C's levels of precedence, from loose to tight.
const CHOICE: u8 = 0;
const BITS: u8 = 1;
const COMPARISON: u8 = 2;
const SHIFT: u8 = 3;
const SUM: u8 = 4;
const PRODUCT: u8 = 5;
const PREFIX: u8 = 6;
const ATOM: u8 = 7;

/// Longer texts get a name, since a chain of values that each use the last twice would double in length at each link.
const LONGEST_REPEATED_TEXT: usize = 80;
const LONGEST_EXPRESSION: usize = 1000;

#[derive(Clone)]
struct Expression(String, u8);

impl Expression {
    /// The text as an operand that must bind at least this tightly.
    fn within(&self, level: u8) -> String {
        if self.1 >= level { self.0.clone() } else { format!("({})", self.0) }
    }

    fn join(&self, operator: &str, level: u8, right: &Self) -> Self {
        // Operators on bits all get brackets, since few readers know their order.
        let left = self.within(if level == BITS { SHIFT } else { level });
        Self(format!("{left} {operator} {}", right.within(if level == BITS { SHIFT } else { level + 1 })), level)
    }
}

/// A new loop's names: for its counter, and for a position within its strip.
struct Open<'a> {
    of: &'a Loop,
    counter: String,
    lane: String,
}

pub struct Printer<'a> {
    scop: &'a Scop,
    open: Vec<Open<'a>>,
    /// The text of each parameter.
    params: Vec<String>,
}

/// The new loops of a program.
pub fn loops(program: &Program) -> String {
    let mut text = String::new();
    Printer::of_source(&program.scop).items(&program.items, &mut text, 0);
    text
}

impl<'a> Printer<'a> {
    pub fn of_source(scop: &'a Scop) -> Self {
        let mut printer = Self { scop, open: Vec::new(), params: Vec::new() };
        for param in &scop.params {
            let spelled = match &param.source {
                Source::Extremum(Bound::Affine(affine)) => Some(printer.affine(affine).within(ATOM)),
                Source::Extremum(bound) => Some(printer.bound(bound)),
                _ => None,
            };
            let text = spelled.filter(|text| text.len() <= LONGEST_REPEATED_TEXT);
            printer.params.push(text.unwrap_or_else(|| param.name.clone()));
        }
        printer
    }

    fn strip(&self, coord: Coord) -> Option<&Open<'a>> {
        self.open.iter().rfind(|open| open.of.coord == coord)
    }

    pub fn name(&self, var: Var) -> String {
        let name = match var {
            Var::Iter(counter) => Some(self.scop.counter_name(counter)),
            Var::Coord(coord) | Var::First(coord) => self.strip(coord).map(|open| open.counter.clone()),
            Var::Lane(coord) => self.strip(coord).map(|open| open.lane.clone()),
            Var::Param(param) => self.params.get(param.0).cloned(),
            _ => None,
        };
        name.unwrap_or_else(|| var.to_string())
    }

    /// The model's counter always counts up, and may start elsewhere than the source's.
    fn in_source_terms(&self, var: Var) -> Option<Affine> {
        match var {
            Var::Iter(counter) => {
                let (sign, shift) = self.scop.counting(counter);
                Some((Affine::from(var) - shift) * sign)
            }
            Var::Param(param) => Some(Affine::from(var) + without_constant(self.params.get(param.0)?).1),
            Var::Last(coord) => Some(Affine::from(Var::First(coord)) + (self.strip(coord)?.of.step - 1)),
            _ => None,
        }
    }

    /// The name of a variable after `in_source_terms`.
    fn stem(&self, var: Var) -> String {
        without_constant(&self.name(var)).0.into()
    }

    fn affine(&self, affine: &Affine) -> Expression {
        let affine = affine.map(&|var| self.in_source_terms(var));
        let is_atom = affine.as_var().is_some() || affine.as_constant().is_some_and(|constant| constant >= 0);
        Expression(affine.text(&|var| self.stem(var)), if is_atom { ATOM } else { SUM })
    }

    fn bound(&self, bound: &Bound) -> String {
        bound.map(&|part| part.map(&|var| self.in_source_terms(var))).text(&|var| self.stem(var))
    }

    fn condition(&self, set: &Polyhedron) -> String {
        set.map(&|var| self.in_source_terms(var)).text(&|var| self.stem(var)).replace(" and ", " && ")
    }

    fn cell(&self, access: &Access, values: &[Expression]) -> String {
        let array = &self.scop[access.array];
        let mut text = [".packed", ".held", ".part", ".pivot", ".found"]
            .iter()
            .fold(array.name.clone(), |name, end| name.replace(end, &end.replace('.', "_")));
        text += &self.scop.place_text(access, &|subscript| self.affine(subscript).0);
        match access.data_offset {
            Some(offset) => format!("at(&{text}, {})", values[offset.node.0].0),
            None => text,
        }
    }

    /// A statement on one line. A value with several uses gets a name first.
    pub fn statement(&self, body: &Body) -> String {
        let mut uses = vec![0; body.nodes.len()];
        body.nodes.iter().flat_map(Node::inputs).for_each(|input| uses[input.0] += 1);
        let (mut lines, mut values) = (Vec::new(), Vec::<Expression>::new());
        let store_count = body.stores().count();
        let is_taken = |name: &String| self.params.contains(name) || self.scop.arrays.iter().any(|it| it.name == *name);
        let mut names = (1..).map(|number| format!("t{number}")).filter(|name| !is_taken(name));
        for (node, uses) in body.nodes.iter().zip(uses) {
            let mut value = self.operation(body, node, &values);
            // A later store must not seem to read what an earlier one has written.
            let is_overwritten = |read: &Access| {
                store_count > 1
                    && body.stores().take(store_count - 1).any(|(_, written)| written.array == read.array && uses > 0)
            };
            if node.is_store() || (uses == 0 && node.has_effect()) {
                let condition = node.when.map(|when| format!("if ({}) ", values[when.0].0)).unwrap_or_default();
                lines.push(format!("{condition}{}", value.0));
            } else if (uses > 1 && !node.operands.is_empty())
                || value.0.len() > if uses > 1 { LONGEST_REPEATED_TEXT } else { LONGEST_EXPRESSION }
                || node.access().is_some_and(is_overwritten)
            {
                let name = names.next().unwrap_or_default();
                lines.push(format!("{name} = {}", value.0));
                value = Expression(name, ATOM);
            }
            values.push(value);
        }
        lines.join("; ")
    }

    fn operation(&self, body: &Body, node: &Node, values: &[Expression]) -> Expression {
        let operand = |at: usize| &values[node.operands[at].0];
        let call = |name: &str| {
            let arguments: Vec<_> = node.operands.iter().map(|id: &NodeId| values[id.0].0.as_str()).collect();
            Expression(format!("{name}({})", arguments.join(", ")), ATOM)
        };
        match &node.op {
            Op::Constant(value) => constant(*value),
            Op::Param(param) => Expression(self.name(Var::Param(*param)), ATOM),
            Op::Index(index) => self.affine(index),
            Op::Load(access) => Expression(self.cell(access, values), ATOM),
            Op::Store(access) => Expression(format!("{} = {}", self.cell(access, values), operand(0).0), CHOICE),
            Op::Binary(binary) => {
                let (operator, level) = operator(*binary);
                operand(0).join(operator, level, operand(1))
            }
            Op::Negate => Expression(format!("-{}", operand(0).within(ATOM)), PREFIX),
            Op::Freeze => operand(0).clone(),
            // C widens by itself.
            Op::Cast(Cast::SExt | Cast::ZExt | Cast::FPExt) => operand(0).clone(),
            Op::Cast(Cast::BitCast) => call(&format!("bit_cast<{}>", type_name(node.ty))),
            Op::Cast(_) => Expression(format!("({}){}", type_name(node.ty), operand(0).within(PREFIX)), PREFIX),
            Op::Compare(comparison) => operand(0).join(relation(*comparison), COMPARISON, operand(1)),
            Op::CompareReal(predicate) => {
                // An unordered comparison is the negation of the opposite ordered one.
                let (is_negated, ordered) =
                    (predicate & 8 != 0, if predicate & 8 != 0 { !predicate & 7 } else { *predicate });
                match (["", "==", ">", ">=", "<", "<=", "<>", "<=>"][usize::from(ordered)], is_negated) {
                    ("==", true) => operand(0).join("!=", COMPARISON, operand(1)),
                    (relation, false) => operand(0).join(relation, COMPARISON, operand(1)),
                    (relation, true) => {
                        Expression(format!("!({})", operand(0).join(relation, COMPARISON, operand(1)).0), PREFIX)
                    }
                }
            }
            Op::Select => {
                let [condition, then] = [0, 1].map(|at| operand(at).within(BITS));
                Expression(format!("{condition} ? {then} : {}", operand(2).0), CHOICE)
            }
            Op::Offset => {
                Expression(format!("(char *){} + {}", operand(0).within(PREFIX), operand(1).within(PRODUCT)), SUM)
            }
            Op::Intrinsic(Intrinsic::FMulAdd) => {
                let product = operand(0).join("*", PRODUCT, operand(1));
                match body[node.operands[2]].op {
                    Op::Load(_) => operand(2).join("+", SUM, &product),
                    _ => product.join("+", SUM, operand(2)),
                }
            }
            Op::Intrinsic(called) => call(&called.name().trim_start_matches("llvm.").replace('.', "_")),
            Op::Call { call: callee, .. } => call(&callee.name),
        }
    }

    fn enter(&mut self, of: &'a Loop) {
        let inner = match of.position.terms() {
            [(Term::Floor(inner, _), 1)] => inner,
            _ => &of.position,
        };
        let followed =
            inner.vars().into_iter().rev().find_map(|var| if let Var::Iter(own) = var { Some(own) } else { None });
        let is_quotient = |(term, _): &(Term, i64)| matches!(term, Term::Floor(..));
        let base = match of.counter.or(followed.filter(|_| !inner.terms().iter().any(is_quotient))) {
            None => "wave".into(),
            Some(counter) => {
                let (name, (sign, shift)) = (self.scop.counter_name(counter), self.scop.counting(counter));
                let is_skewed = inner.terms().len() > 1;
                let is_backwards = (inner.coefficient(Var::Iter(counter)) < 0) != (sign < 0);
                let name = match shift.as_constant() {
                    Some(0) => name,
                    Some(shift) => format!("{name}_{}_{}", if shift < 0 { "plus" } else { "less" }, shift.abs()),
                    None => format!("{name}_shifted"),
                };
                let name = if is_backwards { format!("minus_{name}") } else { name };
                if is_skewed { format!("{name}_skewed") } else { name }
            }
        };
        let unique = |stem: String| {
            let is_taken = |name: &String| self.open.iter().any(|open| open.counter == *name || open.lane == *name);
            let names = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}{number}")));
            names.into_iter().find(|name| !is_taken(name)).unwrap_or_default()
        };
        let (counter, lane) = match of.kind {
            LoopKind::Strip { .. } => (unique(format!("{base}_strip")), unique(base)),
            _ if of.step > 1 || !std::ptr::eq(inner, &of.position) => (unique(format!("{base}_tile")), String::new()),
            _ => (unique(base), String::new()),
        };
        self.open.push(Open { of, counter, lane });
    }

    fn items(&mut self, items: &'a [Item], text: &mut String, indent: usize) {
        for item in items {
            let header = |counter: &str, lower: String, upper: Bound, step: i64, printer: &Self| {
                let advance = if step == 1 { format!("{counter}++") } else { format!("{counter} += {step}") };
                format!(
                    "for ({counter} = {lower}; {counter} < {}; {advance})",
                    printer.bound(&upper.map(&|last| last + 1))
                )
            };
            let (line, comment) = match item {
                Item::Run(run) if run.guard.constraints().is_empty() => {
                    (format!("{};", self.statement(&run.body)), String::new())
                }
                Item::Run(run) => {
                    (format!("if ({}) {{ {}; }}", self.condition(&run.guard), self.statement(&run.body)), String::new())
                }
                Item::Loop(of) => {
                    self.enter(of);
                    let comment = if matches!(of.kind, LoopKind::Parallel { .. }) { "parallel" } else { "" };
                    (
                        header(
                            &self.name(Var::Coord(of.coord)),
                            self.bound(&of.lower),
                            of.upper.clone(),
                            of.step,
                            self,
                        ),
                        comment.into(),
                    )
                }
                Item::Lanes { of, .. } => {
                    let Some(Open { of, counter, lane }) = self.strip(*of) else { continue };
                    let last =
                        Bound::min([(Affine::from(Var::Coord(of.coord)) + (of.step - 1)).into(), of.upper.clone()]);
                    let comment = match of.kind {
                        LoopKind::Strip { vector: Some(lanes) } => format!("vectors of {lanes}"),
                        _ => "unrolled".into(),
                    };
                    (header(lane, counter.clone(), last, 1, self), comment)
                }
            };
            let has_braces = item.children().len() > 1
                || item
                    .children()
                    .iter()
                    .any(|child| matches!(child, Item::Run(run) if self.statement(&run.body).contains("; ")));
            let comment = if comment.is_empty() { comment } else { format!(" // {comment}") };
            _ = writeln!(text, "{:indent$}{line}{}{comment}", "", if has_braces { " {" } else { "" });
            self.items(item.children(), text, indent + 2);
            if has_braces {
                _ = writeln!(text, "{:indent$}}}", "");
            }
            if matches!(item, Item::Loop(_)) {
                self.open.pop();
            }
        }
    }
}

fn constant(value: Constant) -> Expression {
    let text = match value.as_real() {
        Some(real) if value.ty == Scalar::Float => format!("{:?}f", real as f32),
        Some(real) => format!("{real:?}"),
        None => value.text(),
    };
    let level = if text.starts_with('-') { PREFIX } else { ATOM };
    Expression(text, level)
}

fn type_name(ty: Scalar) -> String {
    match ty.int_bits() {
        Some(1) => "bool".into(),
        Some(bits) => format!("int{bits}_t"),
        None => ty.to_string(),
    }
}

fn operator(binary: Binary) -> (&'static str, u8) {
    match binary {
        Binary::Add | Binary::FAdd => ("+", SUM),
        Binary::Sub | Binary::FSub => ("-", SUM),
        Binary::Mul | Binary::FMul => ("*", PRODUCT),
        Binary::SDiv | Binary::UDiv | Binary::FDiv => ("/", PRODUCT),
        Binary::SRem | Binary::URem | Binary::FRem => ("%", PRODUCT),
        Binary::Shl => ("<<", SHIFT),
        Binary::LShr | Binary::AShr => (">>", SHIFT),
        Binary::And => ("&", BITS),
        Binary::Or => ("|", BITS),
        Binary::Xor => ("^", BITS),
    }
}

fn relation(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Eq => "==",
        Comparison::Ne => "!=",
        Comparison::Ugt | Comparison::Sgt => ">",
        Comparison::Uge | Comparison::Sge => ">=",
        Comparison::Ult | Comparison::Slt => "<",
        Comparison::Ule | Comparison::Sle => "<=",
    }
}
