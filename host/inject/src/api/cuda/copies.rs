//! Counts the bytes that are copied between the host and a device.

use std::ffi::{c_int, c_uint};

use bbprof_driver::cuda::{Handle, out};

use super::context;
use super::driver::{self, CUDA};
use crate::api::offload;
use crate::core::report;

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

/// One end of a `CUDA_MEMCPY2D`, whose position has two words, or of a `CUDA_MEMCPY3D`.
#[repr(C)]
struct Side<const POSITION: usize, const LAYOUT: usize> {
    position: [usize; POSITION],
    kind: c_uint,
    host: usize,
    device: u64,
    layout: [usize; LAYOUT],
}

#[repr(C)]
pub(super) struct Region<const POSITION: usize, const LAYOUT: usize, const RANK: usize> {
    from: Side<POSITION, LAYOUT>,
    to: Side<POSITION, LAYOUT>,
    sizes: [usize; RANK],
}

pub(super) type Copy2d = Region<2, 2, 2>;
pub(super) type Copy3d = Region<4, 4, 3>;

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

/// Records a copy that the driver has accepted. One that is captured has not happened.
pub(super) fn record(to: End, from: End, bytes: usize, stream: Option<Handle>) {
    if stream.is_some_and(driver::is_capturing) {
        return;
    }
    context::COLLECTOR.arm();
    match (from.is_host(), to.is_host()) {
        (true, false) => {
            report::copied_to_device(bytes as u64);
            offload::copied(bytes as u64, 0);
        }
        (false, true) => {
            report::copied_to_host(bytes as u64);
            offload::copied(0, bytes as u64);
        }
        _ => {}
    }
}

impl<const POSITION: usize, const LAYOUT: usize, const RANK: usize> Region<POSITION, LAYOUT, RANK> {
    pub(super) fn record(&self, stream: Option<Handle>) {
        let end = |side: &Side<POSITION, LAYOUT>| match side.kind {
            HOST => End::Host,
            UNIFIED => End::At(side.device),
            _ => End::Device,
        };
        record(end(&self.to), end(&self.from), self.sizes.iter().product(), stream);
    }
}
