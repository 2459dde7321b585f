//! The rows that a flame graph is built from.

use bbprof_analysis::CallerRow;
use bbprof_text::escape::printable;
use serde::Serialize;

use super::rows::{RowId, Rows};

#[derive(Serialize)]
pub(super) struct CallerView {
    path: Vec<String>,
    kernel: RowId,
    launches: u128,
    time: Option<u128>,
    instructions: Option<u128>,
}

pub(super) fn rows<'a, Step>(
    all: &[CallerRow<'a, Step>],
    spell: impl Fn(&Step) -> String,
    kernels: &Rows<'a>,
) -> Vec<CallerView> {
    let view = |row: &CallerRow<'a, Step>| {
        Some(CallerView {
            path: row.path.iter().map(|step| printable(&spell(step))).collect(),
            kernel: kernels.of_variant(row.variant)?,
            launches: row.cost.launches,
            time: row.cost.time_ns,
            instructions: row.cost.instructions,
        })
    };
    all.iter().filter_map(view).collect()
}
