//! Builds the injected library, which `bbprof run` carries inside itself.
//!
//! Cargo cannot yet depend on a shared library, so this runs Cargo again, on a package of its own
//! that wraps `bbprof-inject`. That needs no network: as a dependency of this package, that crate
//! has been fetched with all of its own.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let here = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let (out, target) = (PathBuf::from(env::var("OUT_DIR")?).join("inject"), env::var("TARGET")?);
    let (inject, driver, protocol) =
        (folder(&here, "inject")?, folder(&here, "driver")?, folder(&here, "protocol")?);
    // The patches give both ends of the socket the very same messages, whatever a registry has.
    let manifest = format!(
        "package = {{ name = 'bbprof-injected', edition = '2024' }}\n\
         lib = {{ path = 'lib.rs', crate-type = ['cdylib'] }}\n\
         dependencies.bbprof-inject.path = {inject:?}\n\
         patch.crates-io.bbprof-driver.path = {driver:?}\n\
         patch.crates-io.bbprof-protocol.path = {protocol:?}\n\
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
    let is_locked = ["Cargo.lock", "../../Cargo.lock"]
        .iter()
        .any(|own| fs::copy(here.join(own), &lock).is_ok());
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

/// The folder of the crate `bbprof-NAME`.
fn folder(here: &Path, name: &str) -> Result<PathBuf, env::VarError> {
    let told = env::var(format!("DEP_BBPROF_{}_FOLDER", name.to_uppercase()))?;
    // What Cargo was told is out of date in a checkout that has been moved since.
    let sibling = Path::new("..").join(name);
    let folder =
        if here.join(&sibling).join("Cargo.toml").exists() { sibling } else { told.into() };
    println!("cargo::rerun-if-changed={}", folder.display());
    Ok(here.join(folder))
}
