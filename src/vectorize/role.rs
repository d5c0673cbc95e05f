//! The larger constructs that a recipe can be a part of.

use std::fmt;

macro_rules! roles {
    ($($role:ident $text:literal,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum Role {
            $($role,)*
        }

        impl fmt::Display for Role {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$role => $text,)*
                })
            }
        }
    };
}

roles! {
    AnyLane "any lane",
    Border "border",
    DotProduct "dot product",
    Errno "errno",
    GuardMask "guard mask",
    IdleLanes "idle lanes",
    Induction "induction",
    InterleaveGroup "interleave group",
    Narrowed "narrowed",
    Neighbours "neighbours",
    Ordered "ordered",
    OrderedReduction "ordered reduction",
    Recurrence "recurrence",
    Reduction "reduction",
    Replicate "replicate",
    SafeDivisor "safe divisor",
    Selection "selection",
    SharedLoad "shared load",
    TailMask "tail mask",
    Transpose "transpose",
    Wavefront "wavefront",
}
