//! `bbprof launch` on SPIR-V.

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
