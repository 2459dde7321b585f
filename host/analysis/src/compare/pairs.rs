//! Finds the same kernel and the same line in two profiles, across a recompile.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use bbprof_counters::{Profile, Skipped};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::metric::Metric;
use crate::kernel::{self, KernelFigures};
use crate::names::{brief, clipped, demangle, file_name};
use crate::times::by_time;
use crate::work::{Work, total};

/// All that one profile has under one name: a kernel can be in several modules.
#[derive(Default)]
pub struct Side<'a> {
    /// Those with counts.
    pub kernels: Vec<KernelFigures<'a>>,
    /// Those without.
    pub skipped: Vec<&'a Skipped>,
    /// The sum of the counted ones.
    pub work: Work,
    /// The time of each variant, if all its launches have one, and whether that is with counters.
    times: Vec<(Option<u128>, bool)>,
}

impl Side<'_> {
    /// Whether any has counts.
    pub fn is_counted(&self) -> bool {
        !self.kernels.is_empty()
    }

    /// Its time on the device, if it ran and all its launches were timed.
    fn time_ns(&self) -> Option<u128> {
        let all = self.times.iter().map(|&(ns, _)| ns);
        all.collect::<Option<Vec<_>>>().filter(|times| !times.is_empty()).map(total)
    }

    /// Whether that time is with counters.
    fn is_timed_with_counters(&self) -> bool {
        self.times.iter().any(|&(_, with_counters)| with_counters)
    }

    /// Its launches and work-items.
    pub(super) fn load(&self) -> [u128; 2] {
        let counts = || self.kernels.iter().map(|kernel| kernel.counts);
        [total(counts().map(|k| k.launches)), total(counts().map(|k| k.work_items))]
    }
}

/// One kernel, before and after.
pub struct Pair<'a> {
    /// What reports call it.
    pub name: String,
    /// The old and the new.
    pub sides: [Side<'a>; 2],
}

impl<'a> Pair<'a> {
    /// The old and the new value of `metric`.
    pub fn values(&self, metric: Metric) -> [u128; 2] {
        self.sides.each_ref().map(|side| metric.of(&side.work))
    }

    /// The old and the new time, and whether they are with counters. One with is not compared with one without.
    pub fn times(&self) -> Option<([u128; 2], bool)> {
        let [old, new] = &self.sides;
        let (both, with_counters) =
            ([old.time_ns()?, new.time_ns()?], old.is_timed_with_counters());
        (with_counters == new.is_timed_with_counters()).then_some((both, with_counters))
    }

    /// Whether `metric` is an estimate on either side.
    pub fn is_estimate(&self, metric: Metric) -> bool {
        metric.is_of_warps() && self.sides.iter().any(|side| side.work.is_estimate)
    }

    /// The metrics that both sides have, and in which they differ.
    pub fn changed_metrics(&self) -> impl Iterator<Item = Metric> {
        Metric::sums().chain(Metric::classes()).filter(|&metric| {
            let [old, new] = self.values(metric);
            old != new && self.sides.iter().all(|side| metric.is_measured(&side.work))
        })
    }

    /// The lines that differ in `metric`, the greatest difference first.
    pub fn changed_lines(&self, metric: Metric) -> Vec<LinePair<'a>> {
        let difference = |line: &LinePair| line.values(metric)[0].abs_diff(line.values(metric)[1]);
        let mut lines = lines(self);
        lines.retain(|line| difference(line) > 0);
        lines.sort_by_key(|line| Reverse(difference(line)));
        lines
    }
}

/// Kernels pair by symbol, or else by demangled name, which outlives a change of parameters.
pub(super) fn kernels(profiles: [&Profile; 2]) -> Vec<Pair<'_>> {
    let [old, new] = profiles.map(|profile| {
        let skipped = profile.skipped.iter().map(|skipped| &skipped.name);
        profile.kernels.iter().map(|kernel| &kernel.name).chain(skipped).collect::<BTreeSet<_>>()
    });
    let key = |symbol| (demangle(symbol), old.get(&symbol.to_owned()).filter(|s| new.contains(*s)));
    let mut pairs = BTreeMap::<_, [Side; 2]>::new();
    for (at, profile) in profiles.into_iter().enumerate() {
        let kernels = kernel::kernels(profile);
        for row in by_time(profile, &kernels)
            .iter()
            .filter(|row| row.launches > 0 && row.counted.len() + row.skipped.len() > 0)
        {
            let side = &mut pairs.entry(key(row.variant.0)).or_default()[at];
            side.times.push((row.whole_ns(), row.times.with_counters));
        }
        for kernel in kernels {
            let side = &mut pairs.entry(key(kernel.counts.name.as_str())).or_default()[at];
            side.work.merge(&kernel.work);
            side.kernels.push(kernel);
        }
        for skipped in &profile.skipped {
            pairs.entry(key(&skipped.name)).or_default()[at].skipped.push(skipped);
        }
    }
    pairs
        .into_iter()
        .map(|((name, _), sides)| Pair { name: clipped(&brief(&name), 80), sides })
        .collect()
}

/// One line, before and after.
#[derive(Default)]
pub struct LinePair<'a> {
    /// The name of its file.
    pub file: &'a str,
    /// Its old and its new number, where it exists.
    pub numbers: [Option<u32>; 2],
    /// Its source, or nothing if that is not known.
    pub text: &'a str,
    work: [Work; 2],
}

impl LinePair<'_> {
    /// The old and the new value of `metric`.
    pub fn values(&self, metric: Metric) -> [u128; 2] {
        self.work.each_ref().map(|work| metric.of(work))
    }
}

#[derive(Default)]
struct File<'a> {
    text: Vec<&'a str>,
    lines: BTreeMap<u32, Work>,
}

/// Files pair by name, since builds move between folders, or else by their text. Lines pair by their
/// text where both profiles have it, and otherwise by number.
fn lines<'a>(pair: &Pair<'a>) -> Vec<LinePair<'a>> {
    let paths = pair.sides.each_ref().map(|side| {
        let used = |k: &KernelFigures<'a>| {
            k.lines.keys().map(|at| &*k.listing.files[at.file]).collect::<Vec<_>>()
        };
        side.kernels.iter().flat_map(used).collect::<BTreeSet<&str>>()
    });
    let mut files = BTreeMap::<&str, [File; 2]>::new();
    for (at, side) in pair.sides.iter().enumerate() {
        for kernel in &side.kernels {
            for (place, line) in &kernel.lines {
                let path = &kernel.listing.files[place.file];
                let key = if paths[1 - at].contains(&**path) { path } else { file_name(path) };
                let file = &mut files.entry(key).or_default()[at];
                if let (true, Some(text)) =
                    (file.text.is_empty(), kernel.module.sources.get(&place.file))
                {
                    file.text = text.lines().map(str::trim).collect();
                }
                file.lines.entry(place.line).or_default().merge(&line.work);
            }
        }
    }
    pair_renamed(&mut files);
    files.into_iter().flat_map(|(path, sides)| lines_of(file_name(path), sides)).collect()
}

/// Puts each file that only the old side has with the most alike that only the new has. A program
/// that has no file is named by its content, so every edit renames it.
fn pair_renamed(files: &mut BTreeMap<&str, [File; 2]>) {
    let [gone, mut added] = [0, 1].map(|at| {
        let lone = files.iter().filter(|(_, sides)| sides[1 - at].lines.is_empty());
        let code = |file: &File| BTreeSet::from_iter(file.text.iter().map(|&line| line.to_owned()));
        Vec::from_iter(lone.map(|(&name, sides)| (name, code(&sides[at]))))
    });
    for (name, old) in gone {
        let shared = added.iter().map(|(_, new)| old.intersection(new).count()).enumerate();
        let is_alike = |&(at, shared): &(usize, _)| {
            shared > 0 && 2 * shared >= old.len().min(added[at].1.len())
        };
        let Some((at, _)) = shared.filter(is_alike).max_by_key(|&(_, shared)| shared) else {
            continue;
        };
        let [old, _] = files.remove(name).unwrap_or_default();
        files.entry(added.swap_remove(at).0).or_default()[0] = old;
    }
}

fn lines_of<'a>(file: &'a str, [old, new]: [File<'a>; 2]) -> Vec<LinePair<'a>> {
    let moves = (!old.text.is_empty() && !new.text.is_empty()).then(|| moves(&old.text, &new.text));
    let text =
        |lines: &[&'a str], number: u32| lines.get((number as usize).checked_sub(1)?).copied();
    let mut unpaired = new.lines;
    let mut pairs = Vec::new();
    for (number, before) in old.lines {
        let now = moves.as_ref().map_or(Some(number), |moves| moves.get(&number).copied());
        let after = now.and_then(|now| unpaired.remove(&now)).unwrap_or_default();
        let text = now.and_then(|now| text(&new.text, now)).or(text(&old.text, number));
        let text = text.unwrap_or_default();
        pairs.push(LinePair { file, numbers: [Some(number), now], text, work: [before, after] });
    }
    pairs.extend(unpaired.into_iter().map(|(number, after)| LinePair {
        file,
        numbers: [None, Some(number)],
        text: text(&new.text, number).unwrap_or_default(),
        work: [Work::default(), after],
    }));
    pairs
}

/// The new number of each old line that was kept or edited.
fn moves(old: &[&str], new: &[&str]) -> BTreeMap<u32, u32> {
    // Two long files with nothing in common would take minutes. No gate depends on the pairing.
    let deadline = Instant::now() + Duration::from_millis(200);
    let edits = capture_diff_slices_deadline(Algorithm::Patience, old, new, Some(deadline));
    let kept = edits.iter().filter(|edit| matches!(edit.tag(), DiffTag::Equal | DiffTag::Replace));
    let pairs = kept.flat_map(|edit| edit.old_range().zip(edit.new_range()));
    pairs.map(|(old, new)| (old as u32 + 1, new as u32 + 1)).collect()
}
