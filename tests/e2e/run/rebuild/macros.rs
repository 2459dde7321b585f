//! The language version, and what the driver's compiler defines.

use bbprof_counters::SkipCode;

use super::{Values, kernel};

/// Lines that set word `at` to 1 if `condition` holds, and to 2 if not.
fn test_of(at: usize, condition: &str) -> String {
    format!("#if {condition}\nout[{at}] = 1;\n#else\nout[{at}] = 2;\n#endif\n")
}

#[test]
fn the_language_and_its_features_are_the_drivers() {
    let body = format!("out[0] = __OPENCL_C_VERSION__;\n{}", test_of(1, "defined __opencl_c_fp64"));
    for values in Values::on_both() {
        values.write("k.cl", kernel("", &body));
        values.gives(&["k.cl", ""], if values.is_pocl() { &[300, 1] } else { &[120, 2] });
        let (other, expected) =
            if values.is_pocl() { ("1.2", [120, 2]) } else { ("3.0", [300, 1]) };
        values.gives(&["k.cl", &format!("-cl-std=CL{other}")], &expected);
    }
}

#[test]
fn each_condition_goes_the_way_that_it_does_in_the_driver() {
    let conditions = [
        "defined(__x86_64__) || defined(__aarch64__)",
        "defined __SPIR__",
        "BITS == 64",
        "JOIN(POCL_DEVICE_, ADDRESS_BITS)",
        "defined(__NV_CL_C_VERSION) || defined(cl_amd_fp64)",
        "defined sqrt",
        "__has_attribute(always_inline)",
    ];
    let mut body: String = conditions.iter().enumerate().map(|(at, c)| test_of(at, c)).collect();
    body += "out[7] = sqrt(8.f * n); out[8] = __clang_major__; out[9] = FP_ILOGBNAN;";
    let before = "#define BITS POCL_DEVICE_ADDRESS_BITS\n#define JOIN(a, b) a##b";
    for values in Values::on_both() {
        values.write("k.cl", kernel(before, &body));
        let expected =
            if values.is_pocl() { [1, 2, 1, 1, 2, 1, 1, 4] } else { [2, 1, 2, 2, 2, 2, 1, 4] };
        values.gives(&["k.cl", ""], &expected);
    }
}

#[test]
fn a_macro_in_a_header_chooses_the_next_header() {
    let values = Values::on("pocl");
    values.write(
        "a.h",
        "#if defined(cl_khr_int64)\n#include \"b.h\"\n#else\n#include \"no.h\"\n#endif\n",
    );
    values.write(
        "b.h",
        "#if POCL_DEVICE_ADDRESS_BITS > 32\n#define V 7\n#else\n#define V 8\n#endif\n",
    );
    values.write("k.cl", kernel("#include \"a.h\"", "out[0] = V;"));
    values.gives(&["k.cl", ""], &[7]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_branch_that_only_the_driver_can_build_is_skipped() {
    let values = Values::on("pocl");
    let body = "#ifdef __x86_64__\n__builtin_ia32_pause(); out[0] = 1;\n#else\nout[0] = 2;\n#endif";
    values.write("k.cl", kernel("", body));
    let reason = values.skips(&["k.cl", ""], SkipCode::UnreproducibleMacro);
    assert!(reason.contains("tests __x86_64__") && reason.contains("ia32_pause"), "{reason}");

    let before = "#define HAS(name) __has_builtin(name)";
    values.write("k.cl", kernel(before, &test_of(0, "HAS(__builtin_ia32_pause)")));
    let reason = values.skips(&["k.cl", ""], SkipCode::UnreproducibleMacro);
    assert!(reason.contains("__has_builtin(__builtin_ia32_pause)"), "{reason}");
}

#[test]
fn the_driver_is_asked_about_a_name_once() {
    let mut values = Values::on("pocl");
    values.environment.push(("POCL_DEBUG", "llvm".into()));
    let builds_from_source = |condition: &str, value: u32| {
        values.write("k.cl", kernel("", &format!("{}out[1] = {value};", test_of(0, condition))));
        let done = values.values("bbprof run --", &["k.cl", ""]).output().unwrap();
        values.has_counted(condition);
        String::from_utf8_lossy(&done.stderr).matches("building from sources").count()
    };
    assert_eq!(builds_from_source("FIRST", 1), 2);
    assert_eq!(builds_from_source("FIRST || defined cl_khr_fp16", 2), 1);
    assert_eq!(builds_from_source("SECOND", 3), 2);
}

#[test]
fn cpp_for_opencl_is_counted() {
    let Some(values) = Values::on_intel() else { return };
    let before = "template <int N> inline uint times(uint x) { return N * x; }";
    values.write("k.cl", kernel(before, "out[0] = times<3>(n); out[1] = __OPENCL_CPP_VERSION__;"));
    values.gives(&["k.cl", "-cl-std=CLC++"], &[6, 100]);
    values.gives(&["k.cl", "-cl-std=CLC++2021 -cl-opt-disable"], &[6, 202_100]);
}
