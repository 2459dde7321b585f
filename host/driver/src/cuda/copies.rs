//! The structures of `cuda.h` that describe copies.

use std::ffi::c_uint;

use super::types::Handle;

/// One end of a `CUDA_MEMCPY2D`, whose position and layout have two words, or of a `CUDA_MEMCPY3D`.
#[derive(Default)]
#[repr(C)]
pub struct Side<Words> {
    position: Words,
    /// Its `CUmemorytype`.
    pub kind: c_uint,
    host: usize,
    pub device: u64,
    layout: Words,
}

#[derive(Default)]
#[repr(C)]
pub struct Region<Words, Sizes> {
    pub from: Side<Words>,
    pub to: Side<Words>,
    /// The first is in bytes.
    pub sizes: Sizes,
}

/// `CUDA_MEMCPY2D`
pub type Copy2d = Region<[usize; 2], [usize; 2]>;
/// `CUDA_MEMCPY3D`, and `CUDA_MEMCPY3D_PEER`
pub type Copy3d = Region<[usize; 4], [usize; 3]>;

/// `CUmemcpy3DOperand`
#[repr(C)]
pub struct Operand {
    pub kind: c_uint,
    /// An address or an array.
    pub start: Handle,
    layout: [usize; 3],
}

/// `CUDA_MEMCPY3D_BATCH_OP`
#[repr(C)]
pub struct BatchedCopy {
    pub from: Operand,
    pub to: Operand,
    /// In elements, which are bytes unless one end is an array.
    pub sizes: [usize; 3],
    flags: [c_uint; 2],
}

/// `CUDA_ARRAY3D_DESCRIPTOR`
#[derive(Default)]
#[repr(C)]
pub struct ArrayDescription {
    sizes: [usize; 3],
    format: c_uint,
    channels: c_uint,
    flags: c_uint,
}

impl ArrayDescription {
    /// The size of one element, unless the format is planar or compressed.
    pub fn element_bytes(&self) -> Option<usize> {
        let channel = match self.format {
            0x01 | 0x08 | 0xc0..=0xc2 | 0xc6..=0xc8 => 1,
            0x02 | 0x09 | 0x10 | 0xc3..=0xc5 | 0xc9..=0xcb => 2,
            0x03 | 0x0a | 0x20 => 4,
            _ => return None,
        };
        Some(channel * self.channels as usize)
    }
}
