//! What cannot be translated, and what goes wrong at run time, names its line and a way out.

use super::DOUBLING;
use crate::sandbox::Sandbox;

/// The directive is on line 4, and its statement on line 5.
fn program(directive: &str, statement: &str) -> String {
    format!(
        "#include <stdlib.h>\nint deep(int n) {{ return n ? deep(n - 1) : 0; }} int far(int), outer;\n\
         int main(void) {{ int n = 9, a[9], *p = malloc(36); long double wide = 0;\n#pragma {directive}\n{statement}\n}}\n"
    )
}

#[test]
fn when_compiling() {
    const LOOP: &str = "for (int i = 0; i < n; i++) a[i] = i;";
    let sandbox = Sandbox::new();
    for (directive, statement, words) in [
        ("acc parallel loop cpy(a)", LOOP, "p.c:4: `parallel loop` with the clause `cpy`"),
        ("acc paralel loop", LOOP, "p.c:4: the directive `paralel`"),
        ("acc parallel loop copy(b)", LOOP, "p.c:4: in `copy`, there is no variable `b`"),
        ("acc parallel loop default(none) copy(a)", LOOP, "p.c:4: `n` is in no clause"),
        (
            "acc parallel loop",
            "while (n) n--;",
            "p.c:4: a directive for a loop is not followed by `for`",
        ),
        ("acc serial", "if (n) return 1;", "p.c:5: a jump leads out"),
        ("acc serial", "a[0] = wide;", "p.c:5: the device has no type `long double`"),
        (
            "acc serial",
            "{ int __attribute__((vector_size(8))) v; v[0] = 1; }",
            "p.c:5: the device has no type",
        ),
        ("acc serial", "a[0] = far(1);", "p.c:5: the device has no function `far`"),
        ("acc serial", "a[0] = deep(3);", "p.c:2: `deep` is recursive"),
        ("acc serial", "{ int own[a[0]]; }", "p.c:5: the device cannot declare `own`"),
        ("omp target map(mapper(m), to: a)", LOOP, "p.c:4: `map` with `mapper(m)`"),
        ("omp taskloop", LOOP, "p.c:4: `taskloop` is not supported on the host"),
        ("omp metadirective when(mood={good}: simd)", LOOP, "p.c:4: the selector `good`"),
    ] {
        sandbox.write("p.c", program(directive, statement));
        sandbox.is_refused(&mut sandbox.with_clang("bbprof cc p.c"), &[words, "help: "]);
    }
    for (clause, words) in
        [("attach(a[1])", "`a[1]` is no pointer"), ("copy(p[1:])", "`p` needs a length")]
    {
        sandbox.write("p.c", program(&format!("acc data {clause}"), LOOP));
        sandbox.is_refused(&mut sandbox.with_clang("bbprof cc p.c"), &["p.c:4:", words]);
    }
    sandbox.write("p.c", DOUBLING);
    for (arguments, words) in [
        ("p.c -o p.c", "would replace the input"),
        ("p.c -S", "-S is not supported"),
        ("p.cpp", "p.cpp is not C"),
        ("absent.c", "absent.c: No such file"),
        ("p.c --emit ptx", "spirv, llvm or c"),
        ("p.c -c --run", "needs a whole program"),
        ("p.c -labsent", "-labsent"),
    ] {
        sandbox.is_refused(&mut sandbox.with_clang(&format!("bbprof cc {arguments}")), &[words]);
    }
}

#[test]
fn at_run_time() {
    let sandbox = Sandbox::new();
    for (directive, statement, words) in [
        ("acc serial present(a)", "a[0] = 1;", "p.c:4: error: `a` is not present on the device"),
        ("acc serial", "if (n == 9) abort();", "p.c:5: error: an assertion failed on the device"),
        ("omp target", "p[0] = 1;", "p.c:4: error: `p` points to data that is not present"),
        (
            "acc parallel loop",
            "for (int i = 0; i < n; i++) if (i) p[i - 1] = 1;",
            "p.c:4: error: `p` points to data that is not present",
        ),
        (
            "acc enter data copyin(p[:4])",
            "#pragma acc update self(p[:9])",
            "p.c:5: error: `p` has 36 bytes, and is only partly",
        ),
    ] {
        sandbox.write("p.c", program(directive, statement));
        let printed = sandbox.script("bbprof cc p.c --run 2>&1 || echo status $?");
        assert!(printed.contains(words) && printed.contains("\nstatus 1"), "{printed}");
    }
}
