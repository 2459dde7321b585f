//! The map: all that is needed to read an instrumented module's counters back.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use crate::document::{self, Check, Document, UnknownFields, ensure};
use crate::trace::TracePlan;
use crate::{FileError, Layout, Listing, Shaders};

/// Describes an instrumented module: its buffer, how that gets there, and the original's listing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Map {
    /// The size of the counter buffer.
    pub counter_bytes: u64,
    /// How the buffer reaches the code.
    pub delivery: Delivery,
    /// Where each counter is.
    pub layout: Layout,
    /// The original module.
    pub listing: Listing,
    /// Set if it is for Vulkan. This then says how the buffer reaches the code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shaders: Option<Shaders>,
    /// What it records behind the counters, if addresses were asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) trace: Option<TracePlan>,
    #[serde(skip)]
    unknown: UnknownFields,
}

/// How the counter buffer reaches the instrumented code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "by", rename_all = "lowercase", deny_unknown_fields)]
pub enum Delivery {
    /// The host makes a zeroed global buffer, and passes it to each kernel as one more argument.
    Argument {
        /// For code whose signature cannot change: the variable that points to the buffer.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pointer: Option<Pointer>,
    },
    /// The buffer is a variable of the module, and starts as zeros.
    Variable {
        /// The name of that variable.
        name: String,
    },
}

/// A program-scope variable that points to the buffer. Each kernel of the module sets it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Pointer {
    /// The name of the variable.
    pub variable: String,
    /// A kernel that does nothing but set it, where other modules' kernels can call this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attach_kernel: Option<String>,
    /// What the host has to do, in words.
    pub how: String,
}

impl Map {
    /// The map of `listing`, instrumented to `layout`.
    pub fn new(listing: Listing, layout: Layout, delivery: Delivery) -> Self {
        Self {
            counter_bytes: layout.bytes(),
            delivery,
            layout,
            listing,
            shaders: None,
            trace: None,
            unknown: UnknownFields::default(),
        }
    }

    /// The same map, for a module that also records what `plan` says.
    #[doc(hidden)]
    pub fn with_trace(self, plan: Option<TracePlan>) -> Self {
        let counter_bytes = self.layout.bytes() + plan.as_ref().map_or(0, TracePlan::bytes);
        Self { counter_bytes, trace: plan, ..self }
    }

    /// What the module records, if it has the second probe.
    #[doc(hidden)]
    pub fn trace(&self) -> Option<&TracePlan> {
        self.trace.as_ref()
    }

    /// Opens a stored map.
    pub fn from_json(bytes: &[u8]) -> Result<Self, FileError> {
        document::read(bytes)
    }

    /// Stores the map, unless it was opened with fields that this release does not know.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        document::write(self, self, out)
    }

    /// The JSON Schema of the stored form.
    #[cfg(feature = "schema")]
    pub fn schema() -> schemars::Schema {
        document::schema::<Self>()
    }
}

impl Document for Map {
    const KIND: &'static str = "map";
    const FORMAT: u32 = 1;
    const ORIGIN: &'static str =
        "`spv-instrument` and `ptx-instrument` write a map beside their output, as OUT.map.json";

    fn check(&self) -> Check {
        self.listing.check()?;
        self.layout.check(&self.listing)?;
        let fits = |own: &Shaders| {
            own.stages.len() == self.listing.kernels.len()
                && own.sources.keys().all(|&file| self.listing.files.has(file))
        };
        ensure(self.shaders.iter().all(fits), "its shaders do not fit its listing")?;
        self.trace.iter().try_for_each(|plan| plan.check(&self.listing))?;
        let bytes = self.layout.bytes() + self.trace.as_ref().map_or(0, TracePlan::bytes);
        ensure(self.counter_bytes == bytes, "counter_bytes does not fit its layout")
    }

    fn unknown(&self) -> UnknownFields {
        self.unknown.clone()
    }

    fn set_unknown(&mut self, fields: UnknownFields) {
        self.unknown = fields;
    }
}
