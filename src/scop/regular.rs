//! The assumption that a nest's tables of neighbours count up by one, apart from a few entries at their ends.
//!
//! No result rests on it, since each vector tests its own indices. It tells the estimates that the gathers behind those
//! tests are rare, so that a light stencil gets vectors, which with gathers throughout would lose.

use super::{Assumption, Binary, Body, Cast, Hazard, NodeId, Op, Scan, Scop, Stage, Visit};
use crate::math::{Affine, Polyhedron, Var};

/// The entries at each end that may be anything.
const MARGIN: i64 = 4;
/// In a shorter row, the vectors at the ends are not rare.
const SHORTEST_ROW: i64 = 64;

/// The load whose value, times the size of the element, is the data offset of another.
fn table_entry(body: &Body, load: NodeId) -> Option<NodeId> {
    let offset = &body[body[load].access()?.data_offset.filter(|offset| !offset.picks_row)?.node];
    let (Op::Binary(Binary::Mul), &[index, scale]) = (&offset.op, &offset.operands[..]) else { return None };
    let is_extended = matches!(body[index].op, Op::Cast(Cast::SExt | Cast::ZExt));
    let entry = if is_extended { body[index].operands[0] } else { index };
    let counts_elements = matches!(body[scale].op, Op::Constant(by) if by.as_int() == Some(body[load].bytes()));
    (counts_elements && body[entry].access().is_some() && body[entry].bytes() >= 4).then_some(entry)
}

impl Scop {
    /// Nothing unless an innermost loop goes through a table that the loops around it read again and again.
    pub fn with_regular_tables(&self) -> Option<Self> {
        let mut stages = Vec::new();
        for (at, statement) in self.statements.iter().enumerate() {
            let [_, .., inner] = statement.loops[..] else { continue };
            let (body, counter) = (&statement.body, Var::Iter(inner));
            for entry in body.loads().filter_map(|(load, _)| table_entry(body, load)) {
                let scan = Scan::of(&self.arrays, &self.statements, at, entry).filter(|scan| scan.loops == [inner]);
                let access = body[entry].access().filter(|access| self[access.array].tables() == 0);
                let (Some(scan), Some(access)) = (scan, access.cloned()) else { continue };
                let shifted = |by: i64| scan.domain.substitute(counter, &(Affine::from(counter) + by));
                let long = scan.domain.intersect(&shifted(SHORTEST_ROW - 1)).project(&Var::is_param);
                let short = long.constraints().iter().map(|need| Polyhedron::from_iter([need.negated()]));
                stages.extend(short.map(|set| Assumption::Never { set, what: Hazard::TooLittleWork }));
                let (domain, bytes) = (shifted(-MARGIN).intersect(&shifted(MARGIN)), body[entry].bytes());
                stages.push(Assumption::Regular(Visit { loops: vec![inner], sequence: 0, domain, access, bytes }));
            }
        }
        let mut scop = (!stages.is_empty()).then(|| self.clone())?;
        for stage in stages.into_iter().map(Stage::Assume) {
            scop.stages.extend((!scop.stages.contains(&stage)).then_some(stage));
        }
        Some(scop)
    }

    pub fn is_regular(&self, table: super::ArrayId) -> bool {
        self.stages.iter().any(|it| matches!(it, Stage::Assume(Assumption::Regular(own)) if own.access.array == table))
    }
}
