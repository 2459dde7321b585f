//! Reading, writing and describing modules.

use bbprof_counters::{Class, Listing, Precision, Target};
use bbprof_spirv_rw::{Module, Options, describe, instrument};
use bbprof_tests::tools::repository;
use rand::{Rng, SeedableRng};

use crate::sandbox::Sandbox;

fn compiled(fixture: &str, flags: &[&str]) -> Vec<u8> {
    let sandbox = Sandbox::new();
    sandbox.compile(fixture, flags);
    sandbox.read("m.spv")
}

fn listing(bytes: &[u8]) -> Listing {
    describe(&Module::parse(bytes).unwrap()).unwrap()
}

#[test]
fn lines_come_from_op_line_and_from_both_debug_sets() {
    for set in ["ocl-100", "nonsemantic-shader-100", "nonsemantic-shader-200"] {
        let version = format!("--spirv-debug-info-version={set}");
        let listing = listing(&compiled("kernels/inlined.cl", &["-gline-tables-only", &version]));
        let location = |opcode: &str| {
            let blocks = listing.functions.iter().flat_map(|function| function.blocks.iter());
            let mut all = blocks.flat_map(|block| &block.instructions);
            let found = all.find(|inst| listing.operations[inst.operation].opcode == opcode);
            &listing.locations[found.unwrap().location.unwrap()]
        };
        let (store, product) = (location("OpStore"), location("OpFMul"));
        assert!(listing.files[store.file].ends_with("kernels/inlined.cl"), "{set}");
        assert_eq!((store.line, store.inlined_at), (6, None), "{set}");
        assert_eq!((product.line, product.function.as_deref()), (2, Some("square")), "{set}");
        assert_eq!(listing.locations[product.inlined_at.unwrap()].line, 6, "{set}");
    }
}

#[test]
fn every_version_and_byte_order_round_trips_and_instruments() {
    let source = std::fs::read_to_string(repository("fixtures/spirv/phis.spvasm")).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("m.spvasm", source);
    for minor in 0..=6 {
        sandbox.spirv_tool(&format!("spirv-as --target-env spv1.{minor} m.spvasm -o m.spv"));
        sandbox.run("spv-instrument m.spv -o clean.spv");
        sandbox.validate("clean.spv");
        let clean = sandbox.read("m.spv");
        let swapped = clean.chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
        for bytes in
            [swapped, [&clean[..], &[0]].concat(), [&clean[..], &[0; 4096]].concat(), clean]
        {
            assert_eq!(Module::parse(&bytes).unwrap().to_bytes(), bytes);
            sandbox.write("My Kernel.SPV", bytes);
            bbprof_tests::tools::output(sandbox.command("spv-instrument").arg("My Kernel.SPV"))
                .unwrap();
            assert_eq!(sandbox.read("My Kernel.instrumented.spv"), sandbox.read("clean.spv"));
        }
    }
}

/// `bytes` with the `nth` instruction whose first word is `first` given an unknown opcode.
fn with_unknown(bytes: &[u8], first: u32, nth: usize) -> Vec<u8> {
    let mut words: Vec<u32> =
        bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
    *words.iter_mut().filter(|word| **word == first).nth(nth).unwrap() = first | 0xfff0;
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[test]
fn an_unknown_instruction_passes_through() {
    const I_ADD: u32 = 5 << 16 | 128;
    let bytes = with_unknown(&compiled("spirv/calls_O2.cl", &[]), I_ADD, 0);
    let module = Module::parse(&bytes).unwrap();
    assert_eq!(module.to_bytes(), bytes);
    let counted = instrument(&module, Options::default()).unwrap();
    assert!(counted.map.listing.functions.iter().all(|function| function.uncounted.is_none()));
    let unknown = |module: &Module| {
        Vec::from_iter(
            module.instructions().filter(|i| i.op().is_none()).map(|i| i.operands.to_vec()),
        )
    };
    assert_eq!(unknown(&module).len(), 1);
    assert_eq!(unknown(&Module::parse(&counted.bytes).unwrap()), unknown(&module));
}

#[test]
fn an_unknown_terminator_makes_only_its_function_uncounted() {
    const RETURN: u32 = 1 << 16 | 253;
    let (original, sandbox) = (compiled("spirv/calls_O2.cl", &[]), Sandbox::new());
    let uncounted = |nth| {
        let bytes = with_unknown(&original, RETURN, nth);
        let listing = listing(&bytes);
        let function = listing.functions.iter().find(|f| f.uncounted.is_some()).unwrap();
        (function.name == "mark").then_some(bytes)
    };
    sandbox.write("odd.spv", (0..3).find_map(uncounted).unwrap());
    assert!(
        sandbox.run("bbprof inspect odd.spv").contains("not counted: \"mark\": a block ends in")
    );

    // With the return put back in the output, the rest can be run and must be exact.
    sandbox.run("spv-instrument odd.spv -o out.spv");
    let mut words: Vec<[u8; 4]> = sandbox.read("out.spv").as_chunks().0.to_vec();
    let odd = words.iter_mut().find(|word| **word == (RETURN | 0xfff0).to_le_bytes());
    *odd.unwrap() = RETURN.to_le_bytes();
    sandbox.write("out.spv", words.concat());
    sandbox.validate("out.spv");
    let profile = sandbox.host("out.spv", "k");
    let functions = &profile.modules.first().unwrap().listing.functions;
    assert_eq!(
        Vec::from_iter(profile.kernels[0].uncounted.iter().map(|&f| &functions[f].name)),
        ["mark"]
    );
    assert!(functions.iter().any(|f| f.edges.iter().any(|edge| edge.to == Target::Escape)));
    assert_eq!(super::runs(&profile, "k", "k", "OpFunctionCall"), [64, 64, 63 * 64 / 2]);
}

#[test]
fn no_damage_makes_the_library_panic() {
    let mut random = rand_pcg::Pcg32::seed_from_u64(1);
    for (fixture, flags) in [
        ("spirv/device_enqueue.cl", &["-cl-std=CL2.0"][..]),
        ("spirv/library.cl", &["-gline-tables-only"]),
        (
            "bench/reduce.cl",
            &["-gline-tables-only", "--spirv-debug-info-version=nonsemantic-shader-100"],
        ),
    ] {
        let clean = compiled(fixture, flags);
        let attempt =
            |bytes: &[u8]| Module::parse(bytes).and_then(|m| instrument(&m, Options::default()));
        let whole = (0..clean.len()).step_by(2).filter(|&length| attempt(&clean[..length]).is_ok());
        assert_eq!(whole.count(), 0, "{fixture}");
        for _ in 0..1500 {
            let mut bytes = clean.clone();
            for _ in 0..random.random_range(1..4) {
                let at = 4 * random.random_range(5..bytes.len() / 4);
                bytes[at] =
                    if random.random() { random.random() } else { bytes[at].wrapping_add(1) };
            }
            let _ = attempt(&bytes);
        }
    }
}

#[test]
fn the_arithmetic_of_extensions_is_classed_and_counted() {
    let sandbox = Sandbox::new();
    sandbox.assemble(
        r#"OpCapability Addresses
        OpCapability Kernel
        OpMemoryModel Physical32 OpenCL
        OpEntryPoint Kernel %k "k"
        %void = OpTypeVoid
        %uint = OpTypeInt 32 0
        %bfloat = OpTypeFloat 16 BFloat16KHR
        %four = OpTypeVector %bfloat 4
        %signature = OpTypeFunction %void
        %v = OpConstantNull %four
        %n = OpConstantNull %uint
        %k = OpFunction %void None %signature
        %entry = OpLabel
        %fused = OpFmaKHR %four %v %v %v
        %dot = OpUDot %uint %n %n PackedVectorFormat4x8Bit
        OpReturn
        OpFunctionEnd"#,
    );
    let operations = listing(&sandbox.read("m.spv")).operations;
    let [fused, dot, _] = &*operations else { panic!("{operations:?}") };
    let flops = fused.flops.unwrap();
    assert_eq!((fused.class, flops.precision, flops.count), (Class::Float, Precision::Bf16, 2 * 4));
    assert_eq!((dot.class, dot.flops), (Class::Integer, None));
}
