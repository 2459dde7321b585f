//! What one request costs: the sectors of global memory, or the wavefronts of local memory.

use super::plan::Recorded;
use crate::Pattern;

const SECTOR: u64 = 32;
const BANKS: u64 = 32;
const WORD: u64 = 4;
/// A lane gets at most so many bytes of local memory at a time.
const WIDEST: u64 = 16;

/// A lane of its warp, and its address.
pub(super) type Touch = (u32, u64);

#[derive(Debug, PartialEq)]
pub(super) struct Cost {
    pub(super) pieces: u64,
    pub(super) ideal: u64,
    pub(super) conflicts: u64,
    /// The most lanes that have one address.
    pub(super) crowd: u64,
}

/// How many distinct pieces of `size` the `bytes` at each of the sorted `starts` touch.
fn distinct(starts: &[u64], bytes: u64, size: u64) -> u64 {
    let mut end = 0;
    let new = starts.iter().map(|start| {
        let first = end.max(start / size);
        end = (start + bytes).div_ceil(size);
        end - first
    });
    new.sum()
}

/// `starts` is left with the distinct addresses, in order.
pub(super) fn cost(
    access: &Recorded,
    is_local: bool,
    lanes: &[Touch],
    starts: &mut Vec<u64>,
) -> Cost {
    starts.clear();
    starts.extend(lanes.iter().map(|&(_, address)| address));
    starts.sort_unstable();
    let crowd = starts.chunk_by(u64::eq).map(<[u64]>::len).max().unwrap_or(0) as u64;
    starts.dedup();
    let bytes = access.bytes.into();
    let moved = distinct(starts, bytes, 1);
    if !is_local {
        let (pieces, ideal) = (distinct(starts, bytes, SECTOR), moved.div_ceil(SECTOR));
        return Cost { pieces, ideal, conflicts: 0, crowd };
    }
    let (pieces, phases) = wavefronts(access, lanes);
    Cost { pieces, ideal: moved.div_ceil(BANKS * WORD), conflicts: pieces - phases, crowd }
}

/// The wavefronts, and how many there would be if no two words shared a bank.
///
/// Lanes of 8 bytes are served 16 at a time, and those of 16 bytes 8 at a time. Twice as many are,
/// where all lanes have the address of their neighbour, or all that of the lane after it.
fn wavefronts(access: &Recorded, lanes: &[Touch]) -> (u64, u64) {
    let bytes = u64::from(access.bytes);
    let are_paired = |partner: u32| {
        lanes.iter().all(|&(lane, address)| {
            let other = lanes.binary_search_by_key(&(lane ^ partner), |&(lane, _)| lane);
            other.ok().is_none_or(|at| lanes[at].1 == address)
        })
    };
    let at_once = match bytes.next_power_of_two().min(WIDEST) {
        ..=WORD => u32::MAX,
        size if access.rows.is_none() && [1, 2].into_iter().any(are_paired) => {
            (2 * BANKS * WORD / size) as u32
        }
        size => (BANKS * WORD / size) as u32,
    };
    let (mut wavefronts, mut phases, mut words) = (0, 0, Vec::new());
    for offset in (0..bytes).step_by(WIDEST as usize) {
        for phase in lanes.chunk_by(|a, b| a.0 / at_once == b.0 / at_once) {
            words.clear();
            words.extend(phase.iter().flat_map(|&(_, start)| {
                (start + offset) / WORD..(start + bytes.min(offset + WIDEST)).div_ceil(WORD)
            }));
            words.sort_unstable();
            words.dedup();
            let mut banks = [0; BANKS as usize];
            words.iter().for_each(|word| banks[(word % BANKS) as usize] += 1);
            wavefronts += banks.into_iter().max().unwrap_or(0);
            phases += (words.len() as u64).div_ceil(BANKS);
        }
    }
    (wavefronts, phases)
}

/// The step that two thirds of neighbouring lanes have between them. Rows of a tile may break it.
pub(super) fn pattern(access: &Recorded, lanes: &[Touch]) -> Option<Pattern> {
    let steps = || {
        lanes.windows(2).map(|pair| {
            let (bytes, lanes) =
                (pair[1].1.wrapping_sub(pair[0].1) as i64, i64::from(pair[1].0 - pair[0].0));
            (bytes % lanes == 0).then_some(bytes / lanes)
        })
    };
    // Boyer and Moore's vote finds the majority, if there is one.
    let (mut leader, mut lead) = (steps().next()?, 0);
    for step in steps() {
        leader = if lead == 0 { step } else { leader };
        lead += if step == leader { 1 } else { -1 };
    }
    let is_common = 3 * steps().filter(|&step| step == leader).count() >= 2 * (lanes.len() - 1);
    Some(match leader.filter(|_| is_common) {
        None => Pattern::Scattered,
        Some(0) => Pattern::SameAddress,
        Some(step) if step.unsigned_abs() == u64::from(access.bytes) => Pattern::Consecutive,
        Some(step) => Pattern::Strided(step),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Space;

    fn local(bytes: u64, address: impl Fn(u64) -> u64) -> [u64; 3] {
        let lanes = Vec::from_iter((0..32).map(|lane| (lane, address(lane.into()))));
        let access = Recorded::new(Space::Local, Some(bytes), None).unwrap();
        let Cost { pieces, ideal, conflicts, .. } = cost(&access, true, &lanes, &mut Vec::new());
        [pieces, ideal, conflicts]
    }

    #[test]
    fn wide_accesses_are_served_by_halves_and_by_quarters() {
        assert_eq!(local(1, |lane| lane), [1, 1, 0]);
        assert_eq!(local(8, |lane| 8 * lane), [2, 2, 0]);
        assert_eq!(local(8, |lane| 16 * lane), [4, 2, 2]);
        assert_eq!(local(8, |lane| 8 * (lane % 16)), [2, 1, 0]);
        assert_eq!(local(8, |lane| 8 * (lane / 2)), [1, 1, 0]);
        assert_eq!(local(16, |lane| 16 * lane), [4, 4, 0]);
        assert_eq!(local(16, |lane| 128 * lane), [32, 4, 28]);
        assert_eq!(local(16, |_| 0), [2, 1, 0]);
    }
}
