//! Says why a nest's loops stay as they are, in terms of the source.

use super::dependence::Dependence;
use super::tree::{BandKind, Tree};
use super::words::line_of;
use crate::math::{Constraint, LoopId, Var};
use crate::plain::{Intrinsic, Language, Location};
use crate::scop::{Binary, NodeId, Op, Scop, Statement};

/// Why loops stay as they are.
#[derive(Clone, Default, Debug)]
pub struct Cause {
    pub reason: String,
    pub location: Option<Location>,
    /// What the user could change.
    pub advice: Option<String>,
    pub remedy: Option<Remedy>,
    /// The estimated gain of the best candidate, where that was too little.
    pub gain: Option<f64>,
}

/// A change that is advised only once it has been tried out.
#[derive(Clone, Copy, Debug)]
pub enum Remedy {
    /// Promising that some arrays overlap no other.
    Restrict,
    /// Optimizing for speed in place of size.
    Speed,
}

impl Cause {
    pub fn new(reason: impl ToString) -> Self {
        Self { reason: reason.to_string(), ..Self::default() }
    }
}

/// What keeps the hottest loop from going faster, where no new order pays.
pub fn why_unchanged(scop: &Scop, source: &Tree, dependences: &[Dependence]) -> Cause {
    let fine = || Cause::new("no other order or vector plan is estimated to beat LLVM's own code");
    let Some((hottest, _)) = super::work::hottest(source) else { return fine() };
    let innermost = source.path_to(hottest).pop().filter(|band| band.kind == BandKind::Innermost { can_widen: false });
    let Some(counter) = innermost.and_then(|band| band.axis.of(hottest).counter) else { return fine() };
    let is_carried =
        |found: &&Dependence| found.pairs.plainly_implies(&Constraint::less(Var::Iter(counter), Var::Sink(counter)));
    let flows_back = |found: &&Dependence| {
        found.source >= found.sink
            && found.accesses.iter().any(|&(early, late)| {
                scop[found.source].body[early].is_store() && !scop[found.sink].body[late].is_store()
            })
    };
    let Some(chain) = dependences.iter().filter(is_carried).find(flows_back) else { return fine() };
    let statement = &scop[chain.source];
    let stored = statement.body.stores().next().map(|(store, _)| &statement.body[statement.body[store].operands[0]]);
    let location =
        stored.and_then(|value| value.location).filter(|&at| line_of(Some(at)).is_some()).or(statement.location);
    let at = Location::phrase(location);
    if is_real_sum(statement, counter) {
        let mut chains = dependences.iter().filter(is_carried).filter(flows_back);
        let is_all = chains.all(|found| found.source == found.sink && is_real_sum(&scop[found.source], counter));
        let advice = match location.map(|at| Language::of_file(at.file)) {
            Some(Language::Rust) => "keep several partial sums, if the sum may round differently",
            _ => "compile with -fassociative-math -fno-signed-zeros, if the sum may round differently",
        };
        let reason = format!("the floating-point sum{at} may not be reordered");
        return Cause { reason, location, advice: is_all.then(|| advice.into()), ..Cause::default() };
    }
    let (name, counter) = (&scop[chain.array].name, &scop[counter].name);
    let reason = format!("each iteration of loop {counter} needs a value of {name} that an earlier one computes{at}");
    Cause { reason, location, ..Cause::default() }
}

/// Whether a statement adds floating-point values to a cell that a loop does not move.
fn is_real_sum(statement: &Statement, counter: LoopId) -> bool {
    statement.body.stores().any(|(store, cell)| {
        let value = &statement.body[statement.body[store].operands[0]];
        let adds = matches!(value.op, Op::Binary(Binary::FAdd | Binary::FSub))
            || value.op == Op::Intrinsic(Intrinsic::FMulAdd);
        let totals =
            value.operands.last().into_iter().chain(value.operands.first().filter(|_| value.operands.len() == 2));
        let is_cell = |id: &NodeId| statement.body[*id].access() == Some(cell);
        // A total that also goes into the terms is a recurrence.
        let reads = statement.body.nodes.iter().flat_map(|node| &node.operands).filter(|id| is_cell(id));
        adds && reads.count() == 1
            && totals.into_iter().any(is_cell)
            && !cell.subscripts.iter().any(|subscript| subscript.mentions(Var::Iter(counter)))
    })
}
