//! A module in, and out the same with counters, and its map.

use bbprof_counters::{Map, TraceOptions};

use crate::describe::Description;
use crate::probe::{self, counts};
use crate::{Buffer, Error, Module, Options};

/// A module with counters in it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Instrumented {
    /// The PTX to load, which is ASCII and has no NUL.
    pub text: String,
    /// How to read the counters back.
    pub map: Map,
}

/// Splices counters into `module`, and returns it with the map that reads them back.
pub fn instrument(module: &Module, options: &Options) -> Result<Instrumented, Error> {
    instrument_with(module, options, None)
}

/// The same, with the probe that records addresses too if `memory` asks for it.
pub fn instrument_with(
    module: &Module,
    options: &Options,
    memory: Option<TraceOptions>,
) -> Result<Instrumented, Error> {
    check(module, options, memory.is_some())?;
    let description = Description::new(module, options.library)?;
    let (text, layout, delivery, trace) = counts::splice(module, &description, options, memory)?;
    Ok(Instrumented {
        text,
        map: Map::new(description.listing, layout, delivery).with_trace(trace),
    })
}

fn check(module: &Module, options: &Options, is_traced: bool) -> Result<(), Error> {
    if probe::is_instrumented(module) {
        Err(Error::AlreadyInstrumented)
    } else if module.header.address_size != 64 {
        Err(Error::NarrowAddresses)
    } else if (options.warps || is_traced) && module.architecture() < 30 {
        Err(Error::NoActiveMask(module.architecture()))
    } else if options.buffer == Buffer::Argument {
        probe::check_room(module)
    } else {
        Ok(())
    }
}
