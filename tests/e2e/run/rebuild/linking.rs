//! Parts that are compiled apart, each in its own way.

use bbprof_counters::SkipCode;

use super::{Values, kernel};

#[test]
fn each_part_has_its_own_options() {
    let stores = |at| {
        format!("out[{at}] = V; out[{at} + 1] = __OPENCL_C_VERSION__; out[{at} + 2] = sizeof(1.0);")
    };
    for values in Values::on_both() {
        values.write("a.cl", format!("void part(global uint *out) {{ {} }}", stores(0)));
        let caller = kernel("void part(global uint *out);", &format!("part(out); {}", stores(3)));
        values.write("b.cl", caller);
        let first = "-DV=5 -cl-std=CL1.2 -cl-single-precision-constant -cl-opt-disable";
        let words = ["a.cl", first, "b.cl", "-DV=6 -cl-std=CL3.0", ""];
        values.gives(&words, &[5, 120, 4, 6, 300, 8]);
        assert_eq!(values.build().0, "2");
    }
}

#[test]
fn an_option_for_the_driver_acts_at_the_step_that_it_was_given_to() {
    let tiny = "float tiny(uint n) { return n * 0x1p-100f; }";
    let caller = kernel("float tiny(uint n);", "out[0] = as_uint(tiny(n) * (out[9] + 0x1p-40f));");
    for values in Values::on_both() {
        values.write("a.cl", tiny);
        values.write("b.cl", &caller);
        let flush = "-cl-denorms-are-zero";
        values.gives(&["a.cl", flush, "b.cl", flush, ""], &[]);
        let reason = values.skips(&["a.cl", flush, "b.cl", "", ""], SkipCode::RebuildFailed);
        assert!(reason.contains(flush), "{reason}");
    }
}

#[test]
fn each_part_has_its_own_specialisation_constants() {
    let constant = "int __attribute__((overloadable)) __spirv_SpecConstant(int id, int otherwise);";
    let part =
        |name| format!("{constant}\nuint {name}(void) {{ return __spirv_SpecConstant(7, 100); }}");
    let body = "out[0] = first(); out[1] = second(); out[2] = __spirv_SpecConstant(7, 200);";
    for values in Values::on_both() {
        values.write("a.cl", part("first"));
        values.write("b.cl", part("second"));
        values.write("c.cl", kernel(&format!("{constant}\nuint first(void), second(void);"), body));
        ["a", "b", "c"].into_iter().for_each(|name| values.to_spirv(name));
        values.gives(&["a.spv:7=3", "", "b.spv:7=4", "", "c.spv", "", ""], &[3, 4, 200]);
    }
}
