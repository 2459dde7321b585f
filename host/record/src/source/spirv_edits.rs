//! Changes to SPIR-V that add no instruction to any function, and so change no count.

use std::collections::{BTreeMap, HashMap};

use bbprof_spirv_rw::{Error, Id, Inst, Module};
use spirv::{Decoration, Op, OpenclStd100Op as Std, StorageClass};

/// The words before the first instruction, and the place of the id bound among them.
const HEADER_WORDS: usize = 5;
const BOUND: usize = 3;
/// A larger variable stays in memory, where an optimiser does not see that it is undefined.
const MOST_ZEROED_SCALARS: u64 = 64;

/// `code`, with zeros in place of undefined values and in small variables.
///
/// What was an operator in OpenCL C, such as `a * b + c`, may be a call once the driver has read
/// the SPIR-V. LLVM takes a path that passes an undefined argument to be impossible, and deletes
/// its condition. But programs do compute with variables that they have not set, in work-items
/// that then store nothing.
pub(super) fn without_undefined_values(code: &[u8]) -> Result<Vec<u8>, Error> {
    let module = Module::parse(code)?;
    let types = Types::of(&module);
    let zeroed_type = |inst: Inst| {
        let is_unset = inst.is(Op::Variable) && inst.operands.len() == 3;
        let is_private = is_unset && inst.word(2) == StorageClass::Function as u32;
        let held = *types.pointees.get(&inst.id(0)).filter(|_| is_private)?;
        types.scalars.get(&held).filter(|&&scalars| scalars <= MOST_ZEROED_SCALARS).map(|_| held)
    };
    let mut out = Writer::new(&module);
    let mut zeros = BTreeMap::new();
    for held in module.instructions().filter_map(zeroed_type) {
        zeros.entry(held).or_insert_with(|| out.new_id());
    }
    let mut is_in_functions = false;
    for inst in module.instructions() {
        if inst.is(Op::Function) && !std::mem::replace(&mut is_in_functions, true) {
            zeros.iter().for_each(|(held, zero)| out.push(Op::ConstantNull, &[held.0, zero.0]));
        }
        if let Some(zero) = zeroed_type(inst).and_then(|held| zeros.get(&held)) {
            out.push(Op::Variable, &[inst.operands, &[zero.0]].concat());
        } else if inst.is(Op::Undef) && !is_in_functions && types.scalars.contains_key(&inst.id(0))
        {
            out.push(Op::ConstantNull, inst.operands);
        } else {
            out.copy(inst);
        }
    }
    Ok(out.into_bytes())
}

/// `code`, with `fma` in place of each `mad`.
pub(super) fn with_fused_mad(code: &[u8]) -> Result<Vec<u8>, Error> {
    let module = Module::parse(code)?;
    let is_library = |inst: &Inst| inst.is(Op::ExtInstImport) && inst.string(1).0 == "OpenCL.std";
    let library = module.instructions().find(is_library).map(|inst| inst.id(0));
    let mut out = Writer::new(&module);
    for inst in module.instructions() {
        match *inst.operands {
            [ty, result, set, op, a, b, c]
                if inst.is(Op::ExtInst) && Some(Id(set)) == library && op == Std::mad as u32 =>
            {
                out.push(Op::ExtInst, &[ty, result, set, Std::fma as u32, a, b, c]);
            }
            _ => out.copy(inst),
        }
    }
    Ok(out.into_bytes())
}

/// `code`, with `constants` as the defaults of its specialisation constants. Modules that are
/// linked may use one id for different constants.
pub(super) fn with_defaults(code: &[u8], constants: &[(u32, Vec<u8>)]) -> Result<Vec<u8>, Error> {
    let module = Module::parse(code)?;
    let is_id = |inst: &Inst| inst.is(Op::Decorate) && inst.word(1) == Decoration::SpecId as u32;
    let set = |inst: Inst| Some((inst.id(0), &constants.iter().find(|c| c.0 == inst.word(2))?.1));
    let values: HashMap<_, _> = module.instructions().filter(is_id).filter_map(set).collect();
    let mut out = Writer::new(&module);
    for inst in module.instructions() {
        match (inst.op(), values.get(&inst.id(1))) {
            (Some(Op::SpecConstant), Some(value)) => {
                let operands = [inst.word(0), inst.word(1)].into_iter().chain(words(value));
                out.push(Op::SpecConstant, &Vec::from_iter(operands));
            }
            (Some(Op::SpecConstantTrue | Op::SpecConstantFalse), Some(value)) => {
                let holds = value.iter().any(|&byte| byte != 0);
                let op = if holds { Op::SpecConstantTrue } else { Op::SpecConstantFalse };
                out.push(op, inst.operands);
            }
            _ => out.copy(inst),
        }
    }
    Ok(out.into_bytes())
}

#[derive(Default)]
struct Types {
    /// How many scalars a type holds, if it holds nothing else.
    scalars: HashMap<Id, u64>,
    pointees: HashMap<Id, Id>,
}

impl Types {
    fn of(module: &Module) -> Self {
        let (mut types, mut numbers) = (Self::default(), HashMap::new());
        for inst in module.instructions().take_while(|inst| !inst.is(Op::Function)) {
            let of = |at| types.scalars.get(&inst.id(at)).copied();
            let scalars = match inst.op() {
                Some(Op::TypeBool | Op::TypeInt | Op::TypeFloat) => Some(1),
                Some(Op::TypePointer) => {
                    types.pointees.insert(inst.id(0), inst.id(2));
                    Some(1)
                }
                Some(Op::TypeVector) => of(1).map(|_| inst.word(2).into()),
                Some(Op::TypeArray) => {
                    of(1).zip(numbers.get(&inst.id(2))).map(|(one, &n)| one.saturating_mul(n))
                }
                Some(Op::TypeStruct) => (1..inst.operands.len())
                    .try_fold(0, |sum: u64, at| Some(sum.saturating_add(of(at)?))),
                Some(Op::Constant) => {
                    numbers.insert(inst.id(1), u64::from(inst.word(2)));
                    None
                }
                _ => None,
            };
            types.scalars.extend(scalars.map(|scalars| (inst.id(0), scalars)));
        }
        types
    }
}

/// The words of a module that starts as another does.
struct Writer(Vec<u32>);

impl Writer {
    fn new(like: &Module) -> Self {
        Self(words(&like.to_loadable_bytes()).take(HEADER_WORDS).collect())
    }

    fn new_id(&mut self) -> Id {
        self.0[BOUND] += 1;
        Id(self.0[BOUND] - 1)
    }

    fn push(&mut self, op: Op, operands: &[u32]) {
        self.push_raw(op as u32, operands);
    }

    fn copy(&mut self, inst: Inst) {
        self.push_raw(inst.opcode.into(), inst.operands);
    }

    fn push_raw(&mut self, opcode: u32, operands: &[u32]) {
        self.0.push((operands.len() as u32 + 1) << 16 | opcode);
        self.0.extend(operands);
    }

    fn into_bytes(self) -> Vec<u8> {
        self.0.into_iter().flat_map(u32::to_le_bytes).collect()
    }
}

/// Little-endian `bytes` as words, the last of which is filled with zeros.
fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.chunks(4).map(|word| word.iter().rev().fold(0, |sum, &byte| sum << 8 | u32::from(byte)))
}
