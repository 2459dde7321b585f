//! Devices, their contexts, and each thread's current one.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{ContextId, Driver, Result, Status};
use crate::error::stop;
use crate::memory::{Allocation, Memory};

/// The architectures of the devices, with commas between them.
const DEVICES: &str = "BBPROF_TEST_DEVICES";
const USUAL_DEVICES: &str = "90,80";

/// The `CUlimit` of a thread's stack, and its default.
pub(super) const STACK_SIZE: (c_int, usize) = (0, 1024);

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct DeviceId(pub(crate) c_int);

pub(crate) struct Device {
    pub(crate) architecture: u32,
    /// Its handle stays the same through resets.
    pub(crate) primary: Option<ContextId>,
    pub(crate) retained: u32,
}

pub(crate) struct Context {
    pub(crate) device: DeviceId,
    /// Its kernels can reach no other.
    pub(crate) memory: Memory,
    /// They are kept and reported, and limit nothing.
    pub(crate) limits: BTreeMap<c_int, usize>,
    /// After a kernel has failed, so does all else.
    pub(super) failure: Option<Status>,
}

impl Context {
    fn new(device: DeviceId) -> Self {
        Self { device, memory: Memory::default(), limits: [STACK_SIZE].into(), failure: None }
    }
}

/// `CUstreamCaptureMode`
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct CaptureMode(c_int);

impl CaptureMode {
    pub(super) const GLOBAL: Self = Self(0);
    pub(super) const RELAXED: Self = Self(2);
}

#[derive(Default)]
pub(crate) struct Thread {
    pub(crate) contexts: Vec<ContextId>,
    pub(crate) capture_mode: CaptureMode,
}

/// Unlike the standard library's, this still answers in the handlers of `exit`.
pub(super) fn thread_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    thread_local!(static NUMBER: u64 = NEXT.fetch_add(1, Ordering::Relaxed));
    NUMBER.with(|&number| number)
}

impl Driver {
    pub(crate) fn initialise(&mut self) -> Result<()> {
        if self.devices.is_empty() {
            let list = std::env::var(DEVICES).unwrap_or_else(|_| USUAL_DEVICES.into());
            self.devices.extend(list.split_terminator(',').map(|number| {
                Device {
                    architecture: number
                        .parse()
                        .unwrap_or_else(|_| stop(format!("{DEVICES} is not like {USUAL_DEVICES}"))),
                    primary: None,
                    retained: 0,
                }
            }));
        }
        if self.devices.is_empty() { Err(Status::NoDevice) } else { Ok(()) }
    }

    pub(crate) fn devices(&mut self) -> Result<&mut [Device]> {
        if self.devices.is_empty() { Err(Status::NotInitialised) } else { Ok(&mut self.devices) }
    }

    pub(crate) fn device(&mut self, device: DeviceId) -> Result<&mut Device> {
        self.devices()?.get_mut(device.0 as usize).ok_or(Status::InvalidDevice)
    }

    pub(crate) fn thread(&mut self) -> &mut Thread {
        self.threads.entry(thread_number()).or_default()
    }

    pub(crate) fn current(&mut self) -> Result<ContextId> {
        let top = self.thread().contexts.last().copied();
        self.resolve(top.unwrap_or_default())
    }

    /// The context `id`, or the primary one if `id` is green.
    pub(crate) fn resolve(&self, id: ContextId) -> Result<ContextId> {
        let id = self.greens.get(&id).copied().unwrap_or(id);
        self.contexts.contains_key(&id).then_some(id).ok_or(Status::InvalidContext)
    }

    /// The context `id`, unless it has failed.
    pub(crate) fn usable(&mut self, id: ContextId) -> Result<&mut Context> {
        let context = self.contexts.get_mut(&id).ok_or(Status::InvalidContext)?;
        context.failure.map_or(Ok(context), Err)
    }

    /// The current context, unless it has failed.
    pub(crate) fn context(&mut self) -> Result<&mut Context> {
        let current = self.current()?;
        self.usable(current)
    }

    pub(crate) fn create_context(&mut self, device: DeviceId) -> Result<ContextId> {
        self.device(device)?;
        let context = self.contexts.add(Context::new(device));
        self.thread().contexts.push(context);
        Ok(context)
    }

    pub(crate) fn destroy_context(&mut self, context: ContextId) -> Result<()> {
        // One that has failed can be destroyed too.
        let _ = self.finish_context(context);
        self.contexts.remove(&context).ok_or(Status::InvalidContext)?;
        for module in self.modules.such_that(|module| module.context == context) {
            self.modules.take(module)?.kernels.values().for_each(|id| _ = self.kernels.remove(id));
        }
        self.streams.retain(|_, stream| stream.context != context);
        self.events.retain(|_, event| event.context != context);
        Ok(())
    }

    pub(crate) fn retain_primary(&mut self, device: DeviceId) -> Result<ContextId> {
        let known = self.device(device)?.primary;
        let primary = known.unwrap_or_else(|| self.contexts.add(Context::new(device)));
        self.contexts.entry(primary).or_insert_with(|| Context::new(device));
        let device = self.device(device)?;
        (device.primary, device.retained) = (Some(primary), device.retained + 1);
        Ok(primary)
    }

    pub(crate) fn release_primary(&mut self, device: DeviceId) -> Result<()> {
        let retained = &mut self.device(device)?.retained;
        *retained = retained.checked_sub(1).ok_or(Status::InvalidContext)?;
        if *retained == 0 { self.reset_primary(device) } else { Ok(()) }
    }

    pub(crate) fn active_primary(&mut self, device: DeviceId) -> Result<Option<ContextId>> {
        Ok(self.device(device)?.primary.filter(|primary| self.contexts.contains_key(primary)))
    }

    pub(crate) fn reset_primary(&mut self, device: DeviceId) -> Result<()> {
        self.active_primary(device)?.map_or(Ok(()), |primary| self.destroy_context(primary))
    }

    /// The allocation of any context that holds `address`.
    pub(crate) fn allocation(&mut self, address: u64) -> Option<&mut Allocation> {
        self.contexts.values_mut().find_map(|context| context.memory.find(address))
    }

    pub(crate) fn bytes(&mut self, address: u64, length: usize) -> Result<&mut [u8]> {
        let mut contexts = self.contexts.values_mut();
        contexts
            .find_map(|context| context.memory.bytes(address, length))
            .ok_or(Status::InvalidValue)
    }

    /// Frees an allocation, once its context is idle.
    pub(crate) fn free(&mut self, address: u64) -> Result<()> {
        self.forbid_in_capture()?;
        let mut contexts = self.contexts.iter_mut();
        let owner = contexts.find_map(|(&id, context)| context.memory.find(address).map(|_| id));
        let owner = owner.ok_or(Status::InvalidValue)?;
        self.finish_context(owner)?;
        self.usable(owner)?.memory.free(address).then_some(()).ok_or(Status::InvalidValue)
    }
}
