//! Makes random kernels. Most are tame enough to be reordered, with a few awkward features each.

use crate::nest::*;
use crate::random::Random;

const DEEPEST_NEST: usize = 4;
const COMPARISONS: &[&str] = &["<", "<=", ">", ">=", "==", "!="];
const ARITHMETIC: &[&str] = &["$0 + $1", "$0 + $1", "$0 - $1", "$0 * $1", "$0 * $1"];
const EXTREMA: &[&str] = &["($s)$0 < ($s)$1 ? $0 : $1", "$0 > $1 ? $0 : $1"];
const REAL_OPERATIONS: &[&str] =
    &["$0 / (ABS($1) + 1)", "ABS($0)", "-$0", "SQRT(ABS($0))", "SQRT($0 + 1)", "$0 * $1 + $0"];
const INTEGER_OPERATIONS: &[&str] = &[
    "$0 ^ $1",
    "$0 & $1",
    "$0 | $1",
    "$0 >> 3",
    "($t)(($s)$0 >> 2)",
    "$0 << ($1 & 7)",
    "$0 / 3",
    "$0 % ($1 | 1)",
    "($1 & 3) ? $0 / ($1 & 3) : $0",
];

struct Generator<'a> {
    random: &'a mut Random,
    kernel: Kernel,
    /// The counters of the loops around the current place.
    counters: Vec<usize>,
    loop_count: usize,
    /// Scales the chance of every awkward feature, in percent.
    wildness: usize,
    depth: usize,
}

pub fn kernel(random: &mut Random) -> Kernel {
    use Scalar::*;
    let size_type = random.pick(&[I32, I32, I32, I64, I64, U64, U32]);
    let kernel = Kernel {
        size_type,
        takes_struct: random.chance(15),
        arrays: Vec::new(),
        variables: Vec::new(),
        body: Vec::new(),
    };
    let (wildness, depth) =
        (random.pick(&[0, 20, 50, 50, 100, 100, 200]), random.pick(&[1, 2, 2, 2, 3, 3, 3, DEEPEST_NEST]));
    let mut generator = Generator { random, kernel, counters: Vec::new(), loop_count: 0, wildness, depth };
    generator.declare();
    let mut body: Vec<_> =
        (0..generator.random.pick(&[1, 1, 1, 1, 1, 1, 1, 2, 2, 3])).map(|_| generator.for_loop()).collect();
    for variable in 0..generator.kernel.variables.len() {
        if generator.rarely(40) {
            body.push(generator.hand_out(variable));
        }
    }
    Kernel { body, ..generator.kernel }
}

impl Generator<'_> {
    fn rarely(&mut self, percent: usize) -> bool {
        self.random.chance(percent * self.wildness / 100)
    }

    fn declare(&mut self) {
        use Scalar::*;
        let all = [F64, F64, F64, F32, F32, F32, U32, I32, I32, U64, I16, U16, U8, I8];
        let shapes =
            [Shape::Flat, Shape::Flat, Shape::Flat, Shape::Fixed, Shape::VariableLength, Shape::Rows, Shape::Strided];
        let (usual_type, usual_shape, is_restrict) =
            (self.random.pick(&all), self.random.pick(&shapes), self.random.chance(20));
        for at in 0..self.random.between(2, 5) as usize {
            let element = if self.rarely(20) { self.random.pick(&all) } else { usual_type };
            let rank = self.random.pick(&[1, 2, 2, 2, 2, 3]).min(self.depth + 1);
            let shape = match if self.rarely(20) { self.random.pick(&shapes) } else { usual_shape } {
                _ if at > 0 && rank == 1 && self.rarely(20) => Shape::Local,
                Shape::VariableLength if self.kernel.takes_struct => Shape::Flat,
                shape => shape,
            };
            let fields = if self.rarely(10) { self.random.between(2, 4) as usize } else { 1 };
            self.kernel.arrays.push(Array { element, rank, fields, shape, is_restrict, twin: None });
        }
        if self.rarely(12) {
            self.kernel.arrays[0].is_restrict = false;
            self.kernel.arrays[1] = Array { twin: Some(0), ..self.kernel.arrays[0].clone() };
        }
        for _ in 0..self.random.between(1, 3) {
            let ty = if self.rarely(25) { self.random.pick(&all) } else { usual_type };
            self.kernel.variables.push(ty);
        }
    }

    /// Stores a variable's last value where the driver sees it.
    fn hand_out(&mut self, variable: usize) -> Statement {
        let element = self.kernel.variables[variable];
        let array = self.kernel.arrays.len();
        self.kernel.arrays.push(Array {
            element,
            rank: 1,
            fields: 1,
            shape: Shape::Flat,
            is_restrict: false,
            twin: None,
        });
        let place = Place::Element { array, subscripts: vec![Subscript::Index(Index::constant(0))], field: 0 };
        Statement::Assign(place, "=", element.arithmetic(), Expression::Read(Place::Variable(variable)))
    }

    fn size(&mut self) -> Atom {
        Atom::Size(self.random.below(SIZES))
    }

    fn counter(&mut self) -> usize {
        self.random.pick(&self.counters)
    }

    fn bound(&mut self, is_upper: bool) -> Index {
        let shift = if self.random.chance(30) { self.random.between(1, 2) } else { 0 };
        if !self.counters.is_empty() && self.random.chance(15) {
            let mut bound = Index::of(Atom::Counter(self.counter()), shift);
            match self.rarely(25).then(|| self.random.below(4)) {
                Some(0) => bound.terms[0].1 = 2,
                Some(1) => bound.terms[0].0 = Atom::Quotient(self.counter(), 2),
                Some(2) => bound.terms = vec![(self.size(), 1), (Atom::Counter(self.counter()), -1)],
                Some(_) => bound.constant = self.random.between(-3, 9),
                None => {}
            }
            return bound;
        }
        match is_upper {
            true if self.random.chance(10) => Index::constant(self.random.pick(&[2, 3, 4, 5, 16, 19, 33])),
            true => Index::of(self.size(), -shift),
            false if self.rarely(5) => Index::of(self.size(), -self.random.between(0, 20)),
            false => Index::constant(shift),
        }
    }

    fn for_loop(&mut self) -> Statement {
        use Scalar::*;
        let [lower, upper] = [false, true].map(|is_upper| {
            let count = if self.rarely(6) { 2 } else { 1 };
            (0..count).map(|_| self.bound(is_upper)).collect()
        });
        let size_type = self.kernel.size_type;
        let is_odd = !size_type.is_unsigned() && self.rarely(12);
        let ty = if is_odd { self.random.pick(&[I32, I64, I64, I16, U16, U8, I8]) } else { size_type };
        let counts_down = self.rarely(15);
        let step = if self.rarely(10) && !(counts_down && ty.is_unsigned()) { self.random.between(2, 4) } else { 1 };
        let counter = self.loop_count;
        self.loop_count += 1;
        self.counters.push(counter);
        let mut body = self.block();
        if self.counters.len() == 1 && self.depth > 1 && self.kernel.arrays[1].twin.is_some() {
            body.push(Statement::Swap(1));
        }
        self.counters.pop();
        Statement::For(Loop {
            counter,
            ty,
            lower,
            upper,
            step,
            counts_down,
            is_inclusive: self.random.chance(20),
            body,
        })
    }

    fn block(&mut self) -> Vec<Statement> {
        let mut block = Vec::new();
        if self.rarely(6) {
            let comparison = Comparison(
                Index::of(Atom::Counter(self.counter()), 0),
                ">=",
                Index::of(self.size(), self.random.pick(&[0, 40])),
            );
            block.push(Statement::Leave(comparison, self.random.pick(&[Exit::Continue, Exit::Break, Exit::Return])));
        }
        if self.counters.len() == self.depth {
            block.extend((0..self.random.pick(&[1, 1, 1, 2, 2, 3])).map(|_| self.simple_statement()));
            return block;
        }
        if self.counters.len() + 1 == self.depth && self.random.chance(25) {
            block.extend(self.accumulation());
            return block;
        }
        for _ in 0..self.random.pick(&[1, 1, 1, 1, 2]) {
            if self.random.chance(20) {
                block.push(self.simple_statement());
            }
            let inner = self.for_loop();
            block.push(if self.rarely(5) { Statement::If(self.condition(), vec![inner], Vec::new()) } else { inner });
        }
        if self.random.chance(15) {
            block.push(self.simple_statement());
        }
        block
    }

    /// Starts a variable, folds a loop into it, and stores it.
    fn accumulation(&mut self) -> Vec<Statement> {
        let variable = self.random.below(self.kernel.variables.len());
        let (place, ty) = (Place::Variable(variable), self.kernel.variables[variable].arithmetic());
        let start = Statement::Assign(place.clone(), "=", ty, self.expression(ty, 0));
        let Statement::For(mut inner) = self.for_loop() else { unreachable!("it is a loop") };
        if self.random.chance(70) {
            inner.body.clear();
        }
        self.counters.push(inner.counter);
        let term = self.expression(ty, 1);
        inner.body.push(match self.random.chance(20) {
            true => {
                let extremum =
                    Expression::Apply(self.random.pick(EXTREMA), vec![term, Expression::Read(place.clone())]);
                Statement::Assign(place.clone(), "=", ty, extremum)
            }
            false => Statement::Assign(place.clone(), "+=", ty, term),
        });
        self.counters.pop();
        let targets = self.arrays_where(|element| element.is_real() || !ty.is_real());
        let end = (!targets.is_empty()).then(|| {
            let array = self.random.pick(&targets);
            Statement::Assign(self.element(array), self.random.pick(&["=", "+="]), ty, Expression::Read(place))
        });
        [start, Statement::For(inner)].into_iter().chain(end).collect()
    }

    fn simple_statement(&mut self) -> Statement {
        if self.rarely(15) {
            let otherwise = if self.random.chance(40) { vec![self.assignment()] } else { Vec::new() };
            return Statement::If(self.condition(), vec![self.assignment()], otherwise);
        }
        self.assignment()
    }

    fn assignment(&mut self) -> Statement {
        let (place, target) = if self.rarely(18) {
            let variable = self.random.below(self.kernel.variables.len());
            (Place::Variable(variable), self.kernel.variables[variable])
        } else {
            // Early arrays are mostly written, and late ones mostly read.
            let count = self.kernel.arrays.len();
            let array = self.random.below(count).min(self.random.below(count));
            (self.element(array), self.kernel.arrays[array].element)
        };
        let operator = match self.rarely(15) {
            true if target.is_real() => self.random.pick(&["-=", "*="]),
            true => self.random.pick(&["-=", "*=", "^=", "|="]),
            false => self.random.pick(&["=", "+="]),
        };
        let ty = if target.is_real() && self.rarely(10) { Scalar::F64 } else { target.arithmetic() };
        let depth = self.random.pick(&[0, 1, 1, 1, 2, 2]);
        Statement::Assign(place, operator, ty, self.expression(ty, depth))
    }

    fn condition(&mut self) -> Condition {
        let operator = self.random.pick(COMPARISONS);
        if self.random.chance(40) {
            let ty = self.random.pick(&self.kernel.arrays).element.arithmetic();
            let [left, right] = [0; 2].map(|depth| Box::new(self.expression(ty, depth)));
            return Condition::Data(ty, left, self.random.pick(&COMPARISONS[..4]), right);
        }
        let mut left = Index::of(Atom::Counter(self.counter()), 0);
        let right = match self.random.below(6) {
            0 => Index::constant(self.random.between(0, 5)),
            1 => Index::of(self.size(), -self.random.between(0, 2)),
            2 => {
                left = Index::of(Atom::Remainder(self.counter(), self.random.between(2, 4)), 0);
                Index::constant(self.random.between(0, 1))
            }
            3 => {
                left.terms.push((Atom::Counter(self.counter()), 1));
                Index::of(self.size(), 0)
            }
            _ => Index::of(Atom::Counter(self.counter()), self.random.between(0, 2)),
        };
        Condition::Indices(Comparison(left, operator, right))
    }

    fn arrays_where(&self, test: impl Fn(Scalar) -> bool) -> Vec<usize> {
        (0..self.kernel.arrays.len()).filter(|&at| test(self.kernel.arrays[at].element)).collect()
    }

    fn element(&mut self, array: usize) -> Place {
        let Array { rank, fields, .. } = self.kernel.arrays[array];
        let mut counters = self.counters.clone();
        self.random.shuffle(&mut counters);
        counters.truncate(rank);
        if self.random.chance(60) {
            counters.sort();
        }
        let subscripts = (0..rank).map(|dim| self.subscript(counters.get(dim).copied(), dim + 1 == rank)).collect();
        Place::Element { array, subscripts, field: self.random.below(fields) }
    }

    fn subscript(&mut self, counter: Option<usize>, is_last: bool) -> Subscript {
        let shift = if self.random.chance(25) { self.random.pick(&[-1, -1, 1, 1, 2, -2, 3, -4, 8]) } else { 0 };
        let Some(counter) = counter else { return Subscript::Index(Index::constant(shift)) };
        let mut index = Index::of(Atom::Counter(counter), shift);
        match self.rarely(14).then(|| self.random.below(10)) {
            Some(0 | 1) => index.terms.push((Atom::Counter(self.counter()), self.random.pick(&[1, 1, -1]))),
            Some(2 | 3) => index.terms[0].1 = self.random.pick(&[2, 2, 3, 4, -1]),
            Some(4) => index.terms = vec![(self.size(), 1), (Atom::Counter(counter), -1)],
            Some(5) => index.terms.push((self.size(), 1)),
            Some(6) => index.terms[0].0 = Atom::Quotient(counter, self.random.between(2, 3)),
            Some(7) => index.terms[0].0 = Atom::Remainder(counter, self.random.between(2, 4)),
            Some(8) if is_last => return Subscript::Masked(self.expression(Scalar::U32, 0).into(), 15),
            Some(_) => index.terms.clear(),
            None => {}
        }
        Subscript::Index(index)
    }

    fn expression(&mut self, ty: Scalar, depth: usize) -> Expression {
        if depth == 0 {
            return self.leaf(ty);
        }
        let operand = |generator: &mut Self| {
            let depth = generator.random.below(depth);
            generator.expression(ty, depth)
        };
        let (first, second) = (self.expression(ty, depth - 1), operand(self));
        if self.rarely(8) {
            return Expression::Choose(self.condition(), first.into(), second.into());
        }
        let operations = match self.rarely(25) {
            true if self.random.chance(30) => EXTREMA,
            true if ty.is_real() => REAL_OPERATIONS,
            true => INTEGER_OPERATIONS,
            false => ARITHMETIC,
        };
        Expression::Apply(self.random.pick(operations), vec![first, second])
    }

    fn leaf(&mut self, ty: Scalar) -> Expression {
        let fits = |source: Scalar| ty.is_real() || !source.is_real();
        let (arrays, variable) = (self.arrays_where(fits), self.random.below(self.kernel.variables.len()));
        if self.rarely(12) && fits(self.kernel.variables[variable]) {
            return Expression::Read(Place::Variable(variable));
        }
        if self.rarely(8) {
            return Expression::Index(Index::of(Atom::Counter(self.counter()), self.random.between(0, 3)));
        }
        if arrays.is_empty() || self.random.chance(12) {
            return Expression::Constant(self.random.pick(&[0, 0, 1, 2, 3, 7]));
        }
        let array = self.random.pick(&arrays).max(self.random.pick(&arrays));
        Expression::Read(self.element(array))
    }
}
