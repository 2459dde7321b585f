//! Each file in `fixtures/spirv` is one shape of module. Comments at its top give `clang:` flags,
//! `launch:` arguments, and whether the snapshot is to `show: helpers`.

use std::path::Path;

use bbprof_tests::fixture;
use bbprof_tests::tools::repository;
use similar::TextDiff;

use crate::sandbox::Sandbox;

fn setting<'a>(source: &'a str, name: &'a str) -> Option<&'a str> {
    fixture::settings(source, name).next()
}

/// Builds `path` as `m.spv`, with `more` flags for clang.
fn build(path: &Path, more: &[&str]) -> (Sandbox, String) {
    let source = std::fs::read_to_string(path).unwrap();
    (Sandbox::with_module(path, &[&fixture::builds(&source)[0], more].concat()), source)
}

fn fixtures() -> impl Iterator<Item = std::path::PathBuf> {
    std::fs::read_dir(repository("fixtures/spirv")).unwrap().map(|entry| entry.unwrap().path())
}

#[test]
fn transformations() {
    insta::glob!(repository("fixtures"), "spirv/*", |path| {
        let (sandbox, source) = build(path, &[]);
        sandbox.run("spv-instrument m.spv");
        let [before, after] = ["m.spv", "m.instrumented.spv"].map(|name| {
            let text = sandbox.spirv_tool(&format!("spirv-dis --no-header --no-indent {name}"));
            let is_helper = |text: &str| text.trim_start().starts_with("%bbprof_");
            let parts = text.split_inclusive("OpFunctionEnd\n");
            parts
                .filter(|part| !is_helper(part) || setting(&source, "show:").is_some())
                .collect::<String>()
        });
        let diff = TextDiff::from_lines(&before, &after);
        insta::assert_snapshot!(diff.unified_diff().context_radius(usize::MAX / 4).to_string());
    });
}

#[test]
fn every_output_is_valid() {
    let choices = [
        "",
        "--placement every-block",
        "--features none",
        "--features atomics64,subgroups --local-memory 0",
        "--library",
    ];
    let builds: [&[&str]; 4] = [
        &[],
        &["-O0", "-g"],
        &["-gline-tables-only", "--spirv-max-version=1.1"],
        &["-gline-tables-only", "--spirv-debug-info-version=nonsemantic-shader-100"],
    ];
    for path in fixtures() {
        let is_source = path.extension().unwrap() == "cl";
        for (flags, choices) in builds.iter().zip([&choices[..], &[""], &[""], &[""]]) {
            if is_source || flags.is_empty() {
                let (sandbox, _) = build(&path, flags);
                for choice in choices {
                    eprintln!("{} {flags:?} {choice}", path.display());
                    sandbox.run(&format!("spv-instrument m.spv {choice}"));
                    sandbox.validate("m.instrumented.spv");
                }
            }
        }
    }
}

#[test]
fn results_are_unchanged_and_placements_agree() {
    for path in fixtures() {
        let (sandbox, source) = build(&path, &[]);
        if let Some(arguments) = setting(&source, "launch:") {
            eprintln!("{}", path.display());
            assert_eq!(sandbox.launch_three_ways(arguments, 0).kernels[0].work_items, 64);
        }
    }
}

#[test]
fn by_default_no_capability_is_added() {
    for path in fixtures() {
        let (sandbox, _) = build(&path, &[]);
        sandbox.run("spv-instrument m.spv");
        let [before, after] = ["m.spv", "m.instrumented.spv"].map(|name| {
            let text = sandbox.spirv_tool(&format!("spirv-dis --no-indent {name}"));
            let needs =
                |line: &&str| line.starts_with("OpCapability") || line.starts_with("OpExtension");
            // Every 64-bit device has 64-bit integers, since they are its size_t.
            let given = |line: &&str| *line == "OpCapability Int64" && text.contains("Physical64");
            Vec::from_iter(text.lines().filter(needs).filter(|line| !given(line)).map(String::from))
        });
        assert_eq!(before, after, "{}", path.display());
    }
}

#[test]
fn a_barrier_is_added_only_where_all_work_items_arrive() {
    let barriers = |body: &str, flags: &[&str]| {
        let source = format!(
            "#define MEET barrier(CLK_GLOBAL_MEM_FENCE)
            __attribute__((noinline)) static void meet(int n) {{ for (int k = 0; k < n; k++) MEET; }}
            void unseen(void);
            kernel void k(global volatile int *out, int n) {{
                int i = get_local_id(0), group = get_group_id(0);
                if (i % 3) out[i] = 1;
                {body}
            }}"
        );
        let sandbox = Sandbox::with_kernel(&source, flags);
        sandbox.run("spv-instrument m.spv");
        let count = |name| {
            sandbox.spirv_tool(&format!("spirv-dis {name}")).matches("OpControlBarrier").count()
        };
        count("m.instrumented.spv") - count("m.spv")
    };
    for (body, added) in [
        ("if (i > n) return; out[0] = 2;", 1),
        ("MEET; if (i > n) return; out[0] = 2;", 1),
        ("if (group > n) return; MEET;", 1),
        ("for (int k = 0; k < n; k++) { if (i < k) out[i] = k; MEET; }", 1),
        ("meet(n + group);", 1),
        ("if (i > n) return; MEET;", 0),
        ("meet(i);", 0),
        ("if (i > n) meet(n);", 0),
        ("int k = 0; while (out[i + k]) k++; if (k > n) return; MEET;", 0),
        ("int late = 0; if (i > n) { out[1] = 0; late = 1; } meet(late);", 0),
        ("if (atomic_inc(out) > n) return; MEET;", 0),
        ("unseen();", 0),
    ] {
        for level in ["-O0", "-O2"] {
            assert_eq!(barriers(body, &[level]), added, "{body} {level}");
        }
    }
}
