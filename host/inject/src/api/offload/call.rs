//! The call into libgomp that a thread is in.

use std::cell::RefCell;
use std::time::Instant;

use bbprof_protocol::Cost;

/// What one call into libgomp did.
#[derive(Default)]
pub(super) struct Call {
    pub(super) cost: Cost,
    pub(super) kernel: Option<String>,
}

thread_local! {
    /// The call that this thread is in.
    static CALL: RefCell<Option<Call>> = const { RefCell::new(None) };
}

/// Changes this thread's call, if it is in one.
pub(super) fn in_call(change: impl FnOnce(&mut Call)) -> bool {
    CALL.try_with(|call| call.borrow_mut().as_mut().map(change)).is_ok_and(|done| done.is_some())
}

/// Runs `real`, and says what it did.
pub(super) fn watch<T>(real: impl FnOnce() -> T) -> (T, Call) {
    let swap = |call| CALL.try_with(|current| current.replace(call)).ok().flatten();
    let (outer, start) = (swap(Some(Call::default())), Instant::now());
    let result = real();
    let total_ns = start.elapsed().as_nanos() as u64;
    let mut call = swap(outer).unwrap_or_default();
    call.cost.total_ns = total_ns;
    (result, call)
}
