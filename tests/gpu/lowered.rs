//! SPIR-V that is lowered to PTX has the results and the counts that it has on a CPU.

use std::process::Command;
use std::sync::Mutex;

use bbprof_pipeline::Options;
use bbprof_runtime::{Argument, Device, Grid};
use bbprof_tests::kit::{self, Build};
use bbprof_tests::lowered::{Case, MODULE};
use bbprof_tests::workloads::Workload;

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

/// Runs the cases that are wanted on the device whose name has `device` in it.
#[allow(clippy::print_stdout, reason = "the tally is for who runs it")]
fn check(device: &str, is_wanted: impl Fn(&str) -> bool) {
    let names = kit::path("lowered").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let only = std::env::var("BBPROF_CASES").unwrap_or_default();
    let mut names = Vec::from_iter(names.map(|name| name.into_string().unwrap()));
    names.retain(|name| is_wanted(name) && only.split(',').any(|start| name.starts_with(start)));
    let (count, waiting, failures) = (names.len(), Mutex::new(names), Mutex::new(Vec::new()));
    let next = || waiting.lock().unwrap().pop();
    let work = || {
        while let Some(name) = next() {
            let case = Case(kit::path("lowered").join(&name));
            let mut bbprof = Command::new(kit::path("bbprof"));
            bbprof
                .env("BBPROF_LIBCLC", kit::path("libclc.spv"))
                .env("CUDA_HOME", kit::path("cuda"));
            let done = case.launch(bbprof, device, device).and_then(|()| case.compare(device));
            failures.lock().unwrap().extend(done.err().map(|error| format!("{name}: {error:#}")));
        }
    };
    std::thread::scope(|scope| (0..SIDE_BY_SIDE).for_each(|_| drop(scope.spawn(work))));
    let failures = failures.into_inner().unwrap();
    println!("{} of {count} cases agree on {device}", count - failures.len());
    assert!(count > 0 && failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_case_on_cuda() {
    let Some(_) = kit::gpu() else { return };
    check("CUDA", |_| true);
}

#[test]
fn cases_on_opencl() {
    let Some(_) = kit::opencl_gpu() else { return };
    check("OpenCL", |name| FOR_OPENCL.iter().any(|start| name.starts_with(start)));
}

fn check_offset(device: &Device, options: Option<Options>) {
    let (offset, global, local) = ([5, 70, 1 << 20], [6, 10, 4], [3, 5, 2]);
    let grid = Grid { global: global.into(), local: Some(local.into()) };
    let workload =
        Workload { name: "k", grid, arguments: vec![Argument::Buffer(vec![0; 320_000])] };
    let module = kit::module(&format!("lowered/work_items-0/{MODULE}")).unwrap();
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
    for device in [kit::gpu(), kit::opencl_gpu()].iter().flatten() {
        check_offset(device, None);
        check_offset(device, Some(Options::default()));
    }
}
