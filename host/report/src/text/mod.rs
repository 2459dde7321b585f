//! The report for a terminal.

mod callers;
pub(crate) mod detail;
mod regions;

use std::cmp::Reverse;

use bbprof_analysis::names::{brief, clipped, demangle};
use bbprof_analysis::{KernelFigures, Work, caveats, findings, total};
use bbprof_counters::{Profile, Space};
use bbprof_text::page::Column::{Bar, Extra, Number, Text};
use bbprof_text::page::{BAD, BOLD, DIM, PLACE, Page, TextOptions, WARNING, bar, cell, plain};
use bbprof_text::units::{bytes, count, counted, decimal, percent, share, time};

/// How many rows of each kind are shown.
struct Shown {
    kernels: usize,
    details: usize,
    lines: usize,
    rows: usize,
    findings: usize,
}

/// One screen: the hottest kernels, the hottest of all in detail, and a few findings.
pub fn text(profile: &Profile, options: &TextOptions) -> String {
    render(profile, options, &Shown { kernels: 6, details: 1, lines: 5, rows: 3, findings: 4 })
}

/// Like [`text`], with every kernel in detail and longer tables.
pub fn full_text(profile: &Profile, options: &TextOptions) -> String {
    let all = usize::MAX;
    render(
        profile,
        options,
        &Shown { kernels: all, details: all, lines: 20, rows: 12, findings: all },
    )
}

fn render(profile: &Profile, options: &TextOptions, shown: &Shown) -> String {
    let kernels = bbprof_analysis::kernels(profile);
    let mut page = Page::new(options);
    heading(&mut page, profile, &kernels);
    if profile.regions.is_empty() {
        overview(&mut page, &kernels, shown);
    } else {
        regions::table(&mut page, profile, &kernels, shown);
    }
    callers::tables(&mut page, profile, &kernels, shown.kernels);
    for kernel in kernels.iter().take(shown.details) {
        detail::kernel(&mut page, kernel, shown);
    }
    remarks(&mut page, &kernels, shown);
    closing(page, profile, &kernels, shown.kernels)
}

/// Ends `page` with what the counts leave out, in at most `limit` rows of each kind.
pub(crate) fn closing(
    mut page: Page,
    profile: &Profile,
    kernels: &[KernelFigures],
    limit: usize,
) -> String {
    skipped(&mut page, profile, limit);
    page.gap();
    let notes = caveats(profile, kernels);
    for note in notes.iter().take(limit) {
        page.paragraph(vec![cell("note: ", WARNING)], &plain(note));
    }
    more(&mut page, notes.len(), limit, "notes");
    page.finish()
}

pub(crate) fn heading(page: &mut Page, profile: &Profile, kernels: &[KernelFigures]) {
    if !profile.command.is_empty() {
        page.line([cell(profile.command.join(" "), BOLD)]);
    }
    let real = || kernels.iter().filter(|kernel| kernel.counts.shared.is_none());
    let mut facts = vec![match (real().count(), profile.skipped.len()) {
        (0, 0) => "No kernel was launched".into(),
        (0, _) => "No kernel was counted".into(),
        (number, _) => format!(
            "{}, {}, {}",
            counted(number as u64, "kernel", "kernels"),
            counted(total(real().map(|kernel| kernel.counts.launches)), "launch", "launches"),
            counted(instructions(kernels), "IR instruction", "IR instructions"),
        ),
    }];
    facts.extend((!profile.devices.is_empty()).then(|| profile.devices.join(", ")));
    page.paragraph(Vec::new(), &plain(facts.join(" on ")));
    if !profile.transfers.is_empty() {
        let [there, back] = [profile.transfers.to_device, profile.transfers.to_host].map(bytes);
        page.paragraph(Vec::new(), &plain(format!("Copied {there} to the device, {back} back")));
    }
    if let Some(why) = &profile.partial {
        page.paragraph(vec![cell("partial profile: ", BAD)], &plain(why));
    }
}

fn instructions(kernels: &[KernelFigures]) -> u128 {
    total(kernels.iter().map(|kernel| kernel.work.instructions))
}

/// The bytes of global memory, marked where some could not be sized.
fn global_bytes(work: &Work) -> String {
    match (work.space(Space::Global).bytes(), work.global_is_incomplete()) {
        (0, true) => "unsized".into(),
        (sum, true) => format!("≥ {}", bytes(sum)),
        (sum, false) => bytes(sum),
    }
}

fn intensity(work: &Work) -> Option<String> {
    let bound = if work.global_is_incomplete() { "≤ " } else { "" };
    work.intensity()
        .filter(|&found| found > 0.0)
        .map(|intensity| format!("{bound}{}", decimal(intensity)))
}

fn overview(page: &mut Page, kernels: &[KernelFigures], shown: &Shown) {
    // The detail says all that a table of one row would.
    if kernels.len() < 2 {
        return;
    }
    let all = instructions(kernels);
    let listed = || kernels.iter().take(shown.kernels);
    let row = |kernel: &KernelFigures| {
        let KernelFigures { work, counts, .. } = kernel;
        let part = share(work.instructions, all);
        let bound = if counts.uncounted.is_empty() { "" } else { "≥ " };
        vec![
            cell(brief(&kernel.name), BOLD),
            plain(if counts.shared.is_some() { String::new() } else { count(counts.launches) }),
            plain(format!("{bound}{}", count(work.instructions))),
            plain(percent(part)),
            bar(part, 10),
            plain(counts.time_ns.map(time).unwrap_or_default()),
            plain(count(work.all_flops())),
            plain(global_bytes(work)),
            plain(work.lane_utilisation().map(percent).unwrap_or_default()),
            plain(intensity(work).unwrap_or_default()),
        ]
    };
    let columns = [
        ("kernel", Text),
        ("launches", Number),
        ("instructions", Number),
        ("", Number),
        ("", Bar),
        ("time*", Extra),
        ("flops", Extra),
        ("global", Extra),
        ("lanes", Extra),
        ("flop/B", Extra),
    ];
    page.gap();
    page.table(0, &columns, listed().map(row).collect());
    more(page, kernels.len(), shown.kernels, "kernels");
    if listed().any(|kernel| kernel.counts.time_ns.is_some()) {
        page.line([cell("* measured with counters", DIM)]);
    }
}

fn more(page: &mut Page, all: usize, shown: usize, what: &str) {
    if all > shown {
        let text = format!("… {shown} of {all} {what}; `bbprof report --all` shows the rest");
        page.line([cell(text, DIM)]);
    }
}

fn remarks(page: &mut Page, kernels: &[KernelFigures], shown: &Shown) {
    let mut all = Vec::new();
    for kernel in kernels {
        // The root lets a grave finding in a smaller kernel outrank a slight one in the hottest.
        let scale = (kernel.work.instructions as f64).sqrt();
        all.extend(findings(kernel).into_iter().map(|found| (found.weight * scale, kernel, found)));
    }
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    if !all.is_empty() {
        page.gap();
        page.line([cell("Findings", BOLD)]);
    }
    for (_, kernel, found) in all.into_iter().take(shown.findings) {
        let name = (kernels.len() > 1).then(|| clipped(&brief(&kernel.name), 32));
        let place: Vec<String> = name.into_iter().chain(found.at).collect();
        let mut lead = vec![cell("  • ", WARNING)];
        if !place.is_empty() {
            lead.extend([cell(place.join(", "), PLACE), plain(": ")]);
        }
        page.paragraph(lead, &plain(found.message));
    }
}

/// Kernels without counts, under their reasons, which are few and long.
fn skipped(page: &mut Page, profile: &Profile, limit: usize) {
    let mut all: Vec<_> = profile.skipped.iter().collect();
    all.sort_by_key(|skipped| Reverse((skipped.time_ns, skipped.launches)));
    // With nothing counted, as under --time-only, these are the report.
    let limit = limit.saturating_mul(if profile.kernels.is_empty() { 4 } else { 1 });
    let whole = total(all.iter().filter_map(|skipped| skipped.time_ns));
    let mut left: Vec<_> = all.iter().take(limit).collect();
    while let Some(reason) = left.first().map(|skipped| &skipped.reason) {
        let rows = left.extract_if(.., |skipped| skipped.reason == *reason).map(|skipped| {
            vec![
                plain(brief(&demangle(&skipped.name))),
                plain(counted(skipped.launches, "launch", "launches")),
                plain(skipped.time_ns.map(time).unwrap_or_default()),
                skipped.time_ns.map(|ns| bar(share(ns, whole), 10)).unwrap_or_default(),
            ]
        });
        page.gap();
        page.paragraph(vec![cell("Skipped: ", WARNING.bold())], &plain(reason));
        page.table(2, &[("", Text), ("", Number), ("", Number), ("", Bar)], rows.collect());
    }
    more(page, all.len(), limit, "skipped kernels");
}
