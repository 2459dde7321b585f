//! What one execution of an instruction does.

use serde::{Deserialize, Serialize};

/// A kind of instruction, with the work that one work-item does when it executes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Operation {
    /// As the IR spells it: `OpIMul`, `OpenCL.std.sqrt`, `mul.lo.u32`.
    pub opcode: String,
    /// Its family.
    pub class: Class,
    /// Its floating-point work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flops: Option<Flops>,
    /// The memory that it reads and writes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accesses: Vec<Access>,
}

/// A family of instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Class {
    /// Integer arithmetic, shifts and address arithmetic.
    Integer,
    /// Floating-point arithmetic.
    Float,
    /// Functions of the math library and special-function units: roots, powers, trigonometry.
    Math,
    /// Matrix operations of tensor cores.
    Tensor,
    /// Comparisons, selections, and bitwise and Boolean logic.
    Logic,
    /// Conversions between types.
    Convert,
    /// Copies between registers, phis, vector shuffles, and reads of built-in values.
    Move,
    /// Loads, stores and copies of memory, images and textures.
    Memory,
    /// Atomic operations.
    Atomic,
    /// Barriers, fences and waits.
    Barrier,
    /// Votes, shuffles, reductions and scans across work-items.
    Collective,
    /// Branches and returns.
    Control,
    /// Calls and device-side launches.
    Call,
    /// Anything else, including instructions that bbprof does not know.
    Other,
}

/// The floating-point work of one execution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Flops {
    /// What does the work.
    pub unit: Unit,
    /// The precision of the operands.
    pub precision: Precision,
    /// Operations per work-item: two for a multiply-add, times the lanes of a vector.
    pub count: u32,
}

/// What carries out floating-point work. Each is reported apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// Additions, subtractions, multiplications and divisions.
    Arithmetic,
    /// Evaluations of a math function, one for each lane.
    Math,
    /// Tensor cores: one work-item's share of the matrix product.
    Tensor,
}

/// The format of a number. The integer formats occur only on tensor cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "each name says it all")]
pub enum Precision {
    F4,
    F6,
    F8,
    F16,
    Bf16,
    Tf32,
    F32,
    F64,
    B1,
    I4,
    I8,
}

/// One read or write of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Access {
    /// The memory.
    pub space: Space,
    /// Read or write. An atomic update is one access of each kind.
    pub direction: Direction,
    /// Bytes per work-item, unless the instruction does not tell.
    pub bytes: Option<u64>,
}

/// Which way bytes move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// From memory.
    Read,
    /// To memory.
    Write,
}

/// An address space, by its OpenCL name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Space {
    /// Device memory.
    Global,
    /// A work-group's memory, which CUDA calls shared.
    Local,
    /// Constant memory.
    Constant,
    /// A work-item's own memory, which CUDA calls local.
    Private,
    /// Reached through a generic pointer whose space the module does not show.
    Generic,
    /// Images, textures and surfaces.
    Image,
}
