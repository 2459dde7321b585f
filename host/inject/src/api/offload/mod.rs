//! OpenMP target and OpenACC regions, at the level of the calls that GCC makes into libgomp.
//!
//! libgomp reaches the device through the CUDA driver, so its kernels are counted like any others.
//! This module only says which directive each launch and copy belongs to, and times directives.

mod exports;
mod fallback;
mod regions;

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use crate::core::{client, guard};
use bbprof_protocol::{Cost, RegionTimer};

/// Whether the process has registered code for an NVIDIA device with libgomp.
static HAS_DEVICE_CODE: AtomicBool = AtomicBool::new(false);

/// What one call into libgomp did.
#[derive(Default)]
struct Call {
    cost: Cost,
    kernel: Option<String>,
}

thread_local! {
    /// The call that this thread is in.
    static CALL: RefCell<Option<Call>> = const { RefCell::new(None) };
}

/// Changes this thread's call, if it is in one.
fn in_call(change: impl FnOnce(&mut Call)) -> bool {
    CALL.try_with(|call| call.borrow_mut().as_mut().map(change)).is_ok_and(|done| done.is_some())
}

/// Runs `real`, and says what it did.
fn watch<T>(real: impl FnOnce() -> T) -> (T, Call) {
    let swap = |call| CALL.try_with(|current| current.replace(call)).ok().flatten();
    let (outer, start) = (swap(Some(Call::default())), Instant::now());
    let result = real();
    let total_ns = start.elapsed().as_nanos() as u64;
    let mut call = swap(outer).unwrap_or_default();
    call.cost.total_ns = total_ns;
    (result, call)
}

fn region_timer() -> Option<RegionTimer> {
    guard(|| client::settings().region_timer).flatten()
}

/// Whether launches are only to be timed, by [`launched`], and as cheaply as can be.
pub(crate) fn is_timing() -> bool {
    region_timer().is_some()
}

/// Whether GCC made the kernel `name` of a region.
pub(crate) fn is_region(name: &str) -> bool {
    name.contains("$_omp_fn$")
}

/// Records a launch of the kernel `name`, which took `kernel_ns` if it was waited for.
pub(crate) fn launched(name: &str, kernel_ns: u64) {
    if !is_region(name) {
        return;
    }
    let cost = Cost { launches: 1, kernel_ns, ..Cost::default() };
    let is_awaited = in_call(|call| {
        call.cost += cost;
        call.kernel = Some(name.into());
    });
    if !is_awaited {
        regions::deferred_launch(name, cost);
    }
}

/// Records a copy between the host and a device.
pub(crate) fn copied(to_device: u64, to_host: u64) {
    let cost = Cost { to_device, to_host, ..Cost::default() };
    if HAS_DEVICE_CODE.load(Ordering::Relaxed) && !in_call(|call| call.cost += cost) {
        regions::data(regions::Data::Update, cost);
    }
}

/// Runs `copy`. If no directive asked for it, but a routine such as `acc_copyin`, it is timed too.
pub(crate) fn copying<T>(copy: impl FnOnce() -> T) -> T {
    if !HAS_DEVICE_CODE.load(Ordering::Relaxed) || in_call(|_| ()) {
        return copy();
    }
    let (result, call) = watch(copy);
    guard(|| regions::data(regions::Data::Update, call.cost));
    result
}
