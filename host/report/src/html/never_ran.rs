//! The list of code that never ran.

use std::collections::BTreeMap;

use bbprof_analysis::names::{brief, demangle};
use bbprof_analysis::{KernelFigures, coverage};
use bbprof_counters::graph::Flow;
use bbprof_counters::{FileId, Profile};
use bbprof_text::escape::printable;
use bbprof_text::units::counted;
use serde::Serialize;

use super::code::{Code, Spot};
use super::rows::{RowId, Rows};

/// What never ran of one file, or of one kernel without lines.
#[derive(Serialize)]
pub(super) struct Group {
    file: Option<FileId>,
    /// The runs of each line of that file, summed over all kernels.
    runs: Vec<(u32, u128)>,
    kernel: Option<RowId>,
    gaps: Vec<Gap>,
}

#[derive(Serialize)]
struct Gap {
    spot: Spot,
    what: String,
    /// Its lines, or else its instructions.
    size: usize,
    text: String,
}

pub(super) fn rows<'a>(
    profile: &'a Profile,
    kernels: &[KernelFigures<'a>],
    rows: &Rows,
    code: &mut Code<'a>,
) -> Vec<Group> {
    let mut groups = Vec::new();
    for (path, found) in coverage(profile) {
        let (file, text) = code.file(path);
        let text = Vec::from_iter(text.unwrap_or_default().lines());
        let gap = |line: u32, what: String, size| {
            let own = (line as usize).checked_sub(1).and_then(|at| text.get(at));
            Gap {
                spot: Spot::Line((file, line)),
                what,
                size,
                text: printable(&own.unwrap_or(&"").trim().replace('\t', " ")),
            }
        };
        let idle = found.functions.iter().filter(|(_, (_, calls))| *calls == 0);
        let idle = BTreeMap::from_iter(idle.map(|(name, &(line, _))| (line, name)));
        let runs = Vec::from_iter(found.lines.iter().map(|(&line, &runs)| (line, runs)));
        let stretches = runs.chunk_by(|a, b| a.1 == 0 && b.1 == 0 && !idle.contains_key(&b.0));
        let mut gaps = Vec::from_iter(stretches.filter(|own| own[0].1 == 0).map(|own| {
            let what = match idle.get(&own[0].0) {
                Some(name) => format!("the function {}", printable(&brief(&demangle(name)))),
                None => counted(own.len() as u64, "line", "lines"),
            };
            gap(own[0].0, what, own.len())
        }));
        let partial = found
            .branches
            .iter()
            .filter(|(_, ways)| ways.contains(&0) && ways.iter().any(|&way| way > 0));
        let mut lines = Vec::from_iter(partial.map(|(&(line, ..), _)| line));
        lines.dedup();
        gaps.extend(lines.into_iter().map(|line| gap(line, "a way of a branch".into(), 0)));
        groups.push(Group { file: Some(file), runs, kernel: None, gaps });
    }
    for kernel in kernels.iter().filter(|kernel| kernel.lines.is_empty()) {
        let gaps = kernel.functions.iter().flat_map(|body| {
            let flow = Flow::new(body.function);
            let blocks = body.function.blocks.entries();
            blocks.filter(move |&(id, _)| body.counts.blocks[id] == 0 && flow.is_reachable(id)).map(
                |(id, block)| Gap {
                    spot: Spot::block(body, id),
                    what: "a block".into(),
                    size: block.instructions.len(),
                    text: block
                        .instructions
                        .first()
                        .map(|first| printable(&first.text))
                        .unwrap_or_default(),
                },
            )
        });
        groups.push(Group {
            file: None,
            runs: Vec::new(),
            kernel: Some(rows.of_kernel(kernel)),
            gaps: gaps.collect(),
        });
    }
    groups.retain(|group| !group.gaps.is_empty());
    groups
}
