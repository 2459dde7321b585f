//! Flops and bytes of four well-known kernels in both IRs, against arithmetic and against Oclgrind.

use bbprof_tests::tools::{self, repository};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::tracer::trace;

struct Case {
    name: &'static str,
    folder: &'static str,
    global: [u64; 2],
    local: [u64; 2],
    /// As `bbprof launch` takes them.
    arguments: &'static str,
    flops: u64,
    /// Floats of global memory.
    read: u64,
    written: u64,
}

const N: u64 = 48;
const NEIGHBOURS: u64 = 4 * N * (N - 1);

const CASES: [Case; 4] = [
    Case {
        name: "saxpy",
        folder: "kernels",
        global: [1024, 1],
        local: [256, 1],
        arguments: "f32:2 f32[1024] f32[1024]",
        flops: 2 * 1024,
        read: 2 * 1024,
        written: 1024,
    },
    // Each work-item loads one element of each of two tiles, for every 16 columns.
    Case {
        name: "matmul",
        folder: "bench",
        global: [N, N],
        local: [16, 16],
        arguments: "f32[2304] f32[2304] f32[2304] i32:48",
        flops: 2 * N * N * N,
        read: 2 * N * N * (N / 16),
        written: N * N,
    },
    // The launch overhangs the grid. A cell adds each of its neighbours, and multiplies once.
    Case {
        name: "stencil",
        folder: "bench",
        global: [64, 64],
        local: [16, 16],
        arguments: "f32[2304] f32[2304] i32:48 i32:48",
        flops: NEIGHBOURS + N * N,
        read: NEIGHBOURS + N * N,
        written: N * N,
    },
    Case {
        name: "reduce",
        folder: "bench",
        global: [1024, 1],
        local: [256, 1],
        arguments: "f32[1000] f32[4] i32:1000",
        flops: 4 * 255,
        read: 1000,
        written: 4,
    },
];

impl Case {
    fn fixture(&self) -> String {
        format!("{}/{}.cl", self.folder, self.name)
    }

    fn report(&self, sandbox: &Sandbox) -> Value {
        let Self { global: [x, y], local: [width, height], arguments, .. } = self;
        sandbox.compile(&self.fixture(), &[]);
        sandbox.run(&format!(
            "bbprof launch m.spv --global {x},{y} --local {width},{height} --arg {arguments}"
        ));
        sandbox.report()["kernels"][0].take()
    }

    fn check(&self, kernel: &Value) {
        let flops = json!({"f16": 0, "f32": self.flops, "f64": 0});
        assert_eq!(kernel["flops"], flops, "{}", self.name);
        let bytes = json!({"read": 4 * self.read, "written": 4 * self.written});
        assert_eq!(kernel["bytes"]["global"], bytes, "{}", self.name);
    }

    /// The same launch, as `oclgrind-kernel` takes it.
    fn simulation(&self) -> String {
        let Self { name, global: [x, y], local: [width, height], .. } = self;
        let arguments = self.arguments.split(' ').map(|spec| match spec.split_once(':') {
            Some((kind, value)) => {
                format!("<size=4 {}> {value}\n", if kind == "f32" { "float" } else { "int" })
            }
            None => {
                let floats: u64 = spec["f32[".len()..spec.len() - 1].parse().unwrap();
                format!("<size={} fill=0 float>\n", 4 * floats)
            }
        });
        format!("k.cl\n{name}\n{x} {y} 1\n{width} {height} 1\n{}", arguments.collect::<String>())
    }
}

#[test]
fn flops_and_global_bytes_of_spirv_equal_the_arithmetic() {
    CASES.iter().for_each(|case| case.check(&case.report(&Sandbox::new())));
}

#[test]
fn flops_and_global_bytes_of_ptx_equal_the_arithmetic() {
    let sandbox = Sandbox::new();
    let nvcc = tools::installed("cuda", "nvidia/cu13/bin/nvcc").unwrap();
    let [saxpy, others] = ["cuda/saxpy.cu", "bench/nine.cu"].map(|fixture| {
        let mut command = std::process::Command::new(&nvcc);
        command.args(["-ptx", "-arch=sm_90", "-o"]).arg(sandbox.path("m.ptx"));
        tools::output(command.arg(repository("fixtures").join(fixture))).unwrap();
        let module = bbprof_ptx_rw::Module::parse(&sandbox.read("m.ptx")).unwrap();
        bbprof_ptx_rw::describe(&module).unwrap()
    });
    for case in CASES {
        let specs = case.arguments.split(' ').enumerate();
        let integers = specs.filter_map(|(at, spec)| Some((at, spec.strip_prefix("i32:")?)));
        let integers = integers.map(|(at, value)| (at, value.parse().unwrap())).collect();
        // CUDA's saxpy takes its length too.
        let (listing, integers) =
            if case.name == "saxpy" { (&saxpy, vec![(3, 1024)]) } else { (&others, integers) };
        let profile = trace(listing.clone(), case.name, case.global, case.local, &integers);
        let report: Value = serde_json::from_str(&bbprof_report::json(&profile)).unwrap();
        case.check(&report["kernels"][0]);
    }
}

#[test]
fn global_and_local_bytes_equal_oclgrinds() {
    if tools::system("oclgrind-kernel").unwrap().is_none() {
        return;
    }
    for case in CASES {
        let sandbox = Sandbox::new();
        let ours = &case.report(&sandbox)["bytes"];
        sandbox.write("k.cl", std::fs::read(repository("fixtures").join(case.fixture())).unwrap());
        sandbox.write("k.sim", case.simulation());
        let counts = sandbox.run("oclgrind-kernel --inst-counts k.sim").replace(',', "");
        for space in ["global", "local"] {
            for (opcode, way) in [("load", "read"), ("store", "written")] {
                let row = counts.split_once(&format!("- {opcode} {space} ("));
                let theirs = row.map(|(_, rest)| rest.split(' ').next().unwrap().parse().unwrap());
                assert_eq!(ours[space][way].as_u64(), theirs, "{} {opcode} {space}", case.name);
            }
        }
    }
}
