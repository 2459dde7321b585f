//! Every size limit of bbprof. Input past one of them is refused at once, unless the limit says
//! what is kept.

/// The largest SPIR-V or PTX module, in bytes.
pub const MODULE_BYTES: usize = 1 << 30;

/// The largest executable, library or fatbin that modules are taken from, in bytes.
pub const CONTAINER_BYTES: usize = 4 << 30;

/// The most that all the compressed code in one such file unpacks to, in bytes.
pub const UNPACKED_BYTES: u64 = 16 << 30;

/// The largest id bound of a SPIR-V module.
pub const SPIRV_ID_BOUND: u32 = 1 << 24;

/// The most pairs of a kernel and a function that it can reach, in one module.
pub const KERNEL_FUNCTION_PAIRS: usize = 20_000_000;

/// The largest counter buffer, in bytes.
pub const COUNTER_BYTES: u64 = 1 << 30;

/// The largest map or profile, in bytes.
pub const DOCUMENT_BYTES: usize = 4 << 30;

/// The largest source file that a profile keeps or a report shows, in bytes.
pub const SOURCE_BYTES: u64 = 4 << 20;

/// The most source text that one profile takes in, in bytes.
pub const PROFILE_SOURCE_BYTES: usize = 64 << 20;

/// The most calls that a report follows outwards from an inlined line.
pub const INLINING_DEPTH: usize = 1000;

/// The largest `.npy` file that becomes a kernel argument, in bytes.
pub const ARGUMENT_BYTES: usize = 64 << 30;

/// The deepest nesting of braces in a PTX function.
pub const PTX_NESTING: usize = 1000;

/// The most registers or labels in one PTX range, such as `%r<100>`.
pub const PTX_RANGE: usize = 1 << 24;

/// The most targets that all the `brx.idx` of a PTX module have together.
pub const PTX_BRANCH_TARGETS: usize = 1 << 24;

/// The most that the cache of `bbprof run` keeps from one run to the next, in bytes.
pub const CACHE_BYTES: u64 = 2 << 30;

/// The most launches that one process puts on the timeline. All totals include the rest.
pub const TIMELINE_LAUNCHES: u64 = 10_000;

/// The most distinct launch sizes that `bbprof run` lists for one kernel of one process.
pub const KERNEL_SIZES: usize = 1000;

/// The fewest sizes that `bbprof advise` fits models to.
pub const FEWEST_SIZES: usize = 3;

/// The most sizes in one measurement.
pub const MEASURED_SIZES: usize = 100;

/// The largest size in a measurement.
pub const LARGEST_SIZE: u64 = 1 << 48;

/// The distinct pairs of a range and a stack that one process tells launches apart by.
pub const CALLERS: u64 = 10_000;

/// The most blocks and accesses of a module whose addresses are recorded.
pub const TRACE_EVENTS: usize = 1_000_000;

/// The most bytes of one access whose address is recorded. Larger ones are left out, with a note.
pub const RECORDED_BYTES: u64 = 128;

/// The most work-items that are taken for one warp.
pub const WARP_SIZE: u32 = 128;
