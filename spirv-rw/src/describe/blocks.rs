//! Cuts a function into blocks and finds its edges.

use bbprof_counters::{
    Block, BlockId, Edge, Function, FunctionId, Id as _, Instruction, Table, Target,
};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use super::Describer;
use crate::edit::Index;
use crate::env::vulkan::ends_invocation;
use crate::{Error, Id, Inst};

/// Where a block of the listing is in the module. A call that may not return, or a demotion, ends a block of the
/// listing, so several can share one label.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    /// The `OpLabel`.
    pub(crate) label: usize,
    /// The first place where code can go: after every `OpPhi` and `OpVariable`.
    pub(crate) start: usize,
    /// The terminator, or the call that may not return.
    pub(crate) last: usize,
}

/// The operands of a branch that are labels, or nothing if `inst` is no branch that we can read.
pub(crate) fn targets(index: &Index, inst: Inst) -> Option<Vec<usize>> {
    match inst.op()? {
        Op::Branch => Some(vec![0]),
        Op::BranchConditional => Some(vec![1, 2]),
        Op::Switch => {
            let selector = index.definition(index.type_of(inst.id(0)))?;
            let step = selector.word(1).div_ceil(32) as usize + 1;
            Some((1..inst.operands.len().max(2)).step_by(step).collect())
        }
        _ => None,
    }
}

fn is_terminator(inst: Inst) -> bool {
    use Op::{Branch, BranchConditional, Return, ReturnValue, Switch, Unreachable};
    matches!(
        inst.op(),
        Some(Branch | BranchConditional | Switch | Return | ReturnValue | Unreachable)
    ) || ends_invocation(inst) && !inst.is(Op::DemoteToHelperInvocation)
}

fn is_declaration(inst: Inst) -> bool {
    use Op::{LifetimeStart, LifetimeStop, LoopMerge, SelectionMerge, Undef};
    is_variable(inst)
        || matches!(
            inst.op(),
            Some(Undef | LifetimeStart | LifetimeStop | LoopMerge | SelectionMerge)
        )
}

fn is_variable(inst: Inst) -> bool {
    inst.is(Op::Variable) || inst.is(Op::UntypedVariableKHR)
}

/// The instructions that the listing has for `block`.
pub(crate) fn listed_instructions<'m>(
    index: &Index<'m>,
    spans: &Table<BlockId, Span>,
    block: BlockId,
) -> impl Iterator<Item = Inst<'m>> {
    let first = block.0.checked_sub(1).map(|before| spans[BlockId(before)].last);
    let first = first.map_or(spans[block].label, |last| last.max(spans[block].label)) + 1;
    let all = index.module.range(first..spans[block].last + 1);
    all.filter(|&inst| !index.is_debug(inst) && !is_declaration(inst))
}

impl Describer<'_> {
    pub(super) fn function(
        &mut self,
        id: FunctionId,
        may_not_return: &Table<FunctionId, bool>,
    ) -> Result<(Function, Table<BlockId, Span>), Error> {
        let (index, module) = (self.index, self.index.module);
        let definition = &index.functions[id];
        let name = index.export(definition.id).or_else(|| index.name(definition.id));
        let name = name.filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| format!("%{}", definition.id.0));
        let mut function = Function { name, ..Function::default() };
        let mut spans = Table::<BlockId, Span>::default();
        let mut labels = FxHashMap::default();

        // A block's instructions gather here, and then move to a list with no room to spare.
        let mut gathered = Vec::new();
        let close = |function: &mut Function, gathered: &mut Vec<Instruction>| {
            if let Some(block) = function.blocks.last_mut() {
                block.instructions.reserve_exact(gathered.len());
                block.instructions.append(gathered);
            }
        };

        self.lines.enter_function(definition);
        for inst in module.range(definition.body..definition.range.end) {
            let next = inst.at + 1;
            if inst.is(Op::Label) {
                close(&mut function, &mut gathered);
                let label = ["%", itoa::Buffer::new().format(inst.word(0))].concat();
                let block = function.blocks.push(Block { label, instructions: Vec::new() });
                spans.push(Span { label: inst.at, start: next, last: inst.at });
                labels.insert(inst.id(0), block);
                continue;
            }
            if index.is_debug(inst) {
                self.lines.follow(inst);
                continue;
            }
            let current = BlockId::new(spans.len() - 1);
            let span = &mut spans[current];
            if is_terminator(module.inst(span.last)) {
                return Err(module.malformed(inst.at, "an instruction is outside any block"));
            }
            span.last = inst.at;
            if inst.is(Op::Phi) || is_variable(inst) {
                span.start = next;
            }
            if is_declaration(inst) {
                continue;
            }
            if inst.is(Op::FunctionCall) && index.definition(inst.id(2)).is_none() {
                return Err(module.truncated(inst.at, "a called function is missing"));
            }
            let callee = index.callee(inst);
            gathered.push(Instruction {
                operation: self.operations.of(inst),
                text: self.text.of(inst),
                location: self.lines.current(),
                guard: None,
                callee,
            });
            if is_terminator(inst) {
                self.lines.leave_block();
            } else if ends_invocation(inst) || callee.is_some_and(|callee| may_not_return[callee]) {
                close(&mut function, &mut gathered);
                let rest = Span { label: span.label, start: next, last: span.label };
                let label = format!("%{}+{}", module.inst(span.label).word(0), next - span.label);
                function.blocks.push(Block { label, instructions: Vec::new() });
                let rest = Target::Block(spans.push(rest));
                let ways: &[_] =
                    if callee.is_some() { &[rest, Target::Escape] } else { &[Target::Exit] };
                ways.iter().for_each(|&to| _ = function.edges.push(Edge { from: current, to }));
            } else if inst.is(Op::ReportIntersectionKHR) {
                function.uncounted = Some("reporting an intersection may end it".into());
            }
        }
        close(&mut function, &mut gathered);
        self.add_edges(&mut function, &spans, &labels)?;
        Ok((function, spans))
    }

    fn add_edges(
        &self,
        function: &mut Function,
        spans: &Table<BlockId, Span>,
        labels: &FxHashMap<Id, BlockId>,
    ) -> Result<(), Error> {
        let module = self.index.module;
        let mut seen = FxHashSet::default();
        for (from, span) in spans.entries() {
            let last = module.inst(span.last);
            if spans.get(from.index() + 1).is_some_and(|next| next.label == span.label) {
                continue;
            }
            if let Some(operands) = targets(self.index, last) {
                for operand in operands {
                    let to = labels.get(&last.id(operand)).filter(|&&to| to != BlockId::ENTRY);
                    let wrong = || module.malformed(last.at, "a branch has no valid target");
                    let to = *to.ok_or_else(wrong)?;
                    if seen.insert((from, to)) {
                        function.edges.push(Edge { from, to: Target::Block(to) });
                    }
                }
                continue;
            }
            match last.op() {
                Some(Op::Return | Op::ReturnValue) => {
                    function.edges.push(Edge { from, to: Target::Return });
                }
                Some(Op::Unreachable) => {
                    function.edges.push(Edge { from, to: Target::Abort });
                }
                _ if ends_invocation(last) => {
                    _ = function.edges.push(Edge { from, to: Target::Exit })
                }
                _ => {
                    let opcode = self.text.opcode(last);
                    let reason = format!("a block ends in {opcode}, which may transfer control");
                    function.uncounted.get_or_insert(reason);
                }
            }
        }
        Ok(())
    }
}
