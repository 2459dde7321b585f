//! The table of all kernels, counted or not, in which each has a name of its own.

use std::collections::BTreeMap;

use bbprof_analysis::names::{Variant, brief};
use bbprof_analysis::{KernelFigures, TimeRow, total};
use bbprof_counters::{KernelProfile, SkipCode};
use bbprof_text::escape::printable;
use bbprof_text::units::{percent, rate};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::code::Code;
use super::figure::Figure;
use super::kernel::Detail;
use super::store::Part;
use crate::text::times::{long_time, marked, spell_size};
use crate::text::{global_bytes, intensity};

/// A position in [`Rows::all`].
#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct RowId(usize);

pub(super) struct Rows<'a> {
    pub(super) all: Vec<KernelRow>,
    by_variant: BTreeMap<Variant<'a>, RowId>,
    by_counts: FxHashMap<*const KernelProfile, RowId>,
}

#[derive(Default, Serialize)]
pub(super) struct KernelRow {
    /// No other row has it, so addresses use it.
    name: String,
    full_name: String,
    kind: String,
    launches: Option<Figure>,
    time: Option<Figure>,
    counts: Option<Counts>,
    /// The code and the reason, for each kind of launch that has no counts.
    skipped: Vec<(String, String)>,
    sizes: Option<Part>,
    /// Where it begins, for telling it from others of its name.
    #[serde(skip)]
    origin: Option<String>,
}

#[derive(Serialize)]
struct Counts {
    instructions: Figure,
    flops: Figure,
    bytes: Figure,
    intensity: Option<Figure>,
    lanes: Option<Figure>,
    roofline: Option<RooflineView>,
    detail: Part,
}

#[derive(Serialize)]
struct RooflineView {
    bytes: Figure,
    flops: Figure,
    memory_share: Figure,
    arithmetic_share: Figure,
    verdict: String,
}

#[derive(Serialize)]
struct SizeView {
    size: Figure,
    launches: Figure,
    median: Figure,
    spread: Figure,
}

impl<'a> Rows<'a> {
    pub(super) fn new(times: &[TimeRow<'a, 'a>], code: &mut Code<'a>) -> Self {
        let mut rows =
            Self { all: Vec::new(), by_variant: BTreeMap::new(), by_counts: FxHashMap::default() };
        for row in times {
            rows.by_variant.insert(row.variant, RowId(rows.all.len()));
            let start = || KernelRow { full_name: printable(&row.name), ..KernelRow::default() };
            let skipped = row.skipped.iter().map(|own| match own.code {
                SkipCode::Unspecified => ("skipped".into(), printable(&own.reason)),
                ref code => (printable(&code.to_string()), printable(&own.reason)),
            });
            if let [] | [_] = row.counted[..] {
                let time = Figure(row.time_ns as f64, marked(row, row.time_ns))
                    .at_least(row.missing.is_some());
                let whole = KernelRow {
                    launches: (row.launches > 0).then(|| Figure::count(row.launches)),
                    time: (row.timed_launches > 0).then_some(time),
                    skipped: skipped.collect(),
                    sizes: code.store.put_any(&sizes(row)),
                    ..start()
                };
                rows.add(whole, row.counted.first().copied(), code);
                continue;
            }
            // Several modules have a kernel of this name, and only the counted run timed them apart.
            for &kernel in &row.counted {
                let KernelProfile { launches, time_ns, .. } = *kernel.counts;
                let time = time_ns.map(|ns| Figure(ns as f64, long_time(ns.into()) + "*"));
                let launches = (launches > 0).then(|| Figure::count(launches));
                rows.add(KernelRow { launches, time, ..start() }, Some(kernel), code);
            }
            if !row.skipped.is_empty() {
                let ns = row
                    .skipped
                    .iter()
                    .map(|own| own.time_ns)
                    .collect::<Option<Vec<_>>>()
                    .map(total);
                let launches =
                    Some(Figure::count(total(row.skipped.iter().map(|own| own.launches))));
                let time = ns.map(|ns| Figure(ns as f64, long_time(ns)));
                rows.add(
                    KernelRow { launches, time, skipped: skipped.collect(), ..start() },
                    None,
                    code,
                );
            }
        }
        rows.name_apart();
        rows
    }

    fn add(
        &mut self,
        mut row: KernelRow,
        kernel: Option<&'a KernelFigures<'a>>,
        code: &mut Code<'a>,
    ) {
        if let Some(kernel) = kernel {
            self.by_counts.insert(kernel.counts, RowId(self.all.len()));
            let is_partial = !row.skipped.is_empty() || !kernel.counts.uncounted.is_empty();
            let first = kernel.functions.iter().flat_map(|body| {
                bbprof_analysis::own_places(kernel.listing, body.counts.function).take(1)
            });
            row.origin = first.min().map(|place| printable(&kernel.spell(place)));
            (row.kind, row.counts) = (kernel.kind(), Some(Counts::new(kernel, is_partial, code)));
        }
        self.all.push(row);
    }

    /// Gives each row the shortest of its names that no other has.
    fn name_apart(&mut self) {
        let ways: [fn(&KernelRow) -> String; 3] = [
            |row| brief(&row.full_name),
            |row| {
                row.origin
                    .as_ref()
                    .map_or(brief(&row.full_name), |at| format!("{} ({at})", brief(&row.full_name)))
            },
            |row| row.full_name.clone(),
        ];
        let mut uses = FxHashMap::<String, usize>::default();
        let mut names =
            Vec::from_iter(self.all.iter().map(|row| ways.map(|way| way(row)).to_vec()));
        for own in &mut names {
            own.sort_by_key(String::len);
            own.dedup();
            own.iter().for_each(|name| *uses.entry(name.clone()).or_default() += 1);
        }
        let mut numbers = FxHashMap::<&str, usize>::default();
        for (row, own) in self.all.iter_mut().zip(&names) {
            row.name = own.iter().find(|&name| uses[name] == 1).cloned().unwrap_or_else(|| {
                let number = numbers.entry(&own[0]).or_default();
                *number += 1;
                format!("{} №{number}", own[0])
            });
        }
    }

    pub(super) fn of_kernel(&self, kernel: &KernelFigures) -> RowId {
        self.by_counts.get(&std::ptr::from_ref(kernel.counts)).copied().unwrap_or_default()
    }

    pub(super) fn of_variant(&self, variant: Variant<'a>) -> Option<RowId> {
        self.by_variant.get(&variant).copied()
    }
}

impl Counts {
    fn new<'a>(kernel: &'a KernelFigures<'a>, is_partial: bool, code: &mut Code<'a>) -> Self {
        let (work, detail) = (&kernel.work, Detail::new(kernel, code));
        let roofline = kernel.roofline().map(|own| {
            let mark = |text| if own.is_of_footprint { work.marked(text) } else { text };
            let which = if own.is_of_footprint { "distinct" } else { "requested" };
            RooflineView {
                bytes: Figure(
                    own.bytes_per_second,
                    format!("{} {which}", mark(rate(own.bytes_per_second, "B/s"))),
                ),
                flops: Figure(own.flops_per_second, rate(own.flops_per_second, "FLOP/s")),
                memory_share: Figure(own.memory_share, mark(percent(own.memory_share))),
                arithmetic_share: Figure(own.arithmetic_share, percent(own.arithmetic_share)),
                verdict: own.verdict(),
            }
        });
        Self {
            instructions: Figure::count(work.instructions).at_least(is_partial),
            flops: Figure::count(work.all_flops()),
            bytes: Figure(
                work.space(bbprof_counters::Space::Global).bytes() as f64,
                global_bytes(work),
            ),
            intensity: work
                .intensity()
                .zip(intensity(work))
                .map(|(value, text)| Figure(value, text)),
            lanes: work.lane_utilisation().map(|share| Figure(share, work.spell_lanes())),
            roofline,
            detail: code.store.put(&detail),
        }
    }
}

fn sizes(row: &TimeRow) -> Vec<SizeView> {
    let view = |size: &bbprof_counters::SizeTimes| {
        let [low, median, high] =
            [10, 50, 90].map(|percent| u128::from(size.percentile_ns(percent)));
        SizeView {
            size: Figure(
                size.global.iter().map(|&extent| extent as f64).product(),
                spell_size(size),
            ),
            launches: Figure::count(size.launches()),
            median: Figure(median as f64, marked(row, median)),
            spread: Figure(
                high.saturating_sub(low) as f64,
                format!("{} – {}", long_time(low), long_time(high)),
            ),
        }
    };
    row.times.sizes.iter().map(view).collect()
}
