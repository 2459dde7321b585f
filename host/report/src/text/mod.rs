//! The report for a terminal.

mod callers;
pub(crate) mod detail;
mod hardware;
mod regions;
pub(crate) mod times;

use std::cmp::Reverse;

use bbprof_analysis::names::{KernelNames, brief, clipped, demangle};
use bbprof_analysis::{KernelFigures, Work, by_time, caveats, ranked_findings, suggestion, total};
use bbprof_counters::{Profile, Space};
use bbprof_text::page::{BAD, BOLD, DIM, PLACE, Page, TextOptions, WARNING, cell, plain};
use bbprof_text::units::{bytes, count, counted, decimal, share};
use callers::Launchers;

/// How many rows of each kind are shown.
struct Shown {
    kernels: usize,
    sizes: usize,
    details: usize,
    /// No kernel is shown in detail unless a counted one took this much of the time.
    share_for_detail: f64,
    lines: usize,
    rows: usize,
    findings: usize,
}

/// One screen: the costliest kernels, the hottest counted one in detail, and a few findings.
pub fn text(profile: &Profile, options: &TextOptions) -> String {
    render(
        profile,
        options,
        &Shown {
            kernels: 6,
            sizes: 3,
            details: 1,
            share_for_detail: 0.2,
            lines: 5,
            rows: 3,
            findings: 4,
        },
    )
}

/// Like [`text`], with every kernel in detail and longer tables.
pub fn full_text(profile: &Profile, options: &TextOptions) -> String {
    let all = usize::MAX;
    render(
        profile,
        options,
        &Shown {
            kernels: all,
            sizes: all,
            details: all,
            share_for_detail: 0.0,
            lines: 20,
            rows: 12,
            findings: all,
        },
    )
}

fn render(profile: &Profile, options: &TextOptions, shown: &Shown) -> String {
    let kernels = bbprof_analysis::kernels(profile);
    let mut page = Page::new(options);
    heading(&mut page, profile, &kernels);
    let (rows, launchers) = (by_time(profile, &kernels), Launchers::new(profile, &kernels));
    // With nothing counted, as under --time-only, the table is the report.
    let limit = shown.kernels.saturating_mul(if kernels.is_empty() { 3 } else { 1 });
    if !profile.regions.is_empty() {
        regions::table(&mut page, profile, &kernels, shown);
    }
    // The detail says all that a table of one row would.
    let has_others = rows.iter().any(|row| !row.skipped.is_empty())
        || rows.len() > 1 && profile.regions.is_empty()
        || kernels.iter().any(|kernel| kernel.lanes.is_some() && kernel.region.is_none());
    let is_of_originals =
        rows.iter().all(|row| !row.times.with_counters) && !profile.times.is_empty();
    if has_others || is_of_originals || !launchers.is_empty() {
        times::kernels(&mut page, &rows, &launchers, limit);
    }
    times::sizes(&mut page, &rows, shown.sizes);
    callers::ranges(&mut page, profile, &kernels, shown.kernels);
    if shown.kernels == usize::MAX {
        launchers.table(&mut page, profile);
    }
    // Counters slow kernels unevenly, so only the originals' times say which one matters most.
    let hottest = match is_of_originals {
        true => Vec::from_iter(rows.iter().flat_map(|row| row.counted.iter().copied())),
        false => Vec::from_iter(&kernels),
    };
    let costliest = rows.iter().find(|row| !row.counted.is_empty()).map_or(0, |row| row.time_ns);
    let is_minor = is_of_originals
        && share(costliest, total(rows.iter().map(|row| row.time_ns))) < shown.share_for_detail;
    for kernel in hottest.into_iter().take(shown.details) {
        if is_minor {
            page.line([cell("`bbprof report --kernel NAME` shows a kernel's counts", DIM)]);
        } else {
            detail::kernel(&mut page, kernel, shown);
        }
    }
    remarks(&mut page, &kernels, shown);
    closing(page, profile, &kernels, shown.kernels, times::gaps(&rows))
}

/// Ends `page` with what the counts leave out, in at most `limit` rows of each kind.
pub(crate) fn closing(
    mut page: Page,
    profile: &Profile,
    kernels: &[KernelFigures],
    limit: usize,
    more_notes: Vec<String>,
) -> String {
    page.gap();
    skipped(&mut page, profile, limit);
    trials(&mut page, profile, limit);
    let notes = [caveats(profile, kernels), more_notes].concat();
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
        (0, 0) if !profile.trials.is_empty() => "No kernel was recorded".into(),
        (0, 0) => "No kernel was launched".into(),
        (0, _) => "No kernel was counted".into(),
        (number, skipped) => format!(
            "{}{}, {}, {}",
            counted(number as u64, "kernel", "kernels"),
            if skipped > 0 { " counted" } else { "" },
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
pub(crate) fn global_bytes(work: &Work) -> String {
    match (work.space(Space::Global).bytes(), work.global_is_incomplete()) {
        (0, true) => "unsized".into(),
        (sum, true) => format!("≥ {}", bytes(sum)),
        (sum, false) => bytes(sum),
    }
}

pub(crate) fn intensity(work: &Work) -> Option<String> {
    let bound = if work.global_is_incomplete() { "≤ " } else { "" };
    work.intensity()
        .filter(|&found| found > 0.0)
        .map(|intensity| format!("{bound}{}", decimal(intensity)))
}

fn more(page: &mut Page, all: usize, shown: usize, what: &str) {
    if all > shown {
        let text = format!("… {shown} of {all} {what}; `bbprof report --all` shows the rest");
        page.line([cell(text, DIM)]);
    }
}

fn remarks(page: &mut Page, kernels: &[KernelFigures], shown: &Shown) {
    let all = ranked_findings(kernels);
    if !all.is_empty() {
        page.gap();
        page.line([cell("Findings", BOLD)]);
    }
    for (at, found) in all.into_iter().take(shown.findings) {
        let name = (kernels.len() > 1).then(|| clipped(&brief(&kernels[at].name), 32));
        let place: Vec<String> = name.into_iter().chain(found.at).collect();
        let mut lead = vec![cell("  • ", WARNING)];
        if !place.is_empty() {
            lead.extend([cell(place.join(", "), PLACE), plain(": ")]);
        }
        page.paragraph(lead, &plain(found.message + "."));
    }
    if let Some(text) = suggestion(kernels) {
        page.gap();
        page.paragraph(Vec::new(), &cell(text, DIM));
    }
}

/// As in `a, b and 3 more`.
fn first_few(names: &[String], limit: usize) -> String {
    match names.split_at_checked(limit) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// Kernels without counts, under their reasons, which are few and long.
fn skipped(page: &mut Page, profile: &Profile, limit: usize) {
    let mut left: Vec<_> = profile.skipped.iter().collect();
    left.sort_by_key(|skipped| Reverse((skipped.time_ns, skipped.launches)));
    let (names, mut reasons) = (KernelNames::new(profile), 0);
    while let Some(reason) = left.first().map(|skipped| &skipped.reason) {
        let own = left.extract_if(.., |skipped| skipped.reason == *reason);
        let own =
            Vec::from_iter(own.map(|one| {
                clipped(&brief(&names.of((&one.name, &one.configuration))), limit.max(30))
            }));
        reasons += 1;
        if reasons <= limit {
            page.paragraph(
                vec![cell("Skipped: ", WARNING.bold())],
                &plain(format!("{}: {reason}", first_few(&own, limit / 2))),
            );
        }
    }
    more(page, reasons, limit, "reasons to skip");
}

fn trials(page: &mut Page, profile: &Profile, limit: usize) {
    let mut all = Vec::from_iter(&profile.trials);
    all.sort_by_key(|one| Reverse(one.launches));
    let launches = counted(total(all.iter().map(|one| one.launches)), "launch", "launches");
    let names = Vec::from_iter(all.iter().map(|one| {
        format!(
            "{} ({})",
            clipped(&brief(&demangle(&one.kernel)), limit.max(30)),
            count(one.launches)
        )
    }));
    if !all.is_empty() {
        let text = format!(
            "{launches} by autotuners ran as originals, and are left out: {}",
            first_few(&names, limit / 2)
        );
        page.paragraph(vec![cell("Trials: ", WARNING.bold())], &plain(text));
    }
}
