//! Contexts.

use std::ffi::{c_int, c_uint};

use super::pointers::{Address, In, Out};
use crate::driver::{ContextId, DeviceId, Status};
use crate::error::stop;

entry_points! {
    driver, null;

    cuCtxCreate_v2 3020: (context: Out<ContextId>, flags: c_uint, device: DeviceId) {
        context.set(driver.create_context(device)?)
    }
    cuCtxCreate_v4 12050: (context: Out<ContextId>, parameters: In<u8>, flags: c_uint, device: DeviceId) {
        if !parameters.is_null() {
            stop("a context takes no parameters");
        }
        context.set(driver.create_context(device)?)
    }
    cuCtxDestroy 2000, cuCtxDestroy_v2 4000, cuCtxDetach 2000: (context: ContextId) {
        driver.thread().contexts.pop_if(|top| *top == context);
        driver.destroy_context(context)
    }
    cuDevicePrimaryCtxRetain 7000: (context: Out<ContextId>, device: DeviceId) {
        context.set(driver.retain_primary(device)?)
    }
    cuDevicePrimaryCtxRelease 7000, cuDevicePrimaryCtxRelease_v2 11000: (device: DeviceId) {
        driver.release_primary(device)
    }
    cuDevicePrimaryCtxReset 7000, cuDevicePrimaryCtxReset_v2 11000: (device: DeviceId) {
        driver.reset_primary(device)
    }
    cuDevicePrimaryCtxGetState 7000: (device: DeviceId, flags: Out<c_uint>, is_active: Out<c_int>) {
        flags.set(0)?;
        is_active.set(driver.active_primary(device)?.is_some().into())
    }

    // A green context here has the whole device.
    cuDeviceGetDevResource 12040: (device: DeviceId, resource: Address, kind: c_int) {
        driver.device(device).map(drop)
    }
    cuDevResourceGenerateDesc 12040: (description: Out<usize>, resources: Address, count: c_uint) {
        description.set(1)
    }
    cuGreenCtxCreate 12040: (green: Out<ContextId>, description: usize, device: DeviceId, flags: c_uint) {
        let primary = driver.retain_primary(device)?;
        green.set(driver.greens.add(primary))
    }
    cuCtxFromGreenCtx 12040: (context: Out<ContextId>, green: ContextId) {
        driver.greens.at(green).and_then(|_| context.set(green))
    }
    cuGreenCtxDestroy 12040: (green: ContextId) {
        let primary = driver.greens.take(green)?;
        let device = driver.contexts.at(primary)?.device;
        driver.release_primary(device)
    }

    cuCtxGetCurrent 4000: (context: Out<ContextId>) {
        driver.devices()?;
        context.set(driver.thread().contexts.last().copied().unwrap_or_default())
    }
    cuCtxSetCurrent 4000: (context: ContextId) {
        let next = (context != ContextId::default()).then_some(context);
        next.map(|next| driver.resolve(next)).transpose()?;
        driver.thread().contexts.pop();
        driver.thread().contexts.extend(next);
        Ok(())
    }
    cuCtxPushCurrent_v2 4000: (context: ContextId) {
        driver.resolve(context)?;
        driver.thread().contexts.push(context);
        Ok(())
    }
    cuCtxPopCurrent_v2 4000: (context: Out<ContextId>) {
        context.offer(driver.thread().contexts.pop().ok_or(Status::InvalidContext)?);
        Ok(())
    }
    cuCtxGetDevice 2000: (device: Out<DeviceId>) {
        let current = driver.current()?;
        device.set(driver.contexts.at(current)?.device)
    }
    cuCtxGetLimit 3010: (value: Out<usize>, limit: c_int) {
        let known = driver.context()?.limits.get(&limit).copied();
        value.set(known.unwrap_or_else(|| stop(format!("the limit {limit} is not known"))))
    }
    cuCtxSetLimit 3010: (limit: c_int, value: usize) {
        driver.context()?.limits.insert(limit, value);
        Ok(())
    }
    cuCtxSynchronize 2000: () {
        let current = driver.current()?;
        driver.forbid_in_capture().and_then(|()| driver.finish_context(current))
    }
}
