//! The messages between `bbprof run` and the library that it injects. Both come from one build, so
//! nothing here is stable.
//!
//! The library connects to the socket that [`SOCKET`] names, and each [`Request`] gets one
//! [`Reply`]. A process reports over one lasting connection, from `Hello` to `Goodbye`. Other
//! requests may take long, so each gets a connection of its own.
//!
//! | Subject | Here |
//! |---|---|
//! | Getting code with counters | [`BuildInput`], [`ShaderInput`], [`Device`], [`Prepared`] |
//! | Saying why there is none | [`Reason`] |
//! | Saying what ran | [`Report`], [`Caller`], [`Offload`] |
//! | Saying what is running, in case the process dies | [`in_flight`] |
//! | Comparing a kernel with its original | [`Round`], [`Obstacle`] |
//! | Bytes | [`send`], [`receive`], [`encode`], [`decode`] |
//!
//! ```
//! use bbprof_protocol::{Request, receive, send};
//!
//! let mut wire = Vec::new();
//! send(&mut wire, &Request::Hello { process: 7, number: None })?;
//! assert!(matches!(receive(&mut &wire[..])?, Request::Hello { process: 7, .. }));
//! # Ok::<(), std::io::Error>(())
//! ```
#![allow(missing_docs, reason = "a field has a comment only where its name is not enough")]
#![allow(clippy::question_mark, reason = "in derived code")]

mod caller;
mod code;
pub mod in_flight;
mod reason;
mod region;
mod report;
mod shader;
mod verify;
mod wire;

pub use bbprof_driver::Usage;
pub use bbprof_driver::opencl::OpenClDevice;
pub use caller::*;
pub use code::*;
pub use reason::*;
pub use region::*;
pub use report::*;
pub use shader::*;
pub use verify::*;
pub use wire::*;
