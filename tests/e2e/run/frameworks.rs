//! What frameworks do that a plain CUDA program does not.

use bbprof_tests::tools::installed;

use super::on_test_driver::CudaApp;

#[test]
fn a_module_that_python_opens_with_deep_binding_is_seen() {
    let app = CudaApp::new("window.c", "apps/window.cu", "");
    app.copy("deep.c");
    app.link("python", "include/python3.12", "headers");
    app.link("python", "bin/python", "python");
    app.run("cc -shared -fPIC -Wl,-z,now -Iheaders deep.c -o deep.so");
    app.write(
        "app.py",
        "import os, sys; sys.setdlopenflags(os.RTLD_NOW | os.RTLD_DEEPBIND); import deep",
    );
    app.run("bbprof run -- ./python app.py");
    assert_eq!(app.report()["kernels"][0]["opcodes"]["brev.b32"], 32 * 5);
}

#[test]
fn the_trials_of_triton_s_autotuner_are_left_out() {
    let app = CudaApp::new("window.c", "apps/window.cu", "");
    app.copy("tuned.py");
    let triton = installed("triton", "").unwrap();
    let line = format!("bbprof run -- env PYTHONPATH={} python3 tuned.py", triton.display());
    assert_eq!(app.run(&line), "{'n': 7}\n");
    let report = app.report();
    assert_eq!(report["kernels"][0]["opcodes"]["brev.b32"], 2 * 32 * 7);
    assert_eq!([&report["kernels"][0]["launches"], &report["trials"][0]["launches"]], [2, 3 * 5]);
}
