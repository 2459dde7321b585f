//! The addresses of an instruction, and the parameters that they are made from.

use bbprof_counters::trace::{Recorded, spread_bases};
use bbprof_counters::{Operation, Space};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::describe::{Condition, Mask, Shape};
use crate::edit::{Declaration, Instruction, Kind, Routine, emit, words};

/// A row of a matrix that `ldmatrix` or `stmatrix` moves.
const ROW_BYTES: u64 = 16;

/// An operand such as `[%rd1+8]`, and when it is touched.
pub(super) struct Address<'a> {
    pub(super) start: &'a str,
    pub(super) offset: i64,
    /// Whether `start` is a register that may have only 32 bits.
    is_narrow: bool,
    pub(super) condition: Option<Condition<'a>>,
}

/// What is known of the addresses of one function.
pub(super) struct Addresses<'a> {
    code: &'a str,
    /// Names, and stems of ranges.
    registers: FxHashSet<&'a str>,
    /// The operand that loads each base.
    pub(super) bases: Vec<String>,
    base_of: FxHashMap<&'a str, u32>,
}

/// The name or number, and the offset, in an operand with square brackets.
fn split(operand: &str) -> Option<(&str, i64)> {
    let inside = operand.strip_prefix('[')?.strip_suffix(']')?;
    let (start, offset) = inside.split_once('+').unwrap_or((inside, "0"));
    let start = start.trim_ascii();
    (!start.is_empty() && start.bytes().all(words::is_name))
        .then_some((start, words::integer(offset.trim_ascii())?))
}

impl<'a> Addresses<'a> {
    pub(super) fn new(code: &'a str, shape: &Shape) -> Self {
        let routine = shape.routine;
        let declared = routine.statements.iter().filter_map(|statement| match statement.kind {
            Kind::Directive { name, rest } if &code[name] == ".reg" => Some(rest),
            _ => None,
        });
        let lists = declared.chain(routine.parameters).chain(routine.results);
        let registers = lists.flat_map(|list| words::names(&code[list]));
        let registers = registers.filter(|name| words::integer(name).is_none()).collect();
        let mut found = Self { code, registers, bases: Vec::new(), base_of: FxHashMap::default() };
        if routine.is_kernel {
            found.find_bases(routine);
        }
        found
    }

    fn find_bases(&mut self, kernel: &Routine) {
        let code = self.code;
        let parameters = Declaration::list(code, kernel.parameters);
        let is_pointer = FxHashMap::from_iter(parameters.map(|one| (one.name, one.has("ptr"))));
        let (mut roots, mut flows, mut converted) = (Vec::new(), Vec::new(), FxHashSet::default());
        let mut numbers = FxHashMap::default();
        for (_, instruction) in kernel.instructions() {
            let (opcode, mut operands) =
                (&code[instruction.opcode], words::operands(&code[instruction.operands]));
            let Some(result) = operands.next().filter(|_| opcode.ends_with("64")) else { continue };
            match instruction.mnemonic(code) {
                "ld" if opcode.contains(".param") => {
                    let Some((name, offset)) = operands.next().and_then(split) else { continue };
                    let Some(&is_pointer) = is_pointer.get(name) else { continue };
                    for (register, step) in words::names(result).zip((0..).step_by(8)) {
                        let base = numbers
                            .entry((name, offset.wrapping_add(step)))
                            .or_insert_with_key(|(name, offset)| {
                                self.bases.push(format!("[{name}+{offset}]"));
                                self.bases.len() as u32 - 1
                            });
                        roots.push((register, *base, is_pointer));
                    }
                }
                "cvta" => flows.extend(
                    operands
                        .map(|from| (from, result))
                        .inspect(|flow| _ = converted.insert(flow.0)),
                ),
                "mov" | "add" | "sub" | "selp" | "and" | "or" => {
                    flows.extend(operands.take(2).map(|from| (from, result)))
                }
                _ => {}
            }
        }
        // The addend of `mad.wide.s32` is as wide as its result.
        for (_, instruction) in kernel.instructions().filter(|(_, one)| one.mnemonic(code) == "mad")
        {
            flows.extend(
                words::exactly(&code[instruction.operands])
                    .map(|[result, _, _, addend]| (addend, result)),
            );
        }
        roots
            .sort_by_key(|&(register, _, is_pointer)| !is_pointer && !converted.contains(register));
        self.base_of =
            spread_bases(roots.into_iter().map(|(register, base, _)| (register, base)), flows);
    }

    fn is_register(&self, name: &str) -> bool {
        let digits = name.trim_end_matches(|c: char| c.is_ascii_digit()).len();
        (digits..=name.len()).any(|end| self.registers.contains(&name[..end]))
    }

    /// The accesses of `instruction` that each lane has an address for.
    pub(super) fn of(
        &self,
        instruction: Instruction,
        operation: &Operation,
        condition: Option<Condition<'a>>,
    ) -> Vec<(Recorded, Address<'a>)> {
        let opcode = &operation.opcode;
        // Of a copy, the first operand is where it writes. Its size is that of what it writes.
        let accesses = match (instruction.mnemonic(self.code), &operation.accesses[..]) {
            ("ld" | "ldu" | "st" | "atom" | "red" | "ldmatrix" | "stmatrix", [first, ..]) => {
                vec![(first.space, first.bytes)]
            }
            ("cp", [from, to]) => vec![(to.space, to.bytes), (from.space, from.bytes.or(to.bytes))],
            _ => Vec::new(),
        };
        let operands =
            words::operands(&self.code[instruction.operands]).filter(|one| one.starts_with('['));
        let recorded =
            accesses.into_iter().zip(operands).filter_map(|((space, bytes), operand)| {
                let (start, offset) = split(operand).filter(|_| !opcode.contains(".bulk"))?;
                let is_register = self.is_register(start);
                let mut recorded = Recorded::new(space, bytes, self.base_of.get(start).copied())?;
                if opcode.contains("matrix.") {
                    (recorded.rows, recorded.bytes) =
                        (Some(recorded.bytes * 32 / ROW_BYTES as u32), ROW_BYTES as u32);
                }
                // The name of a variable stands for its address in its own space.
                let is_narrow = is_register && space == Space::Local;
                (is_register || space != Space::Generic)
                    .then_some((recorded, Address { start, offset, is_narrow, condition }))
            });
        recorded.collect()
    }
}

impl Address<'_> {
    /// Keeps its start in `%__bt_a{slot}`, and any condition in `%__bt_q{slot}`.
    pub(super) fn copy(&self, out: &mut String, slot: usize) {
        let start = self.start;
        match self.is_narrow {
            true => emit!(out, "cvt.u64.u32 %__bt_a{slot}, {start};"),
            false => emit!(out, "mov.u64 %__bt_a{slot}, {start};"),
        }
        let Some(Condition { predicate, mask }) = self.condition else { return };
        match mask {
            None => emit!(out, "mov.pred %__bt_q{slot}, 1;"),
            Some(Mask::Size(size)) => emit!(out, "setp.ne.b32 %__bt_q{slot}, {size}, 0;"),
            Some(Mask::Ignore(ignore)) => emit!(out, "not.pred %__bt_q{slot}, {ignore};"),
        }
        match predicate {
            Some((name, false)) => emit!(out, "and.pred %__bt_q{slot}, %__bt_q{slot}, {name};"),
            Some((name, true)) => emit!(
                out,
                "not.pred %__bt_p0, {name}; and.pred %__bt_q{slot}, %__bt_q{slot}, %__bt_p0;"
            ),
            None => {}
        }
    }
}
