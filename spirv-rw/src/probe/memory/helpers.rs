//! The functions that write to the area. They are not inlined, and read no built-in, since PoCL
//! inlines every function that does.

use bbprof_counters::trace::area::*;
use rustc_hash::FxHashMap;
use spirv::{
    FunctionControl, GlslStd450Op as Glsl, MemoryAccess, MemorySemantics, Op,
    OpenclStd100Op as Std, Scope, StorageClass,
};

use crate::Id;
use crate::edit::{Editor, words};
use crate::env::opencl;
use crate::env::vulkan::{self, Buffer};

/// The column in a launch that is not recorded.
pub(super) const OFF: u32 = u32::MAX;
/// That in a group that is not traced.
const UNTRACED: u32 = u32::MAX - 1;
const INDEX_MASK: u32 = (1 << RECORD_BITS) - 1;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Helper {
    /// Gives the column of a work-item, and writes the header if it has one.
    Start,
    /// Writes one record, if there is room.
    Log,
    /// Marks an address, if it is in the sample.
    Mark,
}

pub(super) struct Helpers {
    pub(super) u32: Id,
    pub(super) size: Id,
    pub(super) area: Id,
    /// In a shader, which has no pointers to pass, an area is an index into this.
    pub(super) words: Option<Buffer>,
    library: Option<Id>,
    written: FxHashMap<Helper, Id>,
}

/// An operand of 32 bits.
#[derive(Clone, Copy)]
enum Word {
    Value(Id),
    Number(u32),
}

impl From<Id> for Word {
    fn from(id: Id) -> Self {
        Self::Value(id)
    }
}

impl From<u32> for Word {
    fn from(number: u32) -> Self {
        Self::Number(number)
    }
}

/// Writes the body of one helper.
struct Writer<'w, 'a> {
    out: &'w mut Editor<'a>,
    types: &'w mut Helpers,
    area: Id,
    /// The labels to join at, of the conditions that the code is under.
    open: Vec<Id>,
}

impl Helpers {
    pub(super) fn new(out: &mut Editor, size: Id, words: Option<Buffer>) -> Self {
        let u32 = out.ty(Op::TypeInt, &[32, 0]);
        Self {
            u32,
            size,
            area: if words.is_some() {
                u32
            } else {
                out.pointer(StorageClass::CrossWorkgroup, u32)
            },
            words,
            library: None,
            written: FxHashMap::default(),
        }
    }

    pub(super) fn call(&mut self, out: &mut Editor, helper: Helper, arguments: &[Id]) -> Id {
        let returns = if helper == Helper::Start { self.u32 } else { out.ty(Op::TypeVoid, &[]) };
        let function = self.written.get(&helper).copied().unwrap_or_else(|| {
            let (name, addresses) = match helper {
                Helper::Start => ("bbprof.start", 0),
                Helper::Log => ("bbprof.log", 1),
                Helper::Mark => ("bbprof.mark", 2),
            };
            let mut types = vec![self.u32; arguments.len()];
            types[0] = self.area;
            types[2..2 + addresses].fill(self.size);
            let id = out.fresh();
            out.name(id, name);
            // NVIDIA's Vulkan breaks on functions that must stay calls.
            let control = if self.words.is_some() {
                FunctionControl::NONE
            } else {
                FunctionControl::DONT_INLINE
            };
            let (values, outer) = out.begin(id, control, returns, &types);
            let result = Writer { out, types: self, area: values[0], open: Vec::new() }
                .write(helper, &values[1..]);
            out.end(result, outer);
            id
        });
        self.written.insert(helper, function);
        out.value(
            Op::FunctionCall,
            returns,
            &Vec::from_iter([&function].into_iter().chain(arguments).map(|id| id.0)),
        )
    }
}

impl Writer<'_, '_> {
    fn write(mut self, helper: Helper, values: &[Id]) -> Option<Id> {
        let mut result = None;
        match (helper, values) {
            (Helper::Start, &[offset, group, groups, item, items, ref facts @ ..]) => {
                result = facts
                    .first_chunk()
                    .map(|facts| self.start(offset, [group, groups, item, items], *facts));
            }
            (Helper::Log, &[column, address, tag, rank, step, blocks]) => {
                self.log(column, address, [tag, rank, step, blocks])
            }
            (Helper::Mark, &[column, address, base, class, bits, factor]) => {
                self.mark(column, address, base, [class, bits, factor])
            }
            _ => {}
        }
        self.open.into_iter().rev().for_each(|after| self.out.join(after));
        result
    }

    fn start(&mut self, offset: Id, [group, groups, item, items]: [Id; 4], facts: [Id; 6]) -> Id {
        let [kernel, ranks, steps, whole_bits, sample_bits, row_bits] = facts;
        let [group_bits, item_bits] = [groups, items].map(|count| {
            let below = self.op(Op::ISub, count, 1);
            let zeros = self.std(Std::clz, &[below.into()]);
            self.op(Op::ISub, 32, zeros)
        });
        let bits = self.op(Op::IAdd, group_bits, item_bits);
        let excess = self.op(Op::ISub, bits, sample_bits);
        let shift = self.std(Std::u_min, &[excess.into(), group_bits.into()]);
        let shift = self.choose((Op::UGreaterThan, bits, whole_bits), shift, 0);
        // Each stretch of groups has its own choice. A shift by 32 is undefined, so it takes two.
        let stretch = self.op(Op::ShiftRightLogical, group, shift);
        let (spread, spare) = (self.op(Op::IMul, stretch, GOLDEN), self.op(Op::ISub, 31, shift));
        let half = self.op(Op::ShiftRightLogical, spread, 1);
        let (choice, first) = (
            self.op(Op::ShiftRightLogical, half, spare),
            self.op(Op::ShiftLeftLogical, stretch, shift),
        );
        let (chosen, start) =
            (self.op(Op::IAdd, first, choice), self.op(Op::ShiftLeftLogical, stretch, item_bits));
        let column = self.op(Op::IAdd, start, item);
        let column = self.choose((Op::IEqual, chosen, group), column, UNTRACED);
        let column = self.choose((Op::IEqual, offset, 0), OFF, column);

        self.when(Op::ULessThan, column, UNTRACED);
        let column_bits = self.op(Op::ISub, bits, shift);
        let (fitting, most) = (
            self.op(Op::ISub, RECORD_BITS, column_bits),
            self.choose((Op::IEqual, shift, 0), MOST_ROW_BITS, row_bits),
        );
        let row_bits = self.std(Std::u_min, &[fitting.into(), most.into()]);
        let (rows, taken) =
            (self.op(Op::ShiftLeftLogical, 1, row_bits), self.op(Op::IAdd, ranks, 1));
        let free = self.op(Op::ISub, rows, taken);
        let (positive, halves) =
            (self.std(Std::s_max, &[free.into(), 0.into()]), self.op(Op::IMul, steps, 2));
        let share = self.op(Op::UDiv, positive, halves);
        let shared = self.op(Op::IMul, share, steps);
        let (room, shift) = (self.op(Op::ISub, free, shared), self.op(Op::IAdd, shift, 1));
        let fields = [KERNEL, SHIFT, COLUMN_BITS, ITEM_BITS, ROOM, SHARE, ITEMS, GROUPS];
        for (field, value) in fields.into_iter().zip([
            kernel,
            shift,
            column_bits,
            item_bits,
            room,
            share,
            items,
            groups,
        ]) {
            self.store(field, 0, value);
        }
        self.when(Op::IEqual, column, 0);
        self.atomic(Op::AtomicIAdd, LAUNCHES, 0, 1);
        column
    }

    fn log(&mut self, column: Id, address: Id, [tag, rank, step, blocks]: [Id; 4]) {
        self.when(Op::ULessThan, column, UNTRACED);
        let own = self.record(column);
        let [written, entered] = [LOG, LOG + 4].map(|field| self.load(field, own));
        let entered = self.op(Op::IAdd, entered, blocks);
        self.store(LOG + 4, own, entered);
        let [room, share] = [ROOM, SHARE].map(|field| self.load(field, 0));
        let (steps, first) = (self.op(Op::IMul, share, step), self.op(Op::IAdd, room, rank));
        let last = self.op(Op::IAdd, first, steps);
        self.when(Op::SLessThanEqual, written, last);
        let (row, column_bits) = (self.op(Op::IAdd, written, 1), self.load(COLUMN_BITS, 0));
        let start = self.op(Op::ShiftLeftLogical, row, column_bits);
        let index = self.op(Op::IAdd, start, column);
        let (record, [lower, upper]) = (self.record(index), self.halves(address));
        let tag = self.op(Op::BitwiseOr, tag, upper);
        self.store(LOG, record, lower);
        self.store(LOG + 4, record, tag);
        self.store(LOG, own, row);
    }

    fn mark(&mut self, column: Id, address: Id, base: Id, [class, bits, factor]: [Id; 3]) {
        self.when(Op::INotEqual, column, OFF);
        let offset = self.out.value(Op::ISub, self.types.size, words![address, base]);
        let [lower, upper] = self.halves(offset);
        let hash = self.op(Op::IMul, lower, factor);
        let zeros = self.std(Std::clz, &[hash.into()]);
        let (level, known) =
            (self.std(Std::u_min, &[zeros.into(), (LEVELS - 1).into()]), self.load(KNOWN_FLOOR, 0));
        self.when(Op::UGreaterThanEqual, level, known);
        let floor = self.load_with(FLOOR, 0, MemoryAccess::VOLATILE);
        self.when(Op::UGreaterThan, floor, known);
        self.store(KNOWN_FLOOR, 0, floor);
        self.open.pop().into_iter().for_each(|after| self.out.join(after));

        let sum = self.op(Op::IAdd, hash, upper);
        let mixed = self.op(Op::IMul, sum, MIXERS[0]);
        let shifted = self.op(Op::ShiftRightLogical, mixed, 15);
        let mixed = self.op(Op::BitwiseXor, mixed, shifted);
        let mixed = self.op(Op::IMul, mixed, MIXERS[1]);
        let (word, first) = (
            self.op(Op::ShiftRightLogical, mixed, 32 - WORD_BITS),
            self.op(Op::ShiftLeftLogical, level, WORD_BITS),
        );
        let (word, bit) = (self.op(Op::IAdd, first, word), self.op(Op::ShiftLeftLogical, 1, class));
        let marks = self.load(MARKS, word);
        let own = self.op(Op::BitwiseAnd, marks, bit);
        self.when(Op::IEqual, own, 0);
        let (before, entry) =
            (self.atomic(Op::AtomicOr, MARKS, word, bit), self.op(Op::IMul, class, 4));
        let [lower, upper] = self.halves(base);
        for (part, value) in [(0, lower), (4, upper), (8, bits)] {
            self.store(CLASSES + part, entry, value);
        }
        self.when(Op::IEqual, before, 0);
        let filled = self.atomic(Op::AtomicIAdd, FILLED, level, 1);
        self.when(Op::IEqual, filled, FULL - 1);
        let above = self.op(Op::IAdd, level, 1);
        self.atomic(Op::AtomicUMax, FLOOR, 0, above);
    }

    fn id(&mut self, word: impl Into<Word>) -> Id {
        match word.into() {
            Word::Value(id) => id,
            Word::Number(number) => self.out.u32(number),
        }
    }

    fn op(&mut self, op: Op, a: impl Into<Word>, b: impl Into<Word>) -> Id {
        let [a, b] = [self.id(a), self.id(b)];
        self.out.value(op, self.types.u32, words![a, b])
    }

    fn std(&mut self, function: Std, arguments: &[Word]) -> Id {
        let is_shader = self.types.words.is_some();
        let import = if is_shader { vulkan::std_library } else { opencl::std_library };
        let number = match function {
            _ if !is_shader => function as u32,
            Std::clz => Glsl::FindUMsb as u32,
            Std::u_min => Glsl::UMin as u32,
            _ => Glsl::SMax as u32,
        };
        let mut operands =
            vec![self.types.library.get_or_insert_with(|| import(self.out)).0, number];
        operands.extend(arguments.iter().map(|&word| self.id(word).0));
        let value = self.out.value(Op::ExtInst, self.types.u32, &operands);
        if is_shader && function == Std::clz { self.op(Op::ISub, 31, value) } else { value }
    }

    fn choose(
        &mut self,
        (test, a, b): (Op, Id, impl Into<Word>),
        yes: impl Into<Word>,
        no: impl Into<Word>,
    ) -> Id {
        let [b, yes, no] = [self.id(b), self.id(yes), self.id(no)];
        let holds = self.out.compare(test, words![a, b]);
        self.out.value(Op::Select, self.types.u32, words![holds, yes, no])
    }

    /// Puts all that follows under a condition.
    fn when(&mut self, test: Op, a: Id, b: impl Into<Word>) {
        let b = self.id(b);
        let holds = self.out.compare(test, words![a, b]);
        self.open.push(self.out.when(holds));
    }

    /// The lower half of a `size_t`, and the bits of its upper one that are kept.
    fn halves(&mut self, value: Id) -> [Id; 2] {
        let Helpers { size, u32, .. } = *self.types;
        if size == u32 {
            return [value, self.id(0)];
        }
        let bits = self.out.constant(Op::Constant, size, &[32, 0]);
        let upper = self.out.value(Op::ShiftRightLogical, size, words![value, bits]);
        let [lower, upper] =
            [value, upper].map(|half| self.out.value(Op::UConvert, u32, words![half]));
        [lower, self.op(Op::BitwiseAnd, upper, UPPER_MASK)]
    }

    /// The first word of record `index`. Whatever another launch has written to the header, it is in the log.
    fn record(&mut self, index: Id) -> Id {
        let index = self.op(Op::BitwiseAnd, index, INDEX_MASK);
        self.op(Op::IMul, index, 2)
    }

    /// A pointer to the word that is so many `words` past the byte `field`.
    fn place(&mut self, field: u32, words: impl Into<Word>) -> Id {
        let word = self.op(Op::IAdd, field / 4, words);
        let Some(words) = self.types.words else {
            return self.out.value(
                Op::InBoundsPtrAccessChain,
                self.types.area,
                words![self.area, word],
            );
        };
        let word = self.op(Op::IAdd, self.area, word);
        words.place(self.out, word)
    }

    /// The last operands of a load or a store.
    fn access(&self, kind: MemoryAccess) -> Vec<u32> {
        match self.types.words {
            Some(words) => words.access(kind).into(),
            None => Vec::from_iter((!kind.is_empty()).then_some(kind.bits())),
        }
    }

    fn load(&mut self, field: u32, words: impl Into<Word>) -> Id {
        self.load_with(field, words, MemoryAccess::NONE)
    }

    fn load_with(&mut self, field: u32, words: impl Into<Word>, kind: MemoryAccess) -> Id {
        let operands = [vec![self.place(field, words).0], self.access(kind)].concat();
        self.out.value(Op::Load, self.types.u32, &operands)
    }

    fn store(&mut self, field: u32, words: impl Into<Word>, value: Id) {
        let operands =
            [vec![self.place(field, words).0, value.0], self.access(MemoryAccess::NONE)].concat();
        self.out.emit(Op::Store, &operands);
    }

    fn atomic(&mut self, op: Op, field: u32, words: impl Into<Word>, value: impl Into<Word>) -> Id {
        let (place, value) = (self.place(field, words), self.id(value));
        if let Some(words) = self.types.words {
            return words.atomic(self.out, op, place, value);
        }
        let [scope, order] =
            [Scope::Device as u32, MemorySemantics::RELAXED.bits()].map(|one| self.id(one));
        self.out.value(op, self.types.u32, words![place, scope, order, value])
    }
}
