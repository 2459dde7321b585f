//! Builds the injected library, which `bbprof run` carries inside itself.
//!
//! Cargo cannot yet depend on a shared library, so this runs Cargo again, on a package of its own
//! that wraps `bbprof-inject`. That needs no network: this package has fetched the dependencies.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let here = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let (out, target) = (PathBuf::from(env::var("OUT_DIR")?).join("inject"), env::var("TARGET")?);
    for input in ["../driver", "../inject", "../protocol"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let inject = here.with_file_name("inject");
    let manifest = format!(
        "package = {{ name = 'bbprof-injected', edition = '2024' }}\n\
         lib = {{ path = 'lib.rs', crate-type = ['cdylib'] }}\n\
         dependencies.bbprof-inject.path = {inject:?}\n\
         profile.release = {{ strip = true, panic = 'unwind' }}\n\
         [workspace]\n"
    );
    fs::create_dir_all(&out)?;
    fs::write(out.join("Cargo.toml"), manifest)?;
    fs::write(out.join("lib.rs"), "extern crate bbprof_inject;\n")?;

    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["build", "--release", "--offline", "--target", &target, "--manifest-path"]);
    cargo.arg(out.join("Cargo.toml")).arg("--target-dir").arg(&out);
    // Lints, coverage and sanitisers are meant for the outer build, and a panic must be catchable.
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").env("CARGO_ENCODED_RUSTFLAGS", "");
    cargo.env("CARGO_PROFILE_RELEASE_PANIC", "unwind").env("CARGO_BUILD_BUILD_DIR", &out);
    // `cargo install` ignores the lock file unless told, and then fetches other versions.
    let lock = out.join("Cargo.lock");
    let is_locked = fs::copy(here.join("../../Cargo.lock"), &lock).is_ok();
    let mut built = cargo.output()?;
    if is_locked && !built.status.success() {
        fs::remove_file(lock)?;
        built = cargo.output()?;
    }
    if !built.status.success() {
        std::io::copy(&mut &built.stderr[..], &mut std::io::stderr())?;
        return Err("cannot build the injected library".into());
    }
    let library = out.join(target).join("release/libbbprof_injected.so");
    println!("cargo::rustc-env=BBPROF_INJECTED={}", library.display());
    Ok(())
}
