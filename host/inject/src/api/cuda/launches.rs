//! Brackets each launch with events, without waiting for anything.

use std::ffi::c_uint;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use bbprof_driver::cuda::{Handle, Status, out};
use bbprof_protocol::Shape;

use super::context::{self, Work};
use super::driver::{self, CUDA};
use super::units;
use crate::api::offload;
use crate::core::{PerProcess, guard, lock, report};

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
    arguments: usize,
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

pub(super) fn kernel(
    function: Handle,
    sizes: [c_uint; 6],
    stream: Handle,
    real: &mut dyn FnMut() -> Status,
) -> Status {
    if function == Handle::NULL {
        return real();
    }
    if offload::is_timing() {
        return timed(function, stream, real);
    }
    let status = launch(stream, || Work::Kernel(units::function(function), shape(sizes)), real);
    if status == Status::SUCCESS {
        guard(|| offload::launched(&units::function(function).kernel.name, 0));
    }
    status
}

/// Waits for a region's kernel, as libgomp is about to. Events would cost as much as a short one.
fn timed(function: Handle, stream: Handle, real: &mut dyn FnMut() -> Status) -> Status {
    let (start, status) = (Instant::now(), real());
    guard(|| {
        let function = (status == Status::SUCCESS).then(|| units::function(function))?;
        offload::is_region(&function.kernel.name).then(|| {
            // SAFETY: the driver has just accepted this stream.
            unsafe { CUDA.cuStreamSynchronize(stream) };
            offload::launched(&function.kernel.name, start.elapsed().as_nanos() as u64);
        })
    });
    status
}

/// One call that launches on several devices.
pub(super) fn on_devices(launches: &[DeviceLaunch], real: &mut dyn FnMut() -> Status) -> Status {
    let Some((first, rest)) = launches.split_first() else { return real() };
    let Config { sizes, stream, .. } = first.config;
    kernel(first.function, sizes, stream, &mut || on_devices(rest, real))
}

/// Has `real` put `work` on `stream`.
pub(super) fn launch(
    stream: Handle,
    work: impl FnOnce() -> Work,
    real: &mut dyn FnMut() -> Status,
) -> Status {
    /// Under `--per-launch`, threads take turns.
    static TURN: PerProcess<Mutex<()>> = PerProcess::new();
    thread_local!(static HAS_TURN: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    let begun = guard(|| {
        // What is captured runs when its graph is launched.
        if driver::is_capturing(stream) {
            return None;
        }
        let is_alone = report::counts_next_alone();
        let turn = (is_alone && !HAS_TURN.replace(true)).then(|| lock(TURN.get()));
        // SAFETY: the driver has just accepted this stream.
        let handle = out(|context| unsafe { CUDA.cuStreamGetCtx(stream, context) });
        let context: Option<Arc<_>> = handle.ok().and_then(context::open);
        if let Some(context) = context.as_ref().filter(|_| turn.is_some()) {
            context.wait_for_last_launch();
        }
        Some((context.map(|context| (context.begin(stream, work()), context)), turn))
    });
    let status = real();
    if let Some(Some((launch, turn))) = begun {
        guard(|| launch.map(|(launch, context)| context.end(launch, status == Status::SUCCESS)));
        HAS_TURN.set(HAS_TURN.get() && turn.is_none());
    }
    status
}
