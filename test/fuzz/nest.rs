//! The loop nests that the fuzzer makes, as syntax trees.

/// How many run-time sizes every kernel takes.
pub const SIZES: usize = 3;

#[derive(Clone, Debug)]
pub struct Kernel {
    /// The type of sizes and strides. With an unsigned one, every counter has it too.
    pub size_type: Scalar,
    /// Whether the arguments come in a struct, from which the loops have to load them.
    pub takes_struct: bool,
    pub arrays: Vec<Array>,
    pub variables: Vec<Scalar>,
    pub body: Vec<Statement>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Scalar {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
}

#[derive(Clone, Debug)]
pub struct Array {
    pub element: Scalar,
    pub rank: usize,
    /// With more than one, the elements are structs.
    pub fields: usize,
    pub shape: Shape,
    pub is_restrict: bool,
    /// An earlier array of the same kind, whose strides it shares and with which it may be swapped.
    pub twin: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Shape {
    /// `a[i * ld + j]`.
    Flat,
    /// `a[i * s0 + j * s1]`.
    Strided,
    /// `T (*a)[40]`.
    Fixed,
    /// `T (*a)[ld]`.
    VariableLength,
    /// `T **a`.
    Rows,
    /// `T a[40] = {0}`.
    Local,
}

#[derive(Clone, Debug)]
pub enum Statement {
    For(Loop),
    If(Condition, Vec<Statement>, Vec<Statement>),
    /// The operator is `=` or a compound one, and the value is computed in the given type.
    Assign(Place, &'static str, Scalar, Expression),
    /// Swaps an array with its twin.
    Swap(usize),
    /// Leaves if the comparison holds. It is never under a condition on data.
    Leave(Comparison, Exit),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Exit {
    Continue,
    Break,
    Return,
}

/// Counts from the greatest `lower` to before the least `upper`, or the other way.
#[derive(Clone, Debug)]
pub struct Loop {
    pub counter: usize,
    pub ty: Scalar,
    pub lower: Vec<Index>,
    pub upper: Vec<Index>,
    pub step: i64,
    pub counts_down: bool,
    /// Whether the test is written with `<=` or `>=`.
    pub is_inclusive: bool,
    pub body: Vec<Statement>,
}

/// A counter whose loop has been shrunk away is 0.
#[derive(Clone, Default, Debug)]
pub struct Index {
    pub terms: Vec<(Atom, i64)>,
    pub constant: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Atom {
    Size(usize),
    Counter(usize),
    Quotient(usize, i64),
    Remainder(usize, i64),
}

#[derive(Clone, Debug)]
pub struct Comparison(pub Index, pub &'static str, pub Index);

#[derive(Clone, Debug)]
pub enum Condition {
    Indices(Comparison),
    /// Both sides are computed in the given type, and then compared as signed numbers.
    Data(Scalar, Box<Expression>, &'static str, Box<Expression>),
}

#[derive(Clone, Debug)]
pub enum Place {
    Variable(usize),
    Element { array: usize, subscripts: Vec<Subscript>, field: usize },
}

#[derive(Clone, Debug)]
pub enum Subscript {
    Index(Index),
    /// An integer from data, of which these low bits are kept.
    Masked(Box<Expression>, i64),
}

/// Integers are computed without a sign, so they wrap; no float becomes an integer.
#[derive(Clone, Debug)]
pub enum Expression {
    Constant(i64),
    Index(Index),
    Read(Place),
    /// C text in which `$0` and `$1` stand for the operands, `$t` for their type and `$s` for its signed form.
    Apply(&'static str, Vec<Expression>),
    Choose(Condition, Box<Expression>, Box<Expression>),
}

impl Scalar {
    pub fn name(self) -> &'static str {
        match self {
            Self::U8 => "unsigned char",
            Self::I8 => "signed char",
            Self::U16 => "unsigned short",
            Self::I16 => "short",
            Self::U32 => "unsigned",
            Self::I32 => "int",
            Self::U64 => "unsigned long",
            Self::I64 => "long",
            Self::F32 => "float",
            Self::F64 => "double",
        }
    }

    pub fn bytes(self) -> i64 {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    pub fn is_real(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// The type in which values for this one are computed.
    pub fn arithmetic(self) -> Self {
        match self {
            Self::F32 | Self::F64 => self,
            Self::U64 | Self::I64 => Self::U64,
            _ => Self::U32,
        }
    }

    pub fn signed(self) -> Self {
        match self {
            Self::U32 => Self::I32,
            Self::U64 => Self::I64,
            other => other,
        }
    }

    pub fn holds(self, value: i64) -> bool {
        let (value, count) = (i128::from(value), 1 << (8 * self.bytes()));
        if self.is_unsigned() { (0..count).contains(&value) } else { (-count / 2..count / 2).contains(&value) }
    }
}

impl Array {
    /// The dimensions whose stride, or length for a variable-length array, is an argument.
    pub fn dims_with_argument(&self) -> std::ops::Range<usize> {
        match self.shape {
            _ if self.twin.is_some() => 0..0,
            Shape::Flat => 0..self.rank - 1,
            Shape::Strided => 0..self.rank,
            Shape::VariableLength => 1..self.rank,
            Shape::Fixed | Shape::Rows | Shape::Local => 0..0,
        }
    }
}

impl Index {
    pub fn of(atom: Atom, constant: i64) -> Self {
        Self { terms: vec![(atom, 1)], constant }
    }

    pub fn constant(constant: i64) -> Self {
        Self { terms: Vec::new(), constant }
    }

    pub fn plus(&self, constant: i64) -> Self {
        Self { terms: self.terms.clone(), constant: self.constant + constant }
    }
}
