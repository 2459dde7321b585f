//! Counts past 32 bits. One thread takes most of a minute for them, so all run side by side.

use bbprof_counters::{BlockId, GuardId};
use bbprof_pipeline::Module;
use bbprof_runtime::Manner;
use bbprof_tests::kit::{Build, gpu, modes};

use crate::Launch;

/// A loop in which the first `lanes` threads of block `block` run `step` until `%p` is false.
fn module(block: usize, lanes: u32, step: &str) -> Module {
    let ptx = format!(
        ".version 8.0 .target sm_80 .address_size 64
        .visible .entry k(.param .u64 out, .param .u32 zero) {{
            .reg .pred %p; .reg .b32 %x, %i, %zero; .reg .b64 %at, %wide, %one;
            ld.param.u64 %at, [out]; ld.param.u32 %zero, [zero];
            mov.u32 %x, %tid.x; add.u32 %i, %x, {first}; mad.wide.u32 %at, %i, 4, %at;
            mov.u32 %i, 0; mov.u64 %wide, 0; mad.wide.u32 %one, %zero, %zero, 1;
            setp.ge.u32 %p, %x, {lanes}; @%p ret;
        again:
            mad.lo.u32 %x, %x, %x, 12345; {step} @%p bra again;
            st.global.u32 [%at], %x; ret;
        }}",
        first = 32 * block
    );
    Module::parse(ptx.as_bytes()).unwrap()
}

#[test]
fn counts_past_32_bits() {
    let Some(device) = gpu() else { return };
    let cases: [(u32, &str, u64); 4] = [
        // A counter in a register, and one read off a 64-bit variable.
        (1, "add.u64 %wide, %wide, %one; setp.lt.u64 %p, %wide, 0x100000005;", (1 << 32) + 5),
        (1, "add.u64 %wide, %wide, 1; setp.lt.u64 %p, %wide, 0x100000005;", (1 << 32) + 5),
        // A 32-bit variable that comes all the way round.
        (1, "add.u32 %i, %i, 1; setp.ne.u32 %p, %i, %zero;", 1 << 32),
        // No lane wraps, but their sum does, also in the 32-bit counter of a guard.
        (
            32,
            "add.u32 %i, %i, 2; setp.ne.u32 %p, %i, 0x20000000; @%p st.local.u32 [spill], %x;",
            32 << 28,
        ),
    ];
    let workload = Launch { blocks: 1, threads: 32, size: 0, ..Launch::SMALL }.workload();
    let mut arguments = workload.arguments.clone();
    arguments[0] = bbprof_runtime::Argument::Buffer(vec![0; 4 * 32 * 3 * cases.len()]);
    let mut session = device.open(&arguments).unwrap();
    let mut builds = Vec::new();
    for (lanes, step, _) in cases {
        let step = format!(".local .u32 spill; {step}");
        for options in [None, Some(modes()[0]), Some(modes()[1])] {
            let module = module(builds.len(), lanes, &step);
            builds.push(Build::new(&mut *session, &device, &module, &workload, options).unwrap());
        }
    }
    let handles = Vec::from_iter(builds.iter().map(|build| build.handle));
    session.launch_as(&handles, &workload.grid, Manner::Plain).unwrap();

    let out = session.read_argument(0).unwrap();
    for (((lanes, step, trips), builds), out) in
        cases.into_iter().zip(builds.chunks(3)).zip(out.chunks(3 * 128))
    {
        assert!(
            out[..4] != [0; 4] && out.chunks(128).all(|results| *results == out[..128]),
            "{step}"
        );
        for build in &builds[1..] {
            let profile = build.counts(&mut *session).unwrap().unwrap();
            let counts = &profile.kernels[0].functions[0];
            assert_eq!(*counts.blocks, [32, trips, lanes.into()], "{step}");
            assert!(lanes == 1 || counts.guards[GuardId(0)] == counts.blocks[BlockId(1)] - 32);
        }
    }
}
