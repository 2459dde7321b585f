//! What is spliced into a module. Each probe has a folder.

mod arrival;
pub(crate) mod counts;
mod hazards;
mod memory;
pub(crate) mod shader_counts;

use spirv::Op;

use crate::edit::{Editor, Index, Section, literal};

/// The string that marks a module as instrumented.
const MARK: &str = "instrumented by bbprof";

pub(crate) fn is_instrumented(index: &Index) -> bool {
    index.section(Section::Strings).any(|inst| inst.is(Op::String) && inst.string(1).0 == MARK)
}

fn mark_as_instrumented(out: &mut Editor) {
    let mark = out.fresh();
    out.append(Section::Strings, Op::String, &[&[mark.0], &literal(MARK)[..]].concat());
}
