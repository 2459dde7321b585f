//! Streams and events.

use std::ffi::{c_int, c_uint};
use std::sync::Arc;

use super::pointers::Out;
use crate::driver::{CaptureMode, ContextId, EventId, GraphId, Status, StreamId, Work};

entry_points! {
    driver, null;

    cuStreamCreate 2000: (stream: Out<StreamId>, flags: c_uint) {
        stream.set(driver.create_stream(flags)?)
    }
    cuStreamDestroy_v2 4000: (stream: StreamId) {
        driver.streams.take(stream).map(drop)
    }
    cuStreamGetCtx 9020, cuStreamGetCtx_ptsz 9020: (on: StreamId, context: Out<ContextId>) {
        driver.contexts_of(on, null).and_then(|(own, green)| context.set(green.unwrap_or(own)))
    }
    cuStreamGetCtx_v2 12050: (on: StreamId, context: Out<ContextId>, green: Out<ContextId>) {
        let (own, within) = driver.contexts_of(on, null)?;
        green.offer(within.unwrap_or_default());
        context.set(own)
    }
    cuGreenCtxStreamCreate 12050: (stream: Out<StreamId>, green: ContextId, flags: c_uint, priority: c_int) {
        stream.set(driver.create_green_stream(green)?)
    }
    cuStreamQuery 2000, cuStreamQuery_ptsz 7000: (on: StreamId) {
        driver.stream(on, null).and_then(|stream| driver.query_stream(stream))
    }
    cuStreamSynchronize 2000, cuStreamSynchronize_ptsz 7000: (on: StreamId) {
        driver.stream(on, null).and_then(|stream| driver.finish_stream(stream))
    }
    cuStreamWaitEvent 3020, cuStreamWaitEvent_ptsz 7000: (on: StreamId, event: EventId, flags: c_uint) {
        driver.stream(on, null).and_then(|stream| driver.wait_for(stream, event))
    }
    cuLaunchHostFunc 10000, cuLaunchHostFunc_ptsz 10000: (on: StreamId, function: Option<extern "C" fn(usize)>, data: usize) {
        let (stream, function) = (driver.stream(on, null)?, function.ok_or(Status::InvalidValue)?);
        driver.submit(stream, Work::Host(Arc::new(move || function(data))))
    }
    cuStreamAddCallback 5000, cuStreamAddCallback_ptsz 7000: (
        on: StreamId, function: Option<extern "C" fn(StreamId, c_int, usize)>, data: usize, flags: c_uint
    ) {
        let (stream, function) = (driver.stream(on, null)?, function.ok_or(Status::InvalidValue)?);
        driver.submit(stream, Work::Host(Arc::new(move || function(on, 0, data))))
    }

    cuStreamBeginCapture_v2 10010, cuStreamBeginCapture_v2_ptsz 10010: (on: StreamId, mode: CaptureMode) {
        driver.stream(on, null).and_then(|stream| driver.begin_capture(stream, mode))
    }
    cuStreamEndCapture 10000, cuStreamEndCapture_ptsz 10000: (on: StreamId, graph: Out<GraphId>) {
        let stream = driver.stream(on, null)?;
        graph.set(driver.end_capture(stream)?)
    }
    cuStreamIsCapturing 10000, cuStreamIsCapturing_ptsz 10000: (on: StreamId, status: Out<u32>) {
        let stream = driver.stream(on, null)?;
        status.set(driver.capture_status(stream)?)
    }
    cuThreadExchangeStreamCaptureMode 10010: (mode: Out<CaptureMode>) {
        mode.set(std::mem::replace(&mut driver.thread().capture_mode, mode.get()?))
    }

    cuEventCreate 2000: (event: Out<EventId>, flags: c_uint) {
        event.set(driver.create_event(flags)?)
    }
    cuEventDestroy_v2 4000: (event: EventId) {
        driver.events.take(event).map(drop)
    }
    cuEventRecord 2000, cuEventRecord_ptsz 7000: (event: EventId, on: StreamId) {
        driver.stream(on, null).and_then(|stream| driver.record(event, stream))
    }
    cuEventQuery 2000: (event: EventId) {
        driver.query_event(event)
    }
    cuEventSynchronize 2000: (event: EventId) {
        driver.finish_event(event)
    }
    cuEventElapsedTime 2000, cuEventElapsedTime_v2 12080: (milliseconds: Out<f32>, start: EventId, end: EventId) {
        let (start, end) = (driver.time_of(start)? as f64, driver.time_of(end)? as f64);
        milliseconds.set(((end - start) / 1e6) as f32)
    }
}
