//! A SPIR-V module as it is lowered from: the program, or libclc.

mod layout;

use std::cell::RefCell;
use std::rc::Rc;

use bbprof_spirv_rw::{Id, Index, Inst, Module};
use rustc_hash::FxHashMap;
use spirv::{AddressingModel, Decoration, Op};

use crate::Error;
use crate::error::{Result, malformed, mistyped, refused, unsupported};
use crate::types::Type;

/// Extensions outside Khronos's own that only give hints, which can be ignored.
const HINTS: [&str; 6] = [
    "SPV_EXT_optnone",
    "SPV_EXT_relaxed_printf_string_address_space",
    "SPV_INTEL_fp_fast_math_mode",
    "SPV_INTEL_memory_access_aliasing",
    "SPV_INTEL_optnone",
    "SPV_INTEL_unstructured_loop_controls",
];

/// Which of the two modules something is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    Program,
    Library,
}

/// A function with a body.
pub(crate) struct Function<'m> {
    pub(crate) id: Id,
    pub(crate) parameters: Vec<Inst<'m>>,
    /// The instructions of each block, without its label.
    pub(crate) blocks: Vec<Vec<Inst<'m>>>,
    pub(crate) labels: Vec<Id>,
    pub(crate) positions: FxHashMap<Id, usize>,
    /// How many `OpStore`s go through each pointer.
    pub(crate) stores: FxHashMap<Id, u32>,
    pub(crate) returns: usize,
    pub(crate) length: usize,
}

pub(crate) struct Source<'m> {
    pub(crate) origin: Origin,
    pub(crate) module: &'m Module,
    pub(crate) index: Index<'m>,
    /// Each type, or why it has no translation, which matters only if it is used.
    types: FxHashMap<Id, Result<Type>>,
    /// The scalar specialisation constants, with the values that were asked for.
    specialised: FxHashMap<Id, u64>,
    functions: RefCell<FxHashMap<Id, Rc<Function<'m>>>>,
}

impl<'m> Source<'m> {
    pub(crate) fn new(
        origin: Origin,
        module: &'m Module,
        constants: &[(u32, Vec<u8>)],
    ) -> Result<Self> {
        let mut source = Self {
            origin,
            module,
            index: Index::new(module)?,
            types: FxHashMap::default(),
            specialised: FxHashMap::default(),
            functions: RefCell::default(),
        };
        let mut unused: Vec<_> = constants.iter().collect();
        for inst in source.declarations() {
            match inst.op() {
                Some(Op::MemoryModel) if inst.word(0) != AddressingModel::Physical64 as u32 => {
                    return Err(refused("32-bit addresses", "compile it with `-target spir64`"));
                }
                Some(Op::Extension) => {
                    let name = inst.string(0).0;
                    if !name.starts_with("SPV_KHR_") && !HINTS.contains(&name.as_str()) {
                        return Err(unsupported(format!("the vendor extension {name}")));
                    }
                }
                Some(op @ (Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse)) => {
                    let id = source.index.decoration(inst.id(1), Decoration::SpecId);
                    let is_own = |given: &&(u32, _)| id.is_some_and(|id| id.word(2) == given.0);
                    source.specialise(op, inst, constants.iter().rfind(is_own))?;
                    unused.retain(|given| !is_own(given));
                }
                Some(Op::SpecConstantOp) => {
                    let folded = source.fold(inst);
                    source.specialised.extend(folded.map(|value| (inst.id(1), value)));
                }
                Some(op) if op.is_type() || op == Op::TypeForwardPointer => {
                    source.types.insert(inst.id(0), source.declare(op, inst));
                }
                _ => {}
            }
        }
        match unused.first() {
            Some((id, value)) => Err(Error::Specialisation { id: *id, bytes: value.len() }),
            None => Ok(source),
        }
    }

    /// Everything ahead of the first function.
    pub(crate) fn declarations(&self) -> impl Iterator<Item = Inst<'m>> + use<'m> {
        self.module.instructions().take_while(|inst| !inst.is(Op::Function))
    }

    fn specialise(&mut self, op: Op, inst: Inst, given: Option<&(u32, Vec<u8>)>) -> Result<()> {
        let bytes = self.lane(inst.id(0))?.bytes() as usize;
        let value = match given {
            Some((id, value)) if value.len() != bytes => {
                return Err(Error::Specialisation { id: *id, bytes: value.len() });
            }
            Some((_, value)) => value.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte)),
            None if op == Op::SpecConstant => literal(inst),
            None => (op == Op::SpecConstantTrue).into(),
        };
        let value = if op == Op::SpecConstant { value } else { (value != 0).into() };
        self.specialised.insert(inst.id(1), value);
        Ok(())
    }

    /// The value of an `OpSpecConstantOp` over integers, which the length of an array can be.
    fn fold(&self, inst: Inst) -> Option<u64> {
        let (kind, operand) = (self.lane(inst.id(0)).ok()?, |n| self.integer(inst.id(n)).ok());
        let (from, a) = (self.lane(self.index.type_of(inst.id(3))).ok()?, operand(3)?);
        let value = match Op::from_u32(inst.word(2))? {
            Op::Select => operand(if a != 0 { 4 } else { 5 })?,
            Op::UConvert => a,
            Op::SConvert => crate::code::signed(a, from) as u64,
            op => bbprof_spirv_rw::fold(op, from.bits(), a, operand(4)?)?,
        };
        Some(value & kind.mask())
    }

    /// The bits of the scalar constant `id`.
    pub(crate) fn integer(&self, id: Id) -> Result<u64> {
        let inst = self.index.definition(id).ok_or_else(mistyped)?;
        let bits = match inst.op() {
            Some(Op::Constant) => literal(inst),
            Some(Op::ConstantTrue) => 1,
            Some(Op::ConstantFalse | Op::ConstantNull) => 0,
            _ => *self.specialised.get(&id).ok_or_else(|| unsupported("a computed size"))?,
        };
        Ok(bits & self.lane(inst.id(0))?.mask())
    }

    pub(crate) fn ty(&self, id: Id) -> Result<&Type> {
        match self.types.get(&id).ok_or_else(mistyped)? {
            Ok(ty) => Ok(ty),
            Err(Error::Unsupported { what, help, .. }) => Err(refused(what, help)),
            Err(_) => Err(malformed("a type is not properly declared")),
        }
    }

    /// The literal of the decoration `kind` of `id`.
    pub(crate) fn decoration(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.index.decoration(id, kind).map(|inst| inst.word(2))
    }

    /// The name by which `id` is linked, or else the one that it had in the source.
    pub(crate) fn name(&self, id: Id) -> String {
        let linkage = self.index.decoration(id, Decoration::LinkageAttributes);
        let linked = linkage.map(|inst| inst.string(2).0);
        linked.or_else(|| self.index.name(id)).unwrap_or_else(|| format!("%{}", id.0))
    }

    /// The name of the set of an `OpExtInst`.
    pub(crate) fn set(&self, inst: Inst) -> String {
        self.index.definition(inst.id(2)).map(|import| import.string(1).0).unwrap_or_default()
    }

    pub(crate) fn undefined(&self, id: Id) -> Error {
        let what = format!("the import of {:?}", self.name(id));
        refused(what, "link the module that defines it, with `spirv-link`")
    }

    pub(crate) fn function(&self, id: Id) -> Result<Rc<Function<'m>>> {
        if let Some(function) = self.functions.borrow().get(&id) {
            return Ok(function.clone());
        }
        let mut function = Function {
            id,
            parameters: Vec::new(),
            blocks: Vec::new(),
            labels: Vec::new(),
            positions: FxHashMap::default(),
            stores: FxHashMap::default(),
            returns: 0,
            length: 0,
        };
        for inst in self.index.code(id).ok_or_else(|| self.undefined(id))? {
            function.length += 1;
            match inst.op() {
                Some(Op::FunctionParameter) => function.parameters.push(inst),
                Some(Op::Label) => {
                    function.positions.insert(inst.id(0), function.blocks.len());
                    function.labels.push(inst.id(0));
                    function.blocks.push(Vec::new());
                    continue;
                }
                Some(Op::Store) => *function.stores.entry(inst.id(0)).or_default() += 1,
                Some(Op::Return | Op::ReturnValue) => function.returns += 1,
                _ => {}
            }
            if let Some(block) = function.blocks.last_mut() {
                block.push(inst);
            }
        }
        let function = Rc::new(function);
        self.functions.borrow_mut().insert(id, function.clone());
        Ok(function)
    }
}

fn literal(constant: Inst) -> u64 {
    u64::from(constant.word(3)) << 32 | u64::from(constant.word(2))
}
