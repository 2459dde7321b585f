//! In groups that are one work-item wide, PoCL 7.1 may run the code ahead of a barrier twice. A
//! private counter then starts again, but an add to the buffer is made twice.

use bbprof_counters::graph::CallGraph;
use bbprof_counters::{Class, Function, Map, Placement};
use bbprof_protocol::Device;

/// The kernels of `map` that `device` may miscount so.
pub(crate) fn miscounted(map: &Map, device: &Device) -> Vec<String> {
    let is_pocl = matches!(device, Device::OpenCl(device) if device.is_pocl() && device.is_cpu);
    if !is_pocl || map.layout.placement != Placement::EveryBlock {
        return Vec::new();
    }
    let listing = &map.listing;
    let has_barrier = |function: &Function| {
        let mut all = function.blocks.iter().flat_map(|block| &block.instructions);
        all.any(|one| {
            matches!(listing.operations[one.operation].class, Class::Barrier | Class::Collective)
        })
    };
    let mut reaches_one = listing.functions.iter().map(has_barrier).collect();
    CallGraph::new(listing).spread_to_callers(&mut reaches_one);
    let kernels = listing.kernels.iter().filter(|kernel| reaches_one[kernel.function]);
    kernels.map(|kernel| kernel.name.clone()).collect()
}
