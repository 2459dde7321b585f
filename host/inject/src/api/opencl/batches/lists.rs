//! The batches that have not been reported.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use bbprof_protocol::Shape;
use rustc_hash::FxHashMap;

use super::counter_buffer::Buffer;
use super::recent::Enqueued;
use crate::api::opencl::driver::{Event, Program, Queue};
use crate::core::PerProcess;
use crate::core::in_flight::{self, Mark};
use crate::core::totals::{self, CallerId, Totals};

pub(in crate::api::opencl) struct Launch {
    pub(in crate::api::opencl) enqueued: Arc<Enqueued>,
    pub(in crate::api::opencl) entry: Arc<totals::Kernel>,
    pub(in crate::api::opencl) caller: CallerId,
    pub(in crate::api::opencl) shape: Shape,
    pub(in crate::api::opencl) queue: Queue,
    /// Unless the event is of more than this launch, which then has no time.
    pub(in crate::api::opencl) queued_ns: Option<u64>,
}

pub(super) struct Batch {
    pub(super) buffer: Option<Buffer>,
    pub(super) running: Mutex<VecDeque<Launch>>,
    pub(super) progress: Mutex<Progress>,
    _unreported: Mark,
}

impl Batch {
    pub(super) fn new(buffer: Option<Buffer>) -> Arc<Self> {
        let (running, progress) = Default::default();
        Arc::new(Self { buffer, running, progress, _unreported: in_flight::unreported() })
    }
}

#[derive(Default)]
pub(super) struct Progress {
    pub(super) finished: Totals,
    pub(super) has_failed: bool,
    /// The read of the buffer, and the bytes that it fills.
    pub(super) read: Option<(Event, Vec<u8>)>,
}

#[derive(Default)]
pub(super) struct Lists {
    /// By the counted program, the queue and the caller, each with the launches that it has room for.
    pub(super) open: FxHashMap<(Program, Queue, CallerId), (Arc<Batch>, usize)>,
    pub(super) closed: Vec<Arc<Batch>>,
}

pub(super) static LISTS: PerProcess<Mutex<Lists>> = PerProcess::new();
