// The steps that the Collatz sequence of each number takes to reach 1.
// collatz.spv is this file after, in the repository's root:
//   clang -c -emit-llvm -target spir64 -cl-std=CL3.0 -O2 -gline-tables-only -fno-ident \
//       -fdebug-compilation-dir=. examples/collatz.cl && llvm-spirv collatz.bc
kernel void collatz(global uint *out) {
    ulong value = get_global_id(0) + 1;
    uint steps = 0;
    while (value != 1) {
        if (value % 2 == 0)
            value /= 2;
        else
            value = 3 * value + 1;
        steps++;
    }
    out[get_global_id(0)] = steps;
}
