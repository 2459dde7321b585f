//! OpenMP and OpenACC regions, with their directives and their copies.

use bbprof_analysis::names::brief;
use bbprof_analysis::{KernelFigures, RegionFigures, regions};
use bbprof_counters::Profile;
use bbprof_text::escape::printable;
use serde::Serialize;

use super::code::{At, Code};
use super::figure::Figure;
use super::rows::{RowId, Rows};
use crate::text::times::long_time;

#[derive(Serialize)]
pub(super) struct RegionView {
    /// That of its first kernel, which no other region has.
    symbol: String,
    name: String,
    standard: String,
    at: Option<At>,
    launches: Figure,
    host_runs: Option<Figure>,
    to_device: Figure,
    to_host: Figure,
    time: Option<Figure>,
    instructions: Option<Figure>,
    kernels: Vec<RowId>,
    shares_data_with: Vec<String>,
}

pub(super) fn views<'a>(
    profile: &'a Profile,
    kernels: &[KernelFigures<'a>],
    rows: &Rows<'a>,
    code: &mut Code<'a>,
) -> Vec<RegionView> {
    let view = |RegionFigures { region, title, lanes, time_ns, is_incomplete }: RegionFigures<
        'a,
    >| {
        let names = if region.kernels.is_empty() {
            std::slice::from_ref(&region.name)
        } else {
            &region.kernels
        };
        let mark = if lanes.is_some() { "*" } else { "" };
        RegionView {
            symbol: printable(&region.name),
            name: printable(&brief(&title)),
            standard: region.standard.to_string(),
            at: region.source.as_ref().map(|source| (code.file(&source.file).0, source.line)),
            launches: Figure::count(region.launches),
            host_runs: (region.host_runs > 0).then(|| Figure::count(region.host_runs)),
            to_device: Figure::bytes(region.transfers.to_device),
            to_host: Figure::bytes(region.transfers.to_host),
            time: time_ns.map(|ns| Figure(ns as f64, long_time(ns.into()) + mark)),
            instructions: lanes
                .map(|lanes| Figure::count(lanes.instructions()).at_least(is_incomplete)),
            kernels: names.iter().filter_map(|name| rows.of_variant((name, &[]))).collect(),
            shares_data_with: region.shares_data_with.iter().map(|name| printable(name)).collect(),
        }
    };
    regions(profile, kernels).into_iter().map(view).collect()
}
