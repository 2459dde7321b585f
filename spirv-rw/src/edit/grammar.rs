//! What the operands of an instruction are, from rspirv's tables.

use std::sync::LazyLock;

use rspirv::grammar::{
    ExtendedInstruction, GLSL_STD_450_INSTRUCTION_TABLE, INSTRUCTION_TABLE, Instruction,
    LogicalOperand, OPENCL_STD_100_INSTRUCTION_TABLE, OperandKind, OperandQuantifier,
};
use spirv::{MemoryAccess, Op};

use super::module::{Id, Inst};

/// The tables are searched linearly, so they are indexed once.
static BY_OPCODE: LazyLock<Vec<Option<&Instruction>>> = LazyLock::new(|| {
    let last = INSTRUCTION_TABLE.iter().map(|entry| entry.opcode as usize).max().unwrap_or(0);
    let mut table = vec![None; last + 1];
    for entry in INSTRUCTION_TABLE.iter() {
        table[entry.opcode as usize].get_or_insert(entry);
    }
    for blocking_pipe in &*BLOCKING_PIPES {
        table[blocking_pipe.opcode as usize] = Some(blocking_pipe);
    }
    table
});

/// The tables give these a result. As llvm-spirv writes them, they have four ids and none.
static BLOCKING_PIPES: LazyLock<[Instruction; 2]> = LazyLock::new(|| {
    const ID: LogicalOperand =
        LogicalOperand { kind: OperandKind::IdRef, quantifier: OperandQuantifier::One };
    [Op::ReadPipeBlockingALTERA, Op::WritePipeBlockingALTERA]
        .map(|op| Instruction { operands: &[ID; 4], ..*INSTRUCTION_TABLE.get(op) })
});

pub(crate) fn of(inst: Inst) -> Option<&'static Instruction<'static>> {
    *BY_OPCODE.get(usize::from(inst.opcode))?
}

pub(crate) fn of_opencl_std(number: u32) -> Option<&'static ExtendedInstruction<'static>> {
    OPENCL_STD_100_INSTRUCTION_TABLE.lookup_opcode(number)
}

pub(crate) fn of_glsl_std(number: u32) -> Option<&'static ExtendedInstruction<'static>> {
    GLSL_STD_450_INSTRUCTION_TABLE.lookup_opcode(number)
}

/// The result type and the result of a known instruction, where it has them.
pub(crate) fn result(inst: Inst) -> (Option<Id>, Option<Id>) {
    match of(inst).and_then(|entry| entry.operands.first()).map(|operand| operand.kind) {
        Some(OperandKind::IdResultType) => (Some(inst.id(0)), Some(inst.id(1))),
        Some(OperandKind::IdResult) => (None, Some(inst.id(0))),
        _ => (None, None),
    }
}

/// One word of an instruction in a function.
#[derive(Clone, Copy)]
pub(crate) enum Operand {
    ResultType(Id),
    Result,
    Id(Id),
    Other(OperandKind, u32),
}

/// Calls `visit` with each of `words`, which `kinds` describe. The cases of an `OpSwitch` depend
/// on its selector's type, so they come as plain numbers.
pub(crate) fn operands(kinds: &[LogicalOperand], words: &[u32], mut visit: impl FnMut(Operand)) {
    let mut words = words.iter().copied();
    let mut rest_are_ids = false;
    for logical in kinds {
        while let Some(word) = words.next() {
            visit(match logical.kind {
                OperandKind::IdResultType => Operand::ResultType(Id(word)),
                OperandKind::IdResult => Operand::Result,
                OperandKind::IdRef
                | OperandKind::IdScope
                | OperandKind::IdMemorySemantics
                | OperandKind::PairIdRefIdRef => Operand::Id(Id(word)),
                kind => Operand::Other(kind, word),
            });
            rest_are_ids = logical.kind == OperandKind::ImageOperands;
            let aligned = MemoryAccess::from_bits_retain(word).contains(MemoryAccess::ALIGNED);
            if logical.kind == OperandKind::MemoryAccess && aligned {
                let alignment = words.next().into_iter();
                alignment.for_each(|word| visit(Operand::Other(OperandKind::LiteralInteger, word)));
            }
            if logical.quantifier != OperandQuantifier::ZeroOrMore {
                break;
            }
        }
    }
    for word in words {
        visit(match rest_are_ids {
            true => Operand::Id(Id(word)),
            false => Operand::Other(OperandKind::LiteralInteger, word),
        });
    }
}

/// Which operand of `inst` names a function that it does not call directly.
pub(crate) fn function_reference(inst: Inst) -> Option<usize> {
    match inst.op()? {
        Op::EnqueueKernel => Some(8),
        Op::GetKernelNDrangeSubGroupCount
        | Op::GetKernelNDrangeMaxSubGroupSize
        | Op::GetKernelLocalSizeForSubgroupCount => Some(3),
        Op::GetKernelWorkGroupSize
        | Op::GetKernelPreferredWorkGroupSizeMultiple
        | Op::GetKernelMaxNumSubgroups
        | Op::ConstantFunctionPointerINTEL => Some(2),
        _ => None,
    }
}
