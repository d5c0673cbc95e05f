//! Nests whose subscripts multiply or divide by run-time values: rings, groups and strided windows.

use super::Generator;
use crate::nest::*;
use crate::operation::Operation::*;
use crate::scalar::Scalar;

fn name(name: usize) -> Index {
    Index::of(Atom::Name(name), 0)
}

fn sum(terms: &[(Atom, i64)], constant: i64) -> Index {
    Index { terms: terms.to_vec(), constant }
}

impl Generator<'_> {
    pub(super) fn divided_nest(&mut self) -> Statement {
        let ty = self.kernel.arrays[self.visible[0]].element;
        match self.random.below(5) {
            0 => self.ring(ty),
            3 => self.sliding_ring(ty),
            1 => self.groups(),
            2 => self.clamped_windows(ty),
            _ => self.windows(ty),
        }
    }

    fn add_product(&mut self, total: Place, ty: Scalar, factors: [Place; 2]) -> Statement {
        let product = Expression::Apply(self.operation(ty, &[Multiply]), factors.map(Expression::Read).into());
        Statement::Assign(total, Some(self.operation(ty, &[Add])), ty, product)
    }

    /// A filter over a ring, which it goes round either way. Its taps may reach past a whole turn.
    fn ring(&mut self, element: Scalar) -> Statement {
        let [ring, input, taps, output] = [(); 4].map(|()| self.new_list(element));
        let length = if self.random.chance(70) {
            Index::of(Atom::Size(1), 0)
        } else {
            Index::constant(self.random.pick(&[8, 19]))
        };
        let (ty, direction) = (element.arithmetic(), self.random.pick(&[1, 1, -1]));
        let reach = if self.random.chance(70) { length.clone() } else { Index::of(Atom::Size(2), 0) };
        self.upto(Index::of(Atom::Size(0), 0), |generator, i| {
            let mut head =
                sum(&[(Atom::Size(if direction > 0 { 2 } else { 0 }), 1), (Atom::Name(i), direction)], length.constant);
            head.terms.extend(&length.terms);
            let mut block = Vec::new();
            let cell = generator.bind(&mut block, Remainder, head.clone(), length.clone());
            let write = Statement::Assign(ring(Index::of(cell, 0)), None, ty, Expression::Read(input(name(i))));
            let is_late = generator.random.chance(25);
            let filter = generator.upto(reach, |generator, k| {
                let is_oldest_first = generator.random.chance(30) && direction > 0;
                head.terms.push((Atom::Name(k), if is_oldest_first { 1 } else { -direction }));
                let shift = direction * (i64::from(is_oldest_first) - i64::from(is_late));
                let mut block = Vec::new();
                let cell = generator.bind(&mut block, Remainder, head.plus(shift), length);
                block.push(generator.add_product(output(name(i)), ty, [taps(name(k)), ring(Index::of(cell, 0))]));
                block
            });
            block.extend(if is_late { [filter, write] } else { [write, filter] });
            block
        })
    }

    /// The same with an inner loop that slides along with the outer one. At times it reaches past a turn, or ahead.
    fn sliding_ring(&mut self, element: Scalar) -> Statement {
        let [ring, input, taps, output] = [(); 4].map(|()| self.new_list(element));
        let (ty, length) = (element.arithmetic(), self.random.pick(&[16, 32, 32, 64]));
        let (wrap, by) = match self.kernel.language.is_c_family() && self.random.chance(50) {
            true => (And, self.random.pick(&[Index::constant(length - 1), Index::of(Atom::Size(1), -1)])),
            false => (Remainder, self.random.pick(&[Index::constant(length), Index::of(Atom::Size(1), 0)])),
        };
        let (lead, mut block) = (self.random.pick(&[1, 1, 1, 0, 2]), Vec::new());
        let limit = by.plus(self.random.pick(&[0, 0, 0, 2]));
        let reach = self.bind(&mut block, Least, Index::of(Atom::Size(2), 0), limit);
        let times = vec![sum(&[(reach, 1), (Atom::Size(0), 1)], 0)];
        let nest = self.within([vec![Index::of(reach, 0)], times], |generator, i| {
            let mut block = Vec::new();
            let cell = generator.bind(&mut block, wrap, name(i), by.clone());
            block.push(Statement::Assign(ring(Index::of(cell, 0)), None, ty, Expression::Read(input(name(i)))));
            let window = [vec![sum(&[(Atom::Name(i), 1), (reach, -1)], lead)], vec![name(i).plus(lead)]];
            block.push(generator.within(window, |generator, j| {
                let (mut block, age) = (Vec::new(), sum(&[(Atom::Name(i), 1), (Atom::Name(j), -1)], lead - 1));
                let cell = generator.bind(&mut block, wrap, name(j), by);
                block.push(generator.add_product(output(name(i)), ty, [taps(age), ring(Index::of(cell, 0))]));
                block
            }));
            block
        });
        block.push(nest);
        Statement::If(Condition::Indices(Index::of(Atom::Size(2), 0), ">", Index::default()), block, Vec::new())
    }

    /// Sums of narrow products in groups, each scaled by the element that a division picks.
    fn groups(&mut self) -> Statement {
        let is_fortran = self.kernel.language == crate::language::Language::Fortran;
        let code =
            if is_fortran { Scalar::I32 } else { self.random.pick(&[Scalar::I8, Scalar::I8, Scalar::U8, Scalar::I16]) };
        let ([weights, input], [scales, output]) =
            ([code; 2].map(|ty| self.new_list(ty)), [Scalar::F32; 2].map(|ty| self.new_list(ty)));
        self.kernel.variables.push(Scalar::I32);
        let (dot, mut block) = (Place::Variable(self.kernel.variables.len() - 1), Vec::new());
        // Only multiples of 32 reach the new code where the sizes of groups are not known.
        let rest = self.bind(&mut block, Remainder, Index::of(Atom::Size(2), 0), Index::constant(3));
        let blocks = sum(&[(rest, self.random.pick(&[32, 32, 16]))], 32);
        let size = Index::of(self.bind(&mut block, Least, blocks, Index::constant(96)), 0);
        let groups = Index::of(self.bind(&mut block, Least, Index::of(Atom::Size(1), 0), Index::constant(3)), 0);
        let row = self.bind(&mut block, Multiply, groups.clone(), size.clone());
        let row = Index::of(row, self.random.pick(&[0, 0, 0, 5]));
        let nest = self.upto(Index::of(Atom::Size(0), 0), |generator, r| {
            vec![generator.upto(groups, |generator, g| {
                let mut block = vec![Statement::Assign(dot.clone(), None, Scalar::U32, Expression::Constant(0))];
                let start = generator.bind(&mut block, Multiply, name(r), row);
                let column = generator.bind(&mut block, Multiply, name(g), size.clone());
                let group = generator.bind(&mut block, Divide, sum(&[(start, 1), (column, 1)], 0), size.clone());
                block.push(generator.upto(size, |generator, e| {
                    let terms = [(start, 1), (column, 1), (Atom::Name(e), 1)];
                    vec![generator.add_product(
                        dot.clone(),
                        Scalar::U32,
                        [weights(sum(&terms, 0)), input(sum(&terms[1..], 0))],
                    )]
                }));
                block.push(generator.add_product(output(name(r)), Scalar::F32, [dot, scales(Index::of(group, 0))]));
                block
            })]
        });
        block.push(nest);
        Statement::If(Condition::Indices(Index::of(Atom::Size(2), 0), ">=", Index::default()), block, Vec::new())
    }

    /// Windows with a run-time stride whose loops are clamped to their row, or that have a dilation and no borders.
    fn clamped_windows(&mut self, element: Scalar) -> Statement {
        let [input, taps, output] = [(); 3].map(|()| self.new_list(element));
        let (ty, mut block, margin) = (element.arithmetic(), Vec::new(), self.random.between(0, 3));
        let [stride, dilation] = [(2, 3), (1, 2)].map(|(size, most)| {
            let rest = self.bind(&mut block, Remainder, Index::of(Atom::Size(size), 0), Index::constant(most + 1));
            Index::of(self.bind(&mut block, Greatest, Index::of(rest, 0), Index::constant(1)), 0)
        });
        let nest = self.upto(Index::of(Atom::Size(0), 0), |generator, x| {
            let mut block = Vec::new();
            let start = generator.bind(&mut block, Multiply, name(x), stride);
            let width = Index::of(Atom::Size(1), 0);
            let (first, end) = (Index::of(start, -margin), sum(&[(start, 1), (Atom::Size(1), 1)], -margin));
            let limits = [vec![first, Index::default()], vec![end, Index::of(Atom::Size(2), 0)]];
            block.push(match generator.random.chance(65) {
                true => generator.within(limits, |generator, at| {
                    vec![generator.add_product(output(name(x)), ty, [input(name(at)), input(name(at))])]
                }),
                false => generator.upto(width, |generator, k| {
                    let mut block = Vec::new();
                    let at = sum(&[(start, 1), (generator.bind(&mut block, Multiply, name(k), dilation), 1)], 0);
                    block.push(generator.add_product(output(name(x)), ty, [taps(name(k)), input(at)]));
                    block
                }),
            });
            block
        });
        block.push(nest);
        Statement::If(Condition::Indices(Index::of(Atom::Size(2), 0), ">=", Index::default()), block, Vec::new())
    }

    /// Windows with a run-time stride, or over elements with a run-time pitch, whose taps before the start get another value.
    fn windows(&mut self, element: Scalar) -> Statement {
        let [input, taps, output] = [(); 3].map(|()| self.new_list(element));
        let (ty, mut block, is_pitch) = (element.arithmetic(), Vec::new(), self.random.chance(40));
        let factor = Index::of(self.bind(&mut block, Remainder, Index::of(Atom::Size(2), 0), Index::constant(4)), 0);
        let factor = Index::of(self.bind(&mut block, Greatest, factor, Index::constant(1)), 0);
        let nest = self.upto(Index::of(Atom::Size(0), 0), |generator, x| {
            vec![generator.upto(Index::of(Atom::Size(1), 0), |generator, k| {
                let mut block = Vec::new();
                let start = generator.bind(
                    &mut block,
                    Multiply,
                    name(x),
                    if is_pitch { Index::constant(1) } else { factor.clone() },
                );
                let (at, margin) = (sum(&[(start, 1), (Atom::Name(k), 1)], 0), generator.random.between(1, 3));
                let place = generator.bind(
                    &mut block,
                    Multiply,
                    at.clone(),
                    if is_pitch { factor } else { Index::constant(1) },
                );
                let inside = generator.add_product(output(name(x)), ty, [taps(name(k)), input(Index::of(place, 0))]);
                let outside = generator.add_product(output(name(x)), ty, [taps(name(k)), taps(name(k))]);
                block.push(Statement::If(
                    Condition::Indices(at, ">=", Index::constant(margin)),
                    vec![inside],
                    vec![outside],
                ));
                block
            })]
        });
        block.push(nest);
        Statement::If(Condition::Indices(Index::of(Atom::Size(2), 0), ">=", Index::default()), block, Vec::new())
    }
}
