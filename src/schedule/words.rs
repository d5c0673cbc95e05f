//! Loops, instances and dependences in the source's words.

use super::dependence::Dependence;
use crate::math::{LoopId, Var};
use crate::plain::Location;
use crate::scop::{NodeId, Scop, StmtId};

/// Names an instance of a statement, given the values of its counters.
pub type Label<'a> = dyn Fn(StmtId, &dyn Fn(Var) -> i64) -> String + 'a;

/// The line of the user's own code that a location stands for.
pub fn line_of(location: Option<Location>) -> Option<u32> {
    location.and_then(Location::in_users_code).map(|at| at.line)
}

pub fn loop_text(scop: &Scop, counter: LoopId) -> String {
    format!("loop {}{}", scop[counter].name, Location::phrase(scop[counter].location))
}

/// Two indented lines on what the earlier and the later instance of a dependence do, at one point of its pairs.
pub fn broken_ends(scop: &Scop, dependence: &Dependence, point: &[(Var, i64)], label: &Label) -> String {
    let Dependence { source, sink, array, ref accesses, .. } = *dependence;
    let flows =
        |&&(early, late): &&(NodeId, NodeId)| scop[source].body[early].is_store() && !scop[sink].body[late].is_store();
    let &(early, late) = accesses.iter().find(flows).unwrap_or(&accesses[0]);
    let at = |var| point.iter().find(|(own, _)| *own == var).map_or(0, |&(_, value)| value);
    let at_sink = |var: Var| at(var.counter().map_or(var, Var::Sink));

    let end = |statement: StmtId, node: NodeId, value: &dyn Fn(Var) -> i64| {
        let own = &scop[statement];
        let counters = own.loops.iter().map(|&counter| {
            let (sign, shift) = scop.counting(counter);
            format!("{} = {}", scop.counter_name(counter), sign * value(Var::Iter(counter)) + shift.evaluate(&value))
        });
        let place: Vec<_> =
            line_of(own.location).map(|line| format!("line {line}")).into_iter().chain(counters).collect();
        let place = if place.is_empty() { String::new() } else { format!(" ({})", place.join(", ")) };
        let access =
            own.body[node].access().filter(|access| access.data_offset.is_none() && !scop[array].dims.is_empty());
        let cell = access.map(|access| scop.place_text(access, &|own| own.evaluate(&value).to_string()));
        let cell = cell.unwrap_or_default();
        let verb = if own.body[node].is_store() { "writes" } else { "reads" };
        format!("{}{place} {verb} {}{cell}", label(statement, value), scop[array].name)
    };
    format!("  {}\n  {} after that", end(source, early, &at), end(sink, late, &at_sink))
}
