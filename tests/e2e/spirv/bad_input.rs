//! Bad input gets its cause, a remedy and status 2, and changes no file.

use bbprof_tests::tools::system;

use crate::sandbox::Sandbox;

const LAUNCH: &str = "--global 16 --arg f32:2 f32[16] f32[16]";

fn with_saxpy() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("kernels/saxpy.cl", &[]);
    sandbox
}

#[test]
fn files_that_are_no_kernel_module_are_refused_by_every_program() {
    let sandbox = with_saxpy();
    let module = sandbox.read("m.spv");
    sandbox.run("spv-instrument m.spv");
    let (bitcode, counted) = (sandbox.read("m.bc"), sandbox.read("m.instrumented.spv"));
    let assembly = sandbox.spirv_tool("spirv-dis m.spv");
    let future = [&module[..4], &[0, 7, 1, 0], &module[8..]].concat();
    for (bytes, cause) in [
        (&b""[..], &["an empty file"][..]),
        (b"hello, world", &["not SPIR-V"]),
        (b"kernel void k() {}", &["source code", "llvm-spirv"]),
        (&bitcode, &["LLVM bitcode"]),
        (assembly.as_bytes(), &["assembly text", "spirv-as"]),
        (&module[..12], &["truncated"]),
        (&module[..module.len() / 2 + 1], &["truncated"]),
        (&module[..module.len() - 4], &["truncated"]),
        (&counted, &["already instrumented", "original"]),
        (&future, &["SPIR-V 1.7"]),
    ] {
        sandbox.write("bad.spv", bytes);
        for line in [
            "spv-instrument bad.spv",
            "bbprof inspect bad.spv",
            &format!("bbprof launch bad.spv {LAUNCH}"),
        ] {
            sandbox.refuses(line, &[cause, &["bad.spv", "help:"]].concat());
        }
    }
    sandbox.refuses("spv-instrument absent.spv", &["cannot read absent.spv"]);
}

#[test]
fn the_input_is_never_overwritten() {
    let sandbox = with_saxpy();
    std::os::unix::fs::symlink("m.spv", sandbox.path("link.spv")).unwrap();
    std::fs::hard_link(sandbox.path("m.spv"), sandbox.path("out.map.json")).unwrap();
    for line in [
        "spv-instrument m.spv -o ./m.spv",
        "spv-instrument m.spv -o link.spv",
        "spv-instrument m.spv -o out",
        &format!("bbprof launch m.spv {LAUNCH} -o m.spv"),
        &format!("bbprof launch m.spv {LAUNCH} --save 2=m.spv"),
    ] {
        sandbox.refuses(line, &["would be overwritten"]);
    }
    sandbox.refuses("spv-instrument m.spv -o absent/out.spv", &["cannot write absent/out.spv"]);
}

#[test]
fn arguments_that_do_not_fit_get_the_signature() {
    let sandbox = with_saxpy();
    let signature = "saxpy(f32, global f32[], global f32[])";
    for (options, cause) in [
        ("--arg f32:2 f32[16]", "takes 3 arguments, not 2"),
        ("--arg u32:2 f32[16] f32[16]", "argument 0 is a number of type u32"),
        ("--arg f32[1] f32[16] f32[16]", "argument 0 is a buffer"),
        ("--arg f32:2 f64[16] f32[16]", "argument 1 is a buffer of f64[16]"),
        ("--arg f32:2 f32[16] local:64", "argument 2 is local memory"),
        ("--arg f32:2 f32[16] f32[16] --save 0=a.npy", "argument 0 is no buffer"),
        ("--kernel daxpy", "there is no kernel \"daxpy\""),
    ] {
        sandbox.refuses(&format!("bbprof launch m.spv --global 16 {options}"), &[cause, signature]);
    }
    sandbox.refuses("bbprof launch m.spv --global 16 --arg u8:256", &["not a value of type u8"]);
    sandbox.refuses("bbprof launch m.spv --global 16 --arg f16:7e4", &["not a value of type f16"]);
    sandbox.refuses("bbprof launch m.spv --global 4,096", &["a comma separates dimensions"]);
    sandbox.refuses("bbprof launch m.spv --global 0", &["not a size"]);
    sandbox.refuses(&format!("bbprof launch m.spv {LAUNCH} --local 5"), &["divide --global"]);
    sandbox.refuses(
        &format!("bbprof launch m.spv {LAUNCH} --device abacus"),
        &["no device is called", "PoCL"],
    );
    sandbox.refuses(
        "bbprof launch m.spv --global 1000000000 --arg f32:2 f32[1] null",
        &["crashed", "large enough"],
    );
}

#[test]
fn a_failed_build_shows_the_driver_s_log() {
    let sandbox = Sandbox::new();
    sandbox.compile("kernels/library_user.cl", &[]);
    sandbox.refuses(
        "bbprof launch m.spv --global 1 --arg u32[1]",
        &["could not build", "log: ", "width", "help:"],
    );
    sandbox.compile("spirv/library.cl", &[]);
    sandbox.refuses("bbprof launch m.spv --global 1", &["it is a library"]);
}

#[test]
fn a_machine_without_a_runtime_is_told_how_to_get_one() {
    let sandbox = with_saxpy();
    std::fs::create_dir(sandbox.path("vendors")).unwrap();
    let mut launch = sandbox.command(&format!("bbprof launch m.spv {LAUNCH}"));
    launch.env("OCL_ICD_VENDORS", sandbox.path("vendors"));
    sandbox
        .is_refused(&mut launch, &["no device here loads SPIR-V", "no runtime", "install PoCL 7"]);
    let mut devices = sandbox.command("bbprof devices");
    let advice =
        bbprof_tests::tools::output(devices.env("OCL_ICD_VENDORS", sandbox.path("vendors")));
    assert!(advice.unwrap().contains("pocl-cpu=7.1"));
    assert!(sandbox.run("bbprof devices").contains("SPIR-V 1.0 to 1.4"));
}

#[test]
fn a_runtime_without_il_is_named() {
    let Some(oclgrind) = system("oclgrind").unwrap() else { return };
    let (sandbox, libraries) = (with_saxpy(), oclgrind.with_file_name("../lib/oclgrind"));
    sandbox.write("oclgrind.icd", libraries.join("liboclgrind-rt-icd.so").to_str().unwrap());
    let mut launch = sandbox.command(&format!("bbprof launch m.spv {LAUNCH}"));
    launch.env("OCL_ICD_VENDORS", sandbox.path("oclgrind.icd"));
    sandbox.is_refused(&mut launch, &["Oclgrind", "has no IL support", "install PoCL 7"]);
}
