//! Work runs as late as CUDA allows, so a missing wait shows every time.

use crate::cuda::*;

const UNSUPPORTED_IN_CAPTURE: Status = 900;
const CAPTURE_INVALIDATED: Status = 901;
/// Other tests run meanwhile, and a global capture would forbid their calls.
const THREAD_LOCAL_CAPTURE: i32 = 1;

/// A word that holds 0, and a kernel that adds 64 to it.
fn counter() -> (u64, Handle) {
    enter(0);
    let out = word();
    launch(kernel("st.global.u32 [%at], 0"), LEGACY_STREAM, out);
    assert_eq!(cuCtxSynchronize(), 0);
    (out, kernel("red.global.add.u32 [%at], 1"))
}

#[test]
fn another_stream_sees_a_launch_only_after_waiting_for_it() {
    let ((out, add), writer, reader) = (counter(), stream(), stream());
    let event = made(|event| cuEventCreate(event, 0)).unwrap();
    assert_eq!(
        [launch(add, writer, out), cuEventRecord(event, writer), launch(add, writer, out)],
        [0; 3]
    );
    assert_eq!([read(out, reader), read(out, LEGACY_STREAM)], [0, 0]);
    assert_eq!(cuStreamWaitEvent(reader, event, 0), 0);
    assert_eq!([read(out, reader), read(out, writer)], [64, 128]);
}

#[test]
fn captured_work_runs_with_each_launch_of_its_graph() {
    let ((out, add), stream) = (counter(), stream());
    assert_eq!(cuStreamBeginCapture_v2(stream, THREAD_LOCAL_CAPTURE), 0);
    assert_eq!([launch(add, stream, out), launch(add, stream, out)], [0; 2]);
    let graph = made(|graph| cuStreamEndCapture(stream, graph)).unwrap();
    let executable = made(|to| cuGraphInstantiateWithFlags(to, graph, 0)).unwrap();
    for launches in 0..3 {
        assert_eq!(read(out, stream), launches * 128);
        assert_eq!(cuGraphLaunch(executable, stream), 0);
    }
}

#[test]
fn waiting_during_a_capture_invalidates_it() {
    enter(0);
    let stream = stream();
    assert_eq!(cuStreamBeginCapture_v2(stream, THREAD_LOCAL_CAPTURE), 0);
    assert_eq!(cuStreamSynchronize(stream), UNSUPPORTED_IN_CAPTURE);
    assert_eq!(made(|graph| cuStreamEndCapture(stream, graph)), Err(CAPTURE_INVALIDATED));
}
