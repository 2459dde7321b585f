//! A driver tests depth before a fragment shader only if no one could tell. Counters are stores, so they end that.

use bbprof_counters::graph::CallGraph;
use bbprof_counters::{Direction, FunctionId, Listing, Space, Target};
use spirv::{BuiltIn, Decoration, ExecutionMode, Op};

use crate::{Id, Index, Inst};

/// What counters mean for the depth and stencil tests of a fragment shader.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DepthTests {
    /// It asks for early ones, or has stores of its own.
    Unchanged,
    /// Asking for early ones changes nothing, unless the pipeline has alpha-to-coverage.
    MayBeEarly,
    /// It discards, or decides its own depth, stencil value or coverage.
    Late,
}

pub(crate) fn depth_tests(
    index: &Index,
    listing: &Listing,
    calls: &CallGraph,
    entry: Inst,
    function: FunctionId,
) -> DepthTests {
    let modes = index.notes(entry.id(1)).filter(|inst| inst.is(Op::ExecutionMode));
    let modes = Vec::from_iter(modes.filter_map(|inst| ExecutionMode::from_u32(inst.word(1))));
    let reached =
        Vec::from_iter(calls.reach([function]).into_iter().map(|id| &listing.functions[id]));
    let instructions =
        reached.iter().flat_map(|own| own.blocks.iter()).flat_map(|block| &block.instructions);
    let mut accesses = instructions.flat_map(|own| &listing.operations[own.operation].accesses);
    if modes.contains(&ExecutionMode::EarlyFragmentTests)
        || accesses.any(|own| own.direction == Direction::Write && own.space != Space::Private)
    {
        return DepthTests::Unchanged;
    }
    let decides =
        [BuiltIn::FragDepth, BuiltIn::SampleMask, BuiltIn::FragStencilRefEXT].map(|own| own as u32);
    let built_ins = entry
        .operands
        .iter()
        .skip(entry.string(2).1)
        .filter_map(|&id| index.decoration(Id(id), Decoration::BuiltIn));
    let is_plain = |mode: &ExecutionMode| {
        matches!(mode, ExecutionMode::OriginUpperLeft | ExecutionMode::MaximallyReconvergesKHR)
    };
    // Input attachments may hold the very depth that an early test writes.
    let reads_attachments = index.has_capability(spirv::Capability::InputAttachment)
        || index.has_capability(spirv::Capability::TileImageDepthReadAccessEXT)
        || index.has_capability(spirv::Capability::TileImageStencilReadAccessEXT);
    let discards =
        reached.iter().flat_map(|own| own.edges.iter()).any(|edge| edge.to == Target::Exit);
    match discards
        || reads_attachments
        || !modes.iter().all(is_plain)
        || built_ins.into_iter().any(|own| decides.contains(&own.word(2)))
    {
        true => DepthTests::Late,
        false => DepthTests::MayBeEarly,
    }
}
