//! Finds the kernels of a module and their signatures.

use bbprof_counters::{FunctionId, Kernel, KernelId, Parameter, ParameterKind, Space, Table};
use rustc_hash::FxHashMap;
use spirv::{ExecutionMode, Op};

use crate::edit::Index;
use crate::edit::grammar;
use crate::env::Types;
use crate::env::opencl::space_of;
use crate::{Id, Inst};

/// What makes a function a kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    /// Its `OpEntryPoint`.
    pub(crate) entry_point: Option<usize>,
    /// Whether the device enqueues it, so that its signature cannot change.
    pub(crate) is_enqueued: bool,
}

pub(super) fn find(
    index: &Index,
    types: &Types,
) -> (Table<KernelId, Kernel>, Table<KernelId, Origin>) {
    let mut kernels = Table::<KernelId, Kernel>::default();
    let mut origins = Table::<KernelId, Origin>::default();
    let kernel = |name, function| Kernel {
        name,
        function,
        parameters: index.parameters(function).map(|inst| parameter(index, types, inst)).collect(),
        required_group: required_group(index, index.functions[function].id),
    };
    for entry in &index.entry_points {
        if let Some(function) = index.function(entry.id(1)) {
            kernels.push(kernel(entry.string(2).0, function));
            origins.push(Origin { entry_point: Some(entry.at), is_enqueued: false });
        }
    }

    let mut by_name: FxHashMap<String, KernelId> =
        kernels.entries().map(|(id, kernel)| (kernel.name.clone(), id)).collect();
    let mut by_function: FxHashMap<FunctionId, KernelId> =
        kernels.entries().map(|(id, kernel)| (kernel.function, id)).collect();
    for inst in index.references.iter().filter(|inst| !inst.is(Op::ConstantFunctionPointerINTEL)) {
        let Some(id) = grammar::function_reference(*inst).map(|n| inst.id(n)) else { continue };
        let Some(function) = index.function(id) else { continue };
        let name = index.export(id).or_else(|| index.name(id));
        let name = name.unwrap_or_else(|| format!("block %{}", id.0));
        // llvm-spirv gives a block an entry point of the same name, which only calls it.
        let known = by_function.get(&function).copied().or_else(|| by_name.remove(&name));
        let block = known.unwrap_or_else(|| {
            origins.push(Origin { entry_point: None, is_enqueued: true });
            kernels.push(kernel(name, function))
        });
        by_function.insert(function, block);
        kernels[block].function = function;
        origins[block].is_enqueued = true;
    }
    (kernels, origins)
}

fn required_group(index: &Index, function: Id) -> Option<[u32; 3]> {
    index.notes(function).find_map(|mode| {
        let sizes = [2, 3, 4].map(|n| mode.word(n));
        match (mode.op()?, ExecutionMode::from_u32(mode.word(1))?) {
            (Op::ExecutionMode, ExecutionMode::LocalSize) => Some(sizes),
            (Op::ExecutionModeId, ExecutionMode::LocalSizeId) => {
                let [x, y, z] = sizes.map(|id| index.constant(Id(id)).map(|size| size as u32));
                Some([x?, y?, z?])
            }
            _ => None,
        }
    })
}

fn parameter(index: &Index, types: &Types, inst: Inst) -> Parameter {
    let shape = types.get(inst.id(0));
    let object = || {
        let what = match index.definition(inst.id(0)).and_then(Inst::op) {
            Some(Op::TypeImage) => "image",
            Some(Op::TypeSampler) => "sampler",
            Some(Op::TypePipe) => "pipe",
            Some(Op::TypeQueue) => "queue",
            _ => "opaque object",
        };
        ParameterKind::Object { what: what.into() }
    };
    let by_value = |layout: Option<(u64, u64)>| {
        layout.map_or_else(object, |(size, _)| ParameterKind::Bytes { size })
    };
    let kind = match (shape.lanes, shape.pointer) {
        (Some((scalar, lanes)), _) => ParameterKind::Number { scalar, lanes },
        (None, Some((class, pointee))) => {
            let pointee = types.get(pointee);
            match space_of(class) {
                // A kernel's pointer to private memory is a structure passed by value.
                Some(Space::Private) | None => by_value(pointee.layout),
                Some(space) => {
                    ParameterKind::Pointer { space, element: pointee.lanes.map(|lanes| lanes.0) }
                }
            }
        }
        (None, None) => by_value(shape.layout),
    };
    Parameter { name: index.name(inst.id(1)).filter(|name| !name.is_empty()), kind }
}
