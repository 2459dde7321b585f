//! The distinct global bytes of one launch.
//!
//! Those of the traced groups are known. The marks tell how many addresses each class has beyond
//! them, and the trace how many new bytes such an address brings, where classes overlap.

use std::collections::BTreeMap;
use std::ops::Range;

use super::area::{self, Area, size_bits};
use super::plan::Recorded;

/// The bits of an address that the log keeps.
const KEPT: u64 = (area::UPPER_MASK as u64) << 32 | u32::MAX as u64;

/// What the log has of each class: where an access starts, its size, and whether it is global.
#[derive(Default)]
pub(super) struct Footprint([Vec<(u64, u32, bool)>; u32::BITS as usize]);

/// The classes that have one base and one size, and so mark the same words.
#[derive(Default)]
struct Group {
    bits: u32,
    logged: Vec<(u64, u32, bool)>,
}

impl Footprint {
    pub(super) fn add(
        &mut self,
        access: &Recorded,
        starts: impl Iterator<Item = u64>,
        is_global: bool,
    ) {
        self.0[access.class as usize].extend(starts.map(|start| (start, access.bytes, is_global)));
    }

    /// The bytes, and whether those are all in the log.
    pub(super) fn bytes(self, area: Area) -> (u64, bool) {
        let mut groups = BTreeMap::<_, Group>::new();
        for (class, logged) in (0..).zip(self.0) {
            let [lower, upper, bits] =
                [0, 4, 8].map(|part| area.word(area::CLASSES + class * 16 + part));
            let bits = logged.first().map_or(bits.min(7), |&(_, bytes, _)| size_bits(bytes));
            let group = groups
                .entry(((u64::from(upper) << 32 | u64::from(lower)) & KEPT, bits))
                .or_default();
            group.bits |= 1 << class;
            group.logged.extend(logged);
        }
        let mut groups = Vec::from_iter(groups.into_iter().map(|((base, bits), mut group)| {
            group.logged.sort_unstable();
            group.logged.dedup();
            (group.unlogged(area, base, bits), bits, group)
        }));
        // Addresses differ from run to run, and must not decide the order.
        groups.sort_by_key(|(unlogged, bits, group)| {
            (std::cmp::Reverse(unlogged << bits), group.bits)
        });
        let (mut covered, mut known, mut beyond) = (Vec::new(), 0, 0.0);
        for (unlogged, bits, Group { logged, .. }) in groups {
            let (global, before) = (logged.iter().filter(|one| one.2), known);
            known = cover(
                &mut covered,
                global.clone().map(|&(start, bytes, _)| start..start + u64::from(bytes)),
            );
            let each = match logged.is_empty() {
                true => f64::from(1 << bits),
                false => (known - before) as f64 / global.count().max(1) as f64,
            };
            beyond += unlogged as f64 * each;
        }
        (known.saturating_add(beyond as u64), beyond == 0.0)
    }
}

impl Group {
    /// How many of its addresses are not in the log.
    fn unlogged(&self, area: Area, base: u64, size_bits: u32) -> u64 {
        const WORDS: u32 = 1 << area::WORD_BITS;
        let floor = area.word(area::FLOOR).min(area::LEVELS);
        let mut explained = vec![false; (area::LEVELS * WORDS) as usize];
        for &(start, ..) in &self.logged {
            let offset = start.wrapping_sub(base) & KEPT;
            let hash = (offset as u32).wrapping_mul(area::multiplier(size_bits));
            let level = hash.leading_zeros().min(area::LEVELS - 1);
            explained[(level * WORDS + area::word_of(hash, (offset >> 32) as u32)) as usize] = true;
        }
        // So many addresses leave `marks` on average, since some fall into one word.
        let addresses =
            |marks: usize| -f64::from(WORDS) * (1.0 - marks as f64 / f64::from(WORDS + 1)).ln();
        let each = (floor..area::LEVELS).map(|level| {
            let words = level * WORDS..(level + 1) * WORDS;
            let marked = Vec::from_iter(
                words.filter(|word| area.word(area::MARKS + 4 * word) & self.bits != 0),
            );
            addresses(marked.len())
                - addresses(marked.iter().filter(|&&word| explained[word as usize]).count())
        });
        (each.sum::<f64>().round() as u64) << floor
    }
}

/// Adds `more` to the ranges that are `covered`, and gives their length.
fn cover(covered: &mut Vec<Range<u64>>, more: impl Iterator<Item = Range<u64>>) -> u64 {
    covered.extend(more);
    covered.sort_by_key(|range| range.start);
    covered.dedup_by(|later, first| {
        let joins = later.start <= first.end;
        first.end = first.end.max(if joins { later.end } else { 0 });
        joins
    });
    covered.iter().map(|range| range.end - range.start).sum()
}
