//! Shaders through NVIDIA's Vulkan. The kit's `vulkan/` has what lavapipe counted for them.

use std::process::Command;

use bbprof_tests::kit;
use bbprof_tests::tools::output;
use bbprof_tests::vulkan::{DRAWS, Opcodes, RandomShaders, check_draw};

use crate::setting::{bbprof, gpu};

fn in_folder(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(kit::path("vulkan")).env("LD_LIBRARY_PATH", kit::library_path());
    command
}

#[test]
#[ignore = "needs a GPU"]
fn random_shaders_and_draws_count_as_on_lavapipe() {
    gpu();
    assert!(output(in_folder(bbprof()).arg("devices")).unwrap().contains("(Vulkan"));
    for draw in DRAWS {
        let plain = output(in_folder("./draw").args(draw.0.split(' '))).unwrap();
        let mut command = in_folder(bbprof());
        assert_eq!(
            output(command.args(["run", "--", "./draw"]).args(draw.0.split(' '))).unwrap(),
            plain
        );
        let report = output(in_folder(bbprof()).args(["report", "--format", "json"])).unwrap();
        check_draw(draw, &serde_json::from_str(&report).unwrap()).unwrap();
    }
    let on_cpu: Opcodes =
        serde_json::from_str(&kit::text("vulkan/lavapipe.json").unwrap()).unwrap();
    let shaders = RandomShaders::new(RandomShaders::FOR_GPU);
    assert_eq!(shaders.check(|| Ok(in_folder(bbprof())), &["./compute"]).unwrap(), on_cpu);
}
