//! What the tests of Vulkan share, on lavapipe and on a GPU.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::random_kernels::{Language, Program};
use crate::tools::{installed, output, spirv_tool};

/// The opcode that stands for each of the markers of a random shader.
const MARKERS: [&str; 4] = ["OpAtomicOr", "OpAtomicXor", "OpAtomicAnd", "OpAtomicUMax"];

/// Makes `command` see lavapipe, and the validation layer.
pub fn use_lavapipe(command: &mut Command) -> Result<&mut Command> {
    let driver = installed("vulkan", "share/vulkan/icd.d")?;
    // With `VK_DRIVER_FILES`, ncnn goes around the loader and all its layers.
    Ok(command
        .env("LD_LIBRARY_PATH", installed("vulkan", "lib")?)
        .env("VK_ADD_DRIVER_FILES", driver)
        .env("VK_LOADER_DRIVERS_SELECT", "*lvp*")
        .env("VK_ADD_LAYER_PATH", installed("vulkan", "share/vulkan/explicit_layer.d")?)
        .env("XDG_RUNTIME_DIR", std::env::temp_dir()))
}

/// What the applications of `fixtures/vulkan` print for a buffer or an image.
pub fn digest(words: impl IntoIterator<Item = u32>) -> String {
    let sum = words
        .into_iter()
        .fold(0u64, |sum, word| sum.wrapping_mul(1_000_003).wrapping_add(word.into()));
    format!("{sum:016x}")
}

/// The kernels of a JSON report, by name.
pub fn by_name(report: &Value) -> BTreeMap<&str, &Value> {
    let all = report["kernels"].as_array().into_iter().flatten();
    all.map(|own| (own["name"].as_str().unwrap_or_default(), own)).collect()
}

/// The words for `draw`, and the launches and invocations of each shader that it then runs.
pub type Draw = (&'static str, &'static [(&'static str, u64, u64)]);

const PIXELS: u64 = 64 * 64;
const COVERED: &[(&str, u64, u64)] = &[("cover.vert", 1, 3), ("plain.frag", 1, PIXELS)];

/// One for each way to make and to draw, and for each stage.
pub const DRAWS: [Draw; 12] = [
    ("cover.vert.spv plain.frag.spv", COVERED),
    ("cover.vert.spv plain.frag.spv way=library", COVERED),
    ("cover.vert.spv plain.frag.spv way=object", COVERED),
    // Early depth tests leave only the nearest.
    (
        "cover.vert.spv plain.frag.spv depth instances=4",
        &[("cover.vert", 1, 12), ("plain.frag", 1, PIXELS)],
    ),
    (
        "cover.vert.spv plain.frag.spv depth instances=4 coverage",
        &[("cover.vert", 1, 12), ("plain.frag", 1, 4 * PIXELS)],
    ),
    (
        "cover.vert.spv plain.frag.spv indirect draws=2 name=pass",
        &[("pass (fragment)", 2, 2 * PIXELS), ("pass (vertex)", 2, 6)],
    ),
    ("cover.vert.spv holes.frag.spv", &[("cover.vert", 1, 3), ("holes.frag", 1, PIXELS)]),
    ("cover.vert.spv terminate.frag.spv", &[("cover.vert", 1, 3), ("holes.frag", 1, PIXELS)]),
    ("cover.vert.spv demote.frag.spv", &[("cover.vert", 1, 3), ("holes.frag", 1, PIXELS)]),
    ("corner.vert.spv plain.frag.spv", &[("corner.vert", 1, 3), ("plain.frag", 1, 31 * 32 / 2)]),
    (
        "cover.vert.spv same.tesc.spv same.tese.spv same.geom.spv plain.frag.spv",
        &[
            ("cover.vert", 1, 3),
            ("plain.frag", 1, PIXELS),
            ("same.geom", 1, 1),
            ("same.tesc", 1, 3),
            ("same.tese", 1, 3),
        ],
    ),
    (
        "two.task.spv cover.mesh.spv plain.frag.spv",
        &[("cover.mesh", 1, 2 * 3), ("plain.frag", 1, 2 * PIXELS), ("two.task", 1, 4)],
    ),
];

/// Holds the JSON `report` of a draw against arithmetic.
pub fn check_draw((words, expected): Draw, report: &Value) -> Result<()> {
    let (kernels, number) = (by_name(report), |own: &Value| own.as_u64().unwrap_or(0));
    let found = kernels
        .iter()
        .map(|(&name, own)| (name, number(&own["launches"]), number(&own["work_items"])));
    let found = Vec::from_iter(found);
    ensure!(found == expected, "{words}: {found:?}, and skipped are {}", report["skipped"]);
    if let Some(holes) = kernels.get("holes.frag") {
        let found = ["OpFunctionCall", "OpFDiv"].map(|opcode| number(&holes["opcodes"][opcode]));
        ensure!(found == [48 * 64, 48 * 32], "{words}: {found:?} get past its two discards");
    }
    Ok(())
}

/// Random compute shaders.
pub struct RandomShaders(Vec<Program>);

/// How often each opcode ran, by the name of the shader.
pub type Opcodes = BTreeMap<String, Value>;

impl RandomShaders {
    /// Those that a GPU's counts are held against.
    pub const FOR_GPU: Range<u64> = 0..200;

    /// One for each seed.
    pub fn new(seeds: Range<u64>) -> Self {
        Self(seeds.map(|seed| Program::new(seed, Language::Glsl)).collect())
    }

    /// Writes their modules and buffers. The versions of SPIR-V take turns, and half are optimised.
    pub fn build(&self, folder: &Path) -> Result<()> {
        for (at, program) in self.0.iter().enumerate() {
            let [source, module, data] =
                ["comp", "spv", "in"].map(|end| format!("{}.{end}", program.name));
            std::fs::write(folder.join(&source), program.to_string())?;
            std::fs::write(
                folder.join(data),
                Vec::from_iter(program.buffer().into_iter().flat_map(u32::to_le_bytes)),
            )?;
            let version = format!("spirv1.{}", at % 7);
            let words = ["--quiet", "-V", "-g", "--target-env", &version, &source, "-o", &module];
            output(
                Command::new(installed("vulkan", "bin/glslang")?).args(words).current_dir(folder),
            )?;
            if at % 2 == 1 {
                output(
                    spirv_tool("spirv-opt")?
                        .args(["-O", &module, "-o", &module])
                        .current_dir(folder),
                )?;
            }
        }
        Ok(())
    }

    /// Runs them with `compute` under each placement, and holds results and counts against the
    /// simulation. `bbprof` starts that program in their folder, and `start` is ahead of the application.
    pub fn check(&self, bbprof: impl Fn() -> Result<Command>, start: &[&str]) -> Result<Opcodes> {
        let (mut words, mut expected, mut agreed) = (String::new(), String::new(), None);
        let outcomes = Vec::from_iter(self.0.iter().map(Program::simulate));
        for (Program { name, range, n, .. }, outcome) in self.0.iter().zip(&outcomes) {
            let [x, y, z] = range.groups;
            words += &format!("then {name}.spv @{name}.in {n} x={x} y={y} z={z} ");
            expected += &format!("{name}.spv {}\n", digest(outcome.buffer.iter().copied()));
        }
        let profile = format!("{}.json", self.0.first().context("no shaders")?.name);
        for options in ["--placement every-block", "--placement tuned", "--detail memory"] {
            let mut command = bbprof()?;
            command
                .args(["run", "-o", &profile])
                .args(options.split(' '))
                .arg("--")
                .args(start)
                .args(words.split_whitespace());
            let printed = output(&mut command)?;
            let wrong = printed.lines().zip(expected.lines()).find(|(found, right)| found != right);
            ensure!(printed == expected, "with {options}, a result differs: {wrong:?}");
            let report = output(bbprof()?.args(["report", &profile, "--format", "json"]))?;
            let (report, mut opcodes) = (serde_json::from_str(&report)?, Opcodes::new());
            let kernels = by_name(&report);
            for (program, outcome) in self.0.iter().zip(&outcomes) {
                let name = format!("{}.comp", program.name);
                let own = kernels
                    .get(&*name)
                    .with_context(|| format!("{name}: {}", report["skipped"]))?;
                let markers = MARKERS.map(|opcode| own["opcodes"][opcode].as_u64().unwrap_or(0));
                let is_right =
                    markers == outcome.markers && own["work_items"] == program.range.items();
                ensure!(
                    is_right,
                    "with {options}, {name} has {markers:?} for {:?}",
                    outcome.markers
                );
                opcodes.insert(name, own["opcodes"].clone());
            }
            ensure!(
                *agreed.get_or_insert_with(|| opcodes.clone()) == opcodes,
                "{options} counts otherwise"
            );
        }
        agreed.context("nothing ran")
    }
}
