//! Random SPIR-V programs that terminate, and a simulation of them that shares no code with bbprof.
//!
//! Each block scrambles two numbers: `x`, which differs between work-items, and `u`, which is the
//! same in a group. A function that has barriers branches on `u`, and the others on `x`.

use std::collections::BTreeMap;
use std::fmt::Write;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg32;

/// The work-items of a launch.
pub const ITEMS: u32 = 96;
/// The work-items of a group.
pub const GROUP: u32 = 32;
/// After this many blocks, a call only takes the first target of each branch, which leads onwards.
const FUEL: u32 = 12;
const SCRAMBLE: u32 = 0x9E37_79B1;

/// The label of a block. Ids below these are left to the assembler.
fn label(function: usize, block: usize) -> usize {
    10_000 + 100 * function + block
}

struct Block {
    addend: u32,
    callee: Option<usize>,
    /// Whether work-items pass `x` on to their neighbours here, between two barriers.
    exchanges: bool,
    /// None for a return. More than two make a switch.
    targets: Vec<usize>,
}

/// A kernel `k(global uint *out)`, which is function 0, and the functions that it calls.
pub struct Program {
    functions: Vec<Vec<Block>>,
}

/// What a launch gives.
#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    /// `out`.
    pub results: Vec<u32>,
    /// The visits of each block, as `%1`, and of each edge between blocks, as `%1 %2`.
    pub counts: BTreeMap<String, u64>,
}

impl Program {
    /// Every third seed gives a program with barriers.
    pub fn new(seed: u64) -> Self {
        let mut random = Pcg32::seed_from_u64(seed);
        let count = random.random_range(2..5);
        let mut function = |id: usize| {
            let (length, is_uniform) =
                (random.random_range(3..9), id == 0 && seed.is_multiple_of(3));
            let block = |at: usize| {
                let mut targets = Vec::from_iter((at + 1 < length).then_some(at + 1));
                if is_uniform {
                    // Runtimes take barriers in plain loops only.
                    targets.extend((at > 0 && at + 1 < length && random.random()).then_some(at));
                } else if at + 2 == length && random.random() {
                    targets.clear();
                } else if !targets.is_empty() {
                    // A block after an early return is reached only if something branches to it.
                    targets.extend((at == 0).then_some(length - 1));
                    let more =
                        random.random_range(0..4usize).saturating_sub(1) + usize::from(at == 0);
                    targets.extend((0..more).map(|_| random.random_range(1..length)));
                }
                let callee = (id + 1 < count && random.random_bool(0.4))
                    .then(|| random.random_range(id + 1..count));
                let exchanges = is_uniform && (at == 1 || random.random_bool(0.3));
                Block { addend: random.random(), callee, exchanges, targets }
            };
            (0..length).map(block).collect()
        };
        Self { functions: (0..count).map(&mut function).collect() }
    }

    fn is_uniform(&self, function: usize) -> bool {
        self.functions[function].iter().any(|block| block.exchanges)
    }

    /// Which of "an irreducible loop", "a call", "an early return" and "a barrier" ran.
    pub fn features(&self, outcome: &Outcome) -> Vec<&'static str> {
        let mut found = Vec::new();
        for (id, blocks) in self.functions.iter().enumerate() {
            let ran = |at: &usize| outcome.counts.contains_key(&format!("%{}", label(id, *at)));
            for (at, block) in blocks.iter().enumerate().filter(|(at, _)| ran(at)) {
                found.extend(block.callee.map(|_| "a call"));
                found.extend(block.exchanges.then_some("a barrier"));
                found.extend(
                    (block.targets.is_empty() && at + 1 < blocks.len())
                        .then_some("an early return"),
                );
                found.extend(is_irreducible(blocks).then_some("an irreducible loop"));
            }
        }
        found
    }

    /// Runs the launch, a group at a time.
    pub fn simulate(&self) -> Outcome {
        let mut outcome = Outcome::default();
        for group in 0..ITEMS / GROUP {
            let mut items: Vec<u32> = (0..GROUP).map(|item| group * GROUP + item).collect();
            self.call(0, &mut items, group, &mut outcome.counts);
            outcome.results.extend(items);
        }
        outcome
    }

    /// Runs `items` through a function: in step if it has barriers, and otherwise one by one.
    fn call(&self, id: usize, items: &mut [u32], mut u: u32, counts: &mut BTreeMap<String, u64>) {
        if items.len() > 1 && !self.is_uniform(id) {
            return items.chunks_mut(1).for_each(|item| self.call(id, item, u, counts));
        }
        let (mut at, mut spent) = (0, 0);
        loop {
            let block = &self.functions[id][at];
            *counts.entry(format!("%{}", label(id, at))).or_default() += items.len() as u64;
            for value in items.iter_mut().chain([&mut u]) {
                *value = value.wrapping_mul(SCRAMBLE).wrapping_add(block.addend);
            }
            if let Some(callee) = block.callee {
                self.call(callee, items, u, counts);
            }
            if block.exchanges {
                items.reverse();
            }
            spent += 1;
            let decider = if self.is_uniform(id) { u } else { items[0] };
            let choice = if spent < FUEL { decider as usize >> 16 } else { 0 };
            let Some(choice) = choice.checked_rem(block.targets.len()) else { return };
            let edge = format!("%{} %{}", label(id, at), label(id, block.targets[choice]));
            *counts.entry(edge).or_default() += items.len() as u64;
            at = block.targets[choice];
        }
    }

    /// The program for `spirv-as --preserve-numeric-ids`.
    pub fn assembly(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::from(PRELUDE);
        for (name, value) in [("scramble", SCRAMBLE), ("fuel", FUEL), ("last", GROUP - 1)] {
            writeln!(text, "%{name} = OpConstant %u32 {value}")?;
        }
        for (id, blocks) in self.functions.iter().enumerate() {
            for (at, block) in blocks.iter().enumerate() {
                let l = label(id, at);
                writeln!(text, "%addend{l} = OpConstant %u32 {}", block.addend)?;
                writeln!(text, "%ways{l} = OpConstant %u32 {}", block.targets.len().max(1))?;
            }
        }
        for id in (0..self.functions.len()).rev() {
            writeln!(text, "%f{id} = OpFunction %u32 None %step")?;
            writeln!(
                text,
                "%xf{id} = OpFunctionParameter %u32\n%uf{id} = OpFunctionParameter %u32"
            )?;
            (0..self.functions[id].len()).try_for_each(|at| self.write_block(&mut text, id, at))?;
            writeln!(text, "OpFunctionEnd")?;
        }
        Ok(text + KERNEL)
    }

    fn write_block(&self, text: &mut String, id: usize, at: usize) -> std::fmt::Result {
        let (blocks, l) = (&self.functions[id], label(id, at));
        let block = &blocks[at];
        writeln!(text, "%{l} = OpLabel")?;
        for (name, first) in
            [("x", format!("%xf{id}")), ("u", format!("%uf{id}")), ("s", "%0u".into())]
        {
            let parents = (0..blocks.len()).filter(|&from| blocks[from].targets.contains(&at));
            let pairs: String =
                parents.map(|from| format!(" %{name}out{0} %{0}", label(id, from))).collect();
            match at {
                0 => writeln!(text, "%{name}in{l} = OpCopyObject %u32 {first}")?,
                _ => writeln!(text, "%{name}in{l} = OpPhi %u32{pairs}")?,
            }
        }
        writeln!(text, "%sout{l} = OpIAdd %u32 %sin{l} %1u")?;
        for (name, result) in [("u", "uout"), ("x", "xa")] {
            writeln!(text, "%{name}m{l} = OpIMul %u32 %{name}in{l} %scramble")?;
            writeln!(text, "%{result}{l} = OpIAdd %u32 %{name}m{l} %addend{l}")?;
        }
        match block.callee {
            Some(callee) => {
                writeln!(text, "%xb{l} = OpFunctionCall %u32 %f{callee} %xa{l} %uout{l}")?
            }
            None => writeln!(text, "%xb{l} = OpCopyObject %u32 %xa{l}")?,
        }
        match block.exchanges {
            true => text.push_str(&EXCHANGE.replace('#', &l.to_string())),
            false => writeln!(text, "%xout{l} = OpCopyObject %u32 %xb{l}")?,
        }
        let decider = if self.is_uniform(id) { "uout" } else { "xout" };
        writeln!(text, "%top{l} = OpShiftRightLogical %u32 %{decider}{l} %16u")?;
        writeln!(text, "%free{l} = OpUMod %u32 %top{l} %ways{l}")?;
        writeln!(text, "%left{l} = OpULessThan %bool %sout{l} %fuel")?;
        writeln!(text, "%way{l} = OpSelect %u32 %left{l} %free{l} %0u")?;
        let targets: Vec<usize> = block.targets.iter().map(|&to| label(id, to)).collect();
        match targets[..] {
            [] => writeln!(text, "OpReturnValue %xout{l}"),
            [only] => writeln!(text, "OpBranch %{only}"),
            // LLVM wants a phi entry for each edge, and SPIR-V one for each parent.
            [first, second] if first == second => writeln!(text, "OpBranch %{first}"),
            [first, second] => {
                writeln!(text, "%is{l} = OpIEqual %bool %way{l} %0u")?;
                writeln!(text, "OpBranchConditional %is{l} %{first} %{second}")
            }
            [default, ..] => {
                let cases = targets.iter().enumerate().skip(1);
                let cases: String = cases.map(|(way, to)| format!(" {way} %{to}")).collect();
                writeln!(text, "OpSwitch %way{l} %{default}{cases}")
            }
        }
    }
}

/// A graph is reducible if dropping self-loops and merging single-parent blocks leaves one block.
fn is_irreducible(blocks: &[Block]) -> bool {
    let edges = blocks.iter().enumerate();
    let mut edges: Vec<_> =
        edges.flat_map(|(at, b)| b.targets.iter().map(move |&to| (at, to))).collect();
    loop {
        edges.retain(|(from, to)| from != to);
        let is_only_parent =
            |&&(from, to): &&(usize, usize)| edges.iter().all(|e| e.1 != to || e.0 == from);
        let Some(&(parent, child)) = edges.iter().find(is_only_parent) else {
            return !edges.is_empty();
        };
        let merged = |block| if block == child { parent } else { block };
        edges.iter_mut().for_each(|edge| *edge = (merged(edge.0), merged(edge.1)));
    }
}

const PRELUDE: &str = r#"OpCapability Addresses
OpCapability Linkage
OpCapability Kernel
OpCapability Int64
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k" %item %group %lane
OpName %shared "k.shared"
OpDecorate %item BuiltIn GlobalInvocationId
OpDecorate %group BuiltIn WorkgroupId
OpDecorate %lane BuiltIn LocalInvocationId
%void = OpTypeVoid
%bool = OpTypeBool
%u32 = OpTypeInt 32 0
%u64 = OpTypeInt 64 0
%0u = OpConstant %u32 0
%1u = OpConstant %u32 1
%2u = OpConstant %u32 2
%16u = OpConstant %u32 16
%32u = OpConstant %u32 32
%order = OpConstant %u32 272
%ids = OpTypeVector %u64 3
%input = OpTypePointer Input %ids
%global = OpTypePointer CrossWorkgroup %u32
%array = OpTypeArray %u32 %32u
%local_array = OpTypePointer Workgroup %array
%local = OpTypePointer Workgroup %u32
%kernel = OpTypeFunction %void %global
%step = OpTypeFunction %u32 %u32 %u32
%item = OpVariable %input Input
%group = OpVariable %input Input
%lane = OpVariable %input Input
%shared = OpVariable %local_array Workgroup
"#;

/// PoCL 7.1 repeats a plain load after the next barrier, when the value has changed.
const EXCHANGE: &str = "%lanes# = OpLoad %ids %lane
%lane# = OpCompositeExtract %u64 %lanes# 0
%own# = OpUConvert %u32 %lane#
%mirror# = OpISub %u32 %last %own#
%put# = OpInBoundsPtrAccessChain %local %shared %0u %own#
%get# = OpInBoundsPtrAccessChain %local %shared %0u %mirror#
OpStore %put# %xb#
OpControlBarrier %2u %2u %order
%xout# = OpLoad %u32 %get# Volatile
OpControlBarrier %2u %2u %order
";

const KERNEL: &str = "%k = OpFunction %void None %kernel
%out = OpFunctionParameter %global
%start = OpLabel
%items = OpLoad %ids %item
%groups = OpLoad %ids %group
%i = OpCompositeExtract %u64 %items 0
%g = OpCompositeExtract %u64 %groups 0
%x = OpUConvert %u32 %i
%u = OpUConvert %u32 %g
%result = OpFunctionCall %u32 %f0 %x %u
%place = OpInBoundsPtrAccessChain %global %out %i
OpStore %place %result
OpReturn
OpFunctionEnd
";
