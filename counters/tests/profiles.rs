//! Merging profiles, and the sources that they carry.

#![cfg(test)]

use bbprof_counters::*;

fn module(files: &[&str]) -> Module {
    let listing = serde_json::json!({
        "ir": "ptx", "kernels": [], "functions": [], "operations": [], "locations": [],
        "files": files,
    });
    Module::new(serde_json::from_value(listing).unwrap(), Placement::Tuned)
}

fn rank(files: &[&str], width: u64) -> Profile {
    let mut profile = Profile::default();
    let mut kernel = KernelProfile::new("k", profile.modules.push(module(files)));
    let size = |width| Size { global: [width, 1, 1], local: None, launches: 1 };
    kernel.sizes = vec![size(8), size(width)];
    let mut launch = Launch::default();
    launch.counts = Some(kernel.clone());
    profile.timeline.push(launch);
    profile.timeline_dropped = 1;
    profile.kernels.push(kernel);
    profile.notes.push("shared note".into());
    profile.transfers = Transfers { to_device: width, to_host: 1 };
    profile
}

#[test]
fn merging_keeps_what_each_profile_knows() {
    let mut all = rank(&["a"], 16);
    let mut second = rank(&["a"], 32);
    second.partial = Some("killed".into());
    second.modules[ModuleId(0)].sources.insert(FileId(0), "text".into());
    all.merge(second);
    all.merge(rank(&["b"], 64));

    let sizes: Vec<_> = all.kernels[0].sizes.iter().map(|s| (s.global[0], s.launches)).collect();
    assert_eq!(sizes, [(8, 2), (16, 1), (32, 1)]);
    assert_eq!(all.transfers, Transfers { to_device: 16 + 32 + 64, to_host: 3 });
    assert_eq!(all.notes, ["shared note"]);
    assert_eq!(all.partial.as_deref(), Some("killed"));
    assert_eq!(all.modules[ModuleId(0)].sources[&FileId(0)], "text");
    let modules: Vec<_> =
        all.timeline.iter().map(|l| l.counts.as_ref().unwrap().module.0).collect();
    assert_eq!((modules, all.timeline_dropped), (vec![0, 0, 1], 3));

    let mut stored = Vec::new();
    all.write_json(&mut stored).unwrap();
    assert_eq!(Profile::from_json(&stored).unwrap(), all);
}

#[test]
fn only_regular_files_of_bounded_size_are_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    std::fs::write(path("windows.cl"), "\u{feff}one\r\ntwo\r\0\0").unwrap();
    std::fs::File::create(path("huge.cl")).unwrap().set_len(limits::SOURCE_BYTES + 1).unwrap();
    let files = [&path("windows.cl"), &path("huge.cl"), &path("absent"), &path(""), "/dev/zero"];
    let mut profile = rank(&files, 1);
    profile.read_sources();
    assert_eq!(profile.modules[ModuleId(0)].sources, [(FileId(0), "one\ntwo\n".into())].into());
}
