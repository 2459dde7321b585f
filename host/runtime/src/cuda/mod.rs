//! The CUDA back end. It needs the driver, and of the toolkit only what device enqueue links.
#![allow(unsafe_code, reason = "it calls a driver")]

mod blocks;
mod devices;
mod driver;
mod linker;
mod resources;
mod session;

pub(crate) use devices::devices;
