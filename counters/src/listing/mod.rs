//! What a rewriter says of a module, in one vocabulary for every IR.

mod check;
mod operation;
mod read;
mod signature;

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};
use serde::{Deserialize, Serialize};

pub use operation::{Access, Class, Direction, Flops, Operation, Precision, Space, Unit};
pub use signature::{Kernel, Parameter, ParameterKind, Scalar};

use crate::{
    BlockId, EdgeId, FileId, FunctionId, GuardId, Id, KernelId, LocationId, OperationId, Table,
};

/// The intermediate representation that a module is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Ir {
    /// SPIR-V, for OpenCL or Vulkan.
    Spirv,
    /// NVIDIA's PTX.
    Ptx,
}

impl std::fmt::Display for Ir {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Spirv => "SPIR-V",
            Self::Ptx => "PTX",
        })
    }
}

/// A module's kernels, functions, blocks and instructions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Listing {
    /// The IR of the module.
    pub ir: Ir,
    /// Whether the module shows that it was compiled without optimisation.
    #[serde(default)]
    pub unoptimised: bool,
    /// The functions that a host can launch.
    pub kernels: Table<KernelId, Kernel>,
    /// The functions that the module defines. Mere declarations are left out.
    pub functions: Table<FunctionId, Function>,
    /// The kinds of instruction that occur.
    pub operations: Table<OperationId, Operation>,
    /// The paths of source files, as the module spells them.
    pub files: Table<FileId, String>,
    /// The MD5 sum of each file as it was compiled, in hexadecimal, where the module gives it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub checksums: BTreeMap<FileId, String>,
    /// The source locations that occur.
    pub locations: Table<LocationId, Location>,
}

/// A place in the source.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Location {
    /// The file.
    pub file: FileId,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1, or 0 if it is not known.
    pub column: u32,
    /// The function that this line belongs to, if it was inlined and its name is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The call that this line was inlined at. It comes earlier in the table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inlined_at: Option<LocationId>,
}

/// A function with a body.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Function {
    /// The name in the module, still mangled.
    pub name: String,
    /// The blocks, in the module's order. There is at least one, and the first is the entry.
    pub blocks: Table<BlockId, Block>,
    /// The edges, one for each pair of a block and a distinct target.
    pub edges: Table<EdgeId, Edge>,
    /// The block of each guard: a condition that some of that block's instructions depend on.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub guards: Table<GuardId, BlockId>,
    /// Why the function cannot be counted. Its edges are then not to be relied on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uncounted: Option<String>,
}

/// Instructions that all run if the first does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Block {
    /// The label, as the IR spells it.
    pub label: String,
    /// What counts: no labels, declarations or debug instructions.
    pub instructions: Vec<Instruction>,
}

/// One instruction of the original module.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Instruction {
    /// What it does.
    #[serde(rename = "op")]
    pub operation: OperationId,
    /// The instruction as text, on one line.
    pub text: String,
    /// Where it comes from.
    #[serde(rename = "at", default, skip_serializing_if = "Option::is_none")]
    pub location: Option<LocationId>,
    /// The condition without which it does no arithmetic, moves no bytes and calls nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guard: Option<GuardId>,
    /// The function of this listing that it calls directly.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub callee: Option<FunctionId>,
}

/// A way out of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Edge {
    /// The block that control leaves.
    pub from: BlockId,
    /// Where it goes.
    pub to: Target,
}

/// Where an edge leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Target {
    /// Back to the caller.
    Return,
    /// The work-item ends here.
    Exit,
    /// The work-item ends inside the call that closes the block. No counter can sit on this edge,
    /// and a block has at most one.
    Escape,
    /// A trap or undefined behaviour. A launch that has counts never took this edge.
    Abort,
    /// Another block.
    #[serde(untagged)]
    Block(BlockId),
}

impl Target {
    /// The block, unless the edge leaves the function.
    pub fn block(self) -> Option<BlockId> {
        match self {
            Self::Block(block) => Some(block),
            _ => None,
        }
    }
}

impl Listing {
    /// A hash of its names and instructions.
    pub(crate) fn digest(&self) -> u64 {
        let mut digest = FxHasher::default();
        self.kernels.iter().for_each(|kernel| kernel.name.hash(&mut digest));
        for block in self.functions.iter().flat_map(|function| function.blocks.iter()) {
            block.instructions.iter().for_each(|instruction| instruction.text.hash(&mut digest));
        }
        digest.finish()
    }
}

impl Function {
    /// Each direct call, with its block and its callee.
    pub fn calls(&self) -> impl Iterator<Item = (BlockId, &Instruction, FunctionId)> {
        self.blocks.entries().flat_map(|(id, block)| {
            block.instructions.iter().filter_map(move |call| Some((id, call, call.callee?)))
        })
    }
}

/// Builds a [`Table`] that holds each distinct value once.
#[derive(Debug)]
pub struct Interner<I, T> {
    table: Table<I, T>,
    ids: FxHashMap<T, I>,
}

impl<I, T> Default for Interner<I, T> {
    fn default() -> Self {
        Self { table: Table::default(), ids: FxHashMap::default() }
    }
}

impl<I: Id, T: Clone + Eq + Hash> Interner<I, T> {
    /// The id of `value`, which is added if it is new.
    pub fn intern(&mut self, value: T) -> I {
        *self.ids.entry(value).or_insert_with_key(|value| self.table.push(value.clone()))
    }

    /// The values so far.
    pub fn table(&self) -> &Table<I, T> {
        &self.table
    }

    /// The values, in the order that they first came.
    pub fn into_table(self) -> Table<I, T> {
        self.table
    }
}

macro_rules! display_in_lowercase {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&format!("{self:?}").to_lowercase())
            }
        }
    )*};
}

display_in_lowercase!(Class, Precision, Space, Scalar);
