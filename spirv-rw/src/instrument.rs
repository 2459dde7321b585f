//! The steps from a module to the same module with counters.

use bbprof_counters::{Delivery, Listing, Map, Plan};

use crate::describe::Description;
use crate::edit::Index;
use crate::env::Environment;
use crate::probe::counts::{self, Boundary};
use crate::probe::{is_instrumented, shader_counts};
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
    Ok(Description::new(&index_of_original(module)?, None)?.listing)
}

/// Splices counters into `module`, and returns it with the map that reads them back.
pub fn instrument(module: &Module, options: Options) -> Result<Instrumented, Error> {
    let index = index_of_original(module)?;
    let description = Description::new(&index, options.subgroup_size)?;
    options.check(description.types.environment)?;
    if description.types.environment == Environment::Vulkan {
        return instrument_shaders(&index, description, options);
    }
    let boundary = Boundary::new(&index, &description, options);
    let make_plan = if options.is_for_gpu() { Plan::new } else { Plan::with_check };
    let plan = make_plan(&description.listing, &boundary.request(options))?;
    let (bytes, delivery, trace) = counts::splice(&index, &description, &boundary, &plan, options)?;
    Ok(Instrumented {
        bytes,
        map: Map::new(description.listing, plan.layout, delivery).with_trace(trace),
    })
}

fn instrument_shaders(
    index: &Index,
    description: Description,
    options: Options,
) -> Result<Instrumented, Error> {
    let plan = Plan::new(&description.listing, &shader_counts::request(options))?;
    let (bytes, shaders, trace) = shader_counts::splice(index, &description, &plan, options)?;
    let delivery = Delivery::Variable { name: "see `shaders.buffer`".into() };
    let mut map = Map::new(description.listing, plan.layout, delivery).with_trace(trace);
    map.shaders = Some(shaders);
    Ok(Instrumented { bytes, map })
}

fn index_of_original(module: &Module) -> Result<Index<'_>, Error> {
    let index = Index::of_any(module)?;
    Environment::of(&index)?;
    index.check_references()?;
    if is_instrumented(&index) { Err(Error::Instrumented) } else { Ok(index) }
}
