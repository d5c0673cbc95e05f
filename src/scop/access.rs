//! The places in arrays that a model speaks of.

use crate::math::{Affine, index_type};

index_type!(ArrayId);
index_type!(
    /// A node of a statement's body.
    NodeId
);

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Access {
    pub array: ArrayId,
    pub subscripts: Vec<Affine>,
    /// Bytes from the element's start, as for a field of a struct. The access stays inside its element.
    pub field: i64,
    /// With this, the access may touch any element of its array.
    pub data_offset: Option<DataOffset>,
    /// The alignment of the address in bytes.
    pub align: u32,
}

/// A 64-bit count of bytes, computed from data and added to an address.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct DataOffset {
    pub node: NodeId,
    /// Its least and greatest value, where those are known.
    pub range: Option<(i64, i64)>,
    /// It is added to the address of the row's pointer in the array's only table, and not to that of the element.
    pub picks_row: bool,
}

impl Access {
    pub fn picks_row(&self) -> bool {
        self.data_offset.is_some_and(|offset| offset.picks_row)
    }

    /// Whether both have one address in every instance.
    pub fn is_same_place(&self, other: &Self) -> bool {
        (self.array, &self.subscripts, self.field, self.data_offset)
            == (other.array, &other.subscripts, other.field, other.data_offset)
    }
}
