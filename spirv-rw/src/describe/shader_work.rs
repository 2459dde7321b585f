//! The work of the instructions that only shaders have: GLSL's library, matrices and images.

use bbprof_counters::{Class, Flops, Precision, Scalar, Unit};
use spirv::{GlslStd450Op as Glsl, ImageFormat, Op, Scope};

use super::operations::{Operations, class_of_glsl, precision};
use crate::{Id, Inst};

impl Operations<'_> {
    /// The rows and columns of a matrix or a vector, which is one column.
    fn dimensions(&self, ty: Id) -> Option<(Id, u32, u32)> {
        let matrix = self.index.definition(ty).filter(|own| own.is(Op::TypeMatrix));
        let (column, columns) = matrix.map_or((ty, 1), |own| (own.id(1), own.word(2).min(1024)));
        Some((column, self.types.get(column).lanes?.1, columns))
    }

    fn arithmetic(&self, column: Id, count: u32) -> Option<Flops> {
        self.flops(column, Unit::Arithmetic, 1).map(|own| Flops { count, ..own })
    }

    /// A function counts as the arithmetic of its definition. Any root in it is left out.
    pub(super) fn flops_of_glsl(&self, inst: Inst, function: Glsl) -> Option<Flops> {
        let (column, n, _) = self.dimensions(self.index.type_of(inst.id(4)))?;
        let count = match function {
            Glsl::Radians | Glsl::Degrees | Glsl::Fract => n,
            Glsl::Fma => 2 * n,
            Glsl::FMix => 4 * n,
            Glsl::SmoothStep => 7 * n,
            Glsl::Cross => 9,
            Glsl::Length | Glsl::FaceForward => (2 * n).saturating_sub(1),
            Glsl::Distance | Glsl::Normalize => (3 * n).saturating_sub(1),
            Glsl::Reflect => 4 * n,
            Glsl::Refract => 5 * n + 6,
            Glsl::Determinant => *[3, 14, 63].get(n.checked_sub(2)? as usize)?,
            Glsl::MatrixInverse => *[7, 41, 247].get(n.checked_sub(2)? as usize)?,
            _ if class_of_glsl(function) == Class::Math => {
                return self.flops(column, Unit::Math, 1);
            }
            _ => return None,
        };
        self.arithmetic(column, count)
    }

    pub(super) fn flops_of_matrix(&self, inst: Inst, op: Op) -> Option<Flops> {
        let (column, rows, columns) = self.dimensions(inst.id(0))?;
        let terms = match op {
            Op::MatrixTimesScalar | Op::OuterProduct => 1,
            Op::VectorTimesMatrix => self.dimensions(self.index.type_of(inst.id(2)))?.1,
            _ => self.dimensions(self.index.type_of(inst.id(2)))?.2,
        };
        self.arithmetic(column, (rows * columns).saturating_mul((2 * terms).saturating_sub(1)))
    }

    /// The type of a cooperative matrix's elements, its rows and columns, and how many invocations share it.
    fn cooperative(&self, ty: Id) -> Option<(Id, [u64; 3])> {
        let is_matrix = |own: &Inst| {
            own.is(Op::TypeCooperativeMatrixKHR) || own.is(Op::TypeCooperativeMatrixNV)
        };
        let ty = self.index.definition(ty).filter(is_matrix)?;
        let [scope, rows, columns] = [2, 3, 4].map(|n| self.types.constants.get(ty.id(n)));
        let sharers = if scope? == Scope::Subgroup as u32 {
            self.sharers.subgroup
        } else {
            self.sharers.group?
        };
        Some((ty.id(1), [rows?, columns?, sharers.max(1)].map(u64::from)))
    }

    /// One invocation's share of the elements of a cooperative matrix.
    pub(super) fn share(&self, ty: Id) -> Option<(Id, u32)> {
        let (element, [rows, columns, sharers]) = self.cooperative(ty)?;
        Some((element, (rows * columns / sharers).try_into().ok()?))
    }

    pub(super) fn share_of_bytes(&self, ty: Id) -> Option<u64> {
        let (element, count) = self.share(ty)?;
        Some(self.types.get(element).moved_bytes()? * u64::from(count))
    }

    pub(super) fn share_of_product(&self, inst: Inst) -> Option<Flops> {
        let (element, [_, depth, _]) = self.cooperative(self.index.type_of(inst.id(2)))?;
        let (shape, (_, [rows, columns, sharers])) =
            (self.types.get(element), self.cooperative(inst.id(0))?);
        let count = (rows * columns).checked_mul(2 * depth)? / sharers;
        let precision =
            precision(shape).or((shape.lanes?.0 == Scalar::U8).then_some(Precision::I8))?;
        Some(Flops { unit: Unit::Tensor, precision, count: count.try_into().ok()? })
    }

    /// The bytes of the texel that `inst` reads or writes, if its image states a format.
    pub(super) fn texel_bytes(&self, inst: Inst) -> Option<u64> {
        let image = match inst.op()? {
            Op::ImageWrite => inst.id(0),
            Op::ImageRead | Op::ImageFetch => inst.id(2),
            _ => return None,
        };
        let ty =
            self.index.definition(self.index.type_of(image)).filter(|own| own.is(Op::TypeImage))?;
        let name = match ImageFormat::from_u32(ty.word(7))? {
            ImageFormat::R11fG11fB10f | ImageFormat::Rgb10A2 | ImageFormat::Rgb10a2ui => {
                return Some(4);
            }
            format => format!("{format:?}"),
        };
        // Such as `Rg16f`.
        let channels = name.find(char::is_numeric)?;
        let bits: u64 = name[channels..].trim_end_matches(char::is_alphabetic).parse().ok()?;
        Some(channels as u64 * bits / 8)
    }
}
