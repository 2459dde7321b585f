//! A stand-in for `libcuda.so.1` that interprets PTX. `docs/testing.md` says what it shows.
//!
//! It is an oracle for the product, and so shares no code with it.
//!
//! | Layer | Does |
//! |---|---|
//! | `syntax` | Text to statements |
//! | `program` | Links modules, and decodes each instruction once |
//! | `instructions` | What instructions mean, one family to a file |
//! | `machine` | Runs a grid: blocks, warps, divergence and barriers |
//! | `driver` | Devices, contexts, modules, streams and graphs |
//! | `api` | The C entry points |

mod api;
mod driver;
mod error;
mod instructions;
mod machine;
mod memory;
mod program;
mod syntax;
