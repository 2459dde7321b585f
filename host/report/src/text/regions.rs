//! The table of OpenMP and OpenACC regions.

use bbprof_analysis::names::brief;
use bbprof_analysis::{KernelFigures, Lanes, RegionFigures, regions};
use bbprof_counters::Profile;
use bbprof_text::page::Column::{Extra, Number, Text};
use bbprof_text::page::{BOLD, DIM, Page, WARNING, cell, plain};
use bbprof_text::units::{bytes, count, percent, share, time};

use super::{Shown, more};

/// A row for each region, and then for all else that ran on the device.
pub(super) fn table(page: &mut Page, profile: &Profile, kernels: &[KernelFigures], shown: &Shown) {
    let all = regions(profile, kernels);
    let mut rows: Vec<_> = all.iter().take(shown.kernels).map(row).collect();
    for kernel in kernels.iter().filter(|kernel| kernel.lanes.is_none()).take(shown.kernels) {
        let mut row = vec![plain(""); 9];
        row[0] = plain(brief(&kernel.name));
        row[1] = plain(if kernel.counts.shared.is_some() {
            "".into()
        } else {
            count(kernel.counts.launches)
        });
        row[5] = plain(count(kernel.work.instructions));
        rows.push(row);
    }
    let columns = [
        ("region", Text),
        ("launches", Number),
        ("on host", Number),
        ("to device", Number),
        ("to host", Number),
        ("instructions", Number),
        ("redundant", Extra),
        ("useful flops", Extra),
        ("time*", Extra),
    ];
    page.gap();
    page.table(0, &columns, rows);
    more(page, all.len(), shown.kernels, "regions");
    if all.iter().any(|one| one.time_ns.is_some()) {
        let how = if kernels.is_empty() { "of the kernel alone" } else { "measured with counters" };
        page.line([cell(format!("* {how}"), DIM)]);
    }
}

fn row(one: &RegionFigures) -> Vec<bbprof_text::page::Cell> {
    let RegionFigures { region, lanes, .. } = one;
    let at_least =
        |is_bound: bool, text: String| if is_bound { format!("≥ {text}") } else { text };
    let of = |show: &dyn Fn(&Lanes, bool) -> String| {
        let show = |lanes: &Lanes| show(lanes, lanes.unsplit.instructions > 0);
        plain(lanes.as_ref().map(show).unwrap_or_default())
    };
    let on_device = |text: String| plain(if region.launches > 0 { text } else { String::new() });
    vec![
        cell(brief(&one.title), BOLD),
        plain(count(region.launches)),
        cell(if region.host_runs > 0 { count(region.host_runs) } else { "".into() }, WARNING),
        on_device(bytes(region.transfers.to_device)),
        on_device(bytes(region.transfers.to_host)),
        of(&|lanes, _| at_least(one.is_incomplete, count(lanes.instructions()))),
        of(&|lanes, is_mixed| {
            at_least(is_mixed, percent(share(lanes.redundant.instructions, lanes.instructions())))
        }),
        of(&|lanes, _| {
            let is_bound = one.is_incomplete || lanes.unsplit.all_flops() > 0;
            at_least(is_bound, count(lanes.useful.all_flops()))
        }),
        plain(one.time_ns.map(time).unwrap_or_default()),
    ]
}
