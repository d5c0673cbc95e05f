//! Says what a tree changes, in terms of the source's loops and arrays.

use super::dependence::Dependence;
use super::tree::{Band, BandKind, Tree};
use crate::math::{Constraint, LoopId, Var};
use crate::scop::{Binary, Op, Scop};

/// One phrase for each transformation; none if the tree keeps the source's order on one thread.
pub fn steps(scop: &Scop, source: &Tree, tree: &Tree) -> Vec<String> {
    let mut steps = Vec::new();
    let name = |counter: LoopId| scop[counter].name.clone();
    let counters = |band: &Band| band.axis.0.iter().filter_map(|place| place.counter).collect::<Vec<_>>();
    let loop_name = |band: &Band| counters(band).first().map_or_else(|| "a wavefront".into(), |&counter| name(counter));
    let points =
        |tree: &Tree| tree.bands().into_iter().filter(|band| band.fixes_position()).map(counters).collect::<Vec<_>>();

    let (before, after) = (points(source), points(tree));
    for (counter, size) in before.iter().filter_map(|counters| Some((*counters.first()?, counters.len()))) {
        if !after.iter().any(|counters| counters.iter().filter(|&&own| own == counter).count() == size) {
            steps.push(format!("distributed {}", name(counter)));
        }
    }
    for counters in &after {
        if let Some(&other) = counters.iter().find(|&&other| other != counters[0]) {
            steps.push(format!("fused {} with {}", name(counters[0]), name(other)));
        }
    }
    for statement in scop.statement_ids() {
        let path = tree.path_to(statement).into_iter().filter(|band| band.fixes_position());
        let order: Vec<_> = path.filter_map(|band| band.axis.of(statement).counter).collect();
        if order != scop[statement].loops && order.len() == scop[statement].loops.len() {
            steps.push(format!("reordered the loops to {}", order.into_iter().map(name).collect::<Vec<_>>().join(" ")));
        }
    }
    for node in tree.nodes() {
        match node {
            Tree::Band(band, _) => {
                if band.axis.0.iter().any(|place| place.counter.is_some() && place.position.terms().len() > 1) {
                    steps.push(format!("skewed {}", loop_name(band)));
                }
                steps.extend(match band.kind {
                    _ if band.is_parallel => Some(format!("ran {} in parallel", loop_name(band))),
                    BandKind::Tile => Some(format!("tiled {} by {}", loop_name(band), band.step)),
                    BandKind::Jam => Some(format!("jammed {} iterations of {}", band.step, loop_name(band))),
                    BandKind::Vector { .. } => {
                        Some(format!("vectorized {} iterations of {}", band.step, loop_name(band)))
                    }
                    BandKind::Serial | BandKind::Innermost { .. } => None,
                });
            }
            Tree::Split(..) => steps.push("split the iterations around a pivot".into()),
            Tree::Pack(operands, _) => {
                for &(statement, operand) in operands {
                    let slice = scop[statement].body.slice([operand]);
                    steps.extend(slice.loads().map(|(_, access)| format!("packed {}", scop[access.array].name)));
                }
            }
            _ => {}
        }
    }
    let mut distinct = Vec::new();
    steps.into_iter().for_each(|step| distinct.extend((!distinct.contains(&step)).then_some(step)));
    distinct
}

/// What keeps the hottest loop from going faster, where no new order pays.
pub fn why_unchanged(scop: &Scop, source: &Tree, dependences: &[Dependence]) -> String {
    const FINE: &str = "no other order or vector plan is estimated to be faster than LLVM's own code";
    let Some((hottest, _)) = super::work::hottest(source) else { return FINE.into() };
    let innermost = source.path_to(hottest).pop().filter(|band| band.kind == BandKind::Innermost { can_widen: false });
    let Some(counter) = innermost.and_then(|band| band.axis.of(hottest).counter) else { return FINE.into() };
    let is_carried =
        |found: &&Dependence| found.pairs.plainly_implies(&Constraint::less(Var::Iter(counter), Var::Sink(counter)));
    let flows_back = |found: &&Dependence| {
        found.source >= found.sink
            && found.accesses.iter().any(|&(early, late)| {
                scop[found.source].body[early].is_store() && !scop[found.sink].body[late].is_store()
            })
    };
    let Some(chain) = dependences.iter().filter(is_carried).find(flows_back) else { return FINE.into() };
    let statement = &scop[chain.source];
    let line = statement.location.map(|location| location.line()).filter(|&line| line != 0);
    let at = line.map(|line| format!(" at line {line}")).unwrap_or_default();
    let is_real_sum = statement.body.stores().any(|(store, cell)| {
        let value = &statement.body[statement.body[store].operands[0]];
        let adds = matches!(value.op, Op::Binary(Binary::FAdd | Binary::FSub))
            || matches!(value.op, Op::Intrinsic(called) if called.is("llvm.fmuladd"));
        let is_total =
            value.operands.last().into_iter().chain(value.operands.first().filter(|_| value.operands.len() == 2));
        let is_cell = |id: &crate::scop::NodeId| statement.body[*id].access() == Some(cell);
        adds && is_total.into_iter().any(is_cell)
            && !cell.subscripts.iter().any(|subscript| subscript.mentions(Var::Iter(counter)))
    });
    if is_real_sum {
        format!("the sum{at} may not be reordered without -fassociative-math, and no other loop can run beside it")
    } else {
        let (name, counter) = (&scop[chain.array].name, &scop[counter].name);
        format!(
            "each iteration of {counter} needs the value of {name}{at} from an earlier one, and no other loop can run beside it"
        )
    }
}
