//! Valid inputs of each kind, made from the fixtures.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use bbprof_counters::{Build, Launch, Map, Size, Skipped};
use bbprof_pipeline::{Module, Options, Target};
use bbprof_tests::fixture;
use bbprof_tests::tools::{compile, installed, output, repository};

use crate::documents::{pretend_run, stored};

fn fixtures(folders: &[&str]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for folder in folders {
        for entry in fs::read_dir(repository("fixtures").join(folder))? {
            paths.push(entry?.path());
        }
    }
    paths.sort();
    Ok(paths)
}

pub(crate) fn spirv() -> Result<Vec<Vec<u8>>> {
    modules(&["spirv"])
}

pub(crate) fn lower() -> Result<Vec<Vec<u8>>> {
    modules(&["spirv", "lower/families"])
}

fn modules(folders: &[&str]) -> Result<Vec<Vec<u8>>> {
    let folder = tempfile::tempdir()?;
    let (module, mut seeds) = (folder.path().join("m.spv"), Vec::new());
    for source in fixtures(folders)? {
        for flags in fixture::builds(&fs::read_to_string(&source)?) {
            fixture::build(&source, &flags, &module)?;
            seeds.push(fs::read(&module)?);
        }
    }
    for lines in ["-gline-tables-only", "-g"] {
        compile(&repository("fixtures/kernels/inlined.cl"), &[lines], &module)?;
        seeds.push(fs::read(&module)?);
    }
    Ok(seeds)
}

pub(crate) fn ptx() -> Result<Vec<Vec<u8>>> {
    fixtures(&["ptx/runs", "ptx/shapes"])?.iter().map(|path| Ok(fs::read(path)?)).collect()
}

pub(crate) fn containers() -> Result<Vec<Vec<u8>>> {
    let folder = tempfile::tempdir()?;
    let (file, mut seeds) = (folder.path().join("out"), Vec::new());
    let source = repository("fixtures/ptx/runs/guards.ptx");
    for flags in [
        "-fatbin -arch=compute_90 -compress-mode=none",
        "-fatbin -arch=compute_90 -compress-mode=speed",
        "-fatbin -arch=sm_90 -compress-mode=size",
        "-cubin -arch=sm_90 -lineinfo",
    ] {
        let mut nvcc = Command::new(installed("cuda", "bin/nvcc")?);
        output(nvcc.args(flags.split(' ')).arg(&source).arg("-o").arg(&file))?;
        seeds.push(fs::read(&file)?);
    }
    let member = format!("!<arch>\n{:<48}{:<10}`\n", "a.o/", seeds[1].len());
    seeds.push([member.as_bytes(), &seeds[1]].concat());
    let module = fs::read(repository("examples/collatz.spv"))?;
    seeds.push([&b"\x7fELF\0"[..], &fs::read(source)?, b"\0", &module].concat());
    Ok(seeds)
}

fn ptx_maps() -> Result<Vec<Map>> {
    let mut maps = Vec::new();
    let example = fs::read(repository("examples/collatz.spv"))?;
    for (index, bytes) in ptx()?.iter().chain([&example]).enumerate() {
        let mut options = Options::default();
        options.warps = index % 3 == 0;
        maps.extend(Module::parse(bytes)?.instrument(options, &Target::Any)?.map);
    }
    Ok(maps)
}

pub(crate) fn maps() -> Result<Vec<Vec<u8>>> {
    let store = |map: &Map| {
        let mut bytes = Vec::new();
        map.write_json(&mut bytes)?;
        Ok(bytes)
    };
    ptx_maps()?.iter().map(store).collect()
}

pub(crate) fn profiles() -> Result<Vec<Vec<u8>>> {
    let mut seeds = Vec::new();
    for map in ptx_maps()? {
        let Some(mut profile) = (0..100).find_map(|seed| pretend_run(&map, seed)) else { continue };
        for module in profile.modules.iter_mut() {
            module.sources.extend(module.listing.files.ids().map(|id| (id, "a\n\tb\n".repeat(9))));
            module.build = Some(Build::default());
            module.notes.push("a note".into());
        }
        for kernel in &mut profile.kernels {
            kernel.time_ns = Some(1000);
            kernel.sizes.push(Size { global: [64, 1, 1], local: Some([32, 1, 1]), launches: 1 });
            let mut launch = Launch::default();
            launch.counts = Some(kernel.clone());
            profile.timeline.push(launch);
        }
        profile.skipped.push(Skipped::new("gemm", 3, "no PTX"));
        for texts in [&mut profile.command, &mut profile.notes, &mut profile.devices] {
            texts.push("text".into());
        }
        profile.partial = seeds.len().is_multiple_of(2).then(|| "killed".into());
        seeds.push(stored(&profile));
    }
    Ok(seeds)
}
