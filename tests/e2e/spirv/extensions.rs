//! Valid modules that declare or use what most do not.

use bbprof_tests::tools::{installed, output};

use super::runs;
use crate::sandbox::Sandbox;

/// The parts of a module that a test fills in, in the order of their sections.
#[derive(Default)]
struct Parts<'a> {
    capabilities: &'a str,
    extensions: &'a str,
    entry_points: &'a str,
    decorations: &'a str,
    globals: &'a str,
    /// Ahead of the branch that five of each 16 work-items take.
    merge: &'a str,
    /// In that branch.
    code: &'a str,
    functions: &'a str,
}

/// Assembles and instruments a module in each way. It must be valid before and after.
fn instrumented(parts: Parts) -> Sandbox {
    let Parts { capabilities, extensions, entry_points, decorations, globals, .. } = parts;
    let Parts { merge, code, functions, .. } = parts;
    let sandbox = Sandbox::new();
    sandbox.assemble(&format!(
        "OpCapability Addresses OpCapability Linkage OpCapability Kernel OpCapability Int64
        {capabilities} {extensions}
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k \"k\" %id {entry_points}
        OpName %k \"k\" {decorations}
        OpDecorate %id BuiltIn LocalInvocationId
        OpDecorate %id LinkageAttributes \"__spirv_BuiltInLocalInvocationId\" Import
        %void = OpTypeVoid %bool = OpTypeBool %u32 = OpTypeInt 32 0 %u64 = OpTypeInt 64 0
        %ids = OpTypeVector %u64 3 %input = OpTypePointer Input %ids
        %global = OpTypePointer CrossWorkgroup %u32 %kernel = OpTypeFunction %void %global
        %five = OpConstant %u32 5 {globals}
        %id = OpVariable %input Input
        %k = OpFunction %void None %kernel %out = OpFunctionParameter %global
        %entry = OpLabel
        %all = OpLoad %ids %id %wide = OpCompositeExtract %u64 %all 0 %i = OpUConvert %u32 %wide
        %place = OpInBoundsPtrAccessChain %global %out %wide
        %is_low = OpULessThan %bool %i %five
        {merge} OpBranchConditional %is_low %low %done
        %low = OpLabel {code} OpBranch %done
        %done = OpLabel OpReturn OpFunctionEnd {functions}"
    ));
    sandbox.validate("m.spv");
    for choice in ["--placement every-block", "--features atomics64,subgroups --local-memory 0", ""]
    {
        sandbox.run(&format!("spv-instrument m.spv {choice}"));
        sandbox.validate("m.instrumented.spv");
    }
    sandbox
}

fn instrumented_text(sandbox: &Sandbox) -> String {
    sandbox.spirv_tool("spirv-dis --no-indent m.instrumented.spv")
}

#[test]
fn alias_scopes_may_come_between_names_and_decorations() {
    let sandbox = instrumented(Parts {
        capabilities: "OpCapability MemoryAccessAliasingINTEL",
        extensions: r#"OpExtension "SPV_INTEL_memory_access_aliasing""#,
        decorations: "%domain = OpAliasDomainDeclINTEL %scope = OpAliasScopeDeclINTEL %domain
            %scopes = OpAliasScopeListDeclINTEL %scope",
        code: "OpStore %place %i AliasScopeINTELMask %scopes",
        ..Parts::default()
    });
    assert!(instrumented_text(&sandbox).contains("AliasScopeINTELMask"));
}

#[test]
fn a_kernel_may_declare_shader() {
    let sandbox = instrumented(Parts {
        capabilities: "OpCapability Shader",
        merge: "OpSelectionMerge %done None",
        code: "%reversed = OpBitReverse %u32 %i OpStore %place %reversed",
        ..Parts::default()
    });
    let profile = sandbox.launch_three_ways("--global 64 --local 16 --arg u32[5]", 0);
    assert_eq!(sandbox.saved(5), [0, 1, 2, 3, 4].map(u32::reverse_bits));
    assert_eq!(runs(&profile, "k", "k", "OpBitReverse"), [4 * 5]);
}

#[test]
fn a_conditional_entry_point_keeps_its_function_as_it_is() {
    let sandbox = instrumented(Parts {
        capabilities: "OpCapability SpecConditionalINTEL OpConditionalCapabilityINTEL %wanted Int16",
        extensions: r#"OpExtension "SPV_INTEL_function_variants"
            OpConditionalExtensionINTEL %wanted "SPV_KHR_bit_instructions""#,
        entry_points: r#"OpConditionalEntryPointINTEL %wanted Kernel %other "other"
            OpExecutionMode %other ContractionOff"#,
        decorations: r#"OpName %other "other" OpDecorate %wanted SpecId 1"#,
        globals: "%wanted = OpSpecConstantTrue %bool",
        code: "OpStore %place %i",
        functions: "%other = OpFunction %void None %kernel %own = OpFunctionParameter %global
            %start = OpLabel OpStore %own %five OpReturn OpFunctionEnd",
        ..Parts::default()
    });
    assert!(instrumented_text(&sandbox).contains("OpExecutionMode %other ContractionOff"));
}

#[test]
fn a_function_with_counters_is_no_longer_pure() {
    let sandbox = instrumented(Parts {
        decorations: r#"OpName %pick "pick""#,
        globals: "%unary = OpTypeFunction %u32 %u32",
        code: "%unused = OpFunctionCall %u32 %pick %i OpStore %place %i",
        functions: "%pick = OpFunction %u32 Pure|Const|DontInline %unary
            %n = OpFunctionParameter %u32 %start = OpLabel %is_five = OpIEqual %bool %n %five
            OpBranchConditional %is_five %yes %no
            %yes = OpLabel OpReturnValue %five %no = OpLabel OpReturnValue %n OpFunctionEnd",
        ..Parts::default()
    });
    let profile = sandbox.launch_three_ways("--global 64 --local 16 --arg u32[5]", 0);
    assert_eq!(runs(&profile, "k", "pick", "OpReturnValue"), [0, 4 * 5]);
    assert!(!instrumented_text(&sandbox).contains("Pure"));
}

/// The grammar that spirv-val follows is wrong about them, so the translator is the judge.
#[test]
fn blocking_pipes_have_no_result() {
    let source = "int __read_pipe_2_bl(read_only pipe int, generic void *, int, int);
        int __write_pipe_2_bl(write_only pipe int, generic void *, int, int);
        kernel void k(read_only pipe int in, write_only pipe int out) {
            int value;
            __read_pipe_2_bl(in, &value, 4, 4);
            if (value) __write_pipe_2_bl(out, &value, 4, 4);
        }";
    let flags = ["-cl-std=CL2.0", "--spirv-ext=+SPV_INTEL_blocking_pipes"];
    let sandbox = Sandbox::with_kernel(source, &flags);
    sandbox.run("spv-instrument m.spv");
    let mut translator =
        std::process::Command::new(installed("clang", "bin/llvm-spirv-19").unwrap());
    let text =
        output(translator.args(["--to-text", "-o", "-"]).arg(sandbox.path("m.instrumented.spv")));
    let text = text.unwrap();
    assert!(text.contains("ReadPipeBlockingINTEL") && text.contains("WritePipeBlockingINTEL"));
}
