//! Public libraries, driven by the programs in `fixtures/apps/public`, give the results of a plain
//! run bit for bit. `scripts/opencl-apps` runs the slow ones too.

use bbprof_tests::tools::{self, installed, repository};

use super::Apps;
use super::applications::{counted, launches};

/// Checks each way of counting against the plain run of `line`, which must launch each of `kernels`.
fn gives_the_same(apps: &Apps, line: &str, kernels: &[&str]) {
    // The plain run fills the application's own cache of binaries, if it has one.
    let run =
        |line: &str| tools::output(apps.command(line).env("HOME", apps.path("caches"))).unwrap();
    let plain = run(line);
    for options in ["--placement every-block", "--detail memory", "--placement tuned"] {
        let printed = run(&format!("bbprof run {options} -- {line}"));
        assert_eq!(printed, plain, "{options}");
        assert_eq!(apps.profile().skipped, [], "{options}");
    }
    assert_eq!(run(line), plain, "its cache was harmed");
    let all = counted(apps);
    let names = Vec::from_iter(all.iter().map(|kernel| &kernel.name));
    for start in kernels {
        assert!(launches(&all, start) > 0, "{start} is not among {names:?}");
    }
    eprintln!("{line}: {} kernels, {} launches", all.len(), launches(&all, ""));
}

fn with_libraries() -> Option<Apps> {
    tools::optional("opencl-libraries").unwrap()?;
    let apps = Apps::new();
    apps.link("opencl-libraries", "usr", "usr");
    Some(apps)
}

fn compiled(name: &str, kernels: &[&str]) {
    let Some(apps) = with_libraries() else { return };
    std::fs::copy(repository(&format!("fixtures/apps/public/{name}")), apps.path(name)).unwrap();
    apps.run(&format!("c++ -w -std=c++17 -Iinclude -Iusr/include {name} lib/libOpenCL.so.1"));
    gives_the_same(&apps, "./a.out", kernels);
}

fn script(name: &str, kernels: &[&str]) {
    let apps = Apps::new();
    for name in [name, "digest.py"] {
        std::fs::copy(repository(&format!("fixtures/apps/public/{name}")), apps.path(name))
            .unwrap();
    }
    let [python, loader] =
        [installed("science", "bin/python").unwrap(), apps.path("lib/libOpenCL.so.1")];
    let (python, loader) = (python.display(), loader.display());
    apps.write("python", format!("DEV=CL OPENCL_PATH={loader} exec {python} \"$@\""));
    gives_the_same(&apps, &format!("sh python {name}"), kernels);
}

#[test]
fn clfft_transforms_a_size_that_leaves_work_items_over() {
    let Some(apps) = with_libraries() else { return };
    for name in ["libclFFT.so.2", "libboost_program_options.so.1.74.0"] {
        apps.link(
            "opencl-libraries",
            &format!("usr/lib/x86_64-linux-gnu/{name}"),
            &format!("lib/{name}"),
        );
    }
    let line = "usr/bin/clFFT-client -c -x 64 -y 30";
    assert!(apps.run(line).contains("PASS"));
    gives_the_same(&apps, line, &["fft_fwd"]);
}

#[test]
fn boost_compute_sorts_and_scans() {
    compiled("boost_compute.cpp", &["serial_scan", "scatter", "merge"]);
}

#[test]
fn viennacl_solves_by_conjugate_gradients() {
    compiled("viennacl_cg.cpp", &["cg_vector_update", "cg_csr"]);
}

#[test]
#[ignore = "slow"]
fn pyfai_integrates_with_csr() {
    script("pyfai_csr.py", &["csr_integrate4"]);
}

#[test]
#[ignore = "slow"]
fn silx_filters_and_reconstructs() {
    script("silx_images.py", &["medfilt2d", "backproj"]);
}

#[test]
#[ignore = "slow"]
fn sasmodels_scatters() {
    script("sasmodels_scattering.py", &["cylinder_Iq", "core_shell_sphere_Iq"]);
}

#[test]
#[ignore = "slow"]
fn openmm_moves_atoms() {
    script("openmm_argon.py", &["computeNonbonded", "integrateVerlet"]);
}

#[test]
#[ignore = "slow"]
fn pyclesperanto_labels_blobs() {
    script("clesperanto_labels.py", &["gaussian_blur"]);
}

#[test]
#[ignore = "slow"]
fn lightgbm_fits_trees() {
    script("lightgbm_trees.py", &["histogram64"]);
}

#[test]
#[ignore = "slow"]
fn tinygrad_trains_a_network() {
    script("tinygrad_training.py", &["r_", "E_"]);
}
