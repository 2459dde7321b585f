//! What Vulkan adds to SPIR-V: stages, logical pointers, built-in variables, the ways
//! to a buffer, and the rules for early depth tests.

mod buffer;
mod built_ins;
mod early_tests;
mod entries;
mod pointers;

use bbprof_counters::Stage;
use spirv::{ExecutionModel, Op};

pub(crate) use buffer::Buffer;
pub(crate) use built_ins::BuiltIns;
pub(crate) use early_tests::{DepthTests, depth_tests};
pub use entries::{ShaderEntry, shader_entries};
pub(crate) use entries::{Size, entries, group_size};
pub(crate) use pointers::{Chain, space_behind};

use crate::edit::{Editor, Section, Set, literal};
use crate::{Id, Inst};

/// That of an `OpEntryPoint`, unless it is no shader.
pub(crate) fn stage(entry: Inst) -> Option<Stage> {
    Some(match ExecutionModel::from_u32(entry.word(0))? {
        ExecutionModel::Kernel => return None,
        ExecutionModel::GLCompute => Stage::Compute,
        ExecutionModel::Vertex => Stage::Vertex,
        ExecutionModel::TessellationControl => Stage::TessellationControl,
        ExecutionModel::TessellationEvaluation => Stage::TessellationEvaluation,
        ExecutionModel::Geometry => Stage::Geometry,
        ExecutionModel::Fragment => Stage::Fragment,
        ExecutionModel::TaskEXT | ExecutionModel::TaskNV => Stage::Task,
        ExecutionModel::MeshEXT | ExecutionModel::MeshNV => Stage::Mesh,
        _ => Stage::RayTracing,
    })
}

/// Whether the invocation ends at `inst`, or goes on as a helper, which is not counted.
pub(crate) fn ends_invocation(inst: Inst) -> bool {
    use Op::{DemoteToHelperInvocation, EmitMeshTasksEXT, Kill, TerminateInvocation};
    matches!(
        inst.op(),
        Some(Kill | TerminateInvocation | DemoteToHelperInvocation | EmitMeshTasksEXT)
    ) || matches!(inst.op(), Some(Op::TerminateRayKHR | Op::IgnoreIntersectionKHR))
}

/// The set of GLSL's built-in functions, which is imported if the original lacks it.
pub(crate) fn std_library(out: &mut Editor) -> Id {
    out.index.import(&Set::GlslStd).unwrap_or_else(|| {
        let id = out.fresh();
        let operands = [&[id.0], &literal("GLSL.std.450")[..]].concat();
        out.append(Section::Imports, Op::ExtInstImport, &operands);
        id
    })
}
