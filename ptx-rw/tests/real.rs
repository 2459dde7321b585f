//! Other people's PTX round-trips, is counted in full, and assembles once instrumented.
//!
//! A fixed sample runs by default. `-- --include-ignored` takes everything.
#![allow(clippy::unwrap_used, reason = "tests")]

mod common;

use std::process::Command;

use bbprof_counters::{Precision, Unit};
use bbprof_ptx_rw::{Module, Options, describe, extract, instrument};
use common::{assemble, modes, nvcc, root, run, tool};

fn rewrite(ptx: &[u8], options: &Options) -> String {
    let module = Module::parse(ptx).unwrap();
    assert!(module.to_bytes() == ptx);
    let instrumented = instrument(&module, options).unwrap();
    for function in instrumented.map.listing.functions.iter() {
        assert_eq!(function.uncounted, None, "{}", function.name);
    }
    instrumented.text
}

/// Rewrites every member of GCC's archives in `folder`, and assembles one in `stride`.
fn gcc_libraries(folder: &str, stride: usize) {
    let folder = tool("gcc-nvptx/usr/lib/gcc/x86_64-linux-gnu/12/accel/nvptx-none").join(folder);
    let mut count = 0;
    for name in ["atomic", "c", "caf_single", "gcc", "gcov", "gfortran", "gomp", "m"] {
        let bytes = std::fs::read(folder.join(format!("lib{name}.a"))).unwrap();
        let mut with_code = 0;
        for member in object::read::archive::ArchiveFile::parse(&*bytes).unwrap().members() {
            let ptx = member.unwrap().data(&*bytes).unwrap();
            let text = rewrite(ptx, &modes()[count / stride % 3]);
            if count % stride == 0 {
                assemble(&text, "-c");
            }
            count += 1;
            with_code += usize::from(text.contains(".func"));
        }
        assert!(extract(&bytes).unwrap().modules.len() >= with_code);
    }
    assert!(count > 1500, "{count}");
}

#[test]
fn gcc_libraries_sample() {
    gcc_libraries("mgomp", 23);
}

#[test]
#[ignore = "takes minutes"]
fn gcc_libraries_in_full() {
    gcc_libraries("", 1);
    gcc_libraries("mgomp", 1);
}

#[test]
fn cub_with_lines() {
    let ptx = nvcc("cuda/cub.cu", "-arch=sm_90 -ptx -lineinfo");
    assemble(&rewrite(&ptx, &Options::default()), "");
    let listing = describe(&Module::parse(&ptx).unwrap()).unwrap();
    let inlined = listing.locations.iter().filter(|location| location.inlined_at.is_some());
    assert!(inlined.filter(|location| location.function.is_some()).count() > 100);
}

#[test]
#[ignore = "takes minutes"]
fn cub_in_full() {
    for flags in ["", "-arch=sm_90 -lineinfo", "-arch=sm_90 -G", "-arch=sm_90 -rdc=true"] {
        let ptx = nvcc("cuda/cub.cu", &format!("-ptx {flags}"));
        for options in modes() {
            assemble(&rewrite(&ptx, &options), if flags.contains("rdc") { "-c" } else { "" });
        }
    }
}

#[test]
fn debug_builds() {
    let ptx = nvcc("bench/nine.cu", "-ptx -G");
    modes().iter().for_each(|options| drop(assemble(&rewrite(&ptx, options), "")));
}

#[test]
fn triton_kernels() {
    let folder = tempfile::tempdir().unwrap();
    run(Command::new("python3")
        .env("PYTHONPATH", tool("triton"))
        .env("TRITON_CACHE_DIR", folder.path())
        .arg(root("fixtures/bench/triton_kernels.py"))
        .arg(folder.path()));
    let read = |name: String| std::fs::read(folder.path().join(name)).unwrap();
    for name in ["matmul", "attention", "masked_add"] {
        let (ptx, cubin) = (read(format!("{name}.ptx")), read(format!("{name}.cubin")));
        let embedded = &extract(&cubin).unwrap().modules[0];
        assemble(&rewrite(embedded, &Options::default()), "");
        for options in modes() {
            // ptxas says so when it has to serialise a wgmma pipeline.
            assert_eq!(assemble(&rewrite(&ptx, &options), ""), "", "{name}");
        }
    }
    let matmul = describe(&Module::parse(&read("matmul.ptx".into())).unwrap()).unwrap();
    assert!(
        matmul.operations.iter().flat_map(|one| &one.accesses).all(|access| access.bytes.is_some())
    );
    let instructions =
        matmul.functions.iter().flat_map(|f| f.blocks.iter()).flat_map(|b| &b.instructions);
    let flops = instructions.filter_map(|one| matmul.operations[one.operation].flops);
    let tensor =
        flops.filter(|flops| (flops.unit, flops.precision) == (Unit::Tensor, Precision::F16));
    assert_eq!(tensor.map(|flops| flops.count).sum::<u32>() * 256, 2 * 128 * 128 * 64);
}

#[test]
#[ignore = "needs `scripts/tools.py warp`, a large download"]
fn warp_lang() {
    let library = std::fs::read(tool("warp/warp/bin/warp.so")).unwrap();
    let modules = extract(&library).unwrap().modules;
    assert!(modules.iter().map(|ptx| ptx.len()).sum::<usize>() > 20_000_000);
    modules.iter().for_each(|ptx| drop(rewrite(ptx, &Options::default())));
}
