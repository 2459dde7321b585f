//! Talks to the `bbprof run` process.

use std::ffi::{CStr, OsStr};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use bbprof_protocol::{
    BuildInput, Configuration, Device, Prepared, Reason, Reply, Report, Request, SOCKET, Settings,
    SkipCode, WhichPlacement,
};

use super::connection::Connection;
use super::process::{PerProcess, lock};

pub(crate) fn unreachable() -> Reason {
    SkipCode::Internal.because("the process could not reach `bbprof run`")
}

#[derive(Default)]
struct Session {
    /// The connection that reports go over.
    connection: Mutex<Option<Connection>>,
    settings: OnceLock<Settings>,
}

static SESSION: PerProcess<Session> = PerProcess::new();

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

pub(super) fn socket() -> Option<&'static Path> {
    address()?.as_pathname()
}

/// Whether the environment asks for a profile.
pub fn is_asked() -> bool {
    address().is_some()
}

/// Writes without raising `SIGPIPE`.
struct WithoutSigpipe<'a>(&'a UnixStream);

impl Write for WithoutSigpipe<'_> {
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
    bbprof_protocol::send(&mut WithoutSigpipe(stream), request).ok()?;
    bbprof_protocol::receive(&mut stream).ok()
}

/// Asks over a connection of its own, so that no other thread waits.
pub fn ask(request: &Request) -> Result<Reply, Reason> {
    match connect().and_then(|stream| exchange(&stream, request)) {
        Some(Reply::Refused(reason)) => Err(reason),
        reply => reply.ok_or_else(unreachable),
    }
}

/// While the result lives, `bbprof run` can tell the user that the driver's compiler is at work.
pub fn compiling() -> Option<UnixStream> {
    connect()
        .filter(|own| bbprof_protocol::send(&mut WithoutSigpipe(own), &Request::Compiling).is_ok())
}

/// Succeeds if the user wants counts of any of `kernels`.
pub fn wants(kernels: Vec<String>) -> Result<(), Reason> {
    ask(&Request::Wants { kernels }).map(drop)
}

/// The code of `input`, with counters for `device`.
pub fn prepare(
    input: BuildInput,
    device: Device,
    configuration: Configuration,
) -> Result<Prepared, Reason> {
    match ask(&Request::Prepare {
        input,
        device,
        placement: WhichPlacement::Chosen,
        configuration,
    })? {
        Reply::Prepared(prepared) => Ok(prepared),
        _ => Err(unreachable()),
    }
}

/// What the user chose.
pub fn settings() -> &'static Settings {
    let session = SESSION.get();
    if session.settings.get().is_none() {
        say_hello();
    }
    session.settings.get_or_init(Settings::default)
}

/// Opens the lasting connection, by whose end `bbprof run` learns of that of the process.
pub(crate) fn say_hello() {
    keep_open(&mut lock(&SESSION.get().connection));
}

fn keep_open(connection: &mut Option<Connection>) -> Option<&UnixStream> {
    if connection.as_ref().and_then(Connection::stream).is_none() {
        *connection = None;
        let (known, opened) = (&SESSION.get().settings, Connection::new(connect()?));
        let number = known.get().and_then(|settings| settings.process_number);
        let hello = Request::Hello { process: std::process::id(), number };
        let Reply::Settings(settings) = exchange(opened.stream()?, &hello)? else { return None };
        known.get_or_init(|| settings);
        *connection = Some(opened);
    }
    connection.as_ref()?.stream()
}

pub(crate) fn report(report: Report) {
    let mut connection = lock(&SESSION.get().connection);
    let request = Request::Report(report);
    if keep_open(&mut connection).and_then(|stream| exchange(stream, &request)).is_none() {
        *connection = None;
    }
}

pub(crate) fn say_goodbye() {
    let mut connection = lock(&SESSION.get().connection);
    keep_open(&mut connection).and_then(|stream| exchange(stream, &Request::Goodbye));
    *connection = None;
}
