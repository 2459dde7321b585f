//! `ptx-instrument`, `extract`, `inspect` and `launch` on PTX, as far as they go without a GPU.

use bbprof_counters::{Delivery, Map, Site};
use bbprof_tests::ptx::generate;
use bbprof_tests::tools::{installed, nvcc, repository};

use crate::sandbox::Sandbox;

/// The message of `line`, which must be refused.
fn refusal(sandbox: &Sandbox, line: &str) -> String {
    let done = sandbox.command(line).env("CUDA_VISIBLE_DEVICES", "").output().unwrap();
    assert_eq!(done.status.code(), Some(2), "{done:?}");
    String::from_utf8(done.stderr).unwrap()
}

fn assemble(sandbox: &Sandbox, file: &str) {
    let ptxas = installed("cuda", "bin/ptxas").unwrap();
    sandbox.run(&format!("{} -arch=sm_90 {file}", ptxas.display()));
}

#[test]
fn ptx_instrument_writes_a_module_and_its_map() {
    let sandbox = Sandbox::new();
    std::fs::copy(repository("fixtures/ptx/runs/shared_callee.ptx"), sandbox.path("IN.PTX"))
        .unwrap();
    sandbox.run("ptx-instrument IN.PTX --detail warps --max-registers twice=40 --max-registers 64");
    assemble(&sandbox, "IN.instrumented.ptx");
    let text = String::from_utf8(sandbox.read("IN.instrumented.ptx")).unwrap();
    let caps: Vec<&str> = text.lines().filter(|line| line.starts_with(".maxnreg")).collect();
    assert_eq!(caps, [".maxnreg 64", ".maxnreg 40"]);
    let map = Map::from_json(&sandbox.read("IN.instrumented.ptx.map.json")).unwrap();
    let Delivery::Variable { name } = &map.delivery else { panic!("{:?}", map.delivery) };
    assert!(text.contains(&format!("{name}[{}];", map.counter_bytes)));
    assert!(
        map.layout
            .functions
            .iter()
            .all(|rows| rows.sites.iter().any(|site| matches!(site, Site::Warp(_))))
    );

    assert!(
        refusal(&sandbox, "ptx-instrument IN.instrumented.ptx").contains("already instrumented")
    );
    assert!(refusal(&sandbox, "ptx-instrument IN.PTX -o IN.PTX").contains("would be overwritten"));
    assert!(
        refusal(&sandbox, "ptx-instrument IN.PTX --max-registers x=32").contains("no kernel \"x\"")
    );
}

#[test]
fn a_syntax_error_points_at_its_place_and_leaves_no_output() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.ptx", ".version 8.0\n.target sm_90\n.entry k() {\n\tmov.u32 a, b ret;\n}");
    assert_eq!(
        refusal(&sandbox, "ptx-instrument bad.ptx"),
        "error: bad.ptx: syntax error at line 4, column 15: expected `,` or `;` before this\n  \
         found: mov.u32 a, b ret;\n                      ^\n"
    );
    assert!(!sandbox.path("bad.instrumented.ptx").exists());
}

#[test]
fn random_programs_assemble() {
    let sandbox = Sandbox::new();
    for seed in 0..12 {
        sandbox.write("m.ptx", generate::random(seed));
        sandbox.run(
            [
                "ptx-instrument m.ptx",
                "ptx-instrument m.ptx --detail warps",
                "ptx-instrument m.ptx --placement every-block",
            ][seed as usize % 3],
        );
        assemble(&sandbox, "m.instrumented.ptx");
    }
}

#[test]
fn an_executable_gives_up_its_modules() {
    let sandbox = Sandbox::new();
    let targets =
        "-gencode=arch=compute_75,code=compute_75 -gencode=arch=compute_90,code=compute_90";
    nvcc("cuda/saxpy.cu", targets, &sandbox.path("app")).unwrap();
    sandbox.compile("kernels/saxpy.cl", &[]);
    let spirv = sandbox.read("m.spv");
    sandbox.write(
        "app",
        [&sandbox.read("app"), &b"odd"[..], &spirv, b"\x01\0\x01\0 and more"].concat(),
    );

    let listed = sandbox.run("bbprof extract app -o out");
    let mut kinds: Vec<&str> =
        listed.lines().map(|path| path.splitn(3, '.').last().unwrap()).collect();
    kinds.sort_unstable();
    assert_eq!(kinds, ["sm_75.ptx", "sm_90.ptx", "spv"]);
    assert_eq!(sandbox.read("out/app.3.spv"), spirv);
    assemble(&sandbox, listed.lines().next().unwrap());

    let inspected = sandbox.run("bbprof inspect app");
    assert_eq!(
        inspected.matches("kernel saxpy(f32, pointer or u64, pointer or u64, u32)").count(),
        2
    );
    assert!(inspected.contains("SPIR-V module"));
    let message =
        refusal(&sandbox, "bbprof launch app --global 64 --arg f32:1 f32[64] f32[64] u32:64");
    assert!(
        message.contains("no device here loads PTX") && message.contains("NVIDIA"),
        "{message}"
    );
}

#[test]
fn without_ptx_the_message_names_the_flag_that_keeps_it() {
    let sandbox = Sandbox::new();
    nvcc("cuda/saxpy.cu", "-c -gencode=arch=compute_89,code=sm_89", &sandbox.path("app.o"))
        .unwrap();
    for line in
        ["bbprof extract app.o -o out", "bbprof inspect app.o", "bbprof launch app.o --global 1"]
    {
        assert!(refusal(&sandbox, line).contains("-gencode arch=compute_89,code=compute_89"));
    }
    assert!(!sandbox.path("out").exists());
    let source = repository("fixtures/cuda/saxpy.cu");
    assert!(
        refusal(&sandbox, &format!("bbprof inspect {}", source.display())).contains("nvcc -ptx")
    );
    assert!(refusal(&sandbox, "bbprof inspect /bin/sh").contains("has neither inside"));
}
