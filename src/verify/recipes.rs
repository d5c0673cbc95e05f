//! Runs the blocks of a plan, lane by lane.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::control::Visitor;
use super::effects::Effects;
use super::memory::{Memory, Place};
use super::point::Point;
use super::value::{Function, Operation, Reals, Value, Void, bits_of, mix, signed};
use super::{ACCESS_WORK, Fault, Fuel, Stop};
use crate::plain::{Lanes, Scalar};
use crate::scop::ArrayId;
use crate::vectorize::{self, Block, Kind, Parallel, Pattern, Recipe, Role, Slot, Step, VSCALE, ValueId};

/// The blocks that have run in any sample, by their addresses.
#[derive(Default)]
pub struct Decoder {
    blocks: FxHashMap<usize, Rc<[Decoded]>>,
    slots: FxHashMap<(Slot, Scalar, Lanes), usize>,
    /// For each slot, its array if it is one lane of a register array. Threads get copies of only those.
    scalars: Vec<Option<ArrayId>>,
    pub reals: Reals,
}

struct Decoded {
    operation: Operation,
    bytes: i64,
    slot: usize,
    /// How many operands, from the first on, the result depends on.
    arity: usize,
}

pub struct Machine<'a, 'm> {
    pub decoder: &'a mut Decoder,
    pub memory: &'a mut Memory<'m>,
    pub fuel: &'a Fuel,
    pub seed: i64,
    pub state: State,
}

#[derive(Default)]
pub struct State {
    pub effects: Effects,
    /// Empty until it is written.
    slots: Vec<Vec<Value>>,
    /// The slots as they were before each open parallel loop.
    outer_slots: Vec<Vec<Vec<Value>>>,
    /// The lanes of the current block's recipes, end to end, and where each recipe's begin.
    values: Vec<Value>,
    starts: Vec<usize>,
    operands: Vec<Value>,
    /// The number of arbitrary choices so far.
    choices: i64,
}

impl Decoder {
    pub fn new(reals: Reals) -> Self {
        Self { reals, ..Self::default() }
    }

    fn slot(&mut self, slot: &Slot, ty: Scalar, lanes: Lanes) -> usize {
        *self.slots.entry((slot.clone(), ty, lanes)).or_insert_with(|| {
            let array = if let Slot::Register(array, _) = slot { Some(*array) } else { None };
            self.scalars.push(array.filter(|_| lanes == Lanes::ONE));
            self.scalars.len() - 1
        })
    }

    fn recipe(&mut self, recipe: &Recipe, block: &Block) -> Decoded {
        let first = recipe.operands.first().map(|&first| &block[first]);
        let from_bits = first.map_or(64, |first| bits_of(first.ty));
        let function = match &recipe.kind {
            Kind::Compute(op) | Kind::RareCall(op) => Function::of(op, from_bits, self.reals),
            Kind::Variant(_) => Function::Opaque { part: 0, sets_errno: false },
            Kind::Reduce(intrinsic) => Function::intrinsic(*intrinsic, self.reals),
            _ => Function::Resize,
        };
        let slot = match (&recipe.kind, first) {
            (Kind::Read(slot), _) => self.slot(slot, recipe.ty, recipe.lanes),
            (Kind::Write(slot), Some(value)) => self.slot(slot, value.ty, value.lanes),
            _ => 0,
        };
        let has_mask = matches!(recipe.kind, Kind::Variant(_) | Kind::RareCall(_))
            && recipe.operands.last().is_some_and(|&last| bits_of(block[last].ty) == 1);
        let (operation, arity) = (Operation { function, bits: bits_of(recipe.ty), from_bits }, recipe.operands.len());
        Decoded { operation, bytes: recipe.element_bytes(), slot, arity: arity - usize::from(has_mask) }
    }
}

impl State {
    /// A scalar stands for every lane.
    #[inline]
    fn lane(&self, of: ValueId, lane: usize) -> Value {
        match self.lanes(of) {
            [scalar] => *scalar,
            lanes => lanes.get(lane).copied().unwrap_or(Err(Void::Idle)),
        }
    }

    #[inline]
    fn lanes(&self, of: ValueId) -> &[Value] {
        &self.values[self.starts[of.0]..self.starts[of.0 + 1]]
    }

    /// A lane that decides whether code runs, or where.
    fn decisive(&self, of: ValueId, lane: usize) -> Result<i64, Fault> {
        self.lane(of, lane).map_err(Fault::Undecided)
    }

    fn read(&self, slot: usize, lane: usize) -> Value {
        self.slots.get(slot).and_then(|lanes| lanes.get(lane).copied()).unwrap_or(Err(Void::Unwritten))
    }
}

impl Visitor for Machine<'_, '_> {
    /// Without data, the first and the last iteration are enough to reach the ends of scratch.
    fn spacing(&self, count: i64, _: &[Step]) -> i64 {
        if self.memory.is_blank { count - 1 } else { 1 }
    }

    fn block(&mut self, block: &Block, point: &Point) -> Result<(), Stop> {
        if block.recipes.is_empty() {
            return Ok(());
        }
        let key = std::ptr::from_ref(block).addr();
        let decoded = self.decoder.blocks.get(&key).cloned().unwrap_or_else(|| {
            let decoded: Rc<[_]> = block.recipes.iter().map(|recipe| self.decoder.recipe(recipe, block)).collect();
            self.decoder.blocks.insert(key, decoded.clone());
            decoded
        });
        self.state.values.clear();
        self.state.starts.clear();
        self.state.starts.push(0);
        for (recipe, decoded) in block.recipes.iter().zip(&*decoded) {
            let scale = if recipe.lanes.scalable { point.get(VSCALE) as usize } else { 1 };
            let (start, count) = (self.state.values.len(), recipe.lanes.count as usize * scale);
            if recipe.when.map(|when| self.state.decisive(when, 0)).transpose()? != Some(0) {
                self.recipe(recipe, decoded, count, point)?;
            }
            // A recipe that did not run gives zeros.
            self.state.values.resize(start + count, Ok(0));
            self.state.starts.push(start + count);
        }
        self.fuel.spend((self.state.values.len() + block.recipes.len()) as u64)
    }

    fn fork(&mut self, _: &Parallel) {
        self.memory.fork();
        self.state.outer_slots.push(std::mem::take(&mut self.state.slots));
    }

    fn switch(&mut self, parallel: &Parallel, is_over: bool) {
        self.memory.switch(&parallel.private, is_over);
        let outer = self.state.outer_slots.last().into_iter().flatten().zip(&self.decoder.scalars);
        let is_seen =
            |scalar: &Option<ArrayId>| is_over || scalar.is_some_and(|array| !parallel.private.contains(&array));
        self.state.slots =
            outer.map(|(lanes, scalar)| if is_seen(scalar) { lanes.clone() } else { Vec::new() }).collect();
        self.state.outer_slots.pop_if(|_| is_over);
    }
}

impl Machine<'_, '_> {
    pub fn live_out(&mut self, variable: ArrayId, ty: Scalar) -> Value {
        self.state.read(self.decoder.slot(&Slot::Register(variable, Vec::new()), ty, Lanes::ONE), 0)
    }

    fn choice(&mut self) -> i64 {
        self.state.choices += 1;
        mix(self.seed, self.state.choices)
    }

    /// Pushes the `count` lanes of a recipe's result, if it has one.
    fn recipe(&mut self, recipe: &Recipe, decoded: &Decoded, count: usize, point: &Point) -> Result<(), Stop> {
        let (operands, bits) = (&recipe.operands[..], decoded.operation.bits);
        match &recipe.kind {
            Kind::Load(memory) | Kind::Store(memory) => return self.access(recipe, memory, decoded, count, point),
            Kind::Compute(_) | Kind::Variant(_) | Kind::RareCall(_) => {
                return (0..count).try_for_each(|lane| self.compute(operands, decoded, lane));
            }
            Kind::Prefetch(_) => return Ok(()),
            Kind::Write(_) => {
                let State { slots, values, starts, .. } = &mut self.state;
                slots.resize(slots.len().max(decoded.slot + 1), Vec::new());
                values[starts[operands[0].0]..starts[operands[0].0 + 1]].clone_into(&mut slots[decoded.slot]);
                return Ok(());
            }
            _ => {}
        }
        for lane in 0..count {
            let state = &self.state;
            let value = match &recipe.kind {
                Kind::Index(bound) => Ok(point.bound(bound)),
                Kind::Read(_) => state.read(decoded.slot, lane),
                Kind::Fence | Kind::Pin | Kind::Splat => state.lane(operands[0], lane),
                // The code behind it has to be right whatever earlier iterations did.
                Kind::Lately(_) => state.lane(operands[0], 0).map(|now| now | signed(self.choice(), 1)),
                Kind::Poison => Err(Void::Idle),
                Kind::Steps => Ok(signed(lane as i64, bits)),
                Kind::LanesBelow => state.lane(operands[0], 0).map(|end| -i64::from((lane as i64) < end)),
                Kind::Extract => state.lane(operands[1], 0).and_then(|at| state.lane(operands[0], at as usize)),
                Kind::Pack => state.lane(operands[lane], 0),
                Kind::Shuffle(picks) => picks[lane].map_or(Err(Void::Idle), |pick| {
                    let (pick, width) = (pick as usize, state.lanes(operands[0]).len());
                    operands.get(pick / width).map_or(Err(Void::Idle), |&from| state.lane(from, pick % width))
                }),
                Kind::Splice if lane == 0 => state.lane(operands[0], count - 1),
                Kind::Splice => state.lane(operands[1], lane - 1),
                Kind::Interleave => state.lane(operands[lane % operands.len()], lane / operands.len()),
                &Kind::Deinterleave { factor, member } => {
                    state.lane(operands[0], lane * factor as usize + member as usize)
                }
                // A start value comes first, if there is one. Only a partial sum has several lanes.
                Kind::Reduce(_) => {
                    let terms = operands.iter().flat_map(|&each| state.lanes(each).iter().skip(lane).step_by(count));
                    terms.copied().reduce(|a, b| decoded.operation.apply(&[a, b], 0)).unwrap_or(Err(Void::Idle))
                }
                Kind::Compute(_)
                | Kind::Variant(_)
                | Kind::RareCall(_)
                | Kind::Load(_)
                | Kind::Store(_)
                | Kind::Prefetch(_)
                | Kind::Write(_) => {
                    unreachable!("it has run above")
                }
            };
            self.state.values.push(value);
        }
        Ok(())
    }

    #[inline]
    fn compute(&mut self, operands: &[ValueId], decoded: &Decoded, lane: usize) -> Result<(), Stop> {
        let (operation, state) = (decoded.operation, &mut self.state);
        let mut value = Err(Void::Idle);
        if operands.get(decoded.arity).map(|&mask| state.decisive(mask, lane)).transpose()? != Some(0) {
            state.operands.clear();
            operands[..decoded.arity].iter().for_each(|&operand| state.operands.push(state.lane(operand, lane)));
            value = operation.apply(&state.operands, self.seed);
            state.effects.note(operation, &state.operands, value);
        }
        if value.is_err() && operation.function == Function::Freeze {
            value = Ok(signed(self.choice(), operation.bits));
        }
        self.state.values.push(value);
        Ok(())
    }

    fn access(
        &mut self,
        recipe: &Recipe,
        memory: &vectorize::Memory,
        &Decoded { operation, bytes, .. }: &Decoded,
        count: usize,
        point: &Point,
    ) -> Result<(), Stop> {
        self.fuel.spend(ACCESS_WORK / 2 * (count as u64 + 1))?;
        let pick = recipe.offset().filter(|_| memory.access.picks_row());
        let pick = pick.map_or(Ok(0), |pick| self.state.decisive(pick, 0))?;
        let first = self.memory.locate(&memory.access, (bytes, pick), point, false)?;
        let stride = match &memory.pattern {
            Pattern::Consecutive => bytes,
            Pattern::Reversed => -bytes,
            Pattern::Strided(stride) => point.affine(stride),
            Pattern::Rows => unreachable!("a refined block looks up rows one by one"),
        };
        let may_span_gaps = recipe.role == Some(Role::InterleaveGroup) && recipe.mask.is_none();
        let (state, offset) = (&mut self.state, recipe.offset().filter(|_| !memory.access.picks_row()));
        for lane in 0..count {
            let mut loaded = Ok(0);
            if recipe.mask.map(|mask| state.decisive(mask, lane)).transpose()? != Some(0) {
                let offset = offset.map_or(Ok(0), |offset| state.decisive(offset, lane))?;
                let address = first.address.wrapping_add(offset).wrapping_add(stride.wrapping_mul(lane as i64));
                if recipe.is_store() {
                    self.memory.store(Place { address, ..first }, state.lane(recipe.operands[0], lane))?;
                } else {
                    loaded = self.memory.load(Place { address, ..first }, operation.bits, may_span_gaps)?;
                }
            }
            state.values.push(loaded);
        }
        Ok(())
    }
}
