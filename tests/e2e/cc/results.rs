//! Programs print what their serial builds print.

use bbprof_tests::loop_nests;
use bbprof_tests::tools::{optional, repository};

use crate::sandbox::Sandbox;

fn fixtures(family: &str) {
    let mut sandbox = Sandbox::new();
    let all = std::fs::read_dir(repository("fixtures/directives")).unwrap();
    let all = all.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names = Vec::from_iter(all.filter(|name| name.starts_with(family)));
    assert!(!names.is_empty());
    let has_intel = optional("intel").unwrap().is_some();
    for name in names {
        let files = format!("-O2 -w $F/directives/{name} $F/directives/library.c -lm");
        sandbox.script(&format!("bbprof cc {files} -o ours"));
        let mut expected = String::new();
        if !name.ends_with("_memory.c") {
            expected = sandbox.script(&format!("cc {files} -o serial; ./serial"));
            assert_eq!(
                sandbox.script("ACC_DEVICE_TYPE=host ./ours"),
                expected,
                "{name} on the host"
            );
        }
        for runtime in ["pocl"].into_iter().chain(has_intel.then_some("intel")) {
            sandbox.runtime = runtime;
            let printed = sandbox.script("OMP_TARGET_OFFLOAD=mandatory ./ours");
            assert_eq!(printed, expected, "{name} on {runtime}");
        }
    }
}

#[test]
fn openacc() {
    fixtures("acc_");
}

#[test]
fn openmp() {
    fixtures("omp_");
}

#[test]
fn the_host_has_at_most_one_level_of_threads() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "p.c",
        "#include <omp.h>\n#include <stdio.h>\nint main() {\nomp_set_nested(1);\n\
         for (int wanted = 0; wanted < 3; wanted++) {\nint threads = 0;\nomp_set_max_active_levels(wanted);\n\
         #pragma omp parallel num_threads(3) reduction(+: threads)\n\
         #pragma omp parallel num_threads(2) reduction(+: threads)\nthreads++;\n\
         printf(\"%d %d %d\\n\", omp_get_max_active_levels(), omp_get_nested(), threads);\n}\n}\n",
    );
    assert_eq!(sandbox.script("bbprof cc p.c --run"), "0 0 1\n1 0 3\n1 0 3\n");
}

/// `BBPROF_SEEDS` asks for more programs.
#[test]
fn random_loop_nests() {
    let (sandbox, mut mappings) = (Sandbox::new(), String::new());
    for seed in 0..std::env::var("BBPROF_SEEDS").map_or(4, |count| count.parse().unwrap()) {
        let program = loop_nests::program(seed, 10);
        sandbox.write("p.c", &program);
        let level = if seed % 4 == 3 { "-O0" } else { "-O2" };
        mappings += &sandbox.script(&format!("bbprof cc {level} --explain p.c -o ours 2>&1"));
        let expected = sandbox.script("cc -w -O1 p.c -o serial; ./serial");
        assert_eq!(sandbox.script("./ours"), expected, "seed {seed}:\n{program}");
    }
    for words in ["runs in order, since", "the first fastest", "is reduced by", "are one array"] {
        assert!(mappings.contains(words), "no nest has {words:?}");
    }
}
