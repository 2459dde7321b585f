//! Results and counts equal a simulation's, for the hard cases and for random programs.

use std::collections::BTreeMap;
use std::process::Command;

use bbprof_counters::graph::{CallGraph, Flow, Loops};
use bbprof_counters::{Listing, Target};
use bbprof_pipeline::Module;
use bbprof_tests::kit::modes;
use bbprof_tests::ptx::generate::{self, Choices};
use bbprof_tests::ptx::simulate::Simulation;
use bbprof_tests::tools::output;

use crate::Launch;
use crate::setting::{device, input};

const PROGRAMS: u64 = 200;

#[test]
fn each_hard_case() {
    let device = device();
    let mut cases = 0;
    for entry in std::fs::read_dir(input("runs")).unwrap() {
        let path = entry.unwrap().path();
        let ptx = std::fs::read_to_string(&path).unwrap();
        for kernel in
            ["k", "twice"].into_iter().filter(|name| ptx.contains(&format!(".entry {name}(")))
        {
            for (blocks, threads) in [(3, 77), (1, 1), (2, 1024)] {
                let launch = Launch { kernel, blocks, threads, ..Launch::SMALL };
                launch.check(&device, &ptx).unwrap_or_else(|error| panic!("{path:?}: {error:#}"));
            }
            cases += 1;
        }
    }
    assert!(cases > 12);
}

#[test]
fn concurrent_launches_lose_nothing() {
    let device = device();
    let launch = Launch { blocks: 64, threads: 256, copies: 8, ..Launch::SMALL };
    launch.check(&device, &generate::register_hungry(8, "")).unwrap();
}

/// 300 trips take each byte past its top bit.
#[test]
fn many_choices_in_a_long_loop() {
    let device = device();
    for choices in [Choices::PlaceGuards, Choices::DataGuards, Choices::DataBranches] {
        let launch = Launch { blocks: 2, threads: 40, size: 300, ..Launch::SMALL };
        launch.check(&device, &generate::swept(choices, 9, 4)).unwrap();
    }
}

/// The driver compiles one module at a time, so the programs are shared out among processes.
#[test]
fn random_programs() {
    const WORKERS: usize = 8;
    const FIRST_SEED: &str = "BBPROF_FIRST_SEED";
    let device = device();
    if let Ok(first) = std::env::var(FIRST_SEED) {
        for seed in (first.parse().unwrap()..PROGRAMS).step_by(WORKERS) {
            println!("seed {seed}");
            Launch::SMALL.check(&device, &generate::random(seed)).unwrap();
        }
        return;
    }
    let workers = Vec::from_iter((0..WORKERS).map(|first| {
        let mut worker = Command::new(std::env::current_exe().unwrap());
        worker.args(["--exact", "exact::random_programs", "--nocapture"]);
        worker.env(FIRST_SEED, first.to_string());
        std::thread::spawn(move || output(&mut worker).unwrap().matches("seed ").count() as u64)
    }));
    let checked = workers.into_iter().map(|worker| worker.join().unwrap());
    assert_eq!(checked.sum::<u64>(), PROGRAMS);
}

fn is_irreducible(listing: &Listing) -> bool {
    listing.functions.iter().any(|function| {
        let flow = Flow::new(function);
        let loops = Loops::new(&flow);
        function.edges.entries().any(|(id, edge)| {
            let entered = edge.to.block().and_then(|to| Some((to, loops.of_block[to]?)));
            flow.is_reachable(edge.from)
                && entered.is_some_and(|(to, inner)| {
                    loops.of_edge[id] != Some(inner) && loops.all[inner].header != to
                })
        })
    })
}

/// This one needs no device.
#[test]
fn random_programs_end_and_have_every_feature() {
    let mut seen = BTreeMap::<&str, u32>::new();
    for seed in 0..PROGRAMS {
        let ptx = generate::random(seed);
        Simulation::new(&ptx, "k", 1, 4, 0).unwrap();
        let counted = Module::parse(ptx.as_bytes())
            .unwrap()
            .instrument(modes()[0], &Default::default())
            .unwrap();
        let (text, listing) =
            (String::from_utf8(counted.code).unwrap(), counted.map.unwrap().listing);
        let (functions, calls) = (&listing.functions, CallGraph::new(&listing));
        let has_edge = |to| functions.iter().any(|f| f.edges.iter().any(|edge| edge.to == to));
        let features = [
            ("irreducible loops", is_irreducible(&listing)),
            ("calls", functions.iter().any(|function| function.calls().next().is_some())),
            ("recursion", functions.ids().any(|id| calls.is_recursive(id))),
            ("indirect calls", ptx.contains(".callprototype")),
            ("early exits and barriers", has_edge(Target::Exit) && ptx.contains("bar.sync")),
            ("exits in callees", has_edge(Target::Escape)),
            ("guards", functions.iter().any(|function| !function.guards.is_empty())),
            ("tables", ptx.contains("brx.idx")),
            ("derived trips", text.contains("%__bb_start")),
            ("narrow counters", text.contains("%__bb_n")),
            ("bytes", text.contains("$__bb_carried")),
            ("counts for all blocks", text.contains("_all_done")),
            (
                "loops for all blocks",
                text.split("_other;").skip(1).any(|rest| {
                    rest.split("_end:")
                        .next()
                        .is_some_and(|again| again.contains("add.u64 %__bb_c"))
                }),
            ),
            ("nested frames", text.contains("__bb_nested")),
        ];
        features
            .into_iter()
            .for_each(|(name, has)| *seen.entry(name).or_default() += u32::from(has));
    }
    assert!(seen.values().all(|&programs| programs >= 10), "{seen:#?}");
}
