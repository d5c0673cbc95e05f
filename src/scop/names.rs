//! Names for reports: the source's where the IR still has them, else a formula over those, else what a value is.

use rustc_hash::{FxHashMap, FxHashSet};

use super::symbolic::step_of;
use super::{Param, Source};
use crate::llvm::{Opcode, Value};
use crate::math::{Affine, Var};

/// A formula holds the names of its inputs, so it may double with each step of a chain.
const LONGEST_FORMULA: usize = 80;
const DEEPEST_FORMULA: usize = 4;
/// The values that are searched for a name that they share with another.
const MOST_RELATIVES: usize = 16;

#[derive(Default)]
pub struct Names {
    /// The values that have each name so far, in the order of their numbers.
    holders: FxHashMap<String, Vec<Value>>,
    last_number: FxHashMap<String, usize>,
}

/// The name that the IR has for a value, where that is likely to come from the source.
fn name_in_ir(value: Value) -> Option<String> {
    const MADE_UP: [&str; 6] = ["_", "alloc_", "anon.", "switch.table", "indvar", "vtable."];
    let name = value.name();
    let is_variable = value.is(Opcode::LLVMPHI) || value.is(Opcode::LLVMAlloca);
    // Where debug information knows no variable, the IR's name is a library's or a pass's.
    let is_trusted = value.block().is_none_or(|block| is_variable && !block.function().describes_variables());
    // A function's static variable is named after the function first.
    let stem = if value.is_constant() { name.rsplit('.').next() } else { name.split('.').next() }?;
    let is_made_up = MADE_UP.iter().any(|start| stem.starts_with(start) || start.len() > 1 && name.starts_with(start));
    (is_trusted && stem.starts_with(char::is_alphabetic) && !is_made_up).then(|| stem.to_owned())
}

fn is_copy(value: Value) -> bool {
    use Opcode::*;
    matches!(value.opcode(), Some(LLVMTrunc | LLVMSExt | LLVMZExt | LLVMFreeze | LLVMPtrToInt | LLVMIntToPtr))
}

/// The value that this is a wider or narrower copy of.
pub(super) fn uncopied(value: Value) -> Value {
    std::iter::successors(Some(value), |&it| is_copy(it).then(|| it.operand(0))).last().unwrap_or(value)
}

/// What the source calls a value, or a copy of it.
pub(super) fn source_name(value: Value) -> Option<String> {
    let root = uncopied(value);
    let copies = if root.is_constant() { Vec::new() } else { root.users() };
    let copies = [value, root].into_iter().chain(copies.into_iter().filter(|&user| is_copy(user)));
    copies.clone().find_map(Value::variable_name).or_else(|| name_in_ir(root))
}

/// The nearest value with a name among those that `related` leads to.
fn named_relative(value: Value, related: impl Fn(Value) -> Vec<Value>) -> Option<(Value, String)> {
    let (mut queue, mut seen) = (vec![value], FxHashSet::from_iter([value]));
    for at in 0..MOST_RELATIVES {
        let own = *queue.get(at)?;
        if let Some(name) = source_name(own) {
            return Some((own, name));
        }
        queue.extend(related(own).into_iter().filter(|&next| seen.insert(next)));
    }
    None
}

/// The pointers that a pointer is a step from, or one of.
fn earlier_pointers(pointer: Value) -> Vec<Value> {
    match pointer.opcode() {
        _ if pointer.is_address_arithmetic() || is_copy(pointer) => vec![pointer.operand(0)],
        Some(Opcode::LLVMPHI) => pointer.operands(),
        Some(Opcode::LLVMSelect) => pointer.operands().split_off(1),
        _ => Vec::new(),
    }
}

/// The pointer that the source has a variable for, and that this one points into.
pub(super) fn declared_pointer(pointer: Value) -> Option<Value> {
    named_relative(pointer, earlier_pointers).map(|(named, _)| named)
}

/// A value in terms of the source's variables.
fn formula(value: Value, depth: usize) -> Option<String> {
    use Opcode::*;
    let named = match value.ty().is_pointer() {
        true => named_relative(value, earlier_pointers).map(|(_, name)| name),
        false => source_name(value).or_else(|| value.as_int().map(|constant| constant.to_string())),
    };
    let value = uncopied(value);
    let Some(opcode) = value.opcode().filter(|_| named.is_none()) else {
        let position = || value.owner()?.arguments().iter().position(|&it| it == value);
        return named.or_else(|| Some(format!("arg{}", position()? + 1)));
    };
    let depth = depth.checked_sub(1)?;
    let operand = |at| formula(value.operand(at), depth);
    let operator = match opcode {
        LLVMAdd if value.operand(1).as_int().is_some() => return Some(plus(operand(0)?, value.operand(1).as_int()?)),
        LLVMAShr if sign_extended(value).is_some() => {
            let (narrow, constant) = sign_extended(value)?;
            return Some(plus(formula(narrow, depth)?, constant));
        }
        LLVMXor if value.operand(1).as_int() == Some(-1) => return Some(format!("(-{} - 1)", operand(0)?)),
        LLVMAdd | LLVMFAdd => "+",
        LLVMSub | LLVMFSub => "-",
        LLVMMul | LLVMFMul => "*",
        LLVMSDiv | LLVMUDiv | LLVMFDiv => "/",
        LLVMSRem | LLVMURem => "%",
        LLVMShl => "<<",
        LLVMLShr | LLVMAShr => ">>",
        LLVMAnd => "&",
        LLVMOr => "|",
        LLVMFNeg => return Some(format!("(-{})", operand(0)?)),
        LLVMSIToFP | LLVMUIToFP | LLVMFPExt | LLVMFPTrunc | LLVMGetElementPtr => return operand(0),
        // flang's `lbound` is 1 for an empty dimension.
        LLVMSelect => return operand(2).filter(|name| name.starts_with("lbound(")),
        LLVMPHI => return beside_another(value).or_else(|| merged(value, depth)),
        LLVMLoad => return loaded(value, depth),
        LLVMCall => {
            let name = value.intrinsic()?.name();
            let extremum =
                ["min", "max"].into_iter().find(|end| name.len() == "llvm.smin".len() && name.ends_with(end));
            return Some(format!("{}({}, {})", extremum?, operand(0)?, operand(1)?));
        }
        _ => return None,
    };
    let real = |at| value.operand(at).as_real().map(|real| format!("{real:?}"));
    let [left, right] = [0, 1].map(|at| real(at).or_else(|| operand(at)));
    if let Some(size) = left.as_deref().filter(|_| matches!(operator, "/" | ">>")).and_then(size_of_vector) {
        return Some(size);
    }
    Some(format!("({} {operator} {})", left?, right?)).filter(|text| text.len() <= LONGEST_FORMULA / 2)
}

fn plus(name: String, constant: i64) -> String {
    let (name, known) = without_constant(&name);
    match constant.wrapping_add(known) {
        0 => name.into(),
        sum => format!("({name} {} {})", if sum < 0 { '-' } else { '+' }, sum.unsigned_abs()),
    }
}

/// Takes a name such as `(k + 1)` apart.
pub fn without_constant(name: &str) -> (&str, i64) {
    let parts = || {
        let (rest, digits) = name.strip_prefix('(')?.strip_suffix(')')?.rsplit_once(' ')?;
        let (stem, sign) = rest.strip_suffix(" +").map(|it| (it, 1)).or(rest.strip_suffix(" -").map(|it| (it, -1)))?;
        // In `(a + 1)*(b + 1)` the outer brackets are no pair.
        let depth = |open: usize, letter| {
            if letter == ')' { open.checked_sub(1) } else { Some(open + usize::from(letter == '(')) }
        };
        stem.chars().try_fold(0, depth).and(Some((stem, sign * i64::from(digits.parse::<u32>().ok()?))))
    };
    parts().unwrap_or((name, 0))
}

/// LLVM narrows an integer, adds a constant and widens it again by two shifts.
fn sign_extended(shift: Value) -> Option<(Value, i64)> {
    let (bits, sum) = (shift.operand(1).as_int().filter(|bits| (0..64).contains(bits))?, shift.operand(0));
    let added = sum.is(Opcode::LLVMAdd).then(|| sum.operand(1).as_int()).flatten();
    let raised = if added.is_some() { sum.operand(0) } else { sum };
    (raised.is(Opcode::LLVMShl) && raised.operand(1).as_int() == Some(bits))
        .then(|| (raised.operand(0), added.unwrap_or(0) >> bits))
}

/// An extent from the descriptor of a `contiguous` array, of which debug information knows only the elements.
fn extent_in(descriptor: Value, bytes: i64) -> Option<String> {
    const FIRST_EXTENT_AT: i64 = 32;
    const DIMENSION_BYTES: i64 = 24;
    let past = Some(bytes - FIRST_EXTENT_AT).filter(|past| *past >= 0 && past % DIMENSION_BYTES == 0)?;
    let is_base = |load: &Value| load.is(Opcode::LLVMLoad) && load.dimensions().len() as i64 > past / DIMENSION_BYTES;
    let base = Some(descriptor).filter(|it| !it.is_constant())?.users().into_iter().find(is_base)?;
    Some(format!("size({},{})", base.variable_name()?, past / DIMENSION_BYTES + 1))
}

/// A counter that LLVM has added to a loop, a constant away from the source's.
fn beside_another(phi: Value) -> Option<String> {
    let progression = |phi: Value| {
        let step = phi.operands().into_iter().find_map(|next| step_of(phi, next)?.as_int())?;
        Some((phi.operands().into_iter().find_map(Value::as_int)?, step))
    };
    let (start, step) = progression(phi)?;
    phi.block()?.phis().into_iter().find_map(|other| {
        let gap = start.checked_sub(progression(other).filter(|its| its.1 == step)?.0)?;
        Some(plus(source_name(other)?, gap))
    })
}

/// What a variable is on each way to a place.
fn merged(phi: Value, depth: usize) -> Option<String> {
    let mut ways = phi.operands().into_iter();
    match phi.operand_count() {
        1 => formula(ways.next()?, depth),
        _ => ways.find_map(source_name),
    }
}

/// An element of a table, or a field that debug information has no name for.
fn loaded(load: Value, depth: usize) -> Option<String> {
    let address = load.operand(0);
    let (table, (bytes, indices)) = match address.is_address_arithmetic() {
        true => (address.operand(0), address.address_terms(load.block()?.function())?),
        false => (address, Default::default()),
    };
    if let Some(name) = share_of_thread(address).or_else(|| extent_in(table, bytes).filter(|_| indices.is_empty())) {
        return Some(name);
    }
    let base = formula(table, depth)?;
    let element = match indices[..] {
        _ if table.is_address_arithmetic() => return Some(format!("{base}[...]")),
        [] if table.is(Opcode::LLVMLoad) => "[0]".into(),
        [] => String::new(),
        [(index, _)] => format!("[{}]", formula(index, depth).unwrap_or("...".into())),
        _ => "[...]".into(),
    };
    Some(if bytes == 0 { base + &element } else { format!("{base}{element}.byte{bytes}") })
}

/// OpenMP's runtime tells a thread its iterations through two variables.
fn share_of_thread(variable: Value) -> Option<String> {
    const FIRST_AT: [(&str, usize); 2] = [("__kmpc_for_static_init", 4), ("__kmpc_dispatch_next", 3)];
    Some(variable).filter(|it| it.is(Opcode::LLVMAlloca))?.users().into_iter().find_map(|call| {
        let callee = call.callee()?.name();
        let (_, first) = FIRST_AT.iter().find(|(start, _)| callee.starts_with(start))?;
        let at = call.operands().iter().position(|&argument| argument == variable)?;
        ["thread_first", "thread_last"].get(at.checked_sub(*first)?).map(|&name| name.to_owned())
    })
}

/// The size of a C++ vector, if a quotient is of the distance between its ends.
fn size_of_vector(dividend: &str) -> Option<String> {
    let (end, start) = dividend.strip_prefix('(')?.strip_suffix(')')?.split_once(" - ")?;
    matches!(end.strip_prefix(start)?, ".end()" | ".byte8").then(|| format!("{start}.size()"))
}

/// What a value is, for when nothing in the source leads to it.
fn description(value: Value) -> String {
    let root = root_of(value);
    let noun = match root.opcode() {
        _ if !value.ty().is_pointer() => "value",
        Some(Opcode::LLVMAlloca | Opcode::LLVMCall | Opcode::LLVMInvoke) => return "temporary".into(),
        None => return "table".into(),
        _ => "array",
    };
    match root.location().and_then(|at| at.in_users_code()) {
        Some(at) => format!("line{}_{noun}", at.line()),
        None => noun.into(),
    }
}

/// Where the search for a name has ended: for a pointer, at the allocation that it comes from, if there is one.
fn root_of(value: Value) -> Value {
    let earlier = |&it: &Value| earlier_pointers(it).into_iter().find(|it| !it.is_constant());
    let steps =
        std::iter::successors(Some(value), earlier).take(if value.ty().is_pointer() { MOST_RELATIVES } else { 1 });
    uncopied(steps.last().unwrap_or(value))
}

impl Names {
    /// Numbers that are not the same get different names. Pointers into one array share its name.
    pub fn of_value(&mut self, value: Value) -> String {
        let Some(name) = formula(value, DEEPEST_FORMULA) else { return self.distinct(description(value), value) };
        // A load has the name of what it reads, however often that is read.
        let is_shared = value.ty().is_pointer() || uncopied(value).is(Opcode::LLVMLoad) || name.ends_with(')');
        if is_shared { name } else { self.distinct(name, uncopied(value)) }
    }

    fn distinct(&mut self, name: String, value: Value) -> String {
        let holders = self.holders.entry(name.clone()).or_default();
        let at = holders.iter().position(|&known| known == value).unwrap_or(holders.len());
        holders.extend((at == holders.len()).then_some(value));
        if at == 0 { name } else { format!("{name}_{}", at + 1) }
    }

    pub fn numbered(&mut self, stem: &str) -> String {
        let number = self.last_number.entry(stem.into()).or_default();
        *number += 1;
        format!("{stem}{number}")
    }

    /// All that hold one variable of the source share its name.
    pub fn of_variable(&mut self, value: Value) -> String {
        let is_phi = |value: &Value| value.is(Opcode::LLVMPHI);
        let through_phis = |own: Value| {
            let inputs = own.operands().into_iter().filter(|input| is_phi(&own) && input.opcode().is_some());
            own.users().into_iter().filter(is_phi).chain(inputs).collect()
        };
        let named = value.opcode().and_then(|_| named_relative(value, through_phis)).map(|(_, name)| name);
        named.unwrap_or_else(|| {
            let is_carried = is_phi(&value) && value.operand_count() > 1;
            self.distinct(if is_carried { "accumulator" } else { "result" }.into(), value)
        })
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
            Source::Room { of, above } => {
                format!("room_{}({})", if *above { "above" } else { "below" }, params[of.0].name)
            }
            Source::Greatest(_) => "longest".into(),
            Source::Errno => "errno".into(),
            Source::Distance { to, from } => format!("({} - {})", params[to.0].name, params[from.0].name),
            Source::Extremum(bound) => bound.text(&name),
            Source::Product(left, right) => format!("{}*{}", factor(left), factor(right)),
            Source::Quotient(left, right) | Source::Floor(left, right) => {
                size_of_vector(&factor(left)).unwrap_or_else(|| format!("({}/{})", factor(left), factor(right)))
            }
            _ => self.numbered("row_length"),
        };
        if formula.len() > LONGEST_FORMULA { format!("formula{}", params.len()) } else { formula }
    }
}
