//! Walks random programs, counting as a rewriter would, and compares with what really happened.

use std::collections::BTreeMap;

use bbprof_counters::graph::{Flow, Loops};
use bbprof_counters::*;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg32;

fn random_function(rng: &mut Pcg32, id: u32, functions: u32, may_end: bool) -> Function {
    let count = rng.random_range(1..12u32);
    let mut function = Function { name: format!("f{id}"), ..Function::default() };
    for from in (0..count).map(BlockId) {
        let mut block = Block::default();
        let guard = rng.random_bool(0.2).then(|| function.guards.push(from));
        let lowest = if rng.random_bool(0.1) { 2 } else { (id + 1).max(2) };
        let callee = (lowest < functions && rng.random_bool(0.3))
            .then(|| FunctionId(rng.random_range(lowest..functions)));
        let (operation, text) = (OperationId(0), String::new());
        block.instructions.push(Instruction { operation, text, location: None, guard, callee });
        function.blocks.push(block);
        // The first edge always leads onwards, so that every walk can end.
        let onwards = BlockId(from.0 + 1);
        let mut targets =
            vec![if onwards.0 < count { Target::Block(onwards) } else { Target::Return }];
        for _ in 0..rng.random_range(0..3) {
            let target = match rng.random_range(0..12) {
                0 => Target::Return,
                1 if may_end => Target::Exit,
                2 => Target::Abort,
                _ => Target::Block(BlockId(rng.random_range(0..count))),
            };
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        if rng.random_bool(0.1) {
            targets = vec![Target::Return];
        }
        targets.extend((may_end && callee.is_some()).then_some(Target::Escape));
        for to in targets {
            function.edges.push(Edge { from, to });
        }
    }
    function
}

fn listing_of(functions: Vec<Function>, kernels: u32) -> Listing {
    let kernel = |id| Kernel {
        name: format!("k{id}"),
        function: FunctionId(id),
        parameters: vec![],
        required_group: None,
    };
    let (opcode, class) = ("op".into(), Class::Other);
    Listing {
        ir: Ir::Ptx,
        unoptimised: false,
        checksums: Default::default(),
        kernels: (0..kernels).map(kernel).collect(),
        functions: functions.into(),
        operations: vec![Operation { opcode, class, flops: None, accesses: vec![] }].into(),
        files: Table::default(),
        locations: Table::default(),
    }
}

/// A device: it follows the plan into `words`, and notes the truth beside it.
struct Walker<'a> {
    listing: &'a Listing,
    plan: &'a Plan,
    rng: Pcg32,
    owner: OwnerId,
    fuel: u32,
    words: Vec<u64>,
    truth: BTreeMap<(OwnerId, FunctionId, String), u64>,
}

impl Walker<'_> {
    fn add(&mut self, function: FunctionId, counter: CounterId, amount: u64) {
        let layout = &self.plan.layout;
        let shard = self.rng.random_range(0..layout.shards) * layout.shard_words;
        self.words[(shard + layout.functions[function].word(self.owner, counter)) as usize] +=
            amount;
    }

    /// Records a launch of `launched` work-items, runs `run`, and says how many did not return.
    fn launch(&mut self, root: FunctionId, launched: u64, run: u64) -> usize {
        let signature = self.plan.layout.signature.into();
        for (site, amount) in
            [(Site::Launches, 1), (Site::Signature, signature), (Site::Door, launched)]
        {
            if let Some(counter) = self.plan.functions[root].entry_counter(site) {
                self.add(root, counter, amount);
            }
        }
        let escapes = |_: &u64| {
            self.fuel = 100;
            !self.call_and_flush(root)
        };
        (0..run).filter(escapes).count()
    }

    fn into_buffer_and_map(self) -> (Vec<u8>, Map) {
        let buffer = self.words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let delivery = Delivery::Argument { pointer: None };
        (buffer, Map::new(self.listing.clone(), self.plan.layout.clone(), delivery))
    }

    fn pass(&mut self, id: FunctionId, site: Site, frame: &mut [u64]) {
        *self.truth.entry((self.owner, id, format!("{site:?}"))).or_default() += 1;
        let plan = &self.plan.functions[id];
        for (counter, found) in plan.counters.entries().filter(|(_, c)| c.site == site) {
            match found.slot {
                Some(slot) => frame[slot] += 1,
                None => {
                    assert!(plan.uses_buffer);
                    self.add(id, counter, 1);
                }
            }
        }
    }

    /// Calls `id` with a frame of its own, and says whether it returned.
    fn call_and_flush(&mut self, id: FunctionId) -> bool {
        let slots = &self.plan.functions[id].frame.slots;
        let mut frame = vec![0; slots.len()];
        let end = self.call(id, &mut frame);
        if end != Target::Escape {
            for (slot, count) in slots.iter().zip(frame) {
                assert!(slot.bound.is_none_or(|bound| count <= bound.into()));
                self.add(slot.function, slot.counter, count);
            }
        }
        end == Target::Return
    }

    fn call(&mut self, id: FunctionId, frame: &mut [u64]) -> Target {
        let function = &self.listing.functions[id];
        let flow = Flow::new(function);
        self.pass(id, Site::Entry, frame);
        let mut block = BlockId::ENTRY;
        loop {
            self.fuel = self.fuel.saturating_sub(1);
            self.pass(id, Site::Block(block), frame);
            let instruction = &function.blocks[block].instructions[0];
            let held = instruction.guard.is_none() || self.fuel > 0 && self.rng.random();
            if let Some(guard) = instruction.guard.filter(|_| held) {
                self.pass(id, Site::Guard(guard), frame);
            }
            let returned = instruction.callee.filter(|_| held).is_none_or(|callee| {
                match self.plan.functions[id].frame.offset_of(callee) {
                    Some(offset) => self.call(callee, &mut frame[offset..]) == Target::Return,
                    None => {
                        assert!(!self.plan.functions[callee].frame.is_nested());
                        self.call_and_flush(callee)
                    }
                }
            });
            let possible: Vec<EdgeId> = (flow.outgoing(block).iter().copied())
                .filter(|&edge| match function.edges[edge].to {
                    Target::Abort => false,
                    to => (to == Target::Escape) != returned,
                })
                .collect();
            let choices = if self.fuel > 0 { possible.len() } else { 1 };
            let edge = possible[self.rng.random_range(0..choices)];
            self.pass(id, Site::Edge(edge), frame);
            match function.edges[edge].to {
                Target::Block(next) => block = next,
                end => return end,
            }
        }
    }
}

fn random_listing(rng: &mut Pcg32) -> Listing {
    let (count, may_end) = (rng.random_range(2..8), rng.random_bool(0.3));
    let mut functions: Vec<Function> =
        (0..count).map(|id| random_function(rng, id, count, may_end)).collect();
    // A call that can recurse is guarded, and so stops when the fuel is gone.
    for (id, function) in functions.iter_mut().enumerate() {
        for block in function.blocks.ids() {
            let call = &function.blocks[block].instructions[0];
            if call.guard.is_none() && call.callee.is_some_and(|callee| callee.index() <= id) {
                function.blocks[block].instructions[0].guard = Some(function.guards.push(block));
            }
        }
    }
    listing_of(functions, 2)
}

#[test]
fn solved_counts_equal_true_ones() {
    let (mut nested, mut recursive, mut escapes) = (0, 0, 0);
    for seed in 0..3000 {
        let mut rng = Pcg32::seed_from_u64(seed);
        let listing = random_listing(&mut rng);
        let open = listing.functions.ids().next_back().filter(|last| last.0 >= 2);
        let request = Request {
            placement: if seed % 4 == 0 { Placement::EveryBlock } else { Placement::Tuned },
            private_counters: [0, 3, 64][rng.random_range(0..3)],
            shards: 4,
            functions: (listing.functions.ids())
                .map(|id| Traits {
                    open: Some(id) == open,
                    can_be_guest: rng.random_bool(0.8),
                    cheap_blocks: vec![BlockId::ENTRY; rng.random_range(0..2)],
                })
                .collect(),
            outside: Outside { kernels: vec![], other_modules: true },
            warps: false,
        };
        let is_checked = seed % 3 == 0;
        let plan =
            if is_checked { Plan::with_check } else { Plan::new }(&listing, &request).unwrap();
        let room = request.private_counters + usize::from(is_checked);
        assert!(plan.functions.iter().all(|f| f.frame.slots.len() <= room));
        nested += plan.functions.iter().filter(|f| !f.frame.guests.is_empty()).count();
        recursive += listing.functions.ids().filter(|&f| plan.calls.is_recursive(f)).count();

        let words = vec![0; plan.layout.bytes() as usize / 8];
        let (owner, truth) = (OwnerId(0), BTreeMap::new());
        let mut device =
            Walker { listing: &listing, plan: &plan, rng, owner, fuel: 0, words, truth };
        for (owner, root) in [FunctionId(0), FunctionId(1)].into_iter().chain(open).enumerate() {
            device.owner = OwnerId::new(owner);
            escapes += device.launch(root, 9, 9);
        }

        let truth = std::mem::take(&mut device.truth);
        let (buffer, map) = device.into_buffer_and_map();
        let mut solved = BTreeMap::new();
        for (owner, kernel) in map.decode(&buffer).unwrap().kernels.iter().enumerate() {
            for counts in &kernel.functions {
                let sites = (counts.blocks.entries().map(|(id, n)| (Site::Block(id), n)))
                    .chain(counts.edges.entries().map(|(id, n)| (Site::Edge(id), n)))
                    .chain(counts.guards.entries().map(|(id, n)| (Site::Guard(id), n)))
                    .chain([(Site::Entry, &counts.calls)]);
                for (site, &count) in sites.filter(|&(_, &count)| count > 0) {
                    solved
                        .insert((OwnerId::new(owner), counts.function, format!("{site:?}")), count);
                }
            }
        }
        assert_eq!(solved, truth, "seed {seed}");
    }
    assert!(nested > 100 && recursive > 100 && escapes > 100, "{nested} {recursive} {escapes}");
}

#[test]
fn a_kernel_that_loses_a_flush_is_skipped_and_the_other_is_not() {
    let mut checked = 0;
    for seed in 0..1000 {
        let mut rng = Pcg32::seed_from_u64(seed);
        let listing =
            listing_of((0..2).map(|id| random_function(&mut rng, id, 2, false)).collect(), 2);
        let nests = || Traits { can_be_guest: true, ..Traits::default() };
        let functions = vec![nests(), nests()].into();
        let request = Request { private_counters: 64, shards: 1, functions, ..Request::default() };
        let plan = Plan::with_check(&listing, &request).unwrap();
        let loops = Loops::new(&Flow::new(&listing.functions[FunctionId(0)]));
        if !plan.functions[FunctionId(0)].frame.is_nested()
            || loops.of_block[BlockId::ENTRY].is_some()
        {
            continue;
        }
        let words = vec![0; plan.layout.bytes() as usize / 8];
        let (owner, truth) = (OwnerId(0), BTreeMap::new());
        let mut device =
            Walker { listing: &listing, plan: &plan, rng, owner, fuel: 0, words, truth };
        for (kernel, flushed) in [(0, 8), (1, 9)] {
            device.owner = OwnerId(kernel);
            device.launch(FunctionId(kernel), 9, flushed);
        }
        let (buffer, map) = device.into_buffer_and_map();
        assert!(map.decode(&buffer).is_err(), "seed {seed}");
        let Decoded { kernels, skipped, .. } = map.decode_each(&buffer).unwrap();
        assert_eq!(Vec::from_iter(kernels.iter().map(|k| (&*k.name, k.work_items))), [("k1", 9)]);
        let skipped = Vec::from_iter(skipped.iter().map(|k| (&*k.name, k.launches, &k.code)));
        assert_eq!(skipped, [("k0", 1, &SkipCode::FailedCheck)]);
        checked += 1;
    }
    assert!(checked > 100, "{checked}");
}

/// By the definition: removing the edges whose targets dominate their sources leaves no cycle.
#[test]
fn reducible_graphs_are_told_from_others() {
    let mut irreducible = 0;
    for seed in 0..2000 {
        let function = random_function(&mut Pcg32::seed_from_u64(seed), 0, 1, false);
        let flow = Flow::new(&function);
        let mut graph = petgraph::graph::DiGraph::<(), ()>::new();
        graph.add_node(());
        let reachable = function.edges.iter().filter(|edge| flow.is_reachable(edge.from));
        graph.extend_with_edges(reachable.filter_map(|e| Some((e.from.0, e.to.block()?.0))));
        let dominators = petgraph::algo::dominators::simple_fast(&graph, 0.into());
        graph.retain_edges(|graph, edge| {
            let (from, to) = graph.edge_endpoints(edge).unwrap();
            dominators.dominators(from).unwrap().all(|above| above != to)
        });
        let has_cycle = petgraph::algo::is_cyclic_directed(&graph);
        assert_eq!(Loops::new(&flow).is_reducible(&flow), !has_cycle, "seed {seed}");
        irreducible += usize::from(has_cycle);
    }
    assert!((100..1900).contains(&irreducible), "{irreducible}");
}

#[test]
fn a_block_or_edge_is_in_a_loop_exactly_if_it_is_on_a_cycle() {
    for seed in 0..2000 {
        let function = random_function(&mut Pcg32::seed_from_u64(seed), 0, 1, false);
        let flow = Flow::new(&function);
        let loops = Loops::new(&flow);
        let leads_to = |from: BlockId, to: BlockId| {
            let mut seen = vec![from];
            for at in 0.. {
                let Some(&block) = seen.get(at) else { break };
                let new: Vec<_> = flow.successors(block).filter(|b| !seen.contains(b)).collect();
                seen.extend(new);
            }
            seen.contains(&to)
        };
        for (id, edge) in function.edges.entries().filter(|(_, e)| flow.is_reachable(e.from)) {
            let on_cycle = edge.to.block().is_some_and(|to| leads_to(to, edge.from));
            assert_eq!(loops.of_edge[id].is_some(), on_cycle, "seed {seed}");
            let block_on_cycle = flow.successors(edge.from).any(|to| leads_to(to, edge.from));
            assert_eq!(loops.of_block[edge.from].is_some(), block_on_cycle, "seed {seed}");
        }
    }
}

#[test]
fn the_tuned_placement_uses_one_counter_for_each_independent_cycle() {
    // Knuth's bound: edges - blocks, once the entry count is known and exits are edges.
    for seed in 0..500 {
        let mut function = random_function(&mut Pcg32::seed_from_u64(seed), 0, 1, false);
        function.edges = function.edges.into_iter().filter(|e| e.to != Target::Abort).collect();
        let flow = Flow::new(&function);
        let edges = function.edges.iter().filter(|edge| flow.is_reachable(edge.from)).count();
        let expected = edges - flow.reverse_postorder().count();
        let plan = Plan::new(&listing_of(vec![function], 1), &Request::default()).unwrap();
        let counters = plan.functions[FunctionId(0)].counters.iter();
        let in_flow = counters.filter(|c| matches!(c.site, Site::Block(_) | Site::Edge(_))).count();
        assert_eq!(in_flow, expected, "seed {seed}");
    }
}

#[test]
fn loops_nested_50_000_deep_need_no_stack() {
    let count = 100_000;
    let mut function = Function::default();
    for at in 0..count {
        let from = function.blocks.push(Block::default());
        let onwards = if at + 1 < count { Target::Block(BlockId(at + 1)) } else { Target::Return };
        function.edges.push(Edge { from, to: onwards });
        if at >= count / 2 {
            function.edges.push(Edge { from, to: Target::Block(BlockId(count - 1 - at)) });
        }
    }
    let loops = Loops::new(&Flow::new(&function));
    assert_eq!(loops.depth(loops.of_block[BlockId(count / 2)]), count / 2);
    let plan = Plan::new(&listing_of(vec![function], 1), &Request::default()).unwrap();
    assert_eq!(plan.functions[FunctionId(0)].counters.len(), 3 + count as usize / 2);
}
