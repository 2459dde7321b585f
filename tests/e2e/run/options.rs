//! The options of `bbprof run`.

use bbprof_counters::{Placement, limits};

use super::{Apps, ITEMS, LAUNCHES, assert_exact};

#[test]
fn kernels_that_are_not_selected_are_listed_and_timed() {
    let apps = Apps::new();
    apps.run("bbprof run --kernel ^st.ge$ -- ./app greedy walk.cl");
    assert_exact(&apps.report(), "stage", LAUNCHES);
    assert_eq!(apps.skipped(LAUNCHES), "not selected by --kernel");
    apps.refuses("bbprof run --kernel ( -- ./app plain walk.cl", &["--kernel"]);
}

#[test]
fn selecting_a_kernel_does_not_part_it_from_its_programs_variables() {
    let apps = Apps::new();
    apps.run("bbprof run --kernel keep -- ./app variables variables.cl -cl-std=CL3.0");
    assert_eq!(apps.skipped(LAUNCHES), "not selected by --kernel");
    assert_eq!(apps.profile().kernels[0].name, "keep");
}

#[test]
fn time_only_builds_nothing() {
    let apps = Apps::new();
    apps.run("bbprof run --time-only -- ./app plain walk.cl");
    assert_eq!(apps.skipped(LAUNCHES), "run with --time-only");
    assert!(apps.cache_entries().is_empty());
}

#[test]
fn both_placements_agree() {
    let apps = Apps::new();
    let [tuned, every] = [Placement::Tuned, Placement::EveryBlock].map(|placement| {
        apps.run(&format!("bbprof run --placement {placement} -- ./app plain walk.cl"));
        let profile = apps.profile();
        assert_eq!(profile.modules.first().unwrap().placement, placement);
        profile.kernels[0].functions.clone()
    });
    assert_eq!(tuned, every);
    apps.walked(LAUNCHES);
}

#[test]
fn each_launch_has_its_own_counts_even_among_threads() {
    let apps = Apps::new();
    apps.run("bbprof run --per-launch -- ./app own_queues walk.cl");
    let launches = 8 * LAUNCHES;
    apps.walked(launches);
    let profile = apps.profile();
    assert_eq!(profile.timeline.len() as u64, launches);
    for launch in &profile.timeline {
        let counts = launch.counts.as_ref().unwrap();
        assert_eq!((counts.launches, counts.work_items), (1, ITEMS));
        for (own, all) in counts.functions.iter().zip(&profile.kernels[0].functions) {
            assert!(own.blocks.iter().map(|count| count * launches).eq(all.blocks.iter().copied()));
        }
    }
}

#[test]
fn totals_include_the_launches_past_the_timeline() {
    let apps = Apps::new();
    apps.run("bbprof run -- ./app many walk.cl");
    apps.walked(100_000);
    let profile = apps.profile();
    assert_eq!(profile.timeline.len() as u64, limits::TIMELINE_LAUNCHES);
    assert_eq!(profile.timeline_dropped, 100_000 - limits::TIMELINE_LAUNCHES);
    assert!(profile.kernels[0].time_ns.is_some());
}
