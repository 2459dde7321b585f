//! Waits until the inputs of a launch are ready, but never for good: they may be waiting for the
//! very thread that is held.

use std::ptr::null_mut;
use std::time::Duration;

use bbprof_protocol::Obstacle;

use crate::api::opencl::driver::*;
use crate::api::opencl::owned::Owned;
use crate::api::opencl::user_events;
use crate::core::throttle::Throttle;

const TIMEOUT: Duration = Duration::from_secs(60);
/// While there is a user event that the application has yet to set.
const USER_EVENT_TIMEOUT: Duration = Duration::from_secs(1);

/// Waits for all that is on `queue`, and for the events of `wait_list`.
pub(super) fn until_ready(queue: Queue, wait_list: &[Event]) -> Result<(), Obstacle> {
    // The marker has no wait list, which would hold up the queue even if the launch were refused.
    // SAFETY: the driver has just answered a question about this queue.
    let enqueue = |event| unsafe { clEnqueueMarkerWithWaitList(queue, 0, null_mut(), event) };
    let marker = Owned::event(enqueue).map_err(Obstacle::NoCopy)?;
    let timeout = if user_events::is_any_open() { USER_EVENT_TIMEOUT } else { TIMEOUT };
    let events = [&[marker.0], wait_list].concat();
    for queue in events.iter().filter_map(|event| event.get::<Queue>(EVENT_COMMAND_QUEUE)) {
        if queue.0 != 0 {
            // SAFETY: an event keeps its queue alive.
            unsafe { clFlush(queue) };
        }
    }
    let left = || events.iter().filter(|event| event.state() > SUCCESS).count() as u64;
    Throttle::default().wait(timeout, || Some(left()).filter(|&left| left > 0));
    let is_ready = events.iter().all(|event| event.state() == SUCCESS);
    is_ready.then_some(()).ok_or(Obstacle::Waiting)
}
