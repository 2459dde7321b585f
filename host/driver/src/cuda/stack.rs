//! The stack of code that recurses, of which counters take a part in each frame.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Mutex, PoisonError};

use super::functions::Driver;
use super::types::{Status, out};

const STACK_SIZE: c_int = 0;

/// Every byte is set aside for all threads that the device can hold, so a large stack grows by less.
fn with_counters(bytes: usize) -> usize {
    bytes + (1 << 10) + (2 * bytes).min(8 << 10)
}

impl Driver {
    /// Makes room for counters on each thread's stack in the current context, unless it still has
    /// the size that this gave it.
    pub fn enlarge_stack(&self) -> Result<(), Status> {
        static ENLARGED: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());
        // SAFETY: it only writes its result.
        let size = || out(|bytes| unsafe { self.cuCtxGetLimit(bytes, STACK_SIZE) });
        let mut enlarged = ENLARGED.lock().unwrap_or_else(PoisonError::into_inner);
        let (ours, bytes) = (enlarged.entry(self.current_context().0).or_default(), size()?);
        if bytes == *ours {
            return Ok(());
        }
        // SAFETY: it takes plain numbers, and acts on the current context.
        let status = unsafe { self.cuCtxSetLimit(STACK_SIZE, with_counters(bytes)) };
        *ours = size()?;
        status.check()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_default_stack_grows_fourfold_and_a_large_one_by_9_kib() {
        assert_eq!([1 << 10, 64 << 10].map(super::with_counters), [4 << 10, 73 << 10]);
    }
}
