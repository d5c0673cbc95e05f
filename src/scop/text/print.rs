//! Prints a model line by line, and the parts of a line that `syntax` cannot describe.

use std::fmt::{self, Write};

use crate::math::{Affine, Bound, LoopId, ParamId, Polyhedron, Var};
use crate::plain::{BlockRef, Constant, Intrinsic, Location, LocationRef, LoopRef, Scalar, ValueRef};
use crate::scop::{Access, Array, ArrayId, Body, Node, NodeId, Op, Scop};

pub trait Print {
    fn print(&self, out: &mut Printer);
}

pub struct Printer<'a> {
    scop: &'a Scop,
    array_labels: Vec<String>,
    text: String,
}

impl<'a> Printer<'a> {
    fn new(scop: &'a Scop) -> Self {
        let array_labels = (0..scop.arrays.len()).map(|at| array_label(at, &scop.arrays)).collect();
        Self { scop, array_labels, text: String::new() }
    }

    pub fn word(&mut self, word: impl fmt::Display) {
        let is_spaced = !self.text.is_empty() && !self.text.ends_with(['\n', ' ', '(', '[']);
        write!(self.text, "{}{word}", if is_spaced { " " } else { "" }).expect("writing to memory succeeds");
    }

    /// A keyword and a value, unless that is the default.
    pub fn option<T: Print + Default + PartialEq>(&mut self, keyword: &str, value: &T) {
        if *value != T::default() {
            self.word(keyword);
            value.print(self);
        }
    }

    fn list<'i>(&mut self, [open, close]: [char; 2], items: impl IntoIterator<Item = &'i dyn Print>) {
        self.word(open);
        for (at, item) in items.into_iter().enumerate() {
            self.text.extend((at > 0).then_some(','));
            item.print(self);
        }
        self.text.push(close);
    }

    fn line(&mut self, start: impl fmt::Display, parts: &[&dyn Print]) {
        self.word(start);
        parts.iter().for_each(|part| part.print(self));
        self.text.push('\n');
    }

    fn lines<T: Print>(&mut self, start: &str, items: &[T]) {
        items.iter().for_each(|item| self.line(start, &[item]));
    }

    fn model(&mut self) {
        let scop = self.scop;
        self.line("region", &[&scop.region]);
        for (at, param) in scop.params.iter().enumerate() {
            self.line(format_args!("param p{at}: {} =", param.ty), &[&param.source, &"named", &param.name]);
        }
        for (at, source) in scop.loops.iter().enumerate() {
            self.line("loop", &[&LoopId(at), source]);
        }
        for (at, array) in scop.arrays.iter().enumerate() {
            let name = if array.name == self.array_labels[at] { String::new() } else { array.name.clone() };
            self.line("array", &[&ArrayId(at), &Array { name, ..array.clone() }]);
        }
        self.lines("stage", &scop.stages);
        self.line("context", &[&scop.context]);
        self.lines("stride", &scop.other_strides);
        for (holds, what) in [(scop.assumes_step, "step"), (scop.assumes_capacity, "capacity")] {
            self.lines("assumes", holds.then_some(what).as_slice());
        }
        for statement in &scop.statements {
            self.word("statement");
            statement.loops.print(self);
            statement.domain.print(self);
            self.option("at", &statement.location);
            self.text.push('\n');
            self.body(&statement.body);
        }
        self.lines("live_out", &scop.live_outs);
        self.lines("traced", &scop.trace.accesses);
        self.lines("restored", &scop.trace.restored);
        self.lines("temporary", &scop.trace.temporaries);
        self.lines("preloaded", &scop.trace.preloaded);
        self.lines("start", &scop.trace.starts);
        self.lines("branch", &scop.trace.branches);
    }

    fn body(&mut self, body: &Body) {
        body.nodes.iter().enumerate().for_each(|(at, node)| self.node(NodeId(at), node, body));
    }

    fn node(&mut self, id: NodeId, node: &Node, body: &Body) {
        self.text.push_str("  ");
        if !node.is_store() {
            self.word(format_args!("%{} =", id.0));
        }
        node.op.print(self);
        node.operands.iter().for_each(|operand| operand.print(self));
        if implied_type(&node.op, &node.operands, body) != Some(node.ty) {
            self.word(format_args!(": {}", node.ty));
        }
        self.option("fast", &node.fast_math);
        self.option("when", &node.when);
        self.option("sequence", &node.sequence);
        self.option("at", &node.location);
        self.text.push('\n');
    }
}

/// The type that a node has unless it names another.
pub fn implied_type(op: &Op, operands: &[NodeId], body: &Body) -> Option<Scalar> {
    if let Op::Constant(constant) = op { Some(constant.ty) } else { operands.last().map(|&last| body[last].ty) }
}

pub fn is_word_part(part: char) -> bool {
    part.is_ascii_alphanumeric() || part == '_' || part == '.'
}

/// An array goes by its name where that is a word and its own. The others get a number, which no such name has.
fn array_label(at: usize, arrays: &[Array]) -> String {
    let name = &arrays[at].name;
    let is_word = name.starts_with(|first: char| !first.is_ascii_digit()) && name.chars().all(is_word_part);
    let is_own = arrays.iter().filter(|other| other.name == *name).count() == 1;
    if is_word && is_own { name.clone() } else { format!("@{at}") }
}

impl Scop {
    /// The nodes of a body over this model's arrays, on one line.
    pub fn body_text(&self, body: &Body) -> String {
        let mut printer = Printer::new(self);
        printer.body(body);
        printer.text.lines().map(str::trim).collect::<Vec<_>>().join("; ")
    }
}

impl fmt::Display for Scop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer = Printer::new(self);
        printer.model();
        f.write_str(&printer.text)
    }
}

macro_rules! words {
    ($($($ty:ty),+ => |$value:ident| $word:expr;)*) => {$($(
        impl Print for $ty {
            fn print(&self, out: &mut Printer) {
                let $value = self;
                out.word($word);
            }
        }
    )+)*};
}
words! {
    bool, u8, u32, u64, i64, usize, &str, Affine, Bound, Scalar, Constant => |shown| shown;
    String => |text| serde_json::Value::from(text.as_str());
    Polyhedron => |set| format_args!("{{{set}}}");
    Intrinsic => |intrinsic| intrinsic.name();
    ParamId => |id| Var::Param(*id);
    LoopId => |id| Var::Iter(*id);
    NodeId => |id| format_args!("%{}", id.0);
    ValueRef => |id| format_args!("v{}", id.0);
    BlockRef => |id| format_args!("b{}", id.0);
    LoopRef => |id| format_args!("l{}", id.0);
    LocationRef => |id| format_args!("d{}", id.0);
}

impl Print for ArrayId {
    fn print(&self, out: &mut Printer) {
        out.word(out.array_labels[self.0].clone());
    }
}

impl Print for Access {
    fn print(&self, out: &mut Printer) {
        self.array.print(out);
        out.text.extend(self.subscripts.iter().map(|subscript| format!("[{subscript}]")));
        out.option("field", &self.field);
        out.option("plus", &self.data_offset);
        out.option("align", &Some(self.align).filter(|&align| i64::from(align) != out.scop[self.array].element_bytes));
    }
}

/// Only the region, and what lies in another file, name their file.
impl Print for Location {
    fn print(&self, out: &mut Printer) {
        let is_first_line = !out.text.contains('\n');
        let usual = out.scop.region.location.filter(|_| !is_first_line).map_or("", |start| start.file);
        out.word(self.line);
        out.option("in", &(self.file != usual).then(|| self.file.to_owned()));
        self.is_elsewhere.then_some("elsewhere").print(out);
        self.handle.print(out);
    }
}

impl<T: Print> Print for Option<T> {
    fn print(&self, out: &mut Printer) {
        self.iter().for_each(|value| value.print(out));
    }
}

impl<T: Print> Print for std::rc::Rc<T> {
    fn print(&self, out: &mut Printer) {
        T::print(self, out);
    }
}

impl<T: Print> Print for Vec<T> {
    fn print(&self, out: &mut Printer) {
        out.list(['[', ']'], self.iter().map(|item| item as &dyn Print));
    }
}

impl<A: Print, B: Print> Print for (A, B) {
    fn print(&self, out: &mut Printer) {
        out.list(['(', ')'], [&self.0 as &dyn Print, &self.1]);
    }
}
