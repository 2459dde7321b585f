//! Marks what drivers are doing, where `bbprof run` can read it once this process has died.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::ptr::null_mut;
use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, OnceLock};

pub use bbprof_protocol::in_flight::Activity;
use bbprof_protocol::in_flight::{self, BYTES, Entry};
use rustc_hash::FxHashMap;

use super::client;
use super::process::{PerProcess, lock, now_ns};

/// Where an activity is marked. With no room for it, marks are lost.
#[derive(Clone, Copy, Debug)]
pub struct Slot(Option<Entry<'static>>);

/// An activity is under way while this exists.
pub struct Mark(Slot);

#[derive(Default)]
struct Slots {
    /// What is left of the shared memory, once that is mapped.
    free: Option<&'static [AtomicU64]>,
    taken: FxHashMap<Activity, Slot>,
}

impl Slot {
    /// This takes a lock, so keep the slot of what happens often.
    pub fn of(activity: Activity) -> Self {
        static SLOTS: PerProcess<Mutex<Slots>> = PerProcess::new();
        let Slots { free, taken } = &mut *lock(SLOTS.get());
        let free = free.get_or_insert_with(|| map().unwrap_or_default());
        *taken.entry(activity).or_insert_with_key(|activity| Self(Entry::new(activity, free)))
    }

    /// Call this before the driver is.
    pub fn mark(self) -> Mark {
        self.0.inspect(|entry| entry.begin(now_ns));
        Mark(self)
    }
}

/// While this exists, a sudden end of the process makes the profile partial.
pub fn unreported() -> Mark {
    static SLOT: PerProcess<OnceLock<Slot>> = PerProcess::new();
    SLOT.get().get_or_init(|| Slot::of(Activity::Unreported)).mark()
}

impl Drop for Mark {
    fn drop(&mut self) {
        self.0.0.inspect(|entry| entry.end());
    }
}

/// The memory that `bbprof run` has made for this process. It holds no descriptor.
fn map() -> Option<&'static [AtomicU64]> {
    let path = in_flight::path(client::socket()?, client::settings().process_number?);
    let file = File::options().read(true).write(true).open(path).ok()?;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the file has been filled to this size, and the mapping is never removed.
    unsafe {
        let start = libc::mmap(null_mut(), BYTES, access, libc::MAP_SHARED, file.as_raw_fd(), 0);
        (start != libc::MAP_FAILED).then(|| std::slice::from_raw_parts(start.cast(), BYTES / 8))
    }
}
