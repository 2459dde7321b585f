//! Exact execution counts for GPU kernels, apart from any IR or device.
//!
//! | Step | Here |
//! |---|---|
//! | A rewriter describes a module | [`Listing`], with [`graph`] to analyse it |
//! | Counters are chosen | [`Plan`], from a [`Request`] |
//! | The rewriter splices them in, and says how to read them | [`Map`] |
//! | It may record addresses too | [`TraceOptions`], which give [`AccessCounts`] |
//! | The buffer comes back from the device | [`Map::decode`] gives a [`Profile`] |
//!
//! ```
//! use bbprof_counters::*;
//!
//! // A kernel whose second block is a loop.
//! let edge = |from, to| Edge { from: BlockId(from), to };
//! let block = |to| Target::Block(BlockId(to));
//! let edges = [edge(0, block(1)), edge(1, block(1)), edge(1, block(2)), edge(2, Target::Return)];
//! let blocks = Table::filled(Block::default(), 3);
//! let function = Function { blocks, edges: edges.into_iter().collect(), ..Function::default() };
//! let (name, parameters) = ("spin".into(), vec![]);
//! let kernel = Kernel { name, function: FunctionId(0), parameters, required_group: None };
//! let listing = Listing {
//!     ir: Ir::Spirv,
//!     unoptimised: false,
//!     kernels: vec![kernel].into(),
//!     functions: vec![function].into(),
//!     operations: Table::default(),
//!     files: Table::default(),
//!     checksums: Default::default(),
//!     locations: Table::default(),
//! };
//!
//! // One counter in the body is enough.
//! let layout = Plan::new(&listing, &Request::default())?.layout;
//! let sites = &layout.functions[FunctionId(0)].sites;
//! assert_eq!(sites[CounterId(3)], Site::Block(BlockId(1)));
//!
//! // What the device would write for one launch of 64 work-items, with 10 trips each.
//! let mut buffer = [1, layout.signature.into(), 64, 640].map(u64::to_le_bytes).concat();
//! let map = Map::new(listing, layout, Delivery::Argument { pointer: None });
//! buffer.resize(map.counter_bytes as usize, 0);
//!
//! let profile = map.decode(&buffer)?;
//! assert_eq!(*profile.kernels[0].functions[0].edges, [64, 576, 64, 64]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arcs;
mod decode;
mod document;
mod error;
pub mod graph;
mod ids;
pub mod limits;
mod listing;
mod map;
mod measurement;
mod plan;
mod profile;
mod shader;
mod solve;
#[doc(hidden)]
pub mod trace;

pub use decode::Decoded;
pub use error::{DecodeError, FileError, PlanError};
pub use ids::*;
pub use listing::*;
pub use map::{Delivery, Map, Pointer};
pub use measurement::{MeasuredRegion, Measurement, Run, Sample, Side, Times, UsefulWork};
pub use plan::*;
pub use profile::*;
pub use shader::{ShaderBuffer, Shaders, Stage};
pub use trace::TraceOptions;
