//! The library that `bbprof run` loads into an application. It holds no rewriter: it asks the
//! `bbprof run` process for code with counters, and tells it what ran. Without that process's
//! socket in the environment, it passes every call on.
//!
//! | Job | Here |
//! |---|---|
//! | Be found by callers of `dlsym` | [`lookup`] |
//! | Keep panics in; forks, exit and a background thread | [`process`] |
//! | Take a last snapshot before `_exit` | `exits` |
//! | Ask `bbprof run` | [`client`] |
//! | Add up launches and copies, and report them | [`ledger`] |
//! | Stand between the application and OpenCL | `opencl` |
//! | Tell the regions of OpenMP and OpenACC apart, and time them | `offload` |
//!
//! ```
//! // Nobody asked for a profile of this process.
//! assert!(!bbprof_inject::client::is_asked());
//! ```
#![allow(unsafe_code, reason = "this library stands between an application and its drivers")]

pub mod client;
mod cuda;
mod exits;
pub mod ledger;
pub mod lookup;
mod offload;
mod opencl;
pub mod process;
