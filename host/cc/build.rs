//! Builds the runtime that compiled programs link, which this crate carries as an archive.

fn main() -> Result<(), cc::Error> {
    println!("cargo::rerun-if-changed=runtime");
    println!("cargo::rerun-if-changed=include");
    let parts = [
        "clauses",
        "devices",
        "directive",
        "launch",
        "memory",
        "openacc",
        "openmp",
        "present",
        "threads",
        "wide",
    ];
    let mut build = cc::Build::new();
    build.files(parts.map(|part| format!("runtime/{part}.c"))).include("include").std("gnu11");
    build.opt_level(2).debug(false).pic(true).cargo_metadata(false).cargo_warnings(true);
    // The C library that a program links may be older than this machine's.
    build.flag("-U_FORTIFY_SOURCE").try_compile("bbprof_cc")
}
