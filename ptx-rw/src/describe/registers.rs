//! Which instructions write which registers.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::opcode;
use crate::edit::{Instruction, Kind, Routine, words};

/// The names that `instruction` may write, and perhaps some that it only reads.
pub(crate) fn written(code: &str, instruction: Instruction) -> impl Iterator<Item = &str> {
    let (mnemonic, operands) = (instruction.mnemonic(code), &code[instruction.operands]);
    let destinations = if opcode::is_known(mnemonic) && mnemonic != "tcgen05" {
        words::operands(operands).next().filter(|first| !first.starts_with('['))
    } else {
        Some(operands)
    };
    words::names(destinations.unwrap_or_default())
}

/// The writers of each register of a function, by name.
pub(crate) struct Writers<'a> {
    code: &'a str,
    writers: FxHashMap<&'a str, SmallVec<[Instruction; 1]>>,
    /// Names and stems of ranges that are declared in inner braces or after a label, and so may
    /// mean something else, or nothing, in another block.
    scoped: FxHashSet<&'a str>,
}

impl<'a> Writers<'a> {
    pub(crate) fn new(code: &'a str, routine: &Routine) -> Self {
        let mut writers = FxHashMap::<_, SmallVec<_>>::default();
        writers.reserve(routine.statements.len() / 2);
        let mut scoped = FxHashSet::default();
        let (mut depth, mut has_branched) = (0, false);
        for statement in &routine.statements {
            match statement.kind {
                Kind::Open => depth += 1,
                Kind::Close => depth -= 1,
                Kind::Directive { name, rest } if &code[name] == ".reg" => {
                    scoped.extend(words::names(&code[rest]).filter(|_| depth > 0 || has_branched));
                }
                Kind::Instruction(instruction) => {
                    has_branched |= matches!(instruction.mnemonic(code), "bra" | "brx");
                    for name in written(code, instruction) {
                        writers.entry(name).or_default().push(instruction);
                    }
                }
                _ => {}
            }
        }
        // What comes in as a parameter has a value that no instruction shows.
        scoped.extend(routine.parameters.into_iter().flat_map(|list| words::names(&code[list])));
        Self { code, writers, scoped }
    }

    /// Every instruction that may write `name`, if that is one register throughout the function.
    pub(crate) fn of(&self, name: &str) -> Option<&[Instruction]> {
        let digits = name.trim_end_matches(|c: char| c.is_ascii_digit()).len();
        let is_scoped = (digits..=name.len()).any(|end| self.scoped.contains(&name[..end]));
        self.writers.get(name).filter(|_| !is_scoped).map(SmallVec::as_slice)
    }

    /// Whether `operand` only ever holds constants that `accept` takes.
    pub(crate) fn only_holds(&self, operand: &'a str, accept: impl Fn(i64) -> bool) -> bool {
        /// More registers than this are not followed, which keeps the analysis linear.
        const EFFORT: usize = 32;
        let mut pending = vec![operand];
        for _ in 0..EFFORT {
            let Some(operand) = pending.pop() else { return true };
            if let Some(value) = words::integer(operand) {
                if !accept(value) {
                    return false;
                }
                continue;
            }
            let Some(writers) = self.of(operand).filter(|all| all.len() < EFFORT) else { break };
            for writer in writers {
                let mut operands = words::operands(&self.code[writer.operands]);
                match (writer.mnemonic(self.code), operands.next() == Some(operand)) {
                    ("mov", true) => pending.extend(operands),
                    ("selp", true) => pending.extend(operands.take(2)),
                    _ => return false,
                }
            }
        }
        false
    }

    pub(crate) fn is_predicate(&self, name: &str) -> bool {
        let writer = self.writers.get(name).and_then(|writers| writers.first());
        writer.is_some_and(|writer| {
            writer.mnemonic(self.code) == "setp" || self.code[writer.opcode].ends_with(".pred")
        })
    }
}
