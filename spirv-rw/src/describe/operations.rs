//! What each instruction does: its class, its floating-point work and the bytes that it moves.

use bbprof_counters::{
    Access, Class, Direction, Flops, Operation, OperationId, Precision, Scalar, Space, Table, Unit,
};
use rustc_hash::FxHashMap;
use spirv::{Decoration, GlslStd450Op as Glsl, Op, OpenclStd100Op as Std};

use crate::edit::grammar;
use crate::edit::{Index, Set};
use crate::env::opencl::space_of;
use crate::env::vulkan::{ends_invocation, space_behind};
use crate::env::{Environment, Shape, Types};
use crate::{Id, Inst};

/// How many casts and offsets are followed to find where a generic pointer came from.
const LONGEST_TRACE: usize = 16;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Work {
    flops: Option<Flops>,
    accesses: [Option<Access>; 2],
}

/// How many invocations share a cooperative matrix.
#[derive(Clone, Copy)]
pub(super) struct Sharers {
    pub(super) subgroup: u32,
    pub(super) group: Option<u32>,
}

pub(super) struct Operations<'a> {
    pub(super) index: &'a Index<'a>,
    pub(super) types: &'a Types,
    pub(super) sharers: Sharers,
    table: Table<OperationId, Operation>,
    /// By opcode, then the set and number of an extended instruction, then the work.
    known: FxHashMap<(u16, [u32; 2], Work), OperationId>,
}

impl<'a> Operations<'a> {
    pub(super) fn new(index: &'a Index, types: &'a Types, sharers: Sharers) -> Self {
        Self { index, types, sharers, table: Table::default(), known: FxHashMap::default() }
    }

    pub(super) fn into_table(self) -> Table<OperationId, Operation> {
        self.table
    }

    pub(super) fn of(&mut self, inst: Inst) -> OperationId {
        let set = self.index.set_of(inst);
        let std = (set == Some(&Set::OpenClStd)).then(|| Std::from_u32(inst.word(3))).flatten();
        let glsl = (set == Some(&Set::GlslStd)).then(|| Glsl::from_u32(inst.word(3))).flatten();
        let work = match (std, glsl) {
            (Some(std), _) => self.work_of_std(inst, std),
            (_, Some(glsl)) => Work { flops: self.flops_of_glsl(inst, glsl), ..Work::default() },
            _ => self.work_of_core(inst),
        };
        let extended = if set.is_some() { [inst.word(2), inst.word(3)] } else { [0; 2] };
        *self.known.entry((inst.opcode, extended, work)).or_insert_with(|| {
            let accesses: Vec<Access> = work.accesses.into_iter().flatten().collect();
            let class = match (std, glsl, inst.op()) {
                (Some(std), ..) => class_of_std(std),
                (_, Some(glsl), _) => class_of_glsl(glsl),
                (.., Some(Op::Load | Op::Store | Op::CopyMemory)) if accesses.is_empty() => {
                    Class::Move
                }
                _ => class_of_core(inst),
            };
            let opcode = super::text::opcode(self.index, inst);
            self.table.push(Operation { opcode, class, flops: work.flops, accesses })
        })
    }

    fn work_of_core(&self, inst: Inst) -> Work {
        use Direction::{Read, Write};
        let index = self.index;
        let bytes_of_type = |id| self.types.get(id).moved_bytes();
        let result = |direction| self.access(inst.id(2), direction, bytes_of_type(inst.id(0)));
        let store = |value| self.access(inst.id(0), Write, bytes_of_type(index.type_of(value)));
        let copy =
            |to, from, bytes| [self.access(from, Read, bytes), self.access(to, Write, bytes)];
        let fixed = |space, direction, bytes| Some(Access { space, direction, bytes });
        let name = grammar::of(inst).map_or("", |entry| entry.opname);
        let arithmetic = |of, count| self.flops(of, Unit::Arithmetic, count);
        let Some(op) = inst.op() else { return Work::default() };
        let accesses = match op {
            Op::Load | Op::AtomicLoad | Op::SubgroupBlockReadINTEL => [result(Read), None],
            Op::Store | Op::SubgroupBlockWriteINTEL => [store(inst.id(1)), None],
            Op::AtomicStore => [store(inst.id(3)), None],
            Op::AtomicFlagTestAndSet => copy(inst.id(2), inst.id(2), Some(4)),
            Op::AtomicFlagClear => [self.access(inst.id(0), Write, Some(4)), None],
            _ if is_atomic(inst) => [result(Read), result(Write)],
            Op::CopyMemory => copy(inst.id(0), inst.id(1), self.pointee_bytes(inst.id(0))),
            Op::CopyMemorySized => copy(inst.id(0), inst.id(1), index.constant(inst.id(2))),
            // The group shares one copy, so a work-item's part has no fixed size.
            Op::GroupAsyncCopy | Op::UntypedGroupAsyncCopyKHR => copy(inst.id(3), inst.id(4), None),
            Op::ReadPipe | Op::ReservedReadPipe | Op::ReadPipeBlockingALTERA => {
                let (pointer, bytes) = self.packet(inst);
                [fixed(Space::Global, Read, bytes), self.access(pointer, Write, bytes)]
            }
            Op::WritePipe | Op::ReservedWritePipe | Op::WritePipeBlockingALTERA => {
                let (pointer, bytes) = self.packet(inst);
                [self.access(pointer, Read, bytes), fixed(Space::Global, Write, bytes)]
            }
            Op::CooperativeVectorMatrixMulNV | Op::CooperativeVectorMatrixMulAddNV => {
                [self.access(inst.id(4), Read, None), None]
            }
            Op::CooperativeVectorOuterProductAccumulateNV
            | Op::CooperativeVectorReduceSumAccumulateNV => copy(inst.id(0), inst.id(0), None),
            // The operands are the size of an element, the block's width, height and count, and then
            // the source. A store has no count.
            Op::Subgroup2DBlockStoreINTEL => copy(inst.id(4), inst.id(3), None),
            _ if name.starts_with("Subgroup2DBlockLoad") => copy(inst.id(9), inst.id(4), None),
            // A mask picks the lanes, each with a pointer of its own.
            Op::MaskedGatherINTEL => [self.lane_access(inst.id(2), Read), None],
            Op::MaskedScatterINTEL => [self.lane_access(inst.id(1), Write), None],
            Op::TensorReadARM => [fixed(Space::Global, Read, bytes_of_type(inst.id(0))), None],
            Op::TensorWriteARM => {
                [fixed(Space::Global, Write, bytes_of_type(index.type_of(inst.id(2)))), None]
            }
            // How a kernel's matrix is shared out among work-items is up to the driver.
            _ if is_cooperative(name, "Load") => {
                [self.access(inst.id(2), Read, self.share_of_bytes(inst.id(0))), None]
            }
            _ if is_cooperative(name, "Store") => [
                self.access(inst.id(0), Write, self.share_of_bytes(index.type_of(inst.id(1)))),
                None,
            ],
            _ if touches_image(name) => {
                let direction = if name.contains("Write") { Write } else { Read };
                [fixed(Space::Image, direction, self.texel_bytes(inst)), None]
            }
            _ => [None; 2],
        };
        let flops = match op {
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::VectorTimesScalar => {
                arithmetic(inst.id(0), 1)
            }
            Op::MatrixTimesScalar | Op::OuterProduct => {
                arithmetic(inst.id(0), 1).or_else(|| self.flops_of_matrix(inst, op))
            }
            Op::VectorTimesMatrix | Op::MatrixTimesVector | Op::MatrixTimesMatrix => {
                self.flops_of_matrix(inst, op)
            }
            Op::CooperativeMatrixMulAddKHR | Op::CooperativeMatrixMulAddNV => {
                self.share_of_product(inst)
            }
            Op::AtomicFAddEXT => arithmetic(inst.id(0), 1),
            // One for each work-item that takes part.
            Op::GroupFAdd | Op::GroupFAddNonUniformAMD | Op::GroupNonUniformFAdd => {
                arithmetic(inst.id(0), 1)
            }
            Op::GroupFMulKHR | Op::GroupNonUniformFMul => arithmetic(inst.id(0), 1),
            Op::FmaKHR => arithmetic(inst.id(0), 2),
            Op::FRem | Op::FMod => self.flops(inst.id(0), Unit::Math, 1),
            Op::Dot => arithmetic(index.type_of(inst.id(2)), 2)
                .map(|flops| Flops { count: flops.count.saturating_sub(1), ..flops }),
            _ => None,
        };
        Work { flops, accesses }
    }

    fn work_of_std(&self, inst: Inst, std: Std) -> Work {
        use Direction::{Read, Write};
        let index = self.index;
        let (result, first) = (self.types.get(inst.id(0)), index.type_of(inst.id(4)));
        let halves = |of| self.types.get(of).lanes.map(|(_, lanes)| 2 * u64::from(lanes));
        let output = |n| self.access(inst.id(n), Write, self.pointee_bytes(inst.id(n)));
        let access = match std {
            Std::vloadn => self.access(inst.id(5), Read, result.moved_bytes()),
            Std::vload_half | Std::vload_halfn | Std::vloada_halfn => {
                self.access(inst.id(5), Read, halves(inst.id(0)))
            }
            Std::vstoren => self.access(inst.id(6), Write, self.types.get(first).moved_bytes()),
            Std::vstore_half | Std::vstore_half_r | Std::vstore_halfn | Std::vstore_halfn_r => {
                self.access(inst.id(6), Write, halves(first))
            }
            Std::vstorea_halfn | Std::vstorea_halfn_r => {
                self.access(inst.id(6), Write, halves(first))
            }
            Std::fract | Std::frexp | Std::lgamma_r | Std::modf | Std::sincos => output(5),
            Std::remquo => output(6),
            _ => None,
        };
        let flops = match std {
            Std::fma | Std::mad => self.flops(inst.id(0), Unit::Arithmetic, 2),
            Std::half_divide | Std::native_divide => self.flops(inst.id(0), Unit::Arithmetic, 1),
            _ if class_of_std(std) == Class::Math => self.flops(inst.id(0), Unit::Math, 1),
            _ => None,
        };
        Work { flops, accesses: [access, None] }
    }

    pub(super) fn flops(&self, of_type: Id, unit: Unit, per_lane: u32) -> Option<Flops> {
        let (element, elements) = self.share(of_type).unwrap_or((of_type, 1));
        let shape = self.types.get(element);
        let count = (per_lane * shape.lanes?.1).checked_mul(elements)?;
        Some(Flops { unit, precision: precision(shape)?, count })
    }

    /// The pointer and the size of a pipe's packet. They come last, ahead of the alignment.
    fn packet(&self, inst: Inst) -> (Id, Option<u64>) {
        let from_end = |n| inst.id(inst.operands.len().saturating_sub(n));
        (from_end(3), self.index.constant(from_end(2)))
    }

    /// The access through a vector of `pointers`.
    fn lane_access(&self, pointers: Id, direction: Direction) -> Option<Access> {
        let lane = self.index.definition(self.index.type_of(pointers)).map(|vector| vector.id(1));
        let class = lane.and_then(|lane| self.types.get(lane).pointer);
        let space = class.and_then(|(class, _)| space_of(class)).unwrap_or(Space::Generic);
        Some(Access { space, direction, bytes: None })
    }

    fn pointee_bytes(&self, pointer: Id) -> Option<u64> {
        let types = self.types;
        types.get(types.get(self.index.type_of(pointer)).pointer?.1).moved_bytes()
    }

    /// The access through `pointer`, unless that points to a built-in value.
    fn access(&self, mut pointer: Id, direction: Direction, bytes: Option<u64>) -> Option<Access> {
        let index = self.index;
        if self.types.environment == Environment::Vulkan {
            return Some(Access {
                space: space_behind(index, self.types, pointer)?,
                direction,
                bytes,
            });
        }
        let mut space = Space::Generic;
        for _ in 0..LONGEST_TRACE {
            let Some((class, _)) = self.types.get(index.type_of(pointer)).pointer else { break };
            space = space_of(class)?;
            let origin = index.definition(pointer)?;
            match origin.op() {
                // Some compilers declare built-in values in global memory.
                Some(Op::Variable) if space == Space::Global => {
                    index.decoration(pointer, Decoration::BuiltIn).is_none().then_some(())?;
                    break;
                }
                Some(Op::PtrCastToGeneric | Op::Bitcast | Op::CopyObject)
                | Some(Op::AccessChain | Op::InBoundsAccessChain)
                | Some(Op::PtrAccessChain | Op::InBoundsPtrAccessChain)
                    if space == Space::Generic =>
                {
                    pointer = origin.id(2);
                }
                _ => break,
            }
        }
        Some(Access { space, direction, bytes })
    }
}

pub(super) fn precision(shape: Shape) -> Option<Precision> {
    Some(match shape.lanes?.0 {
        Scalar::F16 if shape.is_bfloat => Precision::Bf16,
        Scalar::F16 => Precision::F16,
        Scalar::F32 => Precision::F32,
        Scalar::F64 => Precision::F64,
        _ => return None,
    })
}

fn class_of_std(std: Std) -> Class {
    let name = grammar::of_opencl_std(std as u32).map_or("", |entry| entry.opname);
    match std {
        Std::fma | Std::mad | Std::half_divide | Std::native_divide => Class::Float,
        Std::fabs | Std::copysign | Std::sign | Std::step | Std::nan | Std::fclamp => Class::Float,
        Std::fmin | Std::fmax | Std::fmin_common | Std::fmax_common => Class::Float,
        Std::floor | Std::ceil | Std::trunc | Std::rint | Std::round => Class::Convert,
        Std::clz | Std::ctz | Std::popcount | Std::rotate => Class::Integer,
        Std::select | Std::bitselect => Class::Logic,
        Std::shuffle | Std::shuffle2 => Class::Move,
        Std::prefetch => Class::Memory,
        Std::printf => Class::Call,
        _ if name.starts_with("s_") || name.starts_with("u_") => Class::Integer,
        _ if name.starts_with("vload") || name.starts_with("vstore") => Class::Memory,
        _ => Class::Math,
    }
}

fn is_cooperative(name: &str, verb: &str) -> bool {
    name.starts_with("Cooperative") && name.contains(verb)
}

fn touches_image(name: &str) -> bool {
    const VERBS: [&str; 8] =
        ["Sample", "Fetch", "Gather", "Read", "Write", "BoxFilter", "BlockMatch", "Evaluate"];
    let of_image = ["Image", "SubgroupImage", "Fragment", "SubgroupAvc"]
        .iter()
        .any(|start| name.starts_with(start));
    let is_query = name.contains("Query") || name.contains("Footprint");
    of_image
        && !is_query
        && VERBS.iter().any(|verb| name.contains(verb))
        && !name.contains("Samples")
        || name.contains("AttachmentRead")
}

fn is_atomic(inst: Inst) -> bool {
    grammar::of(inst).is_some_and(|entry| entry.opname.starts_with("Atomic"))
}

pub(crate) fn class_of_core(inst: Inst) -> Class {
    let Some(entry) = grammar::of(inst) else { return Class::Other };
    let has = |parts: &[&str]| parts.iter().any(|part| entry.opname.contains(part));
    let op = entry.opcode;
    let within = |first: Op, last: Op| (first as u32..=last as u32).contains(&(op as u32));
    match op {
        Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FNegate => Class::Float,
        Op::Dot | Op::VectorTimesScalar | Op::FmaKHR => Class::Float,
        Op::MatrixTimesScalar | Op::VectorTimesMatrix | Op::MatrixTimesVector => Class::Float,
        Op::MatrixTimesMatrix | Op::OuterProduct => Class::Float,
        _ if within(Op::DPdx, Op::FwidthCoarse) => Class::Collective,
        Op::SampledImage | Op::Image | Op::CopyLogical => Class::Move,
        _ if ends_invocation(inst) => Class::Control,
        Op::FRem | Op::FMod => Class::Math,
        Op::FunctionCall | Op::FunctionPointerCallINTEL | Op::EnqueueKernel => Class::Call,
        Op::Load | Op::Store | Op::CopyMemory | Op::CopyMemorySized => Class::Memory,
        Op::GroupAsyncCopy | Op::ImageRead | Op::ImageWrite => Class::Memory,
        Op::UntypedGroupAsyncCopyKHR | Op::UntypedPrefetchKHR => Class::Memory,
        Op::GroupWaitEvents => Class::Barrier,
        Op::Phi | Op::Bitcast => Class::Move,
        _ if is_atomic(inst) => Class::Atomic,
        _ if has(&["MatrixMul", "OuterProductAccumulate"]) => Class::Tensor,
        Op::ReadPipe | Op::ReservedReadPipe | Op::ReadPipeBlockingALTERA => Class::Memory,
        Op::WritePipe | Op::ReservedWritePipe | Op::WritePipeBlockingALTERA => Class::Memory,
        _ if has(&["BlockRead", "BlockWrite", "BlockPrefetch", "2DBlock", "Masked"]) => {
            Class::Memory
        }
        _ if has(&["TensorRead", "TensorWrite", "SumAccumulate"])
            || touches_image(entry.opname) =>
        {
            Class::Memory
        }
        _ if ["Load", "Store"].iter().any(|verb| is_cooperative(entry.opname, verb)) => {
            Class::Memory
        }
        _ if has(&["Barrier"]) => Class::Barrier,
        _ if entry.opname.starts_with("Group") || entry.opname.starts_with("Subgroup") => {
            Class::Collective
        }
        _ if has(&["AccessChain", "Shift", "PtrDiff"]) => Class::Integer,
        _ if has(&["PtrEqual", "PtrNotEqual"]) => Class::Logic,
        _ if within(Op::SNegate, Op::SMulExtended) => Class::Integer,
        _ if within(Op::SDot, Op::SUDotAccSat) => Class::Integer,
        _ if within(Op::Any, Op::BitCount) => Class::Logic,
        _ if within(Op::ConvertFToU, Op::Bitcast) => Class::Convert,
        _ if within(Op::VectorExtractDynamic, Op::Transpose) => Class::Move,
        _ if op.is_control_flow() => Class::Control,
        _ => Class::Other,
    }
}

pub(super) fn class_of_glsl(function: Glsl) -> Class {
    use Glsl::*;
    match function {
        Round | RoundEven | Trunc | Floor | Ceil => Class::Convert,
        FAbs | FSign | Fract | Radians | Degrees | FMin | FMax | FClamp | NMin | NMax | NClamp => {
            Class::Float
        }
        FMix | Step | SmoothStep | Fma | Cross | FaceForward | Reflect | Determinant
        | MatrixInverse => Class::Float,
        SAbs | SSign | UMin | SMin | UMax | SMax | UClamp | SClamp | IMix => Class::Integer,
        FindILsb | FindSMsb | FindUMsb => Class::Integer,
        InterpolateAtCentroid | InterpolateAtSample | InterpolateAtOffset => Class::Move,
        _ if (PackSnorm4x8 as u32..=UnpackDouble2x32 as u32).contains(&(function as u32)) => {
            Class::Convert
        }
        _ => Class::Math,
    }
}
