//! Starts, pauses and leaves CUPTI's tracing of kernels.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use bbprof_driver::cuda::{Handle, Status, out};

use super::library::{self, Cupti};
use super::records::{CONCURRENT_KERNEL, Expected, Record, Records};
use crate::api::cuda::driver;
use crate::api::cuda::work::Work;
use crate::core::totals::CallerId;
use crate::core::{PerProcess, collector, guard, lock};

const DRIVER_CALLS: c_int = 1;
/// `CUpti_driver_api_trace_cbid` of the usual calls that launch a kernel or a graph.
const LAUNCHES: [u32; 8] = [307, 442, 477, 478, 514, 515, 652, 653];
/// A buffer comes back only when all of its kernels have ended, so it is small.
const BUFFER: Layout = Layout::new::<[u64; 8 << 10]>();
/// How long launches in flight get to finish when the application asks for CUPTI.
const TIMEOUT: Duration = Duration::from_secs(1);

struct Tracer {
    cupti: Cupti,
    subscriber: Handle,
}

#[derive(Default)]
struct State {
    tracer: OnceLock<Option<Tracer>>,
    /// Whether kernels are being traced. Each launch that relies on it holds this for reading.
    is_on: RwLock<bool>,
    /// The application has asked for CUPTI.
    is_taken: AtomicBool,
    records: Mutex<Records>,
}

static STATE: PerProcess<State> = PerProcess::new();

thread_local! {
    /// The launch that this thread is about to make, until CUPTI numbers it.
    static NEXT: Cell<Option<Expected>> = const { Cell::new(None) };
    static NUMBER: Cell<Option<u32>> = const { Cell::new(None) };
    /// CUPTI may call its own exports, and so ours.
    static IS_STARTING: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" fn on_call(_: *mut c_void, _: c_int, _: u32, data: *const u8) {
    /// Where `CUpti_CallbackData` has its `correlationId`.
    const CALL: usize = 64;
    guard(|| {
        let launch = NEXT.try_with(Cell::take).ok()??;
        // SAFETY: only calls of the driver are subscribed to, and those come with such data.
        let call = unsafe { data.add(CALL).cast::<u32>().read() };
        NUMBER.set(Some(call));
        lock(&STATE.get().records).expect(call, launch);
        Some(())
    });
}

unsafe extern "C" fn on_request(buffer: *mut *mut u8, size: *mut usize, most_records: *mut usize) {
    // SAFETY: CUPTI gives three places to write to, and takes null for no buffer.
    unsafe { (*buffer, *size, *most_records) = (alloc::alloc_zeroed(BUFFER), BUFFER.size(), 0) };
}

unsafe extern "C" fn on_return(_: Handle, _: u32, buffer: *mut u8, _: usize, filled: usize) {
    // SAFETY: this is a buffer of `on_request`, with so many bytes of records.
    guard(|| unsafe {
        let (state, mut record) = (STATE.get(), std::ptr::null());
        let next = state.tracer.get()?.as_ref()?.cupti.cuptiActivityGetNextRecord;
        let mut records = lock(&state.records);
        while filled > 0 && next(buffer, filled, &mut record) == Status::SUCCESS {
            if record.cast::<c_int>().read() == CONCURRENT_KERNEL {
                records.take_in(&*record.cast::<Record>());
            }
        }
        (!buffer.is_null()).then(|| alloc::dealloc(buffer, BUFFER))
    });
}

impl Tracer {
    fn start() -> Option<Self> {
        // Nsight's tools come in this way, and need not go through our exports.
        if std::env::var_os("CUDA_INJECTION64_PATH").is_some() {
            return None;
        }
        let cupti = library::load()?;
        // SAFETY: the callbacks have the signatures of `cupti.h`. Subscribing fails if another has.
        unsafe {
            let subscriber =
                out(|found| (cupti.cuptiSubscribe)(found, on_call, null_mut())).ok()?;
            for call in LAUNCHES {
                // An older CUPTI lacks the newest.
                (cupti.cuptiEnableCallback)(1, subscriber, DRIVER_CALLS, call);
            }
            let started = (cupti.cuptiActivityRegisterCallbacks)(on_request, on_return).check();
            if started
                .and_then(|()| (cupti.cuptiActivityEnable)(CONCURRENT_KERNEL).check())
                .is_err()
            {
                (cupti.cuptiUnsubscribe)(subscriber);
                return None;
            }
            collector::precede_at_exit();
            Some(Self { cupti, subscriber })
        }
    }

    /// Says whether kernels are now being traced.
    fn switch(&self, on: bool) -> bool {
        let call =
            if on { self.cupti.cuptiActivityEnable } else { self.cupti.cuptiActivityDisable };
        // SAFETY: it takes any kind.
        unsafe { call(CONCURRENT_KERNEL) == Status::SUCCESS && on }
    }

    /// Takes in the buffers whose kernels have all ended, or else every one.
    fn flush(&self, is_forced: bool) {
        // SAFETY: it only calls `on_return`.
        unsafe { (self.cupti.cuptiActivityFlushAll)(is_forced.into()) };
    }
}

impl State {
    fn tracer(&self) -> Option<&Tracer> {
        self.tracer.get()?.as_ref().filter(|_| !self.is_taken.load(Relaxed))
    }

    fn submit(&self, is_last: bool) {
        let mut records = lock(&self.records);
        if is_last {
            std::mem::take(&mut records.expected)
                .into_values()
                .for_each(|launch| records.close(launch));
        }
        let times = std::mem::take(&mut records.times);
        drop(records);
        times.into_values().for_each(|mut totals| totals.submit(None));
    }
}

/// A launch that CUPTI is to time.
pub(in crate::api::cuda) struct Traced {
    _is_on: RwLockReadGuard<'static, bool>,
}

/// Has CUPTI time the launch of `work` that this thread makes next, if it can.
pub(in crate::api::cuda) fn expect(
    work: &Work,
    caller: CallerId,
    stream: Handle,
) -> Option<Traced> {
    let state = STATE.get();
    if state.is_taken.load(Relaxed) || work.kernels().next().is_none() {
        return None;
    }
    state.tracer.get_or_init(|| {
        IS_STARTING.set(true);
        let tracer = Tracer::start();
        IS_STARTING.set(false);
        tracer
    });
    let tracer = state.tracer()?;
    if !*state.is_on.read().ok()? {
        let mut is_on = state.is_on.write().ok()?;
        *is_on = state.tracer().is_some() && tracer.switch(true);
    }
    let _is_on = state.is_on.read().ok().filter(|is_on| **is_on)?;
    let launch =
        Expected { work: work.clone(), caller, queue: driver::id_of(stream), nodes: Vec::new() };
    NEXT.try_with(|next| next.set(Some(launch))).ok()?;
    Some(Traced { _is_on })
}

impl Traced {
    /// Call this after the launch.
    pub(in crate::api::cuda) fn end(self, was_accepted: bool) {
        match (NEXT.take(), NUMBER.take()) {
            (Some(unnumbered), _) if was_accepted => lock(&STATE.get().records).close(unnumbered),
            (_, Some(call)) if !was_accepted => {
                _ = lock(&STATE.get().records).expected.remove(&call)
            }
            _ => {}
        }
    }
}

/// Stops tracing until the next [`expect`], since it slows kernels a little.
pub(in crate::api::cuda) fn pause() {
    let state = STATE.get();
    if let Some(tracer) = state.tracer()
        && let Ok(mut is_on) = state.is_on.try_write()
        && *is_on
    {
        *is_on = tracer.switch(false);
    }
}

/// Reports the times that have come. The last call gives up on the others.
pub(in crate::api::cuda) fn report(is_last: bool) {
    let state = STATE.get();
    if let Ok(_until_flushed) = state.is_on.read()
        && let Some(tracer) = state.tracer()
    {
        tracer.flush(is_last);
    }
    state.submit(is_last);
}

/// Leaves CUPTI to the application.
pub(super) fn leave() {
    let state = STATE.get();
    if IS_STARTING.get() || state.is_taken.swap(true, Relaxed) {
        return;
    }
    let (Some(tracer), Ok(mut is_on)) = (state.tracer.get_or_init(|| None), state.is_on.write())
    else {
        return;
    };
    let started = Instant::now();
    while !lock(&state.records).expected.is_empty() && started.elapsed() < TIMEOUT {
        tracer.flush(false);
        std::thread::sleep(Duration::from_millis(1));
    }
    *is_on = tracer.switch(false);
    tracer.flush(true);
    // SAFETY: this is our subscription.
    unsafe { (tracer.cupti.cuptiUnsubscribe)(tracer.subscriber) };
    state.submit(true);
}
