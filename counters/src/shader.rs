//! What a map says of a module for Vulkan, beside its listing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{FileId, KernelId, Table};

/// The place of a shader in a pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each name says it all")]
pub enum Stage {
    Compute,
    Vertex,
    TessellationControl,
    TessellationEvaluation,
    Geometry,
    Fragment,
    Task,
    Mesh,
    RayTracing,
}

/// The word that JSON has.
impl std::fmt::Display for Stage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// How a host gives a shader its zeroed counter buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "by", rename_all = "lowercase", deny_unknown_fields)]
#[non_exhaustive]
pub enum ShaderBuffer {
    /// By its device address. While that is 0, nothing is counted.
    Address {
        /// The ids of the 32-bit specialisation constants for its lower and its upper half.
        constants: [u32; 2],
    },
    /// As a storage buffer.
    Descriptor {
        /// Its set.
        set: u32,
        /// Its binding there.
        binding: u32,
    },
}

/// The shaders of a module with counters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Shaders {
    /// How the buffer reaches them.
    pub buffer: ShaderBuffer,
    /// The stage of each kernel of the listing.
    pub stages: Table<KernelId, Stage>,
    /// The text of the files that the module holds.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<FileId, String>,
    /// What a reader of their counts should know.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl Shaders {
    /// Those of a module of which no more is known.
    pub fn new(buffer: ShaderBuffer, stages: Table<KernelId, Stage>) -> Self {
        Self { buffer, stages, sources: BTreeMap::new(), notes: Vec::new() }
    }
}
