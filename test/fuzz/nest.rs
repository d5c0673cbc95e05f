//! The loop nests that the fuzzer makes, as syntax trees that every language shares.

use crate::language::Language;
use crate::operation::Operation;
use crate::scalar::Scalar;

/// How many run-time sizes every kernel takes.
pub const SIZES: usize = 3;

#[derive(Clone, Debug)]
pub struct Kernel {
    pub language: Language,
    /// The type of sizes and strides. With an unsigned one, every counter has it too.
    pub size_type: Scalar,
    /// Whether the arguments come in a struct, from which the loops have to load them.
    pub takes_struct: bool,
    /// In Rust, whether innermost loops take their counters from two zipped iterators over strided views.
    pub has_views: bool,
    /// A constant that many loops count up to, and the stride of `Shape::Pitched`.
    pub pitch: i64,
    pub arrays: Vec<Array>,
    /// Each helper has its own copies.
    pub variables: Vec<Scalar>,
    /// How many counters and derived indices there are. They share one numbering.
    pub names: usize,
    pub helpers: Vec<Helper>,
    pub body: Vec<Statement>,
}

#[derive(Clone, Debug)]
pub struct Array {
    pub element: Scalar,
    pub rank: usize,
    /// With more than one, the elements are structs.
    pub fields: usize,
    pub shape: Shape,
    pub role: Role,
    pub is_restrict: bool,
    /// Whether a subscript beyond the end throws or panics.
    pub is_checked: bool,
    /// Whether that holds for all subscripts, or only for the last.
    pub checks_tables: bool,
    /// An earlier array of the same kind, whose strides it shares and with which it may be swapped.
    pub twin: Option<usize>,
    /// The length of each dimension, where the source fixes it.
    pub lengths: Vec<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Shape {
    /// `a[i * ld + j]`.
    Flat,
    /// `a[i * 32 + j]`.
    Pitched,
    /// `a[i * s0 + j * s1]`.
    Strided,
    /// `T (*a)[40]`.
    Fixed,
    /// `T (*a)[ld]`, or Fortran's explicit shape.
    VariableLength,
    /// `T **a`.
    Rows,
    /// `T a[40] = {0}`.
    Local,
    /// A flat `std::vector` or slice.
    Vector,
    /// `vector<vector<T>>` or `[Vec<T>]`.
    Vectors,
    /// Fortran's assumed shape, which has any strides.
    Assumed,
    /// Fortran's contiguous pointer, the only array there that may overlap another.
    Pointer,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    Data,
    /// Records of bytes, which are accessed as unaligned integers of any size.
    Bytes,
    /// Holds bounds and offsets.
    Counts,
    /// A pointer that may point to `errno`.
    Status,
    Errno,
    /// A helper's parameter.
    Section,
}

/// A function that the nest calls.
#[derive(Clone, Debug)]
pub struct Helper {
    /// In C, whether it is `noinline`.
    pub is_kept_apart: bool,
    pub sections: Vec<usize>,
    /// The caller's counters, which it gets by value.
    pub names: Vec<(usize, Scalar)>,
    pub body: Vec<Statement>,
}

/// The part of an array that its leading subscripts select.
#[derive(Clone, Debug)]
pub struct Section {
    pub array: usize,
    pub prefix: Vec<Index>,
}

#[derive(Clone, Debug)]
pub enum Statement {
    For(Loop),
    If(Condition, Vec<Statement>, Vec<Statement>),
    /// The value is computed in the given type, and the operation combines it with the old one.
    Assign(Place, Option<Operation>, Scalar, Expression),
    /// Names the sum, the product, the quotient, the remainder, the least or the greatest of two indices, or in C
    /// their common bits.
    Let(usize, Operation, Index, Index),
    Leave(Condition, Exit),
    Call(usize, Vec<Section>),
    /// Hides a local list until the end of the block behind a new one, which has at least this length.
    Allocate(usize, Allocation, Index),
    /// Swaps an array with its twin.
    Swap(usize),
    /// Overwrites one row pointer with another, perhaps in a function that the compiler cannot see.
    MoveRow {
        array: usize,
        to: Index,
        from: Index,
        is_opaque: bool,
    },
    /// Has such a function unmap the array, perhaps through a pointer to it.
    Release {
        array: usize,
        is_indirect: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Allocation {
    Stack,
    Heap,
    Zeros,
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
    pub wish: Option<Pragma>,
    pub body: Vec<Statement>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Pragma {
    /// Promises independent iterations, and lets sums be reordered.
    Simd,
    /// Lets sums be reordered.
    Vectorize,
    NoVectorize,
    Unroll,
    NoUnroll,
}

/// A name whose definition has been shrunk away is 0.
#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub struct Index {
    pub terms: Vec<(Atom, i64)>,
    pub constant: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Atom {
    Size(usize),
    Name(usize),
    Quotient(usize, i64),
    Remainder(usize, i64),
    /// An element of an array of counts. Its last subscript is the name, and all others are 0.
    Load(usize, Option<usize>),
    /// The length of a vector, or of its row with this name.
    Length(usize, Option<usize>),
}

#[derive(Clone, Debug)]
pub enum Condition {
    Indices(Index, &'static str, Index),
    /// Both sides are computed in the given type, and then compared as signed numbers.
    Data(Scalar, Box<Expression>, &'static str, Box<Expression>),
}

#[derive(Clone, Debug)]
pub enum Place {
    Variable(usize),
    Element(Element),
}

#[derive(Clone, Debug)]
pub struct Element {
    pub array: usize,
    pub subscripts: Vec<Subscript>,
    pub field: usize,
    /// The array's own, unless it holds bytes.
    pub ty: Scalar,
}

#[derive(Clone, Debug)]
pub enum Subscript {
    Index(Index),
    /// An integer from data, of which these low bits are kept.
    Masked(Box<Expression>, i64),
    /// A variable that holds one of the subscripts that the kernel uses there anyway.
    Kept(usize),
    /// The first index if a condition on data holds, and else the second.
    Chosen(Condition, [Index; 2]),
}

/// No real becomes an integer.
#[derive(Clone, Debug)]
pub enum Expression {
    Constant(i64),
    Hundredths(i64),
    Index(Index),
    Read(Place),
    /// A call that is declared `const`, and whose value depends on the thread.
    Thread,
    Apply(Operation, Vec<Expression>),
    Choose(Condition, Box<Expression>, Box<Expression>),
}

#[derive(Clone, Copy)]
pub enum Parameter {
    Size(usize),
    /// An array's stride in a dimension, or its length there if the language computes the strides.
    Dimension(usize, usize),
    Array(usize),
}

impl Kernel {
    /// Each is one word.
    pub fn parameters(&self) -> Vec<Parameter> {
        let mut parameters: Vec<_> = (0..SIZES).map(Parameter::Size).collect();
        for (at, array) in self.arrays.iter().enumerate() {
            if array.shape != Shape::Local && !matches!(array.role, Role::Section | Role::Errno) {
                parameters.extend(array.dims_with_argument(self.language).map(|dim| Parameter::Dimension(at, dim)));
                parameters.push(Parameter::Array(at));
            }
        }
        parameters
    }

    pub fn type_of(&self, place: &Place) -> Scalar {
        match place {
            Place::Variable(at) => self.variables[*at],
            Place::Element(element) => element.ty,
        }
    }
}

impl Array {
    pub fn new(element: Scalar, rank: usize, shape: Shape, role: Role) -> Self {
        let lengths = vec![1; rank];
        Self {
            element,
            rank,
            fields: 1,
            shape,
            role,
            is_restrict: false,
            is_checked: false,
            checks_tables: true,
            twin: None,
            lengths,
        }
    }

    pub fn dims_with_argument(&self, language: Language) -> std::ops::Range<usize> {
        match self.shape {
            _ if self.twin.is_some() => 0..0,
            Shape::Flat | Shape::Vector => 0..self.rank - 1,
            Shape::Strided => 0..self.rank,
            Shape::VariableLength => usize::from(language != Language::Fortran)..self.rank,
            _ => 0..0,
        }
    }
}

impl Shape {
    /// Whether the source multiplies subscripts by strides itself.
    pub fn is_linear(self) -> bool {
        matches!(self, Self::Flat | Self::Pitched | Self::Strided | Self::Vector)
    }

    pub fn has_tables(self) -> bool {
        matches!(self, Self::Rows | Self::Vectors)
    }

    pub fn knows_length(self) -> bool {
        matches!(self, Self::Vector | Self::Vectors)
    }

    pub fn allows_negative_subscripts(self) -> bool {
        matches!(self, Self::Flat | Self::Pitched | Self::Strided)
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

    pub fn reads_memory(&self) -> bool {
        self.terms.iter().any(|(atom, _)| matches!(atom, Atom::Load(..) | Atom::Length(..)))
    }
}

impl Element {
    /// The element that `Atom::Load` stands for.
    pub fn count(kernel: &Kernel, array: usize, name: Option<usize>) -> Self {
        let mut indices = vec![Index::default(); kernel.arrays[array].rank - 1];
        indices.push(name.map_or_else(Index::default, |name| Index::of(Atom::Name(name), 0)));
        let subscripts = indices.into_iter().map(Subscript::Index).collect();
        Self { array, subscripts, field: 0, ty: kernel.arrays[array].element }
    }
}

impl Expression {
    /// 1 where the condition holds, and else 0.
    pub fn flag(condition: &Condition) -> Self {
        Self::Choose(condition.clone(), Self::Constant(1).into(), Self::Constant(0).into())
    }

    pub fn read(element: Element) -> Self {
        Self::Read(Place::Element(element))
    }

    fn reads_variables(&self) -> bool {
        match self {
            Self::Constant(_) | Self::Hundredths(_) | Self::Index(_) | Self::Thread => false,
            Self::Read(place) => place.names_variables(),
            Self::Apply(_, operands) => operands.iter().any(Self::reads_variables),
            Self::Choose(condition, then, otherwise) => {
                condition.reads_variables() || then.reads_variables() || otherwise.reads_variables()
            }
        }
    }
}

impl Place {
    fn names_variables(&self) -> bool {
        let Self::Element(element) = self else { return true };
        element.subscripts.iter().any(|each| match each {
            Subscript::Index(_) => false,
            Subscript::Kept(_) => true,
            Subscript::Masked(data, _) => data.reads_variables(),
            Subscript::Chosen(condition, _) => Expression::flag(condition).reads_variables(),
        })
    }
}

impl Condition {
    fn reads_variables(&self) -> bool {
        matches!(self, Self::Data(_, left, _, right) if left.reads_variables() || right.reads_variables())
    }
}

impl Loop {
    /// The pragma that it wishes for, if the loop has the form that the pragma demands.
    pub fn pragma(&self) -> Option<Pragma> {
        self.wish.filter(|&pragma| match pragma {
            Pragma::Simd => self.simd_sums().is_some(),
            Pragma::Vectorize => !self.body.iter().any(|each| matches!(each, Statement::For(_) | Statement::Call(..))),
            _ => true,
        })
    }

    /// The variables of its reduction clause, unless OpenMP forbids the loop.
    pub fn simd_sums(&self) -> Option<Vec<usize>> {
        fn gather(block: &[Statement], sums: &mut Vec<usize>) -> bool {
            block.iter().all(|statement| match statement {
                Statement::Assign(Place::Variable(at), Some(Operation::Add), _, value) => {
                    sums.extend((!sums.contains(at)).then_some(*at));
                    !value.reads_variables()
                }
                Statement::Assign(place, _, _, value) => !place.names_variables() && !value.reads_variables(),
                Statement::If(condition, then, otherwise) => {
                    !condition.reads_variables() && gather(then, sums) && gather(otherwise, sums)
                }
                _ => false,
            })
        }
        let mut sums = Vec::new();
        let is_canonical = !self.counts_down && !self.upper.iter().any(Index::reads_memory);
        (is_canonical && gather(&self.body, &mut sums)).then_some(sums)
    }
}
