//! What a script calls a model's loops, statements, arrays and sizes.

use rustc_hash::FxHashSet;

use super::canon::Canon;
use super::fault::{Applied, illegal};
use super::heading::Declared;
use super::text::token::{Name, RESERVED, is_in_word, joined};
use crate::math::{LoopId, ParamId};
use crate::scop::{ArrayId, Scop, StmtId};

pub const TILE_SUFFIX: &str = "_tile";
/// The name of the nearest loop that stands for none of the source's.
pub const SWEEP: &str = "sweep";
const LOOPS_BY_DEPTH: [&str; 4] = ["i", "j", "k", "l"];

#[derive(Clone, Debug)]
pub struct Names {
    pub loops: Table<LoopId>,
    pub arrays: Table<ArrayId>,
    pub sizes: Table<ParamId>,
    statements: usize,
}

#[derive(Clone, Debug)]
pub struct Table<Id> {
    noun: &'static str,
    entries: Vec<(Name, Id)>,
    /// The source's names, where a script has declared others.
    aliases: Vec<(Name, Id)>,
}

impl<Id: Copy + PartialEq> Table<Id> {
    /// `entries` have the source's names.
    fn new(noun: &'static str, entries: Vec<(Name, Id)>, declared: &[Name], taken: &mut Taken) -> Self {
        let named = entries.iter().enumerate().map(|(at, (own, id))| match declared.get(at) {
            Some(name) => (name.clone(), *id),
            None => (taken.unique(own), *id),
        });
        Self { noun, entries: named.collect(), aliases: entries }
    }

    pub fn name(&self, id: Id) -> Option<&Name> {
        self.entries.iter().find(|(_, own)| *own == id).map(|(name, _)| name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Name, Id)> {
        self.entries.iter()
    }

    /// Letter case counts only where it tells two names apart.
    pub fn get(&self, name: &str) -> Option<Id> {
        [&self.entries, &self.aliases].into_iter().find_map(|entries| {
            let mut alike = entries.iter().filter(|(own, _)| own.eq_ignore_ascii_case(name));
            let only = alike.next().filter(|_| alike.next().is_none());
            entries.iter().find(|(own, _)| **own == *name).or(only).map(|(_, id)| *id)
        })
    }

    pub fn find(&self, name: &str) -> Applied<Id> {
        self.get(name).map_or_else(|| illegal(format!("the nest has no {} {name}{}", self.noun, self.hint())), Ok)
    }

    pub fn hint(&self) -> String {
        let names = joined(self.entries.iter().map(|(name, _)| name), ", ");
        if names.is_empty() { String::new() } else { format!("; its {}s are {names}", self.noun) }
    }
}

struct Taken(FxHashSet<Name>);

impl Taken {
    fn unique(&mut self, stem: &str) -> Name {
        let separator = if stem.ends_with(char::is_numeric) { "_" } else { "" };
        let mut candidates =
            [stem.into()].into_iter().chain((2..).map(|at| Name::from(format!("{stem}{separator}{at}"))));
        let is_free = |name: &Name| statement_number(name).is_none() && self.0.insert(name.clone());
        candidates.find(is_free).expect("there is no last number")
    }
}

fn statement_number(name: &str) -> Option<usize> {
    name.strip_prefix('S')?.parse().ok()
}

/// The source's name, where that can stand in a script.
fn usable(name: &str, otherwise: &str) -> Name {
    // What is called after its line would lose its name with every edit above it.
    if name.strip_prefix("line").is_some_and(|rest| rest.starts_with(char::is_numeric)) {
        return otherwise.into();
    }
    // A member, or a question such as `size(a,1)`, becomes one word. A formula does not.
    let is_path = !name.contains([' ', '*', '/', '[']) && !name.starts_with('(');
    let words: Vec<_> = name.split(|letter| !is_in_word(letter)).filter(|word| !word.is_empty()).collect();
    let name = &if is_path { words.join("_") } else { name.to_owned() };
    let is_word = name.chars().all(is_in_word) && name.starts_with(|first: char| !first.is_numeric());
    let is_reserved = RESERVED.iter().chain([&SWEEP]).any(|word| word.eq_ignore_ascii_case(name));
    match is_word && !name.to_ascii_lowercase().contains(TILE_SUFFIX) {
        true if is_reserved || name == "S" => format!("{name}_").into(),
        true => name.as_str().into(),
        false => otherwise.into(),
    }
}

impl Names {
    /// `model` is `source`, or what a script's first steps have made of it.
    pub fn new(source: &Scop, model: &Scop, declared: &Declared) -> Self {
        let Canon { loops, arrays, sizes } = Canon::of(source);
        let of_loop = |counter: LoopId| {
            let depth = model.statements.iter().find_map(|own| own.loops.iter().position(|&it| it == counter));
            let usual = depth.and_then(|depth| LOOPS_BY_DEPTH.get(depth)).unwrap_or(&"loop");
            (usable(&model[counter].name, usual), counter)
        };
        let added = (source.loops.len()..model.loops.len()).map(LoopId);
        let loops = loops.into_iter().chain(added).map(of_loop).collect();
        let arrays = arrays.into_iter().map(|array| (usable(&model[array].name, "array"), array)).collect();
        let own_sizes = sizes.iter().map(|&size| (usable(&model[size].name, "size"), size)).collect();

        let lists = [&declared.loops, &declared.arrays, &declared.sizes];
        let taken = &mut Taken(lists.into_iter().flatten().cloned().collect());
        // Loops come last, since a script may add some, and that must not rename anything else.
        let mut sizes = Table::new("size", own_sizes, &declared.sizes, taken);
        let arrays = Table::new("array", arrays, &declared.arrays, taken);
        let loops = Table::new("loop", loops, &declared.loops, taken);
        // A size may reach the bounds only through a minimum or a product.
        let wide = source.context.vars().into_iter().filter_map(|var| match var {
            crate::math::Var::Param(size) => Some((model[size].name.as_str().into(), size)),
            _ => None,
        });
        sizes.aliases.extend(wide.filter(|(_, size)| sizes.entries.iter().all(|(_, own)| own != size)));
        Self { loops, arrays, sizes, statements: model.statements.len() }
    }

    pub fn declared(&self) -> Declared {
        fn all<Id>(table: &Table<Id>) -> Vec<Name> {
            table.entries.iter().map(|(name, _)| name.clone()).collect()
        }
        Declared { loops: all(&self.loops), arrays: all(&self.arrays), sizes: all(&self.sizes) }
    }

    /// The model with these names in place of its own.
    pub fn given_to(&self, model: &Scop) -> Scop {
        let mut scop = model.clone();
        self.loops.iter().for_each(|(name, counter)| scop.loops[counter.0].name = name.to_string());
        self.arrays.iter().for_each(|(name, array)| scop.arrays[array.0].name = name.to_string());
        scop
    }

    pub fn of_loop(&self, counter: LoopId) -> Name {
        self.loops.name(counter).expect("every loop around a statement has a name").clone()
    }

    pub fn of_statement(statement: StmtId) -> Name {
        format!("S{}", statement.0).into()
    }

    pub fn statement(&self, name: &str) -> Option<StmtId> {
        let is_other = self.loops.iter().any(|(own, _)| **own == *name);
        statement_number(&name.to_ascii_uppercase()).filter(|&at| at < self.statements && !is_other).map(StmtId)
    }

    /// The statement of a name, or those inside the loop of that name.
    pub fn statements(&self, scop: &Scop, name: &str) -> Applied<Vec<StmtId>> {
        match (self.statement(name), self.loops.get(name)) {
            (Some(statement), _) => Ok(vec![statement]),
            (_, Some(counter)) => Ok(scop.statement_ids().filter(|&own| scop[own].loops.contains(&counter)).collect()),
            _ => illegal(format!(
                "the nest has no statement or loop {name}; its last statement is S{}{}",
                self.statements.saturating_sub(1),
                self.loops.hint()
            )),
        }
    }
}
