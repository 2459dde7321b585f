//! The HTML pages of real profiles, in browsers. The scenarios are in `tests/browser/measured.py`.

use std::sync::LazyLock;

use bbprof_tests::browser::{drive, walk_in_firefox};
use bbprof_tests::tools::{installed, output, repository};

use crate::sandbox::Sandbox;

/// The page that `script` writes, where `spots` runs the tutorial's program under `bbprof run`.
fn page_of(script: &str) -> Vec<u8> {
    let sandbox = Sandbox::new();
    let mut command = sandbox.with_clang(&format!(
        r#"cp "$TUTORIAL"/* .; spots() {{ bbprof run "$@" -- "$PYTHON" -B spots.py; }}; {script}"#
    ));
    command.env("TUTORIAL", repository("examples/tutorial"));
    command.env("PYTHON", installed("python", "bin/python").unwrap());
    command
        .env("PYTHONPATH", repository("host/python"))
        .env("XDG_CACHE_HOME", sandbox.path("cache"));
    output(&mut command).unwrap();
    sandbox.read("page.html")
}

static SPOTS: LazyLock<Vec<u8>> = LazyLock::new(|| {
    page_of("spots --stacks --detail memory --time-pass; bbprof report -o page.html")
});

#[test]
fn the_first_screen_has_times_and_findings_that_lead_to_their_lines() {
    drive(&*SPOTS, &["measured.first_screen"]).unwrap();
}

#[test]
fn memory_figures_stand_beside_the_source() {
    drive(&*SPOTS, &["measured.memory"]).unwrap();
}

#[test]
fn the_labels_of_the_roofline_do_not_overlap() {
    drive(&*SPOTS, &["measured.roofline"]).unwrap();
}

#[test]
fn the_flame_graph_goes_by_range_or_by_stack() {
    drive(&*SPOTS, &["measured.flame_graph"]).unwrap();
}

#[test]
fn the_timeline_zooms() {
    drive(&*SPOTS, &["measured.timeline"]).unwrap();
}

#[test]
fn every_view_explains_its_figures_and_fits_the_window() {
    drive(&*SPOTS, &["measured.explained_and_fitting"]).unwrap();
}

#[test]
fn every_view_opens_in_firefox() {
    let Some(views) = walk_in_firefox(&SPOTS).unwrap() else { return };
    assert!(!views.iter().any(|line| line.starts_with("fault: ")), "{views:?}");
    for (view, words) in [
        (": ", "Where the time went"),
        ("findings", "smooth.cl:7"),
        ("roofline", "f32: "),
        ("callers", "denoise"),
        ("timeline", "threshold"),
        ("never", "All counted code ran"),
        ("kernel", "out[at] = sum;"),
    ] {
        assert!(
            views.iter().any(|line| line.starts_with(view) && line.contains(words)),
            "{view} in {views:?}"
        );
    }
}

#[test]
fn a_profile_of_times_alone_has_its_launches() {
    drive(page_of("spots --time-only; bbprof report -o page.html"), &["measured.time_only"])
        .unwrap();
}

#[test]
fn a_region_has_its_source_and_its_copies() {
    // The kernel changes its own copy of `a`, so not even a CPU can share the host's.
    let program = "int a[1024], b[1024];\nint main(void) {\n#pragma acc data create(b)\n{\n\
                   #pragma acc parallel loop copyin(a)\nfor (int i = 0; i < 1024; i++) b[i] = a[i] += i;\n\
                   #pragma acc update self(b)\n}}";
    let script = format!(
        "echo '{program}' >p.c; bbprof cc p.c; bbprof run -- ./a.out; bbprof report -o page.html"
    );
    drive(page_of(&script), &["measured.region"]).unwrap();
}

#[test]
fn a_comparison_leads_to_the_lines_that_changed() {
    let page = page_of(
        "spots --detail memory -o old.json
         sed -i '3s/(1), y = get_global_id(0)/(0), y = get_global_id(1)/' smooth.cl
         spots --detail memory -o new.json
         bbprof diff old.json new.json --metric sectors --fail-above 0% -o page.html",
    );
    drive(page, &["measured.comparison"]).unwrap();
}
