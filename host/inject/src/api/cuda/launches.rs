//! Brackets each launch with events, without waiting for anything.

use std::ffi::c_uint;
use std::sync::Mutex;
use std::time::Instant;

use bbprof_driver::cuda::{Handle, Status};
use bbprof_protocol::Shape;

use super::context::{self, Place, Work};
use super::driver::{self, CUDA};
use super::functions;
use crate::api::offload;
use crate::core::{PerProcess, callers, guard, lock, report};

/// `CUlaunchConfig`, as far as it is read.
#[repr(C)]
pub(super) struct Config {
    pub(super) sizes: [c_uint; 6],
    shared_bytes: c_uint,
    pub(super) stream: Handle,
}

/// `CUDA_LAUNCH_PARAMS`
#[repr(C)]
pub(super) struct DeviceLaunch {
    pub(super) function: Handle,
    pub(super) config: Config,
    arguments: Arguments,
}

/// The address of each argument of a kernel, or null.
pub(super) type Arguments = *const *const u8;

/// What the counted kernels of a launch need.
#[derive(Default)]
pub(super) struct Needs {
    pub(super) more_stack: bool,
    /// The contexts that they run in, which may be others than the stream's.
    pub(super) contexts: Vec<Handle>,
}

/// The stream that `handle` means in a call whose null stream is `default`.
pub(super) fn stream(handle: Handle, default: Handle) -> Handle {
    if handle == Handle::NULL { default } else { handle }
}

/// From the sizes of a grid, in blocks, and of a block.
pub(super) fn shape(sizes: [c_uint; 6]) -> Shape {
    let [blocks, local] = [0, 3].map(|first| [0, 1, 2].map(|n| u64::from(sizes[first + n])));
    Shape { global: [0, 1, 2].map(|n| blocks[n] * local[n]), local: Some(local) }
}

/// # Safety
/// `real` gives the driver these `arguments`.
pub(super) unsafe fn kernel(
    function: Handle,
    sizes: [c_uint; 6],
    stream: Handle,
    arguments: Arguments,
    real: &mut dyn FnMut() -> Status,
) -> Status {
    let known = (function != Handle::NULL).then(|| guard(|| functions::get(function)));
    let Some(Some(function)) = known else { return real() };
    if offload::is_timing() {
        return timed(&function.kernel.name, stream, real);
    }
    let more_stack = function.counted.as_ref().is_some_and(|counted| counted.needs_more_stack);
    let needs = Needs { more_stack, contexts: Vec::new() };
    let status = launch(stream, Work::Kernel(function.clone(), shape(sizes)), &needs, real);
    if status == Status::SUCCESS {
        guard(|| {
            // SAFETY: by the caller, and the driver has accepted them.
            unsafe { function.tensor_maps.launched_with(arguments) };
            offload::launched(&function.kernel.name, 0);
        });
    }
    status
}

/// Waits for a region's kernel, as libgomp is about to. Events would cost as much as a short one.
fn timed(name: &str, stream: Handle, real: &mut dyn FnMut() -> Status) -> Status {
    let (start, status) = (Instant::now(), real());
    guard(|| {
        (status == Status::SUCCESS && offload::is_region(name)).then(|| {
            // SAFETY: the driver has just accepted this stream.
            unsafe { CUDA.cuStreamSynchronize(stream) };
            offload::launched(name, start.elapsed().as_nanos() as u64);
        })
    });
    status
}

/// One call that launches on several devices.
///
/// # Safety
/// `real` gives the driver these `launches`.
pub(super) unsafe fn on_devices(
    launches: &[DeviceLaunch],
    real: &mut dyn FnMut() -> Status,
) -> Status {
    let Some((first, rest)) = launches.split_first() else { return real() };
    let Config { sizes, stream, .. } = first.config;
    // SAFETY: by the caller.
    unsafe {
        kernel(first.function, sizes, stream, first.arguments, &mut || on_devices(rest, real))
    }
}

/// Has `real` put `work` on `stream`.
pub(super) fn launch(
    stream: Handle,
    work: Work,
    needs: &Needs,
    real: &mut dyn FnMut() -> Status,
) -> Status {
    /// Where launches are told apart, threads take turns.
    static TURN: PerProcess<Mutex<()>> = PerProcess::new();
    thread_local!(static HAS_TURN: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    let begun = guard(|| {
        // What is captured runs when its graph is launched.
        if driver::is_capturing(stream) {
            return None;
        }
        let (is_alone, caller) = (report::counts_next_alone(), callers::current());
        let turn = ((is_alone || callers::is_any_known()) && !HAS_TURN.replace(true))
            .then(|| lock(TURN.get()));
        let begin = || {
            let (own, green) = driver::contexts_of(stream).ok()?;
            let others = needs.contexts.iter().filter(|&&other| other != own);
            let others =
                others.map(|&other| (other, Place::Elsewhere, Work::Graph(Default::default())));
            let each = [(own, Place::Stream { stream, green }, work)].into_iter().chain(others);
            Some(Vec::from_iter(each.map_while(|(handle, place, work)| {
                let context = context::open(handle)?;
                if turn.is_some() && (is_alone || context.would_mix(&work, caller)) {
                    context.wait_for_last_launch();
                }
                if needs.more_stack {
                    context.enlarge_stack();
                }
                Some((context.begin(place, work, caller), context))
            })))
        };
        Some((begin().unwrap_or_default(), turn))
    });
    let status = real();
    if let Some(Some((launches, turn))) = begun {
        guard(|| {
            let mut first_end = None;
            for (launch, context) in launches {
                first_end = first_end.or(context.end(launch, status == Status::SUCCESS, first_end));
            }
        });
        HAS_TURN.set(HAS_TURN.get() && turn.is_none());
    }
    status
}
