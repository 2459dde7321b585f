//! `bbprof launch` on SPIR-V.

use bbprof_tests::tools::{compile, installed, repository};

use crate::sandbox::Sandbox;

#[test]
fn saxpy_has_the_counts_of_its_arithmetic() {
    let sandbox = Sandbox::new();
    sandbox.compile("kernels/saxpy.cl", &[]);
    sandbox.run("bbprof launch m.spv --global 4096 --arg f32:2 f32[4096]:iota f32[4096]:1");
    let kernel = &sandbox.report()["kernels"][0];
    assert_eq!(kernel["name"], "saxpy");
    assert_eq!((&kernel["launches"], &kernel["work_items"]), (&1.into(), &4096.into()));
    assert_eq!(kernel["opcodes"]["OpLoad"], 3 * 4096);
    assert_eq!(kernel["flops"]["f32"], 2 * 4096);
    assert_eq!(kernel["bytes"]["global"]["read"], 8 * 4096);
    assert_eq!(kernel["bytes"]["global"]["written"], 4 * 4096);
    assert_eq!(sandbox.profile().kernels[0].sizes[0].global, [4096, 1, 1]);
}

#[test]
fn the_bundled_kernel_takes_as_many_trips_as_collatz_says() {
    let sandbox = Sandbox::new();
    sandbox.write("m.spv", std::fs::read(repository("examples/collatz.spv")).unwrap());
    sandbox.run("bbprof launch m.spv --global 1000 --arg u32[1000]");
    let next = |&n: &u64| (n != 1).then(|| if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
    let steps: usize = (1..=1000).map(|n| std::iter::successors(Some(n), next).count() - 1).sum();
    assert_eq!(sandbox.report()["kernels"][0]["opcodes"]["OpIMul"], steps);
}

#[test]
fn numpy_files_of_each_type_order_and_shape_reach_the_kernel_in_row_major_order() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", "kernel void k(global uchar *data) {}");
    compile(&sandbox.path("k.cl"), &[], &sandbox.path("m.spv")).unwrap();
    sandbox.write("check.py", NUMPY_CHECK);
    let python = installed("python", "bin/python").unwrap();
    let line = format!("{} check.py {}", python.display(), env!("CARGO_BIN_EXE_bbprof"));
    assert_eq!(sandbox.run(&line), "ok\n");
    for (file, cause) in [
        ("text.npy", "cannot hold the type"),
        ("empty.npy", "the array is empty"),
        ("cut.npy", "truncated"),
        ("records.npy", "cannot hold the type of records"),
        ("nested.npy", "cannot hold the type"),
        ("vast.npy", "truncated"),
        ("several.npz", "not a .npy file"),
    ] {
        sandbox.refuses(&format!("bbprof launch m.spv --global 1 --arg @{file}"), &[file, cause]);
    }
}

const NUMPY_CHECK: &str = r#"
import subprocess, sys, numpy as np
def passed(*spec):
    launch = [sys.argv[1], "launch", "-", "--global", "1x1", "--save", "0=out file.npy", "--arg"]
    subprocess.run([*launch, *spec], check=True, stdin=open("m.spv"), capture_output=True)
    return np.load("out file.npy")
base = np.arange(24).reshape(2, 3, 4)
arrays = [base.astype(t) for t in "? u1 i1 <u2 >i2 >u4 i4 u8 >i8 f2 >f4 f8".split()]
for array in [*arrays, np.asfortranarray(base, "f4"), np.asfortranarray(base, ">u2"), np.float32(7)]:
    np.save("in file.npy", array)
    out = passed("@in file.npy")
    assert out.shape == array.shape and out.itemsize == array.itemsize and (out == array).all(), array
np.save("in file.npy", np.asfortranarray(base * (1 + 2j), "c8"))
assert (passed("@in file.npy") == np.stack([base, 2 * base], -1)).all()
assert (passed("f16[2x3x4]:iota") == base).all() and (passed("i8[2]:-3") == -3).all()
random = passed("f32[1000]:random")
assert (random == passed("f32[1000]:random")).all() and 0 <= random.min() < 0.1 < 0.9 < random.max() < 1
np.save("text.npy", ["a"]); np.save("empty.npy", []); np.savez("several.npz", base)
open("cut.npy", "wb").write(open("in file.npy", "rb").read()[:-1])
np.save("records.npy", np.zeros(2, "u4,f4"))
def by_hand(name, descr, shape):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}".encode()
    open(name, "wb").write(b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header + b"\7\0")
by_hand("nested.npy", "[" * 40 + "]" * 40, (1,)); by_hand("vast.npy", "'<u2'", (1 << 32,) * 3)
by_hand("python2.npy", "'=u2'", "(1L,)")
assert passed("@python2.npy") == 7
for version in (2, 3):
    with open("in file.npy", "wb") as file: np.lib.format.write_array(file, base, (version, 0))
    assert (passed("@in file.npy") == base).all()
print("ok")
"#;

#[test]
fn vectors_and_structures_are_passed_by_value() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.cl",
        "typedef struct { char small; int large; } Pair;
        __attribute__((reqd_work_group_size(2, 2, 1)))
        kernel void k(global int *out, int3 v, Pair p) { *out = v.x + v.z * p.large + p.small; }",
    );
    compile(&sandbox.path("k.cl"), &[], &sandbox.path("m.spv")).unwrap();
    sandbox.run("bbprof launch m.spv --global 2x2 --arg i32[1] i32:1,2,-3 i32:4,50 --save 0=o.npy");
    assert!(sandbox.read("o.npy").ends_with(&(1i32 - 3 * 50 + 4).to_le_bytes()));
    assert!(sandbox.run("bbprof inspect m.spv").contains("k(global u32[], u32x3, 8 bytes)"));
    sandbox.refuses("bbprof launch m.spv --global 4 --local 4", &["requires groups of [2, 2, 1]"]);
}
