//! The steps from a module to the same module with counters.

use bbprof_counters::{Listing, Map, Plan};

use crate::describe::Description;
use crate::edit::Index;
use crate::probe::counts::{self, Boundary};
use crate::probe::is_instrumented;
use crate::{Error, Module, Options};

/// A module with counters in it, and the map that reads them back.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Instrumented {
    /// The module, little-endian.
    pub bytes: Vec<u8>,
    /// Its map.
    pub map: Map,
}

/// Lists the kernels, functions, blocks, edges and instructions of `module`.
pub fn describe(module: &Module) -> Result<Listing, Error> {
    Ok(Description::new(&index_of_original(module)?)?.listing)
}

/// Splices counters into `module`, and returns it with the map that reads them back.
pub fn instrument(module: &Module, options: Options) -> Result<Instrumented, Error> {
    let index = index_of_original(module)?;
    let description = Description::new(&index)?;
    let boundary = Boundary::new(&index, &description, options);
    let make_plan = if options.is_for_gpu() { Plan::new } else { Plan::with_check };
    let plan = make_plan(&description.listing, &boundary.request(options))?;
    let (bytes, delivery, trace) = counts::splice(&index, &description, &boundary, &plan, options)?;
    Ok(Instrumented {
        bytes,
        map: Map::new(description.listing, plan.layout, delivery).with_trace(trace),
    })
}

fn index_of_original(module: &Module) -> Result<Index<'_>, Error> {
    let index = Index::new(module)?;
    if is_instrumented(&index) { Err(Error::Instrumented) } else { Ok(index) }
}
