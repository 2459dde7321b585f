//! Keeps apart the counts of callers that launch in the same module, one after the other.
//!
//! If all unread launches of a module are on one stream, a copy of its counters on that stream
//! holds just what they have added. Otherwise the next caller must wait for them.

use std::sync::Arc;

use bbprof_driver::cuda::{Handle, Status, out};
use rustc_hash::FxHashMap;

use super::unreported::Reading;
use crate::api::cuda::counted_module::CountedModule;
use crate::api::cuda::driver::{CUDA, Scope};
use crate::api::cuda::work::Work;
use crate::core::totals::CallerId;

/// The pinned memory for copies. When it is used up, the next caller waits.
const ROOM: usize = 16 << 20;

/// Who has launched in a module since it was read.
struct Owner {
    caller: CallerId,
    /// The stream of all those launches, if there is one and we can put a copy on it.
    stream_id: Option<u64>,
    has_copies: bool,
}

#[derive(Default)]
pub(super) struct Owners {
    modules: FxHashMap<Handle, Owner>,
    /// Who has launched graphs, which may run any module.
    graphs: Option<CallerId>,
    pinned: usize,
    used: usize,
}

/// Copies of the counters of one module, as the last caller left them.
pub(super) struct Handover {
    counted: Arc<CountedModule>,
    /// For each variable, where its copy is.
    copies: Vec<Option<usize>>,
}

fn bytes_of(counted: &CountedModule) -> usize {
    counted.variables.iter().map(|variable| variable.bytes).sum()
}

impl Owners {
    /// Call this when all counters have been read, with no launch in flight.
    pub(super) fn clear(&mut self) {
        *self = Self { pinned: self.pinned, ..Self::default() };
    }

    /// Whether `work` can only be kept apart from other callers' by waiting for those.
    pub(super) fn must_wait(&self, work: &Work, caller: CallerId, stream_id: Option<u64>) -> bool {
        let follows_graph = self.graphs.is_some_and(|last| last != caller);
        let Work::Kernel(function, _) = work else {
            return follows_graph
                || self.modules.values().any(|owner| owner.caller != caller || owner.has_copies);
        };
        let Some(counted) = &function.counted else { return false };
        follows_graph
            || self.modules.get(&counted.handle).is_some_and(|owner| {
                let is_in_order = stream_id.is_some() && owner.stream_id == stream_id;
                match owner.caller == caller {
                    true => owner.has_copies && !is_in_order,
                    false => !is_in_order || self.used + bytes_of(counted) > ROOM,
                }
            })
    }

    /// Notes that `work` is about to go on `stream`, and puts copies ahead of it if it needs them
    /// and `may_copy`.
    pub(super) fn launch(
        &mut self,
        context: Handle,
        work: &Work,
        caller: CallerId,
        (stream, stream_id): (Handle, Option<u64>),
        may_copy: bool,
    ) -> Option<Handover> {
        let Work::Kernel(function, _) = work else {
            self.graphs = Some(caller);
            return None;
        };
        let counted = function.counted.as_ref()?;
        let is_other =
            self.modules.get(&counted.handle).is_some_and(|owner| owner.caller != caller);
        let is_due = is_other && may_copy && !self.must_wait(work, caller, stream_id);
        let handover = is_due.then(|| self.copy(context, counted, stream).ok()).flatten();
        let owner = self.modules.entry(counted.handle).or_insert(Owner {
            caller,
            stream_id,
            has_copies: false,
        });
        owner.caller = caller;
        owner.stream_id = owner.stream_id.filter(|_| owner.stream_id == stream_id);
        owner.has_copies |= handover.is_some();
        handover
    }

    fn copy(
        &mut self,
        context: Handle,
        counted: &Arc<CountedModule>,
        stream: Handle,
    ) -> Result<Handover, Status> {
        let (_scope, mut copies) = (Scope::enter(context), Vec::new());
        // SAFETY: the pinned memory has room for these, and is not used again until all is read.
        unsafe {
            if self.pinned == 0 {
                self.pinned = out(|address| CUDA.cuMemAllocHost_v2(address, ROOM))?;
            }
            for variable in &counted.variables {
                let (address, place) = (counted.address(variable)?, self.pinned + self.used);
                self.used += variable.bytes;
                address
                    .map(|address| {
                        CUDA.cuMemcpyDtoHAsync_v2(place, address, variable.bytes, stream).check()
                    })
                    .transpose()?;
                copies.push(address.map(|_| place));
            }
        }
        Ok(Handover { counted: counted.clone(), copies })
    }
}

impl Handover {
    /// # Safety
    /// The copies have ended, and their [`Owners`] have not been cleared since.
    pub(super) unsafe fn readings(&self) -> impl Iterator<Item = Reading<&[u8]>> {
        self.counted.variables.iter().zip(&self.copies).filter_map(|(variable, &copy)| {
            // SAFETY: by the caller.
            let bytes = unsafe { std::slice::from_raw_parts(copy? as *const u8, variable.bytes) };
            Some((self.counted.handle, variable.module, bytes))
        })
    }
}
