//! Line solves with a scratch band, and large bodies over records.

use super::Generator;
use super::stencils::size;
use crate::nest::*;
use crate::scalar::Scalar;

const GRID: usize = 0;
const INPUT: usize = 1;
const BAND: usize = 2;

impl Generator<'_> {
    /// Declares the arrays, and gives the function's body.
    pub(super) fn lines(&mut self) -> Vec<Statement> {
        let element = self.random.pick(&[Scalar::F32, Scalar::F64, Scalar::F64, Scalar::I32]);
        self.kernel.size_type = self.random.pick(&[Scalar::I32, Scalar::I64]);
        let list = self.list(element, Role::Data);
        let grid = |rank| Array { rank, lengths: vec![1; rank], ..list.clone() };
        let has_structs = self.kernel.language.is_c_family();
        match self.random.below(4) {
            0 | 1 => {
                let fields = if has_structs { self.random.pick(&[1, 1, 3]) } else { 1 };
                self.kernel.arrays = vec![grid(2), grid(2), Array { fields, ..list.clone() }];
                if self.random.chance(40) { self.alternating_solves() } else { self.line_solves() }
            }
            2 if has_structs => {
                let fields = self.random.pick(&[3, 5, 6, 7, 9, 12, 19]);
                self.kernel.arrays = vec![Array { fields, ..grid(2) }; 2];
                self.large_body(fields)
            }
            _ => {
                self.kernel.arrays = vec![grid(3); 2];
                let fields = self.random.pick(&[2, 3, 5]);
                self.large_body(fields)
            }
        }
    }

    fn place(&self, array: usize, at: Vec<Index>, field: usize) -> Element {
        let subscripts = at.into_iter().map(Subscript::Index).collect();
        Element { array, subscripts, field, ty: self.kernel.arrays[array].element }
    }

    fn is_positive(cell: Element) -> Condition {
        Condition::Data(cell.ty.arithmetic(), Expression::read(cell).into(), ">", Expression::Constant(0).into())
    }

    /// Time steps of solves in both directions, with one band or with a row of it for each line.
    fn alternating_solves(&mut self) -> Vec<Statement> {
        if self.random.chance(60) {
            self.kernel.arrays[BAND] = self.kernel.arrays[GRID].clone();
        }
        vec![self.over(Index::constant(0), vec![size(2, 0)], |this, _| {
            let sweep = |is_across: bool| {
                let lines = size(this.random.pick(&[1, 1, 0]), 0);
                this.over(Index::constant(0), vec![lines], |this, line| {
                    let at = |along| if is_across { vec![along, line.clone()] } else { vec![line.clone(), along] };
                    this.line_solve([GRID, INPUT, BAND], &at, Some(&line))
                })
            };
            [true, false].map(sweep).into()
        })]
    }

    /// Along rows or down columns, or along rows in a helper.
    fn line_solves(&mut self) -> Vec<Statement> {
        let is_helped = self.kernel.arrays[BAND].fields == 1 && self.random.chance(40);
        let is_across = self.random.chance(50);
        vec![self.over(Index::constant(0), vec![size(0, 0)], |this, line| {
            if !is_helped {
                let at = |along| if is_across { vec![along, line.clone()] } else { vec![line.clone(), along] };
                return this.line_solve([GRID, INPUT, BAND], &at, Some(&line));
            }
            let section = this.list(this.kernel.arrays[GRID].element, Role::Section);
            let sections = [0; 3].map(|_| this.add(section.clone()));
            let body = this.line_solve(sections, &|along| vec![along], None);
            this.kernel.helpers.push(Helper {
                is_kept_apart: true,
                sections: sections.into(),
                names: Vec::new(),
                body,
            });
            let prefix = |array| Vec::from_iter((array != BAND).then(|| line.clone()));
            vec![Statement::Call(0, [GRID, INPUT, BAND].map(|array| Section { array, prefix: prefix(array) }).into())]
        })]
    }

    /// At times a line reads more of the band than it has filled, fills less than the one before, or leaves it a value.
    fn line_solve(
        &mut self,
        [grid, input, band]: [usize; 3],
        at: &dyn Fn(Index) -> Vec<Index>,
        line: Option<&Index>,
    ) -> Vec<Statement> {
        let last = self.kernel.arrays[band].fields - 1;
        let row = line.filter(|_| self.kernel.arrays[band].rank == 2);
        let in_band = |along: Index| row.cloned().into_iter().chain([along]).collect();
        let ends = [Index::constant(0), size(1, -1)].map(|end| self.place(band, in_band(end), last));
        let mut body: Vec<_> = ends.iter().map(|end| self.set(end.clone(), Vec::new())).collect();
        body.retain(|_| self.random.chance(70));
        let first = line.filter(|_| self.random.chance(10)).cloned().unwrap_or(Index::constant(1));
        let end = self.random.pick(&[size(1, 0), size(1, -1), size(1, -1), size(2, 0)]);
        body.push(self.over(first, vec![end], |this, along| {
            let from = this.place(input, at(along.clone()), 0);
            let fill =
                (0..=last).map(|field| this.set(this.place(band, in_band(along.clone()), field), vec![from.clone()]));
            let fill = fill.collect();
            if this.random.chance(10) { vec![Statement::If(Self::is_positive(from), fill, Vec::new())] } else { fill }
        }));
        for back in [-1, 1] {
            let mut sweep =
                self.over(Index::constant((back < 0).into()), vec![size(1, -i64::from(back > 0))], |this, along| {
                    let [own, other] = [0, back].map(|shift| this.place(band, in_band(along.plus(shift)), last));
                    let [cell, neighbour] = [0, back].map(|shift| this.place(grid, at(along.plus(shift)), 0));
                    let factor = this.place(band, in_band(along), 0);
                    let update = this.random.chance(50).then(|| this.set(own.clone(), vec![own.clone(), other]));
                    update.into_iter().chain([this.set(cell.clone(), vec![cell, neighbour, own, factor])]).collect()
                });
            if let Statement::For(sweep) = &mut sweep {
                sweep.counts_down = back > 0;
            }
            body.push(sweep);
        }
        let left = self.place(grid, at(Index::constant(0)), 0);
        body.extend(self.random.chance(10).then(|| self.set(ends[0].clone(), vec![left])));
        body
    }

    /// Records are structs, or else the short rows of an array of rank 3.
    fn large_body(&mut self, fields: usize) -> Vec<Statement> {
        let (count, wild) = (fields.max(self.random.between(10, 16) as usize), self.random.pick(&[0, 0, 10, 30]));
        vec![self.over(Index::constant(0), vec![size(0, 0)], |this, row| {
            vec![this.over(Index::constant(1), vec![size(1, 0)], |this, column| {
                let cell = |this: &mut Self, array: usize, field: usize| {
                    let is_shifted = this.random.chance(if array == INPUT { 30 } else { wild });
                    let mut at =
                        vec![row.clone(), column.plus(if is_shifted { this.random.between(-1, 1) } else { 0 })];
                    let is_struct = this.kernel.arrays[array].fields > 1;
                    at.extend((!is_struct).then(|| Index::constant(field as i64)));
                    this.place(array, at, if is_struct { field } else { 0 })
                };
                let mut body = Vec::new();
                for number in 0..count {
                    let [written, read, other] =
                        [number % fields, this.random.below(fields), this.random.below(fields)];
                    let from = [cell(this, INPUT, written), cell(this, GRID, read)];
                    let from = from[..this.random.pick(&[0, 1, 1, 2, 2, 2])].to_vec();
                    let field = if this.random.chance(10) { other } else { written };
                    let to = cell(this, GRID, field);
                    let statement = this.set(to, from);
                    body.push(match this.random.chance(wild) {
                        true => Statement::If(Self::is_positive(cell(this, INPUT, other)), vec![statement], Vec::new()),
                        false => statement,
                    });
                }
                let is_open = this.random.chance(30).then(|| Self::is_positive(cell(this, INPUT, 0)));
                is_open.map_or_else(|| body.clone(), |test| vec![Statement::If(test, body.clone(), Vec::new())])
            })]
        })]
    }
}
