//! Writes a program as OpenCL C.

use std::fmt::{Display, Formatter, Result};

use super::*;

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let linear = |id: &str, size: &str| {
            let inner = |rest, axis| format!("{id}({axis}) + {size}({axis}) * ({rest})");
            let last = self.range.dimensions - 1;
            (0..last).rev().fold(format!("{id}({last})"), inner)
        };
        let sizes = (0..self.range.dimensions).map(|axis| format!("get_local_size({axis})"));
        writeln!(f, "#define T (uint)({})", linear("get_local_id", "get_local_size"))?;
        writeln!(f, "#define GROUP (uint)({})", linear("get_group_id", "get_num_groups"))?;
        writeln!(f, "#define SIZE (uint)({})", sizes.collect::<Vec<_>>().join(" * "))?;
        writeln!(f, "#define MINE (out + {FIRST_SLOT} + {SLOTS} * (GROUP * SIZE + T))")?;
        for (at, function) in self.functions.iter().enumerate() {
            let is_kernel = at + 1 == self.functions.len();
            if is_kernel {
                writeln!(f, "kernel void {}(global uint *out, uint n) {{", self.name)?;
                writeln!(f, "  local uint l[{}];", self.local_words.max(1))?;
                writeln!(f, "  uint v0 = get_global_id(0) * 2654435761u;")?;
            } else {
                let how = if function.is_never_inlined { "__attribute__((noinline)) " } else { "" };
                writeln!(
                    f,
                    "{how}uint f{at}(global uint *out, uint n, local uint *l, uint v0) {{"
                )?;
            }
            let counters: String = (3..function.variables).map(|at| format!(", v{at}")).collect();
            writeln!(f, "  uint v1 = n, v2 = 1{counters};")?;
            let mut writer = Writer { f, indent: 0, result: if is_kernel { "" } else { " v0" } };
            writer.block(&function.body)?;
            writeln!(f, "{}}}", if is_kernel { "" } else { "  return v0 + v1 + v2;\n" })?;
        }
        Ok(())
    }
}

struct Writer<'a, 'b> {
    f: &'a mut Formatter<'b>,
    indent: usize,
    /// What follows `return`.
    result: &'static str,
}

impl Writer<'_, '_> {
    fn line(&mut self, text: impl Display) -> Result {
        writeln!(self.f, "{:1$}{text}", "", 2 * self.indent)
    }

    fn block(&mut self, block: &[Statement]) -> Result {
        self.indent += 1;
        block.iter().try_for_each(|statement| self.statement(statement))?;
        self.indent -= 1;
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result {
        let last_line = match statement {
            Statement::Assign(variable, value) => format!("{variable} = {value};"),
            Statement::Mark(Marker::Increment) => "atomic_inc(out);".into(),
            Statement::Mark(Marker::Decrement) => "atomic_dec(out + 1);".into(),
            Statement::Mark(Marker::Subtract) => "atomic_sub(out + 2, 1);".into(),
            Statement::Mark(Marker::Store) => {
                format!("*(volatile global ushort *)(MINE + {}) += 1;", SLOTS - 1)
            }
            Statement::Output(slot, value) => format!("MINE[{slot}] = {value};"),
            Statement::AddToSum(value) => format!("atomic_add(out + {SUM}, {value});"),
            Statement::Share(index, value) => format!("l[{index}] = {value};"),
            Statement::Barrier => "barrier(CLK_LOCAL_MEM_FENCE);".into(),
            Statement::Call(result, callee, argument) => {
                format!("{result} = f{callee}(out, n, l, {argument});")
            }
            Statement::If(condition, then, otherwise) => {
                self.line(format_args!("if ({condition}) {{"))?;
                self.block(then)?;
                if !otherwise.is_empty() {
                    self.line("} else {")?;
                    self.block(otherwise)?;
                }
                "}".into()
            }
            Statement::Switch(selector, cases) => {
                self.line(format_args!("switch ({selector}) {{"))?;
                for (number, body) in cases {
                    self.line(number.map_or("default:;".into(), |n| format!("case {n}:;")))?;
                    self.block(body)?;
                }
                "}".into()
            }
            Statement::Loop(repetition) => self.repetition(repetition)?,
            Statement::Labelled(body, Label(label)) => {
                self.block(body)?;
                format!("after{label}:;")
            }
            Statement::Goto(Label(label)) => format!("goto after{label};"),
            Statement::Break => "break;".into(),
            Statement::Continue => "continue;".into(),
            Statement::Return => format!("return{};", self.result),
        };
        self.line(last_line)
    }

    /// Writes all but the last line, which it returns.
    fn repetition(&mut self, repetition: &Loop) -> std::result::Result<String, std::fmt::Error> {
        let Loop { counter, start, goes_on, next, body, form } = repetition;
        match form {
            Form::For => {
                self.line(format_args!(
                    "for ({counter} = {start}; {goes_on}; {counter} = {next}) {{"
                ))?;
                self.block(body)?;
                Ok("}".into())
            }
            Form::DoWhile => {
                self.line(format_args!("{counter} = {start}; do {{"))?;
                self.block(body)?;
                Ok(format!("}} while ({counter} = {next}, {goes_on});"))
            }
            Form::TwoEntries(enters_late, second) => {
                self.line(format_args!("{counter} = {start};"))?;
                self.line(format_args!("if ({enters_late}) goto second_{counter};"))?;
                self.line(format_args!("first_{counter}:;"))?;
                self.block(&body[..*second])?;
                self.line(format_args!("second_{counter}:;"))?;
                self.block(&body[*second..])?;
                Ok(format!("if ({counter} = {next}, {goes_on}) goto first_{counter};"))
            }
        }
    }
}

impl Display for Variable {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "v{}", self.0)
    }
}

impl Display for Expression {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Constant(value) => write!(f, "{value}u"),
            Self::Variable(variable) => variable.fmt(f),
            Self::N => f.write_str("n"),
            Self::LocalId => f.write_str("T"),
            Self::GroupId => f.write_str("GROUP"),
            Self::GroupSize => f.write_str("SIZE"),
            Self::GlobalId(axis) => write!(f, "(uint)get_global_id({axis})"),
            Self::Input(index) => write!(f, "out[{FIRST_INPUT} + {index} % {INPUTS}]"),
            Self::Shared(index) => write!(f, "l[{index}]"),
            Self::Binary(left, operator, right) => {
                let sign = match operator {
                    Operator::Add => "+",
                    Operator::Multiply => "*",
                    Operator::Xor => "^",
                    Operator::BitAnd => "&",
                    Operator::ShiftRight => ">>",
                    Operator::Remainder => "%",
                    Operator::Less => "<",
                    Operator::Equal => "==",
                    Operator::And => "&&",
                    Operator::Or => "||",
                };
                write!(f, "({left} {sign} {right})")
            }
        }
    }
}
