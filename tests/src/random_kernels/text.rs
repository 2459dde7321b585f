//! Writes a program as OpenCL C, or as GLSL with macros for what only OpenCL C has.

use std::fmt::{Display, Formatter, Result};

use super::*;

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self.language {
            Language::OpenClC => self.write_kernel(f),
            Language::Glsl => self.write_shader(f),
        }
    }
}

const GLSL_START: &str = "#version 450
#define out words
#define T gl_LocalInvocationIndex
#define GROUP (gl_WorkGroupID.x + gl_NumWorkGroups.x * (gl_WorkGroupID.y + gl_NumWorkGroups.y * gl_WorkGroupID.z))
#define SIZE (gl_WorkGroupSize.x * gl_WorkGroupSize.y * gl_WorkGroupSize.z)
layout(binding = 0) buffer Words { uint words[]; };
layout(push_constant) uniform Arguments { uint n; };";

impl Program {
    fn write_shader(&self, f: &mut Formatter<'_>) -> Result {
        let [x, y, z] = self.range.local;
        writeln!(f, "{GLSL_START}\nshared uint l[{}];", self.local_words.max(1))?;
        writeln!(f, "layout(local_size_x = {x}, local_size_y = {y}, local_size_z = {z}) in;")?;
        writeln!(f, "#define MINE(slot) out[{FIRST_SLOT} + {SLOTS} * (GROUP * SIZE + T) + slot]")?;
        for (at, function) in self.functions.iter().enumerate() {
            let is_kernel = at + 1 == self.functions.len();
            match is_kernel {
                true => writeln!(
                    f,
                    "void main() {{\n  uint v0 = gl_GlobalInvocationID.x * 2654435761u;"
                )?,
                false => writeln!(f, "uint f{at}(uint v0) {{")?,
            }
            self.write_body(f, function, is_kernel)?;
        }
        Ok(())
    }

    fn write_body(&self, f: &mut Formatter<'_>, function: &Function, is_kernel: bool) -> Result {
        let counters: String = (3..function.variables).map(|at| format!(", v{at}")).collect();
        writeln!(f, "  uint v1 = n, v2 = 1{counters};")?;
        let (result, is_glsl) =
            (if is_kernel { "" } else { " v0" }, self.language == Language::Glsl);
        Writer { f, indent: 0, result, is_glsl }.block(&function.body)?;
        writeln!(f, "{}}}", if is_kernel { "" } else { "  return v0 + v1 + v2;\n" })
    }

    fn write_kernel(&self, f: &mut Formatter<'_>) -> Result {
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
            self.write_body(f, function, is_kernel)?;
        }
        Ok(())
    }
}

struct Writer<'a, 'b> {
    f: &'a mut Formatter<'b>,
    indent: usize,
    /// What follows `return`.
    result: &'static str,
    is_glsl: bool,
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
        let is_glsl = self.is_glsl;
        let (text, test) =
            (|own: &Expression| own.text(is_glsl), |own: &Expression| own.test(is_glsl));
        let last_line = match statement {
            Statement::Mark(marker) if is_glsl => {
                let tally = SLOTS - 1;
                match marker {
                    Marker::Increment => format!("atomicAdd(out[0], 1); atomicOr(out[{SUM}], 0);"),
                    Marker::Decrement => {
                        format!("atomicAdd(out[1], ~0u); atomicXor(out[{SUM}], 0);")
                    }
                    Marker::Subtract => {
                        format!("atomicAdd(out[2], ~0u); atomicAnd(out[{SUM}], ~0u);")
                    }
                    Marker::Store => format!(
                        "MINE({tally}) = (MINE({tally}) + 1) & 0xffff; atomicMax(out[{SUM}], 0);"
                    ),
                }
            }
            Statement::Output(slot, value) if is_glsl => format!("MINE({slot}) = {};", text(value)),
            Statement::AddToSum(value) if is_glsl => {
                format!("atomicAdd(out[{SUM}], {});", text(value))
            }
            Statement::Barrier if is_glsl => "barrier();".into(),
            Statement::Assign(variable, value) => format!("{variable} = {};", text(value)),
            Statement::Mark(Marker::Increment) => "atomic_inc(out);".into(),
            Statement::Mark(Marker::Decrement) => "atomic_dec(out + 1);".into(),
            Statement::Mark(Marker::Subtract) => "atomic_sub(out + 2, 1);".into(),
            Statement::Mark(Marker::Store) => {
                format!("*(volatile global ushort *)(MINE + {}) += 1;", SLOTS - 1)
            }
            Statement::Output(slot, value) => format!("MINE[{slot}] = {};", text(value)),
            Statement::AddToSum(value) => format!("atomic_add(out + {SUM}, {});", text(value)),
            Statement::Share(index, value) => format!("l[{}] = {};", text(index), text(value)),
            Statement::Barrier => "barrier(CLK_LOCAL_MEM_FENCE);".into(),
            Statement::Call(result, callee, argument) => {
                let passed = if is_glsl { "" } else { "out, n, l, " };
                format!("{result} = f{callee}({passed}{});", text(argument))
            }
            Statement::If(condition, then, otherwise) => {
                self.line(format_args!("if ({}) {{", test(condition)))?;
                self.block(then)?;
                if !otherwise.is_empty() {
                    self.line("} else {")?;
                    self.block(otherwise)?;
                }
                "}".into()
            }
            Statement::Switch(selector, cases) => {
                self.line(format_args!("switch ({}) {{", text(selector)))?;
                for (number, body) in cases {
                    self.line(number.map_or("default:;".into(), |n| format!("case {n}u:;")))?;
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
        let (start, next, goes_on) =
            (start.text(self.is_glsl), next.text(self.is_glsl), goes_on.test(self.is_glsl));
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
                self.line(format_args!("if ({}) goto second_{counter};", enters_late.test(false)))?;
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

impl Expression {
    /// As a condition.
    fn test(&self, is_glsl: bool) -> String {
        if is_glsl { format!("bool({})", self.text(true)) } else { self.text(false) }
    }

    fn text(&self, is_glsl: bool) -> String {
        match self {
            Self::Constant(value) => format!("{value}u"),
            Self::Variable(variable) => variable.to_string(),
            Self::N => "n".into(),
            Self::LocalId => "T".into(),
            Self::GroupId => "GROUP".into(),
            Self::GroupSize => "SIZE".into(),
            Self::GlobalId(axis) if is_glsl => format!("gl_GlobalInvocationID[{axis}]"),
            Self::GlobalId(axis) => format!("(uint)get_global_id({axis})"),
            Self::Input(index) => {
                format!("out[{FIRST_INPUT} + {} % {INPUTS}]", index.text(is_glsl))
            }
            Self::Shared(index) => format!("l[{}]", index.text(is_glsl)),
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
                let joins_tests = matches!(operator, Operator::And | Operator::Or);
                let [left, right] = [left, right]
                    .map(|own| if joins_tests { own.test(is_glsl) } else { own.text(is_glsl) });
                format!("{}({left} {sign} {right})", if is_glsl { "uint" } else { "" })
            }
        }
    }
}
