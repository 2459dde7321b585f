//! What a driver keeps: devices, contexts, code, streams and graphs.

mod code;
mod contexts;
mod graphs;
mod handles;
pub(crate) mod image;
mod launches;
mod queue;
mod status;
mod streams;

use std::collections::BTreeMap;

pub(crate) use code::{Kernel, Link};
pub(crate) use contexts::{CaptureMode, DeviceId};
pub(crate) use graphs::{Node, Task};
pub(crate) use handles::*;
pub(crate) use launches::{
    KernelLaunch, MOST_SHARED_BYTES, MOST_THREADS, REGISTER_FILE, RESIDENT_THREADS,
};
pub(crate) use queue::{End, HostMemory, Work};
pub(crate) use status::{Result, Status};

#[derive(Default)]
pub(crate) struct Driver {
    /// There are none before `cuInit`.
    devices: Vec<contexts::Device>,
    threads: BTreeMap<u64, contexts::Thread>,
    pub(crate) contexts: Table<ContextId, contexts::Context>,
    pub(crate) modules: Table<ModuleId, code::Module>,
    pub(crate) libraries: Table<LibraryId, code::Library>,
    pub(crate) kernels: Table<KernelId, Kernel>,
    pub(crate) links: Table<LinkId, Link>,
    pub(crate) streams: Table<StreamId, streams::Stream>,
    pub(crate) events: Table<EventId, streams::Event>,
    pub(crate) graphs: Table<GraphId, Vec<NodeId>>,
    pub(crate) nodes: Table<NodeId, Node>,
    pub(crate) executables: Table<ExecutableId, Vec<Work>>,
    queue: Table<Ticket, queue::Pending>,
    /// Nanoseconds of simulated time.
    clock: u64,
}
