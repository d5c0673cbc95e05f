//! An innermost loop that combines each element of one row with that of another, and the code that takes its place.

use super::formula::{Formula, Operation, Term};
use super::ledger::{Field, Ledger, Table};
use super::paces::{Exit, First, Paces, blocks_in_order};
use super::routines::Routines;
use crate::llvm::{Block, Loop, Opcode, Value};
use crate::plain::Intrinsic;
use crate::scaffold::control::{Slot, When};

const MOST_FACTORS: usize = 2;
const DEEPEST_TERM: usize = 3;

/// Its blocks form one chain, and all but its store and what it reads of the two rows is paced.
pub struct Update {
    pub paces: Paces,
    blocks: Vec<Block>,
    /// The latch's, and where it leads. The other exits are checks that should not fire.
    pub end: Exit,
    pub after: Block,
    /// The pointers into the two rows.
    pub row: Value,
    pub pivot: Value,
    factors: Vec<Value>,
    pub formula: Formula,
}

/// Notes to the optimizer, which new code does without.
pub fn is_note(instruction: Value) -> bool {
    instruction.calls(Intrinsic::Assume) || instruction.calls(Intrinsic::NoAliasScope)
}

struct Reading<'a> {
    paces: &'a Paces,
    row: Value,
    pivot: Option<Value>,
    factors: Vec<Value>,
    members: Vec<Value>,
}

impl Reading<'_> {
    fn term(&mut self, value: Value, depth: usize) -> Option<Term> {
        if value.is_constant() {
            return Some(Term::Constant(value));
        }
        if self.paces.pace(value) == Some(0) {
            self.factors.extend((!self.factors.contains(&value)).then_some(value));
            return self.factors.iter().position(|&factor| factor == value).map(Term::Factor);
        }
        self.members.push(value);
        if value.is(Opcode::LLVMLoad) {
            let pointer = value.operand(0);
            let mut is_pivot = || *self.pivot.get_or_insert(pointer) == pointer;
            return if pointer == self.row { Some(Term::Old) } else { is_pivot().then_some(Term::Pivot) };
        }
        let (operation, depth) = (Operation::of(value)?, depth.checked_sub(1)?);
        let terms = value.operands().into_iter().map(|operand| self.term(operand, depth)).collect::<Option<_>>()?;
        Some(Term::Computed(operation, value.fast_math(), terms))
    }
}

impl Update {
    pub fn of(of: Loop) -> Option<Self> {
        let (paces, blocks, latch) = (Paces::new(of, true), blocks_in_order(of), of.latch()?);
        let (end, after) = (paces.exit(latch)?, latch.successors().into_iter().find(|&next| !of.contains(next))?);
        let is_link = |block: &Block| block.successors().len() == 1 || paces.exit(*block).is_some();
        let all: Vec<_> = blocks.iter().flat_map(|block| block.instructions()).collect();
        let at = all.iter().position(|it| it.is(Opcode::LLVMStore)).filter(|_| blocks.iter().all(is_link))?;
        let (store, element) = (all[at], all[at].operand(0).ty());
        let bytes = element.bits().filter(|bits| [32, 64].contains(bits) && !element.is_pointer())? / 8;

        let row = store.operand(1);
        let mut reading = Reading { paces: &paces, row, pivot: None, factors: Vec::new(), members: vec![store] };
        let result = reading.term(store.operand(0), DEEPEST_TERM)?;
        let Reading { pivot, factors, members, .. } = reading;
        let pivot = pivot.filter(|&pivot| paces.pace(pivot) == paces.pace(row))?;
        let is_known = |&it: &Value| {
            let is_test = || blocks.iter().any(|block| block.condition() == Some(it) || block.terminator() == it);
            let is_assumed = || it.is(Opcode::LLVMICmp) && it.users().into_iter().all(is_note);
            members.contains(&it) || paces.pace(it).is_some() || is_test() || is_note(it) || is_assumed()
        };
        // The first iteration is run ahead up to its store, which must not change what that reads.
        let reads_early = all[at..].iter().all(|it| !it.is(Opcode::LLVMLoad));
        let is_kept = |user: Value| of.defines(user) || user.is(Opcode::LLVMPHI) && user.block() != Some(after);
        let is_update = paces.pace(row)?.abs() == i64::from(bytes)
            && (1..=MOST_FACTORS).contains(&factors.len())
            && all.iter().all(is_known)
            && reads_early
            && all.iter().flat_map(|it| it.users()).all(is_kept);
        let formula = Formula { element, factors: factors.len(), result };
        is_update.then_some(Self { paces, blocks, end, after, row, pivot, factors, formula })
    }

    /// Does the update, as far as it is due, and goes on in the builder's block. Or else stops, and goes to `otherwise`.
    pub(super) fn emit(
        &self,
        ledger: &Ledger,
        routines: &Routines,
        outside: &dyn Fn(Value) -> Value,
        otherwise: Block,
    ) {
        let builder = ledger.builder;
        let (mut first, unusual) =
            (First::new(&self.paces, builder, outside), builder.function().add_block(c"unusual"));
        let (mut loads, mut checks) = (Vec::new(), Vec::new());
        for &block in &self.blocks {
            for value in block.instructions().into_iter().filter(|&value| self.paces.pace(value).is_some()) {
                if value.is(Opcode::LLVMLoad) {
                    let bytes = i64::from(value.ty().bits().expect("it is paced").div_ceil(8));
                    loads.push((first.get(value.operand(0)), bytes));
                    routines.reach(ledger, first.get(value.operand(0)), bytes, false);
                }
                first.get(value);
            }
            if let Some(check) = self.paces.exit(block).filter(|_| Some(block) != self.paces.of.latch()) {
                builder.expect(first.stays(check), unusual);
                checks.push(check);
            }
        }

        let (passes, is_counted) = first.passes(self.end);
        let bytes = builder.mul(builder.add(passes, builder.index(1)), builder.index(self.formula.bytes()));
        let [row, pivot] = [self.row, self.pivot].map(|pointer| first.lowest(pointer, passes));
        let mut needs = vec![is_counted, first.stays_linear(passes)];
        needs.extend(checks.into_iter().map(|check| first.outlasts(check, passes)));
        let end = builder.offset(row, bytes);
        needs.extend(
            loads.into_iter().map(|(at, size)| builder.not(ledger.meets(builder.address(end), bytes, at, size))),
        );
        builder.expect(builder.all(needs), unusual);

        let (number, is_next) = ledger.expected_row(end, pivot, bytes);
        let number = Slot::new(builder, number);
        let is_new = When::rarely(builder, builder.not(is_next));
        number.set(builder, routines.admit(ledger, end, pivot, bytes));
        builder.expect(builder.at_most(builder.index(0), number.get(builder)), otherwise);
        is_new.end(builder);

        let (number, steps) = (number.get(builder), ledger.get(Field::Steps));
        let factors: Vec<_> = self.factors.iter().map(|&factor| first.get(factor)).collect();
        let noted = ledger.layout.factors_at(builder, ledger.factors(number), builder.sub(steps, builder.index(1)));
        factors.iter().zip(noted).for_each(|(&factor, place)| _ = builder.store(factor, place, 4));
        ledger.set_entry(Table::Until, number, steps);
        let head = builder.sub(bytes, ledger.get(Field::Width));
        self.formula.emit_along(builder, (row, head), ledger.layout.head_lanes, |old, offset| {
            self.formula.emit(builder, old, builder.load(old.ty(), builder.offset(pivot, offset), 1), &factors)
        });

        let done = builder.block();
        builder.move_to(unusual);
        routines.stop(ledger);
        builder.jump(otherwise);
        builder.move_to(done);
    }
}
