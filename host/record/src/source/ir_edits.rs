//! Changes to LLVM's IR, as text, that clang has no option for.

use std::collections::HashSet;

const VERSIONS: &str = "!opencl.ocl.version = !{";

/// `ir`, fit for the optimiser and the translator. With `fuses`, `a * b + c` is rounded once.
pub(super) fn adjusted(ir: &str, fuses: bool) -> String {
    let adjust = |line: &str| match line.strip_suffix('"') {
        // The optimiser narrows integers to any width, unless it knows which are native.
        Some(layout) if line.starts_with("target datalayout") && !line.contains("-n") => {
            format!("{layout}-n8:16:32:64\"\n")
        }
        // In a module that says it is C++, the translator takes built-ins for unknown functions.
        _ if line.starts_with("!opencl.cxx.version") => String::new(),
        // Linked units each bring their language version, and the translator takes only one.
        _ if line.starts_with(VERSIONS) => format!("{VERSIONS}{}}}\n", newest_version(ir, line)),
        // SPIR-V cannot leave the choice to the driver's back end, so this makes the same one.
        _ if fuses => line.replace("@llvm.fmuladd.", "@llvm.fma.") + "\n",
        _ => format!("{line}\n"),
    };
    // The source may call `llvm.fma` too, and a function is declared only once.
    let mut declared = HashSet::new();
    let is_new = |line: &String| match line.split_once("@llvm.fma.") {
        Some((_, rest)) if line.starts_with("declare") => {
            declared.insert(rest.split('(').next().map(String::from))
        }
        _ => true,
    };
    ir.lines().map(adjust).filter(is_new).collect()
}

/// Of the nodes that `line` lists, the one with the highest pair, as in `!{i32 3, i32 0}`.
fn newest_version<'a>(ir: &str, line: &'a str) -> &'a str {
    let nodes = line.trim_start_matches(VERSIONS).trim_end_matches('}').split(", ");
    let pair =
        |node: &&str| ir.lines().rev().find_map(|l| l.strip_prefix(node)?.strip_prefix(" = "));
    nodes.max_by_key(pair).unwrap_or_default()
}
