//! What a driver keeps: devices, contexts, code, streams and graphs.

mod code;
mod contexts;
pub(crate) mod fatbin;
mod graphs;
mod handles;
pub(crate) mod image;
mod launches;
mod queue;
mod status;
mod streams;

use std::collections::BTreeMap;
use std::io::Write;

pub(crate) use code::{Kernel, Link};
pub(crate) use contexts::{CaptureMode, DeviceId};
pub(crate) use graphs::{Node, Step, Task};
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
    /// The primary context of each green one, whose handle also serves as its `CUcontext`.
    pub(crate) greens: Table<ContextId, ContextId>,
    pub(crate) modules: Table<ModuleId, code::Module>,
    pub(crate) libraries: Table<LibraryId, code::Library>,
    pub(crate) kernels: Table<KernelId, Kernel>,
    pub(crate) links: Table<LinkId, Link>,
    pub(crate) streams: Table<StreamId, streams::Stream>,
    pub(crate) events: Table<EventId, streams::Event>,
    pub(crate) graphs: Table<GraphId, Vec<NodeId>>,
    pub(crate) nodes: Table<NodeId, Node>,
    pub(crate) executables: Table<ExecutableId, Vec<Step>>,
    queue: Table<Ticket, queue::Pending>,
    /// Nanoseconds of simulated time.
    clock: u64,
}

/// Adds a line to the file that `BBPROF_TEST_TRACE` names, about something that changes no result here.
pub(crate) fn trace(line: std::fmt::Arguments) {
    if let Some(path) = std::env::var_os("BBPROF_TEST_TRACE") {
        let file = std::fs::File::options().create(true).append(true).open(path);
        file.and_then(|mut file| writeln!(file, "{line}"))
            .unwrap_or_else(|error| crate::error::stop(error));
    }
}
