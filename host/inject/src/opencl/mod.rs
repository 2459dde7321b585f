//! The OpenCL hooks.
//!
//! The application's programs and kernels stay the driver's own, so every query, binary and error
//! is the real one. Beside each program that gets launched there is a shadow, with counters. A
//! launch copies the kernel's arguments to its shadow, and enqueues that in its place.
#![allow(clippy::too_many_arguments, reason = "the signatures are OpenCL's")]

mod api;
mod batches;
mod devices;
mod entry;
mod extensions;
mod hooked;
mod kernels;
mod launch;
mod programs;
mod provide;
mod queues;
mod shadow;
mod transfers;

pub(crate) use entry::HOOKS;
