//! The entry points of `cuda.h`. Each takes the one lock on the [`Driver`].
#![allow(unsafe_code, reason = "it stands in for a driver")]

use std::ffi::c_int;
use std::sync::{LazyLock, Mutex, PoisonError};

use crate::driver::{Driver, Result, StreamId};

/// Defines functions and lists them in `TABLE`. An entry names those of one signature, each with
/// the version of CUDA that brought it. In its body, `$null` is what the null stream means.
macro_rules! entry_points {
    ($driver:ident, $null:ident; $($($name:ident $version:literal),+: $parameters:tt $body:block)*) => {
        $($(entry_points!(@one $driver, $null, $name, $parameters, $body);)+)*

        pub(super) static TABLE: &[super::EntryPoint] = &[$($(super::EntryPoint {
            symbol: stringify!($name),
            version: $version,
            address: || $name as *const () as usize,
        },)+)*];
    };
    (@one $driver:ident, $null:ident, $name:ident, ($($parameter:tt: $ty:ty),*), $body:block) => {
        #[unsafe(no_mangle)]
        #[allow(unused_variables, reason = "not every body needs the driver and the stream")]
        unsafe extern "C" fn $name($($parameter: $ty),*) -> std::ffi::c_int {
            super::enter(stringify!($name), |$driver, $null| $body)
        }
    };
}

mod code;
mod contexts;
mod devices;
mod graphs;
mod launches;
mod links;
mod lookup;
mod memory;
mod pointers;
mod streams;

struct EntryPoint {
    symbol: &'static str,
    version: c_int,
    address: fn() -> usize,
}

fn is_per_thread(symbol: &str) -> bool {
    symbol.ends_with("_ptsz") || symbol.ends_with("_ptds")
}

fn enter(symbol: &str, body: impl FnOnce(&mut Driver, StreamId) -> Result<()>) -> c_int {
    static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);
    let null = if is_per_thread(symbol) { StreamId::PER_THREAD } else { StreamId::LEGACY };
    let done = body(&mut DRIVER.lock().unwrap_or_else(PoisonError::into_inner), null);
    done.map_or_else(|status| status as c_int, |()| 0)
}
