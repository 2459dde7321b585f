//! The driver itself, and its devices.

use std::ffi::{c_char, c_int, c_uint};

use super::pointers::Out;
use crate::driver::{
    DeviceId, MOST_SHARED_BYTES, MOST_THREADS, REGISTER_FILE, RESIDENT_THREADS, Status,
};
use crate::error::stop;
use crate::machine::{MULTIPROCESSORS, WARP};

const VERSION: c_int = 13000;
pub(super) const MEMORY_BYTES: usize = 1 << 30;

/// The value of a `CUdevice_attribute`.
fn attribute(which: c_int, architecture: u32) -> u32 {
    const THREADS_PER_BLOCK: c_int = 1;
    const WARP_SIZE: c_int = 10;
    const REGISTERS_PER_BLOCK: c_int = 12;
    const KILOHERTZ: c_int = 13;
    const OVERLAPS_COPIES: c_int = 15;
    const MULTIPROCESSOR_COUNT: c_int = 16;
    const HAS_WATCHDOG: c_int = 17;
    const IS_INTEGRATED: c_int = 18;
    const MAPS_HOST_MEMORY: c_int = 19;
    const COMPUTE_MODE: c_int = 20;
    const CONCURRENT_KERNELS: c_int = 31;
    const THREADS_PER_MULTIPROCESSOR: c_int = 39;
    const COPY_ENGINES: c_int = 40;
    const UNIFIED_ADDRESSING: c_int = 41;
    const MAJOR: c_int = 75;
    const MINOR: c_int = 76;
    const REGISTERS_PER_MULTIPROCESSOR: c_int = 82;
    const COOPERATIVE_LAUNCH: c_int = 95;
    const SHARED_BYTES_ON_REQUEST: c_int = 97;
    const SHARED_BYTES_PER_MULTIPROCESSOR: c_int = 81;
    const BLOCKS_PER_MULTIPROCESSOR: c_int = 106;
    const RESERVED_SHARED_BYTES: c_int = 111;
    match which {
        SHARED_BYTES_PER_MULTIPROCESSOR => MOST_SHARED_BYTES + 1024,
        BLOCKS_PER_MULTIPROCESSOR => 32,
        RESERVED_SHARED_BYTES => 1024,
        THREADS_PER_BLOCK => MOST_THREADS,
        WARP_SIZE => WARP as u32,
        REGISTERS_PER_BLOCK | REGISTERS_PER_MULTIPROCESSOR => REGISTER_FILE,
        MULTIPROCESSOR_COUNT => MULTIPROCESSORS,
        THREADS_PER_MULTIPROCESSOR => RESIDENT_THREADS,
        KILOHERTZ => 1_000_000,
        MAJOR => architecture / 10,
        MINOR => architecture % 10,
        SHARED_BYTES_ON_REQUEST => MOST_SHARED_BYTES,
        OVERLAPS_COPIES | MAPS_HOST_MEMORY | CONCURRENT_KERNELS | COPY_ENGINES => 1,
        UNIFIED_ADDRESSING | COOPERATIVE_LAUNCH => 1,
        HAS_WATCHDOG | IS_INTEGRATED | COMPUTE_MODE => 0,
        _ => stop(format!("the device attribute {which} is not known")),
    }
}

entry_points! {
    driver, null;

    cuInit 2000: (flags: c_uint) {
        driver.initialise()
    }
    cuProfilerStart 4000, cuProfilerStop 4000: () {
        Ok(())
    }
    cuDriverGetVersion 2020: (version: Out<c_int>) {
        version.set(VERSION)
    }
    cuGetErrorName 6000, cuGetErrorString 6000: (code: c_int, name: Out<*const c_char>) {
        name.set(Status::name(code).ok_or(Status::InvalidValue)?.as_ptr())
    }
    cuDeviceGetCount 2000: (count: Out<c_int>) {
        count.set(driver.devices()?.len() as c_int)
    }
    cuDeviceGet 2000: (device: Out<DeviceId>, ordinal: DeviceId) {
        driver.device(ordinal).and_then(|_| device.set(ordinal))
    }
    cuDeviceGetName 2000: (name: Out<u8>, room: c_int, device: DeviceId) {
        name.set_text(room as usize, &format!("Simulated sm_{}", driver.device(device)?.architecture))
    }
    cuDeviceGetAttribute 2000: (value: Out<u32>, which: c_int, device: DeviceId) {
        value.set(attribute(which, driver.device(device)?.architecture))
    }
    cuDeviceTotalMem_v2 3020: (bytes: Out<usize>, device: DeviceId) {
        driver.device(device).and_then(|_| bytes.set(MEMORY_BYTES))
    }
}
