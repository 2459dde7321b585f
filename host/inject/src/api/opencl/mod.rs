//! The OpenCL hooks.
//!
//! The application's programs and kernels stay the driver's own, so every query, binary and error
//! is the real one. Beside each program that gets launched there is a counted program: the same,
//! with counters. A launch copies the kernel's arguments to the counted kernel, and enqueues that.
#![allow(clippy::too_many_arguments, reason = "the signatures are OpenCL's")]

mod arguments;
mod batches;
mod command_buffers;
mod counted_program;
mod destructors;
mod devices;
mod driver;
mod entry;
mod extensions;
mod hooked;
mod kernels;
mod launch;
mod linking;
mod loader;
mod owned;
mod probe;
mod programs;
mod provide;
mod queues;
mod range;
mod substitute;
mod transfers;
mod user_events;
mod verify;

pub(crate) use entry::HOOKS;
