//! All that the layer keeps for each device, from its creation to its end.

use std::sync::{Arc, Mutex, PoisonError, RwLock};

use ash::vk::{self, Handle};

use super::commands::Buffers;
use super::device::Device;
use super::instance::key;
use super::programs::Programs;
use super::submissions::Queues;
use crate::core::{Collector, Moment, lock};

pub(super) struct State {
    pub(super) device: Device,
    /// The function of the layer below for each of our hooks.
    pub(super) next: Vec<vk::PFN_vkVoidFunction>,
    pub(super) programs: Programs,
    pub(super) buffers: Mutex<Buffers>,
    pub(super) queues: Queues,
}

static ALL: RwLock<Vec<(usize, Arc<State>)>> = RwLock::new(Vec::new());

pub(super) static COLLECTOR: Collector = Collector::new(collect);

pub(super) unsafe fn add(device: Device, next: Vec<vk::PFN_vkVoidFunction>) {
    let (key, programs, buffers, queues) = (
        unsafe { key(device.raw.handle()) },
        Programs::default(),
        Mutex::default(),
        Queues::default(),
    );
    let new = State { device, next, programs, buffers, queues };
    ALL.write().unwrap_or_else(PoisonError::into_inner).push((key, new.into()));
}

/// That of a device, a queue or a command buffer.
pub(super) unsafe fn of(handle: impl Handle) -> Option<Arc<State>> {
    let (key, all) = (unsafe { key(handle) }, ALL.read().unwrap_or_else(PoisonError::into_inner));
    all.iter().find(|own| own.0 == key).map(|own| own.1.clone())
}

fn collect(moment: Moment) {
    let all = ALL.read().unwrap_or_else(PoisonError::into_inner).clone();
    for (_, own) in all {
        if !own.queues.collect(&own.device, moment) {
            COLLECTOR.arm();
        }
    }
}

impl State {
    /// Reports what is left, and destroys our objects. The application is about to destroy the device.
    pub(super) fn close(&self) {
        ALL.write()
            .unwrap_or_else(PoisonError::into_inner)
            .retain(|own| !std::ptr::eq(&*own.1, self));
        self.queues.close(&self.device);
        *lock(&self.buffers) = Buffers::default();
        self.programs.clear();
        self.device.query_pools.close();
        self.device.memory.close();
    }
}
