//! The library that `bbprof run` loads into an application. It holds no rewriter: it asks the
//! `bbprof run` process for code with counters, and tells it what ran. Without that process's
//! socket in the environment, it passes every call on.
//!
//! | Job | Here |
//! |---|---|
//! | Be found by callers of `dlsym` | `dlsym`, with [`core::lookup`] |
//! | Keep panics in, and survive forks | [`core::guard`], [`core::PerProcess`] |
//! | Ask `bbprof run` | [`core::client`] |
//! | Collect in the background, and at the exit | [`core::collector`] |
//! | Report before `_exit`, `exec` or a signal | `core::exits`, `core::signals` |
//! | Add up launches and copies, and report them | [`core::totals`], [`core::report`] |
//! | Leave out trials, and what is outside the capture window | [`core::capture`] |
//! | Tell who launches: ranges and stacks | [`core::callers`], with `api::nvtx` and `api::ranges` |
//! | Mark what is running, in case the process dies | [`core::in_flight`] |
//! | Slow an application down to the speed of collecting | [`core::throttle`] |
//! | Stand between the application and a driver | `api::opencl`, `api::cuda`, `api::vulkan` |
//! | Have Python's frameworks say what a driver cannot see | `api::frameworks` |
//! | Tell the regions of OpenMP and OpenACC apart, and time them | `api::offload` |
//!
//! ```
//! // Nobody asked for a profile of this process.
//! assert!(!bbprof_inject::core::client::is_asked());
//! ```
#![allow(unsafe_code, reason = "this library stands between an application and its drivers")]

mod api;
pub mod core;
mod dlsym;
