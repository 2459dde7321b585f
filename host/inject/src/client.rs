//! Talks to the `bbprof run` process.

use std::ffi::{CStr, OsStr};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Mutex, OnceLock};

use bbprof_protocol::{Device, Prepared, Recipe, Reply, Report, Request, SOCKET, Settings};

use crate::process::{PerProcess, lock};

const GONE: &str = "the process could not reach `bbprof run`";

#[derive(Default)]
struct Session {
    /// The connection that reports go over.
    line: Mutex<Option<UnixStream>>,
    settings: OnceLock<Settings>,
}

static SESSION: PerProcess<Session> = PerProcess::new();
/// The descriptor of that connection, where a forked child can reach it without a lock.
static LINE: AtomicI32 = AtomicI32::new(-1);

/// Read as the library loads, since the application may clear its environment later.
#[used]
#[unsafe(link_section = ".init_array")]
static READ_EARLY: extern "C" fn() = {
    extern "C" fn read() {
        address();
    }
    read
};

/// This must not allocate: allocators call `dlsym` as they start.
fn address() -> Option<&'static SocketAddr> {
    static ADDRESS: OnceLock<Option<SocketAddr>> = OnceLock::new();
    let read = || {
        // SAFETY: `getenv` gives null or a C string, which is copied at once.
        let path = unsafe { CStr::from_ptr(libc::getenv(SOCKET.as_ptr()).as_ref()?) };
        SocketAddr::from_pathname(OsStr::from_bytes(path.to_bytes())).ok()
    };
    ADDRESS.get_or_init(read).as_ref()
}

/// Whether the environment asks for a profile.
pub fn is_asked() -> bool {
    address().is_some()
}

/// Writes without raising `SIGPIPE`.
struct Quiet<'a>(&'a UnixStream);

impl Write for Quiet<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the pointer and the length are those of one slice.
        let sent = unsafe {
            libc::send(self.0.as_raw_fd(), bytes.as_ptr().cast(), bytes.len(), libc::MSG_NOSIGNAL)
        };
        usize::try_from(sent).map_err(|_| io::Error::last_os_error())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn connect() -> Option<UnixStream> {
    loop {
        match UnixStream::connect_addr(address()?) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            connected => return connected.ok(),
        }
    }
}

fn exchange(mut stream: &UnixStream, request: &Request) -> Option<Reply> {
    bbprof_protocol::send(&mut Quiet(stream), request).ok()?;
    bbprof_protocol::receive(&mut stream).ok()
}

/// Asks over a connection of its own, so that no other thread waits. The error is a skip reason.
pub fn ask(request: &Request) -> Result<Reply, String> {
    match connect().and_then(|stream| exchange(&stream, request)) {
        Some(Reply::Refused(reason)) => Err(reason),
        reply => reply.ok_or_else(|| GONE.into()),
    }
}

/// Succeeds if the user wants counts of any of `kernels`.
pub fn wants(kernels: Vec<String>) -> Result<(), String> {
    ask(&Request::Wants { kernels }).map(drop)
}

/// The code of `recipe`, with counters for `device`.
pub fn prepare(recipe: Recipe, device: Device) -> Result<Prepared, String> {
    match ask(&Request::Prepare { recipe, device })? {
        Reply::Prepared(prepared) => Ok(prepared),
        _ => Err(GONE.into()),
    }
}

/// What the user chose.
pub fn settings() -> Settings {
    let session = SESSION.get();
    if session.settings.get().is_none() {
        greet();
    }
    *session.settings.get_or_init(Settings::default)
}

/// Opens the lasting connection. From here on, an end with no goodbye makes the profile partial.
pub(crate) fn greet() {
    let session = SESSION.get();
    let mut line = lock(&session.line);
    if line.is_none()
        && let Some(stream) = connect()
        && let hello = (Request::Hello { process: std::process::id() })
        && let Some(Reply::Settings(settings)) = exchange(&stream, &hello)
    {
        session.settings.get_or_init(|| settings);
        LINE.store(stream.as_raw_fd(), Ordering::Relaxed);
        *line = Some(stream);
    }
}

pub(crate) fn report(report: Report) {
    greet();
    let mut line = lock(&SESSION.get().line);
    let request = Request::Report(report);
    if line.as_ref().is_some_and(|stream| exchange(stream, &request).is_none()) {
        // The application may have closed the descriptor, and have a file of its own there now.
        LINE.store(-1, Ordering::Relaxed);
        std::mem::forget(line.take());
    }
}

pub(crate) fn say_goodbye() {
    if let Some(stream) = lock(&SESSION.get().line).take() {
        LINE.store(-1, Ordering::Relaxed);
        if exchange(&stream, &Request::Goodbye).is_none() {
            std::mem::forget(stream);
        }
    }
}

/// A child that kept its parent's connection open would hide the parent's end.
pub(crate) fn close_inherited() {
    let line = LINE.swap(-1, Ordering::Relaxed);
    if line >= 0 {
        // SAFETY: the stream that owns it belongs to the parent's session, which is never dropped.
        unsafe { libc::close(line) };
    }
}
