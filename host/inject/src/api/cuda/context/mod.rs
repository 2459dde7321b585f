//! What is kept for each CUDA context, and when it is collected.

mod collect;
mod queue;

use std::ffi::{CStr, c_int};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

pub(super) use queue::Work;

use super::counted_module::CountedModule;
use super::driver::{self, Handle, Scope, Status, out};
use super::units;
use crate::core::{Collector, Moment, PerProcess, guard, lock, now_ns, report};

/// How long kernels get to finish when the application ends or lets go without waiting for them.
const TIMEOUT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_micros(50);

pub(super) static COLLECTOR: Collector = Collector::new(collect);
static CONTEXTS: PerProcess<Mutex<FxHashMap<Handle, Arc<Context>>>> = PerProcess::new();

pub(super) struct Context {
    handle: Handle,
    /// A stream of ours, which waits for no other.
    stream: Handle,
    /// An event, and when it happened by the timeline's clock.
    origin: (Handle, u64),
    /// What launching threads touch. It is never locked across a call that can wait.
    queue: Mutex<queue::Queue>,
    /// Locked by whoever collects, and before `queue`.
    unreported: Mutex<collect::Unreported>,
}

fn all() -> Vec<Arc<Context>> {
    lock(CONTEXTS.get()).values().cloned().collect()
}

pub(super) fn open(handle: Handle) -> Option<Arc<Context>> {
    COLLECTOR.arm();
    let mut contexts = lock(CONTEXTS.get());
    if let Some(known) = contexts.get(&handle) {
        return Some(known.clone());
    }
    let failed =
        |status| report::partial(&format!("a CUDA context could not be watched ({status})"));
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
            Moment::Exit if context.settle(Some(TIMEOUT)) => {}
            Moment::Exit => {
                report::partial("kernels were still running when the application ended")
            }
        }
    }
}

/// Reads the last counts of `counted`, which is about to be unloaded.
pub(super) fn retire(counted: &Arc<CountedModule>) {
    for context in all() {
        let Some(last) = lock(&context.queue).withdraw(counted) else { continue };
        // The unload would wait for these launches too.
        while !context.has_collected(last) {
            std::thread::sleep(POLL);
            context.collect(|_, _| Ok(()));
        }
        context.collect(|context, unreported| {
            lock(&context.queue).withdraw(counted);
            unreported.enter(context.read(std::slice::from_ref(counted))?);
            Ok(())
        });
    }
    all().iter().for_each(|context| lock(&context.unreported).close(counted));
}

/// Reads the counts of the context `handle` before `real` may destroy it.
pub(super) fn ending(
    handle: Handle,
    real: impl FnOnce() -> Status,
    has_ended: impl FnOnce() -> bool,
) -> Status {
    let context = guard(|| lock(CONTEXTS.get()).get(&handle).cloned()).flatten();
    let is_settled = guard(|| context.as_ref().is_none_or(|context| context.settle(Some(TIMEOUT))));
    // No collector may use the context while it goes.
    let mut unreported = context.as_ref().map(|context| lock(&context.unreported));
    let status = real();
    guard(|| {
        if status == Status::SUCCESS && has_ended() {
            unreported.iter_mut().for_each(|unreported| unreported.is_closed = true);
            lock(CONTEXTS.get()).remove(&handle);
            units::context_ended(handle);
            if is_settled != Some(true) {
                report::partial("a CUDA context was destroyed while kernels were running in it");
            }
        }
    });
    status
}

/// The same for a call that may end the primary context of `device`.
pub(super) fn primary_ending(device: c_int, real: impl FnOnce() -> Status) -> Status {
    let is_active = || {
        // SAFETY: it only writes its results.
        out(|active| unsafe { driver::cuDevicePrimaryCtxGetState(device, &mut 0, active) }) == Ok(1)
    };
    // SAFETY: retaining an active context creates nothing, and the release undoes it.
    let primary = guard(|| unsafe {
        let handle =
            is_active().then(|| out(|handle| driver::cuDevicePrimaryCtxRetain(handle, device)))?;
        handle.ok().inspect(|_| _ = driver::cuDevicePrimaryCtxRelease_v2(device))
    });
    match primary.flatten() {
        Some(handle) => ending(handle, real, || !is_active()),
        None => real(),
    }
}

impl Context {
    fn new(handle: Handle) -> Result<Self, Status> {
        const NON_BLOCKING: u32 = 1;
        let (_scope, mut name) = (Scope::enter(handle), [0u8; 256]);
        // SAFETY: each call only writes its result, and the name's last byte stays a NUL.
        let (stream, event) = unsafe {
            driver::cuDeviceGetName(name.as_mut_ptr().cast(), 255, driver::current_device());
            let stream = out(|stream| driver::cuStreamCreate(stream, NON_BLOCKING))?;
            let event = out(|event| driver::cuEventCreate(event, 0))?;
            driver::cuEventRecord(event, stream).check()?;
            (stream, event)
        };
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        report::device(&format!("{name} (CUDA)"));
        Ok(Self {
            handle,
            stream,
            origin: (event, now_ns()),
            queue: Mutex::default(),
            unreported: Mutex::default(),
        })
    }

    fn has_collected(&self, launches: u64) -> bool {
        lock(&self.unreported).is_closed || lock(&self.queue).collected >= launches
    }

    /// Waits until no launch is in flight, and reads the counts. Says whether that happened in time.
    pub(super) fn settle(&self, timeout: Option<Duration>) -> bool {
        let start = Instant::now();
        loop {
            let mut is_settled = true;
            self.collect(|context, unreported| {
                is_settled = context.read_if_idle(unreported)?;
                Ok(())
            });
            if is_settled || timeout.is_some_and(|timeout| start.elapsed() > timeout) {
                return is_settled;
            }
            std::thread::sleep(POLL);
        }
    }
}
