//! Counts past 32 bits. One thread takes minutes for them, so the cases run side by side.

use bbprof_counters::GuardId;
use bbprof_pipeline::{Module, Options};
use bbprof_runtime::{Argument, LaunchMode};
use bbprof_tests::kit::{Build, modes};

use crate::Launch;
use crate::setting::gpu;

/// A loop that `lanes` threads go round `trips` times, until `step` leaves `%p` false.
struct Case {
    lanes: u32,
    trips: u64,
    step: &'static str,
}

const COUNTED_IN_A_REGISTER: Case = Case {
    lanes: 1,
    trips: (1 << 32) + 4,
    step: "add.u64 %wide, %wide, 512; setp.lt.u64 %p, %wide, 0x20000000800;",
};
const READ_OFF_A_WIDE_VARIABLE: Case = Case {
    lanes: 1,
    trips: (1 << 32) + 5,
    step: "add.u64 %wide, %wide, 1; setp.lt.u64 %p, %wide, 0x100000005;",
};
const READ_OFF_A_VARIABLE_THAT_WRAPS: Case = Case {
    lanes: 1,
    trips: 1 << 32,
    step: ".pragma \"nounroll\"; add.u32 %i, %i, 1; setp.ne.u32 %p, %i, %zero;",
};
/// No lane's count wraps, but their sum would, also for the 32-bit counter of the guard.
const WHOLE_WARP: Case = Case {
    lanes: 32,
    trips: 1 << 28,
    step: "add.u32 %i, %i, 2; setp.ne.u32 %p, %i, 0x20000000; @%p st.local.u32 [spill], %x;",
};

/// Each trip takes `x` to `MULTIPLIER * x + 1`.
const MULTIPLIER: u32 = 1_664_525;

impl Case {
    /// The kernel, which writes to `out` from word `first` on.
    fn module(&self, first: usize) -> Module {
        let Self { lanes, step, .. } = self;
        let ptx = format!(
            ".version 8.0 .target sm_80 .address_size 64
            .visible .entry k(.param .u64 out, .param .u32 zero) {{
                .reg .pred %p; .reg .b32 %x, %i, %zero; .reg .b64 %at, %wide; .local .u32 spill;
                ld.param.u64 %at, [out]; ld.param.u32 %zero, [zero];
                mov.u32 %x, %tid.x; add.u32 %i, %x, {first}; mad.wide.u32 %at, %i, 4, %at;
                setp.ge.u32 %p, %x, {lanes}; add.u32 %x, %x, 7;
                mov.u32 %i, 0; mov.u64 %wide, 0; @%p ret;
            again:
                {step} mad.lo.u32 %x, %x, {MULTIPLIER}, 1; @%p bra again;
                st.global.u32 [%at], %x; ret;
            }}"
        );
        Module::parse(ptx.as_bytes()).unwrap()
    }

    /// What `lane` writes, by repeated squaring of the step.
    fn result(&self, lane: u32) -> u32 {
        let (mut x, mut times, mut plus) = (lane + 7, MULTIPLIER, 1u32);
        for bit in 0..64 {
            if self.trips >> bit & 1 == 1 {
                x = x.wrapping_mul(times).wrapping_add(plus);
            }
            (times, plus) =
                (times.wrapping_mul(times), plus.wrapping_mul(times).wrapping_add(plus));
        }
        if lane < self.lanes { x } else { 0 }
    }
}

fn check(cases: &[(Case, Options)]) {
    let device = gpu();
    let mut workload = Launch { blocks: 1, threads: 32, size: 0, ..Launch::SMALL }.workload();
    workload.arguments[0] = Argument::Buffer(vec![0; 4 * 32 * cases.len()]);
    let mut session = device.open(&workload.arguments).unwrap();
    let builds = Vec::from_iter(cases.iter().enumerate().map(|(at, (case, options))| {
        Build::new(&mut *session, &device, &case.module(32 * at), &workload, Some(*options))
            .unwrap()
    }));
    let handles = Vec::from_iter(builds.iter().map(|build| build.handle));
    session.launch_as(&handles, &workload.grid, LaunchMode::Plain).unwrap();

    let out = session.read_argument(0).unwrap();
    for (((case, _), build), out) in cases.iter().zip(builds).zip(out.chunks(4 * 32)) {
        let (lanes, step) = (u64::from(case.lanes), case.step);
        assert_eq!(
            out,
            Vec::from_iter((0..32).flat_map(|lane| case.result(lane).to_le_bytes())),
            "{step}"
        );
        let profile = build.counts(&mut *session).unwrap().unwrap();
        let counts = &profile.kernels[0].functions[0];
        assert_eq!(*counts.blocks, [32, lanes * case.trips, lanes], "{step}");
        assert!(lanes == 1 || counts.guards[GuardId(0)] == lanes * (case.trips - 1));
    }
}

#[test]
#[ignore = "needs a GPU, for billions of trips"]
fn counts_pass_32_bits() {
    let [tuned, plain, ..] = modes();
    check(&[
        (COUNTED_IN_A_REGISTER, tuned),
        (READ_OFF_A_WIDE_VARIABLE, tuned),
        (WHOLE_WARP, tuned),
        (READ_OFF_A_VARIABLE_THAT_WRAPS, tuned),
        (READ_OFF_A_WIDE_VARIABLE, plain),
        (WHOLE_WARP, plain),
    ]);
}
