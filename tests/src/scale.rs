//! Modules of one shape at any size, in both IRs, and the counters that a launch would leave.

use std::fmt::Write;

use anyhow::Result;
use bbprof_counters::graph::CallGraph;
use bbprof_counters::{Map, OwnerId, Site};

/// The work-items of each launch that [`counters`] stands for.
pub const WORK_ITEMS: u64 = 64;
/// The helpers that the kernels of [`Shape::Kernels`] share.
pub const HELPERS: usize = 10;

/// A way for a module to be large.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// Blocks of one function, which skip a block or go back to its start.
    Blocks,
    /// Blocks of one function, in loops nested half as deep.
    Loops,
    /// Kernels that all call the same helpers.
    Kernels,
    /// Functions that each call the next.
    Calls,
}

/// A block may call a function, and then branch on a condition that never holds.
#[derive(Clone, Copy, Default)]
struct Block {
    callee: Option<usize>,
    branch: Option<usize>,
}

/// Functions with their callees first, of which the last `kernels` are kernels.
pub struct Program {
    functions: Vec<Vec<Block>>,
    kernels: usize,
}

impl Program {
    /// A program with `size` of what `shape` counts.
    pub fn new(shape: Shape, size: usize) -> Self {
        let (plain, last) = (Block::default(), size - 1);
        let branching = |to: &dyn Fn(usize) -> Option<usize>| {
            let block = |at| Block { branch: to(at).filter(|_| at > 0 && at < last), ..plain };
            vec![(0..size).map(block).collect()]
        };
        let calling = |callee| vec![Block { callee, branch: Some(2) }, plain, plain];
        let (functions, kernels) = match shape {
            Shape::Blocks => (branching(&|at| Some([last.min(at + 2), 1, 1][at % 3])), 1),
            Shape::Loops => (branching(&|at| (at > size / 2).then(|| size - at)), 1),
            Shape::Calls => ((0..size).map(|at| calling(at.checked_sub(1))).collect(), 1),
            Shape::Kernels => {
                let kernel = (0..HELPERS).map(|callee| Block { callee: Some(callee), ..plain });
                let kernel: Vec<Block> = kernel.collect();
                ([vec![calling(None); HELPERS], vec![kernel; size]].concat(), size)
            }
        };
        Self { functions, kernels }
    }

    fn is_kernel(&self, function: usize) -> bool {
        function >= self.functions.len() - self.kernels
    }

    /// The program as PTX, in which each block has one `add.u32` and one source line.
    pub fn ptx(&self) -> Result<Vec<u8>> {
        let mut text = String::from(".version 8.0\n.target sm_90\n.address_size 64\n");
        text += ".file 1 \"scale.cu\"\n";
        let mut line = 0;
        for (id, blocks) in self.functions.iter().enumerate() {
            let kind = if self.is_kernel(id) { ".visible .entry" } else { ".func" };
            writeln!(text, "{kind} f{id}()\n{{\n.reg .b32 %r; .reg .pred %p;")?;
            writeln!(text, "bar.sync 0; mov.u32 %r, %tid.x; setp.eq.u32 %p, %r, 4096;")?;
            for (at, block) in blocks.iter().enumerate() {
                line += 1;
                writeln!(text, "L{at}:\n.loc 1 {line} 0\nadd.u32 %r, %r, 1;")?;
                block.callee.iter().try_for_each(|callee| writeln!(text, "call f{callee};"))?;
                block.branch.iter().try_for_each(|to| writeln!(text, "@%p bra L{to};"))?;
            }
            text += "ret;\n}\n";
        }
        Ok(text.into())
    }

    /// The program as SPIR-V, in which each block has one `OpIAdd` and one source line.
    pub fn spirv(&self) -> Vec<u8> {
        let [void, int, bool, signature, input, index, two, zero, file] =
            std::array::from_fn(|at| at as u32 + 1);
        let function = |id: usize| file + 1 + id as u32;
        let (mut words, mut bound, mut line) = (Vec::new(), function(self.functions.len()), 0);
        let mut emit = |opcode: u32, operands: &[u32]| {
            words.push((operands.len() as u32 + 1) << 16 | opcode);
            words.extend(operands);
        };
        let mut fresh = |count: usize| {
            bound += count as u32;
            bound - count as u32
        };
        let string = |text: String| {
            let padded = format!("{text:\0<width$}", width = text.len() / 4 * 4 + 4);
            Vec::from_iter(padded.as_bytes().as_chunks().0.iter().map(|w| u32::from_le_bytes(*w)))
        };

        // Addresses, Kernel and Int64; Physical64 OpenCL.
        [4, 6, 11].into_iter().for_each(|capability| emit(op::CAPABILITY, &[capability]));
        emit(op::MEMORY_MODEL, &[2, 2]);
        for id in (0..self.functions.len()).filter(|&id| self.is_kernel(id)) {
            let name = string(format!("f{id}"));
            emit(op::ENTRY_POINT, &[&[6, function(id)], &name[..], &[index]].concat());
        }
        emit(op::STRING, &[vec![file], string("scale.cl".into())].concat());
        // BuiltIn SubgroupLocalInvocationId, which differs within a group.
        emit(op::DECORATE, &[index, 11, 41]);
        emit(op::TYPE_VOID, &[void]);
        emit(op::TYPE_INT, &[int, 32, 0]);
        emit(op::TYPE_BOOL, &[bool]);
        emit(op::TYPE_FUNCTION, &[signature, void]);
        emit(op::TYPE_POINTER, &[input, 1, int]);
        emit(op::VARIABLE, &[input, index, 1]);
        emit(op::CONSTANT, &[int, two, 2]);
        emit(op::CONSTANT, &[int, zero, 0]);
        for (id, blocks) in self.functions.iter().enumerate() {
            emit(op::FUNCTION, &[void, function(id), 0, signature]);
            let (first, value, never) = (fresh(blocks.len()), fresh(1), fresh(1));
            for (label, block) in (first..).zip(blocks) {
                line += 1;
                emit(op::LABEL, &[label]);
                emit(op::LINE, &[file, line, 0]);
                if label == first {
                    emit(op::CONTROL_BARRIER, &[two, two, zero]);
                    emit(op::LOAD, &[int, value, index]);
                    emit(op::U_LESS_THAN, &[bool, never, value, zero]);
                }
                emit(op::I_ADD, &[int, fresh(1), value, two]);
                if let Some(callee) = block.callee {
                    emit(op::FUNCTION_CALL, &[void, fresh(1), function(callee)]);
                }
                match block.branch {
                    Some(to) => emit(op::BRANCH_IF, &[never, first + to as u32, label + 1]),
                    None if label + 1 == first + blocks.len() as u32 => emit(op::RETURN, &[]),
                    None => emit(op::BRANCH, &[label + 1]),
                }
            }
            emit(op::FUNCTION_END, &[]);
        }
        let header = [0x0723_0203, 0x1_0000, 0, bound, 0];
        header.iter().chain(&words).flat_map(|word| word.to_le_bytes()).collect()
    }
}

mod op {
    pub(super) const STRING: u32 = 7;
    pub(super) const LINE: u32 = 8;
    pub(super) const MEMORY_MODEL: u32 = 14;
    pub(super) const ENTRY_POINT: u32 = 15;
    pub(super) const CAPABILITY: u32 = 17;
    pub(super) const TYPE_VOID: u32 = 19;
    pub(super) const TYPE_BOOL: u32 = 20;
    pub(super) const TYPE_INT: u32 = 21;
    pub(super) const TYPE_POINTER: u32 = 32;
    pub(super) const TYPE_FUNCTION: u32 = 33;
    pub(super) const CONSTANT: u32 = 43;
    pub(super) const FUNCTION: u32 = 54;
    pub(super) const FUNCTION_END: u32 = 56;
    pub(super) const FUNCTION_CALL: u32 = 57;
    pub(super) const VARIABLE: u32 = 59;
    pub(super) const LOAD: u32 = 61;
    pub(super) const DECORATE: u32 = 71;
    pub(super) const I_ADD: u32 = 128;
    pub(super) const U_LESS_THAN: u32 = 176;
    pub(super) const CONTROL_BARRIER: u32 = 224;
    pub(super) const LABEL: u32 = 248;
    pub(super) const BRANCH: u32 = 249;
    pub(super) const BRANCH_IF: u32 = 250;
    pub(super) const RETURN: u32 = 253;
}

/// The buffer after one launch of each kernel of a [`Program`], whose work-items all run straight
/// through each function that it reaches.
pub fn counters(map: &Map) -> Vec<u8> {
    let (mut words, calls) =
        (vec![0; map.counter_bytes as usize / 8], CallGraph::new(&map.listing));
    for (owner, kernel) in map.listing.kernels.entries() {
        for id in calls.reach([kernel.function]) {
            let rows = &map.layout.functions[id];
            for (counter, site) in rows.sites.entries() {
                words[rows.word(OwnerId::from(owner), counter) as usize] = match *site {
                    Site::Launches => 1,
                    Site::Signature => map.layout.signature.into(),
                    Site::Warp(_) => WORK_ITEMS / 32,
                    Site::Edge(edge) => {
                        let edge = map.listing.functions[id].edges[edge];
                        let is_straight = edge.to.block().is_none_or(|to| to.0 == edge.from.0 + 1);
                        WORK_ITEMS * u64::from(is_straight)
                    }
                    _ => WORK_ITEMS,
                };
            }
        }
    }
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}
