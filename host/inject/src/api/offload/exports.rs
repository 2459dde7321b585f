//! The functions of libgomp that we stand in for: those that GCC 6 and later turn directives into.
#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "the macro has the one comment for all hooks"
)]

use std::ffi::{CStr, c_int, c_uint};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::{ptr, slice};

use bbprof_protocol::RegionTimer;

use super::call::watch;
use super::driver_calls::region_timer;
use super::fallback::HAS_DEVICE_CODE;
use super::regions::{self, Data};
use crate::core::lookup::{self, Address};
use crate::core::{client, guard};

/// Values of `gomp-constants.h`.
const NVIDIA_PTX: c_int = 5;
const HOST_FALLBACK: c_int = -2;
const NOWAIT: c_uint = 1;
const EXIT_DATA: c_uint = 2;
const MAP_TOFROM: u16 = 3;
const MAP_FIRSTPRIVATE: u16 = 12;

/// The variables that a directive names.
#[derive(Clone, Copy)]
struct Maps {
    count: usize,
    addresses: *mut Address,
    sizes: *const usize,
    /// The kind of mapping, and in the upper byte the logarithm of the alignment.
    kinds: *const u16,
}

impl Maps {
    /// At least one, so that a directive which names nothing of any size still holds data.
    unsafe fn bytes(self) -> u64 {
        let sizes = (0..self.count).map(|at| unsafe { *self.sizes.add(at) } as u64);
        sizes.fold(0, u64::saturating_add).max(1)
    }
}

fn find(known: &AtomicPtr<std::ffi::c_void>, name: &str) -> Address {
    if known.load(Ordering::Relaxed).is_null() {
        let name = CStr::from_bytes_until_nul(name.as_bytes()).unwrap_or_default();
        // Python's wheels bring copies of their own, under longer names.
        let found = [["libgomp.so"], ["libgomp"]].iter().map(|start| lookup::next(name, start));
        known.store(
            found.into_iter().find(|at| !at.is_null()).unwrap_or_default(),
            Ordering::Relaxed,
        );
    }
    known.load(Ordering::Relaxed)
}

/// Defines each function, and a module of its name whose `real` is libgomp's.
macro_rules! hooks {
    ($($name:ident($($argument:ident: $ty:ty),* $(; $($more:ident)+)?) $body:block)*) => {$(
        #[allow(non_snake_case, clippy::too_many_arguments)]
        mod $name {
            use super::*;

            pub(super) unsafe fn real($($argument: $ty),* $($(, $more: usize)+)?) {
                static REAL: AtomicPtr<std::ffi::c_void> = AtomicPtr::new(ptr::null_mut());
                type Real = hooks!(@type ($($ty),*) $($($more)+)?);
                let address = find(&REAL, concat!(stringify!($name), "\0"));
                // SAFETY: the signature is that of `libgomp_g.h`.
                match unsafe { std::mem::transmute::<Address, Option<Real>>(address) } {
                    Some(real) => unsafe { real($($argument),* $($(, $more)+)?) },
                    // Without us the loader would have ended the process.
                    None => std::process::abort(),
                }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $ty),* $($(, $more: usize)+)?) {
                // SAFETY: pointers are followed only as libgomp would follow them.
                unsafe {
                    if client::is_asked() $body else { real($($argument),* $($(, $more)+)?) }
                }
                // A tail call could write to arguments that the caller never passed.
                std::hint::black_box(());
            }
        }
    )*};
    (@type ($($ty:ty),*)) => { unsafe extern "C" fn($($ty),*) };
    (@type ($($ty:ty),*) $($more:ident)+) => { unsafe extern "C" fn($($ty),*, ...) };
}

// Rust cannot define a variadic function. Those here take only integers, so more words than a
// directive needs are passed on, of which libgomp reads as many as the caller gave.
hooks! {
    GOMP_offload_register_ver(version: c_uint, table: Address, target: c_int, code: Address) {
        HAS_DEVICE_CODE.fetch_or(target == NVIDIA_PTX, Ordering::Relaxed);
        real(version, table, target, code)
    }

    GOMP_target_ext(
        device: c_int, function: Address, count: usize, addresses: *mut Address,
        sizes: *const usize, kinds: *const u16, flags: c_uint, depend: Address, more: Address
    ) {
        let (flags, maps) = (awaited(flags), Maps { count, addresses, sizes, kinds });
        let is_inline = region_timer() == Some(RegionTimer::Inline) && depend.is_null();
        start_openmp(device);
        let ((), call) = watch(|| match is_inline {
            true => run_inline(function, maps),
            false => real(device, function, count, addresses, sizes, kinds, flags, depend, more),
        });
        guard(|| regions::region(function, false, flags & NOWAIT != 0, call));
    }
    GOMP_target_data_ext(
        device: c_int, count: usize, addresses: *mut Address, sizes: *const usize, kinds: *const u16
    ) {
        start_openmp(device);
        data(Data::Open, || real(device, count, addresses, sizes, kinds))
    }
    GOMP_target_end_data() {
        data(Data::Close, || real())
    }
    GOMP_target_update_ext(
        device: c_int, count: usize, addresses: *mut Address, sizes: *const usize,
        kinds: *const u16, flags: c_uint, depend: Address
    ) {
        let flags = awaited(flags);
        start_openmp(device);
        data(Data::Update, || real(device, count, addresses, sizes, kinds, flags, depend))
    }
    GOMP_target_enter_exit_data(
        device: c_int, count: usize, addresses: *mut Address, sizes: *const usize,
        kinds: *const u16, flags: c_uint, depend: Address
    ) {
        let (flags, bytes) = (awaited(flags), Maps { count, addresses, sizes, kinds }.bytes());
        let what = if flags & EXIT_DATA == 0 { Data::Enter(bytes) } else { Data::Exit(bytes) };
        start_openmp(device);
        data(what, || real(device, count, addresses, sizes, kinds, flags, depend))
    }

    GOACC_parallel_keyed(
        flags: c_int, function: Address, count: usize, addresses: *mut Address,
        sizes: *const usize, kinds: *const u16; a b c d e f g h i j k l m n o p q r s t u v w x
    ) {
        start_openacc(flags);
        let ((), call) = watch(|| real(
            flags, function, count, addresses, sizes, kinds,
            a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x,
        ));
        guard(|| regions::region(function, true, false, call));
    }
    GOACC_data_start(
        flags: c_int, count: usize, addresses: *mut Address, sizes: *const usize, kinds: *const u16
    ) {
        start_openacc(flags);
        data(Data::Open, || real(flags, count, addresses, sizes, kinds))
    }
    GOACC_data_end() {
        data(Data::Close, || real())
    }
    GOACC_update(
        flags: c_int, count: usize, addresses: *mut Address, sizes: *const usize,
        kinds: *const u16, queue: c_int, waits: c_int; a b c d e f g h i j k l m n o p
    ) {
        start_openacc(flags);
        data(Data::Update, || real(
            flags, count, addresses, sizes, kinds, queue, waits,
            a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p,
        ))
    }
    GOACC_enter_data(
        flags: c_int, count: usize, addresses: *mut Address, sizes: *const usize,
        kinds: *const u16, queue: c_int, waits: c_int; a b c d e f g h i j k l m n o p
    ) {
        start_openacc(flags);
        data(Data::Enter(Maps { count, addresses, sizes, kinds }.bytes()), || real(
            flags, count, addresses, sizes, kinds, queue, waits,
            a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p,
        ))
    }
    GOACC_exit_data(
        flags: c_int, count: usize, addresses: *mut Address, sizes: *const usize,
        kinds: *const u16, queue: c_int, waits: c_int; a b c d e f g h i j k l m n o p
    ) {
        start_openacc(flags);
        data(Data::Exit(Maps { count, addresses, sizes, kinds }.bytes()), || real(
            flags, count, addresses, sizes, kinds, queue, waits,
            a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p,
        ))
    }
}

fn data(what: Data, real: impl FnOnce()) {
    let ((), call) = watch(real);
    guard(|| regions::data(what, call.cost));
}

/// To be timed, a directive has to finish before it returns, which `nowait` allows.
fn awaited(flags: c_uint) -> c_uint {
    if region_timer().is_some() { flags & !NOWAIT } else { flags }
}

/// Ahead of the first directive that is timed, has `round_trip` take a buffer to the device and
/// back, so that the directive does not pay for starting the device.
fn start(round_trip: impl FnOnce(Maps)) {
    static HAS_STARTED: AtomicBool = AtomicBool::new(false);
    if region_timer().is_none() || HAS_STARTED.swap(true, Ordering::Relaxed) {
        return;
    }
    let mut buffer = vec![0u8; 1 << 18];
    let (mut address, size) = (buffer.as_mut_ptr().cast(), buffer.len());
    let maps = Maps { count: 1, addresses: &mut address, sizes: &size, kinds: &MAP_TOFROM };
    let ((), call) = watch(|| round_trip(maps));
    guard(|| regions::started(call.cost.total_ns));
}

fn start_openmp(device: c_int) {
    if device != HOST_FALLBACK {
        start(|Maps { count, addresses, sizes, kinds }| unsafe {
            GOMP_target_data_ext::real(device, count, addresses, sizes, kinds);
            GOMP_target_end_data::real();
        });
    }
}

fn start_openacc(flags: c_int) {
    // The flags are stored inverted, and the lowest asks for the host.
    if flags & 1 != 0 {
        start(|Maps { count, addresses, sizes, kinds }| unsafe {
            GOACC_data_start::real(flags, count, addresses, sizes, kinds);
            GOACC_data_end::real();
        });
    }
}

/// Calls the host version of a region as libgomp's fallback does, but on the calling thread's own
/// pool of threads, where the fallback starts and ends a pool each time.
unsafe fn run_inline(function: Address, maps: Maps) {
    let mut copies = Vec::new();
    let mut argument = |at: usize| unsafe {
        let (address, kind) = (*maps.addresses.add(at), *maps.kinds.add(at));
        if kind & 0xff != MAP_FIRSTPRIVATE || address.is_null() {
            return address;
        }
        let (size, alignment) = (*maps.sizes.add(at), 1 << (kind >> 8));
        let mut room = vec![0u8; size + alignment];
        let skip = room.as_ptr().align_offset(alignment);
        room[skip..][..size].copy_from_slice(slice::from_raw_parts(address.cast(), size));
        let copy = room.as_mut_ptr().add(skip).cast();
        copies.push(room);
        copy
    };
    let mut arguments: Vec<Address> = (0..maps.count).map(&mut argument).collect();
    type Body = unsafe extern "C" fn(*mut Address);
    unsafe { std::mem::transmute::<Address, Body>(function)(arguments.as_mut_ptr()) }
}
