//! Decides what becomes of each launch, and puts events around it without waiting for anything.

use std::ffi::c_uint;
use std::sync::Mutex;
use std::time::Instant;

use bbprof_driver::cuda::{Handle, Status};
use bbprof_protocol::{Phase, Shape};

use super::context::{self, Place, Timer};
use super::driver::{self, CUDA};
use super::work::Work;
use super::{cupti, functions, originals};
use crate::api::offload;
use crate::core::capture::{self, Admission};
use crate::core::{PerProcess, callers, client, guard, lock, report, traces};

/// `CUlaunchConfig`, as far as it is read.
#[repr(C)]
pub(super) struct Config {
    pub(super) sizes: [c_uint; 6],
    pub(super) shared_bytes: c_uint,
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
    /// Whether CUPTI cannot time it.
    events: bool,
    /// The contexts that they run in, which may be others than the stream's.
    pub(super) contexts: Vec<Handle>,
}

/// The stream that `handle` means in a call whose null stream is `default`.
pub(super) fn stream(handle: Handle, default: Handle) -> Handle {
    if handle == Handle::NULL { default } else { handle }
}

/// The application's call.
pub(super) enum Call<'a> {
    /// It takes another function too.
    Any(&'a mut dyn FnMut(Handle) -> Status),
    Fixed(&'a mut dyn FnMut() -> Status),
}

impl Call<'_> {
    fn make(&mut self, function: Handle) -> Status {
        match self {
            Self::Any(real) => real(function),
            Self::Fixed(real) => real(),
        }
    }
}

/// # Safety
/// `call` gives the driver these `arguments`.
pub(super) unsafe fn kernel(
    handle: Handle,
    (sizes, shared_bytes): ([c_uint; 6], c_uint),
    stream: Handle,
    arguments: Arguments,
    mut call: Call,
) -> Status {
    let known = (handle != Handle::NULL).then(|| guard(|| functions::get(handle)));
    let Some(Some(function)) = known else { return call.make(handle) };
    if offload::is_timing() {
        return timed(&function.kernel.name, stream, &mut || call.make(handle));
    }
    // What is captured runs when its graph is launched, which may be inside the window.
    let admission = guard(|| (!driver::is_capturing(stream)).then(capture::admit)).flatten();
    let is_recorded =
        admission.map_or(!capture::is_in_trial(), |one| one.phase() != Phase::Outside);
    let original = guard(|| {
        let original = (!is_recorded).then(|| originals::without_counters(handle, &function))?;
        original.filter(|&original| original == handle || matches!(call, Call::Any(_)))
    });
    let status = match (original.flatten(), admission) {
        (Some(original), _) => unrecorded(&mut || call.make(original)),
        (None, None) => call.make(handle),
        (None, Some(admission)) => {
            let more_stack =
                function.counted.as_ref().is_some_and(|counted| counted.needs_more_stack);
            let (needs, work) = (
                Needs { more_stack, events: matches!(call, Call::Fixed(_)), contexts: Vec::new() },
                Work::Kernel(function.clone(), Shape::of_blocks(sizes)),
            );
            launch((stream, handle), work, admission.phase(), &needs, &mut || call.make(handle))
        }
    };
    if status == Status::SUCCESS {
        guard(|| {
            if admission == Some(Admission::Trial) {
                report::trial(&function.kernel.name);
            }
            if is_recorded {
                // SAFETY: by the caller, and the driver has accepted them.
                unsafe { function.tensor_maps.launched_with(arguments) };
                function.note_resources(handle, shared_bytes);
                offload::launched(&function.kernel.name, 0);
            }
        });
    }
    status
}

/// Has `real` launch code without counters, as it would without bbprof.
pub(super) fn unrecorded(real: &mut dyn FnMut() -> Status) -> Status {
    guard(|| {
        context::COLLECTOR.arm();
        cupti::pause();
    });
    real()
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
    let Config { sizes, shared_bytes, stream } = first.config;
    // SAFETY: by the caller.
    unsafe {
        kernel(
            first.function,
            (sizes, shared_bytes),
            stream,
            first.arguments,
            Call::Fixed(&mut || on_devices(rest, real)),
        )
    }
}

/// Has `real` put `work` on `stream`. `function` is its handle if it is a kernel, and else null.
pub(super) fn launch(
    (stream, function): (Handle, Handle),
    work: Work,
    phase: Phase,
    needs: &Needs,
    real: &mut dyn FnMut() -> Status,
) -> Status {
    /// Where launches are told apart, threads take turns.
    static TURN: PerProcess<Mutex<()>> = PerProcess::new();
    thread_local!(static HAS_TURN: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    let begun = guard(|| {
        let caller = callers::current(phase);
        let is_alone = caller.is_recorded() && report::counts_next_alone();
        // A launch that is counted alone has its time in the same report.
        let traced = (caller.is_recorded() && !is_alone && !needs.events)
            .then(|| cupti::expect(&work, caller, stream))
            .flatten();
        let timer = if caller.is_recorded() && traced.is_none() {
            Timer::Events { function }
        } else {
            Timer::None
        };
        let is_traced = matches!(&work, Work::Kernel(function, shape)
            if function.can_trace() && traces::selects(&function.kernel, *shape, caller));
        let turn = ((is_alone || callers::are_several() || client::settings().memory)
            && !HAS_TURN.replace(true))
        .then(|| lock(TURN.get()));
        let begin = || {
            let (own, green) = driver::contexts_of(stream).ok()?;
            let others = needs.contexts.iter().filter(|&&other| other != own);
            let others = others.map(|&other| {
                (other, Place::Elsewhere, Work::Graph(Default::default()), Timer::None)
            });
            let each =
                [(own, Place::Stream { stream, green }, work, timer)].into_iter().chain(others);
            Some(Vec::from_iter(each.map_while(|(handle, place, work, timer)| {
                let context = context::open(handle)?;
                if turn.is_some()
                    && (is_alone || context.would_mix(place, &work, (caller, is_traced)))
                {
                    context.wait_for_last_launch();
                }
                if needs.more_stack {
                    context.enlarge_stack();
                }
                Some((context.begin(place, work, (caller, is_traced), timer), context))
            })))
        };
        (begin().unwrap_or_default(), turn, traced)
    });
    let status = real();
    if let Some((launches, turn, traced)) = begun {
        guard(|| {
            let mut first_end = None;
            for (launch, context) in launches {
                first_end = first_end.or(context.end(launch, status == Status::SUCCESS, first_end));
            }
            traced.into_iter().for_each(|traced| traced.end(status == Status::SUCCESS));
        });
        HAS_TURN.set(HAS_TURN.get() && turn.is_none());
    }
    status
}
