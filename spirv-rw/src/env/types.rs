//! The size and shape of each type, laid out as OpenCL C does, which is as GLSL's `std430`.

use bbprof_counters::Scalar;
use rustc_hash::FxHashMap;
use spirv::{Decoration, FPEncoding, Op, StorageClass};

use super::Constants;
use super::Environment;
use crate::edit::{Index, Section};
use crate::{Error, Id, Inst};

/// What is known of a type. All of it is absent for one that is not understood.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Shape {
    /// The size and the alignment in memory.
    pub(crate) layout: Option<(u64, u64)>,
    /// For a number or a vector: the type of a lane, and how many there are.
    pub(crate) lanes: Option<(Scalar, u32)>,
    /// Whether its 16-bit floats are bfloat16.
    pub(crate) is_bfloat: bool,
    /// For a pointer: where it points, and to what.
    pub(crate) pointer: Option<(StorageClass, Id)>,
}

impl Shape {
    /// The bytes that a load or store moves: a vector of three leaves its padding alone.
    pub(crate) fn moved_bytes(self) -> Option<u64> {
        let of_lanes = self.lanes.map(|(scalar, lanes)| scalar.size() as u64 * u64::from(lanes));
        of_lanes.or(self.layout.map(|(size, _)| size))
    }
}

#[derive(Debug)]
pub(crate) struct Types {
    shapes: FxHashMap<Id, Shape>,
    pub(crate) pointer_bytes: u64,
    pub(crate) environment: Environment,
    /// Those of a shader, which may be the lengths of its arrays.
    pub(crate) constants: Constants,
}

impl Types {
    /// Types come before their uses, so one pass is enough.
    pub(crate) fn new(index: &Index) -> Result<Self, Error> {
        let environment = Environment::of(index)?;
        let (pointer_bytes, constants) = match environment {
            Environment::OpenCl { pointer_bytes } => (pointer_bytes, Constants::default()),
            Environment::Vulkan => (8, Constants::new(index)),
        };
        let mut types =
            Self { shapes: FxHashMap::default(), pointer_bytes, environment, constants };
        for inst in index.section(Section::Globals) {
            if let Some(shape) = types.shape_of(index, inst) {
                types.shapes.insert(inst.id(0), shape);
            }
        }
        Ok(types)
    }

    pub(crate) fn get(&self, id: Id) -> Shape {
        self.shapes.get(&id).copied().unwrap_or_default()
    }

    fn shape_of(&self, index: &Index, inst: Inst) -> Option<Shape> {
        let numbers = |scalar: Scalar, lanes: u32| {
            let size = scalar.size() as u64 * u64::from(lanes).next_power_of_two();
            Shape { layout: Some((size, size)), lanes: Some((scalar, lanes)), ..Shape::default() }
        };
        let aggregate = |layout| Shape { layout: Some(layout), ..Shape::default() };
        Some(match (inst.op()?, inst.word(1)) {
            (Op::TypeInt, 8) => numbers(Scalar::U8, 1),
            (Op::TypeInt, 16) => numbers(Scalar::U16, 1),
            (Op::TypeInt, 32) => numbers(Scalar::U32, 1),
            (Op::TypeInt, 64) => numbers(Scalar::U64, 1),
            (Op::TypeFloat, 16) => Shape {
                is_bfloat: inst.operands.get(2) == Some(&(FPEncoding::BFloat16KHR as u32)),
                ..numbers(Scalar::F16, 1)
            },
            // Floats of 8 bits are only moved, converted, and multiplied as matrices.
            (Op::TypeFloat, 8) => numbers(Scalar::U8, 1),
            (Op::TypeFloat, 32) => numbers(Scalar::F32, 1),
            (Op::TypeFloat, 64) => numbers(Scalar::F64, 1),
            (Op::TypeVector, lane) => {
                let Shape { lanes, is_bfloat, .. } = self.get(Id(lane));
                Shape { is_bfloat, ..numbers(lanes?.0, inst.word(2).min(1024)) }
            }
            (Op::TypePointer | Op::TypeUntypedPointerKHR | Op::TypeForwardPointer, class) => {
                Shape {
                    pointer: StorageClass::from_u32(class).map(|class| (class, inst.id(2))),
                    ..aggregate((self.pointer_bytes, self.pointer_bytes))
                }
            }
            (Op::TypeArray, element) => {
                let (size, alignment) = self.get(Id(element)).layout?;
                let length =
                    index.constant(inst.id(2)).or(self.constants.get(inst.id(2)).map(u64::from));
                aggregate((size.checked_mul(length?)?, alignment))
            }
            (Op::TypeMatrix, column) => {
                let (size, alignment) = self.get(Id(column)).layout?;
                aggregate((size.checked_mul(inst.word(2).into())?, alignment))
            }
            (Op::TypeBool, _) if self.environment == Environment::Vulkan => aggregate((4, 4)),
            (Op::TypeStruct, _) => {
                let packed = index.decoration(inst.id(0), Decoration::CPacked).is_some();
                let (mut size, mut widest) = (0u64, 1);
                for &member in inst.operands.get(1..)? {
                    let (bytes, alignment) = self.get(Id(member)).layout?;
                    let alignment = if packed { 1 } else { alignment };
                    size = size.checked_next_multiple_of(alignment)?.checked_add(bytes)?;
                    widest = alignment.max(widest);
                }
                aggregate((size.checked_next_multiple_of(widest)?, widest))
            }
            _ => return None,
        })
    }
}
