//! Graphs. Their counted kernels record themselves on the device, and the rest is followed here.

mod executables;
mod nodes;

pub(super) use executables::{change_node, destroyed, instantiated, launch, updated};
pub(super) use nodes::{NodeParameters, Task, added};
