//! The corners of OpenCL.

use bbprof_tests::tools::optional;

use super::apps_on;
use crate::run::{Apps, INCREMENTS, LAUNCHES};

fn on_both(check: fn(&Apps)) {
    check(&apps_on("pocl", ""));
    if optional("intel").unwrap().is_some() {
        check(&apps_on("intel", ""));
    }
}

#[test]
fn command_buffers_are_counted_and_share_the_variables_of_their_program() {
    let apps = apps_on("pocl", "");
    apps.profile_of("./unchanged command_buffer walk.cl");
    apps.walked(2 * 3);
    let printed = apps.run("bbprof run -- ./unchanged command_buffer tally.cl -cl-std=CL3.0");
    assert_eq!(printed, format!("first = {}\ndone\n", 8 * INCREMENTS));
    apps.walked(8);
    apps.run("bbprof run --exclude walk -- ./unchanged command_buffer walk.cl");
    assert_eq!(apps.profile().skipped[0].launches, 2 * 3);
}

#[test]
fn sub_devices_share_the_variables_of_their_program() {
    on_both(|apps| {
        apps.profile_of("./unchanged sub_devices tally.cl -cl-std=CL3.0");
        apps.walked(3);
    });
}

#[test]
fn the_driver_chooses_the_groups_that_the_original_would_get() {
    on_both(|apps| {
        apps.profile_of("./unchanged chosen_groups groups.cl");
        assert_eq!(apps.profile().kernels[0].launches, 5);
    });
}

#[test]
fn a_launch_on_a_device_without_a_build_fails() {
    // PoCL builds for a device's parts together.
    let Some(_) = optional("intel").unwrap() else { return };
    let apps = apps_on("intel", "");
    apps.profile_of("./unchanged unbuilt walk.cl");
    assert!(apps.run("./unchanged unbuilt walk.cl").contains("= -45"));
    apps.walked(1);
}

#[test]
fn a_queue_from_the_extension_is_timed() {
    let apps = apps_on("pocl", "");
    apps.profile_of("./unchanged extension_queue walk.cl");
    apps.walked(LAUNCHES);
    assert!(apps.profile().kernels[0].time_ns > Some(0));
}

#[test]
fn callbacks_come_as_they_do_alone() {
    on_both(|apps| {
        apps.profile_of("./unchanged link_callback walk.cl");
        apps.walked(1);
        // PoCL itself lets go of a context a little later, at times.
        if apps.runtime == "intel" {
            assert_eq!(
                apps.run("bbprof run -- ./unchanged destructor walk.cl"),
                "is_destroyed = 1\n"
            );
            apps.walked(LAUNCHES);
        }
    });
}

#[test]
fn images_of_opencl_1_1_count_their_upload() {
    let apps = apps_on("pocl", "");
    apps.profile_of("./unchanged images walk.cl");
    assert_eq!(apps.profile().transfers.to_device, 4 * 3 * 4 * (1 + 2));
}
