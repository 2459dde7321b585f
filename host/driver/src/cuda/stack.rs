//! The stack of code that recurses, of which counters take a part in each frame.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::functions::Driver;
use super::types::{Status, out};

/// The `CUlimit` of each thread's stack.
pub const STACK_SIZE: c_int = 0;

/// For each context: the size that the application had, and the size that it has now.
fn enlarged() -> MutexGuard<'static, BTreeMap<usize, (usize, usize)>> {
    static ENLARGED: Mutex<BTreeMap<usize, (usize, usize)>> = Mutex::new(BTreeMap::new());
    ENLARGED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Every byte is set aside for all threads that the device can hold, so a large stack grows by less.
fn with_counters(bytes: usize) -> usize {
    bytes + (1 << 10) + (2 * bytes).min(8 << 10)
}

impl Driver {
    /// Makes room for counters on each thread's stack in the current context, unless it still has
    /// the size that this gave it.
    pub fn enlarge_stack(&self) -> Result<(), Status> {
        // SAFETY: it only writes its result.
        let size = || out(|bytes| unsafe { self.cuCtxGetLimit(bytes, STACK_SIZE) });
        let mut enlarged = enlarged();
        let (sizes, bytes) = (enlarged.entry(self.current_context().0).or_default(), size()?);
        if bytes == sizes.1 {
            return Ok(());
        }
        // SAFETY: it takes plain numbers, and acts on the current context.
        let status = unsafe { self.cuCtxSetLimit(STACK_SIZE, with_counters(bytes)) };
        *sizes = (bytes, size()?);
        status.check()
    }

    /// Makes that room again, if the current context had it before the application set its stack.
    pub fn keep_stack_enlarged(&self) -> Result<(), Status> {
        let before = enlarged().remove(&self.current_context().0);
        before.map_or(Ok(()), |_| self.enlarge_stack())
    }

    /// What the current context's stack of so many `bytes` would be without that room.
    pub fn stack_without_counters(&self, bytes: usize) -> usize {
        let sizes = enlarged().get(&self.current_context().0).copied();
        sizes.filter(|&(_, ours)| ours == bytes).map_or(bytes, |(theirs, _)| theirs)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_default_stack_grows_fourfold_and_a_large_one_by_9_kib() {
        assert_eq!([1 << 10, 64 << 10].map(super::with_counters), [4 << 10, 73 << 10]);
    }
}
