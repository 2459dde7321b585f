//! Code that others wrote.

use bbprof_counters::Map;
use bbprof_spirv_rw::Module;
use bbprof_tests::tools::{installed, libclc};

use crate::sandbox::Sandbox;

#[test]
fn libclc_round_trips_and_instruments_whole() {
    let Some(path) = libclc().unwrap() else { return };
    for path in [path.with_file_name("spirv-mesa3d-.spv"), path] {
        let (bytes, sandbox) = (std::fs::read(path).unwrap(), Sandbox::new());
        assert!(bytes.len() > 2_500_000 && Module::parse(&bytes).unwrap().to_bytes() == bytes);
        sandbox.write("m.spv", bytes);
        let text = sandbox.spirv_tool("spirv-dis m.spv");
        let defined = text.split("OpFunctionEnd").filter(|body| body.contains("OpLabel")).count();
        for placement in ["tuned", "every-block"] {
            sandbox.run(&format!("spv-instrument m.spv -o out.spv --placement {placement}"));
            sandbox.spirv_tool("spirv-val out.spv");
            let map = Map::from_json(&sandbox.read("out.spv.map.json")).unwrap();
            assert_eq!(map.listing.functions.len(), defined);
            assert!(map.listing.functions.iter().all(|function| function.uncounted.is_none()));
            assert!(map.layout.functions.iter().all(|function| function.rows > 0));
        }
    }
}

#[test]
fn pyopencl_s_bessel_and_random123_are_profiled() {
    let headers = installed("python", "lib/python3.12/site-packages/pyopencl/cl").unwrap();
    for level in ["-O2", "-O0"] {
        let sandbox = Sandbox::new();
        // The vectoriser makes 4-bit integers, which llvm-spirv does not take.
        let flags =
            [level, "-fno-slp-vectorize", "-fgnu89-inline", "-I", headers.to_str().unwrap()];
        sandbox.compile("kernels/pyopencl_headers.cl", &flags);
        for (kernel, buffer) in [("bessel", "f64[128]"), ("random123", "u64[128]")] {
            let arguments = format!("--kernel {kernel} --global 128 --local 32 --arg {buffer}");
            let profile = sandbox.launch_three_ways(&arguments, 0);
            let blocks =
                profile.kernels[0].functions.iter().flat_map(|counts| counts.blocks.iter());
            assert!(blocks.filter(|&&count| count > 0).count() > 20);
            assert!(sandbox.saved(256).iter().any(|&word| word != 0));
        }
    }
}
