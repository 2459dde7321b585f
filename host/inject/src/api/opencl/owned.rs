//! Objects that we make for ourselves, and release.

use super::driver::*;

/// One of the driver's objects, with the function that releases it.
pub(super) struct Owned<T: Copy>(pub(super) T, unsafe fn(T) -> Status);

impl<T: Copy> Owned<T> {
    pub(super) fn new(
        create: impl FnOnce(*mut Status) -> T,
        release: unsafe fn(T) -> Status,
    ) -> Result<Self, Status> {
        let mut status = INVALID_OPERATION;
        let made = create(&mut status);
        check(status).map(|()| Self(made, release))
    }
}

impl Owned<Event> {
    /// The event of the command that `enqueue` makes.
    pub(super) fn event(enqueue: impl FnOnce(*mut Event) -> Status) -> Result<Self, Status> {
        let mut event = Event::default();
        check(enqueue(&mut event)).map(|()| Self(event, clReleaseEvent))
    }
}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: this is our one reference.
        unsafe { self.1(self.0) };
    }
}

pub(super) fn check(status: Status) -> Result<(), Status> {
    if status == SUCCESS { Ok(()) } else { Err(status) }
}
