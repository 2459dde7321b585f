//! One row for each kernel.

use bbprof_analysis::names::{KernelNames, Variant};
use bbprof_analysis::{CLASSES, KernelFigures, Limit, PRECISIONS, SPACES, piece_name, total};
use bbprof_counters::{Class, Profile, Skipped, Space, Unit};
use bbprof_text::escape::printable;

/// A table with a row for each kernel, hottest first. A skipped kernel has empty counts.
pub fn csv(profile: &Profile) -> String {
    let columns = columns();
    let lead = ["kernel", "symbol", "status", "reason", "launches", "time_ns"].map(String::from);
    let mut rows =
        vec![[&lead[..], &columns.iter().map(|c| c.0.clone()).collect::<Vec<_>>()].concat()];
    let names = KernelNames::new(profile);
    for kernel in bbprof_analysis::kernels(profile) {
        let missing: Vec<_> =
            kernel.uncounted().map(|(name, why)| format!("{name}: {why}")).collect();
        let status = match (&kernel.counts.shared, &profile.partial) {
            (Some(_), _) => "shared",
            (_, None) if missing.is_empty() => "counted",
            _ => "partial",
        };
        let reason = profile.partial.iter().cloned().chain(missing).collect::<Vec<_>>().join("; ");
        let counts = kernel.counts;
        let mut row =
            leading(&names, kernel.variant(), status, &reason, counts.launches, counts.time_ns);
        row.extend(columns.iter().map(|(_, value)| value(&kernel)));
        rows.push(row);
    }
    for Skipped { name, configuration, reason, launches, time_ns, .. } in &profile.skipped {
        let mut row =
            leading(&names, (name, configuration), "skipped", reason, *launches, *time_ns);
        row.resize(lead.len() + columns.len(), String::new());
        rows.push(row);
    }
    // Rows of one length cannot fail to be written to memory.
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    rows.iter().for_each(|row| _ = writer.write_record(row));
    String::from_utf8(writer.into_inner().unwrap_or_default()).unwrap_or_default()
}

fn leading<'a>(
    names: &KernelNames<'a>,
    variant: Variant<'a>,
    status: &str,
    why: &str,
    launches: u64,
    ns: Option<u64>,
) -> Vec<String> {
    let words = [&names.of(variant), variant.0, status, why].map(inert);
    words.into_iter().chain([launches.to_string(), optional(ns)]).collect()
}

/// Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first.
fn inert(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{}", if is_formula { "'" } else { "" }, printable(text))
}

fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

type Column = (String, Box<dyn Fn(&KernelFigures) -> String>);

fn column<T: ToString>(
    name: impl ToString,
    value: impl Fn(&KernelFigures) -> T + 'static,
) -> Column {
    (name.to_string(), Box::new(move |kernel| value(kernel).to_string()))
}

fn columns() -> Vec<Column> {
    let mut columns = vec![
        column("work_items", |k| k.counts.work_items),
        column("instructions", |k| k.work.instructions),
    ];
    for precision in PRECISIONS {
        columns.push(column(format!("flops_{precision}"), move |k| k.work.arithmetic(precision)));
    }
    columns.push(column("math_calls", |k| k.work.flops_of(Unit::Math)));
    columns.push(column("tensor_flops", |k| k.work.flops_of(Unit::Tensor)));
    columns.push(column("unsized_products", |k| k.work.unsized_products));
    for space in SPACES {
        let of = move |k: &KernelFigures| k.work.space(space);
        columns.push(column(format!("{space}_read"), move |k| of(k).read));
        columns.push(column(format!("{space}_written"), move |k| of(k).written));
    }
    let unsized_in = |k: &KernelFigures, space: Space| k.work.space(space).unsized_accesses();
    columns.extend([
        column("unsized_accesses", move |k| total(SPACES.map(|space| unsized_in(k, space)))),
        column("intensity", |k| optional(k.work.intensity())),
        column("atomics", |k| k.work.atomics),
        column("barriers", |k| k.work.barriers),
        column("lane_utilisation", |k| optional(k.work.lane_utilisation())),
    ]);
    let class = |class: Class| column(format!("class_{class}"), move |k| k.work.class(class));
    columns.extend(CLASSES.map(class));
    columns
        .push(column("memory_estimated", |k| optional(k.counts.traced.map(|own| own.is_estimate))));
    for space in [Space::Global, Space::Local] {
        let (of, pieces) = (
            move |k: &KernelFigures| k.counts.traced.map(|_| k.work.requests_to(space)),
            piece_name(space),
        );
        columns.extend([
            column(format!("{space}_requests"), move |k| optional(of(k).map(|own| own.count))),
            column(pieces, move |k| optional(of(k).map(|own| own.pieces))),
            column(format!("ideal_{pieces}"), move |k| optional(of(k).map(|own| own.ideal))),
        ]);
    }
    columns.extend([
        column("footprint_bytes", |k| optional(k.footprint())),
        column("distinct_intensity", |k| optional(k.distinct_intensity())),
        column("registers", |k| optional(k.resources.and_then(|own| own.registers))),
        column("spill_bytes", |k| optional(k.spill_bytes())),
        column("local_memory_bytes", |k| optional(k.resources.map(|own| own.local_bytes))),
        column("occupancy", |k| optional(k.occupancy().map(|own| own.share))),
        column("occupancy_limit", |k| {
            optional(k.occupancy().and_then(|own| own.limit).map(Limit::code))
        }),
        column("waves", |k| optional(k.occupancy().map(|own| own.waves))),
        column("original_time_ns", |k| optional(k.original_ns)),
        column("bytes_per_second", |k| optional(k.roofline().map(|own| own.bytes_per_second))),
        column("flops_per_second", |k| optional(k.roofline().map(|own| own.flops_per_second))),
        column("bound", |k| optional(k.roofline().map(|own| own.bound.code()))),
    ]);
    columns
}
