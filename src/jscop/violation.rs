//! Words the dependence that a schedule breaks.

use super::reader::{Fault, Reader};
use crate::math::Var;
use crate::schedule::describe::line_of;
use crate::schedule::imported::Violation;
use crate::scop::{NodeId, StmtId};

impl Reader<'_> {
    /// `origins` has the file's statement for each of those that the violation is about.
    pub fn broken(&self, Violation { dependence, point, is_tie }: &Violation, origins: &[StmtId]) -> Fault {
        let (scop, array) = (self.view.scop, &self.view.scop[dependence.array].name);
        let (source, sink) = (origins[dependence.source.0], origins[dependence.sink.0]);
        let flows = |&&(early, late): &&(NodeId, NodeId)| {
            scop[source].body[early].is_store() && !scop[sink].body[late].is_store()
        };
        let &(early, late) = dependence.accesses.iter().find(flows).unwrap_or(&dependence.accesses[0]);
        let at = |var| point.iter().find(|(own, _)| *own == var).map_or(0, |&(_, value)| value);
        let at_sink = |var| at(if let Var::Iter(counter) = var { Var::Sink(counter) } else { var });

        let end = |statement: StmtId, node: NodeId, value: &dyn Fn(Var) -> i64| {
            let own = &scop[statement];
            let counters = own.loops.iter().map(|&counter| {
                let sign = if scop[counter].counts_down { -1 } else { 1 };
                format!("{} = {}", scop[counter].name, sign * value(Var::Iter(counter)))
            });
            let place: Vec<_> =
                line_of(own.location).map(|line| format!("line {line}")).into_iter().chain(counters).collect();
            let place = if place.is_empty() { String::new() } else { format!(" ({})", place.join(", ")) };
            let access = own.body[node]
                .access()
                .filter(|access| access.data_offset.is_none() && !scop[access.array].dims.is_empty());
            let cell: String = access
                .iter()
                .flat_map(|access| &access.subscripts)
                .map(|own| format!("[{}]", own.evaluate(&value)))
                .collect();
            let verb = if own.body[node].is_store() { "writes" } else { "reads" };
            format!("{}{place} {verb} {array}{cell}", self.instance(statement, &value))
        };
        let listed = self.view.arrays.iter().position(|shown| shown.id == dependence.array);
        let entry = listed.and_then(|at| self.document.arrays.as_ref()?.get(at));
        let label = entry.map_or(&self.view.array(dependence.array).name, |entry| &entry.name);
        let fault = if *is_tie { "gives both the same time" } else { "runs them the other way round" };
        Fault(format!(
            "the schedule breaks a dependence on {array} ({label})\n  {}\n  {} after that\n  but{} the schedule {fault}",
            end(source, early, &at),
            end(sink, late, &at_sink),
            self.given(point),
        ))
    }
}
