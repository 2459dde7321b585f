//! Whatever opens as a map decodes or is refused, and whatever opens as a profile can be reported.

use std::hash::{DefaultHasher, Hasher};

use bbprof_counters::trace::{Samples, area};
use bbprof_counters::{EventId, Map, OwnerId, Profile, Site};
use bbprof_report as report;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg32;

/// A map may ask for a gigabyte, which would only slow the search.
const MOST_COUNTER_BYTES: u64 = 1 << 20;

pub(crate) fn digest(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

pub(crate) fn map(bytes: &[u8]) -> bool {
    let Ok(map) = Map::from_json(bytes) else { return false };
    if let Some(decoded) = pretend_run(&map, digest(bytes)) {
        assert!(Profile::from_json(&stored(&decoded)).expect("the profile is lost") == decoded);
    }
    true
}

/// Decodes a launch of the first kernel, with random counts in its body, if they can be true.
pub(crate) fn pretend_run(map: &Map, seed: u64) -> Option<Profile> {
    let kernel = map.listing.kernels.first().filter(|_| map.counter_bytes <= MOST_COUNTER_BYTES)?;
    let (rows, mut random) = (&map.layout.functions[kernel.function], Pcg32::seed_from_u64(seed));
    let mut buffer = vec![[0; 8]; map.counter_bytes as usize / 8];
    for (counter, site) in rows.sites.entries() {
        let count = match site {
            Site::Launches => 1,
            Site::Signature => map.layout.signature.into(),
            Site::Door | Site::Entry => 64,
            _ if random.random_ratio(1, 30) => u64::MAX,
            _ => *[0, 0, 1, 32, 64].choose(&mut random)?,
        };
        buffer[rows.word(OwnerId(0), counter) as usize] = u64::to_le_bytes(count);
    }
    map.decode(buffer.as_flattened()).ok()
}

/// Reads a log of random records, as a kernel that strays could leave it.
pub(crate) fn pretend_trace(map: &Map, seed: u64) {
    let Some(plan) = map.trace() else { return };
    let (mut words, mut random) = (vec![0; area::LOG as usize / 4], Pcg32::seed_from_u64(seed));
    let launch = [(area::LAUNCHES, 1), (area::KERNEL, 1), (area::SHIFT, 1), (area::GROUPS, 1)];
    let log = [(area::COLUMN_BITS, 6), (area::ITEM_BITS, 6), (area::ITEMS, 40)];
    let limits = [(area::ROOM, random.random()), (area::SHARE, random.random())];
    for (at, word) in launch.into_iter().chain(log).chain(limits) {
        words[at as usize / 4] = word;
    }
    words.extend((0..128).map(|_| random.random_range(0..20)));
    for _ in 0..16 * 64 {
        let event = EventId(random.random_range(0..=plan.events.len() as u32));
        words.extend([random.random(), area::tag(event) | random.random_range(0..1 << 12)]);
    }
    Samples::read(
        &map.listing,
        plan,
        &Vec::from_iter(words.into_iter().flat_map(u32::to_le_bytes)),
    );
}

pub(crate) fn stored(profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    profile.write_json(&mut bytes).unwrap();
    bytes
}

pub(crate) fn profile(bytes: &[u8]) -> bool {
    let Ok(profile) = Profile::from_json(bytes) else { return false };
    let (options, gate) = (report::TextOptions::default(), report::Gate::default());
    let mut twice = profile.clone();
    twice.merge(profile.clone());
    Profile::from_json(&stored(&twice)).expect("the merged profile does not open");

    let compared = report::diff(&profile, &twice, &gate, &options).text;
    let views = [report::text, report::full_text, report::annotate, report::annotate_ir];
    for shown in views.map(|view| view(&profile, &options)).iter().chain([&compared]) {
        let control = shown.chars().find(|&c| c.is_control() && c != '\n');
        assert_eq!(control, None, "a terminal would obey this");
    }
    for export in [report::json, report::trace] {
        serde_json::from_str::<serde_json::Value>(&export(&profile))
            .expect("the export is no JSON");
    }
    let scripts = |profile| report::html(profile).to_lowercase().matches("</script").count();
    assert_eq!(scripts(&profile), scripts(&Profile::default()), "text has become markup");
    for export in [report::csv, report::lcov, report::callgrind] {
        export(&profile);
    }
    true
}
