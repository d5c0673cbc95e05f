//! Shortens the test of Fortran's `maxval` and its relatives, in which any number replaces a NaN.

use crate::scop::{Binary, Body, NodeId, Op};

/// The `fcmp` predicates that ask whether neither operand is a NaN, and whether one is.
const ORDERED: u8 = 7;
const UNORDERED: u8 = 8;

/// Makes `!(new <= old) && !isnan(new)` of each `new > old || isnan(old) && !isnan(new)`, and likewise for the other
/// relations. That halves the work, and the latency from one `old` to the next.
pub fn shorten_tests_for_nans(body: &mut Body) {
    for whole in (0..body.nodes.len()).map(NodeId) {
        let parts = body.sides(whole, Binary::Or).find_map(|[test, both]| {
            let Op::CompareReal(relation @ ..ORDERED) = body[test].op else { return None };
            let (left, right) = (body[test].operands[0], body[test].operands[1]);
            let is_meant = |&[was_nan, is_number]: &[NodeId; 2]| {
                let asks =
                    |old, new| body.asks_for_nan(was_nan, old, UNORDERED) && body.asks_for_nan(is_number, new, ORDERED);
                (asks(left, right) || asks(right, left)) && body[is_number].when == body[test].when
            };
            let is_private = body.nodes.iter().filter(|node| node.inputs().any(|input| input == test)).count() == 1;
            let [_, is_number] = body.sides(both, Binary::And).find(is_meant).filter(|_| is_private)?;
            Some((test, relation, is_number))
        });
        if let Some((test, relation, is_number)) = parts {
            body.nodes[test.0].op = Op::CompareReal(relation | UNORDERED);
            (body.nodes[whole.0].op, body.nodes[whole.0].operands) = (Op::Binary(Binary::And), vec![test, is_number]);
        }
    }
}

impl Body {
    /// The two sides of an `and` or an `or` of conditions, in both orders.
    pub fn sides(&self, id: NodeId, connective: Binary) -> impl Iterator<Item = [NodeId; 2]> + use<> {
        let is =
            |id: NodeId, truth| matches!(self[id].op, Op::Constant(it) if it.as_int().map(|it| it != 0) == Some(truth));
        let pair = match (&self[id].op, &self[id].operands[..], connective) {
            (&Op::Binary(own), &[left, right], _) if own == connective => Some([left, right]),
            (Op::Select, &[left, right, never], Binary::And) if is(never, false) => Some([left, right]),
            (Op::Select, &[left, always, right], Binary::Or) if is(always, true) => Some([left, right]),
            _ => None,
        };
        pair.into_iter().flat_map(|[left, right]| [[left, right], [right, left]])
    }

    /// Whether a node asks if a value is no NaN.
    pub fn asks_for_number(&self, test: NodeId, value: NodeId) -> bool {
        self.asks_for_nan(test, value, ORDERED)
    }

    fn asks_for_nan(&self, test: NodeId, value: NodeId, predicate: u8) -> bool {
        let is_number =
            |id: NodeId| matches!(self[id].op, Op::Constant(it) if it.as_real().is_some_and(|it| !it.is_nan()));
        self[test].op == Op::CompareReal(predicate)
            && matches!(self[test].operands[..], [first, other] if first == value && (other == value || is_number(other)))
    }
}
