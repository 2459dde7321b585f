//! Finds the pointers that are made from a kernel's parameters.

use bbprof_counters::trace::spread_bases;
use bbprof_counters::{FunctionId, Space, Table};
use rustc_hash::FxHashMap;
use spirv::Op;

use crate::describe::Description;
use crate::edit::Index;
use crate::env::opencl::space_of;
use crate::{Id, Inst};

/// For each such pointer, the position of the parameter in the pointer's own function.
pub(super) fn find(index: &Index, description: &Description) -> FxHashMap<Id, u32> {
    let is_global = |parameter: &Inst| {
        let pointer = description.types.get(parameter.id(0)).pointer;
        pointer.and_then(|(class, _)| space_of(class)) == Some(Space::Global)
    };
    let mut bases = FxHashMap::default();
    for function in bodies(index, description) {
        let parameters = index.parameters(function).zip(0..).filter(|(one, _)| is_global(one));
        let flows = index.body(function).flat_map(|inst| flows(index, inst));
        bases.extend(spread_bases(parameters.map(|(one, at)| (one.id(1), at)), flows));
    }
    bases
}

/// The functions whose parameters are always those of the launch. llvm-spirv makes a kernel of two
/// functions, of which one only calls the other.
fn bodies(index: &Index, description: &Description) -> Vec<FunctionId> {
    let listing = &description.listing;
    let mut calls = Table::<FunctionId, u32>::filled(0, listing.functions.len());
    listing
        .functions
        .iter()
        .flat_map(|one| one.calls())
        .for_each(|(.., callee)| calls[callee] += 1);
    let kernels = listing.kernels.iter().map(|kernel| kernel.function).filter(|&id| calls[id] == 0);
    let bodies = kernels.filter_map(|kernel| {
        let is_forwarded = |(call, _): &(Inst, _)| {
            call.operands
                .iter()
                .skip(3)
                .copied()
                .eq(index.parameters(kernel).map(|one| one.word(1)))
        };
        let only_calls =
            matches!(&*listing.functions[kernel].blocks, [only] if only.instructions.len() == 2);
        match index.calls(kernel).next().filter(|call| only_calls && is_forwarded(call)) {
            Some((_, body)) => (calls[body] == 1).then_some(body),
            None => Some(kernel),
        }
    });
    bodies.collect()
}

/// The values that `inst` makes an address from, each with that address. A variable stands for what it holds.
fn flows(index: &Index, inst: Inst) -> Vec<(Id, Id)> {
    let is_variable = |id| index.definition(id).is_some_and(|inst| inst.is(Op::Variable));
    let from =
        |operands: &[usize]| Vec::from_iter(operands.iter().map(|&at| (inst.id(at), inst.id(1))));
    match inst.op() {
        Some(
            Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain,
        )
        | Some(Op::Bitcast | Op::CopyObject | Op::PtrCastToGeneric | Op::GenericCastToPtr)
        | Some(Op::ConvertPtrToU | Op::ConvertUToPtr) => from(&[2]),
        Some(Op::IAdd | Op::BitwiseAnd) => from(&[2, 3]),
        Some(Op::Select) => from(&[3, 4]),
        Some(Op::Phi) => from(&Vec::from_iter((2..inst.operands.len()).step_by(2))),
        Some(Op::Load) if is_variable(inst.id(2)) => from(&[2]),
        Some(Op::Store) if is_variable(inst.id(0)) => vec![(inst.id(1), inst.id(0))],
        _ => Vec::new(),
    }
}
