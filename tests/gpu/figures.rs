//! Compiled kernels keep their results, and their flops, bytes and lanes equal the arithmetic.

use bbprof_pipeline::{Module, Options};
use bbprof_runtime::{Argument, Device, Grid};
use bbprof_tests::kit::{self, modes};
use bbprof_tests::workloads::{NAMES, Scale, Workload};
use serde_json::Value;

use crate::setting::{device, hopper, module, opencl_gpu};
use crate::{Launch, agreed_profile, report};

fn flops_and_bytes(report: &Value) -> [u64; 3] {
    let global = &report["bytes"]["global"];
    [&report["flops"]["f32"], &global["read"], &global["written"]].map(|n| n.as_u64().unwrap())
}

/// Flops, and global bytes read and written, at [`Scale::TINY`].
fn arithmetic(name: &str) -> Option<[u64; 3]> {
    let (side, matrix) = (Scale::TINY.side as u64, Scale::TINY.matrix as u64);
    let (n, neighbours) = (side * side, 4 * side * (side - 1));
    Some(match name {
        "vector_add" => [n, 8 * n, 4 * n],
        "stencil" => [neighbours + n, 4 * (n + neighbours), 4 * n],
        "reduce" => [n / 256 * 255, 4 * n, 4 * n / 256],
        "matmul" => [2 * matrix.pow(3), 8 * matrix.pow(3) / 16, 4 * matrix * matrix],
        _ => return None,
    })
}

fn check(
    device: &Device,
    names: &[&'static str],
    module: impl Fn(&str) -> Module,
    is_optimised: bool,
) {
    for name in names {
        let profile = agreed_profile(device, &module(name), &Workload::new(name, Scale::TINY));
        if let Some(expected) = arithmetic(name).filter(|_| is_optimised) {
            assert_eq!(flops_and_bytes(&report(&profile)), expected, "{name}");
        }
    }
}

#[test]
fn the_nine_kernels() {
    let device = device();
    check(&device, &NAMES, |_| module("nine.ptx"), true);
}

#[test]
fn the_nine_kernels_for_an_older_target() {
    let device = device();
    check(&device, &NAMES, |_| module("nine.sm_75.ptx"), true);
}

#[test]
fn the_nine_kernels_in_a_debug_build() {
    let device = device();
    check(&device, &NAMES, |_| module("nine.debug.ptx"), false);
}

#[test]
#[ignore = "needs NVIDIA's OpenCL"]
fn ptx_from_opencl() {
    let device = opencl_gpu();
    let compile = |name: &str| {
        let module = kit::built_by_nvidia(&[name], "-nv-line-info").unwrap().remove(0);
        assert!(matches!(&module, Module::Ptx(ptx) if ptx.is_from_opencl()));
        module
    };
    // An OpenCL context takes over a second to make, and each build gets its own.
    check(&device, &["stencil", "reduce", "sparse"], compile, true);
}

#[test]
fn cub_sorts_in_a_debug_build() {
    let device = device();
    let keys = (0..1024u32).flat_map(|key| key.wrapping_mul(2654435761).to_le_bytes()).collect();
    let grid = Grid { global: vec![256], local: Some(vec![128]) };
    let workload =
        Workload { name: "_Z10sort_tilesPi", grid, arguments: vec![Argument::Buffer(keys)] };
    let profile = agreed_profile(&device, &module("cub.debug.ptx"), &workload);
    assert!(profile.kernels[0].functions.len() > 5);
}

fn triton(workload: anyhow::Result<Workload>, device: &Device) -> Value {
    let workload = workload.unwrap();
    let module = module(&format!("triton/{}.ptx", workload.name));
    report(&agreed_profile(device, &module, &workload))
}

#[test]
#[ignore = "needs a GPU of sm_90, for its tensor cores"]
fn triton_kernels() {
    let device = hopper();
    let (m, n, k) = (512, 384, 1024);
    assert_eq!(triton(kit::triton_matmul(m, n, k), &device)["tensor_flops"]["f16"], 2 * m * n * k);

    // Ragged tiles: each of the 2 columns of tiles reads all of A, and each of the 3 rows all of B.
    let (m, n, k) = (272, 144, 208);
    let ragged = flops_and_bytes(&triton(kit::triton_matmul(m, n, k), &device));
    assert_eq!(ragged[1..], [2 * (2 * m * k + 3 * k * n) as u64, 2 * (m * n) as u64]);

    let attention = triton(kit::triton_attention(2, 256), &device);
    assert_eq!(attention["tensor_flops"]["f16"], 2 * 4 * 256 * 256 * 64);
    assert_eq!(flops_and_bytes(&triton(kit::triton_masked_add(1001), &device))[1..], [8008, 4004]);
}

#[test]
fn lane_utilisation_equals_the_arithmetic() {
    modes().into_iter().skip(2).for_each(check_lanes);
}

fn check_lanes(mode: Options) {
    let device = device();
    let workload = Launch { blocks: 5, threads: 64, ..Launch::SMALL }.workload();
    let module = module("runs/divergent.ptx");
    let counted = module.instrument(mode, &device.target).unwrap();
    let mut session = device.open(&workload.arguments).unwrap();
    let kernel = session.load(&counted, "k", &[]).unwrap();
    session.launch(kernel, &workload.grid).unwrap();
    let profile = counted.map.unwrap().decode(&session.read_counters(kernel).unwrap()).unwrap();

    // For one warp, each block's instructions, visits and lanes: 8 lanes take one arm and 24 the
    // other, and then each quarter of the warp loops once more than the one before.
    let blocks = [(10, 1, 32), (2, 1, 24), (1, 1, 8), (1, 1, 32), (4, 4, 80), (2, 1, 32)];
    let counts = &profile.kernels[0].functions[0];
    assert_eq!(*counts.warps, blocks.map(|(_, visits, _)| 10 * visits));
    let issued: u64 = blocks.iter().map(|(instructions, visits, _)| instructions * visits).sum();
    let used: u64 = blocks.iter().map(|(instructions, _, lanes)| instructions * lanes).sum();
    let found = report(&profile)["lane_utilisation"].as_f64().unwrap();
    assert!((found - used as f64 / (32 * issued) as f64).abs() < 1e-9, "{found}");
}
