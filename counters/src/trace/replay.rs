//! Puts the logs of a warp's lanes together again.
//!
//! Where a record has the active lanes, those went together. Otherwise lanes meet again as early as
//! they can: those at the lowest rank go first, and one that is about to repeat a loop waits until all
//! others have finished that trip.

use super::area::{self, Area, Record, Region};
use super::plan::{Event, Kind, TracePlan};
use crate::{EventId, Space};

/// How one launch was traced.
#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub(super) shift: u32,
    column_bits: u32,
    item_bits: u32,
    room: i64,
    share: i64,
    pub(super) items: u32,
    pub(super) groups: u32,
}

/// The lanes that passed one event together.
pub(super) struct Passage<'a> {
    pub(super) id: EventId,
    pub(super) event: &'a Event,
    /// Each with its record.
    pub(super) lanes: &'a [(u32, Record)],
    /// Whether no lane can be missing because its log was full.
    pub(super) is_whole: bool,
}

/// The blocks that the lanes of one warp entered, beyond their whole passages.
pub(super) struct Rest {
    pub(super) sum: u64,
    pub(super) most: u64,
}

#[derive(Default)]
struct Lane<'a> {
    column: u32,
    written: u32,
    read: u32,
    blocks_left: u32,
    /// Its next record, with what that waits for.
    next: Option<(Record, &'a Event, u64)>,
    last: Option<&'a Event>,
    /// The lanes that it has last been seen with, if that is recorded.
    mask: u64,
    /// The pointers that it has made generic.
    casts: Vec<(u64, Region)>,
}

impl Geometry {
    /// Unless no kernel can have written it.
    pub(super) fn of(area: Area) -> Option<Self> {
        let [shift, column_bits, item_bits, room, share, items, groups] = [
            area::SHIFT,
            area::COLUMN_BITS,
            area::ITEM_BITS,
            area::ROOM,
            area::SHARE,
            area::ITEMS,
            area::GROUPS,
        ]
        .map(|at| area.word(at));
        let shift = shift.checked_sub(1)?;
        let (room, share) = ((room as i32).into(), (share as i32).into());
        (shift <= 32
            && column_bits < area::RECORD_BITS
            && item_bits <= column_bits
            && items <= 1 << item_bits)
            .then_some(Self { shift, column_bits, item_bits, room, share, items, groups })
    }

    /// The columns of each warp.
    pub(super) fn warps(self, size: u32) -> impl Iterator<Item = std::ops::Range<u32>> {
        let groups = (0..1 << self.column_bits).step_by(1 << self.item_bits);
        groups.flat_map(move |first| {
            let end = first + self.items;
            (first..end).step_by(size as usize).map(move |start| start..end.min(start + size))
        })
    }

    fn limit(self, event: &Event) -> i64 {
        let steps = self.share.saturating_mul(event.step.into());
        steps.saturating_add(self.room + i64::from(event.rank) + 1)
    }
}

impl<'a> Lane<'a> {
    /// Loads the next record. The casts that it names resolve a generic address.
    fn advance(&mut self, plan: &'a TracePlan, area: Area, geometry: Geometry) {
        let index = (self.read + 1) << geometry.column_bits | self.column;
        let record = (self.read < self.written).then(|| area.record(index)).flatten();
        self.next = record.filter(|record| plan.events.has(record.event)).map(|mut record| {
            let event = &plan.events[record.event];
            match event.point.kind {
                Kind::Block | Kind::Resume => self.mask = record.value,
                Kind::Cast(space) => self.note_cast(record.value, space),
                Kind::Access(_) if record.region == Region::Other && self.mask == 0 => {
                    record.region = self.region_of(record.value);
                }
                Kind::Access(_) => {}
            }
            let repeats = |last: &&Event| {
                event.point.kind == Kind::Block
                    && last.function == event.function
                    && last.rank >= event.rank
            };
            let turn = match self.last.filter(repeats) {
                Some(last) => u64::from(event.loop_end.max(last.rank)) * 2 + 1,
                None => u64::from(event.rank) * 2,
            };
            (record, event, turn)
        });
    }

    fn note_cast(&mut self, address: u64, space: Space) {
        let region = match space {
            Space::Global => Region::Global,
            Space::Local => Region::Local,
            _ => Region::Other,
        };
        let at = self.casts.partition_point(|&(other, _)| other < address);
        if self.casts.get(at) != Some(&(address, region)) {
            self.casts.insert(at, (address, region));
        }
    }

    /// A CPU's runtime cannot tell the space of a pointer. It is that of the nearest one below it
    /// that was cast, or else of one closely above it, or else global.
    fn region_of(&self, address: u64) -> Region {
        /// No local or private object is larger.
        const NEAR: u64 = 1 << 20;
        let at = self.casts.partition_point(|&(other, _)| other <= address);
        let below = at.checked_sub(1).map(|at| self.casts[at]);
        match (below, self.casts.get(at)) {
            (Some((start, region)), _) if region == Region::Global || address - start < NEAR => {
                region
            }
            (_, Some(&(start, region))) if start - address < NEAR => region,
            _ => Region::Global,
        }
    }

    fn waits_at(&self) -> Option<(u64, EventId, u64)> {
        self.next.map(|(record, _, turn)| {
            (if self.mask == 0 { turn } else { 0 }, record.event, self.mask)
        })
    }
}

/// Gives `visit` each passage of the warp that has these `columns`.
pub(super) fn replay(
    plan: &TracePlan,
    area: Area,
    geometry: Geometry,
    columns: std::ops::Range<u32>,
    mut visit: impl FnMut(Passage),
) -> Rest {
    let rows = (1 << (area::RECORD_BITS - geometry.column_bits)) - 1;
    let mut lanes = Vec::from_iter(columns.map(|column| {
        let [written, blocks_left] = area.entry(column);
        let mut lane = Lane { column, written: written.min(rows), blocks_left, ..Lane::default() };
        lane.advance(plan, area, geometry);
        lane
    }));
    let (mut together, mut most_read) = (Vec::new(), 0);
    while let Some((key, event)) = choose(&lanes) {
        let is_whole = i64::from(most_read) < geometry.limit(event);
        together.clear();
        for (at, lane) in (0..).zip(&mut lanes).filter(|(_, lane)| lane.waits_at() == Some(key)) {
            together.extend(lane.next.map(|(record, ..)| (at, record)));
            if is_whole && event.point.kind == Kind::Block {
                lane.blocks_left = lane.blocks_left.saturating_sub(1);
            }
            (lane.read, lane.last) = (lane.read + 1, Some(event));
            most_read = most_read.max(lane.read);
            lane.advance(plan, area, geometry);
        }
        visit(Passage { id: key.1, event, lanes: &together, is_whole });
    }
    let left = || lanes.iter().map(|lane| u64::from(lane.blocks_left));
    Rest { sum: left().sum(), most: left().max().unwrap_or(0) }
}

/// What the lanes that go next wait at.
fn choose<'a>(lanes: &[Lane<'a>]) -> Option<((u64, EventId, u64), &'a Event)> {
    let waiting = || lanes.iter().filter_map(|lane| Some((lane.waits_at()?, lane.next?)));
    let first = waiting().min_by_key(|&(key, (_, _, turn))| (turn, key))?;
    let is_ready = |&(key @ (_, _, mask), _): &(_, _)| {
        let mut members =
            lanes.iter().take(64).enumerate().filter(|(at, _)| mask >> at & 1u64 == 1);
        members.all(|(_, lane)| lane.waits_at() == Some(key))
    };
    let (key, (_, event, _)) = [first].into_iter().chain(waiting()).find(is_ready).unwrap_or(first);
    Some((key, event))
}
