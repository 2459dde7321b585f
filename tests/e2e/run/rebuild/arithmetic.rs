//! Floating-point results, bit for bit.

use super::{Values, kernel};

/// Rounded once, `a * b + c` is -2^-26. Rounded twice it is 0. Each use has operands of its own.
const OPERANDS: &str = "#define WITH(at, value) { \\
    float e = n * 0x1p-14f, a = 1 + e + out[64 + at], b = 1 - e + out[80 + at]; \\
    float c = out[96 + at] - 1.f; \\
    out[at] = as_uint((float)(value)); }";

#[test]
fn products_are_fused_with_sums_where_the_driver_fuses_them() {
    let before = format!(
        "{OPERANDS}\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n\
         float apart(float a, float b, float c) {{\n\
         #pragma OPENCL FP_CONTRACT OFF\nreturn a * b + c; }}"
    );
    let body = "WITH(0, fma(a, b, c)) WITH(1, apart(a, b, c)) WITH(2, a * b + c)
        WITH(3, mad(a, b, c)) WITH(4, -c - a * b) WITH(5, __builtin_fmaf(a, b, c))
        WITH(6, ((float4)(a, b, c, a) * (float4)(b, a, a, b) + c).w)
        WITH(7, (a - e + 0x1p-30) * (b + e - 0x1p-30) + c)";
    for values in Values::on_both() {
        values.write("k.cl", kernel(&before, body));
        for options in ["", "-cl-opt-disable"] {
            values.gives(&["k.cl", options], &[(-2f32.powi(-26)).to_bits(), 0]);
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_processor_that_cannot_fuse_rounds_twice() {
    let mut values = Values::on("pocl");
    values.environment.push(("POCL_LLVM_CPU_NAME", "nehalem".into()));
    values.environment.push(("POCL_KERNELLIB_NAME", "sse41".into()));
    values.write("k.cl", kernel(OPERANDS, "WITH(0, a * b + c)"));
    values.gives(&["k.cl", ""], &[0]);
}

#[test]
fn options_for_arithmetic_take_effect_and_inexact_ones_are_noted() {
    let body = "out[0] = as_uint(n * 0x1p-100f * (out[9] + 0x1p-40f)); out[1] = sizeof(1.0);
        #ifdef __FAST_RELAXED_MATH__\nout[2] = 1;\n#endif";
    for values in Values::on_both() {
        values.write("k.cl", kernel("", body));
        values.gives(&["k.cl", "-cl-single-precision-constant"], &[1 << 10, 4, 0]);
        assert_eq!(values.build().1, [""; 0]);
        values.gives(&["k.cl", "-cl-denorms-are-zero -cl-fast-relaxed-math"], &[0, 8, 1]);
        assert!(values.build().1[0].contains("-cl-fast-relaxed-math, so it may round otherwise"));
    }
}

/// As in clFFT, where the last group of a transform has work-items to spare.
#[test]
fn work_items_that_compute_with_unset_variables_still_store_nothing() {
    let source = "__attribute__((noinline)) void fetch(bool wanted, float *to, global uint *from) {
            if (wanted) *to = *from + 2;
        }
        kernel void k(global uint *out, uint n) {
            for (uint t = 0; t < n; t++) atomic_inc(out + 127);
            uint i = get_global_id(0);
            bool is_inside = i < n;
            float x, y;
            if (is_inside) x = out[i] + 3;
            fetch(is_inside, &y, out + i % 64);
            float z = x * x + y;
            barrier(CLK_GLOBAL_MEM_FENCE);
            if (is_inside) out[i % 64] = z;
        }";
    for values in Values::on_both() {
        values.write("k.cl", source);
        values.gives(&["k.cl", ""], &[11, 11, 0]);
        values.gives(&["k.cl", "-cl-opt-disable"], &[11, 11, 0]);
    }
}
