//! The table of all kernels by time, and of their launch sizes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use bbprof_analysis::names::{brief, clipped};
use bbprof_analysis::{TimeRow, Work, counted_share, total};
use bbprof_counters::{SizeTimes, SkipCode, TimeSource};
use bbprof_text::page::Column::{Bar, Extra, Number, Text};
use bbprof_text::page::{BOLD, Cell, DIM, PLACE, Page, bar, cell, plain};
use bbprof_text::units::{count, dimensions, percent, share, time};

use super::callers::Launchers;
use super::{global_bytes, intensity, more};

pub(crate) fn long_time(ns: u128) -> String {
    time(ns.try_into().unwrap_or(u64::MAX))
}

/// `ns` of the time of `row`, with the marks that qualify it.
pub(crate) fn marked(row: &TimeRow, ns: u128) -> String {
    let [estimate, counters] = [(row.is_estimate(), "~"), (row.times.with_counters, "*")]
        .map(|(is, mark)| if is { mark } else { "" });
    format!("{estimate}{}{counters}", long_time(ns))
}

fn cells(row: &TimeRow, all: [u128; 2], launchers: &Launchers) -> Vec<Cell> {
    let mut work = Work::default();
    row.counted.iter().for_each(|kernel| work.merge(&kernel.work));
    let (is_timed, is_counted) = (row.timed_launches > 0, !row.counted.is_empty());
    let part = match all {
        [0, instructions] => is_counted.then(|| share(work.instructions, instructions)),
        [ns, _] => is_timed.then(|| share(row.time_ns, ns)),
    };
    let at_least = |is| if is { "≥ " } else { "" };
    let lacks_counts =
        !row.skipped.is_empty() || row.counted.iter().any(|one| !one.counts.uncounted.is_empty());
    let code = row.skipped.first().map(|one| &one.code).filter(|&code| *code != SkipCode::TimeOnly);
    let instructions = match code {
        _ if is_counted => plain(format!("{}{}", at_least(lacks_counts), count(work.instructions))),
        Some(SkipCode::Unspecified) => cell("skipped", DIM),
        code => cell(code.map(SkipCode::to_string).unwrap_or_default(), DIM),
    };
    let if_counted = |text: String| plain(if is_counted { text } else { String::new() });
    vec![
        cell(brief(&row.name), BOLD),
        plain(if row.launches > 0 { count(row.launches) } else { String::new() }),
        plain(if is_timed {
            format!("{}{}", at_least(row.missing.is_some()), marked(row, row.time_ns))
        } else {
            String::new()
        }),
        plain(part.map(percent).unwrap_or_default()),
        part.map(|part| bar(part, 10)).unwrap_or_default(),
        instructions,
        cell(launchers.of(row.variant), PLACE),
        if_counted(count(work.all_flops())),
        if_counted(global_bytes(&work)),
        plain(work.spell_lanes()),
        plain(intensity(&work).unwrap_or_default()),
    ]
}

pub(super) fn kernels(page: &mut Page, rows: &[TimeRow], launchers: &Launchers, limit: usize) {
    let all = [
        total(rows.iter().map(|row| row.time_ns)),
        total(rows.iter().filter_map(TimeRow::instructions)),
    ];
    let columns = [
        ("kernel", Text),
        ("launches", Number),
        ("time", Number),
        ("", Number),
        ("", Bar),
        ("instructions", Number),
        ("launched from", Text),
        ("flops", Extra),
        ("global", Extra),
        ("lanes", Extra),
        ("flop/B", Extra),
    ];
    page.gap();
    page.table(
        0,
        &columns,
        rows.iter().take(limit).map(|row| cells(row, all, launchers)).collect(),
    );
    more(page, rows.len(), limit, "kernels");
    if let Some(counted) = counted_share(rows) {
        page.paragraph(Vec::new(), &cell(legend(rows, all[0], counted), DIM));
    }
}

pub(crate) fn legend(rows: &[TimeRow], all_ns: u128, counted: f64) -> String {
    let sources = BTreeSet::from_iter(rows.iter().flat_map(|row| &row.times.sources));
    let timers = Vec::from_iter(sources.into_iter().filter_map(|source| match source {
        TimeSource::Cupti => Some("CUPTI"),
        TimeSource::CudaEvents => Some("CUDA events"),
        TimeSource::OpenclEvents => Some("OpenCL events"),
        TimeSource::VulkanTimestamps => Some("Vulkan timestamps"),
        _ => None,
    }));
    let by =
        if timers.is_empty() { String::new() } else { format!(" by {}", timers.join(" and ")) };
    let mut parts = vec![format!("{} in all{by}", long_time(all_ns))];
    let any = |is: fn(&TimeRow) -> bool| rows.iter().any(is);
    parts.extend(
        any(|row| !row.counted.is_empty()).then(|| format!("{} of it counted", percent(counted))),
    );
    parts.extend(any(|row| row.times.with_counters).then(|| "* with counters".into()));
    parts.extend(any(|row| row.is_estimate()).then(|| "~ in part estimated".into()));
    parts.join(" · ")
}

/// As in `1024×1024 / 16×16`.
pub(crate) fn spell_size(size: &SizeTimes) -> String {
    let groups = size.local.map_or(String::new(), |local| format!(" / {}", dimensions(local)));
    if size.global == [0; 3] { "any".into() } else { dimensions(size.global) + &groups }
}

/// The sizes that took the most time, unless each kernel was launched once.
pub(super) fn sizes(page: &mut Page, rows: &[TimeRow], limit: usize) {
    let mut all = Vec::from_iter(
        rows.iter().flat_map(|row| row.times.sizes.iter().map(move |size| (row, size))),
    );
    if all.iter().all(|(row, size)| size.launches() < 2 && row.times.sizes.len() < 2) {
        return;
    }
    all.sort_by_key(|(_, size)| Reverse(size.total_ns()));
    let cells = |&(row, size): &(&TimeRow, &SizeTimes)| {
        let [low, median, high] = [10, 50, 90].map(|percent| size.percentile_ns(percent));
        vec![
            cell(brief(&row.name), BOLD),
            plain(spell_size(size)),
            plain(count(size.launches())),
            plain(marked(row, median.into())),
            plain(if size.launches() > 1 {
                format!("{} – {}", time(low), time(high))
            } else {
                String::new()
            }),
        ]
    };
    let columns = [
        ("kernel", Text),
        ("work-items / group", Text),
        ("launches", Number),
        ("median", Number),
        ("10% – 90%", Extra),
    ];
    page.gap();
    page.table(0, &columns, all.iter().take(limit).map(cells).collect());
    more(page, all.len(), limit, "launch sizes");
}

/// A sentence for each reason that launches have no time.
pub(crate) fn gaps(rows: &[TimeRow]) -> Vec<String> {
    let mut by_reason = BTreeMap::<&str, Vec<&TimeRow>>::new();
    let is_any_timed = rows.iter().any(|row| row.timed_launches > 0);
    for row in rows.iter().filter(|row| is_any_timed || row.times.untimed.is_some()) {
        row.missing.iter().for_each(|why| by_reason.entry(why).or_default().push(row));
    }
    let sentence = |(why, rows): (&str, Vec<&TimeRow>)| {
        let launches = total(rows.iter().map(|row| row.launches - row.timed_launches));
        let names = Vec::from_iter(rows.iter().map(|row| clipped(&brief(&row.name), 40)));
        let (noun, verb) = if launches == 1 { ("launch", "has") } else { ("launches", "have") };
        format!(
            "{} {noun} of {} {verb} no time: {why}",
            count(launches),
            super::first_few(&names, 2)
        )
    };
    by_reason.into_iter().map(sentence).collect()
}
