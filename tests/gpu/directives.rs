//! The programs of `bbprof cc`, through NVIDIA's OpenCL.

use std::process::Command;

use bbprof_tests::kit;
use bbprof_tests::tools::output;
use serde_json::Value;

use crate::setting::{bbprof, opencl_gpu};

fn on_gpu(command: &mut Command) -> String {
    output(command.env("OMP_TARGET_OFFLOAD", "mandatory").env("ACC_DEVICE_TYPE", "gpu")).unwrap()
}

#[test]
#[ignore = "needs a GPU"]
fn programs_give_their_serial_results() {
    opencl_gpu();
    let all = std::fs::read_dir(kit::path("cc")).unwrap().map(|entry| entry.unwrap().path());
    let programs = Vec::from_iter(all.filter(|path| {
        let name = path.file_name().unwrap().to_str().unwrap();
        ["acc_", "omp_"].iter().any(|start| name.starts_with(start)) && !name.contains('.')
    }));
    assert!(programs.len() >= 9);
    for program in programs {
        let serial = program.with_extension("serial");
        let expected = serial.exists().then(|| output(&mut Command::new(serial)).unwrap());
        assert_eq!(
            on_gpu(&mut Command::new(&program)),
            expected.unwrap_or_default(),
            "{program:?}"
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_advised_metadirective_offloads_only_what_is_large() {
    opencl_gpu();
    // One size is on either side of the condition. Each step is a launch.
    for (name, sizes, launches) in [
        ("nearest", ["4106", "4107"], 8),
        ("thermal", ["100", "7576"], 20),
        ("diffusion", ["100", "3015"], 10),
    ] {
        let (folder, program) =
            (tempfile::tempdir().unwrap(), kit::path(&format!("cc/{name}_advised")));
        let bbprof =
            |words: &[&str]| on_gpu(Command::new(bbprof()).args(words).current_dir(&folder));
        bbprof(&["run", "--", program.to_str().unwrap(), sizes[0], sizes[1]]);
        let report: Value = serde_json::from_str(&bbprof(&["report", "--format", "json"])).unwrap();
        let region = &report["regions"][0];
        assert!(
            region["launches"] == launches && region["useful"]["instructions"] != Value::Null,
            "{region}"
        );
    }
}
