//! SPIR-V fixtures: OpenCL C or assembly, with settings in comments.

use std::path::Path;

use anyhow::Result;

use crate::tools::{compile, output, spirv_tool};

/// The values of the comments `// NAME` in `source`.
pub fn settings<'a>(source: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    source
        .lines()
        .filter_map(move |line| line.trim_start_matches(['/', ';', ' ']).strip_prefix(name))
}

/// Whether `path` names a fixture, and not an input beside one.
pub fn is_module(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "cl" || ending == "spvasm")
}

/// The flags of each way to build `source`: one for each `clang:` comment, and at least one.
pub fn builds(source: &str) -> Vec<Vec<&str>> {
    let all = Vec::from_iter(settings(source, "clang:").map(|f| f.split_whitespace().collect()));
    if all.is_empty() { vec![Vec::new()] } else { all }
}

/// Compiles the fixture at `path` with `flags`, or assembles it.
pub fn build(path: &Path, flags: &[&str], module: &Path) -> Result<()> {
    if path.extension().is_some_and(|ending| ending == "cl") {
        compile(path, flags, module)?;
        return Ok(std::fs::remove_file(module.with_extension("bc"))?);
    }
    let mut assembler = spirv_tool("spirv-as")?;
    assembler.args(["--target-env", "spv1.0", "--preserve-numeric-ids", "-o"]);
    output(assembler.args([module, path])).map(drop)
}
