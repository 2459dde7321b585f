//! The code that counts: adds to a frame, adds to the buffer, and flushes from one to the other.
//!
//! Whatever branches is a small function of its own. So a site is straight-line code, and the
//! blocks of the original keep their shape.

use bbprof_counters::{CounterId, FunctionId, Slot};
use spirv::{Capability, FunctionControl, MemorySemantics, Op, Scope, StorageClass};

use super::{Context, Owner, Splice};
use crate::edit::words;
use crate::probe::hazards::Hazards;
use crate::{Features, Id};

/// A function that the splice adds when it is first needed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Helper {
    /// `(buffer, word, count)`: adds to a counter in the buffer.
    Add,
    /// `(frame, slot)`: adds 1 to a private counter.
    Bump,
    /// `(buffer) -> buffer`: this work-group's shard.
    Shard,
    /// `(buffer, word)`: records the launch in three counters, if this is its first work-item.
    Launch,
    /// `(buffer, word, position, work_items)`: the same, for a caller that has read the built-ins,
    /// since PoCL inlines every function that does. `position` is 0 in the first work-item.
    LaunchAt,
}

impl Splice<'_> {
    pub(super) fn call(&mut self, helper: Helper, arguments: &[u32]) -> Id {
        let types = self.types;
        let returns = if helper == Helper::Shard { types.buffer } else { types.void };
        let function = self.helpers.get(&helper).copied().unwrap_or_else(|| {
            let (name, parameters): (_, &[Id]) = match helper {
                Helper::LaunchAt => {
                    ("bbprof.launch_at", &[types.buffer, types.u32, self.size_type(), types.count])
                }
                Helper::Add => ("bbprof.add", &[types.buffer, types.u32, types.count]),
                Helper::Bump => ("bbprof.bump", &[types.frame, types.u32]),
                Helper::Shard => ("bbprof.shard", &[types.buffer]),
                Helper::Launch => ("bbprof.launch", &[types.buffer, types.u32]),
            };
            let id = self.out.fresh();
            self.out.name(id, name);
            let control = match helper {
                Helper::Add | Helper::LaunchAt if !self.options.is_for_gpu() => {
                    FunctionControl::DONT_INLINE
                }
                _ => FunctionControl::INLINE,
            };
            let (values, outer) = self.out.begin(id, control, returns, parameters);
            let mut result = None;
            match helper {
                Helper::Add => self.write_add(values[0], values[1], values[2]),
                Helper::Bump => self.write_bump(values[0], values[1]),
                Helper::Shard => result = Some(self.write_shard(values[0])),
                Helper::Launch => self.write_launch(values[0], values[1]),
                Helper::LaunchAt => {
                    let after = self.when_all_zero(&[values[2]]);
                    self.add_launch(values[0], values[1], values[3]);
                    self.out.join(after);
                }
            }
            self.out.end(result, outer);
            self.helpers.insert(helper, id);
            id
        });
        self.out.value(Op::FunctionCall, returns, &[&[function.0], arguments].concat())
    }

    pub(super) fn has(&self, feature: Features) -> bool {
        self.features.contains(feature)
    }

    pub(super) fn count_constant(&mut self, value: u32) -> Id {
        if self.has(Features::INT64) {
            return self.out.constant(Op::Constant, self.types.count, &[value, 0]);
        }
        let halves = [self.out.u32(value).0, self.out.u32(0).0];
        self.out.constant(Op::ConstantComposite, self.types.count, &halves)
    }

    fn halves(&mut self, count: Id) -> [Id; 2] {
        let u32 = self.types.u32;
        if !self.has(Features::INT64) {
            return [0u32, 1]
                .map(|half| self.out.value(Op::CompositeExtract, u32, words![count, half]));
        }
        let bits = self.count_constant(32);
        let upper = self.out.value(Op::ShiftRightLogical, self.types.count, words![count, bits]);
        [count, upper].map(|half| self.out.value(Op::UConvert, u32, words![half]))
    }

    /// `upper`, plus 1 if adding `addend` wrapped around to `sum`.
    fn carry_into(&mut self, upper: Id, sum: Id, addend: Id) -> Id {
        let wrapped = self.out.compare(Op::ULessThan, words![sum, addend]);
        let (one, zero) = (self.out.u32(1), self.out.u32(0));
        let carry = self.out.value(Op::Select, self.types.u32, words![wrapped, one, zero]);
        self.out.value(Op::IAdd, self.types.u32, words![upper, carry])
    }

    fn write_bump(&mut self, frame: Id, slot: Id) {
        let (u32, count) = (self.types.u32, self.types.count);
        let pointer =
            self.out.value(Op::InBoundsPtrAccessChain, self.types.frame, words![frame, slot]);
        let old = self.out.value(Op::Load, count, words![pointer]);
        let new = if self.has(Features::INT64) {
            let one = self.count_constant(1);
            self.out.value(Op::IAdd, count, words![old, one])
        } else {
            let ([lower, upper], one) = (self.halves(old), self.out.u32(1));
            let lower = self.out.value(Op::IAdd, u32, words![lower, one]);
            let upper = self.carry_into(upper, lower, one);
            self.compose(lower, upper)
        };
        self.out.emit(Op::Store, words![pointer, new]);
    }

    /// The count with these halves, on a device without 64-bit integers.
    pub(super) fn compose(&mut self, lower: Id, upper: Id) -> Id {
        // Older readers of SPIR-V take OpCompositeConstruct with constants only.
        let (count, zero) = (self.types.count, self.count_constant(0));
        let half = self.out.value(Op::CompositeInsert, count, words![lower, zero, 0u32]);
        self.out.value(Op::CompositeInsert, count, words![upper, half, 1u32])
    }

    fn write_add(&mut self, buffer: Id, word: Id, count: Id) {
        let u32 = self.types.u32;
        let mut ends = Vec::new();
        if self.buffer_can_be_null {
            let size = self.size_type();
            let address = self.out.value(Op::ConvertPtrToU, size, words![buffer]);
            ends.push(self.unless_zero(address, size));
        }
        if self.has(Features::ATOMICS64) {
            ends.push(self.unless_zero(count, self.types.count));
            self.atomic_add(buffer, word, count, self.types.count);
        } else {
            // Whichever add wraps the lower half sees that it did, so no carry is lost.
            let [lower, upper] = self.halves(count);
            let either = self.out.value(Op::BitwiseOr, u32, words![lower, upper]);
            ends.push(self.unless_zero(either, u32));
            let (first, one) = (self.out.value(Op::IAdd, u32, words![word, word]), self.out.u32(1));
            let old = self.atomic_add(buffer, first, lower, u32);
            let sum = self.out.value(Op::IAdd, u32, words![old, lower]);
            let upper = self.carry_into(upper, sum, lower);
            ends.push(self.unless_zero(upper, u32));
            let second = self.out.value(Op::IAdd, u32, words![first, one]);
            self.atomic_add(buffer, second, upper, u32);
        }
        ends.into_iter().rev().for_each(|end| self.out.join(end));
    }

    pub(super) fn when_zero(&mut self, value: Id, ty: Id) -> Id {
        let zero = self.out.constant(Op::ConstantNull, ty, &[]);
        let equals = self.out.compare(Op::IEqual, words![value, zero]);
        self.out.when(equals)
    }

    pub(super) fn unless_zero(&mut self, value: Id, ty: Id) -> Id {
        let zero = self.out.constant(Op::ConstantNull, ty, &[]);
        let differs = self.out.compare(Op::INotEqual, words![value, zero]);
        self.out.when(differs)
    }

    pub(super) fn atomic_add(&mut self, buffer: Id, element: Id, value: Id, ty: Id) -> Id {
        let at =
            self.out.value(Op::InBoundsPtrAccessChain, self.types.buffer, words![buffer, element]);
        let scope = self.out.u32(Scope::Device as u32);
        let order = self.out.u32(MemorySemantics::RELAXED.bits());
        self.out.value(Op::AtomicIAdd, ty, words![at, scope, order, value])
    }

    /// Declares a frame of `slots` counters. This must be written at the start of a function.
    pub(super) fn declare_frame(&mut self, slots: usize) -> (Id, Id) {
        let array = self.out.array(self.types.count, slots as u32);
        let pointer = self.out.pointer(StorageClass::Function, array);
        (self.out.value(Op::Variable, pointer, &[StorageClass::Function as u32]), array)
    }

    /// Zeroes the declared frame of `id`, and returns a pointer to its first slot.
    pub(super) fn open_frame(&mut self, id: FunctionId, (variable, array): (Id, Id)) -> Id {
        let zeros = self.out.constant(Op::ConstantNull, array, &[]);
        self.out.emit(Op::Store, words![variable, zeros]);
        let frame = self.first_slot(variable);
        if self.hazards[id].contains(Hazards::GROUP_OPERATION)
            && self.has(Features::INT64)
            && !self.index.has_capability(Capability::Shader)
        {
            let (holds, [zero, one]) = (self.is_in_group(), [0, 1].map(|n| self.count_constant(n)));
            let own_zero = self.out.value(Op::Select, self.types.count, words![holds, zero, one]);
            for slot in 0..self.plan.functions[id].frame.slots.len() {
                let pointer = self.slot(frame, slot);
                self.out.emit(Op::Store, words![pointer, own_zero]);
            }
        }
        frame
    }

    fn first_slot(&mut self, variable: Id) -> Id {
        let first = self.out.u32(0);
        self.out.value(Op::InBoundsPtrAccessChain, self.types.frame, words![variable, first, first])
    }

    /// `context`, for the flush of the frame in `variable`. PoCL gives each work-item its own copy
    /// of a variable only if code on both sides of a barrier names the variable itself.
    pub(super) fn for_flush(&mut self, variable: Option<Id>, context: Context) -> Context {
        match variable.filter(|_| !self.options.is_for_gpu()) {
            Some(variable) => Context { frame: self.first_slot(variable), ..context },
            None => context,
        }
    }

    pub(super) fn slot(&mut self, frame: Id, slot: usize) -> Id {
        if slot == 0 {
            return frame;
        }
        let slot = self.out.u32(slot as u32);
        self.out.value(Op::InBoundsPtrAccessChain, self.types.frame, words![frame, slot])
    }

    pub(super) fn load_slot(&mut self, frame: Id, slot: usize) -> Id {
        let pointer = self.slot(frame, slot);
        self.out.value(Op::Load, self.types.count, words![pointer])
    }

    /// Counts one pass of a site.
    pub(super) fn count(&mut self, function: FunctionId, counter: CounterId, context: Context) {
        if let Some(slot) = self.plan.functions[function].counters[counter].slot {
            let slot = self.out.u32(slot as u32);
            self.call(Helper::Bump, words![context.frame, slot]);
        } else {
            let one = self.count_constant(1);
            self.add(function, counter, one, context);
        }
    }

    /// Adds `count` to a counter in the buffer.
    pub(super) fn add(&mut self, function: FunctionId, id: CounterId, count: Id, context: Context) {
        let (rows, u32) = (&self.plan.layout.functions[function], self.types.u32);
        let word = match context.owner {
            Owner::Passed(owner) if rows.rows > 1 => {
                let numbers = [rows.rows, rows.sites.len() as u32, rows.base + id.0];
                let [modulus, width, first] = numbers.map(|number| self.out.u32(number));
                let row = self.out.value(Op::UMod, u32, words![owner, modulus]);
                let offset = self.out.value(Op::IMul, u32, words![row, width]);
                self.out.value(Op::IAdd, u32, words![offset, first])
            }
            Owner::Passed(_) => self.out.u32(rows.base + id.0),
            Owner::Known(owner) => self.out.u32(rows.word(owner, id)),
        };
        self.call(Helper::Add, words![context.buffer, word, count]);
    }

    /// Adds this work-item's private counters to the buffer.
    pub(super) fn flush(&mut self, slots: &[Slot], context: Context) {
        for (at, slot) in slots.iter().enumerate() {
            let count = self.load_slot(context.frame, at);
            self.add(slot.function, slot.counter, count, context);
        }
    }
}
