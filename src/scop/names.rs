//! Names for reports: the source's where the IR still has them, else short ones that differ from each other.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Param, Source};
use crate::llvm::{Opcode, Value};
use crate::math::{Affine, Var};

/// A formula holds the names of its inputs, so it may double with each step of a chain.
const LONGEST_FORMULA: usize = 80;

#[derive(Default)]
pub struct Names {
    taken: FxHashSet<String>,
    last_number: FxHashMap<String, usize>,
}

/// What the source calls a value, without the suffixes that LLVM adds.
fn source_name(value: Value) -> Option<String> {
    let declared = Some(value.variable_name()).filter(|name| !name.is_empty());
    let name = declared.unwrap_or_else(|| {
        let name = value.name();
        // A function's static variable is named after the function first.
        let stem = if value.is_constant() { name.rsplit('.').next() } else { name.split('.').next() };
        stem.unwrap_or_default().to_owned()
    });
    let is_mangled = name.starts_with("_Z") || name.starts_with("_Q") || name.starts_with("_R");
    let is_word = name.starts_with(|first: char| first.is_alphabetic() || first == '_');
    (is_word && !is_mangled && name != "indvars").then_some(name)
}

impl Names {
    /// The source's name for a value, or a numbered `stem`.
    pub fn of_value(&mut self, value: Value, stem: &str) -> String {
        match source_name(value) {
            Some(name) if self.taken.insert(name.clone()) => name,
            name => self.numbered(&name.unwrap_or_else(|| stem.into())),
        }
    }

    pub fn numbered(&mut self, stem: &str) -> String {
        loop {
            let number = self.last_number.entry(stem.into()).or_default();
            *number += 1;
            let name = format!("{stem}{number}");
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }

    /// All that hold one variable of the source share its name.
    pub fn of_variable(&mut self, value: Value) -> String {
        source_name(value).unwrap_or_else(|| self.numbered("t"))
    }

    /// Sibling loops may share a name, as they do in the source. One without a name is called after its line.
    pub fn of_counter(&mut self, counter: Option<Value>, line: Option<u32>, outer: &[&str]) -> String {
        const BY_DEPTH: [&str; 4] = ["i", "j", "k", "l"];
        // The source's variable may be a narrower copy of the counter, or its next value.
        let casts = counter
            .into_iter()
            .flat_map(Value::users)
            .filter(|user| user.is(Opcode::LLVMTrunc) || user.is(Opcode::LLVMSExt));
        let steps = counter
            .into_iter()
            .flat_map(Value::operands)
            .filter(|next| counter.is_some_and(|own| own.users().contains(next)));
        let declared = casts.chain(steps).map(Value::variable_name).filter(|name| !name.is_empty());
        let usual = BY_DEPTH.get(outer.len()).map(|&name| name.to_owned()).filter(|name| !self.taken.contains(name));
        let made_up = line.map(|line| format!("L{line}")).or(usual);
        let mut names = counter.and_then(source_name).into_iter().chain(declared).chain(made_up);
        names
            .find(|name| !outer.contains(&name.as_str()))
            .unwrap_or_else(|| self.numbered(&line.map_or("i".into(), |line| format!("L{line}_"))))
    }

    /// A derived parameter is named by its formula.
    pub fn of_derived(&mut self, source: &Source, params: &[Param]) -> String {
        let name = |var| if let Var::Param(param) = var { params[param.0].name.clone() } else { var.to_string() };
        let factor = |value: &Affine| match value.as_var().is_some() || value.as_constant().is_some() {
            true => value.text(&name),
            false => format!("({})", value.text(&name)),
        };
        let formula = match source {
            Source::Extended { of, .. } | Source::Offset { base: of, .. } => return params[of.0].name.clone(),
            Source::Room { .. } => self.numbered("room"),
            Source::Greatest(_) => "longest".into(),
            Source::Errno => "errno".into(),
            Source::Distance { to, from } => format!("({} - {})", params[to.0].name, params[from.0].name),
            Source::Extremum(bound) => bound.text(&name),
            Source::Product(left, right) => format!("{}*{}", factor(left), factor(right)),
            Source::Quotient(left, right) | Source::Floor(left, right) => {
                format!("({}/{})", factor(left), factor(right))
            }
            _ => self.numbered("length"),
        };
        if formula.len() > LONGEST_FORMULA { self.numbered("size") } else { formula }
    }
}
