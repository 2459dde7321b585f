//! Random programs on PoCL, against an independent simulation.

use std::collections::BTreeSet;

use bbprof_tests::random_spirv::{GROUP, ITEMS, Outcome, Program};

use crate::sandbox::Sandbox;

/// Set `BBPROF_SEEDS` for a longer run.
fn check(first: u64) {
    let seeds = std::env::var("BBPROF_SEEDS").map_or(12, |seeds| seeds.parse().unwrap());
    let mut features = BTreeSet::new();
    for seed in (first..seeds).step_by(2) {
        eprintln!("seed {seed}");
        let (program, sandbox) = (Program::new(seed), Sandbox::new());
        sandbox.assemble(&program.assembly().unwrap());
        sandbox.run("spv-instrument m.spv");
        sandbox.validate("m.instrumented.spv");
        let arguments = format!("--global {ITEMS} --local {GROUP} --arg u32[{ITEMS}]");
        let profile = sandbox.launch_three_ways(&arguments, 0);

        let mut seen = Outcome { results: sandbox.saved(ITEMS as usize), ..Outcome::default() };
        let functions = &profile.modules.first().unwrap().listing.functions;
        for counts in &profile.kernels[0].functions {
            let function = &functions[counts.function];
            let label = |block| &function.blocks[block].label;
            let blocks = counts.blocks.entries().map(|(block, &n)| (label(block).clone(), n));
            let edges = function.edges.entries().filter_map(|(id, edge)| {
                Some((
                    format!("{} {}", label(edge.from), label(edge.to.block()?)),
                    counts.edges[id],
                ))
            });
            if !function.name.starts_with('k') {
                seen.counts.extend(blocks.chain(edges).filter(|&(_, count)| count > 0));
            }
        }
        let expected = program.simulate();
        assert_eq!(seen, expected, "seed {seed}");
        features.extend(program.features(&expected));
    }
    let all = ["a barrier", "a call", "an early return", "an irreducible loop"];
    assert_eq!(Vec::from_iter(features), all);
}

#[test]
fn even_seeds_match_the_simulation() {
    check(0);
}

#[test]
fn odd_seeds_match_the_simulation() {
    check(1);
}
