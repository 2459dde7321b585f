//! Follows the application's kernels and their arguments.

use std::ffi::{CString, c_char};
use std::sync::{Arc, Mutex};

use bbprof_driver::opencl::Query;
use bbprof_protocol::{Reason, SkipCode, WhichPlacement};
use rustc_hash::FxHashMap;

use super::arguments::{Argument, SetPointer, Settings};
use super::counted_program::{self, CountedProgram, LocalMemory};
use super::driver::*;
use super::owned::check;
use super::programs::{self, AppProgram};
use crate::core::totals;
use crate::core::{PerProcess, client, guard, lock, report};

/// One of the application's kernels.
pub(super) struct AppKernel {
    pub(super) original: Kernel,
    program: Option<Arc<AppProgram>>,
    pub(super) name: String,
    pub(super) settings: Settings,
    /// The last change of those that its resources were reported after.
    reported: Option<u64>,
    /// Each counted kernel, or what to report for launches without one.
    counted_kernels: FxHashMap<
        (Device, LocalMemory, WhichPlacement),
        Result<CountedKernel, Arc<totals::Kernel>>,
    >,
}

/// The same kernel in a counted program.
pub(super) struct CountedKernel {
    pub(super) kernel: Kernel,
    pub(super) program: Arc<CountedProgram>,
    pub(super) entry: Arc<totals::Kernel>,
    /// The most work-items that a group of the original may have.
    pub(super) largest_group: u64,
    pub(super) verification: Verification,
    /// The index of the counter buffer.
    last_argument: u32,
    /// The last change that it has been given.
    applied: u64,
    has_room: Option<bool>,
}

/// Whether the next launch of a counted kernel is to be verified.
#[derive(Clone, Copy)]
pub(super) enum Verification {
    Due,
    /// An earlier launch could not be. It is due again when no user event is open.
    Postponed,
    Done,
}

/// One element for each reference that the application holds.
type Held = Vec<Arc<Mutex<AppKernel>>>;

static KERNELS: PerProcess<Mutex<FxHashMap<Kernel, Held>>> = PerProcess::new();

pub(super) fn find(kernel: Kernel) -> Option<Arc<Mutex<AppKernel>>> {
    lock(KERNELS.get()).get(&kernel)?.first().cloned()
}

fn add(original: Kernel, program: Option<Arc<AppProgram>>, settings: Settings) {
    if original.0 != 0 {
        let (name, counted_kernels) = (original.text(KERNEL_FUNCTION_NAME), FxHashMap::default());
        let known =
            AppKernel { original, program, name, settings, reported: None, counted_kernels };
        lock(KERNELS.get()).insert(original, vec![Arc::new(Mutex::new(known))]);
    }
}

pub(super) unsafe extern "C" fn create(
    program: Program,
    name: *const c_char,
    status: *mut Status,
) -> Kernel {
    // SAFETY: these are the application's arguments.
    let kernel = unsafe { clCreateKernel(programs::in_effect(program), name, status) };
    guard(|| add(kernel, programs::find(program), Settings::default()));
    kernel
}

pub(super) unsafe extern "C" fn create_all(
    program: Program,
    room: u32,
    out: *mut Kernel,
    used: *mut u32,
) -> Status {
    let mut own = 0;
    let used = if used.is_null() { &raw mut own } else { used };
    // SAFETY: these are the application's arguments, and the driver says how many it wrote.
    unsafe {
        let status = clCreateKernelsInProgram(programs::in_effect(program), room, out, used);
        for &kernel in array(out, if status == SUCCESS { room.min(*used) as usize } else { 0 }) {
            guard(|| add(kernel, programs::find(program), Settings::default()));
        }
        status
    }
}

pub(super) unsafe extern "C" fn clone(source: Kernel, status: *mut Status) -> Kernel {
    // SAFETY: these are the application's arguments.
    let kernel = unsafe { clCloneKernel(source, status) };
    guard(|| {
        let source = find(source)?;
        let source = lock(&source);
        add(kernel, source.program.clone(), source.settings.clone());
        Some(())
    });
    kernel
}

pub(super) unsafe extern "C" fn retain(kernel: Kernel) -> Status {
    guard(|| lock(KERNELS.get()).get_mut(&kernel).map(|held| held.extend_from_within(..1)));
    // SAFETY: this is the application's argument.
    unsafe { clRetainKernel(kernel) }
}

pub(super) unsafe extern "C" fn release(kernel: Kernel) -> Status {
    // First, since the driver may give the handle out again at once.
    guard(|| {
        let mut kernels = lock(KERNELS.get());
        let last = kernels.get_mut(&kernel).and_then(Vec::pop);
        if kernels.get(&kernel).is_some_and(Vec::is_empty) {
            kernels.remove(&kernel);
        }
        drop(kernels);
        drop(last);
    });
    // SAFETY: this is the application's argument.
    unsafe { clReleaseKernel(kernel) }
}

/// Records a change, if `status` says that the driver took it.
fn record(kernel: Kernel, status: Status, change: impl FnOnce(&mut Settings)) -> Status {
    guard(|| {
        if let Some(known) = find(kernel).filter(|_| status == SUCCESS) {
            change(&mut lock(&known).settings);
        }
    });
    status
}

pub(super) unsafe extern "C" fn set_value(
    kernel: Kernel,
    index: u32,
    size: usize,
    value: Raw,
) -> Status {
    // SAFETY: these are the application's arguments, which are read only if the driver took them.
    unsafe {
        record(kernel, clSetKernelArg(kernel, index, size, value), |settings| {
            let bytes = array(value.cast::<u8>(), size).to_vec();
            settings.set(
                index,
                if value.is_null() { Argument::Null(size) } else { Argument::Value(bytes) },
            );
        })
    }
}

pub(super) unsafe extern "C" fn set_shared(kernel: Kernel, index: u32, value: Raw) -> Status {
    // SAFETY: these are the application's arguments.
    let status = unsafe { clSetKernelArgSVMPointer(kernel, index, value) };
    record(kernel, status, |settings| settings.set(index, Argument::Shared(value as usize)))
}

/// # Safety
/// That of `real`.
pub(super) unsafe fn set_through(
    real: SetPointer,
    kernel: Kernel,
    index: u32,
    value: Raw,
) -> Status {
    // SAFETY: by the caller.
    let status = unsafe { real(kernel, index, value) };
    record(kernel, status, |settings| {
        settings.set(index, Argument::Extension(real, value as usize))
    })
}

pub(super) unsafe extern "C" fn set_info(
    kernel: Kernel,
    what: u32,
    size: usize,
    value: Raw,
) -> Status {
    // SAFETY: these are the application's arguments, which are read only if the driver took them.
    unsafe {
        record(kernel, clSetKernelExecInfo(kernel, what, size, value), |settings| {
            settings.set_info(what, array(value.cast(), size));
        })
    }
}

impl AppKernel {
    /// Reports what the original takes of `device`, if that may be news.
    pub(super) fn note_resources(&mut self, device: Device) {
        let last = self.reported.replace(self.settings.changes());
        if last.is_none_or(|last| self.settings.resizes_local_memory(last)) {
            let [local, private] = [KERNEL_LOCAL_MEM_SIZE, KERNEL_PRIVATE_MEM_SIZE]
                .map(|what| (self.original, device).get(what).unwrap_or(0));
            report::resources(&self.name, &[], device.usage(local, private));
        }
    }

    /// The counted kernel for `device`, with the settings that it must be given. It is made when
    /// first used.
    pub(super) fn counted_kernel(
        &mut self,
        device: Device,
        local_memory: LocalMemory,
        placement: WhichPlacement,
    ) -> Result<(&mut CountedKernel, &Settings), Arc<totals::Kernel>> {
        let Self { original, program, name, settings, counted_kernels, .. } = self;
        let counted_kernel =
            counted_kernels.entry((device, local_memory, placement)).or_insert_with(|| {
                report::device(device.text(DEVICE_NAME).trim());
                (programs::build_for(program.as_deref(), device))
                    .and_then(|build| build.counted(local_memory, placement))
                    .and_then(|program| CountedKernel::new(program, *original, name))
                    .map_err(|reason| totals::Kernel::skipped(name, &reason))
            });
        counted_kernel
            .as_mut()
            .map(|counted_kernel| (counted_kernel, &*settings))
            .map_err(|entry| entry.clone())
    }

    /// A counted kernel that no launch of the application's uses.
    pub(super) fn new_counted_kernel(
        &self,
        device: Device,
        local_memory: LocalMemory,
        placement: WhichPlacement,
    ) -> Result<CountedKernel, Reason> {
        let build = programs::build_for(self.program.as_deref(), device)?;
        CountedKernel::new(build.counted(local_memory, placement)?, self.original, &self.name)
    }

    /// Has the original run on `device` from now on.
    pub(super) fn reject(&mut self, device: Device, reason: &Reason) {
        let entry = totals::Kernel::skipped(&self.name, reason);
        for local_memory in [LocalMemory::Allowed, LocalMemory::Avoided] {
            self.counted_kernels
                .insert((device, local_memory, WhichPlacement::Chosen), Err(entry.clone()));
        }
    }
}

impl CountedKernel {
    fn new(program: Arc<CountedProgram>, original: Kernel, name: &str) -> Result<Self, Reason> {
        // Kernels that share variables must all run in one program, wanted or not.
        if !program.facts.has_variables {
            client::wants(vec![name.into()])?;
        }
        let last_argument = original.get(KERNEL_NUM_ARGS).unwrap_or(0);
        if !counted_program::has(&program.facts, name, last_argument) {
            return Err(counted_program::mismatch());
        }
        let (c_name, mut status) = (CString::new(name).unwrap_or_default(), SUCCESS);
        // SAFETY: the name is a C string.
        let kernel = unsafe { clCreateKernel(program.handle, c_name.as_ptr(), &mut status) };
        if kernel.0 == 0 {
            return Err(SkipCode::DriverRefused
                .because(format!("the driver did not create it with counters (error {status})")));
        }
        let entry = totals::Kernel::counted(name, program.facts.module);
        let largest_group =
            (original, program.device).get(KERNEL_WORK_GROUP_SIZE).unwrap_or(u64::MAX);
        let verification =
            if client::settings().verify { Verification::Due } else { Verification::Done };
        Ok(Self {
            kernel,
            program,
            entry,
            largest_group,
            verification,
            last_argument,
            applied: 0,
            has_room: None,
        })
    }

    /// Gives it what has changed in `settings`, and its counter buffer.
    pub(super) fn set_up(
        &mut self,
        settings: &Settings,
        mut counters: Memory,
    ) -> Result<(), Reason> {
        let (kernel, buffer) = (self.kernel, (&raw mut counters).cast());
        if settings.resizes_local_memory(self.applied) {
            self.has_room = None;
        }
        let last = |()| {
            // SAFETY: the value is one handle.
            check(unsafe {
                clSetKernelArg(kernel, self.last_argument, size_of::<Memory>(), buffer)
            })
        };
        settings.apply(kernel, self.applied).and_then(last).map_err(|status| {
            SkipCode::DriverRefused.because(format!(
                "with counters, the driver refused its arguments (error {status})"
            ))
        })?;
        self.applied = settings.changes();
        // Some drivers abort where they should refuse.
        let device = self.program.device;
        let fits = || {
            (kernel, device).get::<u64>(KERNEL_LOCAL_MEM_SIZE) <= device.get(DEVICE_LOCAL_MEM_SIZE)
        };
        match self.has_room.get_or_insert_with(fits) {
            true => Ok(()),
            false => Err(SkipCode::ResourceLimit
                .because("with counters, it needs more local memory than the device has")),
        }
    }
}

impl Drop for CountedKernel {
    fn drop(&mut self) {
        // SAFETY: this is our one reference.
        unsafe { clReleaseKernel(self.kernel) };
    }
}
