//! Whatever launch the original accepts, the instrumented kernel accepts too.

use bbprof_pipeline::Module;
use bbprof_runtime::{Device, LaunchMode};
use bbprof_tests::kit::modes;
use bbprof_tests::ptx::generate::register_hungry;

use crate::Launch;
use crate::setting::{device, gpu, hopper, input};

/// The hungriest kernel that takes at most `limit` registers. Uncapped counters push it over.
fn at_the_limit(device: &Device, limit: u32) -> String {
    let mut session = device.open(&[]).unwrap();
    let mut registers = |ptx: &str, is_counted: bool| {
        let module = Module::parse(ptx.as_bytes()).unwrap();
        let counted = module.instrument(modes()[0], &device.target).unwrap();
        let handle =
            session.load(&if is_counted { counted } else { module.original() }, "k", &[]).unwrap();
        session.registers(handle).unwrap()
    };
    let mut all = (1..limit as usize).rev().map(|values| register_hungry(values, ""));
    let ptx = all.find(|ptx| registers(ptx, false) <= limit).unwrap();
    assert!(registers(&ptx, true) > limit);
    ptx
}

#[test]
#[ignore = "needs a GPU, for its register allocation"]
fn a_block_of_1024_threads_at_the_register_limit() {
    let device = gpu();
    Launch { threads: 1024, ..Launch::SMALL }.check(&device, &at_the_limit(&device, 64)).unwrap();
}

#[test]
#[ignore = "needs a GPU, for its register allocation"]
fn maxnreg_is_kept() {
    let device = gpu();
    let registers = Launch::SMALL.check(&device, &register_hungry(40, ".maxnreg 28")).unwrap();
    assert!(registers.iter().all(|&count| count <= 28), "{registers:?}");
}

#[test]
#[ignore = "needs a GPU, for its register allocation"]
fn a_cooperative_launch_that_fills_the_device() {
    let device = gpu();
    let ptx = at_the_limit(&device, 40);
    let launch =
        |blocks| Launch { blocks, threads: 128, mode: LaunchMode::Cooperative, ..Launch::SMALL };
    let mut session = device.open(&launch(1 << 13).workload().arguments).unwrap();
    let original =
        session.load(&Module::parse(ptx.as_bytes()).unwrap().original(), "k", &[]).unwrap();
    let sizes = Vec::from_iter(1..=1 << 13);
    let most = sizes.partition_point(|&blocks| {
        session
            .launch_as(&[original], &launch(blocks).workload().grid, LaunchMode::Cooperative)
            .is_ok()
    });
    assert!((1..sizes.len()).contains(&most));
    launch(most).check(&device, &ptx).unwrap();
}

#[test]
fn all_of_shared_memory() {
    let device = device();
    let ptx = std::fs::read_to_string(input("runs/barrier.ptx")).unwrap();
    let most = device
        .abilities
        .iter()
        .find_map(|ability| ability.strip_suffix(" bytes of shared memory per block"));
    let shared = most.unwrap().parse().unwrap();
    Launch { shared, ..Launch::SMALL }.check(&device, &ptx).unwrap();
    assert!(Launch { shared: shared + 1, ..Launch::SMALL }.check(&device, &ptx).is_err());
}

#[test]
#[ignore = "needs a GPU of sm_90, for setmaxnreg"]
fn warp_groups_that_trade_registers() {
    let device = hopper();
    let ptx = register_hungry(24, ".reqntid 256 .maxnreg 128").replace("sm_80", "sm_90a").replace(
        "mov.u32 %x, %id;",
        "setp.lt.u32 %p, %round, 128;\n@%p bra give;\nsetmaxnreg.inc.sync.aligned.u32 216;\nbra traded;
give:\nsetmaxnreg.dec.sync.aligned.u32 40;\ntraded:\nmov.u32 %x, %id;",
    );
    assert_eq!(Launch { threads: 256, ..Launch::SMALL }.check(&device, &ptx).unwrap(), [128; 5]);
}
