//! Finds the counts that are the same in every thread block of a launch.
//!
//! They follow from the kernel's parameters, the sizes of the launch and a thread's place in its
//! block. So the first block can work them out for all, by running again only the instructions that
//! decide them, and the kernel's own code needs no register and no add for them. Those instructions
//! are a slice, after Weiser, "Program slicing" (IEEE TSE 10(4), 1984).

use bbprof_counters::graph::{Dependence, Flow, Loops};
use bbprof_counters::{BlockId, Class, GuardId, Id, Listing, LoopId, Site, Table};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::describe::registers::{self, Writers};
use crate::describe::{Mask, Shape};
use crate::edit::{Instruction, Kind, words};

/// Their results follow from their operands alone.
const PURE: [&str; 24] = [
    "abs", "add", "and", "bfe", "bfi", "clz", "cvt", "div", "lop3", "mad", "max", "min", "mov",
    "mul", "neg", "not", "or", "rem", "selp", "setp", "shl", "shr", "sub", "xor",
];
const SPECIAL: [&str; 4] = ["%tid", "%ntid", "%nctaid", "%laneid"];
/// A loop is run again only if that takes at most one part in this many of its own time. In a small
/// grid, no other block hides the first one's extra work.
const CHEAPER: u64 = 4;
/// What an instruction that waits costs, against one that does not.
const WAITING: u64 = 16;

/// What does not depend on the thread block, in one kernel.
pub(super) struct Invariance {
    /// Whether each block is visited alike.
    pub(super) blocks: Table<BlockId, bool>,
    /// Whether it is also left alike.
    pub(super) branches: Table<BlockId, bool>,
    guards: Table<GuardId, bool>,
    /// The statements that those branches and guards need, in order.
    pub(super) statements: Vec<usize>,
    /// Where all paths from each block meet again.
    pub(super) joins: Table<BlockId, Option<BlockId>>,
}

impl Invariance {
    pub(super) fn new<'a>(
        code: &'a str,
        listing: &Listing,
        flow: &Flow,
        shape: &Shape<'a>,
        writers: &Writers,
    ) -> Self {
        let mut graph = Graph::new(code, flow, shape, writers);
        graph.spread();
        let dear = graph.result().dear_loops(listing, flow, shape);
        graph.pending.extend(dear.into_iter().map(Node::Block));
        graph.spread();
        graph.result()
    }

    pub(super) fn holds_at(&self, site: Site, flow: &Flow) -> bool {
        match site {
            Site::Block(block) => self.blocks[block],
            Site::Edge(edge) => self.branches[flow.function.edges[edge].from],
            Site::Guard(guard) => self.guards[guard],
            _ => false,
        }
    }

    /// The blocks of the loops that are too light to be worth running again.
    fn dear_loops(&self, listing: &Listing, flow: &Flow, shape: &Shape) -> Vec<BlockId> {
        let loops = Loops::new(flow);
        let looped = || {
            let blocks = self.blocks.ids().filter(|&block| self.blocks[block]);
            blocks.filter_map(|block| Some((block, loops.of_block[block]?)))
        };
        let mut costs = Table::<LoopId, [u64; 2]>::filled([0; 2], loops.all.len());
        for (block, id) in looped() {
            let [own, again] = &mut costs[id];
            for instruction in &flow.function.blocks[block].instructions {
                *own += match listing.operations[instruction.operation].class {
                    Class::Memory | Class::Atomic | Class::Barrier | Class::Tensor => WAITING,
                    _ => 1,
                };
            }
            *again += 1 + self.statements_of(block, shape).len() as u64;
        }
        for (id, found) in loops.all.entries() {
            if let (Some(parent), [own, again]) = (found.parent, costs[id]) {
                costs[parent] = [costs[parent][0] + own, costs[parent][1] + again];
            }
        }
        let dear = looped().filter(|&(_, id)| costs[id][1] * CHEAPER > costs[id][0]);
        dear.map(|(block, _)| block).collect()
    }

    pub(super) fn statements_of(&self, block: BlockId, shape: &Shape) -> &[usize] {
        let range = &shape.cuts[block].statements;
        let [start, end] =
            [range.start, range.end].map(|edge| self.statements.partition_point(|&at| at < edge));
        &self.statements[start..end]
    }
}

/// Something that may differ between thread blocks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node<'a> {
    Register(&'a str),
    Block(BlockId),
    Branch(BlockId),
    Guard(GuardId),
}

/// What each branch and guard is decided by.
struct Graph<'a, 'f> {
    flow: &'f Flow<'f>,
    dependence: Dependence,
    /// The registers that each node is worked out from, and the statements that do so.
    sources: FxHashMap<Node<'a>, (Vec<&'a str>, Vec<usize>)>,
    /// The nodes that differ if this one does.
    readers: FxHashMap<Node<'a>, Vec<Node<'a>>>,
    varying: FxHashSet<Node<'a>>,
    pending: Vec<Node<'a>>,
}

impl<'a, 'f> Graph<'a, 'f> {
    fn new(code: &'a str, flow: &'f Flow, shape: &Shape<'a>, writers: &Writers) -> Self {
        let (sources, readers, varying, pending) = Default::default();
        let mut graph =
            Self { flow, dependence: Dependence::new(flow), sources, readers, varying, pending };
        let mut wanted = Vec::new();
        for (block, cut) in shape.cuts.entries() {
            let last = cut.statements.clone().last().map(|at| shape.routine.statements[at]);
            let branch = last.and_then(|last| last.instruction());
            let predicate =
                branch.filter(|own| own.mnemonic(code) != "brx").and_then(|own| own.guard);
            match predicate {
                _ if !flow.is_reachable(block) => graph.pending.push(Node::Block(block)),
                Some(own) if flow.outgoing(block).len() > 1 => {
                    wanted.push(graph.decide(Node::Branch(block), block, vec![&code[own.name]]));
                }
                _ => graph.pending.push(Node::Branch(block)),
            }
        }
        for (id, (_, condition)) in shape.guards.entries() {
            let mask = condition.mask.map(|(Mask::Size(name) | Mask::Ignore(name))| name);
            let operands = condition.predicate.map(|(name, _)| name).into_iter().chain(mask);
            let names = operands.flat_map(registers_in).collect();
            wanted.push(graph.decide(Node::Guard(id), flow.function.guards[id], names));
        }
        graph.follow(code, shape, writers, wanted.concat());
        graph
    }

    /// Notes that `node` is worked out in `block` from `names`, and gives those back.
    fn decide(&mut self, node: Node<'a>, block: BlockId, names: Vec<&'a str>) -> Vec<&'a str> {
        for source in names.iter().map(|name| Node::Register(name)).chain([Node::Block(block)]) {
            self.readers.entry(source).or_default().push(node);
        }
        self.sources.entry(node).or_default().0.extend(&names);
        names
    }

    /// Adds the `wanted` registers, and all that they are worked out from.
    fn follow(
        &mut self,
        code: &'a str,
        shape: &Shape,
        writers: &Writers,
        mut wanted: Vec<&'a str>,
    ) {
        let (routine, parameters) = (shape.routine, parameters(code, shape));
        let mut seen = FxHashSet::default();
        while let Some(name) = wanted.pop() {
            if !seen.insert(name) {
                continue;
            }
            let read = |&one: &Instruction| Some((one, inputs(code, one, writers, &parameters)?));
            let all =
                writers.of(name).and_then(|all| all.iter().map(read).collect::<Option<Vec<_>>>());
            let Some(all) = all else {
                self.pending.push(Node::Register(name));
                continue;
            };
            for (writer, names) in all {
                let at =
                    routine.statements.partition_point(|own| own.span.end <= writer.opcode.start);
                let block =
                    BlockId::new(shape.cuts.partition_point(|cut| cut.statements.end <= at));
                wanted.extend(self.decide(Node::Register(name), block, names));
                self.sources.entry(Node::Register(name)).or_default().1.push(at);
            }
        }
    }

    fn spread(&mut self) {
        while let Some(node) = self.pending.pop() {
            if !self.varying.insert(node) {
                continue;
            }
            self.pending.extend(self.readers.get(&node).into_iter().flatten());
            if let Node::Branch(block) = node
                && self.flow.is_reachable(block)
                && self.flow.outgoing(block).len() > 1
            {
                let governed = self.dependence.mark(self.flow, block);
                self.pending.extend(governed.into_iter().map(Node::Block));
            }
        }
    }

    fn result(&self) -> Invariance {
        let (function, holds) = (self.flow.function, |node| !self.varying.contains(&node));
        let blocks =
            function.blocks.ids().map(|block| holds(Node::Block(block))).collect::<Table<_, _>>();
        let is_root = |node: &&Node<'a>| !matches!(node, Node::Register(_)) && holds(**node);
        let mut pending = Vec::from_iter(self.sources.keys().filter(is_root).copied());
        let (mut seen, mut statements) = (FxHashSet::default(), Vec::new());
        while let Some((names, own)) = pending.pop().and_then(|node| self.sources.get(&node)) {
            statements.extend(own);
            pending.extend(
                names.iter().filter(|&&name| seen.insert(name)).map(|name| Node::Register(name)),
            );
        }
        statements.sort_unstable();
        statements.dedup();
        Invariance {
            branches: blocks
                .entries()
                .map(|(id, &alike)| alike && holds(Node::Branch(id)))
                .collect(),
            guards: function.guards.ids().map(|guard| holds(Node::Guard(guard))).collect(),
            joins: blocks.ids().map(|block| self.dependence.join(block)).collect(),
            blocks,
            statements,
        }
    }
}

/// The kernel's parameters that no call's parameter hides.
fn parameters<'a>(code: &'a str, shape: &Shape) -> FxHashSet<&'a str> {
    let lists = shape.routine.parameters.into_iter();
    let mut names = FxHashSet::from_iter(lists.flat_map(|list| words::names(&code[list])));
    for statement in &shape.routine.statements {
        if let Kind::Directive { name, rest } = statement.kind
            && &code[name] == ".param"
        {
            words::names(&code[rest]).for_each(|hidden| _ = names.remove(hidden));
        }
    }
    names
}

/// The names in `operand`, other than constants and those that all thread blocks see alike.
fn registers_in(operand: &str) -> impl Iterator<Item = &str> {
    let tokens = operand.split(|c: char| !words::is_name(c as u8) && c != '.');
    tokens.filter(|token| {
        let stem = token.split('.').next().unwrap_or_default();
        !token.is_empty()
            && !stem.starts_with(|c: char| c.is_ascii_digit())
            && !SPECIAL.contains(&stem)
    })
}

/// The registers that `instruction` reads, if nothing else decides it and it can be repeated elsewhere.
fn inputs<'a>(
    code: &'a str,
    instruction: Instruction,
    writers: &Writers,
    parameters: &FxHashSet<&str>,
) -> Option<Vec<&'a str>> {
    let opcode = &code[instruction.opcode];
    let is_load = opcode.starts_with("ld.param");
    if !(is_load || PURE.contains(&instruction.mnemonic(code)))
        || registers::written(code, instruction).any(|name| writers.of(name).is_none())
    {
        return None;
    }
    let operands = words::operands(&code[instruction.operands]).skip(1);
    let mut names = Vec::from_iter(operands.flat_map(registers_in));
    if is_load {
        names.pop_if(|name| parameters.contains(name)).filter(|_| names.is_empty())?;
    }
    names.extend(instruction.guard.map(|guard| &code[guard.name]));
    Some(names)
}
