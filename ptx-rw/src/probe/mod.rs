//! What is spliced into a module: one folder for each kind of probe, and here what all share.

pub(crate) mod counts;
mod memory;
mod room;
mod tails;

pub(crate) use room::check_room;

use crate::edit::{Item, Module, Span, words};

/// All that a probe names outside functions begins so.
const PREFIX: &str = "__bbprof_";

/// Whether `module` has a probe in it.
pub(crate) fn is_instrumented(module: &Module) -> bool {
    declared_names(module).any(|name| name.starts_with(PREFIX))
}

/// The names among the first words of each variable's declaration, and those of parameters.
fn declared_names(module: &Module) -> impl Iterator<Item = &str> {
    let spans = module.items.iter().filter_map(|item| match item {
        Item::Other(span) => Some(Span { end: span.end.min(span.start + 256), ..*span }),
        Item::Routine(routine) => routine.parameters,
        _ => None,
    });
    spans.flat_map(|span| words::names(&module.code[span]))
}
