//! What the listing says of instructions, guards, lines and signatures.
#![allow(clippy::unwrap_used, reason = "tests")]

mod common;

use bbprof_counters::{FunctionId, Listing, Operation, Target};
use bbprof_ptx_rw::{Module, Options, describe, instrument, size_tensor_copies, tensor_maps};
use common::{kernel, root};

fn listing(ptx: impl AsRef<[u8]>) -> Listing {
    describe(&Module::parse(ptx.as_ref()).unwrap()).unwrap()
}

fn fixture(name: &str) -> Listing {
    listing(std::fs::read(root("fixtures/ptx").join(name)).unwrap())
}

fn work(operation: &Operation) -> String {
    let mut words = vec![operation.class.to_string()];
    words.extend(operation.flops.map(|f| format!("{} {:?} {}", f.count, f.unit, f.precision)));
    words.extend(operation.accesses.iter().map(|access| {
        let bytes = access.bytes.map_or("?".into(), |bytes| bytes.to_string());
        format!("{:?} {bytes} {}", access.direction, access.space)
    }));
    words.join(", ")
}

#[test]
fn opcodes_give_classes_flops_and_bytes() {
    let cases = [
        ("mul.lo.u32", "integer"),
        ("fma.rn.f32", "float, 2 Arithmetic f32"),
        ("fma.rn.bf16x2", "float, 4 Arithmetic bf16"),
        ("div.rn.f64", "float, 1 Arithmetic f64"),
        ("rcp.rn.f32", "float, 1 Arithmetic f32"),
        ("max.f32", "float"),
        ("setp.lt.f32", "logic"),
        ("ex2.approx.f16x2", "math, 2 Math f16"),
        ("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32", "tensor, 128 Tensor bf16"),
        ("mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32", "tensor, 64 Tensor f16"),
        ("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64", "tensor, 16 Tensor f64"),
        ("mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32", "tensor, 256 Tensor i8"),
        ("wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32", "tensor, 256 Tensor f16"),
        ("wmma.mma.sync.aligned.row.col.m16n16k8.f32.tf32.tf32.f32", "tensor, 128 Tensor tf32"),
        (
            "wgmma.mma_async.sync.aligned.m64n128k32.f32.e4m3.e5m2",
            "tensor, 4096 Tensor f8, Read 48 local",
        ),
        ("wgmma.wait_group.sync.aligned", "barrier"),
        ("wmma.load.b.sync.aligned.row.m32n8k16.global.f16", "memory, Read 8 global"),
        ("wmma.store.d.sync.aligned.row.m16n16k16.shared.f32", "memory, Write 32 local"),
        ("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16", "memory, Read 16 local"),
        ("ld.global.nc.L2::128B.v4.f32", "memory, Read 16 global"),
        ("st.shared::cluster.v2.u8", "memory, Write 2 local"),
        ("ld.local.f64", "memory, Read 8 private"),
        ("ld.const.b128", "memory, Read 16 constant"),
        ("st.u16", "memory, Write 2 generic"),
        ("ld.param.u64", "move"),
        ("atom.global.cas.b64", "atomic, Read 8 global, Write 8 global"),
        ("red.shared.add.f32", "atomic, 1 Arithmetic f32, Read 4 local, Write 4 local"),
        ("tex.2d.v4.f32.s32", "memory, Read ? image"),
        ("sust.b.1d.v2.b32.trap", "memory, Write 8 image"),
        (
            "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes",
            "memory, Read ? global, Write ? local",
        ),
        ("cp.async.mbarrier.arrive.noinc.shared.b64", "barrier"),
        (
            "multimem.red.global.add.v4.f32",
            "atomic, 4 Arithmetic f32, Read 16 global, Write 16 global",
        ),
        (
            "multimem.ld_reduce.global.add.acc::f32.v2.f16x2",
            "memory, 4 Arithmetic f16, Read 8 global",
        ),
        ("tcgen05.mma.cta_group::1.kind::f16", "tensor, Read ? local"),
        ("cp.async.commit_group", "barrier"),
        ("shfl.sync.bfly.b32", "collective"),
        ("teleport.f32", "other"),
    ];
    for (opcode, expected) in cases {
        let listing = listing(kernel(&format!("{opcode} a, b;")));
        assert_eq!(
            (
                &*listing.operations.first().unwrap().opcode,
                &*work(listing.operations.first().unwrap())
            ),
            (opcode, expected)
        );
    }
}

#[test]
fn operands_size_products_and_reductions() {
    let product = "wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 {d}";
    for (instruction, expected) in [
        // 64 by 16 and 16 by 128 numbers of two bytes, over 128 threads.
        (format!("{product}, a, b, 1"), "tensor, 2048 Tensor bf16, Read 48 local"),
        (format!("{product}, {{a0, a1, a2, a3}}, b, 1"), "tensor, 2048 Tensor bf16, Read 32 local"),
        (
            "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.noftz.f16 [a], [b], 256".into(),
            "atomic, 128 Arithmetic f16, Read 256 local, Write 256 global, Read 256 global",
        ),
    ] {
        assert_eq!(
            work(listing(kernel(&format!("{instruction};"))).operations.first().unwrap()),
            expected
        );
    }
}

#[test]
fn tensor_maps_are_traced_to_parameters_and_size_their_copies() {
    let mut listing = listing(common::nvcc("cuda/unchanged/tiles.cu", "-ptx -arch=sm_90"));
    let places =
        Vec::from_iter(tensor_maps(&listing).into_iter().map(|map| (map.parameter, map.offset)));
    assert_eq!(places, [(0, 0), (1, 128)]);
    size_tensor_copies(&mut listing, |map| (map.parameter == 0).then_some(256));
    let all = listing.functions[FunctionId(0)].blocks.iter().flat_map(|block| &block.instructions);
    let copies = all
        .map(|one| &listing.operations[one.operation])
        .filter(|one| one.opcode.contains(".tensor"));
    assert_eq!(
        Vec::from_iter(copies.map(work)),
        ["memory, Read 256 global, Write 256 local", "memory, Read ? local, Write ? global"]
    );
}

/// NVIDIA's own wrappers spell out every form of the newer instructions.
#[test]
fn each_instruction_with_an_address_has_an_access() {
    // Barriers and fences move no data, and tensor memory stands in for registers.
    let exempt = [
        "mbarrier.",
        "fence.",
        "cp.async.mbarrier",
        "tcgen05.commit",
        "tcgen05.ld",
        "tcgen05.st",
        "tcgen05.shift",
    ];
    let folder = common::tool("cuda/nvidia/cu13/include/cccl/cuda/__ptx/instructions/generated");
    let mut checked = 0;
    for header in folder.read_dir().unwrap() {
        let text = std::fs::read_to_string(header.unwrap().path())
            .unwrap()
            .replace("\\n", " ")
            .replace("\\t", " ");
        let strings = text
            .split("asm")
            .skip(1)
            .map(|rest| String::from_iter(rest.split('"').skip(1).step_by(2).take(12)));
        for string in strings {
            let statements = string.split(';').filter(|statement| statement.contains("[%"));
            let opcodes =
                statements.filter_map(|one| one.split([' ', '{']).find(|word| word.contains('.')));
            for opcode in
                opcodes.filter(|opcode| !exempt.iter().any(|start| opcode.starts_with(start)))
            {
                let listing = listing(kernel(&format!("{opcode} [a], [b];")));
                assert!(!listing.operations.first().unwrap().accesses.is_empty(), "{opcode}");
                checked += 1;
            }
        }
    }
    assert!(checked > 1000, "{checked}");
}

#[test]
fn copies_are_sized_by_their_operands_and_masks_become_guards() {
    let listing = fixture("shapes/masked_copies.ptx");
    let copies: Vec<_> =
        (listing.functions[FunctionId(0)].blocks.first().unwrap().instructions.iter())
            .filter(|one| !listing.operations[one.operation].accesses.is_empty())
            .map(|one| (work(&listing.operations[one.operation]), one.guard.map(|guard| guard.0)))
            .collect();
    let expected = [
        ("memory, Read 8 global, Write 8 local", None),
        ("memory, Read 16 global, Write 16 local", Some(0)),
        ("memory, Read 16 global, Write 16 local", Some(1)),
        ("memory, Read 4 global, Write 4 local", Some(2)),
        ("memory, Read ? global, Write 16 local", None),
        ("memory, Read 256 local, Write 256 global", None),
        ("memory, Read ? local, Write ? global", None),
    ];
    assert_eq!(copies, expected.map(|(work, guard)| (work.to_string(), guard)));
}

#[test]
fn a_guard_lasts_until_its_predicate_may_have_changed() {
    let store = "st.global.u32 [a], b;";
    let listing = listing(kernel(&format!(
        "@p {store} @p add.u32 b, b, 1; @p {store} @!p {store} shfl.sync.up.b32 b|p, b, 1, 0, -1;
         @p {store} {{ .reg .pred p; @p {store} }} @p {store} future q, p; @p {store}"
    )));
    let instructions = &listing.functions[FunctionId(0)].blocks.first().unwrap().instructions;
    let guards: Vec<u32> = instructions.iter().filter_map(|one| Some(one.guard?.0)).collect();
    assert_eq!(guards, [0, 0, 1, 2, 3, 4, 5]);
}

#[test]
fn untidy_text_gives_blocks_lines_and_a_signature() {
    let listing = fixture("shapes/wild.ptx");
    assert_eq!(
        listing.kernels.first().unwrap().to_string(),
        "wild(out: pointer or u64, pair: 8 bytes)"
    );
    let wild = &listing.functions[listing.kernels.first().unwrap().function];
    let labels: Vec<&str> = wild.blocks.iter().map(|block| &*block.label).collect();
    assert_eq!(labels, ["top", "spin", "spin", "#3", "next", "#5", "#6", "end"]);
    let loops = wild.edges.iter().filter(|edge| edge.to == Target::Block(edge.from));
    assert_eq!(loops.map(|edge| edge.from.0).collect::<Vec<_>>(), [1, 2]);

    let compare = &wild.blocks.get(3).unwrap().instructions[0];
    assert_eq!(compare.text, "setp.eq.u32 q, a, b");
    let inlined = &listing.locations[compare.location.unwrap()];
    assert_eq!((inlined.line, inlined.function.as_deref()), (8, Some("help")));
    assert_eq!(listing.locations[inlined.inlined_at.unwrap()].line, 3);
    assert_eq!(listing.files[inlined.file], "dir//café.cu");
}

#[test]
fn what_may_transfer_control_unseen_leaves_its_function_uncounted_by_name() {
    let ptx = kernel("there: call helper; leap.far there; ret;")
        .replace(".entry", ".func helper { ret; } .entry");
    let map = instrument(&Module::parse(ptx.as_bytes()).unwrap(), &Options::default()).unwrap().map;
    let reasons: Vec<_> = map.listing.functions.iter().map(|f| f.uncounted.as_deref()).collect();
    assert_eq!(reasons, [None, Some("the unknown instruction `leap.far` may transfer control")]);
    assert_eq!(map.layout.open, [FunctionId(0)]);
}

#[test]
fn only_calls_that_may_not_return_end_their_block() {
    let escapes = |callee: &str| {
        let name = callee.split_whitespace().find(|word| !word.starts_with('.')).unwrap();
        let listing = listing(
            kernel(&format!("call {name}; ret;")).replace(".entry", &format!("{callee} .entry")),
        );
        listing.functions.last().unwrap().edges.iter().any(|edge| edge.to == Target::Escape)
    };
    assert!(escapes(".func f { @p exit; }") && escapes(".extern .func unknown ;"));
    assert!(!escapes(".func f { trap; exit; }") && !escapes(".extern .func vprintf ;"));
}

#[test]
fn calls_through_pointers_are_shared_by_the_kernels_that_make_them() {
    let indirect = "mov.u64 f, helper; call f, (), shape;";
    let ptx = kernel("call helper;").replace(
        ".entry",
        &format!(
            ".func helper {{ ret; }} .entry a() {{ {indirect} }} .entry b() {{ {indirect} }} .entry"
        ),
    );
    let map = instrument(&Module::parse(ptx.as_bytes()).unwrap(), &Options::default()).unwrap().map;
    let outside = map.layout.outside;
    let names = outside.kernels.iter().map(|&id| &*map.listing.kernels[id].name);
    assert_eq!((Vec::from_iter(names), outside.other_modules), (vec!["a", "b"], false));
}

#[test]
fn modules_that_hold_only_data_get_counters_of_different_names() {
    let variable = |name| {
        let ptx =
            format!(".version 7.0 .target sm_70 .address_size 64 .visible .global .u32 {name};");
        let module = bbprof_ptx_rw::Module::parse(ptx.as_bytes()).unwrap();
        bbprof_ptx_rw::instrument(&module, &Default::default()).unwrap().map.delivery
    };
    assert_ne!(variable("first"), variable("second"));
}
