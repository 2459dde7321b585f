//! Allocations and copies.

use std::ffi::{c_int, c_uint};
use std::sync::Arc;

use super::devices::MEMORY_BYTES;
use super::pointers::{Address, In, Out, Pageable};
use crate::driver::{Driver, End, Result, Status, StreamId, Work};
use crate::error::stop;
use crate::memory::UNDEFINED;

/// What the name of a call says about one end of its copy.
#[derive(Clone, Copy)]
enum Side {
    Device(Address),
    /// On the host, unless the driver knows the address.
    Any(Address),
}

fn fresh(driver: &mut Driver, bytes: usize) -> Result<Vec<u8>> {
    driver.forbid_in_capture()?;
    match bytes {
        0 => Err(Status::InvalidValue),
        1..=MEMORY_BYTES => Ok(vec![UNDEFINED; bytes]),
        _ => Err(Status::OutOfMemory),
    }
}

fn end(driver: &mut Driver, side: Side, bytes: usize) -> Result<End> {
    match side {
        Side::Any(start) if start.number() != 0 && driver.allocation(start.number()).is_none() => {
            Ok(End::Pageable(Arc::new(Pageable(start, bytes))))
        }
        Side::Any(start) | Side::Device(start) => {
            driver.bytes(start.number(), bytes).map(|_| End::Allocated(start.number()))
        }
    }
}

/// Puts a copy on the stream that `on` and `null` name, and returns that.
fn copy(
    driver: &mut Driver,
    [to, from]: [Side; 2],
    bytes: usize,
    [on, null]: [StreamId; 2],
) -> Result<StreamId> {
    let stream = driver.stream(on, null)?;
    if bytes > 0 {
        let (to, from) = (end(driver, to, bytes)?, end(driver, from, bytes)?);
        driver.submit(stream, Work::Copy { to, from, bytes })?;
    }
    Ok(stream)
}

fn copy_now(driver: &mut Driver, sides: [Side; 2], bytes: usize, null: StreamId) -> Result<()> {
    copy(driver, sides, bytes, [null; 2]).and_then(|stream| driver.finish_stream(stream))
}

fn fill(
    driver: &mut Driver,
    start: u64,
    pattern: &[u8],
    times: usize,
    [on, null]: [StreamId; 2],
) -> Result<()> {
    driver.bytes(start, pattern.len().saturating_mul(times))?;
    let stream = driver.stream(on, null)?;
    driver.submit(stream, Work::Fill { start, pattern: pattern.into(), times })
}

entry_points! {
    driver, null;

    cuMemAlloc_v2 3020: (start: Out<u64>, bytes: usize) {
        let contents = fresh(driver, bytes)?;
        start.set(driver.context()?.memory.allocate(contents))
    }
    cuMemAllocHost_v2 3020: (start: Out<u64>, bytes: usize) {
        let contents = fresh(driver, bytes)?;
        start.set(driver.context()?.memory.allocate_on_host(contents))
    }
    cuMemFree_v2 3020, cuMemFreeHost 2000: (start: u64) {
        if start == 0 { Ok(()) } else { driver.free(start) }
    }
    cuMemGetAddressRange_v2 3020: (start: Out<u64>, bytes: Out<usize>, address: u64) {
        let found = driver.allocation(address).ok_or(Status::NotFound)?;
        start.offer(found.start);
        bytes.offer(found.bytes.len());
        Ok(())
    }
    cuPointerGetAttribute 4000: (value: Out<c_uint>, which: c_int, address: u64) {
        const MEMORY_TYPE: c_int = 2;
        const HOST: c_uint = 1;
        const DEVICE: c_uint = 2;
        if which != MEMORY_TYPE {
            stop(format!("the pointer attribute {which} is not known"));
        }
        value.set(if driver.allocation(address).ok_or(Status::InvalidValue)?.is_on_host() { HOST } else { DEVICE })
    }

    cuMemcpy 4000, cuMemcpy_ptds 7000: (to: Address, from: Address, bytes: usize) {
        copy_now(driver, [Side::Any(to), Side::Any(from)], bytes, null)
    }
    cuMemcpyHtoD_v2 3020, cuMemcpyHtoD_v2_ptds 7000: (to: Address, from: Address, bytes: usize) {
        copy_now(driver, [Side::Device(to), Side::Any(from)], bytes, null)
    }
    cuMemcpyDtoH_v2 3020, cuMemcpyDtoH_v2_ptds 7000: (to: Address, from: Address, bytes: usize) {
        copy_now(driver, [Side::Any(to), Side::Device(from)], bytes, null)
    }
    cuMemcpyAsync 4000, cuMemcpyAsync_ptsz 7000: (to: Address, from: Address, bytes: usize, on: StreamId) {
        copy(driver, [Side::Any(to), Side::Any(from)], bytes, [on, null]).map(drop)
    }
    cuMemcpyHtoDAsync_v2 3020, cuMemcpyHtoDAsync_v2_ptsz 7000: (to: Address, from: Address, bytes: usize, on: StreamId) {
        copy(driver, [Side::Device(to), Side::Any(from)], bytes, [on, null]).map(drop)
    }
    cuMemcpyDtoHAsync_v2 3020, cuMemcpyDtoHAsync_v2_ptsz 7000: (to: Address, from: Address, bytes: usize, on: StreamId) {
        copy(driver, [Side::Any(to), Side::Device(from)], bytes, [on, null]).map(drop)
    }
    cuMemcpyDtoDAsync_v2 3020, cuMemcpyDtoDAsync_v2_ptsz 7000: (to: Address, from: Address, bytes: usize, on: StreamId) {
        copy(driver, [Side::Device(to), Side::Device(from)], bytes, [on, null]).map(drop)
    }
    cuMemcpyBatchAsync_v2 13000: (
        to: In<Address>, from: In<Address>, sizes: In<usize>, count: usize, hints: Address, starts: Address,
        hint_count: usize, on: StreamId
    ) {
        let mut all = to.array(count)?.iter().zip(from.array(count)?).zip(sizes.array(count)?);
        all.try_for_each(|((&to, &from), &bytes)| copy(driver, [Side::Any(to), Side::Any(from)], bytes, [on, null]).map(drop))
    }

    // An array here is an allocation, with one row of bytes.
    cuArrayCreate_v2 3020: (array: Out<u64>, description: In<[usize; 3]>) {
        const ONE_BYTE: usize = 1 << 32 | 1;
        let [width, 0, ONE_BYTE] = description.get()? else { stop("an array has one row of single bytes") };
        let contents = fresh(driver, width)?;
        array.set(driver.context()?.memory.allocate(contents))
    }
    cuMemcpyHtoA_v2 3020: (to: Address, offset: usize, from: Address, bytes: usize) {
        copy_now(driver, [Side::Device(to.plus(offset)), Side::Any(from)], bytes, null)
    }
    cuMemcpyAtoH_v2 3020: (to: Address, from: Address, offset: usize, bytes: usize) {
        copy_now(driver, [Side::Any(to), Side::Device(from.plus(offset))], bytes, null)
    }

    cuMemsetD8_v2 3020, cuMemsetD8_v2_ptds 7000: (start: u64, value: u8, times: usize) {
        fill(driver, start, &[value], times, [null; 2])
    }
    cuMemsetD32_v2 3020, cuMemsetD32_v2_ptds 7000: (start: u64, value: u32, times: usize) {
        fill(driver, start, &value.to_le_bytes(), times, [null; 2])
    }
    cuMemsetD32Async 3020, cuMemsetD32Async_ptsz 7000: (start: u64, value: u32, times: usize, on: StreamId) {
        fill(driver, start, &value.to_le_bytes(), times, [on, null])
    }
}
