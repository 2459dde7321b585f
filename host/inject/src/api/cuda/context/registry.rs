//! The contexts of the process, and the moments at which their counts must be read.

use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use bbprof_driver::cuda::{Handle, Status, out};
use rustc_hash::FxHashMap;

use super::collect::POLL;
use super::state::Context;
use crate::api::cuda::counted_module::CountedModule;
use crate::api::cuda::driver::{self, CUDA, Scope};
use crate::api::cuda::{cupti, functions, units};
use crate::core::{Collector, Moment, PerProcess, guard, lock, report};

pub(in crate::api::cuda) static COLLECTOR: Collector = Collector::new(collect);
static CONTEXTS: PerProcess<Mutex<FxHashMap<Handle, Arc<Context>>>> = PerProcess::new();

fn all() -> Vec<Arc<Context>> {
    lock(CONTEXTS.get()).values().cloned().collect()
}

pub(in crate::api::cuda) fn open(handle: Handle) -> Option<Arc<Context>> {
    COLLECTOR.arm();
    let mut contexts = lock(CONTEXTS.get());
    if let Some(known) = contexts.get(&handle) {
        return Some(known.clone());
    }
    let failed = |status| {
        report::partial(&format!("a CUDA context could not be watched ({})", CUDA.explain(status)))
    };
    let context = Arc::new(Context::new(handle).map_err(failed).ok()?);
    contexts.insert(handle, context.clone());
    Some(context)
}

fn collect(moment: Moment) {
    for context in all() {
        match moment {
            Moment::Woken => context.collect(|_, _| Ok(())),
            Moment::Tick => {
                context.collect(|context, unreported| context.read_if_idle(unreported).map(drop))
            }
            Moment::Exit if context.settle() => {}
            Moment::Exit => {
                report::partial("kernels were still running when the application ended")
            }
        }
    }
    if moment != Moment::Woken {
        cupti::report(moment == Moment::Exit);
    }
}

/// Reads the last counts of `counted`, which is about to be unloaded.
pub(in crate::api::cuda) fn retire(counted: &Arc<CountedModule>) {
    for context in all() {
        let Some(last) = lock(&context.queue).withdraw(counted) else { continue };
        // The unload would wait for these launches too.
        while !context.has_collected(last) {
            std::thread::sleep(POLL);
            context.collect(|_, _| Ok(()));
        }
        context.collect(|context, unreported| {
            lock(&context.queue).withdraw(counted);
            unreported.enter_some(context.read(std::slice::from_ref(counted))?);
            Ok(())
        });
    }
    all().iter().for_each(|context| lock(&context.unreported).close(counted));
}

/// Reads the counts of the context `handle` before `real` may destroy it.
pub(in crate::api::cuda) fn ending(
    handle: Handle,
    real: impl FnOnce() -> Status,
    has_ended: impl FnOnce() -> bool,
) -> Status {
    let context = guard(|| lock(CONTEXTS.get()).get(&handle).cloned()).flatten();
    let is_settled = guard(|| context.as_ref().is_none_or(|context| context.settle()));
    guard(|| cupti::report(false));
    // No collector may use the context while it goes.
    let mut unreported = context.as_ref().map(|context| lock(&context.unreported));
    let status = real();
    guard(|| {
        if status == Status::SUCCESS && has_ended() {
            unreported.iter_mut().for_each(|unreported| unreported.is_closed = true);
            lock(CONTEXTS.get()).remove(&handle);
            units::context_ended(handle);
            functions::forget_unloaded();
            if is_settled != Some(true) {
                report::partial("a CUDA context was destroyed while kernels were running in it");
            }
        }
    });
    status
}

/// The same for a call that may end the primary context of `device`.
pub(in crate::api::cuda) fn primary_ending(device: c_int, real: impl FnOnce() -> Status) -> Status {
    let is_active = || {
        // SAFETY: it only writes its results.
        out(|active| unsafe { CUDA.cuDevicePrimaryCtxGetState(device, &mut 0, active) }) == Ok(1)
    };
    // SAFETY: retaining an active context creates nothing, and the release undoes it.
    let primary = guard(|| unsafe {
        let handle =
            is_active().then(|| out(|handle| CUDA.cuDevicePrimaryCtxRetain(handle, device)))?;
        handle.ok().inspect(|_| _ = CUDA.cuDevicePrimaryCtxRelease_v2(device))
    });
    match primary.flatten() {
        Some(handle) => ending(handle, real, || !is_active()),
        None => real(),
    }
}

/// The same for a call that destroys a `green` context, which may be the last user of its primary one.
pub(in crate::api::cuda) fn green_ending(green: Handle, real: impl FnOnce() -> Status) -> Status {
    let device = guard(|| {
        // SAFETY: the application is passing the same handle.
        let _scope =
            Scope::enter(out(|context| unsafe { CUDA.cuCtxFromGreenCtx(context, green) }).ok()?);
        Some(driver::current_device())
    });
    match device.flatten() {
        Some(device) => primary_ending(device, real),
        None => real(),
    }
}
