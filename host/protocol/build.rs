//! Tells the build script of `bbprof-record` where this crate is, for the injected library.

fn main() -> Result<(), std::env::VarError> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=folder={}", std::env::var("CARGO_MANIFEST_DIR")?);
    Ok(())
}
