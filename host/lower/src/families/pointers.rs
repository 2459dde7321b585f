//! Addresses: access chains, and casts between address spaces.
//!
//! Global, constant and generic pointers are PTX's generic addresses. A local or private one is a
//! 32-bit offset into its window, with 1 in the upper half, so that null differs from offset 0.

use bbprof_spirv_rw::{Id, Inst};
use spirv::{MemorySemantics, Op};

use crate::body::Body;
use crate::code::Sign;
use crate::error::{Result, mistyped, unsupported};
use crate::source::Origin;
use crate::types::Shape;
use crate::value::{Base, Kind, Part, Pointer, Scalar, Space, U32, U64, Value, value};

impl Body<'_, '_> {
    pub(super) fn pointer_instruction(&mut self, op: Op, inst: Inst) -> Result<Option<Value>> {
        let part = match op {
            Op::AccessChain | Op::InBoundsAccessChain => Part::Pointer(self.chain(inst, false)?),
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                Part::Pointer(self.chain(inst, true)?)
            }
            Op::PtrCastToGeneric => {
                Part::Pointer(Pointer { is_generic: true, ..self.pointer(inst.id(2))? })
            }
            Op::GenericCastToPtr | Op::GenericCastToPtrExplicit => {
                let Kind::Pointer(space) = self.source.lane(inst.id(0))? else {
                    return Err(mistyped());
                };
                let pointer = self.pointer(inst.id(2))?;
                self.narrow(pointer, space)?
            }
            Op::GenericPtrMemSemantics => {
                let pointer = self.pointer(inst.id(2))?;
                let [local, other] =
                    [MemorySemantics::WORKGROUP_MEMORY, MemorySemantics::CROSS_WORKGROUP_MEMORY]
                        .map(|memory| U32.constant(memory.bits().into()));
                let is_local = self.is_in(pointer, Space::Local)?;
                Part::Scalar(self.code.select(is_local, local, other))
            }
            Op::PtrDiff => {
                let size = self.source.ty(self.source.pointee(inst.id(2))?)?.size;
                let kind = self.source.lane(inst.id(0))?;
                let difference = self.map(inst, |code, [a, b]| {
                    let bytes = code.subtract(a.as_int(), b.as_int());
                    let elements = code.by(Op::SDiv, bytes, size);
                    code.unsigned(elements, kind)
                });
                return difference.map(Some);
            }
            Op::SizeOf => {
                let size = self.source.ty(self.source.pointee(inst.id(2))?)?.size;
                return Ok(Some(value([U32.constant(size)])));
            }
            _ => return Ok(None),
        };
        Ok(Some([part].into()))
    }

    pub(crate) fn pointer(&mut self, id: Id) -> Result<Pointer> {
        match self.value(id)?[..] {
            [only] => self.as_pointer(only),
            _ => Err(mistyped()),
        }
    }

    pub(crate) fn as_pointer(&self, part: Part) -> Result<Pointer> {
        match part {
            Part::Pointer(pointer) => Ok(pointer),
            Part::Scalar(address @ Scalar { kind: Kind::Pointer(space), .. }) => {
                Ok(Pointer::new(space, Base::Address(address.as_int())))
            }
            Part::Scalar(_) => Err(mistyped()),
        }
    }

    fn chain(&mut self, inst: Inst, has_element: bool) -> Result<Pointer> {
        let source = self.source.clone();
        let (mut pointer, mut ty) = (self.pointer(inst.id(2))?, source.pointee(inst.id(2))?);
        // In an initialiser, llvm-spirv steps by the result's type without casting the base to it.
        if let (true, 4, Shape::Pointer(_, stepped)) =
            (has_element, inst.operands.len(), &source.ty(inst.id(0))?.shape)
        {
            ty = *stepped;
        }
        for (at, &index) in inst.operands.iter().skip(3).enumerate() {
            let mut index = self.scalar(Id(index))?;
            match source.ty(ty)?.shape {
                _ if has_element && at == 0 => {}
                Shape::Repeated(element, count) => {
                    // libclc looks up whatever a NaN or a huge argument gives, and then drops it.
                    if source.origin == Origin::Library && index.known().is_none() {
                        let last = index.kind.constant(count.saturating_sub(1));
                        index = self.code.with_sign("min", Sign::Unsigned, index, last);
                    }
                    ty = element;
                }
                _ => {
                    let (member, offset, _) =
                        source.member(ty, index.known().ok_or_else(mistyped)?)?;
                    (ty, pointer) = (member, pointer.plus(offset));
                    continue;
                }
            }
            pointer = self.advance(pointer, index, source.ty(ty)?.size)?;
        }
        Ok(pointer)
    }

    /// `pointer`, moved by the signed `index` times `size` bytes.
    pub(crate) fn advance(
        &mut self,
        pointer: Pointer,
        index: Scalar,
        size: u64,
    ) -> Result<Pointer> {
        if let Some(known) = index.known() {
            let steps = crate::code::signed(known, index.kind) as u64;
            return Ok(pointer.plus(steps.wrapping_mul(size)));
        }
        let base = self.base(pointer)?;
        let index = self.code.resize(Sign::Signed, index, base.kind);
        let offset = self.code.scale(index, size);
        let moved = self.code.add(offset, base);
        Ok(Pointer { base: Base::Address(moved), ..pointer })
    }

    /// The address that the offset of `pointer` is from.
    fn base(&mut self, pointer: Pointer) -> Result<Scalar> {
        let kind = if pointer.space.is_window() { U32 } else { U64 };
        match pointer.base {
            Base::Address(address) => Ok(address),
            Base::Symbol(symbol) => {
                let name = self.unit.symbol_name(symbol).into();
                Ok(match pointer.space {
                    Space::Local => self.code.shared_address(name),
                    _ => self.code.compute(kind, format_args!("mov.u{}", kind.bits()), name),
                })
            }
            Base::Variable(variable) => Ok(self.escape(variable)),
            Base::BuiltIn(built_in) => Err(unsupported(format!("the address of {built_in:?}"))),
        }
    }

    /// `pointer` as the operand of a load or a store.
    pub(super) fn address(&mut self, pointer: Pointer) -> Result<String> {
        let offset = i32::try_from(pointer.offset as i64);
        let base = match (pointer.base, offset) {
            (Base::Symbol(symbol), Ok(0..)) => self.unit.symbol_name(symbol).into(),
            _ => {
                let mut base = self.base(pointer)?;
                if offset.is_err() {
                    base = self.code.by(Op::IAdd, base, pointer.offset);
                }
                if pointer.space.is_window() {
                    base = self.code.unsigned(base, U32);
                }
                self.code.held(base).to_string()
            }
        };
        Ok(match offset.unwrap_or(0) {
            0 => format!("[{base}]"),
            offset => format!("[{base}+{offset}]"),
        })
    }

    /// `part` in a register or as a constant.
    pub(crate) fn materialise(&mut self, part: Part) -> Result<Scalar> {
        let pointer = match part {
            Part::Scalar(scalar) => return Ok(scalar),
            Part::Pointer(pointer) => pointer,
        };
        let (base, space) = (self.base(pointer)?, pointer.space);
        let address = self.code.by(Op::IAdd, base, pointer.offset);
        let whole = match (space.is_window(), pointer.is_generic) {
            (true, true) if address.known() != Some(0) => {
                let offset = self.code.unsigned(address, U32);
                let offset = self.code.unsigned(offset, U64);
                let generic =
                    self.code.op(U64, format_args!("cvta{}.u64", space.suffix()), &[offset]);
                let is_null = match address.kind {
                    U32 => Kind::Bool.constant(0),
                    _ => self.code.equals(address, 0),
                };
                self.code.select(is_null, address, generic)
            }
            (true, false) if address.kind == U32 => {
                self.code.join(&[address, U32.constant(1)], U64)
            }
            _ => address,
        };
        Ok(whole.cast(Kind::Pointer(if pointer.is_generic { Space::Generic } else { space })))
    }

    fn is_in(&mut self, pointer: Pointer, space: Space) -> Result<Scalar> {
        if pointer.space != Space::Generic {
            return Ok(Kind::Bool.constant((pointer.space.suffix() == space.suffix()).into()));
        }
        let address = self.materialise(Part::Pointer(pointer))?;
        let address = self.code.held(address);
        Ok(self.code.op(Kind::Bool, format_args!("isspacep{}", space.suffix()), &[address]))
    }

    /// The generic `pointer` as one into `space`, or null if it points elsewhere.
    fn narrow(&mut self, pointer: Pointer, space: Space) -> Result<Part> {
        let (is_there, null) = (self.is_in(pointer, space)?, Kind::Pointer(space).constant(0));
        match is_there.known() {
            Some(0) => return Ok(Part::Scalar(null)),
            Some(_) => return Ok(Part::Pointer(Pointer { is_generic: false, ..pointer })),
            None => {}
        }
        let mut address = self.materialise(Part::Pointer(pointer))?;
        if space.is_window() {
            let generic = self.code.held(address);
            let offset =
                self.code.op(U64, format_args!("cvta.to{}.u64", space.suffix()), &[generic]);
            let offset = self.code.unsigned(offset, U32);
            address = self.code.join(&[offset, U32.constant(1)], U64);
        }
        Ok(Part::Scalar(self.code.select(is_there, address.cast(null.kind), null)))
    }
}
