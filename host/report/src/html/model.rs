//! What the report's script is given.

use bbprof_analysis::{
    KernelFigures, TimeRow, Work, by_range, by_stack, by_time, caveats, counted_share,
    ranked_findings, spell_frame, suggestion, total,
};
use bbprof_counters::{Peaks, Profile};
use bbprof_text::escape::printable;
use bbprof_text::units::{bytes, count, percent};
use serde::Serialize;

use super::code::{Code, FileView, Spot};
use super::regions::{self, RegionView};
use super::rows::{KernelRow, RowId, Rows};
use super::store::Part;
use super::{callers, never_ran, timeline};
use crate::text::global_bytes;
use crate::text::times::{gaps, legend, long_time};

#[derive(Serialize)]
pub(super) struct Model {
    command: String,
    devices: String,
    partial: Option<String>,
    notes: Vec<String>,
    /// The sums of all kernels, each under a title.
    totals: Vec<(&'static str, String)>,
    /// How the times were taken.
    timing: Option<String>,
    kernels: Vec<KernelRow>,
    findings: Vec<FindingView>,
    suggestion: Option<String>,
    regions: Vec<RegionView>,
    peaks: Option<Peaks>,
    ranges: Option<Part>,
    stacks: Option<Part>,
    timeline: Option<Part>,
    never_ran: Option<Part>,
    files: Vec<FileView>,
    batches: Vec<String>,
}

#[derive(Serialize)]
struct FindingView {
    kernel: RowId,
    kind: &'static str,
    site: Option<String>,
    spot: Option<Spot>,
    message: String,
}

impl Model {
    pub(super) fn new<'a>(profile: &'a Profile, kernels: &'a [KernelFigures<'a>]) -> Self {
        let (times, mut code) = (by_time(profile, kernels), Code::new(profile));
        let rows = Rows::new(&times, &mut code);
        let findings = ranked_findings(kernels).into_iter().map(|(at, found)| FindingView {
            kernel: rows.of_kernel(&kernels[at]),
            kind: found.kind.0,
            spot: found.at.as_ref().and_then(|site| code.locate(&kernels[at], site)),
            site: found.at.as_deref().map(printable),
            message: printable(&found.message) + ".",
        });
        let findings = findings.collect();
        let ranges = callers::rows(&by_range(profile, kernels), String::clone, &rows);
        let stacks = callers::rows(&by_stack(profile, kernels), spell_frame, &rows);
        let never_ran = never_ran::rows(profile, kernels, &rows, &mut code);
        let all_ns = total(times.iter().map(|row| row.time_ns));
        let notes = [caveats(profile, kernels), gaps(&times), trials(profile)].concat();
        let regions = regions::views(profile, kernels, &rows, &mut code);
        let (files, mut store) = code.finish();
        Self {
            command: printable(&profile.command.join(" ")),
            devices: printable(&profile.devices.join(", ")),
            partial: profile.partial.as_deref().map(printable),
            notes: notes.iter().map(|note| printable(note)).collect(),
            totals: totals(profile, kernels, &times),
            timing: counted_share(&times).map(|counted| legend(&times, all_ns, counted)),
            findings,
            suggestion: suggestion(kernels).as_deref().map(printable),
            regions,
            peaks: profile.peaks,
            ranges: store.put_any(&ranges),
            stacks: store.put_any(&stacks),
            timeline: timeline::Timeline::new(profile, &rows).map(|own| store.put(&own)),
            never_ran: store.put_any(&never_ran),
            kernels: rows.all,
            files,
            batches: store.finish(),
        }
    }
}

fn trials(profile: &Profile) -> Vec<String> {
    let launches = total(profile.trials.iter().map(|own| own.launches));
    let note =
        || format!("{} launches by autotuners ran as originals, and are left out", count(launches));
    Vec::from_iter((launches > 0).then(note))
}

fn totals(
    profile: &Profile,
    kernels: &[KernelFigures],
    times: &[TimeRow],
) -> Vec<(&'static str, String)> {
    let mut all = Vec::new();
    if let Some(counted) = counted_share(times) {
        let at_least = if times.iter().any(|row| row.missing.is_some()) { "≥ " } else { "" };
        let [estimate, counters] = [
            times.iter().any(TimeRow::is_estimate),
            times.iter().any(|row| row.times.with_counters),
        ];
        let (estimate, counters) =
            (if estimate { "~" } else { "" }, if counters { "*" } else { "" });
        let time = long_time(total(times.iter().map(|row| row.time_ns)));
        all.push(("Time", format!("{at_least}{estimate}{time}{counters}")));
        all.extend(
            (!kernels.is_empty() && !profile.skipped.is_empty())
                .then(|| ("Counted", percent(counted))),
        );
    }
    let launched = || times.iter().filter(|row| row.counted.len() + row.skipped.len() > 0);
    all.push(("Launches", count(total(launched().map(|row| row.launches)))));
    if !kernels.is_empty() {
        let mut work = Work::default();
        kernels.iter().for_each(|kernel| work.merge(&kernel.work));
        all.push(("Instructions", count(work.instructions)));
        all.push(("Flops", count(work.all_flops())));
        all.push(("Global memory", global_bytes(&work)));
    }
    if !profile.transfers.is_empty() {
        all.push(("To the device", bytes(profile.transfers.to_device)));
        all.push(("To the host", bytes(profile.transfers.to_host)));
    }
    all
}
