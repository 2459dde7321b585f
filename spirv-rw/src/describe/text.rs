//! Writes an instruction as one line for people, with types and constants spelled out.

use std::fmt::Write;

use bbprof_counters::Scalar;
use rspirv::grammar::OperandKind;
use spirv::{GroupOperation, MemoryAccess, Op};

use crate::edit::grammar::{self, Operand};
use crate::edit::{Index, Section, Set};
use crate::env::opencl::space_of;
use crate::env::{Environment, Types};
use crate::{Id, Inst};

/// Longer spellings would make the listing grow faster than the module.
const LONGEST_SPELLING: usize = 120;

pub(super) struct Text<'a> {
    index: &'a Index<'a>,
    types: &'a Types,
    /// By id, the position of its spelling, or 0 for one that is written as its number.
    spelled: Vec<u32>,
    spellings: Vec<String>,
    line: String,
}

/// The opcode as SPIR-V spells it.
pub(super) fn opcode(index: &Index, inst: Inst) -> String {
    let extended = grammar::of_opencl_std;
    match (index.set_of(inst), grammar::of(inst)) {
        (Some(Set::OpenClStd), _) if extended(inst.word(3)).is_some() => {
            format!("OpenCL.std.{}", extended(inst.word(3)).map_or("", |entry| entry.opname))
        }
        (Some(Set::OpenClStd), _) => format!("OpenCL.std.{}", inst.word(3)),
        (Some(Set::GlslStd), _) => match grammar::of_glsl_std(inst.word(3)) {
            Some(entry) => format!("GLSL.std.450.{}", entry.opname),
            None => format!("GLSL.std.450.{}", inst.word(3)),
        },
        (Some(Set::Other(name)), _) => format!("{name}.{}", inst.word(3)),
        (_, Some(entry)) => format!("Op{}", entry.opname),
        (_, None) => format!("Op#{}", inst.opcode),
    }
}

impl<'a> Text<'a> {
    pub(super) fn new(index: &'a Index, types: &'a Types) -> Self {
        let spelled = vec![0; index.module.bound() as usize];
        let mut text =
            Self { index, types, spelled, spellings: vec![String::new()], line: String::new() };
        let functions = index.section(Section::Functions).filter(|inst| inst.is(Op::Function));
        for inst in index.section(Section::Globals).chain(functions) {
            let Some(id) = grammar::result(inst).1 else { continue };
            if let Some(spelling) = text.spell(inst, id).filter(|s| s.len() <= LONGEST_SPELLING) {
                text.spelled[id.0 as usize] = text.spellings.len() as u32;
                text.spellings.push(spelling);
            }
        }
        text
    }

    pub(super) fn opcode(&self, inst: Inst) -> String {
        opcode(self.index, inst)
    }

    fn spell(&self, inst: Inst, id: Id) -> Option<String> {
        let index = self.index;
        let shape = self.types.get(id);
        let spelling = |id: Id| {
            let mut spelling = String::new();
            push_id(&mut spelling, &self.spelled, &self.spellings, id);
            spelling
        };
        Some(match (inst.op()?, shape.lanes, shape.pointer) {
            (_, Some((scalar, 1)), _) => scalar.to_string(),
            (_, Some((scalar, lanes)), _) => format!("{scalar}x{lanes}"),
            (_, _, Some((class, to))) if self.types.environment == Environment::Vulkan => {
                format!("{}*{class:?}", spelling(to))
            }
            (Op::TypeMatrix, ..) => format!("{}x{}", spelling(inst.id(1)), inst.word(2)),
            (_, _, Some((class, to))) => {
                format!("{}*{}", spelling(to), space_of(class).map_or("".into(), |s| s.to_string()))
            }
            (Op::TypeVoid, ..) => "void".into(),
            (Op::TypeBool, ..) => "bool".into(),
            (Op::TypeArray, ..) => format!("{}[{}]", spelling(inst.id(1)), spelling(inst.id(2))),
            (Op::ConstantTrue, ..) => "true".into(),
            (Op::ConstantFalse, ..) => "false".into(),
            (Op::ConstantNull, ..) => "null".into(),
            (Op::Undef, ..) => "undef".into(),
            (Op::Constant, ..) => {
                let bits = index.constant(id)?;
                match self.types.get(inst.id(0)).lanes?.0 {
                    Scalar::F16 => format!("{bits:#06x}"),
                    Scalar::F32 => format!("{:?}", f32::from_bits(bits as u32)),
                    Scalar::F64 => format!("{:?}", f64::from_bits(bits)),
                    _ => bits.to_string(),
                }
            }
            _ => {
                let name =
                    index.name(id).filter(|name| !name.is_empty()).or_else(|| index.export(id))?;
                format!("%{}", name.trim_start_matches("__spirv_BuiltIn").escape_debug())
            }
        })
    }

    pub(super) fn of(&mut self, inst: Inst) -> String {
        let Self { index, spelled, spellings, line, .. } = self;
        line.clear();
        if let (_, Some(id)) = grammar::result(inst) {
            push_id(line, spelled, spellings, id);
            line.push_str(" = ");
        }
        let entry = grammar::of(inst);
        match entry.filter(|_| !inst.is(Op::ExtInst)) {
            Some(entry) => line.extend(["Op", entry.opname]),
            None => line.push_str(&opcode(index, inst)),
        }
        let mut visit = |operand| {
            if !matches!(operand, Operand::Result) {
                line.push(' ');
            }
            match operand {
                Operand::Result => {}
                Operand::ResultType(id) | Operand::Id(id) => push_id(line, spelled, spellings, id),
                Operand::Other(kind, word) => push_other(line, kind, word),
            }
        };
        let extended = match index.set_of(inst) {
            Some(Set::OpenClStd) => grammar::of_opencl_std(inst.word(3)),
            Some(Set::GlslStd) => grammar::of_glsl_std(inst.word(3)),
            _ => None,
        };
        let labels = inst.is(Op::Switch).then(|| super::targets(index, inst)).flatten();
        if let Some(extended) = extended {
            visit(Operand::ResultType(inst.id(0)));
            grammar::operands(extended.operands, inst.operands.get(4..).unwrap_or(&[]), visit);
        } else if let Some(labels) = labels {
            let mut labels = labels.into_iter().peekable();
            for (n, &word) in inst.operands.iter().enumerate() {
                visit(match n == 0 || labels.next_if_eq(&n).is_some() {
                    true => Operand::Id(Id(word)),
                    false => Operand::Other(OperandKind::LiteralInteger, word),
                });
            }
        } else {
            grammar::operands(entry.map_or(&[], |entry| entry.operands), inst.operands, visit);
        }
        line.clone()
    }
}

fn push_id(line: &mut String, spelled: &[u32], spellings: &[String], id: Id) {
    match spelled.get(id.0 as usize) {
        Some(0) | None => line.extend(["%", itoa::Buffer::new().format(id.0)]),
        Some(&at) => line.push_str(&spellings[at as usize]),
    }
}

fn push_other(line: &mut String, kind: OperandKind, word: u32) {
    const ALIGNED: u32 = MemoryAccess::ALIGNED.bits();
    const VOLATILE: u32 = MemoryAccess::VOLATILE.bits();
    match (kind, word, GroupOperation::from_u32(word)) {
        (OperandKind::MemoryAccess, ALIGNED, _) => line.push_str("Aligned"),
        (OperandKind::MemoryAccess, VOLATILE, _) => line.push_str("Volatile"),
        (OperandKind::MemoryAccess, ..) if word == ALIGNED | VOLATILE => {
            line.push_str("Volatile|Aligned");
        }
        (OperandKind::GroupOperation, _, Some(operation)) => _ = write!(line, "{operation:?}"),
        _ => line.push_str(itoa::Buffer::new().format(word)),
    }
}
