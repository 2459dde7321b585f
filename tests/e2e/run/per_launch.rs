//! `--per-launch`, with more launches than can be read as fast as they are made.

use bbprof_counters::limits::TIMELINE_LAUNCHES;

use super::Apps;

/// Profiles `backlog.c`, checks the counts of each launch, and gives what the program printed.
fn all_are_kept(launches: u64, mode: &str) -> String {
    let apps = Apps::new();
    apps.run("cc -Iinclude backlog.c -o backlog lib/libOpenCL.so.1");
    let printed =
        apps.run(format!("bbprof run --per-launch -- ./backlog {launches} {mode}").trim());
    let profile = apps.profile();
    assert_eq!((&profile.partial, &profile.skipped[..]), (&None, &[][..]));
    assert_eq!(profile.timeline.len() as u64, launches);
    for (n, launch) in (0..).zip(&profile.timeline) {
        let counts = launch.counts.as_ref().unwrap();
        let functions = &profile.modules[counts.module].listing.functions;
        let mut increments = 0;
        for function in &counts.functions {
            for (id, block) in functions[function.function].blocks.entries() {
                let atomics = block.instructions.iter().filter(|one| one.text.contains("OpAtomic"));
                increments += function.blocks[id] * atomics.count() as u64;
            }
        }
        assert_eq!((counts.launches, increments), (1, 8 * (n % 7)), "launch {n}");
    }
    printed
}

#[test]
fn a_whole_timeline_of_a_large_module_is_kept_and_its_buffers_do_not_pile_up() {
    let megabytes: u64 = all_are_kept(TIMELINE_LAUNCHES, "").trim().parse().unwrap();
    assert!(megabytes < 100, "{megabytes}");
}

#[test]
fn launches_that_wait_for_a_user_event_do_not_hold_up_the_thread_that_sets_it() {
    all_are_kept(600, "gated");
}
