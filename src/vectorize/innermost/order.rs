//! Orders the nodes of a loop so that each can run for all lanes before the next, or finds that no order does.

use std::collections::BTreeSet;

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::condensation;
use petgraph::graph::{DiGraph, NodeIndex};

use super::carried::Carry;
use super::flat::Flat;
use crate::scop::NodeId;

/// A loop needs so many operations for each one in its tallies and scatters to have anything left for vectors.
const WORK_BESIDE_TALLY: usize = 2;

/// Groups of nodes in execution order. A group of several is a cycle, through registers or through elements that data
/// pick, and runs lane by lane.
pub type Order = Vec<Vec<NodeId>>;

/// Nothing if a dependence of less than `width` iterations closes any other cycle through memory.
pub fn order(flat: &Flat, carries: &[Carry], width: u32) -> Option<Order> {
    let mut edges: Vec<(NodeId, NodeId)> = Vec::new();
    for id in flat.ids() {
        edges.extend(flat.body[id].inputs().map(|input| (input, id)));
        edges.extend(
            flat.ids()
                .take(id.0)
                .filter(|&earlier| flat.meet_in_one_iteration(earlier, id))
                .map(|earlier| (earlier, id)),
        );
    }
    let short = flat.dependences.iter().filter(|&&(_, _, distance)| distance < width.into());
    edges.extend(short.map(|&(source, sink, _)| (source, sink)));
    for (cell, carry) in flat.cells.iter().zip(carries) {
        match *carry {
            Carry::Recurrence => edges.extend(cell.outgoing.zip(cell.incoming)),
            Carry::Induction { step } => edges.extend(cell.incoming.map(|incoming| (step, incoming))),
            _ => {}
        }
    }

    let mut graph = DiGraph::<NodeId, (), usize>::default();
    flat.ids().for_each(|id| _ = graph.add_node(id));
    for (from, to) in edges {
        graph.add_edge(NodeIndex::new(from.0), NodeIndex::new(to.0), ());
    }
    let mut groups = condensation(graph, true);
    groups.node_weights_mut().for_each(|group| group.sort());
    let cycles = groups.node_weights().filter(|it| it.len() > 1 && it.iter().any(|&id| flat.touches_memory(id)));
    let cycles: Vec<_> = cycles.collect();
    let is_tally = |group: &&Vec<NodeId>| {
        group.iter().any(|&id| flat.body[id].access().is_some_and(|it| it.data_offset.is_some()))
    };
    let ordered: usize = cycles.iter().map(|group| group.len()).sum();
    let computing = flat.body.nodes.iter().filter(|node| node.access().is_none() && !node.operands.is_empty());
    if !cycles.iter().all(is_tally) || computing.count() < ordered * WORK_BESIDE_TALLY {
        return None;
    }

    // Of the groups that are ready, the one that the source has first goes first.
    let mut waiting: Vec<_> =
        groups.node_indices().map(|group| groups.neighbors_directed(group, Incoming).count()).collect();
    let entry = |group: NodeIndex<usize>| (groups[group][0], group);
    let mut ready: BTreeSet<_> = groups.node_indices().filter(|group| waiting[group.index()] == 0).map(entry).collect();
    let mut order = Vec::new();
    while let Some((_, group)) = ready.pop_first() {
        order.push(groups[group].clone());
        for next in groups.neighbors_directed(group, Outgoing) {
            waiting[next.index()] -= 1;
            ready.extend((waiting[next.index()] == 0).then(|| entry(next)));
        }
    }
    Some(order)
}
