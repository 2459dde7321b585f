//! Takes the in-flight marks off launches that have finished, sooner than a tick would, so that a
//! crash is not laid on them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use crate::api::opencl::driver::*;
use crate::core::in_flight::Mark;
use crate::core::{PerProcess, lock};

/// The most launches that are watched. Older ones lose their marks at a tick.
const MOST: usize = 256;

/// A launch's event, of which we hold one reference, and its mark.
pub(in crate::api::opencl) struct Enqueued {
    pub(super) event: Event,
    mark: Mutex<Option<Mark>>,
}

static RECENT: PerProcess<Mutex<VecDeque<Weak<Enqueued>>>> = PerProcess::new();

impl Enqueued {
    pub(in crate::api::opencl) fn new(event: Event, mark: Mark) -> Arc<Self> {
        let enqueued = Arc::new(Self { event, mark: Mutex::new(Some(mark)) });
        let mut recent = lock(RECENT.get());
        if recent.len() == MOST {
            recent.pop_front();
        }
        recent.push_back(Arc::downgrade(&enqueued));
        enqueued
    }
}

impl Drop for Enqueued {
    fn drop(&mut self) {
        // SAFETY: this is our reference.
        unsafe { clReleaseEvent(self.event) };
    }
}

/// Unmarks launches from the oldest on, up to one that has not finished.
pub(in crate::api::opencl) fn unmark_finished() {
    loop {
        // The driver is asked with no lock held, since a callback of its may launch.
        let Some(oldest) = lock(RECENT.get()).front().cloned() else { return };
        if let Some(enqueued) = oldest.upgrade() {
            if enqueued.event.state() > SUCCESS {
                return;
            }
            lock(&enqueued.mark).take();
        }
        let mut recent = lock(RECENT.get());
        if recent.front().is_some_and(|front| front.ptr_eq(&oldest)) {
            recent.pop_front();
        }
    }
}
