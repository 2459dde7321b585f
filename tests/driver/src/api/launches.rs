//! Launches of kernels.

use std::ffi::{c_int, c_uint};
use std::sync::Arc;

use super::pointers::{Address, In, Out};
use crate::driver::{ContextId, Driver, KernelId, KernelLaunch, Result, Status, StreamId, Work};
use crate::error::stop;
use crate::machine::{Shape, volume};

/// The two ways to pass a kernel's arguments, of which one is null.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Arguments {
    /// A pointer to each.
    each: In<In<u8>>,
    /// Keys and values that give one buffer with all.
    extra: In<In<u8>>,
}

/// `CUlaunchConfig`
#[derive(Clone, Copy)]
#[repr(C)]
struct Configuration {
    shape: Shape,
    stream: StreamId,
    attributes: Address,
    attribute_count: c_uint,
}

impl Arguments {
    pub(super) fn prepare(
        self,
        driver: &mut Driver,
        kernel: KernelId,
        context: ContextId,
        shape: Shape,
    ) -> Result<Arc<KernelLaunch>> {
        let places = Vec::from_iter(driver.kernels.at(kernel)?.parameters());
        let mut bytes = vec![0; places.last().map_or(0, |last| last.end)];
        if self.extra.is_null() {
            for (place, argument) in places.iter().zip(self.each.array(places.len())?) {
                bytes[place.clone()].copy_from_slice(argument.array(place.len())?);
            }
        } else {
            bytes = self.buffer()?.array(bytes.len())?.to_vec();
        }
        driver.prepare(kernel, context, shape, bytes)
    }

    fn buffer(self) -> Result<In<u8>> {
        const END: usize = 0;
        const BUFFER: usize = 1;
        let mut at = 0;
        loop {
            match self.extra.array(at + 1)?[at].number() {
                END => return Err(Status::InvalidValue),
                BUFFER => return Ok(self.extra.array(at + 2)?[at + 1]),
                _ => at += 2,
            }
        }
    }
}

fn launch(
    driver: &mut Driver,
    kernel: KernelId,
    shape: Shape,
    stream: StreamId,
    arguments: Arguments,
) -> Result<()> {
    let context = driver.streams.at(stream)?.context;
    let launch = arguments.prepare(driver, kernel, context, shape)?;
    driver.submit(stream, Work::Kernel(launch))
}

entry_points! {
    driver, null;

    cuLaunchKernel 4000, cuLaunchKernel_ptsz 7000: (
        kernel: KernelId, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32,
        shared_bytes: u32, on: StreamId, each: In<In<u8>>, extra: In<In<u8>>
    ) {
        let shape = Shape { grid: [x, y, z], block: [width, height, depth], shared_bytes };
        let stream = driver.stream(on, null)?;
        launch(driver, kernel, shape, stream, Arguments { each, extra })
    }
    cuLaunchCooperativeKernel 9000, cuLaunchCooperativeKernel_ptsz 9000: (
        kernel: KernelId, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32,
        shared_bytes: u32, on: StreamId, each: In<In<u8>>
    ) {
        let shape = Shape { grid: [x, y, z], block: [width, height, depth], shared_bytes };
        if volume(shape.grid) > driver.kernels.at(kernel)?.resident_blocks(volume(shape.block) as u32).into() {
            return Err(Status::TooManyBlocks);
        }
        let stream = driver.stream(on, null)?;
        launch(driver, kernel, shape, stream, Arguments { each, extra: In::NULL })
    }
    cuLaunchKernelEx 11060, cuLaunchKernelEx_ptsz 11060: (
        configuration: In<Configuration>, kernel: KernelId, each: In<In<u8>>, extra: In<In<u8>>
    ) {
        let Configuration { shape, stream, attribute_count: 0, .. } = configuration.get()? else {
            stop("a launch takes no attributes")
        };
        let stream = driver.stream(stream, null)?;
        launch(driver, kernel, shape, stream, Arguments { each, extra })
    }
    cuOccupancyMaxPotentialBlockSize 6050: (
        blocks: Out<u32>, threads: Out<u32>, kernel: KernelId, shared_for: Address, shared_bytes: usize, limit: c_int
    ) {
        let kernel = driver.kernels.at(kernel)?;
        let size = kernel.most_threads().min(if limit > 0 { limit as u32 } else { u32::MAX });
        threads.set(size).and_then(|()| blocks.set(kernel.resident_blocks(size)))
    }
}
