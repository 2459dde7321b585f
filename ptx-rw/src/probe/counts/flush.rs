//! Sums a frame over the lanes that arrive together, and adds it to the buffer.
//!
//! Nothing here waits for a lane that is not already there, so it is safe wherever a thread ends.

use bbprof_counters::{CounterId, FunctionId, Slot};

use super::buffer::Owner;
use super::storage::{FIELD_BITS, Place, REACH, SlotSet, Storage};
use super::{ACTIVE_MASK, Splicer};
use crate::Version;
use crate::edit::emit;

/// 32 counts up to this have a 32-bit sum. A lane with more adds it by itself.
const SUMMABLE: u32 = u32::MAX / 32;
/// The lanes of one batch: `prmt` picks among this many bytes.
const LANES: usize = 8;
const FIELD_MASK: u32 = (1 << FIELD_BITS) - 1;

/// How a target sums over a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Summing {
    /// `redux.sync`, over any set of lanes.
    Redux,
    /// A butterfly of shuffles, which needs all 32 lanes. Fewer add each their own.
    Shuffle,
    /// The target cannot tell which lanes are there.
    Never,
}

impl Summing {
    pub(super) fn new(version: Version, architecture: u32) -> Self {
        match architecture {
            80.. => Self::Redux,
            30.. if version >= ACTIVE_MASK => Self::Shuffle,
            _ => Self::Never,
        }
    }

    /// Numbers the lanes that share a sum: `%__bb_t4` is this one's rank among `%__bb_t5`.
    ///
    /// No branch may come between this and the sum. Lanes that arrived apart can meet after one, and
    /// ptxas then sums over all of them, whatever their masks.
    fn rank(self, out: &mut String) {
        match self {
            Self::Redux => emit!(
                out,
                "activemask.b32 %__bb_t3; popc.b32 %__bb_t5, %__bb_t3;",
                "mov.u32 %__bb_t4, %lanemask_lt; and.b32 %__bb_t4, %__bb_t4, %__bb_t3;",
                "popc.b32 %__bb_t4, %__bb_t4;",
            ),
            Self::Shuffle => emit!(
                out,
                "setp.eq.u32 %__bb_p1, %__bb_t3, 0xffffffff; selp.u32 %__bb_t5, 32, 1, %__bb_p1;",
                "mov.u32 %__bb_t4, %laneid; selp.u32 %__bb_t4, %__bb_t4, 0, %__bb_p1;",
            ),
            Self::Never => emit!(out, "mov.u32 %__bb_t4, 0; mov.u32 %__bb_t5, 1;"),
        }
    }

    /// Replaces each of `registers` by its sum.
    fn sum(self, out: &mut String, registers: &[String], label: &str) {
        match self {
            Self::Redux => {
                for register in registers {
                    emit!(out, "redux.sync.add.u32 {register}, {register}, %__bb_t3;");
                }
            }
            Self::Shuffle => {
                emit!(out, "@!%__bb_p1 bra {label}_alone;");
                for (register, distance) in
                    registers.iter().flat_map(|r| [16, 8, 4, 2, 1].map(|d| (r, d)))
                {
                    emit!(
                        out,
                        "shfl.sync.bfly.b32 %__bb_t0, {register}, {distance}, 31, 0xffffffff; \
                         add.u32 {register}, {register}, %__bb_t0;",
                    );
                }
                emit!(out, "{label}_alone:");
            }
            Self::Never => {}
        }
    }
}

/// A frame, and whom its counts stand for.
#[derive(Clone, Copy)]
pub(super) struct Flush<'a> {
    pub(super) slots: &'a [Slot],
    pub(super) storage: &'a Storage,
    pub(super) owner: Owner,
    pub(super) weight: Weight,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Weight {
    OneThread,
    /// The threads at this place in all blocks, of which `%__bb_blocks` holds the number.
    AllBlocks,
}

impl Weight {
    fn apply(self, out: &mut String, register: &str) {
        if self == Self::AllBlocks {
            emit!(out, "mul.lo.u64 {register}, {register}, %__bb_blocks;");
        }
    }
}

/// Counters of one function that reach the buffer in one instruction, each from another lane.
struct Batch {
    function: FunctionId,
    /// The word whose fields the first lanes take.
    word: Option<usize>,
    /// The slots that the further lanes take.
    wide: Vec<usize>,
    /// The counter of each lane.
    counters: Vec<CounterId>,
}

impl Batch {
    fn has_room_for(&self, slot: &Slot) -> bool {
        let is_near = |counter: &CounterId| counter.0.abs_diff(slot.counter.0) < REACH;
        self.function == slot.function
            && self.counters.len() < LANES
            && self.counters.iter().all(is_near)
    }
}

/// Packs the slots whose bits are set in `live`.
fn batches(slots: &[Slot], storage: &Storage, live: SlotSet) -> Vec<Batch> {
    let is_live = |at: usize| live >> at & 1 == 1;
    let mut batches = Vec::new();
    for word in 0..storage.words {
        let is_in_word = |&at: &usize| matches!(storage.slots[at], Place::Field { word: own, .. } if own == word);
        let members: Vec<usize> = (0..slots.len()).filter(is_in_word).collect();
        if let Some(last) = members.iter().rposition(|&at| is_live(at)) {
            let counters = members[..=last].iter().map(|&at| slots[at].counter).collect();
            let function = slots[members[0]].function;
            batches.push(Batch { function, word: Some(word), wide: Vec::new(), counters });
        }
    }
    for (at, slot) in slots.iter().enumerate() {
        if !is_live(at) || matches!(storage.slots[at], Place::Field { .. }) {
            continue;
        }
        let index =
            batches.iter().position(|batch| batch.has_room_for(slot)).unwrap_or_else(|| {
                batches.push(Batch {
                    function: slot.function,
                    word: None,
                    wide: vec![],
                    counters: vec![],
                });
                batches.len() - 1
            });
        batches[index].wide.push(at);
        batches[index].counters.push(slot.counter);
    }
    batches
}

impl Splicer<'_> {
    /// Flushes the slots whose bits are set in `live`. Labels that begin with `label` are free.
    pub(super) fn flush(&self, out: &mut String, frame: Flush, live: SlotSet, label: &str) {
        let Flush { slots, storage, owner, .. } = frame;
        let batches = batches(slots, storage, live);
        if batches.is_empty() {
            return;
        }
        if self.summing == Summing::Shuffle {
            emit!(out, "activemask.b32 %__bb_t3;");
        }
        if batches.iter().all(|batch| batch.wide.is_empty()) {
            self.skip_zeros(
                out,
                &Vec::from_iter(batches.iter().filter_map(|batch| batch.word)),
                label,
            );
        }
        self.shard(out, "%__bb_d2");
        for (at, batch) in batches.iter().enumerate() {
            let label = format!("{label}_{at}");
            self.row(out, batch.function, owner, "%__bb_d3", "%__bb_d2");
            self.narrow(out, batch, frame, &label);
            self.summing.rank(out);
            let wide = (0..batch.wide.len()).map(|lane| format!("%__bb_s{lane}"));
            let sums: Vec<String> =
                wide.chain(batch.word.map(|word| format!("%__bb_w{word}"))).collect();
            self.summing.sum(out, &sums, &label);
            self.scatter(out, batch, frame, &label);
        }
        emit!(out, "{label}_done:");
    }

    /// Puts the batch's wide counts in the `%__bb_s` registers, after adding any that are too
    /// large for that straight to the buffer.
    fn narrow(&self, out: &mut String, batch: &Batch, frame: Flush, label: &str) {
        let mut unbounded = Vec::new();
        for (lane, &slot) in batch.wide.iter().enumerate() {
            match frame.storage.slots[slot] {
                Place::Byte { word, byte } => {
                    emit!(out, "bfe.u32 %__bb_s{lane}, %__bb_w{word}, {}, 8;", byte * 8);
                    continue;
                }
                Place::Memory(at) => emit!(out, "ld.local.u64 %__bb_v{lane}, [%__bb_frame+{at}];"),
                _ => emit!(out, "mov.u64 %__bb_v{lane}, %__bb_c{slot};"),
            }
            emit!(out, "cvt.u32.u64 %__bb_s{lane}, %__bb_v{lane};");
            let Slot { bound, counter, .. } = frame.slots[slot];
            unbounded.extend(bound.is_none().then_some((lane, counter)));
        }
        let Some(((first, _), rest)) = unbounded.split_first() else { return };
        emit!(out, "mov.u64 %__bb_d0, %__bb_v{first};");
        for (lane, _) in rest {
            emit!(out, "or.b64 %__bb_d0, %__bb_d0, %__bb_v{lane};");
        }
        emit!(out, "setp.le.u64 %__bb_p0, %__bb_d0, {SUMMABLE}; @%__bb_p0 bra {label}_small;");
        for (lane, counter) in unbounded {
            let offset = self.offset(batch.function, frame.owner, counter);
            frame.weight.apply(out, &format!("%__bb_v{lane}"));
            emit!(
                out,
                "red.global.add.u64 [%__bb_d3+{offset}], %__bb_v{lane}; mov.u32 %__bb_s{lane}, 0;"
            );
        }
        emit!(out, "{label}_small:");
    }

    /// Has each lane add the sum of its rank. If there are too few lanes, they go round again.
    fn scatter(&self, out: &mut String, batch: &Batch, frame: Flush, label: &str) {
        let (lanes, first) = (batch.counters.len(), batch.counters.iter().min().map_or(0, |c| c.0));
        emit!(out, "mov.u32 %__bb_t2, %__bb_t4;", "{label}_lane: .pragma \"nounroll\";");
        match batch.word {
            Some(word) => emit!(
                out,
                "mul.lo.u32 %__bb_t0, %__bb_t2, {FIELD_BITS}; shr.u32 %__bb_t1, %__bb_w{word}, %__bb_t0; \
                 and.b32 %__bb_t1, %__bb_t1, {FIELD_MASK};",
            ),
            None => emit!(out, "mov.u32 %__bb_t1, 0;"),
        }
        for (sum, lane) in (lanes - batch.wide.len()..lanes).enumerate() {
            emit!(
                out,
                "setp.eq.u32 %__bb_p0, %__bb_t2, {lane}; selp.u32 %__bb_t1, %__bb_s{sum}, %__bb_t1, %__bb_p0;"
            );
        }
        let places = || batch.counters.iter().map(|counter| u64::from(counter.0 - first));
        if places().eq(0..lanes as u64) {
            emit!(out, "mad.wide.u32 %__bb_d1, %__bb_t2, 8, %__bb_d3;");
        } else {
            let table = places().rev().fold(0, |table, place| table << 8 | place);
            let (low, high) = (table as u32, table >> 32);
            emit!(
                out,
                "prmt.b32 %__bb_t0, {low:#x}, {high:#x}, %__bb_t2; and.b32 %__bb_t0, %__bb_t0, 255;",
                "mad.wide.u32 %__bb_d1, %__bb_t0, 8, %__bb_d3;",
            );
        }
        let offset = self.offset(batch.function, frame.owner, CounterId(first));
        emit!(out, "cvt.u64.u32 %__bb_d0, %__bb_t1; setp.ne.u32 %__bb_p0, %__bb_t1, 0;");
        frame.weight.apply(out, "%__bb_d0");
        emit!(out, "@%__bb_p0 red.global.add.u64 [%__bb_d1+{offset}], %__bb_d0;");
        if lanes > 1 {
            emit!(
                out,
                "add.u32 %__bb_t2, %__bb_t2, %__bb_t5; setp.lt.u32 %__bb_p0, %__bb_t2, {lanes};",
                "@%__bb_p0 bra {label}_lane;",
            );
        }
    }

    /// Counters sit on the paths guessed to be rare, so most threads of a kernel without loops
    /// have nothing to add.
    fn skip_zeros(&self, out: &mut String, words: &[usize], label: &str) {
        emit!(out, "mov.u32 %__bb_t0, 0;");
        for word in words {
            emit!(out, "or.b32 %__bb_t0, %__bb_t0, %__bb_w{word};");
        }
        emit!(out, "setp.eq.u32 %__bb_p0, %__bb_t0, 0;");
        if self.summing == Summing::Shuffle {
            emit!(out, "vote.sync.all.pred %__bb_p0, %__bb_p0, %__bb_t3;");
        }
        emit!(out, "@%__bb_p0 bra {label}_done;");
    }
}
