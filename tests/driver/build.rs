//! Links the library as the real driver is linked.

fn main() {
    // `cuGetProcAddress` must give the library's own functions, and not hooks of the same names.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1,-Bsymbolic");
    println!("cargo::rerun-if-changed=build.rs");
}
