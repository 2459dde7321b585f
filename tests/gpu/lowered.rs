//! SPIR-V that is lowered to PTX has the results and the counts that it has on a CPU.

use std::sync::Mutex;

use anyhow::Context;
use bbprof_pipeline::{Module, Options};
use bbprof_runtime::{Argument, Device, Grid};
use bbprof_tests::kit::{self, Build};
use bbprof_tests::lowered::{Case, Drafts, MODULE};
use bbprof_tests::tools::{compile, optional, repository, skipped};
use bbprof_tests::workloads::Workload;

use crate::setting::{bbprof, command, device, input, is_on_gpu, module, opencl_gpu};

const SIDE_BY_SIDE: usize = 6;
/// The cases that depend on who launches them.
const FOR_OPENCL: [&str; 8] = [
    "work_items",
    "groups-0",
    "memory-0",
    "printf-0",
    "atomics-0",
    "matmul-0",
    "reduce-0",
    "pyopencl",
];

/// The cases that `cargo test` leaves out, by the start of their names, and why. Naming one in
/// `BBPROF_CASES` runs it all the same.
const LEFT_OUT: [(&str, &str); 1] =
    [("enqueue", "it links CUDA's device runtime, which is machine code")];

/// `BBPROF_CASES` has the starts of names, with commas between them.
fn named_cases() -> Option<String> {
    std::env::var("BBPROF_CASES").ok()
}

/// Launches `case` on the device whose name has `device` in it.
fn check(case: &Case, device: &str, placement: &str) -> anyhow::Result<()> {
    let mut bbprof = command(bbprof());
    bbprof.env("BBPROF_LIBCLC", input("libclc.spv")).env("CUDA_HOME", kit::path("cuda"));
    case.launch(bbprof, device, &["--device", device, "--placement", placement])?;
    case.compare(device).context(placement.to_owned())
}

fn check_each(mut names: Vec<String>, check: impl Fn(&str) -> anyhow::Result<()> + Sync) {
    let only = named_cases().unwrap_or_default();
    names.retain(|name| only.split(',').any(|start| name.starts_with(start)));
    let (count, waiting, failures) = (names.len(), Mutex::new(names), Mutex::new(Vec::new()));
    let next = || waiting.lock().unwrap().pop();
    let work = || {
        while let Some(name) = next() {
            let failure = check(&name).err().map(|error| format!("{name}: {error:#}"));
            failures.lock().unwrap().extend(failure);
        }
    };
    std::thread::scope(|scope| (0..SIDE_BY_SIDE).for_each(|_| drop(scope.spawn(work))));
    let failures = failures.into_inner().unwrap();
    assert!(count > 0 && failures.is_empty(), "{}", failures.join("\n"));
}

/// Checks the kit's cases that are wanted.
fn check_kit(device: &str, is_wanted: impl Fn(&str) -> bool) {
    let names = kit::path("lowered").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let names = names.map(|name| name.into_string().unwrap()).filter(|name| is_wanted(name));
    check_each(names.collect(), |name| {
        check(&Case(kit::path("lowered").join(name)), device, "tuned")
    });
}

#[test]
fn every_case_on_cuda() {
    if is_on_gpu() {
        return check_kit("CUDA", |_| true);
    }
    let Some(_) = optional("intel").unwrap() else { return };
    let (drafts, folder) = (Drafts::new().unwrap(), tempfile::tempdir().unwrap());
    let mut names = Vec::from_iter(drafts.all.iter().map(|draft| draft.name.clone()));
    for (start, why) in LEFT_OUT.into_iter().filter(|_| named_cases().is_none()) {
        let left_out = Vec::from_iter(names.extract_if(.., |name| name.starts_with(start)));
        assert!(!left_out.is_empty(), "no case starts with {start}");
        skipped(&format!("{}: {why}", left_out.join(", ")));
    }
    check_each(names, |name| {
        let draft = drafts.all.iter().find(|draft| draft.name == name).unwrap();
        let case = draft.make(&bbprof(), folder.path())?;
        ["tuned", "every-block"]
            .into_iter()
            .try_for_each(|placement| check(&case, "CUDA", placement))
    });
}

#[test]
#[ignore = "needs NVIDIA's OpenCL"]
fn cases_on_opencl() {
    opencl_gpu();
    check_kit("OpenCL", |name| FOR_OPENCL.iter().any(|start| name.starts_with(start)));
}

fn work_items() -> Module {
    if is_on_gpu() {
        return module(&format!("lowered/work_items-0/{MODULE}"));
    }
    let (source, folder) =
        (repository("fixtures/lower/cases/work_items.cl"), tempfile::tempdir().unwrap());
    compile(&source, &["-cl-std=CL2.0"], &folder.path().join(MODULE)).unwrap();
    Module::parse(&std::fs::read(folder.path().join(MODULE)).unwrap()).unwrap()
}

fn check_offset(device: &Device, options: Option<Options>) {
    let (offset, global, local) = ([5, 70, 1 << 20], [6, 10, 4], [3, 5, 2]);
    let grid = Grid { global: global.into(), local: Some(local.into()) };
    let workload =
        Workload { name: "k", grid, arguments: vec![Argument::Buffer(vec![0; 320_000])] };
    let module = work_items();
    let mut session = device.open(&workload.arguments).unwrap();
    let build = Build::new(&mut *session, device, &module, &workload, options).unwrap();
    session.set_offset(offset);
    session.launch(build.handle, &workload.grid).unwrap();
    let out = session.read_argument(0).unwrap();
    let items: usize = global.iter().product();
    let value = |record: usize, item| {
        usize::from_le_bytes(out.as_chunks().0[3 * (record * items + item) + 1])
    };
    for item in 0..items {
        let place = [item % 6, item / 6 % 10, item / 60];
        for (d, at) in place.into_iter().enumerate() {
            let (size, group) = (global[d], local[d]);
            let expected = [
                offset[d] + at,
                size,
                offset[d],
                at % group,
                group,
                group,
                at / group,
                size / group,
            ];
            let found = std::array::from_fn(|query| value(2 + 8 * d + query, item));
            assert_eq!(found, expected, "item {item}, dimension {d}, on {device}");
        }
    }
}

#[test]
fn global_offsets() {
    check_offset(&device(), None);
    check_offset(&device(), Some(Options::default()));
}

#[test]
#[ignore = "needs NVIDIA's OpenCL"]
fn global_offsets_on_opencl() {
    check_offset(&opencl_gpu(), None);
    check_offset(&opencl_gpu(), Some(Options::default()));
}
