//! CUDA, at the level of the driver API.
//!
//! The application's own loads go through untouched. When it first asks a module for a function or
//! a variable, a counted module is built: the same, with counters. That answers in its place from
//! then on. So every function handle is the driver's own, and attributes, graphs and child launches
//! need no help.

mod context;
mod copies;
mod counted_module;
mod cupti;
mod driver;
mod exports;
mod functions;
mod graphs;
mod hold;
mod image;
mod jit;
mod launches;
mod nvrtc;
mod originals;
mod sampling;
mod tensor_maps;
mod units;
mod work;

pub(crate) use cupti::HOOKS as CUPTI;
pub(crate) use exports::HOOKS as DRIVER;
pub(crate) use nvrtc::{HOOKS as NVRTC, remember};
pub(crate) use units::set_configuration;
