//! Credits the launches and copies that a driver's hooks see to the directive that made them.

use std::sync::atomic::Ordering;

use bbprof_protocol::{Cost, RegionTimer};

use super::call::{in_call, watch};
use super::fallback::HAS_DEVICE_CODE;
use super::regions;
use crate::core::{client, guard};

pub(super) fn region_timer() -> Option<RegionTimer> {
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
