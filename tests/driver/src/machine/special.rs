//! The registers that tell a thread where it is.

use super::{Launch, MULTIPROCESSORS, WARP, coordinates};

/// The numbers of multiprocessors need not be consecutive, and on large GPUs they pass 127.
const MULTIPROCESSOR_STRIDE: u32 = 131;

#[derive(Clone, Copy)]
pub(crate) enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
    LanesBelow,
    Warp,
    WarpSize,
    Multiprocessor,
}

impl Special {
    pub(crate) fn named(name: &str) -> Option<Self> {
        let (name, axis) = name.split_once('.').unwrap_or((name, ""));
        Some(match (name, ["x", "y", "z"].iter().position(|&known| known == axis)) {
            ("%tid", Some(axis)) => Self::Thread(axis),
            ("%ntid", Some(axis)) => Self::BlockSize(axis),
            ("%ctaid", Some(axis)) => Self::Block(axis),
            ("%nctaid", Some(axis)) => Self::GridSize(axis),
            ("%laneid", None) => Self::Lane,
            ("%lanemask_lt", None) => Self::LanesBelow,
            ("%warpid", None) => Self::Warp,
            ("WARP_SZ", None) => Self::WarpSize,
            ("%smid", None) => Self::Multiprocessor,
            _ => return None,
        })
    }

    pub(super) fn value(self, place: &Place, lane: usize) -> u32 {
        let shape = place.launch.shape;
        match self {
            Self::Thread(axis) => place.threads[lane][axis],
            Self::BlockSize(axis) => shape.block[axis],
            Self::Block(axis) => place.block[axis],
            Self::GridSize(axis) => shape.grid[axis],
            Self::Lane => lane as u32,
            Self::LanesBelow => (1 << lane) - 1,
            Self::Warp => place.warp,
            Self::WarpSize => WARP as u32,
            Self::Multiprocessor => place.multiprocessor,
        }
    }
}

/// Where a warp is in its launch.
pub(super) struct Place<'a> {
    pub(super) launch: &'a Launch<'a>,
    pub(super) block: [u32; 3],
    pub(super) warp: u32,
    threads: [[u32; 3]; WARP],
    multiprocessor: u32,
}

impl<'a> Place<'a> {
    pub(super) fn new(launch: &'a Launch<'a>, block: u64, warp: u32) -> Self {
        let first = u64::from(warp) * WARP as u64;
        Self {
            launch,
            block: coordinates(block, launch.shape.grid),
            warp,
            threads: std::array::from_fn(|lane| {
                coordinates(first + lane as u64, launch.shape.block)
            }),
            multiprocessor: block as u32 % MULTIPROCESSORS * MULTIPROCESSOR_STRIDE,
        }
    }
}
