//! Which launches a kernel takes, and running one.

use std::ops::Range;
use std::sync::Arc;

use super::contexts::STACK_SIZE;
use super::{ContextId, Driver, Kernel, KernelId, Result, Status, trace};
use crate::error::{report, stop};
use crate::machine::{Launch, MULTIPROCESSORS, Shape, volume};
use crate::program::Slot;

pub(crate) const MOST_THREADS: u32 = 1024;
/// The threads and the registers of one multiprocessor. It has few registers, since libgomp fills
/// a device with as many teams as there are registers for.
pub(crate) const RESIDENT_THREADS: u32 = 2048;
pub(crate) const REGISTER_FILE: u32 = 16384;
/// The shared memory of a block, before and after a kernel asks for more.
pub(super) const USUAL_SHARED_BYTES: u32 = 48 << 10;
pub(crate) const MOST_SHARED_BYTES: u32 = 227 << 10;

const MOST_BLOCKS: [u32; 3] = [i32::MAX as u32, 65535, 65535];
const MOST_INSTRUCTIONS: u64 = 1 << 30;
/// In simulated time, each of a warp's instructions takes a nanosecond on top of this.
const LAUNCH_NS: u64 = 2000;

impl Kernel {
    /// No registers are allocated here. This figure only grows with those that the kernel uses,
    /// and keeps to its limit, as ptxas's does.
    pub(crate) fn registers(&self) -> u32 {
        let function = self.function();
        (16 + function.registers as u32 / 2).min(function.limits.registers.unwrap_or(128))
    }

    pub(crate) fn most_threads(&self) -> u32 {
        let limits = self.function().limits;
        limits.block.map(|block| volume(block) as u32).or(limits.threads).unwrap_or(MOST_THREADS)
    }

    pub(crate) fn static_shared_bytes(&self) -> u32 {
        self.program.static_shared_bytes() as u32
    }

    /// How many blocks of `threads` the device holds at once.
    pub(crate) fn resident_blocks(&self, threads: u32) -> u32 {
        let room = RESIDENT_THREADS.min(REGISTER_FILE / self.registers());
        (MULTIPROCESSORS * room / threads.max(1)).max(MULTIPROCESSORS)
    }

    /// Where each parameter is among the bytes of all.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = Range<usize>> {
        self.function().parameters.iter().filter_map(|slot| match *slot {
            Slot::Stack { offset, bytes } => Some(offset as usize..offset as usize + bytes),
            Slot::Value(_) => None,
        })
    }

    fn takes(&self, Shape { grid, block, shared_bytes }: Shape) -> bool {
        grid.into_iter().zip(MOST_BLOCKS).all(|(blocks, most)| (1..=most).contains(&blocks))
            && (1..=self.most_threads().into()).contains(&volume(block))
            && block[2] <= 64
            && self.function().limits.block.is_none_or(|required| required == block)
            && shared_bytes <= self.most_dynamic_shared
    }
}

pub(crate) struct KernelLaunch {
    pub(crate) context: ContextId,
    /// The `CUfunction`, and what it stood for.
    pub(crate) handle: KernelId,
    pub(crate) kernel: Kernel,
    variables: Arc<[u64]>,
    pub(crate) shape: Shape,
    pub(crate) arguments: Vec<u8>,
}

impl Driver {
    /// A `CUkernel` is launched in `context`, and a `CUfunction` in its own.
    pub(crate) fn prepare(
        &mut self,
        id: KernelId,
        context: ContextId,
        shape: Shape,
        arguments: Vec<u8>,
    ) -> Result<Arc<KernelLaunch>> {
        let handle = self.function_in(id, context)?;
        let kernel = self.kernels.at(handle)?.clone();
        if !kernel.takes(shape) && !self.kernels.at(id)?.takes(shape) {
            return Err(Status::InvalidValue);
        }
        let module = self.modules.at(kernel.module()?)?;
        let (context, variables) = (module.context, module.variables.clone());
        Ok(Arc::new(KernelLaunch { context, handle, kernel, variables, shape, arguments }))
    }

    pub(super) fn run_kernel(&mut self, prepared: &KernelLaunch) -> Result<()> {
        let KernelLaunch { kernel, variables, arguments, shape, context, .. } = prepared;
        let (program, budget) = (&kernel.program, MOST_INSTRUCTIONS);
        let launch = Launch {
            program,
            variables,
            kernel: kernel.id,
            shape: *shape,
            arguments,
            budget,
            cancelled: 0.into(),
        };
        trace(format_args!("stack {}", self.usable(*context)?.limits[&STACK_SIZE.0]));
        let instructions = launch.run(&mut self.usable(*context)?.memory).map_err(|failure| {
            let Some(status) = Status::of(&failure.fault) else { stop(failure) };
            report(failure);
            status
        })?;
        self.clock += LAUNCH_NS + instructions;
        Ok(())
    }
}
