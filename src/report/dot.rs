//! Draws each nest's dependence graph and schedule tree for Graphviz.

use super::graph::{Branch, Edge};
use super::{Verdict, distinct};

/// A quoted string that Graphviz shows as these lines, whatever they hold.
fn label(lines: &[&str]) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        '&' => "&amp;".into(),
        _ if letter.is_control() => " ".into(),
        _ => letter.into(),
    };
    let lines: Vec<String> = lines.iter().map(|line| line.chars().map(escape).collect()).collect();
    format!("label=\"{}\"", lines.join("\\n"))
}

pub fn dot(nests: &[Verdict]) -> String {
    let mut lines = vec!["digraph polynest {".to_owned(), "  node [shape=box];".into()];
    for (at, nest) in nests.iter().enumerate() {
        lines.push(format!("  subgraph cluster_{at} {{"));
        lines.push(format!("    {};", label(&[&nest.place(), &nest.summary])));
        let Some(schedule) = &nest.graph.schedule else {
            lines.extend([format!("    n{at} [shape=plaintext, label=\"no model\"];"), "  }".into()]);
            continue;
        };
        lines.extend([format!("    subgraph cluster_{at}_dependences {{"), "      label=\"dependences\";".into()]);
        for (number, statement) in nest.graph.statements.iter().enumerate() {
            let line = statement.line.map(|line| format!(", line {line}")).unwrap_or_default();
            let title = format!("S{number}[{}]{line}", statement.loops.join(", "));
            lines.push(format!("      n{at}_s{number} [{}];", label(&[&title, &statement.text])));
        }
        for (from, to) in distinct(nest.graph.dependences.iter().map(|edge| (edge.from, edge.to))) {
            let between: Vec<_> =
                nest.graph.dependences.iter().filter(|edge| (edge.from, edge.to) == (from, to)).collect();
            let texts = edge_texts(&between);
            lines.push(format!(
                "      n{at}_s{from} -> n{at}_s{to} [{}];",
                label(&Vec::from_iter(texts.iter().map(String::as_str)))
            ));
        }
        lines.extend([
            "    }".into(),
            format!("    subgraph cluster_{at}_schedule {{"),
            "      label=\"schedule\";".into(),
        ]);
        branch(schedule, &format!("n{at}_t"), &mut lines);
        lines.extend(["    }".into(), "  }".into()]);
    }
    lines.join("\n") + "\n}\n"
}

/// One line for each array and carrying loop.
fn edge_texts(edges: &[&Edge]) -> Vec<String> {
    let text = |(array, carrier): (&String, &Option<String>)| {
        let kinds =
            edges.iter().filter(|edge| edge.array == *array && edge.carried_by == *carrier).map(|edge| &*edge.kind);
        let carrier = carrier.as_ref().map(|name| format!(", carried by {name}")).unwrap_or_default();
        format!("{array}: {}{carrier}", kinds.collect::<Vec<_>>().join(", "))
    };
    distinct(edges.iter().map(|edge| (&edge.array, &edge.carried_by))).into_iter().map(text).collect()
}

fn branch(own: &Branch, id: &str, lines: &mut Vec<String>) {
    let shape = if own.statement.is_some() { "ellipse" } else { "box" };
    lines.push(format!("      {id} [shape={shape}, ordering=out, {}];", label(&[&own.label])));
    for (at, child) in own.children.iter().enumerate() {
        branch(child, &format!("{id}_{at}"), lines);
        lines.push(format!("      {id} -> {id}_{at};"));
    }
}
