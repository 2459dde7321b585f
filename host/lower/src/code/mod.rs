//! The text of one PTX function, and operations on scalars that know nothing of SPIR-V's ids.

mod float;
mod integer;
mod loads;
mod origins;
mod sign;

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};

pub(crate) use float::Rounding;
pub(crate) use integer::signed;
pub(crate) use loads::ScalarLoad;
pub(crate) use sign::Sign;

use crate::value::{Kind, Operand, Scalar, U32};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Label(usize);

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "$L{}", self.0)
    }
}

enum Line {
    Label(Label),
    /// A jump, and its guard.
    Jump(Label, String),
    Location(String),
    Effect(String),
    Load(loads::Load),
    /// An instruction that sets `result`. If nothing reads that, `otherwise` stands in its place.
    Result {
        opcode: String,
        result: Scalar,
        operands: String,
        otherwise: Option<String>,
    },
}

#[derive(Default)]
pub(crate) struct Code {
    lines: Vec<Line>,
    registers: usize,
    labels: usize,
    has_halves: bool,
    /// The register that holds the address of each shared variable.
    shared: BTreeMap<String, Scalar>,
    /// What registers were set from.
    origins: BTreeMap<usize, origins::Origin>,
}

pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The type of a register for `kind`, as `mov` spells it.
fn class(kind: Kind) -> String {
    if kind == Kind::Bool { "pred".into() } else { format!("b{}", kind.width()) }
}

impl Code {
    pub(crate) fn register(&mut self, kind: Kind) -> Scalar {
        self.registers += 1;
        Scalar { kind, operand: Operand::Register(self.registers) }
    }

    pub(crate) fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels)
    }

    pub(crate) fn place(&mut self, label: Label) {
        self.lines.pop_if(|last| matches!(last, Line::Jump(to, _) if *to == label));
        self.lines.push(Line::Label(label));
    }

    pub(crate) fn jump(&mut self, label: Label) {
        self.lines.push(Line::Jump(label, String::new()));
    }

    pub(crate) fn jump_if(&mut self, condition: Scalar, wanted: bool, label: Label) {
        let negation = if wanted { "" } else { "!" };
        match condition.known() {
            Some(known) if (known != 0) == wanted => self.jump(label),
            Some(_) => {}
            None => self.lines.push(Line::Jump(label, format!("@{negation}{condition} "))),
        }
    }

    /// Starts code that runs only where `condition` holds, up to the label that it returns.
    pub(crate) fn when(&mut self, condition: Scalar) -> Label {
        let end = self.label();
        self.jump_if(condition, false, end);
        end
    }

    /// Starts a loop that runs `index` from `first` while it is below `end`.
    pub(crate) fn begin_loop(&mut self, first: Scalar, end: Scalar) -> (Scalar, [Label; 2]) {
        let (index, head) = (self.copy(first), self.label());
        self.place(head);
        let more = self.less(Sign::Unsigned, index, end);
        (index, [head, self.when(more)])
    }

    pub(crate) fn end_loop(&mut self, (index, [head, end]): (Scalar, [Label; 2]), step: Scalar) {
        let next = self.add(index, step);
        self.assign(index, next);
        self.jump(head);
        self.place(end);
    }

    pub(crate) fn locate(&mut self, directive: String) {
        self.lines.push(Line::Location(directive));
    }

    /// An instruction that stays whatever becomes of its results.
    pub(crate) fn effect(&mut self, instruction: impl Display) {
        self.lines.push(Line::Effect(format!("{instruction};")));
    }

    fn set(&mut self, opcode: String, result: Scalar, operands: String, otherwise: Option<String>) {
        self.lines.push(Line::Result { opcode, result, operands, otherwise });
    }

    /// An instruction that does nothing but give a `kind`.
    pub(crate) fn compute(&mut self, kind: Kind, opcode: impl Display, operands: String) -> Scalar {
        self.compute_or(kind, opcode, operands, None)
    }

    /// An instruction that becomes `otherwise` if its result is not needed.
    pub(crate) fn compute_or(
        &mut self,
        kind: Kind,
        opcode: impl Display,
        operands: String,
        otherwise: Option<String>,
    ) -> Scalar {
        let result = self.register(kind);
        self.set(opcode.to_string(), result, operands, otherwise);
        result
    }

    pub(crate) fn op(&mut self, kind: Kind, opcode: impl Display, operands: &[Scalar]) -> Scalar {
        self.compute(kind, opcode, list(operands))
    }

    pub(crate) fn assign(&mut self, register: Scalar, value: Scalar) {
        self.set(format!("mov.{}", class(register.kind)), register, value.to_string(), None);
    }

    /// A new register that holds `value`.
    pub(crate) fn copy(&mut self, value: Scalar) -> Scalar {
        let register = self.register(value.kind);
        self.assign(register, value);
        register
    }

    /// `value` in a register, for instructions that take no constant.
    pub(crate) fn held(&mut self, value: Scalar) -> Scalar {
        if value.known().is_some() { self.copy(value) } else { value }
    }

    /// A special register.
    pub(crate) fn special(&mut self, name: impl Display) -> Scalar {
        self.compute(U32, "mov.b32", format!("%{name}"))
    }

    /// The address of a variable in shared memory. It is taken once, at the start of the function:
    /// with clusters that needs a special register, which ptxas would read again in each loop.
    pub(crate) fn shared_address(&mut self, name: String) -> Scalar {
        let known = self.shared.get(&name).copied();
        let address = known.unwrap_or_else(|| self.register(U32));
        self.shared.insert(name, address);
        address
    }

    /// Calls `function`. Each argument is a parameter, or a struct of them if there are several.
    /// So are the results.
    pub(crate) fn call(
        &mut self,
        function: &str,
        arguments: &[Vec<Scalar>],
        results: &[Kind],
    ) -> Vec<Scalar> {
        let mut lines = Vec::new();
        for (at, members) in arguments.iter().enumerate() {
            let kinds: Vec<_> = members.iter().map(|member| member.kind).collect();
            let (declaration, offsets) = parameter(&format!("$argument{at}"), &kinds);
            lines.push(declaration);
            for (&member, offset) in members.iter().zip(offsets) {
                let member = self.to_stored(member);
                let width = member.kind.width();
                lines.push(format!("st.param.b{width} [$argument{at}+{offset}], {member}"));
            }
        }
        let (declaration, offsets) = parameter("$result", results);
        lines.extend((!results.is_empty()).then_some(declaration));
        let result = if results.is_empty() { "" } else { "($result), " };
        let names = list((0..arguments.len()).map(|at| format!("$argument{at}")));
        lines.push(format!("call {result}{function}, ({names})"));
        let stored: Vec<_> = results.iter().map(|kind| self.register(kind.stored())).collect();
        for (register, offset) in stored.iter().zip(offsets) {
            let width = register.kind.width();
            lines.push(format!("ld.param.b{width} {register}, [$result+{offset}]"));
        }
        self.lines.push(Line::Effect(format!("{{\n\t\t{};\n\t}}", lines.join(";\n\t\t"))));
        stored.into_iter().zip(results).map(|(bits, &kind)| self.restore(bits, kind)).collect()
    }

    /// The body's text, without what nothing reads or jumps to.
    pub(crate) fn finish(mut self) -> String {
        let addresses = self.shared.into_iter().map(|(operands, result)| Line::Result {
            opcode: "mov.u32".into(),
            result,
            operands,
            otherwise: None,
        });
        self.lines.splice(..0, addresses);
        let (mut reads, mut is_target) =
            (vec![0u32; self.registers + 1], vec![false; self.labels + 1]);
        for line in &self.lines {
            if let Line::Load(load) = line {
                registers(&load.text()).for_each(|register| reads[register] += 1);
            }
            if let Line::Jump(_, text) | Line::Effect(text) | Line::Result { operands: text, .. } =
                line
            {
                registers(text).for_each(|register| reads[register] += 1);
            }
            if let Line::Jump(label, _) = line {
                is_target[label.0] = true;
            }
        }
        let (mut kept, mut is_located) = (Vec::new(), true);
        for line in self.lines.into_iter().rev() {
            let is_location = matches!(line, Line::Location(_));
            kept.push(match line {
                Line::Label(label) if is_target[label.0] => format!("{label}:"),
                Line::Location(directive) if !is_located => format!("\t{directive}"),
                Line::Label(_) | Line::Location(_) => continue,
                Line::Jump(label, guard) => format!("\t{guard}bra {label};"),
                Line::Effect(text) => format!("\t{text}"),
                Line::Load(load) => format!("\t{}", load.text()),
                Line::Result { opcode, result, operands, otherwise } => {
                    match (result.operand, otherwise) {
                        (Operand::Register(number), None) if reads[number] == 0 => {
                            registers(&operands).for_each(|register| reads[register] -= 1);
                            continue;
                        }
                        (Operand::Register(number), Some(text)) if reads[number] == 0 => {
                            format!("\t{text};")
                        }
                        _ => format!("\t{opcode} {result}, {operands};"),
                    }
                }
            });
            is_located = is_location;
        }
        let count = self.registers + 1;
        let mut text = format!(
            "\t.reg .pred %p<{count}>;\n\t.reg .b32 %r<{count}>;\n\t.reg .b64 %d<{count}>;\n"
        );
        if self.has_halves {
            text += "\t.reg .b16 %h<3>;\n";
        }
        kept.iter().rev().for_each(|line| _ = writeln!(text, "{line}"));
        text
    }
}

/// The numbers of the registers in `text`, which are unique across their classes.
fn registers(text: &str) -> impl Iterator<Item = usize> {
    text.split('%').skip(1).filter_map(|name| {
        let digits = name.strip_prefix(['p', 'r', 'd'])?;
        digits.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    })
}

/// The declaration of a function's parameter that holds `kinds`, and the offset of each.
pub(crate) fn parameter(name: &str, kinds: &[Kind]) -> (String, Vec<u32>) {
    let (mut offsets, mut size, mut alignment) = (Vec::new(), 0u32, 4);
    for bytes in kinds.iter().map(|kind| kind.width() / 8) {
        offsets.push(size.next_multiple_of(bytes));
        (size, alignment) = (size.next_multiple_of(bytes) + bytes, alignment.max(bytes));
    }
    let declaration = match kinds {
        [only] => format!(".param .b{} {name}", only.width()),
        _ => format!(".param .align {alignment} .b8 {name}[{}]", size.next_multiple_of(alignment)),
    };
    (declaration, offsets)
}
