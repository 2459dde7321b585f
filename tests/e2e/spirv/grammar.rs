//! Walks Khronos's list of instructions, so that none that touches memory or adds floats is forgotten.

use bbprof_counters::Operation;
use bbprof_spirv_rw::{Module, describe};
use bbprof_tests::tools::installed;
use serde_json::Value;

use crate::sandbox::Sandbox;

/// Operands by these names are read or written through.
const ADDRESSES: [&str; 12] = [
    "Pointer",
    "Ptr",
    "PtrVector",
    "Source",
    "Destination",
    "Src Base Pointer",
    "Dst Base Pointer",
    "Image",
    "Sampled Image",
    "Tensor",
    "Pipe",
    "Packet Size",
];

/// Parts of the names of those that only compute an address, ask a question or give a hint.
const MOVE_NOTHING: [&str; 18] = [
    "Query",
    "Cast",
    "Convert",
    "TexelPointer",
    "Lifetime",
    "Prefetch",
    "MemSemantics",
    "SizeOf",
    "ArrayLength",
    "PipePackets",
    "Commit",
    "PipeStorage",
    "OpSampledImage",
    "Footprint",
    "RestoreMemory",
    "OpSource",
    "OpType",
    "Hint",
];

/// A kernel whose one instruction is `OpNop`, with a global pointer as id 1 and a float type as 2.
const MODULE: &str = "OpCapability Addresses OpCapability Kernel OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %k \"k\" %2 = OpTypeFloat 32 %void = OpTypeVoid
    %global = OpTypePointer CrossWorkgroup %2 %kernel = OpTypeFunction %void %global
    %k = OpFunction %void None %kernel %1 = OpFunctionParameter %global
    %entry = OpLabel %3 = OpCopyObject %global %1 OpReturn OpFunctionEnd";

/// What `entry` does when each of its ids is that pointer, or nothing if it is unknown here.
fn operation(module: &[u32], entry: &Value) -> Option<Operation> {
    const COPY_OBJECT: u32 = 4 << 16 | 83;
    let operands = entry["operands"].as_array()?.iter().filter(|one| one["quantifier"].is_null());
    let mut words =
        Vec::from_iter(operands.map(|operand| match operand["kind"].as_str().unwrap() {
            "IdResultType" => 2,
            "IdResult" => 3,
            kind => kind.starts_with("Id").into(),
        }));
    // llvm-spirv writes these two without the result that the list gives them.
    if entry["opname"].as_str()?.contains("PipeBlocking") {
        words = vec![1; 4];
    }
    words.insert(0, (words.len() as u32 + 1) << 16 | entry["opcode"].as_u64()? as u32);
    let at = module.iter().position(|&word| word == COPY_OBJECT)?;
    let words = [&module[..at], &words, &module[at + 4..]].concat();
    let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let listing = describe(&Module::parse(&bytes).unwrap()).unwrap();
    listing
        .operations
        .first()
        .filter(|found| {
            found.opcode.starts_with("Op") && found.opcode[2..].starts_with(char::is_uppercase)
        })
        .cloned()
}

#[test]
fn each_instruction_that_touches_memory_has_an_access_and_each_sum_of_floats_has_flops() {
    let path =
        installed("spirv-headers", "include/spirv/unified1/spirv.core.grammar.json").unwrap();
    let grammar: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("m.spvasm", MODULE);
    sandbox.spirv_tool("spirv-as --preserve-numeric-ids --target-env spv1.0 m.spvasm -o m.spv");
    let module = Vec::from_iter(
        sandbox.read("m.spv").as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)),
    );
    let (mut checked, mut forgotten) = (0, Vec::new());
    for entry in grammar["instructions"].as_array().unwrap() {
        let name = entry["opname"].as_str().unwrap();
        let mut operands = entry["operands"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|one| one["name"].as_str());
        let touches = operands.any(|operand| ADDRESSES.contains(&operand.trim_matches('\'')))
            && name != "OpImage"
            && !MOVE_NOTHING.iter().any(|part| name.contains(part));
        let adds = ["FAdd", "FMul"].iter().any(|part| name.contains(part));
        let Some(found) = (touches || adds).then(|| operation(&module, entry)).flatten() else {
            continue;
        };
        checked += 1;
        if touches && found.accesses.is_empty() || adds && found.flops.is_none() {
            forgotten.push(name);
        }
    }
    assert!(
        forgotten.is_empty() && checked > 80,
        "{checked} checked, and forgotten: {forgotten:?}"
    );
}
