//! What goes into [`instrument`](crate::instrument) beside the module.

use std::collections::BTreeMap;

use bbprof_counters::Placement;

/// How to instrument a module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// Where counters go.
    pub placement: Placement,
    /// Whether to count the warp visits of each block too.
    pub warps: bool,
    /// How the counter buffer reaches the code.
    pub buffer: Buffer,
    /// Whether the module will be linked with others, which may call its visible functions, replace
    /// its weak ones, and supply function pointers. This is assumed for a module that has no kernel
    /// or that needs functions from elsewhere.
    pub library: bool,
    /// The most registers per thread, by kernel name. See [`register_cap`](crate::register_cap).
    pub max_registers: BTreeMap<String, u32>,
}

/// How the counter buffer reaches the code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Buffer {
    /// As a variable of the module, so that launches need no change. For CUDA.
    #[default]
    Variable,
    /// As one more kernel argument. For OpenCL, where a host cannot reach variables.
    Argument,
}
