//! The strings in which llvm-spirv can keep the source's argument types, with one entry for each.

use rustc_hash::FxHashSet;
use spirv::Op;

use crate::edit::{Editor, Section, literal};

/// Adds an entry for a pointer to `uint` to those of `kernels`.
pub(crate) fn describe_added_argument(out: &mut Editor, kernels: &FxHashSet<&str>) {
    for inst in out.index.section(Section::Strings).filter(|inst| inst.is(Op::String)) {
        let text = inst.string(1).0;
        let entry = match text.splitn(3, '.').collect::<Vec<_>>()[..] {
            ["kernel_arg_type", kernel, _] if kernels.contains(kernel) => "uint*,",
            ["kernel_arg_type_qual", kernel, _] if kernels.contains(kernel) => ",",
            _ => continue,
        };
        out.rewrite(inst, &[&[inst.word(0)], &literal(&(text + entry))[..]].concat());
    }
}
