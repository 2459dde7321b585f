//! Where hooks pass their calls on to: the table below our layer, or the loader's own functions.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::core::lookup::{self, Address};

/// The dispatch table's length in OpenCL 3.0.
const SLOTS: usize = 149;
pub(super) const LOADERS: &[&str] = &["libOpenCL"];

type Table = [AtomicPtr<c_void>; SLOTS];
pub(super) static UNDER_LAYER: Table = [const { AtomicPtr::new(null_mut()) }; SLOTS];
pub(super) static IN_LOADER: Table = [const { AtomicPtr::new(null_mut()) }; SLOTS];

/// The function that a hook passes its call on to, or null.
pub(super) fn below(slot: usize, name: &CStr) -> Address {
    let mut known = [&UNDER_LAYER, &IN_LOADER].into_iter().map(|t| t[slot].load(Ordering::Acquire));
    known.find(|address| !address.is_null()).unwrap_or_else(|| {
        let mut real = lookup::next(name, LOADERS);
        if real.is_null() {
            // A module may have a loader linked into it, and our export hide that one's.
            real = lookup::next(name, &[""]);
        }
        keep_loaded(real);
        IN_LOADER[slot].store(real, Ordering::Release);
        real
    })
}

/// Launches are collected at exit, which may be after the application has closed the library.
pub(super) fn keep_loaded(address: Address) {
    lookup::library_of(address).and_then(|path| lookup::pin(&path));
}
