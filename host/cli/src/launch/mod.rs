//! `bbprof launch`.

mod array;
mod command;
mod npy;
mod spec;
mod supervise;

pub(crate) use command::{Launch, specialisation};
