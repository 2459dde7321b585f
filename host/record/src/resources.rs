//! Puts what a driver says of a kernel into a profile.

use bbprof_counters::{Capacity, Resources};
use bbprof_protocol::{Configuration, Usage};

pub(crate) fn resources(kernel: String, configuration: Configuration, usage: Usage) -> Resources {
    let mut new = Resources::default();
    (new.kernel, new.configuration, new.registers) = (kernel, configuration, usage.registers);
    (new.private_bytes, new.local_bytes) = (usage.private_bytes, usage.local_bytes);
    new.multiprocessors = usage.multiprocessors;
    new.capacity = usage.capacity.map(|limits| {
        let mut own = Capacity::default();
        [own.work_items, own.groups, own.registers, own.local_bytes, own.reserved_bytes] = limits;
        own
    });
    new
}
