//! What `bbprof.h` and the Python package call. They find these by name, and do nothing without them.

use std::ffi::c_char;

use bbprof_driver::cuda::text;

use crate::core::callers::ranges;
use crate::core::capture::{self, Switch};
use crate::core::guard;

/// No domain of NVTX has this address.
const DOMAIN: usize = 1;

#[unsafe(no_mangle)]
unsafe extern "C" fn bbprof_range_push_v1(name: *const c_char) {
    // SAFETY: the header asks for null or a C string.
    guard(|| ranges::push(DOMAIN, unsafe { text(name) }.unwrap_or_default()));
}

#[unsafe(no_mangle)]
extern "C" fn bbprof_range_pop_v1() {
    guard(|| ranges::pop(DOMAIN));
}

#[unsafe(no_mangle)]
extern "C" fn bbprof_capture_start_v1() {
    guard(|| capture::switch(Switch::Own, true));
}

#[unsafe(no_mangle)]
extern "C" fn bbprof_capture_stop_v1() {
    guard(|| capture::switch(Switch::Own, false));
}
