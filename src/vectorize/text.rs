//! The text form of a plan, as `-Rpass-analysis` shows it.

use std::fmt::{self, Formatter};

use super::{Block, Kind, Memory, Pattern, Phase, Plan, Recipe, Slot, Step};
use crate::scop::Op;

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_steps(f, &self.steps, 0)
    }
}

impl Plan {
    fn write_steps(&self, f: &mut Formatter<'_>, steps: &[Step], indent: usize) -> fmt::Result {
        for step in steps {
            match step {
                Step::Block(block) => self.write_block(f, block, indent)?,
                Step::If { condition, then } => {
                    writeln!(f, "{:indent$}if {condition}", "")?;
                    self.write_steps(f, then, indent + 2)?;
                }
                Step::Parallel(each) => {
                    writeln!(
                        f,
                        "{:indent$}parallel {} = {} to {} step {}",
                        "", each.counter, each.lower, each.upper, each.step
                    )?;
                    self.write_steps(f, &each.body, indent + 2)?;
                }
                Step::Sweep(sweep) => {
                    let repeats = if sweep.repeats { ", starting over after each step of the last phase" } else { "" };
                    writeln!(f, "{:indent$}for {} = {} to {}{repeats}", "", sweep.counter, sweep.lower, sweep.upper)?;
                    sweep.phases.iter().try_for_each(|phase| self.write_phase(f, phase, indent + 1))?;
                }
            }
        }
        Ok(())
    }

    fn write_phase(&self, f: &mut Formatter<'_>, phase: &Phase, indent: usize) -> fmt::Result {
        let name = |variable| if variable == super::VSCALE { "vscale".into() } else { format!("{variable}") };
        write!(f, "{:indent$}step {} up to {}", "", phase.step.text(&name), phase.limit.text(&name))?;
        if !phase.condition.constraints().is_empty() {
            write!(f, " if {}", phase.condition)?;
        }
        write!(f, "{}", if phase.aligns.is_some() { ", once, to align" } else { "" })?;
        writeln!(f, "{}", if phase.is_masked { ", masked" } else { "" })?;
        for (title, block) in [("before", &phase.before), ("after", &phase.after)] {
            if !block.recipes.is_empty() {
                writeln!(f, "{:indent$} {title}", "")?;
                self.write_block(f, block, indent + 3)?;
            }
        }
        self.write_steps(f, &phase.body, indent + 1)
    }

    fn write_block(&self, f: &mut Formatter<'_>, block: &Block, indent: usize) -> fmt::Result {
        for (at, recipe) in block.recipes.iter().enumerate() {
            write!(f, "{:indent$}", "")?;
            if !matches!(recipe.kind, Kind::Store(_) | Kind::Prefetch(_) | Kind::Write(_)) {
                write!(f, "%{at} = ")?;
            }
            write!(f, "{}", self.name(recipe, block))?;
            recipe.operands.iter().try_for_each(|operand| write!(f, " %{}", operand.0))?;
            recipe.mask.iter().try_for_each(|mask| write!(f, " in %{}", mask.0))?;
            recipe.when.iter().try_for_each(|when| write!(f, " branching on %{}", when.0))?;
            write!(f, " : {}", recipe.ty.widen(recipe.lanes))?;
            writeln!(f, "{}", recipe.role.map(|role| format!(" ({role})")).unwrap_or_default())?;
        }
        Ok(())
    }

    fn name(&self, recipe: &Recipe, block: &Block) -> String {
        let lower = |name: &dyn fmt::Debug| format!("{name:?}").to_lowercase();
        let form = match (recipe.is_vector(), recipe.when) {
            (true, _) => "widen ",
            (false, Some(_)) => "predicated ",
            (false, None) => "",
        };
        match &recipe.kind {
            Kind::Compute(Op::Constant(value)) => value.to_string(),
            Kind::Compute(Op::Param(param)) => format!("p{}", param.0),
            Kind::Compute(Op::Binary(binary)) => format!("{form}{}", lower(binary)),
            Kind::Compute(Op::Cast(cast)) => format!("{form}{}", lower(cast)),
            Kind::Compute(Op::Compare(comparison)) => format!("{form}icmp {}", lower(comparison)),
            Kind::Compute(Op::CompareReal(predicate)) => format!("{form}fcmp {predicate}"),
            Kind::Compute(Op::Select) if recipe.is_vector() && !block[recipe.operands[0]].is_vector() => {
                "widen invariant select".into()
            }
            Kind::Compute(Op::Intrinsic(intrinsic)) => format!("{form}{}", intrinsic.name()),
            Kind::Compute(Op::Call { call, .. }) => format!("{form}call {}", call.symbol),
            Kind::Compute(other) => format!("{form}{}", lower(other)),
            Kind::Index(bound) => format!("index {bound}"),
            Kind::RareCall(_) => "rare call".into(),
            Kind::Variant(name) => format!("vector call {name}"),
            Kind::Load(memory) | Kind::Store(memory) => self.access_name(recipe, memory, form),
            Kind::Prefetch(access) => format!("prefetch {}.{}", self.array_names[access.array.0], access.field),
            Kind::Read(slot) => format!("read {}", self.slot_name(slot)),
            Kind::Write(slot) => format!("write {}", self.slot_name(slot)),
            Kind::Lately(iterations) => format!("now or in the last {iterations}"),
            Kind::LanesBelow => "lanes below".into(),
            Kind::Shuffle(picks) => {
                let picks: Vec<_> =
                    picks.iter().map(|pick| pick.map_or("poison".into(), |lane| lane.to_string())).collect();
                format!("shuffle [{}]", picks.join(" "))
            }
            Kind::Deinterleave { factor, member } => format!("deinterleave {member} of {factor}"),
            Kind::Reduce(intrinsic) => intrinsic.name(),
            Kind::Fence
            | Kind::Pin
            | Kind::Poison
            | Kind::Splat
            | Kind::Steps
            | Kind::Extract
            | Kind::Pack
            | Kind::Splice
            | Kind::Interleave => lower(&recipe.kind),
        }
    }

    fn access_name(&self, recipe: &Recipe, memory: &Memory, scalar_form: &str) -> String {
        let (verb, spread) = if recipe.is_store() { ("store", "scatter") } else { ("load", "gather") };
        let mut text = String::from(if recipe.mask.is_some() { "masked " } else { "" });
        text += &match memory.pattern {
            _ if !recipe.is_vector() => format!("{scalar_form}{verb} "),
            Pattern::Consecutive => format!("consecutive {verb} "),
            Pattern::Reversed => format!("reversed {verb} "),
            Pattern::Strided(_) | Pattern::Rows => format!("{spread} "),
        };
        text += &self.array_names[memory.access.array.0];
        text.extend(memory.access.subscripts.iter().map(|subscript| format!("[{subscript}]")));
        text.extend((memory.access.field != 0).then(|| format!(".{}", memory.access.field)));
        text
    }

    fn slot_name(&self, slot: &Slot) -> String {
        match slot {
            Slot::Register(array, lanes) if lanes.is_empty() => self.array_names[array.0].clone(),
            Slot::Register(array, lanes) => format!("{}{lanes:?}", self.array_names[array.0]),
            Slot::Partial(number, part) => format!("partial{number}.{part}"),
            Slot::Selected(number, part) => format!("selected{number}.{part}"),
            Slot::Carried(number) => format!("carried{number}"),
        }
    }
}
