//! `bbprof lower`, as far as it can be judged without a GPU.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bbprof_spirv_rw::Module;
use bbprof_tests::fixture;
use bbprof_tests::tools::{installed, libclc, output, ptxas, repository};
use spirv::{Op, OpenclStd100Op};

use crate::sandbox::Sandbox;

fn fixtures(folder: &str) -> BTreeSet<PathBuf> {
    let all = repository("fixtures").join(folder).read_dir().unwrap();
    all.map(|entry| entry.unwrap().path()).filter(|path| fixture::is_module(path)).collect()
}

/// `path` as `m.spv`, once for each of its `clang:` comments, with `more` flags.
fn builds(path: &Path, more: &str) -> Vec<Sandbox> {
    let source = std::fs::read_to_string(path).unwrap();
    let more = Vec::from_iter(more.split_whitespace());
    let build = |flags| Sandbox::with_module(path, &[flags, more.clone()].concat());
    fixture::builds(&source).into_iter().map(build).collect()
}

impl Sandbox {
    /// Lowers as `arguments` say, and returns the PTX once ptxas has accepted it.
    fn lower(&self, arguments: &str, libclc: &Path) -> String {
        let mut command = self.command(&format!("bbprof lower {arguments} -o m.ptx"));
        output(command.env("BBPROF_LIBCLC", libclc)).unwrap();
        ptxas(&self.path("m.ptx"), 90).unwrap();
        String::from_utf8(self.read("m.ptx")).unwrap()
    }
}

#[test]
fn families() {
    insta::glob!(repository("fixtures"), "lower/families/*", |path| {
        let ptx = builds(path, "")[0].lower("m.spv", Path::new("absent"));
        insta::assert_snapshot!(ptx.replace(repository("fixtures").to_str().unwrap(), "fixtures"));
    });
}

#[test]
fn every_fixture_is_accepted_by_ptxas_with_and_without_counters() {
    let Some(libclc) = libclc().unwrap() else { return };
    // The first is refused, and the others need linking.
    let others = ["addresses_32", "library", "library_user"];
    let headers = installed("python", "lib/python3.12/site-packages/pyopencl/cl").unwrap();
    for path in ["spirv", "bench", "kernels"].into_iter().flat_map(fixtures) {
        let (name, is_source) = (path.file_stem().unwrap(), path.extension().unwrap() == "cl");
        let more = match name == "pyopencl_headers" {
            true => format!("-fno-slp-vectorize -fgnu89-inline -I{}", headers.display()),
            false => String::new(),
        };
        let levels = if is_source { &["", "-O0 -g"][..] } else { &[""] };
        for level in levels.iter().filter(|_| !others.iter().any(|other| name == *other)) {
            eprintln!("{} {level}", path.display());
            let sandbox = &builds(&path, &format!("{level} {more}"))[0];
            sandbox.run("spv-instrument m.spv");
            for module in ["m.spv", "m.instrumented.spv"] {
                assert!(sandbox.lower(module, &libclc).contains(".entry"));
            }
        }
    }
}

#[test]
fn every_function_of_opencl_std_is_accepted_by_ptxas() {
    let Some(libclc) = libclc().unwrap() else { return };
    let mut lowered = BTreeSet::new();
    for path in fixtures("lower/cases") {
        for (at, sandbox) in builds(&path, "").iter().enumerate() {
            eprintln!("{}, build {at}", path.display());
            sandbox.lower("m.spv", &libclc);
            let bytes = sandbox.read("m.spv");
            let module = Module::parse(&bytes).unwrap();
            let calls = module.instructions().filter(|inst| inst.is(Op::ExtInst));
            lowered.extend(calls.map(|inst| inst.word(3)));
        }
    }
    let grammar = Vec::from_iter((0..1 << 16).filter_map(OpenclStd100Op::from_u32));
    let missing = Vec::from_iter(grammar.iter().filter(|&&op| !lowered.contains(&(op as u32))));
    assert!(grammar.len() > 150 && missing.is_empty(), "no case calls {missing:?}");
}

#[test]
fn what_has_no_translation_is_refused_by_name() {
    let event = "clk_event_t e = create_user_event(); set_user_event_status(e, CL_COMPLETE);";
    let vendor = "int __attribute__((overloadable)) intel_sub_group_shuffle(int, uint);
        *out = intel_sub_group_shuffle(*out, 1);";
    for (parameters, body, flags, name) in [
        ("read_only image2d_t in, ", "*out = read_imagei(in, (int2)0).x;", "", "images"),
        ("read_only pipe int in, ", "read_pipe(in, out);", "", "pipes"),
        ("", event, "", "device-side events"),
        ("", vendor, "--spirv-ext=+all", "SPV_INTEL_subgroups"),
        ("struct { int all[1100]; } in, ", "*out = in.all[*out];", "", "over 4096 bytes"),
        ("", "*out = 1;", "--target=spir", "32-bit addresses"),
        ("", "*out = elsewhere();", "", "elsewhere"),
    ] {
        let source =
            format!("int elsewhere(void); kernel void k({parameters}global int *out) {{ {body} }}");
        let flags = Vec::from_iter(flags.split_whitespace().chain(["-cl-std=CL2.0"]));
        Sandbox::with_kernel(&source, &flags)
            .refuses("bbprof lower m.spv", &["cannot lower", name, "help:"]);
    }
}

#[test]
fn a_kernel_is_lowered_although_its_neighbour_cannot_be() {
    let source = "kernel void plain(global int *out) { *out = 1; }
        kernel void picture(write_only image2d_t out) { write_imagei(out, (int2)0, (int4)1); }";
    let sandbox = Sandbox::with_kernel(source, &[]);
    sandbox.refuses("bbprof lower m.spv", &["images", "picture"]);
    let ptx = sandbox.lower("m.spv --kernel plain", Path::new("absent"));
    assert!(ptx.contains(".entry plain(") && !ptx.contains("picture"));
}

#[test]
fn kernels_keep_their_alignments_and_lose_names_that_ptx_forbids() {
    let names = ["A7", "function_name", "inlined_at", "__cuda_sm20_div_s64", "größe"];
    let kernel = |name| format!("kernel void {name}(global long *x, Wide by) {{ *x /= by.n; }}");
    let source = "typedef struct __attribute__((aligned(16))) { int n; } Wide;".to_owned()
        + &names.map(kernel).concat();
    let ptx = Sandbox::with_kernel(&source, &[]).lower("m.spv", Path::new("absent"));
    assert!(ptx.contains(".entry _$_A7(") && ptx.contains(".entry gr$c3$b6$c3$9fe("));
    assert_eq!(ptx.matches(".param .align 16 .b8").count(), names.len());
}

#[test]
fn bad_requests_name_their_cause() {
    let sandbox = Sandbox::with_kernel("kernel void k(global float *x) { *x = tan(*x); }", &[]);
    sandbox.write("notes.txt", "not a module");
    for (arguments, words) in [
        ("m.spv --kernel other", "no kernel \"other\""),
        ("m.spv --arch 60", "sm_70"),
        ("m.spv --spec-constant 7=u32:1", "no specialisation constant 7"),
        ("m.spv -o m.spv", "would be overwritten"),
        ("notes.txt", "SPIR-V"),
    ] {
        sandbox.refuses(&format!("bbprof lower {arguments}"), &[words]);
    }
    let mut command = sandbox.command("bbprof lower m.spv");
    sandbox.is_refused(command.env("BBPROF_LIBCLC", "notes.txt"), &["notes.txt is not libclc"]);
    builds(&repository("fixtures/spirv/library.cl"), "")[0]
        .refuses("bbprof lower m.spv", &["library", "spirv-link"]);
}
