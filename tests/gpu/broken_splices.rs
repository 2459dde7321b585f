//! The checks of the other tests fail when the added code is wrong. These tests are about the test
//! driver, so the kit leaves them out.

use bbprof_pipeline::{Module, Options};
use bbprof_tests::kit::modes;
use bbprof_tests::ptx::simulate::Simulation;

use crate::Launch;
use crate::setting::{device, input};

/// Checks the hard case `name`, with `right` changed to `wrong` in its instrumented code.
fn check(name: &str, options: Options, right: &str, wrong: &str) -> anyhow::Result<()> {
    let (device, launch) = (device(), Launch::SMALL);
    let ptx = std::fs::read_to_string(input(&format!("runs/{name}.ptx")))?;
    let truth = Simulation::new(&ptx, launch.kernel, launch.blocks, launch.threads, launch.size)?;
    let mut counted = Module::parse(ptx.as_bytes())?.instrument(options, &device.target)?;
    let code = String::from_utf8(counted.code)?;
    assert!(code.contains(right), "{name} has no `{right}`");
    counted.code = code.replace(right, wrong).into();

    let workload = launch.workload();
    let mut session = device.open(&workload.arguments).unwrap();
    let kernel = session.load(&counted, launch.kernel, &[]).unwrap();
    session.launch(kernel, &workload.grid).unwrap();
    truth.check_results(&session.read_argument(0)?)?;
    truth.check(&counted.map.unwrap().decode(&session.read_counters(kernel)?)?, 1)
}

fn is_caught(name: &str, options: Options, right: &str, wrong: &str) {
    check(name, options, right, right).unwrap();
    check(name, options, right, wrong).expect_err(wrong);
}

#[test]
fn mistakes_in_the_tuned_placement_are_caught() {
    for (name, right, wrong) in [
        // A counter starts from whatever its register held.
        ("irreducible", "mov.u64 %__bb_c0, 0;", ""),
        ("shared_callee", "st.local.u64 [%__bb_frame+8], 0;", ""),
        // A count goes to the next field of its word.
        ("barrier", "%__bb_w0, %__bb_w0, 64;", "%__bb_w0, %__bb_w0, 4096;"),
        // Lanes that leave together are taken for the first of their warp, or for all of it.
        ("barrier", "popc.b32 %__bb_t4, %__bb_t4;", "mov.u32 %__bb_t4, %laneid;"),
        ("barrier", "popc.b32 %__bb_t5, %__bb_t3;", "mov.u32 %__bb_t5, 32;"),
        // A partial warp sums by shuffles, as only a whole one can.
        ("shuffle_target", "setp.eq.u32 %__bb_p1, %__bb_t3, 0xffffffff;", "mov.pred %__bb_p1, 1;"),
        ("shuffle_target", "%__bb_s0, 16, 31,", "%__bb_s0, 8, 31,"),
        // The first block counts only for itself.
        (
            "alike",
            "setp.ne.u32 %__bb_p0, %__bb_t1, 0;\n\tmul.lo.u64 %__bb_d0, %__bb_d0, %__bb_blocks;",
            "setp.ne.u32 %__bb_p0, %__bb_t1, 0;",
        ),
        // The added code takes a register of the program's.
        ("divergent", "mov.u32 %__bb_t2, %ctaid.z;", "mov.u32 %x, %ctaid.z; mov.u32 %__bb_t2, %x;"),
    ] {
        is_caught(name, modes()[0], right, wrong);
    }
}

#[test]
fn a_counter_that_is_not_atomic_is_caught() {
    let racy = "ld.global.u64 %__bb_d3, [%__bb_row+24]; add.u64 %__bb_d3, %__bb_d3, 1;
        st.global.u64 [%__bb_row+24], %__bb_d3;";
    is_caught("divergent", modes()[1], "red.global.add.u64 [%__bb_row+24], 1;", racy);
}
