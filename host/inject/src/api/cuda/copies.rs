//! Counts the bytes that are copied between the host and a device.

use std::ffi::{c_int, c_uint};
use std::iter::Sum;

use bbprof_driver::cuda::copies::{BatchedCopy, Operand, Region, Side};
use bbprof_driver::cuda::{Handle, out};

use super::context;
use super::driver::{self, CUDA};
use crate::api::offload;
use crate::core::{capture, report};

/// `CUmemorytype`
const HOST: c_uint = 1;
const UNIFIED: c_uint = 4;

/// One end of a copy.
#[derive(Clone, Copy)]
pub(super) enum End {
    Host,
    Device,
    /// Whichever this address belongs to.
    At(u64),
}

impl End {
    fn is_host(self) -> bool {
        const MEMORY_TYPE: c_int = 2;
        match self {
            Self::Host => true,
            Self::Device => false,
            Self::At(address) => {
                // SAFETY: it takes any address, and does not know those of plain host memory.
                let kind =
                    out(|kind| unsafe { CUDA.cuPointerGetAttribute(kind, MEMORY_TYPE, address) });
                kind.unwrap_or(HOST) == HOST
            }
        }
    }
}

/// Bytes that cross between the host and a device.
#[derive(Clone, Copy, Default)]
pub(super) struct Moved {
    to_device: u64,
    to_host: u64,
}

impl Sum for Moved {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, one| Self {
            to_device: sum.to_device + one.to_device,
            to_host: sum.to_host + one.to_host,
        })
    }
}

impl Moved {
    pub(super) fn between(to: End, from: End, bytes: usize) -> Self {
        let (from_host, to_host) = (from.is_host(), to.is_host());
        let moved = |crosses| if crosses { bytes as u64 } else { 0 };
        Self { to_device: moved(from_host && !to_host), to_host: moved(to_host && !from_host) }
    }

    pub(super) fn by_region<Words, const RANK: usize>(copy: &Region<Words, [usize; RANK]>) -> Self {
        let end = |side: &Side<Words>| match side.kind {
            HOST => End::Host,
            UNIFIED => End::At(side.device),
            _ => End::Device,
        };
        Self::between(end(&copy.to), end(&copy.from), copy.sizes.iter().product())
    }

    /// # Safety
    /// Each array has `count` entries.
    pub(super) unsafe fn by_batch(
        to: *const u64,
        from: *const u64,
        sizes: *const usize,
        count: usize,
    ) -> Self {
        // SAFETY: by the caller.
        (0..count)
            .map(|at| unsafe {
                Self::between(End::At(*to.add(at)), End::At(*from.add(at)), *sizes.add(at))
            })
            .sum()
    }

    /// # Safety
    /// The driver has accepted this list of `count` copies.
    pub(super) unsafe fn by_regions(list: *const BatchedCopy, count: usize) -> Self {
        const ARRAY: c_uint = 2;
        let end = |side: &Operand| {
            if side.kind == ARRAY { End::Device } else { End::At(side.start.0 as u64) }
        };
        let describe = |array: &Operand| {
            // SAFETY: by the caller.
            out(|found| unsafe { CUDA.cuArray3DGetDescriptor_v2(found, array.start) })
        };
        let one = |copy: &BatchedCopy| {
            let array = [&copy.from, &copy.to].into_iter().find(|side| side.kind == ARRAY);
            let element = array.map_or(Some(1), |array| describe(array).ok()?.element_bytes());
            if element.is_none() {
                report::note(
                    "Batched copies of planar or compressed arrays are not among the bytes copied.",
                );
            }
            Self::between(
                end(&copy.to),
                end(&copy.from),
                element.unwrap_or(0) * copy.sizes.iter().product::<usize>(),
            )
        };
        // SAFETY: by the caller.
        (0..count).map(|at| one(unsafe { &*list.add(at) })).sum()
    }

    pub(super) fn is_none(self) -> bool {
        self.to_device == 0 && self.to_host == 0
    }

    /// Records copies that the driver has accepted. Those that are captured have not happened.
    pub(super) fn record(self, stream: Option<Handle>) {
        if !self.is_none() && !stream.is_some_and(driver::is_capturing) {
            self.record_if(capture::is_recording());
        }
    }

    /// The same for copies that have been admitted to the profile, or not.
    pub(super) fn record_if(self, is_recorded: bool) {
        if is_recorded && !self.is_none() {
            report::copied(self.to_device, self.to_host);
            offload::copied(self.to_device, self.to_host);
            context::COLLECTOR.arm();
        }
    }
}

pub(super) fn record(to: End, from: End, bytes: usize, stream: Option<Handle>) {
    Moved::between(to, from, bytes).record(stream);
}
