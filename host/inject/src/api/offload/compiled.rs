//! What the runtime of `bbprof cc` calls after each directive. It finds these by name.

use std::ffi::{c_char, c_int};

use bbprof_driver::cuda::text;
use bbprof_protocol::{Cost, RegionKey};

use super::call::Call;
use super::driver_calls::is_timing;
use super::regions::{self, Data};
use crate::core::{client, guard};

#[repr(C)]
struct Site {
    file: *const c_char,
    line: c_int,
    is_openacc: c_int,
    /// Null ends them.
    kernels: *const *const c_char,
}

#[repr(C)]
struct Event {
    site: *const Site,
    /// A region, the start or the end of a data construct, `enter`, `exit`, `update`, or the device's start.
    effect: c_int,
    named_bytes: u64,
    launches: u64,
    to_device: u64,
    to_host: u64,
    total_ns: u64,
    kernel_ns: u64,
    /// Null, unless a region ran on the host.
    why_host: *const c_char,
}

impl Site {
    /// # Safety
    /// It is that of a region, as the compiler wrote it.
    unsafe fn key(&self) -> RegionKey {
        // SAFETY: by the caller, these are C strings, and the list has its end.
        unsafe {
            let kernels = (0..).map_while(|at| text(*self.kernels.add(at)));
            let file = text(self.file).unwrap_or_default();
            RegionKey::Directive { file, line: self.line as u32, kernels: kernels.collect() }
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bbprof_offload_v1(event: &Event) {
    let &Event { named_bytes, launches, to_device, to_host, total_ns, kernel_ns, .. } = event;
    let cost = Cost { launches, to_device, to_host, total_ns, kernel_ns };
    if !client::is_asked() {
        return;
    }
    guard(|| match event.effect {
        // SAFETY: the runtime passes the site of its region, and null or a C string.
        0 => unsafe {
            let (site, why_host) = (&*event.site, text(event.why_host));
            let call = Call { cost, kernel: None };
            regions::directive(site.key(), site.is_openacc != 0, why_host, call);
        },
        1 => regions::data(Data::Open, cost),
        2 => regions::data(Data::Close, cost),
        3 => regions::data(Data::Enter(named_bytes.max(1)), cost),
        4 => regions::data(Data::Exit(named_bytes.max(1)), cost),
        5 => regions::data(Data::Update, cost),
        _ => regions::started(total_ns),
    });
}

/// Whether the runtime is to wait for each kernel, so that it can time it.
#[unsafe(no_mangle)]
extern "C" fn bbprof_offload_is_timed_v1() -> c_int {
    (client::is_asked() && is_timing()).into()
}
