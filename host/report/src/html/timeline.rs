//! Launches and ranges in time, on tracks where nothing overlaps.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bbprof_counters::Profile;
use bbprof_text::escape::printable;
use serde::Serialize;

use super::rows::{RowId, Rows};

#[derive(Serialize)]
pub(super) struct Timeline {
    tracks: Vec<Track>,
    /// The launches that the profile had no room for.
    dropped: u64,
}

#[derive(Serialize)]
struct Track {
    /// Empty for one that goes on from the track above.
    title: String,
    slices: Vec<Slice>,
}

/// Its start and its length in nanoseconds, and what it is.
#[derive(Serialize)]
struct Slice(u64, u64, Subject);

#[derive(Serialize)]
#[serde(untagged)]
enum Subject {
    Kernel(RowId),
    Range(String),
}

impl Timeline {
    pub(super) fn new<'a>(profile: &'a Profile, kernels: &Rows<'a>) -> Option<Self> {
        let starts = profile.timeline.iter().map(|launch| launch.start_ns);
        let origin = starts.chain(profile.range_spans.iter().map(|span| span.start_ns)).min()?;
        // By process, with its threads ahead of its queues.
        let mut owners = BTreeMap::<(u32, bool, u64), Vec<Slice>>::new();
        for span in &profile.range_spans {
            let slice = Slice(
                span.start_ns - origin,
                span.duration_ns,
                Subject::Range(printable(&span.name)),
            );
            owners.entry((span.process, false, span.thread.into())).or_default().push(slice);
        }
        for launch in &profile.timeline {
            let Some(row) = kernels.of_variant((&launch.kernel, &launch.configuration)) else {
                continue;
            };
            let slice = Slice(launch.start_ns - origin, launch.duration_ns, Subject::Kernel(row));
            owners.entry((launch.process, true, launch.queue)).or_default().push(slice);
        }
        let has_one_process =
            owners.keys().next().map(|key| key.0) == owners.keys().last().map(|key| key.0);
        let (mut tracks, mut queues) = (Vec::new(), 0..);
        for ((process, is_queue, id), slices) in owners {
            let own =
                if is_queue { format!("queue {}", queues.next()?) } else { format!("thread {id}") };
            let mut title = if has_one_process { own } else { format!("process {process}, {own}") };
            tracks.extend(
                spread(slices)
                    .into_iter()
                    .map(|slices| Track { title: std::mem::take(&mut title), slices }),
            );
        }
        Some(Self { tracks, dropped: profile.timeline_dropped })
    }
}

/// Puts each slice on the first track that is free. A range then lies below those around it.
fn spread(mut slices: Vec<Slice>) -> Vec<Vec<Slice>> {
    /// Past this many, slices overlap on the last.
    const MOST_TRACKS: usize = 32;
    slices.sort_by_key(|&Slice(start, length, _)| (start, Reverse(length)));
    let mut tracks: Vec<Vec<Slice>> = Vec::new();
    for slice in slices {
        let is_free = |track: &Vec<Slice>| {
            track.last().is_none_or(|last| last.0.saturating_add(last.1) <= slice.0)
        };
        let at = tracks.iter().position(is_free).unwrap_or(tracks.len()).min(MOST_TRACKS - 1);
        tracks.resize_with(tracks.len().max(at + 1), Vec::new);
        tracks[at].push(slice);
    }
    tracks
}
