//! Cuts a function into blocks, and remembers by which ways control takes each edge.

use std::ops::Range;

use bbprof_counters::{BlockId, Edge, EdgeId, Id, Table, Target};
use rustc_hash::FxHashMap;

use super::calls::{Call, Calls};
use super::labels::Branches;
use crate::edit::{Kind, Routine, Span};

/// Where a block is in the text, and how it ends.
#[derive(Debug, Default)]
pub(crate) struct Cut {
    /// The statements from its first instruction to its last. Only the last block can have none.
    pub(crate) statements: Range<usize>,
    pub(crate) label: Option<Span>,
    /// Where its last instruction sends control: one entry, or one for each index of a `brx.idx`.
    pub(crate) taken: Vec<Way>,
    /// The edge by which control runs off its end.
    pub(crate) onward: Option<EdgeId>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Way {
    pub(crate) edge: EdgeId,
    /// The name by which the instruction knows the target.
    pub(crate) label: Option<Span>,
}

/// What an instruction does to the flow of control.
enum Transfer<'a> {
    Branch(&'a [usize]),
    Leave(Target),
    MayEscape,
}

pub(super) fn cut(
    code: &str,
    routine: &Routine,
    branches: &Branches,
    calls: &Calls,
) -> (Table<BlockId, Cut>, Table<EdgeId, Edge>) {
    let mut block_at: FxHashMap<usize, BlockId> =
        branches.values().flatten().map(|&label| (label, BlockId::ENTRY)).collect();
    let mut cuts = Table::<BlockId, Cut>::default();
    let mut transfers = Vec::new();
    let mut current = Cut::default();
    let mut runs_off = true;
    for (at, statement) in routine.statements.iter().enumerate() {
        match statement.kind {
            Kind::Label(name) if block_at.contains_key(&at) => {
                if !current.statements.is_empty() {
                    cuts.push(std::mem::take(&mut current));
                    transfers.push(None);
                }
                current.label = current.label.or(Some(name));
                block_at.insert(at, BlockId::new(cuts.len()));
                runs_off = true;
            }
            Kind::Instruction(instruction) => {
                let first =
                    if current.statements.is_empty() { at } else { current.statements.start };
                current.statements = first..at + 1;
                let transfer = match instruction.mnemonic(code) {
                    "bra" | "brx" => branches.get(&at).map(|targets| Transfer::Branch(targets)),
                    "ret" => Some(Transfer::Leave(Target::Return)),
                    "exit" => Some(Transfer::Leave(Target::Exit)),
                    "trap" => Some(Transfer::Leave(Target::Abort)),
                    _ => (Call::new(code, instruction).filter(|call| calls.may_exit(call.target)))
                        .map(|_| Transfer::MayEscape),
                };
                runs_off = instruction.guard.is_some()
                    || matches!(transfer, None | Some(Transfer::MayEscape));
                if let Some(transfer) = transfer {
                    cuts.push(std::mem::take(&mut current));
                    transfers.push(Some((transfer, runs_off)));
                }
            }
            _ => {}
        }
    }
    if runs_off {
        cuts.push(current);
        transfers.push(None);
    }

    let never_returns = routine.directive(code, "noreturn").is_some();
    let end = if never_returns { Target::Abort } else { Target::Return };
    let mut edges = Table::<EdgeId, Edge>::default();
    // A table can name a block many times. This is the latest edge into each.
    let mut latest: Table<BlockId, Option<EdgeId>> = Table::filled(None, cuts.len());
    for (from, transfer) in cuts.ids().zip(transfers) {
        let mut edge = |to: Target| {
            let known = to.block().and_then(|to| latest[to]).filter(|&id| edges[id].from == from);
            let id = known.unwrap_or_else(|| edges.push(Edge { from, to }));
            to.block().into_iter().for_each(|to| latest[to] = Some(id));
            id
        };
        let name = |at: usize| match routine.statements[at].kind {
            Kind::Label(name) => Some(name),
            _ => None,
        };
        match transfer {
            Some((Transfer::Branch(labels), _)) => {
                let way = |&at| Way { edge: edge(Target::Block(block_at[&at])), label: name(at) };
                cuts[from].taken = labels.iter().map(way).collect();
            }
            Some((Transfer::Leave(to), _)) => {
                cuts[from].taken.push(Way { edge: edge(to), label: None })
            }
            Some((Transfer::MayEscape, _)) => drop(edge(Target::Escape)),
            None => {}
        }
        if transfer.is_none_or(|(_, runs_off)| runs_off) {
            let next = BlockId(from.0 + 1);
            cuts[from].onward = Some(edge(if cuts.has(next) { Target::Block(next) } else { end }));
        }
    }
    (cuts, edges)
}
