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
fn draws_have_the_invocations_of_arithmetic() {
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
}

/// The driver takes a while for each, so they are shared out among processes.
#[test]
#[ignore = "needs a GPU"]
fn random_shaders_count_as_on_lavapipe() {
    const EACH: u64 = 20;
    gpu();
    let on_cpu: Opcodes =
        serde_json::from_str(&kit::text("vulkan/lavapipe.json").unwrap()).unwrap();
    let check = |first| {
        RandomShaders::new(first..first + EACH)
            .check(|| Ok(in_folder(bbprof())), &["./compute"])
            .unwrap()
    };
    let firsts = RandomShaders::FOR_GPU.step_by(EACH as usize);
    let workers = Vec::from_iter(firsts.map(|first| std::thread::spawn(move || check(first))));
    assert_eq!(Opcodes::from_iter(workers.into_iter().flat_map(|own| own.join().unwrap())), on_cpu);
}
