//! The timeline, in the Trace Event format that Perfetto opens.

use std::collections::BTreeMap;

use bbprof_analysis::KernelFigures;
use bbprof_analysis::names::KernelNames;
use bbprof_counters::{Launch, Profile, Space};
use bbprof_text::escape::inert_json;
use serde_json::{Value, json};

/// A slice for each launch on the timeline, and a track for each queue of each process. Ranges
/// are on the tracks of their threads.
pub fn trace(profile: &Profile) -> String {
    let mut launches: Vec<&Launch> = profile.timeline.iter().collect();
    launches.sort_by_key(|launch| launch.start_ns);
    let origin = launches
        .first()
        .map(|first| first.start_ns)
        .into_iter()
        .chain(profile.range_spans.iter().map(|span| span.start_ns))
        .min()
        .unwrap_or(0);
    let (names, mut events) = (KernelNames::new(profile), Vec::new());
    // Slices of one track must not overlap, so an out-of-order queue gets as many as it needs.
    let mut queues = BTreeMap::<(u32, u64), (usize, Vec<Track>)>::new();
    let mut track_count = 0;
    for launch in launches {
        let (pid, next) = (launch.process, queues.len());
        let (queue, tracks) = queues.entry((pid, launch.queue)).or_insert((next, Vec::new()));
        let free = tracks.iter().position(|track| track.busy_until <= launch.start_ns);
        let at = free.unwrap_or_else(|| {
            track_count += 1;
            let args = json!({"name": format!("queue {queue}")});
            events.push(json!({"ph": "M", "name": "thread_name", "pid": pid, "tid": track_count, "args": args}));
            tracks.push(Track { id: track_count, busy_until: 0 });
            tracks.len() - 1
        });
        tracks[at].busy_until = launch.start_ns.saturating_add(launch.duration_ns);
        events.push(json!({
            "ph": "X",
            "cat": "kernel",
            "name": names.of((&launch.kernel, &launch.configuration)),
            "pid": pid,
            "tid": tracks[at].id,
            "ts": (launch.start_ns - origin) as f64 / 1e3,
            "dur": launch.duration_ns as f64 / 1e3,
            "args": arguments(profile, launch),
        }));
    }
    let mut threads = BTreeMap::new();
    for span in &profile.range_spans {
        let tid = *threads.entry((span.process, span.thread)).or_insert_with(|| {
            track_count += 1;
            let args = json!({"name": format!("thread {}", span.thread)});
            events.push(json!({"ph": "M", "name": "thread_name", "pid": span.process, "tid": track_count, "args": args}));
            track_count
        });
        let (ts, dur) = ((span.start_ns - origin) as f64 / 1e3, span.duration_ns as f64 / 1e3);
        events.push(json!({"ph": "X", "cat": "range", "name": span.name, "pid": span.process, "tid": tid, "ts": ts, "dur": dur}));
    }
    let is_of_originals = !profile.times.is_empty()
        && profile.times.iter().all(|one| !one.with_counters)
        && profile.timeline.iter().all(|launch| launch.counts.is_none());
    let about = json!({
        "command": profile.command,
        "partial": profile.partial,
        "dropped_launches": profile.timeline_dropped,
        "time": if is_of_originals { "of the original kernels" } else { "of counted kernels, measured with counters" },
    });
    let trace = json!({"traceEvents": events, "displayTimeUnit": "ns", "otherData": about});
    inert_json(&trace.to_string())
}

struct Track {
    id: usize,
    busy_until: u64,
}

fn arguments(profile: &Profile, launch: &Launch) -> Value {
    let mut arguments = json!({"global": launch.global, "local": launch.local});
    if let Some(counts) = &launch.counts {
        let work = KernelFigures::new(profile, counts).work;
        let number = |sum: u128| u64::try_from(sum).map_or(json!(sum as f64), Value::from);
        arguments["instructions"] = number(work.instructions);
        arguments["flops"] = number(work.all_flops());
        arguments["global_bytes"] = number(work.space(Space::Global).bytes());
    }
    arguments
}
