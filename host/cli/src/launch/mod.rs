//! `bbprof launch`.

mod array;
mod command;
mod npy;
mod spec;

pub(crate) use command::{Launch, specialisation};
