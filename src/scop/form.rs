//! How closely a model keeps to the statements and the sizes that the source has.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// `Literal` without the readings that change which statements and accesses there are, such as a `switch` as borders
    /// or a collapsed loop as two. A stored JSCoP file may speak of this one.
    Verbatim,
    /// With each of the source's statements, and its run-time lengths of records and groups, as JSCoP files have them.
    Literal,
    /// Whatever gives the best code.
    Condensed,
}
