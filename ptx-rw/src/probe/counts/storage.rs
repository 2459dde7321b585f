//! Where each private counter lives while its function runs.

use bbprof_counters::{FunctionId, FunctionPlan};

use crate::edit::emit;

/// A bit for each slot of a frame.
pub(super) type SlotSet = u128;

/// A counter that fires at most once takes this many bits, which also hold its sum over a warp.
pub(super) const FIELD_BITS: usize = 6;
const FIELDS: usize = u32::BITS as usize / FIELD_BITS;
/// A byte that has reached this passes it on, before it can fire again.
pub(super) const BYTE_CARRY: u32 = 128;
/// The counters of one word are less than this far apart in their row.
pub(super) const REACH: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// One field of `%__bb_w{word}`.
    Field { word: usize, field: usize },
    /// One byte of `%__bb_w{word}`.
    Byte { word: usize, byte: usize },
    /// The 64-bit register `%__bb_c{slot}`.
    Register,
    /// 64 bits of local memory, at this offset from `%__bb_frame`.
    Memory(usize),
}

/// The storage of a frame's slots.
pub(super) struct Storage {
    pub(super) slots: Vec<Place>,
    pub(super) words: usize,
    /// A bit for each slot that only the first thread block counts, after its own work.
    pub(super) invariants: SlotSet,
    /// The slot that `%__bb_frame` points at.
    first_in_memory: usize,
}

impl Storage {
    /// `invariants` and `bytes` have a bit for each such slot.
    pub(super) fn new(
        function: FunctionId,
        plan: &FunctionPlan,
        invariants: SlotSet,
        bytes: SlotSet,
    ) -> Self {
        let frame = &plan.frame;
        let own = frame.slots.iter().take_while(|slot| slot.function == function).count();
        let first_in_memory = if frame.is_nested() { 0 } else { own };
        let mut storage = Self { slots: Vec::new(), words: 0, invariants, first_in_memory };
        // The word that is being filled, its parts so far, and its first counter.
        let mut open: [Option<(usize, usize, u32)>; 3] = [None; 3];
        for (at, slot) in frame.slots.iter().enumerate() {
            let mut take = |kind: usize, parts: usize| {
                let fits = |&(_, used, first): &_| used < parts && slot.counter.0 - first < REACH;
                let (word, used, first) = open[kind].filter(fits).unwrap_or_else(|| {
                    storage.words += 1;
                    (storage.words - 1, 0, slot.counter.0)
                });
                open[kind] = Some((word, used + 1, first));
                (word, used)
            };
            let place = match slot.bound {
                None if bytes >> at & 1 == 1 => {
                    let (word, byte) = take(2, size_of::<u32>());
                    Place::Byte { word, byte }
                }
                None if at < own => Place::Register,
                Some(_) if at < first_in_memory => {
                    let (word, field) = take((invariants >> at & 1) as usize, FIELDS);
                    Place::Field { word, field }
                }
                _ => Place::Memory(storage.offset(at)),
            };
            storage.slots.push(place);
        }
        storage
    }

    /// Where `slot` is, or would be, from `%__bb_frame`.
    pub(super) fn offset(&self, slot: usize) -> usize {
        (slot - self.first_in_memory) * 8
    }

    /// Declares all that the caller does not supply, and zeroes it but for the invariants.
    pub(super) fn declare(&self, out: &mut String, is_nested: bool) {
        for word in 0..self.words {
            emit!(out, ".reg .b32 %__bb_w{word};");
        }
        let bytes = self.offset(self.slots.len());
        if !is_nested && bytes > 0 {
            emit!(
                out,
                ".local .align 8 .b8 __bb_nested[{bytes}];",
                ".reg .b64 %__bb_frame; mov.u64 %__bb_frame, __bb_nested;",
            );
        }
        for (slot, place) in self.slots.iter().enumerate() {
            match place {
                Place::Register => emit!(out, ".reg .b64 %__bb_c{slot};"),
                Place::Memory(at) if !is_nested => {
                    emit!(out, "st.local.u64 [%__bb_frame+{at}], 0;")
                }
                _ => {}
            }
        }
        self.zero(out, !self.invariants);
    }

    /// Zeroes the registers of the slots whose bits are set in `slots`.
    pub(super) fn zero(&self, out: &mut String, slots: SlotSet) {
        for (slot, place) in
            self.slots.iter().enumerate().filter(|(slot, _)| slots >> slot & 1 == 1)
        {
            match place {
                Place::Field { word, field: 0 } | Place::Byte { word, byte: 0 } => {
                    emit!(out, "mov.u32 %__bb_w{word}, 0;")
                }
                Place::Register => emit!(out, "mov.u64 %__bb_c{slot}, 0;"),
                _ => {}
            }
        }
    }

    /// Adds 1 to `slot`, under `guard`, which is empty or like `@p `.
    pub(super) fn bump(&self, out: &mut String, slot: usize, guard: &str) {
        match self.slots[slot] {
            Place::Field { word, field } => {
                let one = 1u32 << (field * FIELD_BITS);
                emit!(out, "{guard}add.u32 %__bb_w{word}, %__bb_w{word}, {one};");
            }
            Place::Byte { word, byte } => {
                let one = 1u32 << (8 * byte);
                emit!(out, "{guard}add.u32 %__bb_w{word}, %__bb_w{word}, {one};");
            }
            Place::Register => emit!(out, "{guard}add.u64 %__bb_c{slot}, %__bb_c{slot}, 1;"),
            Place::Memory(at) => add_to_memory(out, at, "1", guard),
        }
    }

    /// Moves a nested frame's counts from its registers to its caller's frame.
    pub(super) fn hand_back(&self, out: &mut String) {
        for (slot, _) in
            self.slots.iter().enumerate().filter(|(_, place)| **place == Place::Register)
        {
            add_to_memory(out, self.offset(slot), &format!("%__bb_c{slot}"), "");
        }
    }
}

fn add_to_memory(out: &mut String, at: usize, amount: &str, guard: &str) {
    emit!(
        out,
        "ld.local.u64 %__bb_d0, [%__bb_frame+{at}]; add.u64 %__bb_d0, %__bb_d0, {amount};",
        "{guard}st.local.u64 [%__bb_frame+{at}], %__bb_d0;",
    );
}
