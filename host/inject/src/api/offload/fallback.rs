//! Works out why libgomp ran a region on the host, which it does without a word.

use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::core::lookup;

/// Whether the process has registered code for an NVIDIA device with libgomp.
pub(super) static HAS_DEVICE_CODE: AtomicBool = AtomicBool::new(false);

pub(super) fn reason() -> String {
    let is =
        |name, value: &str| std::env::var(name).is_ok_and(|v| v.trim().eq_ignore_ascii_case(value));
    let is_loaded = |name: &CStr, library| !lookup::next(name, &[library]).is_null();
    if !HAS_DEVICE_CODE.load(Ordering::Relaxed) {
        "the program has no code for NVIDIA GPUs; build it with -foffload=nvptx-none"
    } else if is("OMP_TARGET_OFFLOAD", "disabled") {
        "OMP_TARGET_OFFLOAD is set to `disabled`"
    } else if is("ACC_DEVICE_TYPE", "host") {
        "ACC_DEVICE_TYPE is set to `host`"
    } else if !is_loaded(c"GOMP_OFFLOAD_get_name", "libgomp-plugin-nvptx") {
        "libgomp has not loaded its plugin for NVIDIA GPUs; either libgomp-plugin-nvptx.so.1 is \
         not installed, or an `if` or `device` clause always chose the host"
    } else if !is_loaded(c"cuInit", "libcuda.so") {
        "there is no GPU driver here (libcuda.so.1)"
    } else if devices() == 0 {
        "the driver finds no GPU; see `nvidia-smi` and CUDA_VISIBLE_DEVICES"
    } else {
        "a GPU is here, so an `if` or `device` clause or the default device chose the host"
    }
    .into()
}

fn devices() -> c_int {
    type Count = unsafe extern "C" fn(*mut c_int) -> c_int;
    let (address, mut count) = (lookup::next(c"cuDeviceGetCount", &["libcuda.so"]), 0);
    // SAFETY: the signature is that of `cuda.h`, and the function only writes its result.
    unsafe {
        std::mem::transmute::<lookup::Address, Option<Count>>(address).map(|get| get(&mut count))
    };
    count
}
