//! `cuGetProcAddress`, and the entry points that are not implemented.

use std::ffi::c_int;

use super::pointers::{In, Out};
use super::{
    EntryPoint, code, contexts, devices, graphs, is_per_thread, launches, links, memory, streams,
};
use crate::driver::{Result, Status};
use crate::error::stop;

/// The flag that asks for the functions whose null stream is the thread's own.
const PER_THREAD_STREAMS: u64 = 2;
/// The `CUdriverProcAddressQueryResult` of a function that is newer than the version asked for.
const TOO_OLD: c_int = 2;

fn unknown(name: &str) -> ! {
    stop(format!("the entry point {name} is not implemented"))
}

/// These exist because bbprof or libgomp looks them up, and would take their absence quietly.
macro_rules! unknown {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> ! {
            unknown(stringify!($name))
        }
    )*};
}

unknown! {
    cuGetExportTable
    cuGraphInstantiateWithParams cuGraphInstantiateWithParams_ptsz
    cuLaunch cuLaunchGrid cuLaunchGridAsync cuLaunchCooperativeKernelMultiDevice
    cuLibraryGetManaged cuLibraryGetUnifiedFunction cuModuleGetSurfRef cuModuleGetTexRef
    cuMemGetInfo_v2 cuMemHostGetDevicePointer_v2
    cuMemcpy2D_v2 cuMemcpy2D_v2_ptds cuMemcpy2DUnaligned_v2 cuMemcpy2DUnaligned_v2_ptds
    cuMemcpy2DAsync_v2 cuMemcpy2DAsync_v2_ptsz
    cuMemcpy3D_v2 cuMemcpy3D_v2_ptds cuMemcpy3DAsync_v2 cuMemcpy3DAsync_v2_ptsz
}

/// The newest function called `name` that `version` of CUDA has.
fn find(name: &str, version: c_int, flags: u64) -> Option<usize> {
    let tables = [
        code::TABLE,
        contexts::TABLE,
        devices::TABLE,
        graphs::TABLE,
        launches::TABLE,
        links::TABLE,
        memory::TABLE,
        streams::TABLE,
        TABLE,
    ];
    let is_named = |entry: &&EntryPoint| entry.symbol.split('_').next() == Some(name);
    let named = Vec::from_iter(tables.into_iter().flatten().filter(is_named));
    if named.is_empty() {
        unknown(name);
    }
    let fits = |entry: &&EntryPoint| {
        entry.version <= version && (flags == PER_THREAD_STREAMS || !is_per_thread(entry.symbol))
    };
    let newest = named
        .into_iter()
        .filter(fits)
        .max_by_key(|entry| (is_per_thread(entry.symbol), entry.version));
    newest.map(|entry| (entry.address)())
}

fn look_up(name: In<u8>, function: Out<usize>, version: c_int, flags: u64) -> Result<bool> {
    let found = find(&name.text()?, version, flags);
    function.set(found.unwrap_or(0)).map(|()| found.is_some())
}

entry_points! {
    driver, null;

    cuGetProcAddress 11030: (name: In<u8>, function: Out<usize>, version: c_int, flags: u64) {
        look_up(name, function, version, flags)?.then_some(()).ok_or(Status::NotFound)
    }
    cuGetProcAddress_v2 12000: (name: In<u8>, function: Out<usize>, version: c_int, flags: u64, why: Out<c_int>) {
        why.offer(if look_up(name, function, version, flags)? { 0 } else { TOO_OLD });
        Ok(())
    }
}
