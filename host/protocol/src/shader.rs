//! A Vulkan shader as the application gave it, and as it comes back.

use nanoserde::{DeBin, SerBin};

/// One stage of a pipeline, or a shader object.
#[derive(Clone, Debug, SerBin, DeBin)]
pub struct ShaderInput {
    /// Empty, if the application gave only a binary.
    pub code: Vec<u8>,
    pub entry_point: String,
    /// Its bit of `VkShaderStageFlags`.
    pub stage: u32,
    /// Specialisation constants, by id.
    pub constants: Vec<(u32, Vec<u8>)>,
    /// The debug name of its module, or of its pipeline.
    pub label: Option<String>,
    /// Whether its pipeline allows early depth tests.
    pub early_tests: bool,
    pub subgroup_size: Option<u32>,
}

/// What counters can use in one stage.
#[derive(Clone, Copy, Debug, SerBin, DeBin)]
pub struct VulkanDevice {
    pub has_int64: bool,
    pub has_atomics64: bool,
    pub has_subgroups: bool,
}

/// The host's part in counting a shader.
#[derive(Clone, Copy, Debug, Default, SerBin, DeBin)]
pub struct ShaderWords {
    /// The ids of the constants for the lower and the upper half of the buffer's address.
    pub constants: [u32; 2],
    /// The word to add 1 to for each launch. The next one gets the signature.
    pub launches: u32,
    pub signature: u32,
}
