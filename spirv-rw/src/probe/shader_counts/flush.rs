//! The functions that add to the buffer.

use spirv::{FunctionControl, GroupOperation, Op, Scope};

use super::Splice;
use super::slots::{Counter, Field, LANES};
use crate::edit::words;
use crate::{Features, Id};

/// The bits of a count whose sum over a subgroup fits in a word.
const SUMMED: u32 = u32::MAX / LANES;
/// So many lanes share the adds, each with a counter of its own in one instruction.
const SHARING_LANES: u32 = 8;
/// With more counters, most are zero, and it is quicker to pass over those.
const MOST_SHARED: usize = 32;

impl Splice<'_> {
    /// Those of the count in `variable`.
    pub(super) fn halves(&mut self, variable: Id) -> [Id; 2] {
        let pair = self.out.ty(Op::TypeVector, words![self.u32, 2u32]);
        let mut count = self.out.value(Op::Load, self.count, words![variable]);
        if pair != self.count {
            count = self.out.value(Op::Bitcast, pair, words![count]);
        }
        [0u32, 1].map(|half| self.out.value(Op::CompositeExtract, self.u32, words![count, half]))
    }

    /// `upper`, plus 1 if adding `addend` wrapped around to `sum`.
    pub(super) fn carry_into(&mut self, upper: Id, sum: Id, addend: Id) -> Id {
        let wrapped = self.out.compare(Op::ULessThan, words![sum, addend]);
        let carry = self.or_zero(wrapped, 1);
        self.op(Op::IAdd, upper, carry)
    }

    /// Its place in a shard.
    fn word_of(&mut self, (function, counter): Counter) -> Id {
        let rows = &self.plan.layout.functions[function];
        let word = self.out.u32(rows.base + counter.0);
        if rows.rows <= 1 {
            return word;
        }
        let owner = self.load(self.state.owner);
        let row = self.op_with(Op::UMod, owner, rows.rows);
        let offset = self.op_with(Op::IMul, row, rows.sites.len() as u32);
        self.op(Op::IAdd, word, offset)
    }

    pub(super) fn add_to_buffer(&mut self, counter: Counter, lower: Id, upper: Option<Id>) {
        let (word, upper) = (self.word_of(counter), upper.unwrap_or_else(|| self.out.u32(0)));
        self.call(self.add, &[word, lower, upper]);
    }

    fn field_of(&mut self, word: Id, field: &Field) -> Id {
        let shifted = self.op_with(Op::ShiftRightLogical, word, field.shift);
        self.op_with(Op::BitwiseAnd, shifted, (1 << field.bits) - 1)
    }

    /// Has the first lanes add `sums`, if they are all here. Gives whether some are missing.
    fn share_adds(&mut self, lane: Id, sums: &[(Counter, Id)]) -> Id {
        let (lane, wanted) = (self.load(lane), self.out.u32(SHARING_LANES));
        let takes_part = self.out.compare(Op::ULessThan, words![lane, wanted]);
        let own = self.or_zero(takes_part, 1);
        let present = self.sum(own);
        let missing = self.op(Op::ISub, wanted, present);
        let end = self.when(Op::IEqual, missing);
        for some in sums.chunks(SHARING_LANES as usize) {
            let zero = self.out.u32(0);
            let (mut word, mut value) = (zero, zero);
            for (number, &(counter, sum)) in (0..).zip(some) {
                let (number, place) = (self.out.u32(number), self.word_of(counter));
                let is_own = self.out.compare(Op::IEqual, words![lane, number]);
                word = self.out.value(Op::Select, self.u32, words![is_own, place, word]);
                value = self.out.value(Op::Select, self.u32, words![is_own, sum, value]);
            }
            self.call(self.add, &[word, value, zero]);
        }
        self.out.join(end);
        missing
    }

    pub(super) fn write_add(&mut self) {
        let (void, buffer) = (self.out.ty(Op::TypeVoid, &[]), self.buffer);
        self.out.name(self.add, "bbprof.add");
        let (values, outer) = self.out.begin(self.add, FunctionControl::NONE, void, &[self.u32; 3]);
        let (lower, upper, is_given) = (values[1], values[2], buffer.is_given(&mut self.out));
        let mut ends = vec![self.out.when(is_given)];
        let either = self.op(Op::BitwiseOr, lower, upper);
        ends.push(self.when(Op::INotEqual, either));
        let shard = self.load(self.state.shard);
        let word = self.op(Op::IAdd, shard, values[0]);
        let add = |this: &mut Self, at, value| {
            let place = buffer.place(&mut this.out, at);
            buffer.atomic(&mut this.out, Op::AtomicIAdd, place, value)
        };
        if self.features.contains(Features::ATOMICS64) {
            let pair = self.out.ty(Op::TypeVector, words![self.u32, 2u32]);
            let both = self.out.value(Op::CompositeConstruct, pair, words![lower, upper]);
            let count = self.out.value(Op::Bitcast, self.count, words![both]);
            add(self, word, count);
        } else {
            // Whichever add wraps the lower half sees that it did, so no carry is lost.
            let first = self.op(Op::IAdd, word, word);
            let old = add(self, first, lower);
            let sum = self.op(Op::IAdd, old, lower);
            let upper = self.carry_into(upper, sum, lower);
            ends.push(self.when(Op::INotEqual, upper));
            let second = self.op_with(Op::IAdd, first, 1);
            add(self, second, upper);
        }
        ends.into_iter().rev().for_each(|end| self.out.join(end));
        self.out.end(None, outer);
    }

    fn sum(&mut self, value: Id) -> Id {
        if !self.features.contains(Features::SUBGROUPS) {
            return value;
        }
        let scope = self.out.u32(Scope::Subgroup as u32);
        self.out.value(
            Op::GroupNonUniformIAdd,
            self.u32,
            words![scope, GroupOperation::Reduce as u32, value],
        )
    }

    pub(super) fn write_flush(&mut self) {
        let void = self.out.ty(Op::TypeVoid, &[]);
        self.out.name(self.flush, "bbprof.flush");
        let (_, outer) = self.out.begin(self.flush, FunctionControl::NONE, void, &[]);
        // The atomics of a helper invocation do nothing, but NVIDIA's sums include it.
        let (is_done, one) = (self.load(self.state.is_done), self.out.u32(1));
        let mut ends = vec![self.when(Op::IEqual, is_done)];
        self.store(self.state.is_done, one);
        let slots = std::mem::take(&mut self.slots);

        let halves = Vec::from_iter(slots.wide.iter().map(|&(variable, _)| self.halves(variable)));
        let mut excess = self.out.u32(0);
        let rests = Vec::from_iter(halves.iter().map(|&[lower, upper]| {
            let rest = self.op_with(Op::BitwiseAnd, lower, !SUMMED);
            let either = self.op(Op::BitwiseOr, rest, upper);
            excess = self.op(Op::BitwiseOr, excess, either);
            (rest, upper)
        }));
        let rare = self.when(Op::INotEqual, excess);
        for (&(_, counter), (rest, upper)) in slots.wide.iter().zip(rests) {
            self.add_to_buffer(counter, rest, Some(upper));
        }
        self.out.join(rare);

        let wide = Vec::from_iter(halves.iter().map(|&[lower, _]| {
            let own = self.op_with(Op::BitwiseAnd, lower, SUMMED);
            self.sum(own)
        }));
        let packed = Vec::from_iter(slots.words.iter().map(|&(word, _)| {
            let own = self.load(word);
            self.sum(own)
        }));
        if let Some(lane) = self.state.lane.filter(|_| (2..=MOST_SHARED).contains(&slots.of.len()))
        {
            let counters = slots.wide.iter().map(|&(_, counter)| counter);
            let mut sums = Vec::from_iter(counters.zip(wide.iter().copied()));
            for ((_, fields), &sum) in slots.words.iter().zip(&packed) {
                sums.extend(fields.iter().map(|field| (field.counter, self.field_of(sum, field))));
            }
            let missing = self.share_adds(lane, &sums);
            ends.push(self.when(Op::INotEqual, missing));
        }
        if self.features.contains(Features::SUBGROUPS) {
            let scope = self.out.u32(Scope::Subgroup as u32);
            let is_first = self.out.compare(Op::GroupNonUniformElect, words![scope]);
            ends.push(self.out.when(is_first));
        }
        slots
            .wide
            .iter()
            .zip(wide)
            .for_each(|(&(_, counter), sum)| self.add_to_buffer(counter, sum, None));
        for ((_, fields), sum) in slots.words.iter().zip(packed) {
            let end = self.when(Op::INotEqual, sum);
            for field in fields {
                let own = self.field_of(sum, field);
                self.add_to_buffer(field.counter, own, None);
            }
            self.out.join(end);
        }
        ends.into_iter().rev().for_each(|end| self.out.join(end));
        self.out.end(None, outer);
        self.slots = slots;
    }
}
