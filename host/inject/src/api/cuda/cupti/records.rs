//! Pairs CUPTI's records with the launches that wait for them.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int};

use bbprof_protocol::{Shape, TimeSource, Timing, Untimed};
use rustc_hash::FxHashMap;

use crate::api::cuda::work::Work;
use crate::core::totals::{CallerId, Totals};

pub(super) const CONCURRENT_KERNEL: c_int = 10;
/// The most launches that wait. CUPTI has no record of some.
const MOST: usize = 1 << 20;

/// `CUpti_ActivityKernel5`, which all later ones start with, as far as it is read.
#[repr(C, packed)]
pub(super) struct Record {
    _kind_and_resources: [u32; 4],
    start_ns: u64,
    end_ns: u64,
    _completed_and_place: [u32; 5],
    sizes: [u32; 6],
    _memory: [u32; 4],
    call: u32,
    _grid: u64,
    name: *const c_char,
    _others: [u64; 4],
    node: u64,
}

/// A launch whose records have not all come.
pub(super) struct Expected {
    pub(super) work: Work,
    pub(super) caller: CallerId,
    pub(super) queue: u64,
    /// Of a graph: each node's id, the first of its kernels that is like it, and its time.
    pub(super) nodes: Vec<(u64, usize, Result<Timing, Untimed>)>,
}

#[derive(Default)]
pub(super) struct Records {
    /// By the number that CUPTI gave the call.
    pub(super) expected: BTreeMap<u32, Expected>,
    pub(super) times: FxHashMap<CallerId, Totals>,
}

impl Records {
    pub(super) fn expect(&mut self, call: u32, launch: Expected) {
        self.expected.insert(call, launch);
        if self.expected.len() > MOST
            && let Some((_, oldest)) = self.expected.pop_first()
        {
            self.close(oldest);
        }
    }

    /// # Safety
    /// `record` is CUPTI's, of a kernel.
    pub(super) unsafe fn take_in(&mut self, record: &Record) {
        let Record { start_ns, end_ns, sizes, call, name, node, .. } = *record;
        let Some(launch) = self.expected.get_mut(&call).filter(|_| !name.is_null()) else { return };
        let timing = Timing {
            source: TimeSource::Cupti,
            queue: launch.queue,
            start_ns,
            duration_ns: end_ns.saturating_sub(start_ns),
        };
        let timing =
            if start_ns > 0 && end_ns >= start_ns { Ok(timing) } else { Err(Untimed::NoRecord) };
        let (alike, all) = match &launch.work {
            Work::Kernel(..) => (Some(0), 1),
            Work::Graph(graph) => {
                // SAFETY: by the caller.
                let (name, shape) = (unsafe { CStr::from_ptr(name) }, Shape::of_blocks(sizes));
                (graph.first_alike(name.to_bytes(), shape), graph.kernels.len())
            }
        };
        launch.nodes.extend(alike.map(|alike| (node, alike, timing)));
        if launch.nodes.len() >= all
            && let Some(whole) = self.expected.remove(&call)
        {
            self.close(whole);
        }
    }

    /// Adds up the times of `launch`, of which no more will come.
    pub(super) fn close(&mut self, mut launch: Expected) {
        let totals = self.times.entry(launch.caller).or_default();
        totals.launched_by(launch.caller);
        let Work::Graph(graph) = &launch.work else {
            let timing =
                launch.nodes.first().map_or(Err(Untimed::NoRecord), |&(_, _, timing)| timing);
            return launch
                .work
                .kernels()
                .for_each(|(kernel, shape)| totals.add_time(kernel, shape, timing));
        };
        // Nodes of one name and shape may be different kernels. Their ids are in the order of making.
        launch.nodes.sort_by_key(|&(node, _, _)| std::cmp::Reverse(node));
        let mut by_likeness = FxHashMap::<usize, Vec<_>>::default();
        launch
            .nodes
            .iter()
            .for_each(|&(_, alike, timing)| by_likeness.entry(alike).or_default().push(timing));
        for (kernel, shape) in &graph.kernels {
            let alike = graph.first_alike(kernel.name.as_bytes(), *shape);
            let timing = alike.and_then(|alike| by_likeness.get_mut(&alike)?.pop());
            totals.add_time(kernel, *shape, timing.unwrap_or(Err(Untimed::NoRecord)));
        }
        graph.add_conditional(totals);
    }
}
