//! An application cannot tell that it is profiled, and no count is silently lost.

mod opencl;
mod processes;

use super::Apps;

/// With `unchanged.c` as `./unchanged`, compiled with `flags`.
fn apps_on(runtime: &'static str, flags: &str) -> Apps {
    let apps = Apps::on(runtime);
    apps.run(&format!("cc {flags} -Iinclude unchanged.c -o unchanged -pthread lib/libOpenCL.so.1"));
    apps
}
