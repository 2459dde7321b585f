//! Vulkan, as a layer.
//!
//! The application's pipelines are made as it asks. At the first draw or dispatch with one, a copy with
//! counters is made and bound in its place. The copy has the address of its counters built in, so
//! layouts and descriptors stay as they are.
//!
//! | Job | Here |
//! |---|---|
//! | Be found by the loader, and pass calls on | `loader`, `instance`, `hooks`, `state` |
//! | Get the features that counters need | `device`, `features` |
//! | Keep what a copy is made of | `shaders`, `arena`, `held` |
//! | Make the copies | `programs`, `memory` |
//! | Note what a command buffer launches | `commands`, `labels`, `timestamps`, `traces` |
//! | Report what has finished | `submissions`, `fences`, `counts` |
#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each follows the application's pointers as a driver would, or calls the driver with objects of ours"
)]

mod arena;
mod commands;
mod counts;
mod device;
mod features;
mod fences;
mod held;
mod hooks;
mod instance;
mod labels;
mod loader;
mod memory;
mod programs;
mod shaders;
mod state;
mod submissions;
mod timestamps;
mod traces;
