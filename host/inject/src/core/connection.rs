//! The lasting connection, whose descriptor the application may close and then use for its own.

use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Once;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::Relaxed};

/// Programs count on getting the lowest numbers, and shells claim some by name.
const LOWEST_DESCRIPTOR: RawFd = 500;

/// Those of the newest connection, for the handler of forks.
static DESCRIPTOR: AtomicI32 = AtomicI32::new(-1);
static INODE: AtomicU64 = AtomicU64::new(0);

pub(super) struct Connection {
    stream: ManuallyDrop<UnixStream>,
    inode: Option<u64>,
}

fn socket_inode(descriptor: RawFd) -> Option<u64> {
    // SAFETY: `fstat` takes any number, and fills plain data.
    unsafe {
        let mut found: libc::stat = std::mem::zeroed();
        let is_socket = libc::fstat(descriptor, &mut found) == 0
            && found.st_mode & libc::S_IFMT == libc::S_IFSOCK;
        is_socket.then_some(found.st_ino)
    }
}

/// A child that kept the connection open would hide its parent's end.
extern "C" fn close_in_child() {
    let descriptor = DESCRIPTOR.swap(-1, Relaxed);
    if socket_inode(descriptor) == Some(INODE.load(Relaxed)) {
        // SAFETY: what owns it belongs to the parent's state, which is never dropped.
        unsafe { libc::close(descriptor) };
    }
}

impl Connection {
    pub(super) fn new(stream: UnixStream) -> Self {
        static WATCHING: Once = Once::new();
        // SAFETY: the copy is a new descriptor, and the handler is safe after a fork.
        let stream = unsafe {
            WATCHING.call_once(|| _ = libc::pthread_atfork(None, None, Some(close_in_child)));
            match libc::fcntl(stream.as_raw_fd(), libc::F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR) {
                ..0 => stream,
                copy => UnixStream::from_raw_fd(copy),
            }
        };
        let inode = socket_inode(stream.as_raw_fd());
        INODE.store(inode.unwrap_or(0), Relaxed);
        DESCRIPTOR.store(stream.as_raw_fd(), Relaxed);
        Self { stream: ManuallyDrop::new(stream), inode }
    }

    /// The stream, unless the application has closed it.
    pub(super) fn stream(&self) -> Option<&UnixStream> {
        (socket_inode(self.stream.as_raw_fd()) == self.inode).then_some(&*self.stream)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.stream().is_some() {
            // SAFETY: it is still ours, and is not used again.
            unsafe { ManuallyDrop::drop(&mut self.stream) };
        }
    }
}
