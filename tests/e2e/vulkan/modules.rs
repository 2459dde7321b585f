//! The programs that take a module for Vulkan.

use std::process::Command;

use bbprof_counters::{Map, Placement};
use bbprof_spirv_rw::{Module, Options, instrument};
use bbprof_tests::tools::{installed, output, spirv_tool};
use serde_json::json;

use super::Apps;

fn is_valid(apps: &Apps, module: &str) -> anyhow::Result<String> {
    output(spirv_tool("spirv-val")?.args(["--target-env", "vulkan1.3"]).arg(apps.path(module)))
}

#[test]
fn a_host_of_ones_own_gives_an_address_or_a_descriptor() {
    let apps = Apps::new();
    for module in ["old.comp.spv", "steps.comp.spv"] {
        let plain = apps.run(&format!("./compute {module} +1024 x=4 rounds=3"));
        for (options, way) in [
            ("", "address"),
            ("--descriptor 0.1", "descriptor"),
            ("--placement every-block", "address"),
        ] {
            apps.run(&format!("spv-instrument {module} -o counted.spv {options}"));
            let bytes = Map::from_json(&apps.read("counted.spv.map.json")).unwrap().counter_bytes;
            let printed = apps
                .run(&format!("sh below ./compute counted.spv +1024 x=4 rounds=3 {way}={bytes}"));
            assert_eq!(printed.replace("counted.spv", module), plain);
            apps.run("bbprof decode counted.spv.map.json counters.bin -o bbprof.json");
            let kernel = &apps.report()["kernels"][0];
            let found =
                [&kernel["launches"], &kernel["work_items"], &kernel["bytes"]["global"]["written"]];
            assert_eq!(found, [3, 3 * 128, 3 * 32 * 2 * 4], "{options}");
        }
    }
    assert!(apps.run("bbprof inspect steps.comp.spv").contains("steps.comp"));
    apps.refuses("spv-instrument steps.comp.spv --descriptor 0.0", &["binding 0"]);
    apps.refuses("bbprof launch steps.comp.spv --global 32", &["Vulkan", "bbprof run"]);
    apps.refuses("bbprof lower steps.comp.spv", &["Vulkan"]);
}

#[test]
fn matrices_images_and_functions_have_flops_and_bytes() {
    let apps = Apps::new();
    apps.run("spv-instrument work.comp.spv -o counted.spv");
    let listing = Map::from_json(&apps.read("counted.spv.map.json")).unwrap().listing;
    let all = serde_json::to_value(&listing.operations).unwrap();
    let of =
        |opcode: &str| all.as_array().unwrap().iter().find(|own| own["opcode"] == opcode).unwrap();
    // A subgroup of 32 shares the work on matrices of 16 by 16 halves.
    for (opcode, count) in [
        ("OpMatrixTimesVector", 4 * (4 + 3)),
        ("GLSL.std.450.Fma", 4 * 2),
        ("GLSL.std.450.Sin", 4),
        ("OpCooperativeMatrixMulAddKHR", 2 * 16 * 16 * 16 / 32),
    ] {
        assert_eq!(of(opcode)["flops"]["count"], count, "{opcode}");
    }
    assert_eq!(
        of("OpImageWrite")["accesses"],
        json!([{"space": "image", "direction": "write", "bytes": 2 * 2}])
    );
    assert_eq!(of("OpCooperativeMatrixLoadKHR")["accesses"][0]["bytes"], 16 * 16 * 2 / 32);
}

/// Holds each module that the validator accepts against it after each placement. Gives their number.
fn stay_valid(apps: &Apps, modules: impl Iterator<Item = Vec<u8>>) -> usize {
    let check = |bytes: Vec<u8>| {
        apps.write("original.spv", &bytes);
        is_valid(apps, "original.spv").ok()?;
        let module = Module::parse(&bytes).unwrap();
        for (placement, descriptor) in
            [(Placement::Tuned, None), (Placement::EveryBlock, Some([7, 0]))]
        {
            let mut options = Options::default();
            (options.placement, options.descriptor) = (placement, descriptor);
            apps.write("counted.spv", instrument(&module, options).unwrap().bytes);
            is_valid(apps, "counted.spv").unwrap();
        }
        Some(())
    };
    modules.filter_map(check).count()
}

/// The modules in a program's data. One ends with the last function that follows on from its start.
fn embedded(library: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    const FUNCTION: u32 = 5 << 16 | 54;
    const FUNCTION_END: u32 = 1 << 16 | 56;
    let word = |at: usize| u32::from_le_bytes(library[at..at + 4].try_into().unwrap());
    let starts = (0..library.len() - 24)
        .step_by(4)
        .filter(move |&at| word(at) == 0x0723_0203 && word(at + 20) == 2 << 16 | 17);
    starts.map(move |start| {
        let mut at = start + 20;
        while word(at) != FUNCTION_END || word(at + 4) == FUNCTION {
            at += 4 * (word(at) >> 16) as usize;
        }
        library[start..at + 4].to_vec()
    })
}

fn ggml_shaders(step: usize) -> usize {
    let library = std::fs::read(super::public::ggml().join("libggml-vulkan.so")).unwrap();
    stay_valid(&Apps::new(), embedded(&library).step_by(step))
}

#[test]
fn a_sample_of_ggmls_shaders_stays_valid() {
    assert!(ggml_shaders(37) > 30);
}

#[test]
#[ignore = "slow"]
fn all_of_ggmls_shaders_stay_valid() {
    let count = ggml_shaders(1);
    eprintln!("{count} modules");
    assert!(count > 1400);
}

#[test]
fn every_stage_stays_valid() {
    let apps = Apps::new();
    let ray = "#version 460\n#extension GL_EXT_ray_tracing : require\nhitAttributeEXT vec2 at;\n\
               void main() { if (at.x > 0) ignoreIntersectionEXT; if (at.y > 0) terminateRayEXT; }";
    apps.write("ray.rahit", ray);
    let mut glslang = Command::new(installed("vulkan", "bin/glslang").unwrap());
    output(
        glslang.args(["-V", "--target-env", "vulkan1.2", "ray.rahit"]).current_dir(apps.path("")),
    )
    .unwrap();
    let all = apps
        .files()
        .into_iter()
        .filter(|(path, _)| path.extension().is_some_and(|end| end == "spv"));
    let all = Vec::from_iter(all.filter_map(|(_, bytes)| bytes));
    assert_eq!(stay_valid(&apps, all.iter().cloned()), all.len());
}
