//! The options of `bbprof run`.

use bbprof_counters::{Placement, limits};

use super::{Desk, ITEMS, LAUNCHES, assert_exact};

#[test]
fn kernels_that_are_not_selected_are_listed_and_timed() {
    let desk = Desk::new();
    desk.run("bbprof run --kernel ^st.ge$ -- ./app greedy walk.cl");
    assert_exact(&desk.report(), "stage", LAUNCHES);
    assert_eq!(desk.skipped(LAUNCHES), "not selected by --kernel");
    desk.refuses("bbprof run --kernel ( -- ./app plain walk.cl", &["--kernel"]);
}

#[test]
fn selecting_a_kernel_does_not_part_it_from_its_programs_variables() {
    let desk = Desk::new();
    desk.run("bbprof run --kernel keep -- ./app variables variables.cl -cl-std=CL3.0");
    assert_eq!(desk.skipped(LAUNCHES), "not selected by --kernel");
    assert_eq!(desk.profile().kernels[0].name, "keep");
}

#[test]
fn time_only_builds_nothing() {
    let desk = Desk::new();
    desk.run("bbprof run --time-only -- ./app plain walk.cl");
    assert_eq!(desk.skipped(LAUNCHES), "run with --time-only");
    assert!(desk.cache_entries().is_empty());
}

#[test]
fn both_placements_agree() {
    let desk = Desk::new();
    let [tuned, every] = [Placement::Tuned, Placement::EveryBlock].map(|placement| {
        desk.run(&format!("bbprof run --placement {placement} -- ./app plain walk.cl"));
        let profile = desk.profile();
        assert_eq!(profile.modules.first().unwrap().placement, placement);
        profile.kernels[0].functions.clone()
    });
    assert_eq!(tuned, every);
    desk.walked(LAUNCHES);
}

#[test]
fn each_launch_has_its_own_counts_even_among_threads() {
    let desk = Desk::new();
    desk.run("bbprof run --per-launch -- ./app own_queues walk.cl");
    let launches = 8 * LAUNCHES;
    desk.walked(launches);
    let profile = desk.profile();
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
    let desk = Desk::new();
    desk.run("bbprof run -- ./app many walk.cl");
    desk.walked(100_000);
    let profile = desk.profile();
    assert_eq!(profile.timeline.len() as u64, limits::TIMELINE_LAUNCHES);
    assert_eq!(profile.timeline_dropped, 100_000 - limits::TIMELINE_LAUNCHES);
    assert!(profile.kernels[0].time_ns.is_some());
}
