//! A module as lossless words, an index over them, and edits to them. Nothing here knows an
//! environment or a probe.

mod editor;
mod fold;
pub(crate) mod grammar;
mod index;
mod module;

pub(crate) use editor::{Editor, Suspended, literal, words};
pub use fold::fold;
pub use index::Index;
pub(crate) use index::{Definition, Section, Set};
pub use module::{Id, Inst, Module};
