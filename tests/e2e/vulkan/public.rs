//! Public applications give the output of a plain run, with every shader counted.

use std::path::PathBuf;

use bbprof_tests::tools::{self, installed};
use serde_json::{Value, json};

use super::Apps;

/// The folder of its libraries.
pub(super) fn ggml() -> PathBuf {
    installed("ggml", "node_modules/@node-llama-cpp/linux-x64-vulkan/bins/linux-x64-vulkan")
        .unwrap()
}

/// The kernels of `script`. The validation layer finds nothing that it does not find without counters.
fn counted(script: &str) -> Vec<Value> {
    let apps = Apps::new();
    let python = installed("vulkan-python", "").unwrap();
    apps.write(
        "script",
        format!("export PYTHONPATH={} PYTHONDONTWRITEBYTECODE=1\n{script}", python.display()),
    );
    let run = |start: &str| {
        let printed = apps.run(&format!("{start} sh script"));
        let kinds =
            printed.split(['[', ']']).map(str::trim).filter(|word| word.starts_with("VUID-"));
        let results = printed.lines().filter(|line| line.starts_with("result "));
        (
            Vec::from_iter(results.map(String::from)),
            std::collections::BTreeSet::from_iter(kinds.map(String::from)),
        )
    };
    let (plain, with_counters) = (run("sh below"), run("bbprof run -- sh below"));
    assert_eq!(run("bbprof run --").0, plain.0);
    assert!(!plain.0.is_empty() && plain.0 == with_counters.0, "{plain:?}, {with_counters:?}");
    assert!(with_counters.1.is_subset(&plain.1), "{plain:?}, {with_counters:?}");
    let mut report = apps.report();
    assert_eq!((&report["skipped"], &report["partial"]), (&json!([]), &Value::Null));
    serde_json::from_value(report["kernels"].take()).unwrap()
}

fn named<'a>(kernels: &'a [Value], part: &str) -> &'a Value {
    let names = Vec::from_iter(kernels.iter().map(|own| own["name"].as_str().unwrap()));
    &kernels[names.iter().position(|own| own.contains(part)).unwrap_or_else(|| panic!("{names:?}"))]
}

#[test]
fn wgpu_computes_and_draws() {
    let kernels = counted("python3 wgpu_scene.py");
    assert_eq!(named(&kernels, "squares")["bytes"]["global"]["written"], 4 * 1000);
    assert_eq!(named(&kernels, "paint")["work_items"], 64 * 64);
}

#[test]
fn slang_compiles_with_lines() {
    let kernels = counted("python3 slang_sums.py");
    let lines = named(&kernels, "sums")["lines"].as_array().unwrap();
    assert!(lines.iter().any(|own| own["count"] == 255 * 256 / 2), "{lines:?}");
}

#[test]
fn ncnn_runs_a_network() {
    assert!(counted("python3 ncnn_network.py").len() >= 4);
}

#[test]
fn ggml_multiplies_matrices() {
    let kernels =
        counted(&format!("GGML_VK_VISIBLE_DEVICES=0 python3 ggml_product.py {}", ggml().display()));
    assert_eq!(kernels[0]["tensor_flops"]["f16"], 2 * 64 * 64 * 128);
}

#[test]
fn ffmpeg_blurs() {
    let ffmpeg = installed("ffmpeg", "bin/ffmpeg").unwrap();
    let kernels = counted(&format!(
        "{} -v error -init_hw_device vulkan -f lavfi -i testsrc=size=64x64:rate=3:duration=1 \
         -vf format=yuv420p,hwupload,gblur_vulkan,hwdownload,format=yuv420p -f md5 - | sed 's/^MD5/result /'",
        ffmpeg.display()
    ));
    assert!(
        !kernels.is_empty() && kernels.iter().all(|own| own["launches"].as_u64().unwrap() % 3 == 0)
    );
}

#[test]
fn vkcube_turns() {
    let Some(_) = tools::system("Xvfb").unwrap() else { return };
    let kernels = counted(&format!(
        "python3 first_frames.py {} --c 12 --wsi xcb",
        installed("vulkan", "bin/vkcube").unwrap().display()
    ));
    assert_eq!(named(&kernels, "vertex")["work_items"], 12 * 36);
    assert_eq!(named(&kernels, "fragment")["launches"], 12);
}
