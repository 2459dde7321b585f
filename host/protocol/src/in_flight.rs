//! What a process has its drivers do, in memory that it shares with `bbprof run`. Nothing has to be
//! sent when the process dies, so this holds whatever kills it.
//!
//! The memory is a list of entries in 64-bit words: the length of an [`Activity`] in bytes, how
//! often it is under way, when it last began from none, and its bytes. A length of 0 ends the list.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use nanoserde::{DeBin, SerBin};

use crate::ModuleKey;

/// The size of the memory, which has room for thousands of kernels.
pub const BYTES: usize = 1 << 20;
const HEAD_WORDS: usize = 3;

/// The file that holds the memory of the process with this `number`.
pub fn path(socket: &Path, number: u32) -> PathBuf {
    socket.with_file_name(format!("in-flight-{number}"))
}

/// Something that a driver does, and may die of.
#[derive(Clone, Debug, PartialEq, Eq, Hash, SerBin, DeBin)]
pub enum Activity {
    /// A launch, from `module` unless it is the original's. That of a trial is on copies.
    Launch { kernel: String, module: Option<ModuleKey>, is_trial: bool },
    /// Compiling a module with counters.
    Build(ModuleKey),
    /// Holding launches or copies that have yet to be reported.
    Unreported,
}

/// The counter of one activity.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    count: &'a AtomicU64,
    since: &'a AtomicU64,
}

impl<'a> Entry<'a> {
    /// Takes a new entry from the front of `free`, which is all zeros, if that has room.
    pub fn new(activity: &Activity, free: &mut &'a [AtomicU64]) -> Option<Self> {
        let mut bytes = activity.serialize_bin();
        let (own, rest) = free.split_at_checked(HEAD_WORDS + bytes.len().div_ceil(8))?;
        let ([length, count, since], words) = own.split_first_chunk::<HEAD_WORDS>()?;
        length.store(bytes.len() as u64, Relaxed);
        bytes.resize(8 * words.len(), 0);
        for (word, bytes) in words.iter().zip(bytes.as_chunks().0) {
            word.store(u64::from_ne_bytes(*bytes), Relaxed);
        }
        *free = rest;
        Some(Self { count, since })
    }

    pub fn begin(self, now: impl FnOnce() -> u64) {
        if self.count.fetch_add(1, Relaxed) == 0 {
            self.since.store(now(), Relaxed);
        }
    }

    pub fn end(self) {
        self.count.fetch_sub(1, Relaxed);
    }
}

/// The activities that are under way in `memory`, the oldest first.
pub fn under_way(mut memory: &[u8]) -> Vec<Activity> {
    let mut next = || {
        let (head, rest) = memory.split_at_checked(8 * HEAD_WORDS)?;
        let [length, count, since] = [0, 1, 2].map(|at| u64::from_ne_bytes(head.as_chunks().0[at]));
        let padded = (length as usize).checked_next_multiple_of(8).filter(|&bytes| bytes > 0)?;
        let bytes;
        (bytes, memory) = rest.split_at_checked(padded)?;
        Some((count, since, bytes))
    };
    let mut all = Vec::from_iter(std::iter::from_fn(&mut next).filter(|entry| entry.0 > 0));
    all.sort_by_key(|&(_, since, _)| since);
    all.into_iter().filter_map(|(.., bytes)| Activity::deserialize_bin(bytes).ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_has_begun_and_not_ended_is_read_back_oldest_first() {
        let words = [const { AtomicU64::new(0) }; 16];
        let launch = Activity::Launch { kernel: "walk".into(), module: None, is_trial: false };
        let all = [Activity::Build(ModuleKey(1)), launch, Activity::Build(ModuleKey(2))];
        let mut free = &words[..];
        let [first, second, third] = all.each_ref().map(|one| Entry::new(one, &mut free).unwrap());
        assert!(Entry::new(&all[1], &mut free).is_none());
        for (now, entry) in (0..).zip([second, third, first, second]) {
            entry.begin(|| now);
        }
        second.end();
        third.end();
        let memory = words.each_ref().map(|word| word.load(Relaxed).to_ne_bytes()).concat();
        assert_eq!(under_way(&memory), [all[1].clone(), all[0].clone()]);
        assert_eq!(under_way(&[0xff; 64]), []);
    }
}
