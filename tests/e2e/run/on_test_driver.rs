//! Programs of `fixtures/cuda/apps` that are written against the driver, on the test driver.

use std::ops::Deref;

use bbprof_tests::test_driver;
use bbprof_tests::tools::{self, installed, nvcc, repository};

use super::Apps;

pub(super) struct CudaApp(Apps);

impl Deref for CudaApp {
    type Target = Apps;

    fn deref(&self) -> &Apps {
        &self.0
    }
}

impl CudaApp {
    /// Builds `host` under its own name, and `kernels` as `k.ptx`.
    pub(super) fn new(host: &str, kernels: &str, nvcc_flags: &str) -> Self {
        let apps = Apps::new();
        let flags = format!("-ptx -arch=sm_80 {nvcc_flags}");
        nvcc(&format!("cuda/{kernels}"), flags.trim(), &apps.path("k.ptx")).unwrap();
        let mut cc = apps.command(&format!("cc -g -pthread -o {}", host.trim_end_matches(".c")));
        let headers = ["cuda", "nvtx"].map(|set| installed(set, "nvidia/cu13/include").unwrap());
        for folder in headers.into_iter().chain([repository("host/python/bbprof/include")]) {
            cc.arg("-I").arg(folder);
        }
        cc.args([repository("fixtures/cuda/apps").join(host), test_driver::library().unwrap()]);
        tools::output(&mut cc).unwrap();
        Self(apps)
    }

    pub(super) fn copy(&self, name: &str) {
        std::fs::copy(repository("fixtures/cuda/apps").join(name), self.path(name)).unwrap();
    }

    pub(super) fn run(&self, line: &str) -> String {
        let mut command = self.command(line);
        tools::output(test_driver::use_in(&mut command).unwrap().env("BBPROF_CUPTI", "off"))
            .unwrap()
    }
}
